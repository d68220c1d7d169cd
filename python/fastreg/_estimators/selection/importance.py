"""How much each predictor matters, from the classical sums."""

from __future__ import annotations

import numpy as np

from fastreg import _core
from fastreg._estimators.selection.trials import Trials, quotient
from fastreg._format.table import Table
from fastreg._inference.estimate import Estimate


def importance(estimate: Estimate) -> Table:
    """A row per slope. All but the two partial correlations are centred, intercept or not."""
    layout, solution = estimate.layout, estimate.solution
    moments, slopes = estimate.totals.arranged(layout), solution.params[layout.intercept :]
    estimated = np.flatnonzero(~np.isnan(slopes))
    columns = (estimated + 1).tolist()
    removals = [((), (j,)) for j in columns]

    centred = _core.selection.Sweep(moments, True)
    full = centred.changed(columns, ())
    alone, without = Trials.of(centred, [((j,), ()) for j in columns]), Trials.of(full, removals)
    varies = alone.rank > centred.rank
    tolerance = np.where(varies, without.tolerance * (without.rank < full.rank), np.nan)
    empty = centred if layout.intercept else _core.selection.Sweep(moments, False)
    if not layout.intercept:
        without = Trials.of(empty.changed(columns, ()), removals)

    lengths = centred.lengths()
    spread = lengths[-1] if centred.left else np.nan
    found = {
        "beta": np.where(varies, slopes[estimated] * lengths[columns] / spread, np.nan),
        "r": np.where(varies, alone.correlation(centred.left), np.nan),
        "partial_r": without.correlation(without.left),
        "semipartial_r": without.correlation(empty.left),
        "tolerance": tolerance,
        "vif": quotient(1, tolerance),
    }
    rows = np.full((len(found), len(slopes)), np.nan)
    rows[:, estimated] = list(found.values())
    terms = np.array(layout.names[layout.intercept :], dtype=str)
    return Table({"term": terms, **dict(zip(found, rows, strict=True))})
