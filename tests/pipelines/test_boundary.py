"""What a program that only chats must compile, and what the `lamina` program may use."""

import json
import re
import shlex
import subprocess

from program import BIN, ROOT, needs


def headers_of(source, *more_flags):
    needs("LAMINA_TEXT")
    entries = json.loads((BIN.parent / "compile_commands.json").read_text())
    command = shlex.split(next(entry["command"] for entry in entries if entry["file"] == str(ROOT / source)))
    del command[command.index("-o") : command.index("-o") + 2]
    return subprocess.check_output([*command, *more_flags, "-M"], text=True).split()


def test_with_the_library_a_chat_compiles_no_model():
    headers = headers_of("examples/chat.cpp")
    assert str(ROOT / "include/lamina/pipelines/text.hpp") in headers
    assert [name for name in headers if re.search("lamina/(models|backends)/|nlohmann|xsimd", name)] == []


def test_header_only_a_chat_compiles_no_speech_model_and_no_tool():
    headers = headers_of("examples/chat.cpp", "-ULAMINA_COMPILED")
    assert str(ROOT / "include/lamina/models/llama.hpp") in headers
    pattern = "include/lamina/(audio|bench|pipelines/tools|.*(maya3|mimi|moshi|speechllm|wav))"
    assert [name for name in headers if re.search(pattern, name)] == []


def test_the_program_uses_no_detail_name():
    sources = sorted((ROOT / "examples/cli").rglob("*.[ch]pp"))
    assert ROOT / "examples/cli/main.cpp" in sources
    lines = [f"{source.name}: {line}" for source in sources for line in source.read_text().splitlines()]
    assert [line for line in lines if re.search(r"\bdetail\b|\.ipp>", line)] == []


def test_the_readme_opens_with_the_chat_example():
    first = re.search(r"^```cpp\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)[1]
    assert (ROOT / "examples/chat.cpp").read_text().endswith(first)
