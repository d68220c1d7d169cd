from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from fastreg._core import Moments, _Bound
from fastreg._design.matrix import Matrix
from fastreg._estimators.many.coefficients import Coefficients

_Floats: TypeAlias = NDArray[np.float64]
_Counts: TypeAlias = NDArray[np.int64]
_Table: TypeAlias = tuple[_Floats, _Floats, _Floats, _Floats, _Counts, _Counts, NDArray[np.uint8]]

@final
class GroupSums(metaclass=_Bound):
    """A state for each group, all of the same columns."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        """Raises: only the core makes these."""
    def seen(self) -> list[bool]: ...
    def group(self, place: int) -> Moments: ...
    def absorb(
        self, other: GroupSums, places: Sequence[int], columns: Sequence[int], threads: int
    ) -> None: ...
    def fit(self, coefficients: Coefficients, threads: int) -> _Table: ...

def sum_by(
    matrix: Matrix,
    codes: NDArray[np.int32],
    groups: int,
    refuse_missing: bool,
    threads: int,
) -> GroupSums: ...
def sum_sparse(
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    values: _Floats,
    weights: _Floats,
    is_float32: Sequence[bool],
) -> Moments | None:
    """Of compressed rows; `weights` may be empty. None if a value is not finite, or extreme."""

def fit_multi(
    states: tuple[Moments, ...],
    rows: Sequence[Sequence[int]],
    coefficients: Coefficients,
    threads: int,
) -> _Table: ...
def fit_rolling(
    matrix: Matrix,
    length: int,
    first_row: int,
    least_observations: int,
    coefficients: Coefficients,
    threads: int,
) -> _Table: ...
