"""Awkward input to the passes after a fit: each gets the right answer or a clear refusal."""

import pickle
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from fastreg import _core
from fastreg._design.matrix import Cells, Matrix
from fastreg._sources.batch import Numbers, Source
from fastreg._sources.frames import TableSource

X, Y = [1, 2, 3, 4, 5], [2, 4, 5, 4, 5]
BASE = {"x": X, "y": Y}


def degenerate(*args, **options):
    with pytest.warns(fr.FitWarning):
        return fr.ols(*args, **options)


@pytest.mark.parametrize(
    "row",
    [
        {"b": 1, "a": 5},
        pd.DataFrame({"b": [1], "other": ["x"], "a": [5]}),
        pl.DataFrame({"b": [1], "a": [5]}).lazy(),
        pd.Series({"b": 1, "a": 5}),
        [{"b": [1], "a": [5]}],
        [5, 1],
        np.array([[5, 1]]),
    ],
    ids=lambda row: type(row).__name__,
)
def test_columns_match_by_name_and_one_row_keeps_its_intercept(row):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": [1, 0, 0, 2]})
    assert degenerate(frame, 1 + 2 * frame.a + 10 * frame.b).predict(row).tolist() == [21]


def test_the_shapes_of_one_predictor():
    fit = fr.ols(X, Y)
    for new in ([6, 7], [[6], [7]], pd.Series([6, 7], ["p", "q"]), pd.DataFrame({"k": [6, 7]})):
        assert_allclose(fit.predict(new), [5.8, 6.4])
    assert_allclose(fit.predict(6), [5.8])
    assert_allclose(fit.predict([None, 6]), [np.nan, 5.8])
    assert len(fit.predict([])) == len(fit.predict_interval([])) == 0
    assert fr.ols("y ~ 1", BASE).predict({"x": [1, 2]}).tolist() == [4, 4]


def test_levels_that_the_fit_never_saw():
    fit = fr.ols("y ~ g + x", {"g": list("aabb"), "x": [0, 1, 1, 0], "y": [1, 3, 7, 9]})
    with pytest.raises(fr.DataError, match=r"'g' has the level 'c'.*row 1"):
        fit.predict({"g": ["b", "c"], "x": 0})
    new = pd.DataFrame({"g": pd.Categorical(["b", "c", None], list("zcb")), "x": [0, None, 0]})
    assert_allclose(fit.predict(new), [8, np.nan, np.nan])


def test_rows_that_a_rank_deficient_fit_cannot_determine():
    fit = degenerate(np.column_stack([X, np.multiply(X, 0.1), [7] * 5, [0] * 5]), Y)
    new = [[6, 0.6, 7, 0], [1e6, 1e5, 7, 0], [6, 0.61, 7, 0], [6, 0.6, 8, 0], [6, 0.6, 7, 1e-9]]
    with pytest.warns(fr.FitWarning, match="3 rows"):
        assert_allclose(fit.predict(new), [5.8, 600002.2, np.nan, np.nan, np.nan])
    cells = degenerate("y ~ g * h", {"g": list("aaaab"), "h": list("uuvvu"), "y": Y})
    assert_allclose(cells.predict({"g": "b", "h": "u"}), [5])
    with pytest.raises(fr.DataError, match="never saw g = 'b' and h = 'v' together"):
        cells.predict({"g": "b", "h": "v"})


def test_extrapolation_is_judged_by_the_predictors():
    data = {"a": [-2, -1, 1, 2, 3, 1], "b": [3, 1, 2, 0, 0, 1], "y": [1, 3, 2, 5, 4, 7]}
    fit = fr.ols("y ~ a * b + I(a^2)", data)
    table = fit.predict_interval({"a": [0, 3, 3.001, 0, None], "b": [0, 3, 0, -0.1, 1]})
    assert table["extrapolated"].tolist() == [False, False, True, True, False]
    days = np.datetime64("2024-01-01") + np.arange(5)
    moments = days[[0, 4, 4]].astype("M8[ns]") + np.array([0, 0, 10**9])
    assert fr.ols(days, Y).predict_interval(moments)["extrapolated"].tolist() == [0, 0, 1]


