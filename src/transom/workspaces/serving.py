"""Decides at start which tools take a `workspace`, and which cannot be held to one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from transom.config import AuthSettings, Override, UpstreamSettings
from transom.config.placeholders import WORKSPACE, placeholders_in
from transom.model import Tool
from transom.model.traits import WorkspaceUse
from transom.naming import some_of

_MOST_NAMED = 10
_PLACEHOLDER = '"{caller.workspace}"'

Provenance = tuple[str, ...]


class WorkspaceRules:
    """What `[auth.workspaces]` makes of each tool, by what its request carries."""

    HOW_TO_SERVE = (
        f"Put {_PLACEHOLDER} in a header, query or url under [upstream], where a caller's own "
        "credential does not drop it, or in a fixed argument. Or set any_workspace = true in the "
        "tool's override."
    )

    def __init__(
        self, auth: AuthSettings, apis: Mapping[Provenance, tuple[UpstreamSettings, bool]]
    ) -> None:
        """`apis` has each API's settings, and whether it takes a caller's own credential."""
        self._any_workspace = bool(auth.workspaces and auth.workspaces.any_workspace)
        # An authenticator is taken to keep no header.
        keeps = [own.keep_headers for own in auth.own_credentials] or [()]
        self._always_sent = {
            api
            for api, (upstream, takes_callers) in apis.items()
            if _always_sends(upstream, keeps if takes_callers else None)
        }
        self._sometimes_sent = {
            api for api, (upstream, _) in apis.items() if _values_with_workspace(upstream)
        }

    def applied_to(self, tool: Tool, overrides: Sequence[Override]) -> Tool | None:
        """`tool` with its use of `workspace`, or `None` if it could reach any and is not served."""
        stated = [each.any_workspace for each in overrides if each.any_workspace is not None]
        if tool.kind == "function":
            return _using(tool, "default" if stated and stated[-1] else "required")
        in_request = tool.guards.placeholders | placeholders_in(tool.http.base_url)
        if WORKSPACE in in_request or tool.http.provenance in self._always_sent:
            return _using(tool, "required")
        if not (stated[-1] if stated else self._any_workspace):
            return None
        defaults = [table.default for each in overrides for table in each.arguments.values()]
        if WORKSPACE in placeholders_in(defaults) or tool.http.provenance in self._sometimes_sent:
            return _using(tool, "optional")
        return tool

    @staticmethod
    def mistake_in(tool: Tool) -> str | None:
        """A message if the tool has an argument of its own that is named `workspace`."""
        if WORKSPACE not in tool.schema().get("properties", ()):
            return None
        return (
            f"{tool.name} has an argument named workspace, which [auth.workspaces] takes for "
            f"itself. Under [tools.override.{tool.name}], set fixed = {{ workspace = "
            f"{_PLACEHOLDER} }}. If it means something else, rename it with arguments.NAME = "
            '{ to = "/workspace" }.'
        )

    @classmethod
    def warning_for(cls, names: Sequence[str]) -> str:
        """The start-up message for the operations that are not served."""
        return (
            "Not served, since a request without {caller.workspace} could reach any workspace: "
            f"{some_of(names, _MOST_NAMED)}. {cls.HOW_TO_SERVE}"
        )


def standing_for(tool: Tool, others: Iterable[Tool]) -> Tool:
    """Returns a built-in tool that works for `others`, with the use of `workspace` they imply."""
    uses = {each.guards.workspace for each in others}
    if tool.guards.calls_as_agent:
        return _using(tool, "default")
    if not any(uses):
        return tool
    return _using(tool, "required" if uses == {"required"} else "optional")


def _using(tool: Tool, use: WorkspaceUse) -> Tool:
    return replace(tool, guards=replace(tool.guards, workspace=use))


def _values_with_workspace(upstream: UpstreamSettings) -> set[str]:
    values = (*upstream.headers.items(), *upstream.query.items())
    return {name for name, value in values if WORKSPACE in placeholders_in(value)}


def _always_sends(upstream: UpstreamSettings, keeps: Iterable[Collection[str]] | None) -> bool:
    """Whether a header or query value carries the workspace, beside each caller's credential."""
    carriers = _values_with_workspace(upstream)
    # A value in doubt is never dropped in silence: start-up or the call is refused.
    survivors = (upstream.beside_own(keep, ()) for keep in keeps or ())
    return bool(carriers) and all(carriers & {*kept, *in_doubt} for kept, in_doubt in survivors)
