"""Writes a starting corpus for each fuzz target: python seeds.py FOLDER"""

import importlib
import io
import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def gptq(bits, groups, with_g_idx):
    rng = np.random.default_rng(bits)
    tensors = {
        "qweight": rng.integers(0, 2**31, (bits, 32), np.int32),
        "qzeros": rng.integers(0, 2**31, (groups, bits), np.int32),
        "scales": np.ones((groups, 32), np.float16),
    }
    return save(tensors | ({"g_idx": rng.integers(0, groups, 32, np.int32)} if with_g_idx else {}))


def config_variants():
    """A small config with each kind of RoPE, and with each ban on tokens."""
    base = json.loads((FIXTURES / "cases/llama3/config.json").read_text())
    files = (json.loads((FIXTURES / f"configs/{name}.json").read_text()) for name in ("models", "bans"))
    return [json.dumps(base | case["fields"]).encode() for cases in files for case in cases.values()]


def main(folder):
    index = {"metadata": {"maya3_aliases": {"b": "a"}}, "weight_map": {"a": "a.safetensors"}}
    corpora = {
        "safetensors": [save({"a": np.ones((2, 3), np.float16), "b": np.arange(2), "c": np.ones(0)}, {"format": "pt"})],
        "index": [json.dumps(index).encode()],
        "config": [path.read_bytes() for path in FIXTURES.rglob("*config.json")] + config_variants(),
        "tokenizer": [
            path.read_bytes() for path in (*FIXTURES.rglob("tokenizer.json"), *FIXTURES.rglob("word-piece.json"))
        ],
        "npy": [npy(np.ones((2, 3), dtype, order)) for dtype in ("<f4", ">f8", "<i8", "u1", "<f2") for order in "CF"],
        "gptq": [gptq(bits, groups, with_g_idx) for bits in (2, 3, 4, 8) for groups in (1, 4) for with_g_idx in (0, 1)],
    }
    for module in Path(__file__).parent.glob("*_seeds.py"):
        corpora[module.stem.removesuffix("_seeds")] = importlib.import_module(module.stem).seeds()
    for target, seeds in corpora.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
