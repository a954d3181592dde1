"""Reads the lines of names.txt and of list_names.py."""

import re
from dataclasses import dataclass, field


@dataclass
class Name:
    line: str
    number: int
    kind: str
    name: str
    template: list[str]
    parameters: list[str]
    const: bool
    type: str


@dataclass
class Header:
    includes: list[str] = field(default_factory=list)
    names: list[Name] = field(default_factory=list)


def bracketed(text):
    """The comma-separated items in the brackets that open `text`, and what follows them."""
    items, depth, start = [], 0, 1
    for at, char in enumerate(text):
        depth += (char in "<(") - (char in ">)")
        if depth == 0 or (depth == 1 and char == ","):
            items.append(text[start:at].strip())
            start = at + 1
        if depth == 0:
            return [item for item in items if item], text[start:].strip()
    raise ValueError(f"unbalanced brackets in {text}")


def read_name(line, number):
    kind, rest = line.split(" ", 1)
    rest, _, type = rest.partition(" -> ")
    template, rest = bracketed(rest.removeprefix("template ")) if rest.startswith("template ") else ([], rest)
    name, rest = re.fullmatch(r"(.*operator\(\)|[^(]+)(.*)", rest).groups()
    parameters, rest = bracketed(rest) if rest else ([], "")
    return Name(line, number, kind, name, template, parameters, rest == "const", type)


def read_headers(text):
    headers = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line.startswith("header "):
            header = headers[line.split()[1]] = Header()
        elif line.startswith("includes "):
            header.includes.append(line.split()[1])
        else:
            header.names.append(read_name(line, number))
    return headers


def reached(includes, header):
    """`header` and every file that it includes, directly or not."""
    seen, todo = set(), [header]
    while todo:
        if (file := todo.pop()) not in seen:
            seen.add(file)
            todo += includes.get(file, [])
    return seen
