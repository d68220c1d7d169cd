"""What a column of text means, and that neither length, order nor split can change it."""

import ast
import datetime as dt
import re
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reading import batches, read

import fastreg as fr
from fastreg._sources.batch import Time
from fastreg._sources.files import chunk, delimited


@pytest.fixture
def save(tmp_path):
    def write(text, name="t.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def column(cells, sep=";"):
    return f"x{sep}y\n" + "".join(f"{cell}{sep}{at * at % 7}\n" for at, cell in enumerate(cells))


POOLS = [
    ["1", "950", "1.234", "2.5", "NA", "", "."],
    ["7", "1.234", "1,234", "2,5", "12.345,6", "-"],
    ["1", "2", "2.0", "007", "130A", ".", "NA"],
    ["Asia", "EU", "NA", "None", "asia", "", "N/A"],
    ["01/02/2020", "13/02/2020", "02/14/2020", "03/03/2020", "2020-05-06", "?"],
    ["2020-01", "2020-02", "2019-20", "NA"],
    ["2020-01-01 10:00", "2020-01-02 10:00Z", "2020-01-03", "1:20:00", "25:30"],
    ["TRUE", "false", "?", "maybe", "3"],
    ["1.5 kg", "2 kg", "1Story", "none"],
]
CALLS = {
    "bare": lambda data: fr.ols("y ~ x", data),
    "factor": lambda data: fr.ols("y ~ C(x)", data, cov_type="HC0"),
    "rolling": lambda data: fr.rolling_ols("y ~ C(x)", data),
    "keys": lambda data: fr.ols_by("y ~ 1", data, by="x"),
}


def outcome(call, files, sep, block_bytes):
    """The names and estimates, or the refusal without its place."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", fr.FitWarning)
        for at, rows in enumerate(files):
            text = "".join(
                f"{y}{sep}{f'{chr(34)}{x}{chr(34)}' if sep in x else x}\n" for x, y in rows
            )
            Path(folder, f"{at}.csv").write_text(f"y{sep}x\n{text}")
        try:
            with (
                mock.patch.object(delimited, "BLOCK_BYTES", block_bytes),
                mock.patch.object(chunk, "_SMALL_CELLS", block_bytes),
            ):
                found = CALLS[call](folder)
        except fr.DataError as error:
            return "refused", [len(re.findall("column x|no rows", str(error))[:1])]
    names = found.keys.tolist() if call == "keys" else list(found.names)
    return names, found.params[-1] if call == "rolling" else found.params


@settings(max_examples=120, deadline=None, derandomize=True)
@given(st.data(), st.sampled_from(POOLS), st.sampled_from(",;"), st.sampled_from(list(CALLS)))
def test_length_order_and_split_do_not_matter(data, pool, sep, call):
    cells = data.draw(st.lists(st.sampled_from(pool), min_size=1, max_size=4, unique=True))
    rows = [(cell, 50 + at * at % 11) for at, cell in enumerate(cells * 2)]
    expected = outcome(call, [rows], sep, 1 << 22)
    other = data.draw(st.permutations(rows * data.draw(st.integers(1, 2))))
    cut = data.draw(st.integers(0, len(other)))
    found = outcome(call, [other[:cut], other[cut:]], sep, data.draw(st.sampled_from([1, 20, 99])))
    assert found[0] == expected[0]
    assert_allclose(found[1], expected[1], rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize(
    ("cells", "sep", "expected"),
    [
        (["950", "1.234", "2,5"], ";", [950, 1234, 2.5]),
        (["950", "1.234", "2.5"], ";", [950, 1.234, 2.5]),
        (["950", "1,234", "1,234,567"], ";", [950, 1234, 1234567]),
        (["950", "1.234"], ",", [950, 1.234]),
        (["1.234", "2.345"], "\t", [1.234, 2.345]),
        (["1 234", "12,34,567.5", "−１２", "1e3"], ";", [1234, 1234567.5, -12, 1000]),
    ],
)
def test_the_other_cells_decide_on_a_mark(save, cells, sep, expected):
    assert read(save(column(cells, sep)))["x"] == expected


MOMENT = dt.datetime(2021, 3, 14, 15, 9)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p", "%m/%d/%y %H:%M"),
        *("%d-%b-%y %H:%M", "%B %d, %Y %I:%M%p", "%a, %d %b %Y %H:%M:%S", "%Y年%m月%d日 %H:%M"),
    ],
)
def test_common_spellings_of_dates(save, form):
    moments = [MOMENT + dt.timedelta(hours=209 * at) for at in range(9)]
    found = read(save(column([each.strftime(form) for each in moments] + ["NA"])))["x"]
    days = [(each - dt.datetime(1970, 1, 1)) / dt.timedelta(1) for each in moments]
    assert found == [*map(pytest.approx, days), None]


@pytest.mark.parametrize("form", ["%Y%m%d", "%y/%m/%d", "%d/%m/%Y", "%Y-%j", "%d%b%Y:%H"])
def test_a_stated_format_leaves_other_columns_alone(save, form):
    cells = [dt.date(1970, 1, day).strftime(form) for day in (2, 5)]
    assert read(fr.scan(save(column(cells)), date_format=form)) == {"x": [1, 4], "y": [0, 1]}


@pytest.mark.parametrize(
    ("cells", "form", "time", "hours"),
    [
        (["1970-01-01T06:00+05:30", "1970-01-01 03:00:00 UTC"], None, Time.ZONED, [0.5, 3]),
        (["1970-01-01T06:00:00-01:00", "1970-01-01T03:00:00Z"], None, Time.ZONED, [7, 3]),
        (["1/1/1970 12:30 AM", "1970-1-1 12:30 pm"], None, Time.DATES, [0.5, 12.5]),
        (["130:30:00", "-0:45:00", "1 day, 2:00:00"], None, Time.DURATIONS, [130.5, -0.75, 26]),
        (["-1 days +23:00:00", "2 days", "22:30.0"], None, Time.DURATIONS, [-1, 48, 0.375]),
        (["90:00", "1:30:00"], "%M:%S", Time.DURATIONS, [1.5, 1.5]),
        (["90:00", "1:30"], "%H:%M", Time.DURATIONS, [90, 1.5]),
    ],
)
def test_kinds_of_time(save, cells, form, time, hours):
    data = fr.scan(save(column(cells)), date_format=form)
    assert next(batches(data, "x")).columns["x"].time is time
    assert_allclose(np.multiply(read(data)["x"], 24), hours)


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("01/02/2020 10:30 PM", "2020-02-01T22:30"),
        ("13.01.20", "2020-01-13"),
        ("1/13/69", "1969-01-13"),
        ("Mar-21", "2021-03-01"),
        ("2020年3月", "2020-03-01"),
    ],
)
def test_the_advised_format_reads_the_date(save, cell, moment):
    with pytest.raises(fr.DataError) as refusal:
        read(path := save(column([cell])))
    form = re.search(r'date_format="(.*?)"', str(refusal.value))[1]
    days = (np.datetime64(moment) - np.datetime64("1970")) / np.timedelta64(1, "D")
    assert read(fr.scan(path, date_format=form))["x"] == [days]


def test_booleans_keep_their_type(save):
    assert next(batches(save(column(["TRUE", "", "false"])), "x")).columns["x"].values.dtype == bool


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"g","y"\n"ZA",1\n"NA",2\nNA,4\n', ["ZA", "NA", None]),
        ('"g","y"\n"ZA","1"\n"NA","2"\n', ["ZA", "NA"]),
        ('"g","y"\n"male","1"\n"NA","2"\n', ["male", None]),
        ("g,y\nM,1\nF,2\nNA,4\n", ["M", "F", None]),
    ],
)
def test_quotes_tell_what_na_is(save, text, expected):
    assert read(save(text))["g"] == expected


@pytest.mark.parametrize(("levels", "expected"), [(["EU", "NA"], 3), (["EU", "US"], np.nan)])
def test_a_fitted_model_tells_what_na_is(save, tmp_path, levels, expected):
    fit = fr.ols("y ~ g", {"g": levels * 2, "y": [1, 2, 2, 4]})
    fit.save(tmp_path / "model")
    for model in fit, fr.load(tmp_path / "model"):
        assert_allclose(model.predict(save("id,g\n1,EU\n2,NA\n")), [1.5, expected])


def test_labels_in_two_cases(save):
    path = save("g,y\nMale,1\nmale,3\nFemale,7\nFemale,9\n")
    with pytest.raises(fr.DataError, match=r"line 3.*--ignore-case g.*--text g"):
        fr.ols("y ~ g", path)
    joined = fr.ols("y ~ g", fr.scan(path, ignore_case="g"))
    assert joined.coef == pytest.approx({"Intercept": 8, "g[T.male]": -6})
    apart = fr.ols("y ~ g", fr.scan(path, text="g"))
    assert_allclose(apart.predict(path), [1, 3, 8, 8])
    other = fr.ols("y ~ g", {"g": ["MALE", "FEMALE"] * 2, "y": [1, 5, 2, 7]})
    assert_allclose(other.predict(fr.scan(path, ignore_case="g")), [1.5, 1.5, 6, 6])


def test_a_late_word_makes_all_keys_text(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 50)
    path = save(column(["9", "10"] * 50 + ["7A"] * 2))
    for data in path, iter([path]):
        assert fr.ols_by("y ~ 1", data, by="x").keys.tolist() == ["10", "7A", "9"]


def test_the_advised_na_keeps_missing_labels_missing(save):
    path = save("x,g,y\n1,a,2\nn.d.,b,4\n3,NA,9\n4,b,4\n5,a,3\n7,b,8\n")
    with pytest.raises(fr.DataError) as refusal:
        fr.ols("y ~ x + g", path)
    na = ast.literal_eval(re.search(r"na=(.*?)\) /", str(refusal.value))[1])
    expected = fr.ols("y ~ x + g", pd.read_csv(path, na_values="n.d."))
    assert fr.ols("y ~ x + g", fr.scan(path, na=na)).coef == pytest.approx(expected.coef)


@pytest.mark.parametrize("below", ["x,y\n", "\nBy year,\nx,y\n", "low,high\n", "\nlow,high,n\n"])
def test_a_second_table_is_no_spelling_of_missing(save, below):
    path = save(f"x,y\n1,3\n\n2,5\n4,8\n{below}9,1\n7,0\n")
    with pytest.raises(fr.DataError, match=r"second table.*--rows N") as refusal:
        fr.ols("y ~ x", path)
    assert "--na" not in str(refusal.value)
    assert read(fr.scan(path, rows=3)) == {"x": [1, 2, 4], "y": [3, 5, 8]}


def test_names_for_a_file_with_no_header(save):
    path = save("1;oak;2,5\n2;elm;4\n")
    with pytest.raises(fr.DataError, match=r"no header.*--names"):
        fr.ols("y ~ x", path)
    expected = {"x": [1, 2], "g": ["oak", "elm"], "y": [2.5, 4]}
    assert read(fr.scan(path, names=["x", "g", "y"])) == expected
    with pytest.raises(fr.DataError, match="3 cells where the header has 2"):
        read(fr.scan(path, names=["x", "y"], sep=";"))


def test_files_with_options_of_their_own(save):
    german, english = save("x;y\n1.200;1\n", "a.csv"), save("x;y\n1.200;1\n", "b.csv")
    assert read([fr.scan(german, decimal=","), fr.scan(english, decimal=".")])["x"] == [1200, 1.2]


def test_correlation_does_not_judge_labels(save, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)
    path = save("a,b,g,late,m\n1,2,EU,,2020-01\n2,1,NA,,2020-02\n4,7,eu,x,2020-03\n")
    assert fr.corr_matrix(path).names == ["a", "b"]
