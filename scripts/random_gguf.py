"""Writes a GGUF of random weights at a published model's shapes, so that a llama-bench does the same work as lamina."""

import functools
from pathlib import Path

import gguf
import numpy as np
from random_checkpoint import published_sizes

HEAD = 128
# Formats that the gguf package cannot round to get random codes. Each of their blocks starts with this many F16 scales.
LEADING_SCALES = {"Q4_K": 2, "IQ4_XS": 1, "Q8_K_R8": 8}


def random_blocks(rows: int, columns: int, stored: gguf.GGMLQuantizationType) -> np.ndarray:
    rows_a_block = 8 if stored.name.endswith("_R8") else 1
    size = gguf.GGML_QUANT_SIZES[stored][1] * rows_a_block
    blocks = np.random.default_rng(0).integers(0, 128, (rows // rows_a_block * columns // 256, size), np.uint8)
    blocks.view(np.float16)[:, : LEADING_SCALES[stored.name]] = 1e-4
    return blocks.reshape(rows, -1)


@functools.cache
def random_matrix(rows: int, columns: int, stored: gguf.GGMLQuantizationType) -> np.ndarray:
    if stored.name in LEADING_SCALES:
        return np.tile(random_blocks(128, columns, stored), (rows // 128, 1))
    block = np.random.default_rng(0).normal(0, 0.02, (128, columns)).astype(np.float32)
    return np.tile(gguf.quants.quantize(block, stored), (rows // 128, 1))


def write_random_gguf(preset: str, kind: str, path: Path) -> None:
    """`kind` is BF16, Q8_0, Q4_0, Q4_K, IQ4_XS or Q8_K_R8. The last needs ik_llama.cpp's own gguf package."""
    qwen = preset == "qwen3-1.7b"
    layers, width, heads, kv_heads, inner, vocabulary = published_sizes("qwen3" if qwen else "chatglm")
    # GLM-4 is written as a Llama of its sizes, with its embedding and output layer in F16 as in the GPTQ checkpoint.
    writer = gguf.GGUFWriter(path, "qwen3" if qwen else "llama")
    writer.add_block_count(layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(width)
    writer.add_feed_forward_length(inner)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_key_length(HEAD)
    writer.add_value_length(HEAD)
    writer.add_rope_dimension_count(HEAD)
    writer.add_rope_freq_base(1e6)
    writer.add_layer_norm_rms_eps(1e-6)
    writer.add_vocab_size(vocabulary)
    writer.add_tokenizer_model("no_vocab")

    norms = {"output_norm": width}
    # An embedding must be read by rows, which interleaved formats forbid; its size costs a step nothing.
    ends = {"token_embd": "Q4_0", "output": kind} if kind in LEADING_SCALES else {"token_embd": kind}
    ends = ends if qwen else {"token_embd": "F16", "output": "F16"}
    matrices = {key: (vocabulary, width, name) for key, name in ends.items()}
    queries, keys = heads * HEAD, kv_heads * HEAD
    shapes = {
        "attn_q": (queries, width),
        "attn_k": (keys, width),
        "attn_v": (keys, width),
        "attn_output": (width, queries),
    }
    shapes |= {"ffn_gate": (inner, width), "ffn_up": (inner, width), "ffn_down": (width, inner)}
    block_norms = {"attn_norm": width, "ffn_norm": width} | ({"attn_q_norm": HEAD, "attn_k_norm": HEAD} if qwen else {})
    for layer in range(layers):
        norms |= {f"blk.{layer}.{name}": size for name, size in block_norms.items()}
        matrices |= {f"blk.{layer}.{name}": (*shape, kind) for name, shape in shapes.items()}
    for key, size in norms.items():
        writer.add_tensor(f"{key}.weight", np.ones(size, np.float32))
    for key, (rows, columns, name) in matrices.items():
        stored = gguf.GGMLQuantizationType[name]
        writer.add_tensor(f"{key}.weight", random_matrix(rows, columns, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    random_matrix.cache_clear()
