"""The columns, calls and arithmetic in a formula or a hypothesis, by recursive descent."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from fastreg._formula.expressions import (
    COMPARISONS,
    FUNCTIONS,
    OPERATORS,
    Expression,
    Operator,
    Step,
)
from fastreg._formula.terms import (
    Variable,
)
from fastreg._formula.tokens import Token, arithmetic_text, error_at, quoted, tokenize
from fastreg._sources.labels import level_text

MAX_NESTING = 32
MAX_DEGREE = 32
CALLS = frozenset([*FUNCTIONS, "C", "poly"])

BACKTICKS = "Put a column name with spaces, symbols or a leading digit in `backticks`."
_LOGIC = "Multiply comparisons for both, as in I((a > 0) * (a < 1)), and add them for either."
BARS = 'Fixed effects and then instruments follow bars, as in "y ~ a | g + h^t | price ~ z".'
_SYMBOL_REMEDIES = {
    "/": "Write I(a / b) for a ratio, or a + a:b for nesting.",
    "%in%": "Write a:b for nesting.",
    "|": f"Random effects are not supported. {BARS}",
    "~": "A formula has one ~, between the response and the terms.",
    "$": "Name the column alone.",
    "string": "Column names go in `backticks`, not in quotes.",
    "name": BACKTICKS,
    "number": BACKTICKS,
    "&": _LOGIC,
    "!": "Write I(a == 0) for the opposite of a.",
    **dict.fromkeys([*COMPARISONS, "="], "A comparison goes inside I(), as in I(x == 1)."),
}
_FUNCTION_REMEDIES = {
    "offset": "Subtract the offset from the response, as in I(y - z) ~ x.",
    "log2": "Write I(log(x) / log(2)).",
    "ln": "Write log(x).",
    **dict.fromkeys(["arcsinh", "np.arcsinh"], "Write asinh(x)."),
    "Q": BACKTICKS,
    "cbind": "Fit several responses with ols_multi.",
    **dict.fromkeys(["factor", "as.factor", "relevel", "c"], 'Write C(g) or C(g, ref="b").'),
    **dict.fromkeys(["C", "poly"], "It stands on the right of ~, outside other functions."),
    **{f"np.{name}": f"Write {name}(x)." for name in FUNCTIONS if name != "I"},
}
_TRUTH = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


class _Cursor:
    """A position in the tokens, with the means to advance and to report an error there."""

    def __init__(self, text: str, tokens: list[Token] | None = None) -> None:
        self._text = text
        self._tokens = tokens or tokenize(text)
        self._index = 0
        self._depth = 0

    @property
    def _next(self) -> Token:
        return self._tokens[self._index]

    def _accept(self, *kinds: str) -> Token | None:
        token = self._next
        if token.kind not in kinds:
            return None
        self._index += 1
        return token

    def expect(self, kind: str, wanted: str, remedy: str = "") -> Token:
        return self._accept(kind) or self._unexpected(wanted, remedy)

    def _unexpected(self, wanted: str, remedy: str = "") -> NoReturn:
        token = self._next
        found = "the end of the formula" if token.kind == "end" else repr(token.value[:40])
        remedy = remedy or _SYMBOL_REMEDIES.get(token.kind, "")
        self._fail(token, f"Expected {wanted}, but found {found}. {remedy}".rstrip())

    def _fail(self, token: Token, message: str) -> NoReturn:
        raise error_at(self._text, token.position, message)

    def _at_call(self) -> bool:
        return self._next.kind == "name" and self._tokens[self._index + 1].kind == "("

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._depth == MAX_NESTING:
            self._fail(self._next, f"A formula may nest at most {MAX_NESTING} levels deep.")
        self._depth += 1
        yield
        self._depth -= 1

    def _whole_number(self, what: str, most: int) -> int:
        token = self._next
        value = float(token.value) if self._accept("number") else 0.0
        if not (value.is_integer() and 1 <= value <= most):
            self._fail(token, f"{what} must be a whole number from 1 to {most}.")
        return int(value)

    def _keyword(self, name: str) -> bool:
        """Step over `name=` if that comes next."""
        found = self._next[:2] == ("name", name) and self._tokens[self._index + 1].kind == "="
        self._index += 2 * found
        return found


class VariableParser(_Cursor):
    """Columns and calls, inside which the operators mean arithmetic."""

    def variable(self) -> Variable:
        if not self._at_call():
            return Variable.of_column(self.expect("name", "a column or a function").value)
        special = {"C": self._factor, "poly": self._poly}.get(self._next.value)
        if special is None:
            return self.numeric_variable()
        self._index += 2
        return special()

    def numeric_variable(self) -> Variable:
        """A column, a function's call or arithmetic in brackets."""
        return self._numeric(self._operand)

    def _numeric(self, rule: Callable[[], list[Step]]) -> Variable:
        start = self._index
        steps = rule()
        tokens = self._tokens[start : self._index]
        expression = Expression(arithmetic_text(tokens, "^"), tuple(steps))
        if not expression.columns:
            self._fail(tokens[0], f"This uses no column. {BACKTICKS}")
        if expression.is_column:
            return Variable.of_column(expression.columns[0])
        return Variable(expression.text, arithmetic_text(tokens), expression)

    def _factor(self) -> Variable:
        usage = 'Write C(g) or C(g, ref="b").'
        column = Expression.of_column(self.expect("name", "a column", usage).value)
        text, ref = f"C({column.text})", None
        if self._accept(","):
            if not self._keyword("ref"):
                self._unexpected("ref=", usage)
            spelling, ref = self._level()
            text = f"C({column.text}, ref={spelling})"
        self.expect(")", "')'", usage)
        return Variable(text, text, column, categorical=True, ref=ref)

    def _level(self) -> tuple[str, str]:
        """A level's spelling in the formula, and in names."""
        if token := self._accept("string"):
            return quoted(token.value, '"'), token.value
        if self._next.kind == "name" and self._next.value in _TRUTH:
            text = str(_TRUTH[self.expect("name", "").value])
            return text.upper(), text
        sign = "-" if self._accept("-") else ""
        digits = self.expect("number", "a level", 'Put text in quotes, as in ref="b".').value
        exact = digits.isdigit() and len(digits) <= 20  # ids can be too long for a float
        text = level_text(int(sign + digits) if exact else float(sign + digits))
        return text, text

    def _poly(self) -> Variable:
        usage = "Write poly(x, 2, raw=TRUE)."
        call = self._tokens[self._index - 2]
        base = self._numeric(self._arithmetic)
        degree, raw = 0, False
        while self._accept(","):
            if not raw and self._keyword("raw"):
                raw = _TRUTH.get(self.expect("name", "TRUE", usage).value, False)
            elif not degree:
                self._keyword("degree")
                degree = self._whole_number("The degree of poly()", MAX_DEGREE)
            else:
                self._unexpected("raw=TRUE" if not raw else "')'", usage)
        self.expect(")", "')'", usage)
        if not degree:
            self._fail(call, f"poly() needs a degree. {usage}")
        identity, text = (f"poly({x}, {degree}, raw=TRUE)" for x in (base.identity, base.text))
        if not raw:
            self._fail(
                call,
                "Without raw=TRUE, R's poly() means orthogonal polynomials, which have other "
                f"coefficients. Write {text} for plain powers.",
            )
        return Variable(identity, text, base.expression, degree)

    def _comparison(self) -> list[Step]:
        """Arithmetic, or two sides that give 1 where they compare so, and otherwise 0."""
        steps = self._arithmetic()
        if token := self._accept(*COMPARISONS):
            if self._next.kind == "string":
                self._fail(
                    self._next,
                    "Comparisons take numbers, and dates as days since 1970-01-01. For a level "
                    'write C(g, ref="b"), or compute the column in the data.',
                )
            steps += [*self._arithmetic(), COMPARISONS[token.kind]]
            if self._next.kind in (*COMPARISONS, "|"):
                self._unexpected("')'", _LOGIC)
        return steps

    def _arithmetic(self) -> list[Step]:
        return self._chain(lambda: self._chain(self._signed, "*", "/"), "+", "-")

    def _chain(self, operand: Callable[[], list[Step]], *symbols: str) -> list[Step]:
        steps = operand()
        while token := self._accept(*symbols):
            steps += [*operand(), OPERATORS[token.kind]]
        return steps

    def _signed(self) -> list[Step]:
        """As in R and Python, -x^2 is -(x^2), x^-2 is allowed and x^2^3 is x^(2^3)."""
        if sign := self._accept("+", "-"):
            with self._nested():
                return self._signed() + ([Operator.NEGATE] if sign.kind == "-" else [])
        steps = self._operand()
        if self._accept("^"):
            with self._nested():
                steps += [*self._signed(), Operator.POWER]
        return steps

    def _operand(self) -> list[Step]:
        call: list[Step] = [self._function()] if self._at_call() else []
        if self._accept("("):
            with self._nested():
                steps = self._comparison()
            one_argument = "Functions take one argument; for a base write I(log(x) / log(2))."
            self.expect(")", "')'", one_argument if call and self._next.kind == "," else "")
            return steps + call
        if token := self._accept("number"):
            return [float(token.value)]
        return [self.expect("name", "a column or a number").value]

    def _function(self) -> Step:
        token = self.expect("name", "a function")
        if token.value not in FUNCTIONS:
            remedy = _FUNCTION_REMEDIES.get(token.value) or (
                f"Use {', '.join(FUNCTIONS)}, poly or C, or compute the column in the data. "
                + BACKTICKS
            )
            self._fail(token, f"{token.value[:40]}() is not supported here. {remedy}")
        return FUNCTIONS[token.value]
