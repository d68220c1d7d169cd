"""Stepwise selection and best subsets."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal

from fastreg._api.accumulator import Accumulator
from fastreg._api.fit import Fit, warn_and_wrap
from fastreg._api.reading import Reading
from fastreg._design.coding import term_names
from fastreg._design.roles import Roles
from fastreg._display.steps import outcome, search_blocks, stepwise_summary
from fastreg._errors import DataError
from fastreg._estimators.folds import Errors, Folds
from fastreg._estimators.linear import check_singletons, within
from fastreg._estimators.selection.candidates import Candidates
from fastreg._estimators.selection.stepwise import (
    checked_rule,
    excluded_table,
    kept_terms,
    steps_table,
)
from fastreg._estimators.selection.subsets import checked_size, subsets_table
from fastreg._estimators.selection.validation import stepwise_errors, subset_errors
from fastreg._estimators.selection.walk import Rule, Walk
from fastreg._format.document import Block, Summary
from fastreg._format.table import Table, plain
from fastreg._passes.inputs import either, two_arguments
from fastreg._passes.runner import PassOptions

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
    cv_mse: float = math.nan
    """With `folds`: the cross-validated error of the whole search, run to its end in each fold."""
    cv_se: float = math.nan

    def summary(self, alpha: float = 0.05) -> Summary:
        """The steps, the excluded terms and the final model.

        >>> data = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(8), "b": [1, 0, 0, 0, 1, 1, 0, 1]}
        >>> "optimistic" in fr.stepwise("y ~ a + b", data).summary()
        True
        """
        return stepwise_summary(self._rule, self._search, self.fit.summary(alpha))

    def report(
        self,
        path: str | PathLike[str],
        X: Any = None,
        y: Any = None,
        *,
        data: Any = None,
        alpha: float = 0.05,
        weights: Any = None,
        freq_weights: Any = None,
        threads: int | None = None,
    ) -> None:
        """The final model's report, as from `Fit.report`, with the steps and the excluded terms.

        >>> data = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(8), "b": [1, 0, 0, 0, 1, 1, 0, 1]}
        >>> fr.stepwise("y ~ a + b", data).report("search.xlsx", data)
        """
        from fastreg._report.contents import Search

        tables = {"Steps": self.steps, "Excluded terms": self.excluded}
        search = Search(self._search, [Table(t.to_dict(), title=n) for n, t in tables.items()])
        self.fit._report(path, either(X, data), y, alpha, weights, freq_weights, threads, search)

    @property
    def _rule(self) -> Rule:
        return Rule(self.direction, self.criterion, self.p_enter, self.p_remove)

    @property
    def _search(self) -> list[Block]:
        return search_blocks(self._rule, self.selected, self.steps, self.excluded, self.cv_mse)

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
        chosen = outcome(self.selected, self.excluded)
        return f"<Stepwise {self.direction}, by {self.criterion}: {chosen}>"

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
    folds: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    singletons: Literal["drop", "keep"] = "drop",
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
        folds: A count, or each row's fold as a vector or a column's name. The search is then
            repeated without each fold, and `steps` gains `cv_mse` and `cv_se`.

    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> fr.stepwise(X[:, :4], X[:, 0] + 3 * X[:, 2] + X[:, 4], criterion="bic").selected
    ['x3', 'x1']
    """
    rule = checked_rule(Rule(direction, criterion, p_enter, p_remove))
    options = PassOptions.checked(missing, threads, progress)
    X, y = two_arguments(X, y, formula, data)
    reading = _reading(X, y, intercept, Roles.of(weights, freq_weights), folds, options)
    kept = kept_terms(keep, term_names(reading.design.terms))
    candidates, by_fold = _candidates(reading, X, singletons)
    walk = Walk(candidates, rule, kept)
    if not (walk.inside or candidates.intercept or reading.design.bars.effects):
        raise DataError(
            "No term was selected, and without an intercept that leaves nothing to fit. Allow an "
            "intercept, or name a term in keep."
        )
    fit = warn_and_wrap(candidates.solve(walk.inside)._replace(remarks=(_OPTIMISTIC,)))
    selected = [candidates.names[t] for t in walk.inside]
    steps, whole_search = steps_table(walk), [math.nan] * 2
    if by_fold:
        errors = stepwise_errors(by_fold, rule, kept, len(steps), options)
        steps = _with_errors(steps, errors)
        whole_search = [float(errors.mse[-1]), float(errors.se[-1])]
    return Stepwise(selected, fit, steps, excluded_table(walk), *rule, *whole_search)


def best_subsets(
    X: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    max_size: int | None = None,
    folds: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    singletons: Literal["drop", "keep"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Table:
    """For each number of terms, those with the least residual sum of squares. The search is exact.

    It takes (X, y), (formula, data) or an `Accumulator`, and the one-pass options of `ols`. An
    interaction comes only with the candidates that are marginal to it. The table ends at
    `max_size`, or at the first exact fit. Up to 30 candidates are always searched, and up to 40
    if that takes only seconds. Otherwise `max_size` must leave at most two million subsets.
    With `folds`, as in `stepwise`, the table gains `cv_mse` and `cv_se`.

    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> table = fr.best_subsets(X[:, :4], X[:, 0] + 3 * X[:, 2] + X[:, 4])
    >>> table["terms"][table["bic"].argmin()]
    ('x1', 'x3')
    """
    if max_size is not None and not (isinstance(max_size, numbers.Integral) and max_size > 0):
        raise DataError(f"max_size must be a whole number from 1, or None, not {max_size!r}.")
    options = PassOptions.checked(missing, threads, progress)
    X, y = two_arguments(X, y, formula, data)
    reading = _reading(X, y, intercept, Roles.of(weights, freq_weights), folds, options)
    size = checked_size(len(reading.design.terms), max_size)
    candidates, by_fold = _candidates(reading, X, singletons)
    table = subsets_table(candidates, size)
    return _with_errors(table, subset_errors(by_fold, len(table), options)) if by_fold else table


def _reading(
    X: Any, y: Any, intercept: bool, roles: Roles, folds: Any, options: PassOptions
) -> Reading:
    reading = Reading(X, y, intercept, roles, folds, options)
    if isinstance(X, Accumulator):
        X._ledger.undecayed("Selection")
    if reading.design.bars.endogenous:
        raise DataError(
            "Selection compares residual sums of squares, which two-stage least squares does not "
            "minimise. Leave the instruments out of the formula."
        )
    return reading


def _candidates(reading: Reading, X: Any, singletons: str) -> tuple[Candidates, Folds | None]:
    check_singletons(singletons)
    if isinstance(X, Accumulator) and singletons == "drop":
        singletons = X._recipe.singletons
    totals, folds = reading.read()
    totals = within(totals, reading.options, singletons, reading.rows)
    return Candidates(totals, reading.options), folds


def _with_errors(table: Table, errors: Errors) -> Table:
    rows = len(table)
    return Table(table.to_dict() | {"cv_mse": errors.mse[:rows], "cv_se": errors.se[:rows]})
