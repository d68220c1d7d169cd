"""Covariances that hold under unequal variances, clusters or serial correlation."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._cached import cached_property
from fastreg._design.rows import Rows
from fastreg._errors import DataError, counted, some_of
from fastreg._stats.meats import cluster_meat, moving_meat, row_meat
from fastreg._stats.model import Model, solve
from fastreg._stats.passes import Pass, require_order, require_rereadable
from fastreg._stats.statistics import Vector, frozen
from fastreg._totals import Options, require_rows, sum_rows

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
COV_TYPES = ("nonrobust", *_LEVERAGE_POWERS, "cluster", "HAC")
_MOST_LAGS = 10**9
_NOTABLE_SHARE = 1e-9
"""Of a coefficient's classical variance: above it, the coefficient rests on a row."""


@dataclass(frozen=True, eq=False)
class Robust:
    """A sandwich covariance of a solution's coefficients."""

    solution: _core.Solution
    cov_type: str
    matrix: Vector
    """Unrounded, and in the solution's frame."""
    size: int = 0
    """The number of clusters, or of lags."""
    remarks: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        if self.cov_type == "cluster":
            return f"cluster-robust (CR1, {counted(self.size, 'cluster')})"
        if self.cov_type == "HAC":
            return f"Newey-West (HAC, {counted(self.size, 'lag')})"
        return f"heteroskedasticity-robust ({self.cov_type})"

    @property
    def df(self) -> int:
        return self.size - 1 if self.cov_type == "cluster" else self.solution.df_residual

    @property
    def notes(self) -> list[str]:
        used = f"Standard errors, t and F tests and intervals for the mean are {self.label}."
        return [used, *self.remarks]

    @cached_property
    def standard_errors(self) -> Vector:
        scaled, exponents = _core.rows.of_coefficients(self.solution, self.matrix)
        classical = self.solution.standard_errors
        with np.errstate(over="ignore"):
            errors = np.ldexp(np.sqrt(np.maximum(scaled.diagonal(), 0)), exponents)
        errors[errors < classical * math.sqrt(_core.rows.NEGLIGIBLE_VARIANCE)] = 0
        return frozen(np.where(np.isnan(classical), np.nan, errors))

    def covariance(self) -> Vector:
        scaled, exponents = _core.rows.of_coefficients(self.solution, self.matrix)
        positive = self.standard_errors > 0
        with np.errstate(over="ignore"):
            covariance = np.ldexp(scaled, exponents + exponents[:, None])
        return np.where(positive & positive[:, None], covariance, 0.0)

    def fvalue(self, positions: Sequence[int]) -> float:
        """The Wald F that these coefficients are 0; NaN if their covariance is singular."""
        threads = Options().threads_for(len(positions), len(positions))
        [(_, wald, df)] = _core.rows.wald_tests(
            self.solution, self.matrix, [(positions, ())], False, threads
        )
        return wald / df if df else math.nan

    def to_state(self) -> tuple[dict[str, Any], Vector]:
        """Plain values for JSON, and a flat array."""
        plain = {"cov_type": self.cov_type, "size": self.size, "remarks": list(self.remarks)}
        return plain, self.matrix.ravel()

    @classmethod
    def from_state(cls, solution: _core.Solution, plain: Any, values: Vector) -> Robust:
        """The inverse of `to_state`, for values that may be damaged."""
        match plain:
            case {"cov_type": str(cov_type), "size": int(size), "remarks": list(remarks)} if (
                cov_type in COV_TYPES[1:]
                and 2 * (cov_type == "cluster") <= size < 2**63
                and all(isinstance(remark, str) for remark in remarks)
                and np.isfinite(values).all()
            ):
                try:
                    matrix = frozen(np.array(values, dtype=np.float64).reshape(2, -1))
                    _core.rows.of_coefficients(solution, matrix)
                except ValueError:
                    raise DataError("The stored robust covariance has the wrong size.") from None
                return cls(solution, cov_type, matrix, size, tuple(remarks))
        raise DataError("The stored robust covariance is damaged.")


