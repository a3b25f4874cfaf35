"""One page of the reference as it fills up. At every step, each reference on it has a target."""

from collections import deque
from collections.abc import Iterable

from transom.model import JsonObject
from transom.sources.docs.reference.copying import Component
from transom.sources.docs.reference.parts import Part, Parts


class Sheet:
    def __init__(self, parts: Parts, room: float) -> None:
        self._parts = parts
        self._room = room
        self._whole: dict[Part, None] = {}
        self._stubs: dict[Component, Part] = {}
        self._opened: set[Component] = set()

    def add(self, part: Part | Component, depth: float, *, force: bool = False) -> bool:
        """Adds it with its schemas down to `depth`, and stubs for those below, if all that fits."""
        room = self._room
        whole: list[Part] = []
        opened: set[Component] = set()
        below: list[Component] = []
        queue = deque([(part, 0)])
        while queue and (force or room >= 0):
            one, level = queue.popleft()
            if isinstance(one, Component):
                if level > depth:
                    below.append(one)
                if level > depth or one in opened:
                    continue
                opened.add(one)
                room += self._stubs[one].size if one in self._stubs else 0
            piece = self._parts.whole(one) if isinstance(one, Component) else one
            if piece not in self._whole:
                whole.append(piece)
                room -= piece.size
            queue.extendleft((needed, level) for needed in reversed(piece.needs))
            queue.extend((wanted, level + 1) for wanted in piece.wants)
        stubs = self._new_stubs(one for one in below if one not in opened)
        room -= sum(stub.size for stub in stubs.values())
        if room < 0 and not force:
            return False
        self._room = room
        self._whole |= dict.fromkeys(whole)
        self._opened |= opened
        self._stubs = {one: stub for one, stub in self._stubs.items() if one not in opened} | stubs
        return True

    def fill(self) -> None:
        """Opens as many stubs as fit, the shallowest first."""
        tried: set[Component] = set()
        while waiting := [one for one in self._stubs if one not in tried]:
            tried.update(waiting)
            for component in waiting:
                self.add(component, 0)

    def write_into(self, document: JsonObject) -> None:
        for part in (*self._whole, *self._stubs.values()):
            holder = document
            for key in part.place[:-1]:
                holder = holder.setdefault(key, {})
            holder[part.place[-1]] = _joined(holder.get(part.place[-1]), part)

    def _new_stubs(self, components: Iterable[Component]) -> dict[Component, Part]:
        fresh = (one for one in components if one not in self._opened and one not in self._stubs)
        return {one: self._parts.stub(one) for one in fresh}


def _joined(earlier: JsonObject | None, part: Part) -> object:
    """Operations on one path share a path item."""
    if earlier is None:
        return part.value
    more = earlier.get("additionalOperations", {}) | part.value.get("additionalOperations", {})
    return earlier | part.value | ({"additionalOperations": more} if more else {})
