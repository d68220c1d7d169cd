"""Tests on the coefficients, under the covariance that the fit has."""

from __future__ import annotations

import math
import numbers
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastreg._errors import DataError
from fastreg._format.numbers import format_number, format_pvalue, format_statistic
from fastreg._format.table import Table
from fastreg._inference import distributions
from fastreg._inference.covariance import are_zero
from fastreg._inference.distributions import f_columns
from fastreg._inference.estimate import Estimate


class TwoSided:
    """The two-sided test of a `tvalue` on `df` degrees of freedom."""

    if TYPE_CHECKING:  # each result has them as fields or as properties

        @property
        def tvalue(self) -> float: ...
        @property
        def df(self) -> int: ...

    @property
    def pvalue(self) -> float:
        """The chance of so large a |t| if the hypothesis holds."""
        return float(distributions.t_pvalues(self.tvalue, float(self.df)))

    @property
    def log10_pvalue(self) -> float:
        """Finite even where `pvalue` underflows to 0."""
        return distributions.log10_f_pvalue(self.tvalue * self.tvalue, 1, self.df)

    def t_critical(self, alpha: float = 0.05) -> float:
        """The value that |t| must pass.

        >>> round(fr.corr([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).t_critical(), 3)
        3.182
        """
        return distributions.t_critical(alpha, self.df)


@dataclass(frozen=True, repr=False)
class FTest:
    """A joint test that some coefficients are 0.

    >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).f_test("x1")
    F(1, 3) = 4.500, p = 0.1240 (covariance: classical)
    """

    fvalue: float
    df_num: int
    df_denom: int
    cov_label: str

    @property
    def pvalue(self) -> float:
        """The chance of so large an F if they are all 0."""
        return distributions.f_pvalue(self.fvalue, self.df_num, self.df_denom)

    @property
    def log10_pvalue(self) -> float:
        """Finite even where `pvalue` underflows to 0."""
        return distributions.log10_f_pvalue(self.fvalue, self.df_num, self.df_denom)

    def __repr__(self) -> str:
        return f"F({self.df_num}, {round(self.df_denom, 2)}) = {_outcome(self.fvalue, self)}"


@dataclass(frozen=True, repr=False)
class TTest(TwoSided):
    """A two-sided test that one coefficient equals a value.

    >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).t_test("x1", 1)
    x1 = 0.6 against 1: t(3) = -1.414, p = 0.2522 (covariance: classical)
    """

    name: str
    value: float
    estimate: float
    std_error: float
    df: int
    cov_label: str

    @property
    def tvalue(self) -> float:
        """How many standard errors the estimate lies above the value."""
        return (self.estimate - self.value) / self.std_error if self.std_error > 0 else math.nan

    def __repr__(self) -> str:
        claim = f"{self.name} = {format_number(self.estimate)} against {format_number(self.value)}"
        return f"{claim}: t({round(self.df, 2)}) = {_outcome(self.tvalue, self)}"


def _outcome(statistic: float, test: FTest | TTest) -> str:
    pvalue = format_pvalue(test.pvalue, test.log10_pvalue)
    return f"{format_statistic(statistic)}, p = {pvalue} (covariance: {test.cov_label})"


def t_test(estimate: Estimate, name: str, value: float) -> TTest:
    if not (isinstance(value, numbers.Real) and math.isfinite(value)):
        raise DataError(f"value must be a finite number, not {value!r}.")
    j, *others = _positions(estimate, [name])
    if others:
        raise DataError(f"{name} has {len(others) + 1} coefficients: name one, or use f_test.")
    covariance = estimate.covariance
    found = float(estimate.solution.params[j]), float(covariance.standard_errors()[j])
    return TTest(estimate.layout.names[j], float(value), *found, covariance.df, covariance.label)


def f_test(estimate: Estimate, names: str | Sequence[str]) -> FTest:
    is_list = isinstance(names, Iterable) and not isinstance(names, str)
    positions = _positions(estimate, list(names) if is_list else [names])
    if not positions:
        raise DataError("Name at least one coefficient or term to test.")
    covariance = estimate.covariance
    [test] = covariance.wald([(are_zero(positions), ())])
    return FTest(test.fvalue, test.df, covariance.df, covariance.label)


def anova_terms(estimate: Estimate) -> Table:
    """Each term is tested after all the others, but for those that contain it."""
    terms, covariance = estimate.layout.terms, estimate.covariance
    having: dict[str, set[int]] = defaultdict(set)
    for i, term in enumerate(terms):
        for variable in term.variables:
            having[variable].add(i)
    hypotheses = []
    for i, term in enumerate(terms):
        relatives = set.intersection(*(having[variable] for variable in term.variables)) - {i}
        given = (j for relative in sorted(relatives) for j in terms[relative].positions)
        hypotheses.append((are_zero(term.positions), are_zero(given)))
    tests = covariance.wald(hypotheses, by_span=True)
    df, fvalues = np.array([test.df for test in tests], np.int64), [test.fvalue for test in tests]
    return Table(
        {
            "term": np.array([term.name for term in terms], dtype=str),
            "df": df,
            "ss": [test.ss for test in tests],
            **f_columns(fvalues, df, [covariance.df] * len(df)),
        },
        title=f"Type II tests (covariance: {covariance.label})",
    )


def _positions(estimate: Estimate, names: Sequence[object]) -> list[int]:
    """Of the named coefficients, and of all those of the named terms."""
    layout = estimate.layout
    known: dict[str, Sequence[int]] = {term.name: term.positions for term in layout.terms}
    known |= {name: [j] for j, name in enumerate(layout.names)}
    positions: list[int] = []
    for name in names:
        if not isinstance(name, str) or (name not in known and "=" in name.rpartition(")")[2]):
            raise DataError(
                f'Tests take names, as in t_test("a", 3) or f_test(["a", "b"]), not {name!r}. '
                'For a hypothesis, use fit.test("a = b").'
            )
        positions += known.get(name) or _respelled(estimate, name)
    return positions


def _respelled(estimate: Estimate, name: str) -> Sequence[int]:
    from fastreg._inference.names import names_of  # it loads the parser

    names = names_of(estimate)
    if not (found := names.find(name)) and name not in names.printed:
        raise DataError(names.unknown(name))
    return found
