"""Finding a totals row, which would dominate a fit, among the last rows of a file."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Labels, Numbers

_ALWAYS_SUMMED_ROWS = 100_000
_SAMPLED_LABELS = 2000
_TAIL_ROWS = 4  # a total may be followed by a mean or a count
# These serve both Python's re and Arrow's RE2.
_LABEL = r"(?i)^[\s*(\[_=-]*({})[\s*)\]）:：._=-]*$"
SUM_WORD = _LABEL.format(
    r"(grand |sub-? ?)?totals?( .*)?|.* (sub-?)?total|sum|(zwischen)?summe|gesamt\w*|insgesamt|"
    r"totale|totaal|somme|suma|итого|всего|.*([合总總小共]\s*[计計]|总和|汇总)|합계"
)
_MEAN_WORD = _LABEL.format("average|mean|.*平均值?")


def is_totals_word(text: object) -> bool:
    is_short = isinstance(text, str) and len(text) < 60
    return is_short and any(re.match(word, str(text)) for word in (SUM_WORD, _MEAN_WORD))


def rows_labelled(word: str, batch: Batch, captions: Any, rows: int) -> NDArray[np.bool_]:
    """Which of the batch's first rows have a label that matches."""

    def flags(texts: Any) -> NDArray[np.bool_]:
        return np.asarray(pc.match_substring_regex(texts, word).fill_null(False))

    found = np.zeros(rows, bool) if captions is None else flags(captions[:rows])
    for column in batch.columns.values():
        if isinstance(column, Labels):
            used, codes = np.unique(column.codes[:rows], return_inverse=True)
            texts = [str(column.levels[code]) if code >= 0 else "" for code in used]
            found = found | flags(pa.array(texts))[codes]
    return found


def totals_error(place: str, evidence: str) -> DataError:
    return DataError(
        f"{place} looks like a totals row: {evidence}. Delete such rows; if it is data, use "
        "fr.scan(..., check_totals=False) / --no-check-totals."
    )


class _Row(NamedTuple):
    values: NDArray[np.float64]
    caption: str | None
    locate: Callable[[int], str]
    position: int


