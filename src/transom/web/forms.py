"""Reads the small bodies of forms and of OAuth requests."""

from urllib.parse import parse_qsl

from starlette.requests import Request

from transom.problems import Problem

_MAX_BYTES = 16 * 1024


async def read_body(request: Request) -> bytes:
    """The whole body. Raises a `Problem` with status 413 as soon as it is too large."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _MAX_BYTES:
            raise Problem("invalid_request", "The form is over 16 KiB.", status=413)
    return body


async def read_fields(request: Request) -> dict[str, str]:
    """The fields of a urlencoded form. A page reads them through `FormGuard.read`."""
    return dict(parse_qsl((await read_body(request)).decode(errors="replace")))
