"""Group keys: codes for a batch's rows, values that outlast the batch, and their final order."""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._design.levels import in_order, order_of
from fastreg._errors import DataError
from fastreg._passes.inputs import is_table
from fastreg._sources.arrays import TICKS_PER_DAY, array_numbers
from fastreg._sources.batch import Column, Labels, Level, Numbers, Time
from fastreg._sources.categories import python_values
from fastreg._sources.columns import distinct_rows, first_seen, levels_at, values_at
from fastreg._sources.frames import TableSource
from fastreg._sources.labels import LabelTypes, is_padded, level_text, number_levels, time_of
from fastreg._sources.native import Native, joined_native
from fastreg._sources.origin import Locate

_OBJECT = np.dtype(object)


@dataclass
class KeyColumn:
    """One key column with a value for each group, in pieces as the batches brought them."""

    types: LabelTypes
    order: set[tuple[Level, ...]]
    pieces: list[NDArray[Any]]
    """Numbers and times as NumPy holds them, and other labels as objects."""
    natives: list[Native | None]
    has_numbers: bool = False
    """Among the objects."""

    @classmethod
    def of(cls, column: Column, rows: NDArray[np.int64], native: Native | None) -> KeyColumn:
        if isinstance(column, Numbers) and column.ticks_per_day > TICKS_PER_DAY["ns"]:
            raise DataError("Times that serve as keys must be in nanoseconds or a coarser unit.")
        if isinstance(column, Labels):
            piece = np.array(levels_at(column, rows), object)
            order = set(order_of(column.levels) if column.ordered else ())
        else:
            piece, order = values_at(column, rows), set()
        return cls(LabelTypes.of(column), order, [piece], [native], holds_numbers(piece))

    def copy(self) -> KeyColumn:
        return replace(
            self, order=set(self.order), pieces=list(self.pieces), natives=list(self.natives)
        )

    def labels(self) -> list[Any]:
        return [label for piece in self.pieces for label in _labels(piece)]

    def joined(self) -> NDArray[Any]:
        """In the one type that the pieces have, or else as labels."""
        kinds = {each.dtype.kind if each.dtype.kind in "Mm" else each.dtype for each in self.pieces}
        return np.concatenate(self.pieces) if len(kinds) == 1 else np.array(self.labels(), object)

    def column(self) -> Column:
        if (keys := self.joined()).dtype != _OBJECT:
            return array_numbers(keys, "by")
        code_of: dict[Level, int] = {}
        codes = (code_of.setdefault(label, len(code_of)) for label in keys.tolist())
        return Labels(np.fromiter(codes, np.int32, len(keys)), list(code_of))

    def extend(self, other: KeyColumn, is_new: NDArray[np.bool_]) -> None:
        """Append the other's new groups, in time that does not grow with the groups held here."""
        self.order.update(other.order)
        self.types = self.types.merged(other.types)
        self.has_numbers |= other.has_numbers
        start = 0
        for piece, native in zip(other.pieces, other.natives, strict=True):
            if (rows := np.flatnonzero(is_new[start : start + len(piece)])).size:
                self.pieces.append(piece[rows])
                self.natives.append(native and native.take(rows))
            start += len(piece)

    def finished(self, name: str) -> tuple[NDArray[Any], Native | None, NDArray[Any]]:
        """The keys as an array and in the data's own type, and numbers that sort as they do."""
        array, ranks = self._sortable(name)
        native = joined_native(self.natives)
        if native and (array.dtype == _OBJECT or not _fits_numpy(native)):
            array = np.fromiter(python_values(native.values), object, len(array))
        elif native and str(native.dtype) == "category":  # of numbers or dates
            own = np.asarray(native.values)
            array = array if own.dtype == _OBJECT else own
        elif Time.ZONED in self.types.times:
            times = array.astype("M8[us]").tolist()
            array = np.array([each.replace(tzinfo=datetime.timezone.utc) for each in times], object)
        return array, native, ranks

    def _sortable(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        types = self.types
        are_objects = {dtype == _OBJECT for dtype in types.dtypes}
        is_one_type = len(types.times) == 1 and (len(types.dtypes) == 1 or any(types.times))
        if is_one_type and are_objects == {False}:
            array = np.concatenate(self.pieces)
            return array, array
        if Time.DURATIONS in types.times and len(are_objects) > 1:
            raise DataError(f"{name} holds durations in only part of the data. Give it one type.")
        labels = self.labels()
        distinct = set(labels)
        types.check(distinct, name)
        rank_of = {label: rank for rank, label in enumerate(in_order(distinct, self.order))}
        ranks = np.array([rank_of[label] for label in labels])
        are_text = {isinstance(label, str) for label in distinct}
        if types.times & {Time.DATES, Time.ZONED}:
            return np.array(labels, "M8"), ranks
        if are_text == {False} and (numbers := np.array(labels)).tolist() == labels:
            return numbers.astype(object) if any(types.times) else numbers, ranks
        if len(are_text) > 1 and any(map(is_padded, distinct)):  # beside 09, 10 is a code too
            labels = list(map(level_text, labels))
        return np.array(labels, object), ranks


def group_codes(columns: Sequence[Column]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Each row's group or -1, and each group's first row."""
    codes, first_rows = distinct_rows(columns[0])
    for column in columns[1:]:
        inner, inner_rows = distinct_rows(column)
        pairs = codes * np.int64(len(inner_rows)) + inner
        codes, first_rows = first_seen(Numbers(pairs, (codes < 0) | (inner < 0)))
    return codes, first_rows


def holds_numbers(piece: NDArray[Any]) -> bool:
    return piece.dtype == _OBJECT and set(map(type, piece)) != {str}


def _labels(piece: NDArray[Any]) -> list[Any]:
    return list(piece.tolist()) if piece.dtype == _OBJECT else number_levels(piece)


def _fits_numpy(native: Native) -> bool:
    """Whether NumPy has a type for these values, as it has not for periods, zones or decimals."""
    [first] = python_values(native.take(np.zeros(1, np.int64)).values)
    is_number = isinstance(first, int | float | np.number | np.bool_)
    return is_number or time_of(first) in (Time.DATES, Time.DURATIONS)


def key_roles(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Key columns by what messages call them."""
    return {f"by ({name!r})": each for name, each in columns.items()}


def column_names(columns: Mapping[str, Any]) -> dict[str, str | None]:
    """Without the vectors, which a result does not keep."""
    return {name: each if isinstance(each, str) else None for name, each in columns.items()}


def refuse_missing_key(codes: NDArray[Any], locate: Locate, what: str = "The key") -> None:
    if codes.min(initial=0) < 0:
        raise DataError(
            f"{what} is missing in {locate(int(codes.argmin()))}. Fill it in, or leave such rows "
            'out with missing="drop".'
        )


def named_keys(by: Any, has_names: bool) -> dict[str, Any]:
    """The columns that `by` names or holds, by what the result calls them."""
    if getattr(by, "nlevels", 1) > 1:  # a pandas MultiIndex
        by = list(map(by.get_level_values, range(by.nlevels)))
    elif isinstance(by, np.ndarray) and by.ndim == 2:
        by = list(by.T)
    elif isinstance(by, list) and by and all(isinstance(each, tuple) for each in by):
        if len(set(map(len, by))) > 1:
            raise DataError("The tuples in by differ in length; each must be one row's key.")
        by = list(map(list, zip(*by, strict=True)))
    if is_table(by):
        columns = TableSource(by, "by").vectors()
    else:
        is_list = _lists_columns(by, has_names)
        columns = {}
        for j, each in enumerate(by if is_list else [by]):
            name = each if isinstance(each, str) else getattr(each, "name", None)
            is_named = isinstance(name, str) and name and name not in columns
            columns[str(name) if is_named else f"group{j + 1}" if is_list else "group"] = each
    if by is None or not columns:
        raise DataError("by must be a column's name or a label for each row, or several of them.")
    return columns


def _lists_columns(by: Any, has_names: bool) -> bool:
    """Whether `by` lists columns, not labels. Text is labels if it repeats or X has no names."""
    if not isinstance(by, list | tuple) or not all(hasattr(each, "__len__") for each in by):
        return False
    names = [each for each in by if isinstance(each, str)]
    return not names or (has_names and len(set(names)) == len(names))
