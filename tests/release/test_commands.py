"""The released commands, flags and presets are still there."""

from collections import defaultdict
from pathlib import Path

import pytest
from list_commands import arguments
from program import lamina, program

PRESETS = ["qwen3-1.7b", "glm-4-9b", "mimi", "moshi", "maya3", "speechllm", "wavlm-large", "wav2vec2-base"]
RELEASED = defaultdict(dict)
for line in Path(__file__).with_name("commands.txt").read_text().splitlines():
    words, facts = line.split(": ")
    command, name = words.rsplit(" ", 1)
    RELEASED[command][name] = facts.split(", ")


@pytest.mark.parametrize("command", RELEASED)
def test_a_command_keeps_its_arguments(command):
    words = command.split()[1:]
    if words:
        assert f"\n  {words[0]} " in lamina("--help").out, f"`{command}` is gone"
    now, then = arguments(program(), words), RELEASED[command]
    lost = [f"{name} {fact}" for name, facts in then.items() for fact in facts if fact not in now.get(name, [])]
    assert not lost, f"no longer true of `{command}`: {lost}"
    needed = [name for name, facts in now.items() if name not in then and "is optional" not in facts]
    assert not needed, f"`{command}` needs new arguments: {needed}"


def test_bench_keeps_its_presets():
    offered = lamina("bench", "no-such-preset", status=1).err.replace(",", " ").split()
    assert [preset for preset in PRESETS if preset not in offered] == []
