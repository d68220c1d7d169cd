"""Rows stay in step, and keep their labels."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastreg as fr

rng = np.random.default_rng(11)
DATA = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "spare"]).assign(
    y=lambda d: 3 * d.a - d.b + rng.normal(size=90),
    w=rng.uniform(1, 5, 90),
    k=rng.integers(0, 6, 90),
    g=rng.integers(0, 4, 90),
)


def weighted_fit(data):
    root = np.sqrt(data["w"].to_numpy())
    columns = np.c_[np.ones(len(data)), data[["a", "b"]]]
    return np.linalg.lstsq(columns * root[:, None], data["y"] * root, rcond=None)[0]


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    dd.from_pandas(DATA, 6).to_parquet(folder, write_index=False)
    return folder


STEPS = {
    "set_index": lambda f: f.assign(i=f["k"]).set_index("i"),
    "shuffle": lambda f: f.shuffle("k"),
    "sort": lambda f: f.sort_values("k"),
    "merge": lambda f: f.merge(
        dd.from_pandas(pd.DataFrame({"k": range(6)}), 3), on="k", broadcast=False
    ),
    "filter": lambda f: f[f["spare"] > -1],
    "reset_index": lambda f: f.reset_index(drop=True),
    "repartition": lambda f: f.repartition(npartitions=3),
    "arithmetic": lambda f: f.assign(a=f["a"] * 1, y=f["y"] + 0),
}


@pytest.mark.parametrize("form", ["frames", "arrays", "y as array", "y in memory", "dict"])
@settings(max_examples=10)
@given(st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=3, unique=True), st.booleans())
def test_dask_rows_are_never_out_of_step(parquet, form, steps, from_files):
    """Columns of one frame are right; what has lost that origin is right or refused."""
    frame = dd.read_parquet(parquet) if from_files else dd.from_pandas(DATA, 6)
    for step in steps:
        frame = STEPS[step](frame)
    X, y, w = frame[["a", "b"]], frame["y"], frame["w"]
    if form == "arrays":
        X, y, w = (each.to_dask_array() for each in (X, y, w))
    elif form == "dict":
        X = {"a": frame["a"], "b": frame["b"]}
    elif form != "frames":
        y = y.to_dask_array() if form == "y as array" else y.compute()
    try:
        found = fr.ols(X, y, weights=w).params
    except fr.DataError:
        if form == "frames":
            raise
    else:
        assert_allclose(found, weighted_fit(DATA[DATA.spare > -1] if "filter" in steps else DATA))


def test_files_that_dask_joins_before_a_shuffle(parquet):
    frame = STEPS["set_index"](dd.read_parquet(parquet).repartition(npartitions=3))
    assert_allclose(fr.ols(frame[["a", "b"]], frame.y, weights=frame.w).params, weighted_fit(DATA))


def test_keys_clusters_and_residuals_follow_a_shuffle():
    frame = dd.from_pandas(DATA, 6).set_index("k")
    X, y, plain = frame[["a", "b"]], frame["y"], (DATA[["a", "b"]], DATA["y"])
    fits = fr.ols_by(X, y, by=frame["g"], weights=frame["w"])
    assert_allclose(fits.params, [weighted_fit(part) for _, part in DATA.groupby("g")])
    fit = fr.ols(X, y, cov_type="cluster", cluster=frame["g"])
    assert_allclose(fit.bse, fr.ols(*plain, cov_type="cluster", cluster=DATA["g"]).bse)
    assert_allclose(fit.diagnose(X, y).skew, fit.diagnose(*plain).skew)


def test_one_shuffled_array_may_be_cut_into_columns():
    values = (
        dd.from_pandas(DATA, 6).set_index("k")[["a", "b", "y", "w"]].to_dask_array(lengths=True)
    )
    fit = fr.ols(values[:, :2], values[:, 2], weights=values[:, 3])
    assert_allclose(fit.params, weighted_fit(DATA))


def test_columns_that_were_shuffled_apart_are_refused():
    frame = dd.from_pandas(DATA, 6)
    X, y = frame[["a", "k"]].set_index("k"), frame[["y", "k"]].set_index("k")["y"]
    for pair in (X, y), (X.persist(), y.persist()), dask.persist(X, y), (X.compute(), y):
        with pytest.raises(fr.DataError, match="one Dask frame"):
            fr.ols(*pair)
    with pytest.raises(fr.DataError, match="one Dask frame"):
        fr.ols("y ~ a", {"a": X["a"], "y": y})


@pytest.mark.parametrize("step", ["merge", "shuffle", "set_index"])
def test_columns_that_were_persisted_apart_need_an_index_that_identifies_rows(step):
    frame = STEPS[step](dd.from_pandas(DATA, 6))
    X, y = frame[["a", "b"]].persist(), frame.y.persist()
    for form in X, X.compute():
        with pytest.raises(fr.DataError, match="one Dask frame"):
            fr.ols(form, y)
    frame = frame.persist()
    assert_allclose(fr.ols(frame[["a", "b"]], frame.y, weights=frame.w).params, weighted_fit(DATA))


def test_an_index_that_identifies_rows_pairs_them_wherever_they_are():
    frame = dd.from_pandas(DATA, 6)
    y, w = frame.y.persist(), frame.w
    for X in frame[["a", "b"]].persist(), DATA[["a", "b"]], DATA[["a", "b"]].to_numpy():
        assert_allclose(fr.ols(X, y, weights=w).params, weighted_fit(DATA))
    with pytest.raises(fr.DataError, match="indexes of X and y differ"):
        fr.ols(DATA[["a", "b"]][::-1], y)


FIT = fr.ols("y ~ a + b", DATA, weights="w")
CALLS = {
    "formula": lambda c: fr.ols("y ~ a + b", c("a", "b", "y"), weights=c("w")["w"]).params,
    "X": lambda c: fr.ols(c("a", "b"), c("y")["y"], weights=c("w")["w"]).params,
    "array X": lambda c: fr.ols(DATA[["a"]].to_numpy(), DATA.y, weights=c("w")["w"]).params,
    "batches": lambda c: fr.ols("y ~ a", [DATA[:40], DATA[40:]], weights=c("w")["w"]).params,
    "Y": lambda c: fr.ols_multi(c("a"), c("y", "b"), weights=c("w")["w"]).params,
    "by": lambda c: fr.ols_by(c("a"), DATA.y, by=c("g")).params,
    "cluster": lambda c: fr.ols(c("a"), DATA.y, cov_type="cluster", cluster=c("g")["g"]).bse,
    "rolling": lambda c: fr.rolling_ols(c("a", "b"), DATA.y, weights=c("w")["w"]).params,
    "update": lambda c: fr.Accumulator().update(c("a"), DATA.y, c("w")["w"]).fit().params,
    "corr": lambda c: fr.corr_matrix(c("a", "y"), weights=c("w")["w"]).r,
    "predict": lambda c: FIT.predict({"note": pd.Series([0])} | c("a", "b")),
    "intervals": lambda c: FIT.predict_interval(c("a", "b"), weights=c("w")["w"])["obs_ci_upper"],
    "diagnose": lambda c: FIT.diagnose(c("a", "b"), DATA.y, weights=c("w")["w"]).rows["resid"],
}


@pytest.mark.parametrize("call", CALLS)
@settings(max_examples=12)
@given(st.sampled_from(list("abywg")), st.permutations(range(90)))
def test_a_reordered_series_is_never_paired_by_position(call, moved, order):
    expected = CALLS[call](lambda *names: {name: DATA[name] for name in names})
    columns = dict(DATA.items()) | {moved: DATA[moved].take(order)}
    try:
        found = CALLS[call](lambda *names: {name: columns[name] for name in names})
    except fr.DataError as error:
        found = expected if "indexes" in str(error) else None
    assert_allclose(found, expected)


INDEXES = {
    "filtered": pd.Index(range(1000, 1270, 3)),
    "text": pd.Index([f"firm {i}" for i in range(90)], name="firm"),
    "dates": pd.date_range("2024-01-01", periods=90),
    "pairs": pd.MultiIndex.from_product([list("pqr"), range(30)]),
    "repeats": pd.Index([7, 8, 9] * 30),
}
NAMES_OF_ROW_4 = {
    "filtered": "1012",
    "text": "'firm 4'",
    "dates": "2024-01-05",
    "pairs": "('p', 4)",
    "repeats": "8 (position 4)",
}


@pytest.mark.parametrize("kind", INDEXES)
@pytest.mark.parametrize("form", ["frame", "batches", "dict", "frame and y", "series"])
def test_tables_of_rows_have_the_frames_index(kind, form):
    data = DATA.set_axis(INDEXES[kind])
    given = {
        "frame": [data],
        "batches": [[data[:50], data[50:]]],
        "dict": [dict(data.items())],
        "frame and y": [data[["a"]], data["y"]],
        "series": [data["a"], data["y"]],
    }[form]
    arguments = ["y ~ a", *given][-2:]
    fit = fr.ols(*arguments)
    d = fit.diagnose(*given)
    chunks = pd.concat([chunk.rows.to_pandas() for chunk in d.chunks()])
    tables = d.rows, fit.predict_interval(given[0]), fr.rolling_ols(*arguments, 9).table()
    for table in chunks, *(each.to_pandas() for each in tables):
        pd.testing.assert_index_equal(table.index, data.index, exact=False)
    resid = data["y"] - np.polyval(np.polyfit(data["a"], data["y"], 1), data["a"])
    assert_allclose(data.assign(e=d.rows.to_pandas()["resid"])["e"], resid)
    top = d.influential(3).to_pandas()
    assert list(top.index) == list(data.index[top["row"]])


@pytest.mark.parametrize("kind", INDEXES)
def test_a_row_is_named_by_its_label(kind, tmp_path):
    data, name = DATA.set_axis(INDEXES[kind]), NAMES_OF_ROW_4[kind]
    data.iloc[4, data.columns.get_loc("y")] = 500
    fit = fr.ols("y ~ a", data)
    assert f"Row {name} is an outlier" in " ".join(fit.diagnose(data).findings["sentence"])
    data.iloc[4, data.columns.get_loc("y")] = np.inf
    for call in (
        lambda: fr.ols("y ~ a", data),
        lambda: fr.ols(data["a"], data["y"]),
        lambda: fr.ols_by("y ~ a", data, by="g"),
        lambda: fr.ols_multi(data["a"], data[["b", "y"]]),
        lambda: fr.ols_multi(data["a"].to_numpy(), data[["b", "y"]]),
        lambda: fit.predict(data[["y"]].rename(columns={"y": "a"})),
    ):
        with pytest.raises(fr.DataError) as error:
            call()
        assert f"in row {name}." in str(error.value)


def test_labels_show_in_print_plots_and_reports(tmp_path):
    data = DATA.set_axis([f"<b>${i}$" for i in range(90)])
    data.loc["<b>$4$", "y"] = 500
    fit = fr.ols("y ~ a", data)
    d = fit.diagnose(data)
    assert repr(d.influential(1)).splitlines()[2].split()[:2] == ["<b>$4$", "4"]
    axes = fr.plot.influence(d, ax=pytest.importorskip("matplotlib.figure").Figure().add_subplot())
    assert "'<b>$4$'" in [text.get_text() for text in axes.texts if not text.get_parse_math()]
    fit.report(tmp_path / "report.html", data)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;b&gt;$4$" in page
    assert "<b>$" not in page
