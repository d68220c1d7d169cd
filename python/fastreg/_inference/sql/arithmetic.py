"""A formula's arithmetic in SQL, on doubles."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from fastreg._errors import DataError
from fastreg._formula.expressions import Operator, Step
from fastreg._inference.sql.dialect import Dialect, number

MAX_LENGTH = 10_000_000
_FORMS = {
    Operator.NEGATE: "(-{0})",
    Operator.ABS: "ABS({0})",
    Operator.SQRT: "SQRT({0})",
    Operator.EXP: "EXP({0})",
    Operator.LOG: "LN({0})",
    Operator.LOG10: "LOG10({0})",
    Operator.LOG1P: "(LN(1 + {0}) + ({0} - ((1 + {0}) - 1)) / (1 + {0}))",  # with what 1 + x lost
    Operator.ASINH: "(SIGN({0}) * ASINH(ABS({0})))",  # Spark's cancels below 0
    Operator.SIN: "SIN({0})",
    Operator.COS: "COS({0})",
    Operator.MULTIPLY: "({0} * {1})",
    Operator.DIVIDE: "({0} / NULLIF({1}, 0))",
    Operator.POWER: "POWER({0}, {1})",
}
_SIGNS = {Operator.ADD: "+", Operator.SUBTRACT: "-"}
_COMPARISONS = {
    Operator.LESS: "<",
    Operator.LESS_OR_EQUAL: "<=",
    Operator.GREATER: ">",
    Operator.GREATER_OR_EQUAL: ">=",
    Operator.EQUAL: "=",
    Operator.NOT_EQUAL: "<>",
}


class _Operand(NamedTuple):
    sql: str
    step: Step = None
    """The column or the constant, if it is just one."""
    is_sum: bool = False
    """It then lacks its brackets, since a long sum would nest more deeply than a parser allows."""

    @property
    def closed(self) -> str:
        return f"({self.sql})" if self.is_sum else self.sql


def checked_length(sql: str) -> str:
    if len(sql) > MAX_LENGTH:
        raise DataError(
            f"The SQL would have over {MAX_LENGTH:,} characters. Use augment, or a smaller model."
        )
    return sql


def arithmetic(steps: tuple[Step, ...], dialect: Dialect, rounds: bool = False) -> str:
    """With `rounds`, as in stored format 1, columns are doubles before they meet each other."""
    stack: list[_Operand] = []
    for step in steps:
        if isinstance(step, Operator):
            operands = [stack.pop() for _ in range(1 + step.is_binary)]
            if rounds and isinstance(operands[0].step, str):
                operands[0] = operands[0]._replace(step=None)
            stack.append(_applied(step, operands[-1], operands[0], dialect))
            checked_length(stack[-1].sql)
        elif step is not None:
            stack.append(_Operand(_value(step, dialect), step))
    if not any(step in _COMPARISONS or step is Operator.POWER for step in steps):
        return stack[0].closed
    # These would make an ordinary number of NaN.
    names = dict.fromkeys(x for x in steps if isinstance(x, str) and x not in dialect.times)
    return f"({' + '.join([stack[0].sql, *(f'0 * {_value(name, dialect)}' for name in names)])})"


def _value(step: str | float, dialect: Dialect) -> str:
    if not isinstance(step, str):
        return number(step) if math.copysign(1, step) > 0 else f"({number(step)})"
    if step in dialect.times:
        return "(({} + {}) / 864E2)".format(*dialect.seconds(step))
    return f"CAST({dialect.column(step)} AS DOUBLE)"


def _applied(operator: Operator, a: _Operand, b: _Operand, dialect: Dialect) -> _Operand:
    """For one operand, `b` is `a`."""
    if operator is Operator.POWER and a.step and b.step == 2:  # POWER may round a tie otherwise
        operator, b = Operator.MULTIPLY, a
    if operator in _FORMS:
        return _Operand(_FORMS[operator].format(a.closed, b.closed))
    if operator in _COMPARISONS:
        gap = _exact_difference(a, b, dialect) if isinstance(b.step, str) else None
        left, right = (gap, "0") if gap else (a.sql, b.sql)
        return _Operand(f"CAST({left} {_COMPARISONS[operator]} {right} AS DOUBLE)")
    if operator is Operator.ADD and isinstance(b.step, float):
        operator, b = Operator.SUBTRACT, _Operand(_value(-b.step, dialect), -b.step)
    gap = _exact_difference(a, b, dialect) if operator is Operator.SUBTRACT else None
    return _Operand(gap or f"{a.sql} {_SIGNS[operator]} {b.closed}", is_sum=True)


def _exact_difference(a: _Operand, b: _Operand, dialect: Dialect) -> str | None:
    """Of a column and another or a constant, if doubles could round times or long integers."""
    if not isinstance(a.step, str) or not isinstance(b.step, str | float):
        return None
    if a.step in dialect.times:
        whole, fraction = dialect.seconds(a.step)
        if isinstance(b.step, float):
            parts = divmod(Fraction(b.step) * 86_400, 1) if abs(b.step) < 1e300 else ()
            other = tuple(_value(float(each), dialect) for each in parts)
        else:
            other = dialect.seconds(b.step) if b.step in dialect.times else ()
        return f"(({whole} - {other[0]}) + ({fraction} - {other[1]})) / 864E2" if other else None
    if b.step in dialect.times or (isinstance(b.step, float) and not 2**53 <= abs(b.step) < 1e20):
        return None
    first, second = (
        f"CAST({dialect.column(x) if isinstance(x, str) else int(x)} AS DECIMAL(30, 0))"
        for x in (a.step, b.step)
    )
    return (
        f"CASE WHEN ABS({a.sql}) + ABS({b.sql}) BETWEEN 9E15 AND 1E20 "
        f"THEN CAST({first} - {second} AS DOUBLE) ELSE {a.sql} - {b.sql} END"
    )
