"""The residual analysis of a fit."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.matrix import Matrix, as_floats
from fastreg._design.roles import Roles
from fastreg._diagnostics.chunk import Chunk
from fastreg._diagnostics.measures import KEPT, Measures
from fastreg._diagnostics.residual_pass import SLICE_ROWS, ResidualPass, measure, solve_auxiliary
from fastreg._errors import DataError
from fastreg._format.table import Table
from fastreg._inference import distributions
from fastreg._inference.covariance import Classical, are_zero
from fastreg._inference.decay import Decayed
from fastreg._inference.estimate import Estimate
from fastreg._inference.evaluator import ModelEvaluator
from fastreg._inference.statistics import Statistics
from fastreg._passes.matching import rows_to_diagnose
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, each, run
from fastreg._passes.totals import Totals
from fastreg._sources.origin import RowIndex

_TOP_ROWS = 100
_MOST_EAGER_ROWS = 1 << 25
"""Up to this many rows in memory (1 GB of measures) are measured at once, as they may change."""


class ResidualTest(NamedTuple):
    """A test of one assumption. All is NaN where the data cannot define it."""

    statistic: float = math.nan
    pvalue: float = math.nan
    df: int = 0
    effect: float = math.nan
    """The size of the departure, which does not grow with the number of rows."""


def fitted_rows(totals: Totals, X: Any, y: Any, weights: Any, freq_weights: Any) -> Rows:
    """The rows that were fitted, with the weights that they had."""
    if X is None:
        raise DataError(
            "A fit holds no rows, so pass those that were fitted: X and y, or the data."
        )
    given = {"weights": weights, "freq_weights": freq_weights}
    for role, name in totals.weighting._asdict().items():
        if given[role] is None and name == "":
            raise DataError(f"The model was fitted with {role}; pass the same {role}= here.")
        given[role] = name if given[role] is None else given[role]
    # A sub-model was fitted to the rows that are complete in all its parent's columns.
    complete_in = totals.design.parent_columns if totals.moments.dropped else ()
    rows = rows_to_diagnose(totals, X, y, Roles(**given, complete_in=complete_in))
    rows.require_rereadable("diagnose")
    return rows


class ResidualAnalysis:
    """The numbers and tables of `Diagnostics`, which adds the verdict."""

    def __init__(self, estimate: Estimate, rows: Rows, options: PassOptions) -> None:
        if isinstance(estimate.covariance, Decayed):
            raise DataError(
                "diagnose needs each row's weight, which decayed sums have forgotten. Use augment "
                "for the residuals."
            )
        self._fit, self._input = Statistics(estimate), rows
        self._model = ModelEvaluator(estimate, options)
        is_eager = rows.count is not None and rows.count <= _MOST_EAGER_ROWS
        self._kept = np.empty((KEPT, rows.count or 0)) if is_eager else None
        index = None if rows.engine else RowIndex()
        found = run(rows, ResidualPass(options, self._model, _TOP_ROWS, self._kept, index))
        count = found.sums.fingerprint.count if found else 0
        if not found or count != self._fit.nobs:
            raise DataError(
                f"The data has {count:,} observations, but the model was fitted to "
                f"{self._fit.nobs:,}. diagnose needs the same rows and weights; for others, "
                "use predict."
            )
        if not found.sums.matches(self._model.solution):
            raise DataError(
                "These are not the rows that were fitted: their residual sum of squares differs, "
                "or their leverages do. diagnose needs the same rows, columns and weights; for "
                "others, use predict."
            )
        self._state, self._index = found, None if index is None else index.joined()

    @cached_property
    def rows(self) -> Table:
        """The residuals and influence measures of each input row; NaN for one that was dropped."""
        if self._kept is not None:
            return Measures(self._kept, self._model, self._index)
        self._input.require_order("Diagnostics.rows")
        kept = np.empty((KEPT, self._state.length))
        for _ in self._chunks(out=kept):
            pass
        return Measures(kept, self._model, self._index)

    def chunks(self) -> Iterator[Chunk]:
        """Read the data again, and yield `rows` piece by piece, in bounded memory.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> [chunk.rows["fitted"].round(6) for chunk in fr.ols(x, y).diagnose(x, y).chunks()]
        [array([2.8, 3.4, 4. , 4.6, 5.2])]
        """
        self._input.require_order("Diagnostics.chunks")
        return self._chunks()

    def _chunks(self, out: Vector | None = None) -> Iterator[Chunk]:
        def measured(matrix: Matrix) -> tuple[_core.rows.ResidualSums, Chunk]:
            if (stop := matrix.start + matrix.rows) > self._state.length:
                raise _changed()
            kept = np.empty((KEPT, matrix.rows)) if out is None else out[:, matrix.start : stop]
            sums, _ = measure(self._model, matrix, list(kept))
            rows = Measures(kept, self._model, self._labels(slice(matrix.start, stop)))
            weights, counts = (
                None if w is None else as_floats(w) for w in (matrix.weights, matrix.counts)
            )
            return sums, Chunk(
                matrix.start, rows, as_floats(matrix.responses[0]), weights, counts, matrix.inputs
            )

        length, total = 0, _core.rows.ResidualSums()
        for sums, chunk in each(self._input, measured, self._model.options, SLICE_ROWS):
            length, total = length + len(chunk.rows), total + sums
            yield chunk
        self._require_same(length, total)

    def _require_same(self, length: int, sums: _core.rows.ResidualSums) -> None:
        before = self._state
        in_order = self._input.engine or np.isclose(sums.steps, before.sums.steps, 1e-10, 0, True)
        if not (length == before.length and in_order and sums.matches(self._model.solution)):
            raise _changed()

    def influential(self, k: int = 10) -> Table:
        """The `k` rows with the largest Cook's distance, after any of leverage 1.

        `row` counts from 0 in the input, and is None for data on a cluster. The table's `index`
        has the labels of a pandas frame's rows.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> first = fr.ols(x, y).diagnose(x, y).influential(1)
        >>> first["row"].tolist(), first["cooks_distance"].round(6).tolist()
        ([0], [1.5])
        """
        if not isinstance(k, numbers.Integral) or k < 0:
            raise DataError(f"k must be a whole number of 0 or more, not {k!r}.")
        if cause := self._model.estimate.lacks_leverages:
            raise DataError(
                f"influential needs each row's exact leverage, which {cause} does not give. Look "
                'at the residuals in rows["standardized"].'
            )
        found = self._state
        if k > len(found.top_rows.rows) == _TOP_ROWS:
            reducer = ResidualPass(self._model.options, self._model, min(k, found.length))
            if not (again := run(self._input, reducer)):
                raise _changed()
            found = again
            self._require_same(found.length, found.sums)
        rows = found.top_rows.rows[:k]
        measures = Measures(found.top_rows.kept[:, :k], self._model).to_dict()
        positions = np.full(len(rows), None) if self._input.engine else rows
        return Table({"row": positions} | measures, index=self._labels(rows))

    def _labels(self, rows: Any) -> Any:
        return None if self._index is None else self._index[rows]

    @property
    def durbin_watson(self) -> float:
        """Near 2 if neighbouring residuals are uncorrelated. NaN for data on a cluster."""
        sums = self._state.sums
        return math.nan if self._input.engine else sums.steps / sums.powers[1]

    @property
    def share_within_2(self) -> float:
        """The share of `standardized` residuals from -2 to 2: about 0.95 if they are normal."""
        return (
            math.nan if self._model.solution.exact else self._state.sums.within_two / self._fit.nobs
        )

    @property
    def largest_rstudent(self) -> float:
        """The largest size of an externally studentised residual."""
        is_defined = not self._model.solution.exact and self._fit.df_resid > 1
        is_defined &= not self._model.estimate.lacks_leverages
        return self._state.sums.largest_deleted if is_defined else math.nan

    @property
    def skew(self) -> float:
        """Of the residuals: 0 if they are symmetric."""
        return self._skew_and_kurtosis[0]

    @property
    def kurtosis(self) -> float:
        """Of the residuals: 3 if they are normal."""
        return self._skew_and_kurtosis[1]

    @property
    def jarque_bera(self) -> ResidualTest:
        """A test of normality. Its `effect` is the root of skew² + (kurtosis - 3)² / 4."""
        effect = math.hypot(self.skew, (self.kurtosis - 3) / 2)
        statistic = self._fit.nobs / 6 * effect * effect
        return ResidualTest(statistic, math.exp(-statistic / 2), 2, effect)

    @cached_property
    def breusch_pagan(self) -> ResidualTest:
        """Koenker's test of equal variance.

        Its `effect` is how much the variance varies with the predictors, relative to its mean.
        """
        if self._state.variance is None:
            return ResidualTest()
        solution = solve_auxiliary(self._model, self._state.variance, True)
        if solution.constant_response or solution.rank == 1:
            return ResidualTest()
        n, df, powers = self._fit.nobs, solution.rank - 1, self._state.sums.powers
        statistic = n * solution.goodness.rsquared
        spread = n * powers[3] / powers[1] / powers[1] - 1
        effect = math.sqrt(max((statistic - df) / n * spread, 0))
        pvalue = float(distributions.special().chdtrc(df, statistic))
        return ResidualTest(statistic, pvalue, df, effect)

    @cached_property
    def reset(self) -> ResidualTest:
        """Ramsey's F test of linearity, on the square and the cube of the fitted value.

        Its `effect` is the share of the residual sum of squares that they explain.
        """
        if self._state.curvature is None or not self._fit.rsquared > 1e-24:
            return ResidualTest()
        solution = solve_auxiliary(self._model, self._state.curvature, self._fit.intercept)
        k = len(self._fit.params)
        [(_, share, fvalue, df)] = Classical(solution).wald([(are_zero((k, k + 1)), ())])
        if math.isnan(fvalue):
            return ResidualTest()
        pvalue = distributions.f_pvalue(fvalue, df, solution.df_residual)
        return ResidualTest(fvalue, pvalue, df, share)

    @property
    def autocorrelation(self) -> ResidualTest:
        """A test, by a normal approximation, of the correlation between neighbouring residuals.

        Its `effect` is the size of that correlation, less what fitting alone could cause.
        """
        r, fit = 1 - self.durbin_watson / 2, self._fit
        if math.isnan(r) or self._model.estimate.totals.weighting.freq_weights is not None:
            return ResidualTest()
        effect = r if r > 0 else max(-r - (fit.nobs - fit.df_resid) / fit.df_resid, 0)
        return ResidualTest(r, math.erfc(effect * math.sqrt(fit.nobs / 2)), 0, effect)

    @property
    def outlier_test(self) -> ResidualTest:
        """Bonferroni's test of `largest_rstudent`.

        Its `effect` is the share of the residual sum of squares that goes with that row.
        """
        t, df = self.largest_rstudent, self._fit.df_resid - 1
        if math.isnan(t):
            return ResidualTest()
        pvalue = min(self._fit.nobs * float(distributions.t_pvalues(t, float(df))), 1)
        return ResidualTest(t, pvalue, df, 1 - df / (df + t * t))

    @cached_property
    def _skew_and_kurtosis(self) -> tuple[float, float]:
        mean, second, third, fourth = (each / self._fit.nobs for each in self._state.sums.powers)
        square = mean * mean  # unlike a product, a power that overflows raises
        variance = second - square
        if not variance > 1e-12 * second:
            return math.nan, math.nan
        return (
            (third - 3 * mean * second + 2 * mean * square) / variance / math.sqrt(variance),
            (fourth - 4 * mean * third + 3 * square * (2 * second - square)) / variance / variance,
        )


def _changed() -> DataError:
    return DataError("The data has changed since diagnose read it. Fit and diagnose it again.")
