"""Dask frames and arrays: a task for each partition, and a tree of merges above them."""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.alignment import shuffles_in
from fastreg._sources.batch import Result, Source
from fastreg._sources.columns import numbered
from fastreg._sources.distributed import DistributedSource, engine_of, merge_results, run_partition
from fastreg._sources.frames import TableSource
from fastreg._sources.series import slice_rows

_FAN_IN = 8


class DaskFrame(DistributedSource):
    """A frame, or a 2-D array whose columns are x1, x2, ..."""

    engine = "Dask"

    def __init__(self, data: Any) -> None:
        if getattr(data, "ndim", None) != 2:
            raise DataError(
                f"The data must have columns, which a Dask {type(data).__name__} lacks."
            )
        if _is_array(data):
            data = _dask(".dataframe").from_dask_array(data, list(numbered(data.shape[1])))
        self._frame = data

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return [str(key) for key in self._frame.columns]

    def specimen(self) -> Source:
        return TableSource(specimen_of(self._frame))

    def only(self, columns: Sequence[str]) -> Source:
        return DaskFrame(self._frame[list(self._frame.columns[self._positions(columns)])])

    def reduce(
        self, work: Callable[[Source], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce_partitions([self._frame.to_delayed()], partial(_on_frame, work), merge)


def reduce_partitions(
    inputs: Iterable[Sequence[Any]],
    work: Callable[..., Result],
    merge: Callable[[Result, Result], Result],
) -> Result:
    """Run `work` on the first partition of each input, on the second of each, and so on."""
    delayed = _dask().delayed
    # Dask already runs a task on each core.
    tasks = [
        delayed(partial(run_partition, work, number, 1))(*parts)
        for number, parts in enumerate(zip(*inputs, strict=True))
    ]
    merged = delayed(partial(merge_results, merge))
    while len(tasks) > 1:
        tasks = [merged(tasks[at : at + _FAN_IN]) for at in range(0, len(tasks), _FAN_IN)]
    result: Result = pickle.loads(tasks[0].compute())
    return result


def aligned_partitions(named: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Delayed pieces that hold the same rows of each value. Some values may be in memory."""
    lazy = {name: each for name, each in named.items() if engine_of(each)}
    frames = {name: each for name, each in lazy.items() if not _is_array(each)}
    first, leader = next(iter((frames or lazy).items()))
    count = leader.numblocks[0] if _is_array(leader) else leader.npartitions
    for name, frame in frames.items():
        if frame.npartitions != count:
            raise DataError(
                f"{first} has {count} partitions but {name} has {frame.npartitions}. "
                "Put them in one frame, and use a formula."
            )
    shuffles = _common_shuffles(named)
    pieces = _pieces_in_step(frames, shuffles) if frames else {}
    count = len(pieces[first]) if frames else count
    # Finding unknown lengths costs a pass. Pieces that turn out to differ are refused later.
    others = [name for name in named if name not in frames]
    if all(name in lazy and _has_unknown_rows(lazy[name], count) for name in others):
        return {name: pieces.get(name) or _pieces(each) for name, each in named.items()}

    lengths = _lengths(pieces[first]) if frames else tuple(_with_lengths(leader).chunks[0])
    for name in others:
        values = _with_lengths(named[name]) if name in lazy else named[name]
        if len(values) != sum(lengths):
            raise DataError(
                f"{first} has {sum(lengths):,} rows but {name} has {len(values):,}; "
                "they must have the same number."
            )
        pieces[name] = (
            _pieces(values.rechunk({0: lengths})) if name in lazy else _cut(values, lengths)
        )
    return {name: pieces[name] for name in named}


def _common_shuffles(named: Mapping[str, Any]) -> int:
    """The number of shuffles, which all values must share: each orders its rows anew."""
    found: dict[str, Any] = {}
    for name, each in named.items():
        if not engine_of(each) or _is_array(each):
            found[name] = shuffles_in(each.dask) if engine_of(each) else set()
        else:  # a frame's graph is yet to be made, so only their number can agree
            found[name] = range(_shuffle_count(each.optimize(fuse=False))) or set()
    (first, expected), *others = found.items()
    for name, shuffles in others:
        if shuffles != expected:
            raise DataError(
                f"The rows of {first} and {name} may not correspond, since Dask orders them apart "
                "after set_index, a merge or another shuffle. Pass columns of one Dask frame, or "
                "a formula."
            )
    return len(expected)


def _shuffle_count(frame: Any) -> int:
    return len(shuffles_in(frame.__dask_graph__()))


def _pieces_in_step(frames: Mapping[str, Any], shuffles: int) -> dict[str, list[Any]]:
    """The frames' partitions, from one plan. Planned apart, each would be shuffled on its own."""
    stores = {
        frozenset(each._name for each in frame.expr.walk() if type(each).__name__ == "FromGraph")
        for frame in frames.values()
    }
    # A persisted frame has forgotten its shuffles, so only its index can vouch for its rows.
    # Without divisions, that may be the count from 0 that a merge gives each partition.
    if len(stores) > 1 and not all(frame.known_divisions for frame in frames.values()):
        raise _persisted_apart(frames)
    bundle = partial(_bundle, list(frames), len(stores) > 1)
    whole = _dask(".dataframe").map_partitions(
        bundle,
        *frames.values(),
        meta=(None, object),
        enforce_metadata=False,
        align_dataframes=False,
    )
    # The optimiser joins files by the share of their columns that is read, which may differ
    # between the frames. Where no shuffle follows to undo that, columns are only pruned.
    preferred = partial(whole.optimize, fuse=False) if shuffles else whole.simplify
    for planner in (preferred, whole.copy):
        with suppress(AssertionError):  # Dask cannot plan some repartitions of joined files
            plan = planner()
            inputs = {each.npartitions for each in plan.expr.dependencies()}
            if len(inputs) == 1 and _shuffle_count(plan) <= shuffles:
                bundles = plan.to_delayed(optimize_graph=False)
                return {name: [each[j] for each in bundles] for j, name in enumerate(frames)}
    raise DataError(
        f"Dask cannot compute {' and '.join(frames)} in one plan, so their rows may not "
        "correspond. Pass a formula and one Dask frame, or persist that frame first."
    )


def _bundle(names: list[str], persisted_apart: bool, *parts: Any) -> tuple[Any, ...]:
    if persisted_apart and not parts[0].index.is_unique:
        raise _persisted_apart(names)  # set_index leaves ties in any order
    return parts


def _persisted_apart(names: Iterable[str]) -> DataError:
    return DataError(
        f"{' and '.join(names)} were persisted apart and their index does not identify the rows, "
        "which may therefore not correspond. Persist one Dask frame, and pass its columns."
    )


def specimen_of(values: Any) -> Any:
    """One row of the same type and columns, made up where the rows are on Dask."""
    if not engine_of(values):
        row = slice_rows(values, 0, 1)
        return row.reset_index(drop=True) if hasattr(row, "iloc") else row
    if _is_array(values):
        return np.zeros((1, *values.shape[1:]), values.dtype)
    return _dask(".dataframe.utils").meta_nonempty(values._meta).iloc[:1].reset_index(drop=True)


def _dask(module: str = "") -> Any:
    return require(f"dask{module}", extra="dask", purpose="Fitting on Dask")


def _on_frame(work: Callable[[Source], Result], frame: Any) -> Result:
    return work(TableSource(frame))


def _is_array(values: Any) -> bool:
    return hasattr(type(values), "chunks")


def _has_unknown_rows(array: Any, count: int) -> bool:
    return array.numblocks[0] == count and math.isnan(array.shape[0])


def _with_lengths(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if math.isnan(array.shape[0]) else array


def _lengths(pieces: Sequence[Any]) -> tuple[int, ...]:
    return tuple(_dask().compute(*map(_dask().delayed(len), pieces)))


def _pieces(values: Any) -> list[Any]:
    whole_rows = values.rechunk({1: -1}) if values.ndim == 2 else values
    # Optimising each array apart would repeat the work that X and y have in common.
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _cut(values: Any, lengths: Sequence[int]) -> list[Any]:
    bounds = pairwise(accumulate(lengths, initial=0))
    return [_dask().delayed(slice_rows(values, *span), traverse=False) for span in bounds]
