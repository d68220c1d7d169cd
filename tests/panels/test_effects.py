"""Fixed effects against the same models with dummies."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from panel import batches, dummies, sample, with_dummies, without_singletons

import fastreg as fr

DATA = sample()
EFFECTS = [["worker"], ["firm", "worker"], ["worker", "firm", "year"], ["firm^year", "worker"]]


def formula(effects, right="a + b"):
    return f"y ~ {right} | {' + '.join(effects)}"


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "HC1"])
@pytest.mark.parametrize("effects", EFFECTS, ids="+".join)
def test_as_with_dummies(kernel, effects, cov_type, weights):
    fit = fr.ols(formula(effects), DATA, weights=weights, cov_type=cov_type)
    peer = with_dummies(DATA, ["a", "b"], effects, weights, cov_type=cov_type)
    assert fit.names == ["a", "b"] and not fit.intercept and fit.df_resid == peer.df_resid
    assert_allclose(fit.params, peer.params[:2], rtol=1e-11)
    assert_allclose(fit.cov_params(), peer.cov_params()[:2, :2], rtol=1e-10)
    assert_allclose(fit.fvalue, peer.f_test(np.eye(2, len(peer.params))).fvalue, rtol=1e-10)
    ours = [fit.rsquared, fit.rsquared_adj, fit.llf, fit.aic, fit.ss_total]
    theirs = [peer.rsquared, peer.rsquared_adj, peer.llf, peer.aic, peer.centered_tss]
    assert_allclose(ours, theirs, rtol=1e-11)
    assert_allclose(fit.predict(DATA), peer.fittedvalues, atol=1e-10)
    assert_allclose(fit.diagnose(DATA).rows["resid"], peer.resid, atol=1e-10)


@pytest.mark.parametrize("cov_type", ["HC2", "HC3", "HAC"])
def test_one_effect_has_every_covariance(cov_type):
    lags = {"maxlags": 3} if cov_type == "HAC" else {}
    fit = fr.ols("y ~ a + b | worker", DATA, weights="w", cov_type=cov_type, **lags)
    peer = with_dummies(DATA, ["a", "b"], ["worker"], "w", cov_type=cov_type, cov_kwds=lags)
    assert_allclose(fit.bse, peer.bse[:2], rtol=1e-10)


def test_one_effect_has_leverages_and_more_have_none():
    rows = fr.ols("y ~ a + b | worker", DATA).diagnose(DATA).rows
    peer = fr.ols("y ~ a + b + C(worker)", DATA).diagnose(DATA).rows
    for name in rows:
        assert_allclose(rows[name], peer[name], rtol=1e-9, err_msg=name)
    found = fr.ols("y ~ a | worker + firm", DATA).diagnose(DATA)
    assert np.isnan(found.rows["leverage"]).all()
    with pytest.raises(fr.DataError, match="exact leverage, which more than one fixed effect"):
        found.influential()
    with pytest.raises(fr.DataError, match=r"HC3.*exact leverage"):
        fr.ols("y ~ a | worker + firm", DATA, cov_type="HC3")


@pytest.mark.parametrize("size", [7, 600])
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_factors_and_terms_among_the_predictors(cov_type, size):
    right, data = "a * g + I(b^2) + log(w)", batches(DATA, size)
    fit = fr.ols(f"y ~ {right} | worker + year", data, cov_type=cov_type)
    peer = fr.ols(f"y ~ {right} + C(worker) + C(year)", DATA, cov_type=cov_type)
    at = [peer.names.index(name) for name in fit.names]
    assert len(at) == 7
    assert_allclose([fit.params, fit.bse], [peer.params[at], peer.bse[at]], rtol=1e-11)
    assert_allclose(fit.predict(DATA[:1]), peer.predict(DATA[:1]), rtol=1e-11)


@pytest.mark.parametrize("options", [{}, {"cov_type": "HC1"}, {"cluster": ["firm", "year"]}])
def test_counts_are_repeated_rows(options):
    data = sample(150)
    fit = fr.ols("y ~ a | worker + firm", data, freq_weights="n", weights="w", **options)
    peer = fr.ols(
        "y ~ a | worker + firm", data.loc[data.index.repeat(data.n)], weights="w", **options
    )
    assert fit.nobs_singletons == peer.nobs_singletons > 0 and fit.nobs == peer.nobs
    assert_allclose([*fit.params, *fit.bse, fit.llf], [*peer.params, *peer.bse, peer.llf], 1e-11)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 3), st.booleans(), st.sampled_from([9, 200]))
def test_sparse_panels_with_singletons_and_islands(seed, count, is_weighted, size):
    effects, weights = ["worker", "firm", "year"][:count], "w" if is_weighted else None
    data = sample(140, 50, 30, seed)
    data["firm"] += data["worker"] % 3 * 100 * (seed % 2)
    kept = without_singletons(data, effects)
    if len(kept) < 30 or len(kept) - np.linalg.matrix_rank(dummies(kept, effects)) < 5:
        return
    fit = fr.ols(formula(effects), batches(data, size), weights=weights)
    peer = with_dummies(kept, ["a", "b"], effects, weights)
    assert (fit.nobs, fit.nobs_singletons) == (len(kept), len(data) - len(kept))
    assert fit.df_resid == peer.df_resid if count < 3 else fit.df_resid <= peer.df_resid
    assert_allclose(fit.params, peer.params[:2], rtol=1e-9)
    assert_allclose([fit.rsquared, fit.llf], [peer.rsquared, peer.llf], rtol=1e-10)
    fitted = pd.Series(fit.predict(data))
    assert_allclose(fitted[kept.index], peer.fittedvalues, atol=1e-9)
    assert fitted.drop(kept.index).isna().all()
    whole = fr.ols(formula(effects), data, weights=weights, singletons="keep")
    assert whole.nobs == len(data)
    assert_allclose(whole.params, fit.params, rtol=1e-9)


@pytest.mark.parametrize("effects", EFFECTS[:3], ids="+".join)
@pytest.mark.parametrize(
    "change",
    [
        lambda x: 1.7e9 + np.round(x * 1e3),
        lambda x: 1_700_000_000 * 10**9 + np.round(x * 1e4).astype(np.int64),
        lambda x: pd.to_datetime(np.round(1.7e9 + x * 100), unit="s"),
        lambda x: x * 1e-7,
        lambda x: x * 1e-170,
        lambda x: x * 1e170,
        lambda x: x + 1e7 * np.sin(DATA.worker) + 1e6 * np.cos(DATA.worker * 3),
    ],
)
def test_eleven_digits_on_timestamps_and_in_any_unit(change, effects):
    data = DATA.assign(a=change(DATA.a), y=change(DATA.y))
    factors = " + ".join(f"C({name})" for name in effects)
    fit = fr.ols(formula(effects), batches(data, 250), cov_type="HC1", weights="w")
    peer = fr.ols(f"y ~ a + b + {factors}", data, cov_type="HC1", weights="w")
    assert_allclose([fit.params, fit.bse], [peer.params[1:3], peer.bse[1:3]], rtol=1e-11)
    assert_allclose(fit.rsquared, peer.rsquared, rtol=1e-11)


@pytest.mark.parametrize(("between", "apart"), [(1e7, 1), (1e5, 1e-3), (1, 1e-7)])
def test_a_predictor_that_the_second_effect_nearly_explains(between, apart):
    data = DATA.assign(a=DATA.a + between * np.sin(DATA.firm), b=DATA.a + apart * DATA.b)
    fit = fr.ols("y ~ a + b | worker + firm", data, cov_type="HC0")
    peer = fr.ols("y ~ a + b + C(worker) + C(firm)", data, cov_type="HC0")
    assert_allclose([fit.params, fit.bse], [peer.params[1:3], peer.bse[1:3]], rtol=1e-11)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("scale", [1, 1e-7, 1e9])
def test_what_the_effects_explain_together_has_no_estimate(scale, dtype):
    both = (np.sin(DATA.worker) + np.cos(DATA.firm) / 3 + DATA.year) * scale
    data = DATA.assign(c=both.astype(dtype), d=(both + DATA.a * scale).astype(dtype), e=4.0)
    with pytest.warns(fr.FitWarning, match="c, d .collinear with the fixed effects"):
        fit = fr.ols("y ~ c + a + d + e + I(b^2) | worker + firm + year", data)
    peer = fr.ols("y ~ a + I(b^2) | worker + firm + year", data)
    assert fit.aliased == ["c", "d", "e"] and fit.df_resid == peer.df_resid
    assert_allclose(fit.predict(data), peer.predict(data), atol=1e-10)
    with pytest.warns(fr.FitWarning, match="cannot determine"):
        assert np.isnan(fit.predict(data.assign(c=data.c + scale))).all()


def test_perfect_fits():
    data = DATA.assign(y=np.sin(DATA.worker) + np.cos(DATA.firm))
    with pytest.warns(fr.FitWarning, match="effects leave nothing"):
        assert fr.ols("y ~ a | worker + firm", data, cov_type="HC1").rsquared == 1
    with pytest.warns(fr.FitWarning, match="perfect fit"):
        fit = fr.ols("I(y + 2 * a) ~ a | worker + firm", data, cluster="firm")
    assert_allclose(fit.params, [2], rtol=1e-14)


def test_long_wide_data_that_lies_nearly_all_between_the_levels():
    rng = np.random.default_rng(3)
    unit, within = np.arange(60_000) // 4, rng.integers(-999, 1000, (13, 15_000, 2))
    within = np.concatenate([within, -within], axis=2).reshape(13, -1).astype(float)
    within[0] += within[1:].sum(0)
    columns = within + rng.integers(-(10**9), 10**9, (13, 15_000))[:, unit]
    data = {f"x{j}": column for j, column in enumerate(columns)} | {"unit": unit}
    expected = np.linalg.lstsq(within[1:].T, within[0], rcond=None)[0]
    assert_allclose(fr.ols("x0 ~ . | unit", data).params, expected, rtol=1e-13)


def thin_panel(design, rows=24_000):
    rng, row = np.random.default_rng(2), np.arange(rows)
    worker, firms = row // 4, rows // 24
    if design == "ring":
        firm = row % firms
    elif design == "banded":
        firm = np.clip(worker // 6 + rng.integers(-2, 3, rows), 0, firms - 1)
    else:  # few movers, among firms of very different sizes
        draws = (firms * rng.random((2, rows)) ** 4).astype(int)
        firm = np.where(rng.random(rows) < 0.03, draws[0], draws[1][worker])
    effect = np.sin(worker) + np.sin(firm / 50) * 5 + row % 7
    a, y = rng.normal(size=(2, rows)) + effect
    return pd.DataFrame({"y": y + a, "a": a, "worker": worker, "firm": firm, "day": row % 7})


@pytest.mark.parametrize("effects", [["worker", "firm"], ["firm", "day", "worker"]], ids="+".join)
@pytest.mark.parametrize("design", ["ring", "banded", "stayers"])
def test_thin_graphs_converge(design, effects):
    data = thin_panel(design)
    fit = fr.ols(formula(effects, "a"), data, singletons="keep")
    assert_array_equal(fr.ols(formula(effects, "a"), data, singletons="keep").params, fit.params)
    # Workers are taken out by their means, and the other effects by LAPACK.
    columns = pd.DataFrame(
        np.column_stack([data.y, data.a, dummies(data, set(effects) - {"worker"})])
    )
    columns = (columns - columns.groupby(data.worker).transform("mean")).to_numpy()
    others = columns[:, 2:]
    inverse = np.linalg.pinv(others.T @ others, 1e-11, hermitian=True)
    left = columns[:, :2]
    for _ in range(2):
        left = left - others @ (inverse @ (others.T @ left))
    slope = left[:, 0] @ left[:, 1] / (left[:, 1] @ left[:, 1])
    assert_allclose(fit.params, [slope], rtol=1e-12)
    assert_allclose(data.y - fit.predict(data), left @ [1, -slope], atol=1e-9)


def test_the_same_bits_for_any_thread_count():
    data = sample(330_000, 30_000, 900)
    options = {"weights": "w", "cluster": ["firm", "year"]}
    fits = [
        fr.ols("y ~ a + b | worker + firm + year | price ~ z", data, threads=n, **options)
        for n in (1, 2, 5)
    ]
    for fit in fits[1:]:
        assert_array_equal([fit.params, fit.bse], [fits[0].params, fits[0].bse])
        assert_array_equal(fit.fixed_effects()["estimate"], fits[0].fixed_effects()["estimate"])


def test_the_table_of_effects_adds_up_to_the_predictions():
    data = DATA.assign(firm=DATA.firm.astype(str) + (DATA.worker % 2).map({0: "e", 1: "o"}))
    fit = fr.ols("y ~ a | firm + worker + g^year", data, weights="w")
    table = fit.fixed_effects().to_pandas()
    found = {
        name: dict(zip(t.level, t.estimate, strict=True)) for name, t in table.groupby("effect")
    }
    assert list(found["worker"]) == list(range(60)) and list(found["g^year"])[:2] == [
        "p^0",
        "p^1",
    ]
    parts = [
        data.firm.map(found["firm"]),
        data.worker.map(found["worker"]),
        (data.g + "^" + data.year.astype(str)).map(found["g^year"]),
    ]
    assert_allclose(sum(parts) + data.a * fit.params[0], fit.predict(data), atol=1e-12)
    for island in (0, 1):
        assert abs((parts[1] * data.w)[data.worker % 2 == island].sum()) < 1e-10
    again = fr.ols("y ~ a | firm + worker + g^year", batches(data, 50), weights="w")
    assert_allclose(again.fixed_effects()["estimate"], table.estimate, atol=1e-10)
    assert "mean of 0" in fit.fixed_effects().title and len(fit.fixed_effects().to_polars()) == len(
        table
    )


def test_new_rows():
    data = DATA.assign(firm=DATA.firm + DATA.worker % 2 * 100)
    fit = fr.ols("y ~ a | worker + firm", data)
    assert np.isnan(fit.predict({"a": [1], "worker": [None], "firm": [3]})).all()
    same = fit.predict({"a": 1, "worker": "2", "firm": 3.0})
    assert same == fit.predict({"a": 1, "worker": 2, "firm": 3})
    with pytest.raises(fr.DataError, match="never saw worker = 77"):
        fit.predict({"a": 1, "worker": 77, "firm": 3})
    with pytest.warns(fr.FitWarning, match="no fitted rows link"):
        assert np.isnan(fit.predict({"a": 1, "worker": 2, "firm": 103})).all()
    with pytest.raises(fr.DataError, match="predict_interval needs"):
        fit.predict_interval(data)


def test_age_period_and_cohort_determine_only_real_combinations():
    data = DATA.assign(cohort=DATA.year - DATA.firm)
    fit = fr.ols("y ~ a | firm + year + cohort", data)
    assert_allclose(
        fit.predict(data), with_dummies(data, ["a"], ["firm", "year", "cohort"]).fittedvalues
    )
    with pytest.warns(fr.FitWarning, match="cannot determine"):
        assert np.isnan(fit.predict({"a": 0, "firm": 1, "year": 1, "cohort": 2})).all()


@pytest.mark.parametrize(
    "label",
    [
        lambda x: x * 10**15 - 7,
        lambda x: x.astype(np.uint64) + np.uint64(2**63),
        lambda x: x.astype(float),
        lambda x: x / 4,
        lambda x: "id" + x.astype(str),
        lambda x: x.astype("category"),
        lambda x: x.astype("Int16"),
        lambda x: pd.to_datetime(x, unit="D"),
        lambda x: pd.to_timedelta(x, unit="h"),
    ],
)
def test_any_column_is_an_effect_or_a_cluster(label):
    expected = fr.ols("y ~ a | worker + firm", DATA, cluster=["worker", "year"])
    data = DATA.assign(worker=label(DATA.worker))
    for source in data, batches(data, 11):
        fit = fr.ols("y ~ a | worker + firm", source, cluster=["worker", "year"])
        assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-11)
        assert_allclose(fit.predict(data), expected.predict(DATA), atol=1e-11)
        assert len(set(fit.fixed_effects()["level"][:60].tolist())) == 60


def test_missing_levels_and_weights_of_zero():
    data = DATA.assign(firm=DATA.firm.where(DATA.index % 9 > 0), w=DATA.w * (DATA.worker != 3))
    fit = fr.ols("y ~ a | worker + firm^year", batches(data, 4), weights="w", cluster="worker")
    clean = data[data.firm.notna() & (data.w > 0)]
    peer = fr.ols("y ~ a | worker + firm^year", clean, weights="w", cluster="worker")
    assert fit.nobs_dropped == data.firm.isna().sum() and fit.absorbed == peer.absorbed
    assert_allclose([fit.params, fit.bse], [peer.params, peer.bse], rtol=1e-11)
    with pytest.raises(fr.DataError, match=r"firm\^year has a missing value in row 0"):
        fr.ols("y ~ a | firm^year", data, missing="raise")


def test_effects_alone():
    fit = fr.ols("y ~ 1 | worker + firm", DATA, cluster="firm")
    peer = with_dummies(DATA, [], ["worker", "firm"])
    assert fit.names == [] and "worker" in fit.summary() and repr(fit)
    assert_allclose(fit.rsquared, peer.rsquared, rtol=1e-12)


def test_the_dot_and_the_formula():
    fit = fr.ols(
        "y ~ . - 1 | C(worker) + firm:year + worker", DATA[["y", "a", "worker", "firm", "year"]]
    )
    assert fit.formula == "y ~ a | worker + firm^year"


def test_the_analysis_of_variance():
    fit = fr.ols("y ~ a + b | worker", DATA)
    table, means = fit.anova(), fr.ols("y ~ C(worker)", DATA)
    assert table["source"].tolist() == ["Fixed effects", "Regression", "Residual", "Total"]
    assert table["df"].tolist() == [59, 2, 538, 599]
    assert_allclose(table["ss"][[0, 3]], [means.ss_regression, means.ss_total], rtol=1e-12)
    assert_allclose(table["ss"][:3].sum(), table["ss"][3], rtol=1e-12)


def test_selection_among_the_slopes():
    found = fr.stepwise("y ~ a + b + z + q + g | worker + year", DATA, criterion="bic")
    peer = fr.stepwise(
        "y ~ a + b + z + q + g + C(worker) + C(year)",
        DATA,
        criterion="bic",
        keep=["C(worker)", "C(year)"],
    )
    assert found.selected == peer.selected[2:] and "g" not in found.selected
    assert_allclose(found.steps["bic"], peer.steps["bic"], rtol=1e-11)
    assert_allclose(found.excluded["pvalue"], peer.excluded["pvalue"], rtol=1e-9)
    assert_allclose(found.fit.predict(DATA), peer.fit.predict(DATA), atol=1e-10)
    assert fr.best_subsets("y ~ a + b + q | worker", DATA)["terms"][1] == ("a", "b")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fr.ols("y ~ a | w", DATA), "All 600 rows are alone"),
        (lambda: fr.ols("y ~ a | wroker", DATA), "Did you mean 'worker'"),
        (lambda: fr.ols("y ~ a | firm[b]", DATA), "Slopes cannot be absorbed"),
        (lambda: fr.ols("y ~ a | log(w)", DATA), "column's own name"),
        (lambda: fr.ols("y ~ a + (1 | firm)", DATA), "Random effects"),
        (lambda: fr.ols("y ~ a | firm | year", DATA), "follow bars"),
        (lambda: fr.ols("y ~ a | firm", DATA, singletons=True), "singletons must"),
        (lambda: fr.ols_by("y ~ a | firm", DATA, by="g"), "after a bar"),
        (lambda: fr.rolling_ols("y ~ a | firm", DATA, window=50), "after a bar"),
        (lambda: fr.ols("y ~ a", DATA).fixed_effects(), "no fixed effects"),
        (lambda: fr.ols("y ~ C(id)", {"y": range(5000), "id": range(5000)}), r"y ~ x \| id"),
        (lambda: fr.ols("y ~ a | firm", [DATA, DATA.astype({"firm": str})]), "number and as text"),
    ],
)
def test_refusals(call, message):
    with warnings.catch_warnings(), pytest.raises(fr.DataError, match=message):
        call()


def test_effects_explain_a_column_under_weights_and_counts_together():
    for seed in range(4):
        rng = np.random.default_rng(seed)
        g, (x, noise) = rng.integers(0, 30, 600), rng.normal(size=(2, 600))
        w, n = rng.uniform(1, 2, 600), rng.integers(1, 8, 600)
        data = pd.DataFrame({"g": g, "x": x, "z": np.sin(g), "y": 1e6 * np.cos(g) + noise})
        with pytest.warns(fr.FitWarning):
            fit = fr.ols("y ~ x + z | g", data, weights=w, freq_weights=n, cov_type="HC0")
        columns = np.column_stack([x, np.eye(30)[g]]) * np.sqrt(w * n)[:, None]
        squares = np.linalg.lstsq(columns, noise * np.sqrt(w * n), rcond=None)[1]
        assert fit.aliased == ["z"]
        assert_allclose(fit.ss_residual, squares[0], rtol=1e-9)


@pytest.mark.parametrize("name", ["firm^year", "firm : year"])
def test_a_cluster_of_combinations_is_refused_with_a_remedy(name):
    with pytest.raises(fr.DataError, match=r"data.groupby\(\['firm', 'year'\]\).ngroup\(\)"):
        fr.ols("y ~ a", DATA, cluster=name)
    data = DATA.assign(**{name: DATA.groupby(["firm", "year"]).ngroup()})
    pairs = len(DATA[["firm", "year"]].drop_duplicates())
    assert fr.ols("y ~ a", data, cluster=name).df_inference == pairs - 1


def test_light_rows_are_predicted_beside_three_effects():
    rng = np.random.default_rng(0)
    side, (x, y) = np.arange(1000) % 2, rng.normal(size=(2, 1000))
    a, b, c = (2 * rng.integers(0, size, 1000) + side for size in (50, 20, 5))
    data = pd.DataFrame({"a": a, "b": b, "c": c, "x": x, "y": y})
    weights = np.where(rng.random(1000) < 0.05, 1e12, 1)
    fit = fr.ols("y ~ x | a + b + c", data, weights=weights, singletons="keep")
    columns = np.column_stack([x, np.eye(100)[a], np.eye(40)[b], np.eye(10)[c]])
    roots = np.sqrt(weights)
    solution = np.linalg.lstsq(columns * roots[:, None], y * roots, rcond=1e-11)[0]
    assert_allclose(fit.predict(data), columns @ solution, atol=1e-6)
    with pytest.warns(fr.FitWarning):  # no row links the two sides
        assert np.isnan(fit.predict(data[:5].assign(c=c[:5] ^ 1))).all()
