"""`lamina quantize`: a saved folder is the model that quantising on load gives."""

import json
import platform
import shutil

import numpy as np
import pytest
import test_adapter_files as adapter_files
import test_adapters as adapters
import test_quantised as stored_quantised
import tiny_chat
from program import BACKENDS, CASES, copy_case, forward, lamina, refused
from safetensors.numpy import load_file, save_file
from saved_format import MARK, dequantised, tensors_in
from test_instruction_sets import emulated

EXACT = ("--precision", "exact")
INT4 = ("--weights", "int4")
DENSE = sorted(case.name for case in CASES.iterdir() if "gptq" not in case.name and "compressed" not in case.name)
DENSE.remove("ecapa")  # All its layers stay as they are stored.


def quantize(scratch, model, *flags, name="saved"):
    assert lamina("quantize", model, *flags, "-o", scratch / name).stdout == b""
    return scratch / name


def assert_same(want, got):
    assert want.keys() == got.keys()
    for key in want:
        assert want[key].tobytes() == got[key].tobytes(), key


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def chat(tmp_path):
    (tmp_path / "chat").mkdir()
    return tiny_chat.write(tmp_path / "chat")


@pytest.mark.parametrize(("backend", "weights"), [*((backend, "int4") for backend in BACKENDS), ("cpu", "int8")])
@pytest.mark.parametrize("name", DENSE)
def test_every_family_gives_the_bits_of_quantising_on_load(name, backend, weights, tmp_path):
    case, flags = CASES / name, ("--weights", weights)
    if (case / "adapter").is_dir():
        flags += ("--adapter", case / "adapter")
    saved = quantize(tmp_path, case, *flags)
    inputs = case / "inputs.safetensors"
    assert_same(
        forward(case, inputs, tmp_path, *flags, backend=backend), forward(saved, inputs, tmp_path, backend=backend)
    )
    report = json.loads(lamina("inspect", saved, "--json").out)
    assert (report["missing"], report["unused"], report["mismatched"]) == ([], [], [])


@pytest.mark.parametrize("kind", adapters.KINDS)
def test_an_adapter_of_any_kind_goes_in(kind, tmp_path):
    inputs = {"input_ids": load_file(adapters.ADAPTERS / kind / "expected.safetensors")["input_ids"]}
    model, *flags = *adapters.arguments(kind), *INT4
    saved = quantize(tmp_path, model, *flags)
    assert_same(forward(model, inputs, tmp_path, *flags), forward(saved, inputs, tmp_path))


@pytest.mark.parametrize("name", ["fp8-ragged-blocks", "fp8-tensor", "awq", "packed-several"])
def test_what_is_dense_or_fp8_in_a_quantised_checkpoint_is_saved(name, tmp_path):
    model = stored_quantised.twins(name, tmp_path)[0]
    saved = quantize(tmp_path, model, *INT4)
    assert stored_quantised.logits(saved).tobytes() == stored_quantised.logits(model, *INT4).tobytes()


@pytest.mark.parametrize("change", ["own_template", "own_settings", "own_tokenizer", "own_stop_id"])
def test_an_adapters_text_files_go_along(change, chat, tmp_path):
    changed, adapter = shutil.copytree(chat, tmp_path / "changed"), tmp_path / "adapter"
    adapter_files.write_adapter(adapter, chat)
    for name in getattr(adapter_files, change)(changed):
        shutil.copy(changed / name, adapter)
    saved = quantize(tmp_path, adapter, "--weights", "int8")
    want = adapter_files.answer(changed, "--weights", "int8")
    assert want != adapter_files.answer(chat, "--weights", "int8")
    shutil.rmtree(chat)
    assert adapter_files.answer(saved) == want


