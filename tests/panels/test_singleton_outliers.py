"""Whatever a singleton holds, the fit is that of the other rows."""

import numpy as np
import pandas as pd
import pytest
from panel import batches, sample, with_dummies

import fastreg as fr

CLEAN = sample(200, 20, 6)
FORMULA = "y ~ a + b | worker + firm"


def with_singleton(**values):
    """And with a row that lacks its response."""
    extra = [CLEAN[:1].assign(worker=999, **values), CLEAN[:1].assign(y=np.nan)]
    return pd.concat([CLEAN, *extra], ignore_index=True)


@pytest.mark.parametrize("size", [None, 70])
@pytest.mark.parametrize("value", [1e9, 1e15, 9.97e36, 8.9e307])
@pytest.mark.parametrize("column", ["y", "a", "w"])
def test_a_huge_value_changes_nothing(column, value, size):
    data = with_singleton(**{column: value})
    source = batches(data, size) if size else data
    fit = fr.ols(FORMULA, source, weights="w", cov_type="HC1")
    expected = with_dummies(CLEAN, ["a", "b"], ["worker", "firm"], "w", cov_type="HC1")
    np.testing.assert_allclose(fit.params, expected.params[:2], rtol=1e-11)
    np.testing.assert_allclose(fit.bse, expected.bse[:2], rtol=1e-10)
    assert (fit.nobs, fit.nobs_singletons, fit.nobs_dropped) == (200, 1, 1)
    predicted = fit.predict(data)
    np.testing.assert_allclose(predicted[:200], expected.fittedvalues, atol=1e-9)
    assert np.isnan(predicted[200])


@pytest.mark.parametrize("formula", ["y ~ z:g | worker", "y ~ a | worker + firm | price ~ z + q"])
def test_in_any_part_of_a_formula(formula):
    fit = fr.ols(formula, with_singleton(z=1e30).dropna(), missing="raise")
    np.testing.assert_allclose(fit.params, fr.ols(formula, CLEAN).params, rtol=1e-12)


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: fr.ols(FORMULA, iter([data])),
        lambda data: fr.ols(FORMULA, data, singletons="keep"),
        lambda data: fr.Accumulator(FORMULA).update(data).fit(),
    ],
)
def test_sums_that_cannot_be_taken_again_are_refused(fit):
    with pytest.raises(fr.DataError, match="value of a so far from the other rows"):
        fit(with_singleton(a=1e20))
    expected = with_dummies(CLEAN, ["a", "b"], ["worker", "firm"]).params[:2]
    np.testing.assert_allclose(fit(with_singleton(a=1e9)).params, expected, rtol=1e-11)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("b", [1.0, 1e30])
@pytest.mark.parametrize("level", ["base", "unique"])
def test_a_level_that_only_a_singleton_has(level, b):
    data = with_singleton(g=level, b=b)
    formula = "y ~ b + g + a:g | worker + firm"
    fit = fr.ols(formula, data if b > 1 else iter([data]))
    assert len(fit.aliased) == 2
    expected = fr.ols("y ~ b + g + a:g + C(worker) + C(firm)", CLEAN)
    assert fit.df_resid == expected.df_resid
    np.testing.assert_allclose(fit.predict(data)[:200], expected.predict(CLEAN), atol=1e-9)


def test_selection_reads_again_too():
    found = fr.stepwise(FORMULA, with_singleton(a=1e20)).fit
    np.testing.assert_allclose(found.params, fr.stepwise(FORMULA, CLEAN).fit.params, rtol=1e-12)
