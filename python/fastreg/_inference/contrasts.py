"""Tests of hypotheses that users write out, by the delta method where they are not linear."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from fastreg._errors import DataError
from fastreg._format.numbers import format_number, format_pvalue, format_statistic
from fastreg._format.text import printable
from fastreg._formula.calculus import Steps, derivatives, evaluate, exactly, parts
from fastreg._inference import distributions
from fastreg._inference.combinations import combine, joint_fvalue, rounded
from fastreg._inference.estimate import Estimate
from fastreg._inference.hypotheses import FTest
from fastreg._inference.names import listed, names_of

_SIDES = {"two-sided": 0, "greater": 1, "less": -1}
_USAGE = 'A hypothesis is text, such as "a + 2*b = 1" or a coefficient\'s name'
_CANCELLED = Decimal("1e-45")
_SAME_VALUE = Decimal("1e-14")


@dataclass(frozen=True, repr=False)
class Contrast:
    """One hypothesis about the coefficients. `estimate` is its left side less its right.

    >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).test("x1 = 1")
    x1 = 1: estimate -0.4, std. error 0.282843, 95% interval -1.30013 to 0.500132
    t(3) = -1.414, p = 0.2522 (two-sided; covariance: classical)
    """

    hypothesis: str
    estimate: float
    std_error: float
    df: int
    alternative: str
    cov_label: str

    @property
    def tvalue(self) -> float:
        """The estimate over its standard error."""
        return self.estimate / self.std_error if self.std_error > 0 else math.nan

    @property
    def pvalue(self) -> float:
        """The chance, if the hypothesis holds, of a t so far towards the `alternative`."""
        both = float(distributions.t_pvalues(self.tvalue, float(self.df)))
        side = _SIDES[self.alternative]
        return both if not side else both / 2 if side * self.tvalue > 0 else 1 - both / 2

    @property
    def log10_pvalue(self) -> float:
        """Finite even where `pvalue` underflows to 0."""
        if (side := _SIDES[self.alternative]) * self.tvalue < 0:
            return math.log10(self.pvalue)
        both = distributions.log10_f_pvalue(self.tvalue * self.tvalue, 1, self.df)
        return both - math.log10(2) * abs(side)

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """The limits of the estimate. A one-sided test has one, and infinity for the other.

        >>> np.round(fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])["x1"].conf_int(), 2)
        array([-0.3,  1.5])
        """
        side, alpha = _SIDES[self.alternative], distributions.checked_alpha(alpha)
        tails = 2 * min(alpha, 1 - alpha) if side else alpha
        margin = self.std_error * (distributions.t_critical(tails, self.df) if tails < 1 else 0)
        margin = -margin if side and alpha > 0.5 else margin
        return (
            -math.inf if side < 0 else self.estimate - margin,
            math.inf if side > 0 else self.estimate + margin,
        )

    def __repr__(self) -> str:
        figures = map(format_number, (self.estimate, self.std_error, *self.conf_int()))
        words = "estimate {}, std. error {}, 95% interval {} to {}".format(*figures)
        return (
            f"{printable(self.hypothesis)}: {words}\nt({round(self.df, 2)}) = "
            f"{format_statistic(self.tvalue)}, p = {format_pvalue(self.pvalue, self.log10_pvalue)} "
            f"({self.alternative}; covariance: {self.cov_label})"
        )


class _Tangent(NamedTuple):
    """A hypothesis at the estimates: its left side less its right, and how that moves with each."""

    text: str
    gap: Decimal
    slopes: dict[int, Decimal]
    std_error: float = math.nan


def test(estimate: Estimate, hypotheses: str | Iterable[str], alternative: str) -> Contrast | FTest:
    if not isinstance(alternative, str) or alternative not in _SIDES:
        raise DataError(f'alternative is "two-sided", "greater" or "less", not {alternative!r}.')
    if isinstance(hypotheses, Mapping):  # its values would be ignored
        raise DataError(f"{_USAGE}, not a dict. Put several in a list.")
    texts, is_joint = listed(hypotheses, _USAGE), not isinstance(hypotheses, str)
    if is_joint and (_SIDES[alternative] or not texts):
        raise DataError("A joint test takes a list of one hypothesis or more, and is two-sided.")
    names, covariance = names_of(estimate), estimate.covariance
    bases = {j for j in names.bases if math.isnan(estimate.solution.params[j])}
    equations: list[tuple[str, Steps]] = []
    for text in texts:
        whole = [j for j in names.find(text) if is_joint]
        whole = [j for j in whole if j not in bases] or whole
        equations += [(text, each) for each in [(str(j),) for j in whole] or names.equations(text)]
    if len(equations) > 1 and not is_joint:
        raise DataError(f"This is several hypotheses. For their joint test, pass [{texts[0]!r}].")
    with exactly():
        tangents = _tangents(estimate, equations, bases)
        if is_joint:
            rows, gaps = _independent(tangents)
            fvalue = joint_fvalue(estimate, rows, gaps) if rows else math.nan
            return FTest(fvalue, len(rows), covariance.df, covariance.label)
        [(text, gap, _, error)] = tangents
        return Contrast(text, parts(gap)[0], error, covariance.df, alternative, covariance.label)


def refuse_functions(estimate: Estimate, name: str) -> None:
    """As a name, x^2 or log(x) means a term, and not that function of x's coefficient."""
    names = names_of(estimate)
    slopes = (each for steps in names.equations(name) for each in derivatives(steps).values())
    if any(isinstance(step, str) for each in slopes for step in each):
        raise DataError(f"{names.unknown(name)} For a function of coefficients, use fit.test().")


