"""CSV files as people save them."""

import gzip
import io
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reading import batches, read

import fastreg as fr
import reference
from fastreg._sources.files import delimited

CLEAN = "x,g,y\n1,a,2.5\n2,b,4\n3,a,\n7,b,4.25\n5,c,1000.5\n"
TABLE = {"x": [1, 2, 3, 7, 5], "g": list("ababc"), "y": [2.5, 4, None, 4.25, 1000.5]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["small", "large"])
def save(request, tmp_path, monkeypatch):
    """Saves a file. As a "large" one, each of its lines is a block of its own."""
    if request.param == "large":
        monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)

    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


SAME = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",\n", ",NA\n").replace(",", "  "),
    "decimal commas": EUROPEAN,
    "grouped by points": EUROPEAN.replace("1000", "1.000"),
    "grouped by spaces": EUROPEAN.replace("1000", "1\u00a0000"),
    "grouped by commas": CLEAN.replace("1000.5", '"1,000.5"'),
    "bom": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 4),
    "mixed in the title": "Title\r\n\n" + CLEAN,
    "empty rows": CLEAN.replace("7,", "\n,,\n  \n7,") + ",,\n\n",
    "title": "Sales of 2024\n\n" + CLEAN,
    "spreadsheet title": "Title,,\n,,\nExported,today,\n" + CLEAN,
    "title with a line break": '"Two\nlines"\n' + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "notes": CLEAN + "\nSource: a survey,,\nProvisional\n",
    "padded": CLEAN.replace(",", " , "),
    "padded with NULs": CLEAN.replace("1,a", "1,a\0\0"),
    "padded quotes": CLEAN.replace(",b,", ', "b" ,'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "savetxt": "# " + CLEAN.replace(",\n", ",nan\n").replace(",", " "),
    "write.table": '"x" "g" "y"\n"7" 1 "a" 2.5\n"2" 2 "b" 4\n"9" 3 "a" NA\n'
    '"4" 7 "b" 4.25\n"5" 5 "c" 1000.5\n',
    "write.table of a subset": "x g y\n7 1 a 2.5\n2 2 b 4\n9 3 a NA\n4 7 b 4.25\n5 5 c 1000.5\n",
    "savetxt with a footer": CLEAN.replace(",\n", ",nan\n").replace(",", " ") + "# end of run 7\n",
    "units with digits": CLEAN.replace("y\n", "y\n1/s,,10^3 t\n"),
    "rule and units": CLEAN.replace("y\n", "y\n---,---,---\n(m),,kg/m2\n"),
    "markdown": "".join(f"| {line} |\n" for line in CLEAN.replace(",", " | ").splitlines()).replace(
        "y |\n", "y |\n|---|:-:|--:|\n"
    ),
    "trailing separator in rows": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "saved index": "".join(f"{at or ''},{line}\n" for at, line in enumerate(CLEAN.split())),
    **{na: CLEAN.replace(",\n", f",{na}\n") for na in ["NA", " NA ", "n/a", "NaN", "#N/A", "?"]},
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(save, name):
    path = save(SAME[name])
    assert read(path, "x", "g", "y") == TABLE
    assert read(path) == TABLE


def test_header_in_another_case(save):
    assert read(save(CLEAN.replace("x,g,y", " X,G ,Y")), "x", "g", "y") == TABLE
    assert read(save("x,X\n1,2\n"), "X", "x") == {"X": [2], "x": [1]}


def test_a_fraction_after_many_integers_is_not_rounded(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1,2\n" * 50_000 + "1.6,2\n")
    assert read(tmp_path / "a.csv")["x"] == [1] * 50_000 + [1.6]


def test_apostrophes_and_hashes_are_text(save):
    labels = ["a", "b", "'tis", "#2 coal", "dogs'", '5" pipe']
    assert read(save("g,y\n" + "".join(f"{g},1\n" for g in labels)))["g"] == labels


def test_paths_and_names_are_taken_literally(save):
    save(CLEAN.replace("7", "9"), "x=7/g1.csv")
    assert read(save(CLEAN, "x=7/g[1].csv")) == TABLE
    name = "a'); DROP \"t"
    assert read(save(CLEAN.replace("x", name), "it's.csv"), name) == {name: TABLE["x"]}


def test_na_is_unclear_among_codes_and_missing_among_words(save):
    codes, words = "g,y\nEU,1\nNA,2\n NA,NA\n", "g,y\nmale,1\nNA,2\nNone,-999.0\n"
    with pytest.raises(fr.DataError, match=r"line 3: column g holds 'NA'.*--na \"\".*--na NA"):
        read(save(codes))
    assert read(fr.scan(save(codes), na="")) == {"g": ["EU", "NA", "NA"], "y": [1, 2, None]}
    assert read(fr.scan(save(codes), na="NA"))["g"] == ["EU", None, None]
    assert read(save(words))["g"] == ["male", None, "None"]
    assert read(fr.scan(save(words), na=-999)) == {"g": ["male", "NA", "None"], "y": [1, 2, None]}


def test_dates_booleans_and_late_first_values(save):
    text = "d,b,x\n1970-01-02,TRUE,\n,false,\n1970-01-01 12:00,,\n1970-01-02T00:00:00,True,3\n"
    assert read(save(text)) == {
        "d": [1, None, 0.5, 1],
        "b": [True, False, None, True],
        "x": [None, None, None, 3],
    }


def test_factors_of_numbers_go_by_value(save):
    path = save("g,y\n4,1\n4.0,1\n10,1\n9007199254740993,1\n.,1\n")
    assert read(path, categorical=["g"])["g"] == [4, 4, 10, 2**53 + 1, None]
    path = save("g,y\n4,1\n10,1\nTRUE,1\n3+,1\n")
    assert read(path, categorical=["g"])["g"] == ["4", "10", "TRUE", "3+"]


BROKEN = [
    ("x,y\n1,1\n2,1\n3,1\noops,1\n", r"line 5: column x holds 'oops'.*--na oops.*C\(x\)"),
    ("x,y\noops,1\nbad,1\nworse,1\n4,1\n", "column x holds '(oops|4)'"),
    ("x,y\n,1\n,1\n2,1\noops,1\n", "line 5: column x holds 'oops'"),
    ('x,y\n1,1\n2,1\n3,1\n"1,234",1\n', "line 5: column x holds '1,234'.*--decimal"),
    ("x;y\n1.5;1\n2.5;1\n3,5;1\n", "line 4: column x holds '3,5'.*--decimal"),
    ("x;y\n1.234;2,5\n2.345;3\n", "line 2: column x holds '1.234'.*--decimal"),
    ("x,y\n$1.50,1\n$2,1\n", r"line 2: column x holds '\$1.50'"),
    ("x,y\n12%,1\n7%,1\n", "line 2: column x holds '12%'"),
    ("x,y\n1.5 kg,1\n2 kg,1\n", "line 2: column x holds '1.5 kg'"),
    ("x,y\n01/02/2024,1\n", 'line 2.*--date-format "%d/%m/%Y"'),
    ("x,y\n2024-01-01,1\n2024-01-02,1\n2024-02-30,1\n", "line 4.*'2024-02-30'"),
    ("x,y\n1,1\n2,1\n3,1,5\n4,1\n", "line 4 has 3 cells where the header has 2"),
    ("x,y\n1,1\n2,1\n3,1,\n4,1\n", "line 4 has 3 cells"),
    ("x,y\n1,1,\n2,1,\n3,1,5\n4,1,\n", "line 4 has 3 cells"),
    ("x,y\n1,2,5\n4,3,5\n3,1,5\n", "line 2 has 3 cells"),
    ('x,y\n1,a\n2,"b\n3,c\n4,"d"\n', "line 3: a quoted cell"),
    ("x,y\n1,1\n2,1\n1_0,1\n4,1\n", "line 4: column x holds '1_0'"),
    ("x,y\n1,a\n2,#REF!\n3,b\n", "line 3: column y holds '#REF!', an error"),
    ("x,y\n13/01/2024,1\n01/14/2024,2\n15/01/2024,3\n", "line 3.*the other way"),
    ("x,y\n2024-01-01T10:00Z,1\n2024-01-01T11:00,2\n", "line 3.*no time zone"),
    ("x,y\n25:30,1\n26:10,2\n", "line 2.*hours or with minutes"),
    ("x,y\n1,1\n2,1\n3\n4,1\n", "line 4 has 1 cells"),
    ("x,y\n1,1\n2,1\nremark\n4,1\n", "line 4 has 1 cells"),
    ('x,y\n1,a\n2,b\n3,"c\n4,d\n', "line 4: a quoted cell"),
    ('T\n\nx,y\n1,"a\nb"\n\n,\n2,c\n3,"d\n\ne"\noops,f\n', "line 12: column x"),
    ("x,y,x\n1,2,3\n", "2 columns named 'x'"),
    ("xx,y\n1,2\n", "data.csv has no column 'x'. Did you mean 'xx'"),
    ("1,2\n3,4\n", "line 1 holds numbers where the columns' names"),
    ("x,y\nrow,1,2\nrow,3,4\n", "line 2 has 3 cells where the header has 2"),
    ("x,y\nA,1,2\nB,3,4\n", "line 2 has 3 cells where the header has 2"),
    ('x,y\n1.234,"2,5"\n950,3\n', "line 2: column x holds '1.234'.*--decimal"),
    ("x;y;z\n" + "1.234;1;1\n" * 201 + "2.345;2;0,125\n", "column x holds '1.234'.*--decimal"),
    ("x,y\n1.0D+02,1\n2.5D-01,2\n", "line 2: column x.*not a number"),
    ("x,y\n21-06-02,1\n", '"%d-%m-%y" or .*"%y-%m-%d"'),
    ("x,y\nTue Jun  2 10:00:00 CET 2020,1\n", "Write dates as"),
    ("x,y\nNew York,1\nNew\u00a0York,2\n", "line 3.*--ignore-case x"),
    ("x,y\nabc,a\n1,b\n2,c\n", "line 2: column x holds 'abc'"),
    ("\n", "is empty"),
    ("x,y\n1,a\n2,b\n3,é\n".encode("cp1252"), "line 4 is not utf-8.*--encoding gbk"),
    (gzip.compress(b"x,y\n" + b"1,2\n" * 500)[:-12], "cannot be read"),
]


@pytest.mark.parametrize(("content", "message"), BROKEN, ids=range(len(BROKEN)))
def test_messages(save, content, message):
    with pytest.raises(fr.DataError, match=message):
        read(save(content), "x", "y")


def test_a_late_fault_in_a_long_file_loses_no_rows(tmp_path):
    rows = [f"{at},{at % 7}\n" for at in range(400_000)]
    rows[300_000] = "300000,  n/a \n"
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(rows))
    found = [batch.columns["x"].values for batch in batches(tmp_path / "a.csv")]
    assert np.array_equal(np.concatenate(found), np.arange(400_000))


def test_a_late_spelling_of_missing(tmp_path):
    rows = [f"{at},{'N/A' if at == 250_000 else 1}\n" for at in range(400_000)]
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(rows))
    found = [batch.columns for batch in batches(tmp_path / "a.csv")]
    x, y = (np.concatenate([columns[name].values for columns in found]) for name in "xy")
    assert np.array_equal(x, np.arange(400_000))
    assert np.flatnonzero(np.isnan(y)).tolist() == [250_000]


