"""Real variation is never taken for rounding, on any entry point."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import exact
import fastreg as fr

SEEDS = st.integers(0, 2**32 - 1)


def fits_of(formula, data):
    """The residual SD and the coefficients, by each way to fit all the rows."""
    rows = len(data["y"])
    halves = [{name: each[part] for name, each in data.items()} for part in np.s_[:7, 7:]]
    for fit in (
        fr.ols(formula, data),
        fr.ols(formula, halves, cov_type="HC1"),
        fr.stepwise(formula, data, direction="backward", p_remove=1).fit,
    ):
        yield fit.resid_sd, fit.params
    for fits in fr.ols_by(formula, data, by=np.zeros(rows)), fr.rolling_ols(formula, data, rows):
        assert fits.status[-1] == "ok"
        yield fits.resid_sd[-1], fits.params[-1]


@given(SEEDS, st.sampled_from(["f4", "f8"]), st.floats(1.5, 5), st.floats(-2.5, 0), st.booleans())
def test_noise_beside_a_narrow_predictor_is_no_perfect_fit(seed, dtype, width, noise, swapped):
    """The predictor spans from 30 to 100,000 of its type's steps, or of 15-digit text's."""
    rng = np.random.default_rng(seed)
    step = 1.2e-7 if dtype == "f4" else 1e-15
    share = rng.permutation(60) / 60
    x = (10 ** rng.uniform(-9, 9) * (1 + step * 10**width * share)).astype(dtype)
    y = share + 10**noise * rng.normal(size=60)
    x, y = (y, x) if swapped else (x, y)
    truth = exact.solve(x, y)
    for resid_sd, params in fits_of("y ~ x", {"x": x, "y": y}):
        assert resid_sd == pytest.approx(truth.resid_sd, rel=1e-11)
        assert exact.coefficient_digits(params, truth) >= 11
    assert fr.ols_multi(x, y).resid_sd[0] == pytest.approx(truth.resid_sd, rel=1e-11)


@pytest.mark.parametrize("spread", [0.001, 0.03, 0.08])
@pytest.mark.parametrize("terms", ["lon + I(lon^2)", "lon * lat", "lon * g"])
def test_curves_in_float32_coordinates(terms, spread):
    rng = np.random.default_rng(1)
    lon, lat = ((middle + rng.normal(0, spread, 900)).astype("f4") for middle in (-73.98, 40.7))
    a, b, g = (lon.astype(float) + 74) / spread, (lat.astype(float) - 40.7) / spread, lat > 40.7
    columns = {"lon + I(lon^2)": [a, a * a], "lon * lat": [a, b, a * b], "lon * g": [a, g, a * g]}
    X = np.column_stack(columns[terms])
    y = X[:, -1] / X[:, -1].std() + rng.normal(size=900)
    data = {"lon": lon, "lat": lat, "g": np.where(g, "north", "south"), "y": y}
    for resid_sd, _ in fits_of(f"y ~ {terms}", data):
        assert resid_sd == pytest.approx(exact.solve(X, y).resid_sd, rel=1e-9)


def test_float32_dates_as_numbers_vary():
    days = np.random.default_rng(2).integers(20240101, 20240115, 300).astype("f4")
    y = days - 20240100 + np.sin(np.arange(300))
    assert_allclose(fr.ols(days, y).params, exact.solve(days, y).params, rtol=1e-12)
    assert_allclose(fr.ols(y, days).params, exact.solve(y, days).params, rtol=1e-12)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_range_of_a_few_roundings_is_constant(dtype, intercept):
    rng = np.random.default_rng(3)
    flat = np.array(0.7, dtype) + np.spacing(np.array(0.7, dtype)) * rng.integers(-1, 2, 50).astype(
        dtype
    )
    x, y = rng.normal(size=(2, 50))
    with pytest.warns(fr.FitWarning, match="Redundant"):
        fit = fr.ols({"one": np.ones(50), "x": x, "flat": flat}, y, intercept=intercept)
    assert fit.aliased == ["one", "flat"][not intercept :]
    with pytest.warns(fr.FitWarning, match="constant"):
        assert fr.ols(x, flat).params[1] == 0


@pytest.mark.parametrize(
    ("terms", "redundant"),
    [
        ("a + I(0.1 * a)", "I(0.1 * a)"),
        ("I(a + rest)", "I(a + rest)"),
        ("I(a * inverse)", "I(a * inverse)"),
        ("I(a^2) + I(tenth^2)", "I(tenth^2)"),
        ("a + I(a^2) + square", "square"),
        ("c + kelvin + c:a", "kelvin"),
        ("poly(two, 2, raw=TRUE)", "poly(two, 2, raw=TRUE)[2]"),
        ("single + I(single + a) + total", "total"),
    ],
)
def test_rounding_in_the_inputs_of_computed_terms_is_still_caught(terms, redundant):
    rng = np.random.default_rng(4)
    a, c, y = 1000 + rng.random(200), rng.normal(15, 2, 200), rng.normal(size=200)
    data = {"a": a, "rest": 3000.1 - a, "inverse": 1 / a, "tenth": a / 10, "square": a * a, "y": y}
    data |= {"c": c, "kelvin": c + 273.15, "two": rng.choice([0.3, 0.1 + 0.2, 0.31], 200)}
    data |= {"single": c.astype("f4"), "total": (c + a).astype("f4")}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert fr.ols(f"y ~ {terms}", data).aliased == [redundant]
    assert len(caught) == 1


@pytest.mark.parametrize("shares", [50, 100])
def test_float32_shares_add_up_to_a_constant(shares):
    rng = np.random.default_rng(0)
    total = np.asfortranarray(rng.dirichlet(np.ones(shares), 2000).astype("f4")).sum(axis=1)
    with pytest.warns(fr.FitWarning, match="Redundant"):
        assert fr.ols(total, rng.normal(size=2000)).df_model == 0


def test_a_float32_column_in_other_units_is_redundant():
    rng = np.random.default_rng(0)
    start, duration, clock = rng.uniform(0, [[1e5], [10], [86_400]], (3, 2000)).astype("f4")
    longitude, celsius = rng.normal([[-74], [20]], [[0.03], [0.02]], (2, 2000)).astype("f4")
    clock += np.float32(1.7e9)
    for *sources, derived in (
        (start, start + duration, duration),
        (longitude, longitude + np.float32(360)),
        (celsius, celsius + np.float32(273.15)),
        (clock, clock / np.float32(3600)),
    ):
        with pytest.warns(fr.FitWarning, match="Redundant"):
            fit = fr.ols(np.column_stack([*sources, derived]), rng.normal(size=2000))
        assert fit.df_model == len(sources)
        with pytest.warns(fr.FitWarning, match="perfect"):
            fr.ols(np.column_stack(sources), derived)
