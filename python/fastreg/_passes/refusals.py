"""Words for the values that the core refuses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.cells import infinite
from fastreg._design.matrix import Computed, Matrix, as_floats
from fastreg._errors import DataError
from fastreg._formula.expressions import Expression
from fastreg._sources.batch import Result

_PROBLEMS = {
    "infinite": "{} has an infinite value in {}. Correct it, or make it NaN to leave the row out.",
    "missing": "{} has a missing value in {}. Fill it in, or leave such rows out with "
    'missing="drop".',
    "negative": "{} has a negative value in {}; weights must be 0 or more.",
    "fractional": "{} has a value in {} that is not a whole number up to 2^53. Counts must be; "
    "pass other weights as weights=.",
    "code": "{} has a category code in {} that none of its categories has.",
    "unlabelled": "{} has a missing value in {}. Give that row a cluster, or leave it out of "
    "the data.",
}
_CAUSES = {
    "logarithm": "a logarithm needs a value above 0",
    "log1p": "log1p needs a value above -1",
    "root": "a square root needs a value of 0 or more",
    "division": "it divides by zero",
    "power": "a negative value has no fractional power",
    "overflow": "the result overflows float64",
}


def worded(step: Callable[..., Result], *arguments: Any) -> Result:
    """Call `step`, with the core's errors as `DataError`. Any matrix is the last argument."""
    try:
        return step(*arguments)
    except _core.BadValue as bad:
        raise _refusal(bad, arguments[-1]) from None
    except OverflowError as error:
        raise DataError(str(error)) from None


def _refusal(bad: _core.BadValue, matrix: Matrix) -> DataError:
    problem, column, row = bad.args
    place, blocks = matrix.locate(row), matrix.design.blocks
    if problem == "unlabelled":
        name = "cluster"
    elif column < 0:
        role = "weights" if column == -1 else "freq_weights"
        name = (
            f"{role} (column {named!r})"
            if isinstance(named := getattr(matrix.roles, role), str)
            else role
        )
    else:
        variables = matrix.keys[column].variables
        block = next((each for each in blocks if each.variables == variables), None)
        if (
            block
            and block.numeric
            and not block.product.is_column
            and problem not in ("missing", "code")
        ):
            values = matrix.values_of(column)
            assert isinstance(values, Computed)
            return _undefined(block.product, values, problem, row, place)
        name = f"Column {block.name if block else variables[0]!r}"
    return DataError(_PROBLEMS[problem].format(name, place))


def _undefined(term: Expression, values: Computed, problem: str, row: int, place: str) -> DataError:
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
