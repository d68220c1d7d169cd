from collections.abc import Sequence
from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from fastreg._core import Moments, Solution, _Bound
from fastreg._design.matrix import Matrix
from fastreg._estimators.many.coefficients import Coefficients
from fastreg._estimators.many.windows import Windows

_Floats: TypeAlias = NDArray[np.float64]
_Counts: TypeAlias = NDArray[np.int64]
_Codes: TypeAlias = NDArray[np.int32]
_Table: TypeAlias = tuple[_Floats, _Floats, _Floats, _Floats]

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
    def fit(
        self,
        coefficients: Coefficients,
        threads: int,
        meats: GroupSums | None = None,
        factors: _Floats = ...,
    ) -> _Table:
        """`factors` has a row for each meat, with the three numbers that `sandwich` takes."""
    def copy(self) -> GroupSums: ...
    def blank(self) -> GroupSums:
        """As many groups, with no rows."""
    def scaled(self, factor: float) -> GroupSums: ...
    def counts(self) -> _Counts:
        """For each group: its observations, and its dropped rows."""
    def pooled(self) -> Moments: ...
    def is_sound(self, is_cell: Sequence[bool | None]) -> bool: ...
    def __bytes__(self) -> bytes: ...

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
def read_groups(width: int, data: bytes) -> GroupSums: ...
def scaled(moments: Moments, factor: float) -> Moments:
    """With every weight so many times as large."""

def sandwich(
    solution: Solution,
    products: Moments,
    mass: float,
    square_mass: float,
    scale: float,
    threads: int,
) -> tuple[_Floats, _Floats, float, float]:
    """The packed covariance, the errors, s and the degrees of freedom. The masses are the sums of a
    decay and of its square, or 0."""

def sort_rows(
    codes: _Codes, groups: int, times: _Counts, threads: int
) -> tuple[_Counts, _Counts, _Counts]:
    """The rows by group and time, where each group starts, and the sorted times."""

def fit_rolling(
    matrix: Matrix,
    rule: Windows,
    starts: _Counts,
    times: _Counts,
    order: _Counts,
    observed: _Counts,
    dropped: _Counts,
    coefficients: Coefficients,
    threads: int,
) -> _Table: ...
def predict(
    matrix: Matrix,
    places: Sequence[int],
    fits: _Counts,
    params: _Floats,
    summaries: _Floats,
    notes: _Floats,
    threads: int,
) -> _Floats: ...
def rests(
    sums: GroupSums,
    coefficients: Coefficients,
    matrix: Matrix,
    columns: Sequence[int],
    codes: _Codes,
    weights: _Floats,
    threads: int,
) -> _Floats:
    """1 less each row's leverage in its group."""

def add_scores(
    sums: GroupSums,
    matrix: Matrix,
    columns: Sequence[int],
    codes: _Codes,
    clusters: _Codes,
    multipliers: _Floats,
    scores: _Floats,
) -> None: ...
def multiply_scores(sums: GroupSums, owners: _Codes, scores: _Floats) -> GroupSums: ...
