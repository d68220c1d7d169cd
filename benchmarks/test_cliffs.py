"""What awkward input, other shapes and the import cost."""

import subprocess
import sys
from functools import partial
from timeit import timeit

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import limits
import peers
from workloads import columns, regression


def with_missing(X, y):
    rng, X = np.random.default_rng(1), X.copy(order="F")
    rows = rng.choice(len(y), len(y) // 100, replace=False)
    X[rows, rng.integers(0, X.shape[1], len(rows))] = np.nan
    return X, y, {}


def strided(X, y):
    """Ten columns of a row-major table of twelve."""
    table = np.empty((len(y), 12))
    table[:, 1:11] = X
    return table[:, 1:11], y, {}


def every_other_row(X, y):
    """This has twice the bytes to read."""
    return np.asfortranarray(X.repeat(2, axis=0))[::2], y, {}


def as_frame(kind):
    return lambda X, y: ("y ~ .", kind(columns(X, y)), {})


VARIANTS = {
    "row-major": lambda X, y: (np.ascontiguousarray(X), y, {}),
    "weights": lambda X, y: (X, y, {"weights": np.random.default_rng(1).uniform(0.5, 2, len(y))}),
    "1% missing rows": with_missing,
    "float32": lambda X, y: (X.astype("f4"), y.astype("f4"), {}),
    "int64": lambda X, y: ((X * 1000).astype("i8"), y, {}),
    "strided view": strided,
    "every other row": every_other_row,
    "pandas frame": as_frame(lambda table: pd.DataFrame(table, copy=False)),
    "Polars frame": as_frame(pl.DataFrame),
    "Arrow table": as_frame(pa.table),
}


@pytest.mark.quick
@pytest.mark.parametrize("way", VARIANTS)
def test_variant(race, way):
    plain = regression(10_000_000, 10)
    X, y, options = VARIANTS[way](*plain)
    vectors = list(columns(*(plain if isinstance(X, str) else (X, y))).values())
    form, has_gaps = lambda *same: same, way == "1% missing rows"
    theirs = partial(peers.numpy_in_blocks, form, vectors, has_gaps=has_gaps, **options)
    read = plain if isinstance(X, str) else [X if X.flags.forc else X.base, y, *options.values()]
    calls = {
        ("fastreg", ""): peers.fastreg(X, y, **options),
        ("baseline", "float64 columns"): peers.fastreg(*plain),
        (peers.NORMAL_EQUATIONS, ""): theirs,
    }
    ours, _, expected, *_ = race(way, calls | limits.of_columns(read, 10), seconds=2).values()
    np.testing.assert_allclose(ours, expected, rtol=1e-8)


@pytest.mark.parametrize("way", ["categorical", "integer", "text"])
def test_factor(race, way):
    X, y = regression(10_000_000, 5)
    codes, table = np.random.default_rng(1).integers(0, 500, len(y)), np.vstack([X.T, y]).T
    labels = pd.Series(pd.Categorical.from_codes(codes, [f"store {i}" for i in range(500)]))
    frame = pd.DataFrame(columns(X, y))
    frame["g"] = codes if way == "integer" else labels.astype("str") if way == "text" else labels
    numbers = "y ~ x1 + x2 + x3 + x4 + x5"
    calls = {
        ("fastreg", ""): peers.fastreg(f"{numbers} + C(g)", frame),
        ("baseline", "the numbers alone"): peers.fastreg(numbers, frame),
        (peers.NORMAL_EQUATIONS, ""): partial(peers.numpy_within_levels, frame["g"], table),
    }
    work = f"10M × 5 and 500 levels, {way}"
    ours, _, expected, *_ = race(work, calls | limits.of_fit(X, y), seconds=2).values()
    np.testing.assert_allclose(ours[1:6], expected, rtol=1e-8)


WIDTHS = [1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 1000]
SWEEP = [("predictors", 50_000_000 // (width + 1), width) for width in WIDTHS] + [
    ("rows", 10**power, 10) for power in range(3, 8)
]


@pytest.mark.parametrize(("along", "rows", "width"), SWEEP)
def test_sweep(race, along, rows, width):
    X, y = regression(rows, width)
    calls = {("fastreg", ""): peers.fastreg(X, y)} | peers.normal_equations(X, y)
    calls |= limits.of_fit(X, y) if rows > 10**5 or width > 10 else {}  # they start threads
    work = f"{along}: {width if along == 'predictors' else rows:,}"
    if X.size < 10**7:  # a short call feels the pause before it
        calls = {key: partial(timeit, call, number=20) for key, call in calls.items()}
    race(work, calls, rows=len(y), seconds=1, repeats=20 if X.size < 10**7 else 1)


def test_import(measure, monkeypatch):
    """With `ols`, since fastreg loads its names on first use."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # an installation has bytecode
    numpy, both = (
        partial(subprocess.run, [sys.executable, "-c", code])
        for code in ("import numpy", "import numpy; from fastreg import ols")
    )
    assert measure("import", "fastreg", both, seconds=5, baseline=numpy).returncode == 0
