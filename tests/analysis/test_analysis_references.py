"""Prediction, residuals and robust errors against R, a textbook and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan, linear_reset
from statsmodels.stats.stattools import durbin_watson, jarque_bera

import fastreg as fr
import reference


def limits(table, kind):
    return np.column_stack([table[f"{kind}_ci_lower"], table[f"{kind}_ci_upper"]])


@pytest.mark.parametrize("case", reference.each("r/cases.json"))
def test_r(case, kernel):
    data = reference.table(f"r/{case['data']}")
    expect, rows, weights = case["expect"], case["rows"], case["weights"]
    fit = fr.ols(case["formula"], data, weights=weights)
    table, d = fit.predict_interval(data, weights=weights), fit.diagnose(data)
    found = {
        "predict_mean": fit.predict(data)[rows],
        "predict_conf": limits(table, "mean")[rows],
        "predict_pred": limits(table, "obs")[rows],
    }
    found |= {n: d.rows[n][rows] for n in ("leverage", "rstandard", "rstudent", "cooks_distance")}
    if weights is None:
        found |= {"durbin_watson": d.durbin_watson, "breusch_pagan": d.breusch_pagan.statistic}
    for kind in ("HC0", "HC1", "HC2", "HC3"):
        found[f"bse_{kind}"] = fr.ols(case["formula"], data, weights=weights, cov_type=kind).bse
    for name, value in found.items():
        assert_allclose(value, expect[name], rtol=1e-9, err_msg=name)
    assert not table["extrapolated"][rows].any()


def assert_printed(found, printed):
    for value, text in zip(np.ravel(found), np.ravel(printed), strict=True):
        assert f"{value:.{len(text.partition('.')[2])}f}" == text


def test_textbook():
    book, data = reference.load("textbook/published.json"), reference.table("r/bank_loans.csv")
    for name in ("multiple", "simple"):
        fit = fr.ols(book[name]["formula"], data)
        d = fit.diagnose(data)
        assert_printed(d.durbin_watson, book[name]["durbin_watson"])
        assert_printed(d.jarque_bera.statistic, book[name]["jarque_bera"])
    at_100 = limits(fit.predict_interval({"loan_balance": 100}), "mean")
    assert_printed(np.diff(at_100) / 2, book["simple_interval_at_100"]["conf_half_width"])
    printed, table = book["simple_rows"], fit.predict_interval(data)
    rows = printed["rows"]
    assert_printed(table["mean"][rows], printed["predict_mean"])
    assert_printed(limits(table, "mean")[rows], printed["predict_conf"])
    assert_printed(limits(table, "obs")[rows], printed["predict_pred"])
    for name in ("resid", "rstandard", "cooks_distance"):
        assert_printed(d.rows[name][rows], printed[name])


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(1), 700
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "z": rng.uniform(5, 6, n),
            "g": rng.choice(list("abcd"), n),
            "h": rng.choice(list("uv"), n),
            "firm": rng.integers(0, 40, n),
            "w": rng.uniform(0.5, 3, n),
        }
    )
    frame["y"] = frame.x + (frame.g == "b") * frame.z + rng.normal(size=n) * np.exp(frame.x / 2)
    return frame


def batches(frame, size=97):
    return [frame[start : start + size] for start in range(0, len(frame), size)]


ROBUST = [
    {"cov_type": "HC1"},
    {"cov_type": "HC3"},
    {"cov_type": "cluster", "cluster": "firm"},
    *({"cov_type": "HAC", "maxlags": lags} for lags in (0, 3, 150)),
]


@pytest.mark.parametrize("options", ROBUST, ids=str)
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x * g + h", "y ~ g + z - 1"])
def test_robust_errors(frame, formula, options, kernel):
    more = {"groups": frame.firm} if "cluster" in options else {"maxlags": options.get("maxlags")}
    more = None if options["cov_type"].startswith("HC") else more
    truth = smf.wls(formula, frame, weights=frame.w).fit(
        cov_type=options["cov_type"], cov_kwds=more, use_t=True
    )
    fit = fr.ols(formula, batches(frame), weights="w", **options)
    covariance = truth.cov_params().loc[fit.names, fit.names]
    assert_allclose(fit.cov_params(), covariance, rtol=1e-8, atol=1e-13)
    assert_allclose(fit.pvalues, truth.pvalues[fit.names], rtol=1e-8)
    slopes = np.eye(len(fit.names))[fit.intercept :]
    assert_allclose(fit.fvalue, truth.f_test(slopes).fvalue, rtol=1e-8)
    theirs = truth.get_prediction(frame[:9], weights=1)
    assert_allclose(fit.predict_interval(frame[:9])["mean_se"], theirs.se_mean, rtol=1e-9)
    assert options["cov_type"] in fit.summary()


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ x * g + h", "y ~ x + z - 1"])
def test_residual_tests(frame, formula):
    truth, d = smf.ols(formula, frame).fit(), fr.ols(formula, frame).diagnose(batches(frame))
    reset = linear_reset(sm.OLS(truth.model.endog, truth.model.exog).fit(), 3, use_f=True)
    assert_allclose(d.reset[:2], [reset.fvalue, reset.pvalue], rtol=1e-8)
    assert_allclose([*d.jarque_bera[:2], d.skew, d.kurtosis], jarque_bera(truth.resid), rtol=1e-9)
    exog = sm.add_constant(truth.model.exog)
    assert_allclose(d.breusch_pagan[:2], het_breuschpagan(truth.resid, exog)[:2], rtol=1e-9)
    assert_allclose(d.durbin_watson, durbin_watson(truth.resid), rtol=1e-12)
    assert d.share_within_2 == np.mean(np.abs(truth.resid_pearson) <= 2)
    influence = truth.get_influence()
    assert_allclose(d.rows["standardized"], truth.resid_pearson, rtol=1e-9)
    order = np.argsort(-influence.cooks_distance[0])
    for k in (0, 5, 150, 10**30):
        assert d.influential(k)["row"].tolist() == order[: min(k, 700)].tolist()


def test_dffits(frame):
    truth = smf.ols("y ~ x + g", frame[:40]).fit().get_influence()
    rows = fr.ols("y ~ x + g", frame[:40]).diagnose(frame[:40]).rows
    assert_allclose(rows["dffits"], truth.dffits[0], rtol=1e-9)


@pytest.mark.parametrize("robust", [None, "hc3"])
def test_type_two_tests(frame, robust):
    formula = "y ~ x * g * h + z"
    options = {"cov_type": "HC3"} if robust else {}
    table = fr.ols(formula, frame, **options).anova_terms()
    truth = sm.stats.anova_lm(smf.ols(formula, frame).fit(), typ=2, robust=robust)
    truth = truth.loc[table["term"]]
    assert table["df"].tolist() == truth["df"].tolist()
    assert_allclose(table["fvalue"], truth["F"], rtol=1e-8)
    assert_allclose(table["pvalue"], truth["PR(>F)"], rtol=1e-7)
    if not robust:
        assert_allclose(table["ss"], truth["sum_sq"], rtol=1e-8)


def test_f_and_t_tests(frame):
    fit, truth = fr.ols("y ~ z + g", frame), smf.ols("y ~ z + g", frame).fit()
    joint, theirs = fit.f_test(["g", "Intercept", "g[T.b]"]), truth.f_test(np.eye(5)[:4])
    assert_allclose([joint.fvalue, joint.pvalue], [theirs.fvalue, theirs.pvalue], rtol=1e-9)
    single, theirs = fit.t_test("z", 0.5), truth.t_test("z = 0.5")
    assert_allclose([single.tvalue, single.pvalue], [theirs.tvalue.item(), theirs.pvalue], 1e-9)
