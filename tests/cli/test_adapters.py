"""Adapters of every kind that PEFT saves, against PEFT's own logits."""

import json
import shutil

import numpy as np
import pytest
import torch_files
from program import BACKENDS, FIXTURES, edit_json, forward, lamina, refused
from safetensors.numpy import load_file, save_file

ADAPTERS = FIXTURES / "adapters"
KINDS = sorted(path.parent.name for path in ADAPTERS.glob("*/expected.safetensors"))
WEIGHTS = "adapter_model.safetensors"


def arguments(kind):
    if (ADAPTERS / kind / "config.json").exists():
        return [ADAPTERS / kind]
    return [ADAPTERS / kind.split("-")[0], "--adapter", ADAPTERS / kind]


def check(kind, scratch, model, *flags, **options):
    expected = load_file(ADAPTERS / kind / "expected.safetensors")
    got = forward(model, {"input_ids": expected["input_ids"]}, scratch, "--precision", "exact", *flags, **options)
    assert got["logits"].shape == expected["logits"].shape
    np.testing.assert_allclose(got["logits"], expected["logits"], rtol=0, atol=2e-5)


def copy(kind, scratch):
    return shutil.copytree(ADAPTERS / kind, scratch / kind)


def edit_tensors(path, change):
    save_file(change({key: np.array(value) for key, value in load_file(path).items()}), path)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", KINDS)
def test_gives_the_logits_of_peft(kind, backend, tmp_path):
    check(kind, tmp_path, *arguments(kind), backend=backend)


@pytest.mark.parametrize("kind", KINDS)
def test_inspect_binds_every_key(kind):
    report = json.loads(lamina("inspect", *arguments(kind), "--json").out)
    assert (report["missing"], report["unused"], report["mismatched"]) == ([], [], [])


@pytest.mark.parametrize("prefix", ["_orig_mod.", "module._orig_mod."])
def test_wrapper_prefixes_are_dropped(prefix, tmp_path):
    adapter = copy("tied-saved-tables", tmp_path)
    edit_tensors(adapter / WEIGHTS, lambda old: {prefix + key: value for key, value in old.items()})
    check("tied-saved-tables", tmp_path, ADAPTERS / "tied", "--adapter", adapter)


def drop_backbone_prefix(path, start=""):
    """Edits the header in place, as numpy cannot load BF16."""
    content = path.read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header = content[8:end].replace(f'"{start}model.'.encode(), f'"{start}'.encode())
    assert len(header) < end - 8
    path.write_bytes(content[:8] + header.ljust(end - 8) + content[end:])


@pytest.mark.parametrize("base_alone", [False, True])
@pytest.mark.parametrize("kind", ["tied-embedding", "tied-saved-embedding", "untied-dora", "untied-saved-parts"])
def test_an_adapter_of_the_backbone_alone_finds_its_modules(kind, base_alone, tmp_path):
    base, adapter = copy(kind.split("-")[0], tmp_path), copy(kind, tmp_path)
    drop_backbone_prefix(adapter / WEIGHTS, "base_model.model.")
    if base_alone:
        drop_backbone_prefix(base / "model.safetensors")
    check(kind, tmp_path, base, "--adapter", adapter)
    check(kind, tmp_path, shutil.copytree(adapter, base, dirs_exist_ok=True))


def test_an_adapter_of_the_backbone_is_refused_if_a_pattern_would_stop_matching(tmp_path):
    adapter = copy("untied-dora", tmp_path)
    drop_backbone_prefix(adapter / WEIGHTS, "base_model.model.")
    edit_json(adapter / "adapter_config.json", alpha_pattern={"^layers.0.*": 1})
    files = ("--inputs", adapter / "expected.safetensors", "--outputs", tmp_path / "out")
    refused("forward", ADAPTERS / "untied", "--adapter", adapter, *files, naming=["unused", "layers.0.mlp.down_proj"])


