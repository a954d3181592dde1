"""Compares `lamina tokenize` with tokenizers and tiktoken on published vocabularies."""

import base64
import json
import os
import random
from pathlib import Path

import pytest
import tiktoken
import tokenizers
from program import FIXTURES, downloaded, lamina

GLM4_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# Latin, marks, Greek and Cyrillic, Arabic, Devanagari, Thai, punctuation, kana, Han, Hangul and emoji.
BLOCKS = [(0, 0x250), (0x300, 0x370), (0x391, 0x500), (0x620, 0x670), (0x900, 0x980), (0xE01, 0xE5C), (0x2000, 0x2065)]
BLOCKS += [(0x3041, 0x3100), (0x4E00, 0x5200), (0xAC00, 0xAE00), (0x1F600, 0x1F650)]
SPACES = " \t\n\r\x0b\x85\xa0\u180e\u2028\u3000"
PIECES = ["'s", "'LL", "12345", "👩\u200d👧", "▁", "<s>", "</s>", "<|endoftext|>", "<|im_end|>", "<|user|>", "[gMASK]"]


WORD_PIECES = ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-cased"]


def mixed_text(seed):
    generator = random.Random(seed)
    code = Path(__file__).read_text(encoding="utf-8")
    makers = [
        lambda: "".join(map(chr, generator.choices(range(*generator.choice(BLOCKS)), k=generator.randint(1, 8)))),
        lambda: generator.choice(SPACES) * generator.choice([1, 1, 2, 3, 17]),
        lambda: generator.choice(PIECES),
        lambda: code[generator.randrange(len(code)) :][: generator.randint(1, 80)],
    ]
    return "".join(generator.choice(makers)() for _ in range(10_000))


TEXTS = {
    "empty": "",
    "mixed-1": mixed_text(1),
    "mixed-2": mixed_text(2),
    "long-word": "abracadabra" * 5_000,
    "long-space": " " * 50_000 + "x" + "\n " * 10_000,
}


def shared_folder(name):
    root = os.environ.get("LAMINA_SHARED")
    if not root:
        pytest.skip(f"LAMINA_SHARED does not name a folder with tokenizers/{name}, which cannot be downloaded")
    return Path(root, "tokenizers", name)


def reference_encoder(folder):
    if (folder / "tokenizer.json").exists():
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return lambda text: tokenizer.encode(text, add_special_tokens=False).ids
    lines = map(bytes.split, (folder / "tokenizer.model").read_bytes().splitlines())
    added = json.loads((folder / "tokenizer_config.json").read_bytes())["added_tokens_decoder"]
    encoding = tiktoken.Encoding(
        folder.name,
        pat_str=GLM4_PATTERN,
        mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in lines},
        special_tokens={entry["content"]: int(index) for index, entry in added.items()},
    )
    return lambda text: encoding.encode(text, allowed_special="all")


@pytest.fixture(
    scope="module",
    params=["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2", *WORD_PIECES, "llama2", "glm4"],
)
def published(request):
    folder = downloaded(request.param, "tokenizer") if "/" in request.param else shared_folder(request.param)
    return folder, reference_encoder(folder)


@pytest.mark.parametrize("name", TEXTS)
def test_ids_equal_the_reference(published, name):
    folder, encode = published
    result = lamina("tokenize", folder, stdin=TEXTS[name])
    assert [int(word) for word in result.stdout.split()] == encode(TEXTS[name])


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"])
def test_vocab_and_merges_give_the_ids_of_the_whole_file(name, tmp_path):
    folder = downloaded(name, "tokenizer")
    whole = json.loads((folder / "tokenizer.json").read_bytes())
    for file in ("config.json", "tokenizer_config.json"):
        (tmp_path / file).write_bytes((folder / file).read_bytes())
    tokenizers.Tokenizer.from_str(json.dumps(whole)).model.save(str(tmp_path))
    whole["pre_tokenizer"] = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}  # GPT2Tokenizer's.
    expected = tokenizers.Tokenizer.from_str(json.dumps(whole)).encode(TEXTS["mixed-1"]).ids
    assert [int(word) for word in lamina("tokenize", tmp_path, stdin=TEXTS["mixed-1"]).stdout.split()] == expected


def test_invalid_utf8_is_bad_input():
    result = lamina("tokenize", FIXTURES / "text/smollm", stdin=b"ab\xff", status=1)
    assert result.stdout == b""
    assert b"UTF-8" in result.stderr
