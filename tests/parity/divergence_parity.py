"""How far each format moves trained models, beside gguf's rounding. `scripts/parity -k divergence` runs it."""

import json
import pydoc_data.topics
import re
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
import torch
from program import downloaded, forward, lamina
from safetensors.numpy import save_file
from saved_format import dequantised, tensors_in
from text_parity import EXACT, folder, no_gradients, original, write_variant  # noqa: F401
from tokenizers import Tokenizer

Q4_0, Q8_0 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0


@pytest.fixture(params=["Python reference", "GPL"])
def text(request):
    if request.param == "GPL":
        path = Path("/usr/share/common-licenses/GPL-3")
        return " ".join(path.read_text().split()) if path.exists() else pytest.skip(f"there is no {path}")
    paragraphs = [part for _, topic in sorted(pydoc_data.topics.topics.items()) for part in topic.split("\n\n")]
    prose = (part for part in paragraphs if re.match(r"[A-Z]\w+ \w+ ", part) and len(part) > 200)
    return "\n".join(" ".join(part.split()) for part in prose)


def runs_of(model, text):
    """3072 tokens, in runs of 512."""
    return np.array(Tokenizer.from_file(str(model / "tokenizer.json")).encode(text[:30000]).ids[:3072]).reshape(6, 512)


def mean_divergence(label, exact, other):
    value = float(np.mean([(p.exp() * (p - q)).sum(1).mean() for p, q in zip(exact, other, strict=True)]))
    print(f"KL {value:.5f}  {label}")
    return value


def rounded_by_gguf(weights, kind):
    return gguf.quants.dequantize(gguf.quants.quantize(np.ascontiguousarray(weights), kind), kind)


def test_divergence_of_each_format_on_smollm2(folder, text, tmp_path):  # noqa: F811
    def log_probabilities(model, *flags):
        outputs = (forward(model, {"input_ids": ids}, tmp_path, *flags) for ids in runs_of(folder, text))
        return [torch.from_numpy(output["logits"]).log_softmax(1) for output in outputs]

    exact = log_probabilities(folder, *EXACT)

    def divergence(label, model, *flags):
        return mean_divergence(label, exact, log_probabilities(model, *flags))

    divergence("stored or bf16, fast", folder)
    assert divergence("stored, with an int8 cache", folder, "--cache", "int8") <= 0.005
    weights = {key: value.numpy() for key, value in original(folder).state_dict().items()}
    for ours, kind, limit in [("int8", Q8_0, 1.1), ("int4", Q4_0, 0.65)]:
        rounded = {
            key: rounded_by_gguf(value, kind) if re.search("_proj|lm_head", key) else value
            for key, value in weights.items()
        }
        peer = write_variant(folder, tmp_path / ours, rounded, tie_word_embeddings=False)
        theirs = divergence(f"{kind.name} rounding, exact", peer, *EXACT)
        weights_only = divergence(f"{ours}, exact", folder, "--weights", ours, *EXACT)
        assert weights_only <= limit * theirs
        assert divergence(f"{ours}, fast", folder, "--weights", ours) <= weights_only + 0.005
    divergence("int4 with an int8 output layer, fast", folder, "--weights", "int4", "--weights-for", "lm_head.*=int8")


def rounded_by_lamina(weights, scratch):
    """The program has no GPT-2, so each matrix is quantised as the output layer of a Llama with next to no blocks."""
    rows, cols = weights.shape
    shapes = {f"self_attn.{name}_proj": (2, cols) for name in "qkv"} | {"self_attn.o_proj": (cols, 2)}
    shapes |= {"mlp.gate_proj": (1, cols), "mlp.up_proj": (1, cols), "mlp.down_proj": (cols, 1)}
    shapes |= {"input_layernorm": (cols,), "post_attention_layernorm": (cols,)}
    tensors = {f"model.layers.0.{name}.weight": np.ones(shape, np.float32) for name, shape in shapes.items()}
    tensors |= {
        "model.norm.weight": np.ones(cols, np.float32),
        "model.embed_tokens.weight": np.ascontiguousarray(weights),
    }
    sizes = {"vocab_size": rows, "hidden_size": cols, "intermediate_size": 1, "head_dim": 2}
    config = {"model_type": "llama", "num_hidden_layers": 1, "num_attention_heads": 1, "tie_word_embeddings": True}
    (scratch / "config.json").write_text(json.dumps(config | sizes))
    save_file(tensors, scratch / "model.safetensors")
    shutil.rmtree(scratch / "saved", ignore_errors=True)
    lamina("quantize", scratch, "--weights-for", "lm_head.*=int4", "-o", scratch / "saved")
    return dequantised(tensors_in(scratch / "saved"), "lm_head.weight")


def test_divergence_of_int4_on_gpt2(text, tmp_path):
    gpt2 = downloaded("openai-community/gpt2")

    def log_probabilities(rounding):
        model = original(gpt2)
        model.lm_head.weight = torch.nn.Parameter(torch.tensor(rounding(model.lm_head.weight.numpy())))
        for key, weight in model.named_parameters():
            if re.search(r"\.c_\w+\.weight", key):  # Stored as [in, out].
                weight.copy_(torch.tensor(rounding(weight.numpy().T).T))
        return [model(torch.from_numpy(ids)[None]).logits[0].log_softmax(1) for ids in runs_of(gpt2, text)]

    exact = log_probabilities(lambda weights: weights)
    theirs = mean_divergence("GPT-2, Q4_0 rounding", exact, log_probabilities(lambda w: rounded_by_gguf(w, Q4_0)))
    ours = mean_divergence("GPT-2, int4", exact, log_probabilities(lambda w: rounded_by_lamina(w, tmp_path)))
    assert ours <= 0.65 * theirs
