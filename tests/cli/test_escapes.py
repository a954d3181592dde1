"""Other people's text cannot drive a terminal."""

import json

import numpy as np
import pytest
import tiny_chat
from program import edit_json, lamina
from running import shown_on_terminal
from safetensors.numpy import load_file, save_file

NASTY = "\x1b]0;title\x07\x9b2J\rover"
HARMLESS = r"\x1b]0;title\x07\xc2\x9b2J\x0dover"


@pytest.fixture
def model(tmp_path):
    return tiny_chat.write(tmp_path)


def assert_harmless(text):
    assert HARMLESS in text
    assert not set(text) & set("\x1b\x07\x9b\r")


def test_keys(model):
    weights = {key: np.array(value) for key, value in load_file(model / "model.safetensors").items()}
    save_file(weights | {NASTY: np.zeros(1, np.float32)}, model / "model.safetensors")
    assert_harmless(lamina("inspect", model, status=1).err)
    assert json.loads(lamina("inspect", model, "--json", status=1).out)["unused"] == [NASTY]
    assert "\x9b" not in shown_on_terminal("inspect", model, "--json", status=1)
    save_file({NASTY: np.ones(1, np.float32)}, model / "other")
    assert_harmless(lamina("diff", model / "model.safetensors", model / "other", status=1).out)


def test_names_arguments_and_configs(model):
    assert_harmless(lamina("inspect", model / NASTY, status=1).err)
    assert_harmless(lamina("run", model, NASTY, status=2).err)
    assert_harmless(lamina("run", model, "--template-var", NASTY, status=2).err)
    (model / "chat_template.jinja").write_text("{{ raise_exception(messages[0].content) }}")
    assert_harmless(lamina("run", model, "--prompt", NASTY, status=1).err)
    edit_json(model / "config.json", model_type=NASTY)
    assert not set(lamina("inspect", model, status=1).err) & set("\x1b\x07\x9b\r")


def test_a_models_text_is_exact_in_a_pipe_and_harmless_on_a_terminal(model):
    weights = {key: np.array(value) for key, value in load_file(model / "model.safetensors").items()}
    head = weights["lm_head.weight"]
    head[[0x1B, 0x07]], head[ord("a") :] = [head[ord("a")], -head[ord("a")]], 0  # One of the two always leads.
    save_file(weights, model / "model.safetensors")
    command = ("run", model, "--prompt", "x", "--max-tokens", 40)
    exact = lamina(*command).stdout[:-1]
    assert len(exact) == 40 and set(exact) == {0x1B, 0x07}
    assert shown_on_terminal(*command).split("\n")[0] == "".join(f"\\x{byte:02x}" for byte in exact)
