"""Reads what `lamina quantize` writes, from the description in docs/saving.md alone."""

import numpy as np
from safetensors.numpy import load_file

MARK = ".lamina_quantised_v1."


def tensors_in(folder):
    return {key: value for shard in folder.glob("model-*.safetensors") for key, value in load_file(shard).items()}


def dequantised(tensors, key, ordinal=0):
    """The weights, [rows, cols], of a matrix that is saved as int4 or int8."""
    stem = f"{key}{MARK}{ordinal}."
    bits = 4 if stem + "int4" in tensors else 8
    words, scales, columns = (tensors[stem + name] for name in (f"int{bits}", "scales", "column_scales"))
    cols = columns.shape[1]
    shifts = np.arange(0, 32, bits, dtype=np.uint32)[None, :, None]
    codes = (words.view(np.uint32)[:, None] >> shifts & (1 << bits) - 1).reshape(-1, words.shape[1])[:cols]
    weights = (codes.astype(np.float32) - (1 << bits - 1)) * scales.astype(np.float32)[np.arange(cols) // 32]
    return weights.T * (columns.astype(np.float32) if len(columns) else 1)
