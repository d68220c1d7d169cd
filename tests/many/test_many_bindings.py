from types import SimpleNamespace

import numpy as np
import pytest

from fastreg import _core
from fastreg._passes.inputs import array_rows

MATRIX = next(array_rows(np.arange(4.0), np.array([1.0, 3, 2, 5])).matrices())
CODES = np.array([0, 1, 0, 1], np.int32)
many = _core.many


def coefficients(**changes):
    sound = {"columns": (0, 1, 2), "places": (0, 1), "is_level": [False] * 3, "monomials": []}
    return SimpleNamespace(names="ab", intercept=True, **sound | changes)


def sums():
    return many.sum_by(MATRIX, CODES, 2, False, 1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: many.sum_by(MATRIX, CODES[:3], 2, False, 1),
        lambda: many.sum_by(MATRIX, CODES, 1, False, 1),
        lambda: many.sum_by(MATRIX, CODES, -1, False, 1),
        lambda: sums().group(2),
        lambda: sums().absorb(sums(), [0, 0], [0, 1, 2], 1),
        lambda: sums().absorb(sums(), [0, 9], [0, 1, 2], 1),
        lambda: sums().absorb(sums(), [0, 1], [0, 1, 3], 1),
        lambda: sums().fit(coefficients(columns=(0, 1, 3)), 1),
        lambda: sums().fit(coefficients(places=(0, 2)), 1),
        lambda: sums().fit(coefficients(is_level=[False]), 1),
        lambda: sums().fit(coefficients(monomials=[[]]), 1),
        lambda: sums().fit(coefficients(monomials=[[], [(-1, 2)], []]), 1),
        lambda: many.fit_multi((sums().group(0),), [[1]], coefficients(), 1),
        lambda: many.fit_multi((sums().group(0),), [[0, 1]], coefficients(), 1),
        lambda: many.fit_rolling(MATRIX, 0, 0, 1, coefficients(), 1),
    ],
)
def test_nonsense_raises(call):
    with pytest.raises((ValueError, IndexError)):
        call()
