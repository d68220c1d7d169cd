"""The residuals and influence measures of rows, as a table."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._format.table import Table
from fastreg._inference.evaluator import ModelEvaluator

KEPT = 4
"""The columns that a pass writes: those of `_WRITTEN`, and the odds of the leverage."""
_WRITTEN = ("fitted", "resid", "standardized")
_DERIVED = ("rstandard", "rstudent", "leverage", "cooks_distance", "dffits")


class Measures(Table):
    """A table whose derived columns are computed on first use, from the kept ones."""

    def __init__(self, kept: Vector, model: ModelEvaluator, index: Any = None) -> None:
        *written, self._odds = kept
        placeholders = dict.fromkeys(_DERIVED, self._odds)
        super().__init__(dict(zip(_WRITTEN, written, strict=True)) | placeholders, index=index)
        self._pending, self._options = set(_DERIVED), model.options
        self._sizes = (
            model.solution.df_residual,
            model.solution.rank + model.estimate.totals.moments.spent_df,
        )

    def __getitem__(self, name: str) -> NDArray[Any]:
        if isinstance(name, str) and name in self._pending:
            z, threads = self._arrays["standardized"], self._options.threads_for(len(self), 1)
            which = _DERIVED.index(name)
            self._arrays[name] = _core.rows.derive(which, z, self._odds, *self._sizes, threads)
            self._pending.discard(name)
        return super().__getitem__(name)
