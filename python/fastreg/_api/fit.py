"""The result of a regression."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from fastreg._api.applying import Applying, Unseen
from fastreg._api.questions import Questions
from fastreg._api.stored import Stored, dumps
from fastreg._errors import DataError, warn_fit
from fastreg._format.table import Table, plain
from fastreg._inference.estimate import Estimate
from fastreg._passes.inputs import either
from fastreg._passes.runner import PassOptions

if TYPE_CHECKING:
    from fastreg._api.diagnostics import Diagnostics
    from fastreg._format.document import Summary
    from fastreg._inference.hypotheses import FTest, TTest
    from fastreg._inference.names import Choice
    from fastreg._report.contents import Search

_MEMBERS = (
    *("formula", "response", "names", "coef", "params", "bse", "tvalues", "pvalues"),
    *("log10_pvalues", "nobs", "nobs_dropped", "df_model", "df_resid", "ss_regression"),
    *("ss_residual", "ss_total", "resid_sd", "rsquared", "rsquared_adj", "fvalue", "f_pvalue"),
    *("log10_f_pvalue", "llf", "aic", "bic", "aliased", "intercept", "cov_type", "notes"),
)


class Fit(Applying, Questions, Stored, holds="Estimate"):
    """A fitted model. It is immutable and holds no rows. Vectors are in the order of `names`.

    >>> fit = fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])
    >>> fit.coef
    {'Intercept': 2.2, 'x1': 0.6}
    >>> round(fit.rsquared, 6), fit.df_resid
    (0.6, 3)
    """

    # Methods import what they call: most programs need few of them, and start faster without.

    @property
    def formula(self) -> str:
        """The model, with every term written out, as `ols` would read it again."""
        from fastreg._formula.fullwidth import with_backticks
        from fastreg._formula.variables import CALLS

        return with_backticks(super().formula, CALLS)

    def summary(
        self,
        alpha: float = 0.05,
        *,
        keep: Choice = None,
        drop: Choice = None,
        digits: int | None = None,
    ) -> Summary:
        """The equation, coefficients, statistics and ANOVA, to print or to show in a notebook.

        `keep` and `drop` choose coefficients by name, term, column or a pattern with *. `digits`
        is their number of decimals.

        >>> "y = 2.2 + 0.6 * x1" in fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).summary()
        True
        """
        from fastreg._diagnostics.fit_view import fit_view
        from fastreg._display.summary import fit_summary
        from fastreg._inference.names import chosen

        shown = list(chosen([self._estimate], keep, drop))
        return fit_summary(fit_view(self._estimate, alpha), shown, digits)

    def anova_terms(self) -> Table:
        """A type II F test of each term. A factor is one term.

        >>> fit = fr.ols("y ~ g", {"y": [1, 3, 4, 6, 7, 9], "g": list("aabbcc")})
        >>> table = fit.anova_terms()
        >>> table["df"].tolist(), table["fvalue"].round(6).tolist()
        ([2], [9.0])
        """
        from fastreg._inference.hypotheses import anova_terms

        return anova_terms(self._estimate)

    def f_test(self, names: str | Sequence[str]) -> FTest:
        """A joint test that these coefficients, or all those of these terms, are 0.

        >>> fit = fr.ols("y ~ g", {"y": [1, 3, 4, 6, 7, 9], "g": list("aabbcc")})
        >>> fit.f_test("g")
        F(2, 3) = 9.000, p = 0.0540 (covariance: classical)
        """
        from fastreg._inference.hypotheses import f_test

        return f_test(self._estimate, names)

    def t_test(self, name: str, value: float = 0) -> TTest:
        """A two-sided test of whether one coefficient equals `value`.

        >>> round(fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).t_test("x1", 1).tvalue, 3)
        -1.414
        """
        from fastreg._inference.hypotheses import t_test

        return t_test(self._estimate, name, value)

    def importance(self) -> Table:
        """Per predictor: the standardised coefficient, three correlations, tolerance and VIF.

        >>> fit = fr.ols({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}, [2, 4, 5, 4])
        >>> fit.importance()["vif"].round(3)
        array([2.778, 2.778])
        """
        from fastreg._estimators.selection.importance import importance

        if self._estimate.instrumented:
            raise DataError("importance is for least squares, and not for two-stage least squares.")
        return importance(self._estimate)

    def fixed_effects(self) -> Table:
        """A row for each level of each fixed effect. The title says how they are normalised.

        >>> data = {"y": [1, 3, 7, 9], "x": [0, 1, 0, 1], "g": list("aabb")}
        >>> fr.ols("y ~ 1 | g", data).fixed_effects()["estimate"]
        array([2., 8.])
        """
        from fastreg._estimators.effects import effects_table

        return effects_table(self._estimate)

    def first_stage(self) -> Table:
        """A row for each endogenous predictor, with the F tests of the excluded instruments.

        >>> data = {"y": [2, 4, 5, 4, 5], "x": [1, 2, 3, 5, 4], "z": [1, 2, 3, 4, 5]}
        >>> fr.ols("y ~ 1 | x ~ z", data).first_stage()["fvalue"].round(2)
        array([12.79])
        """
        if not self._estimate.instrumented:
            raise DataError('This fit has no instruments. They follow a bar: "y ~ a | price ~ z".')
        return self._estimate.instrumented.first_stage()

    def predict_interval(
        self,
        X: Any,
        alpha: float = 0.05,
        weights: Any = None,
        *,
        unseen: Unseen = "raise",
        threads: int | None = None,
    ) -> Table:
        """Predictions, with intervals for the mean and for one new value of the given weight.

        >>> table = fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).predict_interval([3])
        >>> table["obs_ci_lower"].round(2), table["obs_ci_upper"].round(2)
        (array([0.88]), array([7.12]))
        """
        from fastreg._inference.prediction import predict_interval

        return predict_interval(self._applied(unseen, threads), X, alpha, weights)

    def diagnose(
        self,
        X: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
        threads: int | None = None,
    ) -> Diagnostics:
        """The residual analysis, from (X, y) or from the data that was fitted.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> fr.ols(x, y).diagnose(x, y).rows["leverage"].round(6)
        array([0.6, 0.3, 0.2, 0.3, 0.6])
        """
        from fastreg._api.diagnostics import Diagnostics
        from fastreg._diagnostics.analysis import fitted_rows

        options = PassOptions.checked("drop", threads, None)
        rows = fitted_rows(self._estimate.totals, either(X, data), y, weights, freq_weights)
        return Diagnostics(self, self._estimate, rows, options)

    def report(
        self,
        path: str | PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        alpha: float = 0.05,
        weights: Any = None,
        freq_weights: Any = None,
        threads: int | None = None,
    ) -> None:
        """Write one .html or .xlsx file. With the data, it has the residual analysis too.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> fr.ols(x, y).report("analysis.html", x, y)
        """
        self._report(path, either(X, data), y, alpha, weights, freq_weights, threads)

    def _report(
        self,
        path: str | PathLike[str],
        X: Any,
        y: Any,
        alpha: float,
        weights: Any,
        freq_weights: Any,
        threads: int | None,
        search: Search | None = None,
    ) -> None:
        from fastreg._api.report import check_report_path, write_report

        check_report_path(path)
        self.t_critical(alpha)  # refuses a bad alpha before the rows are read
        d = None
        if X is not None:
            d = self.diagnose(X, y, weights=weights, freq_weights=freq_weights, threads=threads)
        elif any(each is not None for each in (y, weights, freq_weights)):
            raise DataError("Pass X, or the data, along with y and the weights.")
        write_report(path, self._estimate, alpha, d, search)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file, atomically, for `fastreg.load`.

        It replaces an earlier fit. A file that holds anything else raises `DataError`.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).save("line.fastreg")
        >>> fr.load("line.fastreg").params.round(6)
        array([2.2, 0.6])
        """
        from fastreg._stored.files import write_state

        write_state(dumps(self), path, None)

    def to_dict(self, alpha: float = 0.05) -> dict[str, Any]:
        """The members as plain values for strict JSON: NaN and infinity become None.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).to_dict()["names"]
        ['Intercept', 'x1']
        """
        members = {name: getattr(self, name) for name in _MEMBERS}
        if self.absorbed:
            names = ("absorbed", "rsquared_within", "nobs_singletons")
            members |= {name: getattr(self, name) for name in names}
        if own := self._estimate.instrumented:
            members["first_stage"] = own.first_stage().to_dict()
            members |= {"wu_hausman": own.wu_hausman._asdict(), "sargan": own.sargan._asdict()}
        return {
            name: plain(value)
            for name, value in (members | {"conf_int": self.conf_int(alpha)}).items()
        }

    def _state(self) -> Estimate:
        return self._estimate

    @classmethod
    def _of_state(cls, state: Estimate) -> Fit:
        return cls(state)

    def __repr__(self) -> str:
        from fastreg._diagnostics.fit_view import equation_view
        from fastreg._display.summary import equation
        from fastreg._format.numbers import format_share

        line = equation(equation_view(self._estimate))
        return f"<Fit {line}; n = {self.nobs:,}, R-squared {format_share(self.rsquared)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def warn_and_wrap(estimate: Estimate) -> Fit:
    """The fit that users get, after one warning for each kind of degeneracy."""
    if not estimate.solution.regular:
        for caution in estimate.cautions():
            warn_fit(caution)
    return Fit(estimate)
