"""Tests, predictions and summaries work from an estimate, whichever estimator made it."""

import copy
import pickle
from typing import Generic, TypeVar

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg import _core
from fastreg._inference.covariance import Restriction

RNG = np.random.default_rng(0)
GROUPS = np.arange(120) % 12
X = RNG.normal(size=(120, 3)) * [1, 1e3, 1e-3] + [0, 5e3, 0]
Y = X @ [1, 2e-3, 3e3] + GROUPS + RNG.normal(size=120)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"cov_type": "HC3"}, {}),
        ({"cov_type": "cluster", "cluster": GROUPS}, {"groups": GROUPS}),
        ({"cov_type": "HAC", "maxlags": 2}, {"maxlags": 2}),
    ],
)
def test_any_linear_restrictions_under_any_covariance(ours, theirs):
    R, r = np.array([[1, 0, 4e3, 0], [0, 2, -1e3, 0], [0, 1, 0, 1e-3]]), [12, 0.5, 4]
    peer = sm.OLS(Y, sm.add_constant(X)).fit(
        cov_type=ours.get("cov_type", "nonrobust"), cov_kwds=theirs
    )
    rows = [Restriction(dict(enumerate(row)), value) for row, value in zip(R, r, strict=True)]
    [test] = fr.ols(X, Y, **ours)._estimate.covariance.wald([(rows, ())])
    assert test.df == 3
    assert_allclose(test.fvalue, peer.f_test((R, r)).fvalue, rtol=1e-8)


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_reach_every_later_pass(monkeypatch, threads, tmp_path):
    x, y = np.random.default_rng(1).normal(size=(2, 40_000))
    fit, seen = fr.ols(x, y), []
    expected = fit.predict(x)

    def spy(real):
        return lambda *arguments: seen.append(arguments[-1]) or real(*arguments)

    for name in "predict", "predict_with_errors", "analyse_residuals":
        monkeypatch.setattr(_core.rows, name, spy(getattr(_core.rows, name)))
    assert_array_equal(fit.predict(x, threads=threads), expected)
    fit.predict_interval(x, threads=threads)
    fit.diagnose(x, y, threads=threads)
    assert seen == [threads] * 3
    with pytest.raises(fr.DataError, match="threads must"):
        fit.report(tmp_path / "fit.html", x, y, threads=0)


def test_diagnostics_of_partitions_on_threads():
    da = pytest.importorskip("dask.array")
    x, y = np.random.default_rng(2).normal(size=(2, 600_000))
    fit = fr.ols(x, y)
    found = fit.diagnose(da.from_array(x[:, None], 50_000), da.from_array(y, 50_000))
    peer = sm.stats.het_breuschpagan(y - fit.predict(x), sm.add_constant(x))
    assert_allclose(found.breusch_pagan.statistic, peer[0], rtol=1e-7)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_diagnostics_can_be_copied(cov_type):
    found = fr.ols(X, Y, cov_type=cov_type).diagnose(X, Y)
    for other in pickle.loads(pickle.dumps(found)), copy.deepcopy(found):
        assert repr(other) == repr(found)
        assert_array_equal(other.rows["dffits"], found.rows["dffits"])


def test_a_subclass_may_be_generic():
    class Tagged(fr.Accumulator, Generic[TypeVar("Tag")]):
        pass

    assert Tagged[int]().update(X, Y).nobs == 120
