"""Lasso, ridge and elastic net."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, partial
from typing import Any, Literal

from fastreg._api.accumulator import Accumulator
from fastreg._api.penalized import Penalized, Penalty, is_rule, penalized
from fastreg._api.reading import Reading
from fastreg._design.coding import term_names
from fastreg._design.roles import Roles
from fastreg._estimators.penalties.path import checked_grid, plain_path, validated_path
from fastreg._estimators.penalties.problem import (
    Form,
    Problem,
    checked_l1_ratio,
    checked_penalty,
    with_every_level,
)
from fastreg._estimators.selection.stepwise import kept_terms
from fastreg._passes.inputs import two_arguments
from fastreg._passes.runner import PassOptions


class _Default(int):
    """A count of folds that the caller did not ask for."""


_TEN = _Default(10)


def elastic_net(
    X: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    l1_ratio: float = 0.5,
    penalty: Penalty = "min",
    penalties: Any = None,
    folds: Any = _TEN,
    standardize: bool = True,
    keep: str | Iterable[str] = (),
    positive: bool = False,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Penalized:
    """Penalised least squares, from (X, y), (formula, data) or an `Accumulator`, in one pass.

    It minimises RSS / (2n) + penalty * (l1_ratio * sum(|b|) + (1 - l1_ratio) * sum(b^2) / 2), where
    n is the total weight. The options not listed here are those of `ols`.

    Args:
        l1_ratio: From 0, which is ridge, to 1, which is the lasso.
        penalty: A number; "min" for the least cross-validated error; or "1se" for the largest
            penalty within one standard error of that.
        penalties: The grid. The default has 100 steps, and more if the best may lie beyond.
        folds: A count, or each row's fold as a vector or a column's name. If `penalty` is a number,
            they are cross-validated on first use; None then saves the memory of their sums.
        standardize: Whether b belongs to predictors over their 1/n standard deviation. The
            coefficients come back in the data's units either way.
        keep: Terms that are not penalised. Nor is the intercept.
        positive: Whether penalised slopes must be 0 or more.

    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> fr.elastic_net(X[:, :4], X[:, 0] + 3 * X[:, 2] + X[:, 4], penalty=0.5).selected
    ['x1', 'x3']
    """
    l1_ratio = checked_l1_ratio(l1_ratio)
    if not is_rule(penalty):
        checked_penalty(penalty)
    grid, options = checked_grid(penalties), PassOptions.checked(missing, threads, progress)
    X, y = two_arguments(X, y, formula, data)
    needs_folds = is_rule(penalty) or not (folds is _TEN or folds is None)
    if needs_folds and folds is None:
        folds = 10
    elif not needs_folds and isinstance(X, Accumulator):
        folds = None
    reading = Reading(X, y, intercept, Roles.of(weights, freq_weights), folds, options)
    reading.refuse_bars("A penalised fit")
    names = term_names(reading.design.terms)
    kept = tuple(names[t] for t in kept_terms(keep, names))
    totals, by_fold = reading.read(needs_folds)
    form = Form(l1_ratio, bool(standardize), bool(positive), kept)
    problem, options = Problem(with_every_level(totals), form), reading.options
    if not by_fold:
        path = None if grid is None else plain_path(problem, grid, options)
        return penalized(problem, penalty, path)
    find_path = partial(validated_path, problem, by_fold.recoded(with_every_level), grid, options)
    if grid is not None:
        return penalized(problem, penalty, find_path())
    return penalized(problem, penalty, find_path=cache(find_path))


def lasso(
    X: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    penalty: Penalty = "min",
    penalties: Any = None,
    folds: Any = _TEN,
    standardize: bool = True,
    keep: str | Iterable[str] = (),
    positive: bool = False,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Penalized:
    """`elastic_net` with an `l1_ratio` of 1, which sets some slopes to exactly 0.

    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> fr.lasso(X[:, :4], X[:, 0] + 3 * X[:, 2] + X[:, 4], penalty="1se").selected
    ['x1', 'x3']
    """
    return elastic_net(**locals(), l1_ratio=1)


def ridge(
    X: Any = None,
    y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    penalty: Penalty = "min",
    penalties: Any = None,
    folds: Any = _TEN,
    standardize: bool = True,
    keep: str | Iterable[str] = (),
    positive: bool = False,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Penalized:
    """`elastic_net` with an `l1_ratio` of 0, which shrinks every slope and keeps them all.

    >>> fr.ridge([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], penalty=1).coef
    {'Intercept': 3.1, 'x1': 0.3}
    """
    return elastic_net(**locals(), l1_ratio=0)
