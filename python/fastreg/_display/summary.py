"""What a fit and a correlation look like when printed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from fastreg._errors import counted
from fastreg._estimators.correlation import Correlations, CorrelationTest
from fastreg._format.document import Block, Caption, Equation, Facts, Heading, Notes, Summary
from fastreg._format.grid import Column, Grid
from fastreg._format.numbers import (
    DIGITS,
    UNDEFINED,
    format_column,
    format_fixed,
    format_number,
    format_percent,
    format_pvalue,
    format_share,
    format_statistic,
)
from fastreg._format.tabulate import format_cells
from fastreg._format.text import printable
from fastreg._inference.estimate import About
from fastreg._inference.statistics import Statistics

_MOST_EQUATION_TERMS = 24
_SHORTENED_EQUATION_TERMS = 8
_MOST_MATRIX_COLUMNS = 20
_STRONGEST_PAIRS = 20
_STAR_LEVELS = (0.05, 0.01, 0.001)
_STAR_LEGEND = ", ".join(f"{'*' * n} p < {level}" for n, level in enumerate(_STAR_LEVELS, 1))


def fit_summary(fit: Statistics, about: About, alpha: float) -> Summary:
    """The equation, the coefficients, the fit statistics, the ANOVA and the notes."""
    return Summary(
        about.method,
        Equation(_equation_pieces(fit, about)),
        Heading("Coefficients"),
        _coefficients(fit, alpha),
        Caption(_STAR_LEGEND),
        Caption(f"Standard errors: {fit.cov_label}"),
        Heading("Fit"),
        _statistics(fit, "Robust F" if about.is_robust else "F"),
        Heading("Analysis of variance"),
        _anova(fit, "Classical F" if about.is_robust else "F"),
        *_notes(fit.notes),
    )


def equation(fit: Statistics, about: About) -> str:
    """The fitted equation on one line."""
    return printable(" ".join(_equation_pieces(fit, about)))


def _equation_pieces(fit: Statistics, about: About) -> list[str]:
    factors = [f" * {name}" for name in fit.names]
    if fit.intercept:
        factors[0] = ""
    terms = [(b, x) for b, x in zip(fit.params.tolist(), factors, strict=True) if not math.isnan(b)]
    if not terms:
        return [f"{fit.response} = 0"]
    shown = terms if len(terms) <= _MOST_EQUATION_TERMS else terms[:_SHORTENED_EQUATION_TERMS]
    digits = _equation_digits(fit, about)
    (lead, factor), *others = shown
    pieces = [f"{fit.response} = {format_number(lead, digits)}{factor}"]
    pieces += [f"{'-' if b < 0 else '+'} {format_number(abs(b), digits)}{x}" for b, x in others]
    if len(shown) < len(terms):
        pieces.append(f"+ ... ({len(terms) - len(shown):,} more terms)")
    return pieces


def _equation_digits(fit: Statistics, about: About) -> int:
    """Enough digits that rounding moves a fitted value by far less than the residuals do.

    Terms far larger than the response's spread cancel in their leading digits, so they need more.
    """
    terms = zip(fit.params.tolist(), about.magnitudes, strict=True)
    sizes = [abs(b) * size for b, size in terms if not math.isnan(b)]
    unexplained = math.sqrt(1 - fit.rsquared) if fit.rsquared < 1 else 1
    step = about.response_range * min(1e-4, 1e-3 * unexplained)
    return min(max(_digits_to_resolve(max(sizes), step), DIGITS), 17)


def _digits_to_resolve(value: float, step: float) -> int:
    """The significant digits at which `value` shows a change of `step`."""
    if not (0 < step < abs(value) < math.inf):
        return 0
    return math.floor(math.log10(abs(value))) - math.floor(math.log10(step)) + 1


def _coefficients(fit: Statistics, alpha: float) -> Grid:
    table = fit.coef_table(alpha).to_dict()
    # A precise estimate needs more digits, or both ends of its interval would print alike.
    digits = [
        min(_digits_to_resolve(estimate, error / 10), 12)
        for estimate, error in zip(table["estimate"], table["std_error"], strict=True)
    ]
    level = format_percent(1 - alpha)
    return Grid(
        [
            Column("Term", fit.names, numeric=False),
            Column("Estimate", format_column(table["estimate"].tolist(), digits)),
            Column("Std. error", format_cells(table, "std_error")),
            Column("t", [format_statistic(t) for t in table["tvalue"]]),
            Column("p-value", format_cells(table, "pvalue"), stars=_stars(table["pvalue"])),
            Column(f"Lower {level}", format_column(table["ci_lower"].tolist(), digits)),
            Column(f"Upper {level}", format_column(table["ci_upper"].tolist(), digits)),
        ]
    )


def _statistics(fit: Statistics, f_name: str) -> Facts:
    uncentred = "" if fit.intercept else " (uncentred)"
    f_label = f"{f_name}({fit.df_model}, {fit.df_inference}){uncentred}"
    return Facts(
        {
            f"Observations{_dropped(fit.nobs_dropped)}": fit.nobs,
            f"R-squared{uncentred}": format_share(fit.rsquared),
            f"Adjusted R-squared{uncentred}": format_share(fit.rsquared_adj),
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


def _anova(fit: Statistics, f_name: str) -> Grid:
    table = fit.anova().to_dict()
    # As in textbooks, the cells that have no meaning are blank.
    return Grid(
        [
            Column("Source", format_cells(table, "source"), numeric=False),
            Column("df", [format_number(int(df)) for df in table["df"]]),
            Column("Sum of squares", format_cells(table, "ss")),
            Column("Mean square", [*format_column(table["ms"][:2].tolist()), ""]),
            Column(f_name, [format_statistic(table["fvalue"][0]), "", ""]),
            Column("p-value", [format_cells(table, "pvalue")[0], "", ""]),
        ]
    )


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
        "Correlations", *blocks, Caption(f"{rows}. {_STAR_LEGEND}"), *_notes(matrix.notes)
    )


def _matrix(matrix: Correlations) -> Block:
    """Variables are numbered, so that long names do not widen every column."""
    columns = [Column("", [f"({i}) {name}" for i, name in enumerate(matrix.names, 1)], False)]
    for j, r in enumerate(matrix.r):
        stars = _stars(matrix.pvalues[j])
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
        Column("r", list(map(format_share, matrix.r[pairs])), stars=_stars(matrix.pvalues[pairs])),
    ]
    return [Heading(f"The {len(top)} strongest of {len(first):,} pairs"), Grid(columns)]


def _stars(pvalues: Iterable[float]) -> list[str]:
    return ["".join("*" for level in _STAR_LEVELS if p < level) for p in pvalues]


def _dropped(count: int) -> str:
    return f" ({counted(count, 'row')} dropped)" if count else ""


def _notes(notes: Sequence[str]) -> list[Block]:
    return [Heading("Notes"), Notes(notes)] if notes else []
