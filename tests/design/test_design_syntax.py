"""What formulas mean, what is refused, and the limits."""

from contextlib import suppress

import pytest
from expansion import design_of, expand
from hypothesis import given, settings
from hypothesis import strategies as st

from fastreg._errors import DataError
from fastreg._formula.parser import parse_formula
from fastreg._stored.designs import decode_design, encode_design


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("y~a*b", "y ~ a + b + a:b"),
        ("y ~ b:a + a:b + c", "y ~ c + b:a"),
        ("y ~ b + a:b", "y ~ b + b:a"),
        ("y ~ (a + b + c)^2", "y ~ a + b + c + a:b + a:c + b:c"),
        ("y ~ (a + b)**2 - a", "y ~ b + a:b"),
        ("y ~ (a + b):c", "y ~ a:c + b:c"),
        ("y ~ a*b*c - a:b:c - 1", "y ~ a + b + c + a:b + a:c + b:c - 1"),
        ("y ~ 0 + a", "y ~ a - 1"),
        ("y ~ -1 + a + 1", "y ~ a"),
        ("y ~ 1", "y ~ 1"),
        ("y ~ y + a", "y ~ a"),
        ("y ~ . - b", "y ~ a + c"),
        ("log(y) ~ .^2 - c - a:c - b:c", "log(y) ~ a + b + a:b"),
        ("y ~ log( b ) + log(`b`)", "y ~ log(b)"),
        ("y ~ I(a**2) + I(a ^ 2.0)", "y ~ I(a**2)"),
        ("y ~ I(-a*b+1e3/(c-1))", "y ~ I(-a * b + 1000/(c - 1))"),
        ("y ~ poly(a, raw = T, degree = 2)", "y ~ poly(a, 2, raw=TRUE)"),
        ("y ~ C(a,ref='b') + C(b, ref=4.0)", 'y ~ C(a, ref="b") + C(b, ref=4)'),
        ("Sepal.Length ~\n `a b` + 贷款余额 + मूल्य", "Sepal.Length ~ `a b` + 贷款余额 + मूल्य"),
        ("y ~ I(a>=-1) + I((a!=b)*c)", "y ~ I(a >= -1) + I((a != b) * c)"),
        ("y～a＋b", "y ~ a + b"),
        ("y ~ a ＋ log（b）", "y ~ a + log(b)"),
        ("log（y）～（a＋b）：c－1", "log(y) ~ a:c + b:c - 1"),
        ("y ～ C（a，ref＝“甲（一）：”）", 'y ~ C(a, ref="甲（一）：")'),
        ("收入（万元）～log（面积（㎡））＋`a ＋`", "收入（万元） ~ log(面积（㎡）) + `a ＋`"),
        ("y ~ 其中：食品 + 年龄18～25", "y ~ 其中：食品 + 年龄18～25"),
        (r"y ~ `a\`b` + C + log", r"y ~ `a\`b` + C + log"),
    ],
)
def test_terms_follow_r(written, canonical):
    assert design_of(written, "yabcw", exclude=["w"]).text == canonical


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("y ~ x^2", r"I\(x\^2\)"),
        ("y ~ log(x)**3", r"I\(log\(x\)\*\*3\)"),
        ("y ~ (x)^2", r"I\(x\^2\)"),
        ("y ~ poly(x, 2)", r"poly\(x, 2, raw=TRUE\)"),
        ("y ~ poly(x, 2, raw=FALSE)", "orthogonal"),
        ("y ~ poly(x, 1.5, raw=TRUE)", "whole number"),
        ("y ~ a / b", r"I\(a / b\)"),
        ("y ~ a %in% b", "a:b"),
        ("y ~ a + (1 | g)", "Random effects"),
        ("y ~ offset(z)", r"I\(y - z\)"),
        ("y ~ factor(g)", r"C\(g\)"),
        ("y ~ np.log(x)", r"Write log\(x\)"),
        ("y ~ log(x, 2)", "one argument"),
        ("y ~ tan(x)", "compute the column"),
        ("y ~ x > 1", r"inside I\(\)"),
        ("y ~ I(0 < x < 1)", "Multiply comparisons"),
        ("y ~ I(x > 0 & x < 1)", "Multiply comparisons"),
        ("y ~ I(g == 'b')", "For a level"),
        ("y ~ body mass", "backticks"),
        ("y ~ 2019sales", "backticks"),
        ("y ~ 'x'", "backticks"),
        ("y ~ 2 * x", r"inside I\(\)"),
        ("a + b ~ x", r"inside I\(\)"),
        ("y ~ I(2)", "no column"),
        ("C(y) ~ x", "right of ~"),
        ("y ~ C(g, Sum)", "ref="),
        ("~ x", "the response"),
        ("y", "looks like"),
        ("y ~ `x", "never closed"),
        (None, "a string"),
    ],
)
def test_refusals_give_a_remedy(formula, remedy):
    with pytest.raises(DataError, match=remedy):
        parse_formula(formula)


@pytest.mark.parametrize(
    ("formula", "indent"), [("y ~ a + * b", 8), ("y ~ (a + b", 10), ("贷款 ~ 余额 )", 12)]
)
def test_a_caret_points_at_the_error(formula, indent):
    with pytest.raises(DataError) as error:
        parse_formula(formula)
    assert str(error.value).splitlines()[1:] == [f"  {formula}", f"  {' ' * indent}^"]


def test_a_subtracted_typo_is_caught():
    with pytest.raises(DataError, match="Did you mean 'price'"):
        design_of("y ~ . - prise", ["y", "price", "area"])


def listed(symbol, count):
    return symbol.join(f"x{i}" for i in range(count))


@pytest.mark.parametrize(
    ("right", "limit"),
    [
        (listed("*", 40), "4,096"),
        (listed("+", 4097), "4,096"),
        (f"({listed('+', 4000)})^2", "4,096"),
        (":".join(f"poly({x}, 30, raw=TRUE)" for x in "abcdefgh"), "4,096"),
        (f"({listed('*', 12)}):({listed('*', 12)})", "1,000,000"),
        (listed(":", 33), "32 variables"),
        ("(" * 5000 + "x" + ")" * 5000, "32 levels"),
        ("log(" * 5000 + "x" + ")" * 5000, "32 levels"),
        ("I(" + "-" * 5000 + "x)", "32 levels"),
        ("I(" + "x^" * 5000 + "x)", "32 levels"),
        ("poly(x, 1e9, raw=TRUE)", "1 to 32"),
        ("x" * 300_000, "300,000"),
    ],
    ids=lambda value: value[:16],
)
def test_limits(right, limit):
    with pytest.raises(DataError, match=limit) as error:
        design_of(f"y ~ {right}")
    assert len(str(error.value)) < 400


def test_formulas_at_the_limits_work():
    assert len(design_of(f"y ~ {listed(' + ', 4096)}").terms) == 4096
    assert len(design_of("y ~ " + "(" * 32 + "x" + ")" * 32).terms) == 1
    _, x, _ = expand(f"y ~ I({'+'.join('x' * 5000)})", {"y": [1], "x": [2]}).model()
    assert x.tolist() == [[1, 10000]]


PIECES = [*"yab.012()+-*:^~,=`'\\/ ", "**", "log(", "I(", "C(", "poly(", ",raw=T)", ",ref=", "1e9"]


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=10).map("".join))
def test_any_text_gives_a_design_or_a_data_error(right):
    design = None
    with suppress(DataError):
        design = design_of(f"y ~ a + {right}", "yab")
    if design is not None:
        assert decode_design(encode_design(design)) == design
        assert design_of(design.text).merged(design).intercept == design.intercept
