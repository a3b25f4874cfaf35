"""Decides which of a skill's words name tools, and where and for whom those tools are served."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from transom.catalog import Catalog
from transom.config import Settings
from transom.model import ANONYMOUS, OWN_ARGUMENTS, Caller, Definitions, Json, Tool
from transom.naming import word_set, words
from transom.openapi import Api
from transom.problems import did_you_mean, nearest
from transom.skills.mentions import Form, Mention
from transom.workspaces import LIST_WORKSPACES

_BUILT_IN = {
    name: condition
    for names, condition in {
        "run_script": "[tools] scripts = true and something to call",
        "preview_script run_write_script": "[tools] scripts = true and something to call",
        "search_operations call_read call_write call_destructive": '[tools] mode = "search"',
        "describe_operation": "search mode or scripts",
        "list_guides get_guide search_docs": "[docs] guides",
        "list_api_groups get_api_spec": "[docs] api = true",
        "create_upload": "[files] links = true and a tool that takes a file",
        "wait_for_result": "a tool that starts background work",
        "list_workspaces": "[auth.workspaces]",
        "send_feedback": "[usage] feedback = true",
    }.items()
    for name in names.split()
}
"""transom's own tools, each with what a server needs to offer it."""
_CLIENT_TOOLS = word_set(
    "agent applypatch askuserquestion bash edit glob googlewebsearch grep listdirectory "
    "listmcpresourcestool ls multiedit notebookedit read readfile readmcpresourcetool replace "
    "runshellcommand shell skill task todowrite webfetch websearch write writefile"
)
"""The usual tools of Claude Code, Codex and Gemini CLI, as `_letters` gives them."""
_VERBS = word_set("add cancel create delete get list remove search send update")
_QUALIFIED = re.compile(r"mcp__(.+?)(?:__(.+))?")


class Verdict(NamedTuple):
    """What a word is: a served tool, a tool that is missing, or perhaps a missing tool."""

    kind: Literal["served", "missing", "doubtful"]
    name: str
    message: str = ""


