"""The caps on what one worker has in flight: calls, and bytes."""

from transom.buffers import BufferBudget, Reservation
from transom.model import Caller
from transom.model.caller import sender_of
from transom.problems import Problem


class Admission:
    """Gives each call a slot and a share of the memory budget, or refuses it as `overloaded`.

    The last tenth of the slots is closed to a signed-in caller who already holds 1% of all slots.
    """

    def __init__(self, slots: int, buffered_bytes: int) -> None:
        self._buffers = BufferBudget(buffered_bytes)
        self._slots = slots
        self._unreserved = slots - slots // 10
        self._few = max(1, slots // 100)
        self._held: dict[str, int] = {}
        self._taken = 0

    def reservation(self, caller: Caller, address: str) -> Reservation:
        """A new, empty reservation in the caller's share of `buffered_bytes`."""
        return Reservation(self._buffers, sender_of(caller, address))

    def enter(self, caller: Caller, address: str, *, slot: bool) -> Reservation:
        """Returns the call's reservation. With `slot`, the call also takes a slot."""
        reservation = self.reservation(caller, address)
        if slot:
            self._take_slot(caller, reservation.holder)
        return reservation

    def leave(self, reservation: Reservation, *, slot: bool) -> None:
        reservation.release()
        if slot:
            self._taken -= 1
            if held := self._held.pop(reservation.holder) - 1:
                self._held[reservation.holder] = held

    def _take_slot(self, caller: Caller, sender: str) -> None:
        held = self._held.get(sender, 0)
        if self._taken >= self._unreserved and (
            self._taken >= self._slots or (held >= self._few and caller.kind != "anonymous")
        ):
            raise Problem(
                "overloaded",
                "Too many calls are running, so nothing was sent. Retry in 1 second.",
                retryable=True,
                retryAfter=1,
            )
        self._held[sender] = held + 1
        self._taken += 1
