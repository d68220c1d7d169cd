import json
import pickle
import sqlite3
from contextlib import closing
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from optimality import breach, fold_errors, sample

import fastreg as fr
import reference

X, Y = sample()
DATA = pd.DataFrame(X[:, :3], columns=list("abc")).assign(g=list("pqrs") * 30, h=list("uuv") * 40)
DATA["y"] = Y + (DATA["g"] == "q") + 2 * (DATA["h"] == "u")


@pytest.mark.parametrize("number", range(5))
def test_against_glmnet(number, kernel):
    case = reference.load("panel/penalized.json")["cases"][number]
    data = pd.read_csv(reference.path(f"panel/{case['data']}"))
    data, cv = data.dropna(subset=[case["response"], *case["predictors"]]), case["cv"]
    folds, ratio = np.arange(len(data)) % 5, case["alpha"]
    model = fr.elastic_net(
        case["formula"], data, l1_ratio=ratio, penalties=cv["lambda"], folds=folds
    )
    assert model.names == case["names"]
    assert (model.penalty_min, model.penalty_1se) == (cv["lambda_min"], cv["lambda_1se"])
    assert_allclose([model.path["cv_mse"], model.path["cv_se"]], [cv["mse"], cv["se"]], rtol=1e-11)
    total = len(data) * data[case["response"]].var(ddof=0)
    for fit in case["fits"]:
        own = model.at(fit["lambda"])
        assert_allclose(own.params, fit["coef"], rtol=1e-11)
        assert len(own.selected) == fit["n_nonzero"]
        assert own.rsquared == pytest.approx(1 - fit["rss"] / total, abs=1e-12)
    if ratio:
        path = fr.elastic_net(case["formula"], data, l1_ratio=ratio, penalty=1).path
        assert path["penalty"][0] == pytest.approx(case["lambda_max"], rel=1e-12)
        assert path["penalty"][99] == pytest.approx(1e-4 * case["lambda_max"], rel=1e-12)
        assert len(path) == 100 or path["cv_mse"].argmin() >= 99
        assert path["nonzero"][0] == 0 < path["nonzero"][1]


