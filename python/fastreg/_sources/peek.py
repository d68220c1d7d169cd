"""A look at the first batch that loses no rows, even of a one-shot stream."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain

from fastreg._sources.batch import Batch, Request, Source
from fastreg._sources.distributed import DistributedSource


def peek(source: Source, request: Request, progress: bool | None) -> tuple[Batch | None, Source]:
    """The first batch, and a source that still has all the rows of the columns asked for."""
    visible = source.specimen() if isinstance(source, DistributedSource) else source
    batches = visible.batches(request, progress=False if source.rereadable else progress)
    first = next(batches, None)
    if source.rereadable:
        return first, source
    return first, _StartedStream(request.columns, chain([first] if first else [], batches))


class _StartedStream(Source):
    rereadable = False

    def __init__(self, names: Sequence[str], batches: Iterator[Batch]) -> None:
        self._names, self._batches = names, batches

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._names)

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        return self._batches
