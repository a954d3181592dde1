"""A voice from a clip alone, through the speaker encoder."""

import shutil

import numpy as np
import pytest
from program import BACKENDS, CASES, FIXTURES, lamina, needs, refused
from release import TRANSCRIPT, edit_config, write_codec, write_release
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from test_speak import TEXT, pcm, write_wav

ECAPA = CASES / "ecapa"
STORED = FIXTURES / "speaker-version-1.safetensors"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    needs("LAMINA_TEXT", "LAMINA_AUDIO")
    folder = write_release(tmp_path_factory.mktemp("cloning") / "release")
    edit_config(folder, "audio", codec=str(write_codec(folder.parent / "codec")))
    edit_config(folder, "speaker_encoder", repo=str(ECAPA))
    return folder


@pytest.fixture
def clip(tmp_path):
    """The golden case's clip before SciPy resampled it, as a WAV of floats."""
    data = load_file(ECAPA / "at_24_khz.safetensors")["waveform"].tobytes()
    layout = np.array([16, 3 | 1 << 16, 24000, 96000, 4 | 32 << 16], "<u4").tobytes()
    body = b"WAVEfmt " + layout + b"data" + len(data).to_bytes(4, "little") + data
    (tmp_path / "clip.wav").write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    return tmp_path / "clip.wav"


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_saved_vector_is_that_of_scipy_and_speechbrain(release, clip, backend, tmp_path):
    saved = tmp_path / "voice.safetensors"
    lamina("speak", release, "--reference", clip, "--save-speaker", saved, "--precision", "exact", backend=backend)
    np.testing.assert_allclose(
        load_file(saved)["speaker"], load_file(ECAPA / "expected.safetensors")["speaker"], atol=2e-5
    )
    assert safe_open(saved, "np").metadata() == safe_open(STORED, "np").metadata()


def test_a_clip_speaks_as_its_saved_vector_does(release, clip, tmp_path):
    saved = tmp_path / "voice.safetensors"
    cloned = pcm(release, *TEXT, "--reference", clip, "--save-speaker", saved)
    assert cloned == pcm(release, *TEXT, "--reference", clip) == pcm(release, *TEXT, "--speaker", saved)
    assert cloned != pcm(release, *TEXT)
    # A transcript alone needs no encoder, and with one the model gets both the clip and its vector.
    transcribed = ("--reference", clip, "--reference-text", TRANSCRIPT)
    both = pcm(release, *TEXT, *transcribed, "--speaker-encoder", ECAPA)
    assert both == pcm(release, *TEXT, *transcribed, "--speaker", saved) != pcm(release, *TEXT, *transcribed)


def test_version_1_of_a_saved_vector_opens_and_a_later_one_is_refused(release, tmp_path):
    np.save(tmp_path / "same.npy", load_file(STORED)["speaker"])
    assert pcm(release, *TEXT, "--speaker", STORED) == pcm(release, *TEXT, "--speaker", tmp_path / "same.npy")
    save_file(load_file(STORED), tmp_path / "later", {"lamina_format": "speaker", "lamina_format_version": "2"})
    refused("speak", release, *TEXT, "--speaker", tmp_path / "later", "-o", "-", naming=["version 2", "newer"])


def test_the_encoder_is_found_among_the_other_files_of_its_repository(release, clip, tmp_path):
    encoder = shutil.copytree(ECAPA, tmp_path / "encoder")
    (encoder / "classifier.ckpt").write_text("not this")
    (encoder / "config.json").write_text('{"speechbrain_interface": "SpeakerRecognition"}')
    assert pcm(release, *TEXT, "--reference", clip, "--speaker-encoder", encoder) == pcm(
        release, *TEXT, "--reference", clip
    )


def test_bad_clips_encoders_and_files_are_refused(release, clip, tmp_path):
    speak = ("speak", release, *TEXT, "-o", tmp_path / "out.wav", "--reference")
    refused(*speak, write_wav(tmp_path / "short.wav", np.ones(2000)), naming=["0.1 to 30 s", "0.08 s"])
    refused(*speak, write_wav(tmp_path / "long.wav", np.ones(31 * 24000)), naming=["0.1 to 30 s", "31 s"])
    refused(*speak, write_wav(tmp_path / "silent.wav", np.zeros(9000)), naming=["silent"])
    refused(*speak, clip, "--speaker-encoder", CASES / "qwen3", naming=["no ECAPA-TDNN"])
    weights = shutil.copy(CASES / "qwen3/model.safetensors", tmp_path)
    refused(*speak, clip, "--save-speaker", weights, naming=["replaces only"])
    for flags in (("--save-speaker", "voice.wav"), ("--speaker", STORED), ("--reference-language", "en")):
        lamina(*speak, clip, *flags, status=2)
    assert not (tmp_path / "out.wav").exists()


def test_digits_get_a_notice(release):
    said = [lamina("speak", release, "--text", text, "-o", "-").err for text in ("Room 7.", "कमरा ७", "Room seven.")]
    assert ["digits" in words for words in said] == [True, True, False]
