"""The fitted line or curve along one predictor, with its bands."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._diagnostics.chunk import Chunk
from fastreg._diagnostics.view import ResidualView
from fastreg._display.summary import equation
from fastreg._errors import DataError, some_of
from fastreg._format.numbers import format_number, format_percent
from fastreg._format.table import Table
from fastreg._inference.distributions import checked_alpha
from fastreg._plots.look import ORANGE, legend
from fastreg._plots.picture import Picture, drawable
from fastreg._plots.ruler import Quantity
from fastreg._plots.sample import Sample
from fastreg._sources.batch import Time
from fastreg._sources.columns import as_labels, unknown_column


class Line(Picture[Chunk]):
    """If other predictors are held fixed, each point is the curve plus its row's residual."""

    def __init__(
        self,
        d: ResidualView,
        x: str | None = None,
        at: Mapping[str, Any] | None = None,
        alpha: float = 0.05,
        by: str | None = None,
    ) -> None:
        """`by` is a predictor that a subclass varies."""
        super().__init__()
        checked_alpha(alpha)  # before the rows are read
        self._d, self._fit, self._alpha = d, d.fit, alpha
        self._numeric = d.fit.numeric
        if by is not None and (not isinstance(by, str) or by not in d.fit.about.predictors):
            raise unknown_column(str(by)[:80], d.fit.about.predictors, "The model")
        self._x = _choose_x(x, [name for name in self._numeric if name != by])
        others = [name for name in d.fit.about.predictors if name not in (self._x, by)]
        for name in at or ():
            if name not in others:
                raise unknown_column(name, others, f"Besides {self._x}, the model")
        self._held: dict[str, Any] = {}
        self._given = set(at or ())
        self._times: dict[str, Time] = {}
        self._x_sample = self.sample
        self.title = text if len(text := equation(d.fit)) <= 100 else d.fit.formula
        if others:
            self._x_sample = Sample()
            self._held = self._typical(others) | dict(at or {})
            self.title = "At " + ", ".join(map(self._held_text, others))

    def _typical(self, names: list[str]) -> dict[str, Any]:
        """Each number's mean and each factor's commonest level. The pass also samples x."""
        means = {name: 0.0 for name in names if name in self._numeric}
        levels: dict[str, Counter[Any]] = {name: Counter() for name in names if name not in means}
        for chunk in self._d.chunks():
            self._note_times(chunk)
            counts = chunk.observations()
            used = counts > 0
            self._x_sample.add(drawable(chunk.values(self._x), 0.0, counts))
            for name in means:
                means[name] += float(chunk.values(name)[used] @ (counts[used] / self._fit.nobs))
            for name, seen in levels.items():
                codes, labels, *_ = as_labels(chunk.columns[name])
                totals = np.bincount(codes[used], counts[used], len(labels))
                seen.update(dict(zip(labels, totals.tolist(), strict=True)))
        return means | {name: seen.most_common(1)[0][0] for name, seen in levels.items()}

    def _note_times(self, chunk: Chunk) -> None:
        self._times |= {name: each.time for name, each in chunk.columns.items() if each.time}

    def _held_text(self, name: str) -> str:
        value, time = self._held[name], self._times.get(name)
        if isinstance(value, float) and time in (Time.DATES, Time.ZONED):
            value = np.datetime_as_string(np.datetime64(round(value * 1440), "m"), "auto")
        elif isinstance(value, float):
            value = format_number(value, 4) + (" days" if time else "")
        return f"{name} = {value}"

    @cached_property
    def _curve(self) -> tuple[Vector, Table]:
        return self._curve_along(self._x_sample, {})

    def _curve_along(self, sample: Sample, given: Mapping[str, Any]) -> tuple[Vector, Table]:
        seen = sample.spread(0, 500)
        shares = np.linspace(0, 1, 200)[1:-1]
        x = np.union1d(seen, (seen[0] * (1 - shares) + seen[-1] * shares).clip(seen[0], seen[-1]))
        rows = {self._x: x, **self._held, **given}
        for name in self._times.keys() & rows.keys():
            rows[name] = self._time_value(name, rows[name])
        return x, self._d.predict_interval(rows, self._alpha, self._d.fit.about.typical_weight)

    def _time_value(self, name: str, value: Any) -> Any:
        """Days, or a level's text, as the column's kind of time. A time from `at` is kept."""
        if name in self._given and np.asarray(value).dtype.kind not in "fiu":
            return value
        value = np.datetime64(value) if isinstance(value, str) else value
        return _as_time(value, self._times[name])

    def points(self, piece: Chunk) -> Vector:
        self._note_times(piece)
        y = self._heights(piece, self._curve) if self._held else piece.observed
        return drawable(piece.values(self._x), y, piece.observations())

    def _heights(self, piece: Chunk, curve: tuple[Vector, Table]) -> Vector:
        return np.asarray(
            np.interp(piece.values(self._x), curve[0], curve[1]["mean"]) + piece.rows["resid"]
        )

    def quantities(self, piece: Chunk) -> tuple[Quantity, Quantity]:
        x, y = self._x, self._fit.response
        up = Quantity.of(f"{y}, adjusted" if self._held else y, piece.columns.get(y))
        return Quantity.of(x, piece.columns[x]), up

    def draw_guides(self, ax: Axes) -> None:
        (across, up), (grid, table) = self.rulers, self._curve
        x, mean, level = across.place(grid), table["mean"], format_percent(1 - self._alpha)
        ax.plot(x, up.place(mean), color=ORANGE, linewidth=1.8, label="Fit", zorder=3)
        robust = f" ({self._fit.cov_type})" * self._d.fit.about.is_robust
        weight = f" at weight {self._d.fit.about.typical_weight:.3g}" if self._fit.weighted else ""
        bands = (
            ("mean", 0.3, f"{level} confidence band{robust}"),
            ("obs", 0.1, f"{level} prediction band{weight}"),
        )
        for name, opacity, label in (
            bands if self._fit.resid_sd > 0 and not self._fit.absorbed else ()
        ):
            lower, upper = (up.place(table[f"{name}_ci_{end}"]) for end in ("lower", "upper"))
            ax.fill_between(x, lower, upper, color=ORANGE, alpha=opacity, linewidth=0, label=label)
            if self.is_dense:
                ax.plot(x, lower, x, upper, color=ORANGE, linewidth=0.7)
        legend(ax, "upper left" if mean[-1] >= mean[0] else "upper right")


def _as_time(values: Any, time: Time) -> Any:
    """Numbers of days, or NumPy's times in UTC, as the kind that the model was fitted to."""
    if np.asarray(values).dtype.kind in "fiu":
        unit, per_day = ("ns", 86_400e9) if np.abs(values).max() < 1e5 else ("us", 86_400e6)
        ticks = np.rint(np.multiply(values, per_day)).astype(np.int64)
        values = ticks.astype(f"{'m' if time is Time.DURATIONS else 'M'}8[{unit}]")
    if time is not Time.ZONED or np.asarray(values).dtype.kind != "M":
        return values
    moments = np.ravel(values).astype("M8[us]").tolist()
    zoned = [each.replace(tzinfo=datetime.timezone.utc) for each in moments]
    return zoned if np.ndim(values) else zoned[0]


def _choose_x(x: str | None, numeric: list[str]) -> str:
    if not numeric:
        raise DataError("The model has no numeric predictor to draw a line along.")
    if x is None and len(numeric) == 1:
        return numeric[0]
    if not isinstance(x, str) or x not in numeric:
        raise DataError(
            f"Name the numeric predictor to draw along, as x=, from: {some_of(numeric)}. "
            "The other predictors are then held at typical values."
        )
    return x
