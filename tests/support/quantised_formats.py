"""Random linears in each quantised format. A packer takes a generator and a shape, [out, in], and gives the stored
tensors by suffix, and the weights that they stand for."""

import json
import struct
from typing import NamedTuple

import numpy as np

DTYPES = {"float32": "F32", "float16": "F16", "int32": "I32", "int64": "I64", "int8": "I8", "uint8": "U8"}


class Bytes(NamedTuple):
    """A tensor of a one-byte dtype that numpy lacks."""

    dtype: str
    codes: np.ndarray


def serialise(tensors):
    header, data = {}, b""
    for key, tensor in tensors.items():
        dtype, array = tensor if isinstance(tensor, Bytes) else (DTYPES[tensor.dtype.name], tensor)
        header[key] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def words(fields, bits):
    """Each row as a stream of I32 words, lowest bit first."""
    stream = (fields[..., None] >> np.arange(bits) & 1).reshape(len(fields), -1)
    stream = np.pad(stream, ((0, 0), (0, -stream.shape[1] % 32)))
    return np.ascontiguousarray(np.packbits(stream, axis=1, bitorder="little")).view(np.int32)


def spread(grid, block, shape):
    return grid[np.arange(shape[0])[:, None] // block[0], np.arange(shape[1]) // block[1]]


def random_grid(rng, shape, block, size):
    return size / shape[1] ** 0.5 * rng.uniform(0.5, 1.5, (-(-shape[0] // block[0]), -(-shape[1] // block[1])))


def random_integers(rng, shape, bits, block, symmetric=False):
    scales = random_grid(rng, shape, block, 2.5 / 2**bits).astype(np.float16)
    zeros = np.full(scales.shape, 2 ** (bits - 1)) if symmetric else rng.integers(0, 2**bits, scales.shape)
    codes = rng.integers(0, 2**bits, shape)
    return codes, scales, zeros, (codes - spread(zeros, block, shape)) * spread(scales.astype(float), block, shape)


def gptq(bits, group, less_one):
    def pack(rng, shape):
        codes, scales, zeros, dense = random_integers(rng, shape, bits, (1, group))
        return {"qweight": words(codes, bits).T, "qzeros": words(zeros.T - less_one, bits), "scales": scales.T}, dense

    return pack


def awq(group):
    def interleaved(fields):
        return words(fields.reshape(len(fields), -1, 8)[..., [0, 2, 4, 6, 1, 3, 5, 7]], 4)

    def pack(rng, shape):
        codes, scales, zeros, dense = random_integers(rng, shape, 4, (1, group))
        return {"qweight": interleaved(codes.T), "qzeros": interleaved(zeros.T), "scales": scales.T}, dense

    return pack


def compressed(bits, block, *, symmetric=True, packed=True, packed_zeros=True, shuffled=False):
    def pack(rng, shape):
        codes, scales, zeros, dense = random_integers(rng, shape, bits, block, symmetric)
        half, tensors = 2 ** (bits - 1), {"weight_scale": scales}
        if shuffled:
            order = rng.permutation(shape[1])
            codes, dense = codes[:, order], dense[:, order]
            tensors["weight_g_idx"] = (order // block[1]).astype(np.int32)
        if not symmetric:
            tensors["weight_zero_point"] = words(zeros.T, bits).T if packed_zeros else (zeros - half).astype(np.int8)
        if packed:
            return tensors | {"weight_packed": words(codes, bits), "weight_shape": np.array(shape)}, dense
        return tensors | {"weight": (codes - half).astype(np.int8)}, dense

    return pack


def fp8(block, *, scale="weight_scale_inv", mantissa=3, scale_shape=None, exponents=None, **extras):
    """E4M3, or with a `mantissa` of 2 bits E5M2. `exponents` is the dtype of scales that are powers of two."""

    def pack(rng, shape):
        bias = 2 ** (6 - mantissa) - 1
        sign, exponent, fraction = (rng.integers(0, top, shape) for top in (2, 2 * bias + 1, 2**mantissa))
        values = (1 - 2 * sign) * ((exponent > 0) + fraction / 2**mantissa) * 2.0 ** (np.maximum(exponent, 1) - bias)
        codes = (sign << 7 | exponent << mantissa | fraction).astype(np.uint8)
        scales = random_grid(rng, shape, block, 1 / values.std()).astype(np.float32)
        stored = scales if scale_shape is None else scales.reshape(scale_shape)
        if exponents:
            powers = np.rint(np.log2(scales))
            scales, stored = 2**powers, Bytes(exponents, (powers + 127).astype(np.uint8))
        tensors = {"weight": Bytes(f"F8_E{7 - mantissa}M{mantissa}", codes), scale: stored}
        return tensors | extras, values * spread(scales, block, shape)

    return pack
