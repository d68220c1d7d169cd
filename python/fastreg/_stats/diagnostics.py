"""The residual analysis of a fit."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._cached import cached_property
from fastreg._design.expansion import as_floats
from fastreg._design.indexed import IndexedRows
from fastreg._design.matching import rows_to_diagnose
from fastreg._design.rows import Extras, Rows
from fastreg._errors import DataError
from fastreg._sources.batch import Column
from fastreg._sources.columns import require_numbers, slice_column, unknown_column
from fastreg._sources.origin import is_positions, row_name
from fastreg._stats import distributions
from fastreg._stats.measures import KEPT, Measures
from fastreg._stats.passes import Pass, require_order, require_rereadable, slices
from fastreg._stats.statistics import Vector
from fastreg._stats.survey import measure, survey
from fastreg._table import Table
from fastreg._totals import Options

if TYPE_CHECKING:
    from fastreg._display.document import Summary
    from fastreg._stats.fit import Fit

_KEPT_LEADERS = 100
_MOST_EAGER_ROWS = 1 << 25
"""Up to here (1 GB of measures), rows in memory get theirs at once, before the input can change."""


class ResidualTest(NamedTuple):
    """A test of one assumption. All is NaN where the data cannot define it."""

    statistic: float = math.nan
    pvalue: float = math.nan
    df: int = 0
    effect: float = math.nan
    """The size of the departure, which does not grow with the number of rows."""


class Chunk(NamedTuple):
    """Consecutive rows of the input, with their part of `Diagnostics.rows`."""

    start: int
    rows: Table
    observed: Vector
    """The response, as the formula transforms it."""
    weights: Vector | None
    freq_weights: Vector | None
    columns: Mapping[str, Column]
    """Those of the input that the model uses."""

    def observations(self) -> Vector:
        """How many each row stands for: 0 if the fit left it out.

        >>> data = {"x": [1, 2, 3, None], "y": [2, 4, 5, 4], "n": [1, 3, 1, 1]}
        >>> next(fr.ols("y ~ x", data, freq_weights="n").diagnose(data).chunks()).observations()
        array([1., 3., 1., 0.])
        """
        is_used = ~np.isnan(self.rows["resid"])
        if self.weights is not None:
            is_used &= self.weights > 0
        return np.where(is_used, 1.0 if self.freq_weights is None else self.freq_weights, 0.0)

    def values(self, name: str) -> Vector:
        """A numeric column of the input, with NaN for a missing value and dates as days.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> next(fr.ols(x, y).diagnose(x, y).chunks()).values("x1")
        array([1., 2., 3., 4., 5.])
        """
        if name not in self.columns:
            raise unknown_column(name, self.columns, "The model")
        return as_floats(require_numbers(self.columns[name], f"Column {name!r}"))


def diagnose(fit: Fit, X: Any, y: Any, *, weights: Any, freq_weights: Any) -> Diagnostics:
    if X is None:
        raise DataError(
            "A fit holds no rows, so pass those that were fitted: X and y, or the data."
        )
    totals = fit._model.totals
    given = {"weights": weights, "freq_weights": freq_weights}
    for role, name in totals.weighting._asdict().items():
        if given[role] is None and name == "":
            raise DataError(f"The model was fitted with {role}; pass the same {role}= here.")
        given[role] = name if given[role] is None else given[role]
    # A sub-model was fitted to the rows that are complete in all its parent's columns.
    complete_in = totals.design.parent_columns if totals.moments.dropped else ()
    rows = rows_to_diagnose(totals.design, X, y, Extras(**given, complete_in=complete_in))
    require_rereadable(rows, "diagnose")
    return Diagnostics(fit, rows)


class Diagnostics:
    """The residuals of a fit, tests of its assumptions, and a verdict. See `Fit.diagnose`.

    After a weighted fit, all but `fitted` and `resid` are of the residuals times the root of
    their weights.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> d = fr.ols(x, y).diagnose(x, y)
    >>> d.rows["resid"]
    array([-0.8,  0.6,  1. , -0.6, -0.2])
    >>> round(d.durbin_watson, 3)
    2.017
    """

    def __init__(self, fit: Fit, rows: Rows) -> None:
        self.fit = fit
        self._input, self._pass = rows, Pass(fit._model, Options())
        is_eager = rows.count is not None and rows.count <= _MOST_EAGER_ROWS
        self._kept = np.empty((KEPT, rows.count or 0)) if is_eager else None
        indexed = IndexedRows(rows)
        self._survey = survey(
            self._pass, rows if rows.engine else indexed, _KEPT_LEADERS, self._kept
        )
        self._index = indexed.index.joined()
        if (count := self._survey.sums.tally.count) != fit.nobs:
            raise DataError(
                f"The data has {count:,} observations, but the model was fitted to "
                f"{fit.nobs:,}. diagnose needs the same rows and weights; for others, use predict."
            )
        if not self._survey.sums.matches(self._solution):
            raise DataError(
                "These are not the rows that were fitted: their residual sum of squares differs, "
                "or their leverages do. diagnose needs the same rows, columns and weights; for "
                "others, use predict."
            )

    @cached_property
    def rows(self) -> Table:
        """The residuals and influence measures of each input row; NaN for one that was dropped."""
        if self._kept is not None:
            return Measures(self._kept, self._solution, self._index)
        require_order(self._input, "Diagnostics.rows")
        kept = np.empty((KEPT, self._survey.length))
        for _ in self._chunks(lambda start, stop: kept[:, start:stop]):
            pass
        return Measures(kept, self._solution, self._index)

    def chunks(self) -> Iterator[Chunk]:
        """Read the data again, and yield `rows` piece by piece, in bounded memory.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> [chunk.rows["fitted"].round(6) for chunk in fr.ols(x, y).diagnose(x, y).chunks()]
        [array([2.8, 3.4, 4. , 4.6, 5.2])]
        """
        require_order(self._input, "Diagnostics.chunks")
        return self._chunks(lambda start, stop: np.empty((KEPT, stop - start)))

    def _chunks(self, room: Callable[[int, int], Vector]) -> Iterator[Chunk]:
        start, total = 0, _core.rows.ResidualSums()
        for batch, whole in self._input.with_batches():
            for span, matrix in slices(whole):
                if (stop := start + matrix.rows) > self._survey.length:
                    raise _changed()
                kept = room(start, stop)
                total += measure(self._pass, self._input, matrix, list(kept))[0]
                yield Chunk(
                    start,
                    Measures(kept, self._solution, self._labels(slice(start, stop))),
                    as_floats(matrix.dense[-1]),
                    None if matrix.weights is None else as_floats(matrix.weights),
                    None if matrix.counts is None else as_floats(matrix.counts),
                    {n: slice_column(c, span.start, span.stop) for n, c in batch.columns.items()},
                )
                start = stop
        self._require_same(start, total)

    def _require_same(self, length: int, sums: _core.rows.ResidualSums) -> None:
        before = self._survey
        in_order = self._input.engine or np.isclose(sums.steps, before.sums.steps, 1e-10, 0, True)
        if not (length == before.length and in_order and sums.matches(self._solution)):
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
        found = self._survey
        if k > len(found.leaders.rows) == _KEPT_LEADERS:
            found = survey(self._pass, self._input, min(k, found.length))
            self._require_same(found.length, found.sums)
        rows = found.leaders.rows[:k]
        measures = Measures(found.leaders.kept[:, :k], self._solution).to_dict()
        positions = np.full(len(rows), None) if self._input.engine else rows
        return Table({"row": positions} | measures, index=self._labels(rows))

    def _labels(self, rows: Any) -> Any:
        return None if self._index is None else self._index[rows]

    def _row_name(self, position: int) -> str:
        """What follows "row" in a sentence."""
        if is_positions(self._index):
            return str(position)
        return row_name(self._index[position], position, self._index.is_unique)

    @property
    def durbin_watson(self) -> float:
        """Near 2 if neighbouring residuals are uncorrelated. NaN for data on a cluster."""
        sums = self._survey.sums
        return math.nan if self._input.engine else sums.steps / sums.powers[1]

    @property
    def share_within_2(self) -> float:
        """The share of `standardized` residuals from -2 to 2: about 0.95 if they are normal."""
        return math.nan if self._solution.exact else self._survey.sums.within_two / self.fit.nobs

    @property
    def largest_rstudent(self) -> float:
        """The largest size of an externally studentised residual."""
        is_defined = not self._solution.exact and self.fit.df_resid > 1
        return self._survey.sums.largest_deleted if is_defined else math.nan

    @property
    def skew(self) -> float:
        """Of the residuals: 0 if they are symmetric."""
        return self._shape[0]

    @property
    def kurtosis(self) -> float:
        """Of the residuals: 3 if they are normal."""
        return self._shape[1]

    @property
    def jarque_bera(self) -> ResidualTest:
        """A test of normality. Its `effect` is the root of skew² + (kurtosis - 3)² / 4."""
        effect = math.hypot(self.skew, (self.kurtosis - 3) / 2)
        statistic = self.fit.nobs / 6 * effect * effect
        return ResidualTest(statistic, math.exp(-statistic / 2), 2, effect)

    @cached_property
    def breusch_pagan(self) -> ResidualTest:
        """Koenker's test of equal variance.

        Its `effect` is how much the variance varies with the predictors, relative to its mean.
        """
        if self._survey.variance is None:
            return ResidualTest()
        solution = self._survey.variance.solve(True, self._pass.threads())
        if solution.constant_response or solution.rank == 1:
            return ResidualTest()
        n, df, powers = self.fit.nobs, solution.rank - 1, self._survey.sums.powers
        statistic = n * solution.ss_regression / (solution.ss_regression + solution.ss_residual)
        spread = n * powers[3] / powers[1] / powers[1] - 1
        effect = math.sqrt(max((statistic - df) / n * spread, 0))
        pvalue = float(distributions.special().chdtrc(df, statistic))
        return ResidualTest(statistic, pvalue, df, effect)

    @cached_property
    def reset(self) -> ResidualTest:
        """Ramsey's F test of linearity, on the square and the cube of the fitted value.

        Its `effect` is the share of the residual sum of squares that they explain.
        """
        if self._survey.curvature is None or not self.fit.rsquared > 1e-24:
            return ResidualTest()
        threads, k = self._pass.threads(), len(self.fit.params)
        solution = self._survey.curvature.solve(self.fit.intercept, threads)
        [(gain, _, df)] = _core.rows.wald_tests(solution, None, [((k, k + 1), ())], False, threads)
        left, df_left = solution.ss_residual, solution.df_residual
        if df == 0 or df_left == 0 or gain + left == 0:
            return ResidualTest()
        statistic = gain / df / (left / df_left) if left else math.inf
        pvalue = distributions.f_pvalue(statistic, df, df_left)
        return ResidualTest(statistic, pvalue, df, gain / (gain + left))

    @property
    def autocorrelation(self) -> ResidualTest:
        """A test, by a normal approximation, of the correlation between neighbouring residuals.

        Its `effect` is the size of that correlation, less what fitting alone could cause.
        """
        r, fit = 1 - self.durbin_watson / 2, self.fit
        if math.isnan(r) or fit._model.totals.weighting.freq_weights is not None:
            return ResidualTest()
        effect = r if r > 0 else max(-r - self._solution.rank / fit.df_resid, 0)
        return ResidualTest(r, math.erfc(effect * math.sqrt(fit.nobs / 2)), 0, effect)

    @property
    def outlier_test(self) -> ResidualTest:
        """Bonferroni's test of `largest_rstudent`.

        Its `effect` is the share of the residual sum of squares that goes with that row.
        """
        t, df = self.largest_rstudent, self.fit.df_resid - 1
        if math.isnan(t):
            return ResidualTest()
        pvalue = min(self.fit.nobs * float(distributions.t_pvalues(t, float(df))), 1)
        return ResidualTest(t, pvalue, df, 1 - df / (df + t * t))

    @cached_property
    def findings(self) -> Table:
        """The verdict as data: `check`, `status` ("ok", "warning" or "n/a") and `sentence`."""
        from fastreg._display.verdict import findings

        return findings(self)

    def summary(self, expected_signs: Mapping[str, int | str] | None = None) -> Summary:
        """The verdict in plain words. `expected_signs` maps coefficients to "+" or "-".

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> "signs [warning]" in fr.ols(x, y).diagnose(x, y).summary({"x1": "-"})
        True
        """
        from fastreg._display.verdict import verdict

        return verdict(self, expected_signs)

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def _solution(self) -> _core.Solution:
        return self.fit._model.solution

    @cached_property
    def _shape(self) -> tuple[float, float]:
        mean, second, third, fourth = (each / self.fit.nobs for each in self._survey.sums.powers)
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
