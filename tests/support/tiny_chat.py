"""A tiny random model with a byte-level ChatML tokenizer."""

import json

import numpy as np
from safetensors.numpy import save_file

START, END = 256, 257
TEMPLATE = (
    "{% for m in messages %}{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def byte_alphabet():
    """GPT-2's printable stand-in for each byte."""
    printable = [byte for byte in range(256) if 33 <= byte <= 126 or (byte >= 161 and byte != 173)]
    others = [byte for byte in range(256) if byte not in printable]
    return {chr(byte): byte for byte in printable} | {chr(256 + at): byte for at, byte in enumerate(others)}


def write(folder):
    """The model says only ASCII letters, so its text gives its ids."""
    rng = np.random.default_rng(0)
    width, vocabulary = 32, 258
    shapes = {f"self_attn.{name}_proj": (width, width) for name in "qkvo"}
    shapes |= {f"mlp.{name}_proj": (width, width) for name in ("gate", "up", "down")}
    tensors = {f"model.layers.0.{name}": rng.normal(0, 0.3, shape) for name, shape in shapes.items()}
    for norm in ("layers.0.input_layernorm", "layers.0.post_attention_layernorm", "norm"):
        tensors[f"model.{norm}"] = np.ones(width)
    tensors["model.embed_tokens"] = rng.normal(0, 1, (vocabulary, width))
    tensors["lm_head"] = np.zeros((vocabulary, width))
    tensors["lm_head"][ord("a") : ord("z") + 1] = rng.normal(0, 2, (26, width))
    save_file(
        {f"{key}.weight": value.astype(np.float32) for key, value in tensors.items()}, folder / "model.safetensors"
    )
    sizes = {"vocab_size": vocabulary, "hidden_size": width, "intermediate_size": width}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}
    files = {
        "config.json": {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 2, **sizes},
        "tokenizer_config.json": {"chat_template": TEMPLATE, "eos_token": "<|im_end|>"},
        "tokenizer.json": {
            "added_tokens": [
                {"id": START, "content": "<|im_start|>", "special": True},
                {"id": END, "content": "<|im_end|>", "special": True},
            ],
            "pre_tokenizer": byte_level,
            "decoder": byte_level,
            "model": {"type": "BPE", "vocab": byte_alphabet(), "merges": []},
        },
    }
    for name, value in files.items():
        (folder / name).write_text(json.dumps(value))
    return folder


def prompt_ids(*messages):
    turns = [[START, *f"{role}\n{text}".encode(), END, 10] for role, text in messages]
    return [*sum(turns, []), START, *b"assistant\n"]
