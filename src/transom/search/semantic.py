"""Search by meaning, with an embedding model that loads in the background."""

import asyncio
import logging
import threading
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from transom.config import ToolsSettings
from transom.problems import SetupError

if TYPE_CHECKING:
    from transom.search.embedding import VectorIndex

logger = logging.getLogger("transom")

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_MAX_WAIT_SECONDS = 45
"""How long after `start` searches still wait for the model. Clients give up at about 60 s."""


class SemanticIndex:
    """Compares a query with passages by their embeddings, off the event loop.

    Without the model there are no similarities, and search goes by words alone.
    """

    def __init__(self, settings: ToolsSettings) -> None:
        _check(settings)
        self._settings = settings
        self._vectors: VectorIndex | None = None
        self._wait_until = 0.0

    def start(self, passages: Sequence[str]) -> None:
        self._wait_until = time.monotonic() + _MAX_WAIT_SECONDS
        threading.Thread(target=self._load, args=[passages], name="transom-vectors").start()

    async def similarities(self, query: str) -> Sequence[float]:
        """Returns the cosine of `query` with each passage, or () if the model is not loaded."""
        while time.monotonic() < self._wait_until:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        return await asyncio.to_thread(self._vectors.similarities, query) if self._vectors else ()

    def _load(self, passages: Sequence[str]) -> None:
        # The default model is enough: four other embedding models and a reranker gained at most one
        # query in 238 over it.
        folder, model = self._settings.semantic_folder, self._settings.semantic_model
        try:
            from huggingface_hub import hf_hub_download

            from transom.search.embedding import VectorIndex, load_encoder

            files = (Path(folder, f) if folder else Path(hf_hub_download(model, f)) for f in _FILES)
            self._vectors = VectorIndex.build(load_encoder(*files), passages)
        except Exception as error:  # These libraries' exceptions have no common base.
            logger.error(
                "Search goes by words alone, as the model %s did not load: %s. Check [tools] %s.",
                folder or model,
                str(error).partition("\n")[0].rstrip("."),
                "semantic_folder" if folder else "semantic_model, or set semantic_folder",
            )
        finally:
            self._wait_until = 0.0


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
