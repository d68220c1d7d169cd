from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from . import Moments, Solution

def is_shifted(moments: Moments, column: int) -> bool: ...
def with_rounded_terms(moments: Moments, columns: Sequence[int]) -> Moments: ...
def estimates(solution: Solution) -> NDArray[np.float64]: ...
def restore(
    moments: Moments,
    intercept: bool,
    places: Sequence[int],
    estimates: Sequence[float],
    threads: int,
) -> Solution: ...
