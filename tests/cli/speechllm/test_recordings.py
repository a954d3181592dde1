"""`listen` on recordings as people bring them, live, and with damaged weights."""

import json
import math
import shutil
import signal
import struct
import subprocess

import pytest
import tiny_whisper
from poison import ADVICE, each_kind_of_weight, poison
from program import BACKENDS, copy_case, downloaded, lamina, needs, refused
from running import send, shown_on_terminal, start
from speech_files import noise, pcm, write_wav
from test_ctc import LIBRIVOX, TRANSCRIPTS, with_vocabulary
from test_speechllm import write_tokenizer

SENTENCE = LIBRIVOX / "sense_and_sensibility_01_austen_64kb-0880.wav"
FORMS = {
    "memo.m4a": ["-ar", "44100", "-c:a", "aac"],
    "browser.webm": ["-c:a", "libopus", "-live", "1"],
    "alac.m4a": ["-c:a", "alac"],
    "flac.oga": ["-c:a", "flac"],
    "mp3-in.wav": ["-c:a", "libmp3lame"],
    "vbr.mp3": ["-q:a", "4", "-write_xing", "0"],
    "out-of-phase.wav": ["-af", "pan=stereo|c0=c0|c1=-1*c0"],
}


@pytest.fixture
def model(tmp_path):
    return with_vocabulary(copy_case("wav2vec2-ctc", tmp_path))


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "clip.wav", noise(20000))


def test_a_trained_model_hears_every_form(tmp_path):
    needs("LAMINA_FFMPEG")
    if not SENTENCE.exists() or not shutil.which("ffmpeg"):
        pytest.skip("it needs the packages pocketsphinx-testdata and ffmpeg")
    trained = downloaded("facebook/wav2vec2-base-960h")
    for name, flags in FORMS.items():
        subprocess.run(["ffmpeg", "-v", "error", "-i", SENTENCE, *flags, tmp_path / name], check=True)
    clean = SENTENCE.read_bytes()
    (tmp_path / "size-0.wav").write_bytes(clean[:40] + bytes(4) + clean[44:])
    names = [*FORMS, "size-0.wav"]
    done = lamina("listen", trained, *names, "-", cwd=tmp_path, stdin=(tmp_path / "memo.m4a").read_bytes())
    assert done.out.splitlines() == [f"{name}: {TRANSCRIPTS[1]}" for name in [*names, "-"]]
    assert "out-of-phase.wav" in done.err and "cancel" in done.err


def test_standard_input_takes_a_file_or_bare_samples(model, clip):
    needs("LAMINA_FFMPEG")
    expected = lamina("listen", model, clip).out
    assert len(expected) > 10
    for data in (clip.read_bytes(), pcm(noise(20000))):
        assert lamina("listen", model, "-", stdin=data).out == expected


def test_a_file_a_little_short_is_read_with_a_notice(model, clip, tmp_path):
    expected = lamina("listen", model, write_wav(tmp_path / "short.wav", noise(20000)[:-22])).out
    whole = clip.read_bytes()
    clip.write_bytes(whole[:-44])
    done = lamina("listen", model, clip)
    assert done.out == expected and "clip.wav" in done.err
    clip.write_bytes(whole[: len(whole) // 2])
    refused("listen", model, clip, naming=["clip.wav", "cut off"])


def test_a_playlist_is_not_followed(model, clip, tmp_path):
    (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile clip.wav\n")
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nclip.wav\n#EXT-X-ENDLIST\n")
    for name in ("list.wav", "list.m3u8", "file:clip.wav", "concat:clip.wav|clip.wav"):
        assert lamina("listen", model, name, status=1, cwd=tmp_path).out == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("family", ["ctc", "whisper"])
def test_live_words_come_at_once_and_a_signal_keeps_the_rest(model, tmp_path, family, number):
    command = (model, "--window", 1) if family == "ctc" else (tiny_whisper.write(tmp_path), "--timestamps")
    samples = noise(48000)
    expected = lamina("listen", *command, write_wav(tmp_path / "all.wav", samples)).stdout
    with start("listen", *command, "-") as process:
        send(process, pcm(samples[:40000]))
        first = process.stdout.read(1)
        send(process, pcm(samples[40000:]))
        process.send_signal(number)
        assert first + process.stdout.read() == expected  # The pipe stays open.
    assert process.returncode == 0 and len(expected) > 20


@pytest.mark.parametrize("family", ["ctc", "whisper", "speechllm"])
def test_any_weight_fails_a_transcript(model, clip, tmp_path, family):
    if family != "ctc":
        model = tiny_whisper.write(tmp_path) if family == "whisper" else write_tokenizer(copy_case(family, tmp_path))
    for key in each_kind_of_weight(model, leaving_out="embed_tokens|embed_positions|masked_spec|rel_attn_embed"):
        done = lamina("listen", model, clip, status=1)
        assert all(word in done.err for word in ADVICE) and done.out == "", key


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("key", ["lm_head.bias", "wav2vec2.encoder.layers.0.attention.v_proj.bias"])
@pytest.mark.parametrize("value", [math.nan, math.inf])
def test_neither_one_logit_nor_the_cache_hides_a_bad_value(model, clip, backend, key, value):
    poison(model, key, value=struct.pack("<f", value))
    refused("listen", model, clip, naming=["clip.wav", *ADVICE], backend=backend)


def test_a_context_above_the_limit_gets_a_notice(clip, tmp_path):
    assert "takes at most" in lamina("listen", tiny_whisper.write(tmp_path), clip, "--context", 5000).err
    describer = write_tokenizer(copy_case("speechllm", tmp_path))
    assert "made for" in lamina("listen", describer, clip, "--context", 5000, "--max-tokens", 2).err


def test_a_files_name_is_exact_in_a_pipe_and_harmless_on_a_terminal(model, clip, tmp_path):
    nasty = shutil.copy(clip, tmp_path / "a\x1b[2J.wav")
    assert lamina("listen", model, nasty, clip).out.startswith(f"{nasty}: ")
    assert json.loads(lamina("listen", model, nasty, "--json").out)["file"] == str(nasty)
    shown = shown_on_terminal("listen", model, nasty, f"{nasty}.absent", status=1)
    assert shown.count(r"a\x1b[2J.wav") >= 2 and "\x1b[2J" not in shown