def test_new_rows_take_their_weights_from_the_column_that_the_fit_named():
    fit = fr.ols("y ~ x", BASE | {"w": [1, 1, 1, 1, 4]}, weights="w")
    new = {"x": [6, 6], "w": [1, 4]}

    def noise(table):
        half = (table["obs_ci_upper"] - table["mean"]) / fit.t_critical()
        return (half**2 - table["mean_se"] ** 2) / fit.resid_sd**2

    for data in (new, iter([new])):
        assert_allclose(noise(table := fit.predict_interval(data)), [1, 1 / 4])
        assert not table.title
    assert_allclose(noise(fit.predict_interval(new, weights=2)), [1 / 2, 1 / 2])
    table = fit.predict_interval({"x": [6]})
    assert np.isnan([table["obs_ci_lower"], table["obs_ci_upper"]]).all()
    assert table["mean_ci_upper"] == fit.predict_interval(new)["mean_ci_upper"][0]
    assert "pass weights=" in repr(table)


def test_weighted_leverage_and_rows_that_do_not_count():
    x, y, w = [*X, 6, 7], [*Y, 50, None], [1, 1, 1, 1, 4, 0, 1]
    leverage = fr.ols(x, y, weights=w).diagnose(x, y, weights=w).rows["leverage"]
    assert_allclose([leverage[4], leverage[:5].sum()], [6 / 7, 2])
    assert np.isnan(leverage[5:]).all()


@pytest.mark.parametrize("labels", [[1, 1, 2, 2, 3, 9, 3], ["a", "a", "b", "b", "c", None, "c"]])
def test_dropped_rows_leave_the_clusters_too(labels):
    fit = fr.ols(range(1, 8), [*Y, np.nan, 9], cov_type="cluster", cluster=labels)
    assert_allclose([fit.params[1], fit.bse[1]], [0.971429, 0.114848], atol=5e-7)
    assert fit.df_inference == 2


def test_an_exact_fit_has_no_noise():
    x = np.column_stack([range(1, 7), [3, 1, 4, 1, 5, 9]]) * 0.1
    y = 1 + 2 * x[:, 0]
    fit = degenerate(x, y, cov_type="HC3")
    d = fit.diagnose(x, y)
    assert not fit.bse.any() and not d.rows["resid"].any()
    assert np.isnan([*d.rows["rstudent"], d.durbin_watson, d.skew, d.reset.pvalue]).all()
    assert_array_equal(fit.anova_terms()["fvalue"], [np.inf, np.nan])
    assert "perfect fit" in d.summary()
    saturated = degenerate([1, 3], [5, 9], cov_type="HC1")
    assert np.isnan([*saturated.bse, *saturated.predict_interval([2])["obs_ci_lower"]]).all()


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ zero - 1", "zero ~ x"])
def test_models_with_nothing_to_test(formula, recwarn):
    data = BASE | {"zero": [0] * 5}
    d = fr.ols(formula, data, cov_type="HC3").diagnose(data)
    assert "linearity [n/a]" in d.summary()
    assert all(each.category is fr.FitWarning for each in recwarn)


def test_a_row_of_leverage_one_is_named_in_the_notes():
    data = {"x": [*X, 3], "g": list("aaaaab"), "y": [*Y, 40]}
    fit = fr.ols("y ~ x + g", data, cov_type="HC3")
    assert_allclose(fit.bse[:2], fr.ols(X, Y, cov_type="HC3").bse)
    assert "too small: g[T.b]." in fit.summary()


