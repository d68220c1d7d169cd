"""Several fits side by side, as in a paper."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fastreg._diagnostics.fit_view import FitView
from fastreg._format.document import Caption, Summary
from fastreg._format.grid import Column, Grid
from fastreg._format.markup import latex, markdown
from fastreg._format.numbers import format_fixed, star_legend, stars_of

_NOT_FIGURES = ("df", "pvalue", "log10_")


class Cell(NamedTuple):
    text: str = ""
    value: float = math.nan
    """Unrounded, if the text is a number."""
    stars: str = ""


Row = list[Cell]
"""A label, and a cell for each fit."""


class SideBySide(NamedTuple):
    head: Row
    parts: list[list[Row]]
    """A rule lies between one and the next."""
    notes: list[str]

    @property
    def rows(self) -> list[Row]:
        return [row for part in self.parts for row in part]

    def summary(self) -> Summary:
        columns = [
            Column(head.text, [c.text for c in cells], j > 0, [c.stars for c in cells])
            for j, (head, *cells) in enumerate(zip(self.head, *self.rows, strict=True))
        ]
        rules = [sum(map(len, self.parts[:i])) for i in range(1, len(self.parts))]
        return Summary("", Grid(columns, rules), *map(Caption, self.notes))

    def latex(self) -> str:
        fits = len(self.head) - 1
        lines = [rf"\begin{{tabular}}{{l{'c' * fits}}}", r"\hline"]
        for part in ([self.head], *self.parts):
            lines += [*(" & ".join(map(_latex_cell, row)) + r" \\" for row in part), r"\hline"]
        notes = (
            rf"\multicolumn{{{fits + 1}}}{{l}}{{\footnotesize {latex(s)}}} \\" for s in self.notes
        )
        return "\n".join([*lines, *notes, r"\end{tabular}", ""])

    def markdown(self) -> str:
        head, *rows = ([markdown(c.text) + c.stars for c in row] for row in (self.head, *self.rows))
        rule = [":--", *["--:"] * (len(head) - 1)]
        lines = (f"| {' | '.join(row)} |" for row in (head, rule, *rows))
        return "\n".join([*lines, "", markdown(". ".join(self.notes)), ""])


def _latex_cell(cell: Cell) -> str:
    if not math.isfinite(cell.value):
        return latex(cell.text).replace("R-squared", "$R^2$")
    return cell.text.replace("-", "$-$") + rf"\rlap{{$^{{{cell.stars}}}$}}" * bool(cell.stars)


def side_by_side(
    fits: Sequence[FitView],
    heads: Sequence[str],
    shown: Mapping[str, Mapping[int, int]],
    labels: Mapping[str, str],
    digits: int,
    stars: Sequence[float],
) -> SideBySide:
    """`shown` has each coefficient's position in the fits that have it."""

    def label(name: str) -> Cell:
        return Cell(labels.get(name, name))

    def number(value: float) -> Cell:
        return Cell(format_fixed(value, digits), value)

    def row(name: str, cells: Iterable[Cell]) -> Row:
        return [label(name), *cells]

    coefficients = []
    for name, places in shown.items():
        estimates, errors = [Cell()] * len(fits), [Cell()] * len(fits)
        for i, j in places.items():
            table = fits[i].coefficients
            [mark] = stars_of([table["pvalue"][j]], stars)
            estimates[i] = number(table["estimate"][j])._replace(stars=mark)
            if not math.isnan(estimates[i].value):
                error = number(table["std_error"][j])
                errors[i] = error._replace(text=f"({error.text})")
        coefficients += [row(name, estimates), [Cell(), *errors]]
    absorbed = [{frozenset(name.split("^")): name for name in fit.absorbed} for fit in fits]
    spellings: dict[frozenset[str], str] = {}  # a^b is b^a
    for own in absorbed:
        spellings |= own | spellings
    effects = [
        [Cell(f"Fixed effects: {label(name).text}")]
        + [Cell("Yes" if columns in own else "No") for own in absorbed]
        for columns, name in spellings.items()
    ]
    figures = [
        row("Observations", (Cell(f"{fit.nobs:,}", fit.nobs) for fit in fits)),
        row("R-squared", (number(fit.rsquared) for fit in fits)),
    ]
    if effects:
        within = (number(fit.rsquared_within) if fit.absorbed else Cell() for fit in fits)
        figures.append(row("Within R-squared", within))
    further = [_further(fit, digits, stars) for fit in fits]
    for name in dict.fromkeys(name for each in further for name in each):
        figures.append(row(name, (each.get(name, Cell()) for each in further)))
    responses = [row("Response", (label(fit.response) for fit in fits))]
    parts = list(filter(None, [responses, coefficients, effects, figures]))
    return SideBySide([Cell(), *map(Cell, heads)], parts, _notes(fits, heads, stars))


def _further(fit: FitView, digits: int, stars: Sequence[float]) -> dict[str, Cell]:
    """Each figure of the estimator's own tables, by name. A row's p-value stars its first."""
    found = {}
    for table in fit.tables:
        key, *others = table.columns
        names = [n for n in others if table[n].dtype.kind == "f" and not n.startswith(_NOT_FIGURES)]
        marks = stars_of(table["pvalue"], stars) if "pvalue" in others else [""] * len(table)
        for i, (row, mark) in enumerate(zip(table[key], marks, strict=True)):
            for name in names:
                label = f"{table.title.partition(':')[0]}: {row}, {name}"
                value = table[name][i]
                cell = Cell(format_fixed(value, digits), value, mark * (name == names[0]))
                found[str(row) if name == "statistic" else label] = cell
    return found


def _notes(fits: Sequence[FitView], heads: Sequence[str], stars: Sequence[float]) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for fit, head in zip(fits, heads, strict=True):
        kinds.setdefault(fit.cov_label, []).append(head)
    sentences = [f"Standard errors in parentheses: {fits[0].cov_label}"]
    if len(kinds) > 1:
        sentences = ["Standard errors in parentheses"]
        sentences += [f"{', '.join(owners)}: {kind}" for kind, owners in kinds.items()]
    if uncentred := [head for fit, head in zip(fits, heads, strict=True) if not fit.is_centred]:
        sentences.append(f"{', '.join(uncentred)}: no intercept, so R-squared is uncentred")
    return list(filter(None, [*sentences, star_legend(stars)]))
