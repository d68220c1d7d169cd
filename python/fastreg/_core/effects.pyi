from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastreg._core import Moments, Solution, _Bound
from fastreg._design.matrix import Matrix

@final
class LevelSums(metaclass=_Bound):
    """Sums by level of each effect, and the combinations of levels that occur."""

    def __init__(self, data: bytes) -> None: ...
    def __bytes__(self) -> bytes: ...
    @property
    def sizes(self) -> list[int]: ...
    @property
    def width(self) -> int: ...
    @property
    def nbytes(self) -> int: ...

@final
class Effects(metaclass=_Bound):
    """Each summed column's own effects."""

    def __init__(self, data: bytes) -> None: ...
    def __bytes__(self) -> bytes: ...
    @property
    def sizes(self) -> list[int]: ...
    @property
    def width(self) -> int: ...
    def has_rows(self, effect: int) -> NDArray[np.bool_]: ...
    def of_fit(self, solution: Solution, columns: Sequence[int]) -> NDArray[np.float64]: ...

def sum_by_level(
    matrix: Matrix,
    moments: Moments,
    columns: Sequence[int],
    codes: Sequence[NDArray[np.int32]],
    sizes: Sequence[int],
    threads: int,
) -> LevelSums: ...
def merged(
    pieces: Sequence[tuple[LevelSums, Sequence[int], Sequence[NDArray[np.int32]]]],
    moments: Moments,
    sizes: Sequence[int],
    threads: int,
) -> LevelSums:
    """Each piece has its column for each of the whole's, and the whole's number for each level."""

def absorb(
    sums: LevelSums,
    moments: Moments,
    dropped: int,
    keep_singletons: bool,
    least_left: float,
    threads: int,
) -> tuple[Effects, Moments, int | None] | None:
    """The fields of `Absorbed`, in cpp/effects/absorb.hpp; or None, without convergence.

    `dropped` is how many rows the result should count as having had a missing value.
    """

def project(
    moments: Moments, intercept: bool, instruments: int, endogenous: int, threads: int
) -> tuple[Moments, float, Moments]:
    """The fields of `Projection`, in cpp/solve/instruments.hpp."""
