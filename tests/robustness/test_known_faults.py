"""Faults that users have reported against other regression software, on every entry point.

A new fault is a row of CASES, and a new entry point a row of ENTRY_POINTS.
"""

import io
import pickle
import warnings
from contextlib import redirect_stderr
from math import inf, log, log10, nan, pi
from unittest.mock import ANY, patch

import numpy as np
import pandas as pd
import pytest
from commands import command, written
from entry_points import ENTRY_POINTS, OLS, stored
from jobs import JOBS, bits, sample
from pytest import approx

import fastreg as fr
from fastreg.cli import main

pytestmark = pytest.mark.usefixtures("in_tmp_path")

X, Y = np.array([1.0, 2, 3, 4, 5]), np.array([2.0, 4, 5, 4, 5])
SIX, B, LONG = np.arange(1.0, 7), np.array([0, 1, 1, 0, 1, 0]), np.arange(1000)
LEVELS = [{"g": list("aabb"), "y": [1, 3, 7, 9]}, {"g": list("bbcc"), "y": [7, 9, 3, 5]}]
CATEGORIES = [pd.DataFrame(chunk).astype({"g": "category"}) for chunk in LEVELS]
LARGE = sample(100_000, 3)
EFFECTS = {"Intercept": 2, "g[T.b]": 6, "g[T.c]": 2}


def close(value, rel=1e-14):
    return approx(value, rel=rel, abs=0, nan_ok=True)


def rounded(value):
    return approx(value, abs=5e-7)


NAN = close(nan)


class Case:
    """Data, with the members that the result must have. It runs wherever one of them is given.

    `needs` names its special kinds of data, `warns` is in its one warning, `says` is in its
    summary, and `then` makes further checks of a whole fit.
    """

    def __init__(self, *chunks, formula=None, needs="", options=(), warns=None, **expected):
        self.formula = formula or "y ~ " + " + ".join(name for name in chunks[0] if name[0] == "x")
        self.chunks, self.options = chunks, dict(options)
        self.warns, self.expected = warns, expected
        self.needs = {*needs.split(), *self.options, *expected}

    def expected_of(self, entry):
        if not self.needs.isdisjoint(entry.lacks.split()):
            return {}
        given = entry.gives.split() if entry.gives else self.expected.keys() - {"r", "pvalue"}
        return {name: value for name, value in self.expected.items() if name in given}


def table(*columns, **others):
    return {f"x{j + 1}": x for j, x in enumerate(columns[:-1])} | {"y": columns[-1]} | others


def plain(data, shift=0, x_unit=1, y_unit=1, **changes):
    """A case that must come out as (X + shift) * x_unit and Y * y_unit do."""
    slope_unit, sd = y_unit / x_unit, 0.8**0.5 * y_unit
    expected = {
        "params": close([(2.2 - 0.6 * shift) * y_unit, 0.6 * slope_unit]),
        "bse": close([sd * (0.2 + (3 + shift) ** 2 / 10) ** 0.5, 0.08**0.5 * slope_unit]),
        "pvalues": [ANY, rounded(0.124027)],
        "rsquared": close(0.6),
        "rsquared_adj": close(7 / 15),
        "resid_sd": close(sd),
        "fvalue": close(4.5),
        "llf": close(-2.5 * (log(2 * pi * 0.48) + 1) - 5 * log(y_unit)),
        "r": close(0.6**0.5, 1e-15),
        "pvalue": close(0.124027, 5e-6),
    }
    return Case(data, nobs=5, df_resid=3, **expected | changes)


def refuses_an_unseen_level(fit):
    assert fit.predict({"g": ["b"]}) == approx([8])
    with pytest.raises(fr.DataError, match="level 'c'"):
        fit.predict({"g": ["b", "c"]})
    fit.save("model.fastreg")
    with redirect_stderr(io.StringIO()) as errors:
        assert main(["predict", "model.fastreg", written({"g": ["b", "c"]})]) == 2
    assert "level 'c'" in errors.getvalue()


