"""Plots of data, fits and residuals, with Matplotlib.

Past 10,000 rows they draw density, with isolated points as dots, in bounded memory. Those of a
fit take its `Diagnostics`, or the fit and what `Fit.diagnose` takes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from fastreg._api.comparison import SomeFits, headed
from fastreg._api.corr import corr_matrix as _corr_matrix
from fastreg._api.correlation import CorrelationMatrix
from fastreg._api.diagnostics import Diagnostics
from fastreg._api.fit import Fit
from fastreg._api.penalized import Penalized
from fastreg._api.scatter import read_pairs
from fastreg._diagnostics.fit_view import fit_view
from fastreg._diagnostics.view import ResidualView
from fastreg._errors import DataError
from fastreg._inference.course import course_of
from fastreg._inference.names import Choice, chosen
from fastreg._plots.coefficients import draw_coefficients
from fastreg._plots.heatmap import draw_heatmap
from fastreg._plots.levels import LinesByLevel
from fastreg._plots.line import Line
from fastreg._plots.path import draw_path
from fastreg._plots.picture import Picture, Scatter, gather
from fastreg._plots.residuals import Influence, Quantiles, Residuals, panel
from fastreg._sources.columns import is_frame
from fastreg._sources.series import library_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = [
    "coefficients",
    "corr_matrix",
    "diagnostics",
    "fit_line",
    "influence",
    "path",
    "qq",
    "residuals",
    "scatter",
]

_Kind = Literal["resid", "standardized", "rstandard", "rstudent"]


def scatter(x: Any, y: Any, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Two vectors against each other, or two named columns of any `data`.

    >>> fr.plot.scatter("flipper_length_mm", "body_mass_g", "examples/penguins.csv").get_ylabel()
    'body_mass_g'
    """
    return _draw(Scatter(), read_pairs(x, y, data), ax)


