"""Arithmetic on a batch's columns, in float64, with every undefined result refused."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._design.tokens import column_text
from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Numbers
from fastreg._sources.columns import require_numbers

FUNCTIONS: dict[str, np.ufunc] = {
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.absolute,
    "I": np.positive,
}
OPERATORS: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}

Step = str | float | np.ufunc
"""Push a column, push a constant, or apply an operation to the top of the stack."""


class Expression(NamedTuple):
    """One numeric column of the model. Postfix, so that a long sum needs no recursion."""

    text: str
    """Canonical: equal for two expressions only if they are the same."""
    steps: tuple[Step, ...]

    @classmethod
    def of_column(cls, name: str) -> Expression:
        return cls(column_text(name), (name,))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(step for step in self.steps if isinstance(step, str)))

    @property
    def is_column(self) -> bool:
        """Whether the values are a column's own, with no arithmetic."""
        return len(self.steps) == 1

    def power(self, exponent: int) -> Expression:
        if exponent == 1:
            return self
        base = self.text if self.is_column else f"({self.text})"
        return Expression(f"I({base}^{exponent})", (*self.steps, float(exponent), np.power))


class Calculator:
    """Evaluates expressions on one batch, each of them once."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._inputs: dict[str, NDArray[np.float64]] = {}
        self._results: dict[str, NDArray[np.float64]] = {}

    def product(self, factors: Sequence[Expression]) -> Numbers:
        """The expressions multiplied. A lone column is passed on as it is."""
        if len(factors) == 1 and factors[0].is_column:
            return self._numbers(factors[0].columns[0])
        result = self._evaluate(factors[0])
        for factor in factors[1:]:
            result = self._apply(np.multiply, [result, self._evaluate(factor)], factors)
        return Numbers(result)

    def _numbers(self, name: str) -> Numbers:
        return require_numbers(self._batch.columns[name], f"Column {name!r}", self._batch.locate)

    def _input(self, name: str) -> NDArray[np.float64]:
        """A column as finite float64, with NaN where it is missing."""
        if name not in self._inputs:
            values, missing, ticks_per_day = self._numbers(name)[:3]
            if missing is not None:
                values = np.where(missing, np.nan, values)
            values = values.astype(np.float64, copy=False)
            refuse_infinity(values, name, self._batch)
            self._inputs[name] = values / ticks_per_day if ticks_per_day else values
        return self._inputs[name]

    def _evaluate(self, expression: Expression) -> NDArray[np.float64]:
        if expression.text not in self._results:
            stack: list[Any] = []
            for step in expression.steps:
                if isinstance(step, np.ufunc):
                    stack[-step.nin :] = [self._apply(step, stack[-step.nin :], [expression])]
                else:
                    stack.append(self._input(step) if isinstance(step, str) else step)
            self._results[expression.text] = stack.pop()
        return self._results[expression.text]

    def _apply(self, operation: np.ufunc, operands: list[Any], term: Sequence[Expression]) -> Any:
        """One step of `term`. Its result is NaN exactly where an operand is, and else finite."""
        with np.errstate(all="ignore"):
            result = operation(*operands)
        if operation is np.power:  # NaN ** 0 and 1 ** NaN are 1
            result = np.where(np.isnan(operands[0]) | np.isnan(operands[1]), np.nan, result)
        finite = np.isfinite(result)
        if finite.all():
            return result
        undefined = np.broadcast_to(~finite, self._batch.rows)
        for operand in operands:
            undefined = undefined & ~np.isnan(operand)
        if undefined.any():
            self._refuse_unless_missing(np.flatnonzero(undefined), operation, operands, term)
        return np.where(finite, result, np.nan)

    def _refuse_unless_missing(
        self,
        rows: NDArray[np.intp],
        operation: np.ufunc,
        operands: list[Any],
        term: Sequence[Expression],
    ) -> None:
        inputs = {name: self._input(name) for factor in term for name in factor.columns}
        for values in inputs.values():
            rows = rows[~np.isnan(values[rows])]
        if rows.size:
            row = int(rows[0])
            there = [np.broadcast_to(operand, self._batch.rows)[row] for operand in operands]
            where = " and ".join(
                f"column {name!r} is {values[row]:.15g}" for name, values in inputs.items()
            )
            raise DataError(
                f"{':'.join(factor.text for factor in term)} is undefined where {where} "
                f"({self._batch.locate(row)}): {_cause(operation, there)}. "
                "Correct or remove such rows, or change the formula."
            )


def refuse_infinity(values: NDArray[Any], name: str, batch: Batch) -> None:
    infinite = np.isinf(values)
    if infinite.any():
        row = int(infinite.argmax())
        raise DataError(
            f"Column {name!r} is infinite ({batch.locate(row)}). "
            "Correct the value, or mark it as missing."
        )


def _cause(operation: np.ufunc, operands: list[float]) -> str:
    if operation in (np.log, np.log10):
        return "a logarithm needs a value above 0"
    if operation is np.log1p:
        return "log1p needs a value above -1"
    if operation is np.sqrt:
        return "a square root needs a value of 0 or more"
    if operation in (np.divide, np.power) and 0 in operands:
        return "it divides by zero"
    if operation is np.power and operands[0] < 0 and operands[1] % 1:
        return "a negative value has no fractional power"
    return "the result overflows float64"
