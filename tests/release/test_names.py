"""Each released header still gives its names, in each mode. That they work as they did is checked by the build."""

import subprocess
from pathlib import Path

import pytest
from names import reached, read_headers
from program import BIN, ROOT

HERE = Path(__file__).parent
GENERATED = BIN.parent / "tests/release"
RELEASED = read_headers((HERE / "names.txt").read_text())
MEMBERS = {"method", "virtual", "static", "constructor", "field", "base", "protected", "using"}


@pytest.fixture(scope="module", params=["header_only", "compiled"])
def mode(request):
    return request.param


@pytest.fixture(scope="module")
def headers():
    """Those that can be compiled here."""
    absent = [f"/{part}" for part in (GENERATED / "absent.txt").read_text().strip().split(";") if part]
    return [path for path in RELEASED if not any(part in path for part in absent)]


@pytest.fixture(scope="module")
def today(mode, headers):
    flags = (GENERATED / f"release_{mode}.flags").read_text().splitlines()
    system = [flag for flag in flags if flag not in ("", "-I/usr/include")]
    command = ["/usr/bin/python3", "-B", HERE / "list_names.py", ROOT / "include", *system]
    done = subprocess.run(command, input="\n".join(headers), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return read_headers(done.stdout)


def test_every_header_is_there():
    assert [path for path in RELEASED if not (ROOT / "include" / path).is_file()] == []


def test_a_header_gives_the_names_that_it_gave(today, headers):
    includes = {path: header.includes for path, header in today.items()}
    unchanged = {name.line for header in today.values() for name in header.names}
    classes = {name.name for header in RELEASED.values() for name in header.names if name.kind == "class"}
    lost = []
    for path in headers:
        given = [name for file in reached(includes, path) if file in today for name in today[file].names]
        lines, names = {name.line for name in given}, {name.name for name in given}
        for source in [path, *RELEASED[path].includes]:
            for name in RELEASED[source].names:
                if name.kind in MEMBERS or name.name.rpartition("::")[0] in classes:
                    continue
                # The line tells overloads apart, unless its spelling has changed.
                if name.line not in lines if name.line in unchanged else name.name not in names:
                    lost.append(f"{path}: {name.line}")
    assert not lost, "\n".join(["including these headers no longer gives:", *lost])
    if left_out := len(RELEASED) - len(headers):
        pytest.skip(f"{left_out} released headers need a component, or the CUDA toolkit, that this build lacks")


def fields_of(headers):
    found = {}
    for name in (name for header in headers.values() for name in header.names if name.kind == "field"):
        owner, _, field = name.name.rpartition("::")
        found.setdefault(owner, []).append(field)
    return found


def test_structs_gain_only_trailing_fields(today):
    """Callers initialise them by position, and by designators, which must keep their order."""
    now = fields_of(today)
    moved = {
        owner: now[owner] for owner, then in fields_of(RELEASED).items() if now.get(owner, then)[: len(then)] != then
    }
    assert moved == {}


def test_a_header_includes_its_bodies_only_when_header_only(mode, today, headers):
    includes = {path: header.includes for path, header in today.items()}
    with_bodies = {path: body for path in headers if (ROOT / "include" / (body := path[:-3] + "ipp")).exists()}
    assert with_bodies
    wrong = [path for path, body in with_bodies.items() if (body in reached(includes, path)) != (mode == "header_only")]
    assert wrong == []
