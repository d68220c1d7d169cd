"""A fitted model applied to further rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import DEFAULTS, PassOptions

if TYPE_CHECKING:
    from fastreg._inference.evaluator import ModelEvaluator

Unseen = Literal["raise", "nan"]


class Applying:
    """The members of any model with coefficients. None of them uses a covariance."""

    _estimate: Estimate

    def predict(self, X: Any, *, threads: int | None = None) -> Vector:
        """The fitted value of each row. Named columns match by name; a missing value gives NaN.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).predict([6, None]).round(6)
        array([5.8, nan])
        """
        from fastreg._inference.prediction import predict

        model = self._evaluator
        if threads is not None:
            model = type(model)(self._estimate, PassOptions.checked("drop", threads, None))
        return predict(model, X)

    @cached_property
    def _evaluator(self) -> ModelEvaluator:
        """Kept, since matching the columns costs more than predicting a row."""
        from fastreg._inference.evaluator import ModelEvaluator

        return ModelEvaluator(self._estimate, DEFAULTS)
