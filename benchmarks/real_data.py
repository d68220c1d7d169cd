"""Data and models as users have them, each beside the simpler work that it should cost like."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import linear_model

import fastreg as fr
import limits
import peers
from fastreg.sklearn import LinearRegression
from workloads import columns, indicators, regression, shrunk


class Case(NamedTuple):
    calls: dict[tuple[str, str], Callable]
    """By (who, way). Those of fastreg and of a peer give the same numbers."""
    repeats: int = 1


def case(ours, baseline, peer, limit=(), repeats=1):
    """`baseline` is (its description, call), and `peer` is (its name, call)."""
    calls = {("fastreg", ""): ours}
    calls |= {("baseline", baseline[0]): baseline[1]} if baseline else {}
    calls |= {(peer[0], ""): peer[1]} if peer else {}
    often = {key: partial(_repeat, call, repeats) for key, call in calls.items()}
    return Case(often | dict(limit), repeats)


def _repeat(call, repeats):
    for _ in range(repeats):
        result = call()
    return result


@lru_cache(maxsize=1)
def _independent():
    return regression(1_000_000, 50)


def wide(kind):
    plain, (X, y) = _independent(), regression(1_000_000, 50, kind)
    peer = peers.NORMAL_EQUATIONS, peers.numpy_one_product(X, y, "F")
    baseline = "independent columns", peers.fastreg(*plain)
    return case(peers.fastreg(X, y), baseline, peer, limits.of_fit(X, y))


def small_factor():
    X, y = _independent()
    codes = np.random.default_rng(1).integers(0, 3, len(y))
    frame = pd.DataFrame(columns(X, y))
    ours = peers.fastreg("y ~ .", frame.assign(g=pd.Categorical(codes)))
    peer = peers.NORMAL_EQUATIONS, peers.numpy_one_product(np.c_[X, indicators(codes)], y, "F")
    return case(ours, ("no factor", peers.fastreg("y ~ .", frame)), peer, limits.of_fit(X, y))


@lru_cache(maxsize=1)
def _positive():
    rng, rows = np.random.default_rng(0), shrunk(8_000_000)
    vectors = {name: 1 + rng.random(rows) for name in "abcdefghijy"}
    codes = rng.integers(0, 12, rows)
    return vectors, codes, pd.DataFrame(vectors | {"k": pd.Categorical(codes)}, copy=False)


def terms(formula, inputs, form):
    """`form` makes the formula's columns of the `inputs`, with the response last."""
    vectors, _, frame = _positive()
    used = [vectors[name] for name in inputs]
    width = len(form(*(each[:1] for each in used))) - 1
    plain = "y ~ " + " + ".join(list(vectors)[:width])
    baseline = f"{width} plain columns", peers.fastreg(plain, frame)
    peer = peers.NORMAL_EQUATIONS, partial(peers.numpy_in_blocks, form, used)
    return case(peers.fastreg(formula, frame), baseline, peer, limits.of_columns(used, width))


def slopes_by_level():
    vectors, codes, frame = _positive()
    used = [vectors[name] for name in "abcdey"]
    table = peers.with_ones(*used, order="C")

    def level_by_level():
        parts = (table.compress(codes == level, axis=0) for level in range(12))
        base, *others = (peers.solved(part.T @ part) for part in parts)
        changes = np.array(others) - base
        return np.r_[base, changes.T.ravel()]

    baseline = "the numbers alone", peers.fastreg("y ~ a + b + c + d + e", frame)
    ours = peers.fastreg("y ~ (a + b + c + d + e) * k", frame)
    peer = peers.NORMAL_EQUATIONS, level_by_level
    return case(ours, baseline, peer, limits.of_columns(used, 5))


def long_prediction():
    vectors = _positive()[0]
    X = np.array([vectors[name] for name in "abcde"]).T
    fit = fr.ols(X, vectors["y"])
    peer = "NumPy", lambda: X @ fit.params[1:] + fit.params[0]
    return case(lambda: fit.predict(X), None, peer, {("limit", "read"): partial(limits.read, X)})


