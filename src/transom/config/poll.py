"""`poll` in an override: how to follow the background work that an operation starts."""

from typing import Annotated

from msgspec import Meta, field

from transom.config.table import SettingsTable, check_pointer

StatusValue = str | int | bool


class Poll(SettingsTable, frozen=True):
    """How to ask about an operation's background work, and which statuses end it."""

    operation: str | None = None
    """The operation to poll. If `None`, the URL in `Operation-Location` or `Location` is polled."""
    arguments: dict[str, str] = field(default_factory=dict)
    status: str | None = None
    succeeded: tuple[StatusValue, ...] = ()
    failed: tuple[StatusValue, ...] = ()
    seconds: Annotated[float, Meta(ge=0, le=3600)] = 20

    def __post_init__(self) -> None:
        check_pointer("status", self.status)
        for name, pointer in self.arguments.items():
            check_pointer(f"arguments.{name}", pointer)
        if self.arguments and not self.operation:
            raise ValueError("arguments needs operation: name the one that tells the status")
        if (self.status is not None or self.failed) and not self.succeeded:
            raise ValueError('succeeded is missing: list the statuses, such as ["done"]')
        if self.succeeded and self.status is None:
            raise ValueError('status is missing: point to it in the answer, such as "/status"')
        if both := [value for value in self.failed if _is_among(value, self.succeeded)]:
            raise ValueError(f'"{both[0]}" is in both succeeded and failed: keep one')

    def has_succeeded(self, status: object) -> bool:
        return _is_among(status, self.succeeded)

    def has_failed(self, status: object) -> bool:
        return _is_among(status, self.failed)


def _is_among(status: object, values: tuple[StatusValue, ...]) -> bool:
    """Returns True if `status` is in `values`, as caseless text: 1 matches "1", but not true."""
    return str(status).casefold() in (str(value).casefold() for value in values)
