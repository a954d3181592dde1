"""The example programs and the microbenchmarks."""

import json
import subprocess

import numpy as np
import pytest
import tiny_chat
from program import BIN, CASES, downloaded, forward, lamina, needs
from safetensors.numpy import load_file


def output_of(name, *args, stdin=""):
    done = subprocess.run([BIN / name, *args], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def chat_model(tmp_path):
    needs("LAMINA_TEXT")
    (tmp_path / "generation_config.json").write_text('{"max_new_tokens": 8}')
    return tiny_chat.write(tmp_path)


def test_the_chat_example_answers_as_the_program_does(chat_model):
    answer = output_of("example_chat", chat_model, "Hi")
    assert len(answer) == 8
    assert answer + "\n" == lamina("run", chat_model, "--prompt", "Hi").out


def test_a_family_of_ones_own_chats(chat_model):
    expected = lamina("run", chat_model, stdin="one\ntwo\n").out
    sizes = {"vocab": 258, "dim": 32, "inner": 32, "heads": 2, "depth": 1, "block_size": 128}
    (chat_model / "config.json").write_text(json.dumps({"model_type": "nano", **sizes}))
    assert output_of("example_own_family", chat_model, stdin="one\ntwo\n") == expected


def test_gpt2_continues_as_transformers_does():
    needs("LAMINA_TEXT")
    answer = output_of("example_gpt2", downloaded("openai-community/gpt2"), "The Eiffel Tower is")
    # From transformers 5.27 in float32, greedy.
    assert (
        answer == " a landmark in the city of London,"
        " and is the tallest building in the world. It is also the tallest building in\n"
    )


def test_swapped_blocks_change_the_keys():
    listing = output_of("example_swapped_block")
    llama, listener = listing.split("tokens from text: 4\n")
    assert "model.layers.0.input_layernorm.bias [64]" in llama
    assert "gate_proj" not in llama
    assert "q_norm" in listener
    assert "feature_extractor" in listener
    assert "rel_attn_embed" not in listener
    assert listener.endswith("logits from speech: 100\n")


def test_the_counting_backend_sees_every_weight():
    tensors = load_file(CASES / "llama-peft/model.safetensors")
    weights = sum(value.size for key, value in tensors.items() if value.ndim == 2 and "embed" not in key)
    assert f" {weights} multiply-adds" in output_of("example_counting_backend", CASES / "llama-peft")


def test_a_merged_checkpoint_needs_no_adapter(tmp_path):
    case = CASES / "llama-peft"
    output_of("example_merge_adapter", case, case / "adapter", tmp_path / "merged")
    logits = forward(tmp_path / "merged", case / "inputs.safetensors", tmp_path, "--precision", "exact")["logits"]
    np.testing.assert_allclose(logits, load_file(case / "expected.safetensors")["logits"], rtol=0, atol=2e-4)


def test_the_audio_callback_allocates_nothing():
    report = output_of("example_audio_callback", CASES / "mimi")
    assert report.startswith("0 allocations")
    assert float(report.split()[-1]) > 0


@pytest.mark.parametrize(
    ("program", "pattern", "count"),
    [
        ("example_custom_op", "rows:8", 1),
        ("bench_layers", "(ResidualBlock.*bf16|GPTQLinear.*/4bit|SplitRvq.*)/rows:1/", 3),
        ("bench_layers", "(/Attention/maya3.*int4|CrossAttention.*|GatedBias.*|Seanet.*streamed.*)/rows:8/", 4),
    ],
)
def test_microbenchmarks_report_rates_and_shares(program, pattern, count):
    needs("LAMINA_BENCHMARKS")
    results = json.loads(output_of(program, f"--benchmark_filter={pattern}", "--benchmark_format=json"))["benchmarks"]
    assert len(results) == count
    for result in results:
        assert min(result[name] for name in ("GB/s", "GFLOP/s", "of_bandwidth", "of_fma_peak")) > 0
