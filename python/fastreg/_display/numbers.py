"""Numbers as people read them, at any magnitude."""

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral

DIGITS = 6
UNDEFINED = "n/a"
_SMALLEST_FIXED, _LARGEST_FIXED = 1e-4, 1e12
_WIDEST_ALIGNED = 10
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


def format_column(values: Sequence[float], digits: int | Sequence[int] = DIGITS) -> list[str]:
    """Floats with the same number of decimals, unless that would make the column wide."""
    each = [digits] * len(values) if isinstance(digits, int) else digits
    cells = [format_number(value, count) for value, count in zip(values, each, strict=True)]
    if any("e" in cell for cell in cells):
        return cells
    decimals = max((len(cell.partition(".")[2]) for cell in cells), default=0)
    aligned = [format_fixed(value, decimals) for value in values]
    return aligned if all(len(cell) <= _WIDEST_ALIGNED for cell in aligned) else cells


def format_fixed(value: float, decimals: int = 3) -> str:
    """A statistic whose natural unit is 1, such as t, F or AIC."""
    if not abs(value) < _LARGEST_FIXED or 0 < abs(value) < 10.0**-decimals:
        return format_number(value, 3)
    return f"{value + 0.0:.{decimals}f}"  # adding 0 turns -0.0 into 0.0


def format_share(value: float, decimals: int = 4) -> str:
    """A value such as r or R-squared, which prints as 1 only if it is 1."""
    if 0 < (gap := 1 - abs(value)) < 0.1:
        decimals = max(decimals, 1 - math.floor(math.log10(gap)))
        return f"{Decimal(str(value)):.{decimals}f}".rstrip("0").ljust(6 + (value < 0), "0")
    return format_fixed(value, decimals)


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


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
