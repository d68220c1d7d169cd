import datetime
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from alike import AWKWARD, assert_same, awkward, ols_of, quiet_ols
from numpy.testing import assert_allclose, assert_array_equal

import exact
import fastreg as fr
from fastreg._design.roles import Roles
from fastreg._estimators.many.groups import SummingGroups
from fastreg._passes.inputs import model_rows
from fastreg._passes.runner import PassOptions, run
from kinds import HARD


def sales(n=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=n), "store": rng.integers(5, 11, n)})
    frame["g"], frame["region"] = rng.choice(list("pqr"), n), rng.choice(["west", "east"], n)
    return frame.assign(y=frame.a * frame.store + rng.normal(size=n))


@pytest.mark.parametrize("kind", AWKWARD)
def test_each_group_equals_its_own_ols(kernel, kind):
    rng = np.random.default_rng(1)
    X, y, options = awkward(kind, rng, 900)
    labels = np.where(rng.random(900) < 0.5, np.arange(900) // 50, -7)
    fits = fr.ols_by(X, y, by=labels, **options)
    assert_array_equal(fits.keys, np.unique(labels))
    for row, key in enumerate(fits):
        assert_same(fits, row, ols_of(labels == key, X, y, options))
        assert_same(fits, row, fits[key])


@pytest.mark.parametrize("kind", AWKWARD)
def test_each_of_hundreds_of_groups_equals_its_own_ols(kernel, kind):
    X, y, options = awkward(kind, np.random.default_rng(1), 6000)
    labels = np.arange(6000) // 40 * 2 + np.arange(6000) % 2
    fits = fr.ols_by(X, y, by=labels, **options)
    for key in range(0, 300, 10):
        assert_same(fits, key, ols_of(labels == key, X, y, options))


@pytest.mark.parametrize("groups", [3, 300])
@pytest.mark.parametrize("kind", HARD)
def test_digits_against_exact_arithmetic(kernel, kind, groups):
    X, y = kind(np.random.default_rng(2), 200 * groups)
    fits = fr.ols_by(X, y, by=np.arange(len(y)) % groups)
    truth = exact.solve(X[1::groups], y[1::groups])
    assert exact.coefficient_digits(fits.params[1], truth) > 10
    assert exact.digits(fits.bse[1], truth.bse) > 10


@pytest.mark.parametrize("predictors", [0, 3, 4, 7, 8])
def test_hundreds_of_groups_at_each_width(kernel, predictors):
    rng = np.random.default_rng(predictors)
    X, y, labels = rng.normal(size=(9000, predictors)), rng.normal(size=9000), np.arange(9000) % 300
    X[:, :1], y[-1] = 2.0**50 + np.round(4 * X[:, :1]), np.nan  # whole, so none of it is rounding
    fits, fit = fr.ols_by(X, y, by=labels), fr.ols(X[299::300], y[299::300])
    assert_same(fits, 299, fit)
    assert (fits[299].nobs_dropped, fits[299].llf) == (1, pytest.approx(fit.llf))


def test_against_statsmodels():
    data = sales()
    fits = fr.ols_by("y ~ a + g", data, by=["region", "store"])
    assert fits.keys.tolist() == [key for key, _ in data.groupby(["region", "store"])]
    for row, (key, part) in enumerate(data.groupby(["region", "store"])):
        truth = smf.ols("y ~ a + g", part).fit()
        for member in ("params", "bse", "pvalues"):
            assert_allclose(getattr(fits, member)[row], getattr(truth, member)[fits.names], 1e-9)
        assert fits[key].llf == pytest.approx(truth.llf)


def test_degenerate_groups_stop_nothing():
    nan = np.nan
    groups = {
        "ok": ([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]),
        "redundant columns": ([2, 2, 2], [1, 2, 3]),
        "no residual df": ([1, 3], [5, 9]),
        "constant response": ([1, 2, 4], [0.1, 0.1, 0.1]),
        "exact fit": ([1, 2, 4], [3, 5, 9]),
        "too few rows": ([1, nan], [nan, 2]),
    }
    x, y = (np.concatenate([pair[j] for pair in groups.values()]) for j in (0, 1))
    fits = fr.ols_by(x, y, by=[key for key, (rows, _) in groups.items() for _ in rows])
    assert fits.status.tolist() == fits.keys.tolist() == sorted(groups)
    expected = [[0.1, 0], [1, 2], [3, 2], [2.2, 0.6], [2, nan], [nan, nan]]
    assert_allclose(fits.params, expected, rtol=1e-15)
    assert fits["redundant columns"].aliased == ["x1"]
    with pytest.raises(fr.DataError, match="no rows"):
        fits["too few rows"]


@pytest.mark.parametrize("formula", ["y ~ a + g", "y ~ a * g", "y ~ g + a:region - 1"])
def test_a_group_without_the_base_level_has_no_contrasts_with_it(formula):
    data = sales()
    data = data[~((data.store == 5) & (data.g == "p")) & ~((data.store == 6) & (data.g == "q"))]
    fits = fr.ols_by(formula, data, by="store")
    assert fits.status.tolist() == ["absent levels"] * 2 + ["ok"] * 4
    for row, (key, part) in enumerate(data.groupby("store")):
        fit, lacks_base = quiet_ols(formula, part), key == 5 and "g[T.r]" in fits.names
        undefined = [name for name in fits.names if name != "a" or "*" in formula]
        assert_same(fits, row, fit, undefined=undefined * lacks_base)
        assert fits[key].names == fit.names


def test_a_group_with_one_level_keeps_its_other_slopes():
    data = sales()
    data.loc[data.store == 5, "g"] = "q"
    fits = fr.ols_by("y ~ a + g", data, by="store")
    slopes = fr.ols("y ~ a", data[data.store == 5]).params
    assert_allclose(fits.params[0], [np.nan, slopes[1], np.nan, np.nan])
    assert_allclose(fits[5].params, [*slopes, np.nan, np.nan])


DAYS = np.array(["2024-03-01", "2023-01-01", "NaT"], "M8[D]")


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        (np.array([2**63 + 1, 2**63], np.uint64), [2**63, 2**63 + 1]),
        (np.array([7, -(2**62)], ">i8"), [-(2**62), 7]),
        (np.array([0.0, -1.5, -0.0, np.nan]), [-1.5, 0.0]),
        (np.array([0.1, 0.2], np.float32), [0.1, 0.2]),
        (np.array([True, False]), [False, True]),
        (np.ma.array([3, 1, 2], mask=[0, 0, 1]), [1, 3]),
        (np.array(["é", "Z", None], object), ["Z", "é"]),
        (np.array(["x", 2], object), [2, "x"]),
        (DAYS, ["2023-01-01", datetime.date(2024, 3, 1)]),
        (DAYS.astype("M8[ns]") + 1, [pd.Timestamp(DAYS[j]) + pd.Timedelta(1) for j in (1, 0)]),
        (np.array([90, 5], "m8[m]"), [datetime.timedelta(minutes=5), pd.Timedelta("1.5h")]),
        (pd.Categorical(["high", "low", None], ["low", "unused", "high"]), ["low", "high"]),
    ],
)
def test_keys_of_any_type(labels, keys):
    rng = np.random.default_rng(3)
    by = labels[np.arange(60) % len(labels)]
    by = pd.Series(by) if isinstance(by, pd.Categorical) else by
    fits = fr.ols_by(*rng.normal(size=(2, 60)), by=by)
    assert len(fits) == 2
    assert [fits[key].params.tolist() for key in keys] == [
        pytest.approx(row) for row in fits.params.tolist()
    ]
    assert "other" not in fits
    with pytest.raises(KeyError, match="no fit for 99"):
        fits[99]


