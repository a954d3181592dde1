"""The steps, in the order in which they run."""

import dataclasses
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from . import CASES, ROOT
from .runner import Step

STAGES = ("tests", "benchmarks", "sanitizers")
PYTHON = sys.executable
Locate = Callable[[str], Path]

# Each preset of `lamina bench`, with the golden case that stands in for it in a rehearsal.
TEXT_PRESETS = {"glm-4-9b": "chatglm-gptq4", "qwen3-1.7b": "qwen3"}
SPEECH_PRESETS = {"maya3": "maya3", "moshi": "moshi", "mimi": "mimi", "speechllm": "speechllm"}
SPEECH_PRESETS["wavlm-large"] = "wavlm-base"
# The end of a step's name: its prompt tokens, new tokens and streams.
TEXT_RUNS = {"": (32, 256, 1), "-prompt": (2048, 32, 1), "-streams8": (256, 64, 8), "-streams32": (256, 64, 32)}

# Left out of memcheck: a test that makes an allocation fail and one of the clock. Races are sought in the tests whose
# kernels share memory, without the long sweeps and huge shapes.
MEMORY_CASES = ["--test-case-exclude=*out of memory*,*clock*"]
RACE_CASES = [
    "--test-case=*tensor core*,*share a launch*,*several turns*,*long past*,*norm*,fused*,arg-max*,"
    "*every cut*,*vocabulary*,draws with every*,*whose splits*,cp.async*",
    "--test-case-exclude=*more rows than a grid*",
]


def tests(path: Locate, lamina: str, rehearse: bool) -> Iterator[Step]:
    # Apart from the other tests, where an earlier fault would hide whether the emulator's stand-ins are true.
    yield Step("instructions", "tests", 30, [path("test_cuda"), "--test-suite=instructions"], ["test_cuda"], lines=3)
    yield Step("tests", "tests", 120, [path("test_cuda"), "--duration"], ["test_cuda"], lines=3)
    pytest = [PYTHON, "-m", "pytest", "-q", "--tb=short", "-rfs", ROOT / "tests/cli/test_cases.py", "-k", "cuda"]
    if importlib.util.find_spec("xdist"):
        pytest += ["-n", str(min(8, len(os.sched_getaffinity(0))))]
    environment = {"LAMINA_BIN": str(path(lamina).parent), "LAMINA_REAL_CUDA": "0" if rehearse else "1"}
    yield Step("cases", "tests", 120, pytest, [lamina], environment, lines=1)
    for preset, case in TEXT_PRESETS.items():
        model = [CASES / case, "--prompt-tokens=24", "--greedy=4"] if rehearse else [preset]
        command = [PYTHON, "-m", "gpu_check.logits", path(lamina), *model]
        yield Step(f"logits-{preset}", "tests", 90, command, [lamina], preparation=180, lines=2)


def benchmarks(path: Locate, lamina: str, rehearse: bool) -> Iterator[Step]:
    def timed(name: str, limit: float, command: list[str | Path], **more: object) -> Step:
        return Step(name, "benchmarks", limit, command, timed=True, **({"lines": 80} | more))

    def model(preset: str) -> str | Path:
        return CASES / (TEXT_PRESETS | SPEECH_PRESETS)[preset] if rehearse else preset

    def bench(name: str, preset: str, flags: list[str]) -> Step:
        command = [path(lamina), "bench", model(preset), "--backend=cuda", "--json", *flags]
        return timed(name, 60, command + ["--repeats=1"] * rehearse, needs=[lamina])

    yield timed("products", 90, [path("bench_cuda")] + ["--quick"] * rehearse, needs=["bench_cuda"])
    for preset in TEXT_PRESETS:
        for suffix, (prompt, new, streams) in TEXT_RUNS.items():
            if rehearse:
                prompt, new = min(prompt // 8, 40), 2
            flags = [f"--prompt-tokens={prompt}", f"--new-tokens={new}", f"--streams={streams}"]
            yield bench(preset + suffix, preset, flags)
    for preset in SPEECH_PRESETS:
        yield bench(preset, preset, ["--new-tokens=2", "--prompt-tokens=4", "--seconds=0.5"] * rehearse)
    for peer in ("attention", "int4", "decode", "prompt"):
        command = [PYTHON, "-m", "gpu_check.peers", peer] + ["--rehearse"] * rehearse
        yield timed(f"peer-{peer}", 45, command, preparation=200, on_backend=False)
    scaling = [PYTHON, ROOT / "scripts/scaling.py", "--lamina", path(lamina), "--model", model("qwen3-1.7b")]
    scaling += ["--only-threads", "--rounds=1", "--weights=int4", "--new-tokens=16"]
    yield timed("scaling", 75, scaling, needs=[lamina], on_backend=False)


def sanitizers(path: Locate, rehearse: bool) -> Iterator[Step]:
    beside_nvcc = Path(shutil.which("nvcc") or "nvcc").resolve().parent
    sanitizer = shutil.which("compute-sanitizer") or beside_nvcc / "compute-sanitizer"
    for tool, cases in {"memcheck": MEMORY_CASES, "racecheck": RACE_CASES, "synccheck": RACE_CASES}.items():
        command = [path("test_cuda"), "--duration", *cases]
        # The sanitizer needs a GPU, so a rehearsal only counts the tests that the filters choose.
        command = [*command, "--count"] if rehearse else [sanitizer, "--error-exitcode", "1", "--tool", tool, *command]
        yield Step(tool, "sanitizers", 150, command, ["test_cuda"], lines=4)


def steps(path: Locate, rehearse: bool) -> list[Step]:
    lamina = "lamina-emulated" if rehearse else "lamina"
    found = [*tests(path, lamina, rehearse), *benchmarks(path, lamina, rehearse), *sanitizers(path, rehearse)]
    slowness = 10 if rehearse else 1
    return [dataclasses.replace(s, limit=slowness * s.limit, preparation=slowness * s.preparation) for s in found]
