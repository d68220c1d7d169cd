"""Two-stage least squares, from sums."""

from __future__ import annotations

import math
from collections.abc import Sequence

from fastreg import _core
from fastreg._design.keys import Layout, TermColumns, positions
from fastreg._errors import DataError, counted, some_of
from fastreg._estimators.least_squares import method_of, solve, solve_layout
from fastreg._inference.covariance import Classical, are_zero
from fastreg._inference.estimate import Estimate
from fastreg._inference.instrumented import FirstStage, Instrumented
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals


def two_stage(totals: Totals, options: PassOptions) -> tuple[Estimate, list[Estimate]]:
    """The estimate, and the first stage of each endogenous column that has a coefficient.

    A first stage's layout has one term: the excluded instruments.
    """
    design, width = totals.design, len(totals.keys)
    structural, reduced = (
        totals.narrowed(
            design.with_only(tuple(term for term in design.terms if term not in left_out)),
            derive=False,
        )
        for left_out in (design.bars.instruments, design.bars.endogenous)
    )
    plain = solve(structural, options)
    layout, first_layout = plain.layout, reduced.design.layout(reduced.keys)
    is_endogenous = _columns_of(structural, layout, design.bars.endogenous)
    order = sorted(layout.order or range(len(layout.names)), key=is_endogenous.__getitem__)
    layout = layout._replace(order=tuple(order), is_whole=False)
    # Redundant columns are found again, since the exogenous ones now come first.
    plain = solve_layout(plain.totals, layout, options)
    names = [layout.names[j] for j in order if is_endogenous[j]]

    *own, response = _places(structural, layout.solved_columns, totals)
    exogenous, endogenous = own[: len(own) - len(names)], own[len(own) - len(names) :]
    is_instrument = _columns_of(reduced, first_layout, design.bars.instruments)
    excluded = [j for j, is_one in zip(first_layout.columns, is_instrument, strict=True) if is_one]
    instruments = _places(reduced, excluded, totals)
    threads = options.threads_for(width, width)

    def project(predictors: list[int], outcome: int) -> tuple[_core.Moments, float, _core.Moments]:
        moments = totals.selected([*exogenous, *instruments, *predictors, outcome])
        counts = len(instruments), len(predictors)
        return _core.effects.project(moments, layout.intercept, *counts, threads)

    projected, share, augmented = project(endogenous, response)
    place_of = {column: at for at, column in enumerate(layout.solved_columns)}
    moments = projected.select([place_of.get(j, -1) for j in range(len(structural.keys))])
    estimate = solve_layout(plain.totals._replace(moments=moments), layout, options)

    kept = {name: j for name, j in zip(names, endogenous, strict=True) if name not in plain.aliased}
    columns = (*exogenous[not layout.intercept :], *instruments)
    labels = (*(layout.names[j] for j in order if not is_endogenous[j]),)
    labels += tuple(
        n for n, is_one in zip(first_layout.names, is_instrument, strict=True) if is_one
    )
    tested = TermColumns("", frozenset(), range(len(columns) - len(instruments), len(columns)))
    layouts = (
        Layout(labels, columns, (tested,), layout.intercept, *x, False) for x in kept.items()
    )
    stages = [solve_layout(totals, each, options) for each in layouts]
    tests = [stage.covariance.wald([(are_zero(tested.positions), ())])[0] for stage in stages]
    spare = (tests[0].df if tests else 0) - len(kept)
    if estimate.solution.rank < plain.solution.rank or spare < 0:
        raise _not_identified(list(kept), spare)

    def conditional(name: str, stage: Estimate) -> float:
        """Sanderson and Windmeijer's F: what the instruments explain beside the other columns."""
        part = project([j for other, j in kept.items() if other != name], kept[name])[1]
        return (
            part / (1 - part) * stage.solution.df_residual / (spare + 1) if part < 1 else math.inf
        )

    control = augmented.solve(layout.intercept, threads)
    residuals = range(len(layout.names), len(layout.names) + len(names))
    [hausman] = Classical(control).wald([(are_zero(residuals), ())])
    is_defined = spare and not estimate.solution.exact
    worse, best = estimate.solution.goodness, plain.solution.goodness
    excess = worse.resid_sd / best.resid_sd if best.resid_sd > 0 else 0
    instrumented = Instrumented(
        design.text,
        tuple(
            FirstStage(
                name,
                test.fvalue,
                test.df,
                stage.covariance.df,
                conditional(name, stage),
                test.fvalue,
            )
            for name, stage, test in zip(kept, stages, tests, strict=True)
        ),
        (hausman.fvalue, hausman.df, control.df_residual),
        (totals.moments.count * share if is_defined else math.nan, max(spare, 0)),
        1 - (1 - best.rsquared) * excess * excess,
    )
    method = method_of(totals.weighting, is_two_stage=True)
    return estimate._replace(method=method, instrumented=instrumented), stages


def _columns_of(totals: Totals, layout: Layout, terms: Sequence[object]) -> list[bool]:
    """Whether each coefficient is of one of these terms."""
    flags = [False] * layout.intercept
    for term, columns in zip(totals.design.terms, layout.terms, strict=True):
        flags += [term in terms] * len(columns.positions)
    return flags


def _places(part: Totals, columns: Sequence[int], whole: Totals) -> list[int]:
    return positions((part.keys[j] if j >= 0 else None for j in columns), whole.keys)


def _not_identified(names: list[str], spare: int) -> DataError:
    cause = (
        "beside the other predictors and any effects, only "
        f"{counted(len(names) + spare, 'instrument')} can be used"
        if spare < 0
        else "the instruments explain nothing of one, or the same of several"
    )
    return DataError(
        f"The model is not identified: it has {counted(len(names), 'endogenous column')} "
        f"({some_of(names)}), but {cause}. Add an instrument."
    )
