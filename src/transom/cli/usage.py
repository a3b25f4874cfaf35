"""`transom usage`."""

import argparse
import asyncio

from transom.cli.stored import add_store, note, opened, print_rows, server_with_store, timestamp
from transom.model import JsonObject
from transom.problems import Problem, SetupError
from transom.server import Server
from transom.store import describe_location, load_keyring
from transom.usage.feedback import FeedbackRecord
from transom.usage.filters import exactly
from transom.usage.reports import Page, UsageReport, WriteFilter, parse_period
from transom.usage.tables import DROPPED, LoggedWrite, is_failure

_VIEWS = ("tool", "account", "client", "failure", "search", "write", "feedback")
_SETTING_OF = {"search": "searches", "feedback": "feedback"}
_ROWS_IN_TABLE = 100
_ROWS_IN_JSON = 10_000
_ONLY_IN_JSON = {
    "write": ("write", "caller", "calls", "failures", "credential_name", "credential_id")
}
# Each filter, with what it matches, and the views that have it.
_FILTERS = {
    "account": ("only this account", ("write", "account", "feedback")),
    "tool": ("only this tool", ("write", "failure", "tool", "feedback")),
    "credential": ("only this key or app, by its name or the start of its id", ("write",)),
    "record": ("only the record with this id", ("write",)),
    "client": ("only this client", ("write", "client")),
    "outcome": ("only this outcome", ("write", "failure")),
    "words": ("any part of a search or a message", ("search", "feedback")),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--since", metavar="AGE", default="7d", help="such as 12h, 7d or 4w (default: 7d)")
    add("--by", type=str.lower, choices=_VIEWS, default="tool", help="(default: tool)")
    for name, (what, views) in _FILTERS.items():
        described = f"{what} (with --by {', '.join(views)})"
        add(f"--{name}", metavar="TEXT", default="", help=described)
    rows = f"{_ROWS_IN_TABLE}, or {_ROWS_IN_JSON} with --json"
    add("--limit", metavar="ROWS", type=int, help=f"the most rows to print (default: {rows})")
    add("--after", metavar="PAGE", default="", help="go on where the last command stopped")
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
        try:
            page = await _read(server, report, arguments)
        except Problem:
            raise SetupError("--after takes what the page before printed, for this view.") from None
        dropped = (await report.notices()).get(DROPPED)
    rows, hidden = page.rows, _ONLY_IN_JSON.get(arguments.by, ())
    columns = [name for name in (rows[0] if rows else ()) if name not in hidden]
    if not arguments.json:
        rows = [{name: None if cell == "" else cell for name, cell in row.items()} for row in rows]
    print_rows(rows, columns, arguments.json, _why_empty(server, arguments))
    if page.next:
        note(f"Only {len(rows)} rows are shown. --after {page.next} gives the next ones.")
    if dropped:
        note(f"{dropped} calls are missing: the store was too slow or down.")


async def _read(
    server: Server, report: UsageReport, arguments: argparse.Namespace
) -> Page[JsonObject]:
    view, limit, after = arguments.by, arguments.limit, arguments.after
    typed = {name: getattr(arguments, name) for name in _FILTERS if view in _FILTERS[name][1]}
    # A program that asks for the account 42 must not be handed the rows of 142.
    only = {name: text if name == "words" else exactly(text) for name, text in typed.items()}
    match view:
        case "write":
            writes = await report.writes(limit, after, WriteFilter(**only))
            return Page([_write_row(write, arguments.json) for write in writes.rows], writes.next)
        case "feedback":
            keyring = load_keyring(server.store_location, server.settings.server.secrets)
            feedback = await report.feedback(keyring, limit, after, **only)
            return Page([*map(_feedback_row, feedback.rows)], feedback.next)
        case "failure":
            return await report.failures(limit, after, **only)
        case "search":
            return await report.searches(limit, after, **only)
    return await report.ranking(view, limit, after, only[view])


def _feedback_row(sent: FeedbackRecord) -> JsonObject:
    row = {"time": timestamp(sent.at), "account": sent.account, "client": sent.client}
    return {**row, "tool": sent.tool, "message": sent.message}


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
