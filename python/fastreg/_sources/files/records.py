"""A text file as records of cells, and which separator and header make them a table."""

from __future__ import annotations

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, NamedTuple, TextIO

from fastreg._errors import DataError
from fastreg._sources.files.file import HEADER_SEARCH_ROWS, Header, checked_header, find_header
from fastreg._sources.scan import Scan, option

_SEPARATORS = "\t;|, "  # a comma also occurs inside numbers, so it loses a tie


class Layout(NamedTuple):
    sep: str
    header: list[str]
    header_line: int
    """The last line of the header, from 1."""
    is_countable: bool
    """Whether any reader counts those lines alike: they end in one way, and none inside quotes."""
    line_length: float


class TextFile:
    def __init__(self, path: str, label: str, encoding: str | None) -> None:
        self.path, self.label = path, label
        with open(path, "rb") as file:
            signature = file.read(2)
        self.is_gzip = signature == b"\x1f\x8b"
        is_utf16 = signature in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        self._encoding = codecs.lookup(encoding or ("utf-16" if is_utf16 else "utf-8")).name
        self.is_utf8 = self._encoding in ("utf-8", "utf-8-sig")

    def layout(self, options: Scan, mentioned: Sequence[str]) -> Layout:
        above = options.skip or 0
        with self._lines() as file:
            skipped = [line.count('"') for line in islice(file, above)]
            lines = list(islice(file, HEADER_SEARCH_ROWS))
            has_mixed_ends = isinstance(file.newlines, tuple)
        if any("\0" in line for line in lines[:1]):
            raise DataError(
                f"{self.label} is not a CSV, Parquet or xlsx file. If it is text, state its "
                f"encoding, as in {option('encoding', 'utf-16-le')}."
            )
        is_first, seps = options.skip is not None, options.sep or _SEPARATORS
        readings = [_Reading.of(lines, sep, mentioned, is_first) for sep in seps]
        best = max(readings, key=_Reading.rank)
        row = checked_header(best.header, best.rows, self.label, above)
        quotes = skipped + [line.count('"') for line in lines[: best.ends[row]]]
        sample = lines[len(lines) // 2 :]
        line_length = sum(map(len, sample)) / len(sample)
        is_countable = not (has_mixed_ends or any(count % 2 for count in quotes))
        return Layout(best.sep, best.rows[row], len(quotes), is_countable, line_length)

    @contextmanager
    def records(self, layout: Layout) -> Iterator[Iterator[list[str]]]:
        """The records below the header."""
        with self._lines() as file:
            try:
                yield _records(_reader_below(file, layout), layout)
            except csv.Error as error:
                raise DataError(
                    f"{self.label}, line {self.line_of(layout, None)}: a quoted cell that starts "
                    f'here does not end properly ({error}). Close the quote, and write "" for a '
                    "quote inside a cell."
                ) from error

    def line_of(self, layout: Layout, record: int | None) -> int:
        """The line on which a record starts (else the first broken one). Slow: for errors only."""
        with self._lines() as file, suppress(csv.Error):
            reader, count, line = _reader_below(file, layout), 0, layout.header_line + 1
            for cells in reader:
                is_record = any(_records([cells], layout))
                if is_record and count == record:
                    break
                count, line = count + is_record, layout.header_line + reader.line_num + 1
        return line

    @contextmanager
    def _lines(self) -> Iterator[TextIO]:
        try:
            with self._open("strict") as file:
                yield file
        except UnicodeError as error:
            line = 1
            with suppress(UnicodeError), self._open("replace") as file:
                line = next((at for at, text in enumerate(file, 1) if "\ufffd" in text), 1)
            raise DataError(
                f"{self.label}, line {line} is not {self._encoding} text. State the encoding, as "
                f"in {option('encoding', 'gbk')} for Chinese, or cp1252 for Western European."
            ) from error
        except (OSError, EOFError, zlib.error) as error:
            raise DataError(f"{self.label} cannot be read: {error}.") from error

    def _open(self, errors: str) -> TextIO:
        opener: Any = gzip.open if self.is_gzip else open
        encoding = "utf-8-sig" if self.is_utf8 else self._encoding
        file: TextIO = opener(self.path, "rt", encoding=encoding, errors=errors)
        return file


class _Reading(NamedTuple):
    """The first lines of a file, split at one candidate separator."""

    sep: str
    rows: list[list[str]]
    ends: list[int]
    header: Header | None

    @classmethod
    def of(cls, lines: list[str], sep: str, mentioned: Sequence[str], is_first: bool) -> _Reading:
        reader, rows, ends = _reader(lines, sep, strict=False), [], []
        with suppress(csv.Error):
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        return cls(sep, rows, ends, find_header(rows, mentioned, is_first))

    def rank(self) -> tuple[int, bool, bool, int]:
        if self.header is None:
            return -2, False, False, 0
        matches, at = self.header
        width = len(self.rows[at])
        gaps = [abs(len(row) - width) for row in self.rows[at + 1 :] if row]
        is_even = 2 * gaps.count(0) >= len(gaps)
        if self.sep == " " and not (
            is_even if matches else not any(gaps)
        ):  # a title has spaces too
            matches = -1
        return matches, is_even and width > 1, width > 1 or (is_even and matches > 0), -at


def _reader_below(file: TextIO, layout: Layout) -> Any:
    return _reader(islice(file, layout.header_line, None), layout.sep, strict=True)


def _records(rows: Iterable[list[str]], layout: Layout) -> Iterator[list[str]]:
    """An empty line is no record, but for a lone column it is how an empty cell is written."""
    return (cells or [""] for cells in rows) if len(layout.header) == 1 else filter(None, rows)


def _reader(lines: Iterable[str], sep: str, strict: bool) -> Any:
    after_quote = re.compile(f'" +(?={re.escape(sep)}|$)' if sep != " " else '" +$')
    unpadded = (after_quote.sub('"', line) if '" ' in line else line for line in lines)
    return csv.reader(unpadded, delimiter=sep, skipinitialspace=True, strict=strict)
