"""Kinds of RoPE, windows by layer and generation_config.json, against what transformers gives."""

import json

import numpy as np
import pytest
import tiny_chat
from program import BACKENDS, FIXTURES, copy_case, edit_json, forward, lamina, refused
from safetensors.numpy import load_file

MODELS = json.loads((FIXTURES / "configs/models.json").read_text())
BANS = json.loads((FIXTURES / "configs/bans.json").read_text())
LOGITS = load_file(FIXTURES / "configs/logits.safetensors")
EXACT = ("--precision", "exact")


def model_of(name, scratch):
    model = copy_case(MODELS[name]["base"], scratch)
    edit_json(model / "config.json", **MODELS[name]["fields"])
    return model


def chat_model(folder, **generation):
    (tiny_chat.write(folder) / "generation_config.json").write_text(json.dumps(generation))
    return folder


def two_turns(model, *flags, **options):
    return lamina("run", model, "--max-tokens", 24, *EXACT, *flags, stdin="one\ntwo\n", **options)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_a_config_gives_transformers_logits(name, backend, tmp_path):
    model, want = model_of(name, tmp_path), LOGITS[name]
    arguments = (model, model / "inputs.safetensors", tmp_path, "--greedy", 8)
    exact = forward(*arguments, *EXACT, backend=backend)
    np.testing.assert_allclose(exact["logits"][-1], want, rtol=0, atol=2e-4)
    assert exact["greedy_ids"].tolist() == MODELS[name]["greedy_ids"]
    fast = forward(*arguments, backend=backend)
    assert np.linalg.norm(fast["logits"][-1] - want) <= 0.05 * np.linalg.norm(want)


@pytest.mark.parametrize("flags", [(), ("--context", 100)])
def test_dynamic_rope_is_refused_past_its_positions(flags, tmp_path):
    model = model_of("dynamic", tmp_path)
    files = ("--inputs", model / "inputs.safetensors", "--outputs", tmp_path / "out.safetensors")
    refused("forward", model, *files, "--greedy", 9, *flags, naming=["dynamic", "max_position_embeddings", 31])


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_answer_stops_where_dynamic_rope_would_change(backend, tmp_path):
    model = tiny_chat.write(tmp_path)
    edit_json(model / "config.json", rope_scaling={"type": "dynamic", "factor": 2}, max_position_embeddings=8)
    command = ("run", model, "--raw", "--prompt", "abc")
    within = lamina(*command, backend=backend)
    past = lamina(*command, "--context", 20, status=1, backend=backend)
    assert past.out.strip() == within.out.strip() != ""
    assert "max_position_embeddings, which is 8" in past.err


def test_a_context_that_takes_the_long_factors_says_so(tmp_path):
    model = tiny_chat.write(tmp_path)
    rope = {"type": "longrope", "short_factor": [1] * 8, "long_factor": [2] * 8}
    edit_json(
        model / "config.json", rope_scaling=rope, original_max_position_embeddings=64, max_position_embeddings=256
    )
    command = ("run", model, "--prompt", "x", "--max-tokens", 1, "--context")
    assert "long factors" in lamina(*command, 65).err
    assert "long factors" not in lamina(*command, 64).err


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", BANS)
def test_a_chat_follows_the_bans_as_transformers_does(name, backend, tmp_path):
    done = two_turns(chat_model(tmp_path, **BANS[name]["fields"]), backend=backend)
    assert done.out.splitlines() == BANS[name]["answers"]
    assert "not applied" not in done.err


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("cuts", [{"top_k": 0}, {"top_k": 50}, {"top_k": 0, "top_p": 0.99}], ids=str)
def test_sampling_draws_no_banned_id(cuts, backend, tmp_path):
    banned = sorted(set(range(258)) - set(b"abc"))
    model = chat_model(tmp_path, do_sample=True, temperature=100, suppress_tokens=banned, **cuts)
    assert set(two_turns(model, "--seed", 1, backend=backend).out) == set("abc\n")


def test_config_json_stands_in_for_a_missing_generation_config(tmp_path):
    model, case = tiny_chat.write(tmp_path), BANS["suppress_tokens"]
    edit_json(model / "config.json", **case["fields"])
    assert two_turns(model).out.splitlines() == case["answers"]
    (model / "generation_config.json").write_text("{}")
    assert two_turns(model).out.splitlines() == BANS["none"]["answers"]


def test_a_field_that_is_not_applied_gives_a_notice(tmp_path):
    done = two_turns(chat_model(tmp_path, num_beams=4))
    assert done.err.count("generation_config.json: num_beams is not applied") == 1
    assert done.out.splitlines() == BANS["none"]["answers"]
