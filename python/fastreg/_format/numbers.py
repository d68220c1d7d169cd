"""Numbers as people read them, at any magnitude."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral

from fastreg._errors import DataError

DIGITS = 6
UNDEFINED = "n/a"
STAR_LEVELS = (0.05, 0.01, 0.001)
_SMALLEST_FIXED, _LARGEST_FIXED = 1e-4, 1e12
_FEWEST_DIGITS = 4
_USUAL_WIDTH, _MOST_WIDTH = 9, 12
# Below this a p-value is subnormal or zero, and only its logarithm has digits left.
_UNDERFLOW = 1e-305


def format_number(value: float, digits: int = DIGITS) -> str:
    """`digits` significant digits without trailing zeros; large values keep one decimal."""
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if math.isnan(value):
        return UNDEFINED
    if value == 0:
        return "0"
    if _SMALLEST_FIXED <= abs(value) < _LARGEST_FIXED:
        digits = max(digits, len(str(round(abs(value)))) + 1)
    return f"{value:.{digits}g}"


def format_column(values: Sequence[float], digits: Sequence[int] = ()) -> list[str]:
    """Floats with the same number of decimals, unless that would make the column wide.

    A small value may lose significant digits to line up, but keeps as many as its `digits` entry.
    """
    needed = [max(count, _FEWEST_DIGITS) for count in digits or [0] * len(values)]
    cells = [format_number(v, max(n, DIGITS)) for v, n in zip(values, needed, strict=True)]
    if not cells or any("e" in cell for cell in cells):
        return cells
    room = _USUAL_WIDTH - 1 - max(len(cell.partition(".")[0]) for cell in cells)
    decimals = max(_decimals(cell, n, room) for cell, n in zip(cells, needed, strict=True))
    aligned = [format_fixed(value, decimals) for value in values]
    return aligned if max(map(len, aligned)) <= max(_MOST_WIDTH, *map(len, cells)) else cells


def _decimals(cell: str, digits: int, room: int) -> int:
    """As many of the cell's decimals as there is room for, or as `digits` digits take."""
    decimals = len(cell.partition(".")[2])
    spare = len(cell.replace(".", "").lstrip("-0")) - digits
    return min(decimals, max(decimals - spare, room, 1))


def format_statistic(value: float) -> str:
    """A test statistic, such as t or F."""
    if abs(value) >= 1e6:
        return f"{value:.3g}"
    return format_fixed(value, 3 if abs(value) < 1e3 else 1)


def format_fixed(value: float, decimals: int = 3) -> str:
    """A fixed number of decimals, as for AIC, unless the value is huge or would round to 0."""
    if not abs(value) < _LARGEST_FIXED or 0 < abs(value) < 0.5 * 10.0**-decimals:
        return format_number(value, 3)
    return f"{value + 0.0:.{decimals}f}"  # adding 0 turns -0.0 into 0.0


def format_share(value: float) -> str:
    """A value such as r or R-squared, which prints as 1 only if it is 1."""
    gap = 1 - abs(value)
    if 0 < gap < 1e-3:
        return f"{value:.{min(1 - math.floor(math.log10(gap)), 16)}f}".rstrip("0")
    return format_fixed(value, 4)


def format_pvalue(pvalue: float, log10: float = math.nan) -> str:
    """A p-value, from its base-10 logarithm where it underflows."""
    if pvalue < _UNDERFLOW and math.isfinite(log10):
        exponent = math.floor(log10)
        mantissa, _, carry = f"{10 ** (log10 - exponent):.2e}".partition("e")
        return f"{mantissa}e{exponent + int(carry)}"
    if 0 < pvalue < 1e-3:
        return f"{pvalue:.2e}"
    return f"{pvalue:.4f}" if pvalue > 0 else format_number(pvalue)


def format_percent(share: float) -> str:
    return f"{100 * share:.12g}%"


def checked_digits(digits: int | None) -> int | None:
    if digits is not None and not (isinstance(digits, Integral) and 0 <= digits <= 17):
        raise DataError(f"digits is a number of decimals from 0 to 17, not {digits!r}.")
    return None if digits is None else int(digits)


def stars_of(pvalues: Iterable[float], levels: Sequence[float] = STAR_LEVELS) -> list[str]:
    return ["".join("*" for level in levels if p < level) for p in pvalues]


def star_legend(levels: Sequence[float] = STAR_LEVELS) -> str:
    return ", ".join(f"{'*' * n} p < {level:g}" for n, level in enumerate(levels, 1))
