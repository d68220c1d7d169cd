"""The out-of-sample error of least squares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fastreg._api.reading import Reading
from fastreg._design.roles import Roles
from fastreg._estimators.selection.validation import least_squares_errors
from fastreg._format.numbers import format_number, format_share
from fastreg._format.table import Table, plain
from fastreg._passes.inputs import two_arguments
from fastreg._passes.runner import PassOptions


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation:
    """The outcome of `cross_validate`.

    >>> fr.cross_validate([1, 2, 3, 4], [1, 3, 2, 4], folds=[0, 0, 1, 1]).folds["mse"]
    array([9., 9.])
    """

    mse: float
    """The mean squared error of each row's prediction from the other folds."""
    se: float
    """Its standard error, from the spread of the folds."""
    rmse: float
    rsquared: float
    """1 less `mse` over the response's variance. It is NaN if the response is constant."""
    nobs: int
    folds: Table
    """A row per `fold`, with its `nobs`, `mse` and `rmse`."""

    def to_dict(self) -> dict[str, Any]:
        """The members as plain values for strict JSON.

        >>> fr.cross_validate([1, 2, 3, 4], [1, 3, 2, 4], folds=[0, 0, 1, 1]).to_dict()["rmse"]
        3.0
        """
        members = vars(self) | {"folds": self.folds.to_dict()}
        return {name: plain(value) for name, value in members.items()}

    def __repr__(self) -> str:
        return (
            f"<CrossValidation in {len(self.folds):,} folds: RMSE {format_number(self.rmse)}, "
            f"R-squared {format_share(self.rsquared)}; n = {self.nobs:,}>"
        )


def cross_validate(
    X: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    folds: Any = 10,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> CrossValidation:
    """How well `ols` predicts rows that it was not fitted to, from one pass over the data.

    `folds` is a count, or each row's fold as a vector or a column's name. The other options are
    those of `ols`.

    >>> fr.cross_validate("body_mass_g ~ flipper_length_mm", "examples/penguins.csv").nobs
    342
    """
    options = PassOptions.checked(missing, threads, progress)
    X, y = two_arguments(X, y, formula, data)
    roles = Roles.of(weights, freq_weights)
    totals, by_fold = Reading(
        X, y, intercept, roles, 10 if folds is None else folds, options
    ).read()
    assert by_fold
    roots = least_squares_errors(by_fold, options)
    errors = by_fold.errors(roots)
    left, total = errors.means.tolist()
    with np.errstate(over="ignore"):
        table: dict[str, Any] = {
            "fold": by_fold.labels,
            "nobs": [part.count for part in by_fold.parts],
            "mse": roots[:, 0] ** 2,
            "rmse": roots[:, 0],
        }
    return CrossValidation(
        float(errors.mse[0]),
        float(errors.se[0]),
        errors.unit * math.sqrt(left),
        1 - left / total if total else math.nan,
        totals.moments.count,
        Table(table),
    )
