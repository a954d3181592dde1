"""From text to audio, through a tiny release and a tiny Mimi."""

import json
import re
import shutil
import subprocess
import wave

import numpy as np
import pytest
from poison import ADVICE, each_kind_of_weight, poison
from program import BACKENDS, CASES, forward, lamina, program, refused
from release import CONTROLS, SPEAKER, TRANSCRIPT, edit_config, save_weights, weights_of, write_codec, write_release
from safetensors.numpy import save_file

FRAME = 1920
TEXT = ("--text", "Hello there.")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = write_release(tmp_path_factory.mktemp("maya3") / "release")
    edit_config(folder, "audio", codec=str(write_codec(folder.parent / "codec")))
    return folder


@pytest.fixture
def copy(release, tmp_path):
    return shutil.copytree(release, tmp_path / "copy")


def pcm(model, *flags, seed=1, threads=1, **options):
    return lamina("speak", model, "-o", "-", "--seed", seed, "--threads", threads, *flags, **options).stdout


def write_wav(path, samples, rate=24000):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.astype("<i2").tobytes())
    return path


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_same_seed_gives_the_same_bytes_streamed_or_not(release, tmp_path, backend):
    # The context leaves room for 8 frames, as the emulator is slow.
    flags = ["--text", "Hi", "--voice", "clone", "--codec", release.parent / "codec", "--context", 38]
    done = lamina("speak", release, *flags, "--seed", 1, "-o", tmp_path / "a.wav", backend=backend)
    assert done.stdout == b""
    assert re.search(r"time to first audio [\d.]+ s; real-time factor [\d.]+", done.err)
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert file.getparams()[:3] == (1, 2, 24000)
        assert file.getnframes() % FRAME == 0 and file.getnframes() >= 4 * FRAME
        samples = file.readframes(file.getnframes())
    assert np.frombuffer(samples, "<i2").std() > 100
    assert pcm(release, *flags, backend=backend) == samples


