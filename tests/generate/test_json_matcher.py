"""Holds JsonMatcher against jsonschema: random answers must be valid, and a value is taken exactly if it is valid."""

import json
import math
import os
import random
import subprocess

import pytest
from jsonschema.validators import validator_for
from program import BIN

RANDOM_SCHEMAS = int(os.environ.get("LAMINA_RANDOM_SCHEMAS", 60))
STRINGS = [
    "",
    "a",
    "ab",
    "abc",
    "b",
    "é",
    "你好",
    "😀",
    "😁!",
    'q"\\/',
    "\n\t\0\x7f",
    "\ud7ff\ue000",
    "\U0010ffff",
    "1",
]
NUMBERS = [0, -0.0, 1, 1.0, -1, 12, 120, 1.5, 1.25, -0.001, 1e-07, 2**53 + 1, -(2**63)]
EXTREMES = [5e-324, 2.5e-300, 10**40]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
STYLES = [{"separators": (",", ":")}, {}, {"indent": 2}, {"indent": 8}, {"indent": "\t"}]
PIECES = [b"true", b"false", b"null", b'":', b'",', b'"}', b'"]', b'{"', b"},", b"\\u", b"\\ud83d", b"\\uDE00", b"e30"]
PIECES += [b"\\u0061", b".0", b"\n  ", b"x" * 40, b"\xed\xa0", b"\xc0\x80", b"\xf4\x90", b"a\xe4", b"\xa0a", b""]

PERSON = {
    "$defs": {
        "Colour": {"enum": ["red", "green", "grün"], "title": "Colour", "type": "string"},
        "Pet": {
            "properties": {"name": {"type": "string", "minLength": 1, "maxLength": 8}, "kind": {"const": "cat"}},
            "required": ["name", "kind"],
            "type": "object",
        },
    },
    "properties": {
        "age": {"title": "Age", "type": "integer"},
        "colour": {"$ref": "#/$defs/Colour", "default": "red", "description": "The favourite"},
        "pets": {"anyOf": [{"items": {"$ref": "#/$defs/Pet"}, "type": "array"}, {"type": "null"}], "default": None},
        "scores": {"additionalProperties": {"type": "number"}, "type": "object"},
    },
    "required": ["age", "pets"],
    "additionalProperties": False,
    "type": "object",
}
SCHEMAS = {
    "anything": True,
    "pydantic": PERSON,
    "tree": {
        "type": "object",
        "properties": {"value": {"type": ["number", "null"]}, "children": {"type": "array", "items": {"$ref": "#"}}},
        "required": ["value"],
        "additionalProperties": False,
    },
    "tagged union": {
        "anyOf": [
            {"type": "object", "properties": {"tag": {"const": tag}, "x": {"type": tag}}, "required": ["tag", "x"]}
            for tag in TYPES
        ]
    },
    "enum": {"enum": [*STRINGS, *NUMBERS, None, True, [], [1, "a"], [1, ["b"]], {}, {"a": 1, "b": {"é": None}}]},
    "siblings": {
        "definitions": {"a/b ~": {"properties": {"a": {"type": "integer"}, "b": {"$ref": "#"}}}},
        "$ref": "#/definitions/a~1b%20~0",
        "type": "object",
        "anyOf": [{"required": ["a"]}, {"required": ["abc"], "additionalProperties": {"type": "string"}}],
    },
    "lengths": {
        "type": "array",
        "minItems": 1,
        "maxItems": 3,
        "items": {"type": "string", "anyOf": [{"maxLength": 1}, {"minLength": 3, "maxLength": 3}, {"const": "x" * 9}]},
    },
    "draft 4": {
        "$schema": "http://json-schema.org/draft-04/schema#",
        "type": "array",
        "items": {"type": "integer", "anyOf": [{"enum": [1, 12]}, {}]},
    },
}


def random_value(rng, depth=2):
    kind = rng.randrange(5 if depth > 0 else 3)
    if kind < 3:
        return rng.choice([STRINGS, NUMBERS, [None, True, False]][kind])
    if kind == 3:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return {key: random_value(rng, depth - 1) for key in rng.sample(STRINGS[:8], rng.randrange(4))}


def random_schema(rng, depth, references):
    """`references` are those that make no cycle if they are followed before the next array or object."""
    if depth < 0:
        return rng.choice([True, True, True, False, *({"type": name} for name in TYPES)])

    def inner():
        return random_schema(rng, depth - 1, ["#", "#/$defs/shared"])

    keywords = {
        "type": (0.6, lambda: rng.choice(["object", "array", rng.sample(TYPES, 3)])),
        "properties": (0.6, lambda: {key: inner() for key in rng.sample(STRINGS[:8], 3)}),
        "required": (0.4, lambda: rng.sample(STRINGS[:8], rng.randrange(3))),
        "additionalProperties": (0.5, lambda: rng.random() < 0.6 and inner()),
        "items": (0.5, inner),
        "anyOf": (0.3, lambda: [random_schema(rng, depth - 1, references) for _ in range(3)]),
        "enum": (0.1, lambda: [random_value(rng) for _ in range(8)]),
        "const": (0.02, lambda: random_value(rng)),
        "$ref": (0.2 * bool(references), lambda: rng.choice(references)),
        **dict.fromkeys(["minItems", "minLength"], (0.15, lambda: rng.randrange(3))),
        **dict.fromkeys(["maxItems", "maxLength"], (0.15, lambda: rng.randrange(4))),
    }
    return {keyword: make() for keyword, (chance, make) in keywords.items() if rng.random() < chance}


