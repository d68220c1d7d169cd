"""Least squares, from sums."""

from __future__ import annotations

from fastreg._design.blocks import Block
from fastreg._errors import DataError
from fastreg._formula.tokens import column_text
from fastreg._inference.covariance import Classical
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, Weighting


def method_of(weighting: Weighting) -> str:
    return "Ordinary least squares" if weighting.weights is None else "Weighted least squares"


def solve(totals: Totals, options: PassOptions) -> Estimate:
    if totals.design.orders:
        totals = totals._replace(design=totals.design.trimmed(totals.keys))
    layout = totals.design.layout(totals.keys)
    width = len(layout.names)
    is_whole = layout.is_whole and not layout.order
    moments = totals.moments if is_whole else totals.selected(layout.solved_columns)
    solution = moments.solve(layout.intercept, options.threads_for(width, width), layout.order, 0)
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
