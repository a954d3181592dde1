"""Files that torch.save wrote, in both of its formats."""

from pathlib import Path

FILES = Path(__file__).resolve().parents[1] / "fixtures/pytorch"


def seeds() -> list[bytes]:
    return [(FILES / name).read_bytes() for name in ("archive.bin", "stream.bin", "trainer.ckpt")]
