"""Keys come back as the data had them, so that results join back."""

import datetime as dt
import pickle
import uuid
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastreg as fr

MONTHS = pd.date_range("2024-01-01", periods=3, freq="MS")
PLAIN = {
    "zoned": MONTHS.tz_localize("Asia/Tokyo"),
    "dates": list(MONTHS.date),
    "seconds": MONTHS.as_unit("s"),
    "durations": pd.to_timedelta([1, 2, 3], "h"),
    "categories": pd.Categorical(["lo", "mid", "hi"], ["lo", "mid", "hi", "spare"], ordered=True),
    "nullable": pd.array([1, 2, 3], "Int16"),
    "booleans": pd.array([False, True, True]),
    "float32": np.array([0.1, 0.2, 0.3], "f4"),
    "decimals": [Decimal("0.10"), Decimal("0.25"), Decimal("7.00")],
    "bytes": [b"a", b"b", b"\xff"],
    "text": ["Bern", "Gene\u0300ve", "Zu\u0308rich"],
    "times of day": [dt.time(8), dt.time(9), dt.time(10)],
}
KEYS = PLAIN | {
    "periods": MONTHS.to_period("M"),
    "intervals": pd.interval_range(0, 3),
    "bins": pd.cut([1, 2, 3], 3),
    "categories of periods": pd.Categorical(MONTHS.to_period("M")),
    "categories of dates": pd.Categorical(MONTHS),
    "categories of zoned times": pd.Categorical(MONTHS.tz_localize("America/Lima")),
    "categories of durations": pd.Categorical(pd.to_timedelta([1, 2, 3], "h")),
    "arrow": pd.array(MONTHS.date, pd.ArrowDtype(pa.date32())),
    "identifiers": [uuid.UUID(int=n) for n in range(3)],
    "tuples": [(1, "a"), (1, "b"), (2, "a")],
}
with suppress(AttributeError):  # old pandas cannot read the zones of new dateutil
    KEYS["dateutil"] = MONTHS.tz_localize("dateutil/Europe/Paris")


def frame(kind):
    keys = pd.Series(KEYS[kind]).take([2, 0, 1] * 4).reset_index(drop=True)
    data = pd.DataFrame({"k": keys, "y": np.arange(12.0) ** 2})
    return data.assign(mean=data.groupby("k", observed=True)["y"].transform("mean"))


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("given", ["name", "vector", "batches", "vector beside batches", "two"])
def test_keys_join_back_in_pandas(kind, given):
    data = frame(kind).assign(other="all")
    source = [data[:1], data[1:2], data[2:]] if "batches" in given else data
    by = data["k"] if "vector" in given else ["other", "k"] if given == "two" else "k"
    fits = pickle.loads(pickle.dumps(fr.ols_by("y ~ 1", source, by=by)))
    table = fits.table().to_pandas()
    assert table["k"].dtype == data["k"].dtype
    joined = data.merge(table, on="k", how="left")
    assert_allclose(joined["Intercept"], data["mean"])
    for key, part in data.groupby(by if given == "two" else "k", observed=True):
        assert_allclose(fits[key].params, part["y"].mean())
    for key, fit in dict(fits).items():
        rows = [each == (key[1] if given == "two" else key) for each in data["k"].array]
        assert_allclose(fit.params, data["y"][rows].mean())
    assert "3 fits" in repr(fits) or kind == "booleans"


@pytest.mark.parametrize("kind", [kind for kind in PLAIN if kind != "times of day"])
@pytest.mark.parametrize("source", ["polars", "arrow", "parquet", "pandas"])
def test_keys_join_back_in_polars_and_arrow(kind, source, tmp_path):
    data = frame(kind)
    data.to_parquet(path := tmp_path / "data.parquet")
    arrow, polars = pa.Table.from_pandas(data), pl.from_pandas(data)
    given = {"polars": polars, "arrow": [arrow[:2], arrow[2:]], "parquet": path, "pandas": data}
    table = fr.ols_by("y ~ 1", given[source], by="k").table()
    joined = polars.join(table.to_polars(), on="k", maintain_order="left")
    assert_allclose(joined["Intercept"], data["mean"])
    assert_allclose(data.merge(table.to_pandas(), on="k", how="left")["Intercept"], data["mean"])
    if source in ("arrow", "pandas"):
        joined = arrow.join(table.to_arrow(), "k").sort_by("y")
        assert_allclose(joined["Intercept"], data["mean"])


