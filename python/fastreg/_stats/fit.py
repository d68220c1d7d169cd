"""The result of a regression."""

from __future__ import annotations

import math
from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._errors import DataError, warn_fit
from fastreg._stats import distributions
from fastreg._stats.model import Model
from fastreg._stats.statistics import Statistics, Vector
from fastreg._table import Table

if TYPE_CHECKING:
    from fastreg._display.document import Summary
    from fastreg._stats.diagnostics import Diagnostics
    from fastreg._stats.hypotheses import FTest, TTest

_MEMBERS = (
    *("formula", "response", "names", "coef", "params", "bse", "tvalues", "pvalues"),
    *("log10_pvalues", "nobs", "nobs_dropped", "df_model", "df_resid", "ss_regression"),
    *("ss_residual", "ss_total", "resid_sd", "rsquared", "rsquared_adj", "fvalue", "f_pvalue"),
    *("log10_f_pvalue", "llf", "aic", "bic", "aliased", "intercept", "cov_type", "notes"),
)


class Fit(Statistics):
    """A fitted model. It is immutable and holds no rows. Vectors are in the order of `names`.

    >>> fit = fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])
    >>> fit.coef
    {'Intercept': 2.2, 'x1': 0.6}
    >>> round(fit.rsquared, 6), fit.df_resid
    (0.6, 3)
    """

    # Methods import what they call: most programs need few of them, and start faster without.

    @property
    def notes(self) -> list[str]:
        """What a reader must know, such as why a statistic is undefined."""
        model = self._model
        notes = model.cautions()
        if self.df_model == 0:
            notes.append("The model has no slope to test, so F is undefined.")
        if not self.intercept:
            notes.append(
                "Without an intercept, R-squared and F are uncentred: they compare the model with "
                "a response of 0, not with its mean."
            )
        if not model.solution.constant_response and not 0 < self.ss_total < math.inf:
            notes.append(
                "The sums of squares lie beyond the range of float64, so they show as 0 or inf. "
                "No other statistic is affected."
            )
        if model.layout.dates:
            notes.append(
                f"{', '.join(model.layout.dates)}: dates and times enter as days since 1970-01-01, "
                "and durations as days."
            )
        return [*notes, *(model.robust.notes if model.robust else ()), *model.remarks]

    def summary(self, alpha: float = 0.05) -> Summary:
        """The equation, coefficients, statistics and ANOVA, to print or to show in a notebook.

        >>> "y = 2.2 + 0.6 * x1" in fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).summary()
        True
        """
        from fastreg._display.summary import fit_summary

        return fit_summary(self, alpha)

    def coef_table(self, alpha: float = 0.05) -> Table:
        """A row per coefficient: its estimate, standard error, test and confidence limits.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).coef_table()["std_error"].round(3)
        array([0.938, 0.283])
        """
        lower, upper = self.conf_int(alpha).T
        return Table(
            {
                "term": self.names,
                "estimate": self.params,
                "std_error": self.bse,
                "tvalue": self.tvalues,
                "pvalue": self.pvalues,
                "log10_pvalue": self.log10_pvalues,
                "ci_lower": lower,
                "ci_upper": upper,
            }
        )

    def anova(self) -> Table:
        """The regression, residual and total sums of squares, with the classical F test.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).anova()["ss"].round(6)
        array([3.6, 2.4, 6. ])
        """
        df = np.array([self.df_model, self.df_resid, self.df_model + self.df_resid])
        ss = np.array([self.ss_regression, self.ss_residual, self.ss_total])
        test = Fit(self._model._replace(robust=None)).fvalue, self.df_model, self.df_resid
        blank = [math.nan] * 2
        return Table(
            {
                "source": ["Regression", "Residual", "Total"],
                "df": df,
                "ss": ss,
                "ms": ss / np.where(df > 0, df, np.nan) * [1, 1, np.nan],
                "fvalue": [test[0], *blank],
                "pvalue": [distributions.f_pvalue(*test), *blank],
                "log10_pvalue": [distributions.log10_f_pvalue(*test), *blank],
            }
        )

    def anova_terms(self) -> Table:
        """A type II F test of each term. A factor is one term.

        >>> fit = fr.ols("y ~ g", {"y": [1, 3, 4, 6, 7, 9], "g": list("aabbcc")})
        >>> table = fit.anova_terms()
        >>> table["df"].tolist(), table["fvalue"].round(6).tolist()
        ([2], [9.0])
        """
        from fastreg._stats.hypotheses import anova_terms

        return anova_terms(self._model)

    def f_test(self, names: str | Sequence[str]) -> FTest:
        """A joint test that these coefficients, or all those of these terms, are 0.

        >>> fit = fr.ols("y ~ g", {"y": [1, 3, 4, 6, 7, 9], "g": list("aabbcc")})
        >>> fit.f_test("g")
        F(2, 3) = 9.000, p = 0.0540 (covariance: classical)
        """
        from fastreg._stats.hypotheses import f_test

        return f_test(self._model, names)

    def t_test(self, name: str, value: float = 0) -> TTest:
        """A two-sided test of whether one coefficient equals `value`.

        >>> round(fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).t_test("x1", 1).tvalue, 3)
        -1.414
        """
        from fastreg._stats.hypotheses import t_test

        return t_test(self._model, name, value)

    def importance(self) -> Table:
        """Per predictor: the standardised coefficient, three correlations, tolerance and VIF.

        >>> fit = fr.ols({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}, [2, 4, 5, 4])
        >>> fit.importance()["vif"].round(3)
        array([2.778, 2.778])
        """
        from fastreg._stats.importance import importance

        return importance(self._model)

    def predict(self, X: Any) -> Vector:
        """The fitted value of each row. Named columns match by name; a missing value gives NaN.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).predict([6, None]).round(6)
        array([5.8, nan])
        """
        from fastreg._stats.prediction import predict

        return predict(self._model, X)

    def predict_interval(self, X: Any, alpha: float = 0.05, weights: Any = None) -> Table:
        """Predictions, with intervals for the mean and for one new value of the given weight.

        >>> table = fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).predict_interval([3])
        >>> table["obs_ci_lower"].round(2), table["obs_ci_upper"].round(2)
        (array([0.88]), array([7.12]))
        """
        from fastreg._stats.prediction import predict_interval

        return predict_interval(self._model, X, alpha, weights)

    def diagnose(
        self,
        X: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
    ) -> Diagnostics:
        """The residual analysis, from (X, y) or from the data that was fitted.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> fr.ols(x, y).diagnose(x, y).rows["leverage"].round(6)
        array([0.6, 0.3, 0.2, 0.3, 0.6])
        """
        from fastreg._stats.diagnostics import diagnose

        return diagnose(self, _either(X, data), y, weights=weights, freq_weights=freq_weights)

    def report(
        self,
        path: str | PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        weights: Any = None,
        freq_weights: Any = None,
    ) -> None:
        """Write one .html or .xlsx file. With the data, it has the residual analysis too.

        >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
        >>> fr.ols(x, y).report("analysis.html", x, y)
        """
        from fastreg._display.report import write_report

        write_report(self, path, _either(X, data), y, weights=weights, freq_weights=freq_weights)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit to one file, atomically, for `fastreg.load`.

        It replaces an earlier fit. A file that holds anything else raises `DataError`.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).save("line.fastreg")
        >>> fr.load("line.fastreg").params.round(6)
        array([2.2, 0.6])
        """
        from fastreg._saving import save

        save(self, path)

    def to_dict(self, alpha: float = 0.05) -> dict[str, Any]:
        """The members as plain values for strict JSON: NaN and infinity become None.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).to_dict()["names"]
        ['Intercept', 'x1']
        """
        members = {name: getattr(self, name) for name in _MEMBERS}
        return {
            name: plain(value)
            for name, value in (members | {"conf_int": self.conf_int(alpha)}).items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        from fastreg._storage import dumps, loads

        return loads, (dumps(self),)

    def __repr__(self) -> str:
        from fastreg._display.numbers import format_share
        from fastreg._display.summary import equation

        return f"<Fit {equation(self)}; n = {self.nobs:,}, R-squared {format_share(self.rsquared)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _either(X: Any, data: Any) -> Any:
    if X is not None and data is not None:
        raise DataError("Pass X and y, or the data, but not both.")
    return X if data is None else data


def reported(model: Model) -> Fit:
    """The fit that users get, after one warning for each kind of degeneracy."""
    if not model.solution.regular:
        for caution in model.cautions():
            warn_fit(caution)
    return Fit(model)


def plain(value: Any) -> Any:
    """Arrays and numbers as values that strict JSON can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