def matches_a_new_row_by_name(fit):
    row = {"x2": [1], "x1": [5]}
    assert fit.predict(row) == approx([21])
    fit.save("model.fastreg")
    command("predict", "model.fastreg", written(row), "-o", "out.csv")
    assert pd.read_csv("out.csv")["mean"].tolist() == approx([21])


def weights_the_leverage(fit):
    leverage = fit.diagnose(written(WEIGHTED), weights="w").rows["leverage"]
    assert (leverage[-1], leverage.sum()) == approx((6 / 7, 2))


def centres_the_vif(fit):
    assert fit.importance()["vif"] == close([1, 1], 1e-15)


WEIGHTED, BY_W = table(X, Y, w=[1, 1, 1, 1, 4]), {"weights": "w"}
# fmt: off
CASES = {
    "timestamps": plain(table(X + 1.7e9, Y), shift=1.7e9),
    "huge units": plain(table(X * 1e15, Y), x_unit=1e15),
    **{f"squares of {unit}": plain(table(X * unit, Y * unit), 0, unit, unit, says="0.6")
       for unit in (1e160, 1e-170, 1e307, 1e-307)},
    "one NaN": plain(table(SIX, np.r_[Y, nan]), needs="missing", says="1 row dropped"),
    "masked y": plain(table(SIX, np.ma.masked_equal([*Y, -999], -999)), needs="missing mask"),
    "masked integers": plain(
        table(np.ma.masked_equal([1, 2, 3, 4, 5, -9], -9), np.r_[Y, -999]), needs="missing mask"),
    "zero weights": plain(
        table(np.r_[X, 6, 7], np.r_[Y, 50, -50], w=[1] * 5 + [0, 0]), options=BY_W, nobs_dropped=0),
    "weights": Case(WEIGHTED, options=BY_W, params=close([16 / 7, 39 / 70])),
    "counts above 2**31": Case(
        table(X, Y, w=np.full(5, 2**30)), options={"freq_weights": "w"},
        nobs=5 * 2**30, params=[ANY, close(0.6, 1e-15)]),
    "no intercept": Case(
        table(X, [10, 11, 10, 11, 10]), formula="y ~ x1 - 1", says="R-squared (uncentred)",
        params=close([156 / 55]), rsquared=close(156**2 / 55 / 542)),
    "small column beside a large one": Case(
        table(1e7 * SIX, B, 1 + SIX + 3 * B), warns="perfect fit", params=close([1, 1e-7, 3])),
    **{f"constant predictor of {3 * n} rows": Case(
        table([0.1] * 3 * n, [1.0, 2, 4] * n), warns="x1 (constant)", needs="repeats" * (n > 1),
        params=close([7 / 3, nan]), r=NAN, pvalue=NAN) for n in (1, 7, 100)},
    "constant response": Case(
        table([1, 2, 4], [0.1] * 3), needs="degenerate", warns="is constant", params=[0.1, 0],
        pvalues=[NAN] * 2, rsquared=NAN, rsquared_adj=NAN, fvalue=NAN, f_pvalue=NAN,
        r=NAN, pvalue=NAN),
    "no residual df": Case(
        table([1, 3], [5, 9]), needs="degenerate", warns="no residual degrees", params=[3, 2],
        bse=[NAN] * 2, pvalues=[NAN] * 2, rsquared_adj=NAN, resid_sd=NAN, fvalue=NAN,
        r=close(1, 1e-15), pvalue=NAN),
    "perfect fit": Case(
        table(SIX, [3, 1, 4, 1, 5, 9], 1 + 2 * SIX), warns="perfect fit", params=[1, 2, 0],
        bse=[0] * 3, tvalues=[NAN] * 3, pvalues=[NAN] * 3, rsquared=1, ss_residual=0, resid_sd=0,
        fvalue=inf, f_pvalue=0),
    "perfect correlation": Case(table(SIX, 1 + 2 * SIX), r=close(1, 1e-15), pvalue=0),
    "last bit": Case(
        table([0, 1, 2], 1 + 2.0**-52 * B[:3]), r=close(0.75**0.5, 1e-15),
        pvalue=close(1 / 3, 5e-6)),
    "column given twice": Case(
        table(X, X, Y), warns="x2", aliased=["x2"], params=close([2.2, 0.6, nan]), df_resid=3,
        bse=[ANY, close(0.08**0.5), ANY], pvalues=[ANY, rounded(0.124027), ANY],
        rsquared=close(0.6)),
    "tiny p-value": Case(
        table(LONG, LONG + 100 * (-1) ** LONG), needs="long", says="4.08e-486",
        tvalues=[ANY, approx(91.141, abs=5e-4)], pvalues=[close(0.96222387376, 1e-9), ANY],
        log10_pvalues=[close(log10(0.96222387376), 1e-9), approx(-485.39, abs=5e-3)]),
    "powers of integers": Case(
        table(X.astype(np.int32) * 10000, X**2), formula="y ~ I(x1**2)", needs="formula",
        warns="perfect fit", params=close([0, 1e-8], 1e-15)),
    **{f"chunks with different {kind}, order {order}": Case(
        *chunks[::order], formula="y ~ g", needs=f"formula {kind}",
        names=list(EFFECTS), params=approx([2, 6, 2]), coef=approx(EFFECTS))
       for kind, chunks in [("levels", LEVELS), ("categories", CATEGORIES)] for order in (1, -1)},
    "unseen level": Case(LEVELS[0], formula="y ~ g", needs="formula", then=refuses_an_unseen_level),
    "one new row": Case(
        table([1, 2, 3, 4], [1, 0, 0, 2], [13, 5, 7, 29]), needs="names", warns="perfect fit",
        then=matches_a_new_row_by_name),
    "leverage": Case(WEIGHTED, options=BY_W, needs="names", then=weights_the_leverage),
    "VIF": Case(
        table([101, 102, 101, 102], [201, 201, 202, 202], [1, 3, 2, 7]), then=centres_the_vif),
    "dropped rows leave their clusters": Case(
        table(range(1, 6), Y, c=[1, 1, 2, 2, 3]), table([6, 7], [nan, 9], c=[3, 3]),
        options={"cov_type": "cluster", "cluster": "c"},
        params=[ANY, rounded(0.971429)], bse=[ANY, rounded(0.114848)]),
}
# fmt: on


