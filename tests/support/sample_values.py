"""Seeded values that fit a published JSON Schema, as a model that reads it might write them."""

import re
from functools import cache
from random import Random

from hypothesis import find, settings
from hypothesis import strategies as st

from transom import Problem
from transom.model import OWN_ARGUMENTS

# What is checked can be stricter than what is published, so later tries fill in less.
FULL_DEPTHS = (2, 2, 2, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0)
_TEXTS = ("a b&c=d", "né/+%2F", "x?y#z")
_FORMATS = {
    "date": "2024-03-01",
    "date-time": "2024-03-01T08:00:00+02:00",
    "email": "a+b@example.com",
    "uri": "https://example.com/a?b=c&d",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
    "byte": "+/8=",
}
_DEEPEST = 12


class Generator:
    """Fills in every member down to `full_depth`, and below that what is required and one more."""

    def __init__(self, random, full_depth):
        self._random = random
        self._full_depth = full_depth

    def value(self, schema, depth=0):
        schema = self._one_shape(schema)
        if "const" in schema:
            return schema["const"]
        if choices := [choice for choice in schema.get("enum", ()) if choice not in (None, "")]:
            return self._random.choice(choices)
        match _type_of(schema):
            case "object":
                return self._object(schema, depth)
            case "array":
                count = schema.get("minItems") or (2 if depth <= self._full_depth else 1)
                count = min(count, schema.get("maxItems", count)) * (depth < _DEEPEST)
                items = [self.value(schema.get("items", {}), depth + 1) for _ in range(count)]
                distinct = [item for at, item in enumerate(items) if item not in items[:at]]
                return distinct if schema.get("uniqueItems") else items
            case "integer" | "number":
                least = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
                most = schema.get("maximum", schema.get("exclusiveMaximum", 10**9) - 1)
                return int(min(max(least, self._random.randint(1, 9)), most))
            case "boolean":
                return self._random.random() < 0.5
            case "null":
                return None
        return self._string(schema)

    def _one_shape(self, schema):
        """`schema` with one branch of each union, and with `allOf` merged."""
        merged = dict(schema) if isinstance(schema, dict) else {}
        parts = list(merged.pop("allOf", ()))
        for keyword in ("oneOf", "anyOf"):
            if branches := merged.pop(keyword, None):
                useful = [branch for branch in branches if not _is_blank(branch)]
                parts.append(self._random.choice(useful or branches))
        for part in map(self._one_shape, parts):
            ours, theirs = merged.get("properties", {}), part.get("properties", {})
            both = {name: {"allOf": [ours[name], theirs[name]]} for name in ours if name in theirs}
            properties = theirs | ours | both
            required = [*part.get("required", ()), *merged.get("required", ())]
            stated = {key: value for key, value in merged.items() if value != {}}
            merged = part | stated | {"properties": properties, "required": required}
        return merged

    def _object(self, schema, depth):
        properties = {
            name: s for name, s in schema.get("properties", {}).items() if _is_writable(s)
        }
        if properties.keys() == {"filename", "mediaType", "text", "base64"}:
            return {"filename": "né.txt", "text": "two\r\nlines"}
        if not properties and isinstance(schema.get("additionalProperties"), dict):
            return {"key": self.value(schema["additionalProperties"], depth + 1)}
        names = list(schema.get("required", ()))
        if depth < self._full_depth:
            names += properties
        elif properties and self._full_depth and depth < self._full_depth + 2:
            names.append(self._random.choice(list(properties)))
        return {name: self.value(properties.get(name, {}), depth + 1) for name in names}

    def _string(self, schema):
        least, most = schema.get("minLength", 1), schema.get("maxLength", 10_000)
        if "pattern" in schema:
            return self._random.choice(_matching(schema["pattern"], max(least, 1), most))
        text = (
            _FORMATS.get(schema.get("format"))
            or f"{self._random.choice(_TEXTS)}{self._random.randrange(99)}"
        )
        return text.ljust(least, "x")[:most]


def _type_of(schema):
    kinds = schema.get("type") or ["object" if schema.get("properties") else "string"]
    return kinds if isinstance(kinds, str) else min(kinds, key=lambda kind: kind == "null")


def _is_writable(schema):
    return "Read-only." not in schema.get("description", "") if isinstance(schema, dict) else schema


def _is_blank(schema):
    return isinstance(schema, dict) and (schema.get("type") == "null" or schema.get("enum") == [""])


@cache
def _matching(pattern, least, most):
    # A long run of hexadecimal digits is common, and slow to search for.
    if run := re.fullmatch(r"\^0x\[a-fA-F0-9\]\{(\d+)(,\d*)?\}\$", pattern):
        return ["0x" + "a" * int(run[1])]
    texts = st.from_regex(
        pattern, fullmatch=True, alphabet=st.characters(min_codepoint=33, max_codepoint=126)
    )
    options = settings(phases=["generate"], max_examples=1000)
    fitting = texts.filter(lambda text: least <= len(text) <= most)
    return find(
        st.lists(fitting, min_size=4, max_size=4),
        lambda found: len(set(found)) > 1,
        settings=options,
        random=Random(0),
    )


def call_with_samples(client, name, schema):
    """Calls the tool with generated arguments, and returns those that it took, and its answer."""
    properties = {key: s for key, s in schema["properties"].items() if key not in OWN_ARGUMENTS}
    random = Random(name)
    for depth in FULL_DEPTHS:
        arguments = Generator(random, depth).value(schema | {"properties": properties})
        try:
            return arguments, client.call(name, **arguments)
        except Problem as problem:
            if problem.code != "invalid_arguments":
                raise
            refusal = problem
    raise refusal
