"""The HTTP client for requests to an API."""

from transom.upstream.client import Upstream
from transom.upstream.documents import fetch_document
from transom.upstream.in_process import IN_PROCESS_URL
from transom.upstream.masking import SecretMask
from transom.upstream.messages import HttpRequest, HttpResponse

__all__ = [
    "IN_PROCESS_URL",
    "HttpRequest",
    "HttpResponse",
    "SecretMask",
    "Upstream",
    "fetch_document",
]
