"""One fit: fastreg, the peers and the machine's limits, on the same data."""

from functools import cache, partial
from timeit import repeat, timeit

import numpy as np
import pytest

import fastreg as fr
import limits
import peers
import truth
from workloads import regression

WORKS = {
    "20M × 1": (20_000_000, 1, "normal"),
    "10M × 10": (10_000_000, 10, "normal"),
    "10M × 10, one timestamp": (10_000_000, 10, "timestamps"),
    "2M × 50": (2_000_000, 50, "normal"),
    "2M × 50, two columns 1e-6 apart": (2_000_000, 50, "collinear"),
    "500k × 200": (500_000, 200, "normal"),
}
FASTREG = {
    ("fastreg", "column-major"): peers.fastreg,
    ("fastreg", "row-major"): lambda X, y: peers.fastreg(np.ascontiguousarray(X), y),
}
LIMITS = {
    ("limit", "FMA"): lambda X, y: lambda: limits.multiply_and_add(products(*X.shape)),
}
ENTRIES = FASTREG | LIMITS | peers.ANY_WIDTH | peers.ONE_PREDICTOR
RACES = [
    pytest.param(work, *entry, id=f"{rows}x{width}-{kind}-{'-'.join(entry)}")
    for work, (rows, width, kind) in WORKS.items()
    for entry in ENTRIES
    if width == 1 or entry not in peers.ONE_PREDICTOR
]


def products(rows, predictors):
    """The multiply-adds in the triangle of cross-products of [1, X, y]."""
    return rows * (predictors + 2) * (predictors + 3) // 2


@cache
def exact(work):
    return truth.solve(*regression(*WORKS[work]))


@pytest.mark.parametrize(("work", "who", "way"), RACES)
def test_fit(measure, work, who, way):
    X, y = regression(*WORKS[work])
    if who == "scikit-learn-intelex":
        pytest.importorskip("sklearnex")
    call = ENTRIES[who, way](X, y)

    def attempt():
        try:
            return call()
        except BaseException as error:  # Rust's panics are no Exception
            if who in ("fastreg", "limit") or isinstance(error, KeyboardInterrupt):
                raise
            pytest.skip(f"{who} gives no answer: {type(error).__name__}")

    how = {"way": way, "rows": len(y), "size": X.nbytes + y.nbytes}
    read = partial(limits.read, X, y) if who == "fastreg" else None
    params = measure(work, who, attempt, baseline=read, **how)
    if who != "limit":
        measure.note(digits=truth.digits(params, exact(work)))
    if who == "fastreg":
        assert truth.digits(params, exact(work)) >= 12


@pytest.mark.parametrize("work", WORKS)
def test_duel(measure, work):
    """More timings of fastreg and of NumPy's fastest way, in turn, so both meet the same load."""
    X, y = regression(*WORKS[work])
    ways = (make(X, y) for (who, _), make in ENTRIES.items() if who == peers.NORMAL_EQUATIONS)
    rival = min(ways, key=lambda call: min(repeat(call, number=1, repeat=3)))
    calls = {way: make(X, y) for (_, way), make in FASTREG.items()}
    times = {way: [] for way in calls}

    def both():
        for way, call in calls.items():
            times[way].append(timeit(call, number=1))

    measure(f"duel: {work}", "fastreg", both, seconds=8, baseline=rival, pause=0.15)
    measure.note(**{way: min(each) for way, each in times.items()})


@pytest.mark.parametrize("ones", ["adding its ones", "ones given"])
@pytest.mark.parametrize("results", ["standard errors", "p-values too"])
def test_small_fit(measure, results, ones):
    X, y = regression(100, 3)
    calls = {
        "standard errors": lambda: ((fit := fr.ols(X, y)).bse, fit.params)[1],
        "p-values too": peers.fastreg(X, y),
        "adding its ones": lambda: np.linalg.lstsq(np.column_stack([np.ones(100), X]), y, None)[0],
        "ones given": peers.lstsq(X, y),
    }
    for way in results, ones:
        assert truth.digits(calls[way](), truth.solve(X, y)) >= 12
    ours, theirs = (partial(timeit, calls[way], number=1000) for way in (results, ones))
    measure("1,000 fits of 100 × 3", "fastreg", ours, way=f"{results}; {ones}", baseline=theirs)
