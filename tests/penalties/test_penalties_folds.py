import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optimality import fold_errors, sample
from sklearn.linear_model import ElasticNet

import fastreg as fr
from fastreg import _core
from reference import ROOT

X, Y = sample()
W, LABELS = np.arange(120) % 4 + 0.5, np.arange(120) ** 2 % 7
DATA = pd.DataFrame(X, columns=list("abcdef")).assign(g=list("pqr") * 40, y=Y)


def least_squares(X, y, w=None):
    A, root = np.c_[np.ones(len(y)), X], np.ones(len(y)) if w is None else np.sqrt(w)
    return lambda a, b: A[b] @ np.linalg.lstsq((A * root[:, None])[a], (y * root)[a], rcond=None)[0]


def test_each_fold_is_scaled_by_its_training_rows_alone():
    data = DATA.assign(g=np.where(np.arange(120) == 7, "rare", DATA["g"]), fold=LABELS, w=W)
    data.loc[5, "a"] = 1e3
    columns, grid = pd.get_dummies(data[list("abcdefg")]).to_numpy(float), [0.5, 0.1, 0.01]

    def predict(training, test):
        Z = columns - np.average(columns[training], 0, W[training])
        deviations = np.sqrt(np.average(Z[training] ** 2, 0, W[training]))
        Z /= np.where(deviations > 0, deviations, np.inf)
        peers = (ElasticNet(each, tol=1e-15, max_iter=10**5) for each in grid)
        return [each.fit(Z[training], Y[training], W[training]).predict(Z[test]) for each in peers]

    path = fr.elastic_net("y ~ .", data, penalties=grid[::-1], folds="fold", weights="w").path
    assert path["penalty"].tolist() == grid
    assert_allclose([path["cv_mse"], path["cv_se"]], fold_errors(predict, Y, LABELS, W), rtol=1e-9)


def test_least_squares():
    result = fr.cross_validate(X, Y, folds=LABELS, weights=W)
    mse, se = fold_errors(least_squares(X, Y, W), Y, LABELS, W)
    variance = np.cov(Y, aweights=W, ddof=0)
    found = [result.mse, result.se, result.rmse, result.rsquared]
    assert_allclose(found, [mse, se, mse**0.5, 1 - mse / variance], rtol=1e-12)
    assert result.folds["fold"].tolist() == [0, 1, 2, 4]
    assert result.folds["nobs"].tolist() == np.unique(LABELS, return_counts=True)[1].tolist()


def test_as_many_folds_as_rows_leave_one_out():
    expected = fold_errors(least_squares(X, Y), Y, np.arange(120))[0]
    assert fr.cross_validate(X, Y, folds=120).mse == pytest.approx(expected, rel=1e-12)


def test_an_outlier_leaves_no_rounding_in_its_own_training_set():
    far = X.copy()
    far[0, 5] = 1e30
    options = {"folds": LABELS, "penalties": [0.3]}  # at which no fit uses that column
    test = LABELS == 0
    assert "x6" not in fr.lasso(X[~test], Y[~test], penalty=0.3).selected

    def predict(training, test):
        return fr.lasso(far[training], Y[training], penalty=0.3).predict(far[test])

    expected = fold_errors(predict, Y, LABELS)[0]
    assert fr.lasso(far, Y, **options).path["cv_mse"][0] == pytest.approx(expected, rel=1e-12)


def test_a_level_that_a_training_set_lacks_is_warned_of():
    with pytest.warns(fr.FitWarning, match="lack a level"):
        assert np.isfinite(fr.cross_validate("y ~ a + g", DATA, folds="g").mse)


def test_dealt_folds_are_even_and_have_no_period():
    codes = _core.penalties.deal(0, 30_001, 10)
    assert np.ptp(np.bincount(codes)) == 1
    assert max((codes[lag:] == codes[:-lag]).mean() for lag in range(1, 400)) < 0.11


