"""What the tests of `codec` and `talk` share."""

import json
import wave

import numpy as np
from program import CASES
from safetensors.numpy import load_file, save_file

MIMI, MOSHI = CASES / "mimi", CASES / "moshi"
FRAME = 1920
EXACT = ("--precision", "exact")


def noise(samples, seed=0):
    """16-bit samples."""
    return np.random.default_rng(seed).integers(-9000, 9000, samples, dtype=np.int16)


def floats(pcm):
    return pcm.astype(np.float32) / 32768


def write_wav(path, pcm, rate=24000, channels=1):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes(pcm.tobytes())
    return path


def read_wav(path):
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getframerate()) == (1, 24000)
        return np.frombuffer(file.readframes(file.getnframes()), np.int16)


def assert_sounds_like(pcm, waveform):
    """To the rounding of the last bit."""
    assert pcm.shape == waveform.shape
    assert np.abs(pcm - np.clip(waveform, -1, 1) * 32767).max() < 1


def weights_of(case):
    return {key: value for shard in case.glob("model-*.safetensors") for key, value in load_file(shard).items()}


def config_of(case):
    return json.loads((case / "config.json").read_text())


def write_model(folder, config, weights):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    save_file({key: np.ascontiguousarray(value) for key, value in weights.items()}, folder / "model.safetensors")
    return folder


def moshis_codec(folder):
    """The tiny Moshi's Mimi as a model of its own."""
    prefix = "audio_encoder."
    weights = {key.removeprefix(prefix): value for key, value in weights_of(MOSHI).items() if key.startswith(prefix)}
    return write_model(folder, config_of(MOSHI)["audio_encoder_config"], weights)