def member(result, name):
    value = getattr(result, name)
    value = value[-1] if isinstance(result, fr.Fits) and name != "names" else value
    return value.tolist() if isinstance(value, np.ndarray) else value


def check(case, way):
    entry = ENTRY_POINTS[way]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fr.FitWarning)
        if "sklearn" in way and "missing" in case.needs:  # as in scikit-learn, none is dropped
            with pytest.raises(ValueError, match="NaN"):
                entry.run(case.formula, *case.chunks, **case.options)
            return
        result = entry.run(case.formula, *case.chunks, **case.options)
        if way in OLS:
            assert len(caught) == bool(case.warns)
        if way in OLS and case.warns:
            assert case.warns in str(caught[0].message)
            assert str(caught[0].message) in result.notes
            assert caught[0].filename != fr.__file__
            assert "nan" not in str(result.summary()).lower()
        if way == "corr" and case.expected["r"] is NAN:
            assert "constant column" in str(caught[0].message)
    for name, value in case.expected_of(entry).items():
        if name == "then":
            value(result)
        elif name == "says":
            assert value in str(result.summary())
        else:
            assert member(result, name) == value, name


@pytest.mark.parametrize("case", CASES.values(), ids=list(CASES))
def test_the_right_answer_on_every_entry_point(case):
    ways = [way for way, entry in ENTRY_POINTS.items() if case.expected_of(entry)]
    assert ways
    for way in ways:
        print(way)  # a failure's output ends with its entry point
        check(case, way)


