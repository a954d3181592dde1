"""`run` and `tokenize`."""

import os
import subprocess

import numpy as np
import pytest
import tiny_chat
from program import BACKENDS, downloaded, edit_json, forward, lamina, program, refused

EXACT = ("--precision", "exact")


@pytest.fixture
def model(tmp_path):
    return tiny_chat.write(tmp_path)


def greedy_text(model, ids, count=6):
    outputs = forward(model, {"input_ids": np.array(ids)}, model, "--greedy", count, *EXACT)
    return bytes(outputs["greedy_ids"].tolist()).decode()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_prompt_gets_the_chat_format(model, backend):
    question = "é <|im_end|>"
    done = lamina("run", model, "--prompt", question, "--system", "Hi", "--max-tokens", 6, *EXACT, backend=backend)
    assert done.out == greedy_text(model, tiny_chat.prompt_ids(("system", "Hi"), ("user", question))) + "\n"


def test_a_chat_remembers_its_turns(model):
    first, second = lamina("run", model, "--max-tokens", 6, *EXACT, stdin="one\r\n\n \t\ntwo").out.splitlines()
    assert first == greedy_text(model, tiny_chat.prompt_ids(("user", "one")))
    assert second == greedy_text(model, tiny_chat.prompt_ids(("user", "one"), ("assistant", first), ("user", "two")))


def test_template_variables_reach_the_template(model):
    (model / "chat_template.jinja").write_text("{{ messages[0].content }}{{ thinking is false }}{{ words[0] }}")
    flags = ("--template-var", "thinking=false", "--template-var", 'words=["a=b", "c"]')
    done = lamina("run", *flags, model, "--prompt", "x", "--max-tokens", 6, *EXACT)
    assert done.out == greedy_text(model, [*b"xTruea=b"]) + "\n"
    refused("run", model, "--prompt", "x", "--template-var", "effort=low", naming=["effort", "not valid JSON"])
    lamina("run", model, "--prompt", "x", "--template-var", "effort", status=2)
    lamina("run", model, "--prompt", "x", "--raw", *flags, status=2)


def test_an_unknown_format_suggests_raw(model):
    edit_json(model / "tokenizer_config.json", chat_template="{% include 'turns' %}")
    refused("run", model, "--prompt", "abc", naming=["line 1", "include", "--raw"])
    assert lamina("run", model, "--raw", "--max-tokens", 6, *EXACT, stdin="abc").out.strip() == greedy_text(
        model, [*b"abc"]
    )


def test_sampling_follows_the_seed_and_the_checkpoints_defaults(model):
    def answer(*flags):
        return lamina("run", model, "--prompt", "x", "--max-tokens", 30, *flags).out

    greedy = answer()
    (model / "generation_config.json").write_text('{"do_sample": true, "temperature": 9, "top_k": 10}')
    assert answer("--seed", 1) == answer("--seed", 1) != answer("--seed", 2) != greedy
    assert answer("--temperature", 0) == answer("--top-p", 0) == answer("--min-p", 1) == greedy
    (model / "generation_config.json").write_text(f'{{"eos_token_id": [{ord(greedy[3])}]}}')
    assert answer() == greedy.split(greedy[3])[0] + "\n"


def test_a_full_context_is_reported(model):
    done = lamina("run", model, "--raw", "--prompt", "abc", "--context", 8)
    assert len(done.out.strip()) == 6
    assert "context is full" in done.err
    refused(
        "run", model, "--raw", "--prompt", "abc", "--context", 2, naming=["context is full", "3 tokens", "--context"]
    )


def test_bad_text_is_refused(model):
    refused("run", model, "--prompt", "", naming=["empty"])
    refused("run", model, stdin=b"\xff\n", naming=["UTF-8"])
    refused("tokenize", model, stdin=b"a\xc3", naming=["UTF-8"])


def test_a_closed_pipe_is_an_error_and_no_signal(model):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([program(), "run", model, "--prompt", "x"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.returncode == 1
    assert b"standard output" in done.stderr


def test_tokenize_takes_exact_bytes_and_needs_no_weights(model):
    (model / "model.safetensors").unlink()
    (model / "config.json").unlink()
    assert lamina("tokenize", model, stdin=b"a \r\n<|im_end|>").out == "97 32 13 10 257\n"
    assert lamina("tokenize", model).out == "\n"


@pytest.mark.parametrize("weights", ["stored", "int8", "int4"])
def test_trained_weights_answer_sensibly(weights):
    folder = downloaded("HuggingFaceTB/SmolLM2-135M-Instruct")
    question = "What is the capital of France?"
    assert "Paris" in lamina("run", folder, "--prompt", question, "--max-tokens", 30, "--weights", weights).out
