import copy
import hashlib
import json
import pickle
import struct
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastreg as fr
import kinds
from fastreg import _core
from fastreg._api.stored import dumps
from fastreg._storage import loads
from fastreg._stored.container import pack, unpack

FORMULA = "y ~ log(a) + poly(b, 2, raw=TRUE) + C(k, ref=2) + g * a"


def batch(seed, n=60, levels="pqr"):
    rng = np.random.default_rng(seed)
    return {
        "y": np.where(np.arange(n) == 3, np.nan, rng.normal(size=n)),
        "a": rng.uniform(1, 2, n),
        "b": 1e6 + rng.normal(size=n),
        "w": rng.uniform(1, 2, n),
        "k": np.arange(n) % 4,
        "g": rng.choice(list(levels), n),
    }


def pickled(protocol):
    return lambda state, path: pickle.loads(pickle.dumps(state, protocol))


def through_file(state, path):
    state.save(path)
    return fr.load(path)


@pytest.fixture(
    params=[
        through_file,
        pickled(0),
        pickled(5),
        lambda state, path: copy.copy(state),
        lambda state, path: copy.deepcopy(state),
    ],
    ids=["file", "pickle0", "pickle5", "copy", "deepcopy"],
)
def twin_of(request, tmp_path):
    return lambda state: request.param(state, tmp_path / "state")


def test_an_accumulator_continues_bit_for_bit(twin_of):
    acc = fr.Accumulator(FORMULA, weights="w").update(batch(1))
    twin = twin_of(acc).update(batch(2, levels="aqr"))
    assert acc.nobs == 59
    acc.update(batch(2, levels="aqr"))
    assert dumps(twin) == dumps(acc)
    assert twin.fit().to_dict() == acc.fit().to_dict()


@pytest.mark.parametrize(
    "options", [{}, {"cov_type": "HC3"}, {"cov_type": "cluster", "cluster": "k"}], ids=str
)
def test_a_fit_keeps_every_number(twin_of, options):
    fit = fr.ols(FORMULA, batch(1), weights="w", **options)
    twin = twin_of(fit)
    assert twin.to_dict() == fit.to_dict()
    assert str(twin.summary()) == str(fit.summary())
    np.testing.assert_array_equal(twin.cov_params(), fit.cov_params())
    found, expected = (each.predict_interval(batch(2)) for each in (twin, fit))
    for name in expected.columns:
        np.testing.assert_array_equal(found[name], expected[name])


def test_fits_from_other_entry_points(twin_of):
    data = batch(1)
    for fit in (
        fr.stepwise(FORMULA, data, keep=["g"]).fit,
        fr.accumulate(FORMULA, data).fit("log(a) ~ g"),
        fr.ols_by("y ~ b + g * a", data, by="k")[0],
        fr.ols_multi(data["b"], {"first": data["y"], "second": data["a"]})["first"],
    ):
        assert twin_of(fit).to_dict() == fit.to_dict()


def test_an_empty_accumulator_keeps_its_options(twin_of):
    twin = twin_of(fr.Accumulator("y ~ a", freq_weights="k", missing="raise"))
    with pytest.raises(fr.DataError, match="missing value in row 3"):
        twin.update(batch(1))
    assert twin.update({"y": [1, 2], "a": [3, 4], "k": [5, 6]}).nobs == 11
    arrays = twin_of(fr.Accumulator(intercept=False))
    assert arrays.update([1, 2, 2], [1, 3, 1]).fit().coef == {"x1": 1}


def test_the_thread_count_is_not_stored():
    assert dumps(fr.Accumulator(threads=64)) == dumps(fr.Accumulator())


def test_rows_that_were_all_dropped_are_remembered():
    acc = fr.Accumulator("y ~ a + g").update({"y": [1.0], "a": [None], "g": [None]})
    assert loads(dumps(acc)).update(batch(1)).fit().nobs_dropped == 2


def test_a_frame_of_predictors_still_refuses_text():
    acc = fr.Accumulator().update(pd.DataFrame({"a": [np.nan]}), [1.0])
    assert loads(dumps(acc))._totals.design == acc._totals.design
    assert acc._totals.design.numeric_only


