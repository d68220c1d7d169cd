"""The least-squares solution of least norm, from the sums of a fit with redundant columns.

Each item of `sums` has the columns of the constant, the same predictors, and one response.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.matrix import Matrix
from fastreg._passes.runner import PassOptions
from fastreg._sources.batch import Numbers

_EPSILON = np.finfo(np.float64).eps
_MOST_GROWTH = 1e4
"""The kept columns are a poor basis if a redundant one is a difference of terms so much larger."""
_MODEST_LOADING = 16


def minimum_norm_slopes(
    sums: Sequence[_core.Moments],
    solutions: Sequence[_core.Solution],
    intercept: bool,
    epsilons: Vector,
    options: PassOptions,
) -> tuple[Vector, int]:
    """A row for each response, and the predictors' rank. The intercept is no part of the norm.

    `epsilons` has the relative rounding of each predictor's values.
    """
    first = int(intercept)
    low, high = np.array(sums[0].ranges()[1:-1]).T
    sizes = np.maximum(abs(low), abs(high))
    spreads = high - low if intercept else sizes
    order: NDArray[np.intp] = np.arange(len(sizes))

    kept, loadings = _loadings(solutions[0], first)
    if (abs(loadings) * spreads[kept, None] > _MOST_GROWTH * spreads[~kept]).any():
        order = _pivot_order(sums[0].cross_products(intercept)[1:-1, 1:-1])
        columns = [0, *(order + 1), len(order) + 1]
        threads = options.threads_for(len(order), len(order))
        solutions = [each.select(columns).solve(intercept, threads) for each in sums]
        kept, loadings = _loadings(solutions[0], first)
    # With no residual degrees of freedom the relations are exact, however coarse the values.
    roundings = sizes * (epsilons if solutions[0].df_residual else _EPSILON)
    roundings, spreads = roundings[order], spreads[order]

    slopes = np.array([each.params[first:] for each in solutions])
    # Responses that were summed apart can disagree on a column that is all but redundant.
    patterns, pattern_of = np.unique(np.isnan(slopes), axis=0, return_inverse=True)
    for pattern in range(len(patterns)):
        alike = np.flatnonzero(pattern_of.ravel() == pattern)
        if len(patterns) > 1:
            kept, loadings = _loadings(solutions[alike[0]], first)
        # Rounding gives each column a slight part in every relation. Left in, it would let a
        # column of large values take on the coefficient of an unrelated one of small values.
        noise = 2 * (roundings[kept] @ abs(loadings) + roundings[~kept])
        loadings[abs(loadings) * spreads[kept, None] <= noise] = 0
        related = loadings.any(axis=1)
        sharing = np.flatnonzero(kept)[related]
        slopes[np.ix_(alike, np.r_[sharing, np.flatnonzero(~kept)])] = _shortest_solution(
            loadings[related], slopes[np.ix_(alike, sharing)].T
        ).T
    return slopes[:, np.argsort(order)], solutions[0].rank - first


def _loadings(solution: _core.Solution, first: int) -> tuple[NDArray[np.bool_], Vector]:
    """Which predictors were kept, and each other one as a column of its coefficients on them."""
    kept = ~np.isnan(solution.params[first:])
    return kept, -solution.redundancies()[:, first:][:, kept].T


def _pivot_order(products: Vector) -> NDArray[np.intp]:
    """The columns in such an order that each is the least explained by those before it."""
    from scipy.linalg.lapack import dpstrf

    with np.errstate(all="ignore"):  # a constant column has no length
        lengths = np.sqrt(products.diagonal())
        cosines = np.nan_to_num(products / lengths / lengths[:, None], posinf=0, neginf=0)
    return np.array(dpstrf(cosines)[1], np.intp) - 1


def _shortest_solution(loadings: Vector, slopes: Vector) -> Vector:
    """The shortest z with [I, loadings] z = slopes, for each column of `slopes`."""
    from scipy.linalg import qr, solve_triangular

    count, redundant = loadings.shape
    if 8 * redundant < count and abs(loadings).max() <= _MODEST_LOADING:
        # Solve for the few redundant columns. Loadings of about 1, as one-hot ones are, allow it.
        padded = np.vstack([slopes, np.zeros((redundant, slopes.shape[1]))])
        moved = np.linalg.lstsq(np.vstack([loadings, np.eye(redundant)]), padded, rcond=None)[0]
        return np.vstack([slopes - loadings @ moved, moved])
    system = np.vstack([np.eye(count), loadings.T])
    shared = np.zeros((len(system), slopes.shape[1]))
    if not count:
        return shared
    # With its largest rows first, pivoted QR is accurate whatever the scales of the rows.
    rows = np.argsort(-abs(system).max(axis=1), kind="stable")
    q, r, pivots = qr(system[rows], mode="economic", pivoting=True)
    left = slopes
    for _ in range(2):  # a solve and a refinement
        shared[rows] += q @ solve_triangular(r, left[pivots], trans="T")
        left = slopes - system.T @ shared
    # The fitted values come before the norm: the kept columns take whatever is still missing.
    is_rounding = abs(left) <= 2 * _EPSILON * (abs(system.T) @ abs(shared))
    shared[:count] += np.where(is_rounding, 0, left)
    return shared


def exact_centre(sums: Sequence[_core.Moments], slopes: Vector) -> tuple[Vector, Vector]:
    """The predictors' means as float64, and each response's fitted value at just that point."""
    last = sums[0].width - 1
    # A few columns at a time, since the cost of the products is the square of their number.
    blocks = (range(start, min(start + 64, last)) for start in range(1, last, 64))
    centre, excess = np.hstack([_means(sums[0].select([0, *block])) for block in blocks])
    response_means = np.array([_means(each.select([0, last]))[0][0] for each in sums])
    return centre, response_means + slopes @ excess


def _means(sums: _core.Moments) -> tuple[Vector, Vector]:
    """The means of all columns but the constant as float64, and what that rounding adds to them."""
    totals = sums.cross_products(False)[0]
    means = totals[1:] / totals[0]
    # Add the means as one more row, with an indicator. Each centred product with the indicator
    # is then proportional to that row's distance from the exact mean.
    row = Matrix(1, [Numbers(np.r_[means, 1][None])], weights=Numbers(totals[:1]))
    both = sums.select([*range(sums.width), -1])
    _core.merge_into(both, _core.accumulate(row, True, 1), None)
    products = both.cross_products(True)[-1]
    return means, products[1:-1] / products[-1]
