"""The exact least squares solution of millions of rows, to count correct digits against.

Each column is cut into slices of whole numbers so small that BLAS multiplies and sums them with
no rounding at all (Ozaki's scheme). The products are put together, and solved, in 80 digits.
"""

import decimal
import itertools

import numpy as np

BITS, SLICES, ROWS = 18, 5, 1 << 16
to_decimal = np.frompyfunc(decimal.Decimal, 1, 1)


def cross_products(X, y):
    sizes = [1, *np.maximum(X.max(axis=0), -X.min(axis=0)), np.abs(y).max()]
    units = np.ldexp(1.0, np.frexp(sizes)[1] - BITS)
    pairs = list(itertools.combinations_with_replacement(range(SLICES), 2))
    sums = {pair: np.zeros((len(units), len(units)), np.int64) for pair in pairs}
    for start in range(0, len(y), ROWS):
        rows = slice(start, start + ROWS)
        rest, slices = np.column_stack([np.ones(len(y[rows])), X[rows], y[rows]]) / units, []
        for _ in range(SLICES):
            slices.append(np.rint(rest))
            rest = (rest - slices[-1]) * 2**BITS
        for a, b in pairs:
            sums[a, b] += (slices[a].T @ slices[b]).astype(np.int64)
    total = sum(
        to_decimal((each + each.T * (a != b)).astype(object)) / 2 ** (BITS * (a + b))
        for (a, b), each in sums.items()
    )
    return total * np.outer(to_decimal(units), to_decimal(units))


def solve(X, y):
    """The coefficients, and what each one's error is relative to: it or its standard error."""
    with decimal.localcontext(decimal.Context(prec=80)):
        a = cross_products(X, y)
        k = len(a) - 1
        for j in range(k):
            pivot, row, column = a[j, j], a[j].copy(), a[:, j].copy()
            a -= np.outer(column, row / pivot)
            a[j], a[:, j], a[j, j] = row / pivot, -column / pivot, 1 / pivot
        params = a[:k, k].astype(float)
        errors = np.sqrt(a.diagonal()[:k].astype(float) * float(a[k, k]) / (len(y) - k))
    return params, np.maximum(np.abs(params), errors)


def digits(params, truth):
    """Of the worst coefficient, from 0 to 16."""
    exact, scale = truth
    error = np.max(np.abs(np.asarray(params, float) - exact) / scale)
    return float(-np.log10(np.clip(np.nan_to_num(error, nan=1), 1e-16, 1))) + 0.0
