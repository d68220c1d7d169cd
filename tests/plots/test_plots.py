import io
import tracemalloc
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import dates, font_manager, pyplot
from matplotlib.collections import PathCollection, PolyCollection, QuadMesh
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastreg as fr
from fastreg import plot

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
OF_FITS = [plot.fit_line, plot.residuals, plot.qq, plot.influence]


@pytest.fixture(autouse=True)
def closed_figures():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def line_data(n=40):
    random = np.random.default_rng(n)
    x = random.uniform(1, 9, n)
    return x, 2 * x + random.normal(size=n)


def artists(ax, kind):
    return [each for each in ax.collections if isinstance(each, kind)]


def dots(ax):
    return np.asarray(artists(ax, PathCollection)[0].get_offsets())


def rendered(ax):
    """Saving is when missing glyphs, bad mathtext and bad limits show."""
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return ax


def in_view(ax, points):
    shares = (ax.transData + ax.transAxes.inverted()).transform(points)
    return ((shares > 0) & (shares < 1)).all()


def test_scatter_draws_the_complete_rows_of_vectors_and_files():
    frame = pd.read_csv(PENGUINS)[["bill_depth_mm", "body_mass_g"]]
    for ax in (
        plot.scatter(frame.bill_depth_mm, frame.body_mass_g),
        plot.scatter("bill_depth_mm", "body_mass_g", PENGUINS),
    ):
        assert_array_equal(dots(ax), frame.dropna())
        assert [ax.get_xlabel(), ax.get_ylabel()] == list(frame)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x)", "y ~ x + I(x**2)", "y ~ x - 1"])
def test_the_curve_and_both_bands_are_those_of_statsmodels(formula):
    data = pd.DataFrame(dict(zip("xy", line_data(), strict=True)))
    ax = plot.fit_line(fr.ols(formula, data), data, alpha=0.1)
    x, y = ax.lines[0].get_data()
    other = smf.ols(formula.replace("log", "np.log"), data).fit()
    expected = other.get_prediction(pd.DataFrame({"x": x})).summary_frame(0.1)
    assert_allclose(y, expected["mean"])
    for band, name in zip(artists(ax, PolyCollection), ["mean", "obs"], strict=True):
        limits = expected[[f"{name}_ci_lower", f"{name}_ci_upper"]]
        assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(limits))


def test_other_predictors_are_held_and_the_points_adjusted():
    data, formula = pd.read_csv(PENGUINS).dropna(), "body_mass_g ~ bill_depth_mm + year + species"
    fit, other = fr.ols(formula, data), smf.ols(formula, data).fit()
    for at, species in ((None, "Adelie"), ({"species": "Gentoo"}, "Gentoo")):
        ax = plot.fit_line(fit, data, x="bill_depth_mm", at=at)
        held = data.assign(year=data.year.mean(), species=species)
        assert_allclose(dots(ax)[:, 1], other.predict(held) + other.resid)
        assert f"species = {species}" in ax.get_title()
    with pytest.raises(fr.DataError, match="x=, from: bill_depth_mm, year"):
        plot.fit_line(fit, data)


def test_residuals_of_each_kind_are_those_of_statsmodels():
    x, y = line_data()
    d, other = fr.ols(x, y).diagnose(x, y), sm.OLS(y, sm.add_constant(x)).fit()
    measures = other.get_influence()
    assert_allclose(dots(plot.residuals(d)), np.c_[other.fittedvalues, other.resid])
    for kind, expected in {
        "standardized": other.resid_pearson,
        "rstandard": measures.resid_studentized_internal,
        "rstudent": measures.resid_studentized_external,
    }.items():
        ax = plot.residuals(d, x="x1", kind=kind)
        assert_allclose(dots(ax), np.c_[x, expected])
        assert sorted(line.get_ydata()[0] for line in ax.lines) == [-2, 0, 2]
    ax = plot.influence(d)
    assert_allclose(dots(ax), np.c_[measures.hat_matrix_diag, measures.resid_studentized_internal])
    assert ax.texts[0].get_text() == str(measures.cooks_distance[0].argmax())


