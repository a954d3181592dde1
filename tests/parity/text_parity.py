"""Trained text weights against transformers and peft. `scripts/parity` runs it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import peft
import pytest
import torch
from program import BIN, CASES, FIXTURES, ROOT, downloaded, forward, lamina
from safetensors.numpy import save_file
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast

sys.path.insert(0, str(FIXTURES / "scripts"))
import gptq  # noqa: E402

EXACT = ("--precision", "exact")
PROMPTS = [
    "What is the capital of France?",
    "Write a haiku about the sea.",
    "def fibonacci(n):",
    "Explique pourquoi le ciel est bleu.",
    "List three uses of 1234 paper clips 📎.",
]


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def folder():
    return downloaded("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def tokenizer(folder):
    template = json.loads((folder / "tokenizer_config.json").read_text())["chat_template"]
    return PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"), chat_template=template)


def original(folder):
    return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()


def chat_ids(tokenizer, prompt):
    text = tokenizer.apply_chat_template(
        [{"role": "user", "content": prompt}], add_generation_prompt=True, tokenize=False
    )
    return np.array(tokenizer.encode(text))


def logits_of(model, ids):
    return model(torch.from_numpy(ids)[None]).logits[0].numpy()


def write_variant(source, target, tensors, **config):
    target.mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(source / name, target / name)
    (target / "config.json").write_text(json.dumps(json.loads((source / "config.json").read_text()) | config))
    save_file(tensors, target / "model.safetensors")
    return target


def test_logits_and_greedy_tokens(folder, tokenizer, tmp_path):
    model = original(folder)
    for prompt in PROMPTS:
        ids = chat_ids(tokenizer, prompt)
        ours = forward(folder, {"input_ids": ids}, tmp_path, "--greedy", 32, *EXACT)
        # If each of our tokens is the arg-max after those before it, transformers' greedy run is the same.
        theirs = logits_of(model, np.concatenate([ids, ours["greedy_ids"][:-1]]))
        error = np.abs(ours["logits"] - theirs[: len(ids)]).max()
        print(f"logits within {error:.1e}: {prompt}")
        assert error <= 2e-3
        assert theirs[len(ids) - 1 :].argmax(1).tolist() == ours["greedy_ids"].tolist()


def test_an_adapter_saved_by_peft_and_its_merged_checkpoint(folder, tokenizer, tmp_path):
    torch.manual_seed(0)
    patterns = {"rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"layers\.1\..*": 1.5}}
    config = peft.LoraConfig(
        r=4, lora_alpha=0.25, use_rslora=True, target_modules="all-linear", init_lora_weights=False, **patterns
    )
    ids = chat_ids(tokenizer, PROMPTS[0])
    base = original(folder)
    plain = logits_of(base, ids)
    model = peft.get_peft_model(base, config).eval()
    model.save_pretrained(tmp_path / "adapter")
    theirs = logits_of(model, ids)
    ours = forward(folder, {"input_ids": ids}, tmp_path, "--adapter", tmp_path / "adapter", *EXACT)["logits"]
    print(
        f"the adapter moves logits by {np.abs(theirs - plain).max():.1f}; "
        f"ours are within {np.abs(ours - theirs).max():.1e}"
    )
    assert np.abs(theirs - plain).max() > 1
    assert np.abs(ours - theirs).max() <= 2e-3

    merged = tmp_path / "merged"
    subprocess.run([BIN / "example_merge_adapter", folder, tmp_path / "adapter", merged], check=True)
    assert len(list(merged.glob("model-*.safetensors"))) > 1
    assert np.abs(logits_of(original(merged), ids) - theirs).max() <= 2e-3


def test_a_gptq_packing(folder, tokenizer, tmp_path):
    """Rounds to the nearest of 4 bits, in shuffled groups of 32 with zero points, and packs as AutoGPTQ's v1 format."""
    quant = {"quant_method": "gptq", "bits": 4, "group_size": 32, "sym": False, "desc_act": True}
    model, tensors, rng = original(folder), {}, np.random.default_rng(0)
    for key, weight in model.named_parameters():
        if not key.endswith("_proj.weight"):
            tensors[key] = weight.numpy()
            continue
        values = weight.numpy().T
        g_idx = rng.permutation(len(values)) // 32
        groups = values[np.argsort(g_idx)].reshape(-1, 32, values.shape[1])
        low, high = np.minimum(groups.min(1), 0), np.maximum(groups.max(1), 0)
        scales = np.maximum((high - low) / 15, 1e-5).astype(np.float16)
        zeros = np.rint(-low / scales).clip(0, 15).astype(np.int64)
        codes = (np.rint(values / scales[g_idx]) + zeros[g_idx]).clip(0, 15).astype(np.int64)
        packed = {
            "qweight": gptq.pack(codes.T, 4).T.view(np.int32),
            "qzeros": gptq.pack((zeros - 1) % 16, 4).view(np.int32),
        }
        packed = {
            name: np.ascontiguousarray(value)
            for name, value in (packed | {"scales": scales, "g_idx": g_idx.astype(np.int32)}).items()
        }
        tensors |= {key.replace("weight", name): value for name, value in packed.items()}
        weight.copy_(gptq.dequantise({name: torch.from_numpy(value) for name, value in packed.items()}, quant))
    packed_folder = write_variant(folder, tmp_path / "gptq", tensors, quantization_config=quant)
    ids = chat_ids(tokenizer, PROMPTS[0])
    assert (
        np.abs(forward(packed_folder, {"input_ids": ids}, tmp_path, *EXACT)["logits"] - logits_of(model, ids)).max()
        <= 2e-3
    )
    answer = lamina("run", packed_folder, "--prompt", PROMPTS[0], "--max-tokens", 30).out
    print(f"GPTQ answers: {answer.strip()}")
    assert "Paris" in answer


def test_a_pytorch_trace_agrees_layer_by_layer(tmp_path):
    sys.path.insert(0, str(ROOT / "scripts"))
    from torch_trace import record

    ids = np.arange(7)
    model = original(CASES / "qwen3")
    with record(model, tmp_path / "torch"):
        logits_of(model, ids)
    forward(CASES / "qwen3", {"input_ids": ids}, tmp_path, "--trace", tmp_path / "ours", *EXACT)
    assert "all 45 tensors agree" in lamina("diff", tmp_path / "ours", tmp_path / "torch").out
