"""New columns of floats on a user's frame, which stays the kind of frame that it was.

NaN becomes null in the libraries that mark missing values so: all but NumPy, pandas and Dask.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastreg._arrays import Vector
from fastreg._errors import DataError
from fastreg._optional import require
from fastreg._sources.columns import find_columns, is_frame, unused_name
from fastreg._sources.distributed import engine_of
from fastreg._sources.flow import limited_threads
from fastreg._sources.open import open_source
from fastreg._sources.series import library_of
from fastreg._sources.streams import is_record

Compute = Callable[[Any], Sequence[Vector]]
"""From rows in memory to a vector for each new column. For Dask and Spark, it must pickle."""


def lazy_kind(data: Any) -> str | None:
    """The library of a frame whose rows are yet to be computed."""
    if type(data).__name__ == "DuckDBPyRelation":
        return "DuckDB"
    if library_of(data) == "polars" and hasattr(data, "collect"):
        return "Polars"
    return engine_of(data)


def column_names(data: Any) -> list[str]:
    """Of anything that can take new columns. All else is refused."""
    if lazy_kind(data) == "Spark" and hasattr(type(data), "mapInArrow"):
        return list(data.columns)  # a stream too
    if isinstance(data, list) and not data:
        return []
    is_lazy = lazy_kind(data) and not hasattr(type(data), "chunks")
    if not (is_lazy or is_frame(data) or isinstance(data, Mapping) or _holds_records(data)):
        raise DataError(
            "augment adds columns to a dict or to a frame of pandas, Polars, Arrow, DuckDB, Dask "
            f"or Spark, not to a {type(data).__name__}. Use predict, or open files as a lazy frame."
        )
    return open_source(data).names()


def attach(data: Any, names: Sequence[str], reads: Sequence[str], compute: Compute) -> Any:
    """`data` with the columns `names` added. It is not changed, and none of its own is replaced.

    A frame in memory goes to `compute` whole, and at once. A lazy one stays lazy, and `compute`
    gets batches of rows, in any order, that have at least the columns `reads`.
    """
    known, kind = column_names(data), lazy_kind(data)
    spelled = str.casefold if kind in ("DuckDB", "Spark") else str
    new = set(map(spelled, names))
    if taken := [name for name in known if spelled(name) in new]:
        raise DataError(
            f"The data has a column {taken[0]!r} already. Rename it, or give the new columns a "
            'prefix, such as prefix="new_".'
        )
    if isinstance(data, list) and not data:
        return []
    if kind is None:
        return _with_arrays(data, dict(zip(names, compute(data), strict=True)))
    positions = find_columns(list(dict.fromkeys(reads)), known) or [0]  # one keeps the row count
    read = {known[j]: j for j in positions}
    return _LAZY[kind](data, list(names), read, partial(_on_one_thread, compute))


def _holds_records(data: Any) -> bool:
    if isinstance(data, list):
        return all(isinstance(each, Mapping) and is_record(each) for each in data)
    return isinstance(data, np.ndarray) and data.dtype.names is not None


def _on_one_thread(compute: Compute, batch: Any) -> Sequence[Vector]:
    with limited_threads(1):  # the engine runs a batch on each core
        return compute(batch)


def _with_arrays(data: Any, columns: Mapping[str, Vector]) -> Any:
    library = library_of(data)
    if library == "pandas":
        return data.assign(**columns)
    if library == "polars":
        return data.hstack(_polars_frame(columns)) if data.width else _polars_frame(columns)
    if library == "pyarrow":
        for name, values in columns.items():
            data = data.append_column(name, sys.modules[library].array(values, from_pandas=True))
        return data
    if isinstance(data, np.ndarray):
        own = {name: data[name] for name in data.dtype.names or ()} | dict(columns)
        fields = [(name, each.dtype, each.shape[1:]) for name, each in own.items()]
        both: Any = (np.ma.zeros if np.ma.isMaskedArray(data) else np.empty)(len(data), fields)
        for name, values in own.items():
            both[name] = values
        return both.view(np.recarray) if isinstance(data, np.recarray) else both
    if isinstance(data, list):
        rows = zip(data, *(each.tolist() for each in columns.values()), strict=True)
        return [{**record, **dict(zip(columns, new, strict=True))} for record, *new in rows]
    return {**data, **{n: each.item() if is_record(data) else each for n, each in columns.items()}}


def _polars_frame(columns: Mapping[str, Vector]) -> Any:
    return sys.modules["polars"].DataFrame(dict(columns), nan_to_null=True)


# Columns are chosen by position, since each engine reads something into some names.


def _on_polars(query: Any, names: list[str], read: Mapping[str, int], compute: Compute) -> Any:
    polars = sys.modules["polars"]

    def on_batch(rows: Any) -> Any:
        found = compute(rows.struct.unnest())
        return _polars_frame(dict(zip(names, found, strict=True))).to_struct()

    both = unused_name("new", query.collect_schema().names(), names)
    fields = polars.Struct(dict.fromkeys(names, polars.Float64))
    new = polars.struct(polars.nth(*read.values())).map_batches(
        on_batch, fields, is_elementwise=True
    )
    return query.with_columns(new.alias(both)).unnest(both)


def _on_dask(frame: Any, names: list[str], read: Mapping[str, int], compute: Compute) -> Any:
    meta = _with_arrays(frame._meta, dict.fromkeys(names, np.empty(0)))
    return frame.map_partitions(partial(_on_partition, names, compute), meta=meta)


def _on_partition(names: list[str], compute: Compute, part: Any) -> Any:
    return _with_arrays(part, dict(zip(names, compute(part), strict=True)))


def _on_spark(frame: Any, names: list[str], read: Mapping[str, int], compute: Compute) -> Any:
    types = require("pyspark.sql.types", extra="spark", purpose="Predicting on Spark")
    own = list(frame.columns)
    numbered = frame.toDF(*(f"c{j}" for j in range(len(own))))
    new = [types.StructField(f"new{j}", types.DoubleType()) for j in range(len(names))]
    work = partial(_on_record_batches, [field.name for field in new], read, compute)
    return numbered.mapInArrow(work, types.StructType([*numbered.schema, *new])).toDF(*own, *names)


def _on_record_batches(
    names: list[str], read: Mapping[str, int], compute: Compute, batches: Iterable[Any]
) -> Iterator[Any]:
    for batch in batches:
        found = compute(batch.select(list(read.values())).rename_columns(list(read)))
        yield _with_arrays(batch, dict(zip(names, found, strict=True)))


def _on_duckdb(relation: Any, names: list[str], read: Mapping[str, int], compute: Compute) -> Any:
    """A relation calls Python only through pandas, which would change the types of its columns and
    round long integers. So they travel as text, behind a mark that null lacks."""
    purpose = "Adding columns to a DuckDB relation"
    require("pandas", extra="pandas", purpose=purpose)
    arrow = require("pyarrow", extra="files", purpose=purpose)
    duckdb, types = sys.modules["duckdb"], relation.types
    if int(duckdb.__version__.partition(".")[0]) < 2:  # it reads each batch after freeing it
        raise DataError(
            f"{purpose} needs DuckDB 2.0 or later, not {duckdb.__version__}. Upgrade it, add "
            'to_sql(dialect="duckdb") as a column, or augment relation.pl().'
        )
    for name, each in zip(relation.columns, types, strict=True):
        if _is_tagged(each):
            raise DataError(
                f"Column {name!r} holds {each}, whose values augment would turn into text. "
                "Leave it out, or add to_sql() as a column."
            )
    own, scratch = range(len(types)), duckdb.connect(config={"threads": 1})

    def restored(at: int, column: int) -> Any:
        text = duckdb.SQLExpression(f"CASE WHEN #{at + 1} <> '' THEN substr(#{at + 1}, 2) END")
        return text.cast(types[column])

    def on_batch(texts: Any) -> Any:
        with scratch.cursor() as cursor:
            wanted = cursor.from_df(texts.iloc[:, list(read.values())])
            typed = wanted.project(*(restored(*each) for each in enumerate(read.values())))
            found = compute(arrow.table(typed).rename_columns(list(read)))
        return texts.assign(**{f"new{j}": each for j, each in enumerate(found)})

    texts = ", ".join(f"coalesce('=' || CAST(#{j + 1} AS VARCHAR), '') AS c{j}" for j in own)
    schema = {f"c{j}": str for j in own} | {f"new{j}": float for j in range(len(names))}
    mapped = relation.project(texts).map(on_batch, schema=schema)
    return mapped.project(
        *(restored(j, j).alias(name) for j, name in enumerate(relation.columns)),
        *(duckdb.ColumnExpression(f"new{j}").alias(name) for j, name in enumerate(names)),
    )


def _is_tagged(kind: Any) -> bool:
    """Whether values of this DuckDB type have types of their own, which their text lacks."""
    if kind.id in ("list", "array", "struct", "map"):
        return any(_is_tagged(child) for _, child in kind.children if hasattr(child, "id"))
    return kind.id in ("union", "variant")


_LAZY = {"Polars": _on_polars, "Dask": _on_dask, "Spark": _on_spark, "DuckDB": _on_duckdb}
