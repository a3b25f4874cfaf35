"""The guard that chooses a call's workspace, and the check of what was stored for one."""

from collections.abc import Collection, Mapping

from msgspec.structs import replace

from transom.config.placeholders import WORKSPACE
from transom.model import Call, Caller, Json, JsonObject, RequestContext, Tool
from transom.model.caller import in_workspace
from transom.problems import Problem, invalid_arguments

_WHERE_TO_LOOK = "list_workspaces names those that this connection may use."


async def current_workspaces(caller: Caller) -> Mapping[str, str]:
    """The name, by id, of each workspace that the caller may use now.

    A caller who came by no sign-in, as in `transom call --set`, has only that of their attribute.
    """
    if caller.workspaces:
        return await caller.workspaces.current()
    only = str(caller.attributes.get(WORKSPACE, ""))
    return {only: only} if only else {}


async def choose_workspace(
    tool: Tool, caller: Caller, arguments: JsonObject, parent: Call | None
) -> str:
    """The checked workspace of a call, or "" if the tool can do without one and none is given."""
    named = _id_in(arguments, parent)
    if caller.workspace and named not in ("", caller.workspace):
        detail = "a tool's calls stay in its own workspace. Leave this out."
        raise invalid_arguments((f"/{WORKSPACE}", detail))
    named = named or caller.workspace or (parent.default_workspace if parent else "")
    if not named and tool.guards.workspace == "default":
        return ""
    current = await current_workspaces(caller)
    if named:
        if named not in current:
            # The words are the same whether or not the workspace exists.
            raise _forbidden("This connection may not use that workspace, so nothing was sent.")
        return named
    # A grant of two workspaces must name the one that is left: the agent may mean the other.
    is_several = len(current) > 1 or bool(caller.workspaces and caller.workspaces.is_several)
    if current and not is_several:
        return next(iter(current))
    if tool.guards.workspace == "optional":
        return ""
    if not current:
        raise _forbidden(
            "This connection has no workspace, so nothing was sent.",
            "Join one, or sign in again and allow one."
            if caller.workspaces
            else "With no sign-in, only `transom call --set workspace=ID` can give one.",
        )
    raise invalid_arguments((f"/{WORKSPACE}", f"give the id of a workspace. {_WHERE_TO_LOOK}"))


async def bind_workspace(call: Call, workspace: str) -> Call:
    """Binds a call to its `workspace`, which then fills `{caller.workspace}`.

    Cursors and the fingerprints of writes cover a call's arguments, so the workspace stays among
    them until the tool runs.
    """
    if workspace:
        call.request_context.workspaces |= {workspace}
        call = replace(call, arguments=call.arguments | {WORKSPACE: workspace})
    if call.tool.guards.workspace != "default":
        return replace(call, caller=in_workspace(call.caller, workspace))
    # A script's key belongs to no workspace, or a change of workspaces would start its job anew.
    call = replace(call, default_workspace=workspace)
    if call.tool.effect != "read":
        return call
    # The rest of a cut answer may be from any workspace, so its cursor needs them all.
    every = [workspace, *sorted(await current_workspaces(call.caller))]
    return replace(call, arguments=call.arguments | {WORKSPACE: every})


def without_workspace(arguments: JsonObject) -> JsonObject:
    return {name: value for name, value in arguments.items() if name != WORKSPACE}


def workspaces_behind(caller: Caller, request_context: RequestContext) -> tuple[str, ...]:
    """The workspaces whose data a call's answer may hold, to be stored with that answer."""
    return (caller.workspace,) if caller.workspace else tuple(sorted(request_context.workspaces))


async def check_workspaces(caller: Caller, workspaces: Collection[str]) -> None:
    """Raises `forbidden` unless the caller still has each workspace that earlier work has used."""
    if workspaces and not {*workspaces} <= (await current_workspaces(caller)).keys():
        raise _forbidden(
            "This work was done in a workspace that this connection may no longer use, so it "
            "cannot be shown or go on."
        )


def _id_in(arguments: JsonObject, parent: Call | None) -> str:
    given: Json = arguments.get(WORKSPACE, "")
    if given and isinstance(given, str):
        return given
    if type(given) is int:
        return str(given)
    # A model in strict mode fills in a blank, while a script's is an id that it failed to find.
    is_from_script = parent is not None and parent.tool.guards.calls_as_agent
    if WORKSPACE not in arguments or (given in (None, "") and not is_from_script):
        return ""
    raise invalid_arguments((f"/{WORKSPACE}", f"give the id of one workspace. {_WHERE_TO_LOOK}"))


def _forbidden(cause: str, advice: str = _WHERE_TO_LOOK) -> Problem:
    return Problem("forbidden", f"{cause} {advice}", retryable=True)
