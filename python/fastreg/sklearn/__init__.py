"""Estimators for scikit-learn. Pickles name the classes here."""

from __future__ import annotations

import numbers
from typing import Any, ClassVar

import numpy as np

from fastreg._arrays import Vector
from fastreg._errors import DataError
from fastreg._estimators.folds import root_weight
from fastreg._estimators.penalties.problem import checked_l1_ratio, checked_penalty
from fastreg._passes.totals import Totals
from fastreg.sklearn._base import Regressor

__all__ = ["ElasticNet", "Lasso", "LinearRegression", "Ridge"]


class LinearRegression(Regressor):
    """Least squares with the interface of scikit-learn's, `partial_fit` and the full analysis.

    Where columns are redundant, `coef_` is the solution of least norm. No warning is issued, since
    one-hot encoding does that as a matter of course; `result_` leaves them out and names them.

    Args:
        fit_intercept: Whether to estimate one.
        copy_X: Has no effect: X is never changed.
        tol: Has no effect: a column is redundant only if rounding could account for it.
        n_jobs: The number of threads. None or a negative number means all that may be used.
        positive: Whether every slope must be 0 or more.

    Attributes:
        coef_: In shape (features,), or (targets, features) if y has two dimensions.
        intercept_: A number, or one for each target.
        rank_: The number of features that are not redundant.
        result_: The `Fit`, or with `positive` a `Penalized`; or a list with one for each target.

    >>> model = fr.sklearn.LinearRegression().partial_fit([[1], [2], [3]], [2, 4, 5])
    >>> model.partial_fit([[4], [5]], [4, 5]).coef_, model.intercept_, model.result_.df_resid
    (array([0.6]), 2.2, 3)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "copy_X": ["boolean"],
        "tol": [numbers.Real],
        "n_jobs": [None, numbers.Integral],
        "positive": ["boolean"],
    }

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    @property
    def singular_(self) -> Vector:
        """Of the weighted X, centred if there is an intercept; to about 1e-8 of the largest."""
        design, _, moments, *_ = self._totals[0]
        squares = np.linalg.eigvalsh(moments.cross_products(design.intercept)[1:-1, 1:-1])
        values: Vector = np.sqrt(np.maximum(squares[::-1][: moments.count], 0))
        return values

    def _penalties(self, totals: list[Totals]) -> tuple[float, list[float]]:
        return 1, [0] * len(totals)

    def _set_attributes(self, *arguments: Any) -> None:
        super()._set_attributes(*arguments)
        if self.positive:  # its own solution counts only the slopes above 0
            sums = self._totals[0].arranged(self._results[0]._estimate.layout)
            self.rank_ = sums.solve(bool(self.fit_intercept), 1).rank - int(self.fit_intercept)


class _Shrinking(Regressor):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "positive": ["boolean"],
    }

    def _set_attributes(self, *arguments: Any) -> None:
        super()._set_attributes(*arguments)
        del self.rank_
        self.n_iter_ = 1
        if len(self._results) == 1:  # as in scikit-learn, even for a y of one column
            self.coef_ = self.coef_.ravel()


class Ridge(_Shrinking):
    """Minimises RSS + alpha * sum(b^2), as scikit-learn's does, exactly and with `partial_fit`.

    `alpha` may have a value for each target. `fit_intercept` and `positive` are as in
    `LinearRegression`, and the other parameters have no effect. `result_` is the `Penalized`.

    >>> fr.sklearn.Ridge(alpha=10).fit([[1], [2], [3], [4], [5]], [2, 4, 5, 4, 5]).coef_
    array([0.3])
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _penalties(self, totals: list[Totals]) -> tuple[float, list[float]]:
        alphas = [checked_penalty(each, "alpha") for each in np.ravel(self.alpha).tolist()]
        if len(alphas) not in (1, len(totals)):
            raise DataError(f"alpha has {len(alphas)} values, but y has {len(totals)} targets.")
        root = root_weight(totals[0].moments)
        return 0, [alpha / root / root for alpha in alphas] * (len(totals) // len(alphas))


class ElasticNet(_Shrinking):
    """`fastreg.elastic_net` without standardising, which is scikit-learn's, with `partial_fit`.

    `alpha` is the penalty. `fit_intercept` and `positive` are as in `LinearRegression`. The fit is
    exact, so the parameters of an iteration have no effect. `result_` is the `Penalized`.

    >>> fr.sklearn.ElasticNet(alpha=0.8).fit([[1], [2], [3], [4], [5]], [2, 4, 5, 4, 5]).coef_
    array([0.33333333])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix, with a row for each target."""
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))

    def _penalties(self, totals: list[Totals]) -> tuple[float, list[float]]:
        return checked_l1_ratio(self.l1_ratio), [checked_penalty(self.alpha, "alpha")] * len(totals)


class Lasso(ElasticNet):
    """`ElasticNet` with an `l1_ratio` of 1.

    >>> fr.sklearn.Lasso(alpha=0.5).fit([[1], [2], [3], [4], [5]], [2, 4, 5, 4, 5]).coef_
    array([0.35])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            copy_X=copy_X,
            max_iter=max_iter,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
