"""A covariance of the coefficients, and the one Wald test."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector, frozen
from fastreg._passes.runner import DEFAULTS


class Restriction(NamedTuple):
    """A row of R b = r."""

    weights: Mapping[int, float]
    """By the coefficient's position."""
    value: float = 0.0


Hypothesis = tuple[Sequence[Restriction], Sequence[Restriction]]
"""The restrictions that are tested, and those that are taken to hold either way."""


class Wald(NamedTuple):
    ss: float
    """What the hypothesis adds to the residual sum of squares."""
    share: float
    """That, as a share of the sum."""
    fvalue: float
    df: int


def are_zero(positions: Iterable[int]) -> list[Restriction]:
    return [Restriction({j: 1.0}) for j in dict.fromkeys(positions)]


def t_values(params: Vector, errors: Vector) -> Vector:
    """NaN where there is no standard error, or it is 0."""
    return params / np.where(errors > 0, errors, np.nan)


class Covariance(ABC):
    """Each kind is a subclass. Nothing outside them asks which kind a fit has."""

    cov_type: str
    solution: _core.Solution
    is_robust = allows_correlation = False
    notes: Sequence[str] = ()
    _packed: Vector | None = None
    """The core's form of a covariance that is not the classical one."""

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    def df(self) -> int:
        """Of the t and F tests."""
        return self.solution.df_residual

    @property
    def df_resid(self) -> int:
        return self.solution.df_residual

    @abstractmethod
    def standard_errors(self) -> Vector: ...

    @abstractmethod
    def matrix(self) -> Vector:
        """In the user's units."""

    @abstractmethod
    def packed(self, threads: int) -> Vector:
        """In the core's form."""

    def tvalues(self) -> Vector:
        return frozen(t_values(self.solution.params, self.standard_errors()))

    def wald(self, hypotheses: Sequence[Hypothesis], by_span: bool = False) -> list[Wald]:
        """With `by_span`, redundant columns may stand in for those that a hypothesis takes away."""
        threads = DEFAULTS.threads_for(self.solution.rank, self.solution.rank)
        found = _core.rows.wald_tests(self.solution, self._packed, hypotheses, by_span, threads)
        return list(map(Wald._make, found))

    def overall_fvalue(self, slopes: range) -> float:
        return self.wald([(are_zero(slopes), ())])[0].fvalue

    def stored(self) -> tuple[dict[str, Any] | None, Vector]:
        """Plain values for JSON, and a flat array."""
        return None, np.empty(0)


class Classical(Covariance):
    """For equal variances and independent rows. The solver has most of it ready."""

    cov_type, label = "nonrobust", "classical"

    def __init__(self, solution: _core.Solution) -> None:
        self.solution = solution

    def standard_errors(self) -> Vector:
        return self.solution.standard_errors

    def tvalues(self) -> Vector:
        return self.solution.t_values

    def matrix(self) -> Vector:
        factor = self.solution.covariance_factor()
        with np.errstate(over="ignore", invalid="ignore"):
            return factor.T @ factor

    def packed(self, threads: int) -> Vector:
        return _core.rows.classical_covariance(self.solution, threads)

    def overall_fvalue(self, slopes: range) -> float:
        return self.solution.goodness.fvalue
