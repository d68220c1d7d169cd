"""Small calls are planned once, and must still answer as one large call does."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastreg as fr

LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "record batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
    "dict": lambda frame: {name: each.to_numpy() for name, each in frame.items()},
}


def wide_frame(rows=200):
    rng = np.random.default_rng(0)
    floats = {f"f{j}": rng.standard_normal(rows) for j in range(10)}
    singles = {f"s{j}": rng.standard_normal(rows).astype("f4") for j in range(8)}
    whole = {f"i{j}": rng.integers(0, 50, rows) for j in range(9)}
    return pd.DataFrame(floats | singles | whole | {"y": rng.standard_normal(rows)})


def least_squares(frame):
    X = np.c_[np.ones(len(frame)), frame.drop(columns="y").to_numpy(float)]
    params = np.linalg.lstsq(X, frame["y"].to_numpy(float), rcond=None)[0]
    return dict(zip(["Intercept", *frame.columns.drop("y")], params, strict=True)), X @ params


@pytest.mark.parametrize("library", LIBRARIES)
def test_updates_follow_a_frame_whose_columns_move_and_change_type(library):
    frame, sums = wide_frame(), fr.Accumulator("y ~ .")
    for start in range(0, 200, 25):
        batch = frame[start : start + 25].sample(frac=1, axis=1, random_state=start // 50)
        sums.update(LIBRARIES[library](batch.astype(float) if start == 75 else batch))
    coef, fitted = least_squares(frame)
    assert sums.fit().coef == pytest.approx(coef, rel=1e-9)
    backwards = LIBRARIES[library](frame.iloc[7:8, ::-1])
    assert sums.fit().predict(backwards) == pytest.approx(fitted[7:8], rel=1e-9)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(f3="a"), "f3"),
        (lambda frame: frame.assign(f3=pd.Timestamp(0)), "'f3' holds numbers .* dates"),
        (lambda frame: frame.assign(f3=np.inf), "'f3' has an infinite value in row 0"),
        (lambda frame: frame.rename(columns={"f3": "z"}), "only one side has z, f3|z and f3"),
    ],
)
def test_a_changed_frame_is_refused_and_adds_nothing(library, change, message):
    frame, sums = wide_frame(), fr.Accumulator("y ~ .")
    before = sums.update(LIBRARIES[library](frame)).update(frame).fit()
    with pytest.raises(fr.DataError, match=message):
        sums.update(LIBRARIES[library](change(frame)))
    assert sums.fit().coef == before.coef


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_nulls_and_long_integers_in_a_short_frame(library):
    frame = wide_frame().astype({f"i{j}": "Int64" for j in range(9)})
    frame.loc[3, "i0"], frame.loc[5, "f0"] = pd.NA, np.nan
    fit = fr.ols("y ~ .", LIBRARIES[library](frame.assign(i1=frame["i1"] + 2**60)))
    assert fit.nobs_dropped == 2
    assert fit.coef["i1"] == pytest.approx(least_squares(frame.dropna())[0]["i1"], rel=1e-9)


def test_a_short_frame_in_another_byte_order():
    frame = wide_frame().astype(float)
    swapped = pd.DataFrame(frame.to_numpy().astype(">f8"), columns=frame.columns)
    expected = least_squares(frame.drop(columns="f3"))[0]
    assert fr.ols("y ~ . - f3", swapped).coef == pytest.approx(expected, rel=1e-9)


def test_equal_formulas_keep_their_own_spelling():
    data = {"y": [1, 3, 2, 5], "a": [1, 2, 3, 5]}
    names = [fr.ols(f"y ~ I(a{power}2)", data).names[1] for power in ("^", "**")]
    assert "^" in names[0] and "**" in names[1]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("order", "CF")
def test_a_row_has_one_prediction_however_it_comes(kernel, order, intercept):
    rng = np.random.default_rng(1)
    X = np.array(rng.standard_normal((1500, 4)) * [1, 1e-9, 1, 1e7] + [0, 0, 1e9, 0], order=order)
    fit = fr.ols(X, X @ [1, 1e9, 2, 1e-7] + rng.standard_normal(1500), intercept=intercept)
    X[900, 1] = np.nan
    together = fit.predict(X)
    expected = X @ fit.params[intercept:] + fit.params[0] * intercept
    np.testing.assert_allclose(together, expected, rtol=1e-14)
    np.testing.assert_array_equal(together, fit.predict_interval(X)["mean"])
    np.testing.assert_array_equal(together[::5], [fit.predict(row)[0] for row in X[::5]])
    X[600, 2] = np.inf
    for rows, place in (X, 600), (X[600:601], 0):
        with pytest.raises(fr.DataError, match=f"'x3' has an infinite value in row {place}"):
            fit.predict(rows)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(3, 40), st.sampled_from([0, 1e6]), st.sampled_from([0, 40]))
def test_batches_that_touch_few_levels(seed, size, offset, decades):
    rng = np.random.default_rng(seed)
    g, x, y = rng.permutation(120) % 20, rng.standard_normal(120), rng.standard_normal(120)
    weights = np.where(np.arange(120) < 10, 10.0**-decades, 1)
    frame = pd.DataFrame({"g": g, "x": x + offset, "y": y, "w": weights})
    batches = [frame[start : start + size] for start in range(0, 120, size)]
    X, root = np.c_[frame["x"] - offset, np.eye(20)[g]], np.sqrt(weights)
    slope = np.linalg.lstsq(X * root[:, None], y * root, rcond=None)[0][0]
    assert fr.ols("y ~ x + C(g)", batches, weights="w").coef["x"] == pytest.approx(slope, rel=1e-9)

    sums = fr.accumulate("y ~ x + C(g)", batches[:-1], weights="w")
    earlier = sums.copy()
    products = earlier.sums.lxx.copy()
    assert sums.update(batches[-1]).fit().coef["x"] == pytest.approx(slope, rel=1e-9)
    np.testing.assert_array_equal(earlier.sums.lxx, products)
