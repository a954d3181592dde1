"""What a program that only chats must compile."""

import json
import re
import shlex
import subprocess

import pytest
from program import BIN, ROOT

MODELS = ROOT / "include/lamina/models"


def headers_of_the_chat_example(*more_flags):
    entries = json.loads((BIN.parent / "compile_commands.json").read_text())
    commands = [entry["command"] for entry in entries if entry["file"] == str(ROOT / "examples/chat.cpp")]
    if not commands:
        pytest.skip("example_chat is not part of this build")
    command = shlex.split(commands[0])
    del command[command.index("-o") : command.index("-o") + 2]
    return subprocess.check_output([*command, *more_flags, "-M"], text=True).split()


def test_with_the_library_a_chat_compiles_no_model():
    headers = headers_of_the_chat_example()
    assert str(ROOT / "include/lamina/pipelines/text.hpp") in headers
    assert [name for name in headers if re.search("lamina/(models|backends)/|nlohmann|xsimd", name)] == []


def test_header_only_a_chat_compiles_no_speech_model_and_no_tool():
    headers = headers_of_the_chat_example("-ULAMINA_COMPILED")
    assert str(MODELS / "llama.hpp") in headers
    pattern = "include/lamina/(audio|bench|pipelines/tools|.*(maya3|mimi|moshi|speechllm|wav))"
    assert [name for name in headers if re.search(pattern, name)] == []


def test_the_readme_opens_with_the_chat_example():
    first = re.search(r"^```cpp\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    assert (ROOT / "examples/chat.cpp").read_text().endswith(first)
