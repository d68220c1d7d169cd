import pickle
from fractions import Fraction

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastreg as fr
from applied import MODELS, NEW, TRAIN, assert_close, expected, fitted, floats
from fastreg.cli.commands import main

pytestmark = pytest.mark.filterwarnings("ignore:The prediction is NaN")


def in_duckdb():
    return pytest.importorskip("duckdb", "2", reason="augment needs DuckDB 2")


KINDS = {
    "dict": lambda frame: dict(frame.items()),
    "pandas": lambda frame: frame,
    "Polars": pl.from_pandas,
    "lazy Polars": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "DuckDB": lambda frame: in_duckdb().from_arrow(KINDS["Arrow"](frame)),
}
ROWS = TRAIN[["x", "h", "y", "w", "select"]]


def as_arrow(frame):
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)


def by_hand(frame):
    """The predictions of y ~ x + h."""

    def columns(rows):
        return np.column_stack([np.ones(len(rows)), rows["x"], rows["h"] == "v", rows["h"] == "w"])

    return columns(frame) @ np.linalg.lstsq(columns(ROWS), ROWS["y"], rcond=None)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_frame_keeps_its_kind_and_its_columns(kind):
    data = KINDS[kind](NEW)
    found = fr.ols("y ~ x + h", ROWS).augment(data)
    assert type(found) is type(data)
    table, before = as_arrow(found), as_arrow(data)
    assert table.column_names == [*NEW.columns, "fitted", "resid"]
    assert table.select(before.column_names).equals(before)
    assert_close(table["fitted"].to_pylist(), by_hand(NEW))
    assert_close(table["resid"].to_pylist(), NEW["y"] - by_hand(NEW))
    assert kind == "dict" or (table["fitted"].null_count, table["resid"].null_count) == (1, 2)


@pytest.mark.parametrize("kind", ["lazy Polars", "DuckDB"])
@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_fit(name, kind):
    fit = pickle.loads(pickle.dumps(fitted(name)))
    table = as_arrow(fit.augment(KINDS[kind](NEW), unseen="nan"))
    residuals = (np.log(NEW["y"] + 20) if name == "functions" else NEW["y"]) - expected(name)
    assert_close(table["fitted"].to_pylist(), expected(name))
    assert_close(table["resid"].to_pylist(), residuals)
    score = fit.score(KINDS[kind](NEW), unseen="nan")
    assert (score.nobs, score.mae) == (residuals.count(), pytest.approx(residuals.abs().mean()))


@pytest.mark.parametrize("kind", KINDS)
def test_no_rows_no_response_and_no_overwriting(kind):
    fit = fr.ols("y ~ x + h", ROWS)
    assert as_arrow(fit.augment(KINDS[kind](ROWS[:0]))).shape == (0, 7)
    once = fit.augment(KINDS[kind](ROWS[["x", "h"]]))
    with pytest.raises(fr.DataError, match="has a column 'fitted' already"):
        fit.augment(once)
    assert as_arrow(fit.augment(once, prefix="b_")).column_names == ["x", "h", "fitted", "b_fitted"]
    with pytest.raises(fr.DataError, match="no column 'h'"):
        fit.augment(KINDS[kind](ROWS[["x"]]))


def test_the_index_is_kept_and_the_frame_unchanged():
    frame = ROWS.set_index(["select", "w"]).iloc[::-1].droplevel(1)
    found = fr.ols("y ~ x + h", ROWS).augment(frame)
    assert found.index.equals(frame.index)
    assert "fitted" not in frame
    assert_close(found["fitted"], by_hand(frame))


def test_records():
    fit, records = fr.ols("y ~ x + h", ROWS), ROWS[:2].to_dict("records")
    assert_close([each["fitted"] for each in fit.augment(records)], by_hand(ROWS[:2]))
    assert fit.augment(records[0])["fitted"] == pytest.approx(by_hand(ROWS)[0])
    assert_close(fit.augment(ROWS.to_records())["fitted"], by_hand(ROWS))
    assert fit.augment([]) == []
    with pytest.raises(fr.DataError, match="Use predict"):
        fit.augment("rows.csv")


