"""Clips and changed checkpoints for the speech tests."""

import wave

import numpy as np
from program import copy_case
from safetensors.numpy import load_file, save_file


def noise(count, seed=0):
    """Samples with an offset, which 16 bits hold exactly."""
    return (np.random.default_rng(seed).integers(-3000, 5000, count) / 32768).astype(np.float32)


def pcm(samples):
    return (samples * 32768).astype("<i2").tobytes()


def write_wav(path, samples, rate=16000):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(pcm(samples))
    return path


def normalized(samples):
    wide = samples.astype(np.float64)
    return ((wide - wide.mean()) / np.sqrt(wide.var() + 1e-7)).astype(np.float32)


def edited_case(name, scratch, edit):
    """A copy of a case, whose tensors are what `edit` returns for the old ones."""
    folder, tensors = copy_case(name, scratch), {}
    for path in folder.glob("model*"):
        if path.suffix == ".safetensors":
            tensors |= {key: np.array(value) for key, value in load_file(path).items()}
        path.unlink()
    save_file(edit(tensors), folder / "model.safetensors")
    return folder
