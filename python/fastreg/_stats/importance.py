"""How much each predictor matters, from the classical sums."""

from __future__ import annotations

import numpy as np

from fastreg import _core
from fastreg._stats.model import Model
from fastreg._stats.trials import Trials, quotient
from fastreg._table import Table


def importance(model: Model) -> Table:
    """A row per slope. All but the two partial correlations are centred, intercept or not."""
    layout, solution = model.layout, model.solution
    moments, slopes = model.totals.arranged(layout), solution.params[layout.intercept :]
    estimated = np.flatnonzero(~np.isnan(slopes))
    columns = (estimated + 1).tolist()
    removals = [((), (j,)) for j in columns]

    centred = _core.selection.Sweep(moments, True)
    full = centred.changed(columns, ())
    alone, without = Trials.of(centred, [((j,), ()) for j in columns]), Trials.of(full, removals)
    varies = alone.rank > centred.rank
    tolerance = np.where(varies, without.tolerance * (without.rank < full.rank), np.nan)
    if not layout.intercept:
        without = Trials.of(_core.selection.Sweep(moments, False).changed(columns, ()), removals)

    lengths = centred.lengths()
    spread = lengths[-1] if centred.ss_residual else np.nan
    found = {
        "beta": np.where(varies, slopes[estimated] * lengths[columns] / spread, np.nan),
        "r": np.where(varies, alone.correlation(centred.ss_residual), np.nan),
        "partial_r": without.correlation(without.ss_residual),
        "semipartial_r": without.correlation(solution.ss_regression + solution.ss_residual),
        "tolerance": tolerance,
        "vif": quotient(1, tolerance),
    }
    rows = np.full((len(found), len(slopes)), np.nan)
    rows[:, estimated] = list(found.values())
    terms = np.array(layout.names[layout.intercept :], dtype=str)
    return Table({"term": terms, **dict(zip(found, rows, strict=True))})