@pytest.mark.parametrize("n", [40, 300_000])
@pytest.mark.parametrize("counted", [False, True])
def test_each_point_of_a_qq_plot_has_its_exact_rank(n, counted):
    x, y = line_data(n)
    counts = np.arange(n) % 4 if counted else None
    fit = fr.ols(x, y, freq_weights=counts)
    normal, values = dots(plot.qq(fit, x, y, kind="resid", freq_weights=counts)).T
    x, y = (np.repeat(each, counts if counted else 1) for each in (x, y))
    expected = np.sort(y - np.polyval(np.polyfit(x, y, 1), x))
    ranks = np.rint(stats.norm.cdf(normal) * len(x) - 0.5).astype(int)
    assert_allclose(values, expected[ranks], atol=1e-9)
    assert (ranks[0], ranks[-1]) == (0, len(x) - 1)
    assert len(ranks) < 15_000


def test_rows_that_the_fit_left_out_are_not_drawn():
    x, y = line_data()
    weights = np.r_[0, np.linspace(1, 2, 39)]
    y[1] = np.nan
    d = fr.ols(x, y, weights=weights).diagnose(x, y, weights=weights)
    assert [len(dots(draw(d))) for draw in OF_FITS] == [38] * 4
    assert "√w" in plot.qq(d).get_ylabel()


@pytest.mark.parametrize("wild", [12, -1e4, 1e15])
def test_density_keeps_its_detail_and_an_outlier_its_place(wild):
    x, y = line_data(300_000)
    x[-7] = y[-7] = wild
    ax = rendered(plot.scatter(x, y))
    [mesh] = artists(ax, QuadMesh)
    assert mesh.get_array().count() > 3000
    assert 0 < len(x) - mesh.get_array().sum() < 3000
    assert [wild, wild] in dots(ax).tolist()
    assert in_view(ax, dots(ax))
    corners = (ax.transData + ax.transAxes.inverted()).transform([[1, 2], [9, 18]])
    assert (corners[1] - corners[0] > 0.5).all()


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_the_rows():
    peaks = []
    for n in (600_000, 2_400_000):
        x, y = line_data(n)
        d = fr.ols(x, y).diagnose(x, y)
        tracemalloc.start()
        plot.residuals(d)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


START = np.datetime64("2024-03-01", "ns")
AWKWARD = {
    "huge": lambda x, y: (x * 1e160, y * 1e160),
    "tiny": lambda x, y: (x * 1e-300, y * 1e-300),
    "offset": lambda x, y: (x + 1e13, y),
    "days": lambda x, y: (START + (x * 1e15).astype("m8[ns]"), y),
    "milliseconds": lambda x, y: (START + (x * 1e7).astype("m8[ns]"), y),
    "durations": lambda x, y: ((x * 1e3).astype("m8[s]"), y),
    "two values": lambda x, y: (x > 5, y > 10),
}


@pytest.mark.parametrize("case", AWKWARD)
@pytest.mark.parametrize("n", [40, 20_000])
def test_awkward_scales_fill_the_view(case, n):
    x, y = AWKWARD[case](*line_data(n))
    d = fr.ols(x, y).diagnose(x, y)
    line, *others = axes = pyplot.subplots(4)[1]
    assert [draw(d, ax=ax) for draw, ax in zip(OF_FITS, axes, strict=True)] == list(axes)
    rendered(line)
    assert all(in_view(ax, dots(ax)) for ax in [line, *others])
    assert np.ptp(dots(line)[:, 0]) > 0.8 * np.ptp(line.get_xlim())


