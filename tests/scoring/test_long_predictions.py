import numpy as np
import pytest

import fastreg as fr

LAYOUTS = {
    "by columns": np.asfortranarray,
    "by rows": np.ascontiguousarray,
    "part of each row": lambda X: np.column_stack([X, X])[:, : X.shape[1]],
    "backwards": lambda X: X[::-1].copy()[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [1, 2, 5, 12, 31])
def test_long_arrays_give_the_bits_of_short_ones(kernel, layout, width):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(1100, width)) + 1e9 * (np.arange(width) % 2)
    fit = fr.ols(X, X.sum(axis=1) + rng.normal(size=len(X)))
    X[700, -1] = np.nan
    found = fit.predict(LAYOUTS[layout](X))
    np.testing.assert_array_equal(found, np.concatenate([fit.predict(x) for x in np.split(X, 11)]))
    np.testing.assert_allclose(found, X @ fit.params[1:] + fit.params[0], rtol=1e-12, atol=1e-14)
