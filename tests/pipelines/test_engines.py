import datetime
import os
import signal
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from operator import add, or_

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from engines import (
    CUTS,
    FORMULA,
    assert_same_diagnostics,
    assert_same_fit,
    dask_client,
    on_dask,
    on_spark,
    pieces,
    spark_session,
    table,
)

import applied
import fastreg as fr
from fastreg._config import thread_count
from fastreg._sources.batch import Request
from fastreg._sources.open import open_source

DATA = table()

pytestmark = [
    pytest.mark.engine,
    pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas"),
]


@pytest.fixture(scope="module")
def client():
    with dask_client() as client:
        yield client


@pytest.fixture(scope="module")
def spark():
    with spark_session() as spark:
        yield spark


@pytest.fixture(scope="module", params=["Dask", "Spark"])
def spread(request):
    """Makes a frame with a partition for each pandas frame in a list."""
    if request.param == "Spark":
        return partial(on_spark, request.getfixturevalue("spark"))
    request.getfixturevalue("client")
    return on_dask


@pytest.fixture(scope="module")
def frame(spread):
    return spread(pieces(DATA))


@pytest.fixture
def da(client):
    import dask.array

    return dask.array


def test_empty_partitions_and_a_level_that_only_one_has(frame):
    assert_same_fit(fr.ols(FORMULA, frame, weights="w"), fr.ols(FORMULA, DATA, weights="w"))


def test_an_accumulator_takes_a_frame_and_then_rows_in_memory(frame):
    total = fr.accumulate("y ~ .", frame).update(DATA)
    assert_same_fit(total.fit(), fr.ols("y ~ .", [DATA, DATA]))


def test_correlations_leave_out_text(frame):
    found, expected = fr.corr_matrix(frame), fr.corr_matrix(DATA)
    assert (found.names, found.nobs, found.notes) == (expected.names, 399, expected.notes)
    np.testing.assert_allclose(found.r, expected.r, rtol=1e-12)


def test_effects_instruments_and_two_ways_of_clusters(spread):
    rows = np.arange(len(DATA))
    data = DATA.assign(
        unit=rows // 3 % 90, era=[f"e{n % 7}" for n in rows], z=np.sin(rows) + DATA.a
    )
    formula, options = "y ~ g | unit + era | a ~ z", {"weights": "w", "cluster": ["unit", "era"]}
    fit, expected = (fr.ols(formula, each, **options) for each in (spread(pieces(data)), data))
    assert_same_fit(fit, expected)
    assert fit.absorbed == expected.absorbed
    np.testing.assert_allclose(fit.predict(data), expected.predict(data), rtol=1e-10)
    assert_same_fit(fr.accumulate(formula, spread(pieces(data))).fit(), fr.ols(formula, data))


def test_the_lasso_by_labelled_and_by_dealt_folds(frame):
    found, expected = (
        fr.lasso(FORMULA, data, folds="store", weights="w") for data in (frame, DATA)
    )
    np.testing.assert_allclose(
        found.path["cv_mse"][:100], expected.path["cv_mse"][:100], rtol=1e-12
    )
    np.testing.assert_allclose(found.at(0.1).params, expected.at(0.1).params, rtol=1e-12)
    sizes = fr.cross_validate(FORMULA, frame, folds=7).folds["nobs"]
    assert sizes.tolist() == [57] * 7


def test_stepwise(frame):
    found, expected = (fr.stepwise("y ~ .", data) for data in (frame, DATA))
    assert found.selected == expected.selected
    assert_same_fit(found.fit, expected.fit)


@pytest.mark.parametrize(
    "options", [{"cov_type": "HC3"}, {"cov_type": "cluster", "cluster": "store"}], ids=str
)
def test_robust_errors(frame, options):
    assert_same_fit(fr.ols(FORMULA, frame, **options), fr.ols(FORMULA, DATA, **options))


def test_ols_by(frame):
    found, expected = (fr.ols_by("y ~ a + b", data, by=["g", "store"]) for data in (frame, DATA))
    assert (list(found), list(found.status)) == (list(expected), list(expected.status))
    np.testing.assert_allclose(found.params, expected.params, rtol=1e-12)
    np.testing.assert_allclose(found.bse, expected.bse, rtol=1e-12)


def test_diagnose(frame):
    fit = fr.ols(FORMULA, DATA, weights="w")
    found = fit.diagnose(frame)
    assert_same_diagnostics(found, fit.diagnose(DATA))
    with pytest.raises(fr.DataError, match=r"rows needs the rows in order, which (Dask|Spark)"):
        _ = found.rows


def test_the_tree_takes_each_partition_once_in_order_on_one_thread(spread):
    parts = pieces(DATA, range(36))

    def work(part):
        return [(row, thread_count(None)) for row in part_rows(part)]

    def part_rows(part):
        request = Request(("a",))
        return [value for batch in part.batches(request) for value in batch.columns["a"].values]

    assert open_source(spread(parts)).only(["a"]).reduce(work, add) == [
        (value, 1) for value in DATA["a"][:35]
    ]


