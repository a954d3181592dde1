"""An adapter's tokenizer, chat template and generation config win over its base's."""

import json
import shutil

import numpy as np
import pytest
import tiny_chat
from program import edit_json, lamina, refused
from safetensors.numpy import save_file

OWN_TEMPLATE = "{{ eos_token }}Q: {{ messages[0].content }}"


def write_adapter(folder, base):
    """Its pair changes nothing, so only its other files can change an answer."""
    folder.mkdir()
    config = {"peft_type": "LORA", "r": 1, "lora_alpha": 1, "base_model_name_or_path": str(base)}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    module = "base_model.model.model.layers.0.self_attn.q_proj"
    pair = {"lora_A": np.ones((1, 32), np.float32), "lora_B": np.zeros((32, 1), np.float32)}
    save_file({f"{module}.{name}.weight": value for name, value in pair.items()}, folder / "adapter_model.safetensors")


def answer(*model):
    return lamina("run", *model, "--prompt", "a river", "--max-tokens", 12, "--precision", "exact").out


def without_weights(model):
    request = json.dumps({"messages": [{"role": "user", "content": "a river"}]})
    return [lamina(*command, model, stdin=request).out for command in (["prompt"], ["prompt", "--ids"], ["tokenize"])]


def own_template(folder):
    (folder / "chat_template.jinja").write_text(OWN_TEMPLATE)
    return ["chat_template.jinja"]


def own_settings(folder):
    edit_json(folder / "tokenizer_config.json", chat_template=OWN_TEMPLATE, eos_token="<|im_start|>")
    return ["tokenizer_config.json"]


def own_tokenizer(folder):
    """It brings no template, so the base's is run."""
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    vocabulary["r"], vocabulary["s"] = vocabulary["s"], vocabulary["r"]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return ["tokenizer.json"]


def own_stop_id(folder):
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ord(answer(folder)[3])}))
    return ["generation_config.json"]


@pytest.mark.parametrize("change", [own_template, own_settings, own_tokenizer, own_stop_id])
def test_an_adapters_files_act_as_if_they_were_the_models(change, tmp_path):
    base, adapter, changed = tmp_path / "base", tmp_path / "adapter", tmp_path / "changed"
    base.mkdir()
    shutil.copytree(tiny_chat.write(base), changed)
    write_adapter(adapter, base)
    plain = answer(base)
    assert answer(adapter) == plain
    assert without_weights(adapter) == without_weights(base)

    for name in change(changed):
        shutil.copy(changed / name, adapter)
    expected = answer(changed)
    assert expected != plain
    assert answer(base, "--adapter", adapter) == expected
    assert answer(adapter) == expected
    assert without_weights(adapter) == without_weights(changed)
    if change is not own_stop_id:
        assert answer(adapter, "--tokenizer", base) == plain


def test_an_adapter_with_its_own_text_files_needs_no_base_for_them(tmp_path):
    base, adapter = tiny_chat.write(tmp_path), tmp_path / "adapter"
    write_adapter(adapter, tmp_path / "absent")
    refused("tokenize", adapter, stdin="a", naming=["base_model_name_or_path", "absent"])
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(base / name, adapter)
    assert without_weights(adapter) == without_weights(base)
