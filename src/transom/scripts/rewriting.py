"""Rewrites a script's syntax tree so that Monty runs it as Python would, or refuses the script.

The new tree calls `library`, which runs in the sandbox. The host never runs a script's code.
"""

import ast
import inspect
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from types import BuiltinFunctionType, FunctionType
from typing import Any, NoReturn

from transom.scripts.errors import script_failed
from transom.scripts.values import MAX_DEPTH, MAX_VALUES

_LIBRARY_MODULES = {
    "datetime",
    "json",
    "re",
    "time",
    "calendar",
    "heapq",
    "io",
    "operator",
    "string",
}
_LIBRARY_BUILTINS = {
    "enumerate": "iterators",
    "reversed": "iterators",
    "zip": "iterators",
    "getattr": "attributes",
    "hasattr": "attributes",
}
_LIBRARY_METHODS = re.compile(
    "maketrans|translate|(difference|intersection|symmetric_difference)_update|strptime|today"
    "|fromiso(format|calendar)|isocalendar|(utc)?timetuple|utcnow|utcfromtimestamp|args"
)
# The special names that Monty honours. It ignores the others, or fails only once one is needed.
_HONOURED = re.compile(
    "__(r?(add|sub|mul|matmul|truediv|floordiv|mod|divmod|pow|lshift|rshift|and|or|xor)|neg|pos|abs"
    "|invert|int|float|index|round|floor|ceil|trunc|init|post_init|new|init_subclass|call|eq|hash"
    "|str|repr|iter|next|contains|getitem|setitem|enter|exit|copy|deepcopy|doc|slots|match_args)__"
)
# These read all of an iterable at once, so Monty's list does as well as a generator, and is faster.
_READ_ALL = {"Counter", "dict", "frozenset", "list", "max", "min", "set", "sorted", "sum", "tuple"}
_TYPES: tuple[type, ...] = (
    *(str, bytes, int, float, bool, list, tuple, range, dict, set, frozenset, Decimal),
    *(Counter, defaultdict, deque, date, datetime, time, timedelta, timezone),
    *(type({}.keys()), type({}.values()), type({}.items()), FunctionType, BuiltinFunctionType),
)
_PROTOCOLS = ("__call__", "__contains__", "__getitem__", "__iter__", "__len__")
# Rewriting runs in the server's process, so its work is limited, counted in nodes visited.
_MAX_WORK = 100_000
_WORK_OF_A_CHANGE = 50
_COMPREHENSIONS = (ast.GeneratorExp, ast.ListComp, ast.SetComp, ast.DictComp)


def _roles(kind: type) -> Iterator[tuple[str, str]]:
    for name in dir(kind):
        if not name.startswith("_") or name in _PROTOCOLS:
            value = getattr(kind, name)
            is_bound = inspect.isbuiltin(value) or inspect.ismethod(value)
            yield name, "classmethod" if is_bound else "method" if callable(value) else "field"


ROLES = {kind.__name__: dict(_roles(kind)) for kind in _TYPES}
"""For `library.attributes`: whether each attribute of a type is a method, classmethod or field."""

_METHODS = {name for roles in ROLES.values() for name, role in roles.items() if role != "field"}


