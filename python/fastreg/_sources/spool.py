"""A stream, such as a pipe, that can be read again."""

from __future__ import annotations

import io
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fastreg._cached import cached_property


class Spool:
    """On first use, copies a stream to a file with no name, which not even a kill can leave."""

    def __init__(self, open_stream: Callable[[], AbstractContextManager[Any]]) -> None:
        self._open_stream, self._lock = open_stream, threading.Lock()

    @classmethod
    def of_pipe(cls, path: str) -> Spool:
        return cls(lambda: nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb"))

    def open(self) -> io.BufferedReader[Any]:
        """A reader with a position of its own."""
        return io.BufferedReader(_Reader(self._copy, self._lock))

    @cached_property
    def _copy(self) -> Any:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, copy.close)
        with self._open_stream() as stream:
            shutil.copyfileobj(stream, copy)
        return copy


class _Reader(io.RawIOBase):
    def __init__(self, file: Any, lock: threading.Lock) -> None:
        self._file, self._lock, self._position = file, lock, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = int(self._file.seek(offset, whence))
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            count: int = self._file.readinto(buffer)
        self._position += count
        return count
