"""A batch's columns as the matrix that a design sums."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.blocks import Block
from fastreg._design.cells import cells_of, infinite
from fastreg._design.design import Design
from fastreg._design.expressions import Expression
from fastreg._design.matrix import CONSTANT, Computed, Key, Matrix, Values
from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Numbers
from fastreg._sources.columns import require_numbers


def matrix_of(design: Design, batch: Batch, response: bool = True) -> Matrix:
    """To fit, let the design `observe` the batch first; to predict, let it `check` it."""
    dense, crossed = design.blocks.dense, design.blocks.crossed
    if response:
        outcome = design.blocks.response
        dense = [*(block for block in dense if block.variables != outcome.variables), outcome]
    cells, keys = cells_of(batch, crossed, design.check_width) if crossed else ([], [])
    return Matrix(
        [_values(design, block, batch) for block in dense],
        [
            each._replace(values=_values(design, block, batch)) if block.numeric else each
            for each, block in zip(cells, crossed, strict=True)
        ],
        (CONSTANT, *(Key(block.variables) for block in dense), *keys),
        batch.locate,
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


def as_floats(values: Values) -> NDArray[np.float64]:
    """With NaN where a value is missing, and dates as days."""
    if isinstance(values, Computed):
        return _core.computed_values(Matrix([values], (), (), str))
    floats = np.asarray(values.values, dtype=np.float64)
    if values.ticks_per_day:
        floats = floats / values.ticks_per_day
    return floats if values.missing is None else np.where(values.missing, np.nan, floats)


def undefined(term: Expression, values: Computed, problem: str, row: int, place: str) -> DataError:
    """Words for a row in which the core found no finite value for a term."""
    cells = (
        as_floats(each._replace(values=each.values[[row]], missing=None)) for each in values.inputs
    )
    there = {name: cell[0] for name, cell in zip(term.columns, cells, strict=True)}
    if problem == "infinite":
        return infinite(next(name for name, x in there.items() if np.isinf(x)), place)
    where = " and ".join(f"column {name!r} is {x:.15g}" for name, x in there.items())
    return DataError(
        f"{term.text} is undefined where {where} ({place}): {_CAUSES[problem]}. "
        "Correct or remove such rows, or change the formula."
    )


_CAUSES = {
    "logarithm": "a logarithm needs a value above 0",
    "log1p": "log1p needs a value above -1",
    "root": "a square root needs a value of 0 or more",
    "division": "it divides by zero",
    "power": "a negative value has no fractional power",
    "overflow": "the result overflows float64",
}
