"""Acme's billing API: the sample upstream for `transom demo` and the examples."""

from transom.demo.api import DOCUMENT, GUIDES, SKILLS, create_app, running_api
from transom.demo.billing import KEYS

__all__ = ["DOCUMENT", "GUIDES", "KEYS", "SKILLS", "create_app", "running_api"]
