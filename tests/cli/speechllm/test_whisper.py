"""`lamina listen` with Whisper, on the tiny model and on a trained one."""

import itertools
import json
import wave
from pathlib import Path

import numpy as np
import pytest
import tiny_whisper
from program import BACKENDS, CASES, downloaded, edit_json, forward, lamina, needs, refused
from speech_files import noise, write_wav
from tiny_whisper import IDS

EXACT = ("--precision", "exact")
CLIPS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
NOT_TEXT = list(range(IDS["startoftranscript"], 90))


@pytest.fixture(autouse=True)
def components():
    needs("LAMINA_TEXT", "LAMINA_AUDIO")


@pytest.fixture
def clip(tmp_path):
    write_wav(tmp_path / "clip.wav", noise(12000))
    return tmp_path / "clip.wav"


def samples_in(path):
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2")


def heard(model, clip, *flags, **options):
    return json.loads(lamina("listen", model, clip, "--json", *EXACT, *flags, **options).out)


def tokens_of(record):
    return [token for segment in record["segments"] for token in segment["tokens"]]


def greedy(clip, prompt, scratch, count=4, banned=NOT_TEXT, banned_first=()):
    """The first tokens after a prompt of controls, from the network's own logits."""
    ids, waveform = [IDS[name] for name in ("startoftranscript", *prompt)], samples_in(clip) / np.float32(32768)
    for step in range(count):
        logits = forward(CASES / "whisper", {"waveform": waveform, "input_ids": np.array(ids)}, scratch, *EXACT)[
            "logits"
        ][-1]
        logits[[*banned, *banned_first * (step == 0)]] = -np.inf
        ids.append(int(logits.argmax()))
    return ids[-count:]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_language_is_detected_and_the_text_is_greedy(clip, backend, tmp_path):
    record = heard(tiny_whisper.write(tmp_path, suppress_tokens=NOT_TEXT), clip, backend=backend)
    others = [token for token in range(90) if token not in (IDS["en"], IDS["de"], IDS["hi"])]
    assert [IDS[record["language"]]] == greedy(clip, [], tmp_path, 1, others)
    assert tokens_of(record)[:4] == greedy(clip, [record["language"], "transcribe", "notimestamps"], tmp_path)
    assert (record["segments"][0]["start"], record["segments"][0]["end"]) == (0, 0.75)


@pytest.mark.parametrize(
    ("generation", "flags", "prompt"),
    [
        ({"language": "german"}, ("--language", "HI"), ["hi", "transcribe"]),
        ({"language": "german", "task": "translate"}, (), ["de", "translate"]),
        (
            {"forced_decoder_ids": [[1, IDS["hi"]], [2, IDS["translate"]], [3, IDS["notimestamps"]]]},
            (),
            ["hi", "translate"],
        ),
        ({"is_multilingual": False}, ("--language", "en"), []),
    ],
)
def test_the_flag_and_then_the_folder_set_the_prompt(clip, generation, flags, prompt, tmp_path):
    record = heard(tiny_whisper.write(tmp_path, suppress_tokens=NOT_TEXT, **generation), clip, *flags)
    assert record["language"] == (prompt or ["en"])[0]
    assert tokens_of(record)[:4] == greedy(clip, [*prompt, "notimestamps"], tmp_path)


def test_the_models_config_forces_what_the_generation_config_leaves_open(clip, tmp_path):
    model = tiny_whisper.write(tmp_path)
    for language in ("de", "hi"):
        edit_json(model / "config.json", forced_decoder_ids=[[1, IDS[language]]])
        assert heard(model, clip)["language"] == language


def test_a_language_has_its_other_names(clip, tmp_path):
    model = tiny_whisper.write(tmp_path)
    (model / "tokenizer.json").write_text((model / "tokenizer.json").read_text().replace("<|hi|>", "<|zh|>"))
    assert heard(model, clip, "--language", "Mandarin")["language"] == "zh"


def test_a_token_is_suppressed_at_the_start(clip, tmp_path):
    prompt = ["en", "transcribe", "notimestamps"]
    first = greedy(clip, prompt, tmp_path, 1)
    record = heard(
        tiny_whisper.write(tmp_path, suppress_tokens=NOT_TEXT, begin_suppress_tokens=first), clip, "--language", "en"
    )
    assert tokens_of(record)[:4] == greedy(clip, prompt, tmp_path, banned_first=first)


def test_a_long_recording_has_times_in_order_from_a_file_or_a_pipe(tmp_path):
    model = tiny_whisper.write(tmp_path, max_initial_timestamp_index=10)
    write_wav(tmp_path / "long.wav", noise(70001))
    record = heard(model, tmp_path / "long.wav")
    times = [time for segment in record["segments"] for time in (segment["start"], segment["end"])]
    assert times == sorted(times) and 4 < times[-1] <= 70001 / 16000
    assert heard(model, "-", stdin=samples_in(tmp_path / "long.wav").tobytes())["segments"] == record["segments"]
    lines = lamina("listen", model, tmp_path / "long.wav", *EXACT, "--timestamps").out.splitlines()
    assert lines == [f"[{part['start']:.2f} - {part['end']:.2f}] {part['text']}" for part in record["segments"]]


def test_what_cannot_be_honoured_is_named(clip, tmp_path):
    model = tiny_whisper.write(
        tmp_path, num_beams=5, max_new_tokens=2, max_length=3, suppress_tokens=[IDS["endoftext"]]
    )
    said = lamina("listen", model, clip).err
    assert all(f"{field} is not applied" in said for field in ("num_beams", "max_new_tokens", "max_length"))
    assert "was cut" in said
    refused("listen", model, clip, "--language", "xx", naming=['"xx"', "en de hi"])
    lamina("listen", model, clip, "--window", 5, status=2)
    lamina("listen", CASES / "wav2vec2-ctc", clip, "--language", "en", status=2)
    edit_json(model / "generation_config.json", forced_decoder_ids=[[1, None], [2, 5]])
    refused("listen", model, clip, naming=["forced_decoder_ids"])
    edit_json(model / "generation_config.json", is_multilingual=False)
    refused("listen", model, clip, "--language", "de", naming=["only English"])
    edit_json(model / "preprocessor_config.json", chunk_length=30)
    refused("listen", model, clip, naming=["chunk_length", "16000"])


@pytest.mark.skipif(not CLIPS, reason="pocketsphinx-testdata is not installed")
def test_a_trained_model_hears_a_clip_and_each_part_of_a_long_recording(tmp_path):
    model = downloaded("openai/whisper-tiny")
    record = heard(model, CLIPS[1])
    assert (record["language"], record["text"]) == ("en", "He was not an ill-disposed young man.")

    parts = [samples_in(clip) for clip in [*CLIPS, *CLIPS[:3]]]
    record = heard(model, "-", stdin=np.concatenate(parts).tobytes())
    starts = [0, *itertools.accumulate(len(part) / 16000 for part in parts)]
    found = [segment for segment in record["segments"] if "young man" in segment["text"]]
    assert [
        segment["start"] - 1 < starts[at] + 1 < segment["end"] for segment, at in zip(found, (1, 6), strict=True)
    ] == [True] * 2
    assert abs(record["segments"][-1]["end"] - starts[-1]) < 1
