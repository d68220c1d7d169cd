from dataclasses import replace

import numpy as np
import pytest

import fastreg as fr
from fastreg._diagnostics.fit_view import fit_view
from fastreg._display.summary import equation, fit_summary

X = np.array([1.0, 2, 3, 4, 5])
Y = np.array([2.0, 4, 5, 4, 5])

# The figures are those of statsmodels.
TEXTBOOK = """\
Ordinary least squares
======================

  y = 2.2 + 0.6 * x1

Coefficients
Term       Estimate  Std. error      t  p-value  Lower 95%  Upper 95%
---------------------------------------------------------------------
Intercept       2.2    0.938083  2.345   0.1007  -0.785399    5.18540
x1              0.6    0.282843  2.121   0.1240  -0.300132    1.50013
* p < 0.05, ** p < 0.01, *** p < 0.001
Standard errors: classical

Fit
Observations               5      F(1, 3)         4.500
R-squared             0.6000      p-value of F   0.1240
Adjusted R-squared    0.4667      Log-likelihood  -5.26
Residual SD         0.894427      AIC             14.52
Residual df                3      BIC             13.74

Analysis of variance
Source      df  Sum of squares  Mean square      F  p-value
-----------------------------------------------------------
Regression   1             3.6          3.6  4.500   0.1240
Residual     3             2.4          0.8
Total        4             6.0"""


def evaluate(fit, columns):
    """The fitted values that someone gets by copying the printed equation."""
    names = {f"x{i}": column for i, column in enumerate(columns, 1)}
    return eval(equation(fit_view(fit._estimate)).partition(" = ")[2], names)


def test_the_textbook_summary():
    summary = fr.ols(X, Y).summary()
    assert str(summary).split() == repr(summary).split() == TEXTBOOK.split()
    assert '<td class="fastreg-number">0.282843</td>' in summary._repr_html_()


def test_labels_follow_the_fit():
    assert "Lower 97.5%" in fr.ols(X, Y).summary(alpha=0.025)
    assert "Weighted least squares" in fr.ols(X, Y, weights=[1, 1, 1, 1, 4]).summary()
    assert "1 row dropped" in fr.ols([*X, 6], [*Y, np.nan]).summary()
    through_origin = fr.ols(X, [10, 11, 10, 11, 10], intercept=False).summary()
    assert "y = 2.83636 * x1" in through_origin
    assert "R-squared (uncentred) 0.8164" in through_origin


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X + 1.7e9, Y, "y = -1019999997.8 + 0.6 * x1"),
        (X * 1e15, Y, "y = 2.2 + 6e-16 * x1"),
        (X * 1e160, Y * 1e160, "y = 2.2e+160 + 0.6 * x1"),
        (X, Y * -1e-300, "y = -2.2e-300 - 6e-301 * x1"),
        (np.arange(1000), np.arange(1000) + 100 * (-1) ** np.arange(1000), "4.08e-486"),
    ],
)
def test_any_magnitude_prints_in_narrow_ascii(x, y, words):
    text = str(fr.ols(x, y).summary())
    assert words in text
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("x", "y"),
    [(X, 1 + 2 * X), (X, 0 * X + 0.1), ([1, 3], [5, 9]), (np.c_[X, X], Y), (0 * X + 0.1, Y)],
)
def test_a_degenerate_fit_prints_its_reasons(x, y):
    with pytest.warns(fr.FitWarning):
        fit = fr.ols(x, y)
    summary = fit.summary()
    assert fit.notes
    assert all(note in summary for note in fit.notes)
    assert "n/a" in summary
    assert "nan" not in str(summary).split()


def test_the_equation_is_usable_when_the_intercept_cancels_a_term():
    rng = np.random.default_rng(0)
    seconds = rng.uniform(0, 60, 200)
    y = seconds / 7 + rng.normal(size=200)
    expected = np.polyval(np.polyfit(seconds, y, 1), seconds)
    stamps = seconds + 1.7e9
    assert evaluate(fr.ols(stamps, y), [stamps]) == pytest.approx(expected, abs=0.01)


