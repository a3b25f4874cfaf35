"""The settings of `transom.toml`."""

from transom.config.auth import AuthSettings
from transom.config.layers import Layers
from transom.config.reading import convert, load_settings
from transom.config.settings import (
    ApiSettings,
    DocsSettings,
    Effect,
    Limits,
    Mode,
    Override,
    Pagination,
    ServerSettings,
    Settings,
    ToolsSettings,
    UpstreamSettings,
    parse_rate,
)

__all__ = [
    "ApiSettings",
    "AuthSettings",
    "DocsSettings",
    "Effect",
    "Layers",
    "Limits",
    "Mode",
    "Override",
    "Pagination",
    "ServerSettings",
    "Settings",
    "ToolsSettings",
    "UpstreamSettings",
    "convert",
    "load_settings",
    "parse_rate",
]
