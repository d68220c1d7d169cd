"""Vectors, frames and streams."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import batches, read, values

import fastreg as fr
from fastreg._sources import frames
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import as_column, as_labels, as_numbers, is_frame
from fastreg._sources.open import open_source

EAST = dt.timezone(dt.timedelta(hours=6))
TYPED = {
    "float": ([1.5, None, 2.0], [1.5, None, 2.0]),
    "big": ([2**60 + 1, None, 3], [2**60 + 1, None, 3]),
    "bool": ([True, None, False], [True, None, False]),
    "text": (["b", None, "7"], ["b", None, "7"]),
    "decimal": ([Decimal("0.07"), None, Decimal("1234.57")], [0.07, None, 1234.57]),
    "date": ([dt.date(1970, 1, 3), None, dt.date(1969, 12, 31)], [2, None, -1]),
    "zoned": ([dt.datetime(1970, 1, 2, 12, tzinfo=EAST), None, None], [1.25, None, None]),
    "duration": ([dt.timedelta(hours=36), None, dt.timedelta(0)], [1.5, None, 0]),
    "null": ([None] * 3, [None] * 3),
}
TABLES = {
    "dict": dict,
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame({k: pd.array(v) for k, v in data.items()}),
    "pandas arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda data: pl.DataFrame(data),
    "lazy": lambda data: pl.LazyFrame(data),
    "arrow": pa.table,
    "record batch": pa.record_batch,
    "arrow stream": lambda data: pa.table(data).to_reader(max_chunksize=1),
    "duckdb": lambda data: duckdb.from_arrow(pa.table(data)),
    "generator": lambda data: ({k: v[i : i + 2] for k, v in data.items()} for i in (0, 2, 4)),
}


@pytest.mark.parametrize("table", TABLES)
def test_every_type_from_every_table(table):
    data = TABLES[table]({name: cells for name, (cells, _) in TYPED.items()})
    assert read(data) == {name: expected for name, (_, expected) in TYPED.items()}


@pytest.mark.parametrize("table", TABLES)
def test_fit_from_every_table(table):
    data = {"x": [1, 2, 3, 4, 5], "^y$": [2.0, 4, 5, 4, 5], 'a"; --': list("abcde")}
    assert fr.ols("`^y$` ~ x", TABLES[table](data)).params == pytest.approx([2.2, 0.6])
    with pytest.raises(fr.DataError, match=r"no column 'xx'\. Did you mean 'x'"):
        read(TABLES[table](data), "xx")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make", [dict, pa.table, pl.DataFrame, pd.DataFrame])
def test_floats_are_not_copied(make, dtype):
    table = make({"x": np.arange(600_000, dtype=dtype)})
    (batch,) = batches(table)
    assert batch.columns["x"].values.dtype == dtype
    assert np.shares_memory(batch.columns["x"].values, np.asarray(table["x"]))


@pytest.mark.parametrize("make", [pa.table, lambda t: pl.from_arrow(pa.table(t), rechunk=False)])
def test_long_chunks_are_walked_and_tiny_ones_joined(make):
    x = np.arange(60_000.0)
    chunks = [x[:20_000], *np.split(x[20_000:30_000], 1000), x[30_000:]]
    found = [batch.columns["x"].values for batch in batches(make({"x": pa.chunked_array(chunks)}))]
    assert [len(part) for part in found] == [20_000, 10_000, 30_000]
    assert np.shares_memory(found[0], x)
    assert np.shares_memory(found[2], x)
    assert np.array_equal(np.concatenate(found), x)


@pytest.mark.parametrize("make", [dict, pa.table, pl.DataFrame, pd.DataFrame])
def test_converted_columns_come_in_slices_that_know_their_rows(make, monkeypatch):
    monkeypatch.setattr(frames, "CONVERTED_ROWS", 4000)
    monkeypatch.setattr(frames, "CODED_CELLS", 4000)
    text = [None] * 9000 + ["a", "b"] * 500
    assert [batch.rows for batch in batches(make({"g": text}))] == [4000, 4000, 2000]
    assert read(make({"g": text})) == {"g": text}
    with pytest.raises(fr.DataError, match="'a' in row 9000"):
        read(make({"g": text}), numeric=["g"])


def test_categories():
    cells, order = ["z", None, "a"], ["z", "unused", "a"]
    categorical = pd.Categorical(cells, order)
    for vector in categorical, pd.Index(categorical), pl.Series(cells, dtype=pl.Enum(order)):
        column = as_column(vector, "g")
        assert (values(column), column.levels, column.ordered) == (cells, order, True)
    assert np.shares_memory(as_column(categorical, "g").codes, categorical.codes)
    shared = pl.Series(["other", *cells], dtype=pl.Categorical)[1:]
    chunked = pa.chunked_array([pa.array(part).dictionary_encode() for part in (cells[:2], ["a"])])
    for vector in shared, chunked, pd.Series(cells, dtype="string[python]"), ["z", np.nan, "a"]:
        column = as_column(vector, "g")
        assert (values(column), column.ordered) == (cells, False)
    many = [str(number) for number in range(200)]
    assert values(as_column(pl.Series(many, dtype=pl.Enum(many)), "g")) == many


def test_masks_structured_arrays_and_unusual_labels():
    masked = np.ma.array(["a", "b"], mask=[0, 1]), np.ma.array([1, -999], mask=[0, 1])
    assert read(dict(zip("gx", masked, strict=True))) == {"g": ["a", None], "x": [1, None]}
    assert read(np.array([(1, "a")], dtype=[("x", "i4"), ("g", "U1")])) == {"x": [1], "g": ["a"]}
    assert read(pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"]), "0") == {"0": [1]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "x has 2 rows but y has 1"),
        ({"x": [1, "oops", 3]}, "'oops' in row 1"),
        (pd.DataFrame({"x": [*map(str, range(30)), "?"]}), r"'\?' in row 30"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], index=[1, 0])}, "indexes of x and y"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "2 columns named 'a'"),
        ({"x": 3}, "single column"),
        (pl.DataFrame({"x": [[1], [2]]}), "convert it"),
        (pa.table({"x": [["a"], ["b"]]}), "convert it"),
        (np.zeros((2, 2)), "named columns"),
        (pl.Series([1]), "named columns"),
        (None, "named columns"),
        (iter([]), "no batches"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(fr.DataError, match=message):
        read(data)


def test_text_that_looks_numeric_is_not_cast():
    with pytest.raises(fr.DataError, match=r"text '1\.5' in row 0"):
        as_numbers(pl.Series(["1.5"]), "y")


@given(st.lists(st.integers(-5, 5) | st.integers(-(2**63), 2**63 - 1)), st.booleans())
def test_numbers_as_labels_keep_their_values(numbers, as_floats):
    array = np.array(numbers, np.int64).astype(float if as_floats else np.int64)
    labels = as_labels(Numbers(array))
    assert values(labels) == array.tolist()
    assert len(set(labels.levels)) == len(labels.levels)


def test_spelling_of_levels():
    levels = values(as_labels(Numbers(np.array([4, 0.1, np.nan], np.float32))))
    assert list(map(repr, levels)) == ["4", "0.1", "None"]
    days = np.array(["2024-02-29", "NaT"], "M8[ns]")
    assert values(as_labels(as_column(days, "d"))) == ["2024-02-29", None]


def test_streams_are_peeked_without_loss_and_read_once():
    parts = [{"a": [1], "b": [2]}, pd.DataFrame(), pl.DataFrame({"b": [4], "a": [3]})]
    for data, again in (parts, True), (iter(parts), False):
        source = open_source(data)
        assert (source.rereadable, source.names()) == (again, ["a", "b"])
        assert read(source) == {"a": [1, 3], "b": [2, 4]}
    with pytest.raises(fr.DataError, match="read already"):
        read(source)
    assert [batch.locate(0) for batch in batches(parts)] == ["row 0", "row 1"]
    assert not open_source([pa.table(parts[0]).to_reader()]).rereadable


def test_is_frame():
    assert all(is_frame(make({"x": [1]})) for make in (pd.DataFrame, pl.DataFrame, pa.table))
    assert not any(map(is_frame, [{}, pd.Series([1]), pl.LazyFrame(), np.zeros((1, 1))]))


def test_frames_need_no_pyarrow_and_files_name_it():
    script = """
