"""A script's failure, as a problem that says what to write in its place."""

import re

import msgspec
from pydantic_monty import MontyRuntimeError, MontySyntaxError

from transom.config import Limits
from transom.problems import Problem, script_limit

MODULES = (
    "asyncio, json, re, math, datetime, time, collections, itertools, functools, statistics, "
    "decimal, random, base64, hashlib, csv"
)

# The name that Monty gives the second piece of code in a session. The first defines `call`.
_SCRIPT_FILE = "<python-input-1>"
_LONGEST_MESSAGE = 1200
_LONGEST_UPSTREAM = 400
_HINTS = {
    r"'coroutine' object": "Put await before call(…) and items(…), as in (await call(…))['id'].",
    r"Decimal' and 'float'|'float' and '[a-z.]*Decimal|Decimal is not JSON": "A number with more "
    "digits than a float holds is a Decimal. Use Decimal(str(x)) to keep them, or float(x).",
    r"^TypeError: JSON arguments cannot hold": "Convert it first, as with list(…) or str(…).",
    r"(call|items)\(\) got an unexpected keyword": 'Give arguments as a dict: {"id": 1}.',
    r"'list' object is not an iterator": "Write next(iter(…)), or take [0] of a list.",
    r"'(list|dict)' object is not callable": "Do not name a variable items or call.",
    r"support the 'del' statement": "Use d.pop(key), or build a new dict or list.",
    r"support yield": "Build a list and return it.",
    r"support async (for|comprehensions)": "Write: for item in await items(…).",
    r"gather\(\) does not yet support keyword": "For return_exceptions, gather an async def that "
    "has try/except around the call.",
    r"module 'asyncio' has no attribute": "Use asyncio.gather, which runs 8 calls at a time.",
    r"No module named 'operator'": "Use a lambda.",
    r"No module named 'uuid'": "For a random id, use hex(random.getrandbits(128)).",
    r"No module named": f"The modules are {MODULES}.",
    r"support subclassing": "Raise ValueError or RuntimeError.",
    r"^PermissionError|not supported in this environment": "A script has no files, network or "
    "environment. It can only call this server's tools.",
    r"^NameError: name '(true|false|null)'": "This is Python: write True, False and None.",
    r"^KeyError|indices must be|'NoneType' object|object has no attribute": "Check the fields in "
    "describe_operation's answerShape. call gives `data` itself, and items a plain list.",
}


def script_failed(message: str, line: int | None = None) -> Problem:
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, message)), "")
    where = f"Line {line}: " if line else ""
    message = message[:_LONGEST_MESSAGE]
    end = "" if message.endswith((".", "?")) else "."
    return Problem("script_failed", f"{where}{message}{end} {hint}".strip(), line=line)


def problem_for(error: MontyRuntimeError | MontySyntaxError, limits: Limits) -> Problem:
    lines = [frame.line for frame in error.traceback() if frame.filename == _SCRIPT_FILE]
    line = lines[-1] if lines else None
    message = error.display("type-msg")[:_LONGEST_MESSAGE]
    if isinstance(error, MontySyntaxError):
        return script_failed(message, line)
    if re.match("MemoryError: .*memory limit", message):
        detail = (
            f"The script needed more than {limits.script_bytes:,} bytes of memory. Keep less: "
            "pass each=function to items, or selectFields, or a filter."
        )
        return script_limit("script_bytes", detail).extended(line=line)
    if message.startswith("RecursionError"):
        detail = "The script's functions called each other too deeply. Use a loop."
        return script_limit("recursion", detail).extended(line=line)
    return script_failed(message, line)


def error_text(problem: Problem) -> str:
    """A failed call, as the text of the `RuntimeError` that the script gets."""
    text = f"{problem.code}: {problem.detail}"
    if said := problem.extra.get("upstream"):
        text += f" The API said: {msgspec.json.encode(said).decode()[:_LONGEST_UPSTREAM]}"
    return text
