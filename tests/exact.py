"""Least squares in exact arithmetic, on the very float64 values that fastreg gets."""

import math
from typing import NamedTuple

import mpmath
import numpy as np


class Exact(NamedTuple):
    params: np.ndarray
    bse: np.ndarray
    ss_residual: float
    resid_sd: float


def sliced(column, bits):
    """Pairs of whole numbers of so many bits and a power of two, which add up to the column."""
    column = np.asarray(column)
    if column.dtype.kind in "iu" and column.itemsize == 8:  # too long for a float
        parts = [column >> 32 << 32, column & 0xFFFFFFFF]
    else:
        parts = [column]
    for part in parts:
        rest = part.astype(np.promote_types(part.dtype, float))
        assert np.isfinite(rest).all()
        while largest := np.abs(rest).max():
            power = int(np.frexp(largest)[1]) - bits
            whole = np.trunc(np.ldexp(rest, -power))
            rest -= np.ldexp(whole, power)
            yield whole.astype(float), power


def cross_products(columns, weights):
    """Whole numbers, and the power of two that they share.

    The slices are so short that floats hold every product and every sum (Ozaki's scheme).
    """
    room = 53 - len(weights).bit_length()
    weight_bits = 1 if (weights == 1).all() else room // 3
    bits = (room - weight_bits) // 2
    slices = [(j, *each) for j, column in enumerate(columns) for each in sliced(column, bits)]
    owners, wholes, powers = map(np.array, zip(*slices, strict=True))
    least, weighings = int(powers.min()), list(sliced(weights, weight_bits))
    least_weight = min(power for _, power in weighings)
    products = sum(
        ((wholes * weight) @ wholes.T).astype(np.int64).astype(object) << power - least_weight
        for weight, power in weighings
    )
    sizes = 1 << (powers - least).astype(object)
    sums = np.zeros((len(columns), len(columns)), object)
    np.add.at(sums, np.ix_(owners, owners), products * np.outer(sizes, sizes))
    return sums, 2 * least + least_weight


def solve(X, y, weights=None, intercept=True):
    """The sums are exact rationals; the elimination carries 200 digits."""
    X = np.asarray(X)
    n = len(y)
    columns = [np.ones(n, int)] * intercept + list(X.reshape(n, -1).T) + [y]
    weights = np.ones(n, int) if weights is None else np.asarray(weights)
    k = len(columns) - 1
    with mpmath.workdps(200):
        sums, power = cross_products(columns, weights)
        a = np.array([[mpmath.ldexp(value, power) for value in row] for row in sums])
        total = a[k, k]
        for j in range(k):  # Gauss-Jordan sweeps leave the inverse, the solution and the RSS
            pivot, row, column = a[j, j], a[j].copy(), a[:, j].copy()
            a -= np.outer(column, row / pivot)
            a[j], a[:, j], a[j, j] = row / pivot, -column / pivot, 1 / pivot
        rss = a[k, k] if a[k, k] > total * mpmath.mpf(10) ** -120 else mpmath.mpf(0)
        df = np.count_nonzero(weights) - k
        variance = rss / df if df else mpmath.nan
        return Exact(
            np.array([float(v) for v in a[:k, k]]),
            np.array([float(mpmath.sqrt(variance * a[j, j])) for j in range(k)]),
            float(rss),
            float(mpmath.sqrt(variance)),
        )


def digits(found, truth, scale=None):
    """Correct digits of the worst entry, at most 16. Where the truth is 0 the error is absolute."""
    scale = np.abs(truth if scale is None else scale)
    error = np.max(np.abs(np.subtract(found, truth)) / np.where(scale > 0, scale, 1))
    return 0.0 if math.isnan(error) else -math.log10(max(error, 1e-16))


def coefficient_digits(params, truth):
    """Relative to the larger of each coefficient and its standard error."""
    return digits(params, truth.params, np.fmax(np.abs(truth.params), truth.bse))
