"""One system call for an answer's head and body, where uvicorn makes two."""

import asyncio


class JoinedWrites(asyncio.Transport):
    """For answers to POST, whose head is always followed by a body, if only an empty one."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if head := self._head:
            self._head = b""
            self._transport.writelines((head, data))
        elif type(data) is bytes and data.startswith(b"HTTP/1.1 200 "):
            self._head = data
        else:
            self._transport.write(data)

    def close(self) -> None:
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()
