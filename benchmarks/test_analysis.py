"""Robust errors, residual analysis and selection."""

from functools import partial

import numpy as np
import pytest
from statsmodels.api import OLS

import fastreg as fr
import limits
import peers
from workloads import regression


def test_limits(race):
    """Each pass reads the rows once."""
    X, y = regression(10_000_000, 10)
    passes = {"HC3 errors, 10M × 10": 2, "diagnose, 10M × 10": 2, "diagnose, the fit given": 1}
    for work, count in passes.items():
        race(work, {("limit", "read"): partial(limits.read, *[X, y] * count)}, seconds=0.5)


@pytest.mark.parametrize("who", ["fastreg", "statsmodels"])
def test_hc3(measure, who):
    X, y = regression(10_000_000, 10)
    A = peers.with_ones(X)
    calls = {
        "fastreg": lambda: fr.ols(X, y, cov_type="HC3").bse,
        "statsmodels": lambda: OLS(y, A, hasconst=True).fit(cov_type="HC3").bse,
    }
    errors = measure("HC3 errors, 10M × 10", who, calls[who], rows=len(y))
    np.testing.assert_allclose(errors, len(y) ** -0.5, rtol=10 * len(y) ** -0.5)


@pytest.mark.parametrize("who", ["fastreg", "statsmodels"])
def test_diagnose(measure, who):
    """Each fits too, since statsmodels forms the leverages' pseudoinverse while it fits."""
    X, y = regression(10_000_000, 10)
    A = peers.with_ones(X)

    def ours():
        rows = fr.ols(X, y).diagnose(X, y).rows
        return rows["resid"], rows["cooks_distance"], rows["leverage"]

    def theirs():
        influence = OLS(y, A, hasconst=True).fit().get_influence()
        return influence.resid, influence.cooks_distance[0], influence.hat_matrix_diag

    call = ours if who == "fastreg" else theirs
    *_, leverage = measure("diagnose, 10M × 10", who, call, rows=len(y), seconds=2)
    assert leverage.sum() == pytest.approx(11)


@pytest.mark.parametrize("who", ["fastreg", "statsmodels"])
def test_diagnose_after_the_fit(measure, who):
    X, y = regression(10_000_000, 10)
    if who == "fastreg":
        fit = fr.ols(X, y)
        call = lambda: fit.diagnose(X, y).rows["cooks_distance"]  # noqa: E731
    else:
        peer = OLS(y, peers.with_ones(X), hasconst=True).fit()
        call = lambda: peer.get_influence().cooks_distance[0]  # noqa: E731
    distances = measure("diagnose, the fit given", who, call, rows=len(y), seconds=2)
    assert distances.sum() == pytest.approx(1, rel=10 * len(y) ** -0.5)


def test_stepwise(measure):
    X, y = regression(1_000_000, 100)
    call = lambda: fr.stepwise(X, y).fit.pvalues  # noqa: E731
    assert len(measure("stepwise", "fastreg", call, baseline=peers.fastreg(X, y), seconds=2)) > 90


def test_best_subsets(measure):
    X, _ = regression(1000, 30)
    noise = np.random.default_rng(1).standard_normal(1000)
    assert len(measure("best subsets of 30", "fastreg", lambda: fr.best_subsets(X, noise))) == 30


@pytest.mark.parametrize("way", ["marginal_effects", "adjusted_means"])
def test_averages_against_the_fit(measure, way):
    X, y = regression(10_000_000, 3)
    data = {"y": y, "a": X[:, 0], "b": np.abs(X[:, 1]), "g": (X[:, 2] > 0) + (X[:, 2] > 1) * 1}
    fit = (refit := lambda: fr.ols("y ~ a * C(g) + I(a^2) + log(b)", data))()
    calls = {
        "marginal_effects": lambda: fit.marginal_effects(data),
        "adjusted_means": lambda: fit.adjusted_means("g", data),
    }
    table = measure("averages, 10M", "fastreg", calls[way], way=way, rows=len(y), baseline=refit)
    assert np.isfinite(table["std_error"]).all()