import sys; sys.modules["pyarrow"] = None
import fastreg as fr, pandas as pd, polars as pl
data = {"g": ["a", "a", "b", "b", None], "y": [1, 3, 7, 9, None]}
for make in pd.DataFrame, pl.DataFrame, pl.LazyFrame:
    print(fr.ols("y ~ g", make(data)).params.round(9))
fr.ols("y ~ g", "data.csv")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[2. 6.]\n" * 3
    assert "Reading files needs pyarrow" in done.stderr


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_one_column_serves_as_a_vector(frame):
    x, y = [1, 2, 3, 4, 5], frame({"price": [2, 4, 5, 4, 5]})
    fit = fr.ols(x, y, weights=frame({"w": [1, 1, 1, 1, 4]}))
    assert fit.params == pytest.approx([2.285714, 0.557143], abs=1e-6)
    assert fr.ols(x, y).diagnose(x, y).rows["resid"][0] == pytest.approx(-0.8)
    with pytest.raises(fr.DataError, match="single column, not a table of 2"):
        fr.ols(x, frame({"a": x, "b": x}))


def test_a_list_of_records_is_a_table():
    records = [{"x": x, "y": y} for x, y in enumerate([2, 4, 5, 4, 5], 1)]
    fit = fr.ols("y ~ x", [*records, {"x": 6}])
    assert (fit.nobs, fit.nobs_dropped) == (5, 1)
    assert fit.predict([{"x": 0}, {"x": 1}]) == pytest.approx([2.2, 2.8])
