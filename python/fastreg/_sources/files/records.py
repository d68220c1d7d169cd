"""Delimited text in blocks of whole records, so that threads can parse them side by side."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from fastreg._errors import DataError

_QUOTE, _LINE_END = b'"\n'
_LONGEST_CELL = 1 << 24


def blocks(
    pieces: Iterator[bytes], sep: bytes, label: str, line: int
) -> Iterator[tuple[bytes, int]]:
    """Of `pieces`, which are whole lines from `line` on: each block, and its first line.

    In a block, every quote starts or ends a cell or is doubled, and a run of spaces that separates
    cells is one space. The parser would pass over anything else in silence.
    """
    rest, is_broken = b"", False
    while not is_broken and len(rest) < _LONGEST_CELL and (piece := next(pieces, b"")):
        data = rest + piece + (b"" if piece.endswith(b"\n") else b"\n")
        end, is_broken = _whole_records(data, sep)
        if is_broken:
            end, is_broken = _whole_records(data := _requoted(data, sep), sep)
        data, rest = data[:end], data[end:]
        yield _single_spaced(data) if sep == b" " else data, line
        line += line_count(data)
    if rest:
        raise DataError(
            f"{label}, line {line}: a quoted cell that starts here does not end properly. "
            'Close the quote, and write "" for a quote inside a cell.'
        )


def whole_lines(file: Any, size: int, can_seek: bool) -> Any:
    """So many bytes or characters, and the rest of their last line."""
    if not can_seek:
        return file.read(size) + file.readline()
    start = file.tell()  # looking ahead for the line's end spares that copy
    file.seek(start + size)
    size += len(file.readline())
    file.seek(start)
    return file.read(size)


def line_count(data: bytes) -> int:
    letters, step = np.frombuffer(data, np.uint8), 1 << 18  # parts that stay in the cache
    parts = (letters[at : at + step] for at in range(0, len(data), step))
    return sum(int(np.count_nonzero(part == _LINE_END)) for part in parts)


def split(data: bytes) -> tuple[Any, Any]:
    """A block's records as Arrow text, with their line ends; and each one's line, from 0."""
    letters = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(letters == _LINE_END)
    last_lines = np.flatnonzero(np.searchsorted(np.flatnonzero(letters == _QUOTE), ends) % 2 == 0)
    offsets = pa.py_buffer(np.append(0, ends[last_lines] + 1).astype(np.int32))
    records = pa.StringArray.from_buffers(len(last_lines), offsets, pa.py_buffer(data))
    return records, np.append(0, last_lines + 1)[:-1]


def record_start(data: bytes, at: int) -> int:
    """Where the record starts that `at` lies in, outside any quotes."""
    start = data.rfind(b"\n", 0, at) + 1
    quotes = data.count(b'"', start, at)
    while start and quotes % 2:
        start, at = data.rfind(b"\n", 0, start - 1) + 1, start
        quotes += data.count(b'"', start, at)
    return start


def _whole_records(data: bytes, sep: bytes) -> tuple[int, bool]:
    """Where the well-formed records end, and whether a misplaced quote is what stops them."""
    if b'"' not in data:
        return len(data), False
    letters = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(letters == _QUOTE)
    outside = quotes + 1
    outside[::2] -= 2  # before the first byte comes the last, which ends a line
    beside = letters[outside]
    wrong = np.flatnonzero((beside != sep[0]) & (beside != _QUOTE) & (beside != _LINE_END))
    if not len(wrong) and len(quotes) % 2 == 0:
        return len(data), False
    opening = quotes[(wrong[0] if len(wrong) else len(quotes)) // 2 * 2]
    return record_start(data, int(opening)), bool(len(wrong))


def _requoted(data: bytes, sep: bytes) -> bytes:
    """Without spaces around quoted cells, and with quotes around cells such as 5" pipe."""
    edge, pad = re.escape(sep) + b"\n", b"" if sep == b" " else b" *"
    quoted = rb'%b("[^"]*(?:""[^"]*)*(?:"|\Z))%b' % (pad, pad)
    cell = rb'(?<![^%b])(?:%b|([^"%b]+"[^%b]*))' % (edge, quoted, edge, edge)
    return re.sub(cell, lambda found: found[1] or b'"%b"' % found[2].replace(b'"', b'""'), data)


def _single_spaced(data: bytes) -> bytes:
    parts = data.split(b'"')
    outside = b'"'.join(parts[::2]).replace(b"\t", b" ")
    while b"  " in outside:
        outside = outside.replace(b"  ", b" ")
    parts[::2] = outside.replace(b" \n", b"\n").replace(b"\n ", b"\n").lstrip(b" ").split(b'"')
    return b'"'.join(parts)
