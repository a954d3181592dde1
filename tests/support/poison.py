"""Checkpoints with a NaN in them."""

import json
import re

from program import DTYPE_BYTES

ADVICE = ["NaN", "forward --trace"]


def places(folder):
    """For each tensor of floats: its file, the offsets of its first and last values, and a value's bytes."""
    found = {}
    for path in folder.glob("model*.safetensors"):
        data = path.read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        for key, entry in json.loads(data[8:start]).items():
            if "F" in entry.get("dtype", ""):
                size, (begin, end) = DTYPE_BYTES[entry["dtype"]], entry["data_offsets"]
                found[key] = path, start + begin, start + end - size, size
    return found


def poison(folder, key, index=None, value=None):
    """Makes a NaN of a tensor's last value, or the one at a flat index. It returns a function that undoes that.
    `value` is the bytes of something else to put there."""
    path, first, last, size = places(folder)[key]
    clean, at = path.read_bytes(), last if index is None else first + size * index
    path.write_bytes(clean[:at] + (value or b"\xff" * size) + clean[at + size :])
    return lambda: path.write_bytes(clean)


def each_kind_of_weight(folder, leaving_out):
    """Poisons in turn the last layer's tensor of each name. An embedding table has rows that a run never reads, so
    `leaving_out` is a pattern for such keys."""
    kinds = {re.sub(r"\d+", "N", key): key for key in sorted(places(folder)) if not re.search(leaving_out, key)}
    assert len(kinds) > 5
    for key in kinds.values():
        cure = poison(folder, key)
        yield key
        cure()
