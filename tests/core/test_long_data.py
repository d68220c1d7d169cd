"""Data long enough for the fast loops, which choose shifts and guesses from a few of its rows."""

import hashlib
import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import exact
import fastreg as fr
from pieces import merged_fit

WIDTHS = [1, 2, 10]
"""Narrow data has a kernel for each width, and wide data may use plain products."""


def late(rng, n):
    """A row that a sample is unlikely to hold."""
    return int(rng.choice([n - 1, n // 2, rng.integers(n // 4, n)]))


def with_late(value):
    def column(rng, z):
        x = z.copy()
        x[late(rng, len(z))] = value
        return x

    return column


def after(rng, z):
    return np.arange(len(z)) >= late(rng, len(z) - 50)


def ramp(z):
    return np.linspace(0, 1, len(z))


COLUMNS = {
    "normal": lambda rng, z: z,
    "offset": lambda rng, z: z + rng.choice([3, -50, 1e4, 1.7e9]),
    "whole": lambda rng, z: np.rint(1000 * z) + rng.choice([0, 2**45]),
    "whole at first": lambda rng, z: np.rint(10 * z) + 0.1 * after(rng, z),
    "few values": lambda rng, z: rng.choice([0.1, 0.3, 0.7], len(z)),
    "rare dummy": lambda rng, z: 1.0 * (z > 3),
    "skewed": lambda rng, z: np.exp(3 * z),
    "sorted": lambda rng, z: np.sort(z) + rng.choice([0, 10]),
    "clock": lambda rng, z: 1.7e9 + np.cumsum(np.abs(z)) / 1000,
    "walk": lambda rng, z: np.cumsum(z),
    "drift": lambda rng, z: z + 1e4 * (ramp(z) - rng.choice([0, 0.5, 1])),
    "growth": lambda rng, z: z * 10 ** (rng.choice([-12, 12]) * ramp(z)),
    "jump": lambda rng, z: z + 1e6 * (after(rng, z) - rng.choice([0, 1])),
    "constant at first": lambda rng, z: rng.choice([0, 0.1]) + z * after(rng, z),
    "outlier": with_late(1e7),
    "far outlier": with_late(-1e40),
    "outlier first": lambda rng, z: np.r_[1e7, z[1:]],
    "stray zero": lambda rng, z: with_late(0)(rng, 1.7e9 + z),
    "huge": lambda rng, z: z * 1e150,
    "tiny": lambda rng, z: z * 1e-150,
}
NOISES = [1e6, 1, 1e-3, 1e-6, 1e-9]
"""As a share of the signal: R² from 0 to 1 - 1e-18."""


def response(rng, X, noise):
    """Its noise stays above the rounding in X, or the fit would rightly count as perfect."""
    X = X.astype(float)
    slopes = rng.uniform(0.5, 2, X.shape[1]) / X.std(axis=0) / X.shape[1] ** 0.5
    noise = max(noise, 1e-12 * np.abs(X.mean(axis=0)) @ slopes)
    return (X - X.mean(axis=0)) @ slopes + noise * rng.normal(size=len(X))


SOLVED = {}


def solved(*problem):
    """One exact solution serves every kernel."""
    key = hashlib.sha256(pickle.dumps(problem)).digest()
    return SOLVED.get(key) or SOLVED.setdefault(key, exact.solve(*problem))


def assert_digits(fit, truth, noise=1):
    """The residual's square is what is left of sums that have 27 digits at the worst."""
    assert exact.coefficient_digits(fit.params, truth) >= 12
    assert exact.digits(fit.bse, truth.bse) >= min(12, 27 + 2 * np.log10(noise))


@pytest.mark.parametrize("width", [1, 10])
@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_predictor(kernel, kind, width):
    rng = np.random.default_rng(width)
    X = rng.normal(size=(20_011, width))
    X[:, 0] = COLUMNS[kind](rng, X[:, 0])
    for noise in NOISES if width == 1 else NOISES[::2]:
        y = response(rng, X, noise)
        truth = solved(X, y)
        assert_digits(fr.ols(X, y), truth, noise)
        assert_digits(fr.ols(np.asfortranarray(X), y), truth, noise)


@pytest.mark.parametrize("width", [1, 10])
@pytest.mark.parametrize("kind", COLUMNS)
def test_each_kind_of_response(kernel, kind, width):
    rng = np.random.default_rng(width)
    X = np.asfortranarray(rng.normal(size=(20_011, width)))
    y = COLUMNS[kind](rng, X[:, 0] + rng.normal(size=len(X)))
    assert_digits(fr.ols(X, y), solved(X, y))


@st.composite
def problems(draw):
    """Choices come from the seed, since Hypothesis would spend so few examples on plain ones."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    width = rng.choice([1, 1, 1, 2, 5, 7, 8, 11, 17])
    X = rng.normal(size=(rng.integers(17_000, 300_000 // (width + 2) + 10_000), width))
    dtype = rng.choice(["f8", "f8", "f8", "f8", "f4", "i8"])
    if dtype == "f8":
        kinds = rng.permutation(list(COLUMNS))
        for j, kind in zip(rng.permutation(width)[:2], kinds, strict=False):
            X[:, j] = COLUMNS[kind](rng, X[:, j])
    else:
        X = (1000 * X + rng.choice([0, 1e4], width)).astype(dtype)
    noise = rng.choice(NOISES[:3] if dtype == "f4" else NOISES)
    y = response(rng, X, noise)
    weights = rng.integers(0, 1000, len(y)) / 64 if rng.random() < 0.3 else None
    y[rng.random(len(y)) < rng.choice([0, 0, 1e-4, 0.2])] = np.nan
    layouts = [X, np.asfortranarray(X), np.asfortranarray(X), X.repeat(2, 0)[::2]]
    return layouts[rng.integers(4)], y, weights, rng.random() < 0.8, noise


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(problems())
def test_any_mixture_whole_and_in_pieces(kernel, problem):
    X, y, weights, intercept, noise = problem
    kept = ~np.isnan(y)
    truth = solved(X[kept], y[kept], None if weights is None else weights[kept], intercept)
    for fit in (fr.ols, merged_fit):
        assert_digits(fit(X, y, weights=weights, intercept=intercept), truth, noise)


def plain(width, rows=40_003):
    rng = np.random.default_rng(width)
    X = np.asfortranarray(rng.normal(size=(rows, width)) + 100 * (np.arange(width) % 2))
    return X, response(rng, X, 0.1)


PLACES = [0, 1023, 1024, 20_479, 20_480, 33_333, 40_002]


@pytest.mark.parametrize("width", WIDTHS)
def test_a_row_that_does_not_count_leaves_no_trace(kernel, width):
    for row in PLACES:
        X, y = plain(width)
        X[row], y[row] = 1e200, 1e200
        (y if row % 2 else X[:, -1])[row] = np.nan
        rest = np.delete(X, row, 0), np.delete(y, row)
        truth = solved(*rest)
        corners = np.array([rest[0].min(axis=0), rest[0].max(axis=0)])
        fit = fr.ols(X, y)
        assert (fit.nobs, fit.nobs_dropped) == (len(y) - 1, 1)
        assert_digits(fit, truth)
        assert not fit.predict_interval(corners)["extrapolated"].any()
        assert fit.predict_interval(corners + np.c_[[-1e-9, 1e-9]])["extrapolated"].all()


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("value", [np.inf, -np.inf, np.nan])
def test_the_first_bad_value_is_named_wherever_it_is(kernel, width, value):
    X, y = plain(width)
    missing = "raise" if np.isnan(value) else "drop"
    for row in reversed(PLACES):
        name, column = ("y", y) if row % 2 else (f"x{width}", X[:, -1])
        column[row] = value
        with pytest.raises(fr.DataError, match=rf"\b{name}\b.* row {row}\b"):
            fr.ols(X, y, missing=missing)


@pytest.mark.parametrize("width", WIDTHS)
def test_degenerate_fits_are_known_for_what_they_are(kernel, width):
    X, y = plain(width)
    with pytest.warns(fr.FitWarning, match="perfect fit"):
        assert fr.ols(X, 0.3 + X @ np.full(width, 0.1)).resid_sd == 0
    with pytest.warns(fr.FitWarning, match="is constant"):
        assert fr.ols(X, np.full_like(y, 0.1)).params.tolist() == [0.1] + [0] * width
    X[:, -1] = 0.1 if width == 1 else 0.1 * X[:, 0]
    with pytest.warns(fr.FitWarning, match=f"x{width}"):
        assert fr.ols(X, y).aliased == [f"x{width}"]
    X[-2, -1] += 1e-6
    assert_digits(fr.ols(X, y), solved(X, y), 1e-9)


@pytest.mark.parametrize("width", WIDTHS)
def test_whole_numbers_carry_no_rounding_until_one_is_not_whole(kernel, width):
    X = np.rint(1000 * plain(width)[0])
    y = 2.0**49 + X.sum(axis=1) + np.arange(len(X)) % 2
    assert_digits(fr.ols(X, y), solved(X, y))
    y[-2] += 0.5
    with pytest.warns(fr.FitWarning, match="perfect fit"):
        fr.ols(X, y)


def test_a_relation_that_changes_after_the_first_rows(kernel):
    X, y = plain(10)
    y[:3000] = 1e8 * X[:3000, 0]
    assert_digits(fr.ols(X, y), solved(X, y))
    assert_digits(fr.ols(X[::-1], y[::-1]), solved(X, y))


LAYOUTS = {
    "by columns": np.asfortranarray,
    "by rows": np.ascontiguousarray,
    "every other row": lambda X: np.asfortranarray(X.repeat(2, 0))[1::2],
    "every other column": lambda X: X.repeat(2, 1).copy()[:, 1::2],
    "backwards": lambda X: X[::-1].copy()[::-1],
}


@pytest.mark.parametrize("weighting", [(), ("weights",), ("weights", "freq_weights")])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [1, 7, 8, 13])
def test_repeated_rows_fit_as_counted_ones(kernel, width, layout, weighting):
    """Repeats bias the rounding, so that it does not average out."""
    rng, repeats = np.random.default_rng(width), 200
    X = rng.normal(size=(128, width)) + 7 * (np.arange(width) % 2)
    X[:, -1] = np.rint(3 * X[:, -1]) if width > 2 else X[:, -1]
    X[:, 1:2] += 1e6 * X[:, :1] * (width > 12)
    y = response(rng, X, 1e-6)
    given = {name: rng.integers(0, 4, len(y)) * 1.0 for name in weighting}
    X[5], y[5], X[6, 0] = 1e20 + 0.5, np.nan, np.nan
    counts = given.get("freq_weights", np.ones(len(y))) * repeats
    kept = ~np.isnan(X[:, 0] + y)
    truth = solved(X[kept], y[kept], (counts * given.get("weights", 1))[kept])

    long = {name: np.tile(values, repeats) for name, values in given.items()}
    fit = fr.ols(LAYOUTS[layout](np.tile(X, (repeats, 1))), np.tile(y, repeats), **long)
    short = fr.ols(X, y, **(given | {"freq_weights": counts}))
    assert exact.coefficient_digits(fit.params, truth) >= 12
    assert (fit.nobs, fit.nobs_dropped) == (short.nobs, short.nobs_dropped)
    np.testing.assert_allclose([*fit.bse, fit.llf], [*short.bse, short.llf], rtol=1e-12)


@pytest.mark.parametrize("width", [1, 3, 6])
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_narrow_kernel_and_the_general_one(kernel, kind, width):
    """The first needs over 32,768 rows, which no piece has."""
    rng = np.random.default_rng(width)
    X = np.asfortranarray(rng.normal(size=(50_021, width)))
    X[:, 0] = COLUMNS[kind](rng, X[:, 0])
    y = response(rng, X, 1e-6)
    truth = solved(X, y)
    for fit in (fr.ols(X, y), fr.ols(np.ascontiguousarray(X), y), merged_fit(X, y)):
        assert_digits(fit, truth, 1e-6)
    y[[20_000, 41_000]] = np.nan
    whole, pieces = fr.ols(X, y), merged_fit(X, y)
    assert (whole.nobs, whole.nobs_dropped) == (pieces.nobs, 2)
    assert_digits(whole, pieces, 1e-6)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("start", [0, 1000, 40_000])
def test_long_integers_and_tiny_values_that_come_late(kernel, width, start):
    rng = np.random.default_rng(width)
    steps = rng.integers(0, 1000, (50_021, width))
    y = steps.sum(axis=1) + rng.normal(size=len(steps))
    is_late = np.arange(len(y))[:, None] >= start
    for X in (2**53 - 2000 + 1500 * is_late + steps, 1e-200 * steps * is_late):
        assert_digits(fr.ols(np.asfortranarray(X), y), solved(X, y))
