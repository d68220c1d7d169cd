"""Covariances that hold under unequal variances, clusters or serial correlation."""

from __future__ import annotations

import math
import numbers
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector, frozen
from fastreg._errors import DataError, counted, some_of
from fastreg._inference.clusters import ByCluster, ClusterScores
from fastreg._inference.covariance import Covariance, are_zero
from fastreg._inference.estimate import Estimate
from fastreg._inference.evaluator import ModelEvaluator
from fastreg._inference.meats import ByRow, ByWindow, RowMeat
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, Together, run
from fastreg._sources.flow import limited_threads

LEVERAGE_POWERS = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}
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
    repair: Sequence[float] = ()
    """See `_core.rows.sandwich`."""


class Packed(Covariance):
    """Any covariance that the core holds whole."""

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

    def standard_errors(self) -> Vector:
        return self._errors

    def matrix(self) -> Vector:
        return _core.rows.covariance_of_params(self.solution, self._packed)

    def packed(self, threads: int) -> Vector:
        return self._packed

    def stored(self) -> tuple[dict[str, Any], Vector]:
        plain = {"cov_type": self.cov_type, "size": self.size, "remarks": list(self.remarks)}
        return plain, self._packed.ravel()


class Sandwich(Packed):
    """One whose meat comes from a second pass over the rows."""

    @staticmethod
    @abstractmethod
    def reducer(model: ModelEvaluator, cov_type: str, lags: int) -> Reducer[Any]: ...

    @staticmethod
    @abstractmethod
    def meat(model: ModelEvaluator, found: Any, cov_type: str, lags: int) -> Meat:
        """From what that reducer has `found`."""

    def why_singular(self, slopes: int) -> str:
        return ""


class Heteroskedastic(Sandwich):
    @property
    def label(self) -> str:
        return f"heteroskedasticity-robust ({self.cov_type})"

    @staticmethod
    def reducer(model: ModelEvaluator, cov_type: str, lags: int) -> ByRow:
        return ByRow(model.options, model, LEVERAGE_POWERS[cov_type])

    @staticmethod
    def meat(model: ModelEvaluator, found: RowMeat, cov_type: str, lags: int) -> Meat:
        scale = found.fingerprint.count / max(model.solution.df_residual, 1)
        meat = Meat(found.fingerprint, found.products, scale if cov_type == "HC1" else 1)
        if not found.pinned_rows or model.solution.exact:
            return meat
        shares = _core.rows.variance_shares(model.solution, found.pinned, model.threads())
        if not (shares > _NOTABLE_SHARE).any():  # as for singletons that were kept
            return meat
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
    def reducer(model: ModelEvaluator, cov_type: str, lags: int) -> ByCluster:
        return ByCluster(model.options, model)

    @staticmethod
    def meat(model: ModelEvaluator, found: ClusterScores, cov_type: str, lags: int) -> Meat:
        """Cameron, Gelbach and Miller's sum over the sets of ways, with fixest's factor."""
        threads = model.options.threads_for(len(found.grouping), len(model.keys))
        fingerprint, ways, meats, sizes = found.meats(threads)
        signed = (meat if count % 2 else -meat for count, meat in zip(ways, meats, strict=True))
        products, size, solution = reduce(_core.rows.add, signed), min(sizes), model.solution
        if size < 2 and fingerprint.matches(solution):
            raise DataError("Clustered errors need at least 2 clusters, but all rows are in one.")
        count, df, remarks = fingerprint.count, solution.df_residual, []
        if absorbed := model.estimate.totals.absorbed:
            nested = {f for f, _ in found.owners}
            levels = (n - 1 for f, n in enumerate(absorbed.counts) if f not in nested)
            df = max(count - solution.rank - 1 - sum(levels), 0) or df
        repair = _repair(model, products) if len(ways) > 1 else ()
        if len(ways) > 1:
            each = (n for way, n in zip(ways, sizes, strict=True) if way == 1)
            names = (name.removeprefix("cluster ") for name in found.grouping.names)
            listed = (f"{name} ({n:,})" for name, n in zip(names, each, strict=True))
            remarks.append(f"The clusters are by {' and '.join(listed)}; the fewest count.")
        if repair:
            remarks.append(
                "The covariance of several ways was not positive, so its negative part was "
                "dropped. That makes standard errors larger, and does not depend on units."
            )
        scale = size / max(size - 1, 1) * (count - 1) / max(df, 1)
        return Meat(fingerprint, products, scale, size, tuple(remarks), repair)

    def why_singular(self, slopes: int) -> str:
        return f": {self.size:,} clusters cannot test {slopes:,} slopes" * (self.df < slopes)


