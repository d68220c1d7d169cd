"""Marginal effects and adjusted means, against design matrices that patsy and NumPy make."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from questions import COVARIANCES, DATA, both, experiment

import fastreg as fr

FORMULA = "y ~ a * g + I(a^2) + log(b) * f + a:b + g * h"
FIT = fr.ols(FORMULA, DATA)


def figures(table):
    return np.array([table["estimate"], table["std_error"]])


def mean_row(other, data, weights=None):
    """The mean row of statsmodels' design matrix for `data`, which has every level."""
    model = other.model.from_formula(other.model.formula, pd.concat([data, DATA]))
    return np.average(model.exog[: len(data)], axis=0, weights=weights)


def slope_row(other, data, name, weights=None, step=1e-3):
    """By a difference of the fourth order."""
    at = {
        n: mean_row(other, data.assign(**{name: data[name] + n * step}), weights)
        for n in (-2, -1, 1, 2)
    }
    return (8 * (at[1] - at[-1]) - (at[2] - at[-2])) / (12 * step)


def assert_matches(table, other, rows):
    test = other.t_test(np.array(rows))
    assert_allclose(figures(table), [test.effect, test.sd], rtol=1e-8)
    assert_allclose(np.c_[table["ci_lower"], table["ci_upper"]], test.conf_int(), rtol=1e-8)


@pytest.mark.parametrize("kind", COVARIANCES)
def test_every_covariance_on_other_rows(kind):
    (fit, other), new = both(FORMULA, kind), experiment(50, seed=1).drop(columns="y").assign(y=0)
    fit = pickle.loads(pickle.dumps(fit))

    def at(**level):
        return mean_row(other, new.assign(**level))

    expected = {
        "a": slope_row(other, new, "a"),
        "g[T.q]": at(g="q") - at(g="p"),
        "g[T.r]": at(g="r") - at(g="p"),
        "b": slope_row(other, new, "b"),
        "f": at(f=True) - at(f=False),
        "h[T.v]": at(h="v") - at(h="u"),
    }
    table = fit.marginal_effects(new.drop(columns="y"))
    assert (table["term"].tolist(), table.columns) == (list(expected), fit.coef_table().columns)
    assert_matches(table, other, list(expected.values()))
    for name, levels in (("g", "pqr"), ("f", [False, True])):
        means = fit.adjusted_means(name, new)
        assert means["level"].tolist() == list(levels)
        assert_matches(means, other, [at(**{name: level}) for level in levels])
    assert means.columns == ("level", "estimate", "std_error", "ci_lower", "ci_upper")


@pytest.mark.parametrize(
    ("term", "function"),
    [
        ("sqrt(a * b)", lambda a, b: np.sqrt(a * b)),
        ("exp(-a / b)", lambda a, b: np.exp(-a / b)),
        ("I(a^b - a^3 / 3 + a^-2 + a^0)", lambda a, b: a**b - a**3 / 3 + a**-2 + 1),
        ("log10(a):log1p(a + b)", lambda a, b: np.log10(a) * np.log(1 + a + b)),
        (
            "I(sin(2 * a) * cos(a) + asinh(a))",
            lambda a, b: np.sin(2 * a) * np.cos(a) + np.arcsinh(a),
        ),
        ("abs(a - 2)", lambda a, b: np.sqrt((a - 2) ** 2)),
        ("I((a > 1.5) * (a - b))", lambda a, b: (a.real > 1.5) * (a - b)),
    ],
)
def test_the_slope_of_each_function_against_a_complex_step(term, function):
    fit = fr.ols(f"y ~ {term}", DATA)
    slope = function(DATA.a.to_numpy() + 1e-30j, DATA.b.to_numpy()).imag.mean() / 1e-30
    expected = [fit.params[1] * slope, fit.bse[1] * abs(slope)]
    assert_allclose(figures(fit.marginal_effects(DATA))[:, 0], expected, rtol=1e-11)


@pytest.mark.parametrize("terms", ["0 + g + g:a", "C(g, ref='q') * a", "a + g:a + g"])
def test_the_coding_does_not_matter(terms):
    fit, other = fr.ols(f"y ~ {terms}", DATA), both("y ~ g * a")[1]
    assert_matches(
        fit.adjusted_means("g", DATA), other, [mean_row(other, DATA.assign(g=g)) for g in "pqr"]
    )
    effects = fit.marginal_effects(DATA)
    slope = effects["estimate"][effects["term"] == "a"]
    assert slope == pytest.approx(slope_row(other, DATA, "a") @ other.params)


def test_a_column_that_is_both_a_factor_and_a_number_moves_as_one():
    fit, other = both("y ~ C(k) + a:log(k) + a")
    rows = [mean_row(other, DATA.assign(k=k)) for k in (1, 2, 3, 4)]
    assert_matches(fit.adjusted_means("C(k)", DATA), other, rows)
    assert fit.marginal_effects(DATA)["term"].tolist()[:2] == ["C(k)[T.2]", "C(k)[T.3]"]


