"""The dotted paths of `selectFields` and `redact`. A path passes through lists."""

from collections.abc import Iterable, Sequence


def steps(path: str) -> list[str]:
    """Splits a dotted path into names, ignoring the `[]` and `[*]` of jq and JSONPath."""
    return path.replace("[]", "").replace("[*]", "").split(".")


def squeezed(text: str) -> str:
    """Removes the separators between the words of a name: spaces, `_`, `-` and NUL."""
    return text.replace(" ", "").replace("_", "").replace("-", "").replace("\0", "")


def folded(name: str) -> str:
    """Normalizes a name: `tax_id`, `taxId` and `Tax-ID` become equal, but not `_id` and `id`."""
    return "_" * name.startswith("_") + squeezed(name.casefold())


def folded_steps(path: str) -> list[str]:
    """Splits a dotted path into normalized names, as `redact` compares them."""
    return [folded(step) for step in steps(path)]


class PathTree:
    """Dotted paths, as a prefix tree."""

    __slots__ = ("below", "ends", "met")

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.below: dict[str, PathTree] = {}
        self.ends = False
        self.met = False
        """True once selection has found this field, or a null or an empty list in its place."""
        for path in paths:
            node = self
            for part in steps(path):
                node = node.below.setdefault(part, PathTree())
            node.ends = True

    def at(self, key: str) -> "PathTree | None":
        """Returns the node for `key`, if any. A key may hold dots itself, as `@odata.id` does."""
        if "." not in key and "[" not in key:
            return self.below.get(key)
        node: PathTree | None = self
        for part in steps(key):
            if node is not None and not node.ends:
                node = node.below.get(part)
        return node

    def follow(self, nodes: "Sequence[PathTree]", names: Iterable[str]) -> "list[PathTree] | None":
        """Returns the nodes that `names` lead to from `nodes`, or `None` if a whole path matches.

        A path may also start at any of the names.
        """
        reached = list(nodes)
        for name in names:
            reached = [node.below[name] for node in (self, *reached) if name in node.below]
            if reached and any(node.ends for node in reached):
                return None
        return reached

    def has_met(self, path: str) -> bool:
        node = self
        return node.met or any((node := node.below[part]).met for part in steps(path))
