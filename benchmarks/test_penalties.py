"""The lasso with its cross-validation, on predictors that have correlations of 0.5."""

import numpy as np
import pytest
from sklearn.linear_model import LassoCV

import fastreg as fr
import peers
from workloads import SHRINK, shrunk


@pytest.mark.parametrize(("rows", "predictors"), [(1_000_000, 100), (10_000, 1000)])
def test_lasso(race, rows, predictors):
    """Each has 5 folds and its own default of 100 penalties. One slope in five is not 0."""
    work = f"lasso, {rows:,} × {predictors:,}"
    rng, rows = np.random.default_rng(0), shrunk(rows)
    predictors = predictors if SHRINK == 1 else min(predictors, 200)
    X = rng.standard_normal((predictors, rows)).T
    X += rng.standard_normal((rows, 1))
    y = X[:, ::5] @ rng.standard_normal(predictors // 5) + 3 * rng.standard_normal(rows)
    peer = LassoCV(cv=5, precompute=True, n_jobs=-1)  # or its last fit would go through the rows
    calls = {
        ("fastreg", ""): lambda: fr.lasso(X, y, folds=5).params[1:],
        ("baseline", "one ols"): peers.fastreg(X, y),
        ("scikit-learn", "LassoCV"): lambda: peer.fit(X, y).coef_,
    }
    found = race(work, calls, rows=rows, seconds=2)
    # The folds and grids differ, and LassoCV stops short of convergence.
    assert np.corrcoef(found["fastreg", ""], found["scikit-learn", "LassoCV"])[0, 1] > 0.99
