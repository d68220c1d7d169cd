"""Finding rows that are the sums or means of others, and would spoil a fit.

The suspects are a file's first row, its last few, and rows with a label such as "Total". The rows
between suspects are kept only as sums. A suspect is refused if it agrees with the rows on one side
of it more closely than chance would allow.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Labels, Numbers
from fastreg._sources.files.cells import matches
from fastreg._sources.files.chunk import Chunk

_SUM, _MEAN = 1, 2
LABELS = {
    _SUM: r"(grand |sub-? ?)?totals?( .*)?|.* (sub-?)?total|sum|(zwischen)?summe|gesamt\w*|"
    r"insgesamt|totale|totaal|somme|suma|итого|всего|.*([合总總小共]\s*[计計]|总和|汇总)|합계",
    _MEAN: "all|average|mean|.*平均值?",
}
_LAST_ROWS = 4  # a total may be followed by a mean or a count
_FIRST_ROWS, _SAMPLED_ROWS, _MOST_SUSPECTS = 1 << 14, 256, 10_000
_CHANCE_ALONE, _CHANCE_WITH_LABELS = 1e-4, 1e-2


class _Runs(NamedTuple):
    """Runs of rows, with a column of the first three for each of the table's."""

    sums: Any
    counts: Any
    peaks: Any
    labels: Any
    is_first: Any
    """Whether it starts a file."""
    is_alone: Any
    """Whether it is a single row, kept apart as it may be a suspect."""


