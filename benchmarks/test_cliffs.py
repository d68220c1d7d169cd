"""What awkward input, other shapes and the serial parts cost."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastreg as fr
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


@pytest.mark.parametrize("way", VARIANTS)
def test_variant(measure, way):
    plain = regression(10_000_000, 10)
    X, y, options = VARIANTS[way](*plain)
    fit = lambda: fr.ols(X, y, **options).pvalues  # noqa: E731
    fit()
    how = {"way": way, "rows": 10_000_000, "baseline": peers.fastreg(*plain)}
    assert len(measure("variants of 10M × 10", "fastreg", fit, **how)) == 11


@pytest.mark.parametrize("way", ["categorical", "integer", "text"])
def test_factor(measure, way):
    codes = np.random.default_rng(1).integers(0, 500, 10_000_000)
    labels = pd.Series(pd.Categorical.from_codes(codes, [f"store {i}" for i in range(500)]))
    frame = pd.DataFrame(columns(*regression(10_000_000, 5)))
    frame["g"] = codes if way == "integer" else labels.astype("str") if way == "text" else labels
    fit = lambda formula: fr.ols(formula, frame).pvalues  # noqa: E731
    numbers = "y ~ x1 + x2 + x3 + x4 + x5"
    how = {"way": way, "rows": len(frame), "baseline": partial(fit, numbers)}
    pvalues = measure("10M × 5 and 500 levels", "fastreg", partial(fit, f"{numbers} + C(g)"), **how)
    assert len(pvalues) == 505


WIDTHS = [*range(1, 17), 20, 24, 30, 31, 32, 48, 64, 96, 127, 128, 192, 256]
SWEEP = [("predictors", 50_000_000 // (width + 1), width) for width in WIDTHS] + [
    ("rows", round(10 ** (power / 2)), width) for width in (1, 10, 50) for power in range(6, 17)
]


@pytest.mark.parametrize(("along", "rows", "width"), [s for s in SWEEP if s[1] * s[2] <= 1e9])
def test_sweep(measure, along, rows, width):
    call = peers.fastreg(*regression(rows, width))
    call()
    params = measure(
        f"sweep of {along}", "fastreg", call, way=f"{rows} × {width}", rows=rows, seconds=0.5
    )
    assert len(params) == width + 1


@pytest.mark.parametrize("threads", [1, None])
@pytest.mark.parametrize("step", ["pass", "merge", "solve"])
def test_a_thousand_predictors(measure, step, threads):
    X, y = regression(200_000, 1000)
    acc = fr.accumulate(X[:5000], y[:5000], threads=threads)
    calls = {
        "pass": lambda: fr.accumulate(X, y, threads=threads),
        "merge": lambda: acc + acc,
        "solve": acc.fit,
    }
    way = step + ", one thread" * (threads == 1)
    assert measure("200k × 1,000", "fastreg", calls[step], way=way).nobs >= 5000


@pytest.mark.parametrize("rows", [4096, 10_000_000])
def test_serial_part(measure, rows):
    """All that does not grow with the rows is taken to be serial."""
    X, y = regression(10_000_000, 10)
    fit = lambda: fr.ols(X[:rows], y[:rows], threads=1).pvalues  # noqa: E731
    assert len(measure("one thread, 10 predictors", "fastreg", fit, way=str(rows), rows=rows)) == 11


def test_import(measure, monkeypatch):
    """With `ols`, since fastreg loads its names on first use."""
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # an installation has bytecode
    numpy, both = (
        partial(subprocess.run, [sys.executable, "-c", code])
        for code in ("import numpy", "import numpy; from fastreg import ols")
    )
    assert measure("import", "fastreg", both, seconds=15, baseline=numpy).returncode == 0
