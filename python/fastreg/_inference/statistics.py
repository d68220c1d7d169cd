"""The numbers of a fit. Each is worked out when it is asked for."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from fastreg._arrays import Vector, frozen
from fastreg._cached import cached_property
from fastreg._errors import DataError
from fastreg._format.table import Table
from fastreg._inference import distributions
from fastreg._inference.distributions import f_columns
from fastreg._inference.estimate import Estimate

if TYPE_CHECKING:
    from fastreg._inference.covariance import Covariance
    from fastreg._inference.instrumented import InstrumentTest


def effective_share(covariance: Covariance) -> float:
    """Of the residual degrees of freedom, what decay leaves: 1 without it, and NaN for none.

    The solution of decayed sums counts every row, so its sums of squares are too large by this.
    """
    if covariance.cov_type != "decay":
        return 1
    return covariance.df_resid / max(covariance.solution.df_residual, 1) or math.nan


class Statistics:
    """The members of `Fit` that are numbers, names and tables of those."""

    _estimate: Estimate

    def __init__(self, estimate: Estimate) -> None:
        self.__dict__["_estimate"] = estimate

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"A Fit is immutable, so {name} cannot be set.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A Fit is immutable, so {name} cannot be deleted.")

    if not TYPE_CHECKING:  # type checkers should still catch misspelt members

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"A Fit has no {name!r}. {_ELSEWHERE.get(name, '')}".strip())

    @property
    def names(self) -> list[str]:
        """The coefficients' names, "Intercept" first."""
        return list(self._estimate.layout.names)

    @property
    def response(self) -> str:
        """The response's name."""
        return self._estimate.layout.response

    @property
    def formula(self) -> str:
        """The model, with every term written out."""
        instrumented = self._estimate.instrumented
        return instrumented.formula if instrumented else self._estimate.totals.design.text

    @property
    def intercept(self) -> bool:
        """Whether there is one. Without it or fixed effects, R² and F are uncentred."""
        return self._estimate.layout.intercept

    @property
    def weighted(self) -> bool:
        """Whether the rows had precision weights."""
        return self._estimate.totals.weighting.weights is not None

    @property
    def aliased(self) -> list[str]:
        """The redundant columns, whose entries are NaN."""
        return list(self._estimate.aliased)

    @property
    def cov_type(self) -> str:
        """The kind of covariance that standard errors, tests and intervals use."""
        return self._estimate.covariance.cov_type

    @property
    def cov_label(self) -> str:
        """That kind, in words."""
        return self._estimate.covariance.label

    @property
    def params(self) -> Vector:
        """The estimates."""
        return self._estimate.solution.params

    @property
    def coef(self) -> dict[str, float]:
        """The estimates by name."""
        return dict(zip(self._estimate.layout.names, self.params.tolist(), strict=True))

    @property
    def bse(self) -> Vector:
        """The standard errors."""
        return self._estimate.covariance.standard_errors()

    @property
    def tvalues(self) -> Vector:
        """Each estimate over its standard error."""
        return self._estimate.covariance.tvalues()

    @cached_property
    def pvalues(self) -> Vector:
        """Two-sided, for the hypothesis that each coefficient is 0."""
        return frozen(distributions.t_pvalues(self.tvalues, float(self.df_inference)))

    @cached_property
    def log10_pvalues(self) -> Vector:
        """Finite even where a p-value underflows to 0."""
        return frozen(distributions.log10_t_pvalues(self.tvalues, float(self.df_inference)))

    def conf_int(self, alpha: float = 0.05) -> Vector:
        """The lower and upper confidence limit of each coefficient, in shape (k, 2).

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).conf_int()[1].round(2)
        array([-0.3,  1.5])
        """
        margin = self.t_critical(alpha) * self.bse
        return np.column_stack([self.params - margin, self.params + margin])

    def cov_params(self) -> Vector:
        """The covariance of the estimates, in shape (k, k).

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).cov_params().round(2).tolist()
        [[0.88, -0.24], [-0.24, 0.08]]
        """
        undefined = np.isnan(self.bse)
        return np.where(undefined | undefined[:, None], np.nan, self._estimate.covariance.matrix())

    @property
    def nobs(self) -> int:
        """The number of observations used."""
        return self._estimate.totals.moments.count

    @property
    def nobs_dropped(self) -> int:
        """The number left out for a missing value."""
        return self._estimate.totals.moments.dropped

    @property
    def nobs_singletons(self) -> int:
        """The number left out for being alone in a level of a fixed effect."""
        absorbed = self._estimate.totals.absorbed
        return absorbed.singletons if absorbed else 0

    @property
    def absorbed(self) -> dict[str, int]:
        """The number of levels of each fixed effect."""
        absorbed, bars = self._estimate.totals.absorbed, self._estimate.totals.design.bars
        return dict(zip(bars.effect_names, absorbed.counts if absorbed else (), strict=True))

    @property
    def df_model(self) -> int:
        """The number of coefficients estimated, without the intercept or fixed effects."""
        return self._estimate.solution.rank - self.intercept

    @property
    def df_resid(self) -> int:
        """Observations less coefficients and fixed effects estimated. Under decay, a fraction."""
        return self._estimate.covariance.df_resid

    @property
    def df_inference(self) -> int:
        """The degrees of freedom of the tests: `df_resid`, or the clusters less one."""
        return self._estimate.covariance.df

    @property
    def ss_regression(self) -> float:
        """The sum of squares that the model explains."""
        return self._estimate.solution.overall.ss_regression * self._share

    @property
    def ss_residual(self) -> float:
        """The sum of squared residuals."""
        return self._estimate.solution.goodness.ss_residual * self._share

    @property
    def ss_total(self) -> float:
        """The response's sum of squares about its mean or, without an intercept, about 0."""
        return self._estimate.solution.overall.ss_total * self._share

    @property
    def resid_sd(self) -> float:
        """The standard error of the regression: the root of the residual mean square."""
        return math.nan if math.isnan(self._share) else self._estimate.solution.goodness.resid_sd

    @property
    def rsquared(self) -> float:
        """The share of `ss_total` that the model explains."""
        return self._estimate.solution.overall.rsquared

    @property
    def rsquared_adj(self) -> float:
        """R² adjusted for the number of coefficients."""
        if self._share == 1:
            return self._estimate.solution.overall.rsquared_adj
        return self.rsquared - (1 - self.rsquared) * self.df_model / (self.df_resid or math.nan)

    @property
    def rsquared_within(self) -> float:
        """The share that the slopes explain of what the fixed effects leave. NaN without any."""
        estimate = self._estimate
        if not estimate.totals.absorbed:
            return math.nan
        instrumented = estimate.instrumented
        return instrumented.rsquared_within if instrumented else estimate.solution.goodness.rsquared

    @property
    def wu_hausman(self) -> InstrumentTest | None:
        """The test that the endogenous predictors are exogenous. None without instruments."""
        return own.wu_hausman if (own := self._estimate.instrumented) else None

    @property
    def sargan(self) -> InstrumentTest | None:
        """The test that the instruments agree with each other. None without instruments."""
        return own.sargan if (own := self._estimate.instrumented) else None

    @cached_property
    def fvalue(self) -> float:
        """The F statistic for the hypothesis that every slope is 0."""
        return self._estimate.covariance.overall_fvalue(self._estimate.layout.slopes)

    @property
    def f_pvalue(self) -> float:
        """The p-value of `fvalue`."""
        return distributions.f_pvalue(self.fvalue, self.df_model, self.df_inference)

    @property
    def log10_f_pvalue(self) -> float:
        """Finite even where `f_pvalue` underflows to 0."""
        return distributions.log10_f_pvalue(self.fvalue, self.df_model, self.df_inference)

    @property
    def llf(self) -> float:
        """The Gaussian log-likelihood. It is NaN after a perfect fit, instruments or decay."""
        return self._estimate.solution.goodness.llf if self._has_likelihood else math.nan

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting the coefficients only."""
        return self._estimate.solution.goodness.aic if self._has_likelihood else math.nan

    @property
    def bic(self) -> float:
        """Schwarz's criterion, counting the coefficients only."""
        return self._estimate.solution.goodness.bic if self._has_likelihood else math.nan

    @property
    def _has_likelihood(self) -> bool:
        return not (self._estimate.instrumented or self.cov_type == "decay")

    @property
    def _share(self) -> float:
        return effective_share(self._estimate.covariance)

    def t_critical(self, alpha: float = 0.05) -> float:
        """The value that |t| must pass in a two-sided test.

        >>> round(fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).t_critical(), 3)
        3.182
        """
        return distributions.t_critical(alpha, self.df_inference)

    def f_critical(self, alpha: float = 0.05) -> float:
        """The value that `fvalue` must pass.

        >>> round(fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).f_critical(), 2)
        10.13
        """
        return distributions.f_critical(alpha, self.df_model, self.df_inference)

    @property
    def notes(self) -> list[str]:
        """What a reader must know, such as why a statistic is undefined."""
        estimate = self._estimate
        notes = estimate.cautions()
        if self.df_model == 0:
            notes.append("The model has no slope to test, so F is undefined.")
        if not (self.intercept or estimate.totals.absorbed):
            notes.append(
                "Without an intercept, R-squared and F are uncentred: they compare the model with "
                "a response of 0, not with its mean."
            )
        if not estimate.solution.constant_response and self.ss_total in (0, math.inf):
            notes.append(
                "The sums of squares lie beyond the range of float64, so they show as 0 or inf. "
                "No other statistic is affected."
            )
        if estimate.layout.dates:
            notes.append(
                f"{', '.join(estimate.layout.dates)}: dates and times enter as days since "
                "1970-01-01, and durations as days."
            )
        if estimate.instrumented:
            notes += estimate.instrumented.notes()
        return [*notes, *estimate.covariance.notes, *estimate.remarks]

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
        solution = self._estimate.solution
        if self._estimate.instrumented:
            raise DataError(
                "Two-stage least squares has no analysis of variance, as its sums of squares do "
                "not add up. Use fvalue, or f_test."
            )
        slopes, whole = solution.goodness, solution.overall
        fvalue = slopes.fvalue if self._has_likelihood else math.nan
        rows = [
            ("Regression", self.df_model, slopes.ss_regression * self._share, fvalue),
            ("Residual", self.df_resid, self.ss_residual, math.nan),
        ]
        if spent := self._estimate.totals.moments.spent_df:
            between = max(whole.ss_total - slopes.ss_total, 0)
            rows.insert(0, ("Fixed effects", spent - 1, between, math.nan))
        rows.append(("Total", sum(row[1] for row in rows), self.ss_total, math.nan))
        sources, df, ss, fvalues = map(np.array, zip(*rows, strict=True))
        return Table(
            {
                "source": sources,
                "df": df,
                "ss": ss,
                "ms": ss / np.where((df > 0) & (sources != "Total"), df, np.nan),
                **f_columns(fvalues.tolist(), df, [self.df_resid] * len(rows)),
            }
        )


_NO_ROWS = "It holds no rows: use fit.diagnose(X, y).rows or fit.diagnose(data).rows."
_ELSEWHERE = {
    "resid": _NO_ROWS,
    "residuals": _NO_ROWS,
    "fittedvalues": _NO_ROWS,
    "ssr": "Textbooks and statsmodels disagree on what it means: use ss_residual or ss_regression.",
    "fit": "ols has fitted it already.",
    "ess": "Use ss_regression.",
    "scale": "Use resid_sd ** 2.",
    "mse_resid": "Use resid_sd ** 2.",
    "get_prediction": "Use predict_interval.",
    "get_influence": _NO_ROWS,
    **dict.fromkeys(
        ("coef_", "intercept_", "score"), "fastreg.sklearn.LinearRegression has that interface."
    ),
}