def one_prediction():
    X, y = regression(2000, 200)
    fit, theirs, row = fr.ols(X, y), linear_model.LinearRegression().fit(X, y), X[:1].copy()
    slopes, intercept = fit.params[1:], fit.params[0]
    baseline = "scikit-learn's", lambda: theirs.predict(row)
    peer = "NumPy", lambda: row @ slopes + intercept
    return case(lambda: fit.predict(row), baseline, peer, repeats=500)


def short_update():
    X, y = (each[:32].copy() for each in regression(2000, 200))
    frame, named, bare = pd.DataFrame(columns(X, y)), fr.Accumulator("y ~ ."), fr.Accumulator()
    sums = np.zeros((202, 202))

    def by_hand():
        table = peers.with_ones(frame.to_numpy())
        np.add(sums, table.T @ table, out=sums)
        return len(table)

    def ours():
        before = named.nobs
        return named.update(frame).nobs - before

    return case(ours, ("arrays", lambda: bare.update(X, y)), ("NumPy", by_hand), repeats=100)


def _two_factors():
    rng, rows = np.random.default_rng(0), max(shrunk(100_000), 20_000)
    frame = pd.DataFrame({"g": rng.integers(0, 1000, rows), "h": rng.integers(1000, 1300, rows)})
    return frame.assign(y=rng.standard_normal(rows))


def one_hot():
    frame = _two_factors()
    places, y = frame[["g", "h"]].to_numpy().ravel(), frame["y"].to_numpy()
    X = sparse.csr_array((np.ones(len(places)), places, np.arange(0, len(places) + 1, 2)))
    return case(
        lambda: LinearRegression().fit(X, y).coef_,
        ("the formula", peers.fastreg("y ~ C(g) + C(h)", frame)),
        ("scikit-learn", lambda: linear_model.LinearRegression().fit(X, y).coef_),
    )


def batches():
    frame = _two_factors()
    parts = [frame[start : start + 500] for start in range(0, len(frame), 500)]
    ours, whole = (peers.fastreg("y ~ C(g) + C(h)", data) for data in (parts, frame))
    return case(ours, ("one frame", whole), None)


def more_features_than_rows():
    X, y = regression(50, 4000)
    peer = "scikit-learn", lambda: linear_model.LinearRegression().fit(X, y).coef_
    return case(lambda: LinearRegression().fit(X, y).coef_, None, peer)


def _pairs(*columns):
    *numbers, y = columns
    return [*numbers, *(left * right for left, right in combinations(numbers, 2)), y]


_FORMULAS = {
    "y ~ a + I(a^2) + b + c + d": ("abcdy", lambda a, *rest: [a, a * a, *rest]),
    "y ~ (a + b + c + d)^2": ("abcdy", _pairs),
    "y ~ poly(a, 3, raw=TRUE)": ("ay", lambda a, y: [a, a * a, a * a * a, y]),
    "log(y) ~ log(a) + b + c + d + e": (
        "abcdey",
        lambda a, *rest: [np.log(a), *rest[:-1], np.log(rest[-1])],
    ),
}
FITS = {
    "1M × 50, sorted one-hot columns": partial(wide, "sorted one-hot"),
    "1M × 50, three common factors": partial(wide, "common factors"),
    "1M × 50, lags of one series": partial(wide, "lags"),
    "1M × 50, random walks": partial(wide, "random walks"),
    "1M × 50 and a factor of 3 levels": small_factor,
    **{f"8M rows, `{text}`": partial(terms, text, *how) for text, how in _FORMULAS.items()},
    "8M rows, 5 numbers × a factor of 12 levels": slopes_by_level,
}
OTHER_CALLS = {
    "`predict`, 8M × 5": long_prediction,
    "`predict`, one row of 200": one_prediction,
    "`update`, 32 rows of a 200-column frame": short_update,
    "100k rows with 1,300 levels, in 200 batches": batches,
    "The estimator, sparse one-hot 100k × 1,300": one_hot,
    "The estimator, 50 × 4,000": more_features_than_rows,
}
