"""A source's contents as plain lists."""

import math

import numpy as np

from fastreg._sources.batch import Labels, Request
from fastreg._sources.open import open_source


def values(column):
    """None where missing, and dates in days."""
    if isinstance(column, Labels):
        return [None if code < 0 else column.levels[code] for code in column.codes]
    missing = np.zeros(len(column.values), bool) if column.missing is None else column.missing
    return [
        None
        if absent or math.isnan(value)
        else (value / column.ticks_per_day if column.ticks_per_day else value)
        for value, absent in zip(column.values.tolist(), missing, strict=True)
    ]


def batches(
    data, *names, numeric=(), categorical=(), keep_gaps=False, is_new_data=False, progress=None
):
    source = open_source(data)
    columns = names or tuple(source.names())
    request = Request(columns, frozenset(numeric), frozenset(categorical), keep_gaps, is_new_data)
    return source.batches(request, progress)


def read(data, *names, **options):
    table = {}
    for batch in batches(data, *names, **options):
        for name, column in batch.columns.items():
            assert len(column[0]) == batch.rows
            table.setdefault(name, []).extend(values(column))
    return table