@pytest.mark.parametrize(
    "levels",
    [
        pd.Categorical(list("zam"), categories=list("zmua")),
        pd.Categorical([np.inf, 0.1, 2**70]),
        [True, False, True],
        pd.Series(["1", "", '温度\n"\ud800'], dtype=object),
        pd.to_datetime(["2020-01-01", "2021-01-01", "2022-01-01"]),
    ],
)
def test_levels_keep_their_type_and_order(levels):
    data = {"y": np.arange(12.0) ** 2, "g": pd.concat([pd.Series(levels)] * 4)}
    acc = fr.accumulate("y ~ C(g)", data)
    assert loads(dumps(acc)).update(data).fit().coef == acc.update(data).fit().coef


@given(st.text(max_size=6).filter(lambda name: name != "y"))
def test_any_column_name_survives(name):
    fit = fr.ols({name: [1, 2, 4, 8]}, [1, 3, 2, 5])
    assert loads(dumps(fit)).to_dict() == fit.to_dict()


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([1, 2, 3], [2, 4, 6]),
        ([1, 2, 3], [0.1, 0.1, 0.1]),
        ([0, 0, 0], [0, 0, 0]),
        ([[1, 2], [2, 4], [4, 8], [5, 10]], [1, 3, 2, 7]),
        ([[1, 2, 3]], [4]),
        ([1e-300, 3e-300, 2e-300], [1e300, -1e300, 5e299]),
        ([1.7e308, -1.7e308, 1e308], [5e-324, 0, 2e-323]),
    ],
)
def test_degenerate_fits_survive(X, y, intercept):
    acc = fr.accumulate(X, y, intercept=intercept)
    expected = dumps(acc.fit())
    assert dumps(loads(dumps(acc)).fit()) == dumps(loads(expected)) == expected
    assert loads(expected).notes == acc.fit().notes


NUMBERS = st.floats(allow_infinity=False) | st.integers(-2, 2).map(float)
ROWS = st.tuples(NUMBERS, NUMBERS, NUMBERS.map(abs), st.sampled_from("pq"))


@pytest.mark.filterwarnings("ignore::fastreg.FitWarning")
@given(
    st.lists(st.lists(ROWS, min_size=1, max_size=6), min_size=1, max_size=3),
    st.sampled_from(["y ~ a", "y ~ a - 1", "y ~ a * g"]),
    st.sampled_from([None, "w"]),
)
def test_whatever_rows_can_give_is_accepted(batches, formula, weights):
    acc = fr.Accumulator(formula, weights=weights)
    for rows in batches:
        acc.update(dict(zip("yawg", zip(*rows, strict=True), strict=True)))
    states = [acc]
    with suppress(fr.DataError):  # no complete row, or a single level
        states.append(acc.fit())
    for state in states:
        assert dumps(loads(dumps(state))) == dumps(state)


@pytest.mark.parametrize("kind", kinds.HARD)
def test_another_kernel_reports_the_same_numbers(kind, kernel):
    fit = fr.ols(*kind(np.random.default_rng(3), 500))
    for other in _core.available_kernels():
        _core.use_kernel(other)
        assert loads(dumps(fit)).to_dict() == fit.to_dict()


def test_the_stored_verdict_on_a_borderline_column_stands():
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(2, 50))
    X = np.column_stack([x, x + 1e-13 * rng.normal(size=50)])
    kept = fr.ols(X, y)
    sections = unpack(dumps(kept), "")

    # A higher bound on the input's rounding makes this solver drop what the first one kept.
    sums = bytearray(sections.sums)
    struct.pack_into("<d", sums, 40 + 2 * 72 + 24, 1e-10)
    assert _core.Moments(bytes(sums)).solve(True, 1).rank == 2
    loaded = loads(pack(sections._replace(sums=bytes(sums))))
    assert loaded.to_dict() == kept.to_dict()
    np.testing.assert_array_equal(loaded.cov_params(), kept.cov_params())

    alone = fr.ols(x, y)
    numbers = [*_core.storage.estimates(alone._estimate.solution)[:2], *alone.params, np.nan]
    estimates = np.array([*numbers, *alone.bse, np.nan], "<f8").tobytes()
    loaded = loads(pack(sections._replace(estimates=estimates)))
    assert (loaded.aliased, loaded.df_resid) == (["x2"], 48)
    np.testing.assert_allclose(loaded.cov_params()[:2, :2], alone.cov_params(), rtol=1e-14)


