"""The verdict finds real faults, and few others."""

import re

import numpy as np
import pytest
import statsmodels.api as sm
from questions import DATA
from statsmodels.stats.outliers_influence import variance_inflation_factor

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


def finding(check, formula, data, **options):
    table = fr.ols(formula, data, **options).diagnose(data).findings
    [row] = np.flatnonzero(table["check"] == check)
    return table["status"][row], table["sentence"][row]


@pytest.mark.parametrize(("noise", "severe"), [(0.1, False), (0.001, True)])
def test_collinearity_is_found_with_its_vif(noise, severe):
    data = DATA.assign(c=DATA.a + noise * DATA.w)
    vif = variance_inflation_factor(sm.add_constant(data[["a", "b", "c"]]).to_numpy(), 1)
    status, sentence = finding("collinearity", "y ~ a + b + c", data)
    assert status == "warning"
    assert float(re.search(r"a \(VIF (.*?)\)", sentence)[1].replace(",", "")) == pytest.approx(
        vif, rel=0.005
    )
    assert ("Severe collinearity" in fr.ols("y ~ a + b + c", data).summary()) == (vif > 100)
    assert (vif > 1e5) == severe


@pytest.mark.parametrize(
    ("terms", "status"),
    [
        ("poly(year, 3, raw=TRUE) + b", "ok"),
        ("year * g + year:b + b + log(year)", "ok"),
        ("t + I(t^2) + b", "ok"),
        ("0 + g + year", "ok"),
        ("0 + share + rest + b", "ok"),
        ("C(school) + a", "ok"),
        ("g + nearly_g", "warning"),
        ("poly(a, 2, raw=TRUE) + poly(nearly_a, 2, raw=TRUE)", "warning"),
        ("t + I(t^2) + nearly_a", "warning"),
    ],
)
def test_a_terms_own_powers_and_interactions_are_no_collinearity(terms, status):
    data = DATA.assign(
        year=2000 + 9 * DATA.a, t=1.7e9 + 999 * DATA.a, nearly_a=DATA.a + DATA.w / 50
    )
    data = data.assign(share=DATA.w / 3, rest=1 - DATA.w / 3, nearly_g=[*"rpqrpq", *DATA.g[6:]])
    assert finding("collinearity", f"y ~ {terms}", data)[0] == status


def test_a_factor_is_tested_as_one_term():
    assert fr.ols("y ~ a + g", DATA)["g[T.r]"].pvalue > 0.05
    assert finding("t tests", "y ~ a + g", DATA)[0] == "ok"
    assert finding("t tests", "y ~ a + C(k)", DATA)[1].endswith("level: C(k).")


def test_what_the_covariance_allows_for_is_no_warning():
    noise = np.random.default_rng(0).normal(size=len(DATA))
    data = DATA.assign(y=(noise + np.roll(noise, 1)) * DATA.a**2, run=DATA.index // 8)
    for options, statuses in [
        ({}, ["warning", "warning"]),
        ({"cov_type": "HC3"}, ["ok", "warning"]),
        ({"cov_type": "HAC", "maxlags": 2}, ["ok", "ok"]),
        ({"cov_type": "cluster", "cluster": "run"}, ["ok", "ok"]),
    ]:
        checks = ("equal variance", "independence")
        assert [finding(each, "y ~ a", data, **options)[0] for each in checks] == statuses


@pytest.mark.parametrize(("cluster", "status"), [("k", "warning"), ("school", "ok")])
def test_very_few_clusters(cluster, status):
    assert finding("clusters", "y ~ a", DATA, cov_type="cluster", cluster=cluster)[0] == status


def test_a_redundant_column_is_collinear():
    data = DATA.assign(total=DATA.a + DATA.b)
    with pytest.warns(fr.FitWarning):
        fit = fr.ols("y ~ a + b + total", data)
    assert "collinearity [warning]: The other terms explain total" in fit.diagnose(data).summary()
