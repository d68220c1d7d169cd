"""What an analyst types first."""

import inspect

import pandas as pd
import pytest
from questions import DATA

import fastreg as fr


def test_corr_takes_names_and_data():
    found = fr.corr("a", "y", DATA)
    assert (found.names, found.r) == (("a", "y"), pytest.approx(DATA.a.corr(DATA.y)))
    repeated = DATA.loc[DATA.index.repeat(DATA.k)]
    counted = fr.corr("a", "y", data=DATA, freq_weights="k")
    assert counted.r == pytest.approx(repeated.a.corr(repeated.y))


def test_a_correlation_matrix_becomes_pandas_own():
    numbers = DATA[["a", "b", "y"]]
    pd.testing.assert_frame_equal(fr.corr_matrix(numbers).to_pandas(), numbers.corr())


@pytest.mark.parametrize(
    "function",
    list(
        filter(inspect.isfunction, (getattr(m, name) for m in (fr, fr.plot) for name in m.__all__))
    ),
    ids=lambda function: function.__name__,
)
def test_an_unknown_keyword_is_blamed_on_the_function_that_was_called(function):
    parameters = inspect.signature(function).parameters.values()
    needed = [
        None for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD
    ]
    with pytest.raises(TypeError, match=rf"^{function.__name__}\(\) got .* 'colour'"):
        function(*needed, colour=1)


def test_a_fits_formula_gives_the_fit_again_whatever_signs_its_names_hold():
    data = DATA.rename(columns={"a": "a＋b", "b": "收入（万元）", "g": "其中：食品", "w": "（w）"})
    fit = fr.ols("y ~ log(`a＋b`) + 收入（万元） + `其中：食品` + `（w）`", data)
    assert fit.formula == "y ~ log(`a＋b`) + 收入（万元） + 其中：食品 + `（w）`"
    assert fr.ols(fit.formula, data).coef == fit.coef
