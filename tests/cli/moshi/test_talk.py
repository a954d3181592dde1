"""`lamina talk`, and the forms in which Moshi's checkpoints come."""

import json
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from program import BACKENDS, copy_case, edit_json, forward, hollow, lamina, refused
from running import send, start
from safetensors.numpy import load_file, save_file
from talking import (
    EXACT,
    FRAME,
    MIMI,
    MOSHI,
    assert_sounds_like,
    config_of,
    floats,
    moshis_codec,
    noise,
    read_wav,
    weights_of,
    write_model,
    write_wav,
)

GREEDY = ("--temperature", 0, *EXACT)
PIECES = ["<unk>", "<s>", "</s>", "<pad>", "<0x21>", *(f"▁w{id}" if id % 2 else f"-{id}" for id in range(5, 96))]


@pytest.fixture
def worded(tmp_path):
    """The tiny Moshi with a tokenizer of the published kind."""
    model = copy_case("moshi", tmp_path)
    spaces = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    tokenizer = {
        "model": {"type": "Unigram", "unk_id": 0, "byte_fallback": True, "vocab": [[piece, -1] for piece in PIECES]},
        "decoder": {"type": "Sequence", "decoders": [spaces, {"type": "ByteFallback"}, {"type": "Fuse"}]},
    }
    (model / "tokenizer.json").write_text(json.dumps(tokenizer))
    return model


def offline_reply(pcm, scratch):
    """The waveform and the words, from the library's three stages one after the other."""
    codec = moshis_codec(scratch / "codec")
    heard = forward(codec, {"waveform": floats(pcm)}, scratch, *EXACT)["encoded_codes"][:8].copy()
    said = forward(MOSHI, {"user_codes": heard}, scratch, *EXACT)
    waveform = forward(codec, {"codes": said["greedy_audio_codes"]}, scratch, *EXACT)["decoded_waveform"]
    words = "".join(PIECES[id] for id in said["greedy_text_ids"] if id not in (0, 3))
    return waveform, words.replace("▁", " ").replace("<0x21>", "!")


@pytest.mark.parametrize("backend", BACKENDS)
def test_files(backend, worded, tmp_path):
    pcm = noise((4 if backend == "cuda" else 40) * FRAME + 500)
    out = tmp_path / "out.wav"
    done = lamina("talk", worded, write_wav(tmp_path / "in.wav", pcm), "-o", out, *GREEDY, backend=backend)
    waveform, words = offline_reply(pcm, tmp_path)
    assert_sounds_like(read_wav(out), waveform)
    assert done.out == words + "\n"


def test_the_authors_sentencepiece_file_gives_the_words(tmp_path):
    def field(number, content):
        return bytes([number << 3 | 2, len(content)]) + content

    kinds = [2, 3, 3, 3, 6] + [1] * 91  # Unknown, control, byte and normal pieces.
    pieces = [field(1, field(1, piece.encode()) + bytes([24, kind])) for piece, kind in zip(PIECES, kinds, strict=True)]
    model, pcm = copy_case("moshi", tmp_path), noise(40 * FRAME + 500)
    (model / "tokenizer_spm_32k_3.model").write_bytes(b"".join(pieces) + field(2, b""))
    done = lamina("talk", model, write_wav(tmp_path / "in.wav", pcm), "-o", tmp_path / "out.wav", *GREEDY)
    words = offline_reply(pcm, tmp_path)[1].replace("<s>", "").replace("</s>", "").lstrip()
    assert " w" in words
    assert done.out == words + "\n"


def test_each_frame_is_answered_before_the_next_is_sent(worded, tmp_path):
    pcm = noise(20 * FRAME)
    with start("talk", worded, "-", "-o", "-", *GREEDY) as process:
        heard = b""
        for frame in pcm.reshape(-1, FRAME):
            send(process, frame)
            heard += process.stdout.read(2 * FRAME)
        rest, notes = process.communicate()
    waveform, words = offline_reply(pcm, tmp_path)
    assert (process.returncode, rest) == (0, b"")
    assert_sounds_like(np.frombuffer(heard, np.int16), waveform)
    assert re.sub(r"\n|lamina: falling.*", "", notes.decode()).startswith(words)


def test_an_interrupt_ends_a_live_input_and_keeps_the_output(worded, tmp_path):
    with start("talk", worded, "-", "-o", tmp_path / "out.wav", *GREEDY) as process:
        send(process, noise(10 * FRAME))
        assert process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        process.wait(timeout=60)  # The pipe stays open.
    assert process.returncode == 0
    assert len(read_wav(tmp_path / "out.wav")) in range(FRAME, 11 * FRAME, FRAME)


def talk(model, *flags):
    return lamina("talk", model, "-", "-o", "-", *flags, stdin=noise(12 * FRAME).tobytes())


def test_sampling_follows_the_seed():
    first, again, other = (talk(MOSHI, "--seed", seed).stdout for seed in (1, 1, 2))
    assert first == again != other
    assert talk(MOSHI, "--top-k", 1).stdout == talk(MOSHI, "--temperature", 0).stdout != first


