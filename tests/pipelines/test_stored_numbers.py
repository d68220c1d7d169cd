"""Each model that a release stored gives the numbers that it gave then."""

import json
import pickle
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import fastreg as fr
from fastreg._api.stored import dumps
from fastreg._storage import loads
from fastreg._stored.container import pack, unpack
from stored import cases

pytestmark = pytest.mark.filterwarnings("ignore::fastreg.FitWarning")

FOLDER = Path(cases.__file__).parent
DATA = cases.table()
FIRST, REST = DATA[: cases.FIRST_ROWS], DATA[cases.FIRST_ROWS :]


def each(prefix):
    paths = sorted(FOLDER.glob(f"v*/{prefix}-*"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: "-".join(path.parts[-2:]))


def opened(path):
    return pickle.loads(path.read_bytes()) if path.suffix == ".pickle" else fr.load(path)


def numbers(path):
    return json.loads((path.parent / "numbers.json").read_text(encoding="ascii"))[path.stem]


def model_of(path):
    return path.stem.partition("-")[2]


@each("fit")
def test_a_fit_keeps_its_numbers(path, kernel):
    wanted, fit = numbers(path), opened(path)
    for found in (
        cases.numbers_of(fit, DATA),
        cases.numbers_of(pickle.loads(pickle.dumps(fit)), DATA),
    ):
        for name in "names", "aliased", "params", "nobs", "df_resid", "rsquared", "formula":
            assert found[name] == wanted[name], name
        for name in "bse", "pvalues", "fvalue", "cov_params", "term_fvalues":
            size = 1e-20 if name == "cov_params" else 0
            assert_allclose(
                np.array(found[name], float), np.array(wanted[name], float), 1e-11, size
            )
        assert_allclose(found["predictions"], wanted["predictions"], 1e-12)
        # Where format 1 kept a column of pure rounding, kernels agree on its variance to 8 digits.
        has_noise = model_of(path) == "time-arithmetic" and not fit.aliased
        assert_allclose(found["upper_limits"], wanted["upper_limits"], 1e-7 if has_noise else 1e-12)


@each("fit")
def test_a_fit_knows_its_rows(path):
    fit = opened(path)
    rows = (DATA[["x", "f", "start"]], DATA["y"]) if model_of(path) == "arrays" else (DATA,)
    if model_of(path) == "decayed":
        with pytest.raises(fr.DataError, match="decayed sums have forgotten"):
            fit.diagnose(*rows)
    else:
        assert len(fit.diagnose(*rows).rows) == len(DATA)


@each("[mg]*")
def test_many_fits_and_sums_by_group_keep_their_numbers(path):
    wanted, stored = numbers(path), opened(path)
    found = cases.numbers_of_many(stored if isinstance(stored, fr.Fits) else stored.fit(), DATA)
    assert found.pop("status") == wanted.pop("status")
    for name, values in wanted.items():
        assert_allclose(found[name], values, 1e-9)


@each("sums")
def test_an_accumulator_keeps_its_sums_and_refits_by_the_present_rules(path):
    wanted, accumulator = numbers(path), opened(path)
    sums = accumulator.sums
    assert (sums.n, sums.sum_y, sums.lyy) == pytest.approx(tuple(wanted.values()), rel=1e-15)

    accumulator = pickle.loads(pickle.dumps(accumulator.update(REST)))
    formula, options = (cases.MODELS | cases.PANELS)[model_of(path)]
    is_first_format = path.parent.name == "v1"
    if model_of(path) == "cube-of-seconds" or (is_first_format and "seconds" in formula):
        with pytest.raises(fr.DataError, match="Centre"):
            accumulator.fit()
        return
    # Format 1 took booleans for numbers.
    fresh = fr.ols(formula, DATA.astype({"f": int}) if is_first_format else DATA, **options)
    fit = accumulator.fit()
    assert (fit.names, fit.aliased) == (fresh.names, fresh.aliased)
    assert_allclose(fit.params, fresh.params, rtol=1e-9)


@each("penalized")
def test_a_penalised_fit_keeps_its_numbers(path, kernel):
    wanted, found = numbers(path), cases.penalized_numbers(opened(path), DATA)
    for name in "params", "rsquared", "predictions", "elsewhere":
        assert_allclose(found.pop(name), wanted[name], 1e-12)
    assert found.pop("coef").keys() == wanted["coef"].keys()
    assert found.items() <= wanted.items()


@each("shrinking")
def test_a_lasso_estimator_learns_on(path):
    pytest.importorskip("numpy._core", reason="NumPy 1.24 cannot read the arrays of NumPy 2")
    X, y = DATA[["x", "z"]].to_numpy(), DATA["y"]
    model = opened(path).partial_fit(X[len(FIRST) :], y[len(FIRST) :])
    assert_allclose(model.coef_, Lasso(0.01, tol=1e-14).fit(X, y).coef_, 1e-10)


@each("estimator")
def test_an_estimator_keeps_its_predictions_and_learns_on(path):
    pytest.importorskip("numpy._core", reason="NumPy 1.24 cannot read the arrays of NumPy 2")
    model, (name, targets) = opened(path), model_of(path).split("-")
    X, y = DATA[cases.FEATURES[name]].to_numpy(), DATA["y" if targets == "1" else ["y", "w"]]
    assert_allclose(model.predict(X[:5] + 1), numbers(path)["predictions"], rtol=1e-13)
    model.partial_fit(X[len(FIRST) :], y[len(FIRST) :])
    with_ones = np.c_[np.ones(len(X)), X]
    assert_allclose(
        model.predict(X), with_ones @ np.linalg.lstsq(with_ones, y, rcond=None)[0], 1e-10
    )


@pytest.mark.parametrize("name", ["dates", "durations"])
@pytest.mark.parametrize("time", ["start", "zoned", "wait"])
def test_format_1_takes_any_kind_of_time(name, time):
    fit = fr.load(FOLDER / "v1" / f"fit-{name}.fastreg")
    new = pd.DataFrame({fit.names[1]: DATA[time], "x": 0.0, "y": 1.0})
    zero = pd.Timedelta(0) if time == "wait" else pd.Timestamp(0, tz=DATA[time].dt.tz and "UTC")
    days = (DATA[time] - zero) / pd.Timedelta(days=1)
    assert_allclose(fit.predict(new), fit.params[0] + fit.params[1] * days, rtol=1e-9)
    assert fr.load(FOLDER / "v1" / f"sums-{name}.fastreg").update(new).nobs == 200
    with pytest.raises(fr.DataError, match="numbers"):
        fit.predict(new.assign(**{fit.names[1]: days}))


def test_two_spellings_that_format_1_kept_apart_become_one_level():
    """The second spelling goes in where the stored bytes have a placeholder."""
    towns = np.array(["Bern", "Z\xfcrich", "Zu-0308rich"])[DATA["n"] - 1]
    sections = unpack(dumps(fr.accumulate("y ~ x * town", DATA.assign(town=towns))), "")
    text = sections.description.replace(b"Zu-0308", rb"Zu\u0308")
    fit = loads(pack(sections._replace(description=text, version=1))).fit()
    towns = [unicodedata.normalize("NFC", each.replace("-0308", "\u0308")) for each in towns]
    assert fit.coef == pytest.approx(fr.ols("y ~ x * town", DATA.assign(town=towns)).coef, 1e-13)
    assert len(fit.names) == 4


def test_a_format_1_fit_knows_long_durations_by_their_rounded_days():
    ticks = np.tile(np.random.default_rng(0).integers(10**16, 10**17, 40), 2)
    y = np.arange(80.0) ** 2
    sections = unpack(dumps(fr.ols("y ~ C(k)", {"k": ticks / 86_400e9, "y": y})), "")
    old = unpack((FOLDER / "v1" / "fit-HC0.fastreg").read_bytes(), "")
    description = json.loads(sections.description)
    fields = json.loads(old.description)["details"]
    description["details"] = {name: description["details"][name] for name in fields}
    fit = loads(pack(sections._replace(description=json.dumps(description).encode(), version=1)))
    assert_allclose(fit.predict({"k": ticks[:40].view("m8[ns]")}), (y[:40] + y[40:]) / 2)
