"""Predictions for new rows, and their intervals."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.design import Design
from fastreg._design.expansion import matrix_of
from fastreg._design.keys import Key
from fastreg._design.matrix import Matrix, as_floats
from fastreg._design.roles import Roles
from fastreg._errors import DataError, counted, warn_fit
from fastreg._format.table import Table
from fastreg._inference import distributions
from fastreg._inference.evaluator import ModelEvaluator
from fastreg._passes.matching import plain_array, rows_to_predict
from fastreg._passes.refusals import worded
from fastreg._passes.rows import Rows, TableRows
from fastreg._passes.runner import State, each
from fastreg._sources.batch import Batch, Numbers
from fastreg._sources.origin import RowIndex

_NO_WEIGHT = "The fit is weighted, so obs_ci needs each new row's weight: pass weights="


def predict(model: ModelEvaluator, X: Any) -> Vector:
    return _joined(list(_means(model, X)))


def augment(model: ModelEvaluator, data: Any, prefix: str) -> Any:
    from fastreg._sources.attach import attach, column_names

    if not isinstance(prefix, str):
        raise DataError(f"prefix must be text, not {prefix!r}.")
    design = model.estimate.totals.design
    has_response = set(column_names(data)).issuperset(design.required_columns())
    names = [prefix + name for name in ("fitted", "resid")[: 1 + has_response]]
    compute = partial(_fitted_and_residuals if has_response else _fitted, model)
    return attach(data, names, design.required_columns(has_response), compute)


def _fitted(model: ModelEvaluator, rows: Any) -> list[Vector]:
    return [predict(model, rows)]


def _fitted_and_residuals(model: ModelEvaluator, data: Any) -> list[Vector]:
    def both(matrix: Matrix) -> tuple[int, tuple[Vector, Vector]]:
        with model.over(matrix) as held:
            count, means, residuals = _core.rows.predict_with_residuals(held, model.threads(matrix))
        if np.isnan(residuals).any():  # a row that lacks only its response has a prediction
            batch = Batch(matrix.inputs, matrix.rows, matrix.locate)
            count, means = worded(_means_of, model, matrix_of(matrix.design, batch, False))
        return count, (means, residuals)

    rows = rows_to_predict(model.estimate.totals, data, response=True, is_lenient=model.is_lenient)
    pieces = list(_determined(model, _in_order(model, rows, both)))
    return [_joined([piece[j] for piece in pieces]) for j in range(2)]


def mean_tables(model: ModelEvaluator, X: Any) -> Iterator[Table]:
    """A table for each batch, and at least one."""
    pieces = _means(model, X)
    return (Table({"mean": each}) for each in chain([next(pieces, np.empty(0))], pieces))


def _means(model: ModelEvaluator, X: Any) -> Iterator[Vector]:
    totals = model.estimate.totals
    if matrix := plain_array(totals.design, X):
        return _determined(model, [worded(_means_of, model, matrix)])
    rows = rows_to_predict(totals, X, is_lenient=model.is_lenient)
    return _determined(model, _in_order(model, rows, partial(_means_of, model)))


def _means_of(model: ModelEvaluator, matrix: Matrix) -> tuple[int, Vector]:
    with model.over(matrix) as held:
        return _core.rows.predict(held, model.threads(matrix))


def predict_interval(model: ModelEvaluator, X: Any, alpha: float, weights: Any) -> Table:
    index = RowIndex()
    pieces = list(interval_tables(model, X, alpha, weights, index))
    columns = {name: _joined([piece[name] for piece in pieces]) for name in pieces[0]}
    return Table(columns, title=pieces[0].title, index=index.joined())


def interval_tables(
    model: ModelEvaluator, X: Any, alpha: float, weights: Any, index: RowIndex | None = None
) -> Iterator[Table]:
    """A table for each batch, and at least one. `index` gathers the rows' labels."""
    estimate = model.estimate
    if estimate.totals.absorbed:
        raise DataError(
            "predict_interval needs the errors of the fixed effects, which absorbing them does not "
            "give. Use predict, or write the effect as a factor, C(g)."
        )
    critical = distributions.t_critical(alpha, estimate.covariance.df)
    is_one = isinstance(weights, numbers.Real)
    if is_one and not 0 < weights < math.inf:
        raise DataError(f"weights must be above 0 and finite, not {weights!r}.")
    rows = _weighted_rows(model, X, None if is_one else weights, find_weights=weights is None)
    is_weighted = estimate.totals.weighting.weights is not None
    title = _NO_WEIGHT if is_weighted and not is_one and rows.roles.weights is None else ""
    given = math.nan if title else weights if is_one else 1
    covariance = estimate.covariance.packed(model.threads())
    ranged = _ranged(estimate.totals.design, model.keys[:-1])

    def intervals(matrix: Matrix) -> tuple[int, Table]:
        with model.over(matrix._replace(weights=None)) as held:
            count, mean, error, outside = _core.rows.predict_with_errors(
                held, covariance, ranged, model.threads(matrix)
            )
        if index:
            index.add(matrix.locate, matrix.rows)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            precision = _checked_weights(matrix.weights) if matrix.weights else given
            narrow = critical * error
            wide = critical * np.hypot(error, model.solution.goodness.resid_sd / np.sqrt(precision))
            limits = mean - narrow, mean + narrow, mean - wide, mean + wide
        return count, _intervals([mean, error, *limits], outside, title)

    tables = _determined(model, _in_order(model, rows, intervals))
    first = next(tables, None)
    yield _intervals([np.empty(0)] * 6, np.empty(0, bool), title) if first is None else first
    yield from tables


