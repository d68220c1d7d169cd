"""Every layout and type is read in place, and bad input is refused by name."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import exact
import fastreg as fr

DTYPES = [
    *("f2", "f4", "f8", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"),
    *(">f8", ">f4", ">i8", ">u2"),
]


def unaligned(X):
    packed = np.zeros(len(X), [("pad", "u1"), ("X", X.dtype, X.shape[1])])
    packed["X"] = X
    return packed["X"]


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: X.repeat(2, 0).repeat(3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_types_and_layouts(kernel, dtype, layout):
    rng = np.random.default_rng(0)
    values = rng.uniform(0 if "u" in dtype else -100, 100, size=(601, 3))
    X, y = (values > 0 if dtype == "?" else values).astype(dtype), rng.normal(size=601)
    found = fr.ols(LAYOUTS[layout](X), y)
    assert exact.coefficient_digits(found.params, exact.solve(X.astype(float), y)) >= 15


def test_a_memory_map_is_not_copied(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300_000, 4)).astype("f4"), rng.normal(size=300_000)
    np.save(tmp_path / "X.npy", X)
    mapped, expected = np.load(tmp_path / "X.npy", mmap_mode="r"), fr.ols(X, y, weights=y**2)
    weights = y**2
    tracemalloc.start()
    found = fr.ols(mapped, y, weights=weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000
    assert found.params.tolist() == expected.params.tolist()


@pytest.mark.parametrize("columns", [1, 4, 15])
@pytest.mark.parametrize("share", [0.001, 0.3])
def test_missing_rows_equal_the_fit_without_them(kernel, columns, share):
    rng = np.random.default_rng(0)
    table = rng.uniform(1, 9, size=(40_000, columns + 2)).T.copy().T
    table[rng.random(table.shape) < share / columns] = np.nan
    table[:600, 0] = np.nan
    kept = table[~np.isnan(table[:, : columns + 1]).any(axis=1)]
    found, expected = (fr.ols(t[:, :columns], t[:, columns]) for t in (table, kept))
    assert (found.nobs, found.nobs_dropped) == (len(kept), len(table) - len(kept))
    np.testing.assert_allclose(found.tvalues, expected.tvalues, rtol=1e-12, atol=1e-12)


def test_names_come_from_frames_and_series():
    frame = pd.DataFrame({"a b": [1, 2, 3, 4], "y": [1.0, 3, 2, 5], "w": [1, 2, 1, 2]})
    assert fr.ols(frame[["a b"]], frame["y"]).names == ["Intercept", "a b"]
    assert fr.ols(pl.Series("a", frame["a b"].tolist()), frame["y"]).formula == "y ~ a"
    weighted = fr.ols(frame[["a b", "w"]], frame["y"], weights="w")
    assert weighted.coef == fr.ols(frame["a b"], frame["y"], weights=frame["w"]).coef


def test_dates_in_any_unit_are_days():
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04", "2024-01-05"], "M8[D]")
    y = [2, 4, 5, 4, 5]
    acc = fr.Accumulator().update(days[:2], y[:2]).update(days[2:].astype("M8[ns]"), y[2:])
    for fit in (acc.fit(), fr.ols(pd.DataFrame({"t": days}), y)):
        assert fit.params == pytest.approx([2.2 - 0.6 * 19722, 0.6], rel=1e-15)
        assert "days since 1970-01-01" in " ".join(fit.notes)


ROWS = [1.0, 2, 3]


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (ROWS, [1, 2], {}, "X has 3 rows but y has 2"),
        (ROWS, ROWS, {"weights": [1, 2]}, "X has 3 rows but weights has 2"),
        (pd.DataFrame({"a": ROWS}), [1, 2], {}, "y has 2 rows but a has 3"),
        ([], [], {}, "no rows"),
        (np.empty((0, 2)), [], {}, "no rows"),
        (pd.DataFrame({"a": []}), [], {}, "no rows"),
        (ROWS, [np.nan] * 3, {}, "3 have a missing value"),
        (ROWS, ROWS, {"weights": [0, 0, 0]}, "no rows with a weight above 0"),
        ([1, "two", 3], ROWS, {}, "'two' in row 1"),
        (ROWS, ["a", "b", "c"], {}, "y must be numeric.*'a' in row 0"),
        (pd.DataFrame({"g": list("abc")}), ROWS, {}, "g must be numeric"),
        ([1j, 2, 3], ROWS, {}, "complex"),
        ([[1, 2], [3], [4, 5]], ROWS, {}, "differ in length"),
        (np.ones((3, 2, 2)), ROWS, {}, r"shape \(3, 2, 2\)"),
        (ROWS, np.ones((3, 2)), {}, "y must be a single column"),
        (5, ROWS, {}, "X must"),
        (ROWS, None, {}, "two arguments"),
        (scipy.sparse.eye(3), ROWS, {}, "sparse"),
        ([[1, 2], [3, np.inf], [np.inf, 1]], ROWS, {}, "'x2' has an infinite value in row 1"),
        ([1, 2, np.nan], [1, 2, -np.inf], {}, "'y' has an infinite value in row 2"),
        (ROWS, [1, np.nan, 3], {"missing": "raise"}, "'y' has a missing value in row 1"),
        (ROWS, ROWS, {"weights": [1, -1, 1]}, "weights has a negative value in row 1"),
        (ROWS, ROWS, {"weights": [1, 1, np.inf]}, "weights has an infinite value in row 2"),
        (ROWS, ROWS, {"freq_weights": [1, 1.5, 2]}, "freq_weights .* row 1 .* not a whole"),
        (ROWS, ROWS, {"weights": "w"}, "no column 'w'"),
        (np.broadcast_to(0.0, (3, 4097)), ROWS, {}, "4,097 columns.*4,096"),
        (np.empty((3, 0)), ROWS, {"intercept": False}, "nothing to fit"),
        (pd.Series(ROWS), pd.Series(ROWS, index=[2, 1, 0]), {}, "indexes of X and y differ"),
        (ROWS, ROWS, {"missing": "omit"}, "missing must be"),
        (ROWS, ROWS, {"threads": 0}, "threads must be"),
    ],
)
def test_bad_input(X, y, options, message):
    with pytest.raises(fr.DataError, match=message):
        fr.ols(X, y, **options)


def test_the_first_bad_row_is_named_whichever_thread_meets_it():
    X = np.ones((2_000_000, 1))
    X[[1_234_567, 1_300_000, 1_999_999]] = np.inf
    for threads in (1, 2, 7):
        with pytest.raises(fr.DataError, match=r"row 1234567\."):
            fr.ols(X, X[::-1, 0] < 0, threads=threads)


@pytest.mark.parametrize("alpha", [0, 1, 95, "5%", np.nan])
def test_bad_alpha(alpha):
    with pytest.raises(fr.DataError, match="alpha must lie between 0 and 1"):
        fr.ols(ROWS, [1, 3, 2]).summary(alpha)
