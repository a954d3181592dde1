"""What a file that loads and runs a text model must compile when it uses lamina::compiled."""

import json
import re
import shlex
import subprocess

from program import BIN, ROOT

INCLUDE = ROOT / "include"


def compile_with_the_library(source, *flags):
    entries = json.loads((BIN.parent / "compile_commands.json").read_text())
    unit = str(ROOT / "cmake/compiled/text_models.cpp")
    command = shlex.split(next(entry["command"] for entry in entries if entry["file"] == unit))
    command = command[: command.index("-o")]
    return subprocess.check_output([*command, *flags, "-x", "c++", "-"], input=source, text=True)


def test_no_public_header_reaches_a_parser():
    folders = ["", "core", "checkpoint", "layers", "generate", "observe", "models"]
    headers = [header for folder in folders for header in (INCLUDE / "lamina" / folder).glob("*.hpp")]
    source = "".join(f"#include <{header.relative_to(INCLUDE)}>\n" for header in headers)
    reached = compile_with_the_library(source, "-M").split()
    assert str(INCLUDE / "lamina/checkpoint/lora.hpp") in reached
    assert [name for name in reached if re.search(r"nlohmann|xsimd|/regex$|\.ipp$", name)] == []


def test_the_typed_example_leaves_its_layers_to_the_library(tmp_path):
    examples = re.findall(r"^```cpp\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    compile_with_the_library(next(code for code in examples if "Llama<" in code), "-O2", "-c", "-o", tmp_path / "a.o")
    symbols = subprocess.check_output(["nm", "--demangle", tmp_path / "a.o"], text=True).splitlines()
    assert any(re.search(r" U lamina::CausalLm<.*::CausalLm\(", symbol) for symbol in symbols)
    assert any(re.search(r" U lamina::detail::LoneDecoder<.*::generate\(", symbol) for symbol in symbols)
    assert [symbol for symbol in symbols if re.search("op::MatMul|op::Attend|Binder::require", symbol)] == []
