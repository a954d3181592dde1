"""`lamina codec`, against the library's offline result as `lamina forward` gives it."""

import json

import numpy as np
import pytest
from program import BACKENDS, CASES, copy_case, edit_json, forward, lamina, refused
from safetensors import safe_open
from safetensors.numpy import load, load_file, save_file
from talking import (
    EXACT,
    FRAME,
    MIMI,
    MOSHI,
    assert_sounds_like,
    floats,
    moshis_codec,
    noise,
    read_wav,
    write_wav,
)


@pytest.mark.parametrize("backend", BACKENDS)
def test_files_both_ways(backend, tmp_path):
    pcm = noise((2 if backend == "cuda" else 70) * FRAME + 77)
    codes, out = tmp_path / "codes.safetensors", tmp_path / "out.wav"
    lamina("codec", "encode", MIMI, write_wav(tmp_path / "in.wav", pcm), "-o", codes, *EXACT, backend=backend)
    lamina("codec", "decode", MIMI, codes, "-o", out, *EXACT, backend=backend)
    got = load_file(codes)["codes"]
    want = forward(MIMI, {"waveform": floats(pcm), "codes": got}, tmp_path, *EXACT)
    np.testing.assert_array_equal(got, want["encoded_codes"])
    assert_sounds_like(read_wav(out), want["decoded_waveform"][: len(pcm)])
    with safe_open(codes, "numpy") as file:
        assert {"lamina_format": "codes", "lamina_format_version": "1"}.items() <= file.metadata().items()


def test_pipes_both_ways_with_fewer_codebooks(tmp_path):
    pcm = noise(32 * FRAME)
    codes = lamina("codec", "encode", MIMI, "-", "-o", "-", "--codebooks", 5, *EXACT, stdin=pcm.tobytes()).stdout
    out = lamina("codec", "decode", MIMI, "-", "-o", "-", "--codebooks", 3, *EXACT, stdin=codes).stdout
    got = load(codes)["codes"]
    want = forward(MIMI, {"waveform": floats(pcm), "codes": got[:3].copy()}, tmp_path, *EXACT)
    np.testing.assert_array_equal(got, want["encoded_codes"][:5])
    assert_sounds_like(np.frombuffer(out, np.int16), want["decoded_waveform"])


def test_other_rates_and_flac(tmp_path):
    stereo = write_wav(tmp_path / "in.wav", noise(2 * 44100), rate=44100, channels=2)
    lamina("codec", "encode", MIMI, stereo, "-o", tmp_path / "codes")
    assert load_file(tmp_path / "codes")["codes"].shape == (8, 13)
    lamina("codec", "decode", MIMI, tmp_path / "codes", "-o", tmp_path / "out.flac")
    assert (tmp_path / "out.flac").read_bytes().startswith(b"fLaC")


def test_moshis_codec_loads_without_the_rest(tmp_path):
    broken = copy_case("moshi", tmp_path)
    edit_json(broken / "config.json", hidden_size=48)
    pcm = noise(3 * FRAME).tobytes()
    models = (MOSHI, broken, moshis_codec(tmp_path / "alone"))
    assert len({lamina("codec", "encode", model, "-", "-o", "-", stdin=pcm).stdout for model in models}) == 1


def test_plain_codes_from_transformers(tmp_path):
    save_file({"codes": load_file(MIMI / "inputs.safetensors")["codes"][None]}, tmp_path / "codes", {"format": "pt"})
    lamina("codec", "decode", MIMI, tmp_path / "codes", "-o", tmp_path / "out.wav", *EXACT)
    assert_sounds_like(read_wav(tmp_path / "out.wav"), load_file(MIMI / "expected.safetensors")["decoded_waveform"])


GOOD = np.zeros((8, 2), np.int64)


@pytest.mark.parametrize(
    ("tensors", "metadata", "naming"),
    [
        ({"codes": GOOD + [0, 32]}, {}, ["code 32", "frame 1", "0 to 31"]),
        ({"codes": GOOD - 1}, {}, ["code -1"]),
        ({"codes": GOOD + 2**32}, {}, ["code 4294967296"]),
        ({"codes": GOOD.astype(np.float32)}, {}, ["F32"]),
        ({"codes": GOOD[:, :0]}, {}, ["[8, 0]"]),
        ({"codes": np.zeros((9, 2), np.int32)}, {}, ["1 to 8 codebooks"]),
        ({"other": GOOD}, {}, ['"codes"']),
        ({"codes": GOOD}, {"lamina_format": "trace"}, ["not a file of codes"]),
        ({"codes": GOOD}, {"lamina_format_version": "2"}, ["newer"]),
        ({"codes": GOOD}, {"codebook_size": "2048"}, ["another codec"]),
        ({"codes": GOOD}, {"samples": "1920"}, ["samples is 1920"]),
    ],
)
def test_bad_codes_harm_no_old_output(tensors, metadata, naming, tmp_path):
    codes, out = tmp_path / "codes", tmp_path / "out.wav"
    save_file(tensors, codes, metadata or None)
    out.write_text("old")
    refused("codec", "decode", MIMI, codes, "-o", out, naming=[codes, *naming])
    assert out.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [codes, out]


def test_bad_audio_and_arguments_leave_no_file(tmp_path):
    out = tmp_path / "codes"
    refused("codec", "encode", MIMI, "-", "-o", out, naming=["empty"])
    refused("codec", "encode", MIMI, MIMI / "config.json", "-o", out, naming=["config.json"])
    refused("codec", "encode", MIMI, "-", "-o", out, "--codebooks", 9, naming=["9 codebooks", "1 to 8"])
    refused("codec", "encode", CASES / "qwen3", "-", "-o", out, naming=["qwen3"])
    lamina("codec", "sideways", MIMI, "-", "-o", out, status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "fields",
    [
        {"use_causal_conv": False},
        {"pad_mode": "reflect"},
        {"use_conv_shortcut": True},
        {"audio_channels": 2},
        {"upsampling_ratios": [8, 0]},
        {"frame_rate": 25},
        {"compress": 5},
        {"num_semantic_quantizers": 8},
        {"vector_quantization_hidden_dimension": 3},
        {"sliding_window": 0},
    ],
    ids=json.dumps,
)
def test_unsupported_configs(fields, tmp_path):
    model = copy_case("mimi", tmp_path)
    edit_json(model / "config.json", **fields)
    refused("inspect", model, naming=["config.json", *fields])


def test_bench():
    figures = json.loads(lamina("bench", MIMI, "--json", "--profile", "--seconds", 1, "--new-tokens", 5).out)
    assert 0 < figures["encode_ms_median"] < figures["frame_ms_median"] <= figures["frame_ms_p99"]
    assert set(figures["profile"]) == {"encode", "decode"}
