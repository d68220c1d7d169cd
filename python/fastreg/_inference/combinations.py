"""Linear combinations of the coefficients, with weights of more digits than float64 has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from fastreg import _core
from fastreg._formula.calculus import parts
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import DEFAULTS, PassOptions

Weights = Mapping[int, Decimal]
"""By the coefficient's position."""
Rounded = dict[int, tuple[float, float]]


class Combined(NamedTuple):
    estimate: float
    rest: float
    """What rounding the estimate lost."""
    std_error: float
    undetermined: int
    """A redundant coefficient that could change the estimate, or -1."""


def rounded(weights: Weights) -> Rounded:
    return {j: parts(weight) for j, weight in weights.items() if weight}


def combine(
    estimate: Estimate,
    rows: Sequence[Rounded],
    fixed: Iterable[int] = (),
    options: PassOptions = DEFAULTS,
) -> list[Combined]:
    """The redundant coefficients in `fixed` are 0 by definition."""
    solution, robust = estimate.solution, estimate.covariance._packed
    threads = options.threads_for(len(rows) // 16, solution.rank)
    found = _core.rows.combinations(solution, robust, rows, list(fixed), threads)
    return list(map(Combined._make, found))


def joint_fvalue(estimate: Estimate, rows: Sequence[Weights], gaps: Sequence[Decimal]) -> float:
    """The rows must be independent. `gaps` has each one's estimate less its supposed value."""
    solution, robust = estimate.solution, estimate.covariance._packed
    threads = DEFAULTS.threads_for(len(rows) // 16, solution.rank)
    weights = list(map(rounded, rows))
    return _core.rows.joint_fvalue(solution, robust, weights, list(map(parts, gaps)), threads)
