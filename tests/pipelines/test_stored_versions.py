"""The files in tests/stored were written once, and must load for good."""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fastreg as fr
from fastreg._api.stored import dumps
from fastreg._storage import loads
from fastreg._stored import container

TESTS = Path(__file__).parents[1]
FORMULA = "body_mass_g ~ flipper_length_mm + species * sex"
PENGUINS = pd.read_csv(TESTS.parent / "examples" / "penguins.csv")


def stored(name):
    return fr.load(TESTS / "stored" / f"{name}-v1.fastreg")


def assert_agrees_with_statsmodels(fit, cov_type="nonrobust"):
    expected = smf.ols(FORMULA, PENGUINS).fit(cov_type=cov_type, use_t=True)
    assert (fit.nobs, fit.nobs_dropped, fit.cov_type) == (333, 11, cov_type)
    covariance = expected.cov_params().loc[fit.names, fit.names]
    rows = PENGUINS.dropna()
    for found, wanted in [
        (fit.params, expected.params[fit.names]),
        (fit.bse, expected.bse[fit.names]),
        (fit.cov_params(), covariance),
        (fit.ss_residual, expected.ssr),
        (fit.predict_interval(rows)["mean_se"], expected.get_prediction(rows).se_mean),
    ]:
        np.testing.assert_allclose(found, wanted, rtol=1e-9)


@pytest.mark.parametrize(("name", "cov_type"), [("fit", "nonrobust"), ("robust-fit", "HC3")])
def test_a_version_1_fit(name, cov_type, kernel):
    assert_agrees_with_statsmodels(stored(name), cov_type)


@pytest.mark.parametrize(("name", "rows_held"), [("accumulator", 200), ("empty-accumulator", 0)])
def test_a_version_1_accumulator(name, rows_held, kernel):
    assert_agrees_with_statsmodels(stored(name).update(PENGUINS[rows_held:]).fit())


def as_version_1(model, **kinds):
    """For data that has only the types which version 1 took it for."""
    sections = container.unpack(dumps(model), "")
    description = json.loads(sections.description)
    for field in "coding", "order":
        description["details"].pop(field, None)
    description["totals"]["design"]["kinds"] |= kinds
    text = json.dumps(description).encode()
    return loads(container.pack(sections._replace(description=text, version=1)))


WIDENED = np.float32([0.1, 0.2]).tolist()
HOURS = pd.to_timedelta([1, 26], "h")
SPELLINGS = {
    "float32": (WIDENED, np.float32([0.1, 0.2])),
    "float64": (WIDENED, WIDENED),
    "pandas durations": (["0 days 01:00:00", "1 days 02:00:00"], HOURS),
    "Arrow durations": (["1:00:00", "1 day, 2:00:00"], HOURS),
    "text": (["1:00:00", "2:00:00"],) * 2,
    "dates": (["2024-01-01", "2024-01-02"], pd.to_datetime(["2024-01-01", "2024-01-02"])),
}


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ C(g)"])
@pytest.mark.parametrize("kind", SPELLINGS)
def test_version_1_categories_take_more_rows_of_their_kind(kind, formula):
    then, now = (
        pd.DataFrame({"g": pd.Categorical.from_codes([0, 1, 0, 1], levels), "y": [1, 5, 3, 9]})
        for levels in SPELLINGS[kind]
    )
    old, new = as_version_1(fr.accumulate(formula, then)), fr.accumulate(formula, now)
    for total in old + new, new + old, old.copy().update(now[:1]).update(now[1:]):
        fit = loads(dumps(total)).update(now).fit()
        assert (fit.nobs, fit.names) == (12, new.fit().names)
        np.testing.assert_allclose(fit.params, [2, 5])


@pytest.mark.parametrize("formula", ["y ~ 0 + f", "y ~ f + f:x", "y ~ f:k"])
def test_version_1_booleans_stay_numbers_beside_new_booleans(formula):
    x, y, z = np.random.default_rng(0).normal(size=(3, 40))
    flags = pd.DataFrame({"x": x, "y": y, "f": z > 0, "k": list("ab") * 20})
    numbers = flags.astype({"f": float})
    old, wanted = (
        as_version_1(fr.accumulate(formula, numbers[:20])),
        smf.ols(formula, numbers).fit(),
    )
    new = fr.accumulate(formula, flags[20:])
    for total in old + new, new + old, old.copy().update(flags[20:]):
        np.testing.assert_allclose(total.fit().predict(flags), wanted.fittedvalues, atol=1e-12)


def test_a_version_1_fit_takes_its_cubes_from_the_c_library():
    t = 1.7e9 + np.arange(0, 259_200, 97)
    data = {"t": t, "y": 30 * np.linspace(-0.5, 0.5, len(t)) ** 3 + np.sin(t) / 5}
    exact = fr.ols("y ~ poly(t, 3, raw=TRUE)", data)
    errors = [[float(Fraction(math.pow(x, 3)) - Fraction(x) ** 3) for x in t]]
    errors.append([float(Fraction(x * x) - Fraction(x) ** 2) for x in t])
    wanted = exact.predict(data) + exact.params[[3, 2]] @ errors
    np.testing.assert_allclose(as_version_1(exact).predict(data), wanted, atol=1e-8)


@pytest.mark.parametrize("formula", ["y ~ g", "y ~ C(g)"])
@pytest.mark.parametrize("kind", ["text", "dates", "pandas durations"])
def test_version_1_text_that_looks_like_times_takes_a_file_of_it(kind, formula, tmp_path):
    data = pd.DataFrame({"g": SPELLINGS[kind][0] * 2, "y": [1, 5, 3, 9]})
    data.to_csv(tmp_path / "more.csv", index=False)
    fit = as_version_1(fr.accumulate(formula, data)).update(tmp_path / "more.csv").fit()
    np.testing.assert_allclose([fit.nobs, *fit.params], [8, 2, 5])


def test_version_1_levels_of_long_durations_take_more_rows():
    ticks, y = np.array([10**16 + 7777, 123456789012345678] * 2), [1, 5, 3, 9]
    old = as_version_1(fr.accumulate("y ~ 0 + C(g)", {"g": ticks / 86_400e9, "y": y}), g="dates")
    fit = old.update({"g": ticks.view("m8[ns]"), "y": y}).fit()
    np.testing.assert_allclose(np.sort(fit.params), [2, 7])
