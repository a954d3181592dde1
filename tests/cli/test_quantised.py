"""Each quantised format against a dense checkpoint of the weights that it stands for."""

import json
import shutil

import numpy as np
import pytest
from program import BACKENDS, CASES, forward, lamina, refused
from quantised_formats import Bytes, awq, compressed, fp8, gptq, serialise

# No size is a multiple of 32, and the widest linear has two whole tiles and part of a third.
SIZES = {"hidden_size": 40, "intermediate_size": 136, "head_dim": 12, "num_hidden_layers": 1, "vocab_size": 72}
ATTENTION, MLP = "model.layers.0.self_attn.", "model.layers.0.mlp."
UP, DOWN = MLP + "up_proj", MLP + "down_proj"
LINEARS = {
    **{ATTENTION + name: (out, 40) for name, out in {"q_proj": 48, "k_proj": 24, "v_proj": 24}.items()},
    **{ATTENTION + "o_proj": (40, 48), MLP + "gate_proj": (136, 40), UP: (136, 40), DOWN: (40, 136)},
    "lm_head": (72, 40),
}
NORMS = ["model.norm", "model.layers.0.input_layernorm", "model.layers.0.post_attention_layernorm"]
IDS = {"input_ids": np.arange(3, 60, 5)}
EXACT = ("--precision", "exact")
ALL = 1000  # The side of a block that covers any of the linears.
ONE = np.ones(1, np.float32)

AWQ = {"quant_method": "awq", "bits": 4, "group_size": 32, "zero_point": True, "version": "gemm"}
AUTO_ROUND = {"quant_method": "auto-round", "bits": 4, "group_size": 32, "sym": False, "data_type": "int"}
FP8 = {"quant_method": "fp8", "weight_block_size": [16, 32]}
INT4 = {"num_bits": 4, "type": "int", "strategy": "group", "group_size": 32}
FLOAT8 = {"num_bits": 8, "type": "float"}


def groups(*weights, group=None, **fields):
    named = {f"group_{at}": {"targets": ["Linear"], "weights": one, **(group or {})} for at, one in enumerate(weights)}
    return {"quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": named, **fields}


def transform(location):
    return {"config_groups": {"R1": {"type": "hadamard", "apply": [{"targets": ["Linear"], "location": location}]}}}


