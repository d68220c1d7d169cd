"""What the readers of all formats share: the header, and how names match it."""

from __future__ import annotations

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Request
from fastreg._sources.columns import find_column
from fastreg._sources.files.cells import Spelled, is_number
from fastreg._sources.scan import option

Row = Sequence[str]

HEADER_SEARCH_ROWS = 200


class Part(NamedTuple):
    batch: Batch
    captions: Any = None
    """Arrow text from a column that is not in use, where a word such as "Total" would stand."""


class File(ABC):
    """One file whose header has been found."""

    expected_rows: int | None = None

    def __init__(self, label: str, header: Row, mentioned: Sequence[str]) -> None:
        self.label = label
        self._header = _respell(header, mentioned)

    def names(self) -> list[str]:
        """Columns without a name, such as a saved index, are left out."""
        return [name for name in self._header if name]

    @abstractmethod
    def read(self, request: Request, spellings: Spelled) -> Iterator[Part]: ...

    def _positions(self, request: Request) -> dict[str, int]:
        for name in request.columns:
            find_column(name, self.names(), self.label)
        return {name: self._header.index(name) for name in request.columns}

    def _caption_position(self, request: Request) -> int | None:
        unused = (at for at, name in enumerate(self._header) if name not in request.columns)
        return next(unused, None)


class Header(NamedTuple):
    matches: int
    """How many of the mentioned names it holds."""
    row: int


def find_header(rows: Sequence[Row], mentioned: Sequence[str], is_first: bool) -> Header | None:
    """The first row with most of the mentioned names, else the first as wide as the table."""
    wanted = set(map(_fold, mentioned))
    widths = {at: filled(row) for at, row in enumerate(rows) if filled(row)}
    if not widths:
        return None
    usual = max(Counter(widths.values()).items(), key=lambda item: item[::-1])[0]

    def rank(at: int) -> tuple[int, bool]:
        is_wide = widths[at] + (not rows[at][0].strip()) >= usual
        return len(wanted.intersection(map(_fold, rows[at]))) if wanted else 0, is_wide

    best = min(widths) if is_first else max(widths, key=rank)
    return Header(rank(best)[0], best)


def checked_header(header: Header | None, rows: Sequence[Row], label: str, skip: int) -> int:
    """Its position in `rows`, which follow `skip` lines, unless it looks like a row of data."""
    if header is None:
        raise DataError(f"{label} is empty: it has no header and no rows.")
    numeric = [is_number(cell) for cell in rows[header.row] if cell.strip()]
    is_below_text = any(map(filled, rows[: header.row]))
    if not header.matches and (any(numeric) if is_below_text else all(numeric)):
        raise DataError(
            f"{label}, line {skip + header.row + 1} holds numbers where the columns' names should "
            "be. Give the file a header with a name for each cell in a row, or say how many lines "
            f"are above it, as in {option('skip', 2)}."
        )
    return header.row


def filled(row: Row) -> int:
    return sum(map(bool, map(str.strip, row)))


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _respell(header: Row, mentioned: Sequence[str]) -> list[str]:
    """The header, with names spelled as mentioned where only case or spaces set them apart."""
    names = [name if name in mentioned else name.strip() for name in header]
    exact = set(names)
    spellings = {_fold(name): name for name in reversed(mentioned) if name not in exact}
    return [name if name in mentioned else spellings.get(_fold(name), name) for name in names]