def test_a_bad_value_is_refused_by_partition_and_row(spread):
    bad = spread(pieces(DATA.assign(a=DATA["a"].mask(DATA.index == 251, np.inf))))
    row = 100 if spread is not on_dask else 251  # its position, or its label
    with pytest.raises(
        fr.DataError, match=rf"^Partition 4: Column 'a' has an infin.* row {row}\."
    ) as e:
        fr.ols(FORMULA, bad)
    assert e.type is fr.DataError
    assert "\n" not in str(e.value)


def test_what_cannot_be_done_there_is_refused_by_name(frame):
    with pytest.raises(fr.DataError, match=r"no column 'stor'\. Did you mean 'store'"):
        fr.ols("y ~ stor", frame)
    with pytest.raises(fr.DataError, match="weights must name a column"):
        fr.ols(FORMULA, frame, weights=DATA["w"])
    with pytest.raises(fr.DataError, match=r"on (Dask|Spark) they stay with the workers"):
        fr.ols(FORMULA, [frame, frame])
    with pytest.raises(fr.DataError, match=r'"HAC" needs the rows in order, which (Dask|Spark)'):
        fr.ols(FORMULA, frame, cov_type="HAC", maxlags=2)
    with pytest.raises(fr.DataError, match=r"needs the rows in order.*Use augment"):
        fr.ols(FORMULA, DATA).predict(frame)
    with pytest.raises(fr.DataError, match=r"Dask|Spark"):
        fr.rolling_ols("y ~ a", frame, window=10)


def test_odd_column_names(spread):
    names = {"a": "a.b", "b": "A.B", "w": "`w` 温度", "store": "c0", "g": "*"}
    odd = DATA.rename(columns=names)
    assert_same_fit(fr.ols("y ~ .", spread([odd])), fr.ols("y ~ .", odd))


def test_a_killed_dask_worker_loses_no_row_and_counts_none_twice(client, tmp_path):
    marker = tmp_path / "killed"

    def die_once(part):
        if 300 in part.index and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = on_dask(pieces(DATA, range(0, 401, 10)))
    fit = fr.ols(FORMULA, frame.map_partitions(die_once, meta=DATA.iloc[:0]))
    assert marker.exists()
    assert_same_fit(fit, fr.ols(FORMULA, DATA))
    client.wait_for_workers(2)


def test_unknown_and_known_dask_categories(client):
    unknown = on_dask(pieces(DATA)).astype({"g": "category"})
    assert not unknown["g"].cat.known
    assert_same_fit(fr.ols(FORMULA, unknown), fr.ols(FORMULA, DATA))
    ordered = {"g": pd.CategoricalDtype(list("rxqp"))}
    fit = fr.ols(FORMULA, on_dask(pieces(DATA)).astype(ordered))
    assert fit.names[-2:] == ["g[T.q]", "g[T.p]"]


def test_dask_partitions_that_disagree_are_refused(client):
    with pytest.raises(fr.DataError, match="'g' holds text in one part of the data and numbers"):
        fr.ols(FORMULA, on_dask([DATA, DATA.assign(g=1)]))


@pytest.mark.parametrize("intercept", [True, False])
def test_dask_arrays_with_chunks_that_differ(da, intercept):
    X, y, w = (DATA[columns].to_numpy() for columns in (["a", "b", "store"], "y", "w"))
    lazy = da.from_array(X, (tuple(np.diff(CUTS)), 2)), da.from_array(y, 33)
    expected = fr.ols(X, y, weights=w, intercept=intercept)
    assert_same_fit(fr.ols(*lazy, weights=w, intercept=intercept), expected)
    acc = fr.Accumulator(intercept=intercept).update(lazy[0], list(y), da.from_array(w, 99))
    assert_same_fit(acc.fit(), expected)
    np.testing.assert_allclose(fr.corr_matrix(lazy[0]).r, fr.corr_matrix(X).r, rtol=1e-12)


def test_second_passes_over_dask_arrays(da):
    X, y, store = (DATA[columns].to_numpy() for columns in (["a", "b"], "y", "store"))
    lazy = da.from_array(X, (tuple(np.diff(CUTS)), 1)), da.from_array(y, 33)
    fit = fr.ols(*lazy, cov_type="cluster", cluster=da.from_array(store, 50))
    assert_same_fit(fit, fr.ols(X, y, cov_type="cluster", cluster=store))
    assert_same_diagnostics(fit.diagnose(*lazy), fit.diagnose(X, y))


