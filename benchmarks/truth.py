"""The exact least squares solution of millions of rows, to count correct digits against.

Each column is cut into slices of whole numbers so small that BLAS multiplies and sums them with
no rounding at all (Ozaki's scheme). The products are put together, and solved, in 80 digits.
"""

import decimal
import itertools

import numpy as np

BITS, SLICES, CACHED_VALUES = 18, 5, 1 << 15
to_decimal = np.frompyfunc(decimal.Decimal, 1, 1)


def cross_products(X, y):
    sizes = [1, *np.maximum(X.max(axis=0), -X.min(axis=0)), np.abs(y).max()]
    units = np.ldexp(1.0, np.frexp(sizes)[1] - BITS)
    width = len(units)
    step = max(CACHED_VALUES // width, 2048)  # sums stay exact up to 2^16 rows
    sums = np.zeros((SLICES * width,) * 2, np.int64)
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        rest = np.vstack([np.ones(len(y[rows])), X[rows].T, y[rows]]) / units[:, None]
        slices = np.empty((SLICES, *rest.shape))
        for each in slices:
            rest -= np.rint(rest, out=each)
            rest *= 2**BITS
        stacked = slices.reshape(SLICES * width, -1)
        sums += (stacked @ stacked.T).astype(np.int64)
    blocks = sums.reshape(SLICES, width, SLICES, width).astype(object)
    pairs = itertools.product(range(SLICES), repeat=2)
    whole = sum(blocks[a, :, b] << BITS * (2 * SLICES - a - b) for a, b in pairs)
    total = to_decimal(whole) / 2 ** (BITS * 2 * SLICES)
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
