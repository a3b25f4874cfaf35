"""`{caller.NAME}` in a setting: its syntax, and where it may stand in a URL."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import product

from transom.config.table import check_url

PLACEHOLDER = re.compile(r"\{caller\.([a-z][a-z0-9_]*)\}")
IDENTITY = ("account", "id")
"""The names that every signed-in caller fills."""
WORKSPACE = "workspace"

_LOOKALIKE = re.compile(r"\{ *caller\.[\w. -]{0,40}\}", re.IGNORECASE)
_HOST = re.compile(r"(?:\w+://)?([^/?#]*)")
# After a caller's label, the host has a domain of the vendor's: two labels, or `localhost`.
_OWN_DOMAIN = re.compile(r"[a-z0-9-]*(\.localhost|(\.[a-z0-9-]+)+\.[a-z][a-z0-9-]*)(:\d+)?", re.I)


def placeholders_in(values: object) -> frozenset[str]:
    """The NAME of each `{caller.NAME}` anywhere in `values`."""
    return frozenset(PLACEHOLDER.findall(str(values)))


def placeholders_in_host(url: str) -> frozenset[str]:
    return placeholders_in(_host_of(url))


def check_placeholders(values: object, known: Collection[str] | None = None) -> None:
    """Raises `ValueError` for a placeholder that is malformed, or whose name is not `known`.

    A misspelt placeholder would be sent literally, and make all callers one account.
    """
    for found in _LOOKALIKE.findall(str(values)):
        match = PLACEHOLDER.fullmatch(found)
        if match is None or (known is not None and match[1] not in known):
            names = " or ".join(f"{{caller.{name}}}" for name in known or IDENTITY)
            raise ValueError(
                f"{found} is never filled in: write {names}, or add it under [auth.attributes]"
            )


def example_values(
    names: Collection[str], choices: Mapping[str, Collection[str]]
) -> Iterator[dict[str, str]]:
    """Each combination of the `choices` of these names. A name that has none gets one label."""
    for values in product(*(choices.get(name) or ["label"] for name in names)):
        yield dict(zip(names, values, strict=True))


def example_urls(url: str, choices: Mapping[str, Collection[str]]) -> list[str]:
    return [filled(url, values) for values in example_values(placeholders_in(url), choices)]


def filled(text: str, values: Mapping[str, str]) -> str:
    """`text` with the placeholders that `values` names filled in, and the others left."""
    return PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)


def check_url_template(key: str, url: str, choices: Mapping[str, Collection[str]]) -> None:
    """Raises `ValueError` unless `url` is whole for every caller, and no caller can name a host.

    `choices` has each attribute's values, which are empty if it takes any DNS label.
    """
    host = _host_of(url)
    for match in PLACEHOLDER.finditer(host):
        if match[1] not in choices:
            raise ValueError(f"{key} has {match[0]} in its host, where only an attribute may stand")
        rest = example_urls(host[match.end() :], choices)
        if not (choices[match[1]] or all(map(_OWN_DOMAIN.fullmatch, rest))):
            raise ValueError(
                f"{key} would let a caller name any host. Give [auth.attributes.{match[1]}] "
                f"choices, or end the host with your domain, as in https://{match[0]}.acme.example"
            )
    for example in example_urls(url, choices):
        check_url(key, example)
        if "@" in _host_of(example):
            raise ValueError(f"{key} holds a password: send it in an Authorization header instead")


def _host_of(url: str) -> str:
    match = _HOST.match(url)
    assert match  # The pattern also matches empty text.
    return match[1]
