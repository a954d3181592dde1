"""Mimi against transformers on real speech, and Mimi and Moshi against their reference scripts at other sizes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from program import FIXTURES, downloaded, forward
from safetensors.numpy import load_file, save_file

sys.path.insert(0, str(FIXTURES / "scripts"))
import mimi  # noqa: E402

CLIPS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
FRAME = 1920
EXACT = ("--precision", "exact")


def speech(frames):
    """Whole frames, as transformers pads a last part differently."""
    if not CLIPS:
        pytest.skip("pocketsphinx-testdata is not installed")
    samples = np.concatenate([soundfile.read(clip)[0] for clip in CLIPS])
    return np.interp(np.arange(frames * FRAME) * 16 / 24, np.arange(len(samples)), samples).astype(np.float32)


def trained(_scratch):
    return downloaded("kyutai/mimi")


def published_size(scratch):
    config = json.loads(Path(shutil.copy(FIXTURES / "published/mimi.config.json", scratch / "config.json")).read_text())
    torch.manual_seed(0)
    weights = {key: value.float().numpy() for key, value in mimi.random_weights(config, torch.float32).items()}
    save_file({key: np.ascontiguousarray(value) for key, value in weights.items()}, scratch / "model.safetensors")
    return scratch


@pytest.mark.parametrize(("make", "gain"), [(trained, 1), (published_size, 6)])
def test_codes_and_waveform(make, gain, tmp_path):
    """150 frames pass the window of 125. A near tie may go either way, and changes the rest of its frame.

    The random codebooks are fitted to noise six times as loud as the speech, which would reach few of their entries.
    """
    folder, waveform = make(tmp_path), gain * speech(150)
    model = transformers.MimiModel.from_pretrained(folder)
    with torch.no_grad():
        codes = model.encode(torch.from_numpy(waveform)[None, None]).audio_codes
        decoded = model.decode(codes).audio_values[0, 0].numpy()
    inputs = {"waveform": waveform, "codes": codes[0].contiguous().numpy()}
    exact, fast = (forward(folder, inputs, tmp_path, *flags) for flags in (EXACT, ()))
    for name, got in (("exact", exact), ("fast", fast)):
        error = np.abs(got["decoded_waveform"] - decoded).max()
        same = (got["encoded_codes"] == inputs["codes"]).mean()
        print(f"{name}: {same:.2%} of the codes, samples within {error:.1e} of values up to {np.abs(decoded).max():.2}")
    assert len(np.unique(inputs["codes"][0])) > 20
    assert (exact["encoded_codes"] == inputs["codes"]).all(0).mean() >= 0.98
    np.testing.assert_allclose(exact["decoded_waveform"], decoded, rtol=0, atol=2e-4)
    assert np.linalg.norm(fast["decoded_waveform"] - decoded) < 0.01 * np.linalg.norm(decoded)


def test_each_narrower_weight_format_costs_more(tmp_path):
    folder, inputs = trained(tmp_path), {"waveform": speech(150)}
    inputs["codes"] = forward(folder, inputs, tmp_path)["encoded_codes"]
    stored = forward(folder, {"codes": inputs["codes"]}, tmp_path)["decoded_waveform"]
    decibels = []
    for weights in ("bf16", "int8", "int4"):
        got = forward(folder, inputs, tmp_path, "--weights", weights)
        decibels.append(20 * np.log10(np.linalg.norm(stored) / np.linalg.norm(got["decoded_waveform"] - stored)))
        same = (got["encoded_codes"] == inputs["codes"])[:8].mean()
        print(f"{weights}: {same:.0%} of the first 8 codebooks, {decibels[-1]:.0f} dB")
    assert decibels[0] > decibels[1] > decibels[2] > 10


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        ("mimi", "--set upsampling_ratios=[3,2,5] num_residual_layers=3 num_filters=5 hidden_size=30 "
         "num_attention_heads=3 num_semantic_quantizers=2 kernel_size=4"),
        ("mimi", "--dtype bfloat16 --frames 40 --set codebook_dim=32 num_quantizers=3 sliding_window=1 compress=3"),
        ("moshi", "--set num_codebooks=3 hidden_size=36 num_attention_heads=3 depth_decoder_config.ffn_dim=50"),
        ("moshi", "--seed 2 --dtype bfloat16 --frames 40 --set num_codebooks=10 sliding_window=2"),
        ("moshi", "--seed 3 --set num_codebooks=1"),
    ],
)  # fmt: skip
def test_other_sizes(script, arguments, tmp_path):
    case = tmp_path / "case"
    subprocess.run([sys.executable, "-B", FIXTURES / f"scripts/{script}.py", case, *arguments.split()], check=True)
    got = forward(case, case / "inputs.safetensors", tmp_path, *EXACT)
    for key, want in load_file(case / "expected.safetensors").items():
        np.testing.assert_allclose(got[key], want, rtol=0, atol=2e-4, err_msg=key)
