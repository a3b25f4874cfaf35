"""Keeps credentials and secrets out of what a tool gives: results, problems and tracebacks."""

import logging
from traceback import format_exc

from transom.answers.secrets import SecretFields
from transom.model import Call, Caller, RequestContext, Result, Tool
from transom.problems import Problem
from transom.upstream import SecretMask

logger = logging.getLogger("transom")


class Masking:
    """Hides credentials (values that transom sends to an API) and secrets (fields of answers)."""

    def __init__(self, credentials: SecretMask) -> None:
        self.credentials = credentials
        self._secret_fields: dict[Tool, SecretFields] = {}

    def hide_credentials(self, call: Call, result: Result) -> Result:
        # An API's response was masked as it came, and a built-in tool sees no credential.
        if call.tool.kind == "function":
            return self.credentials.result(result, call.caller)
        return result

    def secrets_in(self, call: Call, result: Result) -> SecretFields | None:
        """Returns the tool's `SecretFields`, or `None` if `result` certainly holds no secret."""
        if call.tool.kind == "builtin":
            return None
        secrets = self.secret_fields(call.tool)
        return secrets if secrets.may_be_in_result(result) else None

    def secret_fields(self, tool: Tool) -> SecretFields:
        if (secrets := self._secret_fields.get(tool)) is None:
            secrets = self._secret_fields[tool] = SecretFields(tool)
        return secrets

    def as_problem(self, call: Call, error: Exception) -> Problem:
        """Turns the exception being handled into a problem that is safe to show the caller."""
        if not isinstance(error, Problem):
            return self.internal(call.caller, call.request_context)
        masked = self.credentials.problem(error, call.caller)
        return self.secret_fields(call.tool).hide_in_problem(masked)

    def internal(self, caller: Caller, request_context: RequestContext) -> Problem:
        """Logs the current exception with credentials masked, and returns an `internal` problem."""
        request_id, trace = request_context.request_id, format_exc().encode(errors="replace")
        if (masked := self.credentials.data(trace, caller, is_error=True)) is trace:
            logger.exception("Unexpected failure in request %s", request_id)
        else:
            logger.error("Unexpected failure in request %s\n%s", request_id, masked.decode())
        return Problem(
            "internal",
            f"The server failed unexpectedly. Report request {request_id} to its operator.",
            requestId=request_id,
        )