def test_greedy_speech_is_the_codec_on_the_codes_of_its_prompt(release, copy, tmp_path):
    def span(language, text):
        return np.array([256 + CONTROLS.index(f"<|lang:{language}|>"), *text.encode(), 257])

    greedy = ["--temperature", 0, "--depth-temperature", 0, "--repetition-penalty", 0, "--precision", "exact"]
    got = np.frombuffer(pcm(release, *TEXT, "--voice", "Clone", *greedy), "<i2")
    edit_config(copy, "overrides", audio_token_id=257)
    inputs = {
        "speaker": np.load(release / "voices/speaker.npy"),
        "ref_ids": span("hi", TRANSCRIPT),
        "ref_codes": np.ascontiguousarray(np.load(release / "voices/codes.npy").T),
        "prompt_ids": span("en", TEXT[1]),
    }
    codes = forward(copy, inputs, tmp_path, "--greedy", len(got) // FRAME, "--precision", "exact")["greedy_codes"]
    decoded = forward(release.parent / "codec", {"codes": codes.T.copy()}, tmp_path, "--precision", "exact")
    np.testing.assert_allclose(got, np.clip(decoded["decoded_waveform"], -1, 1) * 32767, rtol=0, atol=2)


def test_a_quantised_release_keeps_its_tokenizer_and_voices(release, copy, tmp_path):
    lamina("quantize", copy, "--weights", "int8", "-o", tmp_path / "saved")
    shutil.rmtree(copy)
    clone = (*TEXT, "--voice", "Clone")
    assert pcm(tmp_path / "saved", *clone) == pcm(release, *clone, "--weights", "int8")


def test_each_voice_language_and_option_matters(release):
    variants = [("--voice", name) for name in ("Ahana", "Nakul", "Vector", "Clip", "Clone")]
    variants += [(), ("--language", "ta"), ("--temperature", 3), ("--top-k", 1), ("--top-p", 0.8)]
    variants += [("--repetition-penalty", 9), ("--depth-temperature", 2), ("--depth-top-k", 2), ("--weights", "int4")]
    heard = {flags: pcm(release, *TEXT, *flags) for flags in variants}
    assert len({*heard.values(), pcm(release, *TEXT, seed=2)}) == len(variants) + 1
    assert pcm(release, *TEXT, "--voice", "nobody", "--language", "en", threads=3) == heard[()]
    assert pcm(release, *TEXT, "--voice", "AHANA") == heard["--voice", "Ahana"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_comes_from_a_flag_a_file_or_standard_input(release, tmp_path, encoding):
    expected = pcm(release, "--text", "एक\nदो तीन।", "--language", "hi")
    saved = "एक \r\nदो\u00a0तीन।\r\n".encode(encoding)
    (tmp_path / "text.txt").write_bytes(saved)
    assert pcm(release, "--text-file", tmp_path / "text.txt") == pcm(release, stdin=saved) == expected


def test_long_text_has_silence_between_its_pieces(release):
    samples = np.frombuffer(pcm(release, "--text", ("word " * 40 + "end. ") * 2), "<i2")
    assert (len(samples) - 3600) % FRAME == 0
    gaps = [at for at in range(0, len(samples) - 3600, FRAME) if not samples[at : at + 3600].any()]
    assert len(gaps) == 1 and 75 * FRAME <= gaps[0] <= len(samples) - 3600 - 75 * FRAME


def test_a_piece_that_is_cut_short_is_reported(release):
    done = lamina("speak", release, "--text", "a" * 50, "--context", 60, "-o", "-")
    assert len(done.stdout) == 2 * 8 * FRAME
    assert "piece 1 of 1 was cut after 8 frames" in done.err


def test_fewer_codebooks_are_the_model_without_its_last_levels(release, copy):
    weights = weights_of(copy)
    for key, rows in [("audio_in.table", 8 * 40), ("depth.code_lo", 7 * 40), ("depth.level_emb", 8)]:
        weights[f"{key}.weight"] = weights[f"{key}.weight"][:rows]
    dropped = ("depth.groups.4.", *(f"depth.heads.{head}." for head in range(7, 11)))
    save_weights(copy, {key: value for key, value in weights.items() if not key.startswith(dropped)})
    edit_config(copy, "audio", n_codebooks=8)
    edit_config(copy, "overrides", depth_group_sizes=[1, 1, 1, 4])
    np.save(copy / "voices/codes.npy", np.load(copy / "voices/codes.npy")[:8])
    flags = [*TEXT, "--voice", "Clone"]
    assert pcm(release, *flags, "--codebooks", 8) == pcm(copy, *flags) != pcm(release, *flags)


def test_a_speaker_vector_in_any_common_form(release, tmp_path):
    vector = np.load(release / "voices/speaker.npy")
    np.save(tmp_path / "double.npy", vector.astype(">f8")[None, None])
    save_file({"any name": vector}, tmp_path / "one.safetensors")
    save_file({"speaker": vector[None], "other": vector[::-1].copy()}, tmp_path / "two.safetensors")
    expected = pcm(release, *TEXT, "--voice", "Vector")
    for name in ["double.npy", "one.safetensors", "two.safetensors"]:
        assert pcm(release, *TEXT, "--speaker", tmp_path / name) == expected, name
    np.save(tmp_path / "long.npy", 5 * vector)
    assert "unit vectors" in lamina("speak", release, *TEXT, "-o", "-", "--speaker", tmp_path / "long.npy").err


def test_codes_in_any_dtype_order_and_version(release, copy):
    codes = np.load(release / "voices/codes.npy")
    expected = pcm(release, *TEXT, "--voice", "Clip")
    dtypes = ["i1", "u1", "<i2", ">u2", ">i4", "<u4", ">i8", "<u8", "<f2", ">f2", ">f4", "<f8"]
    for at, dtype in enumerate(dtypes):
        with open(copy / "voices/codes.npy", "wb") as file:
            np.lib.format.write_array(file, codes.astype(dtype, order="CF"[at % 2]), version=(1 + at % 3, 0))
        assert pcm(copy, *TEXT, "--voice", "Clip") == expected, dtype


def test_a_reference_clip_is_its_codes_from_the_encoder(release, copy, tmp_path):
    samples = np.random.default_rng(2).integers(-9000, 9000, 4 * FRAME)
    clip = ["--reference", write_wav(tmp_path / "clip.wav", samples), "--reference-text", TRANSCRIPT]
    encoded = forward(release.parent / "codec", {"waveform": (samples / 32768).astype(np.float32)}, tmp_path)
    np.save(copy / "voices/codes.npy", encoded["encoded_codes"])
    assert pcm(release, *TEXT, *clip) == pcm(copy, *TEXT, "--voice", "Clip")
    speaker = ["--speaker", release / "voices/speaker.npy"]
    assert pcm(release, *TEXT, *clip, *speaker) == pcm(copy, *TEXT, "--voice", "Clone")
    assert pcm(release, *TEXT, *clip, "--reference-language", "mr") != pcm(release, *TEXT, *clip)
    refused("speak", release, *TEXT, *clip, "--context", 44, "-o", "-", naming=["too long", "shorter reference"])
    write_wav(tmp_path / "clip.wav", np.zeros(170 * 1000), rate=1000)
    refused("speak", release, *TEXT, *clip, "-o", "-", naming=["clip.wav", "too long"])


def test_list_voices(release, copy):
    lines = lamina("speak", release, "--list-voices").out.splitlines()
    assert lines[:2] == ['Ahana\tnamed\tgender=female langs=["hi","en"]', "Nakul\tnamed"]
    assert lines[-1] == "Clone\ticl_spk"
    shutil.rmtree(copy / "voices")
    assert lamina("speak", copy, "--list-voices").out == ""
    refused("speak", copy, *TEXT, "--voice", "Ahana", "-o", "-", naming=["unknown voice", "voices.json"])


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--text", " \n"], ["text is empty"]),
        ([], ["text is empty"]),
        (["--text", "a <|audio|>"], ["control token <|audio|>"]),
        (["--text", "<|endoftext|>"], ["control token <|endoftext|>"]),
        (["--text-file", "latin1.txt"], ["latin1.txt", "UTF-8", "offset 3"]),
        (["--text", "\x1b[1mbold"], ["control character 27"]),
        (["--text-file", "absent.txt"], ["absent.txt"]),
        (["--text-file", "."], ["folder"]),
        ([*TEXT, "--voice", "Bob"], ["unknown voice", "Bob", "Ahana, Nakul"]),
        ([*TEXT, "--language", "fr"], ["unknown language", "fr", "en gu hi"]),
        ([*TEXT, "--speaker", "narrow.npy"], ["narrow.npy", "[23]", "24"]),
        ([*TEXT, "--speaker", "two.npy"], ["[2, 12]", "24"]),
        ([*TEXT, "--speaker", "nan.npy"], ["nan.npy", "NaN"]),
        ([*TEXT, "--voice", "Ahana", "--reference", "a.wav", "--reference-text", "a"], ["--voice", "never trained"]),
        ([*TEXT, "--reference", "latin1.txt", "--reference-text", "a"], ["latin1.txt"]),
        ([*TEXT, "--codebooks", 13], ["13", "12"]),
        ([*TEXT, "--codec", CASES / "mimi"], ["codec has 8 codebooks of 32", "needs 12 of 40"]),
        ([*TEXT, "--codec", CASES / "qwen3"], ["model_type", "mimi"]),
    ],
)
def test_bad_input_is_named_and_harms_no_file(release, tmp_path, flags, naming):
    (tmp_path / "latin1.txt").write_bytes(b"caf\xe9")
    (tmp_path / "out.wav").write_text("old")
    for name, value in [("narrow", np.ones(23)), ("two", np.ones((2, 12))), ("nan", np.full(SPEAKER, np.nan))]:
        np.save(tmp_path / name, value)
    before = sorted(tmp_path.iterdir())
    refused("speak", release, *flags, "-o", "out.wav", naming=naming, cwd=tmp_path)
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "out.wav").read_text() == "old"