class NeweyWest(Sandwich):
    allows_correlation = True

    @property
    def label(self) -> str:
        return f"Newey-West (HAC, {counted(self.size, 'lag')})"

    @staticmethod
    def reducer(model: ModelEvaluator, cov_type: str, lags: int) -> ByWindow:
        return ByWindow(model.options, model, lags)

    @staticmethod
    def meat(
        model: ModelEvaluator, found: _core.rows.MovingScores, cov_type: str, lags: int
    ) -> Meat:
        return Meat(*found.finish(), 1 / (lags + 1), lags)


SANDWICHES: dict[str, type[Sandwich]] = {
    **dict.fromkeys(LEVERAGE_POWERS, Heteroskedastic),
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
    bars = rows.design.bars
    if LEVERAGE_POWERS.get(cov_type) and (bars.endogenous or len(bars.effects) > 1):
        raise DataError(
            f'cov_type="{cov_type}" needs each row\'s exact leverage, which '
            f"{'two-stage least squares' if bars.endogenous else 'more than one fixed effect'} "
            'does not give. Use "HC1", or cluster=.'
        )
    rows.require_rereadable(f'cov_type="{cov_type}"')


def with_sandwich(
    estimate: Estimate,
    stages: Sequence[Estimate],
    rows: Rows,
    options: PassOptions,
    cov_type: str,
    maxlags: int | None,
) -> Estimate:
    """The estimate with a robust covariance, from one more pass that its first stages share."""
    firsts, lags = [ModelEvaluator(stage, options) for stage in stages], int(maxlags or 0)
    models = [ModelEvaluator(estimate, options, firsts), *firsts]
    reducers = [SANDWICHES[cov_type].reducer(model, cov_type, lags) for model in models]
    states = run(rows, Together(options, reducers)) or [None] * len(models)
    estimate, *stages = (
        _sandwiched(model, found, cov_type, lags)
        for model, found in zip(models, states, strict=True)
    )
    if not (instrumented := estimate.instrumented):
        return estimate
    tests = (
        each.covariance.wald([(are_zero(each.layout.terms[0].positions), ())])[0] for each in stages
    )
    pairs = zip(instrumented.stages, tests, strict=True)
    robust = tuple(row._replace(robust_fvalue=test.fvalue) for row, test in pairs)
    return estimate._replace(instrumented=instrumented._replace(stages=robust))


def _sandwiched(model: ModelEvaluator, found: Any, cov_type: str, lags: int) -> Estimate:
    estimate, solution, kind = model.estimate, model.solution, SANDWICHES[cov_type]
    meat = found and kind.meat(model, found, cov_type, lags)
    if not (meat and meat.fingerprint.matches(solution)):
        raise DataError(
            f'cov_type="{cov_type}" reads the data twice, and the second read gave other rows '
            f"({meat.fingerprint.count if meat else 0:,} observations, after "
            f"{estimate.totals.moments.count:,}). Pass data that stays the same."
        )
    scale = 0 if solution.exact else meat.scale
    packed = _core.rows.sandwich(solution, meat.products, scale, model.threads(), meat.repair)
    made = partial(kind, solution, cov_type, packed, meat.size)
    with limited_threads(model.options.threads):
        remarks = [] if solution.exact else _why_undefined(estimate, made(()))
    return estimate._replace(covariance=made((*meat.remarks, *remarks)))


def _repair(model: ModelEvaluator, products: Vector) -> list[float]:
    """What raises the whitened meat's negative eigenvalues to 0; nothing if it has none."""
    whitened = _core.rows.whitened(model.solution, products, model.threads())
    values, vectors = np.linalg.eigh(np.nan_to_num(whitened, posinf=0, neginf=0))
    if not (is_negative := values < -1e-12 * np.abs(values).max()).any():
        return []
    roots = vectors[:, is_negative] * np.sqrt(-values[is_negative])
    return list((roots @ roots.T).ravel().tolist())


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
