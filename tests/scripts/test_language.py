"""A script gives what CPython gives, or an error that says what to write.

The files of `snippets` are model-written. `differences.txt` aims at the sandbox's gaps, and the
others are ordinary data work, written for CPython with no regard for the sandbox.
"""

import ast
import datetime
import decimal
import json
import random
import re
import time
from pathlib import Path

import pytest

from support.operations import problem_of
from support.recorder import Recorder, Reply
from support.tracker import Tracker, tracker_server
from transom import Problem
from transom.testing import Client

SNIPPETS = {
    f"{path.stem}: {name}": code
    for path in sorted(Path(__file__).with_name("snippets").iterdir())
    for name, code in re.findall(r"(?m)^## (.+)\n((?:(?!## ).*\n)+)", path.read_text("utf-8"))
}
# Those that the sandbox cannot run, with words of their advice.
ADVICE = {
    "dates: to a named zone": "timezone(timedelta(",
    "dates: a mail date": "datetime.strptime(",
    "grouping: batches by generator": "Build a list",
    "grouping: an ordered report": "d[k] = d.pop(k)",
    "grouping: priorities as an enum": "Use a dict",
    "grouping: a comparison function": "a key that gives a tuple",
    "grouping: validation errors": "Raise ValueError",
    "mixed: time left with a margin": "span.total_seconds()",
    "mixed: the months of a range": "calendar.monthrange",
    "mixed: a small tokenizer": "groupdict()",
    "mixed: wrap a paragraph": "text.split()",
    "mixed: a template with dollars": "str.format",
    "mixed: a Python literal in a field": "json.loads",
    "mixed: check a signature": "hashlib twice",
    "mixed: annual growth": "an import statement",
    "mixed: a queue by priority": "bisect.insort",
    "mixed: dot access to a record": "collections.namedtuple",
    "mixed: private addresses": "address.split('.')",
    "money: shares as fractions": "Use Decimal",
    "money: line items as a dataclass": "Write a plain method",
    "money: a trend": "statistics.fmean",
    "money: mean of decimals": "sum(values) / len(values)",
    "text: shorten a title": "Cut with a slice",
    "text: query of a URL": "str.partition",
    "text: build a query": "call encodes its arguments",
    "text: strip tags": "str.replace",
    "text: near duplicates": "edit distance",
    "text: parts of a path": "os.path.basename",
}
# Python promises no order for a set. The sandbox's is that of insertion.
UNORDERED = {"mixed: distinct ids"}


@pytest.fixture(scope="module")
def client():
    with Recorder(Tracker()) as upstream, Client(tracker_server(upstream.url)) as client:
        yield client


@pytest.fixture(autouse=True)
def local_zone_is_utc():
    """As it is in the sandbox."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


def as_json(value):
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return str(value) if isinstance(value, decimal.Decimal | datetime.timedelta) else list(value)


def in_python(code):
    tree, names = ast.parse(code), {"__name__": "__main__"}
    last = ast.Expression(tree.body.pop().value)
    with decimal.localcontext():
        exec(compile(tree, "<snippet>", "exec"), names)
        return json.dumps(eval(compile(last, "<snippet>", "eval"), names), default=as_json)


def in_sandbox(client, code):
    """As text, in which 1 is not 1.0 or true, and keys have an order."""
    return json.dumps(client.call("run_script", code=code).data["result"])


@pytest.mark.filterwarnings("ignore:datetime.datetime.utc")
@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_gives_the_value_of_python_or_says_what_to_write(client, name):
    code = SNIPPETS[name]
    if name in ADVICE:
        assert ADVICE[name] in problem_of(client, "run_script", code=code).detail
    elif name in UNORDERED:
        assert sorted(json.loads(in_sandbox(client, code))) == sorted(json.loads(in_python(code)))
    else:
        assert in_sandbox(client, code) == in_python(code)


ATOMS = r"a b i é \w \W \s \S \d \n . [ab] [^a] [\w-] [^\W\d] [a-z] [^a-z]"
ASSERTIONS = r"^ $ \b \Z (?=a) (?<=a) (?!b) (?<!\w)"


def random_pattern(rng, depth=0):
    def part():
        if (kind := rng.random()) < 0.2:
            return rng.choice(ASSERTIONS.split())
        if kind < 0.35 and depth < 2:
            return f"({random_pattern(rng, depth + 1)}){rng.choice(['', '?'])}"
        return rng.choice(ATOMS.split()) + rng.choice(["", "", "*", "+", "?", "*?", "+?", "{0,2}"])

    count = rng.randint(1, 2)
    return "|".join("".join(part() for _ in range(rng.randint(1, 3))) for _ in range(count))


def test_random_patterns_match_as_in_python(client):
    rng = random.Random(1)
    for _ in range(200):
        text = "".join(rng.choices("aaabb  \n\n1_-Ié\u0301²İ\x1c", k=rng.randint(0, 7)))
        flags = rng.choice(["0", "0", "re.I", "re.M", "re.S", "re.A"])
        code = f"""import re
