"""Hypotheses that users write out, and the F tests of nested fits."""

import pickle
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from questions import COVARIANCES, DATA, both
from scipy import stats

import fastreg as fr

FIT, OTHER = both("y ~ a * g + b + I(b^2)")


@pytest.mark.parametrize("kind", COVARIANCES)
def test_linear_hypotheses_are_statsmodels(kind):
    fit, other = both("y ~ a * g + b", kind)
    fit = pickle.loads(pickle.dumps(fit))
    texts = ["a + 2*b = 1", "g[T.q] = g[T.r]", "Intercept + 1.5*a:g[T.q] - 3 = b/4", "b"]
    for text in texts:
        ours, theirs = fit.test(text), other.t_test(text)
        found = [ours.std_error, ours.tvalue, ours.pvalue, np.ptp(ours.conf_int(0.1))]
        expected = [theirs.sd, theirs.tvalue, theirs.pvalue, np.ptp(theirs.conf_int(0.1))]
        assert_allclose(found, [np.ravel(each)[0] for each in expected], rtol=1e-9)
    ours, theirs = fit.test(texts), other.f_test(", ".join(texts))
    assert_allclose([ours.fvalue, ours.pvalue], [theirs.fvalue, theirs.pvalue], rtol=1e-9)
    assert (ours.df_num, ours.df_denom) == (4, theirs.df_denom)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(-9, 9), min_size=8, max_size=8).filter(any), st.integers(-5, 5))
def test_any_weights_give_the_matrix_formula(weights, value):
    names = [name.replace(" ", "") for name in OTHER.params.index]
    found = FIT.test(" + ".join(map("{} * {}".format, weights, names)) + f" = {value}")
    assert found.estimate == pytest.approx(weights @ OTHER.params - value, abs=1e-9)
    assert found.std_error**2 == pytest.approx(weights @ OTHER.cov_params() @ weights, rel=1e-9)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("-b / (2 * I(b**2))", lambda a, b, c: -b / (2 * c)),
        ("a * b = 1", lambda a, b, c: a * b - 1),
        ("exp(a) - log(a) + sqrt(a)", lambda a, b, c: np.exp(a) - np.log(a) + np.sqrt(a)),
        ("a^b + 2^b + a^-1.5", lambda a, b, c: a**b + 2**b + a**-1.5),
        ("sin(a) * cos(b) + asinh(b)", lambda a, b, c: np.sin(a) * np.cos(b) + np.arcsinh(b)),
        ("log10(a) + log1p(a) + abs(-a)", lambda a, b, c: np.log10(a) + np.log(1 + a) + a),
    ],
)
def test_the_delta_method_against_complex_steps(text, function):
    fit, other = both("y ~ a + b + I(b^2)", "HC3")
    params = other.params.to_numpy()[1:]
    slopes = np.array([function(*(params + 1e-30j * step)).imag / 1e-30 for step in np.eye(3)])
    variance = slopes @ other.cov_params().to_numpy()[1:, 1:] @ slopes
    found = fit.test(text)
    assert_allclose([found.estimate, found.std_error**2], [function(*params), variance], 1e-9)
    assert fit.test([text]).fvalue == pytest.approx(found.tvalue**2, rel=1e-12)


def test_one_side():
    t, df, error = OTHER.tvalues["a"], OTHER.df_resid, OTHER.bse["a"]
    above, below = (FIT.test("a", side) for side in ("greater", "less"))
    assert_allclose([above.pvalue, below.pvalue], [stats.t.sf(t, df), stats.t.cdf(t, df)], 1e-9)
    assert_allclose([10**above.log10_pvalue, 10**below.log10_pvalue], [above.pvalue, below.pvalue])
    assert_allclose(above.conf_int(), [OTHER.params["a"] - stats.t.isf(0.05, df) * error, np.inf])


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("I(b ** 2.0)", "I(b^2)"),
        ("g[T.q]:a", "a:g[T.q]"),
        ("`g[T.r]`", "g[T.r]"),
        ("（a）＝0", "a"),
        ("`Intercept`", "Intercept"),
    ],
)
def test_any_spelling_finds_the_coefficient(spelling, name):
    j, found = FIT.names.index(name), FIT[spelling]
    assert (found.estimate, found.std_error) == (FIT.params[j], FIT.bse[j])


