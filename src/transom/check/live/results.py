"""What MCP and OAuth require of each answer. A field with a default may be absent, but not null."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from transom.model import JsonObject


class Wire(Struct, frozen=True, rename="camel", kw_only=True):
    pass


class Info(Wire, frozen=True):
    name: str
    version: str


class Initialized(Wire, frozen=True):
    protocol_version: str
    capabilities: JsonObject
    server_info: Info
    instructions: str = ""


class Cacheable(Wire, frozen=True):
    """On 2026-07-28, clients refuse a list or a discovery that lacks these."""

    ttl_ms: Annotated[int, Meta(ge=0)]
    cache_scope: Literal["public", "private"]


class Discovered(Cacheable, frozen=True):
    supported_versions: list[str]
    capabilities: JsonObject
    instructions: str = ""


class Page(Wire, frozen=True):
    next_cursor: str = ""


class Hints(Wire, frozen=True):
    read_only_hint: bool | UnsetType = UNSET
    destructive_hint: bool | UnsetType = UNSET


class ListedTool(Wire, frozen=True):
    name: str
    input_schema: JsonObject
    output_schema: JsonObject | UnsetType = UNSET
    description: str = ""
    annotations: Hints = field(default_factory=Hints)


class ListedResource(Wire, frozen=True):
    uri: str
    name: str


class ListedPrompt(Wire, frozen=True):
    name: str


class Block(Wire, frozen=True):
    type: str
    text: str = ""


class Called(Wire, frozen=True):
    content: list[Block]
    structured_content: Any = UNSET
    is_error: bool = False


class ResourceMetadata(Struct, frozen=True):
    resource: str
    authorization_servers: Annotated[list[str], Meta(min_length=1)]


class IssuerMetadata(Struct, frozen=True):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    response_types_supported: list[str]
    code_challenge_methods_supported: list[str] | None = None
    registration_endpoint: str | None = None
    client_id_metadata_document_supported: bool = False
