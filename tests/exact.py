"""Least squares in exact arithmetic, on the very float64 values that fastreg gets."""

import math
import operator
from fractions import Fraction
from typing import NamedTuple

import mpmath
import numpy as np


class Exact(NamedTuple):
    params: np.ndarray
    bse: np.ndarray
    ss_residual: float
    resid_sd: float


def as_integers(column):
    """Whole numbers, and the one denominator that they share."""
    ratios = [value.as_integer_ratio() for value in np.asarray(column).tolist()]
    denominator = max(bottom for _, bottom in ratios)
    return [top * (denominator // bottom) for top, bottom in ratios], denominator


def cross_products(columns, weights):
    whole = [as_integers(column) for column in columns]
    w, w_scale = as_integers(weights)
    sums = [[None] * len(columns) for _ in columns]
    for i, (left, left_scale) in enumerate(whole):
        weighted = list(map(operator.mul, left, w))
        for j, (right, right_scale) in enumerate(whole[: i + 1]):
            total = sum(map(operator.mul, weighted, right))
            sums[i][j] = sums[j][i] = Fraction(total, left_scale * right_scale * w_scale)
    return sums


def solve(X, y, weights=None, intercept=True):
    """The sums are exact rationals; the elimination carries 200 digits."""
    X = np.asarray(X)
    n = len(y)
    columns = [np.ones(n, int)] * intercept + list(X.reshape(n, -1).T) + [y]
    weights = np.ones(n, int) if weights is None else np.asarray(weights)
    k = len(columns) - 1
    with mpmath.workdps(200):
        sums = cross_products(columns, weights)
        a = np.array([[mpmath.mpf(v.numerator) / v.denominator for v in row] for row in sums])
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
