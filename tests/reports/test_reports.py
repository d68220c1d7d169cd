import base64
import html
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib import pyplot
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._api.report import check_report_path
from fastreg._report import charts, page, workbook

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
SIMPLE = "body_mass_g ~ flipper_length_mm"
X, Y = [1, 2, 3, 4, 5, 6], [2, 4, 5, 4, 5, 9]
NAMES = ["<script>alert(1)</script>", "=1+1", "$x$", '"><b>', "{{7*7}}", "<r>&</r>", "http://a.b"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.source, self.tags, self.links = path.read_text("utf-8"), set(), []
        self.text = ""
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def as_page(tmp_path):
    def written(fit, *data):
        fit.report(tmp_path / "report.html", *data)
        return Page(tmp_path / "report.html")

    return written


@pytest.fixture
def as_sheet(tmp_path):
    def written(fit, *data, **weights):
        fit.report(tmp_path / "report.xlsx", *data, **weights)
        return openpyxl.load_workbook(tmp_path / "report.xlsx").active

    return written


def values(sheet, cells):
    return [cell.value for row in sheet[cells] for cell in row]


def test_the_page_is_whole_and_needs_nothing_else(as_page):
    figures = pyplot.get_fignums()
    found = as_page(fr.ols(SIMPLE, PENGUINS), PENGUINS)
    for words in ("body_mass_g = -5780.83", "The relation is curved", "Analysis of variance"):
        assert words in found.text
    assert len(found.links) == 5
    for link in found.links:
        assert base64.b64decode(link.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"
    assert found.tags.isdisjoint({"script", "link"})
    assert "url(" not in found.source
    assert pyplot.get_fignums() == figures


def test_without_data_the_parts_that_need_none(as_page, as_sheet):
    fit = fr.ols(f"{SIMPLE} + species", PENGUINS)
    found = as_page(fit)
    assert all(words in found.text for words in ("without the data", "Type II", "VIF"))
    assert not found.links
    assert "without the data" in as_sheet(fit)["A26"].value


def test_names_stay_text(as_page, as_sheet):
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(30, len(NAMES))), columns=NAMES)
    y = pd.Series(random.normal(size=30), name=r"</title><i>$\a$")
    fit = fr.ols(data, y)
    found = as_page(fit, data, y)
    assert all(name in found.text for name in [*NAMES, y.name])
    assert found.tags.isdisjoint({"script", "b", "i", "r"})
    sheet = as_sheet(fit, data, y)
    assert values(sheet, f"A18:A{17 + len(NAMES)}") == NAMES
    cells = [cell for each in sheet.parent for row in each.iter_rows() for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_a_name_stays_text_in_a_picture_and_its_attribute(as_page):
    x = pd.Series(X, name='"><b>')
    found = as_page(fr.ols(x, Y), x, Y)
    assert "b" not in found.tags
    assert x.name in html.unescape(found.source.partition("<img alt=")[2][:100])


def test_the_sheet_has_the_toolpak_layout_and_the_figures_of_statsmodels(as_sheet):
    sheet = as_sheet(fr.ols(SIMPLE, PENGUINS), PENGUINS)
    other = smf.ols(SIMPLE, pd.read_csv(PENGUINS)).fit()
    assert values(sheet, "A1:A24") == [
        *("SUMMARY OUTPUT", None, "Regression Statistics", "Multiple R", "R Square"),
        *("Adjusted R Square", "Standard Error", "Observations", None, "ANOVA", None),
        *("Regression", "Residual", "Total", None, None, "Intercept", "flipper_length_mm", None),
        "Left out for a missing value: 2. See the Notes sheet.",
        *(None, "RESIDUAL OUTPUT", None, "Observation"),
    ]
    assert values(sheet, "B11:F11") == ["df", "SS", "MS", "F", "Significance F"]
    assert values(sheet, "B16:E16") == ["Coefficients", "Standard Error", "t Stat", "P-value"]
    limits, resid = other.conf_int(), other.resid
    for cells, expected in {
        "B4:B8": [other.rsquared**0.5, other.rsquared, other.rsquared_adj, other.scale**0.5, 342],
        "B12:F12": [1, other.ess, other.ess, other.fvalue, other.f_pvalue],
        "B13:D13": [340, other.ssr, other.scale],
        "B14:C14": [341, other.centered_tss],
        "B17:I18": np.c_[other.params, other.bse, other.tvalues, other.pvalues, limits, limits],
        "A25:D366": np.c_[resid.index + 1, other.fittedvalues, resid, resid / resid.std()],
    }.items():
        assert_allclose(values(sheet, cells), np.ravel(expected), rtol=1e-9)
    assert sheet.max_row == 366


def test_departures_from_the_toolpak_are_stated(as_sheet):
    weights = [0, 1, 2, 3, 4, 5]
    fit = fr.ols(X, Y, intercept=False, weights=weights, cov_type="HC3")
    sheet = as_sheet(fit, X, Y, weights=weights)
    assert values(sheet, "A17:C17") == ["Intercept", 0, "n/a"]
    assert all(words in sheet["A20"].value for words in ("HC3", "no intercept", "Weighted"))
    assert values(sheet, "E24:E29") == ["Weight", *weights[1:]]


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize(
    ("formula", "y"),
    [
        ("y ~ x", X),
        ("y ~ x", [3] * 6),
        ("y ~ C(x)", Y),
        ("y ~ 1", Y),
        ("y ~ x + I(2 * x)", np.multiply(Y, 1e160)),
    ],
)
def test_degenerate_fits_have_reports_that_say_why(formula, y, as_page, as_sheet):
    data = {"x": X, "y": y}
    fit = fr.ols(formula, data)
    assert fit.notes[0] in as_page(fit, data).text
    assert fit.notes[0] in values(as_sheet(fit, data).parent["Notes"], "A1:A9")


@pytest.mark.parametrize(("room", "last"), [(30, 6), (29, "6 rows do not fit on a sheet.")])
def test_residuals_are_listed_only_if_all_fit(room, last, as_sheet, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", room)
    sheet = as_sheet(fr.ols(X, Y), X, Y)
    assert str(sheet.cell(sheet.max_row, 1).value).endswith(str(last))


def test_a_failure_leaves_the_earlier_report(tmp_path, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    path = tmp_path / "report.html"
    path.write_text("earlier")
    monkeypatch.setattr(page, "_plots", fail)
    with pytest.raises(KeyboardInterrupt):
        fr.ols(X, Y).report(path, X, Y)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_a_report_never_replaces_its_data(tmp_path):
    path = tmp_path / "data.xlsx"
    pd.DataFrame({"x": X, "y": Y}).to_excel(path, index=False)
    before = path.read_bytes()
    with pytest.raises(fr.DataError, match="holds the data"):
        fr.ols("y ~ x", path).report(path, tmp_path / "*.xlsx")
    assert path.read_bytes() == before


def test_a_path_is_checked_without_being_made(tmp_path):
    with pytest.raises(fr.DataError, match=r"\.html or \.xlsx"):
        check_report_path(tmp_path / "report.pdf")
    with pytest.raises(FileNotFoundError):
        check_report_path(tmp_path / "absent" / "report.html")
    check_report_path(tmp_path / "REPORT.HTML")
    assert not list(tmp_path.iterdir())


@pytest.mark.engine
def test_on_dask_the_parts_that_need_no_row_order(as_page, as_sheet):
    import dask.dataframe

    with dask.config.set(scheduler="synchronous"):
        frame = dask.dataframe.from_pandas(pd.read_csv(PENGUINS), npartitions=2)
        fit = fr.ols(SIMPLE, frame)
        found, sheet = as_page(fit, frame), as_sheet(fit, frame)
    assert all(words in found.text for words in ("The relation is curved", "no plots"))
    assert "Dask does not keep" in sheet["A24"].value


def test_alpha_sets_the_limits(tmp_path):
    other = smf.ols("y ~ x", pd.DataFrame({"x": X, "y": Y})).fit()
    for name in ("a.html", "a.xlsx"):
        fr.ols(X, Y).report(tmp_path / name, alpha=0.1)
    assert "Lower 90%" in Page(tmp_path / "a.html").text
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert values(sheet, "F16:I16") == ["Lower 95%", "Upper 95%", "Lower 90.0%", "Upper 90.0%"]
    assert_allclose(values(sheet, "F17:I18"), np.c_[other.conf_int(), other.conf_int(0.1)].ravel())


def test_a_stepwise_search_has_its_steps(as_page, as_sheet):
    result = fr.stepwise(f"{SIMPLE} + sex + bill_length_mm", PENGUINS)
    assert all(words in as_page(result).text for words in ("Steps", "Excluded terms", "optimistic"))
    steps = as_sheet(result, PENGUINS).parent["Selection"]
    assert values(steps, "C2:C4") == ["term", "flipper_length_mm", "sex"]


def test_each_numeric_predictor_has_the_toolpaks_two_charts(as_sheet):
    data = pd.read_csv(PENGUINS).dropna().rename(columns={"year": "=a!B1"})
    book = as_sheet(fr.ols(f"{SIMPLE} + sex + `=a!B1`", data), data).parent
    found = book["Charts"]._charts
    assert [chart.title.tx.rich.p[0].r[0].t for chart in found] == [
        f"{x} {kind} Plot"
        for x in ("flipper_length_mm", "=a！B1")
        for kind in ("Residual", "Line Fit")
    ]
    other = smf.ols(f"{SIMPLE} + sex + Q('=a!B1')", data).fit()
    columns = [other.resid, data.body_mass_g, other.fittedvalues]
    for series, y in zip([*found[0].series, *found[1].series], columns, strict=True):
        for axis, expected in ((series.xVal, data.flipper_length_mm), (series.yVal, y)):
            cells = axis.numRef.f.partition("!")[2].replace("$", "")
            assert_allclose(values(book["Chart data"], cells), expected, atol=1e-6)


def test_charts_of_many_rows_show_a_sample(as_sheet, monkeypatch):
    monkeypatch.setattr(charts, "MOST_POINTS", 50)
    book = as_sheet(fr.ols("body_mass_g ~ species", PENGUINS), PENGUINS).parent
    assert (book["Charts"]["A1"].value, book["Chart data"].max_row) == ("A random 50 rows.", 51)
