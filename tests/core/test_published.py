"""The statistics of a fit against R, a textbook example and statsmodels."""

import json
from decimal import Decimal

import duckdb
import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.stats
import statsmodels.api as sm
from numpy.testing import assert_allclose

import fastreg as fr
import reference
from fastreg._inference.distributions import log10_f_pvalue


def shuffled_batches(path):
    frame = pd.read_csv(path).sample(frac=1, random_state=0)
    return (frame.iloc[start : start + 4] for start in range(0, len(frame), 4))


SOURCES = {
    "csv": lambda path: path,
    "dict": lambda path: reference.table(f"r/{path.name}"),
    "pandas": pd.read_csv,
    "nullable": lambda path: pd.read_csv(path).convert_dtypes(),
    "polars": pl.read_csv,
    "lazy": pl.scan_csv,
    "arrow": lambda path: pa.table(pd.read_csv(path)),
    "stream": lambda path: pa.table(pd.read_csv(path)).to_reader(max_chunksize=7),
    "duckdb": lambda path: duckdb.from_df(pd.read_csv(path)),
    "shuffled batches": shuffled_batches,
    "parquet": lambda path: pd.read_csv(path).to_parquet("data.parquet") or "data.parquet",
    "xlsx": lambda path: pd.read_csv(path).to_excel("data.xlsx", index=False) or "data.xlsx",
}
MEMBERS = [
    *("params", "bse", "tvalues", "pvalues", "nobs", "df_resid", "rsquared", "rsquared_adj"),
    *("resid_sd", "fvalue", "f_pvalue", "llf", "ss_residual"),
]


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("case", reference.each("r/cases.json"))
def test_r_from_every_source(case, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = SOURCES[source](reference.path(f"r/{case['data']}"))
    fit = fr.ols(case["formula"], data, weights=case["weights"])
    for member in MEMBERS:
        assert_allclose(getattr(fit, member), case["expect"][member], rtol=1e-10, err_msg=member)
    assert_allclose(fit.conf_int(), case["expect"]["conf_int"], rtol=1e-10)


def assert_printed(found, printed):
    for value, text in zip(np.ravel(found), np.ravel(printed), strict=True):
        half_a_unit = 0.5 * 10.0 ** Decimal(str(text)).as_tuple().exponent
        assert value == pytest.approx(float(text), abs=half_a_unit, rel=1e-12)


@pytest.mark.parametrize("model", ["simple", "multiple"])
def test_the_textbook_example(model):
    published = reference.load("textbook/published.json")[model]
    fit = fr.ols(published["formula"], reference.table("textbook/bank_loans.csv"))
    members = fit.to_dict()
    for name in published.keys() - {"source", "formula", "durbin_watson", "jarque_bera"}:
        assert_printed(members[name], published[name])


def test_the_textbook_correlations():
    published = reference.load("textbook/published.json")["correlation"]
    data = reference.table("textbook/bank_loans.csv")
    matrix = fr.corr_matrix(data)
    assert matrix.names == published["columns"]
    for i, row in enumerate(published["lower_triangle"]):
        assert_printed(matrix.r[i, : i + 1], row)
    pair = fr.corr(data["bad_loans"], data["loan_balance"])
    assert_printed(pair.tvalue, published["t_bad_loans_loan_balance"])
    assert (pair.df, pair.strength) == (23, "high")


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    X = rng.normal(5, 2, size=(300, 3))
    return X, X @ [1, 0, -0.2] + rng.normal(size=300), rng.uniform(0.2, 4, 300)


@pytest.mark.parametrize("intercept", [True, False])
def test_statsmodels(sample, intercept):
    X, y, w = sample
    fit = fr.ols(X, y, weights=w, intercept=intercept)
    peer = sm.WLS(y, sm.add_constant(X) if intercept else X, w).fit()
    assert_allclose(fit.cov_params(), peer.cov_params(), rtol=1e-10)
    assert_allclose(fit.conf_int(0.2), peer.conf_int(0.2), rtol=1e-10)
    assert_allclose([fit.llf, fit.aic, fit.bic], [peer.llf, peer.aic, peer.bic], rtol=1e-12)
    assert_allclose(fit.anova()["ms"][:2], [peer.mse_model, peer.mse_resid], rtol=1e-12)
    assert_allclose(fit.log10_pvalues, np.log10(peer.pvalues), rtol=1e-9)
    assert fit.t_critical(0.01) == pytest.approx(scipy.stats.t.isf(0.005, peer.df_resid))
    assert fit.f_critical(0.01) == pytest.approx(scipy.stats.f.isf(0.01, 3, peer.df_resid))


def test_counts_are_repeated_rows(sample):
    X, y, w = sample
    counts = np.arange(300) % 4
    y[[5, 8]] = np.nan
    fit = fr.ols(X, y, weights=w, freq_weights=counts)
    repeated = fr.ols(X.repeat(counts, 0), y.repeat(counts), weights=w.repeat(counts))
    for member in [*MEMBERS, "nobs_dropped", "bic"]:
        assert_allclose(getattr(fit, member), getattr(repeated, member), rtol=1e-11)


def test_correlation_against_scipy(sample):
    X, y, _ = sample
    found, peer = fr.corr(X[:, 2], y), scipy.stats.pearsonr(X[:, 2], y)
    assert_allclose([found.r, found.pvalue], peer, rtol=1e-11)
    assert_allclose(found.conf_int(0.1), peer.confidence_interval(0.9), rtol=1e-12)
    assert found.tvalue < 0
    assert_allclose(fr.corr_matrix(X).r, np.corrcoef(X.T), rtol=1e-12)


def test_a_perfect_correlation():
    x = np.random.default_rng(0).normal(size=50)
    found = fr.corr(x, 7 - 0.1 * x)
    assert (found.r, found.tvalue, found.pvalue, found.conf_int()) == (-1, -np.inf, 0, (-1, -1))


def test_a_correlation_matrix_takes_complete_rows_of_the_numeric_columns():
    frame = pd.read_csv(reference.ROOT / "examples/penguins.csv")
    expected = frame.select_dtypes("number").dropna()
    for data in (frame, iter([frame[:100], frame[100:]]), reference.ROOT / "examples/penguins.csv"):
        matrix = fr.corr_matrix(data)
        assert (matrix.names, matrix.nobs) == (list(expected), len(expected))
        assert_allclose(matrix.r, expected.corr(), rtol=1e-10)
        assert "species, island, sex" in matrix.notes[-1]


def test_the_textbook_sums():
    sums = fr.Accumulator().update([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).sums
    assert (sums.n, sums.sum_x, sums.sum_y, sums.sum_xy) == (5, 15, 20, 66)
    assert (sums.sum_xx, sums.sum_yy, sums.lxx, sums.lxy, sums.lyy) == (55, 86, 10, 6, 6)


def test_sub_models_equal_their_own_fits():
    path = reference.ROOT / "examples/penguins.csv"
    frame = pd.read_csv(path).dropna()
    acc = fr.accumulate("body_mass_g ~ species * flipper_length_mm + sex + bill_depth_mm", path)
    for formula in ["body_mass_g ~ sex - 1", "bill_depth_mm ~ species + body_mass_g"]:
        peer = sm.OLS.from_formula(formula, frame).fit()
        assert acc.fit(formula).coef == pytest.approx(peer.params.to_dict(), rel=1e-10)


@pytest.mark.parametrize(
    ("f", "df1", "df2"), [(1e40, 1, 20), (2000, 1, 10**4), (900, 5, 1000), (30, 200, 10**4)]
)
def test_logarithms_of_p_values_that_underflow(f, df1, df2):
    with mpmath.workdps(50):
        x = mpmath.mpf(df2) / (df2 + mpmath.mpf(f) * df1)
        truth = mpmath.log10(mpmath.betainc(df2 / 2, df1 / 2, 0, x, regularized=True))
    assert truth < -300
    assert log10_f_pvalue(f, df1, df2) == pytest.approx(float(truth), rel=1e-12)


def test_a_fit_is_immutable_and_becomes_strict_json():
    with pytest.warns(fr.FitWarning):
        fit = fr.ols([[1, 1], [2, 2], [3, 3]], [2, 4, 6])
    plain = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert (plain["coef"], plain["fvalue"]) == ({"Intercept": 0, "x1": 2, "x2": None}, None)
    with pytest.raises(AttributeError, match="immutable"):
        fit.nobs = 7
    with pytest.raises(ValueError, match="read-only"):
        fit.params[0] = 1
