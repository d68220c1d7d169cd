"""The arithmetic of a formula's terms, as programs that the core runs while it reads the rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from fastreg._formula.tokens import column_text

_INPUT, _CONSTANT = 0, 1
_HIGHEST_DEGREE = 1024


class Operator(Enum):
    """The core's operation codes, which follow `_INPUT` and `_CONSTANT`."""

    NEGATE, ABS, SQRT, EXP, LOG, LOG10, LOG1P, ASINH, SIN, COS = range(2, 12)
    ADD, SUBTRACT, MULTIPLY, DIVIDE = range(12, 16)
    LESS, LESS_OR_EQUAL, GREATER, GREATER_OR_EQUAL, EQUAL, NOT_EQUAL, POWER = range(16, 23)

    @property
    def is_binary(self) -> bool:
        return bool(self.value >= Operator.ADD.value)


FUNCTIONS: dict[str, Operator | None] = {
    "log": Operator.LOG,
    "log10": Operator.LOG10,
    "log1p": Operator.LOG1P,
    "exp": Operator.EXP,
    "sqrt": Operator.SQRT,
    "abs": Operator.ABS,
    "asinh": Operator.ASINH,
    "sin": Operator.SIN,
    "cos": Operator.COS,
    "I": None,
}
OPERATORS = {
    "+": Operator.ADD,
    "-": Operator.SUBTRACT,
    "*": Operator.MULTIPLY,
    "/": Operator.DIVIDE,
    "^": Operator.POWER,
}
COMPARISONS = {
    "<": Operator.LESS,
    "<=": Operator.LESS_OR_EQUAL,
    ">": Operator.GREATER,
    ">=": Operator.GREATER_OR_EQUAL,
    "==": Operator.EQUAL,
    "!=": Operator.NOT_EQUAL,
}

Step = str | float | Operator | None
"""Push a column, push a constant, or apply an operator to the top of the stack. None is I()."""

Program = tuple[tuple[int, float], ...]
"""Steps for the core: a code, and a constant or the number of an input."""


class Expression(NamedTuple):
    """One numeric column of the model. Postfix, so that a long sum needs no recursion."""

    text: str
    """Canonical: equal for two expressions only if they are the same."""
    steps: tuple[Step, ...]

    @classmethod
    def of_column(cls, name: str) -> Expression:
        return cls(column_text(name), (name,))

    @classmethod
    def product(cls, factors: Sequence[Expression]) -> Expression:
        steps = [step for each in factors[1:] for step in (*each.steps, Operator.MULTIPLY)]
        return cls(":".join(each.text for each in factors), (*factors[0].steps, *steps))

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
        return Expression(f"I({base}^{exponent})", (*self.steps, float(exponent), Operator.POWER))

    def complement(self) -> Expression:
        """For a boolean column: the indicator of False."""
        return Expression(f"I(1 - {self.text})", (1.0, *self.steps, Operator.SUBTRACT))

    def program(self) -> Program:
        """Its inputs are `columns`, in that order."""
        inputs = {name: number for number, name in enumerate(self.columns)}
        codes: list[tuple[int, float]] = []
        for step in self.steps:
            if isinstance(step, Operator):
                codes.append((step.value, 0))
            elif step is not None:
                codes.append((_INPUT, inputs[step]) if isinstance(step, str) else (_CONSTANT, step))
        return tuple(codes)

    def powers(self) -> Counter[tuple[Step, ...]]:
        """Factor this into whole powers, ignoring constants. Maps a base's steps to its degree."""
        steps = tuple(step for step in self.steps if step is not None)
        stack: list[tuple[int, Counter[range]]] = []  # where each operand starts, and its bases
        for at, step in enumerate(steps):
            if not isinstance(step, Operator):
                stack.append((at, Counter([range(at, at + 1)] * isinstance(step, str))))
                continue
            second, right = stack.pop() if step.is_binary else (at, Counter())
            start, left = stack.pop()
            exponent = steps[second] if at == second + 1 else None
            if step is Operator.MULTIPLY:
                left.update(right)
            elif step is Operator.POWER and _is_degree(exponent):
                left = Counter({base: n * int(exponent) for base, n in left.items()})  # type: ignore[arg-type]
            elif right or (left and step not in (Operator.NEGATE, Operator.DIVIDE)):
                left = Counter([range(start, at + 1)])
            stack.append((start, left))
        found: Counter[tuple[Step, ...]] = Counter()
        for base, degree in stack[0][1].items():
            found[steps[base.start : base.stop]] += degree
        return found if found.total() <= _HIGHEST_DEGREE else Counter([steps])


def _is_degree(step: Step) -> bool:
    return isinstance(step, float) and step.is_integer() and 1 <= step <= _HIGHEST_DEGREE
