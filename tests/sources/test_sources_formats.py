"""Packed files, other formats, lakes, cursors and records."""

import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import sqlite3
import sys
import tempfile
import zipfile

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from reading import read

import fastreg as fr
from fastreg._sources import streams
from fastreg._sources.open import open_source

FRAME = pd.DataFrame({"x": np.arange(24) % 7, "g": list("abc") * 8, "y": np.sqrt(np.arange(24))})
TABLE = FRAME.to_dict("list")
TEXT = FRAME.to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="t"):
    with open(name, "wb") as file:
        file.write(content)
    return name


def zipped(content, names=("t.csv",)):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: zipped(content, ["t.csv", "__MACOSX/._t.csv", "README.txt"]),
}
FORMATS = {
    "csv": TEXT,
    "utf-16": TEXT.decode().encode("utf-16"),
    "json lines": "\n".join(map(json.dumps, FRAME.to_dict("records"))).encode(),
    "parquet": FRAME.to_parquet(),
    "feather": written(FRAME.to_feather),
    "arrow stream": written(pl.DataFrame(TABLE).write_ipc_stream),
}


@pytest.mark.parametrize("packer", [None, *PACKERS])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_packed_or_not(kind, packer):
    assert read(saved(PACKERS.get(packer, bytes)(FORMATS[kind]))) == TABLE


@pytest.mark.parametrize("kind", FORMATS)
def test_standard_input_has_no_name_on_disk(kind, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMATS[kind])))
    source = open_source("-")
    assert read(source) == read(source) == TABLE
    assert sys.platform == "win32" or not list(tmp_path.iterdir())


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_archive_is_refused(packer):
    with pytest.raises(fr.DataError, match="cannot be read"):
        read(saved(PACKERS[packer](TEXT * 50)[:-9]))


@pytest.mark.parametrize("rows", [None, 2])
@pytest.mark.parametrize("pack", [zipped, lambda content: gzip.compress(content, 0)])
def test_a_checksum_is_verified(pack, rows):
    packed = pack(b"x,y\n" + b"1,2\n" * 9000 + b"777,5\n").replace(b"777,", b"778,")
    with pytest.raises(fr.DataError, match="CRC"):
        read(fr.scan(saved(packed), rows=rows))


def test_a_parquet_checksum_is_verified():
    table, options = (
        pa.table({"x": [0x777777, 1]}),
        {"compression": None, "write_statistics": False},
    )
    content = written(lambda file: pq.write_table(table, file, write_page_checksum=True, **options))
    with pytest.raises(fr.DataError, match="checksum"):
        read(saved(content.replace(b"\x77\x77\x77", b"\x77\x77\x78")))


def test_what_is_not_read_is_named():
    FRAME.to_stata("old", version=114), FRAME.to_orc("orc"), FRAME.to_json("json", orient="records")
    (database := sqlite3.connect("db")).execute("create table t (x)")
    database.close()
    saved(b"$FL2@(#) IBM SPSS", "sav"), saved(zipped(TEXT, ["a.csv", "b.csv"]), "two")
    remedies = {"old": "read_stata", "orc": "ORC", "json": "read_json", "db": "sqlite3.connect"}
    for name, remedy in (remedies | {"sav": "read_spss", "two": "a.csv, b.csv"}).items():
        with pytest.raises(fr.DataError, match=remedy):
            read(name)


def test_json_lines_may_change_their_keys_and_types():
    lines = b'{"x": 1, "d": "1970-01-03"}\n\n{"x": 1.234, "b": true, "d": null}\n{"x": "3"}\n'
    assert read(saved(lines)) == {"x": [1, 1.234, 3], "d": [2, None, None], "b": [None, 1, None]}
    with pytest.raises(fr.DataError, match="line 5 is not one JSON object"):
        read(saved(lines + b'{"x": \n'))


@pytest.mark.parametrize("open_file", [str, ds.dataset])
def test_parquet_fits_as_the_frame(open_file):
    frame = FRAME.assign(
        g=pd.Categorical(FRAME.g, list("cab")),
        quarter=pd.period_range("2001", periods=24, freq="Q").insert(3, pd.NaT)[:24],
        dose=pd.Categorical([1, 5, 5, 20] * 6),
    ).set_axis(pd.Index(np.arange(24) ** 2, name="id"))
    frame.to_parquet("t", row_group_size=5)
    expected = fr.ols("y ~ .", frame).coef
    assert fr.ols("y ~ .", open_file("t")).coef == pytest.approx(expected)
    assert read(open_file("t"), "id") == {"id": frame.index.tolist()}


@pytest.mark.parametrize("save", ["to_parquet", "to_feather"])
def test_stated_codes_for_missing_in_typed_files(save):
    frame = pd.DataFrame({"i": [1, -999], "x": np.float32([-9.9, 2]), "g": ["?", "NA"]})
    getattr(frame.assign(c=pd.Categorical(["a", "?"]), n=pd.Categorical([-999, 3])), save)("t")
    expected = {"i": [1, None], "x": [None, 2], "g": [None, "NA"], "c": ["a", None], "n": [None, 3]}
    assert read(fr.scan("t", na=[-999, -9.9, "?"])) == expected


