"""Searches against fitting each model in turn, and on degenerate data."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg import _core

DIRECTIONS = ["forward", "backward", "both"]
CRITERIA = ["pvalue", "aic", "bic"]
FORMULAS = [
    "a + b + g + h + poly(c, 2, raw=TRUE)",
    "a + b + g + h + a:b + a:g + g:h",
    "a + g + h - 1",
    "a + b + poly(a, 2, raw=TRUE) + h",
    "a + c + a:g + a:h + h:b - 1",
    "a + g + h + g:h - 1",
    "b + g + b:a + g:a + g:h",
]


def mixed(seed, n=60):
    rng = np.random.default_rng(seed)
    a, b, c, noise = rng.normal(size=(4, n))
    g, h = rng.choice(list("pqr"), n), rng.choice(list("uv"), n)
    y = 2 + a * (g == "q") + (h == "u") + 0.4 * a * b + noise
    return {"y": y, "a": a, "b": b, "c": c, "g": g, "h": h, "w": rng.uniform(1, 2, n)}


def terms_of(formula):
    return formula.removesuffix(" - 1").split(" + ")


def refit(formula, terms, data):
    ordered = " + ".join(term for term in terms_of(formula) if term in terms) or "1"
    return fr.ols(f"y ~ {ordered}{' - 1' * formula.endswith('- 1')}", data, weights="w")


def is_marginal(formula, terms):
    return all(
        other in terms
        for term in terms
        for other in terms_of(formula)
        if set(other.split(":")) < set(term.split(":"))
    )


def ss_residual(X, y):
    design = np.column_stack([np.ones(len(y)), X])
    return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=1e-12)[0]) ** 2)


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("criterion", CRITERIA)
def test_each_step_is_the_fit_of_its_terms(formula, direction, criterion):
    data = mixed(0)
    result = fr.stepwise(
        f"y ~ {formula}", data, weights="w", direction=direction, criterion=criterion
    )
    inside = set(terms_of(formula) if direction == "backward" else ())
    for row, term in enumerate(result.steps["term"]):
        inside ^= {term}
        assert is_marginal(formula, inside)
        fit = refit(formula, inside, data)
        for name in ("ss_residual", "rsquared_adj", "resid_sd", "aic", "bic"):
            assert result.steps[name][row] == pytest.approx(getattr(fit, name), 1e-11)
    assert set(result.selected) == inside
    assert result.fit.coef == pytest.approx(refit(formula, inside, data).coef, nan_ok=True)


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize("formula", FORMULAS)
def test_best_subsets_of_terms_match_brute_force(formula):
    data = mixed(1)
    table = fr.best_subsets(f"y ~ {formula}", data, weights="w")
    assert len(table) == len(terms_of(formula))
    for size, found in zip(table["size"], table["ss_residual"], strict=True):
        subsets = [s for s in combinations(terms_of(formula), size) if is_marginal(formula, s)]
        assert found == pytest.approx(min(refit(formula, s, data).ss_residual for s in subsets))


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.sampled_from([7, 12, 200]),
    st.sampled_from([0, 3, 1e4]),
    st.sampled_from([0, 0.3, 5]),
    st.booleans(),
)
def test_best_subsets_match_brute_force(seed, n, shared, effect, redundant):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 8)) + shared * rng.normal(size=(n, 1))
    y = effect * (X @ rng.choice([-1, 1], 8)) + rng.normal(size=n)
    if redundant:
        X[:, 1], X[:, 4], X[:, 6] = X[:, 0] + X[:, 2], 0.1, X[:, 3]
    table = fr.best_subsets(X, y)
    for size, found in zip(table["size"], table["ss_residual"], strict=True):
        least = min(ss_residual(X[:, s], y) for s in combinations(range(8), size))
        assert found == pytest.approx(least, rel=1e-7, abs=1e-12)


def test_excluded_terms_show_what_entering_would():
    data = mixed(2)
    result = fr.stepwise("y ~ a + b + g + a:g", data, keep="a", p_enter=1e-9)
    excluded, fit = result.excluded, fr.ols("y ~ a + b", data)
    assert excluded["term"].tolist() == ["b", "g", "a:g"]
    for name in ("beta", "partial_r", "tolerance"):
        assert_allclose(excluded[name], [fit.importance()[name][1], np.nan, np.nan])
    assert_allclose(
        [excluded["tvalue"][0], excluded["pvalue"][0]], [fit.tvalues[2], fit.pvalues[2]]
    )
    larger = fr.ols("y ~ a + g", data)
    fvalue = (result.fit.ss_residual - larger.ss_residual) / 2 / larger.resid_sd**2
    assert_allclose(excluded["fvalue"][1:], [fvalue, np.nan])


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("unit", [1, 1e160])
def test_exact_fits_and_copies(direction, criterion, unit, kernel):
    X = np.random.default_rng(4).normal(size=(40, 20))
    X[:, 3], X[:, 5], X[:, 19] = 0.1 * X[:, 2], 7, X[:, 8]
    X, y = unit * X, unit * (1 + X[:, 2] + 3 * X[:, 8])
    with pytest.warns(fr.FitWarning, match="perfect"):
        result = fr.stepwise(X, y, direction=direction, criterion=criterion)
    assert sorted(result.selected) == ["x3", "x9"]
    assert "optimistic" in result.summary()
    json.dumps(result.to_dict(), allow_nan=False)
    assert list(fr.best_subsets(X, y)["terms"]) == [("x9",), ("x3", "x9")]


def test_ties_go_to_the_first():
    X = np.ones((1, 1))
    for _ in range(5):
        X = np.block([[X, X], [X, -X]])
    X, y = X[:, 1:31], 3 * X[:, 1:31].sum(axis=1) + X[:, 31]
    names = [f"x{j + 1}" for j in range(30)]
    assert list(fr.best_subsets(X, y)["terms"]) == [tuple(names[: k + 1]) for k in range(30)]
    assert fr.stepwise(X, y, p_enter=1, p_remove=1).selected == names


def test_pvalues_that_underflow_are_still_ranked():
    rng = np.random.default_rng(5)
    a, g = rng.normal(size=20_000), rng.integers(3, size=20_000)
    data = {"y": a + 3 * g + rng.normal(size=20_000), "a": a, "g": g}
    steps = fr.stepwise("y ~ a + C(g)", data).steps
    assert steps["term"].tolist() == ["C(g)", "a"]
    assert not steps["pvalue"].any()
    assert np.isfinite(steps["log10_pvalue"]).all()


def test_more_candidates_than_rows():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(15, 60))
    y = 9 * X[:, 50] + 5 * X[:, 7] + rng.normal(size=15)
    result = fr.stepwise(X, y, criterion="aic", direction="forward")
    assert (result.selected[:2], result.fit.df_resid) == (["x51", "x8"], 1)
    assert fr.best_subsets(X, y, max_size=2)["terms"][1] == ("x8", "x51")
    with pytest.raises(fr.DataError, match="degrees of freedom"):
        fr.stepwise(X, y, direction="backward")
    with pytest.raises(fr.DataError, match="max_size=4"):
        fr.best_subsets(X, y)


def test_every_model_has_the_same_rows():
    data = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(1, 9), "b": [1, np.nan, 0, 0, 1, 1, 0, 1]}
    for result in (fr.stepwise("y ~ .", data), fr.stepwise(fr.accumulate("y ~ .", data))):
        assert (result.fit.nobs, round(result.fit.coef["a"], 6)) == (7, 0.967213)
        assert result.fit.predict({"a": [0]}) == pytest.approx(result.fit.params[0])
        assert repr(result) == "<Stepwise both, by pvalue: 1 of 2 terms (a)>"


def test_nothing_may_be_selected():
    data = {"y": [1, -1, -1, 1], "a": [1, 2, 3, 4]}
    result = fr.stepwise("y ~ a", data)
    assert (result.selected, result.fit.names, len(result.steps)) == ([], ["Intercept"], 0)
    assert "0 of 1 term" in result.summary()
    with pytest.raises(fr.DataError, match="nothing to fit"):
        fr.stepwise("y ~ a - 1", data)


def test_keep_holds_a_term_and_its_margins():
    result = fr.stepwise("y ~ b * c + h", mixed(0), keep=["b:c"], direction="backward")
    assert result.selected == ["b", "c", "h", "b:c"]


@pytest.mark.parametrize(
    "options",
    [{"p_enter": 0.2}, {"p_remove": 2}, {"direction": "up"}, {"criterion": "cp"}, {"keep": "z"}],
)
def test_bad_options_are_refused_before_reading(options):
    with pytest.raises(fr.DataError, match=next(iter(options))):
        fr.stepwise("y ~ a", {"y": [1, np.inf], "a": [1, 2]}, **options)


def test_the_core_refuses_nonsense():
    moments = fr.accumulate("y ~ a + b", mixed(0))._totals.moments
    sweep = _core.selection.Sweep(moments, True)
    for change in [([0], []), ([3], []), ([-1], []), ([1, 1], []), ([], [1])]:
        with pytest.raises(ValueError, match="distinct"):
            sweep.changed(*change)
        with pytest.raises(ValueError, match="distinct"):
            sweep.trials([change])
    with pytest.raises(ValueError, match="max_size"):
        sweep.best_subsets([[1]], [0], 5, 1e9)
    with pytest.raises(ValueError, match="nothing"):
        _core.selection.Sweep(moments.select([0]), True)


def test_a_search_of_over_thirty_terms_gives_up_and_says_what_would_do(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 32))
    y = X.sum(axis=1) + rng.normal(size=2000)
    bounded = fr.best_subsets(X, y, max_size=2)["terms"].tolist()
    monkeypatch.setattr("fastreg._estimators.selection.subsets._MOST_WORK", 1000)
    with pytest.raises(fr.DataError, match=r"too alike.*max_size=6"):
        fr.best_subsets(X, y)
    assert fr.best_subsets(X, y, max_size=2)["terms"].tolist() == bounded
    assert len(fr.best_subsets(X[:, :12], y)) == 12
