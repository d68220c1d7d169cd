"""Which weightings go together in one sum."""

import numpy as np
import pytest

import fastreg as fr

ROWS = {"x": [1, 2, 4, 5], "y": [3, 1, 8, 7], "w": [1, 2, 3, 4], "v": [90, 10, 20, 50]}


def summed(**weights):
    return fr.accumulate("y ~ x", ROWS, **weights)


@pytest.mark.parametrize("other", [{}, {"weights": "v"}, {"freq_weights": "w"}], ids=str)
def test_named_weights_go_with_no_others(other):
    weighted, rest = summed(weights="w"), summed(**other)
    for first, second in [(weighted, rest), (rest, weighted)]:
        with pytest.raises(fr.DataError, match=r"weights must agree.*weights='w'"):
            first.merge(second)
    with pytest.raises(fr.DataError, match="weights must agree"):
        fr.Accumulator("y ~ x", weights="w").merge(rest)
    assert (weighted.nobs, rest.nobs) == (4, summed(**other).nobs)


def test_an_update_that_forgets_the_weights_is_refused_with_its_stream_unread():
    total, stream = fr.Accumulator("y ~ x").update(ROWS, weights="w"), iter([ROWS] * 3)
    with pytest.raises(fr.DataError, match="the other no weights"):
        total.update(stream)
    assert total.nobs == 4
    assert len(list(stream)) >= 2  # the first batch gives the names of the columns


@pytest.mark.parametrize(
    ("first", "second", "weights"),
    [
        ({"weights": "w"}, {"weights": "w"}, ROWS["w"] * 2),
        ({"weights": "w"}, {"weights": ROWS["v"]}, ROWS["w"] + ROWS["v"]),
        ({}, {"weights": ROWS["v"]}, [1] * 4 + ROWS["v"]),
        ({"freq_weights": "w"}, {}, ROWS["w"] + [1] * 4),
        ({"freq_weights": "w"}, {"freq_weights": "v"}, ROWS["w"] + ROWS["v"]),
    ],
)
def test_vectors_and_counts_mean_what_they_say(first, second, weights):
    expected = np.polyfit(ROWS["x"] * 2, ROWS["y"] * 2, 1, w=np.sqrt(weights))[::-1]
    parts = [summed(**first), summed(**second)]
    for total in (
        sum(parts, fr.Accumulator()),
        sum(parts, fr.Accumulator("y ~ x")) + fr.Accumulator("y ~ x"),
        fr.Accumulator("y ~ x").update(ROWS, **first).update(ROWS, **second),
    ):
        np.testing.assert_allclose(total.fit().params, expected, rtol=1e-12)
