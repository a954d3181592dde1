"""Lists a program's commands and their arguments, from its help: list_commands.py PROGRAM > commands.txt"""

import re
import subprocess
import sys


def section(program, command, title):
    """The first column of a section of the help."""
    text = subprocess.check_output([program, *command, "--help"], text=True)
    body = re.search(rf"^{title}:\n(.*?)(\n\n|\Z)", text, re.M | re.S | re.I)
    return re.findall(r"^  (\S.*?)(?:  |$)", body[1], re.M) if body else []


def facts(column):
    """What a caller may rely on, each a line of its own, so that an argument can gain choices or stop being needed."""
    value = re.match(r"\S+(?: ([A-Z]+)\b)?", column)[1]
    yield "takes nothing" if value in (None, "REQUIRED") else f"takes {value}"
    if choices := re.search(r"\{(.*?)\}", column):
        yield from (f"accepts {choice}" for choice in choices[1].split(","))
    if default := re.search(r"=(\S+)", column):
        yield f"defaults to {default[1]}"
    if "..." in column:
        yield "repeats"
    if "REQUIRED" not in column:
        yield "is optional"


def arguments(program, command):
    """The facts of each flag, and of each positional argument by its place."""
    found = {f"#{place}": column for place, column in enumerate(section(program, command, "Positionals"), 1)}
    found |= {flag: column for column in section(program, command, "Options") for flag in column.split()[0].split(",")}
    return {name: list(facts(column)) for name, column in found.items()}


if __name__ == "__main__":
    for command in [[], *([name] for name in section(sys.argv[1], [], "Subcommands"))]:
        for name, known in arguments(sys.argv[1], command).items():
            print(" ".join(["lamina", *command, name]) + ": " + ", ".join(known))
