from collections.abc import Sequence
from typing import final

import numpy as np
from numpy.typing import NDArray

from . import Goodness, Moments, _Bound

TIE: float

@final
class Sweep(metaclass=_Bound):
    """The fit of the last column on some others. Sums of squares are shares of that one's."""

    def __init__(self, moments: Moments, intercept: bool) -> None: ...
    @property
    def rank(self) -> int: ...
    @property
    def left(self) -> float: ...
    def goodness(self, rank: int, left: float) -> Goodness: ...
    def slopes(self) -> NDArray[np.float64]: ...
    def lengths(self) -> NDArray[np.float64]: ...
    def changed(self, added: Sequence[int], dropped: Sequence[int]) -> Sweep: ...
    def trials(
        self, changes: Sequence[tuple[Sequence[int], Sequence[int]]]
    ) -> tuple[
        NDArray[np.int32],
        NDArray[np.float64],
        NDArray[np.float64],
        NDArray[np.float64],
        NDArray[np.float64],
    ]: ...
    def best_subsets(
        self,
        columns: Sequence[Sequence[int]],
        needs: Sequence[int],
        max_size: int,
        most_work: float,
    ) -> list[int] | None:
        """None if that takes more than `most_work`."""
