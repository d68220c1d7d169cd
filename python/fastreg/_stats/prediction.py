"""Predictions for new rows, and their intervals."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.blocks import parts_of
from fastreg._design.expansion import as_floats
from fastreg._design.matching import rows_to_predict
from fastreg._design.matrix import Key, Matrix
from fastreg._design.rows import Extras, TableRows
from fastreg._errors import DataError, counted, warn_fit
from fastreg._sources.batch import Numbers
from fastreg._sources.origin import RowIndex
from fastreg._stats.model import Model
from fastreg._stats.passes import Pass, require_order
from fastreg._stats.statistics import Statistics, Vector
from fastreg._table import Table
from fastreg._totals import Options

_NO_WEIGHT = "The fit is weighted, so obs_ci needs each new row's weight: pass weights="


def predict(model: Model, X: Any) -> Vector:
    rows, run = rows_to_predict(model.totals.design, X), Pass(model, Options())
    pieces, undetermined = [], 0
    for matrix in _matrices(rows):
        with run.over(rows, matrix) as held:
            count, means = _core.rows.predict(held, run.threads(matrix.rows))
        pieces.append(means)
        undetermined += count
    _warn_undetermined(model, undetermined)
    return _joined(pieces)


def predict_interval(model: Model, X: Any, alpha: float, weights: Any) -> Table:
    index = RowIndex()
    pieces = list(interval_tables(model, X, alpha, weights, index))
    columns = {name: _joined([piece[name] for piece in pieces]) for name in pieces[0]}
    return Table(columns, title=pieces[0].title, index=index.joined())


def interval_tables(
    model: Model, X: Any, alpha: float, weights: Any, index: RowIndex | None = None
) -> Iterator[Table]:
    """A table for each batch, and at least one. `index` gathers the rows' labels."""
    fit, run = Statistics(model), Pass(model, Options())
    critical = fit.t_critical(alpha)
    is_one = isinstance(weights, numbers.Real)
    if is_one and not 0 < weights < math.inf:
        raise DataError(f"weights must be above 0 and finite, not {weights!r}.")
    rows = _weighted_rows(model, X, None if is_one else weights, find_weights=weights is None)
    lacks_weight = fit.weighted and weights is None and rows.extras.weights is None
    title = _NO_WEIGHT if lacks_weight else ""
    given = math.nan if lacks_weight else weights if is_one else 1
    df = model.solution.df_residual
    covariance = model.robust.matrix if model.robust else run.inverse
    scale = math.nan if df == 0 else 1.0 if model.robust else model.solution.ss_residual / df
    ranged = _ranged(model, run.keys[:-1])

    matrix, undetermined = None, 0
    for matrix in _matrices(rows):
        with run.over(rows, matrix._replace(weights=None)) as held:
            count, mean, error, outside = _core.rows.predict_with_errors(
                held, covariance, scale, ranged, run.threads(matrix.rows)
            )
        undetermined += count
        if index:
            index.add(matrix.locate, matrix.rows)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            precision = _weights_of(rows, matrix) if matrix.weights else given
            narrow = critical * error
            wide = critical * np.hypot(error, fit.resid_sd / np.sqrt(precision))
            limits = mean - narrow, mean + narrow, mean - wide, mean + wide
        yield _intervals([mean, error, *limits], outside, title)
    if matrix is None:
        yield _intervals([np.empty(0)] * 6, np.empty(0, bool), title)
    _warn_undetermined(model, undetermined)


def _weighted_rows(model: Model, X: Any, weights: Any, *, find_weights: bool) -> TableRows:
    """With `find_weights`, the column that weighted the fit weights these rows, if they have it."""
    design, name = model.totals.design, model.totals.weighting.weights
    rows = rows_to_predict(design, X, Extras(weights))
    if find_weights and name and name in rows.source.names(design.required_columns(False)):
        return rows_to_predict(design, rows.source, Extras(name))
    return rows


def _intervals(columns: Sequence[Vector], outside: NDArray[np.bool_], title: str) -> Table:
    names = ("mean", "mean_se", "mean_ci_lower", "mean_ci_upper", "obs_ci_lower", "obs_ci_upper")
    return Table(dict(zip(names, columns, strict=True)) | {"extrapolated": outside}, title=title)


def _matrices(rows: TableRows) -> Iterator[Matrix]:
    require_order(rows, "Prediction")
    for batch, matrix in rows.with_batches():
        if matrix.dense or matrix.cells:
            yield matrix
        else:  # the core counts the rows of a column
            yield matrix._replace(dense=[Numbers(np.broadcast_to(0.0, batch.rows))])


def _weights_of(rows: TableRows, matrix: Matrix) -> Vector:
    assert matrix.weights is not None
    weights = as_floats(matrix.weights)
    for problem, wrong in (("negative", weights < 0), ("infinite", np.isinf(weights))):
        if wrong.any():
            raise rows.refusal(_core.BadValue(problem, -1, int(wrong.argmax())), matrix)
    return weights


def _ranged(model: Model, keys: Sequence[Key | None]) -> list[bool]:
    """Which columns tell of extrapolation: a product or a power does not, if its parts do."""
    design = model.totals.design
    numeric = {
        part.key: part.expression
        for term in design.terms
        for variable in term
        for part in parts_of(variable, design.kinds)
        if not part.is_factor
    }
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


def _warn_undetermined(model: Model, count: int) -> None:
    if count:
        warn_fit(
            f"The prediction is NaN for {counted(count, 'row')} that the fit cannot determine: "
            f"there, {' or '.join(model.aliased[:5])} no longer follows from the other columns as "
            "it did in the fitted data. To predict anyway, fit without the redundant columns."
        )
