"""The dotted paths of `selectFields` and `redact`. A path passes through lists."""

from collections.abc import Iterable, Sequence


def steps(path: str) -> list[str]:
    """People mark a list as jq and JSONPath do, which says nothing here."""
    return path.replace("[]", "").replace("[*]", "").split(".")


def squeezed(text: str) -> str:
    """Without what may stand between the words of a name."""
    return text.replace(" ", "").replace("_", "").replace("-", "").replace("\0", "")


def folded(name: str) -> str:
    """The same for `tax_id`, `taxId` and `Tax-ID`. `_id` stays apart from `id`."""
    return "_" * name.startswith("_") + squeezed(name.casefold())


def folded_steps(path: str) -> list[str]:
    """As `redact` compares them."""
    return [folded(step) for step in steps(path)]


class PathTree:
    """Dotted paths, as a prefix tree."""

    __slots__ = ("below", "ends", "met")

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.below: dict[str, PathTree] = {}
        self.ends = False
        self.met = False
        """The data had this field whole, or a null or an empty list in its place."""
        for path in paths:
            node = self
            for part in steps(path):
                node = node.below.setdefault(part, PathTree())
            node.ends = True

    def at(self, key: str) -> "PathTree | None":
        """A key may hold dots of its own, as `@odata.id` does."""
        if "." not in key and "[" not in key:
            return self.below.get(key)
        node: PathTree | None = self
        for part in steps(key):
            if node is not None and not node.ends:
                node = node.below.get(part)
        return node

    def follow(self, nodes: "Sequence[PathTree]", names: Iterable[str]) -> "list[PathTree] | None":
        """Where `names` lead from `nodes`, or `None` if a path ends. One may start at any name."""
        reached = list(nodes)
        for name in names:
            reached = [node.below[name] for node in (self, *reached) if name in node.below]
            if reached and any(node.ends for node in reached):
                return None
        return reached

    def has_met(self, path: str) -> bool:
        node = self
        return node.met or any((node := node.below[part]).met for part in steps(path))
