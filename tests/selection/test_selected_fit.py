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


def test_it_is_diagnosed_on_the_rows_that_were_complete_in_every_candidate(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]).assign(g=["u", "v"] * 100)
    frame["y"] = frame["a"] + 0.1 * rng.normal(size=200)
    frame.loc[:9, "b"], frame.loc[50:54, "g"] = np.nan, None
    frame.to_csv(tmp_path / "data.csv", index=False)
    complete = frame.dropna()
    resid = complete["y"] - np.polyval(np.polyfit(complete["a"], complete["y"], 1), complete["a"])
    fit = fr.stepwise("y ~ .", frame, criterion="bic").fit
    assert fit.names == ["Intercept", "a"]
    for data in (frame, tmp_path / "data.csv"):
        found = fit.diagnose(data).rows["resid"]
        np.testing.assert_allclose(found, resid.reindex(frame.index), atol=1e-12)
    np.testing.assert_allclose(fit.diagnose(complete[["a", "y"]]).rows["resid"], resid, atol=1e-12)