def test_durations_are_days_and_early_dates_are_dates():
    days, y = np.array([10, 400, 9000, 20_000]), [2, 4, 5, 4]
    x = days.astype("m8[D]")
    d = fr.ols(x, y).diagnose(x, y)
    for ax in (plot.scatter(x, y), plot.fit_line(d), plot.residuals(d, x="x1")):
        assert ax.get_xlabel() == "x1 (days)"
        assert_array_equal(dots(ax)[:, 0], days)
    assert plot.scatter((days // 100).astype("M8[D]"), y).get_xlabel() == "x1"


@pytest.mark.parametrize(
    ("term", "values", "held"),
    [
        ("g", np.array([1, 1, 1, 5], "M8[D]"), "1970-01-03"),
        ("g", np.array([1, 1, 1, 5], "m8[D]"), "2 days"),
        ("C(g)", np.array([1, 1, 1, 5], "M8[D]"), "1970-01-02"),
        ("C(g)", np.array([1, 1, 1, 5], "m8[D]"), "1"),
        ("C(g)", np.array([0.1, 0.1, 0.1, 5], np.float32), "0.1"),
    ],
)
def test_other_predictors_of_any_type_are_held(term, values, held):
    x, y = line_data()
    data = {"x": x, "y": y, "g": np.tile(values, 10)}
    ax = plot.fit_line(fr.ols(f"y ~ x + {term}", data), data=data, x="x")
    assert ax.get_title() == f"At g = {held}"


def test_the_tick_of_a_far_point_has_the_digits_that_set_it_apart():
    x, y = line_data(20_000)
    y[0] = 5000
    ticks = rendered(plot.scatter(x, y + 1e6)).get_yticklabels(minor=True)
    assert [tick.get_text() for tick in ticks] == ["1005000"]


def test_dates_go_on_a_date_axis():
    x, y = AWKWARD["days"](*line_data())
    ax = rendered(plot.fit_line(fr.ols(x, y), x, y))
    assert_allclose(dots(ax)[:, 0], dates.date2num(x))
    assert "Apr" in [label.get_text() for label in ax.get_xticklabels()]


@pytest.mark.parametrize("y", [[2, 4, 6, 8], [3, 3, 3, 3], [2, 5]])
def test_a_perfect_fit_has_its_line_and_says_why_it_has_no_residuals(y):
    x = np.arange(len(y))
    with pytest.warns(fr.FitWarning):
        d = fr.ols(x, y).diagnose(x, y)
    assert_array_equal(dots(rendered(plot.fit_line(d))), np.c_[x, y])
    for ax in plot.diagnostics(d).axes:
        assert "perfect fit" in ax.texts[0].get_text()


def test_a_row_of_leverage_one_is_named():
    x, y = [8] * 5 + [19], [6, 5, 7, 8, 8, 12]
    title = rendered(plot.influence(fr.ols(x, y), x, y)).get_title()
    assert "no finite value, such as 5" in title


@pytest.mark.parametrize("name", [r"$\nonsense$", "_hidden", "销售额"])
def test_names_stay_text_and_no_setting_changes(name):
    families = " ".join(font_manager.get_font_names())
    if not name.isascii() and "CJK" not in families and "Hei" not in families:
        pytest.skip("no Chinese font is installed")
    x, y = line_data()
    x, before = pd.Series(x, name=name), dict(matplotlib.rcParams)
    ax = rendered(plot.fit_line(fr.ols(x, y), x, y))
    assert ax.get_xlabel() == name
    assert name in ax.get_title()
    ax = rendered(plot.corr_matrix({name: x, "y": y}))
    assert ax.get_xticklabels()[0].get_text() == name
    assert dict(matplotlib.rcParams) == before


def test_the_heat_map_holds_the_correlations():
    expected = pd.read_csv(PENGUINS).select_dtypes("number").dropna().corr()
    for data in (PENGUINS, fr.corr_matrix(PENGUINS)):
        assert_allclose(plot.corr_matrix(data).images[0].get_array(), expected)
    wide = plot.corr_matrix(np.random.default_rng(0).normal(size=(20, 200)))
    assert not wide.texts
    assert len(wide.get_xticks()) <= 30


def test_bad_input_is_refused_and_leaves_no_figure():
    x, y = line_data()
    fit = fr.ols(x, y)
    for words, call in {
        "rows that it was fitted to": lambda: plot.qq(fit),
        "correlations already": lambda: plot.corr_matrix(pd.DataFrame({"x": x, "y": y}).corr()),
        "kind must be": lambda: plot.residuals(fit, x, y, kind="raw"),
        "no column 'z'": lambda: plot.residuals(fit, x, y, x="z"),
        "alpha": lambda: plot.fit_line(fit, x, y, alpha=2),
        "infinite value in row 1": lambda: plot.scatter([1, np.inf], [1, 2]),
        "same number": lambda: plot.scatter([1, 2, 3], [1, 2]),
        "one column": lambda: plot.scatter(np.ones((3, 2)), [1, 2, 3]),
        "names of two columns": lambda: plot.scatter("a", "b"),
        "only once": lambda: plot.scatter("a", "b", iter([{"a": x, "b": y}])),
    }.items():
        with pytest.raises(fr.DataError, match=words):
            call()
        assert not pyplot.get_fignums()