def test_a_cut_gzip_file_is_refused(tmp_path):
    text = "x,y\n" + "".join(f"{at},{at % 7}\n" for at in range(100_000))
    for cut in 4, 20_000:
        (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode(), 1)[:-cut])
        with pytest.raises(fr.DataError, match="cannot be read"):
            list(batches(tmp_path / "a.csv.gz"))


def test_options(save):
    path = save("y:x\n甲:乙\n1,234:丙\n".encode("gbk"))
    data = fr.scan(path, sep=":", decimal=",", skip=1, encoding="gbk")
    assert read(data) == {"甲": [1.234], "乙": ["丙"]}
    assert read(fr.scan(save('x\n"1,234"\n'), decimal=".")) == {"x": [1234]}


@pytest.mark.parametrize(
    "option",
    [
        {"sep": "::"},
        {"decimal": ";"},
        {"skip": -1},
        {"encoding": "hex"},
        {"rows": 0},
        {"date_format": "%Q"},
    ],
)
def test_bad_options(option):
    with pytest.raises(fr.DataError, match=next(iter(option))):
        fr.scan("a.csv", **option)


def test_a_separator_of_several_bytes(save):
    assert read(fr.scan(save('x，g\n1，"a，b"\n2，c\n'), sep="，")) == {
        "x": [1, 2],
        "g": ["a，b", "c"],
    }


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode())))
    assert read("-") == TABLE