def test_names_and_levels_may_hold_any_sign():
    levels = DATA.g.map({"p": "0", "q": "it's [a]=b", "r": "[1, 2):x"})
    data = {"y": DATA.y, "body mass": DATA.a, "2019": DATA.b, "a=b": DATA.w, "g": levels}
    fit = fr.ols("y ~ `body mass` * g + poly(`2019`, 2, raw=T) + `a=b` + log(`a=b`)", data)
    for name, estimate in fit.coef.items():
        assert fit[name].estimate == estimate
        assert fit.test(f"2 * {name} = 1").estimate == pytest.approx(2 * estimate - 1)


def test_a_joint_test_takes_terms_and_counts_each_restriction_once():
    assert FIT.test(["g", "g:a"]).fvalue == pytest.approx(FIT.f_test(["g", "a:g"]).fvalue)
    assert fr.ols("y ~ a:C(k, ref=2)", DATA).test(["a:C(k, ref=2)"]).df_num == 4
    repeated = FIT.test(["a = b = 1", "0.1*a + 0.3*b = 0.4", "b = 1"])
    assert repeated.df_num == 2
    assert repeated.fvalue == pytest.approx(OTHER.f_test("a = 1, b = 1").fvalue)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
def test_timestamps_are_as_accurate_as_centred_data(cov_type):
    s = (DATA.a * 400).round()
    data = {"y": DATA.y, "s": s, "t": s + 1.7e9}
    raw, centred = (fr.ols(f"y ~ {x} + I({x}^2)", data, cov_type=cov_type) for x in "ts")
    texts = ["Intercept + {0}*{x} + {0}^2*I({x}^2) = 4", "{x} + 2*{0}*I({x}^2)"]
    far = [text.format(1700000800.5, x="t") for text in texts]
    near = [text.format(800.5, x="s") for text in texts]
    peaks = "-t / (2*I(t^2)) = 1.7e9", "-s / (2*I(s^2))"
    for ours, theirs in [*zip(far, near, strict=True), peaks]:
        ours, theirs = raw.test(ours), centred.test(theirs)
        assert_allclose([ours.estimate, ours.std_error], [theirs.estimate, theirs.std_error], 1e-10)
    assert raw.test(far).fvalue == pytest.approx(centred.test(near).fvalue, rel=1e-10)


def test_a_line_through_timestamps_against_exact_arithmetic():
    t, y = ([*map(Fraction, each)] for each in (DATA.a + 1.7e9, DATA.y))
    mean = sum(t) / len(t)
    slope = sum((a - mean) * b for a, b in zip(t, y, strict=True)) / sum((a - mean) ** 2 for a in t)
    found = fr.ols("y ~ t", {"y": DATA.y, "t": DATA.a + 1.7e9}).test("Intercept + 1700000003 * t")
    assert mpmath.almosteq(
        found.estimate, float(sum(y) / len(y) + slope * (1700000003 - mean)), 1e-14
    )


@pytest.mark.parametrize("unit", [1e-160, 1e160])
def test_any_units(unit):
    fit = fr.ols("y ~ a + b", DATA.assign(y=DATA.y * unit), cov_type="HC3")
    _, other = both("y ~ a + b", "HC3")
    assert fit.test("a = b").tvalue == pytest.approx(other.t_test("a = b").tvalue.item())
    assert fit.test(["a = b", "b"]).fvalue == pytest.approx(other.fvalue)


def test_a_redundant_column_refuses_only_what_it_makes_unanswerable():
    with pytest.warns(fr.FitWarning):
        fit = fr.ols("y ~ a + b + w + total + zero", DATA.assign(total=DATA.a + DATA.b, zero=0))
    _, other = both("y ~ a + b + w")
    for ours, theirs in [("w", "w"), ("a = b", "a = b"), ("a + total", "a"), ("Intercept",) * 2]:
        assert fit.test(ours).tvalue == pytest.approx(other.t_test(theirs).tvalue.item())
    for text in ("total", "a", "a = total", "total^2", "1 / total", "1e30 * w + zero", ["w", "b"]):
        with pytest.raises(fr.DataError, match=r"(total|zero) is redundant"):
            fit.test(text)


