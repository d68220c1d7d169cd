"""The section of sums, whose parts the description names by their start and size."""

from __future__ import annotations

from fastreg._stored.designs import listed, require


class Spans:
    def __init__(self, data: bytes = b"") -> None:
        self._parts, self._size = [data], len(data)

    def __bytes__(self) -> bytes:
        return b"".join(self._parts)

    def add(self, data: bytes) -> list[int]:
        self._parts.append(data)
        self._size += len(data)
        return [self._size - len(data), len(data)]

    def get(self, span: object) -> bytes:
        """Of the bytes that this was made with."""
        start, size = listed(span, int)
        require(0 <= start <= start + size <= self._size, "the place of some sums")
        return self._parts[0][start : start + size]
