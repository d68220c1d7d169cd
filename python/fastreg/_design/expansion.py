"""A batch's columns as the matrix that a design sums."""

from __future__ import annotations

from typing import Any

from fastreg._design.blocks import Block
from fastreg._design.cells import cells_of
from fastreg._design.design import Design
from fastreg._design.matrix import Computed, Matrix, Values
from fastreg._sources.batch import Batch, Numbers
from fastreg._sources.columns import require_numbers


def matrix_of(design: Design, batch: Batch, response: bool = True) -> Matrix:
    """To fit, let the design `observe` the batch first; to predict, let it `check` it."""
    crossed, plan = design.blocks.crossed, design.blocks.plans[response]
    cells, keys = cells_of(batch, crossed, design.check_width) if crossed else ([], [])
    dense: list[Any] = list(map(batch.columns.get, plan.names))  # type: ignore[arg-type]
    if set(map(type, dense)) != {Numbers}:
        dense = [
            column if type(column) is Numbers else _values(design, block, batch)
            for column, block in zip(dense, plan.blocks, strict=True)
        ]
    predictors = len(dense) - response
    return Matrix(
        batch.rows,
        dense[:predictors],
        dense[predictors:],
        (*plan.keys, *keys) if keys else plan.keys,
        design,
        batch.locate,
        [
            each._replace(values=_values(design, block, batch)) if block.numeric else each
            for each, block in zip(cells, crossed, strict=True)
        ],
        inputs=batch.columns,
    )


def _values(design: Design, block: Block, batch: Batch) -> Values:
    """A lone column is passed on as it is."""
    product = block.product
    inputs = tuple(
        require_numbers(batch.columns[name], f"Column {name!r}", batch.locate)
        for name in product.columns
    )
    return inputs[0] if product.is_column else Computed(inputs, product.program(), design.rounds)


def bytes_per_row(design: Design, batch: Batch) -> int:
    """About what `matrix_of` allocates: codes for numbers as levels, and for crossed factors."""
    blocks = design.blocks
    coded = sum(isinstance(batch.columns[part.column], Numbers) for part in blocks.factors)
    return 4 * coded + 8 * sum(len(block.factors) > 1 for block in blocks.crossed)
