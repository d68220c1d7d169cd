"""R's formula syntax, by recursive descent. Nothing in a formula is ever executed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from fastreg._errors import DataError
from fastreg._formula.expressions import (
    COMPARISONS,
    FUNCTIONS,
    OPERATORS,
    Expression,
    Operator,
    Step,
)
from fastreg._formula.fullwidth import with_ascii_signs
from fastreg._formula.terms import (
    MAX_EFFECTS,
    MAX_INTERACTION,
    Effect,
    Formula,
    Operation,
    Variable,
)
from fastreg._formula.tokens import Token, arithmetic_text, error_at, quoted, tokenize
from fastreg._sources.labels import level_text

MAX_LENGTH = 300_000
"""Characters in a formula: room for 4,096 names of 70 characters."""
MAX_NESTING = 32
MAX_DEGREE = 32
CALLS = frozenset([*FUNCTIONS, "C", "poly"])

_BACKTICKS = "Put a column name with spaces, symbols or a leading digit in `backticks`."
_LOGIC = "Multiply comparisons for both, as in I((a > 0) * (a < 1)), and add them for either."
_BARS = 'Fixed effects and then instruments follow bars, as in "y ~ a | g + h^t | price ~ z".'
_SYMBOL_REMEDIES = {
    "/": "Write I(a / b) for a ratio, or a + a:b for nesting.",
    "%in%": "Write a:b for nesting.",
    "|": f"Random effects are not supported. {_BARS}",
    "~": "A formula has one ~, between the response and the terms.",
    "$": "Name the column alone.",
    "string": "Column names go in `backticks`, not in quotes.",
    "name": _BACKTICKS,
    "number": _BACKTICKS,
    "&": _LOGIC,
    "!": "Write I(a == 0) for the opposite of a.",
    **dict.fromkeys([*COMPARISONS, "="], "A comparison goes inside I(), as in I(x == 1)."),
}
_FUNCTION_REMEDIES = {
    "offset": "Subtract the offset from the response, as in I(y - z) ~ x.",
    "log2": "Write I(log(x) / log(2)).",
    "ln": "Write log(x).",
    **dict.fromkeys(["arcsinh", "np.arcsinh"], "Write asinh(x)."),
    "Q": _BACKTICKS,
    "cbind": "Fit several responses with ols_multi.",
    **dict.fromkeys(["factor", "as.factor", "relevel", "c"], 'Write C(g) or C(g, ref="b").'),
    **dict.fromkeys(["C", "poly"], "It stands on the right of ~, outside other functions."),
    **{f"np.{name}": f"Write {name}(x)." for name in FUNCTIONS if name != "I"},
}
_TRUTH = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}

_Node = Variable | Operation


def parse_formula(text: str) -> Formula:
    """Check a formula's syntax and limits. Anything wrong is a DataError."""
    if not isinstance(text, str):
        raise DataError(f'A formula is a string such as "y ~ a + b", not {type(text).__name__}.')
    if len(text) > MAX_LENGTH:
        raise DataError(
            f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}. "
            'Write "." for all the other columns.'
        )
    formula = _Parser(with_ascii_signs(text, CALLS)).formula()
    formula.expand()  # refuses a blow-up before any data is opened
    return formula


def split_responses(text: str) -> tuple[list[Variable], str]:
    """Those on the left of "a + b ~ x", and the formula of the first."""
    if len(text) > MAX_LENGTH:
        parse_formula(text)
    text = with_ascii_signs(text, CALLS)
    parser = _Parser(text)
    responses = [parser.numeric_variable()]
    end = parser._next.position
    while parser._accept("+"):
        responses.append(parser.numeric_variable())
    start = parser.expect("~", "'~'", 'Several responses look like "a + b ~ x".').position
    return list(dict.fromkeys(responses)), text[:end] + text[start:]


def parse_variable(text: str) -> Variable:
    """The variable whose `text` this is."""
    parser = _Parser(text)
    variable = parser.numeric_variable() if text.startswith("(") else parser.variable()
    parser.expect("end", "the end")
    return variable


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
            self._fail(tokens[0], f"This uses no column. {_BACKTICKS}")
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
                + _BACKTICKS
            )
            self._fail(token, f"{token.value[:40]}() is not supported here. {remedy}")
        return FUNCTIONS[token.value]