def test_the_level_that_ref_names_is_a_known_zero():
    data = DATA.assign(treated=DATA.school % 2)
    with pytest.warns(fr.FitWarning):
        fit = fr.ols("y ~ treated:C(k, ref=2) + C(school) + C(k)", data)
    dummies = {f"d{k}": data.treated * (data.k == k) for k in (1, 3, 4)}
    other = sm.formula.ols("y ~ d1 + d3 + d4 + C(school) + C(k)", data.assign(**dummies)).fit()
    assert fit["treated:C(k, ref=2)[3]"].tvalue == pytest.approx(other.tvalues["d3"])
    assert fit.test(["treated:C(k, ref=2)"]).fvalue == pytest.approx(
        other.f_test("d1, d3, d4").fvalue
    )


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
def test_what_is_undefined_is_nan():
    perfect = fr.ols("y ~ a + b", DATA.assign(y=2 * DATA.a))
    assert (perfect.test("a + b").estimate, perfect.test("a + b").std_error) == (2, 0)
    assert np.isnan([perfect.test("a + b").pvalue, perfect.test(["a", "b"]).pvalue]).all()
    assert np.isnan(fr.ols([1, 2], [3, 5]).test("x1 + Intercept").conf_int()).all()
    few = fr.ols("y ~ a + b + w", DATA, cov_type="cluster", cluster="g")
    assert np.isnan(few.test(["a", "b", "w"]).fvalue)
    assert few.test(["a", "b"]).fvalue == pytest.approx(few.f_test(["a", "b"]).fvalue)


