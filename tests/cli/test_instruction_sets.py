"""One program on every processor."""

import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
import tiny_chat
from program import BIN, lamina, refused

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86's instruction sets")

AVX2 = {"avx2", "fma", "f16c", "bmi1", "bmi2", "movbe", "abm"}
AVX512 = AVX2 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
# The best first: its name in LAMINA_ISA and in --version, and the flags that Linux lists for it.
SETS = [
    ("avx512-amx", "AVX-512 with VNNI and AMX", AVX512 | {"avx512_vnni", "avx512_bf16", "amx_bf16"}),
    ("avx512-vnni", "AVX-512 with VNNI", AVX512 | {"avx512_vnni"}),
    ("avx512", "AVX-512", AVX512),
    ("avx2-vnni", "AVX2 with VNNI", AVX2 | {"avx_vnni"}),
    ("avx2", "AVX2", AVX2),
    ("baseline", "portable", set()),
]
QUESTION = ("--prompt", "a question of more rows than a few", "--max-tokens", "6", "--temperature", "0")


def forcing(isa):
    return {**os.environ, "LAMINA_ISA": isa}


def emulated(processor, *args, isa=""):
    command = ["qemu-x86_64", "-cpu", processor, BIN / "lamina", *args]
    return subprocess.run(command, capture_output=True, text=True, env=forcing(isa), timeout=300)


@pytest.fixture
def model(tmp_path):
    tiny_chat.write(tmp_path)
    return tmp_path


def test_the_best_set_is_chosen_and_any_that_the_processor_has_can_be_forced(model):
    flags = set(re.search(r"^flags\s*:(.*)", Path("/proc/cpuinfo").read_text(), re.M)[1].split())
    best = next(name for _, name, needs in SETS if needs <= flags)
    assert lamina("--version", env=forcing("")).out.endswith(f"({best})\n")
    for isa, name, needs in SETS:
        if needs <= flags:
            assert lamina("--version", env=forcing(isa)).out.endswith(f"({name})\n")
        else:
            refused("run", model, *QUESTION, env=forcing(isa), naming=["LAMINA_ISA", isa, "lacks", "baseline"])


def test_an_unknown_set_is_refused(model):
    refused("run", model, *QUESTION, env=forcing("sse9"), naming=["LAMINA_ISA", "sse9", "baseline"])
    refused("--version", env=forcing("sse9"), naming=["LAMINA_ISA", "sse9"])
    assert "tokenize" in lamina("--help", env=forcing("sse9")).out


@pytest.mark.address_space
@pytest.mark.parametrize(
    ("processor", "name", "lacks"), [("Nehalem", "portable", "avx2"), ("Haswell", "AVX2", "avx512")]
)
def test_an_older_processor_answers(model, processor, name, lacks):
    assert emulated(processor, "--version").stdout.endswith(f"({name})\n")
    for weights in ("stored", "int4"):
        run = ("run", model, *QUESTION, "--precision", "exact", "--weights", weights)
        done = emulated(processor, *run)
        assert (done.returncode, done.stdout) == (0, lamina(*run).out), done.stderr
    fast = emulated(processor, "run", model, *QUESTION, "--weights", "int8")
    assert (fast.returncode, len(fast.stdout)) == (0, 7), fast.stderr
    done = emulated(processor, "run", model, *QUESTION, isa=lacks)
    assert done.returncode == 1
    assert f"LAMINA_ISA is {lacks}, which this processor lacks" in done.stderr


def test_the_kernels_share_no_code_with_the_rest_and_run_none_at_startup():
    listing = subprocess.check_output(["nm", "-A", "--defined-only", BIN.parent / "liblamina.a"], text=True)
    symbols = [line.split()[-2:] for line in listing.splitlines() if ":kernels_" in line]
    data = ("_ZTI", "_ZTS", "___asan_globals_registered", "__odr_asan_gen_")  # Type names, and a sanitizer's flags.
    shared = [name for kind, name in symbols if kind not in "tdrbn" and not name.startswith(data)]
    assert len(shared) == len(SETS)
    assert all(name.endswith("6kTableE") for name in shared)
    assert not [name for _, name in symbols if "_GLOBAL__sub_I" in name]
