"""The `[auth]` tables."""

from typing import Literal

from transom.config.table import Table


class AuthSettings(Table, frozen=True):
    anonymous: bool = False
    keys: bool = False
    key_header: str | None = None
    public_catalog: bool = False
    challenge_body: Literal["jsonrpc", "problem"] = "jsonrpc"
    scopes: tuple[str, ...] | None = None

    @property
    def signs_in(self) -> bool:
        """Whether any way to sign in is on."""
        return self.keys
