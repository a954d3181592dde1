"""`inspect`, `forward`, `diff` and `bench`, and what all commands share."""

import json
import os
import resource
import struct
import subprocess

import numpy as np
import pytest
from program import BIN, CASES, copy_case, edit_json, forward, hollow, lamina, program, refused
from safetensors.numpy import load_file, save_file

IDS = {"input_ids": np.arange(5)}


def limited(kind, limit):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (limit, limit))}


def test_inspect_binds_every_published_glm_key(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(hollow("chatglm", tmp_path)))
    report = json.loads(lamina("inspect", tmp_path, "--json").out)
    assert report.pop("bytes") > 6.7e9
    assert report == {"family": "chatglm", "tensors": 764, "missing": [], "unused": [], "mismatched": []}
    assert "{0..39}" in lamina("inspect", tmp_path).out


def test_inspect_lists_what_does_not_fit(tmp_path):
    model = copy_case("llama-peft", tmp_path)
    tensors = load_file(model / "model.safetensors")
    tensors["spare"] = tensors.pop("lm_head.weight")
    tensors["model.norm.weight"] = np.ones(3, np.float32)
    save_file(tensors, model / "model.safetensors")
    report = json.loads(lamina("inspect", model, "--json", status=1).out)
    faults = report["missing"], report["unused"], report["mismatched"]
    assert faults == (["lm_head.weight"], ["spare"], ["model.norm.weight"])


def test_forward_takes_embeddings_and_a_batch_of_one(tmp_path):
    model = CASES / "llama-peft"
    expected = forward(model, IDS, tmp_path)["logits"]
    rows = load_file(model / "model.safetensors")["model.embed_tokens.weight"][None, :5]
    assert np.array_equal(forward(model, {"inputs_embeds": rows}, tmp_path)["logits"], expected)
    assert np.array_equal(
        forward(model, {"input_ids": np.arange(5, dtype=np.int32)[None]}, tmp_path)["logits"], expected
    )


def test_an_unpadded_header_and_a_windows_config_change_nothing(tmp_path):
    model = copy_case("qwen3", tmp_path)
    expected = forward(model, IDS, tmp_path)["logits"]
    raw = (model / "model.safetensors").read_bytes()
    (size,) = struct.unpack("<Q", raw[:8])
    (model / "model.safetensors").write_bytes(struct.pack("<Q", size + 1) + b" " + raw[8:])
    (model / "config.json").write_text((model / "config.json").read_text(), encoding="utf-16", newline="\r\n")
    assert np.array_equal(forward(model, IDS, tmp_path)["logits"], expected)


def test_autogptq_names_its_weights_file_freely(tmp_path):
    model = copy_case("llama-gptq3", tmp_path)
    expected = forward(model, IDS, tmp_path)["logits"]
    tensors = {key: np.array(value) for shard in model.glob("model-*") for key, value in load_file(shard).items()}
    for old in model.glob("model*"):
        old.unlink()
    save_file(tensors, model / "gptq_model-3bit-32g.safetensors")
    edit_json(model / "quantize_config.json", model_file_base_name="stale")
    assert np.array_equal(forward(model, IDS, tmp_path)["logits"], expected)


@pytest.mark.parametrize(
    ("inputs", "flags", "naming"),
    [
        ({"input_ids": np.array([1, 200])}, [], ["id 200", "0 to 199"]),
        ({"input_ids": np.array([2**32 + 1])}, [], ["4294967297"]),
        ({"input_ids": np.array([], np.int64)}, [], ["empty"]),
        ({"input_ids": np.ones(3, np.float32)}, [], ["input_ids", "F32"]),
        ({"input_ids": np.ones((2, 3), np.int64)}, [], ["[2, 3]"]),
        ({"ids": np.arange(3)}, [], ["input_ids"]),
        (IDS, ["--context", 6, "--greedy", 3], ["context is full"]),
    ],
)
def test_a_failed_forward_harms_no_file(inputs, flags, naming, tmp_path):
    save_file(inputs, tmp_path / "in")
    (tmp_path / "out").write_text("old")
    files = ("--inputs", tmp_path / "in", "--outputs", tmp_path / "out", "--trace", tmp_path / "trace")
    refused("forward", CASES / "qwen3", *files, *flags, naming=naming)
    assert (tmp_path / "out").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_a_full_disk_leaves_no_file(tmp_path):
    files = ("--inputs", CASES / "qwen3/inputs.safetensors", "--outputs", tmp_path / "out")
    refused("forward", CASES / "qwen3", *files, naming=["out", "cannot write"], **limited(resource.RLIMIT_FSIZE, 1000))
    assert not list(tmp_path.iterdir())


def test_a_killed_run_leaves_no_file(tmp_path):
    try:
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_RDWR))
    except OSError:
        pytest.skip("this file system has no nameless files")
    files = ("--inputs", CASES / "qwen3/inputs.safetensors", "--outputs", tmp_path / "out")
    command = [BIN / "lamina", "forward", CASES / "qwen3", *files, "--greedy", "200000", "--context", "300000"]
    with pytest.raises(subprocess.TimeoutExpired):
        subprocess.run(command, timeout=1)
    assert not list(tmp_path.iterdir())


