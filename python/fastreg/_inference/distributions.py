"""Tail probabilities and critical values. SciPy is loaded when the first one is asked for."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastreg._errors import DataError

_SMALLEST_SURE_P = 1e-290


@cache
def special() -> Any:
    import scipy.special

    return scipy.special


def checked_alpha(alpha: float) -> float:
    if not (isinstance(alpha, numbers.Real) and 0 < alpha < 1):
        raise DataError(f"alpha must lie between 0 and 1, such as 0.05 for 95%, not {alpha!r}.")
    return float(alpha)


def t_pvalues(t: ArrayLike, df: ArrayLike) -> NDArray[np.float64]:
    """Two-sided."""
    tails: NDArray[np.float64] = special().stdtr(df, np.copysign(t, -1.0))
    return tails + tails


def f_pvalue(f: float, df1: float, df2: float) -> float:
    return float(special().fdtrc(df1, df2, f)) if df1 > 0 and df2 > 0 else math.nan


def f_columns(fvalues: Iterable[Any], df1: Iterable[Any], df2: Iterable[Any]) -> dict[str, Any]:
    """The last three columns of a table of F tests."""
    tests = [(float(f), float(a), float(b)) for f, a, b in zip(fvalues, df1, df2, strict=True)]
    return {
        "fvalue": [test[0] for test in tests],
        "pvalue": [f_pvalue(*test) for test in tests],
        "log10_pvalue": [log10_f_pvalue(*test) for test in tests],
    }


def t_critical(alpha: float, df: int) -> float:
    # SciPy's own stdtrit has only 9 digits in older versions.
    return math.sqrt(f_critical(alpha, 1, df))


def f_critical(alpha: float, df1: int, df2: int) -> float:
    alpha = checked_alpha(alpha)
    if df1 <= 0 or df2 <= 0:
        return math.nan
    # Each share from its own tail, so that neither a tiny alpha nor a huge df2 cancels.
    explained = special().betainccinv(df1 / 2, df2 / 2, alpha)
    left = special().betaincinv(df2 / 2, df1 / 2, alpha)
    return float(explained / left * df2 / df1) if left else math.inf


def log10_f_pvalue(f: float, df1: float, df2: float) -> float:
    """Finite where the p-value itself underflows. For a t value, pass its square and df1=1."""
    p = f_pvalue(f, df1, df2)
    if not p < _SMALLEST_SURE_P:
        return math.log10(p)
    return -math.inf if math.isinf(f) else float(_log10_far_tail(f, df1, df2))


def log10_t_pvalues(t: NDArray[np.float64], df: ArrayLike) -> NDArray[np.float64]:
    """Two-sided, and finite where the p-value itself underflows."""
    p = t_pvalues(t, df)
    far, logs = p < _SMALLEST_SURE_P, np.log10(np.maximum(p, _SMALLEST_SURE_P))
    if far.any():
        logs[far] = _log10_far_tail(t[far] ** 2, 1, np.broadcast_to(df, t.shape)[far])
    return logs


def _log10_far_tail(f: Any, df1: float, df2: Any) -> Any:
    """Of numbers or arrays."""
    a, b, odds = df2 / 2, df1 / 2, f * df1 / df2
    log_x, log_rest = -np.log1p(odds), -np.log1p(1 / odds)
    leading = a * log_x + b * log_rest - np.log(a) - special().betaln(a, b)
    return (leading + np.log(_beta_fraction(a, b, 1 / (1 + odds)))) / math.log(10)


def _beta_fraction(a: Any, b: float, x: Any) -> Any:
    """The incomplete beta function's continued fraction, which is short so far in the tail."""
    tail = 1.0
    for m in range(40, -1, -1):
        tail = 1 - (a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1)) / tail
        if m:
            tail = 1 + m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m)) / tail
    return 1 / tail
