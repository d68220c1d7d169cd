"""Two-stage least squares, from sums."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from fastreg import _core
from fastreg._design.keys import Layout, TermColumns, positions
from fastreg._design.submodel import complements
from fastreg._errors import DataError, counted, some_of
from fastreg._estimators.least_squares import method_of, solve, solve_layout
from fastreg._inference.covariance import Classical, are_zero
from fastreg._inference.estimate import Estimate
from fastreg._inference.instrumented import FirstStage, Instrumented
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals

_Columns = list[tuple[str, int]]
"""Names, with their places among the sums."""


class _Projection(NamedTuple):
    """See cpp/solve/instruments.hpp."""

    moments: _core.Moments
    explained_share: float
    augmented: _core.Moments


class _Model(NamedTuple):
    """The sums of every column, and the part that each plays."""

    totals: Totals
    options: PassOptions
    intercept: bool
    exogenous: _Columns
    """Without the intercept."""
    endogenous: _Columns
    instruments: _Columns
    response: int

    @property
    def threads(self) -> int:
        width = len(self.totals.keys)
        return self.options.threads_for(width, width)

    def project(self, endogenous: _Columns, outcome: int) -> _Projection:
        places = (j for _, j in (*self.exogenous, *self.instruments, *endogenous))
        moments = self.totals.selected([0, *places, outcome])
        counts = len(self.instruments), len(endogenous)
        return _Projection(*_core.effects.project(moments, self.intercept, *counts, self.threads))

    def first_stage(self, name: str, place: int) -> Estimate:
        """Its layout has one term: the excluded instruments."""
        columns = [("Intercept", 0)] * self.intercept + self.exogenous + self.instruments
        names, places = zip(*columns, strict=True) if columns else ((), ())
        excluded = range(len(columns) - len(self.instruments), len(columns))
        terms = (TermColumns("", frozenset(), excluded),)
        layout = Layout(names, places, terms, self.intercept, name, place, is_whole=False)
        return solve_layout(self.totals, layout, self.options)


def two_stage(totals: Totals, options: PassOptions) -> tuple[Estimate, list[Estimate]]:
    """The estimate, and the first stage of each endogenous column that has a coefficient."""
    plain = _least_squares(totals, options)
    model = _model_of(totals, plain, options)
    projection = model.project(model.endogenous, model.response)
    estimate = _second_stage(plain, projection.moments, options)

    kept = [column for column in model.endogenous if column[0] not in plain.aliased]
    stages = [model.first_stage(*column) for column in kept]
    tests = [
        stage.covariance.wald([(are_zero(stage.layout.terms[0].positions), ())])[0]
        for stage in stages
    ]
    spare = (tests[0].df if tests else 0) - len(kept)
    if estimate.solution.rank < plain.solution.rank or spare < 0:
        raise _not_identified([name for name, _ in kept], spare)

    strengths = []
    for at, (stage, test) in enumerate(zip(stages, tests, strict=True)):
        df = stage.solution.df_residual
        conditional = _conditional_odds(model, kept, at) * df / (spare + 1)
        strengths.append(
            FirstStage(kept[at][0], test.fvalue, test.df, df, conditional, test.fvalue)
        )
    has_sargan = spare and not estimate.solution.exact
    instrumented = Instrumented(
        totals.design.text,
        tuple(strengths),
        _wu_hausman(model, projection.augmented),
        (totals.moments.count * projection.explained_share if has_sargan else math.nan, spare),
        _rsquared_within(estimate, plain),
    )
    method = method_of(totals.weighting, is_two_stage=True)
    return estimate._replace(method=method, instrumented=instrumented), stages


def _least_squares(totals: Totals, options: PassOptions) -> Estimate:
    """Without the instruments. Endogenous columns come last, so they are the redundant ones."""
    bars = totals.design.bars
    structural = _without(totals, bars.instruments)
    first = solve(structural, options)
    layout = first.layout
    is_endogenous = _are_of(bars.endogenous, structural, layout)
    order = sorted(layout.order or range(len(layout.names)), key=is_endogenous.__getitem__)
    return solve_layout(first.totals, layout._replace(order=tuple(order), is_whole=False), options)


def _model_of(totals: Totals, plain: Estimate, options: PassOptions) -> _Model:
    bars, layout = totals.design.bars, plain.layout
    own = _named(plain.totals, layout, totals)
    is_endogenous = _are_of(bars.endogenous, plain.totals, layout)
    order = layout.order[layout.intercept :]
    # Factors among the instruments are coded for the first stage's own terms.
    reduced = _without(totals, bars.endogenous)
    first = reduced.design.layout(reduced.keys)
    is_instrument = _are_of(bars.instruments, reduced, first)
    return _Model(
        totals,
        options,
        layout.intercept,
        exogenous=[own[j] for j in order if not is_endogenous[j]],
        endogenous=[own[j] for j in order if is_endogenous[j]],
        instruments=list(compress(_named(reduced, first, totals), is_instrument)),
        response=totals.keys.index(plain.totals.keys[layout.response_column]),
    )


def _second_stage(plain: Estimate, projected: _core.Moments, options: PassOptions) -> Estimate:
    """The projected sums come in the order of solving, and go back to the places of their keys."""
    place_of = {column: at for at, column in enumerate(plain.layout.solved_columns)}
    moments = projected.select([place_of.get(j, -1) for j in range(len(plain.totals.keys))])
    return solve_layout(plain.totals._replace(moments=moments), plain.layout, options)


def _conditional_odds(model: _Model, endogenous: _Columns, at: int) -> float:
    """For Sanderson and Windmeijer's F: the part of a column that the instruments explain beside
    the other columns, over the part that they do not."""
    others = endogenous[:at] + endogenous[at + 1 :]
    share = model.project(others, endogenous[at][1]).explained_share
    return share / (1 - share) if share < 1 else math.inf


def _wu_hausman(model: _Model, augmented: _core.Moments) -> tuple[float, int, int]:
    """The F test of the first-stage residuals, added to the least-squares fit."""
    control = augmented.solve(model.intercept, model.threads)
    first = model.intercept + len(model.exogenous) + len(model.endogenous)
    residuals = range(first, first + len(model.endogenous))
    [test] = Classical(control).wald([(are_zero(residuals), ())])
    return test.fvalue, test.df, control.df_residual


def _rsquared_within(estimate: Estimate, plain: Estimate) -> float:
    """That of least squares, less the share by which the residuals are larger."""
    worse, best = estimate.solution.goodness, plain.solution.goodness
    excess = worse.resid_sd / best.resid_sd if best.resid_sd > 0 else 0
    return 1 - (1 - best.rsquared) * excess * excess


def _without(totals: Totals, terms: Sequence[object]) -> Totals:
    design = totals.design
    rest = tuple(term for term in design.terms if term not in terms)
    part = design.with_only(rest)
    if complements(design, totals.keys, part):  # which a second pass would not form
        name = part.blocks.booleans[0].name
        raise DataError(
            f"One of the two stages needs a column for False in an interaction of {name} or "
            f"another boolean. Write it as C({name}), or as I({name}) for the numbers 0 and 1."
        )
    return totals.narrowed(part)


def _are_of(terms: Sequence[object], totals: Totals, layout: Layout) -> list[bool]:
    """Whether each coefficient is of one of these terms."""
    flags = [False] * layout.intercept
    for term, columns in zip(totals.design.terms, layout.terms, strict=True):
        flags += [term in terms] * len(columns.positions)
    return flags


def _named(part: Totals, layout: Layout, whole: Totals) -> _Columns:
    """The coefficients of a layout of `part`, with their places in `whole`."""
    places = positions((part.keys[j] if j >= 0 else None for j in layout.columns), whole.keys)
    return list(zip(layout.names, places, strict=True))


def _not_identified(names: list[str], spare: int) -> DataError:
    cause = "the instruments explain nothing of one, or the same of several"
    if spare < 0:
        usable = len(names) + spare
        few = f"only {counted(usable, 'instrument')}" if usable else "no instrument"
        cause = f"beside the other predictors and any effects, {few} can be used"
    return DataError(
        f"The model is not identified: it has {counted(len(names), 'endogenous column')} "
        f"({some_of(names)}), but {cause}. Add an instrument."
    )
