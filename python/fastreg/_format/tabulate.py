"""Tables as text."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._errors import counted
from fastreg._format.document import Caption, Summary
from fastreg._format.grid import Column, Grid
from fastreg._format.numbers import UNDEFINED, format_column, format_number, format_pvalue
from fastreg._sources.origin import is_positions

_MOST_ROWS = 60
_EDGE_ROWS = 10
_LONGEST_CELL = 200

Columns = Mapping[str, NDArray[Any]]


def preview(table: Columns, rows: int, title: str, index: Any) -> Summary:
    """A table as it prints. A long one shows only its first and last rows."""
    size = Caption(counted(rows, "row"))
    shown = np.arange(rows) if rows <= _MOST_ROWS else np.r_[:_EDGE_ROWS, -_EDGE_ROWS:0]
    grid = tabulate({name: table[name][shown] for name in table})
    if not (is_positions(index) or ("row" in table and np.array_equal(index, table["row"]))):
        labels = [_cell(label).removesuffix(" 00:00:00") for label in index[shown]]
        grid = Grid([Column(str(index.name or "index"), labels, False), *grid.columns])
    if rows <= _MOST_ROWS:
        return Summary(title, grid, *([] if rows else [size]))
    columns = [
        Column(c.header, [*c.cells[:_EDGE_ROWS], "...", *c.cells[_EDGE_ROWS:]], c.numeric)
        for c in grid.columns
    ]
    return Summary(title, Grid(columns), size)


def tabulate(
    table: Columns,
    headers: Mapping[str, str] | None = None,
    formats: Mapping[str, Callable[[float], str]] | None = None,
) -> Grid:
    """Every row of a table. `headers` picks and names columns; `formats` overrides their look."""
    if headers is None:
        headers = {name: name for name in table if name != "log10_pvalue" or "pvalue" not in table}
    columns = []
    for name, header in headers.items():
        if formats and name in formats:
            cells = list(map(formats[name], table[name].tolist()))
        else:
            cells = format_cells(table, name)
        columns.append(Column(header, cells, table[name].dtype.kind in "fiu"))
    return Grid(columns)


def format_cells(table: Columns, name: str) -> list[str]:
    """One column as text."""
    array = table[name]
    if array.dtype.kind == "M":
        return [UNDEFINED if day == "NaT" else day for day in _dates(array)]
    if array.dtype.kind != "f":
        return [_cell(value) for value in array]
    if name == "pvalue" and "log10_pvalue" in table:
        return list(map(format_pvalue, array.tolist(), table["log10_pvalue"].tolist()))
    if f"_{name}".endswith("_pvalue") and not name.startswith("log10_"):
        return list(map(format_pvalue, array.tolist()))
    return format_column(array.tolist())


def _dates(array: NDArray[Any]) -> list[str]:
    """Dates and times in the coarsest unit that loses nothing."""
    for unit in ("D", "s", "ms"):
        if np.array_equal(coarse := array.astype(f"M8[{unit}]"), array, equal_nan=True):
            return [str(value) for value in coarse]
    return [str(value) for value in array]


def _cell(value: object) -> str:
    # Integers stay plain, since in a table they are often labels, such as years.
    if value is None:
        return UNDEFINED
    if isinstance(value, float):
        return format_number(value)
    text = ", ".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 3] + "..."
