"""Robust and clustered errors of groups and of responses."""

import dask.dataframe as dd
import numpy as np
import pytest
import statsmodels.formula.api as smf
from alike import AWKWARD, assert_same, awkward, panel, quiet_ols
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._inference.sandwich import SANDWICHES

DATA = panel().assign(c=lambda data: data.t.dt.month)
KINDS = [*({"cov_type": f"HC{j}"} for j in range(4)), {"cluster": "c"}]


@pytest.mark.parametrize("kind", KINDS)
def test_groups_against_statsmodels(kind):
    fits = fr.ols_by("y ~ a + b + g", DATA, by="k", weights="w", **kind)
    for row, (key, rows) in enumerate(DATA.dropna().groupby("k")):
        theirs = (
            kind if "cov_type" in kind else {"cov_type": "cluster", "cov_kwds": {"groups": rows.c}}
        )
        truth = smf.wls("y ~ a + b + g", rows, weights=rows.w).fit(use_t=True, **theirs)
        assert_allclose(fits.bse[row], truth.bse[fits.names], rtol=1e-10)
        assert_allclose(fits.pvalues[row], truth.pvalues[fits.names], rtol=1e-8)
        assert_allclose(
            fits[key].cov_params(), truth.cov_params().loc[fits.names, fits.names], rtol=1e-9
        )


