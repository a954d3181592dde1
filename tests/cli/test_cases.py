"""Every golden case, on every backend and in both precisions."""

import numpy as np
import pytest
from program import BACKENDS, CASES, forward
from safetensors.numpy import load_file

NAMES = sorted(case.name for case in CASES.iterdir())


def run_case(name, scratch, *flags, **options):
    case = CASES / name
    expected = load_file(case / "expected.safetensors")
    for greedy in {"greedy_ids", "greedy_codes"} & expected.keys():
        flags += ("--greedy", len(expected[greedy]))
    if (case / "adapter").is_dir():
        flags += ("--adapter", case / "adapter")
    return expected, forward(case, case / "inputs.safetensors", scratch, *flags, **options)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_exact(name, backend, tmp_path):
    expected, got = run_case(name, tmp_path, "--precision", "exact", backend=backend)
    for key, want in expected.items():
        assert got[key].shape == want.shape, key
        np.testing.assert_allclose(got[key], want, rtol=0, atol=2e-4, err_msg=key)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", NAMES)
def test_fast(name, backend, tmp_path):
    expected, got = run_case(name, tmp_path, "--precision", "fast", backend=backend)
    for key, want in expected.items():
        assert got[key].shape == want.shape, key
        if want.dtype == np.float32:
            assert np.linalg.norm(got[key] - want) <= 0.05 * np.linalg.norm(want), key
        elif key == "greedy_ids":
            assert got[key][:4].tolist() == want[:4].tolist()


@pytest.mark.parametrize("flags", [("--precision", "exact"), (), ("--weights", "int4")], ids=" ".join)
@pytest.mark.parametrize("name", NAMES)
def test_threads_change_no_bit(name, flags, tmp_path):
    one, five = (run_case(name, tmp_path, "--threads", threads, *flags)[1] for threads in (1, 5))
    for key in one:
        assert one[key].tobytes() == five[key].tobytes(), key


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize("name", ["qwen3", "mistral", "chatglm-gptq4", "moshi", "maya3", "speechllm", "wavlm-base"])
def test_an_int8_cache_changes_little(name, backend, tmp_path):
    expected, got = run_case(name, tmp_path, "--precision", "exact", "--cache", "int8", backend=backend)
    floats = [key for key, want in expected.items() if want.dtype == np.float32]
    assert (
        1e-4 < max(np.linalg.norm(got[key] - expected[key]) / np.linalg.norm(expected[key]) for key in floats) <= 0.05
    )