def test_an_adapter_goes_on_top_of_a_saved_folder(tmp_path):
    case = CASES / "llama-peft"
    saved, inputs = quantize(tmp_path, case, "--weights", "int8"), case / "inputs.safetensors"
    want = load_file(case / "expected.safetensors")["logits"]
    errors = [
        np.linalg.norm(forward(saved, inputs, tmp_path, *EXACT, *flags)["logits"] - want)
        for flags in [("--adapter", case / "adapter"), ()]
    ]
    assert errors[0] <= 0.03 * np.linalg.norm(want) < errors[1]


def test_the_manual_describes_the_format(chat, tmp_path):
    weights = {key: np.array(value) for key, value in load_file(chat / "model.safetensors").items()}
    saved = quantize(tmp_path, chat, *INT4, "--weights-for", "*.mlp.*=int8")
    tensors = tensors_in(saved)
    assert tensors[f"lm_head.weight{MARK}0.column_scales"].shape == (1, 32)
    assert tensors[f"lm_head.weight{MARK}was"].shape == (0, 258, 32)
    assert f"model.layers.0.mlp.up_proj.weight{MARK}0.int8" in tensors
    rounded = {key: tensors[key] if key in tensors else dequantised(tensors, key).copy() for key in weights}
    save_file(rounded, chat / "model.safetensors")
    want, got = (forward(model, {"input_ids": np.arange(9)}, tmp_path, *EXACT)["logits"] for model in (chat, saved))
    np.testing.assert_allclose(got, want, rtol=0, atol=2e-4)


def test_a_saved_folder_can_be_quantised_further_and_keeps_what_it_has(chat, tmp_path):
    head = ("--weights-for", "lm_head.*=int8")
    twice = quantize(tmp_path, quantize(tmp_path, chat, *head, name="first"), *INT4, name="second")
    assert files_of(twice) == files_of(quantize(tmp_path, chat, *INT4, *head))
    assert "was saved quantised" in lamina("run", twice, "--prompt", "a", "--max-tokens", 1, "--weights", "bf16").err


def test_threads_change_no_byte(chat, tmp_path):
    one, five = (files_of(quantize(tmp_path, chat, *INT4, "--threads", count, name=str(count))) for count in (1, 5))
    assert one == five


@pytest.mark.address_space
@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("processor", ["Nehalem", "Haswell"])
def test_the_processor_changes_no_byte(processor, chat, tmp_path):
    done = emulated(processor, "quantize", chat, *INT4, "-o", tmp_path / "there")
    assert done.returncode == 0, done.stderr
    assert files_of(tmp_path / "there") == files_of(quantize(tmp_path, chat, *INT4))


def test_nothing_is_overwritten_or_half_written(chat, tmp_path):
    before = files_of(chat)
    refused("quantize", chat, *INT4, "-o", chat, naming=[chat, "not empty"])
    refused("quantize", chat, *INT4, "-o", chat / "config.json", naming=["config.json", "not a folder"])
    assert files_of(chat) == before
    assert "--weights" in lamina("quantize", chat, "-o", tmp_path / "out", status=2).err
    assert "folder" in lamina("quantize", chat, *INT4, "-o", "-", status=2).err
    refused("quantize", CASES / "qwen3", "--weights", "bf16", "-o", tmp_path / "out", naming=["nothing to quantise"])
    weights = {key: np.array(value) for key, value in load_file(chat / "model.safetensors").items()}
    weights["lm_head.weight"][3, 3] = np.nan
    save_file(weights, chat / "model.safetensors")
    refused("quantize", chat, *INT4, "-o", tmp_path / "out", naming=["lm_head.weight", "cannot quantise"])
    assert sorted(tmp_path.iterdir()) == [chat]


def test_a_later_version_is_refused_by_name(tmp_path):
    saved = quantize(tmp_path, copy_case("qwen3", tmp_path), *INT4)
    for path in saved.glob("model*"):
        path.write_bytes(path.read_bytes().replace(MARK.encode(), MARK.replace("1", "7").encode()))
    refused("inspect", saved, naming=["version 7", "reads version 1"])
