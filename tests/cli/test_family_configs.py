"""Fields of the families' configs whose meaning the golden cases leave open."""

import json

import numpy as np
import pytest
from program import copy_case, edit_json, forward, refused

CAPS = ("attn_logit_softcapping", "final_logit_softcapping")


def logits(case, scratch, ids=12, **fields):
    scratch = scratch / str(len(list(scratch.iterdir())))
    scratch.mkdir()
    model = copy_case(case, scratch)
    (model / "config.json").write_text(json.dumps(json.loads((model / "config.json").read_text()) | fields))
    return forward(model, {"input_ids": np.arange(ids) % 50}, scratch, "--precision", "exact")["logits"]


def test_a_null_cap_is_no_cap(tmp_path):
    uncapped = logits("gemma2", tmp_path, **dict.fromkeys(CAPS))
    np.testing.assert_allclose(uncapped, logits("gemma2", tmp_path, **dict.fromkeys(CAPS, 1e9)), atol=1e-5)
    assert abs(uncapped - logits("gemma2", tmp_path, **dict(zip(CAPS, (50, 30), strict=True)))).max() > 1e-3


@pytest.mark.parametrize("field", ["norm_topk_prob", "rope_interleave"])
def test_a_null_flag_of_deepseek_is_false(field, tmp_path):
    null, false, true = (logits("deepseek-v3", tmp_path, **{field: value}) for value in (None, False, True))
    assert (null == false).all() and (null != true).any()


@pytest.mark.parametrize("case", ["mixtral", "phi3", "qwen3-moe"])
def test_these_families_have_their_window_whatever_the_layer_types(case, tmp_path):
    window = {"sliding_window": 3, "use_sliding_window": True}
    windowed = logits(case, tmp_path, **window)
    assert (windowed == logits(case, tmp_path, layer_types=["full_attention"] * 2, **window)).all()
    assert (windowed != logits(case, tmp_path, sliding_window=None)).any()


def test_forward_takes_all_the_positions_of_the_model(tmp_path):
    assert len(logits("mixtral", tmp_path, ids=4100, max_position_embeddings=8192)) == 4100


@pytest.mark.parametrize(
    ("case", "field", "value"),
    [
        ("deepseek-v3", "num_experts_per_tok", 5),
        ("deepseek-v3", "n_group", 4),
        ("deepseek-v3", "topk_group", 50),
        ("bert", "num_attention_heads", 5),
        ("whisper", "decoder_attention_heads", 5),
    ],
)
def test_sizes_that_do_not_fit_together_are_refused_by_field(case, field, value, tmp_path):
    model = copy_case(case, tmp_path)
    edit_json(model / "config.json", **{field: value})
    refused("inspect", model, naming=["config.json", field])
