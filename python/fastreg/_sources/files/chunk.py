"""What the readers of all formats yield."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa

from fastreg._sources.files.cells import Cells

_SMALL_CELLS, _GATHERED_CELLS = 1 << 15, 1 << 19


class Places:
    """Where rows lie. Each run is a file's label and unit ("a.csv, line") and its rows' numbers."""

    def __init__(self, *runs: tuple[str, Any]) -> None:
        self.runs = runs
        *self.starts, self.rows = accumulate((len(lines) for _, lines in runs), initial=0)

    def __call__(self, row: int) -> str:
        prefix, lines = self.runs[run := bisect_right(self.starts, row) - 1]
        return f"{prefix} {lines[row - self.starts[run]]}"

    def follows_gap(self, row: int) -> bool:
        """Whether empty lines were left out just above, or above a title there."""
        run = bisect_right(self.starts, row) - 1
        lines = self.runs[run][1][: row - self.starts[run] + 1][-4:]
        return bool(lines[-1] - lines[0] >= len(lines))


class Chunk(NamedTuple):
    """Consecutive rows. A column is `Cells` of text, or an Arrow array if the file gives types."""

    columns: dict[str, Any]
    places: Places
    captions: Any = None
    """Text from a column that is not in use, where a word such as "Total" would stand."""
    file_starts: tuple[int, ...] = ()

    def types(self) -> list[Any]:
        """Chunks can be joined if these are equal."""
        return list(map(_type_of, (*self.columns.values(), self.captions)))


class File(ABC):
    """One file whose header has been found."""

    header: list[str]
    """With "" for a column that has no name."""
    expected_rows: int | None = None
    fractions: Collection[str] = ()
    """Columns now known to be numbers with a decimal point. A reader may give them as floats."""
    label_columns: frozenset[str] = frozenset()
    """Those that its writer says are labels, even if only its path holds them."""

    @abstractmethod
    def read(self, positions: Mapping[str, int], keep_gaps: bool) -> Iterator[Chunk]:
        """The columns at these positions, under these names. For `keep_gaps`, see `Request`."""


def gathered(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join the chunks of small files, which cost more to visit than to copy."""
    held: list[Chunk] = []
    cells, types = 0, None
    for chunk in chunks:
        size = chunk.places.rows * max(len(chunk.columns), 1)
        own_types = chunk.types() if chunk.file_starts and size < _SMALL_CELLS else None
        if held and (cells > _GATHERED_CELLS or own_types != types):
            yield _joined(held)
            held, cells = [], 0
        if own_types is None:
            yield chunk
        else:
            held.append(chunk)
            cells, types = cells + size, own_types
    if held:
        yield _joined(held)


def _type_of(column: Any) -> Any:
    if isinstance(column, Cells):
        return column.style
    if getattr(kind := getattr(column, "type", None), "ordered", False):  # each declares an order
        return kind, [part.dictionary for part in getattr(column, "chunks", [column])]
    return kind


def _joined(chunks: list[Chunk]) -> Chunk:
    def join(parts: list[Any]) -> Any:
        if isinstance(first := parts[0], Cells):
            return Cells(join([part.text for part in parts]), first.style, first.options)
        arrays = [array for part in parts for array in getattr(part, "chunks", [part])]
        return None if first is None else pa.chunked_array(arrays)

    if len(chunks) == 1:
        return chunks[0]
    places = Places(*(run for chunk in chunks for run in chunk.places.runs))
    return Chunk(
        {name: join([chunk.columns[name] for chunk in chunks]) for name in chunks[0].columns},
        places,
        join([chunk.captions for chunk in chunks]),
        tuple(at for at, chunk in zip(places.starts, chunks, strict=True) if chunk.file_starts),
    )