def test_a_masked_cell_stays_masked():
    rows = np.ma.array([(1, "u"), (2, "v")], dtype=[("x", "f8"), ("h", "U1")])
    rows["x"][0] = np.ma.masked
    found = fr.ols("y ~ x + h", ROWS).augment(rows)
    assert found["x"].tolist() == [None, 2]
    assert np.isnan(found["fitted"]).tolist() == [True, False]


@pytest.mark.parametrize("value", ["{}", "[{{'a': {}}}]"])
def test_duckdb_values_that_text_would_change_are_refused(value):
    union = value.format("union_value(n := 1)::UNION(n INT, s VARCHAR)")
    rows = in_duckdb().sql(f"SELECT 1 AS x, [1, 2]::INT[2] AS pair, {union} AS u")
    with pytest.raises(fr.DataError, match=r"'u' holds .*UNION"):
        fr.ols("y ~ x", ROWS).augment(rows)


def test_a_duckdb_that_would_give_freed_memory_is_refused(monkeypatch):
    monkeypatch.setattr(duckdb, "__version__", "1.5.6")
    with pytest.raises(fr.DataError, match=r"DuckDB 2\.0 or later, not 1\.5\.6.*to_sql"):
        fr.ols("y ~ x", TRAIN).augment(duckdb.sql("SELECT 1.5 AS x"))


@pytest.mark.parametrize("kind", ["lazy Polars", "DuckDB"])
def test_a_lazy_frame_is_not_read_until_it_is_collected(kind):
    found = fitted("labels").augment(KINDS[kind](NEW))
    with pytest.raises(Exception, match="level 'new', which the fit never saw"):
        as_arrow(found)


def test_residuals_keep_digits_that_the_prediction_cannot_hold():
    y = [1e15, 1e15 + 1, 1e15 + 1]
    exact = [float(Fraction(each) - sum(map(Fraction, y)) / 3) for each in y]
    assert fr.ols("y ~ 1", {"y": y}).augment({"y": y})["resid"] == pytest.approx(exact, rel=1e-14)


@pytest.mark.parametrize("form", [*KINDS, "file", "batches"])
def test_score(form, tmp_path):
    NEW[ROWS.columns].to_csv(path := tmp_path / "new.csv", index=False)
    data = {"file": path, "batches": iter([NEW[:1], NEW[1:40], NEW[40:]])}.get(form)
    score = fr.ols("y ~ x + h", ROWS).score(data or KINDS[form](NEW))
    errors = (NEW["y"] - by_hand(NEW)).dropna()
    mse = (errors**2).mean()
    wanted = {"nobs": 88, "nobs_dropped": 2, "mse": mse, "rmse": mse**0.5}
    wanted |= {"mae": errors.abs().mean(), "rsquared": 1 - mse / NEW["y"][errors.index].var(ddof=0)}
    assert score.to_dict() == pytest.approx(wanted, rel=1e-12)


def test_score_with_weights_counts_and_arrays():
    fit, errors = fr.ols("y ~ x + h", ROWS), ROWS["y"] - by_hand(ROWS)
    weighted = fit.score(ROWS, weights="w")
    assert weighted.mse == pytest.approx(np.average(errors**2, weights=ROWS["w"]))
    counted = fr.ols("y ~ x + h", ROWS, freq_weights="select")
    repeated = ROWS.loc[ROWS.index.repeat(ROWS["select"])].drop(columns="select")
    assert counted.score(ROWS).to_dict() == pytest.approx(counted.score(repeated).to_dict())
    X, y = ROWS[["x", "w"]].to_numpy(), ROWS["y"].to_numpy() + 1e9
    explained = (X - X.mean(0)) @ np.linalg.lstsq(X - X.mean(0), y - 1e9, rcond=None)[0]
    wanted = explained.var() / (y - 1e9).var()
    assert fr.ols(X, y).score(X, y).rsquared == pytest.approx(wanted, rel=1e-10)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (ROWS[["x", "h"]], {}, "no column 'y'"),
        (ROWS[:0], {}, "No row"),
        (NEW, {"missing": "raise"}, "row 0"),
        (ROWS.assign(w=-1), {"weights": "w"}, "negative"),
        (ROWS.assign(h="z"), {}, "never saw"),
        (ROWS, {"unseen": "drop"}, "unseen must be"),
    ],
)
def test_score_refuses(data, options, message):
    with pytest.raises(fr.DataError, match=message):
        fr.ols("y ~ x + h", ROWS).score(data, **options)


