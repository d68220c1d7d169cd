"""The float arrays that results hand out."""

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]


def frozen(array: Vector) -> Vector:
    array.setflags(write=False)
    return array
