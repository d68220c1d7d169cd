"""Spark frames, through Arrow and the DataFrame API alone, which Spark Connect has too."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.batch import Result, Source
from fastreg._sources.distributed import DistributedSource, merge_results, run_partition
from fastreg._sources.frames import TableSource
from fastreg._sources.streams import IterableSource

# Spark does not tell the number of partitions without running the query, so the tree has a fixed
# depth. The driver gets one result for every 1,024 partitions.
_FAN_IN, _LEVELS = 32, 2
_RESULTS = "part long, result binary"
_NUMERIC_TYPES = {
    *("boolean", "byte", "short", "integer", "long", "float", "double", "decimal"),
    *("date", "timestamp", "timestamp_ntz", "daytimeinterval"),
}
_MONTHLY_TYPES = {"yearmonthinterval", "interval"}


class SparkFrame(DistributedSource):
    engine = "Spark"

    def __init__(self, frame: Any, names: list[str] | None = None) -> None:
        if hasattr(type(frame), "to_spark"):  # pandas on Spark
            raise DataError("Pass the Spark DataFrame behind this one, from its to_spark method.")
        if not hasattr(type(frame), "mapInArrow"):
            raise DataError(f"The data must be a Spark DataFrame, not a {type(frame).__name__}.")
        if frame.isStreaming:
            raise DataError("A Spark stream has no end. Update an Accumulator in foreachBatch.")
        self._frame, self._names = frame, names or list(frame.columns)

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return list(self._names)

    def specimen(self) -> Source:
        kinds = (field.dataType.typeName() for field in self._frame.schema)
        row = ([0] if kind in _NUMERIC_TYPES else [""] for kind in kinds)
        return TableSource(dict(zip(self._names, row, strict=True)))

    def only(self, columns: Sequence[str]) -> Source:
        # By position, since Spark ignores the case of names and parses their dots and backticks.
        numbered = self._frame.toDF(*(f"c{j}" for j in range(len(self._names))))
        positions = self._positions(columns)
        names = [self._names[j] for j in positions]
        for name, j in zip(columns, positions, strict=False):
            if self._frame.schema[j].dataType.typeName() in _MONTHLY_TYPES:
                raise DataError(
                    f"{name} holds intervals of months, whose length varies; cast it to a number."
                )
        return SparkFrame(numbered.select(*(f"c{j}" for j in positions)), names)

    def reduce(
        self, work: Callable[[Source], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        merge = partial(_merge_unless_refused, merge)
        results = self._frame.mapInArrow(partial(_map_partition, work, self._names), _RESULTS)
        for _ in range(_LEVELS):
            siblings = results.repartition((results["part"] / _FAN_IN).cast("long"))
            in_order = siblings.sortWithinPartitions("part")
            results = in_order.mapInArrow(partial(_merge_siblings, merge), _RESULTS)
        last = [bytes(row.result) for row in sorted(results.collect(), key=itemgetter(0))]
        # An empty frame may have no partitions at all.
        result: Result = pickle.loads(merge_results(merge, last)) if last else work(_stream([], ()))
        if isinstance(result, DataError):
            raise result
        return result


def _require(module: str) -> Any:
    return require(module, extra="spark", purpose="Fitting on Spark")


def _stream(names: list[str], batches: Iterable[Any]) -> Source:
    return IterableSource((batch.rename_columns(names) for batch in batches), TableSource)


# A refusal travels as a result: if it were raised, Spark would log it, run the task again, and
# hand the driver a Java stack trace.


def _map_partition(
    work: Callable[[Source], Any], names: list[str], batches: Iterable[Any]
) -> Iterator[Any]:
    task = _require("pyspark").TaskContext.get()
    number = task.partitionId()
    try:
        result = run_partition(work, number, task.cpus(), _stream(names, batches))
    except DataError as refusal:
        result = pickle.dumps(refusal)
    yield _result_batch(number, result)


def _merge_unless_refused(merge: Callable[[Any, Any], Any], first: Any, second: Any) -> Any:
    for each in (first, second):
        if isinstance(each, DataError):
            return each
    try:
        return merge(first, second)
    except DataError as refusal:
        return refusal


def _merge_siblings(merge: Callable[[Any, Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
    rows = (row for batch in batches for row in batch.to_pylist())
    for parent, siblings in groupby(rows, lambda row: row["part"] // _FAN_IN):
        yield _result_batch(parent, merge_results(merge, map(itemgetter("result"), siblings)))


def _result_batch(part: int, result: bytes) -> Any:
    return _require("pyarrow").record_batch({"part": [part], "result": [result]})
