"""Embeds text as vectors. Importing this module needs the extra `transom[semantic]`."""

import hashlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

import numpy
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

Vectors: TypeAlias = NDArray[numpy.float32]

_MAX_TOKENS = 96

logger = logging.getLogger("transom")


class Encoder:
    """A sentence-embedding model in ONNX form."""

    def __init__(self, tokenizer: Path, weights: Path) -> None:
        with weights.open("rb") as file:
            self.fingerprint = hashlib.file_digest(file, "sha256").digest()
        editable = Tokenizer.from_file(tokenizer)
        editable.padding = None
        editable.truncation = Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = editable.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The other cores are for serving.
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [wanted.name for wanted in self._session.get_inputs()]

    def encode(self, text: str) -> Vectors:
        """The mean of the tokens' vectors, at unit length."""
        ids = numpy.array([self._tokenizer.encode(text).ids], dtype=numpy.int64)
        given = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "token_type_ids": numpy.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0]
        mean: Vectors = tokens[0].mean(axis=0, dtype=numpy.float32)
        return mean / numpy.linalg.norm(mean)


@lru_cache(maxsize=1)
def load_encoder(tokenizer: Path, weights: Path) -> Encoder:
    """Loads the model once. Operations and guides share that copy, also across reloads."""
    return Encoder(tokenizer, weights)


class VectorIndex:
    """The vectors of some passages. They are cached on disk, so only new text is embedded."""

    def __init__(self, encoder: Encoder, vectors: Vectors) -> None:
        self._encoder = encoder
        self._vectors = vectors

    @classmethod
    def build(cls, encoder: Encoder, passages: Sequence[str]) -> "VectorIndex | None":
        """Embeds `passages`, or returns `None` if the process starts to exit meanwhile.

        The exit would otherwise wait for this thread.
        """
        rows = []
        with _opened_cache() as cache:
            for text in passages:
                if not threading.main_thread().is_alive():
                    return None
                rows.append(_vector(text, encoder, cache))
        return cls(encoder, numpy.array(rows))

    def similarities(self, query: str) -> list[float]:
        # einsum stays on this thread, where `@` would wake a pool of BLAS threads.
        cosines: list[float] = numpy.einsum(
            "ij,j->i", self._vectors, self._encoder.encode(query)
        ).tolist()
        return cosines


def _vector(text: str, encoder: Encoder, cache: sqlite3.Connection) -> Vectors:
    key = hashlib.sha256(encoder.fingerprint + text.encode()).digest()
    if row := cache.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone():
        return numpy.frombuffer(row[0], dtype=numpy.float32)
    vector = encoder.encode(text)
    cache.execute("INSERT OR REPLACE INTO vectors VALUES (?, ?)", (key, vector.tobytes()))
    return vector


@contextmanager
def _opened_cache() -> Iterator[sqlite3.Connection]:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "transom")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache = _connect(folder / "vectors.db")
    except (OSError, sqlite3.Error) as error:
        logger.warning("Vectors are not kept in %s: %s. Set XDG_CACHE_HOME.", folder, error)
        cache = _connect(":memory:")
    with closing(cache):
        yield cache


def _connect(location: Path | str) -> sqlite3.Connection:
    """Opens the vector cache in autocommit, so that workers that start together share the work."""
    cache = sqlite3.connect(location, timeout=30, isolation_level=None)
    cache.execute("PRAGMA synchronous = OFF")
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return cache
