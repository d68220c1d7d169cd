"""Enough rows for the passes to cut them into parts, which threads then share."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from statsmodels.formula.api import ols

import fastreg as fr

ROWS = 150_000


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {name: np.convolve(rng.normal(size=ROWS), [1, 1], "same") for name in "xy"}
    )
    frame = frame.assign(g=rng.choice(list("abc"), ROWS), id=rng.integers(0, 40, ROWS) * 1.5)
    # Gaps that a window must reach across, one of them longer than a part.
    frame.loc[(frame.index > 15_000) & (frame.index < 60_000) & (frame.index != 30_000), "y"] = None
    frame.loc[rng.random(ROWS) < 0.05, "x"] = None
    return frame


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x * g"])
@pytest.mark.parametrize("maxlags", [None, 0, 20])
def test_clustered_and_serial_errors(frame, formula, maxlags):
    complete = frame.dropna()
    if maxlags is None:
        ours = {"cov_type": "cluster", "cluster": "id"}
        theirs = {"groups": pd.factorize(complete.id)[0]}
    else:
        ours = {"cov_type": "HAC", "maxlags": maxlags}
        theirs = {"maxlags": maxlags, "use_correction": False}
    truth = ols(formula, complete).fit(cov_type=ours["cov_type"], cov_kwds=theirs).bse
    one, three = (fr.ols(formula, frame, threads=threads, **ours) for threads in (1, 3))
    assert_array_equal(one.cov_params(), three.cov_params())
    in_batches = fr.ols(formula, [frame[:7], frame[7:15_100], frame[15_100:]], **ours)
    for fit in (one, in_batches):
        assert_allclose(fit.bse, truth[list(fit.names)], rtol=1e-10)


def test_the_most_influential_rows(frame):
    truth = ols("y ~ x", frame).fit().get_influence().cooks_distance[0]
    order = np.argsort(-truth)[:100]
    top = fr.ols("y ~ x", frame).diagnose(frame).influential(100)
    assert_array_equal(top["row"], frame.dropna().index[order])
    assert_allclose(top["cooks_distance"], truth[order], rtol=1e-10)


def test_rows_pickle_before_their_columns_are_used(frame):
    rows = fr.ols("y ~ x", frame).diagnose(frame).rows
    assert np.nansum(pickle.loads(pickle.dumps(rows))["leverage"]) == pytest.approx(2)


def test_the_outlier_test(frame):
    few = frame[:60].dropna().assign(y=lambda rows: rows.y + 5 * (rows.index == rows.index[9]))
    truth = ols("y ~ x", few).fit().outlier_test().iloc[9]
    found = fr.ols("y ~ x", few).diagnose(few).outlier_test
    assert_allclose(found[:2], truth[["student_resid", "bonf(p)"]], rtol=1e-10)
