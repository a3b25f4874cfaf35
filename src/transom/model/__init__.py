"""The plain values that carry a call. Nothing here does I/O."""

from transom.model.branding import Branding
from transom.model.call import Call, CallLog, InputRequired, Invoke, Job, Observer, RequestContext
from transom.model.caller import ANONYMOUS, Caller, Credential, fill_caller
from transom.model.content import Audio, Block, Contents, Embedded, Image, Link, Message, Text
from transom.model.definitions import (
    Completer,
    Definitions,
    Prompt,
    PromptArgument,
    Resource,
    Toolset,
)
from transom.model.result import (
    Feedback,
    InnerResult,
    OutcomeKind,
    PageFacts,
    PageInfo,
    PendingWork,
    RateLimit,
    Result,
    SearchLog,
)
from transom.model.tool import OWN_ARGUMENTS, Tool
from transom.model.values import (
    Json,
    JsonObject,
    at_pointer,
    join_pointer,
    json_size,
    split_pointer,
)

__all__ = [
    "ANONYMOUS",
    "OWN_ARGUMENTS",
    "Audio",
    "Block",
    "Branding",
    "Call",
    "CallLog",
    "Caller",
    "Completer",
    "Contents",
    "Credential",
    "Definitions",
    "Embedded",
    "Feedback",
    "Image",
    "InnerResult",
    "InputRequired",
    "Invoke",
    "Job",
    "Json",
    "JsonObject",
    "Link",
    "Message",
    "Observer",
    "OutcomeKind",
    "PageFacts",
    "PageInfo",
    "PendingWork",
    "Prompt",
    "PromptArgument",
    "RateLimit",
    "RequestContext",
    "Resource",
    "Result",
    "SearchLog",
    "Text",
    "Tool",
    "Toolset",
    "at_pointer",
    "fill_caller",
    "join_pointer",
    "json_size",
    "split_pointer",
]
