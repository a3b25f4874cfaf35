"""The plain values that carry a call. Nothing here does I/O."""

from transom.model.call import Call, CallLog, Exchange, InputRequired, Invoke, Observer
from transom.model.caller import ANONYMOUS, Caller, Credential, fill_caller
from transom.model.content import Audio, Block, Contents, Embedded, Image, Link, Message, Text
from transom.model.offer import Completer, Offer, Prompt, PromptArgument, Resource
from transom.model.result import Page, RateLimit, Result
from transom.model.tool import OWN_ARGUMENTS, Tool
from transom.model.values import Json, JsonObject, at_pointer, join_pointer, split_pointer

__all__ = [
    "ANONYMOUS",
    "OWN_ARGUMENTS",
    "Audio",
    "Block",
    "Call",
    "CallLog",
    "Caller",
    "Completer",
    "Contents",
    "Credential",
    "Embedded",
    "Exchange",
    "Image",
    "InputRequired",
    "Invoke",
    "Json",
    "JsonObject",
    "Link",
    "Message",
    "Observer",
    "Offer",
    "Page",
    "Prompt",
    "PromptArgument",
    "RateLimit",
    "Resource",
    "Result",
    "Text",
    "Tool",
    "at_pointer",
    "fill_caller",
    "join_pointer",
    "split_pointer",
]
