"""R's formula syntax, by recursive descent. Nothing in a formula is ever executed."""

from __future__ import annotations

from collections.abc import Callable

from fastreg._errors import DataError
from fastreg._formula.expressions import (
    OPERATORS,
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
from fastreg._formula.variables import BACKTICKS, BARS, CALLS, VariableParser

MAX_LENGTH = 300_000
"""Characters in a formula: room for 4,096 names of 70 characters."""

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
        self.expect("~", "'~'", f"{shape} {BACKTICKS}")
        right = self._sum()
        has_dot = None in self._mentions
        effects = self._effects() if not self._at_stages() and self._accept("|") else ()
        stages = self._stages() if self._at_stages() and self._accept("|") else ()
        self.expect("end", "an operator (+ - : *)", BARS if effects or stages else "")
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
            self._unexpected("a column", BARS)
        variable = self.variable()
        if not variable.expression.is_column or variable.degree or variable.ref is not None:
            self._fail(token, f"An effect is a column's own name. {BARS}")
        if self._next.kind == "[":
            self._fail(self._next, "Slopes cannot be absorbed. Write x:C(g) before the bar.")
        return variable.expression.columns[0]

    def _stages(self) -> tuple[_Node, ...]:
        start, first = len(self._mentions), self._next
        endogenous = self._sum()
        self.expect("~", "'~'", BARS)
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
                    f"Arithmetic goes inside I(). {BACKTICKS}",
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
