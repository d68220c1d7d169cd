import pickle
import runpy
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastreg as fr
from applied import MODELS, NEW, TRAIN, assert_close, expected, fitted, floats
from fastreg._inference.sql.dialect import Dialect

DUCKDB = duckdb.connect(config={"threads": 1})


def on_sqlite(sql, frame):
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql("t", connection, index=False)
        return [row[0] for row in connection.execute(f"SELECT {sql} FROM t")]


def on_duckdb(sql, frame):
    if duckdb.__version__.startswith("1.") and sql.count("`") > 1:
        pytest.skip("DuckDB reads backticks from version 2")
    DUCKDB.register("t", pa.table(frame))
    return [row[0] for row in DUCKDB.execute(f"SELECT {sql} FROM t").fetchall()]


ENGINES = {"sqlite": on_sqlite, "duckdb": on_duckdb}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", MODELS)
def test_the_sql_predicts(name, engine):
    found = ENGINES[engine](fitted(name).to_sql(), NEW)
    assert_close(found, expected(name))
    assert [each is None for each in found] == np.isnan(expected(name)).tolist()


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_fit_writes_the_same_predictions(name):
    sql = pickle.loads(pickle.dumps(fitted(name))).to_sql("sqlite")
    assert_close(on_sqlite(sql, NEW), expected(name))


def test_a_fit_from_format_1_keeps_its_rounded_terms():
    folder = Path(__file__).parents[1] / "stored"
    fit, frame = (
        fr.load(folder / "v1/fit-square-of-seconds.fastreg"),
        runpy.run_path(folder / "cases.py")["table"](),
    )
    found = floats(on_duckdb(fit.to_sql("duckdb"), frame))
    np.testing.assert_allclose(found, fit.predict(frame), rtol=1e-8)


def test_against_numpy():
    X = np.column_stack([np.ones(len(TRAIN)), TRAIN["x"], TRAIN["i"] / 2, TRAIN["h"] == "v"])
    X = np.column_stack([X, TRAIN["h"] == "w"])
    sql = fr.ols("y ~ x + I(i / 2) + h", TRAIN).to_sql()
    assert_close(on_sqlite(sql, TRAIN), X @ np.linalg.lstsq(X, TRAIN["y"], rcond=None)[0])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.text("'\"\\`${}-;a \n", max_size=5), min_size=2, max_size=4, unique=True))
def test_any_label_stays_text(labels):
    frame = pd.DataFrame({"g": labels * 2, "y": np.arange(2.0 * len(labels))})
    sql = fr.ols("y ~ C(g)", frame).to_sql()
    for run in ENGINES.values():
        assert_close(run(sql, frame), frame.groupby("g")["y"].transform("mean"))


def test_a_label_in_decomposed_unicode():
    frame = TRAIN.assign(g=[unicodedata.normalize("NFD", label) for label in TRAIN["g"]])
    assert_close(on_sqlite(fitted("labels").to_sql(), frame), fitted("labels").predict(TRAIN))


def test_duckdb_matches_any_unicode_form():
    frame = pd.DataFrame({"g": ["\u2126", "\u03a9", "Vi\u00ea\u0323t", "a"], "y": [1, 3, 5, 7]})
    assert_close(on_duckdb(fr.ols("y ~ g", frame).to_sql("duckdb"), frame), [2, 2, 5, 7])


def test_any_keyword_can_name_a_column():
    words = [row[0] for row in DUCKDB.execute("FROM duckdb_keywords()").fetchall()]
    words = {*words, "index", "raise", "current_date", "user", "rowid", "1e3", "2020"}
    names = [word.title() for word in sorted(words)]
    found = " + ".join(f"CAST({Dialect('standard', {}).column(x)} AS DOUBLE)" for x in names)
    for run in ENGINES.values():
        assert run(found, pd.DataFrame(1, [0], names)) == [len(names)]


@pytest.mark.parametrize("name", ["z", "order", "unit price"])
def test_sqlite_does_not_read_a_missing_column_as_text(name):
    fit = fr.ols("y ~ .", TRAIN[["y", "x", "z"]].rename(columns={"z": name}))
    with pytest.raises(sqlite3.OperationalError, match=f"no such column: {name}"):
        on_sqlite(fit.to_sql(), TRAIN[["x"]])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.text("'\"\\`-;/*.a \n", min_size=1, max_size=5))
