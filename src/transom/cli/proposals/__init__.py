"""The logins and regions that `transom init` proposes, from what a document declares.

`${NAME}`, `{caller.NAME}` and `{key}` all have a meaning in settings, and none has an escape. So a
name, path or URL from the document is used only if `is_plain` admits it.
"""

from transom.cli.proposals.logins import propose_logins
from transom.cli.proposals.regions import Regions, label_table, propose_regions
from transom.cli.proposals.tables import Proposal

__all__ = ["Proposal", "Regions", "label_table", "propose_logins", "propose_regions"]
