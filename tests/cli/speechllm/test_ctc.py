"""WavLM and wav2vec 2.0 through `listen`, `forward` and `bench`."""

import itertools
import json
import string
from pathlib import Path

import numpy as np
import pytest
from program import BACKENDS, CASES, copy_case, downloaded, edit_json, forward, lamina, refused
from safetensors.numpy import load_file, save_file
from speech_files import edited_case, noise, normalized, write_wav

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", "'", *string.ascii_uppercase]
EXACT = ("--precision", "exact")
LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")
# What transformers hears in those clips with facebook/wav2vec2-base-960h.
TRANSCRIPTS = [
    "AND MISTER JOHN DASHWOOD HAD THEN LEISURE TO CONSIDER HOW MUCH THERE "
    "MIGHT BE PRUDENTLY IN HIS POWER TO DO FOR THEM",
    "HE WAS NOT AN ILL DISPOSED YOUNG MAN",
    "UNLESS TO BE RATHER COLD HEARTED AND RATHER SELFISH IS TO BE ILL DISPOSED",
    "HAD HE MARRIED A MORE AMIABLE WOMAN HE MIGHT HAVE BEEN MADE STILL MORE RESPECTABLE THAN HE WAS",
    "HE MIGHT EVEN HAVE BEEN MADE AMIABLE HIMSELF",
]


def with_vocabulary(folder):
    (folder / "vocab.json").write_text(json.dumps({letter: at for at, letter in enumerate(LETTERS)}))
    return folder


def greedy_text(model, samples, scratch, blank=0):
    ids = forward(model, {"waveform": samples}, scratch, *EXACT)["logits"].argmax(1)
    return "".join(LETTERS[at] for at, _ in itertools.groupby(ids) if at != blank).replace("|", " ").strip()


@pytest.fixture
def model(tmp_path):
    return with_vocabulary(copy_case("wav2vec2-ctc", tmp_path))


@pytest.fixture
def clip(tmp_path):
    return write_wav(tmp_path / "clip.wav", noise(20000))


@pytest.mark.parametrize("backend", BACKENDS)
def test_listen_decodes_greedily(backend, model, clip, tmp_path):
    expected = greedy_text(model, normalized(noise(20000)), tmp_path)
    assert len(expected) > 10
    assert lamina("listen", model, clip, *EXACT, backend=backend).out == expected + "\n"


def test_the_folder_chooses_the_rate_the_blank_and_the_case(model, tmp_path):
    (model / "preprocessor_config.json").write_text('{"sampling_rate": 8000}')
    (model / "tokenizer_config.json").write_text('{"do_lower_case": true, "pad_token": "D"}')
    clip = write_wav(tmp_path / "clip.wav", noise(20000), rate=8000)
    expected = greedy_text(model, normalized(noise(20000)), tmp_path, blank=9).lower()
    assert json.loads(lamina("listen", model, clip, "--json", *EXACT).out) == {"file": str(clip), "text": expected}


@pytest.mark.parametrize("name", ["preprocessor_config.json", "processor_config.json"])
def test_the_folder_can_turn_normalizing_off(name, model, tmp_path):
    settings = {"do_normalize": False}
    (model / name).write_text(json.dumps(settings if name.startswith("pre") else {"feature_extractor": settings}))
    if name == "processor_config.json":  # It wins over the older file.
        (model / "preprocessor_config.json").write_text('{"do_normalize": true}')
    faint = np.round(noise(20000) * 32) / 32768  # The first norm would hide the scale of a louder clip.
    expected = greedy_text(model, faint, tmp_path)
    assert expected != greedy_text(model, normalized(faint), tmp_path)
    assert lamina("listen", model, write_wav(tmp_path / "faint.wav", faint), *EXACT).out == expected + "\n"


def test_each_file_gets_a_line_or_a_message(model, clip, tmp_path):
    cut = write_wav(tmp_path / "cut.wav", noise(90000))
    cut.write_bytes(cut.read_bytes()[:90000])
    short = write_wav(tmp_path / "short.wav", noise(399))
    done = lamina("listen", model, clip, cut, short, "-", clip, "--window", 1, stdin=b"", status=1)
    assert done.out == 2 * f"{clip}: {lamina('listen', model, clip, '--window', 1).out}"
    for words in (
        "cut.wav: cut off",
        "short.wav: the clip has 399",
        "at least 400",
        "standard input: the audio is empty",
    ):
        assert words in done.err


