"""The file that pins the format of saved states."""

from pathlib import Path


def seeds() -> list[bytes]:
    return [path.read_bytes() for path in (Path(__file__).parents[1] / "fixtures").glob("state-version-*")]