def test_batches_files_and_threads_do_not_change_the_folds(tmp_path):
    expected = fr.lasso("y ~ .", DATA, threads=1)
    assert fr.lasso("y ~ .", DATA, threads=3).to_dict() == expected.to_dict()
    DATA.to_parquet(tmp_path / "data.parquet")
    for data in (iter([DATA[:1], DATA[1:14], DATA[14:14], DATA[14:]]), tmp_path / "data.parquet"):
        model = fr.lasso("y ~ .", data)
        assert_allclose(model.path["cv_mse"][:100], expected.path["cv_mse"][:100], rtol=1e-13)


@pytest.mark.parametrize("case", ["plain", "gaps and weights", "uneven", "huge value", "outlier"])
def test_long_columns_give_what_rows_do(case, kernel):
    """Their folds are summed in step."""
    X, y = sample(40_000, 9)
    labels, w = _core.penalties.deal(0, len(y), 3), None
    if case == "gaps and weights":
        X[::97, 2], w = np.nan, np.arange(len(y)) % 3.0
    elif case == "uneven":
        labels = np.where(np.arange(len(y)) < 30_000, 0, labels)
    elif case == "huge value":
        X[:, 4] *= 1e200
    elif case == "outlier":
        y[12_345] += 1e3 * y.std()
    ways = [(np.asfortranarray(X), 1), (np.asfortranarray(X), 3), (X, 1)]
    one, three, by_rows = (
        fr.cross_validate(A, y, folds=labels, weights=w, threads=n).folds for A, n in ways
    )
    assert one["mse"].tolist() == three["mse"].tolist()
    assert one["nobs"].tolist() == by_rows["nobs"].tolist()
    assert_allclose(one["mse"], by_rows["mse"], rtol=1e-13)


def test_rows_without_a_label_are_incomplete():
    labels = pd.Series(list("uvw") * 40).where(np.arange(120) > 4)
    model = fr.lasso("y ~ .", [(data := DATA.assign(k=labels))[:3], data[3:]], folds="k")
    assert (model.nobs, model.nobs_dropped) == (115, 5)
    assert_allclose(model.params, fr.lasso("y ~ .", data[5:], folds="k").params, rtol=1e-12)
    with pytest.raises(fr.DataError, match="fold is missing"):
        fr.lasso(X, Y, folds=labels, missing="raise")


def test_a_default_grid_is_extended_while_its_end_is_best():
    exact = fr.lasso(X, X[:, :3] @ [1, 1e-5, 1e-7] + 1e-9 * np.sin(np.arange(120)))
    assert {"x1", "x2", "x3"} <= set(exact.selected)
    shrunk = fr.ridge(X * 1e4, Y, standardize=False)
    for model in (exact, shrunk):
        penalties = model.path["penalty"]
        assert len(penalties) > 100
        assert (np.diff(penalties) < 0).all()
        assert penalties[-1] < model.penalty < penalties[0]


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
@pytest.mark.parametrize("case", ["one large", "all large", "all small", "wide", "difference"])
def test_a_default_grid_crosses_flat_stretches(case, ratio):
    rng = np.random.default_rng(1)
    Z = rng.normal(size=(50, 60) if case == "wide" else (120, 20))
    y = 2 * Z[:, 1] + Z[:, 2] + rng.normal(size=len(Z))
    if case == "difference":  # as of a start and an end
        Z[:, 1] = Z[:, 0] + 1e-6 * Z[:, 1]
    else:
        Z[:, : None if "all" in case else 1] *= 1e-9 if case == "all small" else 1e9
    options = {"l1_ratio": ratio, "standardize": case == "difference", "folds": 5}
    everywhere = np.logspace(22, -22 if case == "all small" else -4 if case == "wide" else -15, 150)
    best = fr.elastic_net(Z, y, penalties=everywhere, **options).path["cv_mse"].min()
    assert fr.elastic_net(Z, y, **options).path["cv_mse"].min() < 1.01 * best


def test_a_number_has_the_default_folds_too():
    chosen, fixed = fr.lasso(X, Y), fr.lasso(X, Y, penalty=0.1)
    assert fixed.at(1).path["cv_mse"].tolist() == chosen.path["cv_mse"].tolist()
    assert (fixed.penalty, fixed.penalty_1se) == (0.1, chosen.penalty_1se)
    assert fixed.at("min").coef == chosen.coef


