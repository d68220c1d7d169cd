"""The core's codes for numbers and text, against a dict's."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastreg import _core
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import as_column, first_seen

TEXT_VECTORS = [
    *(
        lambda parts, kind=kind: pa.chunked_array(parts, kind)
        for kind in (pa.string(), pa.large_string(), pa.string_view())
    ),
    lambda parts: pl.concat([pl.Series(part, dtype=pl.String) for part in parts], rechunk=False),
    lambda parts: pd.concat([pd.Series(part, dtype="string[pyarrow]") for part in parts]),
]


def by_dict(cells):
    codes = {}
    return [-1 if x is None else codes.setdefault(x, len(codes)) for x in cells], list(codes)


@given(st.lists(st.lists(st.none() | st.text("a\0é", max_size=30)), min_size=1, max_size=4))
def test_text_in_any_layout(parts):
    cells = [cell for part in parts for cell in part]
    for make in TEXT_VECTORS:
        vector = make([["skipped"] * 3 + parts[0], *parts[1:]])
        column = as_column(getattr(vector, "iloc", vector)[3:], "g")
        assert (column.codes.tolist(), column.levels) == by_dict(cells)


def test_text_that_differs_in_one_byte():
    cells = ["a" * at + "b" + "a" * after for at in range(20) for after in range(20)] * 2
    codes, levels = _core.labels.of_text(pa.chunked_array([cells]), 1)
    assert (codes.tolist(), levels) == by_dict(cells)


@pytest.mark.parametrize("threads", [1, 3])
def test_long_columns_with_common_rare_and_sorted_keys(threads):
    random = np.random.default_rng(0)
    keys = np.concatenate([random.zipf(2, 150_000), np.arange(50_000), random.zipf(1.2, 100_000)])
    expected, levels = by_dict(keys.tolist())
    codes, first_rows = _core.labels.of_numbers(Numbers(keys), threads)
    assert (codes.tolist(), keys[first_rows].tolist()) == (expected, levels)
    text = pa.chunked_array(np.array_split(keys, 3)).cast(pa.string())
    codes, texts = _core.labels.of_text(text, threads)
    assert (codes.tolist(), texts) == (expected, list(map(str, levels)))


@pytest.mark.parametrize("dtype", ["i1", "u2", ">i4", "u8", "f2", "f4", ">f8", "g"])
def test_numbers_of_any_type_and_stride(dtype):
    values = np.array([3, 0, 7, 0, 3, 9], dtype)[::-1]
    codes, first_rows = first_seen(Numbers(values, values == 9))
    assert (codes.tolist(), first_rows.tolist()) == ([-1, 0, 1, 2, 1, 0], [1, 2, 3])


def test_nan_is_missing_and_zero_has_no_sign():
    assert first_seen(Numbers(np.array([np.nan, -0.0, 0.0])))[0].tolist() == [-1, 0, 0]


def test_other_columns_are_not_read_as_text():
    for vector in (
        pa.chunked_array([[1]]),
        pa.table({"g": ["a"]}),
        pl.Series(["a"], dtype=pl.Categorical),
    ):
        with pytest.raises(ValueError, match="a column of text"):
            _core.labels.of_text(vector, 1)
