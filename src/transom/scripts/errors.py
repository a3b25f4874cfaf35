"""Turns a script's failure into a `Problem`, with a hint at what to write instead."""

import re

import msgspec
from pydantic_monty import MontyRuntimeError, MontySyntaxError

from transom.config import Limits
from transom.problems import Problem, script_limit

MODULES = (
    "asyncio, json, re, math, datetime, time, collections, itertools, functools, statistics, "
    "decimal, random, base64, hashlib, csv, io, calendar"
)

_LONGEST_MESSAGE = 1200
_LONGEST_UPSTREAM = 400
_SHAPE = "describe_operation's answerShape. call gives `data` itself, and items a plain list."
# What to write instead, by a pattern for the names that Python has and the sandbox lacks.
_SUBSTITUTES = {
    "zoneinfo|pytz": "There are no named zones. Use timezone(timedelta(hours=-5)), with the offset "
    "that the zone has on that date.",
    "dateutil": "Use datetime.fromisoformat or strptime. For months, use divmod(year * 12 + month "
    "- 1 + n, 12) and calendar.monthrange.",
    "email": "For a date, use datetime.strptime(text, '%a, %d %b %Y %H:%M:%S %z'), or %Z for GMT.",
    "uuid|secrets": "For a random id that is no secret, use f'{random.getrandbits(128):032x}'.",
    "urllib": "call encodes its arguments itself. Take a URL apart with str.partition and split, "
    "and escape text with ''.join(f'%{b:02X}' for b in text.encode()).",
    "requests|httpx|aiohttp|socket|http": "A script has no network. Use call(name, arguments).",
    "pandas|numpy": "Use lists of dicts, with collections and statistics.",
    "textwrap": "Cut with a slice, as in text[:80], or join the words of text.split().",
    "html": "Use str.replace for each entity, as in text.replace('&lt;', '<').",
    "difflib": "Compare the sets of each text's words, or write an edit distance.",
    "fractions": "Use Decimal, or integers with math.gcd.",
    "enum": "Use a dict, or plain constants.",
    "ast": "Use json.loads. In a Python literal, first replace the quotes, None, True and False.",
    "hmac": "Use hashlib twice, with the padded key XORed with 0x36 and then 0x5c (RFC 2104).",
    "ipaddress": "Compare the numbers: [int(part) for part in address.split('.')].",
    "Template": "Use str.format, or re.sub with a function.",
    "__import__": "Write an import statement.",
    "pprint": "Use json.dumps(value, indent=2).",
    "contextlib": "Use try, with except or finally.",
    r"collections\.abc": "Test with isinstance(x, dict) or isinstance(x, list).",
    "OrderedDict": "A dict keeps its order. To move a key to the end, write d[k] = d.pop(k).",
    "ChainMap": "Merge the dicts with |.",
    "cmp_to_key|total_ordering": "Sort with a key that gives a tuple: key=lambda r: (-r[1], r[0]).",
    "wraps": "Leave it out.",
    "NamedTuple|TypedDict|types": "Use a dict, or collections.namedtuple.",
    "asdict|astuple|vars|__dict__": "Name the fields, as in {'id': x.id}, or keep to dicts.",
    "Pure(Posix)?Path": "Use os.path.basename, dirname and splitext.",
    "heap(push|pop|ify)": "Keep a sorted list with bisect.insort, and take pop(0).",
    "linear_regression|correlation|covariance": "Work it out from statistics.fmean and the sum of "
    "(x - mean_x) * (y - mean_y).",
    "geometric_mean": "Use math.exp(statistics.fmean(map(math.log, values))).",
    "format_map": "Use text.format(**values).",
    "from_bytes|to_bytes": "Use int(data.hex(), 16), or bytes.fromhex(f'{n:08x}').",
    "lastgroup|lastindex": "Look for the group that is not None in groupdict() or groups().",
    "super": "Name the class, as in Base.__init__(self).",
    "callable": "Use hasattr(x, '__call__').",
    "true|false|null": "This is Python: write True, False and None.",
}
_LACKS = "(ModuleNotFound|Import|Name|Attribute)Error: .*(No module named|name|no attribute)"
# Hints, by a pattern for the error message. The first match is used. Each pattern starts at the
# exception's type, since a failed call's `RuntimeError` may quote any words of the API.
_HINTS = {
    "TypeError: A result cannot hold a '(coroutine|gather)'": "It was never awaited, so it did not "
    "run. Put await before it.",
    "(Type|Attribute)Error: .*'coroutine'": "Put await before call(…) and items(…), as in "
    "(await call(…))['id'].",
    "TypeError: .*cannot hold a '(Match|bytes)'": "Convert it first, with .group() or .decode().",
    "TypeError: (A result|JSON arguments) cannot hold": "Convert it first, as with list(…) or "
    "str(…). Call a function to get its value.",
    r"TypeError: .*(Decimal' and 'float'|'float' and '[a-z.]*Decimal)": "Use Decimal(str(x)) on "
    "the float, or float(x) on the Decimal. An answer's number with many digits is a Decimal.",
    "TypeError: Object of type .* is not JSON": "Convert it first: list(…) for a collection, "
    "and str(…) for a date or a Decimal.",
    "TypeError: can't convert type 'decimal.Decimal'": "statistics takes no Decimal here. Use "
    "sum(values) / len(values), or float(x).",
    r"TypeError: unsupported .* for [*/]=?: (?=.*'float').*'datetime.timedelta'": (
        "Scale its seconds: timedelta(seconds=span.total_seconds() * 1.5)."
    ),
    "TypeError: can't (compare|subtract) offset-naive": "Give the one that has no zone its own, as "
    "with .replace(tzinfo=timezone.utc).",
    r"TypeError: (call|items)\(\) got an unexpected": 'Give arguments as a dict: {"id": 1}.',
    r"TypeError: JSONDecoder.* keyword": "Convert the value after json.loads.",
    r"TypeError: (Pattern\.)?(search|(full)?match|find(all|iter))\(\) takes": "To start further "
    "on, pass a slice of the text.",
    "TypeError: 'list' object is not an iterator": "Write next(iter(…)), or take [0] of a list.",
    "TypeError: .*'(map|filter|itertools.chain)'.* (not subscriptable|no len)": "Make it a list "
    "first, with list(…).",
    "TypeError: '(list|dict)' object is not callable|UnboundLocalError: .*'(call|items)'": "Do not "
    "name a variable as a function that you use, such as items or call.",
    "TypeError: Monty does not support subclassing '.*(Exception|Error)'": "Raise ValueError, with "
    "text that tells the cases apart.",
    "TypeError: Monty does not support subclassing": "Keep the value in a field of your class.",
    r"TypeError: isinstance\(\) arg 2": "Name a class, such as list, dict or str.",
    r"TypeError: print\(\) 'file'": "Use its write method.",
    "SyntaxError: f-string": "If it holds another f-string, put that one in a variable first.",
    "RuntimeError: Internal error in monty: exceptions": "Give it one string, as in f'{a} {b}'.",
    "NotImplementedError: .*the 'del' statement": "Assign None to a name, or build a new list.",
    "NotImplementedError: .*support yield": "Build a list and return it.",
    "NotImplementedError: .*async (for|comprehensions)": "Write: for item in await items(…).",
    "NotImplementedError: .*async with": "Leave it out. asyncio.gather runs 8 calls at a time.",
    "NotImplementedError: .*method decorators": "Write a plain method or function, and call it.",
    r"NotImplementedError: dataclass\(\).* order": "Sort with key=lambda.",
    "NotImplementedError: .*cannot suspend": "Do this in a for loop, and not in a generator "
    "expression or a key function.",
    r"\w+Error: gather\(\) does not yet support keyword": "Leave it out, so that a failure is not "
    "taken for an answer. If a record may be absent, put try/except in each gathered function, "
    "raise again unless the text starts with not_found, and report those that were absent.",
    "(Attribute|Import)Error: .*'asyncio'": "Use asyncio.gather, which runs 8 calls at a time.",
    "re.PatternError: .*backtracking": "Search each line by itself, or use no lookaround.",
    "re.PatternError: .*building NFA": "Use + in place of a long {m,n}, and check len(…).",
    "LookupError: unknown encoding": "Use utf-8, with .removeprefix('\\ufeff') for a byte order "
    "mark. For latin-1, use ''.join(map(chr, data)).",
    r"PermissionError|\w+Error: [^:]*not supported in this environment": "A script has no files, "
    "network or environment. It can only call this server's tools.",
    **{f"{_LACKS} '({names})'": hint for names, hint in _SUBSTITUTES.items()},
    "ModuleNotFoundError": f"Write it in plain Python. The modules are {MODULES}.",
    "(Import|Attribute)Error: .*(module|from) 'operator'": "Use a lambda.",
    "ImportError|AttributeError: (module|type object)": "The sandbox has only a part of that "
    "module or type. If the name is right, write it in plain Python.",
    "AttributeError: 'dict' object": "Read a dict's field as row['name']. If you meant a list, see "
    + _SHAPE,
    "(Type|Attribute)Error: .*'NoneType'": "A value is None, as an answer's field may be. Test for "
    "None first.",
    "KeyError|TypeError: .*indices must be|AttributeError: '(list|str|int|float|bool)' object": (
        f"If the value is from an answer, check its fields in {_SHAPE}"
    ),
    "AttributeError": "If Python has that attribute, the sandbox lacks it. Use another.",
}


def script_failed(message: str, line: int | None = None) -> Problem:
    hint = next((hint for pattern, hint in _HINTS.items() if re.match(pattern, message)), "")
    where = f"Line {line}: " if line else ""
    message = message[:_LONGEST_MESSAGE]
    end = "" if message.endswith((".", "?")) else "."
    return Problem("script_failed", f"{where}{message}{end} {hint}".strip(), line=line)


def problem_for(
    error: MontyRuntimeError | MontySyntaxError, line: int | None, limits: Limits
) -> Problem:
    message = error.display("type-msg")[:_LONGEST_MESSAGE]
    message = re.sub(r"(?<=')library\.| \(/library/\w+\.py\)", "", message)
    # Monty asks the host for a name that it lacks, which it cannot do inside `map` or a sort.
    if unknown := re.match(r"NotImplementedError: external function ('\w+') cannot susp", message):
        message = f"NameError: name {unknown[1]} is not defined"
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
        words = msgspec.json.encode(said).decode()
        text += f" The API said: {words[:_LONGEST_UPSTREAM]}"
        text += "… (cut)" * (len(words) > _LONGEST_UPSTREAM)
    return text