def _tangents(
    estimate: Estimate, equations: Sequence[tuple[str, Steps]], bases: set[int]
) -> list[_Tangent]:
    values = _unrounded(
        estimate, {s for _, steps in equations for s in steps if isinstance(s, str)}
    )
    params, errors = estimate.solution.params, estimate.covariance.standard_errors()
    tangents = []
    for text, steps in equations:
        slopes = {int(j): evaluate(each, values, True) for j, each in derivatives(steps).items()}
        gap = evaluate(steps, values, True)
        for j, slope in slopes.items():  # others may make up for it, but not where it is undefined
            if math.isnan(params[j]) and (len(slopes) == 1 or slope.is_nan() or not slope):
                raise _unanswerable(estimate, text, j)
        if not all(each.is_finite() for each in (gap, *slopes.values())):
            raise DataError(
                f"{text[:200]!r} has no value or no slope at the estimates. Look for a division "
                "by 0, or the root or logarithm of a negative number."
            )
        if not slopes:
            raise DataError(
                f"{text[:200]!r} has no coefficient. Put a numeric name in `backticks`."
            )
        tangents.append(_Tangent(text, gap, {j: slope for j, slope in slopes.items() if slope}))
    found = combine(estimate, [rounded(each.slopes) for each in tangents], bases)
    for i, (tangent, combined) in enumerate(zip(tangents, found, strict=True)):
        if combined.undetermined >= 0:
            raise _unanswerable(estimate, tangent.text, combined.undetermined)
        error = combined.std_error
        if len(tangent.slopes) == 1:  # to the last bit as the summary has it
            [(j, slope)] = tangent.slopes.items()
            error = abs(float(slope)) * float(errors[j])
        tangents[i] = tangent._replace(std_error=error)
    return tangents


def _unrounded(estimate: Estimate, names: set[str]) -> dict[str, Decimal]:
    """To 32 digits, and 0 where redundant: an intercept may have to cancel a timestamp's term."""
    values, params = {}, estimate.solution.params.tolist()
    found = combine(estimate, [{int(name): (1.0, 0.0)} for name in names])
    for name, (high, low, *_) in zip(names, found, strict=True):
        shown = 0.0 if math.isnan(params[int(name)]) else params[int(name)]
        is_whole = not (shown and math.isfinite(shown))  # a perfect fit makes its noise 0
        values[name] = Decimal(shown) if is_whole else Decimal(high) + Decimal(low)
    return values


def _unanswerable(estimate: Estimate, text: str, redundant: int) -> DataError:
    return DataError(
        f"The data cannot answer {text[:200]!r}: {estimate.layout.names[redundant]} is redundant, "
        "and the answer would depend on which column is left out. Fit without the redundant "
        "columns, or name a factor's base level with ref=."
    )


def _independent(tangents: Sequence[_Tangent]) -> tuple[list[dict[int, Decimal]], list[Decimal]]:
    """Without those that follow from earlier ones, which Gaussian elimination finds."""
    pivots: dict[int, tuple[dict[int, Decimal], Decimal]] = {}
    kept = []
    for tangent in tangents:
        row, gap, size = dict(tangent.slopes), tangent.gap, abs(tangent.gap)
        for j, (other, other_gap) in pivots.items():
            if factor := row.get(j):
                gap, size = gap - factor * other_gap, size + abs(factor * other_gap)
                for k, slope in other.items():
                    row[k] = row.get(k, 0) - factor * slope
                    if abs(row[k]) <= _CANCELLED * abs(factor * slope):
                        del row[k]
        if row:
            j = max(row, key=lambda k: abs(row[k]))
            pivots[j] = {k: slope / row[j] for k, slope in row.items()}, gap / row[j]
            kept.append(tangent)
        elif abs(gap) > _SAME_VALUE * size:
            raise DataError(
                f"{tangent.text[:200]!r} contradicts the others. Leave one of them out."
            )
    return [each.slopes for each in kept], [each.gap for each in kept]
