"""Effects and instruments in accumulators, files and stored fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from panel import batches, sample

import fastreg as fr
from fastreg._passes import by_level

DATA = sample(400, 150).assign(
    firm=lambda d: "f" + d.firm.astype(str), day=lambda d: pd.to_datetime(d.year, unit="D")
)
MODEL = "y ~ a + g | worker + firm^day | price ~ z + q"


def assert_same(fit, peer):
    assert (fit.nobs, fit.absorbed, fit.names) == (peer.nobs, peer.absorbed, peer.names)
    ours, theirs = ([*each.params, *each.bse, each.rsquared] for each in (fit, peer))
    assert_allclose(ours, theirs, rtol=1e-10)


@pytest.mark.parametrize("waiting", [0, 1 << 22])
@pytest.mark.parametrize("singletons", ["drop", "keep"])
def test_accumulators_merge_and_are_saved(tmp_path, monkeypatch, singletons, waiting):
    monkeypatch.setattr(by_level, "_LEAST_WAITING", waiting)
    halves = [fr.Accumulator(MODEL, weights="w", singletons=singletons) for _ in range(2)]
    for turn, batch in enumerate(batches(DATA, 13)):
        halves[turn % 2].update(batch)
    halves[0].save(tmp_path / "half.fastreg")
    whole = fr.load(tmp_path / "half.fastreg") + pickle.loads(pickle.dumps(halves[1]))
    assert_same(whole.fit(), fr.ols(MODEL, DATA, weights="w", singletons=singletons))


def test_counts_in_only_some_batches():
    total = fr.Accumulator("y ~ a | worker + firm").update(DATA[:200])
    total.update(DATA[200:], freq_weights=DATA.n[200:])
    counts = DATA.n.where(DATA.index >= 200, 1)
    assert_same(total.fit(), fr.ols("y ~ a | worker + firm", DATA, freq_weights=counts))


@pytest.mark.parametrize("role", ["weights", "freq_weights"])
def test_weighted_rows_without_any_level_can_be_sent_and_merged(role):
    """As a worker does with a partition in which the effect is missing throughout."""
    model, options = "y ~ a | worker", {role: "n"}
    data = DATA.assign(n=DATA.n * 1000)
    blank = fr.accumulate(model, data[:9].assign(worker=np.nan), **options)
    fit = pickle.loads(pickle.dumps(blank)).update(data).fit()
    assert_same(fit, fr.ols(model, data, **options))
    assert fit.nobs_dropped >= 9


def test_sub_models():
    total = fr.accumulate(MODEL, DATA)
    for formula in "y ~ a + z | day^firm + worker", "price ~ z + g", "y ~ 1 | price ~ q":
        expected = fr.ols(formula.replace("day^firm + worker", "worker + firm^day"), DATA)
        assert_same(total.fit(formula), expected)
    with pytest.raises(fr.DataError, match="all the fixed effects"):
        total.fit("y ~ a | worker")
    with pytest.raises(fr.DataError, match="models must agree"):
        fr.accumulate("y ~ a | worker", DATA).merge(fr.accumulate("y ~ a | firm", DATA))


def test_a_refused_batch_changes_nothing():
    total = fr.accumulate("y ~ a | worker", DATA)
    with pytest.raises(fr.DataError, match="number and as text"):
        total.update(DATA.astype({"worker": str}))
    assert_same(total.fit(), fr.ols("y ~ a | worker", DATA))


@pytest.mark.parametrize("formula", [MODEL, "y ~ a + g | worker", "y ~ a | price ~ z"])
def test_a_stored_fit_is_whole(formula):
    fit = fr.ols(formula, DATA, cluster=["firm", "worker"])
    again = pickle.loads(pickle.dumps(fit))
    assert again.to_dict() == fit.to_dict() and str(again.summary()) == str(fit.summary())
    assert_array_equal(again.predict(DATA), fit.predict(DATA))
    assert_array_equal(again.diagnose(DATA).rows["leverage"], fit.diagnose(DATA).rows["leverage"])
    if fit.absorbed:
        assert again.fixed_effects().to_pandas().equals(fit.fixed_effects().to_pandas())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files(tmp_path, suffix):
    data = DATA.assign(firm=DATA.firm.replace("f1", "US").replace("f2", "FR"))
    for number, batch in enumerate(batches(data, 150)):
        getattr(batch, f"to_{suffix}")(tmp_path / f"{number}.{suffix}", index=False)
    fit = fr.ols(MODEL, tmp_path / f"*.{suffix}", cluster=["worker", "firm"])
    peer = fr.ols(MODEL, data, cluster=["worker", "firm"])
    assert_same(fit, peer)
    expected = fit.predict(batches(data, 150)[0])
    assert_allclose(peer.predict(tmp_path / f"0.{suffix}"), expected, atol=1e-9)


def test_the_size_goes_with_the_combinations_and_not_the_rows():
    total = fr.accumulate("y ~ a | worker + firm", DATA)
    size = len(pickle.dumps(total))
    assert len(pickle.dumps(total.update([DATA] * 30))) == size


def test_what_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 100, raising=False)
    with pytest.raises(fr.DataError, match=r"2 columns for 1\d\d levels.*coarser effects"):
        fr.ols("y ~ a | worker", DATA)


@pytest.mark.parametrize("suffix", ["html", "xlsx"])
@pytest.mark.parametrize("formula", [MODEL, "y ~ a | worker", "y ~ a | worker + firm"])
def test_reports(tmp_path, formula, suffix):
    fit = fr.ols(formula, DATA)
    fit.report(tmp_path / f"fit.{suffix}", DATA)
    assert (tmp_path / f"fit.{suffix}").stat().st_size > 5000
    assert np.isfinite(fit.diagnose(DATA).jarque_bera.pvalue) and str(fit.diagnose(DATA))