def test_any_name_stays_a_name(name):
    frame = pd.DataFrame({name: [1.0, 1, 4, 4]})
    for run in ENGINES.values():
        assert_close(run(fr.ols(frame, [2, 4, 8, 10]).to_sql(), frame), [3, 3, 9, 9])


def test_nan_in_a_comparison_is_no_number():
    sql = fr.ols("y ~ I(x > 0)", TRAIN).to_sql()
    assert np.isnan(DUCKDB.execute(f"SELECT {sql} FROM (SELECT 'nan'::DOUBLE x)").fetchall()[0][0])


def test_dates_and_nanoseconds():
    frame = TRAIN.assign(
        day=TRAIN["day"].dt.date,
        start=pd.Timestamp("2024-03-01") + pd.to_timedelta(TRAIN["i"] * 10**8 + 1, "ns"),
    )
    fit = fr.ols("y ~ day + start", frame)
    found = floats(on_duckdb(fit.to_sql(), frame))
    np.testing.assert_allclose(found, fit.predict(frame), rtol=1e-11)


@pytest.mark.parametrize("formula", ["y ~ zoned + wait", "y ~ C(at) + C(lag)", "y ~ x | at + lag"])
def test_zones_and_durations_need_a_dialect(formula):
    frame = TRAIN.assign(
        zoned=TRAIN["start"].dt.tz_localize("Asia/Tokyo"),
        wait=TRAIN["start"] - TRAIN["day"],
        at=TRAIN["shift"].dt.tz_localize("Asia/Tokyo"),
        lag=pd.to_timedelta(TRAIN["i"] * 7, "h"),
    )
    fit = fr.ols(formula, frame)
    assert_close(on_duckdb(fit.to_sql("duckdb"), frame), fit.predict(frame))
    with pytest.raises(fr.DataError, match=r"Column '(zoned|at)' holds times with a zone.*duckdb"):
        fit.to_sql()


def test_a_wide_model_is_not_too_deep():
    X = np.random.default_rng(0).normal(size=(1100, 1001))
    fit = fr.ols(X, X[:, 0] + np.arange(1100) % 2)
    frame = pd.DataFrame(X[:3], columns=fit.names[1:])
    assert_close(on_sqlite(fit.to_sql(), frame), fit.predict(frame))


def test_the_most_levels_of_effects():
    at = np.arange(20_002)
    frame = pd.DataFrame({"id": at // 2, "x": np.sin(at), "y": np.cos(at)})
    fit = fr.ols("y ~ x | id", frame[2:])
    assert_close(on_sqlite(fit.to_sql(), frame[-9:]), fit.predict(frame[-9:]))
    with pytest.raises(fr.DataError, match="effects id have 10,001 levels"):
        fr.ols("y ~ x | id", frame).to_sql()


@pytest.mark.parametrize(
    ("columns", "dialect", "message"),
    [
        ({"${a}": [1, 2, 4]}, "standard", "cannot be quoted"),
        ({"${a}": [1, 2, 4]}, "spark", "cannot be quoted"),
        ({"g": ["a\0b", "a\0b", "c"]}, "standard", "null character"),
        ({"a": [1, 2, 4, 3], "A": [0, 1, 1, 0]}, "duckdb", "ignores case"),
        ({"a": [1, 2, 4]}, "oracle", "dialect must be"),
    ],
)
def test_what_sql_cannot_say_is_refused(columns, dialect, message):
    rows = len(next(iter(columns.values())))
    fit = fr.ols("y ~ .", columns | {"y": [1, 5, 2, 9][:rows]})
    with pytest.raises(fr.DataError, match=message):
        fit.to_sql(dialect)


def test_nested_functions_cannot_exhaust_the_memory():
    fit = fr.ols(f"y ~ {'log1p(' * 25}z{')' * 25}", TRAIN)
    with pytest.raises(fr.DataError, match="characters"):
        fit.to_sql()
