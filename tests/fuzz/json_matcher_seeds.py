import json


def seeds() -> list[bytes]:
    record = {"type": "object", "properties": {"a": {"$ref": "#"}, "é": {"type": ["integer", "null"]}}}
    cases = [
        (True, {"a": [1.5e300, "😀\n", None, True]}),
        (record | {"required": ["é"], "additionalProperties": False}, {"a": {"é": 1}, "é": None}),
        ({"items": {"enum": ["ab", "😀", 1, 1e-7, [1], {"a": False}]}, "maxItems": 4}, ["😀", 1e-7, {"a": False}]),
        ({"items": {"anyOf": [{"maxLength": 1}, {"minLength": 3}, {"const": "ab"}]}, "minItems": 1}, ["a", "abc"]),
        ({"$defs": {"r": record}, "$ref": "#/$defs/r", "anyOf": [{"required": ["b"]}, record]}, {"a": {}, "b": 1}),
    ]
    return [f"{json.dumps(schema)}\0{json.dumps(value)}".encode() for schema, value in cases]