class _Parser(VariableParser):
    """The whole formula, in which the operators combine terms."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._mentions: list[Variable | None] = []  # None stands for "."

    def formula(self) -> Formula:
        shape = 'A formula looks like "y ~ a + b".'
        if self._next.kind in ("~", "end"):
            self._unexpected("the response", shape)
        response = self.numeric_variable()
        if self._next.kind in OPERATORS:
            self._unexpected("'~'", f"{shape} Arithmetic in the response goes inside I().")
        self.expect("~", "'~'", f"{shape} {_BACKTICKS}")
        right = self._sum()
        has_dot = None in self._mentions
        effects = self._effects() if not self._at_stages() and self._accept("|") else ()
        stages = self._stages() if self._at_stages() and self._accept("|") else ()
        self.expect("end", "an operator (+ - : *)", _BARS if effects or stages else "")
        variables = tuple(filter(None, dict.fromkeys(self._mentions)))
        return Formula(response, right, variables, has_dot, effects, stages)

    def _at_stages(self) -> bool:
        """Whether the part after the next bar has a ~."""
        ends = (t.kind for t in self._tokens[self._index + 1 :] if t.kind in ("|", "~"))
        return next(ends, None) == "~"

    def _effects(self) -> tuple[Effect, ...]:
        if self._next[:2] == ("number", "0") and self._accept("number"):
            return ()
        found: dict[frozenset[str], Effect] = {}
        while not found or self._accept("+"):
            if len(found) == MAX_EFFECTS:
                self._fail(self._next, f"A model may have at most {MAX_EFFECTS} fixed effects.")
            columns = [self._effect_column()]
            while self._accept("^", ":"):
                columns.append(self._effect_column())
            found.setdefault(frozenset(columns), tuple(dict.fromkeys(columns)))
        return tuple(found.values())

    def _effect_column(self) -> str:
        token = self._next
        if token.kind != "name":
            self._unexpected("a column", _BARS)
        variable = self.variable()
        if not variable.expression.is_column or variable.degree or variable.ref is not None:
            self._fail(token, f"An effect is a column's own name. {_BARS}")
        if self._next.kind == "[":
            self._fail(self._next, "Slopes cannot be absorbed. Write x:C(g) before the bar.")
        return variable.expression.columns[0]

    def _stages(self) -> tuple[_Node, ...]:
        start, first = len(self._mentions), self._next
        endogenous = self._sum()
        self.expect("~", "'~'", _BARS)
        instruments = self._sum()
        if None in self._mentions[start:]:
            self._fail(first, 'After a bar, name each column: "." stands only before it.')
        return endogenous, instruments

    def _sum(self) -> _Node:
        operands = [self._summand()]
        while token := self._accept("+", "-"):
            operand = self._summand()
            operands.append(Operation("-", (operand,)) if token.kind == "-" else operand)
        return Operation("+", tuple(operands))

    def _summand(self) -> _Node:
        sign = self._accept("+", "-")
        token = self._next
        node: _Node
        if self._accept("number"):
            if token.value not in ("0", "1") or self._next.kind not in ("+", "-", ")", "|", "end"):
                self._fail(
                    token,
                    "The only numbers among terms are 1 and 0, for the intercept. "
                    f"Arithmetic goes inside I(). {_BACKTICKS}",
                )
            node = Operation(token.value)
        else:
            node = self._joined("*", lambda: self._joined(":", self._power))
        return Operation("+", (Operation("-", (node,)),)) if sign and sign.kind == "-" else node

    def _joined(self, symbol: str, operand: Callable[[], _Node]) -> _Node:
        operands = [operand()]
        while self._accept(symbol):
            operands.append(operand())
        return Operation(symbol, tuple(operands)) if len(operands) > 1 else operands[0]

    def _power(self) -> _Node:
        start = len(self._mentions)
        base = self._atom()
        token = self._accept("^")
        if token is None:
            return base
        mentioned = set(self._mentions[start:])
        if len(mentioned) == 1 and (only := mentioned.pop()):
            exponent = self._next.value if self._next.kind == "number" else "2"
            self._fail(
                token,
                f"Outside I(), {token.value} crosses terms and leaves a single variable as it "
                f"is. For a power, write I({only.text}{token.value}{exponent}).",
            )
        return Operation("^", (base,), self._whole_number("This exponent", MAX_INTERACTION))

    def _atom(self) -> _Node:
        if self._accept("("):
            with self._nested():
                inner = self._sum()
            self.expect(")", "')'")
            return inner
        if self._next.kind == "number":
            self._unexpected("a column", "Arithmetic goes inside I(), as in I(2 * x).")
        variable = None if self._accept(".") else self.variable()
        self._mentions.append(variable)
        return variable or Operation(".")
