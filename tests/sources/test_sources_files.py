"""Parquet, workbooks, lists of files, totals rows and the reading thread."""

import datetime as dt
import threading

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import batches, read

import fastreg as fr
from fastreg._sources.files import delimited, typed
from fastreg._sources.open import open_source


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_parquet(tmp_path):
    frame = pd.DataFrame({" X": [1.5, None], "g": ["a", None], "list": [[1], [2]]}, index=[7, 3])
    frame.to_parquet(path := tmp_path / "a[1].parquet", index=True)
    assert open_source(path).names(["x"]) == ["x", "g", "list"]
    assert read(path, "g", "x") == {"g": ["a", None], "x": [1.5, None]}
    with pytest.raises(fr.DataError, match=r"'a' in .*parquet, row 0"):
        read(path, "g", numeric=["g"])


@pytest.mark.parametrize("start", [b"PAR1", b"PK\x03\x04", b"\0\1"])
def test_damaged_files(tmp_path, start):
    (tmp_path / "a").write_bytes(start + b"rubbish")
    with pytest.raises(fr.DataError, match="is not a"):
        read(tmp_path / "a")


def test_workbook_as_people_save_it(tmp_path):
    rows = [
        [],
        [None, "A title"],
        [None, "X ", "g", "d", "b"],
        [None, 1 / 3, " a", dt.date(1970, 1, 2), True],
        [],
        [None, "#N/A", "b", dt.datetime(1970, 1, 1, 6), False],
        [None, "2,5", "a", "1970-01-03", None],
        [None, 1e-30, None, None, True],
        [None, "Source: a survey"],
    ]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)
    expected = {
        "x": [1 / 3, None, 2.5, 1e-30],
        "g": ["a", "b", "a", None],
        "d": [1, 0.25, 2, None],
        "b": [True, False, None, True],
    }
    for data in path, fr.scan(path, sheet="data", skip=2), fr.scan(path, sheet=1):
        assert read(data, *expected) == expected
    assert next(batches(path, "x")).locate(1).endswith("a.xlsx, sheet 'data', line 6")
    with pytest.raises(fr.DataError, match="sheets are 'notes', 'data'"):
        read(fr.scan(path, sheet="other"))


@pytest.mark.parametrize("cell", ["oops", "#DIV/0!"])
def test_a_late_bad_cell_in_a_workbook(tmp_path, cell):
    path = workbook(tmp_path / "a.xlsx", data=[["x", "y"], *[[1, 2]] * 1200, [cell, 2], [1, 2]])
    with pytest.raises(fr.DataError, match=f"line 1202: column x holds.*'{cell}'"):
        read(path)


def test_a_missing_code_in_a_workbook(tmp_path):
    path = workbook(tmp_path / "a.xlsx", data=[["x", "y"], [1, 2], [-999, 2], ["#DIV/0!", 2]])
    assert read(fr.scan(path, na=[-999, "#DIV/0!"]))["x"] == [1, None, None]


def test_globs_and_lists(tmp_path):
    (tmp_path / "p10.csv").write_text("y;x\n4,5;3\n")
    (tmp_path / "p2.csv").write_text("x,y\n1,2\n")
    (tmp_path / "p3.csv").write_text("x,y\n")
    pq.write_table(pa.table({"x": [5], "y": [6]}), tmp_path / "q.parquet")
    assert read([tmp_path / "p*.csv", fr.scan(tmp_path / "q.parquet")]) == {
        "x": [1, 3, 5],
        "y": [2, 4.5, 6],
    }
    for path, message in (tmp_path / "z*.csv", "No file matches"), (tmp_path, "several kinds"):
        with pytest.raises(fr.DataError, match=message):
            read(path)


ROWS = [["a", 1.2, 10], ["b", 2.6, 31], ["c", 3.1, 22], ["d", 4.7, 45], ["e", 2.2, 27]]
TOTALS = {
    "labelled": [["Total", 13.8, 135]],
    "chinese": [["合计", 13.8, 135]],
    "unlabelled": [[None, 13.8, 135]],
    "rounded": [[None, 13.9, 136]],
    "one column": [["Sum", None, 135]],
    "beside a mean": [["Total", 2.76, 135]],
    "means": [["Average", 2.76, 27]],
    "before a mean": [[None, 13.8, 135], [None, 2.76, 27]],
    "before notes": [[None, 13.8, 135], *[[None] * 3] * 5, ["Source: a survey", None, None]],
}


@pytest.fixture(params=["csv", "large csv", "xlsx", "parquet"])
def save(request, tmp_path, monkeypatch):
    def write(rows):
        path, frame = tmp_path / "table", pd.DataFrame(rows, columns=["name", "x", "y"])
        if request.param == "xlsx":
            return workbook(path, data=[list(frame), *rows])
        frame.to_parquet(path) if request.param == "parquet" else frame.to_csv(path, index=False)
        return path

    if request.param == "large csv":
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)
    return write


