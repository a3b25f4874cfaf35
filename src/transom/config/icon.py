"""`[server] icon`: a URL, or an image file that becomes a `data:` URL."""

import re
from base64 import b64decode, b64encode
from pathlib import Path

from transom.config.table import check_link, check_secure_url
from transom.problems import SetupError

MAX_BYTES = 100_000

_KINDS = "a PNG, JPEG, WebP, GIF, SVG or ICO image"
_SIGNATURES = {
    "image/png": rb"\x89PNG",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    "image/gif": rb"GIF8",
    "image/x-icon": rb"\0\0\x01\0",
    "image/svg+xml": rb"(?!.*<html).*<svg",
}


def icon_url(icon: str) -> str:
    """Returns the icon's URL, or a `data:` URL for a file. Raises `SetupError` if unusable."""
    try:
        if "://" in icon:
            check_link("icon", icon)
            check_secure_url("icon", icon)
            return icon
        image = _read(icon)
    except ValueError as error:
        raise SetupError(f"[server] {error}.") from None
    if len(image) > MAX_BYTES:
        raise SetupError("[server] icon is over 100 KB. Use a smaller image, or an https URL.")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, image, re.DOTALL):
            return f"data:{media_type};base64,{b64encode(image).decode()}"
    raise SetupError(f"[server] icon is not {_KINDS}. Give one, as a file or an https URL.")


def _read(icon: str) -> bytes:
    try:
        if icon.startswith("data:"):
            return b64decode(icon.partition(";base64,")[2], validate=True)
        with Path(icon).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise ValueError(
            f"icon {icon:.200} cannot be read: {reason}. Give {_KINDS}, as a file or an https URL"
        ) from None
