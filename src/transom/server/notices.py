"""Start-up messages for the operator: warnings, and the tools that were made internal."""

import logging
from collections.abc import Iterator, Sequence

from transom.catalog import Catalog
from transom.model import Definitions, Tool
from transom.naming import printable

logger = logging.getLogger("transom.startup")

_MAX_WARNINGS = 10


def log_notices(definitions: Definitions, catalog: Catalog) -> None:
    """Logs the start-up messages, for a server that is used as a library and prints no banner."""
    if logger.isEnabledFor(logging.WARNING):
        for warning in first_warnings(definitions, catalog):
            logger.warning("%s", warning)
        for line in internal_lines(definitions.made_internal):
            logger.warning("Made internal: %s", line)


def first_warnings(definitions: Definitions, catalog: Catalog) -> Iterator[str]:
    tools = catalog.operations.values()
    of_tools = (f"{tool.name}: {text}" for tool in tools for text in tool.source.warnings())
    warnings = [*definitions.warnings, *catalog.warnings, *of_tools]
    yield from warnings[:_MAX_WARNINGS]
    if len(warnings) > _MAX_WARNINGS:
        yield f"{len(warnings) - _MAX_WARNINGS} more: `transom tools` lists them."


def internal_lines(made_internal: Sequence[Tool]) -> Iterator[str]:
    """Yields lines that name the operations made internal without a setting, and say why."""
    if marked := internal_names(made_internal, "marked"):
        yield f"{marked}: the document marks them so. To publish one, set internal = false."
    if makers := internal_names(made_internal, "credential"):
        yield (
            f"{makers}: a credential that one makes would be hidden, and so lost. To publish one, "
            "set internal = false and reveal in its override."
        )


def internal_names(tools: Sequence[Tool], reason: str) -> str:
    return printable(", ".join(tool.name for tool in tools if tool.source.internal_as == reason))
