"""The operations' vectors, kept on disk so that only new text is embedded at the next start."""

import hashlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy

from transom.catalog.search.encoder import Encoder, Vectors

logger = logging.getLogger("transom")


class VectorIndex:
    def __init__(self, encoder: Encoder, vectors: Vectors) -> None:
        self._encoder = encoder
        self._vectors = vectors

    @classmethod
    def build(cls, encoder: Encoder, passages: Sequence[str]) -> "VectorIndex | None":
        """`None` if the process began to end meanwhile, which would wait for this thread."""
        rows = []
        with _opened_cache() as cache:
            for text in passages:
                if not threading.main_thread().is_alive():
                    return None
                rows.append(_vector(text, encoder, cache))
        return cls(encoder, numpy.array(rows))

    def likeness(self, query: str) -> list[float]:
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
    """Each row commits alone, so workers that start together share the work as it is done."""
    cache = sqlite3.connect(location, timeout=30, isolation_level=None)
    cache.execute("PRAGMA synchronous = OFF")
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
    return cache