def test_dask_arrays_of_unknown_length(da):
    X, y = DATA[["a", "b"]].to_numpy(), DATA["y"].to_numpy()
    lazy_X, lazy_y = da.from_array(X, (90, 1)), da.from_array(y, 90)
    chosen, lazy_chosen = y > 2e6, lazy_y > 2e6
    expected = fr.ols(X[chosen], y[chosen])
    assert_same_fit(fr.ols(lazy_X[lazy_chosen], lazy_y[lazy_chosen]), expected)
    assert_same_fit(fr.ols(lazy_X[lazy_chosen], y[chosen]), expected)


def test_a_dask_frame_as_x(client):
    frame, columns = on_dask(pieces(DATA)), ["a", "b", "w"]
    expected = fr.ols(DATA[columns], DATA["y"], weights="w")
    for y in (frame["y"], DATA["y"], frame["y"].to_dask_array()):
        assert_same_fit(fr.ols(frame[columns], y, weights="w"), expected)
    assert_same_fit(fr.ols(frame["a"], frame["y"]), fr.ols(DATA["a"], DATA["y"]))
    with pytest.raises(fr.DataError, match=r"Partition \d: The pandas indexes of X and y differ"):
        fr.ols(frame[columns], DATA["y"][::-1])
    with pytest.raises(fr.DataError, match="X has 7 partitions but y has 1"):
        fr.ols(frame[columns], on_dask([DATA])["y"])


def test_dask_arrays_that_cannot_be_fitted(da):
    with pytest.raises(fr.DataError, match="X has 10 rows but y has 9"):
        fr.ols(da.ones((10, 2)), da.ones(9))
    with pytest.raises(fr.DataError, match="1 or 2 dimensions"):
        fr.ols(da.ones((10, 2, 2)), da.ones(10))
    with pytest.raises(fr.DataError, match="must have columns"):
        fr.ols("y ~ x", da.ones(10))


def test_spark_types(spark):
    day, moment = (
        datetime.date(2024, 1, 1),
        datetime.datetime(2024, 1, 1, tzinfo=datetime.timezone.utc),
    )
    rows = [
        (
            Decimal(i * i % 17) / 10,
            day + datetime.timedelta(i),
            moment + datetime.timedelta(hours=i**2),
            None if i == 5 else i % 3 == 0,
            None if i == 6 else 2**60 + i**3,
            None if i == 7 else "ab"[i % 2],
        )
        for i in range(30)
    ]
    schema = "y decimal(20, 3), day date, time timestamp, flag boolean, big long, g string"
    frame = spark.createDataFrame(rows, schema)
    expected = dict(zip(frame.columns, zip(*rows, strict=True), strict=True))
    assert_same_fit(fr.ols("y ~ .", frame), fr.ols("y ~ .", expected))
    assert fr.corr_matrix(frame).names == frame.columns[:-1]


def test_spark_tells_the_kinds_of_time(spark):
    frame = spark.range(3).selectExpr(
        "date_add(date'2024-01-01', int(id)) as day",
        "timestamp_seconds(id) as zoned",
        "timestamp_ntz'2024-01-01 08:00:00' as local",
        "make_dt_interval(int(id)) as wait",
    )

    def kinds(part):
        batches = part.batches(Request(("day", "zoned", "local", "wait")))
        return {(name, each.time.name) for batch in batches for name, each in batch.columns.items()}

    assert open_source(frame).reduce(kinds, or_) == {
        ("day", "DATES"),
        ("zoned", "ZONED"),
        ("local", "DATES"),
        ("wait", "DURATIONS"),
    }


def test_dask_x_and_y_stay_in_step_through_the_workers_shuffle(client):
    frame = on_dask(pieces(DATA.dropna(), range(0, 401, 100))).set_index("store")
    X, y = frame[["a", "b"]], frame["y"]
    expected = fr.ols(DATA.dropna()[["a", "b"]], DATA.dropna()["y"])
    assert_same_fit(fr.ols(X, y), expected)
    with pytest.raises(fr.DataError, match="may not correspond"):
        fr.ols(X.to_dask_array(), y.to_dask_array())


def test_spark_frames_that_cannot_be_fitted(spark):
    frame = spark.range(5).selectExpr("id as y", "id as x", "array(id) as list")
    with pytest.raises(fr.DataError, match="no rows"):
        fr.ols("y ~ x", frame.limit(0))
    with pytest.raises(fr.DataError, match="list holds"):
        fr.ols("y ~ list", frame)
    with pytest.raises(fr.DataError, match="months holds intervals of months"):
        fr.ols("y ~ months", frame.selectExpr("y", "make_ym_interval(0, int(x)) as months"))
    with pytest.raises(fr.DataError, match="2 columns named 'x'"):
        fr.ols("y ~ x", frame.select("y", "x", "x"))
    with pytest.raises(fr.DataError, match="pass a formula"):
        fr.ols(frame, frame["y"])


