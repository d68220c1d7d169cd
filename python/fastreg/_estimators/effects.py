"""Fixed effects, taken out of the sums."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.keys import positions
from fastreg._design.levels import in_order
from fastreg._design.matrix import Matrix
from fastreg._errors import DataError
from fastreg._format.table import Table
from fastreg._inference.estimate import Estimate
from fastreg._passes.absorbed import Absorbed
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, run
from fastreg._passes.totals import Summing, Totals, require_rows
from fastreg._sources.batch import Column, Numbers
from fastreg._sources.columns import levels_at
from fastreg._sources.flow import limited_threads
from fastreg._sources.labels import level_text

_REREAD_BELOW, _REFUSE_BELOW = 1e-10, 1e-19
"""Shares of a column's square that singletons leave. Of 31 digits, 21 and 12 then remain."""


def absorb(
    totals: Totals, options: PassOptions, keep_singletons: bool, rows: Rows | None = None
) -> Totals:
    """The sums that the effects leave. Any estimator can take them as it does raw ones.

    The `rows` are read again only if singletons are too large to be subtracted.
    """
    can_reread = rows is not None and rows.rereadable and not keep_singletons
    solved = partial(_solved, whole=totals, options=options, keep_singletons=keep_singletons)
    absorbed, within, swamped = solved(totals, _REREAD_BELOW if can_reread else _REFUSE_BELOW)
    if swamped is not None and rows and can_reread:
        reducer = _WithoutSingletons(options._replace(refuse_missing=False), absorbed)
        rest = require_rows(run(rows.with_design(totals.design), reducer))
        absorbed, within, swamped = solved(rest, _REFUSE_BELOW)
    effects = " or ".join(totals.design.bars.effect_names)
    if swamped is not None:
        name = ":".join(totals.keys[swamped].variables) or "the weights"
        raise DataError(
            f"A row that is alone in a level of {effects} has a value of {name} so far from the "
            "other rows' that their digits are lost in the sums. If it stands for a missing value, "
            'make it one. Or else pass fr.ols a frame or files, with singletons="drop".'
        )
    if not within.count:
        raise DataError(
            f"All {totals.moments.count:,} rows are alone in a level of {effects}, or are once the "
            "others that are have gone, so the effects leave nothing to fit. Use coarser effects."
        )
    return totals._replace(moments=within, by_level=None, absorbed=absorbed)


def _solved(
    part: Totals, least_left: float, whole: Totals, options: PassOptions, keep_singletons: bool
) -> tuple[Absorbed, _core.Moments, int | None]:
    """The effects, the sums that they leave, and any column that singletons swamp.

    `part` is the `whole`, or that without its singletons.
    """
    assert part.by_level
    bars, keys, moments = whole.design.bars, whole.keys, part.moments
    if part.keys != keys:
        moments = moments.select(positions(keys, part.keys))
    with limited_threads(options.threads):
        piece = part.by_level.whole(bars, keys, moments)
        found = _core.effects.absorb(
            piece.sums,
            moments,
            whole.moments.dropped,
            keep_singletons,
            least_left,
            options.threads_for(piece.sums.nbytes, 1),
        )
    if found is None:
        raise DataError(
            f"The effects {', '.join(bars.effect_names)} did not converge: some of them very "
            "nearly explain each other, or are linked only by rows of next to no weight. Leave one "
            "out."
        )
    table, within, swamped = found
    singletons = whole.moments.count - within.count
    return Absorbed(bars.effects, keys, piece.levels, table, singletons), within, swamped


@dataclass
class _WithoutSingletons(Summing):
    absorbed: Absorbed

    def add(self, state: Totals | None, matrix: Matrix) -> Totals:
        return super().add(state, self.absorbed.find(matrix).complete_rows(matrix))


def effects_table(estimate: Estimate) -> Table:
    totals = estimate.totals
    if not (absorbed := totals.absorbed):
        raise DataError('This fit has no fixed effects. They follow a bar, as in "y ~ x | firm".')
    solved = (totals.keys[j] if j >= 0 else None for j in estimate.layout.solved_columns)
    values = absorbed.table.of_fit(estimate.solution, positions(solved, absorbed.keys))
    names, levels, estimates = totals.design.bars.effect_names, [], []
    ends = np.cumsum(absorbed.table.sizes)
    for (columns, _), own in zip(absorbed.levels, np.split(values, ends[:-1]), strict=True):
        labels, ranks = zip(*map(_sortable, columns), strict=True)
        order = np.lexsort(ranks[::-1])
        order = order[~np.isnan(own[order])]
        levels.append(labels[0][order] if len(labels) == 1 else _joined(labels, order))
        estimates.append(own[order])
    title = f"The effects of {names[0]} hold the intercept."
    if len(names) > 1:
        title += " Each other's have a weighted mean of 0 in every group of linked levels."
    if len(names) > 2:
        title += " Where effects explain each other beyond that, these are one solution of many."
    found = {
        "effect": np.repeat(np.array(names, object), list(map(len, levels))),
        "level": np.concatenate(levels),
        "estimate": np.concatenate(estimates),
    }
    return Table(found, title=title)


def _joined(labels: Sequence[Any], order: Any) -> Any:
    texts = (map(level_text, each[order].tolist()) for each in labels)
    return np.fromiter(map("^".join, zip(*texts, strict=True)), object)


def _sortable(column: Column) -> tuple[Any, Any]:
    """The labels as an array, and numbers that sort as they do."""
    if isinstance(column, Numbers) and not column.time and column.values.dtype == np.int64:
        return column.values, column.values
    labels = levels_at(column, np.arange(len(column[0])))
    rank_of = {label: rank for rank, label in enumerate(in_order(set(labels), ()))}
    return np.array(labels, object), np.array([rank_of[label] for label in labels])
