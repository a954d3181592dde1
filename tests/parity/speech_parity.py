"""wav2vec 2.0 on trained weights, and WavLM at its published sizes on random ones, against transformers."""

import difflib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from huggingface_hub import snapshot_download
from program import FIXTURES, forward, lamina
from safetensors.numpy import load_file

CLIPS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
LARGE |= {"feat_extract_norm": "layer", "do_stable_layer_norm": True}

pytestmark = pytest.mark.skipif(not CLIPS, reason="pocketsphinx-testdata is not installed")


def samples_of(*clips):
    return np.concatenate([soundfile.read(clip, dtype="float32")[0] for clip in clips])


def transcripts(folder, clips, *flags):
    return [json.loads(line)["text"] for line in lamina("listen", folder, *clips, "--json", *flags).out.splitlines()]


def differing_words(got, expected):
    changes = difflib.SequenceMatcher(None, got.split(), expected.split(), autojunk=False).get_opcodes()
    return sum(max(a1 - a0, b1 - b0) for kind, a0, a1, b0, b1 in changes if kind != "equal")


def relative_error(got, expected):
    return np.linalg.norm(got - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def trained():
    return snapshot_download("facebook/wav2vec2-base-960h", allow_patterns=["*.json", "*.safetensors"])


@pytest.fixture(scope="module")
def heard(trained):
    """For each clip, transformers' input, logits and transcript."""
    processor = transformers.Wav2Vec2Processor.from_pretrained(trained)
    model = transformers.Wav2Vec2ForCTC.from_pretrained(trained)
    results = []
    for clip in CLIPS:
        values = processor(samples_of(clip), sampling_rate=16000, return_tensors="pt").input_values
        with torch.no_grad():
            logits = model(values).logits[0]
        results.append((values[0].numpy(), logits.numpy(), processor.decode(logits.argmax(1))))
    return list(zip(*results, strict=True))


def test_logits(trained, heard, tmp_path):
    for waveform, expected in zip(*heard[:2], strict=True):
        got = forward(trained, {"waveform": waveform}, tmp_path, "--precision", "exact")["logits"]
        print("relative error", relative_error(got, expected))
        assert relative_error(got, expected) < 1e-4


@pytest.mark.parametrize("precision", ["exact", "fast"])
def test_transcripts(precision, trained, heard):
    print(heard[2])
    assert transcripts(trained, CLIPS, "--precision", precision) == list(heard[2])


def test_transcripts_of_stereo_flac_at_44100(trained, heard, tmp_path):
    copies = [tmp_path / f"{clip.stem}.flac" for clip in CLIPS]
    for clip, copy in zip(CLIPS, copies, strict=True):
        samples = samples_of(clip)
        resampled = np.fft.irfft(np.fft.rfft(samples), round(len(samples) * 44100 / 16000)) * 44100 / 16000
        soundfile.write(copy, np.stack([resampled, 0.6 * resampled], 1), 44100)
    wrong = differing_words(" ".join(transcripts(trained, copies)), " ".join(heard[2]))
    print("differing words", wrong)
    assert wrong <= 1


def test_a_long_recording_in_windows(trained, heard, tmp_path):
    soundfile.write(tmp_path / "long.wav", samples_of(*CLIPS * 3), 16000)
    expected = " ".join(heard[2] * 3)
    wrong = differing_words(transcripts(trained, [tmp_path / "long.wav"])[0], expected)
    print("differing words", wrong, "of", len(expected.split()))
    assert wrong <= 0.05 * len(expected.split())


@pytest.mark.parametrize("sizes", [{}, LARGE], ids=["base", "large"])
def test_wavlm_at_a_published_size(sizes, tmp_path):
    torch.manual_seed(0)
    model = transformers.WavLMModel(transformers.WavLMConfig(**sizes)).eval()
    waveform = samples_of(*CLIPS)[: 17 * 16000]  # Beyond the 800 frames of the farthest bucket.
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "rel_" in name:  # The usual initial values would leave the bias and its gate almost idle.
                weight.normal_(std=0.1 if "linear" in name else 1.0)
        expected = model(torch.from_numpy(waveform)[None]).last_hidden_state[0].numpy()
    model.save_pretrained(tmp_path / "model")
    got = forward(tmp_path / "model", {"waveform": waveform}, tmp_path, "--precision", "exact")["hidden"]
    print("largest difference", np.abs(got - expected).max())
    np.testing.assert_allclose(got, expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize(
    "arguments",
    [
        "--seed 1 --frames 301 --audio-dim 70 --audio-heads 5 --pos-kernel 7 --pos-groups 2 --conv-dim 21 --rslora",
        "--seed 2 --dtype bfloat16 --frames 17 --audio-eps 1e-3 --targets q_proj up_proj --rank 3 --dim 52",
        "--kind wavlm-base --seed 3 --dtype float16 --frames 200 --buckets 32 --max-distance 128 --pos-groups 48",
        "--kind wav2vec2-ctc --seed 4 --frames 1 --pos-groups 1",
    ],
)
def test_other_sizes(arguments, tmp_path):
    subprocess.run([sys.executable, FIXTURES / "scripts/speechllm.py", tmp_path, *arguments.split()], check=True)
    expected = load_file(tmp_path / "expected.safetensors")
    flags = ("--precision", "exact", "--greedy", len(expected.get("greedy_ids", [])))
    got = forward(tmp_path, tmp_path / "inputs.safetensors", tmp_path, *flags)
    for name, values in expected.items():
        np.testing.assert_allclose(got[name], values, rtol=0, atol=2e-4, err_msg=name)