def test_the_equation_is_usable_when_two_terms_cancel():
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(-1e9, 1e9, 200), rng.uniform(0, 60, 200)
    y = duration / 7 + rng.normal(size=200)
    design = np.c_[np.ones(200), start / 1e9, duration]
    expected = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    columns = [start, start + duration]
    assert evaluate(fr.ols(np.transpose(columns), y), columns) == pytest.approx(expected, abs=0.01)


def test_many_terms_shorten_the_equation_but_not_the_table():
    data = np.random.default_rng(0).normal(size=(200, 101))
    summary = fr.ols(data[:, 1:], data[:, 0]).summary()
    assert "* x7 + ... (93 more terms)" in summary
    assert sum(line.startswith("x") for line in str(summary).splitlines()) == 100


def test_a_correlation_gives_its_strength_with_its_significance():
    assert "r = 0.7746: moderate positive correlation, not significant" in str(fr.corr(X, Y))
    many = fr.corr(np.tile(X, 9), -np.tile(Y, 9))
    assert "r = -0.7746: moderate negative correlation, significant" in str(many)


def test_a_small_correlation_matrix_prints_whole():
    words = str(fr.corr_matrix(np.c_[X, Y])).split()
    assert (words.count("0.7746"), words.count("1.0000")) == (2, 2)


def test_a_large_correlation_matrix_prints_its_strongest_pairs():
    data = np.random.default_rng(0).normal(size=(100, 30))
    data[:, 29] -= 3 * data[:, 4]
    lines = str(fr.corr_matrix(data)).splitlines()
    assert lines[3] == "The 20 strongest of 435 pairs"
    assert lines[6].split() == ["x5", "x30", f"{np.corrcoef(data.T)[4, 29]:.4f}***"]


def shown_terms(summary):
    lines = str(summary).partition("---\n")[2].partition("* p <")[0].splitlines()
    return [line.split("  ")[0] for line in lines]


@pytest.mark.parametrize(
    ("choice", "terms"),
    [
        ({"keep": ["g", "x"]}, ["g[T.b]", "g[T.c]", "x"]),
        ({"keep": "I(x ** 2)"}, ["I(x^2)"]),
        ({"keep": "g[T.c]:x"}, ["x:g[T.c]"]),
        ({"keep": "z"}, ["log(z)"]),
        ({"keep": "*[T.b]", "drop": "g:x"}, ["g[T.b]"]),
        ({"drop": ["Intercept", "*g*"]}, ["x", "I(x^2)"]),
    ],
)
def test_keep_and_drop_choose_the_rows(choice, terms):
    y, x, z = np.random.default_rng(0).uniform(1, 2, (3, 30))
    fit = fr.ols("y ~ x * g + I(x^2) + log(z)", {"y": y, "x": x, "z": z, "g": list("abc") * 10})
    assert shown_terms(fit.summary(**choice)) == terms
    assert f"Not shown: {8 - len(terms)} coefficients" in fit.summary(**choice)


def test_digits_are_decimals_and_bad_choices_are_refused():
    fit = fr.ols(X, Y)
    assert "x1 0.60 0.28 2.121 0.1240 -0.30 1.50" in fit.summary(digits=2)
    for choice, words in [
        ({"keep": "x2"}, "It has Intercept, x1"),
        ({"drop": 1}, "names"),
        ({"digits": -1}, "0"),
    ]:
        with pytest.raises(fr.DataError, match=words):
            fit.summary(**choice)


def test_effects_and_further_tables_are_shown():
    view = replace(
        fit_view(fr.ols(X, Y, intercept=False)._estimate),
        absorbed={"firm": 1200},
        rsquared_within=0.25,
        nobs_singletons=3,
        tables=[fr.Table({"term": ["price"], "fvalue": [12.5]}, title="First stage")],
    )
    for words in ("firm 1,200 levels", "level: 3 rows", "Within R-squared 0.2500", "price 12.5"):
        assert words in fit_summary(view)
    assert "(uncentred)" not in fit_summary(view)
