"""Coefficients, event studies, and a line for each level."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import fastreg as fr

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"x": rng.normal(size=120), "z": rng.normal(size=120)}).assign(
    g=pd.Categorical.from_codes(np.arange(120) % 3, ["low", "_mid", "$high$"]),
    lag=np.tile([-10, -2, -1, 0, 3], 24),
    unit=np.arange(120) // 5,
)
DATA["y"] = DATA.x * DATA.g.cat.codes + DATA.lag / 5 + rng.normal(size=120)


@pytest.fixture
def ax():
    return Figure().add_subplot()


def texts(artists):
    return [each.get_text() for each in artists]


def test_each_fit_has_its_estimates_and_intervals(ax):
    formulas = {"one": "y ~ x", "two": "y ~ x + z"}
    fits = {name: fr.ols(formula, DATA) for name, formula in formulas.items()}
    fr.plot.coefficients(fits, alpha=0.1, labels={"z": "Zed"}, ax=ax)
    assert texts(ax.get_yticklabels()) == ["x", "Zed"]
    assert texts(ax.get_legend().get_texts()) == list(formulas)
    for (points, _, [bars]), formula in zip(ax.containers, formulas.values(), strict=True):
        other = smf.ols(formula, DATA).fit()
        assert_allclose(points.get_xdata().astype(float), other.params[1:])
        assert_allclose(np.array(bars.get_segments())[..., 0], other.conf_int(0.1)[1:])


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize(
    ("terms", "keep"),
    [("C(lag, ref=-1)", None), ("treated:C(lag, ref=-1) + C(unit) + C(lag)", "treated")],
)
def test_an_event_study_runs_along_its_levels_from_a_base_at_zero(terms, keep, ax):
    fit = fr.ols(f"y ~ {terms}", DATA.assign(treated=DATA.unit % 2))
    points = fr.plot.coefficients(fit, keep=keep, ax=ax).containers[0][0]
    assert texts(ax.get_xticklabels()) == ["-10", "-2", "-1", "0", "3"]
    assert points.get_xdata().tolist() == [-10, -2, 0, 3]
    assert points.get_ydata().tolist() == fit.params[-4:].tolist()
    assert [[-1, 0]] in [line.get_xydata().tolist() for line in ax.lines]


@pytest.mark.parametrize("copies", [1, 100])
def test_a_line_for_each_level_in_their_order(copies, ax):
    data = pd.concat([DATA] * copies, ignore_index=True)
    fr.plot.fit_line(fr.ols("y ~ x * g + z", data), data, x="x", by="g", at={"z": 1}, ax=ax)
    other = smf.ols("y ~ x * g + z", DATA).fit()
    assert texts(ax.get_legend().get_texts()) == list(DATA.g.cat.categories)
    for line, (level, rows) in zip(ax.lines, DATA.groupby("g", observed=True), strict=True):
        x, y = line.get_data()
        assert (x[0], x[-1]) == (rows.x.min(), rows.x.max())
        assert_allclose(y, other.predict(pd.DataFrame({"x": x, "g": level, "z": 1})), atol=1e-9)
    if copies == 1:
        heights = ax.collections[0].get_offsets()[:, 1]
        assert_allclose(np.sort(heights), np.sort(DATA.y + other.params.z * (1 - DATA.z)))


@pytest.mark.parametrize(
    ("by", "remedy"), [("unit", "up to 20 lines"), ("h", "no column 'h'"), ("x", "no numeric")]
)
def test_what_cannot_be_drawn_by_level_is_refused(by, remedy):
    with pytest.raises(fr.DataError, match=remedy):
        fr.plot.fit_line(fr.ols("y ~ x + C(unit)", DATA), DATA, by=by)


def test_only_rstudent_is_called_studentised(ax):
    d = fr.ols("y ~ x", DATA).diagnose(DATA)
    assert "tudentised" not in fr.plot.influence(d, ax=ax).get_ylabel()
    ax.clear()
    assert fr.plot.residuals(d, kind="rstudent", ax=ax).get_ylabel().startswith("Studentised")
    largest = np.abs(ax.collections[0].get_offsets()[:, 1]).max()
    assert f"studentised residual is {largest:.3g}" in d.summary()