def test_a_later_file_cannot_turn_numbers_into_a_factor(save):
    paths = [save("x,y\n1,2\n2,5\n", "a.csv"), save("y,x\n1,oops\n", "b.csv")]
    for order in paths, paths[::-1]:
        with pytest.raises(fr.DataError, match=r"b\.csv, line 2: column x holds 'oops'"):
            fr.ols("y ~ x", order)


def test_chinese_names():
    path = reference.path("textbook/bank_loans_zh.csv")
    expected = reference.table("textbook/bank_loans_zh.csv")
    assert read(path) == {name: column.tolist() for name, column in expected.items()}


NUMBERS = st.none() | st.floats(allow_nan=False, allow_infinity=False)
LABELS = st.sampled_from(["a", "b c", "d,e", "f;g", 'h"i', "j\nk", "é"])


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(st.tuples(NUMBERS, LABELS, st.sampled_from(["", "", "\n", "\r"])), min_size=1),
    sep=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_table_reads_back_exactly(save, rows, sep, end):
    text = f"x{sep}g{end}"
    for x, g, extra in rows:
        quoted = g.replace('"', '""')
        text += f'{"" if x is None else x}{sep}"{quoted}"{end}{extra}'
    expected = {"x": [row[0] for row in rows], "g": [row[1] for row in rows]}
    assert read(save(text), "x", "g", keep_gaps=True) == expected


