"""`io.StringIO`, which is how `csv` reads and writes text."""

import re
from typing import Any

__all__ = ["StringIO"]


class StringIO:
    def __init__(self, initial_value: str | None = "", newline: str | None = "\n") -> None:
        if newline not in ("", "\n"):
            raise NotImplementedError("StringIO takes only newline='' in the sandbox")
        self._line_end = re.compile("\n" if newline else "\r\n?|\n")
        self._parts: list[str] = []
        self._position = self._size = 0
        self.write(initial_value or "")
        self._position = 0

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"string argument expected, got '{type(text).__name__}'")
        end = self._position + len(text)
        if self._position == self._size:
            self._parts.append(text)
        else:
            whole = self.getvalue().ljust(self._position, "\0")
            self._parts = [whole[: self._position], text, whole[end:]]
        self._position, self._size = end, max(self._size, end)
        return len(text)

    def getvalue(self) -> str:
        if len(self._parts) > 1:
            self._parts = ["".join(self._parts)]
        return self._parts[0]

    def seek(self, position: int) -> int:
        self._position = position
        return position

    def read(self, size: int = -1) -> str:
        text = self.getvalue()[self._position : None if size < 0 else self._position + size]
        self._position += len(text)
        return text

    def readline(self) -> str:
        # Search a slice that doubles in size, since a slice to the end would copy all the rest.
        size = 256
        while True:
            part = self.getvalue()[self._position : self._position + size]
            found = self._line_end.search(part)
            if len(part) < size or (found and found.end() < size):
                return self.read(found.end() if found else -1)
            size *= 2

    def readlines(self) -> list[str]:
        return list(self)

    def close(self) -> None:
        pass

    def __iter__(self) -> "StringIO":
        return self

    def __next__(self) -> str:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> "StringIO":
        return self

    def __exit__(self, *_: Any) -> None:
        pass