def test_pickled_weights_are_read_unless_there_are_safetensors(tmp_path):
    adapter = copy("untied-head", tmp_path)
    torch_files.save(adapter / "adapter_model.bin", load_file(ADAPTERS / "untied-dora" / WEIGHTS))
    check("untied-head", tmp_path, ADAPTERS / "untied", "--adapter", adapter)
    shutil.copy(ADAPTERS / "untied-dora/adapter_config.json", adapter)
    (adapter / WEIGHTS).unlink()
    check("untied-dora", tmp_path, ADAPTERS / "untied", "--adapter", adapter)


def test_an_adapter_beside_the_weights_is_applied_once_unless_another_is_named(tmp_path):
    model = shutil.copytree(ADAPTERS / "untied-dora", copy("untied", tmp_path), dirs_exist_ok=True)
    check("untied-dora", tmp_path, model)
    check("untied-dora", tmp_path, model, "--adapter", model)
    check("untied-head", tmp_path, model, "--adapter", ADAPTERS / "untied-head")
    assert "beside the weights" in lamina("inspect", model).err
    assert "takes the place" in lamina("inspect", model, "--adapter", ADAPTERS / "untied-head").err
    assert lamina("inspect", model, "--adapter", model).err == ""
    (model / WEIGHTS).unlink()
    assert "there is no adapter_model.safetensors" in lamina("inspect", model).err


def test_an_adapter_alone_finds_its_base(tmp_path):
    check("tied-grown", tmp_path, ADAPTERS / "tied-grown", cwd=ADAPTERS)
    adapter = copy("tied-grown", tmp_path)
    refused("inspect", adapter, "--adapter", ADAPTERS / "tied-head", naming=["an adapter itself"])
    for base in ("", "/nowhere/base"):
        edit_json(adapter / "adapter_config.json", base_model_name_or_path=base)
        refused("inspect", adapter, naming=["base_model_name_or_path", f'"{base}"', "give the base as the model"])


@pytest.mark.parametrize(
    "method", ["pissa", "pissa_niter_4", "olora", "OLoRA", "corda", "loftq", "lora_ga", "astra", "new"]
)
def test_an_initialisation_that_may_change_the_base_is_refused(method, tmp_path):
    adapter = copy("untied-head", tmp_path)
    edit_json(adapter / "adapter_config.json", init_lora_weights=method)
    refused("inspect", ADAPTERS / "untied", "--adapter", adapter, naming=["init_lora_weights", method, "base weights"])


@pytest.mark.parametrize(
    ("kind", "dropped", "words"),
    [
        ("untied-saved-tables", "lm_head", ["modules_to_save", "lm_head", "missing"]),
        ("untied-embedding", "lora_embedding_B", ["lora_embedding_B", "missing"]),
        ("untied-dora", "magnitude", ["lora_magnitude_vector", "missing"]),
        ("untied-grown", "lm_head", ["lm_head.weight", "[27, 16]"]),
        ("tied-token-rows", "token_adapter", ["trainable_token_indices", "missing"]),
    ],
)
def test_an_adapter_that_lacks_a_part_is_refused(kind, dropped, words, tmp_path):
    adapter = copy(kind, tmp_path)
    edit_tensors(adapter / WEIGHTS, lambda old: {key: value for key, value in old.items() if dropped not in key})
    inputs = ("--inputs", adapter / "expected.safetensors", "--outputs", tmp_path / "out")
    refused("forward", arguments(kind)[0], "--adapter", adapter, *inputs, naming=words)


@pytest.mark.parametrize(
    ("ids", "words"), [([23, 7, 25], ["25", "24 rows"]), ([23, 7, -1], ["-1"]), ([23], ["[1, 16]"])]
)
def test_token_rows_must_fit_the_table(ids, words, tmp_path):
    adapter = copy("tied-token-rows", tmp_path)
    edit_json(adapter / "adapter_config.json", trainable_token_indices=ids)
    refused("inspect", ADAPTERS / "tied", "--adapter", adapter, naming=words)
