#!/usr/bin/env python3
"""Writes a checkpoint of random weights at a published size, for timing loads from disk. It needs numpy.

random_checkpoint.py qwen3-1.7b|glm-4-9b FOLDER
"""

import argparse
import json
import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

PUBLISHED = Path(__file__).resolve().parents[1] / "tests/fixtures/published"
BYTES = {"I32": 4, "F16": 2, "BF16": 2}
GROUP = 128
Layout = dict[str, tuple[str, list[int]]]


def published_config(family: str) -> dict:
    return json.loads((PUBLISHED / f"{family}.config.json").read_text())


def published_sizes(family: str) -> list[int]:
    """Layers, width, heads, key heads, the MLP's width and the vocabulary."""
    fields = {
        "qwen3": "num_hidden_layers hidden_size num_attention_heads num_key_value_heads intermediate_size vocab_size",
        "chatglm": "num_layers hidden_size num_attention_heads multi_query_group_num ffn_hidden_size padded_vocab_size",
    }
    config = published_config(family)
    return [config[field] for field in fields[family].split()]


def qwen3(layers: int | None = None) -> tuple[dict, Layout]:
    all_layers, width, heads, kv_heads, inner, vocabulary = published_sizes("qwen3")
    layers = layers or all_layers
    head = width // heads
    block = {"input_layernorm": [width], "post_attention_layernorm": [width]}
    block |= {f"self_attn.{name}_norm": [head] for name in "qk"}
    block |= {f"self_attn.{name}_proj": [width if name in "qo" else kv_heads * head, width] for name in "qkvo"}
    block |= {"mlp.gate_proj": [inner, width], "mlp.up_proj": [inner, width], "mlp.down_proj": [width, inner]}
    shapes = {f"layers.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
    shapes |= {"embed_tokens": [vocabulary, width], "norm": [width]}
    layout = {f"model.{name}.weight": ("BF16", shape) for name, shape in shapes.items()}
    return published_config("qwen3") | {"num_hidden_layers": layers}, layout


def glm4(layers: int | None = None) -> tuple[dict, Layout]:
    layers = layers or published_sizes("chatglm")[0]
    rows = (line.split("\t") for line in (PUBLISHED / "chatglm.shapes.tsv").read_text().splitlines())
    layout = {key: (dtype, [int(size) for size in sizes.split("x")]) for key, dtype, sizes in rows}
    layout = {key: form for key, form in layout.items() if ".layers." not in key or int(key.split(".")[3]) < layers}
    return published_config("chatglm") | {"num_layers": layers, "num_hidden_layers": layers}, layout


PRESETS = {"qwen3-1.7b": qwen3, "glm-4-9b": glm4}


def pieces(key: str, dtype: str, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    for first in range(0, count, 1 << 24):
        size = min(1 << 24, count - first)
        if key.endswith("g_idx"):
            yield np.arange(first, first + size, dtype=np.int32) // GROUP
        elif key.endswith("qzeros"):
            yield np.full(size, 0x77777777, np.uint32)  # Symmetric: the middle code, stored less one.
        elif key.endswith("qweight"):
            # Code 0 becomes 8, so that the weights' mean is zero. A common offset would magnify rounding errors.
            words = rng.integers(1 << 32, size=size, dtype=np.uint32)
            yield words | (~(words | words << 1 | words << 2 | words << 3) & np.uint32(0x88888888))
        else:
            low, high = (0.9, 1.1) if "norm" in key else (0.002, 0.004) if key.endswith("scales") else (-0.03, 0.03)
            values = low + (high - low) * rng.random(size, np.float32)
            yield values.astype(np.float16) if dtype == "F16" else (values.view(np.uint32) >> 16).astype(np.uint16)


def write(folder: Path, config: dict, layout: Layout) -> None:
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    header, end = {}, 0
    for key, (dtype, shape) in layout.items():
        begin, end = end, end + BYTES[dtype] * math.prod(shape)
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    rng = np.random.default_rng(0)
    with open(folder / "model.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for key, (dtype, shape) in layout.items():
            for piece in pieces(key, dtype, math.prod(shape), rng):
                file.write(piece.data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("preset", choices=PRESETS)
    parser.add_argument("folder", type=Path, help="must not exist yet")
    args = parser.parse_args()
    write(args.folder, *PRESETS[args.preset]())


if __name__ == "__main__":
    main()