AWKWARD = {
    "plain": lambda X, rng: X,
    "nearly one column": lambda X, rng: X + 1e7 * X[:, :1],
    "duplicates": lambda X, rng: X[:, np.arange(X.shape[1]) // 2] * rng.choice([1, -3], X.shape[1]),
    "constant": lambda X, rng: np.c_[X, np.full(len(X), 0.1), np.zeros(len(X))],
    "rounded sum": lambda X, rng: np.c_[X, -X.sum(axis=1)],
    "indicators": lambda X, rng: np.eye(X.shape[1])[np.arange(len(X)) % X.shape[1]],
    "timestamps": lambda X, rng: X + 1.7e9,
    "units": lambda X, rng: X * 10.0 ** rng.integers(-40, 40, X.shape[1]),
    "powers": lambda X, rng: rng.uniform(size=(len(X), 1)) ** np.arange(1, X.shape[1] + 1),
}


@settings(max_examples=200)
@given(
    st.integers(0, 10**6),
    st.sampled_from(list(AWKWARD)),
    st.sampled_from([(5, 12), (12, 40), (30, 4), (80, 20)]),
    st.sampled_from([0, 0.3, 1]),
    st.fixed_dictionaries({"standardize": st.booleans(), "positive": st.booleans()}),
    st.booleans(),
)
def test_the_optimality_conditions_hold(seed, kind, shape, ratio, form, intercept):
    X, y = sample(*shape, seed)
    X = AWKWARD[kind](X, rng := np.random.default_rng(seed))
    w = rng.uniform(0.1, 3, len(y))
    model = fr.elastic_net(X, y, l1_ratio=ratio, folds=3, weights=w, intercept=intercept, **form)
    for penalty in model.path["penalty"][[0, 20, 60, 99, -1]]:
        assert breach(model.at(penalty), X, y, weights=w, **form) < 1e-13


@pytest.mark.parametrize("kind", ["plain", "duplicates", "units", "indicators"])
@pytest.mark.parametrize("standardize", [True, False])
def test_a_wide_ridge_path_is_its_single_fits(kind, standardize):
    X, y = sample(90, 70)
    X, halves = AWKWARD[kind](X, np.random.default_rng(0)), np.arange(90) % 2
    grid, options = [10, 1, 1e-3, 1e-6], {"standardize": standardize}

    def predict(training, test):
        fits = (fr.ridge(X[training], y[training], penalty=each, **options) for each in grid)
        return [fit.predict(X[test]) for fit in fits]

    path = fr.ridge(X, y, penalties=grid, folds=halves, **options).path
    assert_allclose(path["cv_mse"], fold_errors(predict, y, halves)[0], rtol=1e-10)


def test_ridge_keeps_every_digit_of_an_ill_conditioned_fit():
    t = np.arange(12.0)
    a, b, y = t - 5.5, t - 5.5 + 2.0**-30 * (t % 2 - 0.5), t % 5
    dot = lambda u, v: sum(Fraction(p) * Fraction(q) for p, q in zip(u, v, strict=True))  # noqa: E731
    ridge = 12 * Fraction(2.0**-64)
    aa, bb, ab, ay, by = dot(a, a) + ridge, dot(b, b) + ridge, dot(a, b), dot(a, y), dot(b, y)
    exact = [float(each / (aa * bb - ab**2)) for each in (bb * ay - ab * by, aa * by - ab * ay)]
    model = fr.ridge(np.c_[a, b], y, penalty=2.0**-64, standardize=False)
    assert_allclose(model.params[1:], exact, rtol=1e-11)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_units_and_origins_change_nothing(unit):
    whole = np.round(X * 1024)
    plain, moved = (
        fr.lasso(whole, Y),
        fr.lasso((whole + 2.0**50) * 2.0 ** int(np.log2(unit)), Y * unit),
    )
    assert moved.penalty == pytest.approx(plain.penalty * unit, rel=1e-12)
    assert moved.selected == plain.selected
    assert moved.rsquared == pytest.approx(plain.rsquared, rel=1e-12)
    predictions = moved.predict((whole + 2.0**50) * 2.0 ** int(np.log2(unit)))
    assert_allclose(predictions / unit, plain.predict(whole), rtol=1e-11)


def test_duplicate_and_constant_columns():
    wide = np.c_[X[:, 0], X[:, 0], np.zeros(120), np.full(120, 7.1), X[:, 1]]
    lasso, ridge = fr.lasso(wide, Y, penalty=0.05), fr.ridge(wide, Y, penalty=0.05)
    assert (lasso.selected, ridge.selected) == (["x1", "x5"], ["x1", "x2", "x5"])
    assert ridge.params[1] == pytest.approx(ridge.params[2], rel=1e-14)
    new = X[:9, :5]  # in which those columns vary
    assert_allclose(ridge.predict(new), ridge.params[0] + new @ ridge.params[1:], rtol=1e-13)
    assert_allclose(lasso.at(0).predict(wide), fr.ols(X[:, :2], Y).predict(X[:, :2]), rtol=1e-13)


@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_every_level_has_a_column_whatever_the_base(ratio):
    model = fr.elastic_net("y ~ a + C(g) + C(h)", DATA, l1_ratio=ratio, penalty=0.03)
    columns = pd.get_dummies(DATA[["a", "g", "h"]]).to_numpy(float)
    assert len(model.names) == 8
    assert breach(model, columns, DATA["y"]) < 1e-14
    assert_allclose(model.predict(DATA), model.params[0] + columns @ model.params[1:], rtol=1e-12)
    other = fr.elastic_net(
        'y ~ a + C(g, ref="r") + C(h, ref="v")', DATA, l1_ratio=ratio, penalty=0.03
    )
    assert_allclose(other.params[[0, 1, 3, 4, 2, 5, 7, 6]], model.params, rtol=1e-13)
    assert_allclose(other.predict(DATA), model.predict(DATA), rtol=1e-13)


def test_kept_terms_are_free():
    model = fr.lasso("y ~ a + b + c + g", DATA, keep=["g", "c"], penalty=0.2)
    columns = pd.get_dummies(DATA[["a", "b", "c", "g"]]).to_numpy(float)
    assert breach(model, columns, DATA["y"], free=range(2, 7)) < 1e-14
    expected = fr.ols("y ~ c + g", DATA).predict(DATA)
    assert_allclose(model.at(model.path["penalty"][0]).predict(DATA), expected, rtol=1e-12)


def test_counts_missing_rows_and_accumulators():
    counts, gaps = np.arange(120) % 3, DATA.assign(a=DATA["a"].where(DATA.index % 9 > 0))
    expected = fr.lasso("y ~ .", gaps.loc[gaps.index.repeat(counts)].dropna(), penalty=0.05)
    for model in (
        fr.lasso("y ~ .", gaps, freq_weights=counts, penalty=0.05),
        fr.lasso(fr.accumulate("y ~ .", gaps, freq_weights=counts), penalty=0.05),
    ):
        assert (model.nobs, model.names) == (expected.nobs, expected.names)
        assert_allclose(model.params, expected.params, rtol=1e-13)


@pytest.mark.parametrize("level", [0, 3.3])
def test_a_constant_response(level):
    model = fr.lasso(X, np.full(120, level))
    assert model.params.tolist() == [level, *[0] * 6]
    assert np.isnan(model.rsquared)
    assert "is constant" in model.summary()
    assert model.predict(X[:2]).tolist() == [level] * 2


@pytest.mark.parametrize(
    "options",
    [{}, {"penalty": 0.1}, {"penalty": 0.1, "folds": None}, {"keep": "a", "positive": True}],
)
def test_it_is_stored_whole(options, tmp_path):
    model = fr.elastic_net('y ~ a * C(g, ref="r") + b', DATA, **options)
    model.save(tmp_path / "model.fastreg")
    for again in (fr.load(tmp_path / "model.fastreg"), pickle.loads(pickle.dumps(model))):
        assert json.dumps(again.to_dict(), allow_nan=False) == json.dumps(model.to_dict())
        assert again.predict(DATA).tolist() == model.predict(DATA).tolist()
        assert again.at(0.01).coef == model.at(0.01).coef
        assert str(again.summary()) == str(model.summary())


def test_it_is_applied_to_rows_as_a_fit_is():
    data = DATA.assign(k=np.arange(120) % 5, zero=0.0)
    data.loc[0, ["g", "y"]] = "only in a dropped row", np.nan
    model = fr.lasso('y ~ a + zero + C(g, ref="r") * h', data, penalty="1se", folds="k")
    data["zero"] = 5.0
    fitted = model.predict(data)
    assert np.isnan(fitted).tolist() == [True] + [False] * 119
    assert_allclose(model.augment(data)["resid"], data["y"] - fitted, atol=1e-14)
    assert model.score(data).rsquared == pytest.approx(model.rsquared, rel=1e-13)
    with closing(sqlite3.connect(":memory:")) as database:
        data.to_sql("t", database)
        found = database.execute(f"SELECT {model.to_sql('sqlite')} FROM t").fetchall()
    assert_allclose(np.array(found, float).ravel(), fitted, rtol=1e-13)


def test_it_says_why_it_has_no_tests():
    model = fr.lasso(X, Y)
    with pytest.raises(AttributeError, match="same rows chose them"):
        model.pvalues  # noqa: B018
    assert "no standard errors" in model.summary()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": -1}, "not negative"),
        ({"penalty": np.nan}, "finite"),
        ({"penalty": "best"}, '"min" or "1se"'),
        ({"penalties": [1, -1]}, "not negative"),
        ({"penalties": 100}, "must list"),
        ({"l1_ratio": 1.5}, "from 0 to 1"),
        ({"keep": "z"}, "keep takes whole terms"),
        ({"formula": "y ~ a | g"}, "after a bar"),
        ({"formula": "y ~ a | b ~ c", "penalty": 1}, "after a bar"),
        ({"formula": "y ~ poly(a + 1e9, 5, raw=TRUE)", "penalty": 0}, "Centre"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(fr.DataError, match=words):
        fr.elastic_net(**{"formula": "y ~ a + b", "data": DATA} | options)


def test_a_rule_needs_folds():
    with pytest.raises(fr.DataError, match="penalty as a number"):
        fr.lasso(fr.accumulate(X, Y))
    with pytest.raises(fr.DataError, match="had no folds"):
        fr.lasso(X, Y, penalty=1, folds=None).at("min")


@pytest.mark.parametrize("options", [{}, {"penalty": 0.1, "folds": None}, {"penalties": [1, 0]}])
def test_the_plot_draws_the_path(options):
    from matplotlib import pyplot

    model = fr.lasso(X, Y, **options)
    figure = fr.plot.path(model)
    pyplot.close(figure)
    assert len(figure.axes) == 2 - ("penalty" in options)
    assert figure.axes[0].get_legend().get_texts()[0].get_text() == "x1"
    penalties, slopes = figure.axes[0].lines[1].get_data()
    assert slopes[-1] == pytest.approx(model.at(penalties[-1]).coef["x1"] * X[:, 0].std())
