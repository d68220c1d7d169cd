"""The residual analysis of a fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from fastreg._cached import cached_property
from fastreg._diagnostics.analysis import ResidualAnalysis
from fastreg._diagnostics.checks import Finding, model_findings, residual_findings
from fastreg._diagnostics.fit_view import fit_view
from fastreg._diagnostics.view import ResidualView
from fastreg._display.verdict import verdict_summary
from fastreg._format.document import Summary
from fastreg._format.table import Table
from fastreg._inference.estimate import Estimate
from fastreg._inference.statistics import Statistics
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions


class Diagnostics(ResidualAnalysis):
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

    def __init__(
        self, fit: Statistics, estimate: Estimate, rows: Rows, options: PassOptions
    ) -> None:
        super().__init__(estimate, rows, options)
        self.fit: Any = fit
        self._estimate = estimate

    @cached_property
    def findings(self) -> Table:
        """The verdict as data: `check`, `status` ("ok", "warning" or "n/a") and `sentence`."""
        found = [each for part in self._checks(None) for each in part]
        return Table(dict(zip(Finding._fields, zip(*found, strict=True), strict=True)))

    def summary(self, expected_signs: Mapping[str, int | str] | None = None) -> Summary:
        """The verdict in plain words. `expected_signs` maps coefficients to "+" or "-".

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> "signs [warning]" in fr.ols(x, y).diagnose(x, y).summary({"x1": "-"})
        True
        """
        figures = self.durbin_watson, self.share_within_2, self.skew, self.kurtosis
        return verdict_summary(*self._checks(expected_signs), self._estimate.cautions(), *figures)

    def _checks(self, signs: Mapping[str, int | str] | None) -> tuple[list[Finding], list[Finding]]:
        view = self._view
        return model_findings(self._estimate, view.fit, signs), residual_findings(self, view)

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _unbounded(self, rows: Any, *_: float) -> Table:
        """Predictions with no intervals, which would need the errors of the effects."""
        mean = self.fit.predict(rows)
        return Table({"mean": mean, "mean_ci_lower": mean, "mean_ci_upper": mean})

    @cached_property
    def _view(self) -> ResidualView:
        return ResidualView(
            fit_view(self._estimate),
            self.chunks,
            self.influential,
            self._unbounded if self.fit.absorbed else self.fit.predict_interval,
            self._state.length,
            self._index,
            self._input.engine,
        )