@pytest.mark.parametrize("form", ["memory", "csv", "parquet"])
class TestSelectionWindowsAndGroups:
    def test_candidates_are_compared_on_the_same_rows(self, form):
        columns = table(range(1, 9), [1, nan, 0, 0, 1, 1, 0, 1], [2, 4, 5, 4, 5, 7, 8, 9])
        data = stored(form, columns)
        command("stepwise", "y ~ .", written(columns), "--save", "model.fastreg")
        fits = [fr.stepwise("y ~ .", data).fit, fr.stepwise(fr.accumulate("y ~ .", data)).fit]
        for fit in (*fits, fr.load("model.fastreg")):
            assert (fit.nobs, fit.params[1:]) == (7, rounded([0.967213]))
        assert fr.best_subsets("y ~ .", data)["ss_residual"][0] == approx(fits[0].ss_residual)

    def test_an_outlier_leaves_the_window(self, form):
        x, y = [1, 2, 1e10, 3, 1, 4, 2, 5, 3, 6, 4, 7], [2, 1, 1e10, 5, 2, 7, 5, 9, 8, 11, 9, 16]
        data = stored(form, table(x[:5], y[:5]), table(x[5:], y[5:]))
        slopes = fr.rolling_ols("y ~ x1", data, window=4).params[-6:, 1]
        assert slopes == close([1.5, 1.6, 1.1, 1.3, 0.9, 1.8], 1e-15)

    def test_a_degenerate_group_stops_nothing(self, form):
        data = stored(form, table([2] * 3, [1, 2, 3], g=["b"] * 3), table(X, Y, g=["a"] * 5))
        fits = fr.ols_by("y ~ x1", data, by="g")
        assert fits.params[:, 1] == close([0.6, nan])
        assert fits.status.tolist() == ["ok", "redundant columns"]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_tiny_partitions_and_huge_counts(size):
    acc = sum(fr.Accumulator().update(X[i : i + size], Y[i : i + size]) for i in range(0, 5, size))
    for name, value in plain(table(X, Y)).expected_of(OLS["merged"]).items():
        assert member(acc.fit(), name) == value, name
    for _ in range(30):
        acc.merge(acc)
    assert (acc.fit().nobs, acc.fit().params[1]) == (5 * 2**30, close(0.6, 1e-15))
    assert acc.corr_matrix().r[0, 1] == close(0.6**0.5, 1e-15)


def test_a_tiny_p_value_of_a_correlation_is_not_printed_as_zero():
    assert "4.08e-486" in str(fr.corr(LONG, LONG + 100 * (-1) ** LONG))


@pytest.mark.parametrize(
    "way", ["dict", "Accumulator", "stepwise", "sklearn", "ols_by", "ols_multi"]
)
def test_results_hold_no_rows(way):
    fits = [ENTRY_POINTS[way].run("y ~ x1", table(i, i % 7)) for i in map(np.arange, (10, 10_000))]
    small, large = (len(pickle.dumps(fit)) for fit in fits)
    assert large == small if way == "dict" else large < small + 100
    if isinstance(fits[0], fr.Fit):
        with pytest.raises(AttributeError, match="diagnose"):
            _ = fits[0].resid


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(fr.FitWarning) as caught:
        fr.Accumulator().update([1, 3], [5, 9]).fit()
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", JOBS)
def test_small_work_starts_no_threads(name):
    def times_cpus_are_counted(**options):
        with patch("os.sched_getaffinity", return_value={0, 1}, create=True) as count_cpus:
            assert len(JOBS[name](data, **options))
        return count_cpus.call_count

    # Numbering labels always counts them. Categories come numbered, except as clusters or keys.
    data = sample(30)
    data["g"] = data["g"] if name == "corr_matrix" else pd.Categorical(data["g"])
    for_labels = times_cpus_are_counted(threads=1) if name in ("cluster", "ols_by") else 0
    assert times_cpus_are_counted() == for_labels


@pytest.mark.parametrize("name", JOBS)
def test_threads_change_no_bit(name):
    assert bits(JOBS[name](LARGE, threads=3)) == bits(JOBS[name](LARGE, threads=1))
