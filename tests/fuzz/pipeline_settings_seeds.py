import json


def seeds() -> list[bytes]:
    """Each at two lengths, so that both readers meet it."""
    modules = [
        {"path": path, "type": f"a.{kind}"}
        for path, kind in (("", "Transformer"), ("p", "Pooling"), ("n", "Normalize"))
    ]
    pooling = {"pooling_mode_cls_token": True, "max_seq_length": 5, "prompts": {"q": "a"}, "default_prompt_name": "q"}
    generation = {"forced_decoder_ids": [[1, None], [2, 4]], "suppress_tokens": [1], "max_initial_timestamp_index": 1}
    named = {"pooling_mode": ["max"], "language": "english", "task": "translate", "num_beams": 2}
    return [(json.dumps(value) + end).encode() for value in (modules, pooling, generation, named) for end in ("", " ")]
