"""The result of many regressions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from os import PathLike
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from fastreg._api.fit import Fit
from fastreg._api.fits_applying import FitsApplying
from fastreg._api.stored import Stored, dumps
from fastreg._arrays import Vector, frozen
from fastreg._cached import cached_property
from fastreg._errors import DataError, counted
from fastreg._estimators.many.coefficients import STATUSES, ManyFits
from fastreg._estimators.many.key_index import KeyIndex, Keys, key_items
from fastreg._format.table import Table
from fastreg._inference import distributions
from fastreg._inference.covariance import t_values
from fastreg._sources.columns import unused_name

_NO_WHOLE_FIT = {
    "too few rows": "there are no rows to use",
    "one cluster": "clustered errors need at least 2 clusters",
}


class Fits(FitsApplying, Stored, holds="ManyFits"):
    """Many fits of one model, a row for each of `keys` and a column for each of `names`.

    >>> fits = fr.ols_by([1, 2, 3, 1, 2, 3], [1, 3, 4, 9, 6, 5], by=list("aaabbb"))
    >>> fits.keys.tolist(), fits.params[:, 1].tolist()
    (['a', 'b'], [1.5, -2.0])
    >>> fits["b"].nobs
    3
    """

    def __init__(self, found: ManyFits) -> None:
        self._found, self._arrays = found, found.arrays
        for array in (*found.key_columns.values(), *found.arrays):
            array.setflags(write=False)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unlike a saved file, a pickle keeps a pandas index and the keys' own types."""
        return Fits, (self._found,)

    def _state(self) -> ManyFits:
        return self._found

    @classmethod
    def _of_state(cls, state: ManyFits) -> Fits:
        return cls(state)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fits to one file, atomically, for `fastreg.load`.

        >>> fr.ols_by([1, 2, 3, 1, 2], [1, 3, 4, 9, 6], by=list("aaabb")).save("lines.fastreg")
        >>> fr.load("lines.fastreg").keys.tolist()
        ['a', 'b']
        """
        from fastreg._stored.files import write_state

        write_state(dumps(self), path, None)

    @cached_property
    def keys(self) -> NDArray[Any]:
        """The sorted groups (tuples, for several key columns), row positions or responses."""
        first, *others = columns = self._found.key_columns.values()
        if others:
            first = np.fromiter(zip(*map(key_items, columns), strict=True), object, len(self))
        return frozen(first).view(Keys)

    @property
    def names(self) -> list[str]:
        """The coefficients' names, "Intercept" first."""
        return list(self._found.coefficients.names)

    @property
    def params(self) -> Vector:
        """The estimates, in shape (fits, k)."""
        return self._arrays.params

    @property
    def bse(self) -> Vector:
        """The standard errors."""
        return self._arrays.bse

    @cached_property
    def tvalues(self) -> Vector:
        """Each estimate over its standard error."""
        return _in_slices(t_values, self.params, self.bse)

    @cached_property
    def pvalues(self) -> Vector:
        """Two-sided, for the hypothesis that each coefficient is 0."""
        return _in_slices(distributions.t_pvalues, self.tvalues, self.df_inference[:, None])

    @cached_property
    def log10_pvalues(self) -> Vector:
        """Finite even where a p-value underflows to 0."""
        return _in_slices(distributions.log10_t_pvalues, self.tvalues, self.df_inference[:, None])

    @cached_property
    def rsquared(self) -> Vector:
        """R², in shape (fits,). Without an intercept it is uncentred."""
        return self._field("rsquared")

    @cached_property
    def resid_sd(self) -> Vector:
        """The standard error of each regression."""
        return self._field("resid_sd")

    @cached_property
    def nobs(self) -> NDArray[np.int64]:
        """The number of observations that each fit had."""
        return self._field("nobs")

    @cached_property
    def nobs_dropped(self) -> NDArray[Any]:
        """The number that each fit left out for a missing value."""
        packed = self._arrays.field("status_and_dropped")
        return frozen((packed >> np.uint64(8)).astype(np.int64))

    @property
    def nobs_unkeyed(self) -> int:
        """The number of rows that are in no fit, since their `by` or `on` is missing."""
        return self._found.unkeyed

    @cached_property
    def df_resid(self) -> NDArray[Any]:
        """Observations less coefficients; 0 where nothing was fitted. Under decay, fractions."""
        df = self._arrays.field("df_resid")
        return frozen(df.astype(np.float64 if self.cov_type == "decay" else np.int64))

    @property
    def df_inference(self) -> NDArray[Any]:
        """The degrees of freedom of the tests: `df_resid`, or the clusters less one."""
        df: Any = self._found.df_inference
        return self.df_resid if df is None else frozen(df)

    @property
    def cov_type(self) -> str:
        """The kind of standard errors: that of `ols`, or "decay"."""
        return self._found.cov_type

    @cached_property
    def status(self) -> NDArray[Any]:
        """For each fit "ok", or why some of its numbers are NaN, such as "redundant columns"."""
        return frozen(np.array(STATUSES, object)[self._arrays.statuses()])

    def table(self) -> Table:
        """A row per fit: its key, each coefficient with its `_se`, `_t` and `_pvalue`, and more.

        >>> fr.rolling_ols([1, 2, 3, 4], [1, 3, 4, 9], window=3, intercept=False).table().columns
        ('row', 'x1', 'x1_se', 'x1_t', 'x1_pvalue', 'rsquared', 'resid_sd', 'nobs', 'status')
        """
        tests = {"_se": self.bse, "_t": self.tvalues, "_pvalue": self.pvalues}
        return self._table({"": self.params, **tests})

    def __len__(self) -> int:
        return len(self.params)

    def __iter__(self) -> Iterator[Any]:
        return iter(key_items(self.keys))

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        """Without this, NumPy and pandas would silently take the keys for the values."""
        raise TypeError("Fits are not one array. Use params, or a frame from table().to_pandas().")

    def __contains__(self, key: Any) -> bool:
        return self._index.position(key) is not None

    def __getitem__(self, key: Any) -> Fit:
        """The whole fit of one group or response."""
        if self._found.estimate_of is None:
            raise TypeError(
                "A rolling result keeps no whole fits. Index its arrays, as in fits.params[row], "
                "or call ols on the window's rows."
            )
        if (position := self._index.position(key)) is None:
            raise KeyError(f"There is no fit for {key!r}; the keys start with {self.keys[:5]}.")
        if (status := self.status[position]) in _NO_WHOLE_FIT:
            raise DataError(
                f'There is no whole fit for {key!r}, whose status is "{status}": '
                f"{_NO_WHOLE_FIT[status]}. To skip such keys, look at fits.status."
            )
        return Fit(self._found.estimate_of(position))

    def __repr__(self) -> str:
        return repr(self._table({"": self.params}))

    def _repr_html_(self) -> str:
        return self._table({"": self.params})._repr_html_()

    def _field(self, name: str) -> NDArray[Any]:
        return frozen(self._arrays.field(name).copy())

    def _table(self, by_suffix: Mapping[str, Vector]) -> Table:
        last = {name: getattr(self, name) for name in ("rsquared", "resid_sd", "nobs", "status")}
        estimates = [
            (name + suffix, values[:, j])
            for j, name in enumerate(self.names)
            for suffix, values in by_suffix.items()
        ]
        columns: dict[str, NDArray[Any]] = {}
        for name, values in [*self._found.key_columns.items(), *estimates]:
            columns[unused_name(name, columns, last)] = values
        table = Table(columns | last, title=counted(len(self), "fit"), index=self._found.row_index)
        headers = dict(zip(self._found.key_columns, columns, strict=False))
        table._natives = {headers[name]: each for name, each in (self._found.natives or {}).items()}
        return table

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(list(self._found.key_columns.values()))


def _in_slices(function: Callable[[Vector, Any], Vector], first: Vector, second: Any) -> Vector:
    """One call on all the rows would keep Ctrl-C waiting, and need large temporaries."""
    result, step = np.empty_like(first), 1 + 100_000 // first.shape[1]
    for start in range(0, len(result), step):
        rows = slice(start, start + step)
        result[rows] = function(first[rows], second[rows])
    return frozen(result)
