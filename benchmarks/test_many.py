"""Grouped fits, rolling fits and a long stream."""

from functools import lru_cache

import numpy as np
import polars as pl
import pytest

import fastreg as fr
import peers
from workloads import SHRINK, regression, shrunk

polars_ds = pytest.importorskip("polars_ds", reason="it is a peer here")
polars_ols = pytest.importorskip("polars_ols", reason="it is a peer here")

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


@lru_cache(maxsize=2)
def panel(groups=5000):
    """Each group has a row on every business day, and the days follow each other."""
    X, y = regression(3_000_000, 3)
    rng, rows = np.random.default_rng(1), np.arange(len(y))
    groups = max(groups * shrunk(3_000_000) // 3_000_000, 2)
    return peers.polars_frame(X, y)[0].with_columns(
        g=rows % groups,
        t=np.busday_offset("2020-01-01", rows // groups),
        rare=(rng.random(len(y)) < 0.002) * 1.0,
        f=pl.Series(rng.choice(4, len(y), p=[0.03, 0.6, 0.35, 0.02]))
        .cast(str)
        .cast(pl.Categorical),
    )


MODEL, PREDICTORS = "y ~ x1 + x2 + x3", ["x1", "x2", "x3"]


def windows(frame, formula=MODEL, **options):
    return lambda: np.nanmedian(fr.rolling_ols(formula, frame, by="g", **options).bse[::997, 1])


def test_panel_windows(race):
    frame, y = panel(), pl.col("y").least_squares
    theirs = y.rolling_ols(*PREDICTORS, window_size=60, **COEFFICIENTS).over("g")
    calls = {
        ("fastreg", ""): lambda: fr.rolling_ols(MODEL, frame, 60, by="g").params[-1].copy(),
        ("polars-ols", ""): lambda: frame.select(theirs).item(-1, 0),
    }
    ours, found = race("3M × 3 in 5,000 groups, windows of 60", calls, rows=len(frame)).values()
    assert np.allclose(ours, [found[name] for name in ("const", *PREDICTORS)])


def test_panel_residuals(race):
    frame, y = panel(), pl.col("y").least_squares
    theirs = y.ols(*PREDICTORS, add_intercept=True, mode="residuals", solve_method="chol").over("g")
    calls = {
        ("fastreg", ""): lambda: fr.ols_by(MODEL, frame, by="g").augment(frame)["resid"],
        ("polars-ols", ""): lambda: frame.select(theirs).to_series(),
    }
    ours, found = race("3M × 3 in 5,000 groups, residuals", calls, rows=len(frame)).values()
    assert np.allclose(ours, found)


def test_panel_costs(race):
    frame = panel()
    calls = {
        ("baseline", ""): windows(frame, window=60, on="t"),
        ("fastreg", "a window of 84 days"): windows(frame, window="84d", on="t"),
        ("fastreg", "a half-life of 60 rows"): windows(frame, halflife=60, on="t"),
        ("fastreg", "a half-life of 30 days"): windows(frame, halflife="30d", on="t"),
        ("fastreg", "a rare dummy"): windows(frame, f"{MODEL} + rare", window=60, on="t"),
        ("fastreg", "a factor of 4 levels"): windows(frame, f"{MODEL} + f", window=60, on="t"),
        ("fastreg", "ten times the groups"): windows(
            panel(50_000), window=60, on="t", expanding=True
        ),
        ("fastreg", "ten times the window"): windows(frame, window=600, on="t", expanding=True),
    }
    found = race("kinds of window", calls, rows=len(frame), seconds=10)
    assert all(0.03 < error < 0.3 for error in found.values())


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