def test_a_stated_code_leaves_the_categories_in_order():
    labels = pd.Categorical(list("abc?abc"), list("c?ba"))
    pd.DataFrame({"y": [1, 2, 4, 3, 5, 7, 9], "g": labels}).to_parquet("t")
    assert fr.ols("y ~ g", fr.scan("t", na="?")).names == ["Intercept", "g[T.b]", "g[T.a]"]


def test_options_on_text_as_polars_saves_it():
    text = pa.array(["?", "A"], pa.string_view())
    table = pa.table({"g": text, "c": pa.DictionaryArray.from_arrays([1, 0], text)})
    with pa.ipc.new_file("t", table.schema) as file:
        file.write(table)
    assert read(fr.scan("t", na="?")) == {"g": [None, "A"], "c": ["A", None]}
    assert read(fr.scan("t", ignore_case="c"))["c"] == ["a", "?"]


def test_saved_labels_are_never_taken_for_missing():
    frame = pd.DataFrame({"g": ["a", "null"], "h": ["N/A", "b"]})
    frame.to_parquet("lake", partition_cols=["g"])
    assert read(fr.scan("lake", ignore_case="h")) == {"h": ["n/a", "b"], "g": ["a", "null"]}


def test_half_an_emoji_in_json_lines():
    assert read(saved(rb'{"g": "a\ud83d"}')) == {"g": [r"a\ud83d"]}


def test_times_beyond_nanoseconds_as_spark_writes_them():
    table = pa.table({"x": [dt.datetime(9999, 12, 31)]})
    pq.write_table(table, "t", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("t") == {"x": [(dt.date(9999, 12, 31) - dt.date(1970, 1, 1)).days]}


def test_a_lake():
    frame = FRAME.assign(g=["a/b", "NA", "EU", None] * 6, year=[2020, 2021, 2023] * 8)
    frame["code"] = ["7", "8", "8", "10", "10", "10", "7", "7"] * 3
    frame.to_parquet("lake", partition_cols=["year", "g", "code"])
    saved(b"", "lake/_SUCCESS"), saved(b"x", "lake/.part.crc")
    expected = fr.ols("y ~ .", frame).coef
    for data in "lake", "lake/year=*", "lake/**/*.parquet":
        assert fr.ols("y ~ .", data).coef == pytest.approx(expected)
    assert open_source("lake/year=2020").names() == ["x", "y", "g", "code"]
    assert set(read("lake/year=2020", "year")["year"]) == {2020}


def test_a_dataset_or_scanner_brings_its_filter():
    FRAME.to_parquet("lake", partition_cols=["g"])
    dataset, kept = ds.dataset("lake", partitioning="hive"), ds.field("x") > 1
    expected = fr.ols("y ~ x + g", FRAME[FRAME.x > 1], cov_type="HC1")
    for data in dataset.filter(kept), dataset.scanner(filter=kept):
        assert_allclose(fr.ols("y ~ x + g", data, cov_type="HC1").bse, expected.bse)


def test_a_table_with_a_log_is_not_read_as_a_folder(tmp_path):
    (tmp_path / "_delta_log").mkdir(), FRAME.to_parquet("a.parquet")
    with pytest.raises(fr.DataError, match="Delta Lake"):
        read(tmp_path)


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_cursor(connect, monkeypatch):
    monkeypatch.setattr(streams, "_RECORDS_IN_BATCH", 5)
    cursor = (database := connect(":memory:")).cursor()
    cursor.execute("create table t (x int, g text, y double)")
    cursor.executemany("insert into t values (?, ?, ?)", FRAME.to_numpy().tolist())
    assert read(cursor.execute("select * from t")) == TABLE
    with pytest.raises(fr.DataError, match="only once"):
        fr.ols("y ~ x", cursor.execute("select * from t"), cov_type="HC1")
    database.close()


def test_an_iterator_of_records(monkeypatch):
    monkeypatch.setattr(streams, "_RECORDS_IN_BATCH", 5)
    for records in FRAME.to_dict("records"), FRAME.itertuples(index=False):
        assert read(iter(records)) == TABLE
    late = [{"y": 1}] * 7 + [{"x": 2, "y": 3}]
    assert read(iter(late), "x")["x"] == [None] * 7 + [2]
    with pytest.raises(fr.DataError, match="no column 'z'"):
        fr.ols("y ~ z", iter(late))


def sheet(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([None, *row])
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("t.xlsx")
    return "t.xlsx"


def test_what_a_workbook_shows_but_does_not_store_in_the_cell():
    hours = [dt.timedelta(hours=h) for h in (6, 36, 2400)]
    rows = [[], ["g", "t", "d"], *zip(["a", None, "b"], hours, [1e-11, 950, 1.234], strict=True)]
    expected = {"g": ["a", "a", "b"], "t": [0.25, 1.5, 100], "d": [1e-11, 950, 1.234]}
    assert read(sheet(rows, ["B3:B4"])) == expected
    assert read("t.xlsx", "d", categorical=["d"])["d"] == expected["d"]
    assert read(sheet(rows := [["x", "y"], [1, 2], [2, "=B3*2"], [3, 5]]), "x") == {"x": [1, 2, 3]}
    with pytest.raises(fr.DataError, match="line 3: column y holds a formula"):
        read("t.xlsx")


def test_an_old_polars_is_named(monkeypatch):
    monkeypatch.delattr(pl.LazyFrame, "collect_batches")
    with pytest.raises(fr.DataError, match=r"Polars 1\.34"):
        fr.ols("y ~ x", pl.LazyFrame(TABLE))
