"""Cross-validation of least squares, and of searches that are repeated in each fold."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._errors import some_of, warn_fit
from fastreg._estimators.folds import Errors, Folds
from fastreg._estimators.held_out import evened
from fastreg._estimators.least_squares import solve, solve_layout
from fastreg._estimators.selection.candidates import Candidates
from fastreg._estimators.selection.subsets import search
from fastreg._estimators.selection.walk import Rule, Walk
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals


def least_squares_errors(folds: Folds, options: PassOptions) -> Vector:
    """Each fold's root mean square error: that of the model, and that of the mean or of 0."""
    whole = solve(folds.totals, options)
    layout, width = whole.layout, len(folds.totals.keys)
    columns, solved = (
        [*range(width), layout.response_column],
        np.array(layout.solved_columns[1:-1], int),
    )
    roots, deficient = [], []
    for label, (training, test) in zip(folds.labels, folds.splits(), strict=True):
        solution = solve_layout(training, layout, options).solution
        slopes, held_out = np.zeros((2, width - 1)), test.selected(columns)
        slopes[:, solved[solved > 0] - 1] = _core.penalties.slopes_of(solution)[:, solved > 0]
        if solution.rank < whole.solution.rank:
            deficient.append(repr(label))
            slopes = evened(training, slopes, free=np.ones(width - 1))
        error, spread = (
            _core.penalties.TestError(each.selected(columns), held_out, layout.intercept)
            for each in (training, folds.totals)
        )
        is_flat = whole.solution.constant_response
        roots.append([error.of(slopes), 0 if is_flat else spread.of(0 * slopes)])
    if deficient:
        warn_fit(
            f"Without the fold {some_of(deficient, 5)}, the other rows cannot estimate every "
            "coefficient, as when they lack a level. That fold gives such a level the mean of the "
            "other levels, and such a combination of levels no interaction. The slope of any other "
            "such column counts as 0."
        )
    return np.array(roots)


def stepwise_errors(
    folds: Folds, rule: Rule, keep: Collection[int], steps: int, options: PassOptions
) -> Errors:
    """After each of so many steps, and last where each fold's own search ends."""

    def models(candidates: Candidates) -> Iterator[Vector]:
        return iter(Walk(candidates, rule, keep, records=True).slopes)

    paths = _errors(folds, models, options)
    return folds.errors(np.array([[*_padded(path, steps), path[-1]] for path in paths]))


def subset_errors(folds: Folds, sizes: int, options: PassOptions) -> Errors:
    def models(candidates: Candidates) -> Iterator[Vector]:
        for subset in [(), *search(candidates, sizes)]:
            yield candidates.empty.changed(candidates.columns_of(subset), ()).slopes()

    paths = _errors(folds, models, options)
    return folds.errors(np.array([_padded(path, sizes) for path in paths]))


def _errors(
    folds: Folds, models: Callable[[Candidates], Iterator[Vector]], options: PassOptions
) -> Iterator[list[float]]:
    """For each fold, the root mean square errors of the models that the other rows choose."""
    layout = folds.totals.design.layout(folds.totals.keys)

    def rank(totals: Totals) -> int:
        return totals.selected(layout.solved_columns).solve(layout.intercept, 1).rank

    blocks = folds.totals.design.blocks
    full_rank = rank(folds.totals) if blocks.factors or blocks.booleans else 0
    for training, test in folds.splits():
        candidates = Candidates(training, options)
        sums = candidates.sums(training), candidates.sums(test)
        error = _core.penalties.TestError(*sums, candidates.intercept)
        found = models(candidates)
        if full_rank and rank(training) < full_rank:
            found = (evened(training, slopes, free=slopes[0]) for slopes in found)
        yield list(map(error.of, found))


def _padded(path: list[float], length: int) -> list[float]:
    """Without the model that it started from. A search that has ended keeps its last."""
    return [path[min(step + 1, len(path) - 1)] for step in range(length)]