class Rewriter(ast.NodeTransformer):
    """Rewrites a script in place.

    Raises `script_failed` for code that it cannot make work. Each new node has the line number of
    the node that it replaces.
    """

    def __init__(self, tree: ast.Module) -> None:
        self.imports: set[str] = set()
        """The import statements that must run before the script."""
        self._tree = tree
        nodes = list(ast.walk(tree))
        self._classes = tuple(node.name for node in nodes if isinstance(node, ast.ClassDef))
        self._own = {name for node in nodes if (name := _bound_name(node))}
        self._timedeltas = {"timedelta"} - self._own
        self._shared = _read_outside_comprehensions(tree)
        self._eager: set[ast.AST] = set()
        self._called: set[ast.AST] = set()
        self._functions = self._work = 0

    def rewrite(self) -> None:
        self.visit(self._tree)
        if self._tree.body and isinstance(last := self._tree.body[-1], ast.Expr):
            last.value = self._result(last.value)

    def _result(self, value: ast.expr) -> ast.expr:
        self._spend(_WORK_OF_A_CHANGE + len(self._classes))
        limits = f"{self._classes}, {MAX_VALUES}, {MAX_DEPTH}"
        return _fill(f"_transom_result(A, {limits})", value, A=value)

    def _library(self, module: str) -> str:
        """Adds the import of a library module, and returns the module's name in the script."""
        self._spend(_WORK_OF_A_CHANGE)
        self.imports.add(f"import library.{module} as _transom_{module}")
        return f"_transom_{module}"

    def _walk(self, node: ast.AST) -> list[ast.AST]:
        nodes = list(ast.walk(node))
        self._spend(len(nodes))
        return nodes

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > _MAX_WORK:
            raise script_failed("The code is too long. Put what repeats in a function or a loop")

    def visit_Import(self, node: ast.Import) -> ast.AST:
        for alias in node.names:
            if alias.name in _LIBRARY_MODULES:
                self._library(alias.name)
                alias.name, alias.asname = f"library.{alias.name}", alias.asname or alias.name
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.module in _LIBRARY_MODULES and not node.level:
            self._library(node.module)
            node.module = f"library.{node.module}"
            self._timedeltas |= {a.asname for a in node.names if a.name == "timedelta" and a.asname}
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in _LIBRARY_BUILTINS:
            self.imports.add(f"from library.{_LIBRARY_BUILTINS[node.id]} import {node.id}")
        elif node.id in ("eval", "exec") and node.id not in self._own:
            _refuse(node, f"A script cannot use {node.id}. Write the code out, or use json.loads")
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str) and re.search("[\ud800-\udfff]", node.value):
            advice = "Write the character itself, or its whole code, as in '\\U0001F600'"
            _refuse(node, f"The sandbox's text cannot hold a surrogate. {advice}")
        return node

    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node

    def visit_MatchClass(self, node: ast.MatchClass) -> ast.AST:
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        for statement in node.body:
            parts = [statement] if _bound_name(statement) else self._walk(statement)
            for part in parts:
                _check_special(part, _bound_name(part))
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        self._functions += 1
        self.generic_visit(node)
        self._functions -= 1
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Return(self, node: ast.Return) -> ast.AST:
        self.generic_visit(node)
        if node.value and not self._functions:
            node.value = self._result(node.value)
        return node

    def visit_Delete(self, node: ast.Delete) -> Any:
        self.generic_visit(node)
        statements: list[ast.stmt] = []
        for target in node.targets:
            match target:
                case ast.Subscript(slice=ast.Slice(step=None)):
                    statements.append(ast.Assign([target], _fill("[]", target)))
                case ast.Subscript(value, key) if not isinstance(key, ast.Slice):
                    delete = f"{self._library('attributes')}.delete(A, B)"
                    statements.append(ast.Expr(_fill(delete, target, A=value, B=key)))
                case _:
                    statements.append(ast.Delete([target]))
        return [ast.copy_location(statement, node) for statement in statements]

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            _check_special(node, node.attr if node.attr != "__name__" else None)
            return node
        is_unbound = isinstance(node.value, ast.Name) and node.value.id in ROLES
        is_passed = node.attr in _METHODS and (is_unbound or node not in self._called)
        if is_passed or _LIBRARY_METHODS.fullmatch(node.attr):
            getter = f"{self._library('attributes')}.getattr(A, {node.attr!r})"
            return _fill(getter, node, A=node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        self._eager.add(node.value)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        name = "" if name in self._own else name
        method = node.func.attr if isinstance(node.func, ast.Attribute) else ""
        if method not in ("union", "difference", "intersection") or _has_one_argument(node):
            self._called.add(node.func)
        if name in ("call", "items"):
            _list_iterators(self._walk(node))
        if name == "type" and len(node.args) == 3:
            _refuse(node, "A script cannot make a class with type(…). Write a class statement")
        if node.args and isinstance(generator := node.args[0], ast.GeneratorExp):
            self._eager.add(generator)
            self.generic_visit(node)
            return self._with_generator(node, generator, name, method)
        self.generic_visit(node)
        is_timedelta = name in self._timedeltas or method == "timedelta"
        if is_timedelta and any("library.datetime" in each for each in self.imports):
            node.func = _fill(f"{self._library('datetime')}.new_timedelta", node.func)
        return node

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.AST:
        self.generic_visit(node)
        return node if node in self._eager else self._lazy(node, "generate")

    def _with_generator(
        self, call: ast.Call, generator: ast.GeneratorExp, name: str, method: str
    ) -> ast.expr:
        """Rewrites a call whose first argument is a generator expression, to be lazy if need be.

        `name` is the called function, as in `any(…)`, and `method` the called method, as in
        `a.extend(…)`. Either may be empty.
        """
        if name in _READ_ALL or method == "join":
            return call
        if method in ("extend", "update") and len(call.args) == 1 and not call.keywords:
            assert isinstance(call.func, ast.Attribute)
            if not _mentions(self._walk(generator), call.func.value):
                return call
            # In `a.extend(x for x in b if x not in a)`, each item is added before the next is made.
            each = f"([A.{method}([_transom_item]) for _transom_item in B], None)[1]"
            return _fill(each, call, A=call.func.value, B=self._lazy(generator, "generate"))
        if name in ("any", "all"):
            test = _fill("A" if name == "any" else "not A", generator.elt, A=generator.elt)
            generator.generators[-1].ifs.append(test)
            generator.elt = _fill(str(name == "any"), generator)
        function = "first" if name in ("any", "all", "next") else "generate"
        call.args[0] = self._lazy(generator, function)
        return call

    def _lazy(self, node: ast.GeneratorExp, function: str) -> ast.expr:
        """Makes a generator expression lazy, with a call of `function` for each `for`.

        `function` is `generate` or `first`, of `library.iterators`.
        """
        for part in self._walk(node):
            if isinstance(part, ast.Await) or getattr(part, "is_async", False):
                return node  # A lambda cannot hold `await`.
            if isinstance(part, ast.NamedExpr) and part.target.id in self._shared:
                _refuse(
                    part,
                    f"The sandbox cannot pass {part.target.id} out of a generator expression. "
                    "Write a for loop, or give it a name that nothing outside uses",
                )
        value = node.elt
        for loop in reversed(node.generators):
            one = ast.comprehension(loop.target, _fill("[_transom_item]", node), loop.ifs, 0)
            step = ast.copy_location(ast.ListComp(value, [one]), node)
            helper = f"{self._library('iterators')}.{function}"
            is_nested = loop is not node.generators[-1]
            call = f"{helper}(lambda _transom_item: A, B, {is_nested})"
            value = _fill(call, node, A=step, B=loop.iter)
        return value


def _fill(template: str, cause: ast.expr, **parts: ast.expr) -> ast.expr:
    """Parses the expression `template`, with each of `parts` in place of its name: `A` in `[*A]`.

    The new nodes get the line and column of `cause`, the script's node that is being rewritten.
    """
    tree = ast.parse(template, mode="eval")
    for node in list(ast.walk(tree)):
        ast.copy_location(node, cause)
        for field, value in ast.iter_fields(node):
            if isinstance(value, list):
                value[:] = [parts.get(getattr(each, "id", ""), each) for each in value]
            elif isinstance(value, ast.Name):
                setattr(node, field, parts.get(value.id, value))
    return tree.body


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name
    return None


def _has_one_argument(call: ast.Call) -> bool:
    return len(call.args) == 1 and not isinstance(call.args[0], ast.Starred)


def _list_iterators(nodes: list[ast.AST]) -> None:
    """Turns each iterator that is a value of a dict literal in `nodes` into a list.

    In the arguments of `call` or `items`, an iterator can only mean its items.
    """
    for node in [node for node in nodes if isinstance(node, ast.Dict)]:
        for index, value in enumerate(node.values):
            match value:
                case ast.GeneratorExp() | ast.Call(ast.Name("enumerate" | "reversed" | "zip")):
                    node.values[index] = _fill("[*A]", value, A=value)


def _mentions(nodes: list[ast.AST], value: ast.expr) -> bool:
    """Returns True if `nodes` use the variable that `value` starts with, as `a` in `a[key]`."""
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    while isinstance(value, ast.Attribute | ast.Subscript):
        value = value.value
    return isinstance(value, ast.Name) and value.id in names


def _read_outside_comprehensions(tree: ast.AST) -> set[str]:
    """The names that are read anywhere but in a comprehension that assigns them with `:=`."""
    names: set[str] = set()
    waiting: list[tuple[ast.AST, set[str] | None]] = [(tree, None)]
    while waiting:
        node, assigned = waiting.pop()
        if isinstance(node, _COMPREHENSIONS) and assigned is None:
            assigned = {n.target.id for n in ast.walk(node) if isinstance(n, ast.NamedExpr)}
        elif isinstance(node, ast.Name) and node.id not in (assigned or ()):
            names.add(node.id)
        waiting += [(child, assigned) for child in ast.iter_child_nodes(node)]
    return names


def _check_special(node: ast.AST, name: str | None) -> None:
    if name and re.fullmatch(r"__\w+__", name) and not _HONOURED.fullmatch(name):
        advice = "Write a method with a plain name, and call it"
        if name in ("__lt__", "__le__", "__gt__", "__ge__"):
            advice = "Compare a field, and sort with key=lambda"
        _refuse(node, f"The sandbox ignores {name}. {advice}")


def _refuse(node: ast.AST, message: str) -> NoReturn:
    raise script_failed(message, getattr(node, "lineno", None))
