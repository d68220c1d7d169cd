"""Against R, the textbook and exact arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import exact
import fastreg as fr
import kinds
import reference


def problem(case):
    data = reference.table(f"r/{case['data']}")
    return f"{case['response']} ~ {' + '.join(case['candidates'])}", data


@pytest.mark.parametrize("case", reference.each("r/selection.json"))
def test_selection_matches_r(case, kernel):
    reference.path("r/selection.json")
    for criterion in ("aic", "bic"):
        for direction, selected in case[criterion].items():
            result = fr.stepwise(*problem(case), direction=direction, criterion=criterion)
            assert (result.selected, result.fit.nobs) == (selected, case["nobs"])
    table = fr.best_subsets(*problem(case))
    assert list(map(list, table["terms"])) == [row["names"] for row in case["best_subsets"]]
    assert_allclose(table["ss_residual"], [row["rss"] for row in case["best_subsets"]], 1e-12)


def test_stepwise_matches_spss():
    published = reference.load("textbook/published.json")["stepwise"]
    formula = "bad_loans ~ loan_balance + receivables + projects + fixed_investment"
    result = fr.stepwise(formula, reference.table("textbook/bank_loans.csv"))
    assert result.selected == published["selected"]
    assert [f"{value:.3f}" for value in result.fit.params] == published["params"]


@pytest.mark.parametrize("case", reference.each("r/cases.json"))
def test_importance_matches_r(case):
    data, expect = reference.table(f"r/{case['data']}"), case["expect"]
    fit = fr.ols(case["formula"], data, weights=case["weights"])
    table, t = fit.importance(), np.array(expect["tvalues"][fit.intercept :])
    df, unexplained = expect["df_resid"], 1 - expect["rsquared"]
    assert_allclose(table["partial_r"], t / np.sqrt(t * t + df), 1e-9)
    assert_allclose(table["semipartial_r"], t * np.sqrt(unexplained / df), 1e-9)
    if "vif" in expect:
        assert_allclose(table["vif"], expect["vif"], 1e-9)
        assert_allclose(1 / table["tolerance"], expect["vif"], 1e-9)


@pytest.mark.parametrize("kind", kinds.HARD)
def test_hard_data_keeps_its_digits(kind, kernel):
    X, y = kind(np.random.default_rng(1), 120)
    X = np.column_stack([X[:, :6], np.random.default_rng(2).normal(size=120)])
    inside = set(range(X.shape[1]))
    steps = fr.stepwise(X, y, direction="backward", p_remove=1e-300).steps
    for term, found in zip(steps["term"][:-1], steps["ss_residual"], strict=False):
        inside.remove(int(term[1:]) - 1)
        assert exact.digits(found, exact.solve(X[:, sorted(inside)], y).ss_residual) > 9
    left = exact.solve(X[:, 1:], X[:, 0]).ss_residual / exact.solve(X[:, :0], X[:, 0]).ss_residual
    assert exact.digits(fr.ols(X, y).importance()["tolerance"][0], left) > 11


@pytest.mark.parametrize("unit", [1, 1e160, 1e-170])
@pytest.mark.parametrize("intercept", [True, False])
def test_importance_is_centred_and_weighted(unit, intercept):
    rng = np.random.default_rng(3)
    X, y = kinds.ordinary(rng, 50)
    X, w = X + 5, rng.uniform(1, 3, 50)
    covariance = np.cov(np.column_stack([X, y]).T, aweights=w)
    sd = np.sqrt(np.diag(covariance))
    r = covariance / np.outer(sd, sd)
    table = fr.ols(X * unit, y * unit, weights=w, intercept=intercept).importance()
    assert_allclose(table["r"], r[-1, :-1], 1e-10)
    assert_allclose(table["vif"], np.diag(np.linalg.inv(r[:-1, :-1])), 1e-10)
    slopes = exact.solve(X, y, w, intercept).params[intercept:]
    assert_allclose(table["beta"], slopes * sd[:-1] / sd[-1], 1e-10)


def test_importance_is_nan_where_undefined():
    x, z = np.arange(6.0), np.array([3, 1, 4, 1, 5, 9])
    with pytest.warns(fr.FitWarning):
        table = fr.ols(np.column_stack([x, x, z]), 1 + 2 * x).importance()
    assert_allclose(table["partial_r"], [1, np.nan, np.nan])
    assert_allclose(table["beta"], [1, np.nan, 0])
    assert np.isnan(table["vif"]).tolist() == [False, True, False]
    with pytest.warns(fr.FitWarning):
        table = fr.ols(x, np.full(6, 0.1)).importance()
    assert all(np.isnan(table[name]) for name in ("beta", "r", "partial_r", "semipartial_r"))
    assert len(fr.ols("z ~ 1", {"z": z}).importance()) == 0
    cells = fr.ols("z ~ g - 1", {"z": z, "g": list("aabbcc")}).importance()
    assert cells["vif"].tolist() == [np.inf] * 3
