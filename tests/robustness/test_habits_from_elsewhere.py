"""What users of other tools type first either works or names the remedy."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fastreg as fr

DATA = pd.DataFrame({"x": [1, 2, 3, 4, 5], "z": [0, 1, 1, 0, 0], "y": [2, 4, 5, 4, 5]})
FIT = fr.ols("y ~ x", DATA)
ENTRY_POINTS = [
    fr.ols,
    fr.best_subsets,
    fr.stepwise,
    partial(fr.ols_by, by=[1] * 5),
    partial(fr.rolling_ols, window=4),
]


@pytest.mark.parametrize("function", ENTRY_POINTS)
def test_the_formula_and_the_data_may_be_named(function):
    assert repr(function(formula="y ~ x", data=DATA)) == repr(function("y ~ x", DATA))
    with pytest.raises(fr.DataError, match="X and y, or a formula"):
        function(DATA, formula="y ~ x")
    with pytest.raises(fr.DataError, match="X and y, or a formula"):
        function(data=DATA)


def test_the_data_of_a_residual_analysis_may_be_named(tmp_path):
    np.testing.assert_allclose(FIT.diagnose(data=DATA).rows["resid"], [-0.8, 0.6, 1, -0.6, -0.2])
    FIT.report(tmp_path / "a.html", data=DATA)
    assert "Durbin-Watson" in (tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("function", [*ENTRY_POINTS, fr.accumulate])
def test_data_before_the_formula_is_put_right(function):
    with pytest.raises(fr.DataError, match=r'\("y ~ x", data\)'):
        function(DATA, "y ~ x")


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: fr.ols("data.csv", "y ~ x"), "formula comes before"),
        (lambda: fr.ols(DATA, "y"), r'\("y ~ \.", data\)'),
        (lambda: fr.ols(DATA.y, DATA[["x", "z"]]), "X comes before y"),
        (lambda: fr.ols(np.ones(5), np.ones((5, 2))), "X comes before y"),
        (lambda: fr.corr("x", "y"), "corr_matrix"),
        (lambda: fr.corr_matrix(DATA).pair("x", "Y"), "Did you mean 'y'"),
        (lambda: FIT.t_test("x = 3"), "Tests take names"),
        (lambda: FIT.f_test([[0, 1]]), "Tests take names"),
        (lambda: FIT.diagnose(), "holds no rows"),
        (lambda: FIT.diagnose(DATA, data=DATA), "not both"),
    ],
)
def test_a_refusal_names_the_remedy(call, remedy):
    with pytest.raises(fr.DataError, match=remedy):
        call()


@pytest.mark.parametrize(
    "use", [lambda t: t[:3], lambda t: t[0], lambda t: t[list(t)], np.asarray, pd.DataFrame]
)
def test_a_table_is_not_mistaken_for_a_frame_or_for_its_names(use):
    for table in (FIT.coef_table(), FIT.diagnose(DATA).rows):
        with pytest.raises(TypeError, match="to_pandas"):
            use(table)


def test_many_fits_are_not_mistaken_for_their_keys():
    with pytest.raises(TypeError, match="to_pandas"):
        pd.DataFrame(fr.ols_by("y ~ x", DATA, by="z"))


def test_a_table_can_be_fitted():
    rows = FIT.diagnose(DATA).rows
    again = fr.ols("I(fitted + resid) ~ fitted", rows, cov_type="HC0")
    assert again.params == pytest.approx([0, 1])


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_durations_are_levels_in_days(frame):
    stay = np.array([12, 240, 48, 12, 240, 48], "m8[h]").astype("m8[ms]")
    fit = fr.ols("y ~ C(stay)", frame({"stay": stay, "y": [1, 5, 2, 3, 9, 4]}))
    assert fit.coef == pytest.approx({"Intercept": 2, "C(stay)[T.2]": 1, "C(stay)[T.10]": 5})
    assert fit.predict({"stay": stay[:1].astype("m8[ns]")}) == pytest.approx([2])
