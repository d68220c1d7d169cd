"""A scikit-learn estimator."""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import narwhals.stable.v2 as nw
import numpy as np

from fastreg._api.fit import Fit
from fastreg._arrays import Vector
from fastreg._config import checked_threads
from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key, check_predictors
from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.least_squares import solve
from fastreg._estimators.many.responses import Responses, ResponseSums, one_response
from fastreg._estimators.many.sparse import sparse_sums
from fastreg._estimators.minimum_norm import exact_centre, minimum_norm_slopes
from fastreg._optional import require
from fastreg._passes.rows import MatrixRows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, Weighting, require_rows
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import is_frame, numbered, unused_name

if TYPE_CHECKING:
    from sklearn import base
    from sklearn.utils import validation
else:
    base, validation = (
        require(f"sklearn.{module}", extra="sklearn", purpose="fastreg.sklearn")
        for module in ("base", "utils.validation")
    )

__all__ = ["LinearRegression"]

_DENSE_CELLS = 1 << 23
"""Sparse rows with many nonzeros are made dense 64 MB at a time."""

_CANCELLATION = 1000
"""If a prediction's terms exceed y by this factor, X is centred first, which costs a copy."""


class LinearRegression(base.MultiOutputMixin, base.RegressorMixin, base.BaseEstimator):  # type: ignore[misc]
    """Least squares with the interface of scikit-learn's, `partial_fit` and the full analysis.

    Where columns are redundant, `coef_` is the solution of least norm. No warning is issued, since
    one-hot encoding does that as a matter of course; `result_` leaves them out and names them.

    Args:
        fit_intercept: Whether to estimate one.
        copy_X: Has no effect: X is never changed.
        tol: Has no effect: a column is redundant only if rounding could account for it.
        n_jobs: The number of threads. None or a negative number means all that may be used.
        positive: Must be False.

    Attributes:
        coef_: In shape (features,), or (targets, features) if y has two dimensions.
        intercept_: A number, or one for each target.
        rank_: The number of features that are not redundant.
        result_: The `Fit`, or a list with one for each target.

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
    _centred: tuple[Vector, Any, Vector, Any] | None = None
    """A `coef_` and `intercept_`, a point amid the rows, and their prediction at that point."""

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> LinearRegression:
        """Fit these rows alone. `sample_weight` holds precision weights.

        If this raises, the estimator is as it was.

        >>> fr.sklearn.LinearRegression().fit([[1], [2], [3]], [2, 4, 5]).coef_
        array([1.5])
        """
        return self._try_fit(X, y, sample_weight, earlier=[])

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> LinearRegression:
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
                parts = [(dense - centre) @ coef.T + level for _, dense in _dense_slices(X)]
                return np.concatenate(parts)
        predictions: Vector = X @ self.coef_.T + self.intercept_
        return predictions

    @property
    def singular_(self) -> Vector:
        """Of the weighted X, centred if there is an intercept; to about 1e-8 of the largest."""
        validation.check_is_fitted(self, "result_")
        design, _, moments, *_ = self._totals[0]
        squares = np.linalg.eigvalsh(moments.cross_products(design.intercept)[1:-1, 1:-1])
        values: Vector = np.sqrt(np.maximum(squares[::-1][: moments.count], 0))
        return values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _totals(self) -> list[Totals]:
        fits = [self.result_] if isinstance(self.result_, Fit) else self.result_
        return [fit._estimate.totals for fit in fits]

    def _try_fit(self, X: Any, y: Any, weights: Any, earlier: list[Totals]) -> LinearRegression:
        before = vars(self).copy()  # validation sets attributes before it has seen all the input
        try:
            self._fit_rows(X, y, weights, earlier)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _fit_rows(self, X: Any, y: Any, weights: Any, earlier: list[Totals]) -> None:
        self._validate_params()
        if self.positive:
            raise DataError("positive=True is not supported; use scikit-learn's LinearRegression.")
        _refuse_masks(X=X, y=y, sample_weight=weights)
        float32s = _float32_positions(X)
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

        threads = checked_threads(self.n_jobs) if (self.n_jobs or 0) > 0 else None
        options = PassOptions(True, threads)
        check_predictors(X.shape[1])
        names = tuple(getattr(self, "feature_names_in_", numbered(X.shape[1])))
        design = Design.from_columns(names, unused_name("y", names), bool(self.fit_intercept))
        totals = earlier
        for more in _sums_in_parts(design, X, targets, weights, float32s, options):
            totals = list(map(Totals.merged, totals, more)) if totals else more
        fits = [Fit(solve(require_rows(each), options)) for each in totals]
        epsilons = np.full(X.shape[1], np.finfo(np.float64).eps)
        epsilons[slice(None) if X.dtype == np.float32 else float32s] = np.finfo(np.float32).eps
        self._set_attributes(fits, y.ndim == 1, epsilons, options)

    def _set_attributes(
        self, fits: list[Fit], is_vector: bool, epsilons: Vector, options: PassOptions
    ) -> None:
        params = np.array([fit.params for fit in fits])
        coef, intercept = params[:, int(self.fit_intercept) :], params[:, 0]
        target = 0 if is_vector else slice(None)
        self._centred, self.rank_ = None, fits[0].df_model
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
        self.result_: Fit | list[Fit] = fits[0] if is_vector else fits


def _refuse_masks(**arrays: Any) -> None:
    """scikit-learn's validation would drop a mask and keep the filler under it."""
    for name, array in arrays.items():
        if isinstance(array, np.ma.MaskedArray) and array.mask.any():
            raise DataError(
                f"{name} has masked values, which this estimator refuses as it does NaN. "
                "Fill them in, or use fastreg.ols, which leaves such rows out."
            )


