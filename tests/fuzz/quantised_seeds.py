"""A linear in each quantised format, after its config."""

import json
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).resolve().parents[1]
sys.path += [str(TESTS / "support"), str(TESTS / "cli")]
from quantised_formats import serialise  # noqa: E402
from test_quantised import FORMATS  # noqa: E402


def seeds() -> list[bytes]:
    rng = np.random.default_rng(0)
    return [
        json.dumps(config).encode() + b"\0" + serialise(pack(rng, (72, 40))[0])
        for config, packer, others in FORMATS.values()
        for pack in (packer, *others.values())
        if pack
    ]
