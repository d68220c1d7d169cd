"""Exact derivatives of a formula's arithmetic, and its value at single numbers in 60 digits."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, localcontext

from fastreg._errors import DataError
from fastreg._formula.expressions import COMPARISONS, Step
from fastreg._formula.expressions import Operator as Op

Steps = tuple[Step, ...]
ONE: Steps = (1.0,)
_MOST_STEPS = 2_000_000


def exactly() -> AbstractContextManager[Context]:
    """For arithmetic on decimals, whatever context the user has set."""
    traps = [DivisionByZero, InvalidOperation, Overflow]
    return localcontext(Context(60, "ROUND_HALF_EVEN", -9999, 9999, traps=traps))


def parts(value: Decimal) -> tuple[float, float]:
    """As the core's double-double. Call it within `exactly`."""
    if not math.isfinite(high := float(value)):
        raise DataError("The answer overflows float64. Give the columns other units.")
    return high, float(value - Decimal(high))


def derivatives(expression: Sequence[Step]) -> dict[str, Steps]:
    """With respect to each name, unless that is 0 throughout. A comparison counts as constant."""
    steps = tuple(step for step in expression if step is not None)
    stack: list[tuple[int, dict[str, Steps]]] = []  # where each operand starts, and its slopes
    size = 0
    for at, step in enumerate(steps):
        if not isinstance(step, Op):
            stack.append((at, {step: ONE} if isinstance(step, str) else {}))
            continue
        middle, right = stack.pop() if step.is_binary else (at, {})
        start, left = stack.pop()
        if step in COMPARISONS.values():
            left, right = {}, {}
        elif step is Op.SUBTRACT:
            right = {name: _times(slope, (-1.0,)) for name, slope in right.items()}
        elif step is not Op.ADD:
            first, second = _partials(step, steps[start:middle], steps[middle:at])
            left = {name: _times(slope, first) for name, slope in left.items() if first}
            right = {name: _times(slope, second) for name, slope in right.items()}
            size += sum(map(len, (*left.values(), *right.values())))
        for name, slope in right.items():
            left[name] = (*left[name], *slope, Op.ADD) if name in left else slope
        if size > _MOST_STEPS:
            raise DataError("This arithmetic is too long to differentiate. Write it more shortly.")
        stack.append((start, left))
    return stack[0][1]


def _times(first: Steps, second: Steps) -> Steps:
    """A constant factor goes last, where `constant_factor` finds it."""
    if ONE in (first, second):
        return second if first == ONE else first
    is_constant = len(first) == 1 and isinstance(first[0], float)
    return (*second, *first, Op.MULTIPLY) if is_constant else (*first, *second, Op.MULTIPLY)


def _partials(step: Op, a: Steps, b: Steps) -> tuple[Steps, Steps]:
    """With respect to the first operand, and to any second one."""
    if step is Op.MULTIPLY:
        return b, a
    if step is Op.DIVIDE:
        return (1.0, *b, Op.DIVIDE), (*a, *b, Op.DIVIDE, *b, Op.DIVIDE, -1.0, Op.MULTIPLY)
    if step is Op.POWER:
        by_exponent = (*a, *b, step, *a, Op.LOG, Op.MULTIPLY)
        lower = {(1.0,): ONE, (2.0,): a}.get(b, (*a, *b, 1.0, Op.SUBTRACT, step))  # type: ignore[arg-type]
        if len(b) == 1 and isinstance(b[0], float) and b[0] > 2:
            lower = (*a, b[0] - 1, step)
        return () if b == (0.0,) else _times(lower, b), by_exponent
    slopes: dict[Op, Steps] = {
        Op.NEGATE: (-1.0,),
        Op.ABS: (*a, 0.0, Op.GREATER, *a, 0.0, Op.LESS, Op.SUBTRACT),
        Op.SQRT: (0.5, *a, Op.SQRT, Op.DIVIDE),
        Op.EXP: (*a, Op.EXP),
        Op.LOG: (1.0, *a, Op.DIVIDE),
        Op.LOG10: (1 / math.log(10), *a, Op.DIVIDE),
        Op.LOG1P: (1.0, *a, 1.0, Op.ADD, Op.DIVIDE),
        Op.ASINH: (1.0, *a, 2.0, Op.POWER, 1.0, Op.ADD, Op.SQRT, Op.DIVIDE),
        Op.SIN: (*a, Op.COS),
        Op.COS: (*a, Op.SIN, -1.0, Op.MULTIPLY),
    }
    return slopes[step], ()


def constant_factor(steps: Steps) -> tuple[Decimal, Steps]:
    """A constant, and what it multiplies: nothing, if the steps use no column."""
    if not any(isinstance(step, str) for step in steps):
        return evaluate(steps or ONE, {}), ()
    factor = Decimal(1)
    while steps[-1] is Op.MULTIPLY and isinstance(constant := steps[-2], float):
        factor, steps = factor * Decimal(constant), steps[:-2]
    return factor, steps


_OPERATIONS: dict[Op, Callable[..., Decimal | float]] = {
    Op.NEGATE: operator.neg,
    Op.ABS: abs,
    Op.SQRT: Decimal.sqrt,
    Op.EXP: Decimal.exp,
    Op.LOG: Decimal.ln,
    Op.LOG10: Decimal.log10,
    Op.LOG1P: lambda x: (1 + x).ln() if abs(x) > Decimal("1e-30") else x,
    Op.ASINH: math.asinh,
    Op.SIN: math.sin,
    Op.COS: math.cos,
    Op.ADD: operator.add,
    Op.SUBTRACT: operator.sub,
    Op.MULTIPLY: operator.mul,
    Op.DIVIDE: operator.truediv,
    Op.LESS: operator.lt,
    Op.LESS_OR_EQUAL: operator.le,
    Op.GREATER: operator.gt,
    Op.GREATER_OR_EQUAL: operator.ge,
    Op.EQUAL: operator.eq,
    Op.NOT_EQUAL: operator.ne,
    Op.POWER: lambda x, y: x**y if y else 1,
}


def evaluate(steps: Steps, values: Mapping[str, Decimal], as_typed: bool = False) -> Decimal:
    """NaN where it is undefined. With `as_typed`, a constant 0.1 is a tenth and not a float64."""
    stack: list[Decimal] = []
    for step in steps:
        if isinstance(step, Op):
            operands = [stack.pop(-2), stack.pop()] if step.is_binary else [stack.pop()]
            try:
                stack.append(Decimal(_OPERATIONS[step](*operands)))
            except (ArithmeticError, ValueError):
                return Decimal("NaN")
            if not stack[-1].is_finite():
                return Decimal("NaN")
        elif isinstance(step, str):
            stack.append(values[step])
        elif step is not None:
            stack.append(Decimal(repr(step) if as_typed else step))
    return stack[0]
