"""`codec` and `talk` with damaged weights, with signals, and with outputs that would destroy or are streams."""

import io
import os
import signal
import subprocess
import wave

import numpy as np
import pytest
from poison import ADVICE, each_kind_of_weight, poison
from program import BACKENDS, copy_case, lamina, needs, program, refused
from running import send, start
from safetensors.numpy import load_file
from talking import FRAME, MIMI, MOSHI, noise, read_wav, write_wav

UNUSED = "initialized|embed_tokens"


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "in.wav", noise(3 * FRAME))


def test_any_weight_of_the_codec_fails_its_direction(clip, tmp_path):
    model, codes = copy_case("mimi", tmp_path), tmp_path / "codes"
    lamina("codec", "encode", model, clip, "-o", codes)
    for key in each_kind_of_weight(model, leaving_out=UNUSED):
        decodes = key.startswith(("decoder", "upsample")) or "output_proj" in key
        arguments = ("decode", model, codes) if decodes else ("encode", model, clip)
        done = lamina("codec", *arguments, "-o", "-", status=1)
        assert all(word in done.err for word in ADVICE) and done.stdout == b"", key


def test_any_weight_of_moshi_fails_a_talk(clip, tmp_path):
    model = copy_case("moshi", tmp_path)
    for key in each_kind_of_weight(model, leaving_out=UNUSED + "|^audio_encoder"):
        done = lamina("talk", model, clip, "-o", tmp_path / "out.wav", status=1)
        assert all(word in done.err for word in ADVICE) and not (tmp_path / "out.wav").exists(), key


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "key", ["audio_encoder.downsample.conv.weight", "audio_encoder.upsample.conv.weight", "decoder.lm_head.weight"]
)
def test_each_backend_notices_nan(backend, key, clip, tmp_path):
    poison(model := copy_case("moshi", tmp_path), key)
    refused("talk", model, clip, "-o", "-", naming=ADVICE, backend=backend)
    if "downsample" in key:
        refused("codec", "encode", model, clip, "-o", "-", naming=ADVICE, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_trace_is_kept_though_no_code_can_be_chosen(backend, tmp_path):
    poison(model := copy_case("mimi", tmp_path), "downsample.conv.weight")
    files = ("--inputs", MIMI / "inputs.safetensors", "--outputs", tmp_path / "out", "--trace", tmp_path / "trace")
    refused("forward", model, *files, naming=["not finite is downsample.conv"], backend=backend)
    assert np.isnan(load_file(tmp_path / "trace")["downsample.conv"]).any() and not (tmp_path / "out").exists()


def test_a_recording_is_never_written_over(clip, tmp_path):
    before, keep = clip.read_bytes(), write_wav(tmp_path / "keep.wav", noise(3 * FRAME))
    assert "names an audio file" in lamina("codec", "encode", MIMI, clip, "-o", keep, status=2).err
    nameless = write_wav(tmp_path / "take 1", noise(3 * FRAME))
    assert "names an audio file" in lamina("codec", "encode", MIMI, clip, "-o", nameless, status=2).err
    keep.chmod(0o444)
    refused("talk", MOSHI, clip, "-o", keep, naming=["keep.wav", "write-protected"])
    with clip.open("rb") as recording, start("talk", MOSHI, "-", "-o", clip, stdin=recording) as process:
        assert b"named twice" in process.communicate()[1]
    assert clip.read_bytes() == keep.read_bytes() == before


def test_messages_stay_out_of_the_output_when_standard_error_is_closed(clip, tmp_path):
    command = ("talk", MOSHI, "-", "--seed", 1, "--threads", 2 * os.cpu_count() + 1, "-o")
    samples = noise(40 * FRAME).tobytes()
    assert lamina(*command, tmp_path / "open.wav", stdin=samples).err
    lamina(*command, tmp_path / "closed.wav", stdin=samples, preexec_fn=lambda: os.close(2))
    assert (tmp_path / "closed.wav").read_bytes() == (tmp_path / "open.wav").read_bytes()


def test_standard_output_by_name_gets_a_wav(clip, tmp_path):
    command = ("talk", MOSHI, clip, "--seed", 1, "-o")
    lamina(*command, tmp_path / "out.wav")
    with open(tmp_path / "redirected", "wb") as file:
        subprocess.run([str(part) for part in (program(), *command, "/dev/stdout")], stdout=file, check=True)
    for written in (lamina(*command, "/dev/stdout").stdout, (tmp_path / "redirected").read_bytes()):
        with wave.open(io.BytesIO(written)) as file:
            assert file.readframes(4 * FRAME) == read_wav(tmp_path / "out.wav").tobytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_live_talk_with_all_that_was_sent(number):
    with start("talk", MOSHI, "-", "-o", "-") as process:
        send(process, noise(FRAME))
        assert len(process.stdout.read(2 * FRAME)) == 2 * FRAME
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        send(process, noise(5 * FRAME).tobytes()[:-1])
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        assert len(process.stdout.read()) == 2 * 5 * FRAME  # The pipe stays open.
    assert process.returncode == 0


def test_a_signal_ends_an_idle_named_pipe(tmp_path):
    needs("LAMINA_FFMPEG")
    os.mkfifo(tmp_path / "in")
    recording = write_wav(tmp_path / "whole.wav", noise(20 * FRAME)).read_bytes()
    with start("talk", MOSHI, tmp_path / "in", "-o", "-") as process, open(tmp_path / "in", "wb", 0) as pipe:
        pipe.write(recording[: 44 + 2 * 5 * FRAME])
        heard = process.stdout.read(2 * 5 * FRAME)
        process.send_signal(signal.SIGTERM)
        assert len(heard + process.stdout.read()) == 2 * 5 * FRAME
    assert process.returncode == 0


def test_a_signal_keeps_the_codes_of_a_live_input(tmp_path):
    with start("codec", "encode", MIMI, "-", "-o", tmp_path / "codes") as process:
        send(process, noise(40 * FRAME))  # More than a pipe holds, so the program has begun to read.
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert load_file(tmp_path / "codes")["codes"].shape[1] == 40


def test_a_signal_during_a_file_keeps_the_start_and_says_so(tmp_path):
    clip = write_wav(tmp_path / "long.wav", noise(2000 * FRAME))
    os.mkfifo(tmp_path / "out.wav")
    with start("talk", MOSHI, clip, "-o", tmp_path / "out.wav") as process, open(tmp_path / "out.wav", "rb") as out:
        heard = out.read(4 * FRAME)
        process.send_signal(signal.SIGTERM)
        heard += out.read()
        notes = process.communicate()[1]
    assert process.returncode == -signal.SIGTERM and b"interrupted" in notes
    assert len(heard) % (2 * FRAME) == 44 and len(heard) < 100 * FRAME


def test_a_bare_arecord_is_answered_as_it_records():
    needs("LAMINA_FFMPEG")
    layout = np.array([16, 1 | 1 << 16, 8000, 8000, 1 | 8 << 16], "<u4").tobytes()
    with start("talk", MOSHI, "-", "-o", "-") as process:
        send(process, b"RIFF\x24\0\0\x80WAVEfmt " + layout + b"data\0\0\0\x80")
        send(process, (noise(4000) // 256 + 128).astype(np.uint8))
        first = process.stdout.read(2 * FRAME)
        assert len(first + process.communicate()[0]) <= 2 * 7 * FRAME and len(first) == 2 * FRAME
    assert process.returncode == 0
