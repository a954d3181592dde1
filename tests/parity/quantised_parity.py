"""Trained weights as compressed-tensors packs them, and in FP8, against transformers. `scripts/parity` runs it."""

import sys

import numpy as np
import pytest
import torch
from program import FIXTURES, downloaded, edit_json, forward
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

sys.path.insert(0, str(FIXTURES / "scripts"))
import compressed  # noqa: E402

IDS = np.array([1, 4093, 198, 1780, 314, 260, 3575, 282, 4649, 47, 2])
BY_TOKEN = {"num_bits": 8, "strategy": "token", "dynamic": True}
FP8 = {"num_bits": 8, "type": "float"}
SCHEMES = {
    "int4 group": {"weights": {"num_bits": 4, "group_size": 64}},
    "int4 group asymmetric": {"weights": {"num_bits": 4, "group_size": 32, "symmetric": False}},
    "int8 channel asymmetric": {"weights": {"num_bits": 8, "strategy": "channel", "symmetric": False}},
    "int6 tensor asymmetric": {"weights": {"num_bits": 6, "strategy": "tensor", "symmetric": False}},
    "int8 unpacked": {"weights": {"num_bits": 8, "strategy": "channel"}, "input_activations": BY_TOKEN},
    "fp8 tensor": {"weights": FP8 | {"strategy": "tensor"}, "input_activations": BY_TOKEN | FP8},
    "fp8 channel": {"weights": FP8 | {"strategy": "channel"}, "input_activations": BY_TOKEN | FP8},
    "fp8 ragged blocks": {"weights": FP8 | {"strategy": "block", "block_structure": [128, 128]}},
}


@pytest.fixture
def model():
    """The first two layers of a trained model."""
    folder = downloaded("HuggingFaceTB/SmolLM2-135M-Instruct")
    with torch.no_grad():
        yield AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, num_hidden_layers=2)


def check_against_dequantised_load(folder, scratch):
    config = AutoConfig.from_pretrained(folder)
    config.quantization_config["dequantize"] = True
    theirs = AutoModelForCausalLM.from_pretrained(folder, config=config, dtype=torch.float32).eval()
    ours = forward(folder, {"input_ids": IDS}, scratch, "--precision", "exact")["logits"]
    error = np.abs(ours - theirs(torch.from_numpy(IDS)[None]).logits[0].numpy()).max()
    print(f"logits within {error:.1e}")
    assert error <= 2e-3


@pytest.mark.parametrize("name", SCHEMES)
def test_compressed_tensors(name, model, tmp_path):
    compressed.compress(model, tmp_path / "model", {"all": {"targets": ["Linear"], **SCHEMES[name]}}, ["lm_head"])
    check_against_dequantised_load(tmp_path / "model", tmp_path)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_fp8_blocks(dtype, model, tmp_path):
    folder = tmp_path / "model"
    model.save_pretrained(folder)
    tensors = {key: value.clone() for key, value in load_file(folder / "model.safetensors").items()}
    for key in [key for key in tensors if key.endswith("_proj.weight")]:
        blocks = tensors[key].unflatten(1, (-1, 32)).unflatten(0, (-1, 64))
        scales = blocks.abs().amax((1, 3), keepdim=True) / 440
        tensors[key] = (blocks / scales).to(dtype).reshape(tensors[key].shape)
        tensors[key + "_scale_inv"] = scales[:, 0, :, 0].contiguous()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    edit_json(folder / "config.json", quantization_config={"quant_method": "fp8", "weight_block_size": [64, 32]})
    check_against_dequantised_load(folder, tmp_path)
