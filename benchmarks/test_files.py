"""Files of 1 GB and of 10 GB, and many small ones, against a reader alone."""

import io
import subprocess
import sys
from functools import partial

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import fastreg as fr
from workloads import SHRINK, columns, regression

PART_ROWS = 500_000
NAMES = {"csv": "CSV", "parquet": "Parquet"}
PEAK_OF_A_FIT = """
import re, sys, fastreg
fastreg.ols("y ~ .", sys.argv[1]).pvalues
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def write(path, gigabytes):
    """Repeats one table until the file is large enough, and returns the row count."""
    table, rows = pa.table(columns(*regression(PART_ROWS, 10))), 0
    text = io.BytesIO()
    pyarrow.csv.write_csv(table, text)
    header, _, lines = text.getvalue().partition(b"\n")
    is_csv = path.suffix == ".csv"
    with path.open("wb") if is_csv else pq.ParquetWriter(path, table.schema) as file:
        while path.stat().st_size < gigabytes * 1e9 / SHRINK:
            file.write(table if not is_csv else lines if rows else header + b"\n" + lines)
            rows += len(table)
    return rows


@pytest.fixture(scope="module", params=["parquet", "csv"])
def kind(request):
    return request.param


@pytest.fixture(
    scope="module", params=[1, pytest.param(10, marks=pytest.mark.large)], ids=["small", "large"]
)
def file(request, kind, tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / f"data.{kind}"
    yield path, write(path, request.param), f"{request.param} GB {NAMES[kind]}"
    path.unlink()


def read_parquet(path):
    return sum(map(len, pq.ParquetFile(path, pre_buffer=False).iter_batches()))


def read_csv(path):
    names = dict.fromkeys(columns(*regression(PART_ROWS, 10)), "DOUBLE")
    with duckdb.connect() as connection:
        relation = connection.read_csv(str(path), header=True, columns=names, auto_detect=False)
        return sum(map(len, relation.to_arrow_reader(1 << 16)))


def test_file(measure, file, kind):
    path, rows, work = file
    reader = partial(read_csv if kind == "csv" else read_parquet, path)
    how = {"rows": rows, "size": path.stat().st_size, "seconds": 4, "baseline": reader}
    assert measure(work, "fastreg", lambda: fr.ols("y ~ .", path).nobs, **how) == rows
    peak = subprocess.check_output([sys.executable, "-c", PEAK_OF_A_FIT, path])
    measure.note(process_mb=int(peak) / 1000)


def read_each_with_pandas(folder):
    return sum(len(pd.read_csv(path)) for path in folder.iterdir())


def read_as_dataset(folder):
    return len(pyarrow.dataset.dataset(folder).to_table())


@pytest.mark.parametrize(("rows", "predictors"), [(100, 2), (1000, 10)])
def test_many_files(measure, kind, rows, predictors, tmp_path):
    is_csv = kind == "csv"
    count, reader = (300, read_each_with_pandas) if is_csv else (1000, read_as_dataset)
    table = pa.table(columns(*regression(count * rows, predictors)))
    work = f"{count:,} {NAMES[kind]} files of {rows:,} × {predictors + 1}"
    save = pyarrow.csv.write_csv if is_csv else pq.write_table
    for at in range(len(table) // rows):
        save(table.slice(at * rows, rows), tmp_path / f"part-{at}.{kind}")
    how = {"rows": len(table), "seconds": 2, "baseline": partial(reader, tmp_path)}
    found = measure(work, "fastreg", lambda: fr.ols("y ~ .", tmp_path).nobs, **how)
    assert found == len(table)