def test_a_number_needs_no_folds_unless_they_are_asked_for():
    for rows in ((X[:5], Y[:5]), (fr.accumulate(X, Y),)):
        assert np.isnan(fr.lasso(*rows, penalty=0.1).path["cv_mse"]).all()
        with pytest.raises(fr.DataError, match="folds"):
            fr.lasso(*rows, penalty=0.1, folds=10)


def test_a_number_with_very_many_columns_has_folds_only_if_asked():
    data = pd.DataFrame({"g": np.arange(2020) // 2, "y": np.arange(2020) // 2 == 3}, dtype=int)
    options = {"penalty": 0.01, "penalties": [0.02]}
    asked = fr.lasso("y ~ C(g)", data, folds=2, **options)
    for rows in (data, iter([data[:100], data[100:]])):
        model = fr.lasso("y ~ C(g)", rows, **options)
        assert_allclose(model.params, asked.params, rtol=1e-12)
        assert np.isnan(model.path["cv_mse"][0]) and asked.path["cv_mse"][0] > 0


def test_the_grid_ends_where_the_error_is_flat():
    model = fr.ridge("body_mass_g ~ .", ROOT / "examples/penguins.csv", folds="island")
    assert 1e-16 < model.penalty < 1e-6


@pytest.mark.parametrize("scale", [1e-300, 1e307])
def test_the_scale_of_the_weights_changes_nothing(scale):
    plain, scaled = (fr.lasso(X, Y, weights=each).path for each in (W, W * scale))
    assert_allclose(scaled["cv_mse"], plain["cv_mse"], rtol=1e-13)


def test_stepwise_is_repeated_in_each_fold():
    result = fr.stepwise(X, Y, folds=LABELS, direction="forward", p_enter=0.4)
    steps = len(result.steps)

    def predict(training, test):
        names = fr.stepwise(X[training], Y[training], direction="forward", p_enter=0.4).selected
        columns = [int(name[1:]) - 1 for name in names]
        models = [columns[: step + 1] for step in range(steps)] + [columns]
        return [least_squares(X[:, each], Y)(training, test) for each in models]

    mse, se = fold_errors(predict, Y, LABELS)
    assert_allclose([*result.steps["cv_mse"], result.cv_mse], mse, rtol=1e-12)
    assert_allclose([*result.steps["cv_se"], result.cv_se], se, rtol=1e-11)
    assert "cross-validated" in result.summary()


@pytest.mark.parametrize("ending", ["", " - 1"])
def test_best_subsets_are_sought_in_each_fold(ending):
    data, formula = DATA.assign(f=DATA["f"] > 0), "y ~ a + b + d + e + f + g" + ending

    def predict(training, test):
        subsets = fr.best_subsets(formula, data[training])["terms"]
        fits = (fr.ols(f"y ~ {'+'.join(each)}{ending}", data[training]) for each in subsets)
        return [fit.predict(data[test]) for fit in fits]

    table = fr.best_subsets(formula, data, folds=LABELS)
    assert_allclose([table["cv_mse"], table["cv_se"]], fold_errors(predict, Y, LABELS), rtol=1e-11)


@pytest.mark.parametrize("call", [fr.lasso, fr.cross_validate, fr.stepwise, fr.best_subsets])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"folds": 1}, "whole number from 2"),
        ({"folds": 2.5}, "whole number from 2"),
        ({"folds": 121}, "1 of the 121 folds empty"),
        ({"folds": 10**9}, "limit is 10,000"),
        ({"folds": np.zeros(120)}, "two or more"),
        ({"folds": [0, 1]}, "same number"),
        ({"folds": LABELS, "weights": LABELS}, "fold 0 has no rows"),
        ({"folds": 5, "formula": "y ~ a | g"}, "after a bar"),
    ],
)
def test_refusals(call, options, words):
    with pytest.raises(fr.DataError, match=words):
        call(**{"formula": "y ~ a + b", "data": DATA} | options)


def test_too_many_sums_are_refused_before_they_are_made():
    with pytest.raises(fr.DataError, match="Use 15 folds or fewer"):
        fr.lasso(np.zeros((20, 4000)), Y[:20], folds=16)
