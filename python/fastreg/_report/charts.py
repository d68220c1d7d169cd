"""The ToolPak's residual and line fit plots, as Excel's own charts."""

from __future__ import annotations

from typing import Any

import numpy as np

from fastreg._arrays import Vector
from fastreg._diagnostics.view import ResidualView
from fastreg._format.text import printable
from fastreg._report.sheet import Sheet, Shown, width_for
from fastreg._sources.batch import Time

MOST_POINTS = 10_000
_MOST_PREDICTORS = 16
_DATA = "Chart data"
_OBSERVED, _FITTED, _RESIDUAL, _FIRST_PREDICTOR = range(4)
_EXCEL_DAY_OF_1970 = 25_569
_WIDTH, _HEIGHT, _ROW_HEIGHT, _COLUMN_WIDTH = 500, 300, 20, 64


def add_charts(book: Any, d: ResidualView) -> None:
    """A pair for each numeric predictor or, if there is none, one for the fitted value."""
    fit = d.fit
    names = fit.numeric[:_MOST_PREDICTORS]
    headers = [fit.response, f"Predicted {fit.response}", "Residuals", *names]
    points, dates = _points(d, names)
    page = Sheet(book, "Charts", [8.43])
    limits = [
        (len(points) < min(fit.nobs, d.length) > MOST_POINTS, f"A random {len(points):,} rows."),
        (names != fit.numeric, f"The first {len(names)} numeric predictors."),
    ]
    page.line([" ".join(words for applies, words in limits if applies)])
    data = Sheet(book, _DATA, [width_for([name]) for name in headers])
    data.line(headers, "header")
    for row in points.tolist():
        data.line(Shown(x, "yyyy-mm-dd") if j in dates else x for j, x in enumerate(row))
    for place, x in enumerate(range(_FIRST_PREDICTOR, len(headers)) or [_FITTED]):
        kinds = {"Residual Plot": [_RESIDUAL], "Line Fit Plot": [_OBSERVED, _FITTED]}
        for side, (kind, ys) in enumerate(kinds.items()):
            corner = 1 + place * (_HEIGHT // _ROW_HEIGHT + 1), side * (_WIDTH // _COLUMN_WIDTH + 1)
            page.chart(*corner, _chart(book, kind, headers, x, ys, points))


def _points(d: ResidualView, names: list[str]) -> tuple[Vector, set[int]]:
    """All the rows used, or a seeded sample in their order; and which columns are dates."""
    random, dates = np.random.default_rng(0), set()
    kept, draws = np.empty((0, _FIRST_PREDICTOR + len(names))), np.empty(0)
    for chunk in d.chunks():
        columns = [chunk.observed, chunk.rows["fitted"], chunk.rows["resid"]]
        for j, name in enumerate(names, _FIRST_PREDICTOR):
            if chunk.columns[name].time in (Time.DATES, Time.ZONED):
                dates.add(j)
            columns.append(chunk.values(name) + _EXCEL_DAY_OF_1970 * (j in dates))
        used = np.flatnonzero(chunk.observations())
        kept = np.vstack([kept, np.column_stack(columns)[used]])
        draws = np.append(draws, random.random(len(used)))
        if len(draws) > MOST_POINTS:
            lowest = np.sort(np.argpartition(draws, MOST_POINTS)[:MOST_POINTS])
            kept, draws = kept[lowest], draws[lowest]
    return kept, dates


def _chart(book: Any, kind: str, headers: list[str], x: int, ys: list[int], points: Vector) -> Any:
    chart, rows = book.add_chart({"type": "scatter"}), len(points)
    for y, colour in zip(ys, ("#2b6cb0", "#d9581e"), strict=False):
        marker = {"type": "circle", "size": 5 if rows <= 200 else 3}
        chart.add_series(
            {
                "name": _literal(headers[y]),
                "categories": [_DATA, 1, x, rows, x],
                "values": [_DATA, 1, y, rows, y],
                "marker": marker | {"fill": {"color": colour}, "border": {"none": True}},
            }
        )
    axis = {"label_position": "low", "major_gridlines": {"visible": False}}
    chart.set_title({"name": _literal(f"{headers[x]} {kind}"), "name_font": {"size": 12}})
    chart.set_x_axis(axis | {"name": _literal(headers[x])})
    chart.set_y_axis(axis | {"name": _literal(headers[ys[0]])})
    chart.set_legend({"position": "bottom"} if len(ys) > 1 else {"none": True})
    chart.set_size({"width": _WIDTH, "height": _HEIGHT})
    return chart


def _literal(text: str) -> str:
    """XlsxWriter would take a name such as a!B1 for a reference to a cell."""
    return printable(text)[:200].replace("!", "！")
