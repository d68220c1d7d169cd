"""A test of coefficients, in one line."""

from fastreg._display.numbers import format_number, format_pvalue, format_statistic
from fastreg._stats.hypotheses import FTest, TTest


def f_test_line(test: FTest) -> str:
    return f"F({test.df_num}, {test.df_denom}) = {_outcome(test.fvalue, test)}"


def t_test_line(test: TTest) -> str:
    claim = f"{test.name} = {format_number(test.estimate)} against {format_number(test.value)}"
    return f"{claim}: t({test.df}) = {_outcome(test.tvalue, test)}"


def _outcome(statistic: float, test: FTest | TTest) -> str:
    pvalue = format_pvalue(test.pvalue, test.log10_pvalue)
    return f"{format_statistic(statistic)}, p = {pvalue} (covariance: {test.cov_label})"
