"""Slopes are two rows, of high and of low parts, with an entry for each predictor's column."""

from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from fastreg._design.matrix import Matrix

from . import Moments, Solution, _Bound

class NotConverged(ValueError): ...

@final
class Form(metaclass=_Bound):
    def __init__(
        self,
        l1_ratio: float,
        intercept: bool,
        standardize: bool,
        positive: bool,
        free: Sequence[bool],
    ) -> None: ...

@final
class TestError(metaclass=_Bound):
    def __init__(self, training: Moments, test: Moments, intercept: bool) -> None: ...
    def of(self, slopes: NDArray[np.float64]) -> float:
        """The root mean square of the test's residuals."""

def deal(first: int, rows: int, folds: int) -> NDArray[np.int32]: ...
def sum_folds(
    matrix: Matrix, codes: NDArray[np.int32], folds: int, refuse_missing: bool, threads: int
) -> list[Moments]: ...
def largest_penalty(moments: Moments, form: Form) -> float: ...
def path_slopes(
    moments: Moments, form: Form, penalties: Sequence[float]
) -> list[NDArray[np.float64]]: ...
def path_errors(
    splits: Sequence[tuple[Moments, Moments]], form: Form, penalties: Sequence[float], threads: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """By (training, test) and by penalty: the root mean square error, and the slopes not 0."""

def slopes_of(solution: Solution) -> NDArray[np.float64]: ...
def with_slopes(
    moments: Moments, intercept: bool, slopes: NDArray[np.float64], places: Sequence[int]
) -> Solution: ...
