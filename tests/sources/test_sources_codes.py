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


def test_fractions_that_differ_only_in_spelling_are_not_merged(file_of, tmp_path):
    path = file_of(["1.1", "1.10", "1.2"])
    for call in lambda: fr.ols("y ~ C(g)", path), lambda: fr.ols_by("y ~ 1", path, by="g"):
        with pytest.raises(fr.DataError, match=r"line 3: .*'1\.10', and earlier '1\.1'.*--text g"):
            call()
    fit = fr.ols("y ~ g", data := fr.scan(path, text="g"))
    assert fit.coef == pytest.approx({"Intercept": 3, "g[T.1.10]": 0.5, "g[T.1.2]": 2})
    np.testing.assert_allclose(fit.predict(data), MEANS * 2)
    with pytest.raises(fr.DataError, match="no column 'gg'"):
        fr.ols("y ~ g", fr.scan(path, text="gg"))
    (other := tmp_path / "other.csv").write_text("g,y\n1.10,4\n")
    with pytest.raises(fr.DataError, match=r"other\.csv, line 2"):
        fr.ols("y ~ C(g)", [file_of(["1.1", "1.2", "1.3"]), other])


@pytest.mark.parametrize("form", ["{} {}:00", "{}T{}", "{}T{}:00Z", "{} {}:00+00:00"])
def test_times_as_levels_predict_between_frames_and_files(file_of, form):
    times = [("2024-01-31", "00:00"), ("2024-01-31", "08:30"), ("2024-02-01", "09:00")]
    path = file_of([form.format(*time) for time in times])
    frame = {"g": np.array(["T".join(time) for time in times] * 2, "M8[ns]"), "y": Y}
    for fitted, new in (frame, path), (path, frame):
        np.testing.assert_allclose(fr.ols("y ~ C(g)", fitted).predict(new), MEANS * 2)
