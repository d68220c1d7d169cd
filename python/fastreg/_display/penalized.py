"""What a penalised fit looks like when printed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastreg._arrays import Vector
from fastreg._errors import counted
from fastreg._estimators.penalties.path import Path
from fastreg._estimators.penalties.problem import Form
from fastreg._format.document import Block, Caption, Facts, Heading, Notes, Paragraph, Summary
from fastreg._format.numbers import format_number, format_share
from fastreg._format.tabulate import tabulate

NO_ERRORS = (
    "A penalised fit has no standard errors or p-values: the penalty shrinks the coefficients and "
    "the same rows chose them, so the usual formulas do not hold. For tests, fit the chosen terms "
    "to new rows with ols."
)


class PenalizedView(NamedTuple):
    title: str
    names: Sequence[str]
    params: Vector
    intercept: bool
    nobs: int
    nobs_dropped: int
    rsquared: float
    has_constant_response: bool
    form: Form
    penalty: float
    path: Path | None


def penalized_summary(fit: PenalizedView) -> Summary:
    shown = [j for j, value in enumerate(fit.params) if value or j < fit.intercept]
    table = {"term": np.array(fit.names, object)[shown], "estimate": fit.params[shown]}
    blocks: list[Block] = [
        Paragraph(f"{_choice(fit)} It keeps {outcome(fit.params[fit.intercept :])}."),
        Heading("Coefficients"),
        tabulate(table, {"term": "Term", "estimate": "Estimate"}),
    ]
    if zeros := len(fit.names) - len(shown):
        blocks.append(Caption(f"Not shown: {counted(zeros, 'coefficient')} of exactly 0."))
    rows = {"Observations": fit.nobs} | ({"Dropped": fit.nobs_dropped} if fit.nobs_dropped else {})
    blocks += [Heading("Fit"), Facts(rows, {"R-squared": format_share(fit.rsquared)})]
    if fit.path and fit.path.folds:
        blocks += [Heading(f"Cross-validation in {fit.path.folds:,} folds"), _choices(fit.path)]
    return Summary(fit.title, *blocks, Heading("Notes"), Notes(notes(fit)))


def outcome(slopes: Vector) -> str:
    """Such as "2 of 5 slopes"."""
    return f"{np.count_nonzero(slopes):,} of {counted(len(slopes), 'slope')}"


def notes(fit: PenalizedView) -> list[str]:
    found, path = [NO_ERRORS], fit.path
    if fit.has_constant_response:
        found.append("The response is constant to within rounding, so R-squared is undefined.")
    if path and len(path.penalties) > 1 and path.penalty_min == path.penalties[-1] > 0:
        found.append("The least error lies at the smallest penalty tried; a smaller may do better.")
    return found


def _choice(fit: PenalizedView) -> str:
    form, path, words = fit.form, fit.path, f"The penalty is {format_number(fit.penalty)}"
    if 0 < form.l1_ratio < 1:
        words += f" (l1_ratio {form.l1_ratio:g})"
    words += ", on standardised predictors" if form.standardize else ", in the data's units"
    words += f" but for {', '.join(form.keep)}" * bool(form.keep)
    if path and fit.penalty == path.penalty_min:
        words += ", and has the least cross-validated error"
    elif path and fit.penalty == path.penalty_1se:
        words += ", the largest within one standard error of the least cross-validated error"
    return f"{words}.{' No penalised slope may be negative.' * form.positive}"


def _choices(path: Path) -> Block:
    rows = [int((path.penalties == each).argmax()) for each in path[-2:]]
    headers = ("Penalty", "Slopes", "Mean squared error", "Its standard error")
    columns = {header: values[rows] for header, values in zip(headers, path[:4], strict=True)}
    return tabulate({"Rule": np.array(["min", "1se"]), **columns})
