"""A report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

import base64
from typing import BinaryIO

import jinja2
import numpy as np

from fastreg._config import __version__
from fastreg._diagnostics.view import ResidualView
from fastreg._display.summary import fit_summary
from fastreg._errors import counted
from fastreg._format.document import Block, Caption, Equation, Heading, Summary
from fastreg._format.numbers import format_number, format_pvalue, format_share
from fastreg._format.style import CSS
from fastreg._format.tabulate import tabulate
from fastreg._format.text import printable
from fastreg._report.contents import Report
from fastreg._sources.origin import is_positions

_TERM_TESTS = {
    "term": "Term",
    "df": "df",
    "ss": "Sum of squares",
    "fvalue": "F",
    "pvalue": "p-value",
}
_IMPORTANCE = {
    "term": "Term",
    "beta": "Beta",
    "r": "r",
    "partial_r": "Partial r",
    "semipartial_r": "Semipartial r",
    "tolerance": "Tolerance",
    "vif": "VIF",
}
_INFLUENCE = {
    "row": "Row",
    "fitted": "Fitted",
    "resid": "Residual",
    "rstudent": "Studentised",
    "leverage": "Leverage",
    "cooks_distance": "Cook's distance",
}


def write(report: Report, file: BinaryIO) -> None:
    fit, d = report.fit, report.residuals
    loader = jinja2.PackageLoader("fastreg", "_report")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    summary = fit_summary(fit)
    equations = [block for block in summary.blocks if isinstance(block, Equation)]
    tables = [block for block in summary.blocks if not isinstance(block, Equation)]
    engine = d and d.engine
    page = environment.get_template("page.html").render(
        css=CSS,
        version=__version__,
        response=printable(fit.response),
        method=summary.title,
        equation=Summary("", *equations),
        figures={
            "Observations": format_number(fit.nobs),
            "R-squared" if fit.is_centred else "R-squared (uncentred)": format_share(fit.rsquared),
            "Residual SD": format_number(fit.resid_sd, 4),
            "p-value of F": format_pvalue(fit.f_pvalue, fit.log10_f_pvalue),
        },
        findings=report.findings,
        printable=printable,
        search=report.search and Summary("", *report.search.blocks),
        tables=Summary("", *tables, *_term_tables(report)),
        influential=_influential(d) if d and fit.resid_sd > 0 and not fit.lacks_leverages else None,
        engine=engine,
        plots=_plots(d, fit.alpha) if d and not engine else [],
    )
    file.write(page.encode())


def _term_tables(report: Report) -> list[Block]:
    blocks: list[Block] = []
    if tests := report.term_tests:
        blocks += [Heading(tests.title), tabulate(tests.to_dict(), _TERM_TESTS)]
    if report.importance:
        importance = report.importance.to_dict()
        blocks += [Heading("Importance and collinearity"), tabulate(importance, _IMPORTANCE)]
    return blocks


def _influential(d: ResidualView) -> Summary:
    top = d.influential(5).to_dict()
    words = f"The {counted(len(top['row']), 'row')} of largest Cook's distance."
    if is_positions(d.index):
        words += " Rows count from 0."
    else:
        top["row"] = np.array([d.row_name(row) for row in top["row"]])
    return Summary("", tabulate(top, _INFLUENCE), Caption(words))


def _plots(d: ResidualView, alpha: float) -> list[tuple[str, str]]:
    """Each one's title and its PNG in base 64."""
    from fastreg._plots.line import Line
    from fastreg._plots.picture import gather
    from fastreg._plots.residuals import panel

    pictures = panel(d) if d.fit.resid_sd > 0 else []
    if len(d.fit.about.predictors) == len(d.fit.numeric) == 1:
        pictures.insert(0, Line(d, alpha=alpha))
    gather(d.chunks, pictures)
    return [(printable(each.title), base64.b64encode(each.png()).decode()) for each in pictures]
