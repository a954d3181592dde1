"""The parts of scripts/gpu-check. Only `logits` and `peers` need more than the standard library."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/fixtures/cases"
READY = "prepared; waiting for a line on standard input"


def wait_for_turn() -> None:
    """Ends a step's preparation, which runs beside the build. The rest runs when the runner says so."""
    print(READY, flush=True)
    sys.stdin.readline()
