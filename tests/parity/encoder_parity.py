"""BERT and Whisper on trained weights, against sentence-transformers and transformers."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from program import ROOT, downloaded, lamina
from sentence_transformers import SentenceTransformer
from speech_parity import CLIPS, differing_words, samples_of

EXACT = ("--precision", "exact")
LINES = [line for line in (ROOT / "README.md").read_text().splitlines() if line.strip()][:60]
LINES += ["", "Ça va? Übermäßig İSTANBUL ΟΔΟΣ", "北京欢迎你 😀 한국어", "x" * 150, "a long line, " * 150]
needs_clips = pytest.mark.skipif(not CLIPS, reason="pocketsphinx-testdata is not installed")


@pytest.mark.parametrize(
    "name", ["sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2", "google-bert/bert-base-cased"]
)
def test_embeddings(name):
    folder = downloaded(name)
    model = SentenceTransformer(str(folder))
    text = "\n".join(LINES)
    assert list(map(int, lamina("tokenize", folder, stdin=text).out.split())) == model.tokenizer.encode(
        text, add_special_tokens=False
    )
    expected = model.encode(LINES)
    for flags in (EXACT, (), ("--weights", "int8")):
        got = np.array([json.loads(line) for line in lamina("embed", folder, *flags, stdin=text).out.splitlines()])
        cosines = (got * expected).sum(1) / np.linalg.norm(got, axis=1) / np.linalg.norm(expected, axis=1)
        print(f"\n{name} {' '.join(flags)}: within {abs(got - expected).max():.1e}, least cosine {cosines.min():.5f}")
        assert abs(got - expected).max() < 1e-4 if flags == EXACT else cosines.min() > 0.99


class Whisper:
    def __init__(self, name: str) -> None:
        self.folder = downloaded(name)
        self.processor = transformers.WhisperProcessor.from_pretrained(self.folder)
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(self.folder, dtype=torch.float32)

    def theirs(self, samples: np.ndarray, **options):
        whole = {"truncation": False, "padding": "longest"} if len(samples) > 480000 else {}
        inputs = self.processor(samples, sampling_rate=16000, return_tensors="pt", return_attention_mask=True, **whole)
        return self.model.generate(**inputs, **options)

    def ours(self, clip: Path, *flags: str) -> dict:
        return json.loads(lamina("listen", self.folder, clip, "--json", *flags).out)


@pytest.fixture(scope="module", params=["openai/whisper-tiny", "openai/whisper-base"])
def whisper(request):
    return Whisper(request.param)


def text_tokens(ids: torch.Tensor) -> list[int]:
    return [token for token in ids.tolist() if token < 50257]


@needs_clips
@pytest.mark.parametrize(
    ("flags", "options"), [((), {}), (("--language", "de"), {"language": "de"})], ids=["detected", "given"]
)
def test_whisper_greedy_tokens(whisper, flags, options):
    changed = {"fast": 0, "int8": 0}
    for clip in CLIPS:
        record = whisper.ours(clip, *EXACT, *flags)
        assert record["segments"][0]["tokens"] == text_tokens(whisper.theirs(samples_of(clip), **options)[0])
        for name, more in {"fast": (), "int8": ("--weights", "int8")}.items():
            changed[name] += differing_words(whisper.ours(clip, *flags, *more)["text"], record["text"])
    print(f"\n{whisper.folder.parts[-3]} {' '.join(flags)}: words that change {changed}")


@needs_clips
def test_whisper_timestamps(whisper, tmp_path):
    """The first window of a long recording is cut as transformers cuts it. Later ones have their own features."""
    samples = samples_of(*CLIPS, *CLIPS[::-1], *CLIPS)
    soundfile.write(tmp_path / "long.wav", samples, 16000)
    record = whisper.ours(tmp_path / "long.wav", *EXACT)
    theirs = whisper.theirs(samples, return_timestamps=True, return_segments=True)
    expected = [
        (round(float(part["start"]), 2), round(float(part["end"]), 2), text_tokens(part["tokens"]))
        for part in theirs["segments"][0]
    ]
    got = [(round(part["start"], 2), round(part["end"], 2), part["tokens"]) for part in record["segments"]]
    early = sum(end < 28 for _, end, _ in expected)
    assert early > 2 and got[:early] == expected[:early]
    words = differing_words(record["text"], whisper.processor.decode(theirs["sequences"][0], skip_special_tokens=True))
    equal = sum(part in expected for part in got)
    print(f"\n{whisper.folder.parts[-3]}: {equal} of {len(expected)} segments equal; {words} words differ")
    assert words <= 0.05 * len(record["text"].split())
