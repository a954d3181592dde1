"""The release layout, `inspect`, `forward` and `bench`. tests/cli/test_cases.py checks the golden cases."""

import json

import numpy as np
import pytest
from program import CASES, copy_case, edit_json, forward, hollow, lamina, refused
from release import edit_config, save_weights, weights_of
from safetensors.numpy import load_file, save_file

CASE = CASES / "maya3"
INPUTS = CASE / "inputs.safetensors"


@pytest.fixture
def case(tmp_path):
    return copy_case("maya3", tmp_path)


def depth_logits(model, scratch, *flags):
    return forward(model, INPUTS, scratch, "--precision", "exact", *flags)["depth_logits"].tobytes()


def test_the_published_keys_all_bind(tmp_path):
    config = hollow("maya3", tmp_path)
    (tmp_path / "backbone").mkdir()
    (tmp_path / "backbone/config.json").write_text(json.dumps(config.pop("_backbone_config")))
    (tmp_path / "maya3_config.json").write_text(json.dumps(config))
    report = json.loads(lamina("inspect", tmp_path, "--json").out)
    faults = {"missing": [], "unused": [], "mismatched": []}
    assert report == {"family": "maya3", "tensors": 731, "bytes": 5004797312, **faults}


def test_keys_that_cannot_change_the_result_are_still_required(case):
    weights = weights_of(case)
    idle = ["depth.spk_proj_campp.weight", "depth.cross.1.n.bias", "depth.cross.0.q.weight"]
    save_weights(case, {key: value for key, value in weights.items() if key not in idle})
    refused("inspect", case, naming=["3 missing", *idle])


@pytest.mark.parametrize("declared_in", ["metadata", "config"])
def test_any_key_may_be_an_alias(case, tmp_path, declared_in):
    alias, target = "depth.groups.1.0.f1.weight", "depth.groups.0.1.f1.weight"
    weights = weights_of(case)
    weights[alias] = weights[target]
    weights["backbone.lm.lm_head.weight"] = weights["backbone.lm.model.embed_tokens.weight"]
    save_weights(case, weights)
    expected = depth_logits(case, tmp_path)
    del weights[alias]
    save_weights(case, weights, {"maya3_aliases": json.dumps({alias: target})} if declared_in == "metadata" else None)
    if declared_in == "config":
        edit_config(case, "aliases", **{alias: target})
    assert depth_logits(case, tmp_path) == expected != depth_logits(CASE, tmp_path)


def test_an_unknown_format_is_refused_wherever_it_is_stated(case):
    index = case / "model.safetensors.index.json"
    edit_json(index, metadata={"maya3_format_version": 2})
    refused("inspect", case, naming=["maya3_format_version is 2"])
    save_weights(case, weights_of(case), {"maya3_format": "other"})
    refused("inspect", case, naming=["maya3_format is other"])
    edit_json(case / "maya3_config.json", format_version=3)
    refused("inspect", case, naming=["maya3_config.json", "format_version is 3"])


@pytest.mark.parametrize(
    ("section", "field", "value"),
    [
        ("model", "backbone", "../maya3/backbone"),
        ("audio", "n_codebooks", 13),
        ("audio", "codebook_size", 1 << 40),
        ("audio", "frame_rate_hz", 25),
        ("overrides", "depth_heads", 5),
        ("overrides", "depth_layers", 100000),
        ("overrides", "depth_group_sizes", [12, -1]),
        ("overrides", "audio_token_id", -1),
    ],
)
def test_a_bad_config_field_is_named(case, section, field, value):
    edit_config(case, section, **{field: value})
    refused("inspect", case, naming=["maya3_config.json", field])


def test_a_disabled_anchor_adds_nothing(case, tmp_path):
    weights = weights_of(case)
    anchor = [key for key in weights if key.startswith("speaker_anchor.")]
    save_weights(case, weights | {key: np.zeros_like(weights[key]) for key in anchor})
    expected = depth_logits(case, tmp_path)
    save_weights(case, {key: value for key, value in weights.items() if key not in anchor})
    edit_config(case, "model", speaker_anchor={"enabled": False})
    assert depth_logits(case, tmp_path) == expected


@pytest.mark.parametrize("layer", ["depth.in_proj", "depth.code_up"])
def test_quantising_leaves_the_sensitive_layers_alone(tmp_path, layer):
    def with_rule(*rule):
        return depth_logits(CASE, tmp_path, "--weights", "int4", *rule)

    assert with_rule() == with_rule("--weights-for", f"{layer}.*=stored") != depth_logits(CASE, tmp_path)
    assert with_rule() != with_rule("--weights-for", f"{layer}.*=int4")


def test_a_prompt_alone_gives_the_first_logits_and_a_trace(tmp_path):
    inputs = {name: value for name, value in load_file(INPUTS).items() if name != "codes"}
    got = forward(CASE, inputs, tmp_path, "--precision", "exact")
    assert got.keys() == {"cb0_logits"}
    np.testing.assert_allclose(got["cb0_logits"], load_file(CASE / "expected.safetensors")["cb0_logits"][:1], atol=2e-4)
    got = forward(CASE, INPUTS, tmp_path, "--trace", tmp_path / "trace.safetensors", "--greedy", 2)
    trace = load_file(tmp_path / "trace.safetensors")
    np.testing.assert_array_equal(trace["depth.heads.3"], got["depth_logits"][:, 3])
    assert len(trace["depth.groups.3.0"]) == 5 * (5 + 1 + 1 + 1)  # The cache lasts through levels 4 to 7.


@pytest.mark.parametrize(
    ("name", "value", "naming"),
    [
        ("codes", np.full((2, 12), 40), ["code 40", "39"]),
        ("codes", np.zeros((12, 2), np.int64), ["codes is [12, 2]"]),
        ("codes", np.zeros((3000, 12), np.int64), ["context is full"]),
        ("ref_codes", np.full((2, 12), 40), ["code 40"]),
        ("ref_codes", None, ["ref_codes"]),
        ("speaker", np.zeros(23, np.float32), ["23", "24"]),
        ("prompt_ids", np.array([112]), ["112"]),
        ("prompt_ids", np.zeros(0, np.int64), ["empty"]),
    ],
)
def test_bad_inputs_are_refused(tmp_path, name, value, naming):
    inputs = {key: item for key, item in (load_file(INPUTS) | {name: value}).items() if item is not None}
    save_file(inputs, tmp_path / "in.safetensors")
    refused("forward", CASE, "--inputs", tmp_path / "in.safetensors", "--outputs", tmp_path / "out", naming=naming)
    assert not (tmp_path / "out").exists()


def test_bench_times_the_three_parts():
    flags = ["--new-tokens", 2, "--repeats", 1, "--codebooks", 6, "--threads", 1, "--profile", "--json"]
    figures = json.loads(lamina("bench", CASE, *flags).out)
    parts = [figures[f"{part}_ms_per_frame"] for part in ("backbone", "depth", "codec")]
    assert min(*parts, figures["whole_frame_ms"]) > 0
    assert figures["real_time_factor"] == pytest.approx(sum(parts) / 80)
    assert figures["profile"].keys() == {"prompt", "backbone", "depth", "codec"}
    read = ["backbone.lm.model.layers.", "backbone.cb0_head", "depth.in_proj"]
    for head, group in enumerate([0, 1, 2, 3, 3]):
        read += [f"depth.groups.{group}.", f"depth.heads.{head}.", "depth.code_up"]
    weights = weights_of(CASE)
    expected = sum(value.nbytes for prefix in read for key, value in weights.items() if key.startswith(prefix))
    assert figures["weight_bytes_per_frame"] == expected
