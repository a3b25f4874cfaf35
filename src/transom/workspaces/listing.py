"""What a caller with several workspaces is shown: `list_workspaces`, and the argument."""

from collections.abc import Sequence

from transom.config.placeholders import WORKSPACE
from transom.model import Call, Caller, JsonObject, Listing, PageInfo, Result, Tool
from transom.model.traits import WorkspaceUse
from transom.workspaces.access import current_workspaces

LIST_WORKSPACES = "list_workspaces"

_DESCRIPTIONS: dict[WorkspaceUse, str] = {
    "required": f"An id from {LIST_WORKSPACES}.",
    "optional": f"An id from {LIST_WORKSPACES}, if this is for one workspace.",
    "default": f"An id from {LIST_WORKSPACES}, for each call that it makes with no `workspace` "
    "among its own arguments.",
}


def has_several(caller: Caller) -> bool:
    return caller.workspaces is not None and caller.workspaces.is_several


def with_workspace_argument(schema: JsonObject, use: WorkspaceUse) -> JsonObject:
    """Returns a tool's published schema with `workspace` as its first argument."""
    argument = {WORKSPACE: {"type": "string", "description": _DESCRIPTIONS[use]}}
    schema = schema | {"properties": argument | schema.get("properties", {})}
    if use == "required":
        schema["required"] = [WORKSPACE, *schema.get("required", ())]
    return schema


def list_workspaces_tool(tools: Sequence[Tool]) -> Tool:
    """Defines `list_workspaces`, for whoever may call one of `tools`."""

    async def run(call: Call) -> Result:
        names = await current_workspaces(call.caller)
        listed = [{"id": id, "name": name} for id, name in names.items()]
        return Result(listed, page=PageInfo((), None, False, len(listed)))

    return Tool(
        name=LIST_WORKSPACES,
        description=(
            "List the workspaces that this connection may use. Give one's id as `workspace` in "
            "each call. If it is not clear which the person means, ask."
        ),
        kind="builtin",
        effect="read",
        serves=tuple(tools),
        schema=lambda: {"type": "object", "properties": {}},
        run=run,
        listing=Listing(title="List workspaces", open_world=False),
    )