def test_weights_and_counts_weight_the_average():
    other = both(FORMULA)[1]
    rows = [mean_row(other, DATA.assign(h=h), DATA.w * DATA.k) for h in "uv"]
    assert_matches(FIT.adjusted_means("h", DATA, weights="w", freq_weights=DATA.k), other, rows)
    repeated = DATA.loc[DATA.index.repeat(DATA.k)]
    counted = fr.ols(FORMULA, DATA, freq_weights="k").marginal_effects(DATA)
    assert_allclose(figures(counted), figures(fr.ols(FORMULA, repeated).marginal_effects(repeated)))


def test_any_data_gives_the_same_table(tmp_path):
    DATA.to_csv(tmp_path / "a.csv", index=False)
    gaps = pd.concat([DATA, DATA[:3].assign(b=np.nan), DATA[:3].assign(h=None)])
    batches = iter([each for _, each in DATA.groupby("g")])
    for data in (tmp_path / "a.csv", gaps, batches, pl.from_pandas(DATA).lazy()):
        assert_allclose(figures(FIT.marginal_effects(data)), figures(FIT.marginal_effects(DATA)))
    with pytest.raises(fr.DataError, match="missing value"):
        FIT.marginal_effects(gaps, missing="raise")


def test_arrays_and_threads(kernel):
    X = DATA[["a", "b"]].to_numpy()
    line = fr.ols(X, DATA.y)
    assert_allclose(figures(line.marginal_effects(X)), [line.params[1:], line.bse[1:]])
    many = pd.concat([DATA] * 500)
    one, three = (figures(FIT.marginal_effects(many, threads=n)) for n in (1, 3))
    assert_array_equal(one, three)
    assert_allclose(one, figures(FIT.marginal_effects(DATA)), rtol=1e-13)


@pytest.mark.parametrize("unit", ["float", "s", "ns"])
def test_timestamps_are_as_accurate_as_centred_data(unit):
    s = (DATA.a * 400).round().to_numpy()
    t = s + 1.7e9 if unit == "float" else (s + 1.7e9).astype("M8[s]").astype(f"M8[{unit}]")
    data = DATA.assign(t=t, s=s if unit == "float" else s / 86400)
    raw, centred = (fr.ols(f"y ~ {x} * g + I({x}^2) + {x} * h", data, cov_type="HC1") for x in "ts")
    for ask in (lambda fit: fit.marginal_effects(data), lambda fit: fit.adjusted_means("g", data)):
        assert_allclose(figures(ask(raw))[:, :3], figures(ask(centred))[:, :3], rtol=1e-9)


@pytest.mark.parametrize("absent", ["pu", "rv"])
def test_what_needs_an_empty_cell_is_nan(absent):
    data = DATA[DATA.g + DATA.h != absent]
    with pytest.warns(fr.FitWarning):
        fit = fr.ols("y ~ g * h + a", data)
    with pytest.warns(fr.FitWarning, match=f"cannot determine {absent[0]},"):
        means = fit.adjusted_means("g", data)
    assert means["level"][np.isnan(means["estimate"])].tolist() == [absent[0]]
    assert means["estimate"][1] == pytest.approx(fit.predict(data.assign(g="q")).mean())


def test_the_slope_of_a_redundant_column_is_nan():
    data = DATA.assign(twice=2 * DATA.a)
    with pytest.warns(fr.FitWarning):
        table = fr.ols("y ~ a + twice + b", data).marginal_effects(data)
    assert np.isnan(table["estimate"]).tolist() == [True, True, False]


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: FIT.marginal_effects(DATA.assign(g="z")), "level 'z', which the fit never saw"),
        (lambda: FIT.marginal_effects(DATA.assign(b=-1.0)), r"log\(b\) is undefined"),
        (lambda: FIT.marginal_effects(DATA.assign(a=np.inf)), "infinite"),
        (lambda: FIT.marginal_effects(DATA.drop(columns="h")), "'h'"),
        (lambda: FIT.marginal_effects(DATA[:0]), "no complete row"),
        (lambda: FIT.marginal_effects(DATA, alpha=5), "alpha"),
        (lambda: fr.ols("y ~ sqrt(a)", DATA).marginal_effects({"a": 0}), "The slope of sqrt"),
        (lambda: FIT.adjusted_means("a", DATA), "It has g, f, h"),
        (lambda: FIT.adjusted_means(DATA, "g"), "then the data"),
    ],
)
def test_refusals_name_the_cause(call, remedy):
    with pytest.raises(fr.DataError, match=remedy):
        call()


@pytest.mark.engine
def test_on_dask():
    import dask.dataframe

    with dask.config.set(scheduler="synchronous"):
        found = FIT.marginal_effects(dask.dataframe.from_pandas(DATA, npartitions=3))
    assert_allclose(figures(found), figures(FIT.marginal_effects(DATA)))