@pytest.mark.parametrize("kind", TOTALS)
def test_totals_rows_are_refused(save, kind):
    path = save(ROWS + TOTALS[kind])
    with pytest.raises(fr.DataError, match=r"(line 7|row 5) looks like a totals row"):
        read(path, "name", "x", "y")
    for allowed in read(path, is_new_data=True), read(fr.scan(path, check_totals=False)):
        assert allowed["y"][5] == TOTALS[kind][0][2]


@pytest.mark.parametrize(
    "x", [[1, 2, 3], [1, 2, 4, 8, 16, 32, 64, 128, 256, 512], [0, 0, 0, 0], [0, 0, 1, 0, 0, 0, 1]]
)
def test_data_that_happens_to_add_up(save, x):
    assert read(save([["a", value, 2 * value] for value in x]))["x"] == x


def test_a_long_file_is_summed_when_its_last_row_stands_out(tmp_path):
    x = np.random.default_rng(0).normal(size=500_000)
    pq.write_table(pa.table(dict.fromkeys("xy", np.append(x, 1e6))), tmp_path / "outlier")
    assert sum(batch.rows for batch in batches(tmp_path / "outlier")) == 500_001
    pq.write_table(pa.table(dict.fromkeys("xy", np.append(x, x.sum()))), tmp_path / "total")
    with pytest.raises(fr.DataError, match="row 500000 looks like a totals row"):
        list(batches(tmp_path / "total"))


@pytest.mark.parametrize("at", [0, 30_000])
def test_a_total_that_is_no_larger_than_other_rows_of_a_long_file(tmp_path, at):
    rows = np.random.default_rng(0).normal(size=(30_000, 2)).round(2)
    rows[5], rows[20_000] = [900, -700], [np.nan, 1]
    rows = np.insert(rows, at, np.nansum(rows, axis=0).round(2), axis=0)
    pd.DataFrame(rows, columns=["x", "y"]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(fr.DataError, match=f"line {at + 2} looks like a totals row"):
        fr.ols("y ~ x", tmp_path / "a.csv")


@pytest.mark.parametrize("label", ["All", "Grand Total"])
def test_the_margin_of_a_pivot_table_of_means(tmp_path, label):
    frame = pd.DataFrame(np.random.default_rng(0).normal(9, 2, (12, 2)), columns=["x", "y"])
    table = frame.reset_index().pivot_table(index="index", margins=True, margins_name=label)
    table.to_csv(tmp_path / "a.csv")
    with pytest.raises(fr.DataError, match="line 14 looks like a totals row"):
        fr.ols("y ~ x", tmp_path / "a.csv")


def test_totals_are_found_in_each_file_and_over_all_of_them(tmp_path):
    def fit(*tables):
        for at, rows in enumerate(tables):
            pd.DataFrame(rows, columns=["name", "x", "y"]).to_csv(
                tmp_path / f"{at}.csv", index=False
            )
        return fr.ols("y ~ x", tmp_path / "*.csv")

    total = ["All", 13.8, 135]
    with pytest.raises(fr.DataError, match=r"1\.csv, line 4 looks like a totals row"):
        fit(ROWS[:3], [*ROWS[3:], total])
    with pytest.raises(fr.DataError, match=r"1\.csv, line 7 looks like a totals row"):
        fit(ROWS, [*ROWS, total], ROWS)


def test_one_column_that_adds_up_needs_a_label(save):
    assert len(read(save([*ROWS, ["f", 2.7, 135]]))["x"]) == 6


def test_a_company_called_total_is_data(save):
    assert len(read(save([*ROWS, ["Total", 1.9, 24]]))["x"]) == 6


def test_random_counts_are_seldom_taken_for_totals(tmp_path):
    """Each of these files ends in a row that is the sum of the others in one column."""
    random = np.random.default_rng(5)
    for _ in range(60):
        table = random.poisson(random.choice([0.2, 1, 5]), (10, 3))
        table[-1, 0] = table[:-1, 0].sum()
        np.savetxt(tmp_path / "a.csv", table, "%d", ",", header="x,y,z")
        assert len(read(tmp_path / "a.csv")["x"]) == 10


@pytest.mark.parametrize("on_top", [False, True])
def test_a_total_of_many_blocks(tmp_path, monkeypatch, on_top):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 20_000)
    table = np.random.default_rng(6).uniform(0, 9, (30_000, 2)).round(2)
    rows = np.insert(table, 0 if on_top else len(table), table.sum(axis=0), axis=0)
    np.savetxt(tmp_path / "a.csv", rows, "%.2f", ",", header="x,y")
    with pytest.raises(fr.DataError, match=f"line {2 if on_top else 30_002} looks like a totals"):
        fr.ols("y ~ x", tmp_path / "a.csv")


