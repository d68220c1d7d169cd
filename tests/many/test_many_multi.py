import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from alike import AWKWARD, assert_same, awkward, quiet_ols
from numpy.testing import assert_allclose

import exact
import fastreg as fr
from kinds import HARD


@pytest.mark.parametrize("kind", AWKWARD)
def test_each_response_equals_its_own_ols(kernel, kind):
    rng = np.random.default_rng(1)
    X, y, options = awkward(kind, rng, 400)
    noise = rng.normal(size=400)
    gappy = np.where(rng.random(400) < 0.2, np.nan, noise)
    Y = {"y": y, "noise": noise, "gappy": gappy, "twin": -gappy, "x1": np.full(400, 0.1)}
    Y |= {"offset": 1e12 + noise, "few": np.where(np.arange(400) < 397, np.nan, noise)}
    fits = fr.ols_multi(X, Y, **options)
    assert fits.keys.tolist() == list(Y)
    for row, (name, column) in enumerate(Y.items()):
        assert_same(fits, row, quiet_ols(X, column, **options))
        assert_same(fits, row, fits[name])


@pytest.mark.parametrize("kind", HARD)
def test_digits_against_exact_arithmetic(kernel, kind):
    X, y = kind(np.random.default_rng(2), 500)
    fits, truth = fr.ols_multi(X, np.column_stack([y[::-1], y, y])), exact.solve(X, y)
    assert exact.coefficient_digits(fits.params[2], truth) > 10
    assert exact.digits(fits.bse[2], truth.bse) > 10


def test_more_responses_than_a_model_has_columns():
    rng = np.random.default_rng(3)
    X, Y = rng.normal(size=(30, 2)), rng.normal(size=(30, 9000))
    Y[:, 17] = np.nan
    fits = fr.ols_multi(X, Y, intercept=False)
    assert_allclose(fits.params, (np.linalg.pinv(X) @ Y).T, atol=1e-14)
    assert (fits.status[17], fits.keys[-1]) == ("too few rows", "y9000")


def test_frames_keep_their_names():
    data = pd.DataFrame(np.random.default_rng(4).random((50, 5)), columns=list("abwuv"))
    table = pa.concat_tables([pa.table(part[["a", "b", "w"]]) for part in (data[:20], data[20:])])
    fits = fr.ols_multi(table.select(["a", "b", "w"]), data[["u", "v"]], weights="w")
    fit = pickle.loads(pickle.dumps(fits))["v"]
    assert fit.formula == "v ~ a + b"
    assert_same(fits, 1, fr.ols("v ~ a + b", data, weights="w"))
    assert fr.ols_multi(data.a, data.u).keys.tolist() == ["u"]


@pytest.mark.parametrize(
    ("Y", "message"),
    [
        ({"a": [1, 2, 4], "b": [1, np.inf, 2]}, "'b' has an infinite value in row 1"),
        ({"a": ["u", "v", "w"]}, "must be numeric"),
        (np.ones((2, 2)), "has 2"),
        (np.ones((3, 0)), "at least one column"),
        (np.ones((3, 1, 1)), "1 or 2 dimensions"),
        (np.full((3, 2), np.nan), "no rows to use"),
    ],
)
def test_refusals(Y, message):
    with pytest.raises(fr.DataError, match=message):
        fr.ols_multi([1, 2, 3], Y)


def test_predictors_that_are_empty_or_absent():
    Y = {"a": [1.0, 2, 6], "b": [2.0, 2, 5]}
    assert_allclose(fr.ols_multi({}, Y).params, [[3], [3]])
    with pytest.raises(fr.DataError, match="empty throughout: 'x'"):
        fr.ols_multi({"x": [np.nan] * 3}, Y)


def test_a_predictor_that_starts_late_in_a_long_frame():
    import pyarrow as pa

    x = np.arange(200_000.0) % 7
    late = pa.chunked_array([pa.nulls(200_000, pa.float64()), pa.array(x)])
    fits = fr.ols_multi(pa.table({"x": late}), np.tile(1 + 2 * x + (x == 3), 2))
    assert_allclose(fits.params[0], np.polyfit(x, 1 + 2 * x + (x == 3), 1)[::-1])


def test_robust_errors_of_a_response_that_lacks_the_base_level():
    data = {"f": list("ppqqrr"), "a": [np.nan, np.nan, 1, 3, 4, 8], "b": [1, 2, 4, 3, 7, 5]}
    fits = fr.ols_multi("a + b ~ f", data, cov_type="HC0")
    assert_allclose([fits["a"].params, fits["a"].bse], [[2, 4], np.sqrt([0.5, 2.5])])