def test_ffmpeg_is_not_loaded_at_the_start():
    """If it is, lamina::ffmpeg calls a function that late_ffmpeg.cpp does not list."""
    libraries = subprocess.check_output(["ldd", program()], text=True)
    assert "libc.so" in libraries and "libav" not in libraries


@pytest.mark.address_space
def test_address_space_is_enough_for_a_small_model_and_an_error_for_a_big_one(tmp_path):
    small = limited(resource.RLIMIT_AS, 200 << 20)
    assert forward(CASES / "qwen3", IDS, tmp_path, "--threads", 64, "--weights", "int8", **small)["logits"].shape == (
        5,
        200,
    )
    refused("bench", "qwen3-1.7b", "--threads", 2, naming=["out of memory"], **small)


def test_diff_names_the_first_layer_that_departs(tmp_path):
    model = CASES / "llama-peft"
    for name, flags in {"a": [], "b": ["--backend", "reference"], "c": ["--adapter", model / "adapter"]}.items():
        forward(model, IDS, tmp_path, "--precision", "exact", "--trace", tmp_path / name, *flags)
    assert "agree" in lamina("diff", tmp_path / "a", tmp_path / "b").out
    assert lamina("diff", tmp_path / "a", tmp_path / "c", status=1).out.startswith("model.layers.0.self_attn.q_proj ")


def test_diff_skips_and_renames_tensors(tmp_path):
    for name, tensors in {
        "a": {"z.attn": 0, "y.mlp": 1, "x.mlp": 1},
        "b": {"z.attn": 5, "y.ffn": 2, "x.ffn": 2},
    }.items():
        metadata = {"lamina_format": "trace", "lamina_format_version": "1", "order": json.dumps([*tensors])}
        save_file(
            {key: np.full((1, 2), value, np.float32) for key, value in tensors.items()}, tmp_path / name, metadata
        )
    diff, renamed = ("diff", tmp_path / "a", tmp_path / "b"), ("--rename", ".mlp=.ffn")
    assert lamina(*diff, *renamed, status=1).out.startswith("z.attn departs")
    assert lamina(*diff, *renamed, "--skip", "*.attn", status=1).out.startswith("y.ffn departs")
    refused(*diff, "--skip", "*.attn", naming=["no tensor to compare"])
    refused(*diff, "--rename", "norm=ln", naming=['"norm"'])
    refused(*diff, "--rename", "y.=x.", naming=["two tensors", "x.mlp"])
    lamina(*diff, "--rename", "mlp", status=2)


def test_version_1_traces_open_and_later_ones_are_refused(tmp_path):
    for name, value, version in [("a", 0, "1"), ("b", 1, "1"), ("c", 0, "2")]:
        metadata = {"lamina_format": "trace", "lamina_format_version": version, "order": '["z", "y"]'}
        save_file({key: np.full((1, 2), value, np.float32) for key in "yz"}, tmp_path / name, metadata)
    assert lamina("diff", tmp_path / "a", tmp_path / "b", status=1).out.startswith("z departs")
    refused("diff", tmp_path / "a", tmp_path / "c", naming=["version", "2"])


def test_bench_reports_its_figures():
    flags = ("--prompt-tokens", 9, "--new-tokens", 3, "--streams", 2, "--repeats", 1, "--profile", "--json")
    figures = json.loads(lamina("bench", CASES / "chatglm-gptq4", *flags).out)
    for name in ("prefill_tokens_per_s", "decode_tokens_per_s", "load_s", "peak_bytes", "bandwidth_gb_per_s"):
        assert figures[name] > 0
    assert "transformer.encoder.layers.*.mlp.dense_4h_to_h" in figures["profile"]["decode"]


def test_bad_folders_are_named(tmp_path):
    refused("inspect", tmp_path / "absent", naming=["absent"])
    refused("inspect", tmp_path, naming=["config.json"])
    refused("bench", "qwen4", naming=["qwen4", "qwen3-1.7b"])
    model = copy_case("qwen3", tmp_path)
    (model / "model.safetensors").rename(model / "model.gguf")
    refused("inspect", model, naming=["model.safetensors", "pytorch_model.bin", "model.gguf"])
    (model / "model.safetensors").symlink_to("../../blobs/1234")
    refused("inspect", model, naming=["model.safetensors", "link to ../../blobs/1234"])
    edit_json(model / "config.json", model_type="mamba")
    refused("inspect", model, naming=["model_type", "mamba"])


@pytest.mark.parametrize(
    "arguments",
    [[], ["fly"], ["run"], ["forward", "."], ["run", ".", "--threads", 0], ["run", ".", "--temperature", "nan"]]
    + [["run", ".", "--weights", "int5"], ["run", ".", "--raw", "--system", "x"], ["run", ".", "--adapter", ""]]
    + [
        ["forward", ".", "--inputs", "a", "--outputs", "b", "--trace", "b"],
        ["codec", "encode", ".", "a.wav", "-o", "a.wav"],
    ],
)
def test_bad_usage_exits_with_2(arguments):
    done = lamina(*arguments, status=2)
    assert done.err
    assert not done.out
