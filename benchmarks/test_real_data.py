"""Trends, factors, formulas, predictions and small calls."""

import numpy as np
import pytest

from real_data import FITS, OTHER_CALLS
from timing import OURS

CASES = FITS | OTHER_CALLS


@pytest.mark.quick
@pytest.mark.parametrize("work", CASES)
def test_real_data(race, work):
    calls, repeats = CASES[work]()
    results = race(work, calls, repeats=repeats)
    ours = results["fastreg", ""]
    for (who, _), result in results.items():
        if who not in OURS:  # loosely, since the peers lose digits on these
            np.testing.assert_allclose(result, ours, atol=1e-3 * np.abs(ours).max())
    assert np.isfinite(ours).all()
