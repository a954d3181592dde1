"""The released targets, options and presets are still there. tests/package builds against the installed ones."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from program import BIN, ROOT

LINES = [line.split() for line in Path(__file__).with_name("cmake.txt").read_text().splitlines()]
PARENT = """cmake_minimum_required(VERSION 3.25)
project(parent CXX)
add_subdirectory("{root}" lamina)
foreach(name {targets})
  if(TARGET ${{name}})
    message(STATUS "has ${{name}}.")
  endif()
endforeach()
get_target_property(flags lamina::native INTERFACE_COMPILE_OPTIONS)
message(STATUS "native: ${{flags}}")
"""


def released(kind):
    return [rest for first, *rest in LINES if first == kind]


def configure(source, build, *options):
    done = subprocess.run(["cmake", "-S", source, "-B", build, *options], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_subproject(folder, *options):
    """The released targets that a parent project gets, and CMake's output."""
    targets = [name for name, *_ in released("target")]
    (folder / "CMakeLists.txt").write_text(PARENT.format(root=ROOT, targets=" ".join(targets)))
    output = configure(folder, folder / "build", *options)
    return {name for name in targets if f"has {name}." in output}, output


def test_options_keep_their_types_and_defaults(tmp_path):
    configure(ROOT, tmp_path)
    cache = (tmp_path / "CMakeCache.txt").read_text().splitlines()
    assert [option for (option,) in released("option") if option not in cache] == []


def test_options_bring_their_targets(tmp_path):
    got, output = as_subproject(tmp_path, "-DLAMINA_NATIVE_FLAGS=-mtune=generic")
    assert got == {name for name, *option in released("target") if not option}
    assert "-mtune=generic" in output.partition("native: ")[2]

    switches = {name: option[0] for name, *option in released("target") if option and name != "lamina::cuda"}
    got, _ = as_subproject(tmp_path, *(f"-D{option}=ON" for option in switches.values()))
    assert set(switches) - got == set()
    assert "\nLAMINA_TEST_SUITES:STRING=" in (tmp_path / "build/CMakeCache.txt").read_text()


@pytest.mark.skipif(not shutil.which("nvcc"), reason="there is no nvcc, which LAMINA_CUDA needs")
def test_the_cuda_option_brings_its_target(tmp_path):
    assert "lamina::cuda" in as_subproject(tmp_path, "-DLAMINA_CUDA=ON", "-DCMAKE_CUDA_ARCHITECTURES=80-virtual")[0]


@pytest.mark.parametrize("step", ["configurePresets", "buildPresets"])
def test_presets(step):
    offered = {preset["name"] for preset in json.loads((ROOT / "CMakePresets.json").read_text())[step]}
    assert {name for (name,) in released("preset")} - offered == set()


def test_the_package_has_the_version_of_the_header():
    header = (ROOT / "include/lamina/version.hpp").read_text()
    parts = [re.search(rf"#define LAMINA_VERSION_{part} (\d+)", header)[1] for part in ("MAJOR", "MINOR", "PATCH")]
    assert f"\nCMAKE_PROJECT_VERSION:STATIC={'.'.join(parts)}\n" in (BIN.parent / "CMakeCache.txt").read_text()
