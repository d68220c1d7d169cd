"""Least squares, from sums."""

from __future__ import annotations

from fastreg._design.blocks import Block
from fastreg._design.keys import Layout
from fastreg._errors import DataError
from fastreg._formula.tokens import column_text
from fastreg._inference.covariance import Classical
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, Weighting


def method_of(weighting: Weighting, is_two_stage: bool = False) -> str:
    if weighting.weights is None:
        return "Two-stage least squares" if is_two_stage else "Ordinary least squares"
    return "Weighted two-stage least squares" if is_two_stage else "Weighted least squares"


def solve(totals: Totals, options: PassOptions) -> Estimate:
    if totals.design.orders:
        totals = totals._replace(design=totals.design.trimmed(totals.keys))
    return solve_layout(totals, totals.design.layout(totals.keys), options)


def solve_layout(totals: Totals, layout: Layout, options: PassOptions) -> Estimate:
    width = len(layout.names)
    is_whole = layout.is_whole and not layout.order
    moments = totals.moments if is_whole else totals.selected(layout.solved_columns)
    solution = moments.solve(layout.intercept, options.threads_for(width, width), layout.order)
    if not is_whole and solution.too_high:
        key = totals.keys[layout.solved_columns[solution.too_high]]
        raise needs_centring(totals.design.blocks.predictors[key.variables])
    return Estimate(method_of(totals.weighting), totals, layout, solution, Classical(solution))


def needs_centring(block: Block) -> DataError:
    column = column_text(block.product.columns[0])
    return DataError(
        f"{block.name} is too close to the model's lower powers and products to be estimated to "
        f"six digits. Centre its variables first: write I({column} - c) for {column}, with c a "
        "number near its middle (in days for dates). If they are centred, lower the degree."
    )