def test_augment_and_score_where_the_rows_are(frame):
    fit = fr.ols(FORMULA, DATA[:380])  # which lacks the level p
    lazy = fit.augment(frame, unseen="nan")
    assert type(lazy) is type(frame)
    found = lazy.toArrow().to_pandas() if hasattr(lazy, "toArrow") else lazy.compute()
    wanted = fit.predict(DATA, unseen="nan")
    assert list(found.columns) == [*DATA.columns, "fitted", "resid"]
    np.testing.assert_array_equal(found[["a", "fitted"]].T, [DATA["a"], wanted])
    np.testing.assert_allclose(found["resid"], DATA["y"] - wanted, atol=1e-9)
    score = fit.score(frame, unseen="nan")
    assert (score.nobs, score.nobs_dropped) == (379, 21)
    assert score.mse == pytest.approx(np.nanmean((DATA["y"] - wanted) ** 2))
    fit.augment(frame)  # it refuses that level only once it is computed


def test_many_fits_augment_where_the_rows_are(spread):
    data = DATA.assign(day=np.arange(len(DATA)) * 7 % len(DATA))
    frame, by_day = spread(pieces(data)), data.sort_values("day").groupby("store")["b"]
    known = data[data["store"] > 0]
    cases = [
        (fr.ols_by("b ~ 1", known, by="store"), 0, known.groupby("store")["b"].transform("mean")),
        (
            fr.rolling_ols("b ~ 1", data, by="store", on="day"),
            1,
            by_day.transform(lambda own: own.expanding().mean().shift()),
        ),
    ]
    for fits, lag, means in cases:
        lazy, wanted = fits.augment(frame, lag=lag, unseen="nan"), means.reindex(data.index)
        assert type(lazy) is type(frame)
        found = lazy.toArrow().to_pandas() if hasattr(lazy, "toArrow") else lazy.compute()
        np.testing.assert_allclose(found["fitted"], wanted, rtol=1e-12)
        np.testing.assert_allclose(found["resid"], data["b"] - wanted, atol=1e-12)


def test_sql_on_spark(spark):
    waits = {"wait": lambda rows: rows["start"] - rows["day"]}
    table = pa.Table.from_pandas(applied.NEW.assign(**waits), preserve_index=False)
    table = table.append_column("zoned", table["end"].cast(pa.timestamp("us", "UTC")))
    rows = spark.createDataFrame(table).coalesce(1)
    alike = ("intercept", "effects", "instruments", "powers of times")  # Spark plans slowly
    names = [name for name in applied.MODELS if not name.endswith(alike)]
    cases = {name: (applied.fitted(name), applied.expected(name)) for name in names}
    timed = fr.ols("y ~ zoned + wait", table)
    cases["zones and durations"] = timed, timed.predict(table)
    with spark_settings(spark, {"spark.sql.codegen.wholeStage": "false"}):
        found = rows.selectExpr(*(fit.to_sql("spark") for fit, _ in cases.values())).collect()
    for (name, (_, wanted)), column in zip(cases.items(), zip(*found, strict=True), strict=True):
        applied.assert_close(column, wanted, name)


@pytest.mark.parametrize("double_quotes", ["false", "true"])
def test_the_default_sql_on_spark(spark, double_quotes):
    data = DATA.dropna()[::20].replace({"q": "O'Brien"})
    wanted = data["y"] - smf.ols("y ~ b + w + store + g", data).fit().resid
    data = data.rename(columns={"b": "order", "w": 'unit "price`\\', "g": "MiXed"}).drop(
        columns="a"
    )
    with spark_settings(spark, {"spark.sql.ansi.doubleQuotedIdentifiers": double_quotes}):
        found = spark.createDataFrame(data).selectExpr(fr.ols("y ~ .", data).to_sql()).collect()
    np.testing.assert_allclose([row[0] for row in found], wanted, rtol=1e-12)


@contextmanager
def spark_settings(spark, settings):
    for key, value in settings.items():
        spark.conf.set(key, value)
    try:
        yield
    finally:
        for key in settings:
            spark.conf.unset(key)


@pytest.mark.usefixtures("client")
def test_an_effect_stays_nested_where_a_row_lacks_another_way_of_clustering():
    """Firm 0 is numbered first in its partition, but is not in the first pair of clusters."""
    rng, rows = np.random.default_rng(0), np.arange(60)
    data = pd.DataFrame(
        {"firm": rows % 6, "year": np.where(rows, rows % 5, np.nan)}
        | {"x": rng.normal(size=60), "y": rng.normal(size=60)}
    )
    model, ways = "y ~ x | firm + year", ["firm", "year"]
    fit = fr.ols(model, on_dask([data[:30], data[30:]]), cluster=ways)
    assert fit.bse == pytest.approx(fr.ols(model, data[1:], cluster=ways).bse, rel=1e-10)
