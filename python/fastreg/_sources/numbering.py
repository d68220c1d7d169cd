"""Numbers for labels, or for combinations of them, that hold from one batch to the next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._cached import cached_property
from fastreg._sources.batch import Column, Labels, Level, Numbers
from fastreg._sources.columns import distinct_rows, label_threads, levels_at
from fastreg._sources.labels import LabelTypes

Codes = NDArray[np.int32]
"""Numbers from 0, and -1 for a label that is missing or unknown."""


class Labelled(NamedTuple):
    """What some numbers stand for: a row of these columns for each."""

    columns: tuple[Column, ...]
    types: tuple[LabelTypes, ...]
    """Those that each column has had."""


class Numbering:
    """Of one column. Whole numbers, as most ids are, never become Python objects."""

    def __init__(self) -> None:
        self.types = LabelTypes()
        self._whole: _core.labels.Index | None = _core.labels.Index()
        self._first: Column | None = None
        self._is_pieced = False

    def __len__(self) -> int:
        if self._whole is not None:
            return len(self._whole)
        return len(self.numbers if self._first is None else self._first[0])

    @cached_property
    def numbers(self) -> dict[Level, int]:
        """Made only for a second batch, since millions of Python labels take seconds."""
        labels = levels_at(self.labels(), np.arange(len(self)))
        return {label: number for number, label in enumerate(labels)}

    def labels(self) -> Column:
        if self._whole is not None:
            return Numbers(self._whole.keys())
        return self._first or Labels(np.arange(len(self), dtype=np.int32), list(self.numbers))

    def number(self, column: Column, grow: bool = True, types: LabelTypes | None = None) -> Codes:
        """`types` are those that the column has had, if it holds the labels of several batches."""
        self._is_pieced |= grow and bool(types or len(self))
        codes = self._codes(column, grow)
        if grow and codes.max(initial=-1) >= 0:
            self.types = self.types.merged(types or LabelTypes.of(column))
        return codes

    def check(self, name: str) -> None:
        """Refuse labels that the types of several batches may have split or joined."""
        if self._is_pieced and (self._whole is None or len(self.types.dtypes) > 1):
            self.types.check(set(levels_at(self.labels(), np.arange(len(self)))), name)

    def _codes(self, column: Column, grow: bool) -> Codes:
        if self._whole is not None and (whole := _whole_numbers(column)):
            if grow:
                vars(self).pop("numbers", None)
            return self._whole.number(*whole, grow, label_threads(len(whole[0])))
        codes, rows = distinct_rows(column)
        if not len(rows):
            return codes
        if grow and not len(self):
            self._whole, self._first = None, take(column, rows)
            return codes
        numbers, labels = self.numbers, levels_at(column, rows)
        if grow:
            self._whole = self._first = None
            found = [numbers.setdefault(label, len(numbers)) for label in labels]
        else:
            found = [numbers.get(label, -1) for label in labels]
        return np.array([*found, -1], np.int32)[codes]


class Grouping:
    """Of the combinations of several columns' labels."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names, self.columns = names, [Numbering() for _ in names]
        self._pairs = [_core.labels.Index() for _ in names[1:]]

    def __len__(self) -> int:
        return len(self._pairs[-1] if self._pairs else self.columns[0])

    def __reduce__(self) -> tuple[Any, ...]:
        labels = [own.labels() for own in self.columns] if self._pairs else []
        return Grouping.of, (self.names, self.labelled(), labels)

    @classmethod
    def of(
        cls, names: Sequence[str], labelled: Labelled, labels: Sequence[Column] = ()
    ) -> Grouping:
        """`labels` keep each column's own numbers, though some may be in no combination."""
        grouping = cls(names)
        for own, column, types in zip(grouping.columns, labels, labelled.types, strict=False):
            own.number(column, True, types)
        grouping.merge(labelled)
        return grouping

    def number(self, columns: Sequence[Column], grow: bool = True) -> Codes:
        return self.combine(self.number_each(columns, grow), grow)

    def number_each(self, columns: Sequence[Column], grow: bool = True) -> list[Codes]:
        return [own.number(each, grow) for own, each in zip(self.columns, columns, strict=True)]

    def combine(self, parts: Sequence[Codes], grow: bool = True) -> Codes:
        codes = parts[0]
        for pairs, inner in zip(self._pairs, parts[1:], strict=True):
            keys = np.left_shift(codes, 32, dtype=np.int64)
            keys |= inner
            codes = pairs.number(keys, keys < 0, grow, label_threads(len(keys)))
        return codes

    def merge(self, other: Labelled) -> Codes:
        """The number here of each of the other's combinations."""
        each = zip(self.columns, *other, strict=True)
        return self.combine([own.number(column, True, types) for own, column, types in each])

    def members(self) -> list[Codes]:
        """For each column, the number of each combination's label."""
        codes = np.arange(len(self), dtype=np.int32)
        found: list[Codes] = []
        for pairs in reversed(self._pairs):
            keys = pairs.keys()[codes] if found else pairs.keys()
            codes = (keys >> 32).astype(np.int32)
            found.append(keys.astype(np.int32))
        return [codes, *reversed(found)]

    def labelled(self) -> Labelled:
        columns = [own.labels() for own in self.columns]
        if self._pairs:
            columns = list(map(take, columns, self.members()))
        return Labelled(tuple(columns), tuple(own.types for own in self.columns))

    def check(self) -> None:
        for own, name in zip(self.columns, self.names, strict=True):
            own.check(name)


def take(column: Column, rows: NDArray[Any]) -> Column:
    """These rows, none of which may be missing."""
    if isinstance(column, Labels):
        return column._replace(codes=column.codes[rows])
    return column._replace(values=column.values[rows], missing=None)


def _whole_numbers(column: Column) -> tuple[NDArray[np.int64], NDArray[np.bool_] | None] | None:
    """With floats too, since one missing id makes pandas hold them all so."""
    if isinstance(column, Labels) or column.time or column.values.dtype.char in "?efg":
        return None
    values, missing = column.values, column.missing
    with np.errstate(invalid="ignore"):
        keys = values.astype(np.int64, copy=False)
    if values.dtype.kind == "i":
        return keys, missing
    missing = np.isnan(values) if missing is None else missing | np.isnan(values)
    is_whole = (keys == values) & (values < 2.0**63) & (keys > -(2**63))
    return (keys, missing) if (is_whole | missing).all() else None
