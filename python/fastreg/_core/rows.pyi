from collections.abc import Mapping, Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from fastreg._core import Solution, _Bound
from fastreg._core.effects import Effects
from fastreg._design.matrix import Matrix

_Vector: TypeAlias = NDArray[np.float64]
_Packed: TypeAlias = NDArray[np.float64]
"""A symmetric matrix in a solution's frame: the high and low parts of its lower triangle."""
_Restrictions: TypeAlias = Sequence[tuple[Mapping[int, float], float]]
_Exact: TypeAlias = tuple[float, float]
"""A high and a low part."""

@final
class ModelRows(metaclass=_Bound):
    """`sources` has the matrix's column, or -1, for each of the solution's."""

    def __init__(
        self,
        solution: Solution,
        matrix: Matrix,
        sources: Sequence[int],
        unseen: Sequence[int],
        absorption: tuple[Effects, Sequence[int], Sequence[NDArray[np.int32]]] | None = None,
        stages: Sequence[tuple[int, ModelRows]] = (),
    ) -> None: ...

@final
class Fingerprint(metaclass=_Bound):
    def __init__(self) -> None: ...
    def __add__(self, other: Fingerprint, /) -> Fingerprint: ...
    @property
    def count(self) -> int: ...
    def matches(self, solution: Solution) -> bool: ...

@final
class ResidualSums(metaclass=_Bound):
    def __init__(self) -> None: ...
    def __add__(self, later: ResidualSums, /) -> ResidualSums: ...
    @property
    def fingerprint(self) -> Fingerprint: ...
    @property
    def powers(self) -> list[float]: ...
    @property
    def within_two(self) -> float: ...
    @property
    def largest_deleted(self) -> float: ...
    @property
    def steps(self) -> float: ...
    def matches(self, solution: Solution) -> bool: ...

@final
class ClusterScores(metaclass=_Bound):
    def __init__(self) -> None: ...
    def add(
        self, rows: ModelRows, clusters: NDArray[np.int32], count: int, threads: int
    ) -> NDArray[np.bool_]:
        """Returns whether each row counts."""
    def merge(self, other: ClusterScores, numbers: NDArray[np.int32], count: int) -> None: ...
    def finish(
        self, ways: Sequence[NDArray[np.int32]], threads: int
    ) -> tuple[Fingerprint, list[_Packed], list[int]]:
        """The meat and the number of the clusters, and then as each of `ways` joins them."""

@final
class MovingScores(metaclass=_Bound):
    def __init__(self, like: ModelRows, lags: int) -> None: ...
    def add(self, rows: ModelRows, threads: int) -> None: ...
    def finish(self) -> tuple[Fingerprint, _Packed]: ...

def predict(rows: ModelRows, threads: int) -> tuple[int, _Vector]: ...
def predict_with_residuals(rows: ModelRows, threads: int) -> tuple[int, _Vector, _Vector]: ...
def equations(
    solution: Solution, effects: Effects | None, columns: Sequence[int]
) -> tuple[list[tuple[float, float, _Vector, _Vector]], _Vector]:
    """The fields of each `Equation` in cpp/rows/prediction.hpp, and each level's probe."""

def predict_with_errors(
    rows: ModelRows, covariance: _Packed, ranged: Sequence[bool], threads: int
) -> tuple[int, _Vector, _Vector, NDArray[np.bool_]]: ...
def analyse_residuals(
    rows: ModelRows,
    inverse: _Packed | None,
    out: Sequence[_Vector],
    most_leaders: int,
    threads: int,
) -> tuple[ResidualSums, NDArray[np.int64], _Vector]:
    """Fill `out`. Returns the sums, the most influential rows, and how influential those are."""

def derive(
    measure: int, z: _Vector, odds: _Vector, df: float, rank: int, threads: int
) -> _Vector: ...
def heteroskedastic_meat(
    rows: ModelRows, inverse: _Packed | None, power: int, threads: int
) -> tuple[Fingerprint, _Packed, int, _Packed]: ...
def add(first: _Packed, second: _Packed) -> _Packed: ...
def inverse_products(solution: Solution, threads: int) -> _Packed: ...
def sandwich(
    solution: Solution, meat: _Packed, scale: float, threads: int, repair: Sequence[float] = ()
) -> _Packed:
    """`repair` is a square, by rows, to add to the whitened meat."""

def whitened(solution: Solution, meat: _Packed, threads: int) -> _Vector: ...
def classical_covariance(solution: Solution, threads: int) -> _Packed: ...
def standard_errors(solution: Solution, covariance: _Packed) -> _Vector: ...
def covariance_of_params(solution: Solution, covariance: _Packed) -> _Vector: ...
def variance_shares(solution: Solution, products: _Packed, threads: int) -> _Vector:
    """How much of each classical variance comes from the rows with these cross-products."""

def combinations(
    solution: Solution,
    robust: _Packed | None,
    rows: Sequence[Mapping[int, _Exact]],
    fixed: Sequence[int],
    threads: int,
) -> list[tuple[float, float, float, int]]:
    """The estimate's two parts, its error, and a redundant coefficient that it rests on, or -1."""

def joint_fvalue(
    solution: Solution,
    robust: _Packed | None,
    rows: Sequence[Mapping[int, _Exact]],
    gaps: Sequence[_Exact],
    threads: int,
) -> float: ...
def column_sums(matrix: Matrix, refuse_missing: bool, threads: int) -> _Vector:
    """In shape (2, columns): the high and the low parts."""

def wald_tests(
    solution: Solution,
    robust: _Packed | None,
    hypotheses: Sequence[tuple[_Restrictions, _Restrictions]],
    by_span: bool,
    threads: int,
) -> list[tuple[float, float, float, int]]:
    """For each (tested, given): the fields of `Wald`."""