def test_the_size_does_not_depend_on_the_rows():
    few, many = (fr.accumulate(FORMULA, batch(1, n)) for n in (60, 50_000))
    assert len(dumps(few)) == len(dumps(many))
    assert len(dumps(few.fit())) == len(dumps(many.fit()))


def test_the_documented_layout_is_enough_to_read_a_file():
    data = dumps(fr.accumulate([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]))
    signature, version, text_size, sums_size, estimates_size = struct.unpack_from("<8s4Q", data)
    assert (signature, version, estimates_size) == (b"\x89FASTREG", 3, 0)
    assert data[-32:] == hashlib.sha256(data[:-32]).digest()
    assert json.loads(data[40 : 40 + text_size])["totals"]["keys"][1] == [["x1"], []]
    sums = data[40 + text_size : -32]
    assert len(sums) == sums_size == 40 + 72 * 3 + 8 * 3 * 4
    assert struct.unpack_from("<3q", sums) == (3, 5, 0)
    (_, _, x_scale), (_, _, y_scale) = columns = [
        struct.unpack_from("<2dq", sums, 40 + 72 * j) for j in (1, 2)
    ]
    product = sum(struct.unpack_from("<2d", sums, 40 + 72 * 3 + 16 * 4))
    x, y = np.array([[1, 2, 3, 4, 5], [2, 4, 5, 4, 5]]) - [[each[0]] for each in columns]
    assert product * 2.0 ** (x_scale + y_scale) == x @ y


def test_every_truncation_and_every_changed_byte_is_refused():
    data = dumps(fr.ols("y ~ g", batch(1)))
    for at in range(len(data)):
        for broken in (data[:at], data[:at] + bytes([data[at] ^ 0x10]) + data[at + 1 :]):
            with pytest.raises(fr.DataError):
                loads(broken)
    with pytest.raises(fr.DataError, match="damaged"):
        loads(data + b"\n")


def test_a_newer_file_is_refused_by_version(tmp_path):
    data = dumps(fr.Accumulator())
    (tmp_path / "new").write_bytes(data[:8] + struct.pack("<Q", 4) + data[16:])
    with pytest.raises(fr.DataError, match=r"new has format version 4.*newer fastreg"):
        fr.load(tmp_path / "new")


def test_a_pickle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "model").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(fr.DataError, match="not a fit or an accumulator"):
        fr.load(tmp_path / "model")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"fit"', b'"fat"'),
        (b'["p"]', b'["q"]'),
        (b'["p"]', b"[]"),
        (b'["p"]', b"[NaN]"),
        (b'[["y"],[]]', b'[["z"],[]]'),
        (b'"remarks":[]', b'"remarks":[1]'),
        (b'"remarks":[]', b'"remarks":' + b"[" * 100_000),
        (b'"response":"y"', b'"response":"__import__(1)"'),
    ],
    ids=lambda text: text[:20].decode(),
)
def test_nonsense_under_a_valid_checksum_is_refused(old, new):
    sections = unpack(dumps(fr.ols("y ~ g", batch(1))), "")
    with pytest.raises(fr.DataError, match="damaged"):
        loads(pack(sections._replace(description=sections.description.replace(old, new))))


@pytest.mark.parametrize(
    ("at", "word"),
    [(0, 8192), (0, 2**62), (0, -1), (8, -1), (16, -1), (56, 2**31), (64, 0x7FF8 << 48)],
)
def test_the_core_checks_each_field_of_the_sums(at, word):
    sums = bytearray(bytes(fr.accumulate([1, 2, 4], [1, 3, 2])._totals.moments))
    struct.pack_into("<q", sums, at, word)
    with pytest.raises(ValueError, match=r"short|range|negative|finite"):
        _core.Moments(bytes(sums))


@pytest.mark.parametrize("protocol", [0, 5])
def test_the_sums_alone_pickle(protocol):
    moments = fr.accumulate(FORMULA, batch(1))._totals.moments
    assert bytes(pickle.loads(pickle.dumps(moments, protocol))) == bytes(moments)
