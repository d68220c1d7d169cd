"""The faults of tests/core/test_known_faults.py, on the entry points other than `ols`."""

import math
import pickle

import numpy as np
import pytest
from jobs import JOBS, bits, sample
from pytest import approx

import fastreg as fr
from fastreg import _totals

X, Y = np.array([1.0, 2, 3, 4, 5]), np.array([2.0, 4, 5, 4, 5])
SIX, B, NAN = np.arange(1.0, 7), np.array([0, 1, 1, 0, 1, 0]), math.nan
BASE = {"params": [2.2, 0.6], "bse": [0.88**0.5, 0.08**0.5], "rsquared": 0.6, "df_resid": 3}

# The predictors, the response, options, and what must come of them.
CASES = {
    "timestamps": (X + 1.7e9, Y, {}, {"params": [-1019999997.8, 0.6], "rsquared": 0.6}),
    "huge units": (X * 1e15, Y, {}, {"params": [2.2, 6e-16]}),
    "small column": (np.c_[1e7 * SIX, B], 1 + SIX + 3 * B, {}, {"params": [1, 1e-7, 3]}),
    "overflow": (X * 1e160, Y * 1e160, {}, {"params": [2.2e160, 0.6], "rsquared": 0.6}),
    "underflow": (X * 1e-170, Y * 1e-170, {}, {"params": [2.2e-170, 0.6], "rsquared": 0.6}),
    "constant predictor": ([0.1] * 3, [1, 2, 4], {}, {"params": [7 / 3, NAN]}),
    "constant response": ([1, 2, 4], [0.1] * 3, {}, {"params": [0.1, 0], "rsquared": NAN}),
    "no residual df": ([1, 3], [5, 9], {}, {"params": [3, 2], "bse": [NAN, NAN]}),
    "exact fit": (
        np.c_[SIX, [3, 1, 4, 1, 5, 9]],
        1 + 2 * SIX,
        {},
        {"params": [1, 2, 0], "bse": [0, 0, 0], "pvalues": [NAN] * 3, "rsquared": 1},
    ),
    "given twice": (np.c_[X, X], Y, {}, {"params": [2.2, 0.6, NAN], "df_resid": 3}),
    "zero weights": (np.r_[X, 6, 7], np.r_[Y, 50, -50], {"weights": [1] * 5 + [0, 0]}, BASE),
    "weights": (X, Y, {"weights": [1, 1, 1, 1, 4]}, {"params": [16 / 7, 39 / 70]}),
    "one NaN": (SIX, np.r_[Y, NAN], {}, BASE),
    "mask": (SIX, np.ma.masked_equal(np.r_[Y, -999], -999), {}, BASE),
    "no intercept": (
        X,
        [10, 11, 10, 11, 10],
        {"intercept": False},
        {"params": [156 / 55], "rsquared": 156**2 / 55 / 542},
    ),
}


def accumulated(X, y, intercept=True, **options):
    return fr.Accumulator(intercept=intercept).update(X, y, **options).fit()


def all_kept(X, y, **options):
    return fr.stepwise(X, y, keep=[f"x{j + 1}" for j in range(X.shape[1])], **options).fit


def estimated(X, y, intercept=True, weights=None):
    return fr.sklearn.LinearRegression(fit_intercept=intercept).fit(X, y, weights).result_


WAYS = {
    "Accumulator": accumulated,
    "stepwise": all_kept,
    "sklearn": estimated,
    "ols_by": lambda X, y, **options: fr.ols_by(X, y, by=np.zeros(len(y)), **options),
    "rolling_ols": lambda X, y, **options: fr.rolling_ols(X, y, len(y), **options),
    "expanding": fr.rolling_ols,
    "ols_multi": lambda X, y, **options: fr.ols_multi(X, np.ma.column_stack([y, y]), **options),
}


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("way", WAYS)
def test_the_right_answer(way, case):
    X, y, options, expected = CASES[case]
    X = np.reshape(X, (len(y), -1))
    if way == "sklearn" and case in ("one NaN", "mask"):  # as in scikit-learn, none is dropped
        with pytest.raises(ValueError, match="NaN"):
            estimated(X, y)
        return
    result = WAYS[way](X, y, **options)
    for name, value in expected.items():
        found = getattr(result, name)[-1] if isinstance(result, fr.Fits) else getattr(result, name)
        assert found == approx(value, rel=1e-14, abs=0, nan_ok=True), name


@pytest.mark.parametrize(
    "case", ["timestamps", "overflow", "underflow", "zero weights", "one NaN", "mask"]
)
def test_correlation_and_subsets_are_as_on_the_plain_data(case):
    x, y, options, _ = CASES[case]
    found = fr.corr(x, y, **options)
    assert (found.r, found.df) == (approx(math.sqrt(0.6), rel=1e-15), 3)
    assert found.pvalue == approx(0.124027, abs=5e-7)
    assert fr.best_subsets(x, y, **options)["rsquared_adj"] == approx([7 / 15], rel=1e-14)


@pytest.mark.parametrize("order", [1, -1])
def test_chunks_with_different_levels(order):
    chunks = [{"g": list("aabb"), "y": [1, 3, 7, 9]}, {"g": list("bbcc"), "y": [7, 9, 3, 5]}][
        ::order
    ]
    assert fr.ols_by("y ~ g", chunks, by=np.zeros(8)).params[0] == approx([2, 6, 2])
    assert fr.rolling_ols("y ~ g", chunks).params[-1] == approx([2, 6, 2])
    assert fr.stepwise("y ~ g", chunks).fit.params == approx([2, 6, 2])


def test_counts_above_two_to_the_31():
    counts = {"freq_weights": np.full(5, 2**30)}
    for way in WAYS.keys() - {"sklearn"}:
        result = WAYS[way](X[:, None], Y, **counts)
        assert np.ravel(result.nobs)[-1] == 5 * 2**30
        assert np.ravel(result.params)[-1] == approx(0.6, rel=1e-15)


def test_a_tiny_p_value_of_a_correlation_is_not_printed_as_zero():
    i = np.arange(1000)
    assert "4.08e-486" in str(fr.corr(i, i + 100 * (-1) ** i))


@pytest.mark.parametrize("way", ["Accumulator", "stepwise", "sklearn", "ols_by", "ols_multi"])
def test_results_hold_no_rows(way):
    small, large = (WAYS[way](np.arange(n)[:, None], np.arange(n) % 7) for n in (10, 10_000))
    assert len(pickle.dumps(large)) < len(pickle.dumps(small)) + 100


@pytest.mark.parametrize("name", JOBS)
def test_small_work_starts_no_threads(monkeypatch, name):
    monkeypatch.setattr(_totals, "thread_count", lambda _: pytest.fail("it asked for threads"))
    assert len(JOBS[name](sample(30)))


@pytest.mark.parametrize("name", JOBS)
def test_threads_change_no_bit(name):
    data = sample(100_000, 3)
    assert bits(JOBS[name](data, threads=3)) == bits(JOBS[name](data, threads=1))
