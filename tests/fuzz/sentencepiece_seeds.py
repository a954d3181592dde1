from pathlib import Path

FOLDERS = Path(__file__).resolve().parents[1] / "fixtures/text/folders"


def seeds() -> list[bytes]:
    """Each model at ten lengths, so that each class meets it. The padding is a field that the reader skips."""
    models = [path.read_bytes() for path in sorted(FOLDERS.glob("*.model"))]
    return [model + bytes([0x7A, size]) + bytes(size) for model in models for size in range(10)]
