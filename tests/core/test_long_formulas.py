"""Factors and computed terms, on data long enough for each of the quicker ways to sum them."""

import numpy as np
import pandas as pd
import pytest

import exact
import fastreg as fr

ROWS = 70_001
NUMBERS = [f"x{j}" for j in range(16)]
WIDE = " + ".join(NUMBERS)
FORMULAS = {
    "a few numbers and a factor": "y ~ x0 + x1 + g",
    "a product and two factors": "y ~ x0 * x1 + g + h",
    "slopes by level": "y ~ (x0 + x1 + x2) * g",
    "slopes by level alone": "y ~ 0 + g + g:x0 + h:x1",
    "crossed factors": "y ~ x0 * g * h",
    "powers by level": "y ~ h * poly(x0, 2, raw=TRUE)",
    "many numbers and a factor": f"y ~ {WIDE} + h",
    "many numbers and two factors": f"y ~ 0 + {WIDE} + g + h",
    "powers": "y ~ poly(x0, 3, raw=TRUE) + x1",
    "products": "y ~ (x0 + x1 + x2 + x3)^2",
}


def as_drawn(data):
    return data


def sorted_by_level(data):
    return data.sort_values(["g", "h", "x0"], ignore_index=True)


def level_that_comes_late(data):
    data.loc[data["g"] == "e", "g"] = "a"
    data.loc[ROWS - 30 :, "g"] = "e"
    return data


def level_that_never_comes(data):
    data.loc[data["g"] == "c", "g"] = "a"
    return data


def outlier(data):
    data.loc[ROWS // 2 + 1, ["x0", "x1"]] = 2.0**12
    return data


def constant_until_late(data):
    data.loc[: ROWS - 400, "x1"] = 0.75
    return data


def offset_and_trend(data):
    return data.assign(x0=data["x0"] + 4096, x1=data["x1"] + data.index // 64, y=data["y"] + 1e6)


def gaps(data):
    for name, step in [("g", 701), ("h", 9001), ("x0", 5003), ("y", 11_003)]:
        data.loc[5::step, name] = np.nan
    return data


ORDERS = [
    as_drawn,
    sorted_by_level,
    level_that_comes_late,
    level_that_never_comes,
    outlier,
    constant_until_late,
    offset_and_trend,
    gaps,
]


def table(order=as_drawn):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(1 + rng.random((ROWS, len(NUMBERS))), columns=NUMBERS)
    g, h = rng.integers(0, 5, ROWS), rng.integers(0, 3, ROWS)
    data["g"] = pd.Categorical.from_codes(g, list("abcde"))
    data["h"] = pd.Categorical.from_codes(h, list("uvw"))
    data["y"] = data[NUMBERS].sum(axis=1) + 50 * g - h * data["x0"] + rng.normal(size=ROWS)
    return order(data)


def column_named(name, data):
    """A coefficient's column, which is exact for `short` data."""
    column = np.ones(len(data))
    for part in name.split(":"):
        variable, _, level = part.rstrip("]").partition("[")
        if variable.startswith("poly"):
            column = column * data["x0"].to_numpy() ** int(level)
        elif level:
            column = column * (data[variable] == level.removeprefix("T.")).to_numpy()
        elif variable != "Intercept":
            column = column * data[variable].to_numpy()
    return column


def short(data):
    """With so few digits that float64 holds every term."""
    return data.assign(**{name: np.rint(data[name] * 16) / 16 for name in NUMBERS[:4]})


def in_short_batches(formula, data, **options):
    """Each is too short for anything but the general path."""
    batches = [data[start : start + 10_000] for start in range(0, len(data), 10_000)]
    return fr.ols(formula, batches, **options)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_against_exact_arithmetic(formula, order):
    data = short(table(order))
    fit = fr.ols(formula, data)
    used = data.dropna(subset=[name for name in data if name in formula])
    X = np.column_stack([column_named(name, used) for name in fit.names])
    truth = exact.solve(X, used["y"], intercept=False)
    assert (fit.nobs, fit.nobs_dropped) == (len(used), ROWS - len(used))
    assert exact.coefficient_digits(np.asarray(fit.params), truth) >= 12
    assert exact.digits(np.asarray(fit.bse), truth.bse) >= 12


@pytest.mark.parametrize("order", [as_drawn, offset_and_trend, gaps])
@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_against_the_general_path_with_low_parts_and_weights(kernel, formula, order):
    data = table(order).assign(w=np.arange(ROWS) % 7 / 3)
    for options in ({}, {"weights": "w"}):
        fit, general = fr.ols(formula, data, **options), in_short_batches(formula, data, **options)
        assert (fit.names, fit.nobs) == (general.names, general.nobs)
        assert exact.coefficient_digits(fit.params, general) >= 12
        np.testing.assert_allclose([*fit.bse, fit.llf], [*general.bse, general.llf], rtol=1e-12)


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_the_same_bits_for_any_thread_count(formula):
    data = pd.concat([table(gaps), table(outlier), table(sorted_by_level)], ignore_index=True)
    fits = [fr.ols(formula, data, threads=threads) for threads in (1, 2, 5)]
    assert len({np.r_[fit.params, fit.bse].tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_the_first_bad_value_is_named(formula):
    data = table()
    data.loc[50_000:, "y"] = np.inf
    data.loc[49_999, "x0"] = -np.inf
    with pytest.raises(fr.DataError, match=r"x0.*row 49999\b"):
        fr.ols(formula, data)
    data.loc[40_000, "y"] = np.nan
    with pytest.raises(fr.DataError, match=r"\by\b.* row 40000\b"):
        fr.ols(formula, data, missing="raise")


@pytest.mark.parametrize("numbers", ["x0", WIDE])
def test_what_the_levels_explain_is_redundant(kernel, numbers):
    data = table()
    data["by_level"] = 0.1 * data["h"].cat.codes ** 2
    data["coarse"] = data["h"].map({"u": "low", "v": "low", "w": "high"})
    for extra in ("by_level", "coarse"):
        formula = f"y ~ {numbers} + h + {extra}"
        with pytest.warns(fr.FitWarning):
            fit, general = fr.ols(formula, data), in_short_batches(formula, data)
        assert len(fit.aliased) == 1
        assert fit.aliased == general.aliased
        np.testing.assert_allclose(fit.params, general.params, rtol=1e-12)
