"""A fitted model applied to further rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.roles import Roles
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import DEFAULTS, PassOptions

if TYPE_CHECKING:
    from fastreg._inference.evaluator import ModelEvaluator
    from fastreg._inference.scoring import Score

Unseen = Literal["raise", "nan"]
Dialect = Literal["standard", "sqlite", "duckdb", "spark"]


class Applying:
    """The members of any model with coefficients. None of them uses a covariance."""

    _estimate: Estimate

    def predict(self, X: Any, *, unseen: Unseen = "raise", threads: int | None = None) -> Vector:
        """The fitted value of each row. Named columns match by name; a missing value gives NaN.

        So does a level that the fit met only in dropped rows and, with `unseen="nan"`, any other.

        >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).predict([6, None]).round(6)
        array([5.8, nan])
        """
        from fastreg._inference.prediction import predict

        return predict(self._applied(unseen, threads), X)

    def augment(
        self, data: Any, *, unseen: Unseen = "raise", prefix: str = "", threads: int | None = None
    ) -> Any:
        """The same kind of frame with `fitted` added, and `resid` if it has the response.

        A lazy frame stays lazy. No column is replaced: `prefix` goes before the new names.

        >>> data = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]}
        >>> fr.ols("y ~ x", data).augment(data)["resid"].round(6)
        array([-0.8,  0.6,  1. , -0.6, -0.2])
        """
        from fastreg._inference.prediction import augment

        return augment(self._applied(unseen, threads), data, prefix)

    def score(
        self,
        data: Any,
        y: Any = None,
        *,
        weights: Any = None,
        freq_weights: Any = None,
        unseen: Unseen = "raise",
        missing: Literal["drop", "raise"] = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Score:
        """The errors on rows that hold the response, or on (X, y), in one pass over any data.

        The options are those of `ols`. A column of counts that the fit named is used again if
        `data` has it.

        >>> fit = fr.ols("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]})
        >>> round(fit.score({"x": [6, 7], "y": [6, 6]}).mae, 6)
        0.3
        """
        from fastreg._inference.evaluator import ModelEvaluator
        from fastreg._inference.scoring import score

        options = PassOptions.checked(missing, threads, progress)
        model = ModelEvaluator(self._estimate, options, unseen=unseen)
        return score(model, data, y, Roles.of(weights, freq_weights))

    def to_sql(self, dialect: Dialect = "standard") -> str:
        """The prediction as one SQL expression. It is NULL where `predict` gives NaN or refuses a
        level. The default runs on SQLite, DuckDB and Spark.

        >>> print(fr.ols("y ~ g", {"y": [1, 3, 4, 8], "g": list("aabb")}).to_sql())
        (2E0 + CASE g WHEN 'a' THEN 0E0 WHEN 'b' THEN 4E0 END)
        """
        from fastreg._inference.sql.model import to_sql

        return to_sql(self._evaluator, dialect)

    def _applied(self, unseen: str, threads: int | None) -> ModelEvaluator:
        model = self._evaluator
        if threads is None and unseen == "raise":
            return model
        return type(model)(self._estimate, PassOptions.checked("drop", threads, None), (), unseen)

    @cached_property
    def _evaluator(self) -> ModelEvaluator:
        """Kept, since matching the columns costs more than predicting a row."""
        from fastreg._inference.evaluator import ModelEvaluator

        return ModelEvaluator(self._estimate, DEFAULTS)