# The config, the packer, and other packers for some linears, of which None leaves one dense.
FORMATS = {
    "awq": (AWQ, awq(32), {"lm_head": None}),
    "awq-old-config": ({"w_bit": 4, "q_group_size": 8, "zero_point": True, "version": "GEMM"}, awq(8), {}),
    "awq-one-group": (AWQ | {"group_size": -1}, awq(ALL), {}),
    "auto-round-default": (AUTO_ROUND, gptq(4, 32, 1), {}),
    "auto-round-gptq": (AUTO_ROUND | {"packing_format": "auto_round:auto_gptq"}, gptq(4, 32, 1), {}),
    "auto-round-gptqmodel": (AUTO_ROUND | {"packing_format": "auto_round:gptqmodel"}, gptq(4, 32, 0), {}),
    "auto-round-awq": (AUTO_ROUND | {"packing_format": "auto_round:auto_awq"}, awq(32), {}),
    "auto-round-by-layer": (  # 136 inputs make two groups of 128 and 8, not of 68.
        AUTO_ROUND
        | {"packing_format": "auto_round"}
        | {"extra_config": {DOWN: {"bits": 8, "group_size": 128}, UP: {"bits": 16, "data_type": "float"}}},
        gptq(4, 32, 0),
        {DOWN: gptq(8, 128, 0), UP: None},
    ),
    "packed-ignore": (groups(INT4, ignore=["lm_head"]), compressed(4, (1, 32)), {"lm_head": None}),
    "packed-act-order": (
        groups(INT4 | {"symmetric": False, "actorder": "group"}),
        compressed(4, (1, 32), symmetric=False, shuffled=True),
        {},
    ),
    "packed-plain-zeros": (
        groups(INT4 | {"symmetric": False}),
        compressed(4, (1, 32), symmetric=False, packed_zeros=False),
        {},
    ),
    "packed-several": (
        groups(
            {"num_bits": 8, "strategy": "channel", "symmetric": False},
            {"num_bits": 5, "group_size": 16, "symmetric": False},
            {"num_bits": 2, "strategy": "block", "block_structure": [16, 8]},
            FLOAT8 | {"strategy": "channel"},
            format="mixed-precision",
            sparsity_config={"format": "dense", "sparsity_structure": "2:4"},
            transform_config=transform("weight_input"),
        ),
        compressed(8, (1, ALL), symmetric=False),
        {
            UP: compressed(5, (1, 16), symmetric=False),
            DOWN: compressed(2, (16, 8)),
            "lm_head": fp8((1, ALL), scale="weight_scale"),
        },
    ),
    "int8": (groups({"strategy": "channel"}, format="int-quantized"), compressed(8, (1, ALL), packed=False), {}),
    "fp8-ragged-blocks": (FP8, fp8((16, 32)), {"lm_head": None}),
    "fp8-default-blocks": ({"quant_method": "fp8", "fmt": "e5m2"}, fp8((128, 128), mantissa=2), {}),
    "fp8-tensor": (
        FP8 | {"weight_block_size": None, "activation_scheme": "static"},
        fp8((ALL, ALL), scale_shape=(), activation_scale=ONE),
        {UP: fp8((ALL, ALL), scale="weight_scale", scale_shape=1, input_scale=ONE)},
    ),
    "fp8-exponents": (
        FP8 | {"scale_fmt": "ue8m0"},
        fp8((16, 32), exponents="F8_E8M0"),
        {UP: fp8((16, 32), exponents="U8")},
    ),
    "fbgemm": ({"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0}, fp8((1, ALL), scale="weight_scale"), {}),
    "float-quantized": (
        groups(FLOAT8, FLOAT8 | {"strategy": "block", "block_structure": [128, 16]}, format="float-quantized"),
        fp8((ALL, ALL), scale="weight_scale", scale_shape=1, input_scale=ONE),
        {UP: fp8((128, 16), scale="weight_scale")},
    ),
}


def write(folder, tensors, **fields):
    folder.mkdir()
    config = {"model_type": "llama", "num_attention_heads": 4, "num_key_value_heads": 2, **SIZES, **fields}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").write_bytes(serialise({k: v for k, v in tensors.items() if v is not None}))
    return folder


def twins(name, scratch, config=None, changes=None, **fields):
    """A quantised folder and a dense one. `changes` replaces tensors of the first, and drops those that are None."""
    own_config, packer, others = FORMATS[name]
    rng = np.random.default_rng(0)
    dense = {f"{norm}.weight": rng.normal(1, 0.2, 40).astype(np.float32) for norm in NORMS}
    dense["model.embed_tokens.weight"] = rng.normal(0, 1, (72, 40)).astype(np.float32)
    stored = dict(dense)
    for module, shape in LINEARS.items():
        pack = others.get(module, packer)
        parts, weight = pack(rng, shape) if pack else (None, rng.normal(0, 0.15, shape))
        dense[f"{module}.weight"] = weight = weight.astype(np.float32)
        stored |= {f"{module}.{suffix}": part for suffix, part in (parts or {"weight": weight}).items()}
    fields["quantization_config"] = own_config if config is None else config
    return write(scratch / "quantised", stored | (changes or {}), **fields), write(scratch / "dense", dense)


def logits(folder, *flags, **options):
    return forward(folder, IDS, folder.parent, *flags, **options)["logits"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_the_logits_of_its_weights(name, backend, tmp_path):
    quantised, dense = twins(name, tmp_path)
    want = logits(dense, *EXACT)
    np.testing.assert_allclose(logits(quantised, *EXACT, backend=backend), want, rtol=0, atol=2e-4)
    assert np.linalg.norm(logits(quantised, backend=backend) - want) <= 0.05 * np.linalg.norm(want)


FAMILIES = ["awq", "packed-act-order", "int8", "fp8-ragged-blocks"]


@pytest.mark.parametrize("name", FAMILIES)
def test_an_adapter_goes_on_top(name, tmp_path):
    quantised, dense = twins(name, tmp_path)
    adapter, rng = tmp_path / "adapter", np.random.default_rng(1)
    adapter.mkdir()
    shutil.copy(CASES / "llama-peft/adapter/adapter_config.json", adapter)
    pairs = {
        f"base_model.model.{DOWN}.lora_{half}.weight": rng.normal(0, 0.1, shape).astype(np.float32)
        for half, shape in {"A": (4, 136), "B": (40, 4)}.items()
    }
    (adapter / "adapter_model.safetensors").write_bytes(serialise(pairs))
    want = logits(dense, *EXACT, "--adapter", adapter)
    assert np.abs(want - logits(dense, *EXACT)).max() > 0.05
    np.testing.assert_allclose(logits(quantised, *EXACT, "--adapter", adapter), want, rtol=0, atol=2e-4)


@pytest.mark.parametrize("name", FAMILIES)
def test_an_adapter_cannot_replace_a_quantised_module(name, tmp_path):
    adapter = tmp_path / "adapter"
    adapter.mkdir()
    (adapter / "adapter_config.json").write_text(json.dumps({"modules_to_save": ["up_proj"]}))
    saved = {f"base_model.model.{UP}.weight": np.ones(LINEARS[UP], np.float32)}
    (adapter / "adapter_model.safetensors").write_bytes(serialise(saved))
    refused("inspect", twins(name, tmp_path)[0], "--adapter", adapter, naming=[UP, "quantised in the base"])


@pytest.mark.parametrize("weights", ["bf16", "int8", "int4"])
def test_fp8_is_rounded_again_as_dense_weights_are(weights, tmp_path):
    quantised, dense = twins("fp8-ragged-blocks", tmp_path)
    rounded = logits(quantised, *EXACT, "--weights", weights)
    np.testing.assert_array_equal(rounded, logits(dense, *EXACT, "--weights", weights))
    assert not np.array_equal(rounded, logits(quantised, *EXACT))


@pytest.mark.parametrize("name", ["awq-one-group", "packed-act-order"])
def test_stored_integers_stay_as_they_are(name, tmp_path):
    quantised, _ = twins(name, tmp_path)
    np.testing.assert_array_equal(logits(quantised, "--weights", "int4"), logits(quantised))


@pytest.mark.parametrize("name", ["packed-act-order", "fbgemm"])
def test_a_quantised_head_wins_over_a_tie(name, tmp_path):
    quantised, dense = twins(name, tmp_path, tie_word_embeddings=True)
    np.testing.assert_allclose(logits(quantised, *EXACT), logits(dense, *EXACT), rtol=0, atol=2e-4)


def test_groups_that_were_never_set_are_consecutive(tmp_path):
    quantised, dense = twins("packed-ignore", tmp_path, changes={f"{UP}.weight_g_idx": np.full(40, -1, np.int32)})
    np.testing.assert_allclose(logits(quantised, *EXACT), logits(dense, *EXACT), rtol=0, atol=2e-4)


def test_what_is_left_unquantised_gets_a_notice(tmp_path):
    config = groups(INT4, group={"input_activations": FLOAT8}, kv_cache_scheme=FLOAT8)
    scales = {key: ONE for key in (ATTENTION + "k_scale", ATTENTION + "v_scale", UP + ".input_scale")}
    done = lamina("inspect", twins("packed-ignore", tmp_path, config, scales)[0])
    assert "input_activations" in done.err and "kv_cache_scheme" in done.err
    assert "weight_packed  I32 [136, 5]" in done.out


def test_only_fp8_gets_a_notice_of_its_size(tmp_path):
    for name, told in {"fbgemm": True, "awq": False, "int8": False}.items():
        (tmp_path / name).mkdir()
        assert ("32 bits" in lamina("inspect", twins(name, tmp_path / name)[0]).err) == told


@pytest.mark.parametrize(
    ("config", "naming"),
    [
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, ["quant_method", "bitsandbytes"]),
        ({"load_in_8bit": True}, ["load_in_8bit"]),
        ({"quant_method": "gptq", "rotation": "hadamard"}, ["rotation", "hadamard"]),
        ({"quant_method": "gptq", "meta": {"rotation": "random"}}, ["meta.rotation"]),
        ({"quant_method": "gptq", "adapter": {"name": "lora", "rank": 32}}, ["adapter"]),
        (AWQ | {"version": "gemv"}, ["version", "gemv"]),
        (AWQ | {"format": "marlin"}, ["format", "marlin"]),
        (AWQ | {"backend": "llm-awq"}, ["backend"]),
        (AWQ | {"bits": 8}, ["bits"]),
        (AWQ | {"rotation": "hadamard"}, ["rotation"]),
        (AUTO_ROUND | {"packing_format": "auto_round:llm_compressor"}, ["packing_format"]),
        (AUTO_ROUND | {"backend": "auto_round:exllamav2"}, ["backend", "packing_format"]),
        (AUTO_ROUND | {"data_type": "mx_fp"}, ["data_type"]),
        (AUTO_ROUND | {"extra_config": {UP: {"act_bits": 8}}}, [UP, "act_bits"]),
        (AUTO_ROUND | {"rotation_config": {"block_size": 32}}, ["rotation_config"]),
        (AUTO_ROUND | {"extra_config": {str(size): {"group_size": size} for size in range(300)}}, ["256"]),
        (FP8 | {"weight_block_size": [128]}, ["weight_block_size"]),
        (FP8 | {"fmt": "e2m1"}, ["fmt"]),
        (groups(INT4, format="marlin-24"), ["format", "marlin-24"]),
        (groups(INT4, format="dense"), ["format", "dense"]),
        (groups(INT4, group={"format": "nvfp4-pack-quantized"}), ["group_0.format"]),
        (groups(INT4 | {"type": "float"}), ["num_bits"]),
        (groups(INT4 | {"strategy": "tensor_group"}), ["strategy"]),
        (groups(INT4 | {"dynamic": True}), ["dynamic"]),
        (groups(FLOAT8 | {"symmetric": False}), ["symmetric"]),
        (groups(INT4, sparsity_config={"format": "sparse-24-bitmask"}), ["sparsity_config"]),
        (groups(INT4, transform_config=transform("input")), ["transform_config", "location"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_config_is_refused_by_name(config, naming, tmp_path):
    refused("inspect", write(tmp_path / "model", {}, quantization_config=config), naming=["config.json", *naming])


@pytest.mark.parametrize(
    ("name", "config", "changes", "naming"),
    [
        ("awq", None, {"qzeros": None}, ["1 missing", "qzeros"]),
        ("awq", None, {"qweight": np.zeros((5, 136), np.int32)}, ["qweight", "[40, 17]"]),
        ("awq", None, {"qweight": np.zeros((40, 17), np.int64)}, ["qweight", "I64"]),
        ("awq", None, {"scales": np.ones((3, 136), np.float16)}, ["scales", "3 groups"]),
        ("packed-act-order", None, {"weight_packed": None}, ["1 missing", "weight_packed"]),
        ("packed-act-order", None, {"weight_zero_point": None}, ["1 missing", "weight_zero_point"]),
        ("packed-act-order", None, {"weight_g_idx": None}, ["1 missing", "weight_g_idx"]),
        ("packed-act-order", None, {"weight_g_idx": np.full(40, 2, np.int32)}, ["weight_g_idx", "group 2"]),
        ("packed-act-order", None, {"weight_shape": np.array([136, 39])}, ["weight_shape", "[136, 39]"]),
        ("packed-act-order", None, {"weight": np.ones((136, 40), np.float32)}, ["weight", "weight_packed too"]),
        ("packed-plain-zeros", None, {"weight_zero_point": np.full((136, 2), 8, np.int8)}, ["does not fit 4 bits"]),
        ("packed-ignore", groups(INT4 | {"num_bits": 8}), {}, ["weight_scale", "no scheme"]),
        ("packed-ignore", groups(INT4, INT4 | {"group_size": 24}), {}, ["weight_scale", "two schemes"]),
        ("packed-ignore", {}, {}, ["weight_packed", "no quantization_config"]),
        ("fp8-ragged-blocks", {}, {}, ["F8_E4M3", "no quantization_config"]),
        ("fp8-ragged-blocks", None, {"weight_scale_inv": None}, ["1 missing", "weight_scale_inv"]),
        ("fp8-ragged-blocks", None, {"weight_scale_inv": np.ones((3, 2), np.float32)}, ["[3, 2]", "no scheme"]),
        ("fp8-ragged-blocks", None, {"weight": np.ones((136, 40), np.float16)}, ["F16 beside a scale"]),
        ("fp8-ragged-blocks", None, {"weight": Bytes("F8_E4M3FNUZ", np.ones((136, 40), np.uint8))}, ["FNUZ"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_a_broken_module_is_refused_with_its_key(name, config, changes, naming, tmp_path):
    quantised, _ = twins(name, tmp_path, config, {f"{UP}.{suffix}": part for suffix, part in changes.items()})
    files = ("--inputs", CASES / "llama-compressed/inputs.safetensors", "--outputs", tmp_path / "out")
    refused("forward", quantised, *files, naming=[UP if changes else "_proj", *naming])