class TotalsCheck:
    """Unless `thorough`, it only sums the middle of a long file, and seeks no labels there.

    Unless `sums_middle`, it does not even that, and waits for an end row to stand out by its size.
    """

    def __init__(self, thorough: bool, sums_middle: bool = True) -> None:
        self._thorough, self._rows_left, self._suspects_left = thorough, 0, _MOST_SUSPECTS
        self._latest: deque[tuple[Batch, Chunk, int]] = deque()  # each with its first row left
        self._runs: list[_Runs] = []
        self._places: list[tuple[Callable[[int], str], int]] = []
        self._sums_middle, self._is_sampled = sums_middle, False

    def add(self, batch: Batch, chunk: Chunk) -> None:
        if chunk.file_starts:
            self._end_file()
            self._rows_left = batch.rows if chunk.file_starts[1:] else _FIRST_ROWS  # small files
        head = batch.rows if self._thorough else min(self._rows_left, batch.rows)
        self._rows_left -= head
        if head:
            self._take(batch, chunk, 0, head)
        if head < batch.rows:
            while self._latest and batch.rows >= _SAMPLED_ROWS:
                earlier = self._latest.popleft()
                self._sum(*earlier, earlier[0].rows)
            self._latest.append((batch, chunk, head))

    def _end_file(self) -> None:
        while self._latest:
            batch, chunk, head = self._latest.popleft()
            if (tail := max(batch.rows - _SAMPLED_ROWS, head)) > head:
                self._sum(batch, chunk, head, tail)
            self._take(batch, chunk, tail, batch.rows)

    @np.errstate(all="ignore")
    def _sum(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        """These rows as one run. Its counts and peaks err towards finding a total."""
        sums, no = np.zeros((1, len(batch.columns))), np.zeros(1, bool)
        for at, values in _number_columns(batch, slice(start, stop)) if self._sums_middle else ():
            total = np.einsum("i->", values, dtype=float)  # quicker than sum()
            sums[0, at] = total if np.isfinite(total) else values[np.isfinite(values)].sum()
        self._runs.append(_Runs(sums, np.full_like(sums, stop - start), 0 * sums, no, no, no))
        self._places.append((chunk.places, start))
        self._is_sampled = True

    @np.errstate(all="ignore")
    def _take(self, batch: Batch, chunk: Chunk, start: int, stop: int) -> None:
        values = np.full((len(batch.columns), stop - start), np.nan)
        for at, found in _number_columns(batch, slice(start, stop)):
            values[at] = found
        rows = start + np.flatnonzero(has_numbers := np.isfinite(values).any(axis=0))
        values = values if has_numbers.all() else values[:, has_numbers]
        if not len(rows):
            return
        labels, room = _labels(batch, chunk.captions, rows), max(self._suspects_left, 0)
        starts = np.searchsorted(rows, np.array(() if start else chunk.file_starts, int))[:room]
        last = np.append(starts, len(rows))[:, None] - np.arange(1, _LAST_ROWS + 1)
        alone = np.concatenate([starts, last.ravel(), np.flatnonzero(labels)[:room]])
        self._suspects_left -= len(starts) + int(np.count_nonzero(labels))
        cuts = np.unique(np.concatenate([[0], alone, alone + 1]).clip(0, len(rows) - 1))
        counts = np.diff(cuts, append=len(rows))[:, None] + np.zeros(len(values))
        if (is_absent := ~np.isfinite(values)).any():
            counts -= np.add.reduceat(is_absent, cuts, axis=1, dtype=float).T
            values[is_absent] = 0
        sums = np.add.reduceat(values, cuts, axis=1).T
        peaks = np.maximum.reduceat(np.abs(values, out=values), cuts, axis=1).T
        is_first, is_alone = np.isin(cuts, starts), np.isin(cuts, alone)
        self._runs.append(_Runs(sums, counts, peaks, labels[cuts] * is_alone, is_first, is_alone))
        self._places += [(chunk.places, row) for row in rows[cuts].tolist()]

    @np.errstate(all="ignore")
    def finish(self) -> bool:
        """Refuse a totals row. Return whether the matter is settled, or needs a thorough check."""
        self._end_file()
        if not self._runs:
            return True
        runs = _Runs(*map(np.concatenate, zip(*self._runs, strict=True)))
        at, labels = np.arange(len(runs.sums)), runs.labels
        files = np.union1d([0, len(at)], at[runs.is_first])
        groups = np.union1d(files, np.append(at[labels > 0], at[labels > 0] + 1))
        is_last = runs.is_alone & (files[files.searchsorted(at, "right")] - at <= _LAST_ROWS)
        is_end, chances = runs.is_first | is_last, np.ones_like(runs.sums)
        for bounds, sums_above, sums_below in (
            (files[[0, -1]], is_last, runs.is_first),
            (files, is_last | (labels > 0), runs.is_first | (labels > 0)),
            (groups, labels == _SUM, labels == _SUM),
        ):
            above, below, is_group = at[sums_above], at[sums_below], bounds is groups
            rows = np.append(above, below)
            starts = bounds[(bounds.searchsorted(above - is_group, "right") - 1).clip(0)]
            stops = bounds.take(bounds.searchsorted(below + is_group, "right"), mode="clip")
            spans = np.append(starts, below + 1), np.append(above, stops)
            for is_mean in (False, True) if labels.any() else (False,):
                np.fmin.at(chances, rows, _chances(runs, rows, *spans, is_mean))
        is_total = is_end & (chances.prod(axis=1) < _CHANCE_ALONE / (len(files) - 1))
        for kind in LABELS:  # where a label marks totals, nearly every row that has it is one
            own = chances[labels == kind]
            is_usual = (own < 1).sum(axis=0) >= 0.8 * max(len(own) - (len(own) > 2), 1)
            share = is_usual.sum() / runs.counts.any(axis=0).sum()
            if own[:, is_usual].prod() < _CHANCE_WITH_LABELS * share:
                is_total |= (labels == kind) & (chances[:, is_usual] < 1).any(axis=1)
        if self._is_sampled:
            usual = runs.peaks[~runs.is_alone].max(axis=0, initial=0)
            stands_out = (runs.peaks > 3 * usual).sum(axis=1) > 1
            return not (is_total | (is_end & (stands_out | (labels > 0)))).any()
        if is_total.any():
            locate, row = self._places[int(is_total.argmax())]
            raise DataError(
                f"{locate(row)} looks like a totals row: it holds the sum or mean of other rows. "
                "Delete such rows; if it is data, use fr.scan(..., check_totals=False) / "
                "--no-check-totals."
            )
        return True


def _chances(runs: _Runs, rows: Any, starts: Any, stops: Any, is_mean: bool) -> Any:
    """For each row and column: how likely mere data is to agree so well with those runs."""
    total, count = (
        (running := np.insert(each, 0, 0, axis=0).cumsum(axis=0))[stops] - running[starts]
        for each in (runs.sums, runs.counts)
    )
    values, labels = runs.sums[rows], runs.labels[rows, None]
    sizes, steps = abs(values), _last_digits(values)
    gaps = abs(values - (total / count if is_mean else total))
    # Each part may have been rounded to the total's last digit after the total was made.
    slack = np.minimum(steps * (0.5 if is_mean else 0.5 + np.sqrt(count)), 0.02 * sizes)
    is_exact, least = gaps <= 1e-9 * sizes, np.where(labels[:, 0], 1, 2)
    agrees = (is_exact | (gaps <= slack)) & (sizes > 10 * steps * is_mean)
    agrees &= (count > least[:, None]) & (labels >= is_mean)  # a mean needs a label
    peaks = np.zeros_like(values)
    for row in np.flatnonzero(agrees.sum(axis=1) >= least):
        peaks[row] = runs.peaks[starts[row] : stops[row]].max(axis=0)
    agrees &= is_exact | (sizes > 2.1 * peaks) | (labels > 0)  # 1, 2, 4, 8 is no rounded sum
    width = np.maximum(2 * slack * ~is_exact, steps)
    of_sum = width / sizes * np.minimum(peaks / sizes, 1) ** 3
    chances = width / (abs(peaks - sizes) + width) if is_mean else of_sum
    return np.where(agrees & (agrees.sum(axis=1) >= least)[:, None], chances, 1)


def _number_columns(batch: Batch, rows: slice) -> Iterator[tuple[int, Any]]:
    """The position of each, and its values in these rows, with NaN for missing."""
    for at, column in enumerate(batch.columns.values()):
        if isinstance(column, Numbers) and not column.ticks_per_day:
            values, missing = column.values[rows], column.missing
            yield at, values if missing is None else np.where(missing[rows], np.nan, values)


def _labels(batch: Batch, captions: Any, rows: Any) -> Any:
    """For each of these rows: _SUM, _MEAN or 0."""
    found = np.zeros(len(rows), np.int8)
    texts: list[Any] = [] if captions is None else [(captions.take(rows), slice(None))]
    for column in batch.columns.values():
        if isinstance(column, Labels):
            used, codes = np.unique(column.codes[rows], return_inverse=True)
            levels = [str(column.levels[code]) if code >= 0 else "" for code in used.tolist()]
            texts.append((pa.array(levels, pa.string()), codes))
    for text, codes in texts:
        for kind, words in LABELS.items():
            found[matches(text, rf"[\s*(\[_=-]*({words})[\s*)\]）:：._=-]*")[codes]] = kind
    return found


def _last_digits(values: Any) -> Any:
    """The place of the last digit shown: 0.01 for 12.25, and 1 for 1200."""
    steps = 1e-9 * abs(values)
    for digits in range(9, -1, -1):
        steps[abs(values.round(digits) - values) <= 1e-14 * abs(values)] = 10.0**-digits
    return steps
