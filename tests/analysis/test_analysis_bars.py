"""Questions to fits with absorbed effects, against dummies, and to fits with instruments."""

import pickle

import numpy as np
import openpyxl
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from questions import DATA, both
from statsmodels.sandbox.regression.gmm import IV2SLS

import fastreg as fr

DATA = DATA.assign(z=DATA.b + np.sin(np.arange(len(DATA))), treated=DATA.school % 2)


@pytest.mark.parametrize("kind", ["classical", "weighted"])
def test_absorbed_effects_answer_as_dummies_do(kind):
    dummies, other = both("y ~ a * g + I(a^2) + C(school) + C(k)", kind)
    weights = "w" if kind == "weighted" else None
    fit = pickle.loads(
        pickle.dumps(fr.ols("y ~ a * g + I(a^2) | school + k", DATA, weights=weights))
    )
    texts = ["a + a:g[T.q] = 1", "g[T.q] = g[T.r]"]
    assert fit.test(texts[0]).tvalue == pytest.approx(other.t_test(texts[0]).tvalue.item(), 1e-9)
    assert fit.test(texts).fvalue == pytest.approx(other.f_test(", ".join(texts)).fvalue, 1e-9)
    ours, theirs = fit.marginal_effects(DATA), dummies.marginal_effects(DATA)
    for name in ("estimate", "std_error"):
        assert_allclose(ours[name], theirs[name][:3], rtol=1e-9)
    with pytest.raises(fr.DataError, match="absorbed effects"):
        fit.adjusted_means("g", DATA)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("a", "a | school"),
        ("a | school", "a + b | school"),
        ("a + g", "a + b | school + g"),
        ("a | g", "a | g^h"),
        ("a | g", "a + g + b"),
    ],
)
def test_nested_fits_count_their_effects(small, large):
    def with_dummies(terms):
        return terms.replace("|", "+").replace("school", "C(school)").replace("^", "*")

    ours = fr.anova(*(fr.ols(f"y ~ {each}", DATA) for each in (small, large)))
    theirs = sm.stats.anova_lm(*(both(f"y ~ {with_dummies(each)}")[1] for each in (small, large)))
    assert_allclose([ours["df"][1], ours["pvalue"][1]], theirs.loc[1, ["df_diff", "Pr(>F)"]], 1e-9)


@pytest.mark.parametrize(
    ("small", "data", "cause"),
    [
        ("y ~ a | g", DATA, "lacks g"),
        ("y ~ a", DATA.assign(y=DATA.y + DATA.treated), "different rows"),
        ("y ~ 1 | a ~ z", DATA, "two-stage least squares"),
    ],
)
def test_what_anova_refuses(small, data, cause):
    with pytest.raises(fr.DataError, match=cause):
        fr.anova(fr.ols(small, data), fr.ols("y ~ a | school", DATA))


def test_an_event_study():
    with pytest.warns(fr.FitWarning):
        fit = fr.ols("y ~ a + treated:C(k, ref=2) | school + k", DATA)
    dummies = DATA.assign(**{f"d{k}": DATA.treated * (DATA.k == k) for k in (1, 3, 4)})
    other = sm.formula.ols("y ~ a + d1 + d3 + d4 + C(school) + C(k)", dummies).fit()
    assert fit.test(["treated:C(k, ref=2)"]).fvalue == pytest.approx(
        other.f_test("d1, d3, d4").fvalue
    )
    points = fr.plot.coefficients(fit, keep="treated", ax=Figure().add_subplot()).containers[0][0]
    assert_allclose(points.get_xydata(), np.c_[[1, 3, 4], other.params[-3:]])
    with pytest.warns(fr.FitWarning, match="cannot determine treated"):
        assert fit.marginal_effects(DATA)["term"].tolist() == ["a", "treated"]


def test_two_stage_least_squares():
    fit = fr.ols("y ~ a + I(a^2) | b ~ z", DATA)
    own = np.c_[np.ones(len(DATA)), DATA.a, DATA.a**2]
    other = IV2SLS(DATA.y.to_numpy(), np.c_[own, DATA.b], np.c_[own, DATA.z]).fit()
    assert fit.test("a = b").tvalue == pytest.approx(
        other.t_test([0, 1, 0, -1]).tvalue.item(), 1e-9
    )
    table, slope = fit.marginal_effects(DATA), other.t_test([0, 1, 2 * DATA.a.mean(), 0])
    found = [table[name][table["term"] == "a"] for name in ("estimate", "std_error")]
    assert_allclose(np.ravel(found), [slope.effect.item(), slope.sd.item()], rtol=1e-9)
    assert f"First stage: b, fvalue {fit.first_stage()['fvalue'][0]:.3f}***" in fr.compare(fit)


@pytest.mark.parametrize(
    ("formula", "words"),
    [("y ~ a | school + k", "Fixed effects"), ("y ~ a | school | b ~ z", "First stage")],
)
def test_reports_and_plots(formula, words, tmp_path):
    fit = fr.ols(formula, DATA)
    fit.report(tmp_path / "a.html", DATA)
    page = (tmp_path / "a.html").read_text("utf-8")
    assert words in page and "needs each row&#39;s leverage" in page
    fit.report(tmp_path / "a.xlsx", DATA)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert any(str(cell.value).startswith(words) for cell in book["Estimator"]["A"])
    [line] = fr.plot.fit_line(fit, DATA, x="a", ax=Figure().add_subplot()).lines
    assert np.polyfit(*line.get_data(), 1)[0] == pytest.approx(fit.coef["a"])


def test_collinearity_is_of_what_the_effects_leave():
    data = DATA.assign(c=DATA.a + DATA.w / 100 + DATA.school)
    assert "Severe collinearity" in fr.ols("y ~ a + c | school", data).summary()
    assert "Severe collinearity" not in fr.ols("y ~ a + c | g", data).summary()