class TotalsCheck:
    """Keeps the sums of a file's numeric columns apart from its last rows, and compares the two.

    Summing would slow a long file, whose totals stand out by size alone. So unless it is
    `thorough`, the check then only says whether a thorough one is needed.
    """

    def __init__(self, thorough: bool) -> None:
        self._rows_to_sum = math.inf if thorough else _ALWAYS_SUMMED_ROWS
        self._tail: deque[_Row] = deque()
        self._latest: deque[tuple[Batch, Any]] = deque(maxlen=2)  # the tail may span both
        self._names: list[str] = []
        self._averages = 0  # with several rows so labelled, "Average" is a rating
        self._sums = self._counts = self._peaks = np.zeros(0)

    def add(self, batch: Batch, captions: Any) -> None:
        if self._rows_to_sum >= 0:
            self._take_in(batch, captions)
        elif len(_last_rows(list(numbers_in(batch).values()), batch.rows)):
            self._latest.append((batch, captions))

    def _take_in(self, batch: Batch, captions: Any) -> None:
        if not self._names:
            self._names = list(batch.columns)
            self._sums, self._counts, self._peaks = np.zeros((3, len(self._names)))
        self._rows_to_sum -= batch.rows
        if self._averages < 2 and (rows := min(batch.rows, _SAMPLED_LABELS)):
            self._averages += rows_labelled(_MEAN_WORD, batch, captions, rows).sum()
        columns = numbers_in(batch)
        last = _last_rows(list(columns.values()), batch.rows)
        if not len(last):
            return
        values = np.full((len(last), len(self._names)), np.nan)
        while len(self._tail) + len(last) > _TAIL_ROWS:
            self._absorb(self._tail.popleft().values)
        for at, column in columns.items():
            absent = False if column.missing is None else column.missing[last]
            values[:, at] = np.where(absent, np.nan, column.values[last])
            self._absorb_column(at, column, int(last[0]))
        for row, position in zip(values, last.tolist(), strict=True):
            caption = _caption(batch, captions, position)
            self._tail.append(_Row(row, caption, batch.locate, position))

    def finish(self) -> bool:
        """Refuse a totals row. Return whether the matter is settled."""
        if self._rows_to_sum < 0:
            for part in self._latest:
                self._take_in(*part)
            return not any(
                r.caption or (abs(r.values) / 10 > self._peaks).any() for r in self._tail
            )
        for row in self._tail:
            if evidence := self._evidence(row, is_last=row is self._tail[-1]):
                raise totals_error(row.locate(row.position), evidence)
            self._absorb(row.values)
        return True

    @np.errstate(all="ignore")
    def _absorb_column(self, at: int, column: Numbers, stop: int) -> None:
        rows = slice(0 if self._rows_to_sum >= 0 else max(stop - 1000, 0), stop)
        values = column.values[rows].astype(np.float64, copy=False)
        absent = np.isnan(values) | (column.missing is not None and column.missing[rows])
        values = values[~absent]
        self._sums[at] += values.sum()
        self._counts[at] += len(values)
        self._peaks[at] = np.abs(values).max(initial=self._peaks[at])

    @np.errstate(all="ignore")
    def _absorb(self, values: NDArray[np.float64]) -> None:
        self._sums += np.where(np.isnan(values), 0, values)
        self._counts += ~np.isnan(values)
        self._peaks = np.fmax(self._peaks, np.abs(values))

    @np.errstate(all="ignore")
    def _evidence(self, row: _Row, is_last: bool) -> str | None:
        values, sums, counts = row.values, self._sums, self._counts
        size, gap = np.abs(values), np.abs(values - sums)
        usable = np.isfinite(values) & (size > 0) & (counts >= 2)
        step = np.array([_last_digit(value) for value in values.tolist()])
        exact = usable & (gap <= 1e-9 * size)
        # Each part may have been rounded to the total's last digit after the total was made.
        rounded = usable & (gap <= np.minimum(step * (0.5 + np.sqrt(counts)), 0.02 * size))
        summed = exact | rounded
        towering = summed & (size > 2.1 * self._peaks)
        detailed = exact & (size >= 100 * step) & (step < 1)
        if row.caption:
            if re.match(_MEAN_WORD, row.caption):
                # A small whole number is often the rounded mean by chance.
                is_mean = np.abs(values - sums / counts) <= step / 2 + 1e-9 * size
                is_odd = self._averages < 2 and (usable & is_mean & (size >= 10 * step)).any()
            else:
                is_odd = (usable & (summed | (size > self._peaks))).any()
            if is_odd or re.search("(?i)sub|grand|[计計]", row.caption):
                return f"it is labelled {row.caption!r}"
        agreeing = (
            towering | detailed | (exact & (counts >= 3) & (size > self._peaks) & is_last)
        ).sum()
        all_agree = agreeing >= 2 and summed.sum() == usable.sum()
        if all_agree or (towering & (counts >= 5) & (exact | (size >= 300 * step))).any():
            at = int(np.argmax(towering if towering.any() else summed))
            return f"{values[at]:.15g} in column {self._names[at]} is the sum of the rows above"
        return None


def numbers_in(batch: Batch) -> dict[int, Numbers]:
    return {
        at: column
        for at, column in enumerate(batch.columns.values())
        if isinstance(column, Numbers) and not column.ticks_per_day
    }


def _last_rows(columns: list[Numbers], rows: int) -> NDArray[np.intp]:
    """The positions of the last rows that hold any number."""
    for start in (max(rows - _TAIL_ROWS, 0), 0):
        present = np.zeros(rows - start, bool)
        for values, missing, *_ in columns:
            present |= ~(np.isnan(values[start:]) | (missing is not None and missing[start:]))
        if present.all():
            break
    return start + np.flatnonzero(present)[-_TAIL_ROWS:]


def _caption(batch: Batch, captions: Any, row: int) -> str | None:
    labels = (column for column in batch.columns.values() if isinstance(column, Labels))
    texts = [column.levels[column.codes[row]] for column in labels if column.codes[row] >= 0]
    if captions is not None:
        texts.append(captions[row].as_py())
    return next((str(text).strip() for text in texts if is_totals_word(text)), None)


def _last_digit(value: float) -> float:
    """The place of the last digit shown: 0.01 for 12.25, and 1 for 1200."""
    exponent = Decimal(f"{value:.15g}").as_tuple().exponent
    return 10.0 ** min(exponent, 0) if isinstance(exponent, int) else math.nan
