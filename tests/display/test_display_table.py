import datetime
import pickle
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest

from fastreg._errors import DataError
from fastreg._format.document import Equation, Facts, Heading, Notes, Paragraph, Summary
from fastreg._format.table import Table
from fastreg._format.tabulate import tabulate

MIXED = {
    "terms": [("a",), ("a", "b")],
    "year": [2023, 2024],
    "cp": [1.5, np.nan],
    "kept": [True, False],
    "day": np.array(["2024-01-31", "NaT"], "M8[s]"),
    "name": ["x", "y"],
}


def test_columns_are_read_only_views():
    values = np.arange(3.0)
    table = Table({"a": values})
    assert np.shares_memory(table["a"], values)
    assert values.flags.writeable
    assert not table["a"].flags.writeable
    assert not pickle.loads(pickle.dumps(table))["a"].flags.writeable
    assert (len(table), table.columns, "a" in table, "b" in table) == (3, ("a",), True, False)


def test_mistakes_are_named():
    with pytest.raises(KeyError, match=r"'c'.*'a', 'b'"):
        Table({"a": [1], "b": [2]})["c"]
    with pytest.raises(DataError, match="'b' has 1 row but 'a' has 2"):
        Table({"a": [1, 2], "b": [2]})
    with pytest.raises(DataError, match=r"'a' has shape \(2, 2\)"):
        Table({"a": np.eye(2)})


def test_every_kind_of_column_prints():
    assert str(Table(MIXED)).splitlines() == [
        "terms  year   cp  kept   day         name",
        "-----------------------------------------",
        "a      2023  1.5  True   2024-01-31  x",
        "a, b   2024  n/a  False  n/a         y",
    ]


def test_every_kind_of_column_converts():
    table = Table(MIXED)
    first = [["a"], 2023, 1.5, True, datetime.datetime(2024, 1, 31), "x"]
    assert list(table.to_polars().row(0)) == first
    assert list(table.to_arrow().to_pylist()[0].values()) == first
    frame = table.to_pandas()
    assert frame.iloc[0].tolist() == [("a",), *first[1:]]
    frame.loc[0, "cp"] = 9
    assert table["cp"][0] == 1.5


def test_empty_tables_print():
    assert str(Table({"a": []})) == "a\n-\n0 rows"
    assert "0 rows" in Table({})._repr_html_()


def test_pvalues_come_from_their_logarithm_where_they_underflow():
    table = Table({"pvalue": [0.0], "log10_pvalue": [-500.0], "f_pvalue": [0.5]})
    assert str(table).split() == ["pvalue", "f_pvalue", "-" * 19, "1.00e-500", "0.5000"]


def test_ten_million_rows_print_as_head_and_tail_without_a_copy():
    table = Table({"row": np.arange(10_000_000, dtype=np.int32)})
    tracemalloc.start()
    words = str(table).split()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert words[11:14] == ["9", "...", "9999990"]
    assert words[-3:] == ["9999999", "10,000,000", "rows"]
    assert peak < 1e6


def test_names_line_up_by_display_width():
    lines = str(Table({"term": ["广告费", "cafe\u0301"], "b": [1, 2]})).splitlines()
    assert lines[2:] == ["广告费  1", "cafe\u0301    2"]


def test_a_long_name_is_kept_whole_and_the_numbers_stay_in_line():
    lines = str(Table({"term": ["short", "n" * 99], "b": [1, 2]})).splitlines()
    assert lines[2:] == ["short  1", "n" * 99, "       2"]


def test_a_wide_table_continues_in_panels_that_repeat_the_first_column():
    text = str(Table({"key": ["k"]} | {f"column{i}": [i] for i in range(30)}))
    assert max(map(len, text.splitlines())) <= 100
    rows = [panel.splitlines()[2].split() for panel in text.split("\n\n")]
    assert {row[0] for row in rows} == {"k"}
    assert [int(cell) for row in rows for cell in row[1:]] == list(range(30))


def everywhere(words):
    """A summary with these words in each of the ten places that take text."""
    blocks = Heading(words), Paragraph(words), Equation([words]), Notes([words])
    table = tabulate(Table({words: [words] * 2}).to_dict())
    return Summary(words, *blocks, Facts({words: words}), table)


def test_text_stays_text_in_html():
    words = r"<b>a & b</b> $x$ \(y\)"
    root = ElementTree.fromstring(everywhere(words).html())
    assert "".join(root.itertext()).count(words) == 10
    assert root.find(".//b") is None
    assert all(len(run) == 1 for run in root.itertext() if "$" in run or "\\" in run)


def test_control_characters_are_spelled_out():
    assert str(everywhere("a\x1b[2J\r\n\u202eb")).count(r"a\x1b[2J\r\n\u202eb") == 10


def test_prose_wraps_and_can_still_be_searched():
    sentence = " ".join(f"word{i}" for i in range(50))
    summary = Summary("Title", Notes([sentence]))
    assert max(map(len, str(summary).splitlines())) <= 80
    assert sentence in summary
    assert "word50" not in summary
