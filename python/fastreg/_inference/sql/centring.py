"""A model's columns as polynomials about the middle of the data.

The core predicts with about 32 digits, and SQL with 16. Raw coefficients of timestamps or of their
powers would cancel most of those, so the model is expanded again, in exact arithmetic.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from itertools import product
from typing import NamedTuple

from fastreg._design.keys import Key
from fastreg._formula.expressions import Operator, Step
from fastreg._passes.totals import Totals

Base = tuple[Step, ...]
"""A column, or arithmetic that is no product."""
Monomial = tuple[tuple[Base, int], ...]

_MOST_CANCELLATION = 100
_MOST_MONOMIALS = 256
_DEGREES = range(1, 33)


class _Product(NamedTuple):
    scale: Fraction
    degrees: Counter[Base]


class Centring:
    def __init__(self, totals: Totals) -> None:
        factored = _whole if totals.design.rounds else _factored
        self._products = {
            variables: factored(block.product.steps) if block.numeric else _factored((1.0,))
            for variables, block in totals.design.blocks.predictors.items()
        }
        highest: Counter[Base] = Counter()
        for each in self._products.values():
            highest |= each.degrees
        ends: dict[Base, list[float]] = {}
        for key, (low, high) in zip(totals.keys, totals.moments.ranges(), strict=True):
            scale, degrees = self._products.get(key.variables, (0, Counter()))
            if scale and degrees.total() == 1 and low <= high:
                ends.setdefault(next(iter(degrees)), []).extend([low / scale, high / scale])
        self._centres = {base: _centre(min(x), max(x), highest[base]) for base, x in ends.items()}

    def expanded(self, key: Key) -> Iterator[tuple[Monomial, Fraction]]:
        """The numeric part of a predictor column, as multiples of products of centred bases."""
        scale, degrees = self._products[key.variables]
        centres = {base: centre for base in degrees if (centre := self._centres.get(base))}
        if math.prod(degrees[base] + 1 for base in centres) > _MOST_MONOMIALS:
            centres = {}
        choices = []
        for base, n in sorted(degrees.items(), key=repr):
            centre = centres.get(base, 0.0)
            moved = (*base, centre, Operator.SUBTRACT) if centre else base
            powers = range(n + 1) if centre else [n]
            choices.append(
                [(moved, k, math.comb(n, k) * Fraction(centre) ** (n - k)) for k in powers]
            )
        for chosen in product(*choices):
            monomial = tuple((base, k) for base, k, _ in chosen if k)
            yield monomial, scale * math.prod(multiple for *_, multiple in chosen)


def _centre(low: float, high: float, degree: int) -> float:
    """A round number near the middle, or 0 if little would cancel."""
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    if not radius:
        return middle
    if degree * math.log1p(abs(middle) / radius) < math.log(_MOST_CANCELLATION):
        return 0.0
    return round(middle, 1 - math.floor(math.log10(radius)))


def _whole(steps: Base) -> _Product:
    """A fit from stored format 1 is of terms that were rounded, so they cannot be expanded."""
    return _Product(Fraction(1), Counter([steps]))


def _factored(given: Base) -> _Product:
    steps = tuple(step for step in given if step is not None)
    stack: list[tuple[int, Fraction, Counter[range]]] = []  # each operand's start, scale and bases
    for at, step in enumerate(steps):
        start, scale, bases = at, Fraction(1), Counter([range(at, at + 1)])
        if isinstance(step, float):
            scale, bases = Fraction(step), Counter()
        elif isinstance(step, Operator):
            _, other, others = stack.pop() if step.is_binary else (at, Fraction(-1), Counter())
            start, scale, bases = stack.pop()
            if step in (Operator.MULTIPLY, Operator.NEGATE):
                scale, bases = scale * other, bases + others
            elif step is Operator.DIVIDE and other and not others:
                scale /= other
            elif step is Operator.POWER and not others and other in _DEGREES and _is_short(scale):
                scale **= int(other)
                bases = Counter({span: n * int(other) for span, n in bases.items()})
            else:
                scale, bases = Fraction(1), Counter([range(start, at + 1)])
        stack.append((start, scale, bases))
    degrees: Counter[Base] = Counter()
    for span, n in stack[0][2].items():
        degrees[steps[span.start : span.stop]] += n
    return _Product(stack[0][1], degrees)


def _is_short(scale: Fraction) -> bool:
    """Nested powers of a fraction would outgrow any memory."""
    return (scale.numerator * scale.denominator).bit_length() < 2000
