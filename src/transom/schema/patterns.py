"""Matches the ECMA-262 patterns of JSON Schema, with the validator's own regex engines."""

import re
from functools import lru_cache

from jsonschema_rs import (
    Draft202012Validator,
    FancyRegexOptions,
    RegexOptions,
    ValidationError,
    Validator,
)

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def for_engine(pattern: str) -> str:
    """Unescapes `\\<` and `\\>`, which are brackets in ECMA-262 but word edges to the engines."""
    return _ESCAPE.sub(lambda escape: escape[1] if escape[1] in "<>" else escape[0], pattern)


@lru_cache(maxsize=1024)
def matcher(pattern: str, linear: bool = True) -> Validator | None:
    """Returns a validator for `pattern`, or `None` if the regex engine cannot compile it.

    The `linear` engine has no look-around or back-references.
    """
    options = RegexOptions() if linear else FancyRegexOptions(backtrack_limit=100_000)
    try:
        return Draft202012Validator({"pattern": for_engine(pattern)}, pattern_options=options)
    except ValidationError:
        return None


def matches(pattern: str, text: str) -> bool:
    compiled = matcher(pattern)
    return compiled is not None and compiled.is_valid(text)