def test_singular_robust_covariances():
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=30) for name in "xzy"} | {"g": np.arange(30) % 2}
    fit = fr.ols("y ~ x + z", data, cov_type="cluster", cluster="g")
    assert np.isnan(fit.fvalue) and "2 clusters cannot test 2 slopes" in fit.summary()
    fit = fr.ols("y ~ C(g)", data, cov_type="cluster", cluster="g")
    assert not fit.bse.any() and np.isnan(fit.pvalues).all()


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ b + a", "y ~ a * c + x"])
def test_type_two_tests_compare_spans(formula):
    rng = np.random.default_rng(0)
    b = np.arange(48) % 6
    data = pd.DataFrame({"a": b // 2, "b": b, "c": rng.integers(0, 2, 48) * (b > 1)}).astype(str)
    data = data.assign(x=rng.normal(size=48), y=rng.normal(size=48) + b)

    def residual(terms):
        columns = [pd.get_dummies(data[t.split(":")].sum(axis=1)) for t in terms if t != "x"]
        design = np.column_stack([np.ones(48), data.x * ("x" in terms), *columns]).astype(float)
        e = data.y - design @ np.linalg.lstsq(design, data.y, rcond=None)[0]
        return np.array([e @ e, 48 - np.linalg.matrix_rank(design)])

    table = degenerate(formula, data).anova_terms()
    for term, ss, df in zip(table["term"].tolist(), table["ss"], table["df"], strict=True):
        others = [other for other in table["term"].tolist() if term not in other]
        assert_allclose([ss, df], residual(others) - residual([*others, term]), atol=1e-10)


def test_redundant_columns_change_nothing_else():
    twice = np.column_stack([X, X])
    fit, single = degenerate(twice, Y, cov_type="HC3"), fr.ols(X, Y, cov_type="HC3")
    assert_allclose(fit.bse, [*single.bse, np.nan])
    assert_allclose(fit.f_test(["x1", "x2"]).pvalue, single.f_pvalue)
    assert_allclose(fit.diagnose(twice, Y).reset, single.diagnose(X, Y).reset)


class Drifting:
    """Batches that differ each time that they are read."""

    reads = 0

    def __iter__(self):
        self.reads += 1
        yield {"x": X, "y": [*Y[:4], self.reads]}


REFUSALS = {
    "must be one of": lambda fit: fr.ols(X, Y, cov_type="HC9"),
    "cluster= needs": lambda fit: fr.ols(X, Y, cov_type="HC1", cluster=X),
    "maxlags= needs": lambda fit: fr.ols(X, Y, cov_type="HC1", maxlags=1),
    "needs cluster=": lambda fit: fr.ols(X, Y, cov_type="cluster"),
    "whole number from 0": lambda fit: fr.ols(X, Y, cov_type="HAC", maxlags=-1),
    "at least 2 clusters": lambda fit: fr.ols(X, Y, cov_type="cluster", cluster=[1] * 5),
    "one to three": lambda fit: fr.ols(X, Y, cluster=[X] * 4),
    "value in row 4": lambda fit: fr.ols(X, Y, cov_type="cluster", cluster=[1, 1, 2, 2, None]),
    "other rows": lambda fit: fr.ols("y ~ x", Drifting(), cov_type="HC0"),
    "4 observations": lambda fit: fit.diagnose(X[:4], Y[:4]),
    "not the rows that were fitted": lambda fit: fit.diagnose(X, Y[::-1]),
    "sum of squares differs": lambda fit: fit.diagnose(X, [1e300] * 5),
    "same weights=": lambda fit: fr.ols(X, Y, weights=X).diagnose(X, Y),
    "Pass y": lambda fit: fit.diagnose(X),
    "x1": lambda fit: fr.ols("y ~ x1", {"x1": X, "y": Y}).predict(pd.DataFrame({"z": X})),
    "2 columns": lambda fit: fit.predict([[1, 2]]),
    "infinite value in row 1": lambda fit: fit.predict([1, np.inf]),
    "negative value in row 0": lambda fit: fit.predict_interval([1], weights=[-1]),
    "alpha": lambda fit: fit.predict_interval([1], alpha=95),
    "no coefficient or term 'z'": lambda fit: fit.f_test(["x", "z"]),
    "finite number": lambda fit: fit.t_test("x", np.nan),
    "The sign of x": lambda fit: fit.diagnose(BASE).summary({"x": "up"}),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_refusals(words):
    with pytest.raises(fr.DataError, match=words):
        REFUSALS[words](fr.ols("y ~ x", BASE))


def test_a_one_shot_stream_is_refused_unread():
    stream = iter([BASE])
    with pytest.raises(fr.DataError, match="only once"):
        fr.ols("y ~ x", stream, cov_type="HC1")
    with pytest.raises(fr.DataError, match="only once"):
        fr.ols("y ~ x", BASE).diagnose(stream)
    assert next(stream) is BASE


def test_later_changes_to_the_data_never_pass_silently(tmp_path):
    y, path = np.array(Y, float), tmp_path / "rows.csv"
    pd.DataFrame(BASE).to_csv(path)
    fit = fr.ols("y ~ x", path)
    in_memory, on_disk = fit.diagnose(X, y), fit.diagnose(path)
    assert next(on_disk.chunks()).values("x").tolist() == X
    y[0] = 0
    assert_array_equal(in_memory.rows["resid"], fit.diagnose(path).rows["resid"])
    pd.DataFrame(BASE).iloc[[1, 0, 2, 3, 4]].to_csv(path)
    with pytest.raises(fr.DataError, match="has changed"):
        _ = on_disk.rows


class Partitions(Source):
    """As on a cluster: work and results travel as pickles, and merge out of order."""

    engine = "Mock"

    def __init__(self, frame):
        self.parts = [frame[25:], frame[:0], frame[:2], frame[2:25]]

    def names(self, mentioned=()):
        return list(self.parts[0])

    def batches(self, request, progress=None):
        raise AssertionError("the rows are on the cluster")

    def reduce(self, work, merge):
        def shipped(value):
            return pickle.loads(pickle.dumps(value))

        return reduce(shipped(merge), (shipped(shipped(work)(TableSource(p))) for p in self.parts))


def test_on_a_cluster():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: rng.normal(size=60) for name in "xy"})
    frame = frame.assign(g=rng.choice(list("abc"), 60), id=rng.integers(0, 9, 60))
    for options in ({"cov_type": "HC3"}, {"cov_type": "cluster", "cluster": "id"}):
        fit, local = (fr.ols("y ~ x * g", data, **options) for data in (Partitions(frame), frame))
        assert_allclose(fit.bse, local.bse, rtol=1e-12)
    d, truth = fit.diagnose(Partitions(frame)), fit.diagnose(frame)
    assert_allclose([*d.reset, *d.breusch_pagan], [*truth.reset, *truth.breusch_pagan], rtol=1e-10)
    assert_allclose(d.influential()["dffits"], truth.influential()["dffits"])
    assert np.isnan(d.durbin_watson) and d.influential(1)["row"][0] is None
    assert "independence [n/a]" in d.summary()
    for ordered in (
        lambda: d.rows,
        lambda: fit.predict(Partitions(frame)),
        lambda: fr.ols("y ~ x", Partitions(frame), cov_type="HAC", maxlags=1),
    ):
        with pytest.raises(fr.DataError, match="in order, which Mock"):
            ordered()


def test_the_core_checks_its_arguments():
    core, solution = _core.rows, fr.ols(X, Y)._estimate.solution
    matrix = Matrix(5, [Numbers(np.array([X, Y]).T)], cells=[Cells(np.zeros(5, int), 1)])
    rows, inverse = core.ModelRows(solution, matrix, [0, 1, 2], []), np.zeros((2, 3))
    for call in (
        lambda: core.ModelRows(solution, matrix, [0, 9, 2], []),
        lambda: core.ModelRows(solution, matrix, [0, 1, 4], []),
        lambda: core.ModelRows(solution, matrix, [], []),
        lambda: core.ModelRows(solution, matrix, [0, 1, 2], [7]),
        lambda: core.predict_with_errors(rows, inverse, [True], 1),
        lambda: core.analyse_residuals(rows, inverse, [np.zeros(4)] * 7, 0, 1),
        lambda: core.derive(0, np.zeros(4), np.zeros(5), 3, 2, 1),
        lambda: core.heteroskedastic_meat(rows, None, 2, 1),
        lambda: core.ClusterScores().add(rows, np.arange(5, dtype=np.int32), 2, 1),
        lambda: core.sandwich(solution, np.zeros((2, 2)), 1, 1),
        lambda: core.wald_tests(solution, None, [([({2: 1.0}, 0.0)], [])], False, 1),
    ):
        with pytest.raises(ValueError):
            call()


def test_columns_to_correlate_may_be_an_index_or_an_array():
    frame = pd.DataFrame({"other": Y} | BASE)
    for columns in (frame.columns[1:], np.array(["x", "y"])):
        assert_allclose(fr.corr_matrix(frame, columns).r[0, 1], 0.6**0.5)
    with pytest.raises(fr.DataError, match="two numeric columns"):
        fr.corr_matrix(frame, [])
