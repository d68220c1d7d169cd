import numpy as np
from numpy.typing import NDArray

from fastreg._sources.batch import Numbers

def of_numbers(numbers: Numbers, threads: int) -> tuple[NDArray[np.int32], NDArray[np.int64]]: ...
def of_text(vector: object, threads: int) -> tuple[NDArray[np.int32], list[str]]: ...