@pytest.mark.parametrize("kind", KINDS[1::2] + KINDS[-1:])
@pytest.mark.parametrize("case", sorted(set(AWKWARD) - {"outliers"}))
def test_awkward_groups_equal_their_own_ols(kind, case):
    X, y, options = awkward(case, np.random.default_rng(1), 200)
    options |= {"cluster": np.arange(200) % 11} if "cluster" in kind else kind
    fits = fr.ols_by(X, y, by=np.arange(200) // 100, **options)
    own = {name: each[100:] if np.ndim(each) else each for name, each in options.items()}
    assert_allclose(fits.bse[1], quiet_ols(X[100:], y[100:], **own).bse, rtol=1e-10)


@pytest.mark.parametrize("kind", KINDS[-2:])
def test_small_groups_in_batches_and_partitions(kind):
    data = panel(1, 500, 30).assign(c=lambda data: data.t.dt.month)
    batches = [data[start : start + 90] for start in range(0, 500, 90)]
    for source in (batches, dd.from_pandas(data, npartitions=3)):
        fits = fr.ols_by("y ~ a + g + rare", source, by="k", freq_weights="n", **kind)
        for row, (_, rows) in enumerate(data.groupby("k")):
            if rows.g[rows.n > 0].nunique() > 1 and row % 3 == 0:
                fit = quiet_ols("y ~ a + g + rare", rows, freq_weights="n", **kind)
                assert_allclose(fits.bse[row, 1], fit.bse[1], rtol=1e-10)


def test_a_group_with_one_cluster_has_no_errors():
    fits = fr.ols_by("y ~ a", DATA.assign(c=DATA.c.where(DATA.k != "s0", 1)), by="k", cluster="c")
    assert np.isnan(fits.bse).all(axis=1).tolist() == [True, False, False]
    assert fits.status.tolist() == ["one cluster", "ok", "ok"]
    assert fits.df_inference.tolist() == [0, 9, 9]


@pytest.mark.parametrize(
    "kind", [{}, *KINDS[-2:], {"cluster": ["c", "k"]}, {"cov_type": "HAC", "maxlags": 2}]
)
def test_responses_equal_their_own_ols(kind):
    batches = [DATA[:400], DATA[400:]]
    fits = fr.ols_multi("y + b + log(w) ~ a * g", batches, **kind)
    assert fits.keys.tolist() == ["y", "b", "log(w)"]
    for row, name in enumerate(fits):
        fit = quiet_ols(f"{name} ~ a * g", DATA, **kind)
        assert_same(fits, row, fit)
        assert (fits[name].formula, fits.nobs_dropped[row]) == (fit.formula, fit.nobs_dropped)
        assert_allclose(fits[name].bse, fit.bse, rtol=1e-11)
    own = kind | ({"cluster": DATA[kind["cluster"]]} if "cluster" in kind else {})
    arrays = fr.ols_multi(DATA[["a"]], DATA[["y", "b"]], **own)
    assert_same(arrays, 1, quiet_ols("b ~ a", DATA, **kind))


def test_a_degenerate_response_stops_nothing(tmp_path):
    data = DATA.dropna()
    data = data.assign(
        lone=data.y.where(data.c == 1), flat=data.y.where(data.g == "q"), none=np.nan
    )
    fr.ols_multi("y + lone + flat + none ~ a + g", data, cluster="c").save(tmp_path / "fits")
    fits = fr.load(tmp_path / "fits")
    assert fits.status.tolist() == ["ok", "one cluster", "absent levels", "too few rows"]
    assert np.isnan(fits.bse[1]).all()
    with pytest.raises(fr.DataError, match=r"'lone'.*2 clusters"):
        fits["lone"]

    flat, lone = data[data.g == "q"], data[data.c == 1]
    with pytest.warns(fr.FitWarning, match="cannot determine"):  # flat at the other levels
        found = fits.augment(data)
    truth = smf.ols("y ~ a", flat).fit(cov_type="cluster", cov_kwds={"groups": flat.c})
    assert_allclose(fits.bse[2, fits.names.index("a")], truth.bse["a"], rtol=1e-10)
    assert_allclose(found.resid_flat[flat.index], truth.resid, atol=1e-9)
    assert_allclose(found.resid_lone[lone.index], smf.ols("y ~ a + g", lone).fit().resid, atol=1e-9)
    assert found[["fitted_none", "resid_none"]].isna().all(axis=None)
    record = flat.iloc[0].to_dict()
    assert_allclose(fits.predict(record)[0, 2], truth.fittedvalues.iloc[0], rtol=1e-10)


def test_groups_refuse_a_covariance_that_has_no_pass_for_them(monkeypatch):
    monkeypatch.setitem(SANDWICHES, "novel", SANDWICHES["HC0"])
    with pytest.raises(fr.DataError, match="not cov_type='novel'"):
        fr.ols_by("y ~ a", DATA, by="k", cov_type="novel")


def test_the_dot_leaves_out_every_response():
    assert fr.ols_multi("y + b ~ .", DATA[["y", "a", "b"]]).names == ["Intercept", "a"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fr.ols_by("y ~ a", DATA, by="k", cluster=["c", "g"]), "one way"),
        (lambda: fr.ols_by("y ~ a", DATA, by="k", cov_type="HAC"), "one way"),
        (lambda: fr.ols_by("y ~ a", DATA, by="k", cluster="b"), "Give that row a cluster"),
        (lambda: fr.ols_by("y ~ a", iter([DATA]), by="k", cov_type="HC1"), "only once"),
        (lambda: fr.ols_multi("y + a ~ a", DATA), "both a response and a predictor"),
        (lambda: fr.ols_multi("y + g ~ a", DATA), "must be numeric"),
        (lambda: fr.ols_multi("y + log(a) ~ b", DATA), "logarithm"),
        (lambda: fr.ols_multi("y * b ~ a", DATA), "Several responses"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fr.DataError, match=message):
        call()


@pytest.mark.parametrize("kind", [{}, *KINDS])
def test_the_square_of_a_timestamp_is_as_good_as_centred(kind):
    rng = np.random.default_rng(5)
    since = rng.integers(0, 4000, len(DATA))
    data = DATA.assign(s=since, x=since + 1.7e9, y=(since / 900) ** 2 + rng.normal(size=len(DATA)))
    fits = fr.ols_by("y ~ x + I(x^2)", data, by="k", **kind)
    windows = fr.rolling_ols("y ~ x + I(x^2)", data, 30, by="k")
    residuals, latest = (each.augment(data)["resid"] for each in (fits, windows))
    theirs = {"cov_type": "cluster"} if "cluster" in kind else kind
    for row, (_, rows) in enumerate(data.groupby("k")):
        options = {"cov_kwds": {"groups": rows.c}} if "cluster" in kind else {}
        truth = smf.ols("y ~ s + I((s / 900)**2)", rows).fit(**theirs, **options)
        assert_allclose(fits.bse[row, 2], truth.bse.iloc[2] / 900**2, rtol=1e-11)
        assert_allclose(residuals[rows.index], truth.resid, atol=1e-11)
        last = smf.ols("y ~ s + I((s / 900)**2)", rows[-30:]).fit().resid.iloc[-1]
        assert_allclose(latest[rows.index[-1]], last, atol=1e-11)
