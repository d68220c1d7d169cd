"""One label is never taken for two, whichever types hold it."""

import datetime as dt
import unicodedata
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._design.keys import Key
from fastreg._design.levels import Spellings
from fastreg._sources.labels import as_level

TOWNS = ["Zürich", "Genève", "서울", "Bern"]
DAYS = np.array(["2024-01-31", "2024-02-29", "1999-12-31", "2031-07-04"], "M8[D]")
WAITS = np.array([90, 86_400, 7, 30_000_001], "m8[s]")
TENTHS = np.array([0.1, 0.7, 2.5, 1234.56])
WHOLE = np.array([3, 1, 20, 0])


def decomposed(texts):
    return [unicodedata.normalize("NFD", text) for text in texts]


def objects(values):
    return np.array(list(values), object)


def coded(values):
    return pa.array(values).dictionary_encode()


SPELLINGS = {
    "text": [
        objects(TOWNS),
        np.array(decomposed(TOWNS)),
        pd.array(decomposed(TOWNS), "string[python]"),
        pd.Categorical(decomposed(TOWNS)),
        pl.Series(decomposed(TOWNS)),
        pl.Series(decomposed(TOWNS), dtype=pl.Categorical),
        pa.array(decomposed(TOWNS)),
        coded(TOWNS),
        objects(text.encode() for text in decomposed(TOWNS)),
    ],
    "fractions": [
        TENTHS,
        TENTHS.astype("f4"),
        pd.Categorical(TENTHS.astype("f4")),
        coded(TENTHS.astype("f4")),
        objects(Decimal(f"{each:.3f}") for each in TENTHS),
        pl.Series(TENTHS, dtype=pl.Float32),
    ],
    "whole": [
        WHOLE,
        WHOLE.astype("u1"),
        WHOLE.astype("f4"),
        WHOLE.astype(float),
        pd.array(WHOLE, "Int16"),
        pd.Categorical(WHOLE.astype(float)),
        objects(map(Decimal, WHOLE.tolist())),
    ],
    "truth": [
        np.array([True, False]),
        pd.array([True, False]),
        pd.Categorical([True, False]),
        np.array([1, 0]),
    ],
    "dates": [
        DAYS,
        DAYS.astype("M8[ns]"),
        DAYS.astype(object),
        pd.Categorical(DAYS.astype("M8[us]")),
        pa.array(DAYS.tolist(), pa.date64()),
        pl.Series(DAYS),
    ],
    "durations": [WAITS, WAITS.astype("m8[ns]"), WAITS.astype(object), pa.array(WAITS)],
}
DOUBTFUL = {
    "fractions": [TENTHS.astype(str)],
    "whole": [WHOLE.astype(str), WHOLE.astype(float).astype(str)],
    "truth": [objects(["True", "False"]), objects(["true", "FALSE"])],
    "dates": [
        DAYS.astype(str),
        DAYS.astype(int),
        pd.DatetimeIndex(DAYS).tz_localize("Asia/Tokyo").array,
        pd.Categorical(pd.DatetimeIndex(DAYS).tz_localize("UTC")),
    ],
    "durations": [WAITS.astype(int), pd.Categorical(WAITS), WAITS.astype(int).astype("M8[s]")],
}


def batch(labels, codes):
    column = labels.gather(codes) if isinstance(labels, pl.Series) else labels.take(codes)
    return {"g": column, "y": np.array(codes) + np.arange(len(codes)) % 3 / 7}


COUNTS = {
    "keys": lambda data: len(fr.ols_by("y ~ 1", data, by="g")),
    "clusters": lambda data: (
        fr.ols("y ~ 1", data, cov_type="cluster", cluster="g").df_inference + 1
    ),
    "levels": lambda data: len(fr.ols("y ~ C(g)", data).names),
    "levels in groups": lambda data: len(
        fr.ols_by("y ~ C(g)", [each | {"k": each["y"] * 0} for each in data], by="k").names
    ),
    "accumulators": lambda data: len(
        sum(
            (fr.accumulate("y ~ C(g)", each) for each in data[1:]),
            fr.accumulate("y ~ C(g)", data[0]),
        )
        .fit()
        .names
    ),
}


