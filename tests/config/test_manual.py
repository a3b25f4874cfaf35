"""The pages on settings and shaping say what is so."""

import os
import re
import tomllib

import pytest
from msgspec import NODEFAULT, inspect, to_builtins

from support.needs import ROOT
from transom.config import ApiSettings, Override, Settings, load_settings

DOCS = ROOT / "docs/reference"


def tables(kind, name=""):
    """Each table of settings, by its name, with the default of each key."""
    keys = {}
    for field in kind.fields:
        if name == "apis.NAME" and field.name in ("upstream", *ApiSettings.__struct_fields__):
            continue  # The page refers to `[api]` and `[upstream]` for these.
        if name == "tools.define.NAME" and field.name in Override.__struct_fields__:
            continue
        if (name, field.name) == ("tools.override.NAME", "error_when"):
            yield f"{name}.{field.name}", {}  # The page refers to `[upstream.error_when]`.
            continue
        inner = f"{name}.{field.name}".lstrip(".")
        held = getattr(field.type, "types", [field.type])[0]
        if isinstance(getattr(held, "value_type", None), inspect.StructType):
            inner, held = f"{inner}.NAME", held.value_type
        if isinstance(held, inspect.StructType):
            yield from tables(held, inner)
        else:
            factory = field.default_factory
            keys[field.encode_name] = field.default if factory is NODEFAULT else factory()
    if name:
        yield name, keys


def documented():
    sections = re.split(r"^#+ `\[(.+)\]`$", (DOCS / "settings.md").read_text(), flags=re.M)
    return {
        name: dict(re.findall(r"^\| `(\w+)` \| (.*?) \|", text, flags=re.M))
        for name, text in zip(sections[1::2], sections[2::2], strict=True)
    }


def test_the_reference_has_every_setting_and_no_other():
    real = {name: set(keys) for name, keys in tables(inspect.type_info(Settings))}
    assert {name: set(keys) for name, keys in documented().items()} == real


def test_the_reference_gives_the_real_defaults():
    shown = documented()
    for name, keys in tables(inspect.type_info(Settings)):
        for key, default in keys.items():
            cell = shown[name][key]
            if default is NODEFAULT or default is None:
                is_required = default is NODEFAULT and key != "equals"  # Its default is unset.
                assert (cell == "required") == is_required, (name, key)
            else:
                expected = to_builtins(list(default) if isinstance(default, tuple) else default)
                assert tomllib.loads(f"v = {cell.strip('`')}")["v"] == expected, (name, key)


@pytest.mark.parametrize("page", ["settings.md", "tools.md", "documents.md"])
def test_every_example_of_settings_is_accepted(page, write, monkeypatch):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), flags=re.S)
    assert examples
    for example in examples:
        for variable in set(re.findall(r"\$\{(\w+)\}", example)) - os.environ.keys():
            monkeypatch.setenv(variable, "x" * 32)
        load_settings(write("transom.toml", example), {})
