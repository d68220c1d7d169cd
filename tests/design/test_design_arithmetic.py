"""A formula's own arithmetic adds no error that matters."""

from fractions import Fraction
from functools import partial

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import exact
import fastreg as fr
import reference

TERMS = {
    "a + I(a^2)": lambda a, b, g: [a, a * a],
    "poly(a, 2, raw=TRUE) + b": lambda a, b, g: [a, a * a, b],
    "a * b": lambda a, b, g: [a, b, a * b],
    "a + I(a * a / 2)": lambda a, b, g: [a, a * a / 2],
    "I(b - a) + I((b - a)^2)": lambda a, b, g: [b - a, (b - a) ** 2],
    "a * C(g)": lambda a, b, g: [a, g, a * g],
    "I(a / b)": lambda a, b, g: [a / b],
}


def rationals(column):
    """Times in days."""
    if column.dtype.kind != "M":
        return np.array(list(map(Fraction, column.tolist())))
    per_day = int(np.timedelta64(1, "D") / np.timedelta64(1, np.datetime_data(column.dtype)[0]))
    return rationals(column.view(np.int64)) / per_day


def solved(columns, y, weights=None):
    """The coefficients, their errors and the residuals, from 150-digit arithmetic."""
    with mpmath.workdps(150):
        real = np.frompyfunc(lambda x: mpmath.mpf(x.numerator) / x.denominator, 1, 1)
        X, y = real(np.column_stack([np.ones(len(y), object), *columns])), real(rationals(y))
        w = 1 if weights is None else real(rationals(weights))
        inverse = np.array((mpmath.matrix(((X.T * w) @ X).tolist()) ** -1).tolist())
        params = inverse @ ((X.T * w) @ y)
        residuals = y - X @ params
        rss = (w * residuals) @ residuals
        variance = rss / (len(y) - len(params))
        errors = np.array([mpmath.sqrt(variance * each) for each in inverse.diagonal()], float)
        truth = exact.Exact(params.astype(float), errors, float(rss), float(mpmath.sqrt(variance)))
        return truth, residuals.astype(float)


def clock(kind, seconds):
    if kind in ("float", "whole"):
        return 1.7e9 + (seconds if kind == "float" else seconds.round())
    nanoseconds = 1_700_000_000 * 10**9 + (seconds * 1e9).astype(np.int64)
    return nanoseconds if kind == "int" else nanoseconds.view("M8[ns]").astype(f"M8[{kind}]")


def timed(rng, kind, span, rows):
    share, other = rng.random((2, rows))
    data = {"a": clock(kind, span * share), "b": clock(kind, span * (share + other))}
    y = 9 * (share - 0.4) ** 2 + share * other + rng.normal(0, 0.1, rows)
    data |= {"g": np.arange(rows) % 2, "y": y}
    return data, [rationals(data[name]) for name in "abg"]


CLOCKS = ["float", "whole", "int", "s", "us", "ns"]


@settings(max_examples=150)
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from(list(TERMS)),
    st.sampled_from(CLOCKS),
    st.floats(1.5, 8),
    st.booleans(),
)
def test_differences_squares_and_products_of_times_keep_eleven_digits(
    seed, terms, kind, span, weighted
):
    rng = np.random.default_rng(seed)
    data, columns = timed(rng, kind, 10**span, 40)
    weights = rng.uniform(0.5, 2, 40) if weighted else None
    truth, residuals = solved(TERMS[terms](*columns), data["y"], weights)
    fit = fr.ols(f"y ~ {terms}", data, weights=weights)
    assert exact.coefficient_digits(fit.params, truth) >= 11
    assert exact.digits(fit.bse, truth.bse) >= 11
    assert_allclose(fit.predict(data), data["y"] - residuals, rtol=0, atol=1e-10)


@pytest.mark.parametrize("kind", ["float", "ns"])
@pytest.mark.parametrize("terms", ["a + I(a^2)", "a * b", "a * C(g)"])
def test_every_entry_point_on_every_kernel(terms, kind, kernel):
    data, columns = timed(np.random.default_rng(0), kind, 900, 600)
    truth, residuals = solved(TERMS[terms](*columns), data["y"])
    formula, frame = f"y ~ {terms}", pd.DataFrame(data)
    batches = [frame[:100], frame[100:]]
    many = (
        pd.concat([frame] * 260).assign(k=np.arange(260).repeat(600)).sample(frac=1, random_state=0)
    )
    for params in (
        fr.ols(formula, batches).params,
        fr.ols_by(formula, many, by="k").params[7],
        fr.rolling_ols(formula, [frame[:50], *batches], 600).params[-1],
    ):
        assert exact.coefficient_digits(params, truth) >= 11
    d = fr.ols(formula, frame).diagnose(frame)
    assert_allclose(d.rows["resid"], residuals, rtol=0, atol=1e-11)
    assert d.breusch_pagan.df == len(truth.params) - 1
    assert np.isfinite(d.fit.importance()["vif"]).all()


