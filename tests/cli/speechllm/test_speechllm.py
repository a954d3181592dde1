"""SpeechLLM through `listen`, `forward`, `inspect` and `bench`."""

import json
import os
import string

import numpy as np
import pytest
from program import BACKENDS, CASES, copy_case, edit_json, forward, hollow, lamina, refused
from safetensors.numpy import load_file, save_file
from speech_files import edited_case, noise, normalized, pcm, write_wav

CASE = CASES / "speechllm"
WRAPPED = "llm_model.base_model.model."
LETTERS = "▁\n" + string.ascii_letters + string.digits + ':,[]<>/{}".'
VOCABULARY = ["<unk>", "<s>", "</s>", *LETTERS, *"αβγδεζηθικλμνξοπρσ"]
ASKING = "Give me the following information about the audio "
SCRIPT = ['{  "SpeechActivity": "True",', '   "Transcript": "he said "yes" \\ café",', '   "Gender": "female",', " }"]
EXACT = ("--precision", "exact")


def write_tokenizer(folder, vocabulary=VOCABULARY):
    """Llama 2's pipeline, with a token for each character."""
    special = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    spaces = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    tokenizer = {
        "added_tokens": [{"id": at, "content": token, **special} for at, token in enumerate(vocabulary[:3])],
        "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, spaces]},
        "decoder": {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        "model": {"type": "BPE", "vocab": {token: at for at, token in enumerate(vocabulary)}, "merges": []},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder


def ids_of(text):
    return [VOCABULARY.index(letter) for letter in (" " + text).replace(" ", "▁")]


def expected_text(model, samples, instruction, scratch):
    """What `forward` continues the authors' prompt with."""
    inputs = {
        "waveform": samples,
        "pre_ids": np.array(ids_of(f"Instruction:\n{instruction}\n\nInput: \n<speech>")),
        "post_ids": np.array(ids_of("</speech>\n\nOutput:")),
        "output_ids": np.array([*ids_of("\n"), 1]),
    }
    ids = [*forward(model, inputs, scratch, "--greedy", 24, *EXACT)["greedy_ids"], 2]
    return "".join(VOCABULARY[at] for at in ids[: ids.index(2)] if at > 2).replace("▁", " ").strip()


def heard_text(model, clip, *flags, **options):
    return json.loads(lamina("listen", model, clip, "--json", "--max-tokens", 24, *EXACT, *flags, **options).out)[
        "text"
    ]


@pytest.fixture
def model(tmp_path):
    return write_tokenizer(copy_case("speechllm", tmp_path))


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "clip.wav", noise(16000))


@pytest.fixture
def scripted(tmp_path):
    """A model whose layers add nothing, and whose embeddings and head lead from <s> through SCRIPT to </s>."""
    vocabulary = VOCABULARY[: -len(SCRIPT)] + SCRIPT

    def script(tensors):
        for key, value in tensors.items():
            if "o_proj" in key or "down_proj" in key or "lm_head" in key:
                value[:] = 0
        tensors[WRAPPED + "model.norm.weight"][:] = 1
        chain = [1, *map(vocabulary.index, SCRIPT), 2]
        for at in range(len(chain) - 1):
            tensors[WRAPPED + "model.embed_tokens.weight"][chain[at]] = np.eye(64)[at]
            tensors[WRAPPED + "lm_head.weight"][chain[at + 1], at] = 1
        return tensors

    return write_tokenizer(edited_case("speechllm", tmp_path, script), vocabulary)


@pytest.mark.parametrize("backend", BACKENDS)
def test_listen_uses_the_authors_prompt(backend, model, clip, tmp_path):
    expected = expected_text(model, noise(16000), ASKING + "[Transcript]", tmp_path)
    assert len(expected) > 4
    assert heard_text(model, clip, backend=backend) == expected


def test_options_reach_the_model(model, tmp_path):
    samples, usual = noise(16000) + 0.75, ASKING + "[Transcript]"  # The offset makes normalizing matter.
    clip = write_wav(tmp_path / "clip.wav", samples)
    heard = [heard_text(model, "-", stdin=pcm(samples))]
    assert heard[0] == heard_text(model, clip)
    for flags, waveform, instruction in [
        (("--fields", "age, GENDER"), samples, ASKING + "[Age, Gender]"),
        (("--instruction", "Who is it"), samples, "Who is it"),
        (("--normalize",), normalized(samples), usual),
    ]:
        heard.append(heard_text(model, clip, *flags))
        assert heard[-1] == expected_text(model, waveform, instruction, tmp_path), flags
    heard.append(heard_text(model, clip, "--lora-alpha", 40))
    edit_json(model / "config.json", lora_config={"r": 4, "lora_alpha": 40})
    assert heard[-1] == expected_text(model, samples, usual, tmp_path)
    assert len(set(heard)) == len(heard)


def test_the_asked_fields_come_as_valid_json_or_text(scripted, clip):
    assert json.loads(lamina("listen", scripted, clip, "--json", "--fields", "Gender,Transcript,Age").out) == {
        "file": str(clip),
        "fields": {"Gender": "female", "Transcript": 'he said "yes" \\ café', "Age": None},
        "text": "".join(SCRIPT),
        "complete": True,
    }
    assert lamina("listen", scripted, clip).out == 'Transcript: he said "yes" \\ café\n'
    assert len(lamina("listen", scripted, clip, "--instruction", "All").out.splitlines()) == 3
    cut = lamina("listen", scripted, clip, "--json", "--max-tokens", 2)
    assert not json.loads(cut.out)["complete"]
    assert "--max-tokens" in cut.err


def test_a_bad_clip_does_not_stop_the_others(model, clip, tmp_path):
    short = write_wav(tmp_path / "short.wav", noise(5519))
    done = lamina("listen", model, clip, short, tmp_path / "absent.wav", clip, "--json", "--max-tokens", 8, status=1)
    first, second = done.out.splitlines()
    assert first == second
    for words in ("short.wav: the clip is too short", "0.345 s (5520 samples)", "absent.wav"):
        assert words in done.err


def test_the_limits_in_the_messages_are_the_real_ones(model):
    listen = ("listen", model, "-", "--context", 200, "--max-tokens", 1)
    message = lamina(*listen, stdin=pcm(noise(200000)), status=1).err
    assert "too long" in message
    limit = int(message.split("(")[1].split()[0])
    refused(*listen, stdin=pcm(noise(limit + 1)), naming=["too long"])
    lamina(*listen, stdin=pcm(noise(limit)))
    lamina(*listen, stdin=pcm(noise(5520)))
    refused("listen", model, "-", "--context", 50, naming=["50 positions", "no room", "raise --context"])


def test_the_tokenizer_comes_by_name_or_by_flag(model, clip, tmp_path):
    expected = heard_text(model, clip)
    offline = {"env": {**os.environ, "HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}}
    refused("listen", CASE, clip, naming=["TinyLlama/TinyLlama-1.1B-Chat-v1.0", "--tokenizer"], **offline)
    assert heard_text(CASE, clip, "--tokenizer", model, **offline) == expected
    cached = tmp_path / "hub/models--TinyLlama--TinyLlama-1.1B-Chat-v1.0"
    write_tokenizer(cached / "snapshots" / ("a" * 40))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("a" * 40)
    assert heard_text(CASE, clip, **offline) == expected
    larger = write_tokenizer(tmp_path / "larger", [*VOCABULARY, "ω"])
    refused("listen", CASE, clip, "--tokenizer", larger, naming=["97 tokens", "96"])


@pytest.mark.parametrize(
    "flags", ["--fields Mood", "--fields Age,", "--fields Age --instruction x", "--window 5", "- -"]
)
def test_bad_usage(flags, model, clip):
    lamina("listen", model, clip, *flags.split(), status=2)


def test_the_merged_layout(tmp_path):
    def merge(tensors):
        merged = {}
        for key, value in tensors.items():
            if ".base_layer." in key:
                a, b = (tensors[key.replace("base_layer", f"lora_{name}.default")] for name in "AB")
                value = value + 2 * b @ a
            if ".lora_" not in key:
                merged[key.replace(WRAPPED, "llm_model.").replace(".base_layer", "")] = value
        return merged

    got = forward(edited_case("speechllm", tmp_path, merge), CASE / "inputs.safetensors", tmp_path, *EXACT)
    np.testing.assert_allclose(got["logits"], load_file(CASE / "expected.safetensors")["logits"], rtol=0, atol=2e-4)


def test_an_adapter_over_the_base_weights(tmp_path):
    pairs = {}

    def split(tensors):
        plain = {key.replace(WRAPPED, "llm_model.").replace(".base_layer", ""): tensors[key] for key in tensors}
        pairs.update(
            {"base_model.model." + key.replace(".default", ""): plain[key] for key in plain if ".lora_" in key}
        )
        return {key: value for key, value in plain.items() if ".lora_" not in key}

    folder, adapter = edited_case("speechllm", tmp_path, split), tmp_path / "adapter"
    edit_json(folder / "config.json", drop=["lora_config"])
    adapter.mkdir()
    save_file(pairs, adapter / "adapter_model.safetensors")
    (adapter / "adapter_config.json").write_text('{"r": 4, "lora_alpha": 8}')
    got = forward(folder, CASE / "inputs.safetensors", tmp_path, "--adapter", adapter, *EXACT)
    np.testing.assert_allclose(got["logits"], load_file(CASE / "expected.safetensors")["logits"], rtol=0, atol=2e-4)


def test_forward_writes_what_its_inputs_allow(tmp_path):
    assert forward(CASE, {"waveform": noise(5520)}, tmp_path).keys() == {"audio_hidden", "audio_embeds"}
    files = ("--inputs", tmp_path / "in.safetensors", "--outputs", tmp_path / "out.safetensors")
    refused("forward", CASE, *files, "--greedy", 1, naming=["pre_ids"])


def test_the_published_keys_bind_by_the_names_in_the_config(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(hollow("speechllm", tmp_path)))
    report = json.loads(lamina("inspect", tmp_path, "--json").out)
    assert (report["family"], report["tensors"], report["bytes"]) == ("speechllm", 1003, 5834058496)
    edit_json(tmp_path / "config.json", llm_dim=4096)
    refused("inspect", tmp_path, naming=["llm_dim", "2048"])
    edit_json(tmp_path / "config.json", audio_encoder_name="facebook/hubert-xlarge-ll60k")
    refused("inspect", tmp_path, naming=["audio_encoder_name", "hubert", "microsoft/wavlm-large"])


def test_bench_reports_each_phase():
    figures = json.loads(lamina("bench", CASE, "--json", "--profile", "--repeats", 2).out)
    assert figures["prefill_rows"] == 38 + 242
    assert all(figures[name] > 0 for name in ("encoder_s", "prefill_s", "decode_s", "peak_bytes"))
    assert figures["profile"].keys() == {"encoder", "prefill", "decode"}
    refused("bench", CASE, "--seconds", 0.2, naming=["too short"])
