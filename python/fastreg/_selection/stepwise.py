"""Stepwise selection and its result."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fastreg._design.inputs import two_arguments
from fastreg._design.layout import term_names
from fastreg._errors import DataError
from fastreg._selection.candidates import Input
from fastreg._selection.walk import Rule, Step, Walk
from fastreg._sources.columns import unknown_column
from fastreg._stats.distributions import f_pvalue, log10_f_pvalue
from fastreg._stats.fit import Fit, plain, reported
from fastreg._stats.statistics import Vector
from fastreg._table import Table
from fastreg._totals import Options

if TYPE_CHECKING:
    from fastreg._display.document import Summary

_OPTIMISTIC = (
    "The terms were chosen by stepwise selection on these same rows, so the p-values, intervals "
    "and R-squared are optimistic."
)


@dataclass(frozen=True, repr=False, eq=False)
class Stepwise:
    """The outcome of `stepwise`.

    >>> data = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(8), "b": [1, 0, 0, 0, 1, 1, 0, 1]}
    >>> result = fr.stepwise("y ~ a + b", data)
    >>> result.selected, result.excluded["term"].tolist()
    (['a'], ['b'])
    """

    selected: list[str]
    """The terms of the final model: those that it started with, then in the order of entry."""
    fit: Fit
    """The final model, with its terms in the order of the candidates."""
    steps: Table
    """A row per step: the term, its partial F test, and the model that resulted."""
    excluded: Table
    """A row per term left out, with what it would show if it entered next."""
    direction: str
    criterion: str
    p_enter: float
    p_remove: float

    def summary(self, alpha: float = 0.05) -> Summary:
        """The steps, the excluded terms and the final model.

        >>> data = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(8), "b": [1, 0, 0, 0, 1, 1, 0, 1]}
        >>> "optimistic" in fr.stepwise("y ~ a + b", data).summary()
        True
        """
        from fastreg._display.steps import stepwise_summary

        return stepwise_summary(self, alpha)

    def to_dict(self, alpha: float = 0.05) -> dict[str, Any]:
        """The members as plain values for strict JSON. A table is a list for each column.

        >>> data = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(8), "b": [1, 0, 0, 0, 1, 1, 0, 1]}
        >>> fr.stepwise("y ~ a + b", data).to_dict()["steps"]["term"]
        ['a']
        """
        members = vars(self) | {"fit": self.fit.to_dict(alpha)}
        return {
            name: plain(value.to_dict() if isinstance(value, Table) else value)
            for name, value in members.items()
        }

    def __repr__(self) -> str:
        from fastreg._display.steps import outcome

        return f"<Stepwise {self.direction}, by {self.criterion}: {outcome(self)}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def stepwise(
    X: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    direction: Literal["both", "forward", "backward"] = "both",
    criterion: Literal["pvalue", "aic", "bic"] = "pvalue",
    p_enter: float = 0.05,
    p_remove: float = 0.10,
    keep: str | Iterable[str] = (),
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Stepwise:
    """Choose terms one at a time, from (X, y), (formula, data) or an `Accumulator`.

    The data is read once, and every model uses the rows that are complete in all the candidates.
    An interaction is in a model only with the candidates that are marginal to it. The options
    not listed here are those of `ols`.

    Args:
        direction: "backward" starts from all the terms, "forward" and "both" from `keep`.
        criterion: "pvalue" for partial F tests, as in SPSS; "aic" or "bic" as in R's `step`.
        p_enter: A term enters if its p-value is below this.
        p_remove: A term leaves if its p-value is above this.
        keep: Terms that are in every model, along with those marginal to them.

    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> fr.stepwise(X[:, :4], X[:, 0] + 3 * X[:, 2] + X[:, 4], criterion="bic").selected
    ['x3', 'x1']
    """
    rule = _checked(Rule(direction, criterion, p_enter, p_remove))
    options = Options.checked(missing, threads, progress)
    given = Input(*two_arguments(X, y, formula, data), intercept, weights, freq_weights, options)
    kept = _numbered(keep, term_names(given.design.terms))
    candidates = given.read()
    walk = Walk(candidates, rule, kept)
    if not (walk.inside or candidates.intercept):
        raise DataError(
            "No term was selected, and without an intercept that leaves nothing to fit. Allow an "
            "intercept, or name a term in keep."
        )
    fit = reported(candidates.solve(walk.inside)._replace(remarks=(_OPTIMISTIC,)))
    selected = [candidates.names[t] for t in walk.inside]
    return Stepwise(selected, fit, _steps(walk), _excluded(walk), *rule)


def _checked(rule: Rule) -> Rule:
    if rule.direction not in ("both", "forward", "backward"):
        raise DataError(
            f'direction must be "both", "forward" or "backward", not {rule.direction!r}.'
        )
    if rule.criterion not in ("pvalue", "aic", "bic"):
        raise DataError(f'criterion must be "pvalue", "aic" or "bic", not {rule.criterion!r}.')
    for name, level in (("p_enter", rule.p_enter), ("p_remove", rule.p_remove)):
        if not (isinstance(level, numbers.Real) and 0 < level <= 1):
            raise DataError(f"{name} must be above 0 and at most 1, such as 0.05, not {level!r}.")
    if rule.p_enter > rule.p_remove and rule[:2] == ("both", "pvalue"):
        raise DataError(
            f"p_enter ({rule.p_enter}) is above p_remove ({rule.p_remove}), so a term could leave "
            "as soon as it entered. Raise p_remove or lower p_enter."
        )
    return rule


def _numbered(keep: str | Iterable[str], names: list[str]) -> list[int]:
    wanted = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    for name in wanted:
        if name not in names:
            raise unknown_column(str(name), names, "keep takes whole terms, and the model")
    return [t for t, name in enumerate(names) if name in wanted]


def _steps(walk: Walk) -> Table:
    fields = np.array(walk.steps, dtype=float).reshape(-1, len(Step._fields)).T
    terms, entered, df, df_resid, fvalues, rank, ss_residual = fields
    return Table(
        {
            "step": np.arange(1, len(terms) + 1),
            "action": np.where(entered, "entered", "removed"),
            "term": _names(walk, terms),
            **_tests(fvalues, df, df_resid),
            **walk.candidates.measures(rank, ss_residual),
        }
    )


def _excluded(walk: Walk) -> Table:
    """Terms that marginality bars have no test; those of several columns have no t."""
    outside, moves = walk.outside(), walk.moves(walk.addable(), entering=True)
    trials, total = moves.trials, walk.candidates.empty.ss_residual
    rows = np.searchsorted(outside, moves.terms)

    def column(values: ArrayLike, is_defined: ArrayLike = True) -> Vector:
        filled = np.full(len(outside), math.nan)
        filled[rows] = np.where(is_defined, values, math.nan)
        return filled

    single = moves.df == 1
    return Table(
        {
            "term": _names(walk, outside),
            "beta": column(trials.correlation(total * trials.tolerance), single),
            "tvalue": column(trials.sign * np.sqrt(moves.fvalues), single),
            **_tests(column(moves.fvalues), column(moves.df), column(moves.df_resid)),
            "partial_r": column(trials.correlation(trials.ss_residual + trials.gain), single),
            "tolerance": column(trials.tolerance * single, moves.df <= 1),
        }
    )


def _names(walk: Walk, terms: ArrayLike) -> ArrayLike:
    return np.array(walk.candidates.names, dtype=str).take(np.asarray(terms, dtype=int))


def _tests(fvalues: Vector, df: Vector, df_resid: Vector) -> dict[str, ArrayLike]:
    tests = list(zip(fvalues.tolist(), df.tolist(), df_resid.tolist(), strict=True))
    return {
        "df": np.nan_to_num(df).astype(int),
        "fvalue": fvalues,
        "pvalue": [f_pvalue(*test) for test in tests],
        "log10_pvalue": [log10_f_pvalue(*test) for test in tests],
    }
