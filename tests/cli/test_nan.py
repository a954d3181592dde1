"""NaN never passes as an answer, and `forward --trace` finds where it starts."""

import numpy as np
import pytest
import tiny_chat
from poison import ADVICE, each_kind_of_weight, poison
from program import BACKENDS, lamina, refused
from safetensors.numpy import load_file, save_file

UP = "model.layers.0.mlp.up_proj"


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model").mkdir()
    return tiny_chat.write(tmp_path / "model")


@pytest.mark.parametrize("precision", ["fast", "exact"])
def test_any_weight_fails_an_answer(model, precision):
    for key in each_kind_of_weight(model, leaving_out="embed_tokens"):
        done = lamina("run", model, "--prompt", "x", "--max-tokens", 3, "--precision", precision, status=1)
        assert all(word in done.err for word in ADVICE) and done.out == "", key


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("sampling", [(), ("--temperature", 1), ("--json",)])
def test_one_bad_logit_is_not_passed_over(model, backend, sampling):
    poison(model, "lm_head.weight")
    refused("run", model, "--prompt", "x", "--max-tokens", 3, *sampling, naming=ADVICE, backend=backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_answer_stops_where_nan_starts(model, backend):
    flags = ("--raw", "--prompt", "1", "--max-tokens", 8, "--precision", "exact")
    clean = lamina("run", model, *flags).out
    poison(model, "model.embed_tokens.weight", 32 * ord(clean[3]))
    done = lamina("run", model, *flags, status=1, backend=backend)
    assert done.out == clean[: clean.index(clean[3]) + 1]
    assert all(word in done.err for word in ADVICE)


def test_a_trace_names_the_first_bad_layer(model, tmp_path):
    poison(model, UP + ".weight")
    inputs, outputs, trace = (tmp_path / name for name in ("in", "out", "trace"))
    save_file({"input_ids": np.array([1, 2, 3])}, inputs)
    command = ("forward", model, "--inputs", inputs, "--outputs", outputs)
    refused(*command, "--greedy", 2, naming=ADVICE)
    refused(*command, "--greedy", 2, "--trace", trace, naming=[f"not finite is {UP}\n"])
    assert np.isnan(load_file(trace)[UP]).any() and not outputs.exists()
    assert "logits holds a NaN" in lamina(*command).err
    assert f"not finite is {UP}\n" in lamina(*command, "--trace", trace).err
    assert np.isnan(load_file(outputs)["logits"]).all()