def test_a_key_of_another_kind_of_time_is_not_found():
    moment = pd.Timestamp("2024-01-01")
    keys = {
        "plain": moment,
        "zoned": moment.tz_localize("UTC"),
        "span": pd.Timedelta(1, "D"),
        "": 1,
    }
    for kind, key in keys.items():
        fits = fr.ols_by("y ~ 1", pd.DataFrame({"k": [key] * 2, "y": [1, 2]}), by="k")
        assert [name for name, other in keys.items() if other in fits] == [kind]


def test_keys_behave_as_a_plain_array():
    keys = fr.ols_by("y ~ 1", {"k": [5, 3, 5], "y": [1, 2, 4]}, by="k").keys
    assert (repr(keys), type(keys + 1), type(keys.max())) == ("array([3, 5])", np.ndarray, np.int64)
    assert pl.Series(keys).to_list() == pd.Series(keys).tolist() == pa.array(keys).to_pylist()


@pytest.mark.parametrize("kind", ["periods", "intervals"])
def test_pandas_own_types_come_back_through_arrow(kind):
    data = frame(kind)
    fits = fr.ols_by("y ~ 1", pa.Table.from_pandas(data), by="k")
    assert fits.keys.tolist() == list(KEYS[kind])
    assert_allclose(data.merge(fits.table().to_pandas(), how="left")["Intercept"], data["mean"])


def test_keys_that_mix_numbers_and_words_are_text_in_typed_frames():
    table = fr.ols_by("y ~ 1", {"k": [1, "none"] * 2, "y": [1, 2, 4, 8]}, by="k").table()
    assert table.to_polars()["k"].to_list() == table.to_arrow()["k"].to_pylist() == ["1", "none"]


@pytest.mark.parametrize("form", ["%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%Y-%m-%d"])
def test_a_files_dates_are_keys_in_order_of_time(form, tmp_path):
    days = pd.date_range("2023-12-30", periods=4)
    data, path = pd.DataFrame({"day": days[::-1], "y": [3.0, 2, 1, 0]}), tmp_path / "rows.csv"
    data.to_csv(path, index=False, date_format=form)
    fits = fr.ols_by("y ~ 1", path, by="day")
    assert fits.keys.tolist() == days.strftime("%Y-%m-%d").tolist()
    assert_allclose(fits.params[:, 0], [0, 1, 2, 3])
    assert_allclose([fits.predict(path), fits.predict(data)], [data.y, data.y])


def test_keys_that_may_or_may_not_be_dates(tmp_path):
    def keys(*cells, **options):
        (path := tmp_path / "rows.csv").write_text("k,y\n" + "".join(f"{x},1\n" for x in cells))
        return fr.ols_by("y ~ 1", fr.scan(path, **options), by="k").keys.tolist()

    assert keys("1/5/2024", "01/05/2024", "1/13/2024") == ["2024-01-05", "2024-01-13"]
    assert keys("1.2.3", "1.2.10") == ["1.2.10", "1.2.3"]
    assert keys("2024-01-05", "0000-00-00", "") == ["0000-00-00", "2024-01-05"]
    for cells in ["1/2/2024", "1/3/2024"], ["30/01/24", "31/01/24"]:
        with pytest.raises(fr.DataError, match=r"date_format.*text="):
            keys(*cells)
        assert keys(*cells, text="k") == cells


@pytest.mark.parametrize(
    "keys",
    [["09", "10"], ["10", "130A"], ["NA", "EU"], ["true", "maybe"], ["1/31/2024", "2/1/2024"]],
)
def test_a_file_of_any_one_key_finds_its_fit(keys, tmp_path):
    data, path = pd.DataFrame({"k": keys, "y": [1.0, 2]}), tmp_path / "rows.csv"
    for fits in fr.ols_by("y ~ 1", data, by="k"), fr.rolling_ols("y ~ 1", data, by="k", on="y"):
        for row in 0, 1:
            data[row : row + 1].to_csv(path, index=False)
            assert fits.predict(path).tolist() == [row + 1]


def test_codes_from_a_file_are_found_as_text(tmp_path):
    (path := tmp_path / "rows.csv").write_text("k,y\n09,1\n10,2\n")
    fits = fr.ols_by("y ~ 1", path, by="k")
    assert fits.predict({"k": fits.keys}).tolist() == [1, 2]
