"""The type of every tabular result."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastreg._errors import DataError, counted
from fastreg._optional import require

_REMEDY = 'Take a column, as in table["name"][:3], or a frame from to_pandas() or to_polars().'


class Table:
    """Named columns of equal length, each a read-only NumPy array.

    >>> table = fr.Table({"term": ["a", "b"], "estimate": [1.5, -0.25]})
    >>> table
    term  estimate
    --------------
    a         1.50
    b        -0.25
    >>> len(table), table.columns, table["estimate"].tolist()
    (2, ('term', 'estimate'), [1.5, -0.25])
    """

    _index: Any = None
    _natives: Mapping[str, Any] = MappingProxyType({})
    """Columns of group keys in their original type, for which NumPy may have no dtype."""

    def __init__(
        self, columns: Mapping[str, ArrayLike], *, title: str = "", index: Any = None
    ) -> None:
        self.title, self._index = title, index
        self._arrays = {name: _as_column(name, values) for name, values in columns.items()}
        for name, array in self._arrays.items():
            if len(array) != len(self):
                raise DataError(
                    f"Column {name!r} has {counted(len(array), 'row')} but {self.columns[0]!r} "
                    f"has {len(self):,}; they must have the same number."
                )

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns."""
        return tuple(self._arrays)

    @property
    def index(self) -> Any:
        """The pandas index of the rows that the table is about, or None."""
        return self._index

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values()), ()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if not isinstance(name, str):
            raise TypeError(f"A Table is indexed by one column's name. {_REMEDY}")
        if name not in self._arrays:
            raise KeyError(f"There is no column {name!r}; the columns are {list(self)}.")
        view = self._arrays[name].view()
        view.flags.writeable = False
        return view

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        """Without this, NumPy and pandas would silently take the names for the values."""
        raise TypeError(f"A Table is not one array. {_REMEDY}")

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, without a copy.

        >>> fr.Table({"a": [0.5, 2.0]}).to_dict()
        {'a': array([0.5, 2. ])}
        """
        return {name: self[name] for name in self}

    def to_pandas(self) -> Any:
        """A pandas DataFrame, with the table's `index`.

        >>> fr.Table({"a": [1, 2]}).to_pandas().shape
        (2, 1)
        """
        pandas = require("pandas", purpose="Table.to_pandas")
        frame = pandas.DataFrame(self._exported("to_pandas", np.asarray))
        if self.index is not None:
            frame.index = self.index.copy()
        return frame

    def to_polars(self) -> Any:
        """A Polars DataFrame.

        >>> fr.Table({"a": [1, 2]}).to_polars().shape
        (2, 1)
        """
        polars = require("polars", purpose="Table.to_polars")
        return polars.DataFrame(self._exported("to_polars", partial(_portable, seconds="ms")))

    def to_arrow(self) -> Any:
        """A PyArrow Table.

        >>> fr.Table({"a": [1, 2]}).to_arrow().shape
        (2, 1)
        """
        pyarrow = require("pyarrow", extra="files", purpose="Table.to_arrow")
        return pyarrow.table(self._exported("to_arrow", _portable))

    def _exported(self, method: str, convert: Callable[[NDArray[Any]], Any]) -> dict[str, Any]:
        typed = {name: getattr(each, method)() for name, each in self._natives.items()}
        return {
            name: convert(self[name]) if typed.get(name) is None else typed[name] for name in self
        }

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """Lets a table be a formula's data, where it would otherwise pass for a list of paths."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        return repr(self._preview())

    def _repr_html_(self) -> str:
        return str(self._preview()._repr_html_())

    def _preview(self) -> Any:
        from fastreg._format.tabulate import preview

        return preview(self.to_dict(), len(self), self.title, self.index)


def _as_column(name: str, values: ArrayLike) -> NDArray[Any]:
    if isinstance(values, list | tuple) and any(isinstance(v, list | tuple) for v in values):
        return np.fromiter(values, dtype=object, count=len(values))
    array = np.asarray(values)
    if array.ndim != 1:
        raise DataError(f"Column {name!r} has shape {array.shape}; it must have one dimension.")
    return array


def _portable(array: NDArray[Any], seconds: str = "s") -> Any:
    """A column as Polars and Arrow take it. `seconds` replaces time units of 1 s or more."""
    if array.dtype.kind == "O":
        cells = array.tolist()
        is_text = any(isinstance(cell, str) for cell in cells)  # keys may mix it with numbers
        return [str(c) if is_text and isinstance(c, int | float) else c for c in cells]
    if array.dtype.kind in "mM" and array.dtype != "M8[D]":
        unit = np.datetime_data(array.dtype)[0]
        unit = unit if unit in ("ms", "us", "ns") else seconds if len(unit) == 1 else "ns"
        return array.astype(f"{array.dtype.kind}8[{unit}]")
    return array


def plain(value: Any) -> Any:
    """Arrays and numbers as values that strict JSON can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
