"""What a vendor hands to a directory: the registry's `server.json`, and `tools.md`."""

from transom.listing.registry import RegistryEntry, registry_entry
from transom.listing.tools_page import tools_page

__all__ = ["RegistryEntry", "registry_entry", "tools_page"]
