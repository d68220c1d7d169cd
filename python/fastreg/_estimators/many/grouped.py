"""A fit for each group of rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.dropped import cells_in
from fastreg._errors import DataError
from fastreg._estimators.least_squares import solve
from fastreg._estimators.many.coefficients import Coefficients, FitArrays, ManyFits
from fastreg._estimators.many.groups import Groups
from fastreg._estimators.many.keys import KeyColumn
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import DEFAULTS, PassOptions
from fastreg._passes.totals import Totals, Weighting, require_rows


class Meats(NamedTuple):
    """The middle of each group's sandwich, in the order of its sums."""

    cov_type: str
    products: _core.many.GroupSums
    factors: Vector
    """A row for each, with the three numbers that `_core.many.sandwich` takes."""
    clusters: NDArray[np.int64] | None = None


class GroupFits(NamedTuple):
    """What fits by group keep, for whole fits and for predictions."""

    groups: Groups
    by: Mapping[str, str | None]
    """For each key, the column that it came from, if it had a name."""
    weighting: Weighting
    coefficients: Coefficients
    order: NDArray[np.int64]
    """Each fit's place in `groups`."""
    meats: Meats | None = None

    def estimate(self, position: int) -> Estimate:
        place, (design, keys) = self.order[position], (self.groups.design, self.groups.keys)
        moments = self.groups.sums.group(place)
        require_rows(Totals(design, keys, moments, self.weighting))
        columns = self.coefficients.columns_of(moments.seen())
        own = Totals(
            design, tuple(keys[j] for j in columns), moments.select(columns), self.weighting
        )
        if moments.dropped or any(self.weighting):
            # The sums do not say which of the other groups' levels the rows left out had.
            met, fitted = (frozenset(cells_in(design.blocks, each)) for each in (keys, own.keys))
            own = own._replace(dropped_cells=met - fitted)
        estimate = solve(own, DEFAULTS)
        if not self.meats:
            return estimate

        from fastreg._inference.decay import Decay, sandwich_of, with_decay
        from fastreg._inference.sandwich import SANDWICHES

        cov_type, products, factors, clusters = self.meats
        meat = Totals(design, keys, products.group(place))
        if cov_type == "decay":
            return with_decay(estimate, Decay(meat, *factors[place, :2].tolist()))
        size = 0 if clusters is None else int(clusters[place])
        packed = sandwich_of(estimate, meat, *factors[place].tolist())[0]
        covariance = SANDWICHES[cov_type](estimate.solution, cov_type, packed, size, ())
        return estimate._replace(covariance=covariance)

    def solved(self, options: PassOptions) -> FitArrays:
        threads = options.threads_for(100 * len(self.order), len(self.groups.keys))
        meats: Any = self.meats[1:3] if self.meats else ()
        arrays = FitArrays.of(self.groups.sums.fit(self.coefficients, threads, *meats), self.order)
        if self.meats and self.meats.clusters is not None:
            arrays.mark_one_cluster(self.meats.clusters[self.order] == 1)
        return self.coefficients.checked(arrays)


def fit_groups(
    groups: Groups | None,
    by: Mapping[str, str | None],
    weighting: Weighting,
    unkeyed: int,
    options: PassOptions,
    meats: Meats | None = None,
    arrays: FitArrays | None = None,
) -> ManyFits:
    """`arrays` are the results, if they are known."""
    if groups is None or not any(seen := groups.sums.seen()):
        raise DataError("There are no rows to use: none has both a key and all its values.")
    keys, natives, ranks = zip(*map(KeyColumn.finished, groups.columns, by), strict=True)
    order = np.lexsort(ranks[::-1]).astype(np.int64)
    columns = {name: each[order] for name, each in zip(by, keys, strict=True)}
    typed = {name: each.take(order) for name, each in zip(by, natives, strict=True) if each}
    if groups.decay:
        squares, masses = groups.decay
        meats = Meats("decay", squares, np.column_stack([masses, np.ones(len(masses))]))

    coefficients = Coefficients(groups.design, groups.keys, seen)
    own = GroupFits(groups, by, weighting, coefficients, order, meats)
    found = ManyFits(columns, coefficients, arrays or own.solved(options), own, own.estimate, typed)
    if meats and meats.clusters is not None:
        found = found._replace(df_inference=np.maximum(meats.clusters[order] - 1, 0))
    return found._replace(cov_type=meats.cov_type if meats else "nonrobust", unkeyed=unkeyed)
