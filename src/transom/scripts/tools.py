"""`run_script`, `preview_script` and `run_write_script`."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

from transom.config import Limits
from transom.model import Call, Definitions, Guards, Job, JsonObject, Listing, Result, Retries, Tool
from transom.problems import Problem, SetupError, invalid_arguments

_LONGEST_CODE = 100_000
_MAX_OPERATIONS = 20
_CODE = {"type": "string", "minLength": 1, "maxLength": _LONGEST_CODE, "description": "Python."}
_READ_SCHEMA: JsonObject = {"type": "object", "properties": {"code": _CODE}, "required": ["code"]}
_WRITE_SCHEMA: JsonObject = {
    "type": "object",
    "properties": {
        "plan": {"type": "string", "description": "From preview_script."},
        "summary": {"type": "string", "description": "The plan's summary, exactly."},
        "code": {
            "type": "string",
            "maxLength": _LONGEST_CODE,
            "description": "Python, with no plan.",
        },
        "operations": {
            "type": "array",
            "items": {"type": "string"},
            "maxItems": _MAX_OPERATIONS,
            "description": "With `code`: the name of each operation that it calls to write.",
        },
    },
}
_READ_DESCRIPTION = """\
Run Python that calls this server's reads, and get back only its last expression. Use it to count, \
group, filter or join, in place of reading long lists.

    from collections import Counter
    rows = await items("operation_name", {{"state": "open"}})
    Counter(row["kind"] for row in rows).most_common(3)

`await items(name, arguments)` gives a plain list of the items of every page, without any wrapper, \
or raises if some may be missing; partial=True accepts that. \
Leave out any limit: it picks the largest pages. For a long list, each=function gets every item, \
none is kept, and the count is returned. \
`await call(name, arguments)` gives one answer's `data`, and raises if more pages follow than its \
limit asked for; with \
full=True it gives {{data, pagination, meta}} of one page. `arguments` are the operation's own, \
selectFields included. describe_operation's answerShape names the fields. asyncio.gather runs \
calls together. A failed call raises RuntimeError("code: detail").
No files, network, yield or async for. Modules: {modules}."""
_PREVIEW_DESCRIPTION = """\
The first step of any bulk change. Write Python as for run_script, which may also call writes. Its \
reads are sent and its writes are held, so nothing changes. You get a `plan`, its `summary`, the \
first changes with each field before and after, and a `url` where the person sees them all. Check \
that it is what they asked for, then give the plan to run_write_script.

    rows = await items("list_operation", {"state": "open"})
    for row in rows:
        await call("write_operation", {"id": row["id"], "body": {"state": "closed"}})

Make every read before the first write. A held write answers with only the fields that it sent and \
its ids, which later writes may use as they are. Read nothing else from that answer."""
_WRITE_DESCRIPTION = """\
Make the changes of a plan, and no others: call preview_script first, and give its `plan` and \
`summary` here. A plan runs once, and stops with plan_stale at a record that has changed since. \
Only for a job that cannot be previewed, give `code` as for run_script, and in `operations` the \
writes that it may call.
Each step is recorded. After job_paused, a timeout or a lost connection, repeat the call exactly, \
with the same idempotencyKey: it goes on where it stopped, and repeats no write. If it fails, the \
writes in `writes` stay done, so a corrected script, with a new key, must leave them out: \
print each id as you go. The clock stands still while it runs."""


class Scripts:
    """Defines the tools that run scripts, and owns their sandbox."""

    def __init__(self, operations: Sequence[Tool], limits: Limits) -> None:
        if find_spec("pydantic_monty") is None:
            raise SetupError(
                "Scripts need the extra `scripts`: install transom[scripts], or leave out "
                "--scripts, and `scripts` under [tools] and [toolsets]."
            )
        from transom.scripts.errors import MODULES
        from transom.scripts.sandbox import Sandbox

        self._limits = limits
        self._sandbox = Sandbox(limits)
        reader = Tool(
            name="run_script",
            description=_READ_DESCRIPTION.format(modules=MODULES),
            kind="builtin",
            effect="read",
            schema=lambda: _READ_SCHEMA,
            run=self._run,
            serves=tuple(operations),
            listing=Listing(title="Run a script that reads"),
            guards=Guards(calls_as_agent=True),
        )
        writes = tuple(tool for tool in operations if tool.effect != "read")
        previewer = replace(
            reader,
            name="preview_script",
            description=_PREVIEW_DESCRIPTION,
            serves=writes,
            listing=Listing(title="Preview the changes of a script"),
            guards=Guards(calls_as_agent=True, previews=True),
        )
        writer = Tool(
            name="run_write_script",
            description=_WRITE_DESCRIPTION,
            kind="builtin",
            effect="delete" if any(tool.effect == "delete" for tool in writes) else "write",
            schema=lambda: _WRITE_SCHEMA,
            run=self._run,
            serves=writes,
            listing=Listing(title="Run a script that writes"),
            guards=Guards(calls_as_agent=True, confirm=True),
            retries=Retries(resumable=True),
        )
        tools = reader, previewer, writer
        self.definitions = Definitions(tools=[tool for tool in tools if tool.serves])

    async def close(self) -> None:
        await self._sandbox.close()

    async def _run(self, call: Call) -> Result:
        from transom.scripts.execution import Execution

        if call.job is not None:
            _check_script(call.job, call.arguments)
        execution = Execution(call, self._limits)
        async with self._sandbox.session(call) as session:
            data = await execution.run(session)
        if call.job is not None:
            data["writes"] = await call.job.finish()
        return Result(data, rate_limit=execution.rate_limit, note=execution.note)


def _check_script(job: Job, arguments: JsonObject) -> None:
    """Refuses a missing argument, or a wrong name or scope in `operations`, before any write."""
    if missing := [name for name in ("code", "operations") if arguments.get(name, "") == ""]:
        detail = "it is required, unless you give the `plan` and `summary` of preview_script."
        raise invalid_arguments(*((f"/{name}", detail) for name in missing))
    for index, name in enumerate(arguments["operations"]):
        try:
            job.authorize(name)
        except Problem as problem:
            if problem.code == "insufficient_scope":
                raise
            raise invalid_arguments((f"/operations/{index}", problem.detail)) from None
