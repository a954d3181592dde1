"""Compares lamina's logits and greedy tokens with those of transformers, which runs in float32 on the CPU."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import random_checkpoint
import torch
from safetensors.torch import load_file, save_file
from transformers import PreTrainedModel
from transformers.initialization import no_init_weights

from . import ROOT, wait_for_turn

sys.path.insert(0, str(ROOT / "tests/fixtures/scripts"))
import chatglm  # noqa: E402
import gptq  # noqa: E402

Tensors = dict[str, torch.Tensor]


def as_native_glm(stored: Tensors, config: dict) -> Tensors:
    """A ChatGLM checkpoint's weights, dequantised, under the keys of transformers' own GLM."""

    def dequantise(module: str) -> None:
        packed = {part: stored.pop(f"{module}.{part}") for part in ("qweight", "qzeros", "scales", "g_idx")}
        stored[f"{module}.weight"] = gptq.dequantise(packed, config["quantization_config"])

    with ThreadPoolExecutor(max(1, torch.get_num_threads() // 4)) as pool:  # Each thread takes up to 5 GB.
        list(pool.map(dequantise, [key.removesuffix(".qweight") for key in stored if key.endswith(".qweight")]))
    del stored["transformer.rotary_pos_emb.inv_freq"]
    heads = [config["num_attention_heads"], *2 * [config["multi_query_group_num"]]]
    native = {}
    for key, tensor in stored.items():
        for native_name, stored_name in reversed(chatglm.CHATGLM_NAMES):
            key = key.replace(stored_name, native_name)
        if "q_proj" in key:
            parts = tensor.split([count * config["kv_channels"] for count in heads])
            native |= {key.replace("q_proj", f"{name}_proj"): part for name, part in zip("qkv", parts, strict=True)}
        else:
            native[key] = tensor
    return native


def load_reference(folder: Path) -> PreTrainedModel:
    config = json.loads((folder / "config.json").read_text())
    weights = {key: tensor for file in folder.glob("model*.safetensors") for key, tensor in load_file(file).items()}
    if config["model_type"] == "chatglm":
        weights = as_native_glm(weights, config)
    if config["tie_word_embeddings"]:
        weights["lm_head.weight"] = weights["model.embed_tokens.weight"]
    with no_init_weights():
        model = chatglm.native_model(config)
    model.load_state_dict(weights)
    return model


def tolerance(model: PreTrainedModel, precision: str) -> float:
    """The relative error allowed in a row of logits: that of one product, times the products in series.

    In `exact`, a sum of K terms makes K independent roundings of at most 2^-24. In `fast`, operands are rounded to
    BF16, by at most 2^-8, or to 8 bits, by at most 2^-8 of their block's largest.
    """
    one_product = 2**-24 * math.sqrt(model.config.intermediate_size) if precision == "exact" else 2**-8
    return one_product * (4 * model.config.num_hidden_layers + 1)


def agrees(model: PreTrainedModel, prompt: torch.Tensor, ours: Tensors, precision: str) -> bool:
    greedy = ours["greedy_ids"]
    theirs = model(torch.cat([prompt, greedy[:-1]])[None], use_cache=False).logits[0]
    of_prompt, of_steps = theirs[: len(prompt)], theirs[len(prompt) - 1 :]
    error = ((ours["logits"] - of_prompt).norm(dim=1) / of_prompt.norm(dim=1)).max().item()
    # A token may differ from their best only where an error in each of the two logits can swap them.
    behind = of_steps.amax(1) - of_steps.gather(1, greedy[:, None])[:, 0]
    gap = (behind / of_steps.square().mean(1).sqrt()).max().item()
    allowed = tolerance(model, precision)
    passed = error <= allowed and gap <= 2 * allowed
    print(
        f"{precision}: worst of {len(prompt)} rows {error:.1e} (allowed {allowed:.1e}); {(behind == 0).sum()} of "
        f"{len(greedy)} greedy tokens equal, gap {gap:.1e} (allowed {2 * allowed:.1e}){'' if passed else ' FAILED'}"
    )
    return passed


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lamina", help="the program")
    parser.add_argument("model", help="a preset of random_checkpoint.py, of which two layers are made, or a folder")
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--prompt-tokens", type=int, default=333)
    parser.add_argument("--greedy", type=int, default=16)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, inputs, outputs = Path(args.model), Path(scratch, "inputs"), Path(scratch, "outputs")
        if args.model in random_checkpoint.PRESETS:
            folder = Path(scratch, "model")
            random_checkpoint.write(folder, *random_checkpoint.PRESETS[args.model](layers=2))
        model = load_reference(folder)
        torch.manual_seed(0)
        prompt = torch.randint(model.config.vocab_size, [args.prompt_tokens])
        save_file({"input_ids": prompt}, inputs)
        wait_for_turn()

        def check(precision: str) -> bool:
            flags = [f"--backend={args.backend}", f"--precision={precision}", f"--greedy={args.greedy}"]
            done = subprocess.run([args.lamina, "forward", folder, "--inputs", inputs, "--outputs", outputs, *flags])
            if done.returncode != 0:
                print(f"{precision}: lamina ended with status {done.returncode} FAILED")
            return done.returncode == 0 and agrees(model, prompt, load_file(outputs), precision)

        return int(not all([check("exact"), check("fast")]))


if __name__ == "__main__":
    sys.exit(main())
