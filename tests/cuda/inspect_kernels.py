"""Checks compiled kernels for what neither the compiler nor the emulator sees. compile-check runs it.

inspect_kernels.py overlap PTX          the rules for kernels that start early, in PTX for sm_90
inspect_kernels.py tensor-cores FILE... that the tensor cores' instructions are in each PTX or disassembly
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

WAIT = "griddepcontrol.wait"
ADDRESSING = ("add.s64", "mov.u64", "mov.b64")
# As PTX and as machine code.
TENSOR_INSTRUCTIONS = {
    "mma for F16": r"mma\.sync\.aligned\.m16n8k16\S*\.f16\.f16|HMMA\.16816\.F32 ",
    "mma for BF16": r"mma\.sync\.aligned\.m16n8k16\S*\.bf16\.bf16|HMMA\.16816\.F32\.BF16",
    "ldmatrix": r"ldmatrix\.|LDSM\.",
    "cp.async": r"cp\.async\.c[ag]\.|LDGSTS\.",
}


def kernels(ptx: str) -> dict[str, list[str]]:
    """The labels and statements of each kernel."""
    bodies = re.findall(r"\.entry\s+([\w$]+)[^{]*\{(.*?)(?=\.entry\s|\.func\s|\Z)", re.sub(r"//.*", "", ptx), re.S)
    return {name: re.findall(r"[\w$]+:(?!:)|[@.\w][^;]*;", body) for name, body in bodies}


def opcode(statement: str) -> str:
    return re.sub(r"^@\S+\s+", "", statement).split()[0].rstrip(";")


def before_wait(statements: list[str]) -> list[str]:
    """The statements that some path reaches without a wait."""
    labels = {statement[:-1]: at for at, statement in enumerate(statements) if statement.endswith(":")}
    reached: set[int] = set()
    frontier = [0]
    while frontier:
        at = frontier.pop()
        if at in reached or at == len(statements):
            continue
        reached.add(at)
        statement = statements[at]
        if opcode(statement).startswith("bra") or statement.startswith(".branchtargets"):
            frontier += [labels[word] for word in re.findall(r"[\w$]+", statement) if word in labels]
        if statement.startswith("@") or opcode(statement) not in (WAIT, "bra", "bra.uni", "ret", "exit"):
            frontier.append(at + 1)
    return [statements[at] for at in sorted(reached)]


def may_write_global(statement: str) -> bool:
    """A generic address may be a global one, and a called function may do anything."""
    name, *qualifiers = opcode(statement).split(".")
    spaces = [word.split("::")[0] for word in qualifiers if re.match("global|shared|local|param", word)]
    if name in ("st", "atom", "red", "cp") and spaces and "prefetch" not in qualifiers:
        return spaces[0] == "global"  # A copy names its target first.
    return name in ("st", "atom", "red", "call")


def hoistable_loads(statements: list[str]) -> Iterator[str]:
    """Loads that may pass the wait, except from the constant table that sincosf reduces large angles with."""
    tables: set[str] = set()
    for statement in statements:
        registers = re.findall(r"%\w+", re.sub(r"^@\S+", "", statement))
        if opcode(statement).startswith("ld.global.nc"):
            if registers[-1] not in tables:
                yield statement
        elif "__cudart_i2opi_f" in statement or (opcode(statement) in ADDRESSING and tables & set(registers[1:])):
            tables.update(registers[:1])


def overlap_faults(ptx: str) -> list[str]:
    found = kernels(ptx)
    faults = [] if found else ["there are no kernels"]
    for name, statements in found.items():
        if WAIT not in map(opcode, statements):
            faults.append(f"{name} never waits")
        faults += [f"{name} writes before the wait: {s}" for s in before_wait(statements) if may_write_global(s)]
        faults += [f"{name} has a load that may pass the wait: {s}" for s in hoistable_loads(statements)]
    return faults


def missing_instructions(code: str) -> list[str]:
    return [f"there is no {name}" for name, pattern in TENSOR_INSTRUCTIONS.items() if not re.search(pattern, code)]


def main() -> None:
    checks = {"overlap": overlap_faults, "tensor-cores": missing_instructions}
    if len(sys.argv) < 3 or sys.argv[1] not in checks:
        sys.exit(__doc__)
    failed = False
    for path in map(Path, sys.argv[2:]):
        faults = checks[sys.argv[1]](path.read_text())
        print(f"{path.name}, {sys.argv[1]}:", "\n  ".join(["FAILED", *faults]) if faults else "passed")
        failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
