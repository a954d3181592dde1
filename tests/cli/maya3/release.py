"""A tiny release folder and a Mimi to match, put together from the golden cases."""

import json
import shutil

import numpy as np
from program import CASES, edit_json
from safetensors.numpy import load_file, save_file

LEVELS, CODES, SPEAKER = 12, 40, 24
LANGUAGES = json.loads((CASES / "maya3/maya3_config.json").read_text())["languages"]
CONTROLS = ["<|endoftext|>", "<|audio|>", *(f"<|lang:{code}|>" for code in LANGUAGES)]
TRANSCRIPT = "नमस्ते"


def weights_of(folder):
    return {key: value for file in folder.glob("model*.safetensors") for key, value in load_file(file).items()}


def save_weights(folder, weights, metadata=None):
    """As a single file, in place of whatever the folder had."""
    for file in folder.glob("model*.safetensors*"):
        file.unlink()
    contiguous = {key: np.ascontiguousarray(value) for key, value in weights.items()}
    save_file(contiguous, folder / "model.safetensors", metadata)


def edit_config(folder, section, **fields):
    path = folder / "maya3_config.json"
    edit_json(path, **{section: {**json.loads(path.read_text())[section], **fields}})


def byte_tokenizer():
    """Each byte is its own id, and the control tokens follow."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    vocab = {chr(byte): byte for byte in printable} | {chr(256 + at): byte for at, byte in enumerate(others)}
    level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    return {
        "added_tokens": [{"id": 256 + at, "content": token, "special": True} for at, token in enumerate(CONTROLS)],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    }


def write_voices(folder, random):
    folder.mkdir()
    speaker = random.normal(size=SPEAKER)
    np.save(folder / "speaker.npy", (speaker / np.linalg.norm(speaker)).astype(np.float32))
    np.save(folder / "codes.npy", random.integers(CODES, size=(LEVELS, 5)))
    clips = [{"text": TRANSCRIPT, "lang": "hi", "codes": "codes.npy"}]
    voices = [
        {"name": "Ahana", "gender": "female", "langs": ["hi", "en"]},
        {"name": "Nakul", "mode": "named"},
        {"name": "Nobody", "mode": "plain"},
        {"name": "Vector", "mode": "spk", "ecapa": "speaker.npy"},
        {"name": "Clip", "mode": "icl", "ecapa": "speaker.npy", "ref_clips": clips},
        {"name": "Clone", "mode": "icl_spk", "ecapa": "speaker.npy", "ref_clips": clips},
    ]
    (folder / "voices.json").write_text(json.dumps({"voices": voices}, indent=1))


def write_release(folder):
    """As in the published one, only the tokenizer knows the audio token's id."""
    random = np.random.default_rng(0)
    shutil.copytree(CASES / "maya3", folder)
    weights = weights_of(folder)
    vocab_size = 256 + len(CONTROLS)
    weights["backbone.lm.model.embed_tokens.weight"] = random.normal(size=(vocab_size, 48)).astype(np.float32)
    save_weights(folder, weights)
    edit_json(folder / "backbone/config.json", vocab_size=vocab_size)
    edit_config(folder, "overrides", audio_token_id=None)
    (folder / "backbone/tokenizer.json").write_text(json.dumps(byte_tokenizer()))
    write_voices(folder / "voices", random)
    return folder


def write_codec(folder):
    random = np.random.default_rng(1)
    shutil.copytree(CASES / "mimi", folder)
    weights = weights_of(folder)
    for kind, levels in [("semantic", 1), ("acoustic", LEVELS - 1)]:
        for level in range(levels):
            prefix = f"quantizer.{kind}_residual_vector_quantizer.layers.{level}.codebook."
            weights[prefix + "embed_sum"] = 0.3 * random.normal(size=(CODES, 16)).astype(np.float32)
            weights[prefix + "cluster_usage"] = np.ones(CODES, np.float32)
            weights[prefix + "initialized"] = np.ones(1, np.float32)
    save_weights(folder, weights)
    edit_json(folder / "config.json", codebook_size=CODES, num_quantizers=LEVELS)
    return folder
