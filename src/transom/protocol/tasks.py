"""The methods of the Tasks extension (SEP-2663), and a task as the client sees it."""

from datetime import UTC, datetime

from transom.calls import ToolResponse
from transom.model import JsonObject
from transom.protocol.content import tool_result
from transom.protocol.context import ClientRequestContext, declares
from transom.protocol.jsonrpc import INTERNAL_ERROR, missing_capability, without_nulls
from transom.protocol.primitives import Handler, string_param
from transom.protocol.questions import require_capabilities, responses_in
from transom.tasks import Task, Tasks

TASKS = "io.modelcontextprotocol/tasks"


class TaskMethods:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks = tasks
        self.handlers: dict[str, Handler] = {
            "tasks/get": self._get,
            "tasks/update": self._update,
            "tasks/cancel": self._cancel,
        }

    async def create(
        self, request: ClientRequestContext, name: str, arguments: JsonObject, reply: ToolResponse
    ) -> JsonObject | None:
        """Returns a task to send in place of the unfinished `reply`, if the client takes one."""
        if not _declares_tasks(request):
            return None
        answers = {**request.answers.unproven, **request.answers.proven}
        task = await self._tasks.create(request.caller, request, name, arguments, answers, reply)
        return {"resultType": "task", **_summary(task)} if task else None

    async def _get(self, request: ClientRequestContext) -> JsonObject:
        task = await self._tasks.get(request.caller, request, _task_id(request))
        if task.status == "input_required":
            require_capabilities(task.questions, request)
            return _summary(task) | {"inputRequests": task.questions}
        if task.answer is None:
            return _summary(task)
        if task.status == "failed":
            error = {"code": INTERNAL_ERROR, "message": task.message, "data": task.answer.body}
            return _summary(task) | {"error": error}
        result = tool_result(task.answer.response(), request.features)
        return _summary(task) | {"result": result | {"resultType": "complete"}}

    async def _update(self, request: ClientRequestContext) -> JsonObject:
        task_id = _task_id(request)
        await self._tasks.answer(request.caller, request, task_id, responses_in(request.params))
        return {}

    async def _cancel(self, request: ClientRequestContext) -> JsonObject:
        await self._tasks.cancel(request.caller, request, _task_id(request))
        return {}


def _declares_tasks(request: ClientRequestContext) -> bool:
    extensions = request.capabilities.get("extensions")
    return isinstance(extensions, dict) and declares(extensions, TASKS)


def _task_id(request: ClientRequestContext) -> str:
    if not _declares_tasks(request):
        raise missing_capability(f"the extension {TASKS}", {"extensions": {TASKS: {}}})
    return string_param(request.params, "taskId")


def _summary(task: Task) -> JsonObject:
    return without_nulls(
        taskId=task.id,
        status=task.status,
        statusMessage=task.message or None,
        createdAt=datetime.fromtimestamp(task.created, UTC),
        lastUpdatedAt=datetime.fromtimestamp(task.updated, UTC),
        ttlMs=int(1000 * task.seconds),
        pollIntervalMs=None if task.has_ended else int(1000 * task.interval),
    )
