"""The tiny Whisper with a vocabulary: 30 tokens of text, 8 controls, and timestamps. Its window is one second."""

import json
import string

from program import copy_case

TEXT = [*string.ascii_lowercase, "Ġ", "Ġthe", ".", ","]
CONTROLS = ["endoftext", "startoftranscript", "en", "de", "hi", "translate", "transcribe", "notimestamps"]
IDS = {name: len(TEXT) + at for at, name in enumerate(CONTROLS)}


def write(scratch, **generation):
    folder = copy_case("whisper", scratch)
    level = {"type": "ByteLevel", "add_prefix_space": False}
    tokenizer = {
        "added_tokens": [{"id": at, "content": f"<|{name}|>", "special": True} for name, at in IDS.items()],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {"type": "BPE", "vocab": {token: at for at, token in enumerate(TEXT)}, "merges": []},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "generation_config.json").write_text(json.dumps(generation))
    return folder
