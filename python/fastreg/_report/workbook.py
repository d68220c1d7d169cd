"""A report as a workbook, whose first sheet is laid out as by Excel's Analysis ToolPak."""

from __future__ import annotations

import math
from typing import Any, BinaryIO

import numpy as np

from fastreg._diagnostics.fit_view import FitView
from fastreg._diagnostics.view import ResidualView
from fastreg._format.table import Table
from fastreg._inference.distributions import t_critical
from fastreg._report.charts import add_charts
from fastreg._report.contents import Report
from fastreg._report.sheet import Sheet, new_book, width_for

SHEET_ROWS = 1_048_576


def write(report: Report, file: BinaryIO) -> None:
    fit, d = report.fit, report.residuals
    with new_book(file) as book:
        widths = [width_for(fit.names), width_for([_predicted(fit)]), *[width_for([])] * 7]
        sheet = Sheet(book, "Regression", widths)
        _statistics(sheet, fit)
        _anova(sheet, fit)
        _coefficients(sheet, fit)
        departures = _departures(fit)
        sheet.line([" ".join([*departures, "See the Notes sheet."])] if departures else [], skip=1)
        _residuals(sheet, fit, d)
        if tables := [*_effects(fit), *fit.tables]:
            Sheet(book, "Estimator", [30, *[18] * 11]).titled(tables)
        if report.search:
            Sheet(book, "Selection", [18] * 14).titled(report.search.tables)
        notes = Sheet(book, "Notes", [120])
        for note in (f"Model: {fit.formula}", *departures, *fit.notes, *_conventions(fit)):
            notes.prose(note)
        if report.findings:
            verdict = Sheet(book, "Verdict", [18, 10, 110])
            verdict.line(["Check", "Status", "Finding"], "header")
            for finding in report.findings:
                verdict.prose(*finding)
        if d and not d.engine:
            add_charts(book, d)


def _predicted(fit: FitView) -> str:
    return f"Predicted {fit.response}"


def _statistics(sheet: Sheet, fit: FitView) -> None:
    sheet.line(["SUMMARY OUTPUT"])
    sheet.line(["Regression Statistics", None], "banner", skip=1)
    sheet.table(
        [
            ("Multiple R", math.sqrt(fit.rsquared) if fit.rsquared >= 0 else math.nan),
            ("R Square", fit.rsquared),
            ("Adjusted R Square", fit.rsquared_adj),
            ("Standard Error", fit.resid_sd),
            ("Observations", fit.nobs),
        ]
    )


def _effects(fit: FitView) -> list[Table]:
    levels: dict[str, Any] = {"effect": list(fit.absorbed), "levels": list(fit.absorbed.values())}
    within: dict[str, Any] = {
        "rsquared_within": [fit.rsquared_within],
        "nobs_singletons": [fit.nobs_singletons],
    }
    tables = [Table(levels, title="Fixed effects"), Table(within, title="Within the effects")]
    return tables if fit.absorbed else []


def _anova(sheet: Sheet, fit: FitView) -> None:
    sheet.line(["ANOVA"], skip=1)
    if not (table := fit.anova):
        return sheet.line(["There is none: this estimator's sums of squares do not add up."])
    sheet.line([None, "df", "SS", "MS", "F", "Significance F"], "header")
    rows = zip(*(table[n] for n in ("source", "df", "ss", "ms", "fvalue", "pvalue")), strict=True)
    filled = {"Regression": 6, "Total": 3}
    return sheet.table([(*row[: (n := filled.get(row[0], 4))], *[None] * (6 - n)) for row in rows])


def _coefficients(sheet: Sheet, fit: FitView) -> None:
    level = f"{round(100 * (1 - fit.alpha), 10)}%"
    limits = ["Lower 95%", "Upper 95%", f"Lower {level}", f"Upper {level}"]
    headers = [None, "Coefficients", "Standard Error", "t Stat", "P-value", *limits]
    sheet.line(headers, "header", skip=1)
    table = fit.coefficients
    margin = t_critical(0.05, fit.df_inference) * table["std_error"]
    columns = [table[name] for name in ("estimate", "std_error", "tvalue", "pvalue")]
    columns += [fit.params - margin, fit.params + margin, table["ci_lower"], table["ci_upper"]]
    forced = [] if fit.is_centred else [("Intercept", 0, *[math.nan] * 7)]
    sheet.table([*forced, *zip(fit.names, *columns, strict=True)])


def _residuals(sheet: Sheet, fit: FitView, d: ResidualView | None) -> None:
    sheet.line(["RESIDUAL OUTPUT"], skip=1)
    sheet.row += 1
    if d is None:
        sheet.line(["The residuals are not listed: this report was made without the data."])
    elif engine := d.engine:
        sheet.line([f"The residuals are not listed: {engine} does not keep the rows in order."])
    elif (rows := min(fit.nobs, d.length)) >= SHEET_ROWS - sheet.row:
        sheet.line([f"The residuals are not listed: {rows:,} rows do not fit on a sheet."])
    else:
        _list_residuals(sheet, fit, d)


def _list_residuals(sheet: Sheet, fit: FitView, d: ResidualView) -> None:
    weighting = zip(("Weight", "Frequency"), (fit.weighted, fit.about.has_counts), strict=True)
    headers = ["Observation", _predicted(fit), "Residuals", "Standard Residuals"]
    sheet.line([*headers, *(label for label, has in weighting if has)], "header")
    to_toolpak = math.sqrt((fit.nobs - 1) / fit.df_resid) if fit.df_resid else math.nan
    for chunk in d.chunks():
        used, rows = np.flatnonzero(chunk.observations()), chunk.rows
        weights = [each for each in (chunk.weights, chunk.freq_weights) if each is not None]
        columns = [rows["fitted"], rows["resid"], rows["standardized"] * to_toolpak, *weights]
        for cells in np.column_stack([chunk.start + used + 1, *(each[used] for each in columns)]):
            sheet.line(cells.tolist())


def _departures(fit: FitView) -> list[str]:
    """How these figures differ from what the ToolPak would give."""
    robust = f"Standard errors: {fit.cov_label}; the ANOVA's F is the classical one."
    robust = robust if fit.anova else f"Standard errors: {fit.cov_label}."
    cases = (
        (not fit.anova, f"{fit.about.method}."),
        (fit.about.is_robust, robust),
        (not fit.is_centred, "There is no intercept, so R Square and F are uncentred."),
        (fit.absorbed, f"Fixed effects are absorbed: {', '.join(fit.absorbed)}."),
        (fit.weighted, "Weighted least squares: the sums of squares are weighted."),
        (fit.about.has_counts, "With frequency weights, a row counts as that many observations."),
        (fit.nobs_dropped, f"Left out for a missing value: {fit.nobs_dropped:,}."),
        (fit.about.cautions, "Some statistics are undefined."),
        (fit.about.remarks, " ".join(fit.about.remarks)),
    )
    return [words for applies, words in cases if applies]


def _conventions(fit: FitView) -> list[str]:
    return [
        f"Standard Residuals are the ToolPak's: {'e √w' if fit.weighted else 'e'} / "
        "√(SSE / (n − 1)). The textbook's divide by the Standard Error instead.",
        "Observation counts the rows of the data from 1, whereas the verdict names them by a "
        "frame's index, or counts them from 0.",
        "A figure that the data cannot define is n/a. A p-value too small for a cell is 0.",
    ]