GAPS = pd.DataFrame(
    {
        "y": [1, 3, 5, 8, None, 2, 4, 7],
        "g": pd.Categorical(["a", "a", "b", "b", "10", "weightless", "alone", "a"]),
        "h": ["u", "u", "v", "v", "u", "u", None, "u"],
        "w": [1, 1, 1, 1, 1, 0, 1, 1],
    }
)
GAPS["g"] = GAPS["g"].cat.add_categories("declared")


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize("formula", ["y ~ g + h", "y ~ g * h", "y ~ 0 + g:h", "y ~ g | h"])
@pytest.mark.parametrize("how", ["fit", "row by row", "saved"])
def test_a_level_of_dropped_rows_gives_nan(formula, how):
    fit = fr.ols(formula, GAPS, weights="w")
    if how == "row by row":
        sums = fr.accumulate(formula, [GAPS[j : j + 1] for j in range(8)], weights="w")
        fit = pickle.loads(pickle.dumps(sums)).fit()
    elif how == "saved":
        fit = pickle.loads(pickle.dumps(fit))
    found = fit.predict({"g": ["a", "10", "weightless", "alone"], "h": "u"})
    np.testing.assert_allclose(found, [11 / 3, np.nan, np.nan, np.nan])
    assert np.isnan(fit.predict({"g": [10], "h": "v"})).all()  # as a CSV file would have it
    with pytest.raises(fr.DataError, match=r"'declared', which the fit never saw.*unseen="):
        fit.predict({"g": "declared", "h": "u"})


def test_any_number_of_unseen_levels():
    ids = np.arange(10_000)
    fit = fr.ols("y ~ C(select)", ROWS)
    wanted = ROWS.groupby("select")["y"].mean().reindex(ids)
    np.testing.assert_allclose(fit.predict({"select": ids}, unseen="nan"), wanted)
    table = fit.predict_interval({"select": ids}, unseen="nan")
    assert np.isnan(table["obs_ci_upper"]).tolist() == wanted.isna().tolist()


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_the_command_keeps_columns(suffix, tmp_path):
    frame = ROWS[:6].assign(id=["007", "NA", "1.10", None, "O'Brien", "9007199254740993"])
    frame.loc[2] = None
    frame.loc[4, "h"] = "new"
    new, model, out = (str(tmp_path / x) for x in (f"new.{suffix}", "model.fastreg", "out.parquet"))
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(new, index=False)
    fr.ols("y ~ x + h", ROWS).save(model)
    command = ["predict", model, new, new, "-o", out, "--keep", "id", "--keep", "x"]
    assert main(command) == 2
    assert main([*command, "--unseen", "nan"]) == 0
    found = pd.read_parquet(out)
    assert list(found.columns[:3]) == ["id", "x", "mean"]
    assert found["id"].fillna("").tolist() == frame["id"].fillna("").tolist() * 2
    assert_close(floats(found["x"].replace("", None)), np.tile(frame["x"], 2))
    assert_close(found["mean"], np.tile(np.where(frame["h"] == "new", np.nan, by_hand(frame)), 2))
    assert main([*command[:-1], "mean", "--unseen", "nan"]) == 2


def test_a_kept_column_is_not_changed_to_suit_the_first_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    fr.ols("y ~ x", ROWS).save("model.fastreg")
    pd.DataFrame({"id": [5], "x": [1.0]}).to_parquet("a.parquet")
    command = ["predict", "model.fastreg", "a.parquet", "b.csv", "--keep=id", "-o", "out.parquet"]
    (tmp_path / "b.csv").write_text("id,x\n7,2\n")
    assert main(command) == 0
    assert pd.read_parquet("out.parquet")["id"].tolist() == [5, 7]
    (tmp_path / "b.csv").write_text("id,x\n007,2\n")
    assert main(command) == 2
    assert "'id' holds int64 in the first file" in capsys.readouterr().err
