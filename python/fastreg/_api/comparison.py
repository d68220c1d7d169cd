"""Several fits together: their nested tests, and their table."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, ValuesView
from os import PathLike
from pathlib import Path
from typing import Any

from fastreg._api.fit import Fit
from fastreg._api.fits import Fits
from fastreg._atomic import replacing
from fastreg._diagnostics.fit_view import fit_view
from fastreg._display.comparison import SideBySide, side_by_side
from fastreg._errors import DataError
from fastreg._format.numbers import STAR_LEVELS, checked_digits
from fastreg._format.table import Table
from fastreg._inference.estimate import Estimate
from fastreg._inference.names import Choice, chosen, listed, relabelled
from fastreg._inference.nested import nested_anova
from fastreg._optional import require

SomeFits = Fit | Fits | Iterable[Fit] | Mapping[Any, Fit]
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>Regression table</title></head>
<body style="margin: 2rem; font: 15px system-ui, sans-serif">{}</body>
</html>
"""


class Comparison:
    """Fits side by side, from `compare`. It prints as text and shows as HTML in a notebook.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> "(0.283)" in fr.compare([fr.ols(x, y), fr.ols(x, y, cov_type="HC1")])
    True
    """

    def __init__(self, table: SideBySide) -> None:
        self._table = table

    def to_latex(self) -> str:
        r"""A tabular, which needs no package.

        >>> fr.compare(fr.ols([1, 2, 3], [2, 4, 5])).to_latex().splitlines()[0]
        '\\begin{tabular}{lc}'
        """
        return self._table.latex()

    def to_markdown(self) -> str:
        """A table of pipes, as on GitHub.

        >>> "| x1 | 1.500 |" in fr.compare(fr.ols([1, 2, 3], [2, 4, 5])).to_markdown()
        True
        """
        return self._table.markdown()

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .tex, .md, .html, .txt or .xlsx file, atomically.

        >>> fr.compare(fr.ols([1, 2, 3], [2, 4, 5])).save("table.tex")
        """
        texts: dict[str, Callable[[], str]] = {
            ".tex": self.to_latex,
            ".md": self.to_markdown,
            ".txt": lambda: f"{self}\n",
        }
        texts |= dict.fromkeys([".html", ".htm"], lambda: _PAGE.format(self._repr_html_()))
        if (suffix := Path(path).suffix.lower()) not in (*texts, ".xlsx"):
            raise DataError(
                f"A table's name must end in .tex, .md, .html, .txt or .xlsx, unlike {str(path)!r}."
            )
        with replacing(path) as temporary, temporary.open("wb") as file:
            if suffix in texts:
                file.write(texts[suffix]().encode())
            else:
                require("xlsxwriter", purpose="An xlsx table", extra="report")
                from fastreg._report.comparison import write

                write(self._table, file)

    def __contains__(self, words: str) -> bool:
        return words in self._table.summary()

    def __repr__(self) -> str:
        return self._table.summary().text()

    def _repr_html_(self) -> str:
        return self._table.summary()._repr_html_()


def compare(
    fits: SomeFits,
    *,
    keep: Choice = None,
    drop: Choice = None,
    labels: Mapping[str, str] | Sequence[str] | None = None,
    digits: int | None = 3,
    stars: bool | Sequence[float] | None = True,
) -> Comparison:
    """A table of fits side by side, with errors in parentheses, n and R².

    Args:
        fits: A list; or a dict or the result of `ols_by`, whose keys head the columns.
        keep, drop: Coefficients by name, term, column or a pattern with *, in the order of `keep`.
        labels: A dict of new names for coefficients, responses and effects; or a list of heads.
        digits: The number of decimals. A value that would round to 0 keeps three digits.
        stars: False for none, or the p-values for one star, two and so on.

    >>> data = {"y": [2, 4, 5, 4, 5, 7], "a": [1, 2, 3, 4, 5, 6], "b": [1, 0, 0, 0, 1, 1]}
    >>> fr.compare([fr.ols("y ~ a", data), fr.ols("y ~ a + b", data)], keep="a", stars=False)
                      (1)      (2)
    ------------------------------
    Response            y        y
    ------------------------------
    a               0.771    0.812
                  (0.210)  (0.240)
    ------------------------------
    Observations        6        6
    R-squared       0.771    0.795
    Standard errors in parentheses: classical
    """
    heads, estimates = headed(fits)
    if not isinstance(labels, Mapping | None):
        heads, labels = listed(labels, "labels takes a dict of new names, or a list of heads"), None
        if len(heads) != len(estimates):
            raise DataError(f"labels has {len(heads)} heads for {len(estimates)} fits.")
    decimals, levels = checked_digits(digits), _star_levels(stars)
    views, shown = list(map(fit_view, estimates)), chosen(estimates, keep, drop)
    names = relabelled(estimates, shown, labels or {})
    return Comparison(
        side_by_side(views, heads, shown, names, 3 if decimals is None else decimals, levels)
    )


def anova(*fits: Fit | Iterable[Fit]) -> Table:
    """The classical F tests of nested fits of the same rows, smallest first.

    >>> data = {"y": [2, 4, 5, 4, 5], "x": [1, 2, 3, 4, 5]}
    >>> fr.anova(fr.ols("y ~ 1", data), fr.ols("y ~ x", data))["fvalue"].round(6)
    array([nan, 4.5])
    """
    _, estimates = headed(fits[0] if len(fits) == 1 else fits)
    if len(estimates) < 2:
        raise DataError("anova compares two fits or more. For one, use fit.anova_terms().")
    return nested_anova(estimates)


def headed(fits: Any) -> tuple[list[str], list[Estimate]]:
    """A name for each fit, and its estimate."""
    if isinstance(fits, Fits):
        fits = {key: fits[key] for key in fits}
    elif not isinstance(fits, Mapping):
        several = fits if isinstance(fits, list | tuple | Iterator | ValuesView) else [fits]
        fits = {f"({i})": fit for i, fit in enumerate(several, 1)}
    wrong = [type(fit).__name__ for fit in fits.values() if not isinstance(fit, Fit)]
    if wrong or not fits:
        raise DataError(
            f"Pass fits from ols, in a list or a dict; not {wrong[0] if wrong else 'none'}. Of a "
            "stepwise search take result.fit."
        )
    return list(map(str, fits)), [fit._estimate for fit in fits.values()]


def _star_levels(stars: bool | Sequence[float] | None) -> Sequence[float]:
    if stars is None or isinstance(stars, bool):
        return STAR_LEVELS if stars else ()
    levels = list(stars) if isinstance(stars, Iterable) else [stars]
    if not all(isinstance(level, numbers.Real) and 0 < level < 1 for level in levels):
        raise DataError(
            f"stars is True, False or p-values such as (0.1, 0.05, 0.01), not {stars!r}."
        )
    return sorted(set(map(float, levels)), reverse=True)
