"""The options of a stepwise selection, and the tables of its result."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from fastreg._arrays import Vector
from fastreg._errors import DataError
from fastreg._estimators.selection.walk import Rule, Step, Walk
from fastreg._format.table import Table
from fastreg._inference.distributions import f_columns
from fastreg._sources.columns import unknown_column


def checked_rule(rule: Rule) -> Rule:
    if rule.direction not in ("both", "forward", "backward"):
        raise DataError(
            f'direction must be "both", "forward" or "backward", not {rule.direction!r}.'
        )
    if rule.criterion not in ("pvalue", "aic", "bic"):
        raise DataError(f'criterion must be "pvalue", "aic" or "bic", not {rule.criterion!r}.')
    for name, level in (("p_enter", rule.p_enter), ("p_remove", rule.p_remove)):
        if not (isinstance(level, numbers.Real) and 0 < level <= 1):
            raise DataError(f"{name} must be above 0 and at most 1, such as 0.05, not {level!r}.")
    if rule.p_enter > rule.p_remove and rule.direction == "both" and rule.criterion == "pvalue":
        raise DataError(
            f"p_enter ({rule.p_enter}) is above p_remove ({rule.p_remove}), so a term could leave "
            "as soon as it entered. Raise p_remove or lower p_enter."
        )
    return rule


def kept_terms(keep: str | Iterable[str], names: list[str]) -> list[int]:
    wanted = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    for name in wanted:
        if name not in names:
            raise unknown_column(str(name), names, "keep takes whole terms, and the model")
    return [t for t, name in enumerate(names) if name in wanted]


def steps_table(walk: Walk) -> Table:
    fields = np.array(walk.steps, dtype=float).reshape(-1, len(Step._fields)).T
    terms, entered, df, df_resid, fvalues, rank, left = fields
    return Table(
        {
            "step": np.arange(1, len(terms) + 1),
            "action": np.where(entered, "entered", "removed"),
            "term": _names(walk, terms),
            "df": df.astype(int),
            **f_columns(fvalues, df, df_resid),
            **walk.candidates.measures(rank, left),
        }
    )


def excluded_table(walk: Walk) -> Table:
    """A term has no test while its marginal terms are out, and no t if it has several columns."""
    outside, moves = walk.outside(), walk.moves(walk.addable(), entering=True)
    trials, total = moves.trials, walk.candidates.empty.left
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
            "df": np.nan_to_num(column(moves.df)).astype(int),
            **f_columns(column(moves.fvalues), column(moves.df), column(moves.df_resid)),
            "partial_r": column(trials.correlation(trials.left + trials.gain), single),
            "tolerance": column(trials.tolerance * single, moves.df <= 1),
        }
    )


def _names(walk: Walk, terms: ArrayLike) -> ArrayLike:
    return np.array(walk.candidates.names, dtype=str).take(np.asarray(terms, dtype=int))
