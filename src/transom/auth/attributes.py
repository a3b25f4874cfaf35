"""`[auth.attributes]`: reads and checks where a caller's account is, and binds the caller to it.

An attribute's *choice* is what a person gives and what is stored, such as `eu`. Its *value* is what
that fills in, such as a URL. For an attribute that takes any DNS label, the two are the same.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import product

from transom.auth.errors import InvalidAttribute
from transom.config import Settings
from transom.config.attributes import DNS_LABEL
from transom.config.placeholders import WORKSPACE, placeholders_in, placeholders_in_host
from transom.model import Caller, Json, at_pointer
from transom.problems import Problem

Choices = dict[str, str]
"""The checked choice of each attribute, by the attribute's name."""


class Attributes:
    """The attributes of one server. Each method that takes input raises `InvalidAttribute`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = attributes = settings.auth.attributes
        self.asked = {name: each for name, each in attributes.items() if not each.pointer}
        """Those that a caller with a credential of their own may choose."""
        self._values = {name: each.values for name, each in attributes.items()}
        # Most requests name a choice exactly, and are spared the search.
        self._exact = {
            (name, text): _choice_among(values, text, False)
            for name, values in self._values.items()
            for text in values
        }
        self.defaults = {name: each.default for name, each in attributes.items() if each.default}
        self._headers = {
            name: each.header.lower() for name, each in attributes.items() if each.header
        }
        self._has_workspaces = settings.auth.workspaces is not None
        upstreams = (settings.upstream, *(api.upstream for api in settings.apis.values()))
        urls = [each.url for each in upstreams if each.url]
        self._in_host = {name for url in urls for name in placeholders_in_host(url)}
        self.in_url = placeholders_in(urls).intersection(attributes)
        self._realm_names = sorted(self.in_url)
        self.default_realm = self.realm({})

    def parse(self, given: Mapping[str, object], *, or_values: bool = False) -> Choices:
        """Checks what was given. With `or_values`, a choice may also be named by its value."""
        return {name: self._choice(name, value, or_values) for name, value in given.items()}

    def in_headers(self, headers: Mapping[str, str]) -> Choices:
        """The choices in a request's headers."""
        if not self._headers:
            return {}
        return self.parse({n: headers[h] for n, h in self._headers.items() if headers.get(h)})

    def as_headers(self, choices: Mapping[str, str]) -> dict[str, str]:
        return {header: choices[name] for name, header in self._headers.items() if name in choices}

    def choose(self, given: Mapping[str, str]) -> Choices:
        """A caller's choice, or else the default, of every attribute that is `asked`."""
        chosen = {}
        for name in self.asked:
            chosen[name] = self._choice(name, given.get(name) or self.defaults.get(name), False)
        return chosen

    def read(self, answer: Json) -> Choices:
        """The attributes that `from` finds in the claims of a token, or in an answer of the API."""
        found = {}
        for name, attribute in self.settings.items():
            try:
                value = at_pointer(answer, attribute.pointer) if attribute.pointer else None
            except LookupError:
                continue
            if value not in (None, ""):
                found[name] = value
        return self.parse(found, or_values=True)

    def values(self, choices: Mapping[str, str]) -> dict[str, str]:
        """The value of each attribute that has a choice or a default."""
        # The settings may have changed since the choices were stored.
        stored = {name: choice for name, choice in choices.items() if name in self.settings}
        checked = self.defaults | self.parse(stored)
        return {name: self._values[name].get(choice, choice) for name, choice in checked.items()}

    def realm(self, choices: Mapping[str, str]) -> str:
        """The choices that make the API's URL. Accounts in different realms are different."""
        return "/".join(
            choices.get(name) or self.defaults.get(name, "") for name in self._realm_names
        )

    @property
    def realms(self) -> list[str]:
        """Every realm. Empty if there are none, or if a DNS label makes any number of them."""
        every = product(*(self._values[name] for name in self._realm_names))
        return ["/".join(choices) for choices in every if choices]

    def bind(self, caller: Caller, choices: Mapping[str, str]) -> Caller:
        """`caller` with a value for every attribute, and an id that differs with each of them."""
        if not (self.settings or self._has_workspaces):
            return caller
        every = self.parse({n: choices.get(n) or self.defaults.get(n) for n in self.settings})
        values = self.values(every)
        if self._has_workspaces and WORKSPACE in choices:
            values[WORKSPACE] = choices[WORKSPACE]
        caller_id = "/".join([*(every[name] for name in sorted(every)), caller.id])
        return replace(caller, id=caller_id, attributes=values, realm=self.realm(every))

    def bind_own(self, caller: Caller, chosen: Mapping[str, str] | None = None) -> Caller:
        """Binds a caller that the vendor's code made. Its `attributes` win over those `chosen`."""
        if caller.realm is not None or not (self.settings or self._has_workspaces):
            return caller
        return self.bind(
            caller, {**(chosen or {}), **self.parse(caller.attributes, or_values=True)}
        )

    def bind_unchecked(self, caller: Caller) -> Caller:
        """Binds a caller who came by no sign-in, such as a test's. Raises a `Problem`.

        An anonymous caller has only the defaults, and keeps their id.
        """
        if not self.settings:
            return caller
        if caller.kind == "anonymous" and not caller.attributes:
            return replace(caller, attributes=self.values({}), realm=self.default_realm)
        try:
            return self.bind_own(caller)
        except InvalidAttribute as refusal:
            raise Problem("forbidden", f"Nothing was sent: {refusal}.", retryable=True) from None

    def check_agrees(self, caller: Caller, given: Choices) -> None:
        """Refuses a choice that the caller's sign-in did not take, which would be ignored."""
        values = caller.attributes or self.values({})
        for name, choice in given.items():
            if self._values[name].get(choice, choice) != values.get(name):
                raise InvalidAttribute(name, f"this sign-in has another {name}, and cannot choose")

    def _choice(self, name: str, given: object, or_values: bool) -> str:
        if type(given) is str and (exact := self._exact.get((name, given))):
            return exact
        text = str(given).strip() if type(given) in (str, int) else ""
        if name == WORKSPACE and self._has_workspaces and text and text.isprintable():
            return text
        if name not in self.settings:
            raise InvalidAttribute(name, f"there is no [auth.attributes.{name}]")
        if values := self._values[name]:
            if choice := _choice_among(values, text, or_values):
                return choice
        elif DNS_LABEL.fullmatch(text):
            # Hosts ignore case, so `Acme` must not be another account than `acme`.
            return text.lower() if name in self._in_host else text
        must = "is needed, and must" if given is None else "must"
        raise InvalidAttribute(name, f"{name} {must} be {self.settings[name].expected}")


def _choice_among(values: Mapping[str, str], text: str, or_values: bool) -> str | None:
    """The choice that `text` names. Of several with one value, it is always the first."""
    by_name = {name.lower(): value for name, value in values.items()}
    value = values.get(text) or by_name.get(text.lower()) or (or_values and text.rstrip("/"))
    return next((name for name, each in values.items() if each == value), None)
