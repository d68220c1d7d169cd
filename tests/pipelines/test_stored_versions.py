"""The files in tests/stored were written once, and must load for good."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fastreg as fr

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
