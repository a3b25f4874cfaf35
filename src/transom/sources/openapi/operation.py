"""The one form that every version of a document is brought to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from transom.model import JsonObject

Place = Literal["path", "query", "header", "cookie", "querystring"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Parameter:
    name: str
    """As it is sent."""
    place: Place
    argument: str | None
    """As the agent gives it. `None` for one that transom or the settings fill."""
    required: bool = False
    schema: Callable[[], JsonObject] = dict
    """JSON Schema 2020-12, with no `$ref` at its root."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Operation:
    method: str
    """In capitals."""
    path: str
    base_url: str
    """Absolute, with no trailing slash. Empty if neither document nor settings give one."""
    operation_id: str | None = None
    summary: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    group: str = ""
    """The first tag, else the first path segment that tells operations apart."""
    deprecated: bool = False
    parameters: tuple[Parameter, ...] = ()
    source: Mapping[str, object] = field(default_factory=dict, repr=False)
    """The operation as the document has it."""
