"""A batch's columns as the matrix that a design sums."""

from __future__ import annotations

from fastreg._design.cells import cells_of
from fastreg._design.design import Design
from fastreg._design.expressions import Calculator
from fastreg._design.matrix import CONSTANT, Key, Matrix
from fastreg._sources.batch import Batch, Numbers


def matrix_of(design: Design, batch: Batch, response: bool = True) -> Matrix:
    """To fit, let the design `observe` the batch first; to predict, let it `check` it."""
    dense, crossed = design.blocks.dense, design.blocks.crossed
    if response:
        outcome = design.blocks.response
        dense = [*(block for block in dense if block.variables != outcome.variables), outcome]
    cells, keys = cells_of(batch, crossed, design.check_width) if crossed else ([], [])
    calculator = Calculator(batch)
    return Matrix(
        [calculator.product(block.numeric) for block in dense],
        [
            each._replace(values=calculator.product(block.numeric)) if block.numeric else each
            for each, block in zip(cells, crossed, strict=True)
        ],
        (CONSTANT, *(Key(block.variables) for block in dense), *keys),
        batch.locate,
    )


def bytes_per_row(design: Design, batch: Batch) -> int:
    """About what `matrix_of` allocates: floats for arithmetic, or else codes for factors."""
    blocks = design.blocks
    if not blocks.are_columns:
        return 8 * (len(blocks.predictors) + 1)
    return 4 * sum(isinstance(batch.columns[part.column], Numbers) for part in blocks.factors)
