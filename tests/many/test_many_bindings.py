from types import SimpleNamespace

import numpy as np
import pytest

from fastreg import _core
from fastreg._estimators.many.windows import Windows
from fastreg._passes.inputs import array_rows

MATRIX = next(array_rows(np.arange(4.0), np.array([1.0, 3, 2, 5])).matrices())
CODES = np.array([0, 1, 0, 1], np.int32)
many = _core.many


def coefficients(**changes):
    sound = {"columns": (0, 1, 2), "places": (0, 1), "is_level": [False] * 3, "monomials": []}
    return SimpleNamespace(names="ab", intercept=True, **sound | changes)


def sums():
    return many.sum_by(MATRIX, CODES, 2, False, 1)


def rolling(length=2, starts=(0, 4), times=(), order=()):
    rule = Windows(length, bool(times), 0.0, False, False, 0, 1)
    return many.fit_rolling(MATRIX, rule, starts, times, order, [], [], coefficients(), 1)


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
        lambda: sums().fit(coefficients(), 1, sums(), np.ones(5)),
        lambda: rolling(length=0),
        lambda: rolling(starts=[0, 5]),
        lambda: rolling(order=[0, 1, 2, 4]),
        lambda: rolling(times=[3, 2, 1, 0]),
        lambda: many.sort_rows(CODES, 1, [], 1),
        lambda: many.predict(MATRIX, [0, 1, -3], [0, 0, 0, 4], *rolling()[::2], np.ones((0, 5)), 1),
        lambda: many.multiply_scores(sums(), CODES[:1] + 2, np.ones((1, 6))),
    ],
)
def test_nonsense_raises(call):
    with pytest.raises((ValueError, IndexError)):
        call()
