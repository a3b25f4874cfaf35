"""The settings of `transom.toml`."""

from transom.config.auth import AuthSettings
from transom.config.layers import Layers
from transom.config.poll import Poll
from transom.config.reading import convert, load_settings
from transom.config.settings import (
    READ_ONLY_ADDRESS,
    ApiSettings,
    ArgumentSettings,
    Ask,
    DocsSettings,
    Effect,
    FilesSettings,
    Limits,
    Mode,
    Override,
    PaginationSettings,
    ServerSettings,
    Settings,
    ToolsetSettings,
    ToolsSettings,
    UsageSettings,
    parse_rate,
)
from transom.config.upstream import ErrorWhen, UpstreamSettings, error_rules

__all__ = [
    "READ_ONLY_ADDRESS",
    "ApiSettings",
    "ArgumentSettings",
    "Ask",
    "AuthSettings",
    "DocsSettings",
    "Effect",
    "ErrorWhen",
    "FilesSettings",
    "Layers",
    "Limits",
    "Mode",
    "Override",
    "PaginationSettings",
    "Poll",
    "ServerSettings",
    "Settings",
    "ToolsSettings",
    "ToolsetSettings",
    "UpstreamSettings",
    "UsageSettings",
    "convert",
    "error_rules",
    "load_settings",
    "parse_rate",
]
