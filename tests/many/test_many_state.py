"""Accumulators by group and with decay, and stored fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from alike import decayed_fit, panel
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastreg as fr

DATA = panel()
MEMBERS = ("params", "bse", "pvalues", "rsquared", "resid_sd", "nobs", "nobs_dropped", "df_resid")


def assert_alike(fits, expected, rtol=1e-11):
    assert (list(fits), fits.names, fits.cov_type) == (
        list(expected),
        expected.names,
        expected.cov_type,
    )
    assert (fits.status.tolist(), fits.nobs_unkeyed) == (
        expected.status.tolist(),
        expected.nobs_unkeyed,
    )
    for member in MEMBERS:
        assert_allclose(getattr(fits, member), getattr(expected, member), rtol=rtol, atol=rtol)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 900), max_size=6), st.sampled_from(["k", ["k", "month"], "day"]))
def test_any_batches_and_merges_equal_one_pass(cuts, by):
    data = DATA.assign(month=DATA.t.dt.month.where(DATA.a < 2), day=DATA.t[DATA.index % 9].array)
    edges, total = [0, *sorted(cuts), 900], fr.Accumulator("y ~ a + b + g", by=by)
    for j, rows in enumerate(map(slice, edges, edges[1:])):
        if j % 2:
            total = pickle.loads(pickle.dumps(total)) + fr.accumulate(
                "y ~ a + b + g", data[rows], by=by
            )
        else:
            total.update(data[rows])
    assert_alike(total.fit(), fr.ols_by("y ~ a + b + g", data, by=by), 1e-9)
    complete = data.assign(y=data.y.where(data.b.notna()))
    assert_alike(total.fit("y ~ a"), fr.ols_by("y ~ a", complete, by=by), 1e-9)


def test_records_copies_and_failures():
    acc = fr.Accumulator("y ~ a", by="k")
    for record in DATA[:40].to_dict("records"):
        acc.update(record)
    fits, twin = acc.fit(), acc.copy()
    assert_alike(fits, fr.ols_by("y ~ a", DATA[:40], by="k"))
    acc.update(DATA.assign(k="1"))
    with pytest.raises(fr.DataError, match="both as a number and as text"):
        acc.update({"y": 1, "a": 2, "k": 1})
    with pytest.raises(fr.DataError, match="groups must agree"):
        acc.merge(fr.accumulate("y ~ a", DATA))
    assert (acc.nobs, len(acc.fit())) == (940, 4)
    assert_alike(twin.fit(), fits, 0)
    assert_alike(sum([twin], fr.Accumulator()).fit(), fits, 0)
    assert fr.Accumulator("y ~ a").update({"y": 1, "a": 2}).update({"y": 1, "a": None}).nobs == 1


@pytest.mark.parametrize("by", [None, "k"])
@pytest.mark.parametrize("options", [{}, {"weights": "w", "freq_weights": "n"}])
def test_decay_follows_its_definition(by, options, tmp_path):
    data, acc = DATA.dropna(), fr.Accumulator("y ~ a + b + g", by=by, **options)
    for _, rows in data.groupby(data.t.dt.month):
        acc.decay(0.7).update(rows[::2])
        (fr.accumulate("y ~ a + b + g", rows[1::2], by=by, **options) + acc).save(tmp_path / "sums")
        acc = fr.load(tmp_path / "sums")
    fit = acc.fit("y ~ a + b")
    rows = data[data.k == "s1"] if by else data
    own = (rows.w, rows.n) if options else ()
    params, errors, deviation, df = decayed_fit(
        rows[["a", "b"]], rows.y, 0.7 ** (10 - rows.t.dt.month), *own
    )
    if by:
        assert_allclose([fit.params[1], fit.bse[1]], [params, errors], rtol=1e-11)
        assert_allclose([fit.resid_sd[1], fit.df_resid[1]], [deviation, df], rtol=1e-11)
        fit = fit["s1"]
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        assert_allclose([each.params, each.bse], [params, errors], rtol=1e-11)
        assert_allclose([each.resid_sd, each.df_resid], [deviation, df], rtol=1e-11)
        assert_allclose(each.pvalues, 2 * stats.t.sf(abs(params / errors), df), rtol=1e-8)
        assert "decayed rows" in each.summary()


def test_the_files_of_a_path_glob_are_merged(tmp_path):
    for part in range(3):
        fr.accumulate("y ~ a", DATA[part::3], by="k").save(tmp_path / f"{part}.fastreg")
    assert_alike(fr.load(tmp_path.glob("*.fastreg")).fit(), fr.ols_by("y ~ a", DATA, by="k"))


def test_sums_that_decay_to_nothing_recover():
    acc = fr.accumulate("y ~ a + g", DATA)
    for _ in range(60):
        acc.decay(1e-150).update(DATA[DATA.g != "r"])
    fit, expected = (
        pickle.loads(pickle.dumps(acc)).fit("y ~ a"),
        fr.ols("y ~ a", DATA[DATA.g != "r"]),
    )
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-11)


@pytest.mark.parametrize("by", [None, "k"])
def test_dormant_sums_keep_their_errors(by, tmp_path):
    key = DATA.k.dropna().iloc[0]
    own, others = DATA[DATA.k == key], DATA[DATA.k != key]
    acc, expected = fr.accumulate("y ~ a", DATA if by else own, by=by), fr.ols("y ~ a", own)
    for night in range(8):
        acc.decay(1e-55)
        if by:
            acc.update(others)
        acc.fit().save(tmp_path / f"{night}.fastreg")
        found = fr.load(tmp_path / f"{night}.fastreg")
        fit = found[key] if by else found
        assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-11)
        assert_allclose(fit.df_resid, expected.df_resid, rtol=1e-11)
    if by:
        assert_allclose(found.bse, fr.ols_by("y ~ a", DATA, by=by).bse, rtol=1e-11)


def test_fractional_degrees_of_freedom_print_short():
    acc = fr.accumulate("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 5]}).decay(0.3)
    fit = acc.update({"x": [4, 5, 6], "y": [4, 5, 9]}).fit()  # 3.9² / 3.27 - 2
    for text in (fit.summary(), fit.f_test("x"), fit.t_test("x")):
        assert "2.65)" in str(text)


def test_too_few_undecayed_rows_have_no_errors(tmp_path):
    fr.accumulate("y ~ a + b", DATA).decay(1e-9).update(DATA[:2]).fit().save(tmp_path / "fit")
    fit = fr.load(tmp_path / "fit")
    errors = fit.test("a = b").std_error, *fit.predict_interval(DATA[:1])["mean_se"]
    assert np.isnan([*fit.bse, *errors, fit.resid_sd, fit.rsquared_adj, fit.ss_residual]).all()
    assert "too few" in fit.summary()


@pytest.mark.parametrize("by", [None, "k"])
def test_no_statistic_counts_decayed_rows_in_full(by):
    data = DATA.dropna().query("k == 's1'")
    fit = fr.accumulate("y ~ a + b", data[:-40], by=by).decay(0.03).update(data[-40:]).fit()
    fit, decay = fit["s1"] if by else fit, np.r_[[0.03] * (len(data) - 40), [1] * 40]
    *_, deviation, df = decayed_fit(data[["a", "b"]], data.y, decay)
    full, less = (smf.wls(each, data, weights=decay).fit() for each in ("y ~ a + b", "y ~ b"))
    scale, table = deviation**2 * df / full.ssr, fit.anova()
    squares = scale * np.array([full.ess, full.ssr, full.centered_tss])
    assert_allclose([fit.ss_regression, fit.ss_residual, fit.ss_total], squares, rtol=1e-10)
    assert_allclose([table["ss"], table["df"]], [squares, [2, df, df + 2]], rtol=1e-10)
    assert_allclose(fit.anova_terms()["ss"][0], scale * (less.ssr - full.ssr), rtol=1e-9)
    assert_allclose(fit.rsquared_adj, 1 - (1 - full.rsquared) * (df + 2) / df, rtol=1e-10)
    assert np.isnan([fit.llf, fit.aic, fit.bic, table["fvalue"][0]]).all()
    assert "no likelihood" in fit.notes[-1]
    assert f"Residual {df:.6g}" in " ".join(str(fit.summary()).split())


@pytest.mark.parametrize(
    "make",
    [
        lambda data: fr.ols_by("y ~ a + g + rare", data, by=["k", "rare"]),
        lambda data: fr.ols_by("y ~ a + g", data, by="k", cluster="t"),
        lambda data: fr.ols_by("y ~ a", data, by="t", cov_type="HC1"),
        lambda data: fr.accumulate("y ~ a + g", data, by="k").decay(0.5).update(data).fit("y ~ a"),
        lambda data: fr.rolling_ols("y ~ a + g", data, "20d", by="k", on="t"),
        lambda data: fr.rolling_ols("y ~ a", data, halflife=9),
        lambda data: fr.ols_multi("y + b ~ a + g", data, cov_type="HC3"),
        lambda data: fr.ols_multi(data[["a"]], data[["y", "b"]]),
    ],
)
def test_fits_are_saved_whole(make, tmp_path):
    fits = make(DATA)
    fits.save(tmp_path / "fits")
    for loaded in (fr.load(tmp_path / "fits"), pickle.loads(pickle.dumps(fits))):
        assert_alike(loaded, fits, 0)
        assert_array_equal(loaded.predict(DATA), fits.predict(DATA))
        if len(fits) < 900:
            key = next(iter(fits))
            assert_array_equal(loaded[key].bse, fits[key].bse)


def test_a_glob_merges_its_files(tmp_path):
    for month, rows in DATA.groupby(DATA.t.dt.month):
        fr.accumulate("y ~ a", rows, by="k").save(tmp_path / f"[{month}].fastreg")
    assert_alike(fr.load(tmp_path / "*.fastreg").fit(), fr.ols_by("y ~ a", DATA, by="k"))
    first, second = tmp_path / "[1].fastreg", tmp_path / "[2].fastreg"
    assert fr.load(first).nobs == (DATA.t.dt.month == 1).sum()
    assert fr.load([first, second]).nobs == (DATA.t.dt.month < 3).sum()
    with pytest.raises(fr.DataError, match="twice"):
        fr.load([first, first])
    with pytest.raises(FileNotFoundError):
        fr.load(tmp_path / "*.sums")
    fr.ols("y ~ a", DATA).save(tmp_path / "model.fastreg")
    with pytest.raises(fr.DataError, match=r"model\.fastreg holds no accumulator"):
        fr.load(tmp_path / "*.fastreg")


def test_keys_of_every_type_outlast_a_file():
    times = DATA.t.dt.to_period("Q")
    sizes = pd.Categorical(DATA.g, ["r", "q", "p"])
    for keys in (
        times,
        sizes,
        DATA.a > 0,
        DATA.n.astype("f4") / 10,
        DATA.t[DATA.n].array - DATA.t[0],
    ):
        data = DATA.assign(k=keys)
        acc = pickle.loads(pickle.dumps(fr.accumulate("y ~ a", data[:300], by="k")))
        fits = acc.update(data[300:]).fit()
        assert_allclose(fits.params, fr.ols_by("y ~ a", data, by="k").params, rtol=1e-11)
        assert data.k[0] in fits


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fr.Accumulator("y ~ a | g").decay(0.9), "fixed effects"),
        (lambda: fr.Accumulator("y ~ a | g", by="k"), "fixed effects"),
        (lambda: fr.Accumulator("y ~ a", by=[1, 2]), "name of a column"),
        (lambda: fr.Accumulator().decay(0), "new accumulator"),
        (lambda: fr.Accumulator().decay(1.5), "to 1"),
        (lambda: fr.accumulate("y ~ a", DATA).decay(0.5).corr_matrix(), "decayed"),
        (lambda: fr.stepwise(fr.accumulate("y ~ a", DATA).decay(0.5)), "decayed"),
        (lambda: fr.Accumulator("y ~ a", by="k").fit(), "no rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fr.DataError, match=message):
        call()


def test_nested_fits_of_decayed_rows_are_refused():
    acc = fr.accumulate("y ~ a + b", DATA).decay(0.5).update(DATA)
    with pytest.raises(fr.DataError, match="have decayed"):
        fr.anova(acc.fit("y ~ a"), acc.fit())


@pytest.mark.parametrize("column", ["a", "g", "flag"])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_batch_with_a_blank_column_leaves_groups_that_can_be_stored(column, is_first):
    data, model = DATA.assign(flag=DATA.b > 0), "y ~ 0 + flag + a * g"
    parts = [data[:30].assign(**{column: np.nan}), data, data.astype({"flag": float})]
    if not is_first:
        parts.insert(1, parts.pop(0))
    total = fr.Accumulator(model, by="k")
    for part in parts:
        total = pickle.loads(pickle.dumps(total.update(part)))
    at_once = pickle.loads(pickle.dumps(fr.accumulate(model, parts, by="k")))
    expected = fr.ols_by(model, pd.concat([parts[-1]] * 2), by="k")
    for fits in total.fit(), pickle.loads(pickle.dumps(at_once.fit())):
        assert fits.names == expected.names
        assert_allclose([fits.params, fits.bse], [expected.params, expected.bse], rtol=1e-10)