p, text = re.compile({random_pattern(rng)!r}, {flags}), {text!r}
spans = [m and m.span() for m in (p.match(text), p.fullmatch(text), *p.finditer(text))]
spans, p.findall(text), p.split(text), p.sub("-", text), p.sub(r"<\\g<0>\\n", text, count=2)
"""
        assert in_sandbox(client, code) == in_python(code), code


def test_a_mistyped_date_is_read_or_refused_as_in_python(client):
    rng = random.Random(1)
    formats = {
        "2024-03-10 01:30:00 +05:30": "%Y-%m-%d %H:%M:%S %z",
        "Sun, 1 March 24 1:05 PM": "%a, %d %B %y %I:%M %p",
        "20240310": "%Y%m%d",
        "1.5 10/3/2024": "%S.%f %d/%m/%Y",
    }
    for text, form in formats.items():
        places = range(len(text))
        texts = [text[:n] + rng.choice(["", "1", " ", text[n]]) + text[n + 1 :] for n in places]
        code = f"""from datetime import datetime
def read(text):
    try:
        return datetime.strptime(text, {form!r})
    except ValueError:
        return None
[read(text) for text in {[*texts, text[2:], text[:-2]]!r}]
"""
        assert in_sandbox(client, code) == in_python(code)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        *[
            (f"class A:\n    def __{name}__(self): pass", f"ignores __{name}__")
            for name in ("bool", "len", "ne", "format", "setattr", "getattribute", "iadd", "get")
        ],
        ("class A:\n    def __lt__(self, other): pass", "key=lambda"),
        ("class A:\n    __len__ = lambda self: 0", "ignores __len__"),
        ("class A: pass\nA.__bool__ = lambda self: False", "ignores __bool__"),
        ("x = 1\ntype('A', (), {'__len__': len})", "class statement"),
        ("x = 1\nexec('x = 2')", "Write the code out"),
        ("x = 1\nany((hit := n) for n in [1, 2]), hit", "Write a for loop"),
        ("x = 1\n'\\ud83d\\ude00'", "Write the character itself"),
    ],
)
def test_what_would_give_another_value_is_refused_before_any_call(client, code, advice):
    code = f'await call("addNote", {{"body": {{}}}})\n{code}'
    problem = problem_of(client, "run_write_script", code=code, operations=["addNote"])
    assert (problem.extra["line"], problem.extra["calls"], problem.extra["writes"]) == (3, 0, [])
    assert advice in problem.detail


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import re\n[re.match('a', 'a')]", ".group()"),
        ("{'n': [lambda: 1]}", "Call a function"),
        ("class A:\n    def __init__(self):\n        self.k = {}.keys()\nA()", "list(…)"),
        ("try:\n    {}[1]\nexcept KeyError as e:\n    print(e.args)", "key in d"),
        ("from operator import neg", "Use a lambda"),
        ("from datetime import date\ndate.min.ctime()", "the sandbox lacks it"),
        ("import re\nre.purge()", "module 're' has no attribute 'purge'. The sandbox has only"),
        ("import re\nre.compile('a').search('aa', 1)", "a slice of the text"),
        ("import re\nre.sub('a', r'\\2', 'a')", "invalid group reference 2"),
        ("import time\nsorted('a', key=lambda _: time.sleep(0))", "for loop"),
        ("found = (typo(n) for n in [1])\nlist(found)", "NameError: name 'typo' is not defined"),
        ("found = (typo for n in [1])\nlist(found)", "NameError: name 'typo' is not defined"),
        ("zip('a', 'b')[0]", "Make it a list"),
        ("{'title': 1}.title", "row['name']"),
        ("None > 1", "Test for None"),
        ("raise ValueError(1, 2)", "one string"),
        ("x = [1]\n" + "any(n for n in x)\n" * 3000, "Put what repeats in a function"),
        ("1" + " + 1" * 5000, "Split its longest expression"),
    ],
    ids=lambda text: text[:40],
)
def test_an_error_says_what_to_write(client, code, advice):
    assert advice in problem_of(client, "run_script", code=code).detail


def test_the_words_of_an_api_choose_no_hint(upstream):
    upstream.reply = lambda _: Reply({"message": "No module named 'uuid': 'NoneType' object"}, 400)
    with Client(tracker_server(upstream.url)) as client, pytest.raises(Problem) as raised:
        client.call("run_script", code='await call("tossCoin")')
    assert raised.value.detail.endswith('object"}.')


@pytest.mark.parametrize(
    "code",
    [
        "# A comment.\n\nx = 1; y = 2\nif x: y = 3\n\n\nz = 1 / 0  # here",
        "text = '''é\n\n'''\nrows = {\n    'é': 1,\n    'b': {}['c'],  # here\n    'd': 2,\n}",
        "next(\n    n\n    for n in [0]\n    if 1 / n  # here\n)",
        "any(\n    n\n    for n in [1 / 0]  # here\n    if n\n)",
        "def f():\n    '''A\n    docstring.'''\n    return f'{1 / 0}'  # here\n\nf()",
        "import re\n\nre.sub(\n    'a',\n    lambda m: m[5],  # here\n    'a',\n)",
        "from datetime import date\n\ndays = [\n    date.fromisoformat('soon'),  # here\n]",
        "d = {}\n\ndel d[1]  # here",
    ],
)
def test_an_error_has_its_line_in_the_code_as_it_was_sent(client, code):
    line = code[: code.index("# here")].count("\n") + 1
    assert problem_of(client, "run_script", code=code).extra["line"] == line


def test_an_f_string_may_repeat_its_quotes_whatever_python_runs_the_server(client):
    code = r"""row = {"id": 10}  # It's {
f"{row["id"]:#x} {{{"\n".join("ab")}}} \"{"}"}", "{", rf'\d{row['id']}'
"""
    assert client.call("run_script", code=code).data["result"] == ['0xa {a\nb} "}', "{", r"\d10"]


def test_an_iterator_that_is_written_into_arguments_is_sent_as_a_list(upstream, tracker):
    code = 'await call("addNote", {"body": {"a": (n for n in [1]), "b": reversed([1, 2])}})'
    with Client(tracker_server(upstream.url)) as client:
        client.call("run_write_script", code=code, operations=["addNote"])
    assert tracker.notes == [{"a": [1], "b": [2, 1]}]


def test_a_generator_may_make_calls_to_gather(client):
    code = """import asyncio
calls = (call("getIssue", {"id": n}) for n in (1, 2))
[issue["id"] for issue in await asyncio.gather(*calls)]"""
    assert client.call("run_script", code=code).data["result"] == [1, 2]
