"""Carries messages, and the bytes of open files, over the one channel between host and machine.

Both ends run this code, and the machine has only Python's own library.
"""

import marshal
import os
import queue
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

CHUNK_BYTES = 2**16  # more than any message of a step, which must stay whole


class Channel:
    """A message is a tuple that begins with its kind."""

    def __init__(self, fd: int) -> None:
        self._fd, self._sending = fd, threading.Lock()
        self._incoming = os.fdopen(fd, "rb", closefd=False)

    def send(self, *message: Any) -> None:
        """Does nothing if the other end has gone, since `receive` tells of that."""
        with self._sending, suppress(OSError):
            _write_all(self._fd, marshal.dumps(message))

    def receive(self) -> tuple[Any, ...] | None:
        """The next message, or None once the other end has gone."""
        with suppress(EOFError, OSError):
            return tuple(marshal.load(self._incoming))
        return None


def _write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            select.select([], [fd], [])


class Relay:
    """One job's files. Both ends know a file by its number on the host.

    One chunk of a file is under way at a time, so a slow reader holds its writer back.
    """

    def __init__(self, send: Callable[..., None]) -> None:
        self._send = send
        self._chunks: dict[int, queue.SimpleQueue[bytes]] = {}
        self._receipts: dict[int, queue.SimpleQueue[bool]] = {}
        self._readers: list[threading.Thread] = []
        self._is_closing, self._closing = os.pipe()

    def send_from(self, fd: int, number: int) -> None:
        """Sends all that can be read from `fd`, and then closes it."""
        self._receipts[number] = queue.SimpleQueue()
        self._readers.append(threading.Thread(target=self._read, args=(fd, number), daemon=True))
        self._readers[-1].start()

    def write_to(self, fd: int, number: int, close: Callable[[int], None] = os.close) -> None:
        """Writes all that comes for this file to `fd`, and then closes it."""
        self._chunks[number] = queue.SimpleQueue()
        threading.Thread(target=self._write, args=(fd, number, close), daemon=True).start()

    def take(self, kind: str, number: int, content: Any) -> None:
        """Takes a message that the other end's relay sent."""
        (self._chunks if kind == "chunk" else self._receipts)[number].put(content)

    def await_sent(self) -> None:
        """Waits until every file has ended, and the other end has written all of it."""
        for reader in self._readers:
            reader.join()

    def close(self) -> None:
        os.close(self._closing)
        for chunks in self._chunks.values():
            chunks.put(b"")
        for receipts in self._receipts.values():
            receipts.put(False)
        self.await_sent()
        os.close(self._is_closing)

    def _next_chunk(self, fd: int) -> bytes:
        either = select.poll()
        for each in (fd, self._is_closing):
            either.register(each, select.POLLIN)
        with suppress(OSError):  # as a terminal says that it has ended
            return b"" if self._is_closing in dict(either.poll()) else os.read(fd, CHUNK_BYTES)
        return b""

    def _read(self, fd: int, number: int) -> None:
        is_wanted = True
        while is_wanted:
            self._send("chunk", number, chunk := self._next_chunk(fd))
            is_wanted = bool(chunk) and self._receipts[number].get()
        os.close(fd)

    def _write(self, fd: int, number: int, close: Callable[[int], None]) -> None:
        try:
            while chunk := self._chunks[number].get():
                _write_all(fd, chunk)
                self._send("receipt", number, True)
        except OSError:
            self._send("receipt", number, False)
        close(fd)
