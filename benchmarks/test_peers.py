"""One fit: fastreg, the peers and the machine's limits, on the same data."""

from functools import cache, partial
from timeit import timeit

import numpy as np
import pandas as pd
import pytest

import fastreg as fr
import limits
import peers
import truth
from workloads import FACTOR_LEVELS, columns, regression

WORKS = {
    "20M × 1": (20_000_000, 1, "normal"),
    "10M × 10": (10_000_000, 10, "normal"),
    "10M × 10, one timestamp": (10_000_000, 10, "timestamps"),
    "10M × 10 correlated, and a factor": (10_000_000, 10, "factor"),
    "2M × 50": (2_000_000, 50, "normal"),
    "2M × 50, two columns 1e-6 apart": (2_000_000, 50, "collinear"),
    "500k × 200": (500_000, 200, "normal"),
}
PEERS = peers.ANY_WIDTH | peers.ONE_PREDICTOR
CLOSE_RACE = "fastreg", "NumPy"
RACES = [
    pytest.param(
        work,
        entry,
        id=f"{rows}x{width}-{kind}-{'-'.join(entry)}",
        marks=[pytest.mark.quick] * (entry == CLOSE_RACE),
    )
    for work, (rows, width, kind) in WORKS.items()
    for entry in (CLOSE_RACE, *PEERS)
    if width == 1 or entry not in peers.ONE_PREDICTOR
]


@cache
def exact(work):
    return truth.solve(*regression(*WORKS[work]))


def our_calls(X, y, width):
    """Where the peers get a factor's indicators after the `width` numbers, fastreg gets labels."""
    if X.shape[1] == width:
        layouts = {"column-major": X, "row-major": np.ascontiguousarray(X)}
        return {("fastreg", way): peers.fastreg(each, y) for way, each in layouts.items()}
    codes = (X[:, width:] @ np.arange(1, FACTOR_LEVELS)).astype(int)
    frame = pd.DataFrame(columns(X[:, :width], y) | {"g": pd.Categorical(codes)}, copy=False)
    return {("fastreg", "formula"): peers.fastreg("y ~ .", frame)}


def or_skip(who, call):
    try:
        return call()
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Rust's panics are no Exception
        pytest.skip(f"{who} gives no answer: {type(error).__name__}")


@pytest.mark.parametrize(("work", "entry"), RACES)
def test_fit(race, work, entry):
    """fastreg takes turns with its closest rival and the limits, so all meet the same load."""
    (X, y), width = regression(*WORKS[work]), WORKS[work][1]
    if entry == CLOSE_RACE:
        calls = (
            our_calls(X, y, width) | peers.normal_equations(X, y) | limits.of_fit(X[:, :width], y)
        )
    else:
        if entry[0] == "scikit-learn-intelex":
            pytest.importorskip("sklearnex")
        calls = {entry: partial(or_skip, entry[0], PEERS[entry](X, y))}
    seconds = 6 if entry == CLOSE_RACE else 0.5
    results = race(work, calls, rows=len(y), size=(width + 1) * y.nbytes, seconds=seconds)
    for (who, way), params in results.items():
        if who != "limit" and not race.is_quick:
            race.entries[who, way]["digits"] = truth.digits(params, exact(work))
    ours = (each for (who, _), each in race.entries.items() if who == "fastreg")
    assert race.is_quick or all(each["digits"] >= 12 for each in ours)


@pytest.mark.quick
@pytest.mark.parametrize("results", ["standard errors", "p-values too"])
def test_small_fit(race, results):
    X, y = regression(100, 3)
    calls = {
        ("fastreg", ""): peers.fastreg(X, y)
        if results == "p-values too"
        else lambda: ((fit := fr.ols(X, y)).bse, fit.params)[1],
        ("numpy.linalg.lstsq", ""): peers.lstsq(X, y),
        (peers.NORMAL_EQUATIONS, ""): peers.numpy_one_product(X, y, "F"),
    }
    assert all(truth.digits(call(), truth.solve(X, y)) >= 12 for call in calls.values())
    often = {key: partial(timeit, call, number=1000) for key, call in calls.items()}
    race(f"100 × 3, {results}", often, seconds=2, repeats=1000)
