"""Covariances that hold under unequal variances, clusters or serial correlation."""

from __future__ import annotations

import math
import numbers
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector, frozen
from fastreg._errors import DataError, counted, some_of
from fastreg._inference.covariance import Covariance
from fastreg._inference.estimate import Estimate
from fastreg._inference.evaluator import ModelEvaluator
from fastreg._inference.meats import ByCluster, ByRow, ByWindow
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, run
from fastreg._sources.flow import limited_threads

_LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
_MOST_LAGS = 10**9
_NOTABLE_SHARE = 1e-9
"""Of a coefficient's classical variance: above it, the coefficient rests on a row."""


class Meat(NamedTuple):
    """What a second pass found."""

    fingerprint: _core.rows.Fingerprint
    products: Vector
    scale: float
    size: int = 0
    remarks: tuple[str, ...] = ()


class Sandwich(Covariance):
    is_robust = True
    least_size = 0

    def __init__(
        self,
        solution: _core.Solution,
        cov_type: str,
        packed: Vector,
        size: int,
        remarks: Sequence[str],
    ) -> None:
        """`size` is the number of clusters, or of lags."""
        self.solution, self.cov_type, self.size, self.remarks = solution, cov_type, size, remarks
        self._packed: Vector = frozen(packed)
        self._errors = frozen(_core.rows.standard_errors(solution, packed))
        used = f"Standard errors, t and F tests and intervals for the mean are {self.label}."
        self.notes = (used, *remarks)

    @staticmethod
    @abstractmethod
    def meat(model: ModelEvaluator, rows: Rows, cov_type: str, lags: int) -> Meat | None:
        """None if there were no rows."""

    def standard_errors(self) -> Vector:
        return self._errors

    def matrix(self) -> Vector:
        return _core.rows.covariance_of_params(self.solution, self._packed)

    def packed(self, threads: int) -> Vector:
        return self._packed

    def stored(self) -> tuple[dict[str, Any], Vector]:
        plain = {"cov_type": self.cov_type, "size": self.size, "remarks": list(self.remarks)}
        return plain, self._packed.ravel()

    def why_singular(self, slopes: int) -> str:
        return ""


class Heteroskedastic(Sandwich):
    @property
    def label(self) -> str:
        return f"heteroskedasticity-robust ({self.cov_type})"

    @staticmethod
    def meat(model: ModelEvaluator, rows: Rows, cov_type: str, lags: int) -> Meat | None:
        if not (found := run(rows, ByRow(model.options, model, _LEVERAGE_POWERS[cov_type]))):
            return None
        scale = found.fingerprint.count / max(model.solution.df_residual, 1)
        meat = Meat(found.fingerprint, found.products, scale if cov_type == "HC1" else 1)
        if not found.pinned_rows or model.solution.exact:
            return meat
        shares = _core.rows.variance_shares(model.solution, found.pinned, model.threads())
        remark = (
            f"{counted(found.pinned_rows, 'row')} of leverage 1 added nothing to {cov_type}, so "
            "the standard errors of what rests on such a row are too small: "
            f"{_named(model.estimate, shares > _NOTABLE_SHARE)}."
        )
        return meat._replace(remarks=(remark,))


class Clustered(Sandwich):
    allows_correlation = True
    least_size = 2

    @property
    def label(self) -> str:
        return f"cluster-robust (CR1, {counted(self.size, 'cluster')})"

    @property
    def df(self) -> int:
        return self.size - 1

    @staticmethod
    def meat(model: ModelEvaluator, rows: Rows, cov_type: str, lags: int) -> Meat | None:
        if not (scores := run(rows, ByCluster(model.options, model))):
            return None
        fingerprint, products, size = scores.finish()
        if size < 2 and fingerprint.matches(model.solution):
            raise DataError("Clustered errors need at least 2 clusters, but all rows are in one.")
        scale = (
            size / max(size - 1, 1) * (fingerprint.count - 1) / max(model.solution.df_residual, 1)
        )
        return Meat(fingerprint, products, scale, size)

    def why_singular(self, slopes: int) -> str:
        return f": {self.size:,} clusters cannot test {slopes:,} slopes" * (self.df < slopes)


