from collections.abc import Sequence

from . import Moments, Solution

def is_shifted(moments: Moments, column: int) -> bool: ...
def restore(
    moments: Moments,
    intercept: bool,
    params: Sequence[float],
    standard_errors: Sequence[float],
    ss_regression: float,
    ss_residual: float,
    threads: int,
) -> Solution: ...
