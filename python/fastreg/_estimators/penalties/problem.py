"""A penalised model of some sums, and its fit at any penalty."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._errors import DataError
from fastreg._estimators.folds import root_weight
from fastreg._estimators.given import GivenEstimate, estimate_with
from fastreg._estimators.held_out import evened
from fastreg._estimators.least_squares import needs_centring
from fastreg._passes.totals import Totals
from fastreg._sources.labels import level_text


class Form(NamedTuple):
    """What is penalised, and how."""

    l1_ratio: float
    standardize: bool = True
    positive: bool = False
    keep: tuple[str, ...] = ()
    """The terms that are free."""

    def method(self, penalty: float) -> str:
        if self.positive and not penalty:
            return "Non-negative least squares"
        return {0.0: "Ridge regression", 1.0: "Lasso"}.get(self.l1_ratio, "Elastic net")


def checked_penalty(penalty: Any, name: str = "penalty") -> float:
    if isinstance(penalty, bool) or not isinstance(penalty, numbers.Real):
        rules = ', "min" or "1se"' * (name == "penalty")
        raise DataError(f"{name} must be a number{rules}, not {penalty!r}.")
    if isinstance(penalty, np.floating):  # a float32 would overflow in the comparison
        penalty = float(penalty)
    if penalty < 0 or not penalty <= sys.float_info.max:
        raise DataError(f"{name} must be finite and not negative, but it is {penalty}.")
    return float(penalty)


def checked_l1_ratio(l1_ratio: Any) -> float:
    if not (isinstance(l1_ratio, numbers.Real) and 0 <= float(l1_ratio) <= 1):
        raise DataError(f"l1_ratio must be a number from 0 to 1, not {l1_ratio!r}.")
    return float(l1_ratio)


def with_every_level(totals: Totals) -> Totals:
    """A penalty pulls the levels together, where contrasts would pull them to the base."""
    design = totals.design.trimmed(totals.keys) if totals.design.orders else totals.design
    if not (design.blocks.factors or design.blocks.booleans):
        return totals._replace(design=design)
    # Centring makes one of a lone boolean's two columns, but not of those of its interactions.
    parts, pairs = design.blocks.parts, zip(design.terms, design.blocks.contrasts, strict=True)
    contrasts = (
        own if design.intercept and len(term) == 1 and parts[term[0]][0].is_boolean else frozenset()
        for term, own in pairs
    )
    coded = replace(design, contrasts=tuple(contrasts))
    return totals.narrowed(coded) if design.blocks.booleans else totals._replace(design=coded)


class Problem:
    """`totals` are as `with_every_level` left them."""

    def __init__(self, totals: Totals, form: Form) -> None:
        self.totals, self.form = totals, form
        layout = totals.design.layout(totals.keys)

        def rank(position: int) -> list[str]:  # of levels that tie, the same wins for any base
            return list(map(level_text, totals.keys[max(layout.columns[position], 0)].levels))

        spans = [sorted(term.positions, key=rank) for term in layout.terms]
        order = [0] * layout.intercept + [j for span in spans for j in span]
        self.layout = layout._replace(order=() if order == sorted(order) else tuple(order))
        self._free = [term.name in form.keep for term in layout.terms for _ in term.positions]
        self.core_form = _core.penalties.Form(
            form.l1_ratio, layout.intercept, form.standardize, form.positive, self._free
        )
        self._columns = self.layout.solved_columns

    def sums(self, totals: Totals | None = None) -> _core.Moments:
        """As the core takes them: its own, or those of other rows with the same keys."""
        return (totals or self.totals).selected(self._columns)

    def largest_penalty(self) -> float:
        return _core.penalties.largest_penalty(self.sums(), self.core_form)

    @property
    def is_tall(self) -> bool:
        return self.totals.moments.count > len(self.layout.names)

    def penalised_scales(self) -> tuple[float, float]:
        """The least and the greatest deviation of a column, in the units that are penalised."""
        if self.form.standardize:
            return 1, 1
        scales = self._deviations(self.layout.intercept)[~np.array(self._free, bool)]
        scales = scales[scales > 0].tolist() or [1]
        return min(scales), max(scales)

    def unpenalised_residual(self) -> tuple[float, int, int]:
        """Its root mean square, the rank of the fit, and the degrees of freedom left."""
        sums, intercept = self.sums(), self.layout.intercept
        solution = sums.solve(intercept, 1)
        slopes = _core.penalties.slopes_of(solution)
        if self.form.positive:
            with suppress(_core.penalties.NotConverged):
                [slopes] = _core.penalties.path_slopes(sums, self.core_form, [0])
        root = _core.penalties.TestError(sums, sums, intercept).of(slopes)
        return root, solution.rank, solution.df_residual

    def slopes(self, penalties: Sequence[float]) -> list[Vector]:
        self.check_powers(0 in penalties)
        with converging():
            return _core.penalties.path_slopes(self.sums(), self.core_form, penalties)

    def lacks_free_levels(self, training: Totals) -> bool:
        """Whether these rows tell less than all do about a factor that is not penalised."""
        return bool(self._full_rank) and self._free_rank(training) < self._full_rank

    def evened_errors(self, training: Totals, test: Totals, penalties: Sequence[float]) -> Vector:
        """Root mean squares on `test`, where free levels that `training` lacks are evened."""
        sums = self.sums(training), self.sums(test)
        found = np.array(_core.penalties.path_slopes(sums[0], self.core_form, penalties))
        columns = np.array(self._columns[1:-1])
        occurs, width = columns > 0, len(training.keys) - 1
        by_key, free = np.zeros((len(found), 2, width)), np.zeros(width)
        places = columns[occurs] - 1
        by_key[..., places], free[places] = found[..., occurs], np.array(self._free)[occurs]
        found[..., occurs] = evened(training, by_key, free)[..., places]
        error = _core.penalties.TestError(*sums, self.layout.intercept)
        return np.array([error.of(slopes) for slopes in found])

    @cached_property
    def _full_rank(self) -> int:
        """Of the free columns; or 0, if they have no levels."""
        blocks = self.totals.design.blocks
        return (
            self._free_rank(self.totals)
            if any(self._free) and (blocks.factors or blocks.booleans)
            else 0
        )

    def _free_rank(self, totals: Totals) -> int:
        free = compress(self._columns[1:], self._free)
        return totals.selected([0, *free, self._columns[-1]]).solve(self.layout.intercept, 1).rank

    def estimate(self, penalty: float, slopes: Vector | None = None) -> GivenEstimate:
        slopes = self.slopes([penalty])[0] if slopes is None else slopes
        return estimate_with(self.form.method(penalty), self.totals, self.layout, slopes)

    def standardized_slopes(self, penalties: Sequence[float]) -> tuple[list[str], Vector]:
        """Their names, and a row for each penalty of the slopes times their columns' deviations."""
        layout = self.layout
        places = (layout.order or range(len(layout.names)))[layout.intercept :]
        slopes = np.array([high for high, _ in self.slopes(penalties)])
        return [layout.names[j] for j in places], slopes * self._deviations(centred=True)

    def _deviations(self, centred: bool) -> Vector:
        sums = self.sums()
        return _core.selection.Sweep(sums, centred).lengths()[1:-1] / root_weight(sums)

    def check_powers(self, all_are_free: bool) -> None:
        """Unpenalised, too high a power would pass for redundant."""
        totals, (_, *slopes, response) = self.totals, self._columns
        free = [j for j, is_free in zip(slopes, self._free, strict=True) if is_free or all_are_free]
        if free and totals.design.blocks.has_products:
            columns = [0, *free, response]
            if high := totals.selected(columns).solve(self.layout.intercept, 1).too_high:
                variables = totals.keys[columns[high]].variables
                raise needs_centring(totals.design.blocks.predictors[variables])


@contextmanager
def converging() -> Iterator[None]:
    try:
        yield
    except _core.penalties.NotConverged:
        raise DataError(
            "The fit did not converge: at so small a penalty, some columns are too nearly "
            "redundant to be told apart. Raise the penalty, or leave such columns out."
        ) from None
