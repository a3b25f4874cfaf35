"""Holds a write in place of sending it, and tells what it would change."""

from functools import cache, partial
from urllib.parse import urlsplit

from msgspec import Raw
from msgspec.structs import replace

from transom.answers.recorded import redact_change
from transom.answers.redaction import redact
from transom.answers.text_fields import Withheld
from transom.calls.admission import Admission
from transom.calls.masking import Masking
from transom.calls.rate_limit import RateLimiter
from transom.catalog import Catalog
from transom.model import Call, Json, JsonObject, Result, Tool
from transom.model.changes import Change, HeldWrite, StoredValue, has_mark
from transom.model.digests import digest
from transom.model.operation import ends_in_variable, record_path
from transom.model.secrets import HIDDEN, refuse_hidden
from transom.model.tool import DryRun
from transom.model.values import at_pointer, decode_json, encode_json, is_json_patch, is_too_deep
from transom.naming import as_title
from transom.updates.differences import RecordDifferences, label_of, removed_record
from transom.updates.json_patch import as_fields
from transom.updates.reading import MISSING, Unreadable
from transom.updates.updater import RequestHeld
from transom.upstream.retries import with_retries
from transom.workspaces import without_workspace
from transom.writes.reach import Reach


class WriteHolder:
    """Turns a call that has passed its guards into a `HeldWrite`."""

    def __init__(
        self, catalog: Catalog, masking: Masking, limiter: RateLimiter, admission: Admission
    ) -> None:
        self._catalog = catalog
        self.masking = masking
        self.limiter = limiter
        self.admission = admission
        self.differences = cache(RecordDifferences)
        self.reaches_many = cache(_reaches_many)
        self._gets_at = cache(self._find_gets)

    async def hold(self, call: Call) -> HeldWrite:
        """Raises the problem that the write would get before its request is sent."""
        call = replace(call, arguments=without_workspace(call.arguments))
        # A function could write by means of its own, so it does not run at all.
        if call.tool.kind != "operation" or call.tool.effect == "read":
            if call.tool.effect != "read":
                refuse_hidden(call.arguments)
            return _HeldWrite(self, call, None, None)
        try:
            await call.tool.run(replace(call, dry_run=DryRun()))
        except RequestHeld as request:
            return _HeldWrite(self, call, request, self._reader_of(call, request))
        raise AssertionError(f"{call.tool.name} was not held")

    def _reader_of(self, call: Call, request: RequestHeld) -> Tool | None:
        """A tool by which the caller could read the record, since they may see no more than that.

        A GET with a fixed argument of its own may show less than the write's read does.
        """
        if not request.reader or has_mark(request.read_arguments) or self.reaches_many(call.tool):
            return None
        route = call.tool.http.api, record_path(request.reader.operation.route)
        for tool in self._gets_at(call.request_context.toolset).get(route, ()):
            is_open = tool.allows(call.caller) and not tool.guards.may_ask
            if is_open and tool.input.fixed.keys() <= call.tool.input.fixed.keys():
                return tool
        return None

    def _find_gets(self, address: str) -> dict[tuple[str, str], list[Tool]]:
        found: dict[tuple[str, str], list[Tool]] = {}
        for tool in self._catalog.at(address).operations.values():
            if tool.http.method == "GET" and tool.effect == "read":
                found.setdefault((tool.http.api, record_path(tool.http.route)), []).append(tool)
        return found