class ServerTools:
    """The tools of a server, as a skill sees them."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        catalog: Catalog,
        definitions: Definitions,
        apis: Sequence[Api],
        functions: Sequence[Tool],
    ) -> None:
        """The tools of `apis`, and `functions`, are those from before `[tools]` was applied."""
        self.definitions = definitions
        self._name = name
        self._catalog = catalog
        self._apis = apis
        self._originals = [*(tool for api in apis for tool in api.tools), *functions]
        self._callable = lru_cache(maxsize=256)(self._find_callable)
        self.by_address = {
            address: self._callable(address, None) for address in settings.endpoints.values()
        }
        """The names of the tools that each address serves."""
        self._served = frozenset[str]().union(*self.by_address.values())
        self._by_letters = {_letters(name): name for name in sorted(self._served)}

    def callable_by(self, caller: Caller, address: str) -> frozenset[str]:
        """The names of the tools that `caller` may call at `address`, listed or found by search."""
        return self._callable(address, caller.scopes)

    def judge(self, mention: Mention, own_names: Collection[str]) -> Verdict | None:
        """Returns `None` for a word that is no tool of this server.

        `own_names` are those that the skill's code defines.
        """
        name, form = mention.word, mention.form
        if qualified := _QUALIFIED.fullmatch(name):
            # The client chooses the label, so another label may be this server's or not.
            is_ours = _letters(qualified[1]) == _letters(self._name)
            if not (is_ours and qualified[2]):
                return None
            name, form = qualified[2], Form.CERTAIN
        if form == Form.ALLOWED and name not in self._served and self._is_clients_own(name):
            return None
        is_known = name in self._served or name in self._unserved
        if is_known and form < Form.CALLED and self._has_another_meaning(name, own_names):
            return None
        if name in self._served:
            return Verdict("served", name)
        if name in self._unserved:
            return Verdict("missing", name, f"the tool {name} {self._unserved[name]}")
        if form >= Form.ALLOWED:
            return Verdict("missing", name, self._unknown(name, form))
        return None if form == Form.IN_CODE or name in own_names else self._guess(name, form)

    def _has_another_meaning(self, name: str, own_names: Collection[str]) -> bool:
        """Whether a tool's name is also a plain word such as `search`, a variable or a field."""
        return len(words(name)) < 2 or name in own_names or name in self._data_words

    def _guess(self, name: str, form: Form) -> Verdict | None:
        """Judges a code span that is neither a tool's name nor its former one."""
        # A name in capitals is a constant, or a variable of the environment.
        if name.isupper() or name in self._data_words or _letters(name) in _CLIENT_TOOLS:
            return None
        otherwise = "If it is no tool of this server, write it without backticks."
        if meant := self._misspelt(name):
            text = f"there is no tool {name}. Did you mean {meant}? {otherwise}"
            return Verdict("missing", name, text)
        parts = words(name)
        if len(parts) > 1 and (form == Form.CALLED or (parts[0], _style(name)) in self._openings):
            hint = did_you_mean(name, self._served)
            text = f"{name} reads like a tool, and there is no such tool.{hint} {otherwise}"
            return Verdict("doubtful", name, text)
        return None

    def _misspelt(self, name: str) -> str | None:
        """Returns the tool that `name` differs from only in case, punctuation or one typo."""
        typed = _letters(name)
        # `created_invoice` is a value or an event, however close to `create_invoice`.
        past = {word for word in words(name) if word.endswith("ed")}
        close = [
            tool
            for letters, tool in self._by_letters.items()
            if _within_one_typo(typed, letters) and len(words(tool)) > 1 and past <= {*words(tool)}
        ]
        return next(iter(nearest(name, close)), None)

    def _unknown(self, name: str, form: Form) -> str:
        fix = did_you_mean(name, self._served) or " `transom tools` lists them."
        if form == Form.ALLOWED:
            fix += f" Write a client's tool as {name}(*), and another server's as mcp__ITS__{name}."
        return f"there is no tool {name}.{fix}"

    def _is_clients_own(self, name: str) -> bool:
        """Whether an entry of `allowed-tools` that is not served is a tool of the client."""
        if _letters(name) in _CLIENT_TOOLS:
            return True
        # Claude Code keeps gaining tools, and each begins with a capital.
        return (
            name[0].isupper()
            and not any(tool[0].isupper() for tool in self._served)
            and not (name in self._unserved or self._misspelt(name))
        )

    def _find_callable(self, address: str, scopes: frozenset[str] | None) -> frozenset[str]:
        caller = replace(ANONYMOUS, scopes=scopes)
        catalog = self._catalog.at(address)
        names = {tool.name for tool in catalog.visible(caller)}
        # Only a caller with several workspaces is shown this tool, but any can call it.
        if (tool := catalog.tools.get(LIST_WORKSPACES)) and tool.allows(caller):
            names.add(tool.name)
        return frozenset(names)

    @cached_property
    def _unserved(self) -> dict[str, str]:
        """Maps each name that a tool has or had, and that no address serves, to cause and fix."""
        internal = "is internal, so no agent can call it. Publish it, or take it out of the skill."
        left_out = (
            "is left out by include, exclude, read_only or mode under [tools]. "
            "Serve it, or take it out of the skill."
        )
        # An override keeps a tool's `source`, so that object identifies the tool after a rename.
        present = {tool.source: tool.name for tool in self.definitions.tools}
        hidden = {tool.source: tool.name for tool in self.definitions.internal}
        reasons = dict.fromkeys(present.values(), left_out)
        reasons |= dict.fromkeys(hidden.values(), internal)
        reasons |= {name: f"is not served: it needs {need}." for name, need in _BUILT_IN.items()}
        for tool in self._originals:
            reason = internal if tool.source in hidden else left_out
            if (new_name := present.get(tool.source)) in self._served:
                reason = f"is served under another name. Did you mean {new_name}?"
            reasons |= dict.fromkeys(filter(None, (tool.name, tool.http.operation_id)), reason)
        return {name: reason for name, reason in reasons.items() if name not in self._served}

    @cached_property
    def _openings(self) -> set[tuple[str, str]]:
        """Each verb that begins the name of one of the vendor's tools, with that name's style."""
        names = (name for name in self._served if name not in _BUILT_IN)
        return {
            (verb, _style(name)) for name in names for verb in words(name)[:1] if verb in _VERBS
        }

    @cached_property
    def _data_words(self) -> frozenset[str]:
        """The fields, parameters, schemas and values that the APIs and the functions declare."""
        functions = (tool for tool in self._originals if tool.kind == "function")
        sources = [
            [api.document for api in self._apis],
            [[tool.schema(), tool.output.schema()] for tool in functions],
        ]
        return OWN_ARGUMENTS.union(_declared(sources))


def _declared(value: Json) -> Iterator[str]:
    """Yields the names and choices of the data that a document or a schema describes."""
    stack = [value]
    while stack:
        node = stack.pop()
        if isinstance(node, list):
            stack += node
        elif isinstance(node, dict):
            stack += node.values()
            for key in node.keys() & {"properties", "schemas", "definitions", "scopes", "enum"}:
                if isinstance(node[key], dict | list):
                    yield from map(str, node[key])
            if "in" in node or "const" in node:
                yield str(node.get("const", node.get("name")))


def _within_one_typo(a: str, b: str) -> bool:
    """Whether at most one letter is added, dropped, changed, or swapped with the next."""
    if abs(len(a) - len(b)) > 1:
        return False
    while a and b and a[0] == b[0]:
        a, b = a[1:], b[1:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a[1::-1] + a[2:] == b


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _style(name: str) -> str:
    """Tells `listInvoices`, `ListInvoices`, `list_invoices` and `list-invoices` apart."""
    return "A" * name[0].isupper() + "_" * ("_" in name) + "-" * ("-" in name)
