"""`run` with stop strings, JSON and drafts."""

import json
import re

import jsonschema
import pytest
import tiny_chat
from program import BACKENDS, edit_json, lamina, refused

EXACT = ("--precision", "exact")
SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "maxLength": 6}, "mark": {"enum": ["a .", "b ,"]}},
    "required": ["word", "mark"],
    "additionalProperties": False,
}


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    return tiny_chat.write(tmp_path / "model")


def answer(model, *flags, **options):
    return lamina("run", model, "--prompt", "Hi", *EXACT, *flags, **options)


def test_a_stop_string_is_not_printed(model):
    whole = answer(model, "--max-tokens", 30).out
    stop = whole[10:13]
    assert answer(model, "--stop", "never", "--stop", stop).out == whole[: whole.index(stop)] + "\n"


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_answer_keeps_to_a_schema(model, tmp_path, backend):
    (tmp_path / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8-sig")
    edit_json(model / "tokenizer_config.json", clean_up_tokenization_spaces=True)
    done = answer(model, "--json-schema", tmp_path / "schema.json", "--temperature", 1, "--seed", 1, backend=backend)
    jsonschema.validate(json.loads(done.out), SCHEMA)
    assert "cut" not in done.err


def test_json_that_is_cut_says_so(model):
    done = answer(model, "--json", "--max-tokens", 2)
    assert "cut before the end of its JSON" in done.err


def test_a_schema_is_refused_by_its_keyword(model, tmp_path):
    (tmp_path / "schema.json").write_text('{"type": "string", "pattern": "a+"}')
    refused(
        "run", model, "--prompt", "Hi", "--json-schema", tmp_path / "schema.json", naming=["schema.json", "pattern"]
    )
    refused("run", model, "--prompt", "Hi", "--json-schema", tmp_path / "absent.json", naming=["absent.json"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_draft_model_changes_no_answer(model, backend):
    flags = ("run", model, "--max-tokens", 70, *EXACT)
    drafted = lamina(*flags, "--draft", model, stdin="one\ntwo\n", backend=backend)
    assert drafted.out == lamina(*flags, stdin="one\ntwo\n").out
    assert len(re.findall(r"^([1-9]\d*) of \1 drafted tokens were right", drafted.err, re.M)) == 2


def test_ngram_drafts_change_no_answer(model):
    drafted = answer(model, "--max-tokens", 300, "--draft-ngrams")
    assert drafted.out == answer(model, "--max-tokens", 300).out
    assert "drafted tokens" in drafted.err and " of 0 drafted" not in drafted.err


def test_a_draft_model_needs_the_same_tokenizer(model, tmp_path):
    (tmp_path / "other").mkdir()
    other = tiny_chat.write(tmp_path / "other")
    tokenizer = json.loads((other / "tokenizer.json").read_text())
    tokenizer["model"]["vocab"] |= {"a": ord("b"), "b": ord("a")}
    (other / "tokenizer.json").write_text(json.dumps(tokenizer))
    refused("run", model, "--prompt", "Hi", "--draft", other, naming=[other, "tokenizer", "97"])
    lamina("run", model, "--draft", model, "--draft-ngrams", status=2)