@pytest.mark.parametrize("offset", [0, 30, 1.7e9])
def test_long_wide_data_with_computed_terms(offset, kernel):
    """Long enough for plain products, which may round terms only where that cannot matter."""
    rng = np.random.default_rng(1)
    X, s = rng.normal(size=(40_000, 12)), rng.integers(-(2**12), 2**12, 40_000) / 2**12 * 0.999
    t = offset + s * (900 if offset > 100 else 1)
    s = t - offset
    y = X.sum(axis=1) + (s / s.std()) ** 2 + rng.normal(size=40_000)
    data = {f"x{j}": x for j, x in enumerate(X.T)} | {"t": t, "y": y}
    truth = exact.solve(np.column_stack([X, s, s.astype(np.longdouble) ** 2]), y)
    one, three = (fr.ols("y ~ . + I(t^2)", data, threads=threads) for threads in (1, 3))
    assert_allclose(np.delete(one.params, [0, 13]), np.delete(truth.params, [0, 13]), rtol=1e-12)
    assert_array_equal(one.params, three.params)


def test_filip_from_its_one_column(kernel):
    table, certified = reference.table("nist/Filip.csv"), reference.load("nist/certified.json")
    y, x = table.values()
    fit = fr.ols("y ~ poly(x, 10, raw=TRUE)", {"x": x, "y": y})
    assert exact.digits(fit.params, np.array(certified["Filip"]["params"], float)) >= 11


@pytest.mark.parametrize("kind", ["float", "whole", "us"])
@pytest.mark.parametrize("span", [20, 3600, 86_400, 3e6, 3e7])
@pytest.mark.parametrize("degree", [3, 4])
def test_a_high_power_keeps_six_digits_or_is_refused(degree, span, kind):
    data, (a, _, _) = timed(np.random.default_rng(2), kind, span, 60)
    formula = f"y ~ poly(a, {degree}, raw=TRUE)"
    if span <= 3600 or (degree == 4 and span <= 86_400):
        by = partial(fr.ols_by, by="g")
        for call in fr.ols, fr.stepwise, fr.best_subsets, by, partial(fr.rolling_ols, window=50):
            with pytest.raises(fr.DataError, match=r"Centre.*I\(a - c\)"):
                call(formula, data)
        middle = 1.7e9 / (86_400 if kind == "us" else 1)
        formula, a = formula.replace("(a,", f"(a - {middle!r},"), a - Fraction(middle)
    truth, _ = solved([a**power for power in range(1, degree + 1)], data["y"])
    assert exact.coefficient_digits(fr.ols(formula, data).params, truth) >= 6


def right_or_centring(formula, data, ss_residual):
    """On every entry point that gives a residual."""
    rows, calls = len(data["y"]), {}
    calls["ols"] = lambda: fr.ols(formula, data).resid_sd
    calls["by"] = lambda: fr.ols_by(formula, data, by=np.zeros(rows)).resid_sd[0]
    calls["rolling"] = lambda: fr.rolling_ols(formula, data, rows).resid_sd[-1]
    for name, call in calls.items():
        try:
            found = call()
        except fr.DataError as error:
            assert "Centre" in str(error)
        else:
            assert_allclose(found**2, ss_residual, rtol=2e-6, err_msg=name)


@pytest.mark.parametrize("noise", [0.15, 1e-3, 1e-5])
@pytest.mark.parametrize("span", [60, 600, 1800, 3600, 21_600, 86_400, 3e6])
@pytest.mark.parametrize("powers", ["123", "321", "231", "312"])
def test_a_cubic_in_any_order_is_right_or_refused(powers, span, noise):
    rng = np.random.default_rng(7)
    seconds = rng.integers(0, span, 400)
    y = 30 * (seconds / span - 0.5) ** 3 + rng.normal(0, noise, 400)
    [left] = np.polyfit(seconds / span, y, 3, full=True)[1]
    formula = "y ~ " + " + ".join(f"I(t^{power})" for power in powers)
    right_or_centring(formula, {"t": 1.7e9 + seconds, "y": y}, left / 396)


