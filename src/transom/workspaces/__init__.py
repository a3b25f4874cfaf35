"""`[auth.workspaces]` in a call. Sign-in, in `auth`, says which workspaces a caller has.

`serving` decides at start which tools take the argument `workspace`, `listing` shows it to a
caller who has several, and `access` checks it in each call.
"""

from transom.workspaces.access import (
    bind_workspace,
    check_workspaces,
    choose_workspace,
    current_workspaces,
    without_workspace,
    workspaces_behind,
)
from transom.workspaces.listing import (
    LIST_WORKSPACES,
    has_several,
    list_workspaces_tool,
    with_workspace_argument,
)
from transom.workspaces.serving import WorkspaceRules, standing_for

__all__ = [
    "LIST_WORKSPACES",
    "WorkspaceRules",
    "bind_workspace",
    "check_workspaces",
    "choose_workspace",
    "current_workspaces",
    "has_several",
    "list_workspaces_tool",
    "standing_for",
    "with_workspace_argument",
    "without_workspace",
    "workspaces_behind",
]