def _in_order(
    model: ModelEvaluator, rows: Rows, step: Callable[[Matrix], State]
) -> Iterator[State]:
    if rows.engine:
        raise DataError(
            f"An array of predictions needs the rows in order, which {rows.engine} does not keep. "
            "Use augment, which adds them to the frame where it is."
        )
    return each(rows, step, model.options)


def _determined(model: ModelEvaluator, results: Iterable[tuple[int, State]]) -> Iterator[State]:
    """Each result comes with its count of rows that the fit cannot determine."""
    total = 0
    for count, result in results:
        total += count
        yield result
    warn_undetermined(model, total)


def warn_undetermined(model: ModelEvaluator, total: int) -> None:
    if total:
        aliased, causes = model.estimate.aliased[:5], []
        if aliased:
            causes.append(
                f"{' or '.join(aliased)} no longer follows from the other columns as it did in the "
                "fitted data. To predict anyway, fit without the redundant columns"
            )
        if len(model.estimate.totals.design.bars.effects) > 1:
            causes.insert(0, "no fitted rows link the levels of the effects")
        warn_fit(
            f"The prediction is NaN for {counted(total, 'row')} that the fit cannot determine: "
            f"there, {', or '.join(causes)}."
        )


def _weighted_rows(model: ModelEvaluator, X: Any, weights: Any, *, find_weights: bool) -> TableRows:
    """With `find_weights`, the column that weighted the fit weights these rows, if they have it."""
    totals = model.estimate.totals
    rows = rows_to_predict(totals, X, Roles(weights), is_lenient=model.is_lenient)
    name = totals.weighting.weights
    if find_weights and name and name in rows.source.names(totals.design.required_columns(False)):
        return rows_to_predict(totals, rows.source, Roles(name))
    return rows


def _intervals(columns: Sequence[Vector], outside: NDArray[np.bool_], title: str) -> Table:
    names = ("mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper")
    return Table(dict(zip(names, columns, strict=True)) | {"extrapolated": outside}, title=title)


def _checked_weights(column: Numbers) -> Vector:
    weights = as_floats(column)
    for problem, wrong in (("negative", weights < 0), ("infinite", np.isinf(weights))):
        if wrong.any():
            raise _core.BadValue(problem, -1, int(wrong.argmax()))
    return weights


def _ranged(design: Design, keys: Sequence[Key | None]) -> list[bool]:
    """Which columns tell of extrapolation: a product or a power does not, if its parts do."""
    parts = chain(*design.blocks.parts.values())
    numeric = {part.key: part.expression for part in parts if not part.is_factor}
    alone = {key.variables[0] for key in keys if key and len(key.variables) == 1}
    plain = {numeric[name].columns[0] for name in alone & numeric.keys() if numeric[name].is_column}

    def tells(variables: tuple[str, ...]) -> bool:
        used = [name for name in variables if name in numeric]
        if len(variables) == 1 and used:
            return numeric[used[0]].is_column or not plain.issuperset(numeric[used[0]].columns)
        return not all(name in alone or plain.issuperset(numeric[name].columns) for name in used)

    return [key is not None and tells(key.variables) for key in keys]


def _joined(pieces: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [np.empty(0)])
