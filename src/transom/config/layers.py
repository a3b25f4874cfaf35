"""Keeps settings with the files and overrides that made them, so that a reload can redo them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from transom.config.reading import load_settings
from transom.config.settings import Settings


@dataclass(frozen=True, slots=True, repr=False)
class Layers:
    """The `settings` that result from applying `file`, then `overrides`, to the layers `under`."""

    settings: Settings
    under: "Layers | None" = None
    file: Path | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def add(self, overrides: Mapping[str, Any], file: Path | None = None) -> "Layers":
        settings = load_settings(file, overrides, self.settings)
        # `resolve` would follow a symlink, which a deployment may later point at another file.
        return Layers(settings, self, file and file.absolute(), overrides)

    def read_again(self) -> "Layers":
        """Rebuilds every layer from the bottom, so that a line removed from a file is dropped."""
        return self.under.read_again().add(self.overrides, self.file) if self.under else self

    @property
    def files(self) -> list[Path]:
        return [*(self.under.files if self.under else ()), *([self.file] if self.file else ())]
