"""The arguments for a new model, (X, y) or (formula, data), as `Rows`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key, check_predictors
from fastreg._design.matrix import Matrix
from fastreg._design.roles import NO_ROLES, Roles
from fastreg._errors import DataError
from fastreg._formula.terms import Formula
from fastreg._passes.rows import MatrixRows, Rows, TableRows, check_lengths
from fastreg._sources.alignment import check_in_step
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers, Source, Time
from fastreg._sources.columns import as_numbers, is_frame, numbered, unused_name
from fastreg._sources.distributed import engine_of
from fastreg._sources.frames import TableSource
from fastreg._sources.origin import Locate, Origin, index_of, row_place
from fastreg._sources.series import library_of, only_column

_frame_design = lru_cache(maxsize=16)(Design.from_columns)


@lru_cache(maxsize=16)  # small fits in a loop share their formula
def _parsed(text: str) -> Formula:
    from fastreg._formula.parser import parse_formula

    return parse_formula(text)


def model_rows(
    first: Any,
    second: Any,
    roles: Roles = NO_ROLES,
    intercept: bool = True,
    takes_bars: bool = False,
) -> Rows:
    """The rows of a new model, from (formula, data) or (X, y)."""
    if first is None or second is None:
        raise DataError("Pass two arguments: X and y, or a formula and its data.")
    if isinstance(second, str) and _is_formula(second) and not _is_formula(first):
        raise DataError(f'The formula comes before its data: pass ("{second}", data).')
    if not isinstance(first, str):
        return array_rows(first, second, roles, intercept)
    if not intercept:
        raise DataError('intercept=False is for arrays; end the formula with "- 1" instead.')
    formula, source = _parsed(first), opened(second, roles)
    if (formula.effects or formula.stages) and not takes_bars:
        raise DataError(
            "Fixed effects and instruments, after a bar, are for ols and accumulators. Here, write "
            "an effect as a factor: C(g)."
        )
    design = Design.from_formula(formula, source, roles.columns())
    for name in roles.clusters.values():
        if isinstance(name, str):
            _refuse_joined_cluster(name, source)
    return TableRows(design, source, roles)


def _refuse_joined_cluster(name: str, source: Source) -> None:
    """As in fixest's "state^year", which a list of the two names would not mean."""
    parts = [each.strip() for each in re.split("[:^]", name)]
    if len(parts) > 1 and name not in (names := source.names()) and set(parts) <= set(names):
        raise DataError(
            f"The data has no column {name!r}, and a cluster is one column. For a cluster of each "
            f"combination, add a column that numbers them, such as data.groupby({parts}).ngroup() "
            "in pandas, and name that. Several names would cluster in several ways instead."
        )


def two_arguments(X: Any, y: Any, formula: str | None, data: Any) -> tuple[Any, Any]:
    """The first two arguments of a public function, which may come under either name."""
    return (X, y) if formula is None and data is None else (either(X, formula), either(y, data))


def either(positional: Any, named: Any) -> Any:
    if positional is not None and named is not None:
        raise DataError(
            "Pass X and y, or a formula and its data, but not both. With data=, name any options."
        )
    return positional if named is None else named


def _is_formula(argument: Any) -> bool:
    return isinstance(argument, str) and "~" in argument[1:]  # a path may start with one


def opened(data: Any, roles: Roles) -> Source:
    from fastreg._sources.open import open_source  # a fit of arrays starts faster without

    check_in_step({"the data": data, **roles.given()})
    return open_source(data)


def array_rows(
    X: Any, y: Any, roles: Roles = NO_ROLES, intercept: bool = True, response: str | None = None
) -> Rows:
    """Every column of X is a numeric predictor, but for those that `roles` names."""
    locate: Locate = row_place
    may_have_index = roles is not NO_ROLES and (
        any(type(each) is not np.ndarray for each in roles.given().values())
    )
    if type(X) is not np.ndarray or type(y) is not np.ndarray or may_have_index:
        if isinstance(y, str):
            formula = y if _is_formula(y) else f"{y} ~ ."
            raise DataError(f'y must be a column of values. To use names: ("{formula}", data).')
        if engine_of(X):
            from fastreg._passes.partitioned import PartitionedRows

            return PartitionedRows(partial(array_rows, intercept=intercept), X, y, roles)
        check_in_step({"X": X, "y": y, **roles.given()})
        locate = Origin(index_of([X, y]), {})
    if getattr(y, "ndim", 1) == 2 and y.shape[1] > 1 and getattr(X, "ndim", 2) == 1:
        raise DataError(
            f"y must be a single column, not {y.shape[1]}. X comes before y; for several "
            "responses, use ols_multi."
        )
    y = only_column(y, "y") if type(y) is not np.ndarray and is_frame(y) else y
    response = response or name_of(y) or "y"
    if is_table(X):
        return _frame_rows(X, y, roles, intercept, response)
    predictors, outcome = as_predictors(X, locate), as_numbers(y, "y", locate)
    if len(outcome.values) != (rows := len(predictors.values)):
        check_lengths("X", rows, {"y": outcome})
    design, keys = _array_design(
        predictors.values.shape[1] if predictors.values.ndim == 2 else name_of(X) or 1,
        response,
        bool(intercept),
        (predictors.time, outcome.time),
    )
    matrix = Matrix(rows, (predictors,), (outcome,), keys, design, locate)
    if roles is not NO_ROLES:
        if named := roles.columns():
            raise DataError(
                f"X has no column {named[0]!r}: with arrays, pass the values themselves."
            )
        vectors = roles.as_columns()
        check_lengths("X", rows, vectors)
        matrix = matrix.with_roles(roles, vectors)
    return MatrixRows((matrix,))


def is_table(X: Any) -> bool:
    """Whether X is in memory and has named columns."""
    if isinstance(X, np.ndarray):
        return X.dtype.names is not None
    return isinstance(X, Mapping) or is_frame(X)


def columns_by_name(table: Any) -> dict[str, Any]:
    return TableSource(table, "X").vectors()


def name_of(vector: Any) -> str | None:
    name = getattr(vector, "name", None)
    return name if isinstance(name, str) else None


def as_predictors(X: Any, locate: Locate = row_place) -> Numbers:
    is_series = type(X) is not np.ndarray and library_of(X)
    numbers = as_numbers(X, "X", locate) if is_series else array_numbers(X, "X")
    if numbers.values.ndim not in (1, 2):
        raise DataError(f"X must have 1 or 2 dimensions, not the shape {numbers.values.shape}.")
    return numbers


@lru_cache(maxsize=64)
def _array_design(
    columns: int | str, response: str, intercept: bool, times: tuple[Time | None, Time | None]
) -> tuple[Design, tuple[Key, ...]]:
    """Cached, since a small fit takes far less time than building its design."""
    check_predictors(1 if isinstance(columns, str) else columns)
    names = (columns,) if isinstance(columns, str) else numbered(columns)
    response = unused_name(response, names)
    by_name = dict.fromkeys(names, times[0]) | {response: times[1]}
    keys = (CONSTANT, *(Key((name,)) for name in (*names, response)))
    return Design.from_columns(names, response, intercept, by_name), keys


def _frame_rows(X: Any, y: Any, roles: Roles, intercept: bool, response: str) -> Rows:
    table, set_aside = TableSource(X, "X"), roles.columns()
    response = unused_name(response, columns := table.names())
    source = table.beside(response, y, set_aside)
    names = tuple(name for name in columns if name not in set_aside)
    return TableRows(_frame_design(names, response, bool(intercept), None), source, roles)