def solve_robust(rows: Rows, options: Options, cov_type: str, maxlags: int | None) -> Model:
    """Fit in one pass, and gather the scores in a second."""
    _check_options(rows, cov_type, maxlags)
    model = solve(require_rows(sum_rows(rows, options)), options)
    run, solution = Pass(model, options), model.solution
    n, df = model.totals.moments.count, max(solution.df_residual, 1)
    size, remarks = 0, []
    if cov_type == "cluster":
        tally, meat, size = cluster_meat(run, rows)
        scale = size / max(size - 1, 1) * (n - 1) / df
    elif maxlags is not None:
        size = int(maxlags)
        (tally, meat), scale = moving_meat(run, rows, size), 1 / (size + 1)
    else:
        tally, meat, pinned_rows, pinned = row_meat(run, rows, _LEVERAGE_POWERS[cov_type])
        scale = n / df if cov_type == "HC1" else 1
        if pinned_rows and not solution.exact:
            remarks.append(_rests_on_pinned(run, cov_type, pinned_rows, pinned))
    if not tally.matches(solution):
        raise DataError(
            f'cov_type="{cov_type}" reads the data twice, and the second read gave other rows '
            f"({tally.count:,} observations, after {n:,}). Pass data that stays the same."
        )
    if cov_type == "cluster" and size < 2:
        raise DataError("Clustered errors need at least 2 clusters, but all rows are in one.")
    matrix = _core.rows.sandwich(solution, meat, 0 if solution.exact else scale, run.threads())
    robust = Robust(solution, cov_type, frozen(matrix), size)
    remarks += _why_undefined(model, robust)
    return model._replace(robust=replace(robust, remarks=tuple(remarks)))


def _check_options(rows: Rows, cov_type: str, maxlags: int | None) -> None:
    if not isinstance(cov_type, str) or cov_type not in COV_TYPES:
        raise DataError(f"cov_type must be one of {', '.join(COV_TYPES)}, not {cov_type!r}.")
    for option, is_given, owner, meaning in (
        ("cluster", bool(rows.extras.groups), "cluster", "each row's group, or a column's name"),
        ("maxlags", maxlags is not None, "HAC", "how many rows apart errors may be correlated"),
    ):
        if is_given and cov_type != owner:
            raise DataError(f'{option}= needs cov_type="{owner}", not "{cov_type}".')
        if cov_type == owner and not is_given:
            raise DataError(f'cov_type="{owner}" needs {option}=: {meaning}.')
    if cov_type == "HAC":
        is_whole = isinstance(maxlags, numbers.Integral) and not isinstance(maxlags, bool)
        if not (is_whole and 0 <= (maxlags or 0) <= _MOST_LAGS):
            raise DataError(
                f"maxlags must be a whole number from 0 to {_MOST_LAGS:,}, not {maxlags!r}."
            )
        require_order(rows, 'cov_type="HAC"')
    require_rereadable(rows, f'cov_type="{cov_type}"')


def _rests_on_pinned(run: Pass, cov_type: str, count: int, pinned: Vector) -> str:
    solution = run.model.solution
    part, whole = (
        _core.rows.of_coefficients(solution, covariance)[0].diagonal()
        for covariance in (_core.rows.sandwich(solution, pinned, 1, run.threads()), run.inverse)
    )
    return (
        f"{counted(count, 'row')} of leverage 1 added nothing to {cov_type}, so the standard "
        f"errors of what rests on such a row are too small: "
        f"{_named(run.model, part > _NOTABLE_SHARE * whole)}."
    )


def _why_undefined(model: Model, robust: Robust) -> list[str]:
    if model.solution.exact:
        return []
    found = []
    if (vanishing := robust.standard_errors == 0).any():
        found.append(
            f"The robust variance is 0 for {_named(model, vanishing)}, so there is no t test: "
            "the scores that it comes from cancel, as they do where a level has a single row or "
            "cluster."
        )
    slopes = model.solution.rank - model.layout.intercept
    if slopes and math.isnan(robust.fvalue(range(model.layout.intercept, len(model.layout.names)))):
        too_few = robust.cov_type == "cluster" and robust.df < slopes
        cause = f": {robust.size:,} clusters cannot test {slopes:,} slopes" if too_few else ""
        found.append(f"F is undefined, since the robust covariance is singular{cause}.")
    return found


def _named(model: Model, chosen: Any) -> str:
    return some_of([model.layout.names[j] for j in np.flatnonzero(chosen)])
