"""Tests on the coefficients, under the covariance that the fit has."""

from __future__ import annotations

import math
import numbers
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from fastreg import _core
from fastreg._errors import DataError
from fastreg._stats import distributions
from fastreg._stats.model import Model
from fastreg._stats.statistics import Statistics
from fastreg._stats.two_sided import TwoSided
from fastreg._table import Table
from fastreg._totals import Options

Hypothesis = tuple[Sequence[int], Sequence[int]]
"""The coefficients that are tested, and those that are taken to be 0 either way."""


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
        from fastreg._display.hypotheses import f_test_line

        return f_test_line(self)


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
        from fastreg._display.hypotheses import t_test_line

        return t_test_line(self)


def t_test(model: Model, name: str, value: float) -> TTest:
    if not (isinstance(value, numbers.Real) and math.isfinite(value)):
        raise DataError(f"value must be a finite number, not {value!r}.")
    positions = _positions(model, [name])
    if len(positions) != 1:
        raise DataError(f"{name} has {len(positions)} coefficients: name one, or use f_test.")
    fit, j = Statistics(model), positions[0]
    estimate, error = float(fit.params[j]), float(fit.bse[j])
    return TTest(fit.names[j], float(value), estimate, error, fit.df_inference, fit.cov_label)


def f_test(model: Model, names: str | Sequence[str]) -> FTest:
    is_list = isinstance(names, Iterable) and not isinstance(names, str)
    positions = _positions(model, list(names) if is_list else [names])
    if not positions:
        raise DataError("Name at least one coefficient or term to test.")
    return _tests(model, [(positions, ())], by_span=False)[0][1]


def anova_terms(model: Model) -> Table:
    """Each term is tested after all the others, but for those that contain it."""
    terms = model.layout.terms
    having: dict[str, set[int]] = defaultdict(set)
    for i, term in enumerate(terms):
        for variable in term.variables:
            having[variable].add(i)
    hypotheses: list[Hypothesis] = []
    for i, term in enumerate(terms):
        relatives = set.intersection(*(having[variable] for variable in term.variables)) - {i}
        given = [j for relative in sorted(relatives) for j in terms[relative].positions]
        hypotheses.append((term.positions, given))
    found = _tests(model, hypotheses, by_span=True)
    with np.errstate(over="ignore"):
        ss = np.ldexp([squares for squares, _ in found], 2 * model.solution.response_exponent)
    return Table(
        {
            "term": np.array([term.name for term in terms], dtype=str),
            "df": np.array([test.df_num for _, test in found], dtype=np.int64),
            "ss": ss,
            "fvalue": [test.fvalue for _, test in found],
            "pvalue": [test.pvalue for _, test in found],
            "log10_pvalue": [test.log10_pvalue for _, test in found],
        },
        title=f"Type II tests (covariance: {Statistics(model).cov_label})",
    )


def _tests(
    model: Model, hypotheses: Sequence[Hypothesis], *, by_span: bool
) -> list[tuple[float, FTest]]:
    """Each one's sum of squares, over 4^response_exponent, and its test."""
    fit, solution, width = Statistics(model), model.solution, len(model.layout.names)
    covariance = model.robust.matrix if model.robust else None
    threads = Options().threads_for(width, width)
    walds = _core.rows.wald_tests(solution, covariance, hypotheses, by_span, threads)
    found = []
    for (tested, given), (squares, robust, df) in zip(hypotheses, walds, strict=True):
        if solution.exact and not np.nan_to_num(fit.params[[*tested, *given]]).any():
            squares = 0.0
        if df == 0 or fit.df_resid == 0:
            fvalue = math.nan
        elif solution.exact:
            fvalue = math.inf if squares > 0 and not solution.constant_response else math.nan
        else:
            fvalue = (
                robust if model.robust else squares / solution.ss_residual * fit.df_resid
            ) / df
        found.append((squares, FTest(fvalue, df, fit.df_inference, fit.cov_label)))
    return found


def _positions(model: Model, names: Sequence[object]) -> list[int]:
    """Of the named coefficients, and of all those of the named terms."""
    known: dict[str, Sequence[int]] = {term.name: term.positions for term in model.layout.terms}
    known |= {name: [j] for j, name in enumerate(model.layout.names)}
    positions: list[int] = []
    for name in names:
        if not isinstance(name, str) or (name not in known and "=" in name.rpartition(")")[2]):
            raise DataError(
                f'Tests take names, as in t_test("a", 3) or f_test(["a", "b"]), not {name!r}. '
                'To test a = b, fit "y ~ a + I(a + b)" and test a.'
            )
        if name not in known:
            near = get_close_matches(name, known) or list(known)[:10]
            raise DataError(
                f"The model has no coefficient or term {name!r}. It has {', '.join(near)}"
                f"{', ...' if len(near) < len(known) else '.'}"
            )
        positions += known[name]
    return positions
