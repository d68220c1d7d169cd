"""A model's errors on further rows."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._design.keys import CONSTANT
from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._format.numbers import format_number
from fastreg._format.table import plain
from fastreg._inference.evaluator import ModelEvaluator, ModelReducer
from fastreg._inference.prediction import warn_undetermined
from fastreg._passes.matching import is_positional, rows_to_diagnose, with_known_levels
from fastreg._passes.rows import TableRows
from fastreg._passes.runner import run
from fastreg._sources.batch import Numbers


@dataclass(frozen=True, repr=False)
class Score:
    """How well a model predicts some rows, on the scale of its response.

    >>> fr.ols([1, 2, 3], [2, 4, 6.5]).score([4, 5], [9, 10]).nobs
    2
    """

    nobs: int
    """The rows that have both a prediction and a response."""
    nobs_dropped: int
    mse: float
    rmse: float
    mae: float
    rsquared: float
    """Against the mean of these rows, so it can be negative. NaN if their response is constant."""

    def to_dict(self) -> dict[str, Any]:
        """The members as plain values for strict JSON.

        >>> fr.ols([1, 2, 3], [2, 4, 6.5]).score([4], [9]).to_dict()["rsquared"] is None
        True
        """
        return {name: plain(value) for name, value in asdict(self).items()}

    def __repr__(self) -> str:
        names = ("mse", "rmse", "mae", "rsquared")
        numbers = ", ".join(f"{name}={format_number(getattr(self, name))}" for name in names)
        return f"Score(nobs={self.nobs}, nobs_dropped={self.nobs_dropped}, {numbers})"


class _Errors(NamedTuple):
    moments: _core.Moments
    """Of the constant, the residual's size and the response."""
    undetermined: int


class _Scoring(ModelReducer[_Errors]):
    keeps_gaps = False
    most_rows = 1 << 20

    def add(self, state: _Errors | None, matrix: Matrix) -> _Errors:
        threads, refuses = self.model.threads(matrix), self.options.refuse_missing
        with self.model.over(matrix._replace(weights=None, counts=None)) as held:
            undetermined, _, residuals = _core.rows.predict_with_residuals(held, threads)
        if refuses and (gaps := np.isnan(residuals)).any():
            raise DataError(
                f"There is no prediction or no response in {matrix.locate(int(gaps.argmax()))}. "
                'Fill in what is missing, or leave such rows out with missing="drop".'
            )
        errors = matrix._replace(
            predictors=[Numbers(np.abs(residuals, out=residuals))],
            cells=(),
            keys=(CONSTANT, *[matrix.keys[matrix.dense_width - 1]] * 2),
        )
        found = _Errors(_core.accumulate(errors, refuses, threads), undetermined)
        return self.merge(state, found) if state else found

    def merge(self, first: _Errors, later: _Errors) -> _Errors:
        return _Errors(first.moments.merged(later.moments), first.undetermined + later.undetermined)


def score(model: ModelEvaluator, X: Any, y: Any, roles: Roles) -> Score:
    totals = model.estimate.totals
    rows, counts = rows_to_diagnose(totals, X, y, roles), totals.weighting.freq_weights
    if isinstance(rows, TableRows):
        is_open = counts and roles.freq_weights is None and not is_positional(X)
        if is_open and counts in rows.source.names(totals.design.required_columns()):
            roles = roles._replace(freq_weights=counts)
        source = with_known_levels(totals, rows.source) if model.is_lenient else rows.source
        rows = TableRows(totals.design, source, roles, levels=totals.levels())
    errors = run(rows, _Scoring(model.options, model))
    warn_undetermined(model, errors.undetermined if errors else 0)
    if not errors or not (moments := errors.moments).count:
        raise DataError("No row has a prediction, a response and a weight above 0 to score.")
    raw, total = moments.cross_products(False).tolist(), moments.cross_products(True)[2, 2].item()
    mse, (low, high) = raw[1][1] / raw[0][0], moments.ranges()[2]
    rsquared = 1 - raw[1][1] / total if low < high and total > 0 else math.nan
    return Score(
        moments.count, moments.dropped, mse, math.sqrt(mse), raw[0][1] / raw[0][0], rsquared
    )
