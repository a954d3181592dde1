"""The pickles inside archives that torch.save wrote, in protocols 2 and 4."""

import zipfile
from pathlib import Path

FILES = Path(__file__).resolve().parents[1] / "fixtures/pytorch"


def seeds() -> list[bytes]:
    return [
        zipfile.Path(path, f"{path.stem}/data.pkl").read_bytes()
        for path in (FILES / "archive.bin", FILES / "trainer.ckpt")
    ]
