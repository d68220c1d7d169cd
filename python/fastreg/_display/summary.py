"""What a fit and a correlation look like when printed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from fastreg._diagnostics.fit_view import EquationView, FitView
from fastreg._errors import counted
from fastreg._estimators.correlation import Correlations, CorrelationTest
from fastreg._format.document import Block, Caption, Equation, Facts, Heading, Notes, Summary
from fastreg._format.grid import Column, Grid
from fastreg._format.numbers import (
    DIGITS,
    UNDEFINED,
    checked_digits,
    format_column,
    format_fixed,
    format_number,
    format_percent,
    format_pvalue,
    format_share,
    format_statistic,
    star_legend,
    stars_of,
)
from fastreg._format.table import Table
from fastreg._format.tabulate import format_cells, tabulate
from fastreg._format.text import printable

_MOST_EQUATION_TERMS = 24
_SHORTENED_EQUATION_TERMS = 8
_MOST_MATRIX_COLUMNS = 20
_STRONGEST_PAIRS = 20


def fit_summary(
    fit: FitView, shown: Sequence[str] | None = None, digits: int | None = None
) -> Summary:
    """The equation, the `shown` coefficients, the fit statistics, the ANOVA and the notes."""
    shown = fit.names if shown is None else shown
    hidden = (
        f". Not shown: {counted(n, 'coefficient')}" if (n := len(fit.names) - len(shown)) else ""
    )
    return Summary(
        fit.about.method,
        *([] if hidden else [Equation(_equation_pieces(fit))]),
        Heading("Coefficients"),
        _coefficients(fit, shown, checked_digits(digits)),
        Caption(star_legend()),
        Caption(f"Standard errors: {fit.cov_label}{hidden}"),
        *_effects(fit),
        Heading("Fit"),
        _statistics(fit, "Robust F" if fit.about.is_robust else "F"),
        *(_anova(fit.anova, "Classical F" if fit.about.is_robust else "F") if fit.anova else ()),
        *(
            block
            for each in fit.tables
            for block in (Heading(each.title), tabulate(each.to_dict()))
        ),
        *_notes(fit.notes),
    )


def equation(fit: EquationView) -> str:
    """The fitted equation on one line."""
    return printable(" ".join(_equation_pieces(fit)))


def _equation_pieces(fit: EquationView) -> list[str]:
    factors = [f" * {name}" for name in fit.names]
    if fit.intercept:
        factors[0] = ""
    terms = [(b, x) for b, x in zip(fit.params.tolist(), factors, strict=True) if not math.isnan(b)]
    effects = ["+ fixed effects"] * fit.about.has_effects
    if not terms:
        return [f"{fit.response} = {'fixed effects' if effects else 0}"]
    shown = terms if len(terms) <= _MOST_EQUATION_TERMS else terms[:_SHORTENED_EQUATION_TERMS]
    digits = _equation_digits(fit)
    (lead, factor), *others = shown
    pieces = [f"{fit.response} = {format_number(lead, digits)}{factor}"]
    pieces += [f"{'-' if b < 0 else '+'} {format_number(abs(b), digits)}{x}" for b, x in others]
    if len(shown) < len(terms):
        pieces.append(f"+ ... ({len(terms) - len(shown):,} more terms)")
    return pieces + effects


def _equation_digits(fit: EquationView) -> int:
    """Enough digits that rounding moves a fitted value by far less than the residuals do.

    Terms far larger than the response's spread cancel in their leading digits, so they need more.
    """
    terms = zip(fit.params.tolist(), fit.about.magnitudes, strict=True)
    sizes = [abs(b) * size for b, size in terms if not math.isnan(b)]
    unexplained = math.sqrt(1 - fit.rsquared) if fit.rsquared < 1 else 1
    step = fit.about.response_range * min(1e-4, 1e-3 * unexplained)
    return min(max(_digits_to_resolve(max(sizes), step), DIGITS), 17)


def _digits_to_resolve(value: float, step: float) -> int:
    """The significant digits at which `value` shows a change of `step`."""
    if not (0 < step < abs(value) < math.inf):
        return 0
    return math.floor(math.log10(abs(value))) - math.floor(math.log10(step)) + 1


def _coefficients(fit: FitView, shown: Sequence[str], decimals: int | None) -> Grid:
    places = {name: j for j, name in enumerate(fit.names)}
    rows = [places[name] for name in shown]
    table = {name: column[rows] for name, column in fit.coefficients.to_dict().items()}
    # A precise estimate needs more digits, or both ends of its interval would print alike.
    precise = [
        min(_digits_to_resolve(estimate, error / 10), 12)
        for estimate, error in zip(table["estimate"], table["std_error"], strict=True)
    ]

    def cells(name: str, digits: Sequence[int] = precise) -> list[str]:
        if decimals is None:
            return format_column(table[name].tolist(), digits)
        return [format_fixed(value, decimals) for value in table[name]]

    level = format_percent(1 - fit.alpha)
    return Grid(
        [
            Column("Term", shown, numeric=False),
            Column("Estimate", cells("estimate")),
            Column("Std. error", cells("std_error", ())),
            Column("t", [format_statistic(t) for t in table["tvalue"]]),
            Column("p-value", format_cells(table, "pvalue"), stars=stars_of(table["pvalue"])),
            Column(f"Lower {level}", cells("ci_lower")),
            Column(f"Upper {level}", cells("ci_upper")),
        ]
    )


def _effects(fit: FitView) -> list[Block]:
    lines = {name: counted(levels, "level") for name, levels in fit.absorbed.items()}
    alone = [Caption(f"Left out, as alone in a level: {counted(fit.nobs_singletons, 'row')}")]
    return [Heading("Fixed effects"), Facts(lines), *alone[: fit.nobs_singletons]] if lines else []


def _statistics(fit: FitView, f_name: str) -> Facts:
    uncentred = "" if fit.is_centred else " (uncentred)"
    f_label = f"{f_name}({fit.df_model}, {round(fit.df_inference, 2)}){uncentred}"
    return Facts(
        {
            f"Observations{_dropped(fit.nobs_dropped)}": fit.nobs,
            f"R-squared{uncentred}": format_share(fit.rsquared),
            f"Adjusted R-squared{uncentred}": format_share(fit.rsquared_adj),
            **({"Within R-squared": format_share(fit.rsquared_within)} if fit.absorbed else {}),
            "Residual SD": fit.resid_sd,
            "Residual df": fit.df_resid,
        },
        {
            f_label: format_statistic(fit.fvalue),
            "p-value of F": format_pvalue(fit.f_pvalue, fit.log10_f_pvalue),
            "Log-likelihood": format_fixed(fit.llf, 2),
            "AIC": format_fixed(fit.aic, 2),
            "BIC": format_fixed(fit.bic, 2),
        },
    )


def _anova(anova: Table, f_name: str) -> list[Block]:
    table, tested = anova.to_dict(), anova["source"] == "Regression"
    # As in textbooks, the cells that have no meaning are blank.
    tests = [format_statistic(f) for f in table["fvalue"]], format_cells(table, "pvalue")
    fvalues, pvalues = (np.where(tested, cells, "").tolist() for cells in tests)
    columns = [
        Column("Source", format_cells(table, "source"), numeric=False),
        Column("df", [format_number(df) for df in table["df"].tolist()]),
        Column("Sum of squares", format_cells(table, "ss")),
        Column("Mean square", [*format_column(table["ms"][:-1].tolist()), ""]),
        Column(f_name, fvalues),
        Column("p-value", pvalues),
    ]
    return [Heading("Analysis of variance"), Grid(columns)]


def correlation_text(corr: CorrelationTest) -> str:
    """r, its strength and whether it is significant at 5%, then the test and the interval."""
    verdict = "undefined"
    if not math.isnan(corr.r):
        sign = " positive" if corr.r > 0 else " negative"
        direction = "" if corr.strength == "negligible" else sign
        test = "significant" if corr.pvalue < 0.05 else "not significant"
        test = "significance undefined" if math.isnan(corr.pvalue) else f"{test} at the 5% level"
        verdict = f"{format_share(corr.r)}: {corr.strength}{direction} correlation, {test}"
    lower, upper = map(format_share, corr.conf_int(0.05))
    return Summary(
        "Correlation of {} and {}".format(*corr.names),
        Equation([f"r = {verdict}"]),
        Facts(
            {
                f"Observations{_dropped(corr.nobs_dropped)}": corr.nobs,
                "95% interval": UNDEFINED if lower == UNDEFINED else f"{lower} to {upper}",
            },
            {
                f"t({corr.df})": format_statistic(corr.tvalue),
                "p-value": format_pvalue(corr.pvalue, corr.log10_pvalue),
            },
        ),
        Notes(corr.notes),
    ).text()


def corr_matrix_summary(matrix: Correlations) -> Summary:
    """The matrix, or its strongest pairs where it is too large to read."""
    rows = counted(matrix.nobs, "observation") + _dropped(matrix.nobs_dropped)
    whole = len(matrix.names) <= _MOST_MATRIX_COLUMNS
    blocks = [_matrix(matrix)] if whole else _strongest_pairs(matrix)
    return Summary(
        "Correlations", *blocks, Caption(f"{rows}. {star_legend()}"), *_notes(matrix.notes)
    )


def _matrix(matrix: Correlations) -> Block:
    """Variables are numbered, so that long names do not widen every column."""
    columns = [Column("", [f"({i}) {name}" for i, name in enumerate(matrix.names, 1)], False)]
    for j, r in enumerate(matrix.r):
        stars = stars_of(matrix.pvalues[j])
        stars[j] = ""
        columns.append(Column(f"({j + 1})", list(map(format_share, r)), stars=stars))
    return Grid(columns)


def _strongest_pairs(matrix: Correlations) -> list[Block]:
    first, second = np.triu_indices(len(matrix.names), 1)
    weakness = -np.abs(matrix.r[first, second])
    top = np.sort(np.argpartition(weakness, _STRONGEST_PAIRS)[:_STRONGEST_PAIRS])
    top = top[np.argsort(weakness[top], kind="stable")]
    pairs = first[top], second[top]
    columns = [
        Column("Variable", [matrix.names[i] for i in pairs[0]], numeric=False),
        Column("With", [matrix.names[j] for j in pairs[1]], numeric=False),
        Column(
            "r", list(map(format_share, matrix.r[pairs])), stars=stars_of(matrix.pvalues[pairs])
        ),
    ]
    return [Heading(f"The {len(top)} strongest of {len(first):,} pairs"), Grid(columns)]


def _dropped(count: int) -> str:
    return f" ({counted(count, 'row')} dropped)" if count else ""


def _notes(notes: Sequence[str]) -> list[Block]:
    return [Heading("Notes"), Notes(notes)] if notes else []
