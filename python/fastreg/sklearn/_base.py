"""What the estimators share: validation, the sums of all the rows so far, and prediction."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from fastreg._api.fit import Fit
from fastreg._api.penalized import Penalized, penalized
from fastreg._arrays import Vector
from fastreg._config import checked_threads
from fastreg._design.design import Design
from fastreg._design.keys import check_predictors
from fastreg._errors import DataError
from fastreg._estimators.least_squares import solve
from fastreg._estimators.minimum_norm import exact_centre, minimum_norm_slopes
from fastreg._estimators.penalties.problem import Form, Problem
from fastreg._optional import require
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, require_rows
from fastreg._sources.arrays import array_numbers
from fastreg._sources.columns import numbered, unused_name
from fastreg.sklearn._sums import dense_slices, float32_positions, sums_in_parts

if TYPE_CHECKING:
    from sklearn import base
    from sklearn.utils import validation
else:
    base, validation = (
        require(f"sklearn.{module}", extra="sklearn", purpose="fastreg.sklearn")
        for module in ("base", "utils.validation")
    )

_CANCELLATION = 1000
"""If a prediction's terms exceed y by this factor, X is centred first, which costs a copy."""


_Self = TypeVar("_Self", bound="Regressor")


class Regressor(base.MultiOutputMixin, base.RegressorMixin, base.BaseEstimator):  # type: ignore[misc]
    """A subclass has `fit_intercept` and `positive`, and says what its penalty is."""

    _centred: tuple[Vector, Any, Vector, Any] | None = None
    """A `coef_` and `intercept_`, a point amid the rows, and their prediction at that point."""

    def fit(self: _Self, X: Any, y: Any, sample_weight: Any = None) -> _Self:
        """Fit these rows alone. `sample_weight` holds precision weights.

        If this raises, the estimator is as it was.

        >>> fr.sklearn.LinearRegression().fit([[1], [2], [3]], [2, 4, 5]).coef_
        array([1.5])
        """
        return self._try_fit(X, y, sample_weight, earlier=[])

    def partial_fit(self: _Self, X: Any, y: Any, sample_weight: Any = None) -> _Self:
        """Fit these rows and all the earlier ones. If this raises, nothing has been added.

        >>> model = fr.sklearn.LinearRegression().fit([[1], [2]], [2, 4])
        >>> model.partial_fit([[3]], [5]).coef_
        array([1.5])
        """
        return self._try_fit(X, y, sample_weight, self._totals if hasattr(self, "result_") else [])

    def predict(self, X: Any) -> Vector:
        """`X @ coef_.T + intercept_`.

        >>> fr.sklearn.LinearRegression().fit([[1], [2]], [2, 4]).predict([[5]])
        array([10.])
        """
        validation.check_is_fitted(self, "result_")
        _refuse_masks(X=X)
        formats = "csr" if self._centred else ("csr", "csc", "coo")
        X = validation.validate_data(self, X, accept_sparse=formats, reset=False)
        if self._centred:
            coef, intercept, centre, level = self._centred
            if np.array_equal(coef, self.coef_) and np.array_equal(intercept, self.intercept_):
                parts = [(dense - centre) @ coef.T + level for _, dense in dense_slices(X)]
                return np.concatenate(parts)
        predictions: Vector = X @ self.coef_.T + self.intercept_
        return predictions

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _results(self) -> list[Fit | Penalized]:
        validation.check_is_fitted(self, "result_")
        return self.result_ if isinstance(self.result_, list) else [self.result_]

    @property
    def _totals(self) -> list[Totals]:
        return [fit._estimate.totals for fit in self._results]

    def _try_fit(self: _Self, X: Any, y: Any, weights: Any, earlier: list[Totals]) -> _Self:
        before = vars(self).copy()  # validation sets attributes before it has seen all the input
        try:
            self._fit_rows(X, y, weights, earlier)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit_rows(self, X: Any, y: Any, weights: Any, earlier: list[Totals]) -> None:
        self._validate_params()
        _refuse_masks(X=X, y=y, sample_weight=weights)
        float32s = float32_positions(X)
        # The core checks that X is finite as it reads it, which saves a pass.
        X, y = validation.validate_data(
            self,
            X,
            y,
            reset=not earlier,
            accept_sparse="csr",
            ensure_all_finite=False,
            multi_output=True,
            y_numeric=True,
        )
        if weights is not None:
            weights = validation._check_sample_weight(weights, X, ensure_non_negative=True)
        targets = array_numbers(y, "y").values.reshape(len(y), -1)
        count = targets.shape[1]
        if earlier and len(earlier) != count:
            raise DataError(f"y has {count} targets, but the earlier rows had {len(earlier)}.")

        jobs = getattr(self, "n_jobs", None)
        options = PassOptions(True, checked_threads(jobs) if (jobs or 0) > 0 else None)
        check_predictors(X.shape[1])
        names = tuple(getattr(self, "feature_names_in_", numbered(X.shape[1])))
        design = Design.from_columns(names, unused_name("y", names), bool(self.fit_intercept))
        totals = earlier
        for more in sums_in_parts(design, X, targets, weights, float32s, options):
            totals = list(map(Totals.merged, totals, more)) if totals else more
        l1_ratio, penalties = self._penalties(list(map(require_rows, totals)))
        fits: list[Fit | Penalized]
        if self.positive or any(penalties):
            form = Form(l1_ratio, standardize=False, positive=bool(self.positive))
            pairs = zip(totals, penalties, strict=True)
            fits = [penalized(Problem(each, form), penalty) for each, penalty in pairs]
        else:
            fits = [Fit(solve(each, options)) for each in totals]
        epsilons = np.full(X.shape[1], np.finfo(np.float64).eps)
        epsilons[slice(None) if X.dtype == np.float32 else float32s] = np.finfo(np.float32).eps
        self._set_attributes(fits, y.ndim == 1, epsilons, options)

    def _penalties(self, totals: list[Totals]) -> tuple[float, list[float]]:
        """The `l1_ratio`, and each target's penalty as `elastic_net` has it."""
        raise NotImplementedError

    def _set_attributes(
        self, fits: list[Fit | Penalized], is_vector: bool, epsilons: Vector, options: PassOptions
    ) -> None:
        params = np.array([fit.params for fit in fits])
        coef, intercept = params[:, int(self.fit_intercept) :], params[:, 0]
        target = 0 if is_vector else slice(None)
        self._centred, self.rank_ = None, fits[0]._estimate.solution.rank - int(self.fit_intercept)
        if np.isnan(coef).any():
            sums = [fit._estimate.totals.moments for fit in fits]
            solutions = [fit._estimate.solution for fit in fits]
            coef, self.rank_ = minimum_norm_slopes(
                sums, solutions, bool(self.fit_intercept), epsilons, options
            )
            if self.fit_intercept:
                centre, level = exact_centre(sums, coef)
                intercept = level - coef @ centre
                # Redundant columns far from 0, such as a start and an end, give terms that cancel.
                sizes = np.abs([each.ranges()[-1] for each in sums]).max(axis=1)
                if (abs(coef) @ abs(centre) > _CANCELLATION * sizes).any():
                    stated = coef[target].copy(), intercept[target].copy()
                    self._centred = *stated, centre, level[target]
        self.coef_ = coef[target]
        self.intercept_: Any = 0.0
        if self.fit_intercept:
            self.intercept_ = float(intercept[0]) if is_vector else intercept
        self.result_: Any = fits[0] if is_vector else fits


def _refuse_masks(**arrays: Any) -> None:
    """scikit-learn's validation would drop a mask and keep the filler under it."""
    for name, array in arrays.items():
        if isinstance(array, np.ma.MaskedArray) and array.mask.any():
            raise DataError(
                f"{name} has masked values, which this estimator refuses as it does NaN. "
                "Fill them in, or use fastreg.ols, which leaves such rows out."
            )
