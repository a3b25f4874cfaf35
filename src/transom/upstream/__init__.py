"""The one HTTP client."""

from transom.upstream.client import Upstream
from transom.upstream.documents import fetch_document
from transom.upstream.in_process import IN_PROCESS_URL
from transom.upstream.messages import Answer, Request

__all__ = ["IN_PROCESS_URL", "Answer", "Request", "Upstream", "fetch_document"]
