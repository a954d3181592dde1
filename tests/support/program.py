"""Runs the built programs, for the end-to-end tests."""

import json
import math
import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("LAMINA_BIN", ROOT / "build/bin"))
FIXTURES = ROOT / "tests/fixtures"
CASES = FIXTURES / "cases"
BACKENDS = ["cpu", "reference", "cuda"]
DTYPE_BYTES = {"F32": 4, "I32": 4, "F16": 2, "BF16": 2, "I64": 8}


def program(backend="cpu"):
    """The command line up to the command. CUDA runs on the emulator, or with LAMINA_REAL_CUDA=1 on a GPU."""
    if backend != "cuda" or os.environ.get("LAMINA_REAL_CUDA") == "1":
        return BIN / "lamina"
    if not (BIN / "lamina-emulated").exists():
        pytest.skip("lamina-emulated was not built, as the CUDA toolkit's headers are absent")
    return BIN / "lamina-emulated"


def lamina(*args, stdin=b"", status=0, backend=None, **options):
    """Runs a command and checks its exit status. The result has `out` and `err` as text, and `stdout` as bytes."""
    command = [program(backend), *args, *(["--backend", backend] if backend else [])]
    data = stdin.encode() if isinstance(stdin, str) else stdin
    done = subprocess.run([str(part) for part in command], input=data, capture_output=True, timeout=600, **options)
    done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.err
    return done


def refused(*args, naming, **options):
    """Checks that a command fails as bad input, with each of `naming` in its message."""
    message = lamina(*args, status=1, **options).err
    for word in naming:
        assert str(word) in message, message


def forward(model, inputs, scratch, *flags, **options):
    """The outputs of `lamina forward`; `inputs` is a file or a dict of arrays."""
    if isinstance(inputs, dict):
        save_file(inputs, scratch / "in.safetensors")
        inputs = scratch / "in.safetensors"
    lamina("forward", model, "--inputs", inputs, "--outputs", scratch / "out.safetensors", *flags, **options)
    return {name: np.array(value) for name, value in load_file(scratch / "out.safetensors").items()}


def copy_case(name, scratch):
    return Path(shutil.copytree(CASES / name, scratch / name))


def edit_json(path, drop=(), **fields):
    value = {**json.loads(path.read_text()), **fields}
    path.write_text(json.dumps({key: item for key, item in value.items() if key not in drop}))


def hollow(family, folder):
    """Writes the published keys and shapes as one sparse file, and returns the published config."""
    header, end = {}, 0
    for line in (FIXTURES / f"published/{family}.shapes.tsv").read_text().splitlines():
        key, dtype, sizes = line.split("\t")
        shape = [int(size) for size in sizes.split("x")]
        begin, end = end, end + DTYPE_BYTES[dtype] * math.prod(shape)
        header[key] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(folder / "model.safetensors", "wb") as file:
        file.truncate(file.write(struct.pack("<Q", len(text)) + text) + end)
    return json.loads((FIXTURES / f"published/{family}.config.json").read_text())


def downloaded(name):
    """The folder of a hub model, which the program fetches; skips the test if it cannot be had."""
    done = subprocess.run([BIN / "hub_probe", name], capture_output=True, text=True)
    if done.returncode != 0:
        pytest.skip(f"{name} cannot be downloaded: {done.stderr.strip()[-200:]}")
    return Path(done.stdout.strip().splitlines()[-1])
