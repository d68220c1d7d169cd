from typing import TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from fastreg._core import _Bound
from fastreg._sources.batch import Numbers

_Codes: TypeAlias = NDArray[np.int32]

@final
class Index(metaclass=_Bound):
    """Numbers whole numbers as they turn up. Without `grow`, a new one gets -1."""

    def __init__(self) -> None: ...
    def __len__(self) -> int: ...
    def number(
        self, keys: NDArray[np.int64], missing: NDArray[np.bool_] | None, grow: bool, threads: int
    ) -> _Codes: ...
    def keys(self) -> NDArray[np.int64]: ...

def nest(owners: _Codes, levels: _Codes, clusters: _Codes, used: NDArray[np.bool_]) -> bool:
    """Note each level's cluster in `owners`, and say whether every level still has just one."""

def of_numbers(numbers: Numbers, threads: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
def of_text(vector: object, threads: int) -> tuple[NDArray[np.int32], list[str]]: ...