@pytest.mark.parametrize(
    ("entry", "naming"),
    [
        ({"mode": "other"}, ["voices[0].mode", "icl_spk"]),
        ({"name": "b"}, ["voices[1].name"]),
        ({"mode": "spk"}, ["voices[0].ecapa is missing"]),
        ({"mode": "spk", "ecapa": "../../speaker.npy"}, ["inside the release"]),
        ({"mode": "icl"}, ["ref_clips", "needs a clip"]),
        ({"mode": "icl", "ref_clips": [{"text": "a", "codes": "rows.npy"}]}, ["[5, 12]", "[12, frames]"]),
        ({"mode": "icl", "ref_clips": [{"text": "a", "codes": "large.npy"}]}, ["large.npy", "code 40"]),
        ({"ecapa": "rows.npy"}, ["mode", "icl_spk"]),
    ],
)
def test_a_bad_voice_is_named(copy, entry, naming):
    np.save(copy / "voices/rows.npy", np.zeros((5, 12), int))
    np.save(copy / "voices/large.npy", np.full((12, 5), 40))
    (copy / "voices/voices.json").write_text(json.dumps({"voices": [{"name": "A", **entry}, {"name": "B"}]}))
    refused("speak", copy, *TEXT, "--voice", "A", "-o", "-", naming=naming)


