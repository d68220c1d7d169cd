"""The arguments for a new model, (X, y) or (formula, data), as `Rows`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastreg._design.design import Design
from fastreg._design.matrix import CONSTANT, MAX_COLUMNS, Key, Matrix
from fastreg._design.parser import parse_formula
from fastreg._design.partitioned import PartitionedRows
from fastreg._design.rows import (
    NO_EXTRAS,
    ArrayRows,
    Extras,
    Rows,
    TableRows,
    check_lengths,
    vectors_of,
)
from fastreg._errors import DataError
from fastreg._sources.alignment import check_in_step
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers, Source, Time
from fastreg._sources.cluster import engine_of
from fastreg._sources.columns import as_numbers, is_frame
from fastreg._sources.frames import TableSource
from fastreg._sources.open import open_source
from fastreg._sources.origin import Locate, Origin, index_of, row_place
from fastreg._sources.series import library_of, only_column


def model_rows(
    first: Any,
    second: Any,
    extras: Extras = NO_EXTRAS,
    intercept: bool = True,
    progress: bool | None = None,
) -> Rows:
    """The rows of a new model, from (formula, data) or (X, y)."""
    if first is None or second is None:
        raise DataError("Pass two arguments: X and y, or a formula and its data.")
    if isinstance(second, str) and _is_formula(second) and not _is_formula(first):
        raise DataError(f'The formula comes before its data: pass ("{second}", data).')
    if not isinstance(first, str):
        return array_rows(first, second, extras, intercept)
    if not intercept:
        raise DataError('intercept=False is for arrays; end the formula with "- 1" instead.')
    formula, source = parse_formula(first), opened(second, extras)
    design = Design.from_formula(formula, source, extras.columns())
    return TableRows(design, source, extras, progress=progress)


def two_arguments(X: Any, y: Any, formula: str | None, data: Any) -> tuple[Any, Any]:
    """The first two arguments of a public function, which may come under either name."""
    if (X is not None and formula is not None) or (y is not None and data is not None):
        raise DataError("Pass X and y, or a formula and its data. With data=, name any options.")
    return X if formula is None else formula, y if data is None else data


def _is_formula(argument: Any) -> bool:
    return isinstance(argument, str) and "~" in argument[1:]  # a path may start with one


def opened(data: Any, extras: Extras) -> Source:
    check_in_step({"the data": data, **extras.given()})
    return open_source(data)


def array_rows(X: Any, y: Any, extras: Extras = NO_EXTRAS, intercept: bool = True) -> Rows:
    """Every column of X is a numeric predictor, but for those that `extras` names."""
    locate: Locate = row_place
    may_have_index = extras is not NO_EXTRAS and (
        extras.groups or extras.freq_weights is not None or type(extras.weights) is not np.ndarray
    )
    if type(X) is not np.ndarray or type(y) is not np.ndarray or may_have_index:
        if isinstance(y, str):
            formula = y if _is_formula(y) else f"{y} ~ ."
            raise DataError(f'y must be a column of values. To use names: ("{formula}", data).')
        if engine_of(X):
            return PartitionedRows(partial(array_rows, intercept=intercept), X, y, extras)
        check_in_step({"X": X, "y": y, **extras.given()})
        locate = Origin(index_of([X, y]), {})
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1 and getattr(X, "ndim", 2) == 1:
        raise DataError(
            f"y must be a single column, not {y.shape[1]}. X comes before y; for several "
            "responses, use ols_multi."
        )
    y = only_column(y, "y") if type(y) is not np.ndarray and is_frame(y) else y
    if is_table(X):
        return _frame_rows(X, y, extras, intercept)
    predictors, response = as_predictors(X, locate), as_numbers(y, "y", locate)
    rows = len(predictors.values)
    if len(response.values) != rows:
        check_lengths("X", rows, {"y": response})
    design, keys = _array_design(
        predictors.values.shape[1] if predictors.values.ndim == 2 else _name_of(X) or 1,
        _name_of(y) or "y",
        bool(intercept),
        (predictors.time, response.time),
    )
    matrix = Matrix((predictors, response), (), keys, locate)
    if extras is not NO_EXTRAS:
        if named := extras.columns():
            raise DataError(
                f"X has no column {named[0]!r}: with arrays, pass the values themselves."
            )
        vectors = vectors_of(extras.given())
        check_lengths("X", rows, vectors)
        matrix = extras.attach(matrix, vectors)
    return ArrayRows(design, matrix, extras)


def is_table(X: Any) -> bool:
    """Whether X is in memory and has named columns."""
    if isinstance(X, np.ndarray):
        return X.dtype.names is not None
    return isinstance(X, Mapping) or is_frame(X)


def columns_by_name(table: Any) -> dict[str, Any]:
    return TableSource(table, "X").vectors()


def _name_of(vector: Any) -> str | None:
    name = getattr(vector, "name", None)
    return name if isinstance(name, str) else None


def as_predictors(X: Any, locate: Locate = row_place) -> Numbers:
    is_series = type(X) is not np.ndarray and library_of(X)
    numbers = as_numbers(X, "X", locate) if is_series else array_numbers(X, "X")
    if numbers.values.ndim not in (1, 2):
        raise DataError(f"X must have 1 or 2 dimensions, not the shape {numbers.values.shape}.")
    return numbers


def numbered(count: int) -> tuple[str, ...]:
    if count > MAX_COLUMNS:
        raise DataError(f"X has {count:,} columns; a model may have at most {MAX_COLUMNS:,}.")
    return tuple(f"x{j + 1}" for j in range(count))


def _apart_from(names: tuple[str, ...], response: str) -> str:
    return _apart_from(names, f"{response}_") if response in names else response


@lru_cache(maxsize=64)
def _array_design(
    columns: int | str, response: str, intercept: bool, times: tuple[Time | None, Time | None]
) -> tuple[Design, tuple[Key, ...]]:
    """Cached, since a small fit takes far less time than building its design."""
    names = (columns,) if isinstance(columns, str) else numbered(columns)
    response = _apart_from(names, response)
    by_name = dict.fromkeys(names, times[0]) | {response: times[1]}
    keys = (CONSTANT, *(Key((name,)) for name in (*names, response)))
    return Design.from_columns(names, response, intercept, by_name), keys


def _frame_rows(X: Any, y: Any, extras: Extras, intercept: bool) -> Rows:
    columns, set_aside = columns_by_name(X), extras.columns()
    names = tuple(name for name in columns if name not in set_aside)
    response = _apart_from(tuple(columns), _name_of(y) or "y")
    design = Design.from_columns(names, response, intercept, None)
    return TableRows(design, TableSource(columns | {response: y}, "X"), extras)
