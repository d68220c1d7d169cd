from collections.abc import Sequence

from . import Moments, Solution

def is_shifted(moments: Moments, column: int) -> bool: ...
def with_rounded_terms(moments: Moments, columns: Sequence[int]) -> Moments: ...
def restore(
    moments: Moments,
    intercept: bool,
    places: Sequence[int],
    params: Sequence[float],
    standard_errors: Sequence[float],
    ss_regression: float,
    ss_residual: float,
    threads: int,
) -> Solution: ...