@pytest.mark.parametrize(
    "flags",
    [TEXT, ("-o", "-", *TEXT, "--text-file", "a"), ("-o", "-", *TEXT, "--reference-text", "a")],
    ids=["no output", "two texts", "no transcript"],
)
def test_bad_usage(release, flags):
    lamina("speak", release, *flags, status=2)


def test_a_closed_pipe_ends_the_run(release):
    command = [program(), "speak", release, "--text", "word " * 60, "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert len(process.stdout.read(2 * FRAME)) == 2 * FRAME
        process.stdout.close()
        assert b"standard output: cannot write" in process.stderr.read()
    assert process.returncode == 1


def test_any_weight_fails_speech(copy):
    """A voice with a vector uses no stand-in, and attention to its one row needs no query."""
    for key in each_kind_of_weight(copy, leaving_out=r"embed_tokens|table|code_lo|cross.*\.n\.|null_|campp"):
        done = lamina("speak", copy, "-o", "-", *TEXT, "--voice", "Clone", status=1)
        assert all(word in done.err for word in ADVICE), key


@pytest.mark.parametrize("key", ["audio_in.table.weight", "depth.code_lo.weight"])
def test_a_table_of_codes_fails_speech(copy, key):
    """Every row has a NaN, since the codes that are drawn choose the rows."""
    weights = weights_of(copy)
    weights[key][:, -1] = np.nan
    save_weights(copy, weights)
    refused("speak", copy, "-o", copy / "out.wav", *TEXT, "--seed", 1, naming=ADVICE)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("key", ["downsample.conv.weight", "upsample.conv.weight"])
def test_a_codec_that_gives_nan_fails_speech(release, tmp_path, key, backend):
    poison(codec := shutil.copytree(release.parent / "codec", tmp_path / "codec"), key)
    clip = write_wav(tmp_path / "clip.wav", np.random.default_rng(0).integers(-9000, 9000, 2 * FRAME))
    voice = ("--reference", clip, "--reference-text", "Hi.")
    refused("speak", release, "-o", "-", *TEXT, "--codec", codec, *voice, naming=ADVICE, backend=backend)


def test_no_input_is_written_over_or_left_unread_in_silence(release, tmp_path):
    (text := tmp_path / "text.wav").write_text(TEXT[1])
    assert "named twice" in lamina("speak", release, "--text-file", text, "-o", text, status=2).err
    assert text.read_text() == TEXT[1]
    assert "standard input has text" in lamina("speak", release, *TEXT, "-o", "-", stdin="More.").err
    assert pcm(release, "--text-file", "-", stdin=TEXT[1]) == pcm(release, *TEXT)
    assert "takes at most 2046" in lamina("speak", release, *TEXT, "-o", "-", "--context", 4096).err


def test_a_voices_name_cannot_drive_a_terminal(copy):
    (copy / "voices/voices.json").write_text(json.dumps({"voices": [{"name": "a\x1b[2J", "gender": "\x07"}]}))
    assert lamina("speak", copy, "--list-voices").out == "a\\x1b[2J\tnamed\tgender=\\x07\n"
    assert "\x1b" not in lamina("speak", copy, *TEXT, "-o", "-", "--voice", "b", status=1).err
