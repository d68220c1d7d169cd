"""Further rows for a fitted model, matched to its columns by name or else by position."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastreg._design.design import Design
from fastreg._design.keys import check_predictors
from fastreg._design.levels import only_known
from fastreg._design.matrix import Matrix
from fastreg._design.roles import NO_ROLES, Roles
from fastreg._errors import DataError, some_of
from fastreg._passes.inputs import as_predictors, columns_by_name, is_table, opened
from fastreg._passes.partitioned import PartitionedRows
from fastreg._passes.rows import Rows, TableRows
from fastreg._passes.totals import Totals
from fastreg._sources.alignment import check_in_step
from fastreg._sources.batch import Batch, Labels, Level, Numbers, Request, Result, Source
from fastreg._sources.columns import has_rows, is_frame, numbered
from fastreg._sources.distributed import engine_of
from fastreg._sources.frames import TableSource
from fastreg._sources.numbering import Numbering
from fastreg._sources.open import open_source
from fastreg._sources.series import library_of


def rows_to_predict(
    totals: Totals,
    X: Any,
    roles: Roles = NO_ROLES,
    *,
    response: bool = False,
    is_lenient: bool = False,
    keys: Iterable[tuple[str, Numbering]] = (),
) -> TableRows:
    """With `is_lenient`, there may be any number of levels that the fit never saw.

    `keys` are the fitted groups, by column. Like levels, they settle what a file's cells mean.
    """
    check_in_step({"X": X, **roles.given()})
    source = opened(_named(totals.design, X), roles)
    source = with_known_levels(totals, source) if is_lenient else source
    texts = ((name, own) for name, own in keys if source.paths and isinstance(own.labels(), Labels))
    levels = {name: frozenset(own.numbers) for name, own in texts} | totals.levels()
    return TableRows(totals.design, source, roles, response=response, levels=levels)


def with_known_levels(totals: Totals, source: Source) -> Source:
    """New levels become missing values, so that they do not count towards the limit on columns."""
    levels = totals.levels()
    factors = {part.column: levels[part.column] for part in totals.design.blocks.factors}
    return _KnownLevels(source, factors) if factors else source


class _KnownLevels(Source):
    def __init__(self, source: Source, levels: Mapping[str, frozenset[Level]]) -> None:
        self._source, self._levels = source, levels
        self.rereadable, self.rows = source.rereadable, source.rows
        self.engine, self.paths = source.engine, source.paths

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return self._source.names(mentioned)

    def only(self, columns: Sequence[str]) -> Source:
        return _KnownLevels(self._source.only(columns), self._levels)

    def reduce(
        self, work: Callable[[Source], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._source.reduce(partial(_on_known_levels, work, self._levels), merge)

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        for batch in self._source.batches(request, progress):
            known = {n: only_known(batch.columns[n], each) for n, each in self._levels.items()}
            yield batch._replace(columns={**batch.columns, **known})


def _on_known_levels(
    work: Callable[[Source], Result], levels: Mapping[str, frozenset[Level]], part: Source
) -> Result:
    return work(_KnownLevels(part, levels))


def plain_array(design: Design, X: Any) -> Matrix | None:
    """An array of floats with a column for each predictor as one matrix, with no source."""
    if type(X) is not np.ndarray or X.dtype.kind != "f" or not (keys := design.array_keys):
        return None
    width = len(keys) - 1
    if X.ndim == 1 and width > 1:  # one row
        X = X[None]
    if not (width and X.ndim and (X.shape[1:] or (1,)) == (width,)):
        return None
    return Matrix(len(X), (Numbers(X),), (), keys, design)


def rows_to_diagnose(totals: Totals, X: Any, y: Any, roles: Roles) -> Rows:
    """From (X, y), or from data that holds the response too."""
    if y is not None and engine_of(X):
        return PartitionedRows(partial(rows_to_diagnose, totals), X, y, roles)
    if y is None and is_positional(X):
        raise DataError("Pass y as well as X, or data with named columns that holds both.")
    check_in_step({"X": X, "y": y, **roles.given()})
    design = totals.design
    data, responses = _named(design, X), design.outcome.expression.columns
    if y is not None:
        if not is_table(data) or len(responses) != 1:
            raise DataError("Pass either X and y in memory, or data that holds the response.")
        data = TableSource(data, "X").beside(responses[0], y)
    return TableRows(design, opened(data, roles), roles, levels=totals.levels())


def _named(design: Design, X: Any) -> Any:
    """X as data whose columns have the names that the model knows."""
    wanted, parent = design.required_columns(response=False), design.parent_columns
    is_series = library_of(X) == "pandas" and not is_frame(X)
    if isinstance(X, Mapping) or (is_series and _is_row(X, wanted)):
        return _as_one_row(dict(X.items()))
    lacks_names = design.numeric_only and _lacks_numbered_names(X, parent or wanted)
    return _by_position(X, wanted, parent) if is_series or lacks_names or is_positional(X) else X


def numbered_columns(X: Any) -> dict[str, Any]:
    """The columns of a bare array, as x1, x2, ..."""
    values = as_predictors(X).values
    check_predictors(width := values.shape[1] if values.ndim == 2 else 1)
    return _by_position(X, numbered(width))


def is_positional(X: Any) -> bool:
    """Whether X is values without column names, as opposed to data."""
    if isinstance(X, list | tuple):
        return not X or X[0] is None or not _is_data(X[0])
    if library_of(X) == "pandas" and not is_frame(X):  # a row of a frame is indexed by names
        return not all(isinstance(label, str) for label in X.index[:1])
    return not is_table(X) and not _is_data(X)


def _is_row(series: Any, wanted: tuple[str, ...]) -> bool:
    """Whether a pandas Series is a row of a frame, and so is indexed by the columns' names."""
    is_named = all(isinstance(label, str) for label in series.index[:1])
    return is_named and (len(wanted) > 1 or any(name in series.index for name in wanted))


