"""The verdict finds real faults, and few others."""

import numpy as np
import pytest
import statsmodels.api as sm

import fastreg as fr
import reference


def doubts(X, y):
    table = fr.ols(X, y).diagnose(X, y).findings
    about_the_model = {"t tests", "F test", "R-squared"}
    return set(table["check"][table["status"] == "warning"].tolist()) - about_the_model


def test_anscombe():
    data = reference.table("textbook/anscombe.csv")
    assert [doubts(data[f"x{i}"], data[f"y{i}"]) for i in "1234"] == [
        set(),
        {"linearity"},
        {"outliers", "normality", "influence"},
        {"influence"},
    ]
    assert "Row 2 is an outlier" in fr.ols("y3 ~ x3", data).diagnose(data).summary()
    assert "Row 7 has leverage 1" in fr.ols("y4 ~ x4", data).diagnose(data).summary()


def test_an_outlier_is_quoted_with_its_sign():
    x, y = np.arange(20), np.sin(np.arange(20)) - 30 * (np.arange(20) == 7)
    expected = sm.OLS(y, sm.add_constant(x)).fit().get_influence().resid_studentized_external[7]
    assert f"residual of {expected:.1f}." in fr.ols(x, y).diagnose(x, y).summary()


def test_small_sound_samples_rarely_raise_a_doubt():
    rng = np.random.default_rng(0)
    samples = [rng.normal(size=(30, 2)) for _ in range(200)]
    assert sum(bool(doubts(X, X.sum(axis=1) + rng.normal(size=30))) for X in samples) <= 12


def test_slight_departures_in_a_large_sample_do_not_matter():
    rng, n = np.random.default_rng(0), 500_000
    x, noise = rng.normal(size=n), rng.standard_t(20, n + 1)
    y = x + 0.01 * x * x + (noise[1:] + 0.02 * noise[:-1]) * (1 + 0.01 * x)
    d = fr.ols(x, y).diagnose(x, y)
    assert max(d.reset.pvalue, d.breusch_pagan.pvalue, d.jarque_bera.pvalue) < 1e-6
    assert not doubts(x, y)


@pytest.mark.parametrize(
    ("check", "errors"),
    [
        ("linearity", lambda x, e: e + x * x),
        ("equal variance", lambda x, e: e * x),
        ("independence", lambda x, e: e + np.roll(e, 1)),
        ("normality", lambda x, e: np.exp(e)),
    ],
)
def test_real_faults_are_found(check, errors):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 300)
    assert check in doubts(x, x + errors(x, rng.normal(size=300)))


def test_expected_signs():
    x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    d = fr.ols(x, y).diagnose(x, y)
    assert "signs [ok]" in d.summary({"x1": "+"})
    assert "Not of the expected sign: x1" in d.summary({"x1": -1})