class NeweyWest(Sandwich):
    allows_correlation = True

    @property
    def label(self) -> str:
        return f"Newey-West (HAC, {counted(self.size, 'lag')})"

    @staticmethod
    def meat(model: ModelEvaluator, rows: Rows, cov_type: str, lags: int) -> Meat | None:
        scores = run(rows, ByWindow(model.options, model, lags))
        return Meat(*scores.finish(), 1 / (lags + 1), lags) if scores else None


SANDWICHES: dict[str, type[Sandwich]] = {
    **dict.fromkeys(_LEVERAGE_POWERS, Heteroskedastic),
    "cluster": Clustered,
    "HAC": NeweyWest,
}


def check_sandwich(rows: Rows, cov_type: str, maxlags: int | None) -> None:
    """Refuse, before any row is read, options that do not go together or with these rows."""
    if not isinstance(cov_type, str) or cov_type not in ("nonrobust", *SANDWICHES):
        raise DataError(
            f"cov_type must be one of nonrobust, {', '.join(SANDWICHES)}, not {cov_type!r}."
        )
    for option, is_given, owner, meaning in (
        ("cluster", bool(rows.roles.clusters), "cluster", "each row's group, or a column's name"),
        ("maxlags", maxlags is not None, "HAC", "how many rows apart errors may be correlated"),
    ):
        if is_given and cov_type != owner:
            raise DataError(f'{option}= needs cov_type="{owner}", not "{cov_type}".')
        if cov_type == owner and not is_given:
            raise DataError(f'cov_type="{owner}" needs {option}=: {meaning}.')
    if maxlags is not None:
        is_whole = isinstance(maxlags, numbers.Integral) and not isinstance(maxlags, bool)
        if not (is_whole and 0 <= maxlags <= _MOST_LAGS):
            raise DataError(
                f"maxlags must be a whole number from 0 to {_MOST_LAGS:,}, not {maxlags!r}."
            )
        rows.require_order('cov_type="HAC"')
    rows.require_rereadable(f'cov_type="{cov_type}"')


def with_sandwich(
    estimate: Estimate, rows: Rows, options: PassOptions, cov_type: str, maxlags: int | None
) -> Estimate:
    """The estimate with a robust covariance, from a second pass over its rows."""
    model, solution, kind = (
        ModelEvaluator(estimate, options),
        estimate.solution,
        SANDWICHES[cov_type],
    )
    meat = kind.meat(model, rows.with_design(estimate.totals.design), cov_type, int(maxlags or 0))
    if not (meat and meat.fingerprint.matches(solution)):
        raise DataError(
            f'cov_type="{cov_type}" reads the data twice, and the second read gave other rows '
            f"({meat.fingerprint.count if meat else 0:,} observations, after "
            f"{estimate.totals.moments.count:,}). Pass data that stays the same."
        )
    scale = 0 if solution.exact else meat.scale
    packed = _core.rows.sandwich(solution, meat.products, scale, model.threads())
    made = partial(kind, solution, cov_type, packed, meat.size)
    with limited_threads(options.threads):
        remarks = [] if solution.exact else _why_undefined(estimate, made(()))
    return estimate._replace(covariance=made((*meat.remarks, *remarks)))


def _why_undefined(estimate: Estimate, sandwich: Sandwich) -> list[str]:
    found = []
    if (vanishing := sandwich.standard_errors() == 0).any():
        found.append(
            f"The robust variance is 0 for {_named(estimate, vanishing)}, so there is no t test: "
            "the scores that it comes from cancel, as they do where a level has a single row or "
            "cluster."
        )
    slopes = estimate.solution.rank - estimate.layout.intercept
    if slopes and math.isnan(sandwich.overall_fvalue(estimate.layout.slopes)):
        cause = sandwich.why_singular(slopes)
        found.append(f"F is undefined, since the robust covariance is singular{cause}.")
    return found


def _named(estimate: Estimate, chosen: Any) -> str:
    return some_of([estimate.layout.names[j] for j in np.flatnonzero(chosen)])
