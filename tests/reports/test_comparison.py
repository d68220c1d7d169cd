"""Fits side by side, in every form."""

import html
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fastreg as fr
from fastreg._diagnostics.fit_view import fit_view
from fastreg._display.comparison import side_by_side

rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.normal(size=(60, 3)), columns=[*"abe"]).eval("y = 2 * a - b / 3 + e")
FITS = [fr.ols("y ~ a + a:b", DATA), fr.ols("y ~ b * a", DATA, cov_type="HC1")]
OTHERS = [smf.ols("y ~ a + a:b", DATA).fit(), smf.ols("y ~ a * b", DATA).fit(cov_type="HC1")]
NAMES = [r"\input{x}", "a|b", "=1+1", "[x] *y* $5_%&#~^", "<b>--`"]
ODD = fr.compare({"<i>&": fr.ols(pd.DataFrame(rng.normal(size=(60, 5)), columns=NAMES), DATA.y)})


def cells(table):
    lines = (line for line in table.to_markdown().splitlines() if line.startswith("|"))
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def test_the_figures_are_those_of_statsmodels():
    rows = cells(fr.compare(FITS, digits=4, stars=False))
    assert [row[0] for row in rows[3:11:2]] == ["Intercept", "a", "a:b", "b"]
    assert rows[7][1:] == [f"{other.params['a:b']:.4f}" for other in OTHERS]
    assert rows[10][1:] == ["", f"({OTHERS[1].bse['b']:.4f})"]
    assert rows[11:] == [
        ["Observations", "60", "60"],
        ["R-squared", *(f"{other.rsquared:.4f}" for other in OTHERS)],
    ]
    assert "(1): classical (2): heteroskedasticity-robust (HC1)" in fr.compare(FITS)


def test_choices():
    p = OTHERS[1].pvalues["b"]
    table = fr.compare(FITS, keep=["b", "a"], labels={"a": "Age"}, stars=[p / 9, 2 * p, 3 * p])
    assert [row[0] for row in cells(table)[3:7]] == ["b", "", "Age", ""]
    assert cells(table)[3][2] == f"{OTHERS[1].params['b']:.3f}**"
    assert cells(fr.compare(FITS, labels=["Small", "Large"]))[0] == ["", "Small", "Large"]
    assert "Intercept" not in fr.compare(FITS, drop="Intercept")


def test_effects_and_further_tables_get_rows():
    plain = fit_view(FITS[0]._estimate)
    stage = fr.Table({"term": ["a"], "fvalue": [12.5]}, title="First stage")
    views = [plain, replace(plain, absorbed={"firm": 9}, rsquared_within=0.25, tables=[stage])]
    text = side_by_side(views, ["1", "2"], {}, {}, 2, ()).markdown()
    for row in ("firm | No | Yes |", "Within R-squared |  | 0.25 |", "a, fvalue |  | 12.50 |"):
        assert row in text


def test_names_stay_text(tmp_path):
    assert [html.unescape(re.sub(r"\\(.)", r"\1", row[0])) for row in cells(ODD)[5:15:2]] == NAMES
    assert {len(row) for row in cells(ODD)} == {2}
    assert r"\textbackslash{}input\{x\} &" in ODD.to_latex()
    ODD.save(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert not re.search("<[bi]>", page + ODD.to_markdown())
    assert all(name in html.unescape(re.sub("<.*?>", "", page)) for name in NAMES)
    ODD.save(tmp_path / "a.xlsx")
    column = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][4:14:2]
    assert [(cell.value, cell.data_type) for cell in column] == [(name, "s") for name in NAMES]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_with_no_package(tmp_path):
    ODD.save(tmp_path / "a.tex")
    page = r"\documentclass{article}\begin{document}\input{a}\end{document}"
    command = ["pdflatex", "-halt-on-error", "-jobname=page", page]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout


def test_a_workbook_keeps_the_numbers(tmp_path):
    fr.compare(FITS, keep="a").save(tmp_path / "a.xlsx")
    estimate, error = openpyxl.load_workbook(tmp_path / "a.xlsx").active["C"][2:4]
    assert [estimate.value, error.value] == pytest.approx([OTHERS[1].params.a, OTHERS[1].bse.a])
    assert (estimate.number_format, error.number_format) == (r"0.000\*\*\*", "(0.000)")


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: fr.compare([]), "Pass fits"),
        (lambda: fr.compare(OTHERS), "Pass fits"),
        (lambda: fr.compare(FITS, keep="c"), "no coefficient or term 'c'"),
        (lambda: fr.compare(FITS, labels=["one"]), "1 heads for 2"),
        (lambda: fr.compare(FITS, stars=[5]), "p-values"),
        (lambda: fr.compare(FITS).save("a.pdf"), r"\.tex"),
    ],
)
def test_refusals_give_a_remedy(call, remedy):
    with pytest.raises(fr.DataError, match=remedy):
        call()


def test_an_effect_or_a_label_may_be_spelt_either_way():
    data = DATA.assign(g=np.arange(60) % 2, h=np.arange(60) % 3)
    fits = [fr.ols(f"y ~ I(a^2) | {effect}", data) for effect in ("g^h", "h:g")]
    rows = cells(fr.compare(fits, labels={"I(a**2)": "Square"}))
    assert [row for row in rows if "Fixed" in row[0]] == [["Fixed effects: g^h", "Yes", "Yes"]]
    assert rows[3][0] == "Square"


def test_groups_stand_side_by_side():
    data = DATA.assign(g=np.where(np.arange(60) < 20, "few", "many"))
    rows = cells(fr.compare(fr.ols_by("y ~ a", data, by="g")))
    assert (rows[0], rows[-2]) == (["", "few", "many"], ["Observations", "20", "40"])
