"""Which source reads which kind of data."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from fastreg._errors import DataError
from fastreg._sources.batch import Source
from fastreg._sources.columns import is_frame
from fastreg._sources.dask import DaskFrame
from fastreg._sources.distributed import engine_of
from fastreg._sources.frames import TableSource
from fastreg._sources.scan import Scan, scan
from fastreg._sources.series import library_of
from fastreg._sources.spark import SparkFrame
from fastreg._sources.streams import (
    ArrowDataset,
    ArrowStream,
    Cursor,
    DuckDBRelation,
    IterableSource,
    PolarsQuery,
    is_record,
)


def open_source(data: Any) -> Source:
    """The source for a formula's `data`. No rows are read or consumed yet."""
    if isinstance(data, Source):
        return data
    is_structured = isinstance(data, np.ndarray) and data.dtype.names
    if isinstance(data, Mapping) or is_frame(data) or is_structured:
        return TableSource(data)
    if (
        isinstance(data, list | tuple)
        and data
        and all(isinstance(each, Mapping) and (is_record(each) or not each) for each in data)
    ):
        names = dict.fromkeys(name for record in data for name in record)
        return TableSource({name: [record.get(name) for record in data] for name in names})
    if engine := engine_of(data):
        return DaskFrame(data) if engine == "Dask" else SparkFrame(data)
    if scans := _scans(data):
        from fastreg._sources.files import FileSource

        runs = groupby(
            scans, lambda each: replace(each, paths=())
        )  # of files with the same options
        parts = [
            FileSource([path for each in run for path in each.paths], options)
            for options, run in runs
        ]
        return parts[0] if len(parts) == 1 else IterableSource(parts, open_source)
    if library_of(data) == "polars" and hasattr(data, "collect_schema"):
        return PolarsQuery(data)
    if type(data).__name__ == "DuckDBPyRelation":
        return DuckDBRelation(data)
    if library_of(data) == "pyarrow" and hasattr(data, "count_rows"):
        return ArrowDataset(data)
    if hasattr(data, "fetchmany") and hasattr(data, "description"):
        return Cursor(data)
    is_vector = isinstance(data, np.ndarray) or (library_of(data) and hasattr(data, "__len__"))
    if not is_vector and hasattr(data, "__arrow_c_stream__"):
        return ArrowStream(data)
    if not is_vector and isinstance(data, Iterable) and not isinstance(data, bytes | io.IOBase):
        return IterableSource(data, open_source)
    raise DataError(
        f"The data must have named columns, which {type(data).__name__} has not. Pass a dict of "
        "columns, a frame, a file's path, or an iterable of these."
    )


def _scans(data: Any) -> list[Scan]:
    parts = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(part, str | os.PathLike | Scan) for part in parts):
        return []
    return [part if isinstance(part, Scan) else scan(part) for part in parts]