@pytest.mark.parametrize(("rate", "behind"), [(100, False), (1_000_000, True)])
def test_says_when_it_falls_behind_and_shows_progress(rate, behind, tmp_path):
    """A frame lasts 19 s, or it lasts 2 ms and the process is stopped for most of the time."""
    model, notes = copy_case("moshi", tmp_path), tmp_path / "notes"
    codec = config_of(model)["audio_encoder_config"] | {"sampling_rate": rate, "frame_rate": rate / FRAME}
    edit_json(model / "config.json", audio_encoder_config=codec)
    clip = write_wav(tmp_path / "in.wav", noise(1500 * FRAME), rate)
    expected = ["falling behind real time", "talking ["] if behind else []
    with notes.open("w") as file, start("talk", model, clip, "-o", "/dev/null", "--threads", 1, stderr=file) as process:
        while process.poll() is None and not all(words in notes.read_text() for words in expected):
            for number, pause in ((signal.SIGSTOP, 0.3), (signal.SIGCONT, 0.02)):
                process.send_signal(number)
                time.sleep(pause)
    assert all(words in notes.read_text() for words in [*expected, "1500 frames took"])
    assert notes.read_text().count("falling behind") == behind


def test_memory_stays_flat_over_an_hour():
    minute = noise(60 * 24000)
    with start("talk", MOSHI, "-", "-o", "/dev/null", "--threads", 1) as process:
        peaks = []
        for _ in range(60):
            send(process, minute)
            peaks.append(int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]))
        assert "45000 frames" in process.communicate()[1].decode()
    assert peaks[-1] - peaks[0] < 128


def test_the_linear_spelling_and_the_drafts_shuffle_and_config(tmp_path):
    want = talk(MOSHI, *GREEDY).stdout
    config, weights = config_of(MOSHI), weights_of(MOSHI)
    respelled = {re.sub(r"^(de.*_proj)\.", r"\1.linear.", key): value for key, value in weights.items()}
    assert respelled.keys() != weights.keys()
    assert talk(write_model(tmp_path / "respelled", config, respelled), *GREEDY).stdout == want

    for layer in range(2):
        keys = [f"depth_decoder.layers.{layer}.self_attn.{part}_proj.weight" for part in "qkv"]
        weights |= dict(zip(keys, np.stack([weights[key] for key in keys], 1).reshape(3, 8, 16, 16), strict=True))
    config |= {f"depth_{field}": value for field, value in config.pop("depth_decoder_config").items()}
    config["audio_encoder"] = config.pop("audio_encoder_config")
    draft = write_model(tmp_path / "draft", config, weights)
    assert talk(draft, "--shuffled-depth", *GREEDY).stdout == want != talk(draft, *GREEDY).stdout
    lamina("quantize", draft, "--weights", "int4", "-o", tmp_path / "saved")
    assert (
        talk(tmp_path / "saved", "--shuffled-depth", *GREEDY).stdout == talk(MOSHI, "--weights", "int4", *GREEDY).stdout
    )


def test_an_adapter_changes_the_temporal_transformer(tmp_path):
    module, weights = "decoder.model.layers.1.self_attn.o_proj", weights_of(MOSHI)
    a, b = np.random.default_rng(0).normal(0, 0.3, (2, 32, 2)).astype(np.float32)
    pair = {f"base_model.model.{module}.lora_{name}.weight": value for name, value in (("A", a.T.copy()), ("B", b))}
    save_file(pair, tmp_path / "adapter_model.safetensors")
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA", "r": 2, "lora_alpha": 2}))
    weights[f"{module}.weight"] = weights[f"{module}.weight"] + b @ a.T
    inputs = MOSHI / "inputs.safetensors"
    want = forward(write_model(tmp_path / "merged", config_of(MOSHI), weights), inputs, tmp_path, *EXACT)
    got = forward(MOSHI, inputs, tmp_path, "--adapter", tmp_path, *EXACT)
    np.testing.assert_allclose(got["text_logits"], want["text_logits"], atol=2e-4)


def test_bad_input_leaves_no_file(tmp_path):
    out = tmp_path / "out.wav"
    refused("talk", MOSHI, "-", "-o", out, naming=["empty"])
    refused("talk", MIMI, "-", "-o", out, naming=["mimi is not a model that talks", "moshi"])
    refused("talk", MOSHI, "-", "-o", out, "--context", 3, stdin=noise(3 * FRAME).tobytes(), naming=["context is full"])
    refused("talk", MOSHI, "-", "-o", tmp_path / "out.mp3", naming=[".wav"])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "change", "naming"),
    [
        ("user_codes", lambda codes: codes[:7], ["user_codes", "8 codebooks"]),
        ("user_codes", lambda codes: codes + 32, ["out of range"]),
        ("text_ids", lambda ids: ids[1:], ["same frames"]),
    ],
)
def test_bad_forward_inputs(name, change, naming, tmp_path):
    inputs = load_file(MOSHI / "inputs.safetensors")
    save_file(inputs | {name: change(inputs[name]).copy()}, tmp_path / "in")
    refused("forward", MOSHI, "--inputs", tmp_path / "in", "--outputs", tmp_path / "out", naming=naming)


def test_inspect_binds_the_published_keys(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(hollow("moshi", tmp_path)))
    report = json.loads(lamina("inspect", tmp_path, "--json").out)
    assert (report["family"], report["tensors"]) == ("moshi", 683)


def test_bench():
    figures = json.loads(lamina("bench", MOSHI, "--json", "--profile", "--weights", "int4", "--new-tokens", 5).out)
    assert 0 < figures["frame_ms_median"] <= figures["frame_ms_p99"]
    assert figures["full_window_frame_ms_median"] > 0
    assert figures["profile"]["frame"]