@pytest.mark.parametrize(
    "labels",
    [
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.cut([1, 2], 2),
        pd.Categorical(DAYS[1::-1]),
        pd.date_range("2024-01-01", periods=2, tz="Asia/Tokyo").to_pydatetime(),
        [Decimal("0.1"), Decimal("0.2")],
        [b"a", b"b"],
        [datetime.time(8), datetime.time(9)],
    ],
)
def test_a_key_is_found_as_the_data_had_it(labels):
    fits = fr.ols_by([1, 2, 4] * 2, [1, 5, 2, 7, 7, 9], by=pd.Series(labels).repeat(3))
    assert [fits[key].params[1] for key in labels] == pytest.approx(fits.params[:, 1])
    assert [] not in fits


@pytest.mark.parametrize("convert", [np.asarray, pd.Series, pl.Series, pa.array, np.ndarray.tolist])
def test_durations_stay_durations(convert):
    waits = np.array([5, 90], "m8[m]").astype("m8[us]")
    fits = fr.ols_by([1, 2, 4] * 2, [1, 5, 2, 7, 7, 9], by=convert(waits.repeat(3)))
    assert_array_equal(fits.keys, waits, strict=True)
    assert "1970" not in repr(fits)
    assert fits.table().to_polars()["group"].to_list() == waits.tolist()


def test_ways_to_give_several_keys():
    data = sales()
    expected = fr.ols_by("y ~ a", data, by=["store", "region"])
    keys, tuples = data[["store", "region"]], list(zip(data.store, data.region, strict=True))
    index = pd.MultiIndex.from_frame(keys)
    for by in (keys, [data.store, data.region], dict(keys), keys.to_numpy(), tuples, index):
        fits = fr.ols_by(data.a, data.y, by=by)
        assert fits.keys.tolist() == expected.keys.tolist()
        assert_array_equal(fits.params, expected.params)
    assert fr.ols_by("y ~ a", data, by=list(data.region)).keys.tolist() == ["east", "west"]
    assert expected.table().columns[:3] == ("store", "region", "Intercept")
    assert fr.ols_by("y ~ .", data[["y", "a", "store"]], by="store").names == ["Intercept", "a"]
    assert fr.ols_by(data[["a", "store"]], data.y, by="store").names == ["Intercept", "a"]


