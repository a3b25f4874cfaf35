"""`transom usage`."""

import argparse
import asyncio

from transom.cli.stored import add_store, note, opened, print_rows, server_with_store, timestamp
from transom.model import JsonObject
from transom.problems import SetupError
from transom.server import Server
from transom.store import Store, describe_location, load_keyring
from transom.usage.feedback import FeedbackRecords
from transom.usage.reports import UsageReport, WriteFilter, parse_period
from transom.usage.tables import DROPPED, LoggedWrite, is_failure

_VIEWS = ("tool", "account", "client", "failure", "search", "write", "feedback")
_SETTING_OF = {"search": "searches", "feedback": "feedback"}
_ROWS_IN_TABLE = 100
_ROWS_IN_JSON = 10_000
_ONLY_IN_JSON = {
    "write": ("write", "caller", "calls", "failures", "credential_name", "credential_id")
}
# Each filter, with what it matches a part of, and the views that have it.
_FILTERS = {
    "account": ("an account", ("write", "account")),
    "tool": ("a tool's name", ("write", "failure", "tool")),
    "credential": ("the name of a key or of a grant's app, or the start of its id", ("write",)),
    "record": ("a record's id", ("write",)),
    "client": ("a client's name", ("write", "client")),
    "outcome": ("an outcome", ("write", "failure")),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--since", metavar="AGE", default="7d", help="such as 12h, 7d or 4w (default: 7d)")
    add("--by", type=str.lower, choices=_VIEWS, default="tool", help="(default: tool)")
    for name, (what, views) in _FILTERS.items():
        described = f"part of {what} (with --by {', '.join(views)})"
        add(f"--{name}", metavar="TEXT", default="", help=described)
    rows = f"{_ROWS_IN_TABLE}, or {_ROWS_IN_JSON} with --json"
    add("--limit", metavar="ROWS", type=int, help=f"the most rows to print (default: {rows})")
    add("--json", action="store_true", help="print a JSON list")
    add_store(parser)


def run(arguments: argparse.Namespace) -> int:
    if (seconds := parse_period(arguments.since)) is None:
        raise SetupError("--since takes a number and m, h, d or w, as in --since 7d.")
    for name, (_, views) in _FILTERS.items():
        if getattr(arguments, name) and arguments.by not in views:
            advice = " or ".join(f"--by {view}" for view in views)
            raise SetupError(f"--{name} does not filter the view by {arguments.by}. Add {advice}.")
    if arguments.limit is None:
        arguments.limit = _ROWS_IN_JSON if arguments.json else _ROWS_IN_TABLE
    if not 0 < arguments.limit <= 10**9:
        raise SetupError("--limit takes a number of rows, such as 1000.")
    asyncio.run(_print(server_with_store(arguments), seconds, arguments))
    return 0


async def _print(server: Server, seconds: int, arguments: argparse.Namespace) -> None:
    async with opened(server) as store:
        report = UsageReport(store, seconds)
        rows = await _rows(server, store, report, arguments)
        dropped = (await report.notices()).get(DROPPED)
    shown = rows[: arguments.limit]
    hidden = _ONLY_IN_JSON.get(arguments.by, ())
    columns = [name for name in (shown[0] if shown else ()) if name not in hidden]
    if not arguments.json:
        shown = [
            {name: None if value == "" else value for name, value in row.items()} for row in shown
        ]
    print_rows(shown, columns, arguments.json, _why_empty(server, arguments))
    if len(rows) > len(shown):
        note(f"Only the first {len(shown)} rows are shown. --limit gives more.")
    if dropped:
        note(f"{dropped} calls are missing: the store was too slow or down.")


async def _rows(
    server: Server, store: Store, report: UsageReport, arguments: argparse.Namespace
) -> list[JsonObject]:
    """Returns the report's rows. More rows than `--limit` show that some will be left out."""
    if arguments.by == "feedback":
        keyring = load_keyring(server.store_location, server.settings.server.secrets)
        return [
            {"time": timestamp(sent.at), "account": sent.account, "client": sent.client}
            | {"tool": sent.tool, "message": sent.message}
            for sent in await FeedbackRecords(store, keyring).since(report.since)
        ]
    limit = arguments.limit + 1
    match arguments.by:
        case "write":
            only = WriteFilter(*(getattr(arguments, name) for name in WriteFilter._fields))
            writes = await report.writes(limit, only=only)
            return [_write_row(write, arguments.json) for write in writes.rows]
        case "failure":
            page = await report.failures(limit, tool=arguments.tool, outcome=arguments.outcome)
        case "search":
            page = await report.searches(limit)
        case by:
            page = await report.ranking(by, limit, name=getattr(arguments, by))
    return page.rows


def _write_row(write: LoggedWrite, as_json: bool) -> JsonObject:
    row: JsonObject = {"time": timestamp(write.at), "write": write.request}
    row |= {name: value for name, value in write._asdict().items() if name not in ("at", "number")}
    if not as_json:
        short_id = write.credential_id and f"({write.credential_id[:8]})"
        row["credential"] = " ".join(
            filter(None, (write.credential, write.credential_name, short_id))
        )
    return row | {"calls": 1, "failures": int(is_failure(write.outcome))}


def _why_empty(server: Server, arguments: argparse.Namespace) -> str:
    usage, setting = server.settings.usage, _SETTING_OF.get(arguments.by)
    if not usage.days:
        return "No usage is kept, since [usage] days is 0."
    if setting and not getattr(usage, setting):
        return f"These are kept only with {setting} = true under [usage]."
    where = describe_location(server.store_location)
    what = "that matches" if any(getattr(arguments, name) for name in _FILTERS) else "to show"
    return f"{where} has nothing {what} by {arguments.by} for the last {arguments.since}."
