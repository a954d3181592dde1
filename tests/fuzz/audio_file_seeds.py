"""A short tone in each format that libsndfile reads, made by the ffmpeg program."""

import subprocess
import tempfile
from pathlib import Path


def encoded(*outputs: str) -> list[bytes]:
    """Each output is ffmpeg's options, and then a file's name."""
    with tempfile.TemporaryDirectory() as folder:
        tone = ["ffmpeg", "-v", "error", "-nostdin", "-f", "lavfi", "-i", "sine=r=8000:d=0.4"]
        subprocess.run([*tone, *" ".join(outputs).split()], cwd=folder, check=True)
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]


def seeds() -> list[bytes]:
    wavs = ("a.wav", "-af pan=stereo|c0=c0|c1=-1*c0 -c:a pcm_f32le b.wav", "-c:a adpcm_ms c.wav", "-c:a mp3 d.wav")
    others = ("a.w64", "a.aiff", "a.au", "a.caf", "a.flac", "a.ogg", "a.opus", "a.mp3", "-write_xing 0 b.mp3")
    return encoded(*wavs, *others)