@pytest.mark.parametrize("span", [60, 300, 900, 3600, 86_400])
@pytest.mark.parametrize("terms", ["g * poly(t, 2, raw=TRUE)", "g + g:t + g:I(t^2)"])
def test_a_curve_for_each_short_session_is_right_or_refused(terms, span):
    rng = np.random.default_rng(8)
    session, seconds = np.arange(400) % 4, rng.integers(0, span, 400)
    y = 12 * (seconds / span - 0.5) ** 2 + rng.normal(0, 0.15, 400)
    left = sum(np.polyfit(seconds[j::4] / span, y[j::4], 2, full=True)[1][0] for j in range(4))
    data = {"g": np.array(list("abcd"))[session], "t": 1.7e9 + 2.6e6 * session + seconds, "y": y}
    right_or_centring(f"y ~ {terms}", data, left / 388)


@pytest.mark.parametrize(
    ("years", "kept"), [([2020], 0), ([2020, 2021], 1), ([2019, 2020, 2021], 2)]
)
def test_powers_of_a_few_values_are_redundant_and_not_refused(years, kept):
    data = {"year": years * 12, "y": np.sin(np.arange(12 * len(years)))}
    with pytest.warns(fr.FitWarning, match="Redundant"):
        assert fr.ols("y ~ poly(year, 6, raw=TRUE)", data).df_model == kept


def test_a_group_that_needs_centring_stops_no_other():
    share = np.random.default_rng(5).random(60)
    group = np.arange(60) % 2
    data = {"t": 1.7e9 + share * np.where(group, 3e7, 60), "y": np.sin(9 * share)}
    fits = fr.ols_by("y ~ poly(t, 3, raw=TRUE)", data, by=group)
    assert fits.status.tolist() == ["needs centring", "ok"]
    assert np.isnan(fits.params[0]).all()


def test_logarithms_and_roots_are_good_to_the_last_place(kernel):
    rng = np.random.default_rng(6)
    x = np.r_[
        np.exp(rng.uniform(-744, 709, 700)),
        1 + rng.normal(size=700) / 10.0 ** rng.integers(1, 16, 700),
        1,
    ]
    for name in "log", "sqrt":
        data = {"x": x, "z": np.arange(len(x))}
        [chunk] = fr.ols(f"{name}(x) ~ z", data).diagnose(data).chunks()
        with mpmath.workdps(40):
            truth = np.array([getattr(mpmath, name)(each) for each in x], float)
        assert (np.abs(chunk.observed - truth) <= np.spacing(np.abs(truth))).all()


@pytest.mark.parametrize("units", [("s", "s"), ("ns", "ns"), ("s", "ns")])
def test_a_difference_of_times_is_exact(units):
    rng = np.random.default_rng(3)
    start = np.datetime64("2024-01-01", "s") + rng.integers(0, 30_000_000, 500)
    length = rng.integers(0, 3, 500)
    data = {
        "start": start.astype(f"M8[{units[0]}]"),
        "end": (start + length).astype(f"M8[{units[1]}]"),
    }
    data |= {"y": np.sqrt(length / 86_400), "later": data["end"] + np.timedelta64(1, "h")}
    with pytest.warns(fr.FitWarning, match="Redundant"):
        assert fr.ols("y ~ start + end + I(end - start)", data).aliased == ["I(end - start)"]
    with pytest.warns(fr.FitWarning, match="Redundant"):
        assert fr.ols("y ~ I(later - end)", data).aliased == ["I(later - end)"]
    with pytest.warns(fr.FitWarning, match="perfect"):
        assert fr.ols("y ~ sqrt(end - start)", data).params == pytest.approx([0, 1], abs=1e-15)
    with pytest.raises(fr.DataError, match="logarithm"):
        fr.ols("y ~ log(end - start)", data)


@pytest.mark.parametrize("size", [1e-140, 1e150])
def test_terms_near_the_ends_of_the_range(size, kernel):
    x, y = np.random.default_rng(4).uniform(1, 1.1, (2, 300))
    found = fr.ols("y ~ I(x^2) + I(1e150 * x / 1e150)", {"x": x * size, "y": y})
    assert_allclose(found.tvalues, fr.ols("y ~ I(x^2) + x", {"x": x, "y": y}).tvalues, rtol=1e-10)
