"""Labels that look like numbers or like missing values."""

import numpy as np
import pytest

import fastreg as fr

Y = [1, 3, 2, 5, 4, 8]
MEANS = [3, 3.5, 5]


@pytest.fixture
def file_of(tmp_path):
    def save(labels):
        rows = (f"{g},{x},{y}\n" for x, (g, y) in enumerate(zip(labels * 2, Y, strict=True)))
        path = tmp_path / "codes.csv"
        path.write_text("g,x,y\n" + "".join(rows))
        return path

    return save


def test_a_leading_zero_sets_a_code_apart(file_of):
    path = file_of(["007", "7", "10"])
    expected = {"Intercept": 3.5, "C(g)[T.007]": -0.5, "C(g)[T.10]": 1.5}
    assert fr.ols("y ~ C(g)", path).coef == pytest.approx(expected)
    assert fr.ols("y ~ x", path, cov_type="cluster", cluster="g").df_inference == 2
    assert fr.ols_by("y ~ 1", path, by="g")["007"].params == pytest.approx([3])


def test_padded_codes_sort_among_numbers(file_of):
    path = file_of(["10", "09", "01"])
    assert list(fr.ols("y ~ C(g)", path).names) == ["Intercept", "C(g)[T.09]", "C(g)[T.10]"]
    assert fr.ols_by("y ~ 1", path, by="g").keys.tolist() == ["01", "09", "10"]


@pytest.mark.parametrize("labels", [["01", "02", "10"], ["1.50", "2", "x"], ["TRUE", "FALSE", "?"]])
def test_text_levels_predict_between_frames_and_files(file_of, labels):
    path, frame = file_of(labels), {"g": labels * 2, "y": Y}
    for formula in ("y ~ g", "y ~ C(g)"):
        np.testing.assert_allclose(fr.ols(formula, frame).predict(path), MEANS * 2)
    np.testing.assert_allclose(fr.ols("y ~ C(g)", path).predict(frame), MEANS * 2)


def test_a_fit_on_numbers_predicts_padded_codes(file_of):
    fit = fr.ols("y ~ C(g)", {"g": [1, 2, 10] * 2, "y": Y})
    np.testing.assert_allclose(fit.predict(file_of(["01", "02", "10"])), MEANS * 2)


@pytest.mark.parametrize(("labels", "new"), [(["007", "8", "9"], 7), (["1.1", "1.10", "2"], 1.1)])
def test_a_level_is_not_guessed(labels, new):
    with pytest.raises(fr.DataError, match="never saw"):
        fr.ols("y ~ g", {"g": labels * 2, "y": Y}).predict({"g": new})


def test_a_group_is_not_split_by_type():
    batches = [{"g": ["1", "2"] * 3, "y": Y}, {"g": [1, 2] * 3, "y": Y}]
    with pytest.raises(fr.DataError, match="both as a number and as text"):
        fr.ols_by("y ~ 1", batches, by="g")


@pytest.mark.parametrize("word", ["Na", "Nan", "Null"])
def test_a_word_that_resembles_missing_is_a_level(file_of, word):
    path = file_of(["K", word, "NaN"])
    assert fr.ols("y ~ g", path).coef == pytest.approx({"Intercept": 3, f"g[T.{word}]": 0.5})
