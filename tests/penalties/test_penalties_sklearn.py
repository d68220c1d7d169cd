import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from optimality import sample
from scipy import sparse
from sklearn import linear_model
from sklearn.utils import estimator_checks

import fastreg as fr
from fastreg.sklearn import ElasticNet, Lasso, LinearRegression, Ridge

X, Y = sample()
TARGETS, W = np.c_[Y, X[:, 4] - Y], np.arange(120) % 4


@pytest.mark.parametrize(
    "model", [Ridge(), Lasso(), ElasticNet(), LinearRegression(positive=True)], ids=repr
)
def test_check_estimator(model):
    results = estimator_checks.check_estimator(model, on_skip=None)
    others = {each["check_name"] for each in results if each["status"] != "passed"}
    assert len(results) > 50
    assert others <= {"check_array_api_input"}


@pytest.mark.parametrize("y", [Y, Y[:, None], TARGETS], ids=["vector", "column", "targets"])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"positive": True}], ids=str)
@pytest.mark.parametrize("kind", [Ridge, Lasso, ElasticNet, LinearRegression])
def test_it_equals_scikit_learn(kind, options, y):
    peer = getattr(linear_model, kind.__name__)
    assert kind().get_params().items() >= peer().get_params().items()
    if kind is not LinearRegression:
        options = options | {"alpha": 9 if kind is Ridge else 0.1, "tol": 1e-14, "max_iter": 10**5}
    ours, theirs = kind(**options).fit(X, y, W), peer(**options).fit(X, y, W)
    is_rough = kind is Ridge and "positive" in options  # which it leaves to L-BFGS
    for found, expected in [
        (ours.coef_, theirs.coef_),
        (ours.intercept_, theirs.intercept_),
        (ours.predict(X), theirs.predict(X)),
    ]:
        assert np.shape(found) == np.shape(expected)
        assert_allclose(found, expected, atol=1e-6 if is_rough else 1e-11)


@pytest.mark.parametrize(
    "model",
    [Ridge([1, 50]), Lasso(0.1), ElasticNet(0.1), LinearRegression(positive=True)],
    ids=repr,
)
def test_partial_fit_survives_a_pickle(model):
    expected = model.fit(X, TARGETS, W).coef_
    model = pickle.loads(pickle.dumps(model.fit(X[:3], TARGETS[:3], W[:3])))
    model.partial_fit(sparse.csr_matrix(X[3:]), TARGETS[3:], W[3:])
    assert_allclose(model.coef_, expected, rtol=1e-12)


def test_ridge_without_a_penalty_has_the_least_norm():
    twice = X[:, [0, 0, 1]]
    assert_allclose(
        Ridge(0).fit(twice, Y).coef_, linear_model.LinearRegression().fit(twice, Y).coef_
    )


@pytest.mark.parametrize("model", [Ridge(-1), Ridge([1, 2]), Lasso("min"), ElasticNet(l1_ratio=2)])
def test_bad_parameters_are_refused(model):
    with pytest.raises(fr.DataError, match=r"alpha|l1_ratio"):
        model.fit(X, Y)
    assert not hasattr(model, "coef_")
