"""The rows of rolling fits by group and time, and the fit that applies to a row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._cached import cached_property
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import inverse_of
from fastreg._estimators.many.windows import Times, check_units
from fastreg._sources.batch import Time
from fastreg._sources.numbering import Codes, Grouping

Positions = NDArray[np.int64]


@dataclass(eq=False)
class Timeline:
    """A position is a place among the sorted rows, where those that lack a key come last."""

    rows: int
    starts: Positions
    """Of the groups, and the end of the last."""
    order: Positions | None
    """The row at each position, unless they were in order."""
    times: NDArray[Any] | None
    kind: Time | None
    joins_ties: bool
    grouping: Grouping | None
    by: Mapping[str, str | None]
    on: str | None
    """The columns that the keys and the times came from, if they had names."""

    def fits_of(
        self, own: slice | None, codes: Codes | None, times: Times | None, lag: int
    ) -> Positions:
        """Each row's fit, or -1. Rows that are the fitted ones at `own` get their own windows."""
        if times and self.times is not None:
            times.check_kind(self.kind, "on held {} when the windows were fitted, but now has {}")
            if times.values.dtype != self.times.dtype and not times.missing.all():
                check_units(self._extremes, times.values[~times.missing])
        if own and self._are_fitted(own, codes, times):
            found, fallback = self._positions[own], False
        elif times and (codes is not None or self.grouping is None):
            found, fallback = self._latest(codes, times, is_strict=lag > 0), True
        else:
            raise other_rows()
        found = np.where(found < self.starts[-1], found, -1)
        if lag or self.joins_ties:
            found = self._earlier(found, max(lag - fallback, 0))
        return found if self.order is None else np.where(found < 0, -1, self.order[found])

    @cached_property
    def _positions(self) -> Positions:
        return np.arange(self.rows) if self.order is None else inverse_of(self.order)

    @cached_property
    def _extremes(self) -> NDArray[Any]:
        assert self.times is not None
        keyed = self.times[: self.starts[-1]]
        return keyed[[keyed.argmin(), keyed.argmax()]]

    def _are_fitted(self, own: slice, codes: Codes | None, times: Times | None) -> bool:
        if own.stop > self.rows:
            return False
        positions = self._positions[own]
        is_same: Any = np.True_
        lacks_key: Any = times.missing if times else False
        if codes is not None:
            is_same = (self.starts[codes] <= positions) & (positions < self.starts[codes + 1])
            lacks_key = lacks_key | (codes < 0)
        if times and self.times is not None and not times.missing.all():
            is_same = is_same & (self.times[positions] == times.values)
        is_outside = positions >= self.starts[-1]
        is_whole = (codes is not None or self.grouping is None) and (times or self.times is None)
        return bool(np.where(is_outside, lacks_key if is_whole else True, is_same).all())

    def _latest(self, codes: Codes | None, times: Times, is_strict: bool) -> Positions:
        """The last position in each row's group that is before its time, or not after it."""
        codes = np.where(times.missing, -1, 0 if codes is None else codes)
        if self.times is None or codes.max(initial=-1) < 0:
            return np.full(len(codes), -1)
        first, stop = self.starts[codes], self.starts[codes + 1]
        is_early, found = np.less if is_strict else np.less_equal, first - 1
        for power in reversed(range(int(np.diff(self.starts).max()).bit_length())):
            ahead = found + (1 << power)
            moves = (ahead < stop) & is_early(self.times.take(ahead, mode="clip"), times.values)
            found = np.where(moves, ahead, found)
        return np.where(found < first, -1, found)

    def _earlier(self, positions: Positions, steps: int) -> Positions:
        """The last position of the time that is so many before each one's, in the same group."""
        runs, ends, ranks = self._runs
        if not len(ends):
            return positions
        own = runs[positions]
        found = ends.take(own - steps, mode="clip")
        return np.where((positions >= 0) & (ranks[own] >= steps), found, -1)

    @cached_property
    def _runs(self) -> tuple[Positions, Positions, Positions]:
        """Each position's run of one time; each run's last position, and its place in its group."""
        count = int(self.starts[-1])
        is_new = np.ones(count + 1, bool)
        if self.times is not None and count:
            is_new[1:count] = self.times[1:count] != self.times[: count - 1]
            is_new[self.starts] = True
        runs, ends = np.cumsum(is_new) - 1, np.flatnonzero(is_new)[1:] - 1
        firsts = runs[self.starts]
        return runs[:count], ends, np.arange(len(ends)) - np.repeat(firsts[:-1], np.diff(firsts))


def other_rows() -> DataError:
    return DataError(
        "These windows are known by their rows, so they apply only to the fitted rows, in the same "
        "order. For other rows or a lazy frame, fit with the names of columns in on= and by=."
    )
