"""Each source says which kind of time a column holds."""

import datetime as dt

import dateutil.tz
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from reading import batches, values

import fastreg as fr
from fastreg._sources.batch import Time
from fastreg._sources.columns import as_column

NOON = dt.datetime(1970, 1, 2, 12)
TIMES = {
    Time.DATES: NOON,
    Time.ZONED: dt.datetime(1970, 1, 2, 21, tzinfo=dt.timezone(dt.timedelta(hours=9))),
    Time.DURATIONS: dt.timedelta(hours=36),
}
VECTORS = {
    "list": list,
    "objects": lambda cells: pd.Series(cells, dtype=object),
    "pandas": pd.Series,
    "pandas scalars": lambda cells: list(pd.Series(cells)),
    "pandas arrow": lambda cells: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(cells))),
    "polars": pl.Series,
    "arrow": pa.array,
    "duckdb": lambda cells: pa.table(duckdb.from_arrow(pa.table({"t": cells})))["t"],
}


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("vector", VECTORS)
def test_the_kind_of_time(vector, time):
    column = as_column(VECTORS[vector]([TIMES[time], None]), "t")
    assert (column.time, values(column)) == (time, [1.5, None])


@pytest.mark.parametrize("time", TIMES)
def test_the_kind_of_a_categorical(time):
    for vector in pd.Categorical([TIMES[time]]), pa.array([TIMES[time]]).dictionary_encode():
        assert as_column(vector, "t").time is time


def test_date64_and_the_zones_of_dateutil():
    column = as_column(pa.array([NOON.date(), None], pa.date64()), "t")
    assert (column.time, values(column)) == (Time.DATES, [1, None])
    for zone in dateutil.tz.tzutc(), dateutil.tz.tzoffset(None, 3600), dateutil.tz.gettz("EST5EDT"):
        column = as_column(pd.Series([TIMES[Time.ZONED]]).dt.tz_convert(zone), "t")
        assert (column.time, values(column)) == (Time.ZONED, [1.5])


def test_nanoseconds_survive_in_a_list():
    moments = [pd.Timestamp(10**18 + 1, tz="UTC"), pd.Timestamp(10**18 + 2, tz="Asia/Tokyo")]
    assert as_column(moments, "t").values.tolist() == [10**18 + 1, 10**18 + 2]


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("other", [TIMES[Time.ZONED], TIMES[Time.DURATIONS], 3])
def test_a_column_that_mixes_kinds_is_refused(other, categorical):
    with pytest.raises(fr.DataError, match=r"t holds (both )?dates"):
        as_column([NOON, other], "t", categorical=categorical)


def test_a_word_among_dates_is_refused():
    with pytest.raises(fr.DataError, match="'unknown' in row 2"):
        fr.ols("y ~ t", {"t": [NOON, NOON.date(), "unknown"], "y": [1, 2, 4]})


@pytest.mark.parametrize("sign", ["", "-"])
@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz", "timestamp_ns"])
def test_duckdbs_infinite_times_are_refused(kind, sign):
    rows = f"('2020-01-01'::{kind}, 1), (null, 2), ('{sign}infinity'::{kind}, 3)"
    relation = duckdb.sql(f"select * from (values {rows}) v(t, y)")
    for data in relation, pa.table(relation), pl.from_arrow(pa.table(relation)):
        with pytest.raises(fr.DataError, match="'t' has an infinite value in row 2"):
            fr.ols("y ~ t", data)


def test_duckdbs_intervals():
    query = "select to_days(i::int) + to_hours(6) t from range(3) r(i)"
    (batch,) = batches(duckdb.sql(query))
    assert values(batch.columns["t"]) == [0.25, 1.25, 2.25]
    with pytest.raises(fr.DataError, match="intervals of months"):
        list(batches(duckdb.sql("select interval 1 month t")))


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("along", ["t", "x"])
def test_a_line_is_drawn_for_each_kind(time, along):
    days, x = np.arange(9), np.arange(9) % 4
    times = [TIMES[time] + dt.timedelta(int(day)) for day in days]
    data = {"t": times, "x": x, "y": 2 * days + 5 * x}
    with pytest.warns(fr.FitWarning, match="perfect"):
        fit = fr.ols("y ~ t + x", data)
    axes = fr.plot.fit_line(fit, data, x=along, ax=Figure().add_subplot())
    ends = axes.lines[0].get_ydata()[[0, -1]]
    assert_allclose(ends, np.array([0, 16]) + 5 * x.mean() if along == "t" else [8, 23])


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("term", ["C(t)", "coded"])
def test_a_line_holds_a_factor_of_each_kind(time, term):
    steps, x = np.array([0, 1, 1, 1, 0, 1]), np.array([0, 0, 1, 2, 2, 3])
    times = [TIMES[time] + dt.timedelta(int(step), 61) for step in steps]
    y = 7 * steps + x + np.array([0, 1, -2, 1, 0, 0]) / 10
    data = pd.DataFrame({"t": times, "coded": pd.Categorical(times), "x": x, "y": y})
    axes = fr.plot.fit_line(fr.ols(f"y ~ {term} + x", data), data, ax=Figure().add_subplot())
    assert_allclose(axes.lines[0].get_ydata()[[0, -1]], [7, 10])
