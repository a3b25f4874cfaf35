"""`[auth.attributes.NAME]` and `[auth.workspaces]`: where a caller's account is."""

import re
from typing import Annotated

from msgspec import Meta, field

from transom.config.logins import check_route
from transom.config.table import SettingsTable, check_pointer
from transom.naming import HEADER_NAME

DNS_LABEL = re.compile(r"[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?")

_CHOICE_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,62}", re.ASCII)


class AttributeSettings(SettingsTable, frozen=True):
    """`[auth.attributes.NAME]`: a fact about each caller, which fills `{caller.NAME}`."""

    label: str | None = None
    choices: dict[str, str] | tuple[str, ...] | None = None
    header: str | None = None
    default: str | None = None
    pointer: str | None = field(default=None, name="from")

    def __post_init__(self) -> None:
        check_pointer("from", self.pointer)
        if self.choices is not None:
            self._check_choices()
        if self.header is not None and (
            not HEADER_NAME.fullmatch(self.header)
            or self.header.lower() in ("authorization", "cookie", "host")
        ):
            raise ValueError('header must be the name of a header of your own, such as "X-Region"')
        if self.default is not None and not (
            self.default in self.values if self.values else DNS_LABEL.fullmatch(self.default)
        ):
            raise ValueError(f"default must be {self.expected}")

    def _check_choices(self) -> None:
        if not self.values:
            raise ValueError("choices is empty: list at least one, or leave it out for any label")
        if not all(map(_CHOICE_NAME.fullmatch, self.values)):
            raise ValueError('choices need short names, as in { eu = "https://eu.acme.example" }')
        if not all(value and value.isprintable() for value in self.values.values()):
            raise ValueError("each of choices must be one line of text")

    def label_of(self, name: str) -> str:
        """What a page calls the attribute, whose table is under `name`."""
        return self.label or name.replace("_", " ").capitalize()

    @property
    def values(self) -> dict[str, str]:
        """What each choice fills in, by its name. Empty if the attribute takes any DNS label."""
        if isinstance(self.choices, dict):
            return {name: value.rstrip("/") for name, value in self.choices.items()}
        return {name: name for name in self.choices or ()}

    @property
    def expected(self) -> str:
        """What a valid value is, in words."""
        if self.values:
            return f"one of {', '.join(self.values)}"
        return "one word of up to 63 letters, digits and hyphens, with no dots"


class WorkspacesSettings(SettingsTable, frozen=True):
    """`[auth.workspaces]`: how to list the workspaces that a caller belongs to."""

    list: str
    id: str = "/id"
    name: str | None = None
    items: str | None = None
    seconds: Annotated[float, Meta(gt=0, le=3600)] = 5
    any_workspace: bool = False

    def __post_init__(self) -> None:
        check_route("list", self.list, "GET /workspaces")
        for key in ("id", "name", "items"):
            check_pointer(key, getattr(self, key))