def test_batches_files_and_slabs_agree(tmp_path, monkeypatch):
    data = sales().sort_values(["g", "store"], ascending=False)
    data.loc[data.index[:3], "a"] = np.nan
    expected = fr.ols_by("y ~ a + g", data, by=["store", "region"])
    data.to_csv(tmp_path / "sales.csv", index=False)
    data.to_parquet(tmp_path / "sales.parquet")
    batches = (data[start : start + 70] for start in range(0, 600, 70))
    monkeypatch.setattr(SummingGroups, "most_rows", 128)
    for source in (batches, pl.from_pandas(data), *tmp_path.iterdir()):
        fits = fr.ols_by("y ~ a + g", source, by=["store", "region"])
        assert fits.keys.tolist() == expected.keys.tolist()
        assert_allclose(fits.params, expected.params, rtol=1e-12)


def test_keys_agree_across_types_and_units():
    rows = {"x": [1, 2, 4], "y": [1, 5, 2]}
    days = [{**rows, "k": DAYS[[0, 0, 0]].astype(unit)} for unit in ("M8[D]", "M8[ns]")]
    numbers = [{**rows, "k": keys} for keys in ([4, 4, 4], [4.0, 4.0, 4.0], [None] * 3)]
    for batches in (days, numbers):
        assert fr.ols_by("y ~ x", iter(batches), by="k").nobs.tolist() == [6]
    with pytest.raises(fr.DataError, match="dates in only part"):
        fr.ols_by("y ~ x", iter(days + numbers), by="k")


def test_states_pickle_and_merge():
    data, reducer = sales().sort_values("g"), SummingGroups(PassOptions())
    roles = Roles(group_keys={"k": "store"})
    parts = [run(model_rows("y ~ g", part, roles), reducer) for part in (data[:9], data)]
    total, _ = reducer.merge(*pickle.loads(pickle.dumps(parts)))
    assert total.sums.counts()[:, 0].sum() == 609


@pytest.mark.parametrize("weighted", [False, True])
def test_bits_do_not_depend_on_threads(weighted):
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(2, 700_000))
    labels = np.where(rng.random(len(x)) < 0.5, 0, rng.integers(1, 3000, len(x)))
    weights = np.ones(len(x)) if weighted else None
    one, three = (fr.ols_by(x, y, by=labels, weights=weights, threads=n) for n in (1, 3))
    assert_array_equal(one.params, three.params)
    for key in (0, 2999):
        assert_same(three, key, fr.ols(x[labels == key], y[labels == key]))


def test_the_result_prints_pickles_and_is_read_only():
    fits = fr.ols_by("y ~ nobs", sales().rename(columns={"a": "nobs"}), by="region")
    assert repr(fits).startswith("2 fits")
    assert "west" in fits._repr_html_()
    assert_array_equal(fits.table()["nobs_"], fits.params[:, 1])
    assert_array_equal(fits.table().to_pandas()["nobs"], fits.nobs)
    assert pickle.loads(pickle.dumps(fits))["west"].coef == fits["west"].coef
    with pytest.raises(ValueError, match="read-only"):
        fits.params[0] = 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"by": "shop"}, "no column 'shop'"),
        ({"by": [1, 2]}, "has 2"),
        ({"by": []}, "by must be"),
        ({"by": None}, "by must be"),
        ({"by": [None] * 3}, "no rows to use"),
        ({"by": [1, None, 1], "missing": "raise"}, "key is missing in row 1"),
        ({"by": "x", "weights": [1, 1, -1]}, "negative value in row 2"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(fr.DataError, match=message):
        fr.ols_by("y ~ x", {"x": [1, 2, 4], "y": [1, 5, 2]}, **change)


def test_sums_too_large_to_hold_are_refused():
    rows = np.arange(400_000)
    with pytest.raises(fr.DataError, match="400,000 groups"):
        fr.ols_by("y ~ C(g)", {"y": rows, "g": rows % 4000}, by=rows)


@pytest.mark.parametrize("first", [2**60, 2**100])
@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda ids: list(map(Decimal, ids)),
        lambda ids: pa.array(map(Decimal, ids), pa.decimal128(38, 0)),
        lambda ids: pl.Series(ids, dtype=pl.Int128),
        lambda ids: pl.Series(map(Decimal, ids), dtype=pl.Decimal(38, 0)),
    ],
)
def test_long_identifiers_stay_apart(convert, first):
    data = {"y": [1, 5, 2, 4, 4, 7], "id": convert([first, first + 1] * 3)}
    assert fr.ols_by("y ~ 1", data, by="id").keys.tolist() == [first, first + 1]
    assert fr.ols("y ~ C(id)", data).params == pytest.approx([7 / 3, 3])
    assert fr.ols("y ~ 1", data, cov_type="cluster", cluster="id").df_inference == 1
    assert fr.ols("id ~ 0 + y", data).params == pytest.approx([first * 23 / 111])
