"""The grid of penalties, and the cross-validated error along it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import chain, islice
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
"""A default grid whose least error lies at an end goes on by these factors."""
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
    is_tall = problem.totals.moments.count > len(problem.layout.names)
    largest = min(problem.largest_penalty() or 1, 1e308)
    return largest * np.geomspace(1, 1e-4 if is_tall else 1e-2, _STEPS)


def plain_path(problem: Problem, grid: Vector | None, options: PassOptions) -> Path:
    grid = default_grid(problem) if grid is None else grid
    nonzero = _evaluate(problem, (), grid, options)[1]
    return Path(grid, nonzero, *np.full((2, len(grid)), math.nan))


def validated_path(
    problem: Problem, folds: Folds, given: Vector | None, options: PassOptions
) -> Path:
    grid = default_grid(problem) if given is None else given
    roots, nonzero = _evaluate(problem, folds.splits(), grid, options)
    while given is None and len(more := _extension(grid, folds.errors(roots).means, problem.form)):
        more_roots, more_nonzero = _evaluate(problem, folds.splits(), more, options)
        order = np.argsort(-np.r_[grid, more])
        grid, nonzero = np.r_[grid, more][order], np.r_[nonzero, more_nonzero][order]
        roots = np.hstack([roots, more_roots])[:, order]
    errors = folds.errors(roots)
    least = int(errors.means.argmin())
    near = errors.means <= errors.means[least] + np.nan_to_num(errors.standard_errors[least])
    choices = float(grid[least]), float(grid[near.argmax()])
    return Path(grid, nonzero, errors.mse, errors.se, len(folds.parts), *choices)


def _extension(grid: Vector, errors: Vector, form: Form) -> Vector:
    """Above its first penalty a lasso has no other fit, so only ridge goes up."""
    # A smaller fall over the last steps is no gain. Far below where the error of ridge settles, the
    # rounding of the sums would move it again, through the shares of redundant columns.
    flat = 1 - (1e-14 if form.l1_ratio else 1e-9)
    least, more = errors.argmin(), np.empty(0)
    if least == len(grid) - 1 and errors[-1] < flat * errors[-9]:
        more = grid[-1] / _EXTENSION
    elif least == 0 and form.l1_ratio == 0 and errors[0] < flat * errors[8]:
        more = grid[0] * _EXTENSION[::-1]
    return more[(more > 1e-300) & (len(grid) < _MOST_STEPS)]


def _evaluate(
    problem: Problem, splits: Iterable[tuple[Totals, Totals]], grid: Vector, options: PassOptions
) -> tuple[Vector, NDArray[np.int64]]:
    """Each split's root mean square errors, and the number of slopes in the fit of all the rows."""
    problem.check_powers(grid[-1] == 0)
    whole = problem.sums()
    pairs = chain([(whole, whole)], ((problem.sums(a), problem.sums(b)) for a, b in splits))
    threads = options.threads_for(10 * len(grid), whole.width)
    size = max(_BATCH_BYTES // (2 * state_bytes(whole.width)), threads)
    found = []
    with converging():
        while batch := list(islice(pairs, size)):
            found.append(
                _core.penalties.path_errors(batch, problem.core_form, grid.tolist(), threads)
            )
    return np.vstack([roots for roots, _ in found])[1:], found[0][1][0]