@pytest.mark.parametrize("use", COUNTS)
@settings(max_examples=120)
@given(st.sampled_from(list(SPELLINGS)), st.data())
def test_one_label_is_never_taken_for_two(use, kind, data):
    """Types that are plainly alike are right; any others are right or refused."""
    is_plain = data.draw(st.booleans())
    choices = list(SPELLINGS[kind])
    if kind in DOUBTFUL and not is_plain:  # just one, since two spellings in text are two labels
        choices.append(data.draw(st.sampled_from(DOUBTFUL[kind])))
    forms = data.draw(st.lists(st.sampled_from(choices), min_size=2, max_size=3))
    count = len(forms[0])
    batches = [batch(form, data.draw(st.permutations(range(count))) * 2) for form in forms]
    try:
        found = COUNTS[use](batches)
    except fr.DataError:
        if is_plain and (kind not in ("dates", "truth") or use in ("keys", "clusters")):
            raise
    else:
        assert found == count


BOTH = [*TOWNS, *decomposed(TOWNS)]


@pytest.mark.parametrize("use", ["keys", "clusters", "levels"])
@pytest.mark.parametrize(
    "labels",
    [
        objects(BOTH),
        pa.array(BOTH),
        coded(BOTH),
        pd.Categorical(BOTH),
        pl.Series(BOTH),
        pl.Series(BOTH, dtype=pl.Enum(list(dict.fromkeys(BOTH)))),
        objects([*TOWNS, *map(str.encode, TOWNS)]),
        objects([*TENTHS.tolist(), *TENTHS.astype("f4")]),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_two_spellings_in_one_column(labels, use):
    assert COUNTS[use]([batch(labels, list(range(8)))]) == 4


@pytest.mark.parametrize("use", ["keys", "clusters", "levels"])
def test_a_number_beside_its_text_is_refused(use):
    with pytest.raises(fr.DataError, match="both as a number and as text"):
        COUNTS[use]([batch(objects([1, 2, "1", "x"]), [0, 1, 2, 3])])


@pytest.mark.parametrize("use", ["keys", "clusters"])
@pytest.mark.parametrize(
    ("exact", "rounded"),
    [
        (np.array([1 / 3, 2.0]), "f4"),
        (np.float32([0.1, 2]).astype(float), "f4"),
        (np.array([2**53 + 1, 5]), "f8"),
        ([20240101, 7], "f4"),
    ],
)
def test_labels_that_one_batch_rounded_are_refused(exact, rounded, use):
    forms = np.array(exact), np.array(exact, rounded)
    with pytest.raises(fr.DataError, match="two precisions"):
        COUNTS[use]([batch(form, [0, 1, 0]) for form in forms])


@pytest.mark.parametrize("use", ["keys", "clusters"])
def test_partitions_agree_as_batches_do(use):
    def partitions(*forms):
        parts = [pd.DataFrame(batch(form, [0, 1, 2, 3] * 2)) for form in forms]
        return dd.from_map(pd.DataFrame.copy, parts, meta=parts[0][:0], enforce_metadata=False)

    assert COUNTS[use](partitions(TENTHS, TENTHS.astype("f4"), TENTHS)) == 4
    assert COUNTS[use](partitions(objects(TOWNS), objects(decomposed(TOWNS)))) == 4
    with pytest.raises(fr.DataError, match="as a number and as text"):
        COUNTS[use](partitions(WHOLE, WHOLE.astype(str)))


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_fit_predicts_and_a_key_is_found_from_every_spelling(kind):
    forms = SPELLINGS[kind]
    codes = list(range(len(forms[0])))
    data = batch(forms[0], codes * 3)
    means = data["y"].reshape(3, -1).mean(0)
    fit, fits = fr.ols("y ~ C(g)", data), fr.ols_by("y ~ 1", data, by="g")
    for form in forms:
        keys = form.to_pylist() if isinstance(form, pa.Array) else list(form)
        assert_allclose([fits[key].params[0] for key in keys], means)
        if kind != "truth":
            assert_allclose(fit.predict(batch(form, codes)), means)


@pytest.mark.parametrize(
    ("stored", "value"),
    [
        ("Zu\u0308rich", "Zürich"),
        (float(np.float32(0.1)), np.float32(0.1)),
        (0.1, float(np.float32(0.1))),
        ("0 days 01:30:00", pd.Timedelta("90min")),
        ("-1 days +23:59:59.500000", pd.Timedelta("-0.5s")),
        ("1 day, 0:00:07", dt.timedelta(1, 7)),
        ("2024-03-01", pd.Timestamp("2024-03-01")),
    ],
)
def test_levels_as_format_1_spelled_them_are_found(stored, value):
    known = Key(("C(g)",), (stored,))
    spellings = Spellings([known, Key(("C(g)",), (12,))])
    assert spellings.as_fitted([known._replace(levels=(as_level(value),))]) == (known,)


@pytest.mark.parametrize("town", ["Zürich", "Zu\u0308rich"])
def test_a_stored_fit_with_a_decomposed_label_predicts(town):
    fit = fr.load(Path(__file__).parents[1] / "stored" / "v1" / "fit-decomposed-label.fastreg")
    assert_allclose(fit.predict({"x": 1, "town": town}), fit.params.sum())


def test_chunks_with_their_own_dictionaries():
    chunk = pa.DictionaryArray.from_arrays
    many = [[f"{prefix}{i}" for i in range(100)] for prefix in "ab"]
    chunks = [chunk(pa.array(range(100), pa.int8()), names) for names in many]
    chunks.append(chunk(pa.array([0, 1, 2, None, 3], pa.int8()), ["b7", None, "a3", "b7"]))
    table = pa.table({"g": pa.chunked_array(chunks), "y": np.arange(205.0)})
    fits = fr.ols_by("y ~ 1", table, by="g")
    assert (len(fits), fits.nobs.sum()) == (200, 203)
    assert_allclose(fits["b7"].params, (107 + 200 + 204) / 3)
    assert fits.table().to_arrow()["g"].to_pylist() == sorted(many[0] + many[1])


def test_categories_keep_their_order_over_many_batches():
    order = [f"k{i}" for i in range(5000, 0, -1)]
    data = pd.DataFrame({"g": pd.Categorical(order, order), "y": np.arange(5000.0)})
    batches = [data[start : start + 100] for start in range(4900, -1, -100)]
    fits = fr.ols_by("y ~ 1", batches, by="g")
    assert fits.keys.tolist() == order
    assert fits.params[:, 0].tolist() == data["y"].tolist()
    assert fits.table().to_pandas()["g"].dtype == data["g"].dtype


@pytest.mark.parametrize(
    "later",
    [
        pl.Series("g", ["a", "b"], pl.Enum(["a", "b"])),
        pl.Series("g", ["a", "b"], pl.Enum(["c", "a", "b"])),
        pl.Series("g", ["a", "b"], pl.Categorical),
        pl.Series("g", ["a", "b"]),
    ],
)
def test_an_enum_lends_its_categories_to_no_other_column(later):
    first = pl.DataFrame({"g": pl.Series(["a", "b"], dtype=pl.Enum(["b", "a"])), "y": [1, 10]})
    fits = fr.ols_by("y ~ 1", [first, pl.DataFrame({"g": later, "y": [3, 20]})], by="g")
    assert {key: fit.params[0] for key, fit in dict(fits).items()} == {"a": 2, "b": 15}


@pytest.mark.parametrize(("start", "unit"), [(10**17, "ns"), (-(10**17), "ns"), (10**17, "us")])
def test_long_durations_a_tick_apart_are_different_labels(start, unit):
    codes, noise = np.arange(60) % 3, np.random.default_rng(0).normal(size=(2, 60))
    data = pd.DataFrame({"x": noise[0], "y": noise[1], "c": (codes + start).astype(f"m8[{unit}]")})
    wanted = fr.ols("y ~ x", data, cov_type="cluster", cluster=codes).bse
    for form in [data[:30], data[30:]], data.astype({"c": "category"}):
        assert_allclose(fr.ols("y ~ x", form, cov_type="cluster", cluster="c").bse, wanted)
    assert_allclose(
        np.sort(fr.ols("y ~ 0 + C(c)", data).params), np.sort(data.y.groupby(codes).mean())
    )
