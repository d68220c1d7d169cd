"""Cells as the `Column` that they mean."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Column, Level, Numbers, Time
from fastreg._sources.categories import labels_of
from fastreg._sources.files.cells import Cells, folded, missing_codes, without
from fastreg._sources.files.chunk import Chunk
from fastreg._sources.files.evidence import Evidence
from fastreg._sources.files.meaning import Meaning
from fastreg._sources.files.times import as_iso, has_date, read_times
from fastreg._sources.labels import as_level, as_levels, number_levels, spelled_level


def column_of(chunk: Chunk, column: Evidence, meaning: Meaning, known: Collection[Level]) -> Column:
    """`known` are the levels of a fitted model."""
    cells: Cells = chunk.columns[column.name]
    codes = missing_codes(cells.options)
    values, form = (meaning.kind in ("numbers", "dates") and cells.plain) or (None, "")
    if meaning.kind == "numbers" and form in ("whole", meaning.form):
        return _without_codes(values, codes)
    if meaning.kind == "dates" and "zone" in form and not cells.options.date_format:
        return _timed(chunk, column, values, form == "zone")
    distinct, rows = cells.encoded
    is_missing = np.array(distinct.is_null())
    for kind in () if cells.style.is_text else meaning.missing.intersection(cells.kinds):
        at = cells.kinds[kind]
        is_missing[at] = [text not in known for text in distinct.take(at).to_pylist()]
    text = without(distinct if meaning.kind == "text" else cells.typed, is_missing)
    if meaning.kind in ("dates", "durations"):
        return _times(chunk, column, meaning, text)
    if meaning.kind == "booleans":
        is_true = np.asarray(pc.equal(pc.utf8_lower(text), "true").fill_null(False))
        return Numbers(is_true[rows], is_missing[rows] if is_missing.any() else None)
    if meaning.kind == "numbers":
        values = np.asarray(_plain(text, meaning.form).cast(pa.float64()))
        return _without_codes(values[rows], codes)
    if meaning.kind == "values" and meaning.form in ("%d", "%m"):
        levels = _date_levels(text, meaning.form)
    elif meaning.kind == "values":
        spelled = (_plain(text, meaning.form) if meaning.form else text).to_pylist()
        levels = [each and _value(each) for each in spelled]
        levels = [None if level in codes else level for level in levels]
    else:
        levels = list(as_levels(text.to_pylist()))
        if column.name in cells.options.ignore_case:
            fitted = {folded(str(level)): level for level in known}
            levels = [each and fitted.get(lower := folded(str(each)), lower) for each in levels]
    return labels_of(rows, levels)


def _plain(text: Any, mark: str) -> Any:
    ungrouped = pc.replace_substring_regex(text, "[, '’]" if mark == "." else "[. '’]", "")
    return pc.replace_substring(ungrouped, ",", ".")


def _value(text: str) -> Level:
    is_power = re.fullmatch(r"[+-]?\d+[eE][+-]\d+", text)
    return as_level(float(text)) if is_power else spelled_level(text)


def _date_levels(text: Any, order: str) -> list[Level | None]:
    """A date that does not exist, such as 0000-00-00, stays a label as it is written."""
    times, _, is_wrong = read_times(text, order, are_dates=True)
    cells = zip(text.to_pylist(), number_levels(times), is_wrong, strict=True)
    return [cell if cell is None or wrong else level for cell, level, wrong in cells]


def _without_codes(values: Any, codes: list[float]) -> Numbers:
    """A code for missing, such as -999, is so however it is spelled."""
    return Numbers(np.where(np.isin(values, codes), np.nan, values) if codes else values)


def _times(chunk: Chunk, column: Evidence, meaning: Meaning, text: Any) -> Numbers:
    cells: Cells = chunk.columns[column.name]
    are_dates, form = meaning.kind == "dates", meaning.form
    if "stated" in cells.kinds:
        spelled, stated = text.to_pylist(), str(cells.options.date_format)
        for at in cells.kinds["stated"]:
            spelled[at] = as_iso(spelled[at], stated)
        text, are_dates = pa.array(spelled, pa.string()), has_date(stated)
    order = form if are_dates else form.replace("%d", "%H")
    times, has_zone, is_wrong = read_times(text, order, are_dates)
    rows = cells.encoded[1]
    if is_wrong.any():
        column.witness("no such time", chunk, int(is_wrong[rows].argmax()))
        raise column.refusal("no such time", "but there is no such date or time. Correct it.")
    return _timed(chunk, column, times[rows], has_zone[rows])


def _timed(chunk: Chunk, column: Evidence, times: Any, has_zone: Any) -> Numbers:
    for kind, wanted in ("zone", True), ("no zone", False):
        if kind not in column.first and (found := ~np.isnat(times) & (has_zone == wanted)).any():
            column.witness(kind, chunk, int(found.argmax()))
    if column.first.keys() >= {"zone", "no zone"}:
        cause = f"with no time zone, unlike {column.first['zone'].text!r}."
        raise column.refusal("no zone", f"{cause} Give all of them one, or none.")
    numbers = array_numbers(times, column.name)
    return numbers._replace(time=Time.ZONED) if "zone" in column.first else numbers
