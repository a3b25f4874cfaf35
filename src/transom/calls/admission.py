"""The cap on calls in flight in one worker."""

from transom.model import Caller
from transom.problems import Problem


class Admission:
    """The last tenth of the places is kept for signed-in callers who hold few of them."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._unreserved = places - places // 10
        self._few = max(1, places // 100)
        self._held: dict[str, int] = {}
        self._taken = 0

    def enter(self, caller: Caller) -> None:
        held = self._held.get(caller.id, 0)
        if self._taken >= self._unreserved and (
            self._taken >= self._places or (held >= self._few and caller.kind != "anonymous")
        ):
            raise Problem(
                "overloaded",
                "Too many calls are running, so nothing was sent. Retry in 1 second.",
                retryable=True,
                retryAfter=1,
            )
        self._held[caller.id] = held + 1
        self._taken += 1

    def leave(self, caller: Caller) -> None:
        self._taken -= 1
        if held := self._held.pop(caller.id) - 1:
            self._held[caller.id] = held