class _HeldWrite(HeldWrite):
    def __init__(
        self,
        holder: WriteHolder,
        call: Call,
        request: RequestHeld | None,
        reader: Tool | None,
    ) -> None:
        self._holder, self._request, self._reader = holder, request, reader
        self.call = call
        self.url = request.url if request else ""
        self.address = request.read_arguments if request else {}
        self.record_key = ""
        if request and reader:
            path = urlsplit(self.url)[:3]
            self.record_key = digest(call.caller.workspace, path, request.read_arguments)

    async def read(self) -> StoredValue:
        if not (self._request and self._reader):
            return StoredValue("none")
        read = partial(self._read_once, self._request, self._reader)
        return await with_retries(read, lambda _: True, self.call.deadline)

    async def change(self, stored: StoredValue) -> Change:
        call, tool = self.call, self.call.tool
        arguments = await self._shown_arguments(tool, call.arguments)
        state, fields, record = stored.state, {}, None
        if self._request:
            # These are the operation's own arguments, after the settings have renamed and fixed.
            sent = self._request.call
            is_as_given = sent.tool is tool
            shown = (
                arguments if is_as_given else await self._shown_arguments(sent.tool, sent.arguments)
            )
            arguments = arguments | _hidden_when_sent(tool, arguments, sent.arguments, shown)
            if tool.effect == "delete":
                record = removed_record(stored.answer) if state == "found" else None
            elif state == "found" or (state == "missing" and tool.http.method == "PUT"):
                differences = self._holder.differences(sent.tool)
                fields = differences.fields(shown.get("body"), stored.answer, tool.input.fixed)
                state = state if fields or state == "missing" else "none"
        change = Change(
            operation=tool.name,
            title=tool.listing.title or as_title(tool.name),
            effect=tool.effect,
            arguments=arguments,
            workspace=call.caller.workspace,
            state=state,
            label=label_of(stored.answer),
            fields={name: (field.before, field.after) for name, field in fields.items()},
            absent=frozenset(name for name, field in fields.items() if not field.is_shown),
            record=record,
            reaches_many=bool(self._request) and self._holder.reaches_many(tool),
            reader=self._reader.name if self._reader else "",
        )
        return redact_change(change, self._redacted)

    @property
    def _redacted(self) -> tuple[str, ...]:
        return (
            *self.call.tool.output.redact,
            *(self._reader.output.redact if self._reader else ()),
        )

    async def _read_once(self, request: RequestHeld, reader: Tool) -> StoredValue:
        holder, caller = self._holder, self.call.caller
        address = self.call.request_context.address
        # Outside a preview, the write that follows this read is counted in its place.
        if self.call.parent and self.call.parent.tool.guards.previews:
            await holder.limiter.admit(caller, address)
        reservation = holder.admission.enter(caller, address, slot=False)
        try:
            answer = await request.read(reservation)
            if answer.http.status in MISSING:
                return StoredValue("missing")
            if answer.data is not None:
                shown = await self._shown(reader, answer.data)
                if not is_too_deep(shown):
                    return StoredValue("found", redact(shown, self._redacted))
            return StoredValue("unreadable")
        except Unreadable as failure:
            if failure.refusal:
                raise failure.refusal from None
            return StoredValue("unreadable", status=failure.status)
        except (ValueError, RecursionError, Withheld):
            return StoredValue("unreadable")
        finally:
            holder.admission.leave(reservation, slot=False)

    async def _shown_arguments(self, tool: Tool, arguments: JsonObject) -> JsonObject:
        async def shown(value: JsonObject) -> JsonObject:
            hidden = await self._shown(tool, Raw(encode_json(value)))
            redacted: JsonObject = redact(hidden, self._redacted, marks=True)
            return redacted

        arguments = await shown(self._holder.differences(tool).without_passwords(arguments))
        if is_json_patch(steps := arguments.get("body", ())):
            # A step names its field in a value, where no rule on names sees it.
            for step in steps:
                if "value" in step and await shown(as_fields(step)) != as_fields(step):
                    step["value"] = HIDDEN
        return arguments

    async def _shown(self, tool: Tool, data: Raw) -> Json:
        """`data` with its credentials and secrets hidden, as if `tool` had answered it."""
        data = self._holder.masking.credentials.result(data, self.call.caller)
        secrets = self._holder.masking.secret_fields(tool)
        if secrets.may_be_in_result(result := Result(data)):
            result = await secrets.hide(self.call, result)
        return decode_json(bytes(result.data))


def _hidden_when_sent(
    tool: Tool, given: JsonObject, sent: JsonObject, shown: JsonObject
) -> JsonObject:
    """`HIDDEN` for each renamed argument whose field is hidden under the operation's own name."""

    def is_hidden(pointer: str) -> bool:
        try:
            return bool(at_pointer(sent, pointer) != at_pointer(shown, pointer))
        except LookupError:
            return True

    renamed = tool.input.renamed
    return {name: HIDDEN for name in given if name in renamed and is_hidden(renamed[name])}


def _reaches_many(tool: Tool) -> bool:
    """Whether one request may change many records. The GET of its path then shows only a page."""
    reach = Reach(tool)
    return not ends_in_variable(tool.http.path) and (
        reach.is_bulk or (reach.needs_filter and reach.is_many)
    )
