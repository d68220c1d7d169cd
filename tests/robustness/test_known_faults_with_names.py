"""The known faults that need named columns, factors or a second look at the rows."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from commands import command, written
from pytest import approx

import fastreg as fr
from fastreg.cli import main

pytestmark = [
    pytest.mark.filterwarnings("ignore::fastreg.FitWarning"),
    pytest.mark.usefixtures("in_tmp_path"),
]

BASE = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]}
FORMS = ["memory", "csv", "parquet"]


def as_data(form, *chunks):
    if form == "memory":
        return list(chunks)
    return [written(chunk, f"part{i}.{form}") for i, chunk in enumerate(chunks)]


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def from_files(form):
    return lambda formula, *chunks, **options: fr.ols(formula, as_data(form, *chunks), **options)


def merged(formula, *chunks, **options):
    for i, chunk in enumerate(chunks):
        fr.accumulate(formula, chunk, **options).save(f"{i}.fastreg")
    return sum(fr.load(f"{i}.fastreg") for i in range(len(chunks))).fit()


def selected(formula, *chunks, **options):
    terms = formula.partition(" ~ ")[2].split(" + ")
    return fr.stepwise(formula, list(chunks), keep=terms, **options).fit


def one_group(formula, *chunks, **options):
    return fr.ols_by(
        formula, [chunk | {"k": [7] * len(chunk["y"])} for chunk in chunks], by="k", **options
    )[7]


def saved_by_command(formula, *chunks, **options):
    command("fit", formula, *as_data("csv", *chunks), "--save", "model.fastreg", *flags(options))
    return fr.load("model.fastreg")


TWO_PASSES = {form: from_files(form) for form in FORMS} | {"command": saved_by_command}
WAYS = TWO_PASSES | {"merged": merged, "stepwise": selected, "ols_by": one_group}


def each_of(ways):
    return pytest.mark.parametrize("way", ways.values(), ids=list(ways))


def one_response(formula, table, weights=None):
    X = {name: column for name, column in table.items() if name not in ("y", weights)}
    return fr.ols_multi(X, {"y": table["y"]}, weights=table.get(weights))["y"]


def estimated(formula, table, weights=None):
    X = pd.DataFrame(table).drop(columns=["y", weights], errors="ignore")
    return fr.sklearn.LinearRegression().fit(X, table["y"], table.get(weights)).result_


NUMERIC_WAYS = WAYS | {"ols_multi": one_response, "sklearn": estimated}


def last_window(formula, *chunks):
    fits = fr.rolling_ols(formula, list(chunks))
    return SimpleNamespace(params=fits.params[-1], names=fits.names)


@each_of(WAYS | {"rolling_ols": last_window})
def test_powers_of_integers_do_not_wrap(way):
    x = np.arange(1, 6, dtype=np.int32) * 10000
    fit = way("y ~ I(x**2)", {"x": x, "y": (x / 1e4) ** 2})
    assert fit.params == approx([0, 1e-8], rel=1e-15, abs=0)


@each_of(WAYS | {"rolling_ols": last_window})
@pytest.mark.parametrize("order", [1, -1])
def test_chunks_with_different_levels(way, order):
    chunks = [{"g": list("aabb"), "y": [1, 3, 7, 9]}, {"g": list("bbcc"), "y": [7, 9, 3, 5]}]
    fit = way("y ~ g", *chunks[::order])
    assert (fit.names, fit.params) == (["Intercept", "g[T.b]", "g[T.c]"], approx([2, 6, 2]))


@each_of(WAYS)
def test_an_unseen_category_is_refused_by_name(way, capsys):
    fit = way("y ~ g", {"g": list("aabb"), "y": [1, 3, 7, 9]})
    assert fit.predict({"g": ["b"]}) == approx([8])
    with pytest.raises(fr.DataError, match="level 'c'"):
        fit.predict({"g": ["b", "c"]})
    fit.save("model.fastreg")
    assert main(["predict", "model.fastreg", written({"g": ["b", "c"]})]) == 2
    assert "level 'c'" in capsys.readouterr().err


@each_of(NUMERIC_WAYS)
def test_one_new_row_is_matched_by_name(way):
    fit = way("y ~ a + b", {"a": [1, 2, 3, 4], "b": [1, 0, 0, 2], "y": [13, 5, 7, 29]})
    row = {"b": [1], "a": [5]}
    assert fit.predict(row) == approx([21])
    fit.save("model.fastreg")
    command("predict", "model.fastreg", written(row), "-o", "out.csv")
    assert pd.read_csv("out.csv")["mean"].tolist() == approx([21])


@each_of(NUMERIC_WAYS)
def test_the_leverage_of_a_weighted_fit(way):
    table = BASE | {"w": [1, 1, 1, 1, 4]}
    fit = way("y ~ x", table, weights="w")
    leverage = fit.diagnose(written(table), weights="w").rows["leverage"]
    assert (leverage[-1], leverage.sum()) == approx((6 / 7, 2))


@each_of(NUMERIC_WAYS)
def test_vif_is_centred(way):
    table = {"a": [101, 102, 101, 102], "b": [201, 201, 202, 202], "y": [1, 3, 2, 7]}
    assert way("y ~ a + b", table).importance()["vif"] == approx([1, 1], rel=1e-15)


@each_of(TWO_PASSES)
def test_dropped_rows_leave_their_clusters(way):
    table = {"x": range(1, 8), "y": [*BASE["y"], np.nan, 9], "c": [1, 1, 2, 2, 3, 3, 3]}
    fit = way("y ~ x", table, cov_type="cluster", cluster="c")
    assert (fit.params[1], fit.bse[1]) == approx((0.971429, 0.114848), abs=5e-7)


@pytest.mark.parametrize("form", FORMS)
def test_candidates_are_compared_on_the_same_rows(form):
    table = {"y": [2, 4, 5, 4, 5, 7, 8, 9], "a": range(1, 9), "b": [1, np.nan, 0, 0, 1, 1, 0, 1]}
    data = as_data(form, table)
    command("stepwise", "y ~ .", written(table), "--save", "model.fastreg")
    fits = [fr.stepwise("y ~ .", data).fit, fr.stepwise(fr.accumulate("y ~ .", data)).fit]
    for fit in (*fits, fr.load("model.fastreg")):
        assert (fit.nobs, fit.params[1:]) == (7, approx([0.967213], abs=5e-7))
    assert fr.best_subsets("y ~ .", data)["ss_residual"][0] == approx(fits[0].ss_residual)


@pytest.mark.parametrize("form", FORMS)
def test_an_outlier_leaves_the_window(form):
    x, y = [1, 2, 1e10, 3, 1, 4, 2, 5, 3, 6, 4, 7], [2, 1, 1e10, 5, 2, 7, 5, 9, 8, 11, 9, 16]
    data = as_data(form, {"x": x[:5], "y": y[:5]}, {"x": x[5:], "y": y[5:]})
    slopes = fr.rolling_ols("y ~ x", data, window=4).params[-6:, 1]
    assert slopes == approx([1.5, 1.6, 1.1, 1.3, 0.9, 1.8], rel=1e-15)


@pytest.mark.parametrize("form", FORMS)
def test_a_degenerate_group_stops_nothing(form):
    data = as_data(form, {"x": [2] * 3, "y": [1, 2, 3], "g": ["b"] * 3}, BASE | {"g": ["a"] * 5})
    fits = fr.ols_by("y ~ x", data, by="g")
    assert fits.params[:, 1] == approx([0.6, np.nan], nan_ok=True)
    assert fits.status.tolist() == ["ok", "redundant columns"]
