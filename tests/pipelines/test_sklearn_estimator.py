import json
import pickle
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import fastreg as fr
from fastreg.sklearn import LinearRegression
from stored import cases

rng = np.random.default_rng(6)
X = rng.normal(size=(200, 3))
Y = 1 + X @ rng.normal(size=(3, 20)) + rng.normal(size=(200, 20))
WEIGHTS = rng.integers(0, 4, 200)


def test_check_estimator():
    results = estimator_checks.check_estimator(LinearRegression(), on_skip=None)
    others = {each["check_name"] for each in results if each["status"] != "passed"}
    assert len(results) > 50
    assert others <= {"check_array_api_input"}


def test_feature_names_are_checked():
    estimator_checks.check_dataframe_column_names_consistency("fastreg", LinearRegression())


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weights", [None, WEIGHTS, 2.5], ids=["plain", "weights", "one weight"])
@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y], ids=["vector", "column", "targets"])
def test_it_equals_scikit_learn(y, weights, fit_intercept):
    ours, theirs = (
        kind(fit_intercept=fit_intercept).fit(X, y, weights)
        for kind in (LinearRegression, linear_model.LinearRegression)
    )
    assert ours.get_params() == {"tol": 1e-6} | theirs.get_params()  # which has it from 1.7
    for name in ("coef_", "intercept_", "rank_", "singular_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-11)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-12)


def test_a_pipeline_with_one_hot_columns_scores_the_same_and_warns_of_nothing():
    frame = pd.DataFrame({"a": X[:, 0], "g": np.array(list("pqrs"))[WEIGHTS]})
    encode = make_column_transformer((StandardScaler(), ["a"]), (OneHotEncoder(), ["g"]))
    ours, theirs = (
        cross_val_score(make_pipeline(encode, kind()), frame, Y[:, 0], error_score="raise")
        for kind in (LinearRegression, linear_model.LinearRegression)
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-10)


def test_a_redundant_column_takes_its_share_and_the_result_has_its_name():
    frame = pd.DataFrame({"a": X[:, 0], "twice": 2 * X[:, 0], "y": X[:, 1]})
    model = LinearRegression().fit(frame, Y[:, 0])
    assert (model.rank_, model.result_.aliased) == (2, ["twice"])
    assert model.coef_[1] == pytest.approx(2 * model.coef_[0], rel=1e-14)
    np.testing.assert_allclose(model.predict(frame), model.result_.predict(frame), atol=1e-14)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_float32_columns_beside_others_keep_their_own_precision(frame):
    a, b = X[:, :2].T.astype(np.float32)
    mixed = frame({"a": a, "b": b, "c": X[:, 2], "sum": a + b, "count": WEIGHTS})
    model = LinearRegression().fit(mixed, Y[:, 0])
    unrounded = np.c_[a, b, X[:, 2], a.astype(float) + b, WEIGHTS]
    expected = linear_model.LinearRegression().fit(np.delete(unrounded, 3, axis=1), Y[:, 0])
    assert model.result_.aliased == ["sum"]
    np.testing.assert_allclose(np.delete(model.result_.params[1:], 3), expected.coef_, rtol=1e-11)
    shared = np.linalg.pinv(unrounded - unrounded.mean(axis=0), 1e-10) @ Y[:, 0]
    np.testing.assert_allclose(model.coef_, shared, rtol=1e-6)  # the sum has float32's rounding


def test_partial_fits_equal_one_fit_and_survive_pickling():
    model = LinearRegression()
    for rows in (slice(1), slice(1, 3), slice(3, None)):
        model = pickle.loads(pickle.dumps(model.partial_fit(X[rows], Y[rows], WEIGHTS[rows] + 1)))
    expected = linear_model.LinearRegression().fit(X, Y, WEIGHTS + 1)
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-11)
    assert model.fit(X[:50], Y[:50, 0]).result_.nobs == 50


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ((X * [1, np.nan, 1], Y), "X contains NaN"),
        ((X, Y[:, :2]), "2 targets"),
        ((X[:, :2], Y), "2 features"),
    ],
)
def test_a_partial_fit_that_fails_adds_nothing(bad, message):
    model = LinearRegression().partial_fit(X, Y)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*bad)
    assert model.partial_fit(X, Y).result_[-1].nobs == 400


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("fitted", [True, False], ids=["fitted", "new"])
@pytest.mark.parametrize(
    "bad",
    [
        (X[:, :2] * [1, np.nan], Y[:, 0]),
        (pd.DataFrame({"p": X[:, 0], "q": np.inf}), Y[:, 0]),
        (pd.DataFrame({"p": X[:, 0]}), Y[:9, 0]),
        (X[:, :1], Y[:, 0], np.zeros(200)),
        (X[:, :1], Y[:, 0], -WEIGHTS),
    ],
    ids=["NaN", "infinity", "lengths", "zero weights", "negative weights"],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_fit_that_fails_leaves_every_attribute(bad, fitted, method):
    model = LinearRegression()
    if fitted:
        model.fit(pd.DataFrame(X, columns=list("abc")), Y[:, 0])
    before = vars(model).copy()
    with pytest.raises(ValueError):
        getattr(model, method)(*bad)
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())


@pytest.mark.parametrize("targets", ["y", ["y", "w"]], ids=str)
@pytest.mark.parametrize("name", cases.FEATURES)
def test_a_stored_estimator_keeps_its_predictions_and_takes_more_rows(name, targets):
    pytest.importorskip("numpy._core", reason="NumPy reads these pickles from 1.26.1")
    folder, label = Path(cases.__file__).parent / "v1", f"estimator-{name}-{len(targets)}"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        model = pickle.loads((folder / f"{label}.pickle").read_bytes())
    data = cases.table()
    X, y = data[cases.FEATURES[name]].to_numpy(), data[targets].to_numpy()
    stored = json.loads((folder / "numbers.json").read_text())[label]["predictions"]
    np.testing.assert_allclose(model.predict(X[:5] + 1), stored, rtol=1e-14)

    model.partial_fit(X[cases.FIRST_ROWS :], y[cases.FIRST_ROWS :])
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ y
    np.testing.assert_allclose(model.coef_, expected.T, atol=1e-12)


def test_sparse_rows_are_made_dense_in_slices(monkeypatch):
    monkeypatch.setattr("fastreg.sklearn._sums._DENSE_CELLS", 50_000)
    monkeypatch.setattr("fastreg.sklearn._sums.sparse_sums", lambda *_: None)
    wide = sparse.random(20_000, 50, density=0.01, format="csc", random_state=1)
    y, weights = np.sin(np.arange(20_000)), 1 + np.arange(20_000) % 3
    tracemalloc.start()
    model = LinearRegression().fit(wide, y, weights)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < wide.toarray().nbytes / 4
    expected = linear_model.LinearRegression().fit(wide.toarray(), y, weights)
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-12)


def test_what_it_cannot_do_is_refused():
    with pytest.raises(fr.DataError, match="4,096"):
        LinearRegression().fit(sparse.eye(100_000), np.ones(100_000))
