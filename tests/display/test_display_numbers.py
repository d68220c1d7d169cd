import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastreg._format.numbers import format_column, format_number, format_pvalue, format_share

seeded = settings(derandomize=True, deadline=None, database=None)
finite = st.floats(-1e300, 1e300, allow_subnormal=False)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.28284271, "0.282843"),
        (-1019999997.8, "-1019999997.8"),
        (6e-16, "6e-16"),
        (1e300, "1e+300"),
        (-0.0, "0"),
        (10_000_000, "10,000,000"),
        (math.nan, "n/a"),
        (-math.inf, "-inf"),
    ],
)
def test_numbers(value, text):
    assert format_number(value) == text


@pytest.mark.parametrize(
    ("pvalue", "log10", "text"),
    [
        (0.124027, -0.9, "0.1240"),
        (1.234e-5, -4.9, "1.23e-05"),
        (0.0, math.log10(4.08) - 486, "4.08e-486"),
        (0.0, -400.00001, "1.00e-400"),
        (5e-324, math.log10(3) - 324, "3.00e-324"),
        (0.0, -math.inf, "0"),
        (math.nan, math.nan, "n/a"),
    ],
)
def test_pvalues(pvalue, log10, text):
    assert format_pvalue(pvalue, log10) == text


def test_a_column_shares_its_decimals_where_it_can():
    assert format_column([-6445.476, 3.292863, math.nan]) == ["-6445.476", "3.293", "n/a"]
    assert format_column([-1019999997.8, 6e-16]) == ["-1019999997.8", "6e-16"]
    assert format_column([510223971.9, 1.50013]) == ["510223971.9", "1.50013"]


@seeded
@given(st.lists(finite | st.floats(-1e4, 1e4, allow_subnormal=False), max_size=5))
def test_a_column_keeps_four_digits_of_every_value_and_stays_narrow(values):
    cells = format_column(values)
    assert [float(cell) for cell in cells] == pytest.approx(values, rel=5.01e-4, abs=0)
    assert all(len(cell) <= 15 for cell in cells)


@seeded
@given(st.floats(2**-53, 1e-2), st.sampled_from([1, -1]))
def test_a_share_below_one_never_prints_as_one(gap, sign):
    value = sign * (1 - gap)
    assert 1 - abs(float(format_share(value))) == pytest.approx(1 - abs(value), rel=0.06, abs=0)
