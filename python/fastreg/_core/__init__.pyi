from collections.abc import Sequence
from typing import final, type_check_only

import numpy as np
from numpy.typing import NDArray

from fastreg._design.matrix import Matrix

from . import effects as effects
from . import labels as labels
from . import many as many
from . import penalties as penalties
from . import rows as rows
from . import selection as selection
from . import storage as storage

compiler: str

@type_check_only
class _Bound(type):
    """The metaclass that pybind11 gives its classes."""

class BadValue(ValueError):
    """Its arguments are the problem, the column (-1: weights, -2: counts) and the row."""

@final
class Goodness(metaclass=_Bound):
    """How well a model fits, in the user's units."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        """Raises: only the core makes these."""
    @property
    def ss_regression(self) -> float: ...
    @property
    def ss_residual(self) -> float: ...
    @property
    def ss_total(self) -> float: ...
    @property
    def resid_sd(self) -> float: ...
    @property
    def rsquared(self) -> float: ...
    @property
    def rsquared_adj(self) -> float: ...
    @property
    def fvalue(self) -> float: ...
    @property
    def llf(self) -> float: ...
    @property
    def aic(self) -> float: ...
    @property
    def bic(self) -> float: ...

@final
class Solution(metaclass=_Bound):
    """The fit of the last column on the others."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        """Raises: only the core makes these."""
    @property
    def params(self) -> NDArray[np.float64]: ...
    @property
    def standard_errors(self) -> NDArray[np.float64]: ...
    @property
    def t_values(self) -> NDArray[np.float64]: ...
    @property
    def rank(self) -> int: ...
    @property
    def df_residual(self) -> int: ...
    @property
    def too_high(self) -> int:
        """The first column that is a power too high for the sums, or 0."""
    @property
    def exact(self) -> bool: ...
    @property
    def constant_response(self) -> bool: ...
    @property
    def regular(self) -> bool: ...
    @property
    def goodness(self) -> Goodness: ...
    @property
    def overall(self) -> Goodness:
        """Of the whole model, with its effects, on the response itself."""
    def redundancies(self) -> NDArray[np.float64]:
        """A row for each redundant coefficient: a change to `params` that moves no fitted value."""
    def covariance_factor(self) -> NDArray[np.float64]: ...

@final
class Moments(metaclass=_Bound):
    """Sums of products. Lists of columns start with 0, the constant; -1 is a column of zeros."""

    def __init__(self, data: bytes) -> None: ...
    def __bytes__(self) -> bytes: ...
    @property
    def width(self) -> int: ...
    @property
    def count(self) -> int: ...
    @property
    def dropped(self) -> int: ...
    @property
    def spent_df(self) -> int:
        """The rank of any effects that were taken out."""
    @property
    def log_weight_sum(self) -> float: ...
    def seen(self) -> list[bool]: ...
    def ranges(self) -> list[tuple[float, float]]: ...
    def select(
        self, columns: Sequence[int], monomials: Sequence[Sequence[tuple[int, int]]] = ()
    ) -> Moments:
        """`monomials` tells the solver each column's bases, by number, with their degrees."""
    def extended(self, combinations: Sequence[tuple[int, int, int]]) -> Moments:
        """With a further column for each (first, second, sign): first + sign * second."""
    def merged(
        self, other: Moments, mine: Sequence[int] | None = None, theirs: Sequence[int] | None = None
    ) -> Moments: ...
    def solve(self, intercept: bool, threads: int, places: Sequence[int] = ()) -> Solution:
        """`places` has the position among the coefficients of each predictor."""
    def cross_products(self, centred: bool) -> NDArray[np.float64]: ...
    def correlations(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...

def accumulate(
    matrix: Matrix, refuse_missing: bool, threads: int, every_digit: bool = False
) -> Moments: ...
def merge_into(total: Moments, other: Moments, places: Sequence[int] | None) -> None:
    """Add `other` to `total` in place, its columns at `places`. No one else may hold `total`."""

def computed_values(matrix: Matrix) -> NDArray[np.float64]: ...
def kernel() -> str: ...
def available_kernels() -> list[str]: ...
def use_kernel(name: str) -> None: ...