def near_instance(rng, schema, resolver, depth=4):
    """A value that follows some of the keywords, and so is often valid and otherwise nearly so."""
    if isinstance(schema, bool) or depth < 0 or rng.random() < 0.05:
        return rng.choice(EXTREMES) if rng.random() < 0.1 else random_value(rng)
    if "enum" in schema or "const" in schema:
        return rng.choice(schema.get("enum") or [schema["const"]])
    others = [*schema.get("anyOf", []), *([resolver(schema["$ref"])] if "$ref" in schema else [])]
    if others and rng.random() < 0.8:
        return near_instance(rng, rng.choice(others), resolver, depth)
    kinds = schema.get("type", TYPES)
    kind = kinds if isinstance(kinds, str) else rng.choice(kinds)
    if kind == "array":
        return [near_instance(rng, schema.get("items", True), resolver, depth - 1) for _ in range(rng.randrange(4))]
    if kind == "object":
        declared, other = schema.get("properties", {}), schema.get("additionalProperties", True)
        keys = [*schema.get("required", []), *(key for key in declared if rng.random() < 0.5)]
        keys += rng.sample(STRINGS, rng.random() < 0.2)
        return {key: near_instance(rng, declared.get(key, other), resolver, depth - 1) for key in keys}
    return rng.choice({"null": [None], "boolean": [True, False], "string": STRINGS}.get(kind, NUMBERS))


def shuffled(rng, value):
    if isinstance(value, dict):
        return {key: shuffled(rng, value[key]) for key in rng.sample(list(value), len(value))}
    return [shuffled(rng, item) for item in value] if isinstance(value, list) else value


def vocabulary(rng, texts):
    """Each byte, and runs of the texts that pay no heed to where values or characters end."""
    tokens = {bytes([byte]) for byte in range(256)} | set(PIECES)
    for text in rng.choices(texts, k=250):
        start = rng.randrange(len(text))
        tokens.add(text[start : start + rng.randint(2, 12)])
    return sorted(tokens)


def tokenize(rng, text, ids):
    cut = []
    while text:
        size = rng.choice([size for size in range(1, 13) if text[:size] in ids])
        cut.append(ids[text[:size]])
        text = text[size:]
    return cut


def strict_loads(data):
    def finite(text):
        assert math.isfinite(float(text)), data
        return float(text)

    value = json.loads(data.decode(), parse_float=finite, parse_constant=finite)
    json.dumps(value, ensure_ascii=False).encode()  # Raises at a lone surrogate.
    return value


def compare(schema, seed):
    """Returns how many values were valid, how many were not, and how many random answers came to an end."""
    rng = random.Random(seed)
    validator = validator_for(schema)(schema)
    values = [near_instance(rng, schema, lambda pointer: follow(schema, pointer)) for _ in range(150)]
    texts = [
        json.dumps(shuffled(rng, value), ensure_ascii=rng.random() < 0.5, **rng.choice(STYLES)).encode()
        for value in values
    ]
    tokens = vocabulary(rng, texts)
    ids = {token: number for number, token in enumerate(tokens)}
    request = {
        "schema": json.dumps(schema),
        "tokens": [list(token) for token in tokens],
        "weights": [40 if token in b'"]}' else 0.2 if len(token) == 1 else 1 for token in tokens] + [1],
        "texts": [tokenize(rng, text, ids) for text in texts],
        "samples": 12,
    }
    done = subprocess.run([BIN / "json_matcher_driver"], input=json.dumps(request), capture_output=True, text=True)
    assert done.returncode == 0, (schema, done.stderr)
    reply = json.loads(done.stdout)
    if "error" in reply:
        assert "no value satisfies" in reply["error"], schema
        reply = {"accepted": [False] * len(values), "samples": []}
    for value, text, accepted in zip(values, texts, reply["accepted"], strict=True):
        assert accepted == validator.is_valid(value), (schema, text)
    for sample in reply["samples"]:
        text = b"".join(tokens[number] for number in sample)
        assert validator.is_valid(strict_loads(text)), (schema, text)
    return sum(reply["accepted"]), reply["accepted"].count(False), len(reply["samples"])


def follow(schema, pointer):
    for step in pointer.split("/")[1:]:
        schema = schema[step.replace("%20", " ").replace("~1", "/").replace("~0", "~")]
    return schema


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_as_people_write_them(name):
    valid, _, answers = map(sum, zip(*(compare(SCHEMAS[name], seed) for seed in range(3)), strict=True))
    assert valid >= 20
    assert answers >= 6


def test_random_schemas():
    counts = []
    for seed in range(RANDOM_SCHEMAS):
        rng = random.Random(seed)
        schema = random_schema(rng, 2, ["#/$defs/shared"]) | {"$defs": {"shared": random_schema(rng, 1, [])}}
        counts.append(compare(schema, seed))
    valid, invalid, answers = (sum(column) / RANDOM_SCHEMAS for column in zip(*counts, strict=True))
    assert min(valid, invalid) >= 20
    assert answers >= 5
