"""Predictions for new rows, and their intervals."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.design import Design
from fastreg._design.keys import Key
from fastreg._design.matrix import Matrix, as_floats
from fastreg._design.roles import Roles
from fastreg._errors import DataError, counted, warn_fit
from fastreg._format.table import Table
from fastreg._inference import distributions
from fastreg._inference.estimate import Estimate
from fastreg._inference.evaluator import ModelEvaluator
from fastreg._passes.matching import plain_array, rows_to_predict
from fastreg._passes.refusals import worded
from fastreg._passes.rows import Rows, TableRows
from fastreg._passes.runner import PassOptions, State, each
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Numbers
from fastreg._sources.origin import RowIndex

_NO_WEIGHT = "The fit is weighted, so obs_ci needs each new row's weight: pass weights="


def predict(model: ModelEvaluator, X: Any) -> Vector:
    return _joined(list(_means(model, X)))


def mean_tables(estimate: Estimate, X: Any, options: PassOptions) -> Iterator[Table]:
    """A table for each batch, and at least one."""
    pieces = _means(ModelEvaluator(estimate, options), X)
    return (Table({"mean": each}) for each in chain([next(pieces, np.empty(0))], pieces))


def _means(model: ModelEvaluator, X: Any) -> Iterator[Vector]:
    def means(matrix: Matrix) -> tuple[int, Vector]:
        with model.over(matrix) as held:
            return _core.rows.predict(held, model.threads(matrix))

    totals = model.estimate.totals
    if matrix := plain_array(totals.design, X):
        return _determined(model, [worded(means, matrix)])
    return _determined(model, _in_order(model, rows_to_predict(totals, X), means))


def predict_interval(
    estimate: Estimate, X: Any, alpha: float, weights: Any, options: PassOptions
) -> Table:
    index = RowIndex()
    pieces = list(interval_tables(estimate, X, alpha, weights, options, index))
    columns = {name: _joined([piece[name] for piece in pieces]) for name in pieces[0]}
    return Table(columns, title=pieces[0].title, index=index.joined())


def interval_tables(
    estimate: Estimate,
    X: Any,
    alpha: float,
    weights: Any,
    options: PassOptions,
    index: RowIndex | None = None,
) -> Iterator[Table]:
    """A table for each batch, and at least one. `index` gathers the rows' labels."""
    if estimate.totals.absorbed:
        raise DataError(
            "predict_interval needs the errors of the fixed effects, which absorbing them does not "
            "give. Use predict, or write the effect as a factor, C(g)."
        )
    model = ModelEvaluator(estimate, options)
    critical = distributions.t_critical(alpha, estimate.covariance.df)
    is_one = isinstance(weights, numbers.Real)
    if is_one and not 0 < weights < math.inf:
        raise DataError(f"weights must be above 0 and finite, not {weights!r}.")
    rows = _weighted_rows(
        estimate.totals, X, None if is_one else weights, find_weights=weights is None
    )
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
    rows.require_order("Prediction")
    return each(rows, step, model.options)


def _determined(model: ModelEvaluator, results: Iterable[tuple[int, State]]) -> Iterator[State]:
    """Each result comes with its count of rows that the fit cannot determine."""
    total = 0
    for count, result in results:
        total += count
        yield result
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


def _weighted_rows(totals: Totals, X: Any, weights: Any, *, find_weights: bool) -> TableRows:
    """With `find_weights`, the column that weighted the fit weights these rows, if they have it."""
    rows, name = rows_to_predict(totals, X, Roles(weights)), totals.weighting.weights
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
