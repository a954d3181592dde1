"""A view that outlives its tensor is reported: by clang as it compiles, and by AddressSanitizer as it runs."""

import re
import subprocess
from pathlib import Path

import pytest
from program import ROOT

HERE = Path(__file__).parent
FLAGS = ["-std=c++20", f"-I{ROOT / 'include'}"]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_clang_warns_of_dangling_views_and_of_nothing_else():
    source = HERE / "dangling_views.cpp"
    done = run("clang++-19", *FLAGS, "-fsyntax-only", source)
    assert done.returncode == 0, done.stderr
    marked = [line for line in source.read_text().splitlines() if line.endswith("// dangles")]
    numbers = sorted({int(number) for number in re.findall(r"^\S+?:(\d+):\d+: warning", done.stderr, re.M)})
    assert marked
    assert [source.read_text().splitlines()[number - 1] for number in numbers] == marked, done.stderr


@pytest.fixture(scope="module")
def poisoned_pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    source = HERE / "poisoned_pool.cpp"
    for flags in (["-O1", "-DAS_LIBRARY", "-c", "-o", "library.o"], ["-fsanitize=address", "library.o", "-o", "main"]):
        done = run("g++", *FLAGS, source, *flags, cwd=folder)
        assert done.returncode == 0, done.stderr
    # The sanitizer's shadow memory needs fixed addresses, which recent kernels' randomisation can take.
    return lambda case: run("setarch", "-R", folder / "main", case, env={"ASAN_OPTIONS": "detect_leaks=0"})


@pytest.mark.parametrize("case", ["small", "large", "dropped_by_the_library"])
def test_the_sanitizer_reports_a_use_of_an_idle_block(poisoned_pool, case):
    assert "use-after-poison" in poisoned_pool(case).stderr


def test_a_library_without_the_sanitizer_causes_no_false_report(poisoned_pool):
    done = poisoned_pool("sound")
    assert (done.returncode, done.stderr) == (0, "")
