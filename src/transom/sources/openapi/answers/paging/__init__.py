"""One way to page, over the many ways that APIs have."""

from transom.sources.openapi.answers.paging.pager import Pager

__all__ = ["Pager"]
