"""`lamina embed`, on the tiny BERT and on a trained one."""

import json

import numpy as np
import pytest
import sentence_model
from poison import ADVICE, each_kind_of_weight
from program import BACKENDS, CASES, downloaded, edit_json, forward, lamina, needs, refused
from sentence_model import ids_of

EXACT = ("--precision", "exact")
LINES = ["hello there", "", "a" * 90 + " " + "b" * 95 + " " + "c" * 99, "one more"] * 2


@pytest.fixture(autouse=True)
def components():
    needs("LAMINA_TEXT")


@pytest.fixture
def model(tmp_path):
    return sentence_model.write(tmp_path)


def embed(model, text, *flags, **options):
    return np.array(
        [json.loads(line) for line in lamina("embed", model, *EXACT, *flags, stdin=text, **options).out.splitlines()]
    )


def hidden(ids, scratch):
    return forward(CASES / "bert", {"input_ids": np.array(ids)}, scratch, *EXACT)["hidden"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_line_gets_the_unit_mean_of_its_own_rows(model, backend, tmp_path):
    means = np.array([hidden(ids_of(line), tmp_path).mean(0) for line in LINES])
    expected = means / np.linalg.norm(means, axis=1, keepdims=True)
    np.testing.assert_allclose(embed(model, "\n".join(LINES), backend=backend), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "reduce"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda rows: rows[0]),
        ({"pooling_mode": "lasttoken"}, lambda rows: rows[-1]),
        ({"pooling_mode": ["max"]}, lambda rows: rows.max(0)),
    ],
    ids=["cls", "last", "max"],
)
def test_the_folder_says_how_to_pool_and_a_quantised_copy_keeps_that(pooling, reduce, tmp_path):
    model = sentence_model.write(tmp_path, pooling, ("Transformer", "Pooling"))
    np.testing.assert_allclose(embed(model, "hi you")[0], reduce(hidden(ids_of("hi you"), tmp_path)), atol=1e-5)
    lamina("quantize", model, "--weights", "int8", "-o", tmp_path / "saved")
    assert (embed(tmp_path / "saved", "hi you") == embed(model, "hi you", "--weights", "int8")).all()


def test_a_plain_encoder_gives_the_mean_and_says_so(model, tmp_path):
    (model / "modules.json").unlink()
    assert "no modules.json" in lamina("embed", model, stdin="hi").err
    np.testing.assert_allclose(embed(model, "hi")[0], hidden(ids_of("hi"), tmp_path).mean(0), atol=1e-5)


def test_a_long_line_loses_its_end_with_a_notice(model):
    short = embed(model, "ok\nabc de")
    (model / "sentence_bert_config.json").write_text('{"max_seq_length": 7}')
    assert "text 2 has 10 tokens, and is cut to 7" in lamina("embed", model, stdin="ok\nabc def gh").err
    assert (embed(model, "ok\nabc def gh") == short).all()
    assert lamina("embed", model, "--context", 10, stdin="abc def gh").err == ""
    assert "at most 300 positions" in lamina("embed", model, "--context", 301, stdin="abc").err
    refused("embed", model, "--context", 2, naming=["2 tokens", "3 to 300"])


def test_any_weight_fails_an_embedding(model):
    for key in each_kind_of_weight(model, leaving_out="_embeddings|pooler|position_ids"):
        done = lamina("embed", model, stdin="hi", status=1)
        assert all(word in done.err for word in ADVICE) and done.out == "", key


def test_a_default_prompt_goes_before_each_line(model):
    prompted = embed(model, "query: hi")
    settings = {"prompts": {"q": "query: "}, "default_prompt_name": "q"}
    (model / "config_sentence_transformers.json").write_text(json.dumps(settings))
    assert (embed(model, "hi") == prompted).all()
    edit_json(model / "1_Pooling/config.json", include_prompt=False)
    refused("embed", model, naming=["include_prompt"])


def test_lines_are_the_same_however_they_were_saved(model):
    clean = embed(model, "one\n\nTWÖ\n")
    assert clean.shape == (3, 32) and lamina("embed", model).stdout == b""
    for encoding in ("utf-8-sig", "utf-16"):
        assert (embed(model, "one\r\n\r\ntwo".encode(encoding)) == clean).all()
    assert (embed(model, "a [SEP] b") == embed(model, "a [ sep ] b")).all()
    refused("embed", model, stdin=b"caf\xe9", naming=["standard input", "UTF-8"])


@pytest.mark.parametrize(
    ("arguments", "naming"),
    [
        ({"modules": ("Transformer", "Pooling", "Dense")}, ["modules.json", "Dense"]),
        ({"modules": ("Transformer",)}, ["modules.json", "Pooling"]),
        ({"pooling": {"pooling_mode_weightedmean_tokens": True}}, ["pooling_mode_weightedmean_tokens"]),
        ({"pooling": {"pooling_mode": ["mean", "max"]}}, ["pooling_mode", "one mode"]),
        ({"pooling": {"pooling_mode": "median"}}, ["pooling_mode", "median"]),
    ],
)
def test_a_module_that_is_not_implemented_is_refused(arguments, naming, tmp_path):
    refused("embed", sentence_model.write(tmp_path, **arguments), stdin="hi", naming=naming)


def test_other_models_are_refused(model):
    refused("embed", CASES / "qwen3", naming=["qwen3 is not a text encoder", "bert"])
    edit_json(model / "config.json", position_embedding_type="relative_key")
    refused("embed", model, naming=["position_embedding_type"])


def test_the_first_names_of_the_keys_load_beside_a_head(model):
    expected, path = embed(model, "hi"), model / "model.safetensors"
    data = path.read_bytes()
    size = int.from_bytes(data[:8], "little")
    header = {}
    for key, entry in json.loads(data[8 : 8 + size]).items():
        old = key.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta")
        header[key if key == "__metadata__" else f"bert.{old}".replace("bert.pooler", "cls")] = entry
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data[8 + size :])
    assert (embed(model, "hi") == expected).all()


def test_a_trained_model_gives_the_vectors_of_sentence_transformers():
    vector = embed(downloaded("sentence-transformers/all-MiniLM-L6-v2"), "Hello world")[0]
    np.testing.assert_allclose(vector[:4], [-0.034477, 0.031023, 0.006735, 0.026109], atol=1e-5)


def test_the_folder_may_ask_for_lower_case(model):
    (model / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer", "do_lower_case": false}')
    lower = embed(model, "one two")
    assert (embed(model, "ONE Two") != lower).any()
    (model / "sentence_bert_config.json").write_text('{"do_lower_case": true}')
    assert (embed(model, "ONE Two") == lower).all()


def test_spaces_after_the_tokens_of_a_vocabulary_change_nothing(model):
    clean = embed(model, "one two")
    (model / "vocab.txt").write_text((model / "vocab.txt").read_text().replace("\n", " \t\r\n"))
    assert (embed(model, "one two") == clean).all()
