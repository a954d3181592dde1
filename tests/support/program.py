"""Runs the built programs, for the end-to-end tests."""

import json
import math
import os
import re
import shutil
import struct
import subprocess
import urllib.error
import urllib.request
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
OUTAGE = re.compile("cannot reach|timed out|the server failed|too many requests|offline mode is on")


def setting(name):
    """A variable of the build's CMake cache as a truth value, or None. Tests skip for what the build was told to leave
    out, and never because a program or a command is missing, which may be the very fault."""
    cache = BIN.parent / "CMakeCache.txt"
    found = re.search(rf"^{name}:\w+=(.*)$", cache.read_text() if cache.exists() else "", re.M)
    return found and not re.fullmatch("|0|OFF|NO|N|FALSE|.*NOTFOUND", found[1].upper())


def needs(*options):
    if off := [option for option in options if setting(option) is False]:
        pytest.skip(f"the build was configured without {', '.join(off)}")


def program(backend="cpu"):
    """The command line up to the command. CUDA runs on the emulator, or with LAMINA_REAL_CUDA=1 on a GPU."""
    if backend != "cuda" or os.environ.get("LAMINA_REAL_CUDA") == "1":
        return BIN / "lamina"
    if setting("LAMINA_CUDA"):
        pytest.skip("this build has the real CUDA backend, which runs only with LAMINA_REAL_CUDA=1")
    if setting("LAMINA_EMULATOR_CUDA_HEADERS") is False:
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


def hub_withholds(name):
    """Whether the hub refuses a model to another client too, as a mirror does with those that it lacks."""
    url = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{name}/resolve/main/config.json"
    try:
        urllib.request.urlopen(url, timeout=60).close()
    except urllib.error.URLError:
        return True
    return False


def downloaded(name, files="model"):
    """The folder of a hub model, which lamina fetches. Skips the test only if the network or the hub is to blame."""
    needs("LAMINA_HUB")
    done = subprocess.run([BIN / "hub_probe", name, files], capture_output=True, text=True)
    if (
        done.returncode == 1
        and done.stderr.startswith("HubError: ")
        and (OUTAGE.search(done.stderr) or hub_withholds(name))
    ):
        pytest.skip(f"{name} cannot be downloaded: {done.stderr.strip()[-200:]}")
    assert done.returncode == 0, f"the download of {name} ended with status {done.returncode}: {done.stderr}"
    return Path(done.stdout.strip().splitlines()[-1])
