"""The folder that pins the quantised format."""

from pathlib import Path


def seeds() -> list[bytes]:
    return [
        path.read_bytes() for path in (Path(__file__).parents[1] / "release/stored").glob("quantised-*/*.safetensors")
    ]
