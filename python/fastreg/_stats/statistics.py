"""The numbers of a fit. Each is worked out when it is asked for."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastreg._cached import cached_property
from fastreg._stats import distributions
from fastreg._stats.model import Model

Vector = NDArray[np.float64]


def frozen(array: Vector) -> Vector:
    array.setflags(write=False)
    return array


class Statistics:
    """The members of `Fit` that are plain numbers and names."""

    _model: Model

    def __init__(self, model: Model) -> None:
        self.__dict__["_model"] = model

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
        return list(self._model.layout.names)

    @property
    def response(self) -> str:
        """The response's name."""
        return self._model.layout.response

    @property
    def formula(self) -> str:
        """The model, with every term written out."""
        return self._model.totals.design.text

    @property
    def intercept(self) -> bool:
        """Whether there is one. Without it, R² and F are uncentred."""
        return self._model.layout.intercept

    @property
    def weighted(self) -> bool:
        """Whether the rows had precision weights."""
        return self._model.totals.weighting.weights is not None

    @property
    def aliased(self) -> list[str]:
        """The redundant columns, whose entries are NaN."""
        return list(self._model.aliased)

    @property
    def cov_type(self) -> str:
        """The kind of covariance that standard errors, tests and intervals use."""
        return self._model.robust.cov_type if self._model.robust else "nonrobust"

    @property
    def cov_label(self) -> str:
        """That kind, in words."""
        return self._model.robust.label if self._model.robust else "classical"

    @property
    def params(self) -> Vector:
        """The estimates."""
        return self._model.solution.params

    @property
    def coef(self) -> dict[str, float]:
        """The estimates by name."""
        return dict(zip(self._model.layout.names, self.params.tolist(), strict=True))

    @property
    def bse(self) -> Vector:
        """The standard errors."""
        return (self._model.robust or self._model.solution).standard_errors

    @property
    def tvalues(self) -> Vector:
        """Each estimate over its standard error."""
        if self._model.robust:
            return frozen(self.params / np.where(self.bse > 0, self.bse, np.nan))
        return self._model.solution.t_values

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
        if self._model.robust:
            covariance = self._model.robust.covariance()
        else:
            factor = self._model.solution.covariance_factor()
            with np.errstate(over="ignore", invalid="ignore"):
                covariance = factor.T @ factor
        undefined = np.isnan(self.bse)
        return np.where(undefined | undefined[:, None], np.nan, covariance)

    @property
    def nobs(self) -> int:
        """The number of observations used."""
        return self._model.totals.moments.count

    @property
    def nobs_dropped(self) -> int:
        """The number left out for a missing value."""
        return self._model.totals.moments.dropped

    @property
    def df_model(self) -> int:
        """The number of coefficients estimated, without the intercept."""
        return self._model.solution.rank - self.intercept

    @property
    def df_resid(self) -> int:
        """Observations less coefficients estimated."""
        return self._model.solution.df_residual

    @property
    def df_inference(self) -> int:
        """The degrees of freedom of the tests: `df_resid`, or the clusters less one."""
        return self._model.robust.df if self._model.robust else self.df_resid

    @property
    def ss_regression(self) -> float:
        """The sum of squares that the model explains."""
        return self._in_units(self._model.solution.ss_regression, power=2)

    @property
    def ss_residual(self) -> float:
        """The sum of squared residuals."""
        return self._in_units(self._model.solution.ss_residual, power=2)

    @property
    def ss_total(self) -> float:
        """The response's sum of squares about its mean or, without an intercept, about 0."""
        return self._in_units(self._scaled_total, power=2)

    @property
    def resid_sd(self) -> float:
        """The standard error of the regression: the root of the residual mean square."""
        return self._in_units(math.sqrt(self._scaled_variance), power=1)

    @property
    def rsquared(self) -> float:
        """The share of `ss_total` that the model explains."""
        return _ratio(self._model.solution.ss_regression, self._scaled_total)

    @property
    def rsquared_adj(self) -> float:
        """R² adjusted for the number of coefficients."""
        total_variance = _ratio(self._scaled_total, self.nobs - self.intercept)
        return 1 - _ratio(self._scaled_variance, total_variance)

    @cached_property
    def fvalue(self) -> float:
        """The F statistic for the hypothesis that every slope is 0."""
        explained = _ratio(self._model.solution.ss_regression, self.df_model)
        if self._scaled_variance == 0 and explained > 0:
            return math.inf
        if self._model.robust and not self._model.solution.exact:
            return self._model.robust.fvalue(range(self.intercept, len(self.params)))
        return _ratio(explained, self._scaled_variance)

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
        """The Gaussian log-likelihood. It has no maximum, so is NaN, after a perfect fit."""
        solution, n = self._model.solution, self.nobs
        if solution.exact:
            return math.nan
        log_variance = math.log(solution.ss_residual / n) + solution.response_exponent * math.log(4)
        log_weights = self._model.totals.moments.log_weight_sum
        return (log_weights - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2

    @property
    def aic(self) -> float:
        """Akaike's criterion, counting the coefficients only."""
        return 2 * self._model.solution.rank - 2 * self.llf

    @property
    def bic(self) -> float:
        """Schwarz's criterion, counting the coefficients only."""
        return math.log(self.nobs) * self._model.solution.rank - 2 * self.llf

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

    # Sums of squares stay scaled by a power of two, so that their ratios survive units of 1e160.

    @property
    def _scaled_total(self) -> float:
        return self._model.solution.ss_regression + self._model.solution.ss_residual

    @property
    def _scaled_variance(self) -> float:
        return _ratio(self._model.solution.ss_residual, self.df_resid)

    def _in_units(self, scaled: float, power: int) -> float:
        with np.errstate(over="ignore"):
            return float(np.ldexp(scaled, power * self._model.solution.response_exponent))


def _ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else math.nan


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
