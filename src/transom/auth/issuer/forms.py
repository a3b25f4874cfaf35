"""OAuth's parameters and errors (RFC 6749, sections 3.1 and 5.2)."""

from urllib.parse import parse_qs, urlencode

MAX_BYTES = 16384


class OAuthError(Exception):
    """`description` is our own text, and never quotes the request."""

    def __init__(self, error: str, description: str, status: int = 400) -> None:
        super().__init__(description)
        self.error = error
        self.description = description
        self.status = status
        self.way_back: str | None = None
        """Where a person can take the error: set only once the redirect URI is validated."""


def too_large() -> OAuthError:
    return OAuthError("invalid_request", "The request is over 16 KiB.", 413)


class Form:
    """A query or a form's body. A parameter with no value counts as absent."""

    def __init__(self, encoded: bytes) -> None:
        if len(encoded) > MAX_BYTES:
            raise too_large()
        try:
            self._values = parse_qs(encoded.decode(), errors="strict")
        except ValueError:
            raise OAuthError("invalid_request", "The parameters are not UTF-8.") from None

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def get(self, name: str) -> str:
        values = self.all(name)
        if len(values) > 1:
            raise OAuthError("invalid_request", f"{name} is given more than once.")
        return values[0] if values else ""

    def require(self, name: str) -> str:
        if not (value := self.get(name)):
            raise OAuthError("invalid_request", f"{name} is missing.")
        return value


def with_query(url: str, parameters: dict[str, str]) -> str:
    """`url`, with the parameters that have a value added to its own."""
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{url}{'&' if '?' in url else '?'}{query}"
