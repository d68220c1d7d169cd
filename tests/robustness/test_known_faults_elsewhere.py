"""The faults of tests/core/test_known_faults.py, on the entry points other than `ols`."""

import math
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from commands import command, written
from jobs import JOBS, bits, sample
from pytest import approx

import fastreg as fr
from fastreg import _totals

pytestmark = [
    pytest.mark.filterwarnings("ignore::fastreg.FitWarning"),
    pytest.mark.usefixtures("in_tmp_path"),
]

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


def from_command(X, y, intercept=True, weights=None):
    columns = {f"x{j + 1}": x for j, x in enumerate(X.T)}
    formula = f"y ~ {' + '.join(columns)}{'' if intercept else ' - 1'}"
    options = [] if weights is None else ["--weights", "w"]
    printed = command("fit", formula, written(columns | {"y": y, "w": weights}), "--json", *options)
    return SimpleNamespace(**{name: np.array(printed[name], float) for name in MEMBERS})


MEMBERS = "params", "bse", "pvalues", "log10_pvalues", "rsquared", "df_resid"
WAYS = {
    "Accumulator": accumulated,
    "stepwise": all_kept,
    "sklearn": estimated,
    "ols_by": lambda X, y, **options: fr.ols_by(X, y, by=np.zeros(len(y)), **options),
    "rolling_ols": lambda X, y, **options: fr.rolling_ols(X, y, len(y), **options),
    "expanding": fr.rolling_ols,
    "ols_multi": lambda X, y, **options: fr.ols_multi(X, np.ma.column_stack([y, y]), **options),
    "command": from_command,
}


def member(result, name):
    return getattr(result, name)[-1] if isinstance(result, fr.Fits) else getattr(result, name)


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
        assert member(result, name) == approx(value, rel=1e-14, abs=0, nan_ok=True), name


@pytest.mark.parametrize("way", WAYS)
def test_a_tiny_p_value_has_a_logarithm(way):
    i = np.arange(1000)
    result = WAYS[way](i[:, None], i + 100 * (-1) ** i)
    assert member(result, "log10_pvalues")[1] == approx(-485.39, abs=5e-3)
    assert 10 ** member(result, "log10_pvalues")[0] == approx(member(result, "pvalues")[0])


def matrix_entry(x, y, **options):
    return fr.corr_matrix({"x": x, "y": y}, **options).pair(0, 1)


def row_by_row(x, y, weights=None):
    rows = (slice(i, i + 1) for i in range(len(y)))
    parts = (fr.Accumulator().update(x[row], y[row], weights and weights[row]) for row in rows)
    return sum(parts).corr_matrix().pair(0, 1)


def corr_command(x, y, weights=None):
    table, options = {"x": x, "y": y}, []
    if weights:
        table["w"], options = weights, ["--weights", "w"]
    printed = command("corr", written(table), "--json", *options)
    r, pvalues = (np.array(printed[name], float)[0, 1] for name in ("r", "pvalues"))
    return SimpleNamespace(r=r, pvalue=pvalues)


AS_BASE = ["timestamps", "huge units", "overflow", "underflow", "zero weights", "one NaN", "mask"]
CORRELATIONS = {name: (*CASES[name][:3], 0.6**0.5, 0.124027) for name in AS_BASE} | {
    "last bit": ([0, 1, 2], 1 + 2.0**-52 * np.array([0, 1, 1]), {}, 0.75**0.5, 1 / 3),
    "constant predictor": ([0.1] * 3, [1, 2, 4], {}, NAN, NAN),
    "constant response": ([1, 2, 4], [0.1] * 3, {}, NAN, NAN),
    "no residual df": ([1, 3], [5, 9], {}, 1, NAN),
    "exact fit": (SIX, 1 + 2 * SIX, {}, 1, 0),
}


@pytest.mark.parametrize("case", CORRELATIONS)
@pytest.mark.parametrize("way", [fr.corr, matrix_entry, row_by_row, corr_command])
def test_the_right_correlation(way, case):
    x, y, options, r, p = CORRELATIONS[case]
    found = way(x, y, **options)
    assert found.r == approx(r, rel=1e-15, nan_ok=True)
    assert found.pvalue == approx(p, rel=5e-6, abs=0, nan_ok=True)


@pytest.mark.parametrize("case", AS_BASE)
def test_best_subsets_are_as_on_the_plain_data(case):
    x, y, options, _ = CASES[case]
    assert fr.best_subsets(x, y, **options)["rsquared_adj"] == approx([7 / 15], rel=1e-14)


def test_counts_above_two_to_the_31():
    counts = {"freq_weights": np.full(5, 2**30)}
    for way in WAYS.keys() - {"sklearn", "command"}:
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
