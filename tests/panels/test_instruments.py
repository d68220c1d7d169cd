"""Two-stage least squares and clusters in several ways, against textbook algebra."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from panel import batches, dummies, sample

import fastreg as fr

DATA = sample()


def two_stage(X, Z, y, w=1.0):
    """The coefficients, the bread, the scores and the residuals."""
    root = np.sqrt(np.asarray(w) * np.ones(len(y)))[:, None]
    fitted = (Z * root) @ np.linalg.lstsq(Z * root, X * root, rcond=1e-12)[0]
    bread = np.linalg.inv(fitted.T @ fitted)
    params = bread @ fitted.T @ (y * root[:, 0])
    resid = y - X @ params
    return params, bread, fitted * (resid[:, None] * root), resid


def by_ways(scores, ways):
    meat = 0
    for size in range(1, len(ways) + 1):
        for chosen in combinations(ways, size):
            sums = pd.DataFrame(scores).groupby([DATA[name] for name in chosen]).sum().to_numpy()
            meat = meat - (-1) ** size * sums.T @ sums
    return meat


@pytest.mark.parametrize("ways", [["worker"], ["worker", "firm"], ["firm", "worker", "year"]])
@pytest.mark.parametrize("size", [600, 41])
def test_clusters_without_effects(ways, size):
    X = np.column_stack([np.ones(600), DATA.a, DATA.g == "r", DATA.g == "s"])
    _, bread, scores, _ = two_stage(X, X, DATA.y.to_numpy())
    fewest = DATA[ways].nunique().min()
    expected = bread @ by_ways(scores, ways) @ bread * fewest / (fewest - 1) * 599 / 596
    fit = fr.ols("y ~ a + g", batches(DATA, size), cluster=ways)
    assert fit.df_inference == fewest - 1 and fit.cov_type == "cluster"
    if np.linalg.eigvalsh(expected).min() > 0:
        assert_allclose(fit.cov_params(), expected, rtol=1e-10)
    else:
        assert np.linalg.eigvalsh(fit.cov_params() - expected).min() > -1e-12


def test_clusters_as_names_vectors_or_a_table():
    expected = fr.ols("y ~ a", DATA, cluster=("worker", "firm")).bse
    pair = DATA[["worker", "firm"]]
    for given in pair, pair.to_numpy(), [DATA.worker, DATA.firm], ["worker", list(DATA.firm)]:
        assert_allclose(fr.ols("y ~ a", DATA, cluster=given).bse, expected, rtol=1e-14)
    with pytest.raises(fr.DataError, match="one to three"):
        fr.ols("y ~ a", DATA, cluster=["worker", "firm", "year", "g"])
    with pytest.raises(fr.DataError, match="cluster has a missing value"):
        fr.ols("y ~ a", DATA, cluster=["worker", DATA.firm.where(DATA.firm > 0)])


def test_the_repair_does_not_depend_on_units():
    right, ways = "a + b + z + q + price", ["year", "g"]
    fit = fr.ols(f"y ~ {right}", DATA, cluster=ways)
    moved = fr.ols(f"y ~ {right}", DATA.assign(a=DATA.a * 1e-6, b=DATA.b + 1e3), cluster=ways)
    assert any("not positive" in note for note in fit.notes)
    assert np.linalg.eigvalsh(fit.cov_params()).min() > -1e-12
    assert_allclose(moved.tvalues[1:], fit.tvalues[1:], rtol=1e-9)


@pytest.mark.parametrize("effects", [[], ["worker"], ["worker", "firm"]], ids="+".join)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_two_stages(kernel, weights, cov_type, effects):
    bar = f"| {' + '.join(effects)} " * bool(effects)
    fit = fr.ols(
        f"y ~ a {bar}| price + b ~ z + q + g",
        batches(DATA, 200),
        weights=weights,
        cov_type=cov_type,
    )
    fixed = (
        np.delete(dummies(DATA, effects), [60] * (len(effects) - 1), 1)
        if effects
        else np.ones((600, 1))
    )
    X = np.column_stack([DATA[["price", "b", "a"]], fixed])
    Z = np.column_stack([DATA[["z", "q"]], DATA.g == "r", DATA.g == "s", X[:, 2:]])
    w, y = DATA.w.to_numpy() if weights else np.ones(600), DATA.y.to_numpy()
    params, bread, scores, resid = two_stage(X, Z, y, w)
    df = 600 - X.shape[1]
    meat = (
        np.linalg.inv(bread) * (w @ resid**2)
        if cov_type == "nonrobust"
        else scores.T @ scores * 600
    )
    assert fit.names[fit.intercept :] == ["price", "b", "a"] and fit.df_resid == df
    assert_allclose(fit.params[-3:], params[:3], rtol=1e-9)
    assert_allclose(fit.cov_params()[-3:, -3:], (bread @ meat @ bread / df)[:3, :3], rtol=1e-8)
    assert_allclose(fit.predict(DATA.drop(columns=["z", "q", "g"])), X @ params, atol=1e-8)
    assert_allclose(fit.diagnose(DATA).rows["resid"], resid, atol=1e-8)
    assert_allclose(
        fit.rsquared, 1 - w @ resid**2 / (w @ (y - np.average(y, weights=w)) ** 2), 1e-9
    )

    firsts = [sm.WLS(X[:, j], Z, w) for j in (0, 1)]
    tests = np.eye(4, Z.shape[1])
    for column, kind in ("fvalue", "nonrobust"), ("robust_fvalue", cov_type):
        theirs = [each.fit(cov_type=kind).f_test(tests).fvalue for each in firsts]
        assert_allclose(fit.first_stage()[column], theirs, rtol=1e-9)
    control = sm.WLS(y, np.column_stack([*(each.fit().resid for each in firsts), X]), w).fit()
    hausman = control.f_test(np.eye(2, X.shape[1] + 2))
    assert_allclose(fit.wu_hausman[:3], [hausman.fvalue, hausman.pvalue, 2], rtol=1e-7)
    left = sm.WLS(resid, Z, w).fit().ssr
    assert_allclose(fit.sargan.statistic, 600 * (1 - left / (w @ resid**2)), rtol=1e-8)
    assert fit.sargan.df == 2 and any("weak" in note and "b (F" in note for note in fit.notes)


def test_an_endogenous_factor_in_batches_that_lack_a_level():
    data = DATA.assign(arm=np.select([DATA.price > 2, DATA.z < -0.5], ["b", "c"], "a"))
    data = data.assign(b1=(data.arm == "b") * 1.0, c1=(data.arm == "c") * 1.0).sort_values("arm")
    parts = [data[start : start + 50] for start in range(0, 600, 50)]
    for bar in "", "| firm ":
        fit = fr.ols(f"y ~ a + g {bar}| arm ~ z + q + I(z^2)", parts, cluster="worker")
        peer = fr.ols(f"y ~ a + g {bar}| b1 + c1 ~ z + q + I(z^2)", data, cluster="worker")
        assert_allclose([fit.params, fit.bse], [peer.params, peer.bse], rtol=1e-10)
        assert_allclose(*(each.first_stage()["robust_fvalue"] for each in (fit, peer)), rtol=1e-10)


def test_timestamps_units_and_the_scale_of_weights():
    data = DATA.assign(**{name: np.round(DATA[name] * 64) for name in ("price", "z", "y")})
    moved = data.assign(
        price=data.price + 1.7e9, z=data.z + 2e12, y=data.y + 1e10, w=data.w * 2.0**60
    )
    fit, peer = (
        fr.ols("y ~ a | price ~ z + I(q * 1e-9)", each, weights="w", cov_type="HC0")
        for each in (moved, data)
    )
    assert_allclose([fit.params[1:], fit.bse[1:]], [peer.params[1:], peer.bse[1:]], rtol=1e-11)
    assert_allclose(
        [*fit.sargan[:2], fit.wu_hausman[0]], [*peer.sargan[:2], peer.wu_hausman[0]], 1e-10
    )


def test_instruments_that_explain_two_columns_alike_are_weak():
    data = DATA.assign(b=DATA.price + DATA.b)
    fit = fr.ols("y ~ 1 | price + b ~ z + q", data)
    assert (
        fit.first_stage()["fvalue"].min() > 30 > 10 > fit.first_stage()["conditional_fvalue"].max()
    )
    assert any("weak" in note for note in fit.notes) and np.isnan(fit.sargan.statistic)


def test_rows_without_an_instrument_are_dropped_in_every_pass():
    data = DATA.assign(z=DATA.z.where(DATA.index % 7 > 0))
    fit = fr.ols("y ~ a | firm | price ~ a + z", data, cov_type="HC1")
    assert fit.formula == "y ~ a | firm | price ~ z" and fit.nobs_dropped == 86
    assert np.isnan(fit.diagnose(data).rows["resid"]).sum() == 86
    text = str(fit.summary())
    assert all(each in text for each in ("Two-stage", "First stage", "Wu-Hausman", "12 levels"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fr.ols("y ~ a | price + b ~ z", DATA), "not identified.*only 1 instrument"),
        (lambda: fr.ols("y ~ a | firm | price ~ I(firm + a)", DATA), "not identified"),
        (lambda: fr.ols("y ~ a | price ~ a", DATA), "not a predictor itself"),
        (lambda: fr.ols("y ~ price | price ~ z", DATA), "price is endogenous"),
        (lambda: fr.ols("y ~ a | price ~ y", DATA), "response y cannot"),
        (lambda: fr.ols("y ~ a | price ~ z - 1", DATA), "before the bar"),
        (lambda: fr.ols("y ~ a | price ~ .", DATA), "name each column"),
        (lambda: fr.ols("y ~ a | price ~ z", DATA, cov_type="HC2"), "exact leverage"),
        (lambda: fr.stepwise("y ~ a | price ~ z", DATA), "two-stage least squares does not"),
        (lambda: fr.ols("y ~ a | price ~ z", DATA).anova(), "no analysis of variance"),
        (lambda: fr.ols("y ~ a | price ~ z", DATA).importance(), "not for two-stage"),
        (lambda: fr.ols("y ~ a", DATA).first_stage(), "no instruments"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fr.DataError, match=message):
        call()


def test_undefined_tests_say_why():
    data = sample().assign(copy=lambda d: d.price)
    perfect = fr.ols("y ~ a | price ~ copy", data)
    assert np.isnan(perfect.wu_hausman.statistic)
    assert any("Wu-Hausman test is undefined" in note for note in perfect.notes)
    split = fr.ols("y ~ g | price:g ~ z:g", data, cluster="firm")
    assert np.isnan(split.first_stage()["robust_fvalue"]).all()
    assert any("robust first-stage F is undefined" in note for note in split.notes)


@pytest.mark.parametrize("term", ["f:m", "I(f^2)"])
def test_a_redundant_product_beside_instruments(term):
    rng = np.random.default_rng(0)
    g, (z, u, v) = rng.integers(0, 3, 200), rng.normal(size=(3, 200))
    data = {"g": g, "f": np.sqrt(g + 2), "m": np.cos(g), "z": z, "x": z + u, "y": z + u + v}
    dummies = np.eye(3)[g]
    first, second = (np.column_stack([data[name], dummies]) for name in "zx")
    slope = np.linalg.solve(first.T @ second, first.T @ data["y"])[0]
    for right in f"{term} + C(g)", f"{term} | g":
        with pytest.warns(fr.FitWarning):
            fit = fr.ols(f"y ~ {right} | x ~ z", data)
        assert fit.aliased == [term]
        assert_allclose(fit.coef["x"], slope, rtol=1e-12)


def test_a_boolean_that_one_stage_codes_otherwise_is_refused_with_a_remedy():
    z, u, v, s = np.random.default_rng(0).normal(size=(4, 200))
    data = {"z": z, "x": z + u, "y": z + u + v, "t": s > 0}
    with pytest.raises(fr.DataError, match=r"as I\(t\)"):
        fr.ols("y ~ 0 | x + x:t ~ z + z:t", data)
    first, second = (np.column_stack([data[name], data[name] * (s > 0)]) for name in "zx")
    fit = fr.ols("y ~ 0 | x + x:I(t) ~ z + z:I(t)", data)
    assert_allclose(fit.params, np.linalg.solve(first.T @ second, first.T @ data["y"]))