def test_points_that_may_group_thousands_need_a_stated_mark(save):
    path = save("x;y\n1;950\n2;1.200\n3;2.345\n")
    with pytest.raises(fr.DataError, match=r"line 3: column y holds '1\.200'.*--decimal"):
        read(path)
    assert read(fr.scan(path, decimal=","))["y"] == [950, 1200, 2345]
    assert read(save("x;y\n1;950.000\n2;1.200\n"))["y"] == [950, 1.2]


@pytest.mark.parametrize(
    "text",
    ["x,z\n1,0\n2,0\n3,0\n,\n4,0\n\n,\n", 'x\n1\n2\n3\n""\n4\n', "x\n1\n2\n3\n\n4\n\n"],
    ids=["wide", "lone", "lone and blank"],
)
def test_predictions_stay_in_step_past_a_row_of_empty_cells(save, text):
    fit = fr.ols("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]})
    np.testing.assert_allclose(fit.predict(save(text)), [2.8, 3.4, 4, np.nan, 4.6])


@pytest.mark.parametrize("cell", ["39.1 mm", "$12", "12%"])
def test_a_unit_is_not_taken_for_a_spelling_of_missing(save, cell):
    with pytest.raises(fr.DataError, match="Remove the unit"):
        read(save(f"x,y\n1,{cell}\n"))


def test_too_few_names_do_not_shift_the_columns(save):
    with pytest.raises(fr.DataError, match="line 1 has 3 cells"):
        read(fr.scan(save("a 1 2\nb 3 4\n"), names=["g", "x"], sep=" "))


@pytest.mark.parametrize("cell", ["03JAN1970:06:00:00", "Sat Jan  3 06:00:00 1970"])
def test_times_from_sas_and_ctime(save, cell):
    assert read(save(f"x,y\n{cell},1\n"))["x"] == [2.25]


def test_wide_letters_can_be_joined(save):
    assert read(fr.scan(save("g,y\nOslo,1\nＯｓｌｏ,2\n"), ignore_case="g"))["g"] == ["oslo"] * 2


def test_a_glob_passes_over_empty_parts(save):
    save(CLEAN, "part-0.csv")
    assert read(save("", "part-1.csv").with_name("part-*")) == TABLE


def test_a_byte_order_mark_before_a_first_row_of_data(save):
    assert read(fr.scan(save("\ufeff1,2\n3,4\n"), names="x,y")) == {"x": [1, 3], "y": [2, 4]}
