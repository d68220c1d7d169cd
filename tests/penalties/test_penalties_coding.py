"""No result depends on which level is the base, and accumulators are taken for what they are."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr

RNG = np.random.default_rng(5)
DATA = pd.DataFrame(RNG.normal(size=(96, 2)), columns=["a", "y"]).assign(
    g=list("pqr") * 32, t=RNG.random(96) < 0.5, u=RNG.random(96) < 0.5, fold=np.arange(96) % 4
)
DATA["y"] += DATA["a"] * (1 + DATA["t"]) + 3 * (DATA["g"] == "q")


@pytest.mark.parametrize(
    "terms",
    [
        "a * t",
        "t * g",
        "t * u",
        "a * t * u",
        "a + a:t",
        "0 + a * t",
        "0 + g + t",
        "a:g + a:t",
        "t:g + t:u",
        "a:t + a:u",
    ],
)
def test_a_boolean_may_be_stated_either_way(terms, tmp_path):
    flipped, options = DATA.assign(t=~DATA["t"]), {"penalties": [0.1], "folds": "fold"}
    model, other = (fr.ridge(f"y ~ {terms}", each, **options) for each in (DATA, flipped))
    assert_allclose(model.predict(DATA), other.predict(flipped), atol=1e-12)
    assert_allclose(model.path["cv_mse"], other.path["cv_mse"], rtol=1e-12)
    model.save(tmp_path / "model")
    assert fr.load(tmp_path / "model").at(1).coef == model.at(1).coef


def test_a_boolean_has_both_columns_in_an_interaction():
    a, t, y = DATA["a"], DATA["t"], DATA["y"]
    X = np.c_[a, t, a * ~t, a * t]
    Z = (X - X.mean(0)) / X.std(0)
    expected = np.linalg.solve(Z.T @ Z / 96 + 0.1 * np.eye(4), Z.T @ y / 96) / X.std(0)
    assert_allclose(fr.ridge("y ~ a * t", DATA, penalty=0.1).params[1:], expected, rtol=1e-12)


@pytest.mark.parametrize("rare", ["A", "z"])
@pytest.mark.parametrize("terms", ["a + g", "a * g", "0 + g + a"])
def test_a_level_that_training_lacks_gets_the_mean_of_the_others(terms, rare):
    data = DATA.assign(g=np.where(np.isin(np.arange(96), [0, 4, 8]), rare, DATA["g"]))
    formula, squares = f"y ~ {terms}", 0
    for fold, test in data.groupby("fold"):
        fit = fr.ols(formula, data[data["fold"] != fold])
        means = np.mean([fit.predict(test.replace({"g": {rare: g}})) for g in "pqr"], axis=0)
        squares += ((test["y"] - means) ** 2).sum()
    with pytest.warns(fr.FitWarning, match="lack a level"):
        assert fr.cross_validate(formula, data, folds="fold").mse == pytest.approx(squares / 96)
    assert fr.best_subsets(formula, data, folds="fold")["cv_mse"][-1] == pytest.approx(squares / 96)


@pytest.mark.parametrize("rare", ["A", "z"])
@pytest.mark.parametrize("ending", ["", " - 1"])
def test_a_kept_level_that_training_lacks_gets_that_mean_too(rare, ending):
    data = DATA.assign(g=np.where(np.isin(np.arange(96), [1, 5, 9]), rare, DATA["g"]))
    formula, grid, squares = f"y ~ a + g + t{ending}", [0.3, 0.01], np.zeros(2)
    for fold, test in data.groupby("fold"):
        for step, penalty in enumerate(grid):
            fit = fr.lasso(formula, data[data["fold"] != fold], penalty=penalty, keep="g")
            means = np.mean([fit.predict(test.replace({"g": {rare: g}})) for g in "pqr"], axis=0)
            squares[step] += ((test["y"] - means) ** 2).sum()
    path = fr.lasso(formula, data, penalties=grid, keep="g", folds="fold").path
    assert_allclose(path["cv_mse"], squares / 96, rtol=1e-12)


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
def test_a_slope_that_one_row_cannot_give_is_the_mean_of_the_others():
    data = DATA.assign(g=np.where(np.arange(96) < 2, "A", DATA["g"]))
    training, test = data[data["fold"] > 0], data[data["fold"] == 0]
    lines = {g: np.polyfit(rows["a"], rows["y"], 1) for g, rows in training[1:].groupby("g")}
    slope = np.mean([line[0] for line in lines.values()])
    lines["A"] = [slope, data["y"][1] - slope * data["a"][1]]
    errors = [row.y - np.polyval(lines[row.g], row.a) for row in test.itertuples()]
    found = fr.cross_validate("y ~ a * g", data, folds="fold").folds["mse"][0]
    assert found == pytest.approx(np.mean(np.square(errors)), rel=1e-12)


@pytest.mark.parametrize("names", ["pqr", "rpq", "qrp"])
@pytest.mark.parametrize("terms", ["g * h", "g:h", "0 + h:g", "g + g:h"])
def test_a_combination_that_training_lacks_gets_no_interaction(terms, names):
    g, h = np.arange(96) % 3, np.arange(96) // 12 % 3
    kept = (g > 0) | (h > 0) | (DATA["fold"] == 0)
    data = DATA.assign(i=g, g=np.array(list(names))[g], h=np.array(list(names))[h], j=h)[kept]
    squares = 0
    for fold, test in data.groupby("fold"):
        means = (
            data[data["fold"] != fold].groupby(["i", "j"])["y"].mean().unstack().to_numpy(copy=True)
        )
        if fold == 0:  # Yates's value for a missing plot
            means[0, 0] = means[0, 1:].mean() + means[1:, 0].mean() - means[1:, 1:].mean()
        squares += ((test["y"] - means[test["i"], test["j"]]) ** 2).sum()
    with pytest.warns(fr.FitWarning, match="no interaction"):
        result = fr.cross_validate(f"y ~ {terms}", data, folds="fold")
    assert result.mse == pytest.approx(squares / len(data), rel=1e-12)


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize(
    "terms",
    ["a * g", "a * g * h", "g + nested", "nested + g", "t * g", "t:u", "t:g + t:u", "0 + t + g"],
)
def test_sparse_levels_may_have_any_names(terms):
    rng = np.random.default_rng(0)
    g, h = rng.choice(4, 36, p=[0.45, 0.4, 0.1, 0.05]), rng.choice(3, 36, p=[0.6, 0.3, 0.1])
    t, u = rng.random((2, 36)) < 0.25
    found = []
    for turn in range(4):
        names = rng.permutation(list("ABCDEFGHIJKL"))
        data = DATA[:36].assign(
            g=names[g], h=names[h], nested=names[3 * g + h], t=t ^ (turn > 1), u=u
        )
        arguments = {"formula": f"y ~ {terms}", "data": data, "folds": "fold"}
        whole = [
            fr.cross_validate(**arguments).mse,
            fr.stepwise(**arguments, p_enter=0.9, p_remove=1).cv_mse,
        ]
        found.append([*whole, *fr.best_subsets(**arguments)["cv_mse"]])
    assert_allclose(found[1:], [found[0]] * 3, rtol=1e-9)


@pytest.mark.parametrize("method", [fr.lasso, fr.cross_validate, fr.stepwise, fr.best_subsets])
def test_groups_are_not_pooled(method):
    with pytest.raises(fr.DataError, match="for each group"):
        method(fr.Accumulator("y ~ a", by="g").update(DATA))


def test_decay_counts_as_weights():
    sums = fr.Accumulator("y ~ a + g").update(DATA[:48]).decay(0.3).update(DATA[48:])
    weighted = fr.lasso("y ~ a + g", DATA, weights=np.repeat([0.3, 1], 48), penalty=0.1)
    model = fr.lasso(sums, penalty=0.1)
    assert_allclose([*model.params, model.rsquared], [*weighted.params, weighted.rsquared])
    assert model.nobs == sums.fit().nobs


def test_a_choice_that_needs_folds_says_so():
    model = fr.lasso("y ~ a", DATA, penalty=0.1, folds=None)
    with pytest.raises(fr.DataError, match="folds=10"):
        _ = model.penalty_min
    assert model.to_dict()["penalty_min"] is None


def test_a_search_that_selects_nothing_keeps_its_fixed_effects():
    result = fr.stepwise("y ~ u | g", DATA, p_enter=1e-9)
    assert result.selected == []
    assert_allclose(result.fit.predict(DATA), DATA.groupby("g")["y"].transform("mean"))
