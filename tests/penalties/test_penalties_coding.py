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
    model = fr.lasso("y ~ a", DATA, penalty=0.1)
    with pytest.raises(fr.DataError, match="folds=10"):
        _ = model.penalty_min
    assert model.to_dict()["penalty_min"] is None
