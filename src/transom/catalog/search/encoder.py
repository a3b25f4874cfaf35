"""A sentence-embedding model in ONNX form. Importing this needs the extra `transom[semantic]`."""

import hashlib
from pathlib import Path
from typing import TypeAlias

import numpy
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

Vectors: TypeAlias = NDArray[numpy.float32]

_MAX_TOKENS = 96


class Encoder:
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