def test_wavlm_under_a_head(clip, tmp_path):
    case = CASES / "wavlm-base"
    head = np.random.default_rng(0).normal(size=(32, 48)).astype(np.float32) / 7
    hidden = load_file(case / "expected.safetensors")["hidden"]
    for name in ("lm_head", "classifier"):
        added = {f"{name}.weight": head, f"{name}.bias": head[:, 0].copy()}
        folder = edited_case(
            "wavlm-base", tmp_path / name, lambda old, added=added: {f"wavlm.{key}": old[key] for key in old} | added
        )
        got = forward(with_vocabulary(folder), case / "inputs.safetensors", tmp_path, *EXACT)
        if name == "classifier":
            np.testing.assert_allclose(got["hidden"], hidden, rtol=0, atol=2e-4)
            refused("listen", folder, clip, naming=["no CTC head"])
        else:
            np.testing.assert_allclose(got["logits"], hidden @ head.T + head[:, 0], rtol=0, atol=2e-4)
            assert lamina("listen", folder, clip, *EXACT).out.strip() == greedy_text(
                folder, normalized(noise(20000)), tmp_path
            )


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("conv_stride", [5, 2]),
        ("conv_stride", [1000] * 7),
        ("conv_kernel", [0] * 7),
        ("conv_dim", []),
        ("feat_extract_norm", "batch"),
        ("hidden_act", "mish"),
        ("num_attention_heads", 5),
        ("num_conv_pos_embedding_groups", 7),
        ("num_buckets", 3),
        ("max_bucket_distance", 8),
        ("add_adapter", True),
    ],
)
def test_a_bad_config_is_refused_by_field(field, value, tmp_path):
    folder = copy_case("wavlm-base", tmp_path)
    edit_json(folder / "config.json", **{field: value})
    refused("inspect", folder, naming=["config.json", field])


def test_what_listen_cannot_use_is_named(model, clip):
    refused("listen", CASES / "wav2vec2-ctc", clip, naming=["vocab.json"])
    lamina("listen", model, clip, "--fields", "Age", status=2)
    (model / "vocab.json").write_text('{"eng": {"a": 1}}')
    refused("listen", model, clip, naming=["vocab.json", "eng"])


def test_memory_is_linear_in_the_clip():
    """The scores of two minutes would take 432 MB."""
    command = ("bench", CASES / "wavlm-base", "--json", "--repeats", 1, "--threads", 2, "--seconds")
    short, long = (json.loads(lamina(*command, seconds).out)["peak_bytes"] for seconds in (1, 120))
    assert long - short < 100e6


def test_trained_weights_hear_what_transformers_does(tmp_path):
    clips = sorted(LIBRIVOX.glob("*.wav"))
    if not clips:
        pytest.skip("pocketsphinx-testdata is not installed")
    lines = lamina("listen", downloaded("facebook/wav2vec2-base-960h"), *clips, "--json").out.splitlines()
    assert [json.loads(line)["text"] for line in lines] == TRANSCRIPTS


def test_an_adapter_alone_listens_through_its_base(model, tmp_path):
    adapter, clip = tmp_path / "adapter", tmp_path / "clip.wav"
    adapter.mkdir()
    write_wav(clip, noise(6000))
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 2, "base_model_name_or_path": str(model)}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    width = json.loads((model / "config.json").read_text())["hidden_size"]
    pair = np.random.default_rng(0).normal(0, 1, (2, 2, width)).astype(np.float32)
    module = "base_model.model.wav2vec2.encoder.layers.0.attention.out_proj"
    tensors = {f"{module}.lora_A.weight": pair[0], f"{module}.lora_B.weight": pair[1].T.copy()}
    save_file(tensors, adapter / "adapter_model.safetensors")
    adapted = lamina("listen", model, clip, "--adapter", adapter).out
    assert lamina("listen", adapter, clip).out == adapted != lamina("listen", model, clip).out
