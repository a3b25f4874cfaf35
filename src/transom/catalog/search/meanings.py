"""Search by meaning: how like a request each operation is, in the eyes of an embedding model."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from transom.catalog.search.entries import description_of
from transom.config import ToolsSettings
from transom.language.words import split
from transom.model import Tool
from transom.problems import SetupError

if TYPE_CHECKING:
    from transom.catalog.search.vectors import VectorIndex

logger = logging.getLogger("transom")

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_LONGEST_DESCRIPTION = 300
_MAX_INPUTS = 20
_PATIENCE_SECONDS = 45
"""How long after the start searches still wait for the model. Clients give up at about 60."""


class Meanings:
    """The model loads and runs on other threads. Without it, search goes by words."""

    def __init__(self, settings: ToolsSettings) -> None:
        _check(settings)
        self._settings = settings
        self._passages: list[str] = []
        self._vectors: VectorIndex | None = None
        self._wait_until = 0.0

    def add(self, tool: Tool, inputs: Sequence[str]) -> None:
        self._passages.append(_passage(tool, inputs))

    def start(self) -> None:
        self._wait_until = time.monotonic() + _PATIENCE_SECONDS
        threading.Thread(target=self._load, name="transom-vectors").start()

    async def likeness(self, query: str) -> Sequence[float]:
        """One figure for each operation, or none while there is no model."""
        while time.monotonic() < self._wait_until:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return await asyncio.to_thread(self._vectors.likeness, query) if self._vectors else ()

    def _load(self) -> None:
        folder, model = self._settings.semantic_folder, self._settings.semantic_model
        try:
            from huggingface_hub import hf_hub_download

            from transom.catalog.search.encoder import Encoder
            from transom.catalog.search.vectors import VectorIndex

            files = (Path(folder, f) if folder else Path(hf_hub_download(model, f)) for f in _FILES)
            self._vectors = VectorIndex.build(Encoder(*files), self._passages)
        except Exception as error:  # Each of these libraries has its own, with no common base.
            logger.error(
                "Search goes by words alone, as the model %s did not load: %s. Check [tools] %s.",
                folder or model,
                str(error).partition("\n")[0].rstrip("."),
                "semantic_folder" if folder else "semantic_model, or set semantic_folder",
            )
        finally:
            self._wait_until = 0.0


def _passage(tool: Tool, inputs: Sequence[str]) -> str:
    name = " ".join(dict.fromkeys(split(tool.name)))
    fields = ", ".join(" ".join(split(field)) for field in inputs[:_MAX_INPUTS])
    return f"{name}. {description_of(tool)[:_LONGEST_DESCRIPTION]} {fields}"


def _check(settings: ToolsSettings) -> None:
    if missing := [name for name in _LIBRARIES if find_spec(name) is None]:
        raise SetupError(
            f"[tools] semantic needs {', '.join(missing)}. Install the extra transom[semantic]."
        )
    folder = settings.semantic_folder
    if folder and (absent := [name for name in _FILES if not Path(folder, name).is_file()]):
        raise SetupError(
            f"[tools] semantic_folder: {folder} has no {' and no '.join(absent)}. "
            f"Name a copy of a model in ONNX form, such as {ToolsSettings().semantic_model}."
        )
