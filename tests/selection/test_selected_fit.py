"""The fit that selection leaves takes the same X that selection was given."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fastreg as fr


@pytest.mark.parametrize("used", [[0, 1], [1, 3]])
def test_it_predicts_from_all_the_candidates_or_from_its_own_columns(used):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    y = X[:, used].sum(axis=1) + 0.1 * rng.normal(size=200)
    A = np.column_stack([np.ones(200), X[:, used]])
    expected = A @ np.linalg.lstsq(A, y, rcond=None)[0]
    fit = pickle.loads(pickle.dumps(fr.stepwise(X, y, criterion="bic").fit))
    for given in (X, X[:, used], pd.DataFrame(X)):
        np.testing.assert_allclose(fit.predict(given), expected, atol=1e-12)
    np.testing.assert_allclose(fit.diagnose(X, y).rows["fitted"], expected, atol=1e-12)
    with pytest.raises(fr.DataError, match="X has 4 columns"):
        fit.predict(X[:, :4])
