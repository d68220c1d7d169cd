"""Grouped fits, rolling fits and a long stream."""

import numpy as np
import polars as pl
import polars_ds
import polars_ols
import pytest

import fastreg as fr
import peers
from workloads import SHRINK, regression

LIBRARIES = ["fastreg", "polars-ds", "polars-ols"]
COEFFICIENTS = {"add_intercept": True, "mode": "coefficients"}


@pytest.mark.parametrize("who", LIBRARIES)
def test_groups(measure, who):
    X, y = regression(5_000_000, 3)
    groups = np.random.default_rng(1).permutation(len(y)) % (count := len(y) // 100)
    frame, names = peers.polars_frame(X, y)
    grouped = frame.with_columns(g=groups).group_by("g")
    cholesky = polars_ols.OLSKwargs(solve_method="chol")
    calls = {
        "fastreg": lambda: fr.ols_by(X, y, by=groups).bse,
        "polars-ds": lambda: grouped.agg(
            polars_ds.lin_reg(*names, target="y", add_bias=True, solver="cholesky")
        ),
        "polars-ols": lambda: grouped.agg(
            polars_ols.compute_least_squares("y", *names, **COEFFICIENTS, ols_kwargs=cholesky)
        ),
    }
    work = "5M × 3 in 50,000 groups"
    assert len(measure(work, who, calls[who], rows=len(y), seconds=2)) == count


@pytest.mark.parametrize("who", LIBRARIES)
def test_rolling(measure, who):
    X, y = regression(1_000_000, 3)
    frame, names = peers.polars_frame(X, y)
    calls = {
        "fastreg": lambda: fr.rolling_ols(X, y, window=250).bse,
        "polars-ds": lambda: frame.select(
            polars_ds.rolling_lin_reg(*names, target="y", add_bias=True, window_size=250)
        ),
        "polars-ols": lambda: frame.select(
            pl.col("y").least_squares.rolling_ols(*names, window_size=250, **COEFFICIENTS)
        ),
    }
    work = "1M × 3, window of 250"
    assert len(measure(work, who, calls[who], rows=len(y), seconds=2)) == len(y)


def test_a_billion_rows(measure):
    """The time includes generating them."""
    truth, batch, rows = np.array([1, 2, -1, 0.5]), 250_000, 10**9 // SHRINK // 250_000 * 250_000

    def stream():
        rng, acc = np.random.default_rng(0), fr.Accumulator()
        for _ in range(rows // batch):
            X = rng.random((3, batch)).T
            acc.update(X, truth[0] - 0.5 + X @ truth[1:] + rng.random(batch))
        return acc.fit()

    fit = measure("a billion rows × 3, streamed", "fastreg", stream, rows=rows)
    measure.note(largest_error=float(np.abs(fit.params - truth).max()))
    assert fit.nobs == rows
    assert (np.abs(fit.params - truth) < 4 * fit.bse).all()
