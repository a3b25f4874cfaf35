"""What MCP and OAuth require of each answer. A field with a default may be absent, but not null."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from transom.model import JsonObject


class McpObject(Struct, frozen=True, rename="camel", kw_only=True):
    """An MCP object, whose keys are camelCase."""


class ServerInfo(McpObject, frozen=True):
    name: str
    version: str


class InitializeResult(McpObject, frozen=True):
    protocol_version: str
    capabilities: JsonObject
    server_info: ServerInfo
    instructions: str = ""


class CacheableResult(McpObject, frozen=True):
    """The cache fields of a list or discovery result, which clients of 2026-07-28 require."""

    ttl_ms: Annotated[int, Meta(ge=0)]
    cache_scope: Literal["public", "private"]


class DiscoverResult(CacheableResult, frozen=True):
    supported_versions: list[str]
    capabilities: JsonObject
    instructions: str = ""


class PaginatedResult(McpObject, frozen=True):
    next_cursor: str = ""


class ToolAnnotations(McpObject, frozen=True):
    title: str = ""
    read_only_hint: bool | UnsetType = UNSET
    destructive_hint: bool | UnsetType = UNSET
    open_world_hint: bool | UnsetType = UNSET


class ToolEntry(McpObject, frozen=True):
    name: str
    input_schema: JsonObject
    output_schema: JsonObject | UnsetType = UNSET
    title: str = ""
    description: str = ""
    annotations: ToolAnnotations = field(default_factory=ToolAnnotations)


class ResourceEntry(McpObject, frozen=True):
    uri: str
    name: str


class PromptEntry(McpObject, frozen=True):
    name: str


class ContentEntry(McpObject, frozen=True):
    type: str
    text: str = ""


class CallToolResult(McpObject, frozen=True):
    content: list[ContentEntry]
    structured_content: Any = UNSET
    is_error: bool = False


class ResourceMetadata(Struct, frozen=True):
    """OAuth protected resource metadata (RFC 9728)."""

    resource: str
    authorization_servers: Annotated[list[str], Meta(min_length=1)]
    resource_policy_uri: Any = None
    resource_tos_uri: Any = None


class IssuerMetadata(Struct, frozen=True):
    """OAuth authorization server metadata (RFC 8414)."""

    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    response_types_supported: list[str]
    code_challenge_methods_supported: list[str] | None = None
    registration_endpoint: str | None = None
    client_id_metadata_document_supported: bool = False