def _dense_slices(X: Any) -> Iterator[tuple[slice, Any]]:
    if isinstance(X, np.ndarray):
        yield slice(None), X
        return
    step = max(_DENSE_CELLS // X.shape[1], 1)
    for start in range(0, X.shape[0], step):
        rows = slice(start, start + step)
        yield rows, X[rows].toarray()


def _float32_positions(X: Any) -> list[int]:
    """Validation widens a mixed frame, but a column's own precision decides what is redundant."""
    if not is_frame(X):
        return []
    types = nw.from_native(X).collect_schema().dtypes()
    return [j for j, each in enumerate(types) if each == nw.Float32]


def _predictors(X: Any, float32s: list[int]) -> list[Numbers]:
    if not float32s or X.dtype == np.float32:
        return [array_numbers(X, "X")]
    return [Numbers(x.astype(np.float32) if j in float32s else x) for j, x in enumerate(X.T)]


def _sums_in_parts(
    design: Design, X: Any, Y: Any, weights: Any, float32s: list[int], options: PassOptions
) -> Iterator[list[Totals]]:
    """For each part of the rows, the sums of each target."""
    features = design.required_columns(response=False)
    names = ["y"] if Y.shape[1] == 1 else [f"y{j + 1}" for j in range(Y.shape[1])]
    keys = (CONSTANT, *(Key((name,)) for name in features))
    if not (isinstance(X, np.ndarray) or float32s) and (sums := sparse_sums(X, Y, weights)):
        targets = (Key((unused_name(name, features),)) for name in names)
        totals = Totals(design, (*keys, *targets), sums, Weighting.of(Roles(weights)))
        yield [one_response(totals, len(keys), j) for j in range(len(keys), sums.width)]
        return
    for rows, dense in _dense_slices(X):
        responses = Responses(names, list(map(Numbers, Y[rows].T)), [False] * len(names))
        predictors, first = _predictors(dense, float32s), Key((design.response,))
        matrix = Matrix(len(dense), predictors, responses.columns[:1], (*keys, first), design)
        if weights is not None:
            matrix = matrix.with_roles(Roles(weights), {"weights": Numbers(weights[rows])})
        try:
            found = ResponseSums(MatrixRows([matrix]), responses, options)
        except DataError:  # prefer scikit-learn's own message for NaN and infinity
            validation.assert_all_finite(dense, input_name="X")
            raise
        yield list(map(found.totals, range(len(names))))
