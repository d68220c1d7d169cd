"""The model that is fitted is the one that was asked for."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.FitWarning")

rng = np.random.default_rng(0)
DATA = pd.DataFrame(rng.normal(size=(240, 3)), columns=["x", "z", "y"]).assign(
    f=rng.random(240) < 0.4,
    e=rng.random(240) < 0.5,
    g=rng.choice(list("abc"), 240),
    h=rng.choice(list("uv"), 240),
    w=rng.uniform(0.5, 2, 240),
)
TERMS = st.lists(
    st.lists(st.sampled_from("xzfegh"), min_size=1, max_size=3, unique=True), min_size=1, max_size=4
)


def projection(terms, intercept, data=DATA):
    """The fitted values from a column for every combination of levels, with no coding at all."""
    columns = [np.ones(len(data))] * intercept
    for term in terms:
        parts = [
            [data[name]] if name in "xz" else [data[name] == each for each in set(data[name])]
            for name in term
        ]
        columns += [np.prod(each, axis=0) for each in itertools.product(*parts)]
    X = np.column_stack(columns).astype(float)
    return X @ np.linalg.lstsq(X, data["y"], rcond=1e-10)[0]


def formula_of(terms, intercept, ref=None):
    spelled = {"g": f'C(g, ref="{ref}")'} if ref else {}
    right = " + ".join(":".join(spelled.get(name, name) for name in term) for term in terms)
    return f"y ~ {int(intercept)} + {right}"


@settings(max_examples=200)
@given(TERMS, st.booleans(), st.sampled_from([None, "b", "c"]))
def test_fitted_values_depend_on_no_base_level_and_no_order_of_terms(terms, intercept, ref):
    wanted = projection(terms, intercept)
    for order in terms, terms[::-1]:
        fit = fr.ols(formula_of(order, intercept, ref), [DATA[:90], DATA[90:]])
        assert_allclose(fit.predict(DATA), wanted, atol=1e-11)


@given(TERMS, st.booleans())
def test_a_boolean_is_a_factor_of_two_levels(terms, intercept):
    formula = formula_of(terms, intercept)
    fit, as_text = (fr.ols(formula, each) for each in (DATA, DATA.astype({"f": str, "e": str})))
    assert fit.names == [name.replace("[T.True]", "") for name in as_text.names]
    if not as_text.aliased:
        assert_allclose(fit.params, as_text.params, atol=1e-12)


@given(st.data(), st.booleans())
def test_a_sub_model_codes_booleans_as_its_own_formula_would(draws, intercept):
    whole = fr.accumulate("y ~ x * f * e + f * g", DATA)
    known = ["x", "f", "e", "g", "xf", "xe", "fe", "fg", "xfe"]
    terms = draws.draw(st.lists(st.sampled_from(known), min_size=1, max_size=3))
    fit, direct = (
        whole.fit(formula_of(terms, intercept)),
        fr.ols(formula_of(terms, intercept), DATA),
    )
    assert fit.names == direct.names
    assert_allclose(fit.params, direct.params, atol=1e-12)
    assert_allclose(fit.predict(DATA), projection(terms, intercept), atol=1e-11)


@pytest.mark.parametrize(
    "terms", ["0 + x + f + e + g", "x:g + x:f + z", "0 + x * f + e", "f + f:x + e"]
)
def test_selection_codes_booleans_as_ols_does(terms):
    table = fr.best_subsets(f"y ~ {terms}", DATA)
    for chosen, found in zip(table["terms"], table["ss_residual"], strict=True):
        columns = [each.split(":") for each in chosen]
        assert found == pytest.approx(((DATA.y - projection(columns, terms[0] != "0")) ** 2).sum())


@pytest.mark.parametrize("step", [1, -1])
def test_booleans_that_meet_numbers_are_numbers(step, tmp_path):
    batches = [DATA[:100], DATA[100:].astype({"f": int})][::step]
    wanted = fr.ols("y ~ f + f:x", DATA.astype({"f": int}))
    first, second = (fr.accumulate("y ~ f + f:x", each) for each in batches)
    by = fr.ols_by("y ~ f + f:x", [each.assign(k=1) for each in batches], by="k")
    for fit in fr.ols("y ~ f + f:x", batches), (first + second).fit(), by[1]:
        fit.save(tmp_path / "fit")
        assert fr.load(tmp_path / "fit").coef == pytest.approx(wanted.coef)
    assert_allclose(fr.rolling_ols("y ~ f + f:x", batches).params[-1], wanted.params)


def test_the_columns_of_x_are_numbers_whatever_their_type():
    assert fr.ols(DATA[["f", "e"]], DATA["y"], intercept=False).names == ["f", "e"]


PANEL = DATA.assign(person=np.arange(240) % 8, period=np.arange(240) // 60)
PANEL = PANEL.assign(school=PANEL.person**2 % 7 * 1.1, treated=PANEL.person < 3)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC1"])
@pytest.mark.parametrize("explained", ["school", "treated", "log1p(school)"])
def test_a_number_that_a_factor_explains_goes_and_no_level_does(explained, cov_type):
    options = {"weights": "w", "cov_type": cov_type}
    fit = fr.ols(f"y ~ {explained} + x + C(person) + z", PANEL, **options)
    without = fr.ols("y ~ x + C(person) + z", PANEL, **options)
    kept = np.delete(np.arange(len(fit.names)), 1)
    assert fit.aliased == [explained]
    assert_allclose(fit.params[kept], without.params, rtol=1e-12)
    assert_allclose(fit.cov_params()[np.ix_(kept, kept)], without.cov_params(), rtol=1e-10)
    assert fit.f_test(["x", "z"]).fvalue == pytest.approx(without.f_test(["x", "z"]).fvalue)
    assert_allclose(fit.predict(PANEL), without.predict(PANEL), rtol=1e-12)
    assert np.isnan(fit.predict(PANEL.assign(school=0.5, treated=~PANEL.treated))).all()
    fits = fr.ols_by(fit.formula, PANEL, by=np.zeros(240), weights="w")
    assert_allclose(fits.params[0], fit.params, rtol=1e-12)


@pytest.mark.parametrize("ref", range(4))
@pytest.mark.parametrize("dtype", [float, bool])
def test_the_level_that_must_go_is_the_one_that_ref_names(ref, dtype):
    effects = np.array([1.0, 0, 5, 7])
    data = PANEL.assign(y=PANEL.person + PANEL.period**2 + PANEL.treated * effects[PANEL.period])
    formula = f"y ~ treated:C(period, ref={ref}) + C(person) + C(period)"
    coef = fr.ols(formula, data.astype({"treated": dtype})).coef
    name = f"treated:C(period, ref={ref})"
    found = [coef[f"{name}[{period}]"] for period in range(4)]
    assert_allclose(
        found, np.where(np.arange(4) == ref, np.nan, effects - effects[ref]), atol=1e-12
    )


@given(
    st.sampled_from(["x + g", "x * g", "g * h", "x * f", "0 + g + h", "g + g:x", "g + h + f"]),
    st.sets(st.tuples(st.sampled_from("abc"), st.sampled_from("uv"), st.booleans()), min_size=1),
)
def test_a_column_of_fits_means_the_same_in_every_row(terms, cells):
    """With no noise, whatever some of the rows can tell of a coefficient is its true value."""
    truth = fr.ols(f"y ~ {terms}", DATA)
    data = DATA.assign(y=truth.predict(DATA))
    some = data[[cell in cells for cell in zip(data.g, data.h, data.f, strict=True)]]
    rows = pd.concat([data.assign(k=0), some.assign(k=1)], ignore_index=True)
    for fits in (
        fr.ols_by(truth.formula, rows, by="k"),
        fr.rolling_ols(truth.formula, rows, len(some), min_nobs=1),
    ):
        given = ~np.isnan(fits.params[-1])
        assert_allclose(fits.params[-1, given], truth.params[given], atol=1e-11)
        assert given[fits.names.index("x")] if terms == "x + g" else True
        assert given.all() or len(cells) < 12
