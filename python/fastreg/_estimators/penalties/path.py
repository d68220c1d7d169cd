"""The grid of penalties, and the cross-validated error along it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._errors import DataError
from fastreg._estimators.folds import Folds
from fastreg._estimators.given import GivenEstimate
from fastreg._estimators.penalties.problem import Form, Problem, converging
from fastreg._memory import state_bytes
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals

MAX_PENALTIES = 10_000
_STEPS = 100
_EXTENSION = 10 ** (np.arange(1, 25) / 8)
"""A default grid goes on by these factors."""
_MOST_STEPS = 1000
_BATCH_BYTES = 1 << 26


class Path(NamedTuple):
    """An entry for each penalty, falling. Without folds the errors are NaN."""

    penalties: Vector
    nonzero: NDArray[np.int64]
    mse: Vector
    se: Vector
    folds: int = 0
    penalty_min: float = math.nan
    penalty_1se: float = math.nan


class Curves(NamedTuple):
    """What a picture of the path shows."""

    title: str
    path: Path
    penalty: float
    names: Sequence[str]
    effects: Vector
    """A row for each penalty: the slopes times their columns' deviations."""


class PenalizedFit(NamedTuple):
    """All that a `Penalized` holds."""

    estimate: GivenEstimate
    form: Form
    penalty: float
    path: Path | None = None
    """None if it was not asked for."""


def checked_grid(penalties: Any) -> Vector | None:
    if penalties is None:
        return None
    try:
        grid = np.array(penalties, float)
    except (TypeError, ValueError):
        grid = np.empty(0)
    if grid.ndim != 1 or not 0 < len(grid) <= MAX_PENALTIES:
        raise DataError(
            f"penalties must list from 1 to {MAX_PENALTIES:,} numbers, such as "
            "np.geomspace(1, 1e-4, 50)."
        )
    if len(wrong := grid[~((grid >= 0) & (grid < math.inf))]):
        raise DataError(f"penalties must be finite and not negative, but one is {wrong[0]}.")
    return np.unique(grid)[::-1]


def default_grid(problem: Problem) -> Vector:
    if problem.form.l1_ratio == 0:
        return np.geomspace(1e3, 1e-6, _STEPS)
    largest = min(problem.largest_penalty() or 1, 1e308)
    return largest * np.geomspace(1, 1e-4 if problem.is_tall else 1e-2, _STEPS)


def plain_path(problem: Problem, grid: Vector | None, options: PassOptions) -> Path:
    grid = default_grid(problem) if grid is None else grid
    nonzero = _evaluate(problem, (), grid, options)[1]
    return Path(grid, nonzero, *np.full((2, len(grid)), math.nan))


def validated_path(
    problem: Problem, folds: Folds, given: Vector | None, options: PassOptions
) -> Path:
    grid = default_grid(problem) if given is None else given
    roots, nonzero = _evaluate(problem, folds.splits(), grid, options)
    reach = _Reach.of(problem, grid, roots[0, 0]) if given is None else None
    while reach and len(more := reach.beyond(grid, folds.errors(roots[1:]).means, roots[0, -1])):
        try:
            more_roots, more_nonzero = _evaluate(problem, folds.splits(), more, options)
        except DataError:  # the sums can tell no smaller penalty apart, so the grid ends here
            break
        order = np.argsort(-np.r_[grid, more])
        grid, nonzero = np.r_[grid, more][order], np.r_[nonzero, more_nonzero][order]
        roots = np.hstack([roots, more_roots])[:, order]
    errors = folds.errors(roots[1:])
    least = int(errors.means.argmin())
    near = errors.means <= errors.means[least] + np.nan_to_num(errors.standard_errors[least])
    choices = float(grid[least]), float(grid[near.argmax()])
    return Path(grid, nonzero, errors.mse, errors.se, len(folds.parts), *choices)


class _Reach(NamedTuple):
    """How far a default grid must go, wherever its least error lies.

    The error can be flat, or rise, for many powers of ten before it falls again: until a column in
    small units enters, or the small difference of two large ones.
    """

    is_ridge: bool
    highest: float
    lowest: float
    """Between these two, the largest and the smallest column have their turns."""
    residual: float
    """While the fit of all the rows leaves a greater root mean square, there is more to gain."""

    @classmethod
    def of(cls, problem: Problem, grid: Vector, first_residual: float) -> _Reach:
        ratio, (small, large) = problem.form.l1_ratio, problem.penalised_scales()
        highest = 0 if ratio else min(100 * large * large, 1e300)
        lasso = 10 * float(grid[-1]) * small / large if ratio else math.inf
        ridge = math.inf if ratio == 1 else small * small * (1e4 if ratio else 1e-4)
        residual = math.inf
        if problem.is_tall:  # least squares is then the better fit by Mallows' Cp
            root, rank, df = problem.unpenalised_residual()
            residual = max(root * math.sqrt(1 + 2 * rank / max(df, 1)), 1e-12 * first_residual)
        return cls(not ratio, highest, min(lasso, ridge), residual)

    def beyond(self, grid: Vector, errors: Vector, last_residual: float) -> Vector:
        """The penalties to try next. Above its first a lasso has no other fit."""
        # A smaller fall over the last steps is no gain. Far below where the error of ridge settles,
        # the rounding of the sums would move it again, through the shares of redundant columns.
        flat = 1 - (1e-9 if self.is_ridge else 1e-14)
        least, more = errors.argmin(), np.empty(0)
        falls_before = least == 0 and errors[0] < flat * errors[8]
        falls_after = least == len(grid) - 1 and errors[-1] < flat * errors[-9]
        if self.is_ridge and (falls_before or grid[0] < self.highest):
            more = grid[0] * _EXTENSION[::-1]
        elif falls_after or grid[-1] > self.lowest or last_residual > self.residual:
            more = grid[-1] / _EXTENSION
        return more[(more > 1e-300) & (len(grid) < _MOST_STEPS)]


def _evaluate(
    problem: Problem, splits: Iterable[tuple[Totals, Totals]], grid: Vector, options: PassOptions
) -> tuple[Vector, NDArray[np.int64]]:
    """Root mean square errors, of all the rows and then of each split; and the former's slopes."""
    problem.check_powers(grid[-1] == 0)
    whole = problem.sums()
    lacking: dict[int, Vector] = {}

    def ordinary() -> Iterator[tuple[_core.Moments, _core.Moments]]:
        yield whole, whole
        for row, (training, test) in enumerate(splits, 1):
            if problem.lacks_free_levels(training):
                lacking[row] = problem.evened_errors(training, test, grid.tolist())
            else:
                yield problem.sums(training), problem.sums(test)

    pairs = ordinary()
    threads = options.threads_for(10 * len(grid), whole.width)
    size = max(_BATCH_BYTES // (2 * state_bytes(whole.width)), threads)
    found = []
    with converging():
        while batch := list(islice(pairs, size)):
            found.append(
                _core.penalties.path_errors(batch, problem.core_form, grid.tolist(), threads)
            )
    rows = [row for roots, _ in found for row in roots]
    for row, errors in lacking.items():
        rows.insert(row, errors)
    return np.array(rows), found[0][1][0]
