"""A golden case gives its expected outputs however its weights were saved, and a file that is no weights is refused."""

import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest
from program import BACKENDS, CASES, copy_case, edit_json, forward, lamina, refused
from safetensors import deserialize
from safetensors.numpy import load_file, save_file
from torch_files import call, name, plain, save, view, write_archive, write_stream

TIED, UNTIED, ENCODER = "qwen3", "llama-peft", "wavlm-base"


def array_of(dtype, shape, data):
    """NumPy lacks BF16, so that is widened."""
    if dtype == "BF16":
        return (np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    return np.frombuffer(data, {"F32": "<f4", "F16": "<f2", "I32": "<i4"}[dtype]).reshape(shape)


def emptied(case, scratch):
    """A copy of a case without its weights, and those."""
    folder, tensors = copy_case(case, scratch), {}
    for path in folder.glob("model*"):
        if path.suffix == ".safetensors":
            tensors |= {key: array_of(**stored) for key, stored in sorted(deserialize(path.read_bytes()))}
        path.unlink()
    return folder, tensors


def renamed(case, scratch, rename):
    folder, tensors = emptied(case, scratch)
    save_file({rename(key): value for key, value in tensors.items()}, folder / "model.safetensors")
    return folder


def save_shards(folder, single, tensors, write):
    stem, extension = single.split(".")
    where = {key: f"{stem}-0000{1 + at % 2}-of-00002.{extension}" for at, key in enumerate(tensors)}
    for file in set(where.values()):
        write(folder / file, {key: value for key, value in tensors.items() if where[key] == file})
    (folder / f"{single}.index.json").write_text(json.dumps({"weight_map": where}))


def save_safetensors(path, tensors):
    save_file(tensors, path)


def zeroed(tensors):
    return {key: np.zeros_like(value) for key, value in tensors.items()}


def check_outputs(folder, backend="cpu"):
    flags = ("--adapter", folder / "adapter") if (folder / "adapter").is_dir() else ()
    got = forward(folder, folder / "inputs.safetensors", folder.parent, "--precision", "exact", *flags, backend=backend)
    expected = load_file(CASES / folder.name / "expected.safetensors")
    output = "logits" if "logits" in expected else "hidden"
    np.testing.assert_allclose(got[output], expected[output], rtol=0, atol=2e-4)


@pytest.mark.parametrize(
    "prefix",
    [
        "_orig_mod.",
        "module.",
        "module._orig_mod.",
        "_orig_mod.module.module.",
        "_orig_mod.base_model.model.",
        "module.base_model.model._orig_mod.",
        "base_model.model.module.",
    ],
)
def test_wrapper_prefixes_are_dropped(prefix, tmp_path):
    check_outputs(renamed(UNTIED, tmp_path, lambda key: prefix + key))


@pytest.mark.parametrize("backend", BACKENDS)
def test_blocks_that_were_compiled_one_by_one(backend, tmp_path):
    folder = renamed(UNTIED, tmp_path, lambda key: key.replace("layers.1.", "layers.1._orig_mod."))
    check_outputs(folder, backend)


def test_a_key_with_and_without_a_wrapper_is_refused(tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    save_file(tensors | {"_orig_mod.lm_head.weight": tensors["lm_head.weight"]}, folder / "model.safetensors")
    refused("inspect", folder, naming=["two keys", "lm_head.weight"])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("case", [TIED, UNTIED, "llama-gptq2", "chatglm-gptq4"])
def test_a_backbone_without_its_prefix(case, backend, tmp_path):
    folder = renamed(case, tmp_path, lambda key: "module." + key.removeprefix("model.").removeprefix("transformer."))
    check_outputs(folder, backend)
    assert json.loads(lamina("inspect", folder, "--json").out)["missing"] == []


def test_a_backbone_alone_lacks_an_untied_head(tmp_path):
    folder = renamed(TIED, tmp_path, lambda key: key.removeprefix("model."))
    edit_json(folder / "config.json", tie_word_embeddings=False)
    report = json.loads(lamina("inspect", folder, "--json", status=1).out)
    assert (report["missing"], report["unused"]) == (["lm_head.weight"], [])


@pytest.mark.parametrize(("single", "write"), [("model.safetensors", save_safetensors), ("pytorch_model.bin", save)])
def test_a_single_file_wins_over_an_index_with_a_notice(single, write, tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    write(folder / single, tensors)
    assert "both" not in lamina("inspect", folder).err
    save_shards(folder, single, zeroed(tensors), write)
    check_outputs(folder)
    assert lamina("inspect", folder).err.count(f"both {single} and {single}.index.json") == 1


def test_safetensors_win_over_pickles(tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    save_shards(folder, "model.safetensors", tensors, save_safetensors)
    save(folder / "pytorch_model.bin", zeroed(tensors))
    save(folder / "last.ckpt", zeroed(tensors))
    check_outputs(folder)


def test_the_config_may_name_the_weights(tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    save_file(zeroed(tensors), folder / "model.safetensors")
    save_file(tensors, folder / "other.safetensors")
    edit_json(folder / "config.json", transformers_weights="other.safetensors")
    check_outputs(folder)
    edit_json(folder / "config.json", transformers_weights="../other.safetensors")
    refused("inspect", folder, naming=["transformers_weights", "inside the folder"])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("write", [write_archive, write_stream])
@pytest.mark.parametrize("case", [ENCODER, "llama-gptq2"])
def test_pickled_weights(case, write, backend, tmp_path):
    folder, tensors = emptied(case, tmp_path)
    save(folder / "pytorch_model.bin", tensors, write)
    check_outputs(folder, backend)


def test_pickled_shards(tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    save_shards(folder, "pytorch_model.bin", tensors, save)
    check_outputs(folder)
    (folder / "pytorch_model-00002-of-00002.bin").unlink()
    refused("inspect", folder, naming=["missing", "pytorch_model-00002-of-00002.bin"])
    (folder / "pytorch_model.bin.index.json").unlink()
    refused("inspect", folder, naming=["index is missing"])


def test_zip64(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)  # Small entries then have only their offsets in the wide field.
    folder, tensors = emptied(UNTIED, tmp_path)
    save(folder / "pytorch_model.bin", tensors)
    assert b"PK\6\6" in (folder / "pytorch_model.bin").read_bytes()[-100:]
    check_outputs(folder)


def test_a_trainers_lone_checkpoint(tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    save(folder / "epoch=3.ckpt", tensors, wrap=lambda state: {"epoch": 3, "loss": 0.5, "state_dict": state})
    check_outputs(folder)
    shutil.copy(folder / "epoch=3.ckpt", folder / "epoch=4.ckpt")
    refused("inspect", folder, naming=["2 .ckpt files"])


def test_python_2_gives_an_ordered_dict_its_pairs(tmp_path):
    folder, tensors = emptied(UNTIED, tmp_path)
    save(folder / "pytorch_model.bin", tensors, write_stream, lambda state: call(*ORDERED_DICT, tuple(state.items())))
    check_outputs(folder)


ORDERED_DICT = ("collections", "OrderedDict")
SIX = np.arange(6, dtype=np.float32)
WHOLE = view("0", SIX, 0, (6,), (1,))
RECALLED = pickle.BINGET + b"\0"
REMEMBERED = pickle.BINPUT + b"\0"
REFUSALS = {
    "refusing the pickle's argparse.Namespace": {"state_dict": {"a": WHOLE}, "args": call("argparse", "Namespace")},
    "refusing the pickle's builtins.print": plain("builtins") + plain("print") + pickle.STACK_GLOBAL,
    "refusing the pickle's torch._utils._rebuild_sparse_tensor": {"a": call("torch._utils", "_rebuild_sparse_tensor")},
    "refusing the pickle's opcode 0x81": name("torch", "Tensor") + plain(()) + pickle.NEWOBJ,
    "expected a state dict": WHOLE,
    "epoch is not a tensor": {"a": WHOLE, "epoch": 3},
    "itself is not a tensor": pickle.EMPTY_DICT + REMEMBERED + plain("itself") + RECALLED + pickle.SETITEM,
    "a key of the state dict is not a string": {1: WHOLE},
    "is not valid UTF-8": {pickle.SHORT_BINSTRING + b"\1\xff": WHOLE},
    "a appears twice": {"a": WHOLE, plain("a"): WHOLE},
    "late reaches outside": {"late": view("0", SIX, 1, (6,), (1,))},
    "early reaches outside": {"early": view("0", SIX, -1, (2,), (1,))},
    "far reaches outside": {"far": view("0", SIX, 0, (2**40, 2), (2**40, 1))},
    "negative": {"a": view("0", SIX, 5, (6,), (-1,))},
    "a storage that the file lacks": {"a": view("1", SIX, 0, (6,), (1,))},
    "a storage of another size": {"a": view("0", SIX[:5], 0, (5,), (1,))},
    "negated or conjugated": {"a": view("0", SIX, 0, (6,), (1,), {"neg": True})},
    "huge repeats its values": {"huge": view("0", SIX, 0, (2**40,), (0,))},
    "second repeats its values": {"first": view("0", SIX, 0, (200_000,), (0,)) + REMEMBERED, "second": RECALLED},
    "is too large": {"a": view("0", SIX, 0, (2**40, 2**40), (0, 0))},
    "64 dimensions": {"a": view("0", SIX, 0, (1,) * 65, (1,) * 65)},
    "1024 bytes": {"k" * 1025: WHOLE},
    "200000 tensors": b"}" + REMEMBERED + pickle.MARK + RECALLED * 400_002 + pickle.SETITEMS,
    "4000000 opcodes": (pickle.PROTO + b"\2") * 4_000_000,
    "damaged": pickle.EMPTY_DICT + pickle.LONG_BINPUT + b"\xff\xff\xff\xff",
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_pickle_of_anything_else_is_refused(words, tmp_path):
    shutil.copy(CASES / UNTIED / "config.json", tmp_path)
    write_archive(tmp_path / "pytorch_model.bin", REFUSALS[words], {"0": SIX})
    refused("inspect", tmp_path, naming=["pytorch_model.bin", words])


def write_other_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.npy", "")


@pytest.mark.parametrize(
    ("words", "write"),
    [
        ("compressed", lambda path: write_archive(path, {}, {}, compression=zipfile.ZIP_DEFLATED)),
        ("byte order is big", lambda path: write_archive(path, {}, {}, byteorder="big")),
        ("no data.pkl", write_other_archive),
        ("torch.save did not write", lambda path: path.write_bytes(pickle.dumps({"a": 1}))),
        ("git lfs pull", lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n")),
        ("empty", lambda path: path.touch()),
    ],
)
def test_a_file_of_another_kind_is_refused(words, write, tmp_path):
    shutil.copy(CASES / UNTIED / "config.json", tmp_path)
    write(tmp_path / "pytorch_model.bin")
    refused("inspect", tmp_path, naming=["pytorch_model.bin", words])
