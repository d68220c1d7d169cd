"""What a column's cells have shown so far, in all the files. Their order does not matter to it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg._errors import DataError
from fastreg._sources.files.cells import Cells, folded, shows_mark
from fastreg._sources.files.chunk import Chunk, Places
from fastreg._sources.labels import as_levels
from fastreg._sources.scan import Scan

_LAST_ZEROS = re.compile(r"([.,]\d*[1-9])0+$")
_MOST_LEVELS = 100_000  # no model takes so many, so there is no need to remember more


class Witness(NamedTuple):
    """The first cell of its kind."""

    text: str
    places: Places
    row: int
    beside: dict[str, str]
    """For a word that may be out of place: the cells of its row."""
    earlier: str
    """For a second spelling: the first."""


class Evidence:
    def __init__(self, name: str, options: Scan, is_factor: bool) -> None:
        self.name, self.options, self.is_factor = name, options, is_factor
        self.is_text = name in options.text
        self.is_complete = False
        self.counts: Counter[str] = Counter()
        """Of the cells of each kind."""
        self.first: dict[str, Witness] = {}
        """For those kinds, and for faults such as "two cases", in the order that they turned up."""
        self.spellings: dict[str, str] = {}
        """How each label or fraction was first written, by its lower case or shortest form."""
        self.file_marks: set[str | None] = set()
        """Of the files that hold cells such as 1.234, or decimal commas in any column."""

    def add(self, chunk: Chunk) -> None:
        cells: Cells = chunk.columns[self.name]
        self.is_text |= cells.style.is_text
        if cells.style.mark == ",":
            self.file_marks.add(",")
        if not self.is_factor and self._add_plain(chunk, cells):
            return
        counts = np.bincount(cells.encoded[1])
        for kind, positions in sorted(cells.kinds.items(), key=lambda item: item[1][0]):
            self.counts[kind] += int(counts[positions].sum())
            if kind not in self.first:
                self.witness(kind, chunk, cells.first_row(positions))
            if kind == "1.234":
                self.file_marks.add(cells.style.mark)
            if kind in ("code", "word") and (self.is_factor or len(self.spellings) < _MOST_LEVELS):
                self._compare(chunk, positions, "two cases", folded)
            elif kind in (".", ",", "1.234", "1,234") and self.is_factor:
                self._compare(chunk, positions, "two spellings", partial(_LAST_ZEROS.sub, r"\1"))

    def _compare(self, chunk: Chunk, positions: Any, fault: str, key: Callable[[str], str]) -> None:
        cells: Cells = chunk.columns[self.name]
        texts = map(str, as_levels(cells.encoded[0].take(positions).to_pylist()))
        for at, text in zip(positions, texts, strict=True):
            earlier = self.spellings.setdefault(key(text), text)
            if earlier != text and fault not in self.first:
                self.witness(fault, chunk, cells.first_row([at]), earlier)

    def _add_plain(self, chunk: Chunk, cells: Cells) -> bool:
        """Simple cells need no closer look, unless their decimal mark is in doubt."""
        if not cells.plain or (self.options.date_format and cells.plain[1] not in ".,"):
            return False
        values, form = cells.plain
        if (kind := "date" if "zone" in form else form) not in self.first:
            if kind in ".,":
                telling = [shows_mark(cells.at(row), kind) for row in range(min(len(values), 32))]
            else:
                telling = np.isfinite(values)
            if not np.any(telling):
                return False
            self.witness(kind, chunk, int(np.argmax(telling)))
        self.counts[kind] += len(values) - int(np.count_nonzero(np.isnan(values)))
        return True

    def witness(self, kind: str, chunk: Chunk, row: int, earlier: str = "") -> None:
        is_odd = kind in ("code", "word") and not self.is_factor
        texts = (n for n, cells in chunk.columns.items() if isinstance(cells, Cells))
        beside = {name: chunk.columns[name].at(row) for name in (texts if is_odd else [self.name])}
        self.first[kind] = Witness(beside[self.name], chunk.places, row, beside, earlier)

    def count(self, kinds: Collection[str]) -> int:
        return sum(self.counts[kind] for kind in kinds)

    def earliest(self, kinds: Collection[str]) -> str:
        return next(kind for kind in self.first if kind in kinds)

    def refusal(self, kind: str, cause: str) -> DataError:
        text, places, row, *_ = self.first[kind]
        return DataError(f"{places(row)}: column {self.name} holds {text[:60]!r}, {cause}")