def _is_data(X: Any) -> bool:
    is_values = isinstance(X, list | tuple | range | np.ndarray) or library_of(X)
    if is_table(X) or hasattr(type(X), "collect_schema"):
        return True
    try:
        return not is_values and bool(open_source(X))
    except DataError:
        return False


def _lacks_numbered_names(X: Any, wanted: tuple[str, ...]) -> bool:
    """A fit on bare arrays has no names to match, so a frame's columns are taken in order."""
    is_numbered = (
        bool(wanted) and wanted[-1] == f"x{len(wanted)}" and wanted == numbered(len(wanted))
    )
    return is_numbered and is_frame(X) and set(TableSource(X).names()).isdisjoint(wanted)


def _by_position(X: Any, wanted: tuple[str, ...], parent: tuple[str, ...] = ()) -> dict[str, Any]:
    """X has the `wanted` columns or, for a sub-model, all those of its `parent`."""
    if is_table(X):
        columns = list(columns_by_name(X).values())
    elif library_of(X) and len(wanted) == 1:
        columns = [X]
    else:
        try:
            values = np.asanyarray(X)
        except ValueError as error:
            raise DataError("The rows of X differ in length.") from error
        if values.dtype.kind in "US":
            values = np.asarray(X, dtype=object)
        if values.ndim > 2:
            raise DataError(f"X must have 1 or 2 dimensions, not the shape {values.shape}.")
        if values.ndim < 2:  # a column of the one predictor, or one row of several
            values = values.reshape((-1, 1) if len(wanted) <= 1 else (1, -1))
        if not wanted:
            return {"": np.zeros(len(values))}
        columns = [values[:, j] for j in range(values.shape[1])]
    if len(wanted) < len(columns) == len(parent) and set(wanted) <= set(parent):
        wanted = parent
    if len(columns) != len(wanted):
        shown = some_of(wanted)
        raise DataError(
            f"X has {len(columns)} columns, but the model has {len(wanted)} predictors ({shown})."
        )
    return dict(zip(wanted, columns, strict=True))


def _as_one_row(X: Any) -> dict[str, Any]:
    """{"a": 5} means a row, and beside columns a single value stands for all their rows."""
    single = {name for name, each in X.items() if isinstance(each, float) or not has_rows(each)}
    rows = next((len(each) for name, each in X.items() if name not in single), 1)
    return {name: _repeated(each, rows) if name in single else each for name, each in X.items()}


def _repeated(value: Any, rows: int) -> Any:
    return np.array([value] * rows) if type(value) in (float, np.float64) else [value] * rows