@pytest.mark.parametrize(
    ("hypothesis", "remedy"),
    [
        ("aa = 1", "no coefficient or term 'aa'. It has a"),
        ("g[T.p]", "base level"),
        ("g = 0", r"test\(\['g'\]\)"),
        ("I(b^3)", "no coefficient"),
        ("2 a", r"2\*b"),
        ("a > 0", "alternative="),
        ("a = 1, b = 2", "in a list"),
        ("a = b = 0", "joint test"),
        ("1 = 2", "no coefficient"),
        ("a / 0", "no value"),
        ("log(-abs(a))", "no value"),
        ("__import__('os')", "no coefficient"),
        ("(" * 99 + "a" + ")" * 99, "32 levels"),
        ("*".join("a" * 5000), "too long"),
        (["a = 1", "2 * a = 1"], "contradicts"),
        ([], "one hypothesis or more"),
        ([[0, 1]], "is text"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_refusals_give_a_remedy(hypothesis, remedy):
    with pytest.raises(fr.DataError, match=remedy):
        FIT.test(hypothesis)


def test_a_fit_is_no_sequence():
    for use in (list, lambda fit: fit[0]):
        with pytest.raises(TypeError):
            use(FIT)


@pytest.mark.parametrize("kind", ["classical", "weighted"])
def test_nested_fits_are_statsmodels(kind):
    fits, others = zip(*(both(f"y ~ {x}", kind) for x in ("1", "a + g", "a * g + b")), strict=True)
    ours, theirs = fr.anova(*fits), sm.stats.anova_lm(*others)
    found = [ours[name] for name in ("df_resid", "ss_residual", "df", "ss", "fvalue")]
    assert_allclose(np.transpose(found)[1:], theirs.iloc[1:, :5], rtol=1e-9)
    assert_allclose(ours["pvalue"], stats.f.sf(theirs.F, theirs.df_diff, others[-1].df_resid), 1e-9)
    pair = sm.stats.anova_lm(*others[1:])["Pr(>F)"]
    assert_allclose(fr.anova(fits[1:])["pvalue"], pair, rtol=1e-9)
    assert "if they" not in ours.title


def test_a_model_that_only_spans_the_smaller_is_taken_on_trust():
    for small, large in [("log(a / b)", "log(a) + log(b)"), ("k", "C(k)"), ("g", "0 + g + a")]:
        fits, others = zip(both(f"y ~ {small}"), both(f"y ~ {large}"), strict=True)
        assert_allclose(fr.anova(*fits)["pvalue"], sm.stats.anova_lm(*others)["Pr(>F)"], rtol=1e-9)
    with pytest.raises(fr.DataError, match="lacks the intercept"):
        fr.anova(fr.ols("y ~ 1", DATA), fr.ols("y ~ 0 + a + b", DATA))


def test_nesting_goes_by_the_columns_and_not_by_their_names():
    X = DATA[["a", "b", "w"]].to_numpy()
    for small, large, text in [
        (fr.ols(X[:, 2], DATA.y * 1e160), fr.ols(X, DATA.y * 1e160), "a, b"),
        (fr.ols("y ~ I(a + b) + w", DATA), fr.ols("y ~ a + b + w", DATA[::-1]), "a = b"),
    ]:
        expected = both("y ~ a + b + w")[1].f_test(text).fvalue
        assert fr.anova(small, large)["fvalue"][1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("small", "remedy"),
    [
        (fr.ols("y ~ a", DATA[1:]), "different rows"),
        (fr.ols("y ~ a", DATA.assign(y=DATA.y + 1)), "different rows"),
        (fr.ols("y ~ a", DATA, weights="w"), "different rows"),
        (fr.ols("y ~ a + b + w + g", DATA), "smaller model first"),
        (fr.ols("y ~ w", DATA), "lacks w"),
        (fr.ols("y ~ log(a)", DATA), r"lacks log\(a\)"),
        (DATA, "Pass fits"),
    ],
)
def test_fits_that_cannot_be_compared_are_refused(small, remedy):
    with pytest.raises(fr.DataError, match=remedy):
        fr.anova(small, fr.ols("y ~ a + b", DATA))


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("I(a**2)", "I(a^2)"),
        ("g[T.q]:b", "b:g[T.q]"),
        ("C(g)[T.r]", "g[T.r]"),
        ("k[T.3]", "C(k, ref=2)[T.3]"),
    ],
)
def test_every_test_takes_every_spelling(spelling, name):
    fit = fr.ols("y ~ I(a^2) + b * g + C(k, ref=2)", DATA)
    t = fit.tvalues[fit.names.index(name)]
    assert fit[spelling].tvalue == fit.t_test(spelling).tvalue == pytest.approx(t)
    assert fit.f_test(spelling).fvalue == pytest.approx(t * t)


@pytest.mark.parametrize("name", ["a^2", "log(a)", "a*b", "C(k, ref=1)[T.3]", "C(a)"])
def test_a_name_that_the_model_lacks_is_not_taken_for_another(name):
    with pytest.raises(fr.DataError, match="no coefficient or term"):
        fr.ols("y ~ a * b + I(a^2) + C(k, ref=2)", DATA)[name]


def test_a_dict_is_not_taken_for_its_keys():
    with pytest.raises(fr.DataError, match="not a dict"):
        fr.ols("y ~ a", DATA).test({"a": 1})


@pytest.mark.parametrize(
    ("small", "lacking", "spanning"),
    [
        ("0 + g:h", "g + h + w", "g * h"),
        ("a:g", "a + g", "a * g"),
        ("b:f", "b + f", "b * f"),
        ("C(k)", "k + I(k^2)", "poly(k, 3, raw=TRUE)"),
        ("0 + g:h", "w + b | g + h", "1 | g^h"),
    ],
)
def test_main_effects_do_not_nest_an_interaction_nor_a_line_a_factor(small, lacking, spanning):
    data = DATA.assign(near=DATA.y + np.sin(np.arange(len(DATA))))
    first = fr.ols(f"y ~ {small}", data)
    with pytest.raises(fr.DataError, match="the second lacks"):
        fr.anova(first, fr.ols(f"y ~ near + I(near^2) + {lacking}", data))
    assert fr.anova(first, fr.ols(f"y ~ near + {spanning}", data))["fvalue"][1] > 0