def fit_line(
    fit: Fit | Diagnostics,
    X: Any = None,
    y: Any = None,
    *,
    x: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The data and the fitted curve, with the bands for the mean and for one new value.

    Among several numeric predictors, `x` names the one to draw along. The others are held at
    their means, their commonest levels or the values in `at`, and the points are moved to match.
    `by` names a factor, to draw a line with its confidence band for each level.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> fr.plot.fit_line(fr.ols(x, y), x, y).get_title()
    'y = 2.2 + 0.6 * x1'
    """
    d = _diagnosed("fit_line", fit, X, y, options)
    line = Line(d, x, at, alpha) if by is None else LinesByLevel(d, by, x, at, alpha)
    return _draw(line, d.chunks, ax)


def coefficients(
    fits: SomeFits,
    *,
    keep: Choice = None,
    drop: Choice = None,
    labels: Mapping[str, str] | None = None,
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """The estimates of a fit, or of a list or dict of fits, with their intervals.

    `keep`, `drop` and `labels` are as in `compare`; the intercept is drawn only if it is kept.
    The coefficients of one factor, as in an event study, run along its levels from a base at 0.

    >>> fit = fr.ols("body_mass_g ~ sex + C(year)", "examples/penguins.csv")
    >>> fr.plot.coefficients(fit, keep="year").get_xlabel()
    'year'
    """
    heads, estimates = headed(fits)
    shown = chosen(estimates, keep, drop)
    if keep is None and len(shown) > 1:
        shown.pop("Intercept", None)
    if not shown or not isinstance(labels, Mapping | None):
        raise DataError("labels must be a dict." if shown else "No coefficient is left to draw.")
    views, course = [fit_view(each, alpha) for each in estimates], course_of(estimates, shown)
    height = 4.2 if course else min(1.2 + len(shown) * (0.25 + 0.1 * len(views)), 30)
    ax = ax or _new_figure(figsize=(6.4, height)).add_subplot()
    return draw_coefficients(ax, views, heads, shown, labels or {}, course)


def residuals(
    fit: Fit | Diagnostics,
    X: Any = None,
    y: Any = None,
    *,
    x: str | None = None,
    kind: _Kind = "resid",
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """Residuals against the predictor named `x`, or else against the fitted value.

    `kind` is a column of `Diagnostics.rows`. All kinds but "resid" have lines at ±2.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> fr.plot.residuals(fr.ols(x, y), x, y, kind="standardized").get_ylabel()
    'Standardised residual, e / s'
    """
    d = _diagnosed("residuals", fit, X, y, options)
    return _draw(Residuals(d, kind, x), d.chunks, ax)


def qq(
    fit: Fit | Diagnostics,
    X: Any = None,
    y: Any = None,
    *,
    kind: _Kind = "standardized",
    ax: Axes | None = None,
    **options: Any,
) -> Axes:
    """The sorted residuals against normal quantiles, with a line through the quartiles.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> fr.plot.qq(fr.ols(x, y), x, y).get_xlabel()
    'Normal quantile'
    """
    d = _diagnosed("qq", fit, X, y, options)
    return _draw(Quantiles(d, kind), d.chunks, ax)


def influence(
    fit: Fit | Diagnostics, X: Any = None, y: Any = None, *, ax: Axes | None = None, **options: Any
) -> Axes:
    """`rstandard` against leverage, with Cook's contours and the leading rows' numbers.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> fr.plot.influence(fr.ols(x, y), x, y).get_xlabel()
    'Leverage, h'
    """
    d = _diagnosed("influence", fit, X, y, options)
    return _draw(Influence(d), d.chunks, ax)


def diagnostics(fit: Fit | Diagnostics, X: Any = None, y: Any = None, **options: Any) -> Figure:
    """A panel: residuals against the fit and in row order, Q–Q and influence.

    >>> x, y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
    >>> len(fr.plot.diagnostics(fr.ols(x, y), x, y).axes)
    4
    """
    d = _diagnosed("diagnostics", fit, X, y, options)
    pictures = panel(d)
    gather(d.chunks, pictures)
    figure = _new_figure(figsize=(10, 7.5))
    for place, picture in enumerate(pictures, 1):
        picture.draw(figure.add_subplot(2, 2, place))
    return figure


def path(model: Penalized) -> Figure:
    """The slopes of a penalised model against the penalty, over any cross-validated error.

    Slopes are per standard deviation of their predictors. The largest are named.

    >>> model = fr.lasso("body_mass_g ~ .", "examples/penguins.csv")
    >>> len(fr.plot.path(model).axes)
    2
    """
    if not isinstance(model, Penalized):
        raise DataError("Pass the result of lasso, ridge or elastic_net.")
    curves = model._curves()
    return draw_path(_new_figure(figsize=(8, 6 if curves.path.folds else 4)), curves)


def corr_matrix(data: Any, columns: Iterable[str] | None = None, *, ax: Axes | None = None) -> Axes:
    """A heat map of a `CorrelationMatrix`, or of the correlations among `columns` of any data.

    >>> fr.plot.corr_matrix("examples/penguins.csv").get_title()
    'Correlations of 342 observations'
    """
    if _is_corr_frame(data):
        raise DataError("This frame holds correlations already. Pass the data that it came from.")
    if not isinstance(data, CorrelationMatrix):
        data = _corr_matrix(data, columns)
    elif columns is not None:
        raise DataError("columns= picks from data; a CorrelationMatrix is drawn whole.")
    return draw_heatmap(data, ax or _new_figure().add_subplot())


def _is_corr_frame(data: Any) -> bool:
    """Whether this is the result of pandas' `corr`, which other libraries' heat maps take."""
    is_square = library_of(data) == "pandas" and is_frame(data) and data.index.equals(data.columns)
    return is_square and data.equals(data.T)


def _diagnosed(
    caller: str, fit: Fit | Diagnostics, X: Any, y: Any, options: Mapping[str, Any]
) -> ResidualView:
    if unknown := options.keys() - (Fit.diagnose.__kwdefaults__ or {}):
        raise TypeError(f"{caller}() got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(fit, Diagnostics) and X is None and y is None and not options:
        return fit._view
    if isinstance(fit, Fit) and (X is not None or "data" in options):
        return fit.diagnose(X, y, **options)._view
    raise DataError(
        "Pass a fit with the rows that it was fitted to, as (fit, X, y) or (fit, data), or the "
        "result of fit.diagnose alone."
    )


def _draw(picture: Picture[Any], read: Callable[[], Iterable[Any]], ax: Axes | None) -> Axes:
    gather(read, [picture])
    return picture.draw(ax or _new_figure().add_subplot())


def _new_figure(**options: Any) -> Figure:
    from matplotlib import pyplot  # callers who bring their own axes need no backend

    return pyplot.figure(layout="constrained", **options)
