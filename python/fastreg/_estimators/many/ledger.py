"""All that an accumulator has summed. A change makes a new one, so none is left half done."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from fastreg._design.design import Design
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import ManyFits
from fastreg._estimators.many.grouped import fit_groups
from fastreg._estimators.many.groups import Groups, SummingGroups, piled, whole
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, run
from fastreg._passes.totals import Summing, Totals, Weighting, require_rows, sum_rows

if TYPE_CHECKING:
    from fastreg._inference.decay import Decay


class Ledger(NamedTuple):
    totals: Totals | None = None
    """With groups, of them all together."""
    decay: Decay | None = None
    groups: tuple[Groups, ...] = ()
    """In parts, as `piled` leaves them."""
    unkeyed: int = 0

    @classmethod
    def of(cls, rows: Rows, options: PassOptions) -> Ledger:
        if not rows.roles.group_keys:
            return cls(sum_rows(rows, options))
        groups, unkeyed = run(rows, SummingGroups(options)) or (None, 0)
        if groups is None:
            return cls(unkeyed=unkeyed)
        for column, name in zip(groups.columns, rows.roles.group_keys.values(), strict=True):
            if len(column.pieces) > 1:
                column.finished(name)  # which refuses labels that clash
        return cls(groups.pooled(Weighting.of(rows.roles)), None, (groups,), unkeyed)

    def merged(self, other: Ledger, by: Sequence[str], options: PassOptions) -> Ledger:
        totals, decay = Summing(options).merged(self.totals, other.totals), None
        if self.decay or other.decay:
            mine, theirs = self._decay_so_far(), other._decay_so_far()
            decay = mine.merged(theirs) if mine and theirs else mine or theirs
        groups = piled(self.groups, other.groups, by, options) if other.groups else self.groups
        return Ledger(totals, decay, groups, self.unkeyed + other.unkeyed)

    def decayed(self, factor: float, options: PassOptions) -> Ledger:
        from fastreg._inference.decay import floored, scaled

        if factor == 1 or not (self.totals and (decay := self._decay_so_far())):
            return self
        groups = (whole(self.groups, options).scaled(factor),) if self.groups else ()
        factor = float(floored(factor, decay.mass))
        return Ledger(scaled(self.totals, factor), decay.scaled(factor), groups, self.unkeyed)

    def undecayed(self, what: str) -> Totals:
        """The totals, for what takes them to be those of plain rows."""
        if self.decay:
            raise DataError(
                f"{what} counts each row in full, so it cannot take an accumulator that has "
                "decayed. Keep a second one without decay."
            )
        return require_rows(self.totals)

    def fits(self, design: Design | None, by: Sequence[str], options: PassOptions) -> ManyFits:
        """`design` is that of a sub-model."""
        totals, groups = require_rows(self.totals), whole(self.groups, options)
        if design:
            totals.narrowed(design, derive=False)  # which refuses what was not summed
            groups = replace(groups, design=design)
        return fit_groups(
            groups, {name: name for name in by}, totals.weighting, self.unkeyed, options
        )

    def _decay_so_far(self) -> Decay | None:
        from fastreg._inference.decay import Decay

        return self.decay or (Decay.none_yet(self.totals) if self.totals else None)
