"""Many fits applied to rows."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._api.applying import Unseen
from fastreg._api.fit import Fit
from fastreg._arrays import Vector
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import ManyFits
from fastreg._passes.runner import PassOptions

if TYPE_CHECKING:
    from fastreg._estimators.many.applying import Predictor


class FitsApplying:
    _found: ManyFits

    def predict(
        self,
        data: Any,
        *,
        lag: int = 0,
        unseen: Unseen = "raise",
        by: Any = None,
        on: Any = None,
        threads: int | None = None,
    ) -> Vector:
        """Each row's value under its own group's or window's fit; for responses, a column each.

        Args:
            lag: With 1, a row gets its group's latest window that ends strictly before it.
            unseen: With "nan", a group or a level that was never fitted gives NaN.
            by, on: The rows' keys and times, if they are not in the columns that the fit named.

        >>> data = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]}
        >>> fr.rolling_ols("y ~ x", data, window=2).predict(data, lag=1)
        array([nan, nan,  6.,  6.,  3.])
        """
        if self._found.owners is not None:
            return self._predictor(lag, unseen, by, on, threads).columns(data)[0]
        from fastreg._passes.matching import is_positional
        from fastreg._sources.open import open_source

        fits = self._responses(lag, by, on)
        is_in_memory = is_positional(data) or isinstance(data, Mapping)
        if not is_in_memory and not (data := open_source(data)).rereadable:
            raise DataError("Each response reads the rows, so pass a frame or files, not a stream.")
        return np.column_stack(_of_responses(fits, [False] * len(fits), unseen, threads, data))

    def augment(
        self,
        data: Any,
        *,
        lag: int = 0,
        unseen: Unseen = "raise",
        by: Any = None,
        on: Any = None,
        prefix: str = "",
        threads: int | None = None,
    ) -> Any:
        """The same kind of frame with `fitted` added, and `resid` if it has the response.

        The options are those of `predict`, and `prefix` goes before the new names. A lazy frame
        stays lazy. Several responses give `fitted_a`, `resid_a` and so on.

        >>> data = {"g": list("aabb"), "y": [1, 3, 7, 11]}
        >>> fr.ols_by("y ~ 1", data, by="g").augment(data)["resid"]
        array([-1.,  1., -2.,  2.])
        """
        from fastreg._estimators.many.timeline import other_rows
        from fastreg._sources.attach import attach, column_names, lazy_kind

        if not isinstance(prefix, str):
            raise DataError(f"prefix must be text, not {prefix!r}.")
        known, design = set(column_names(data)), self._found.coefficients.design
        if self._found.owners is None:
            return self._augment_responses(
                data, self._responses(lag, by, on), unseen, prefix, threads
            )
        predictor = self._predictor(lag, unseen, by, on, threads)
        predictor.is_lazy = bool(lazy_kind(data))
        if predictor.is_lazy and predictor.needs_fitted_rows:
            raise other_rows()
        if predictor.is_lazy and predictor.roles().vectors():
            raise DataError("For a lazy frame, by and on must name its columns.")
        has_response = known.issuperset(design.outcome.expression.columns)
        names = [prefix + name for name in ("fitted", "resid")[: 1 + has_response]]
        reads = [*design.required_columns(has_response), *predictor.roles().columns()]
        return attach(data, names, reads, partial(predictor.columns, with_residuals=has_response))

    def _predictor(self, lag: int, unseen: str, by: Any, on: Any, threads: int | None) -> Predictor:
        from fastreg._estimators.many.applying import Predictor

        if unseen not in ("raise", "nan"):
            raise DataError(f'unseen must be "raise" or "nan", not {unseen!r}.')
        _, coefficients, arrays, owners, *_ = self._found
        options = PassOptions.checked("drop", threads, None)
        return Predictor(
            coefficients,
            arrays,
            owners,
            self._found.row_index,
            by,
            on,
            lag,
            unseen == "nan",
            options,
        )

    def _responses(self, lag: int, by: Any, on: Any) -> list[Fit | None]:
        """None for one that has no fit."""
        if lag or by is not None or on is not None:
            raise DataError("lag=, by= and on= are for groups and windows, not for responses.")
        estimate_of, is_blank = self._found.estimate_of, np.isnan(self._found.arrays.params).all(1)
        is_blank &= np.isnan(self._found.arrays.field("rsquared"))
        assert estimate_of
        return [None if blank else Fit(estimate_of(j)) for j, blank in enumerate(is_blank)]

    def _augment_responses(
        self, data: Any, fits: list[Fit | None], unseen: Unseen, prefix: str, threads: int | None
    ) -> Any:
        from fastreg._sources.attach import attach, column_names

        known, names, has_response = set(column_names(data)), [], []
        reads = list(self._found.coefficients.design.required_columns(response=False))
        for name, fit in zip(self._found.key_columns["response"], fits, strict=True):
            own = fit._estimate.totals.design.outcome.expression.columns if fit else (name,)
            has_response.append(known.issuperset(own))
            reads += own * has_response[-1]
            names += [
                f"{prefix}{kind}_{name}" for kind in ("fitted", "resid")[: 1 + has_response[-1]]
            ]
        return attach(
            data, names, reads, partial(_of_responses, fits, has_response, unseen, threads)
        )


def _of_responses(
    fits: list[Fit | None], has_response: list[bool], unseen: Unseen, threads: int | None, data: Any
) -> list[Vector]:
    from fastreg._inference.prediction import _fitted, _fitted_and_residuals

    found: list[list[Vector]] = []
    for fit, both in zip(fits, has_response, strict=True):
        compute = _fitted_and_residuals if both else _fitted
        found.append([] if fit is None else compute(fit._applied(unseen, threads), data))
    rows = len(next(filter(None, found))[0])
    return [
        column
        for each, both in zip(found, has_response, strict=True)
        for column in each or np.full((1 + both, rows), np.nan)
    ]
