"""Hypotheses such as "a + 2*b = 1": a formula's arithmetic, with coefficients for columns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise

from fastreg._errors import DataError, some_of
from fastreg._formula.expressions import FUNCTIONS, Operator, Step
from fastreg._formula.fullwidth import with_ascii_signs
from fastreg._formula.parser import MAX_LENGTH
from fastreg._formula.terms import Term, Variable
from fastreg._formula.tokens import Token, tokenize
from fastreg._formula.variables import CALLS, VariableParser

_Identity = frozenset[tuple[str, str]]
"""The same for every spelling of a name: each variable's identity, and its level in brackets."""
_NUMBER = re.compile(r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?")
_GOES_ON = re.compile(r"[\w.]")


class Names:
    """Finds a model's coefficients and terms, as they print or as a formula would accept them."""

    def __init__(self, names: Sequence[str], terms: Iterable[tuple[str, Term, range]]) -> None:
        """Each term comes with its name and the positions of its coefficients."""
        self.names = names
        self.printed: dict[str, Sequence[int]] = {}
        self.spelled: dict[_Identity, Sequence[int]] = {}
        self.informal: dict[_Identity, Sequence[int]] = {}
        """With g for each C(g) and C(g, ref="b")."""
        self.by_column: dict[str, list[int]] = {}
        self.bases: set[int] = set()
        """The coefficients of a level that ref= names."""
        self._literals: dict[str, str] = {}  # what the tokenizer would cut up, and its kind
        for name, term, span in terms:
            self.printed[name] = self.spelled[frozenset((v.identity, "") for v in term)] = span
            self._add(term, span)
        self.printed |= {name: [j] for j, name in enumerate(names)}

    def _add(self, term: Term, span: range) -> None:
        shape = re.compile(":".join(rf"{re.escape(v.name)}(\[.*?\]|)" for v in term), re.DOTALL)
        bases = [() if v.ref is None else (f"[{v.ref}]",) for v in term]
        for j in span:
            if match := shape.fullmatch(self.names[j]):
                levels = match.groups()
                self.spelled[frozenset(zip((v.identity for v in term), levels, strict=True))] = [j]
                self.informal[frozenset(zip(map(_plain, term), levels, strict=True))] = [j]
                self._literals |= dict.fromkeys(filter(None, levels), "level")
                if any(level in base for level, base in zip(levels, bases, strict=True)):
                    self.bases.add(j)
        for variable in term:
            if variable.is_bare and variable.name and not _NUMBER.fullmatch(variable.name):
                self._literals[variable.name] = "name"
        for column in {column for variable in term for column in variable.expression.columns}:
            self.by_column.setdefault(column, []).extend(span)

    def find(self, name: str) -> Sequence[int]:
        """The positions of a coefficient, or of all those of a term; or none."""
        if name in self.printed:
            return self.printed[name]
        with suppress(DataError):
            return _Parser(name, self).name()
        return ()

    def unknown(self, name: str) -> str:
        near = get_close_matches(name[:200], self.printed) or list(self.names)
        more = " and others." if len(near) < min(len(self.names), 4) else "."
        return f"The model has no coefficient or term {name[:200]!r}. It has {some_of(near)}{more}"

    def equations(self, text: str) -> list[tuple[Step, ...]]:
        """For each equals sign, its left side less its right. A step "3" is coefficient 3."""
        if len(found := self.printed.get(text, ())) == 1:
            return [(str(found[0]),)]
        return _Parser(text, self).equations()

    def literals_in(self, text: str) -> Mapping[int, Token]:
        """By position, the longest name or level that starts there."""
        found = {}
        for literal in sorted((each for each in self._literals if each in text), key=len):
            kind, at = self._literals[literal], -1
            while (at := text.find(literal, at + 1)) >= 0:
                if kind == "level" or not _GOES_ON.match(text, at + len(literal)):
                    found[at] = Token(kind, literal, at)
        return found


def _plain(variable: Variable) -> str:
    return variable.expression.text if variable.categorical else variable.identity


class _Parser(VariableParser):
    """log(x) is the coefficient of that name if there is one, and else a function of x's."""

    def __init__(self, text: str, names: Names) -> None:
        if len(text) > MAX_LENGTH:
            raise DataError(f"A hypothesis may have at most {MAX_LENGTH:,} characters.")
        plain = with_ascii_signs(text, CALLS)
        super().__init__(plain, tokenize(plain, names.literals_in(text)))
        self._names, self._in_name = names, False

    def name(self) -> Sequence[int]:
        found = self._coefficients()
        return found if self._next.kind == "end" else ()

    def equations(self) -> list[tuple[Step, ...]]:
        sides = [self._arithmetic()]
        while self._accept("=", "=="):
            sides.append(self._arithmetic())
        self._close("end", "an operator or the end")
        if len(sides) == 1:
            return [tuple(sides[0])]
        return [(*left, *right, Operator.SUBTRACT) for left, right in pairwise(sides)]

    def _close(self, kind: str, wanted: str) -> None:
        remedy = "Write a product with *, as in 2*b."
        if self._next.kind in ("<", ">", "<=", ">=", "!="):
            remedy = 'Write =, and for one side pass alternative="greater" or "less".'
        elif self._next.kind == ",":
            remedy = 'Put several hypotheses in a list, as in ["a = b", "c = 0"].'
        self.expect(kind, wanted, remedy)

    def _operand(self) -> list[Step]:
        if self._in_name or self._next.kind == "number":
            return super()._operand()
        first, start, call = self._next, self._index, list[Step]()
        if first.kind == "name":
            is_function = self._at_call() and FUNCTIONS.get(first.value)
            if len(found := self._coefficients()) == 1:
                return [str(found[0])]
            if found or not is_function:
                self._refuse(first, found)
            self._index = start
            call.append(self._function())
        self.expect("(", "a coefficient or a number")
        with self._nested():
            steps = self._arithmetic()
        self._close(")", "')'")
        return steps + call

    def _coefficients(self) -> Sequence[int]:
        """Read as much as could be one name."""
        pieces: list[tuple[Variable, str]] = []
        depth, self._in_name = self._depth, True
        try:
            while not pieces or self._accept(":"):
                variable, level = self.variable(), self._accept("level")
                pieces.append((variable, level.value if level else ""))
        except DataError:
            return ()
        finally:
            self._depth, self._in_name = depth, False
        if self._next.kind == "[" or len(set(pieces)) < len(pieces):
            return ()
        is_plain = len(pieces) == 1 and variable.is_bare and not level  # as Intercept is
        informal = ((_plain(v) if at and v.ref is None else v.identity, at) for v, at in pieces)
        return (
            (is_plain and self._names.printed.get(variable.name))
            or self._names.spelled.get(frozenset((v.identity, at) for v, at in pieces))
            or self._names.informal.get(frozenset(informal), ())
        )

    def _refuse(self, first: Token, found: Sequence[int]) -> None:
        end, is_level = self._next.position, self._next.kind == "["
        if is_level:
            end = self._text.find("]", end) + 1 or len(self._text)
        name = self._text[first.position : end].strip()
        if found:
            own = some_of([self._names.names[j] for j in found], 3)
            self._fail(
                first,
                f"{name} has {len(found)} coefficients: {own}. Name one, or test them all with "
                f"test([{name!r}]).",
            )
        self._fail(
            first, self._names.unknown(name) + " A base level's coefficient is 0." * is_level
        )