def test_ordinary_small_tables_are_not_taken_for_totals(tmp_path):
    random = np.random.default_rng(3)
    for rows in [*range(4, 14)] * 6:
        table = random.normal(random.integers(3), 2, (rows, 2)).round(2)
        np.savetxt(tmp_path / "a.csv", table, "%.2f", ",", header="x,y", comments="")
        assert len(read(tmp_path / "a.csv")["x"]) == rows


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_reading_thread_ends_with_its_reader(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(typed, "BATCH_CELLS", 1)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1000)
    frame = pd.DataFrame({"x": np.arange(20_000.0), "y": 1.5})
    getattr(frame, f"to_{suffix}")(tmp_path / "a")
    before = threading.active_count()
    reader = batches(tmp_path / "a")
    next(reader), next(reader)
    del reader
    assert threading.active_count() == before
    reader = batches(tmp_path / "a")
    next(reader)
    with pytest.raises(KeyboardInterrupt):
        reader.throw(KeyboardInterrupt)
    assert threading.active_count() == before


def test_progress_is_shown_on_request_and_not_in_a_pipe(save, capsys):
    for data in save(ROWS), [{"x": [1] * 5}]:
        read(data)
        assert capsys.readouterr().err == ""
        read(data, progress=True)
        assert "5.00" in capsys.readouterr().err


def test_an_empty_row_of_a_sheet_keeps_its_place_in_predictions(tmp_path):
    workbook(path := tmp_path / "new.xlsx", new=[["x"], [1], [None], [3]])
    assert read(path, keep_gaps=True) == {"x": [1, None, 3]}


NORTH, SOUTH = ROWS[:3], ROWS[3:]
SUBTOTALS = {
    "labelled": (5, [*NORTH, ["North total", 6.9, 63], *SOUTH, ["f", 1, 2], ["g", 3, 2], *SOUTH]),
    "chinese": (5, [*NORTH, ["小计", 6.9, 63], *SOUTH, ["小计", 6.9, 72], *NORTH, *SOUTH]),
    "one column": (5, [*NORTH, ["Total", 2.3, 63], *SOUTH, *NORTH]),
    "on top under any label": (2, [["World", 13.8, 135], *ROWS]),
    "on top": (2, [["Total", 13.8, 135], *ROWS]),
    "above each group": (2, [["Total", 6.9, 63], *NORTH, ["Total", 13.8, 135], *ROWS]),
}


@pytest.mark.parametrize("kind", SUBTOTALS)
def test_subtotal_rows_are_refused(save, kind):
    line, rows = SUBTOTALS[kind]
    with pytest.raises(fr.DataError, match=f"(line {line}|row {line - 2}) looks like a totals"):
        fr.ols("y ~ x + name", path := save(rows))
    assert fr.ols("y ~ x", fr.scan(path, check_totals=False)).nobs == len(rows)


@pytest.mark.parametrize(("low", "high"), [(0, 2), (-2, 3), (1, 6), (160, 180)])
def test_flags_counts_and_ratings_are_not_taken_for_totals(tmp_path, low, high):
    random = np.random.default_rng(4)
    for rows in [15, 30, 300] * 40:
        frame = pd.DataFrame(random.integers(low, high, (rows, 2)), columns=["x", "y"])
        frame["rating"] = ["Average", *random.choice(["Poor", "Average", "Good"], rows - 1)]
        frame.to_csv(tmp_path / "a.csv", index=False)
        assert len(read(tmp_path / "a.csv")["x"]) == rows


def test_results_by_row_stay_in_step_past_empty_rows(save):
    rows = [[None] * 3, *NORTH, [None] * 3, *SOUTH]
    path, frame = save(rows), pd.DataFrame(rows, columns=["name", "x", "y"])
    for weights in None, np.arange(1, 8):
        found, expected = (
            fr.ols("y ~ x", data, weights=weights).diagnose(data, weights=weights).rows["resid"]
            for data in (path, frame)
        )
        assert np.isnan(found).nonzero()[0].tolist() == [0, 4]
        np.testing.assert_allclose(found, expected)
    found, expected = (fr.rolling_ols("y ~ x", data, 3).params for data in (path, frame))
    np.testing.assert_allclose(found, expected)
    for options in {"cov_type": "HAC", "maxlags": 1}, {"cov_type": "cluster", "cluster": "name"}:
        found, expected = (fr.ols("y ~ x", data, **options).bse for data in (path, frame.dropna()))
        np.testing.assert_allclose(found, expected)


def test_one_thread_reads_on_the_callers(save, monkeypatch):
    path = save(ROWS)
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("A thread started."))
    assert fr.ols("y ~ x", path, threads=1, cov_type="HC1").nobs == 5
    assert fr.rolling_ols("y ~ x", path, threads=1).nobs[-1] == 5
    assert fr.ols_by("y ~ 1", path, by="name", threads=1).nobs.sum() == 5
