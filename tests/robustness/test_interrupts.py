"""Ctrl-C stops every long call. The work here would take minutes or years if it did not."""

import itertools
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from jobs import JOBS, bits, sample

import fastreg as fr
from fastreg import _core

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's timers and /proc")

DATA = sample(40)


def endless(rows=2**40):
    return {name: np.broadcast_to(column[1], rows) for name, column in DATA.items()}


def noise(rows, columns):
    """Of full rank, in the memory of one row and one column."""
    values = np.random.default_rng(0).normal(size=rows + columns)
    table = np.lib.stride_tricks.sliding_window_view(values, columns + 1)
    return table[:, 1:], table[:, 0]


def threads():
    return {path.name for path in Path("/proc/self/task").iterdir()}


def interrupt(owner, name, work, *, leaves_threads=False):
    """Runs `work`, and interrupts it once it has reached the function `name` of `owner`."""
    function, ticks = getattr(owner, name), itertools.count(1)

    # Signals that wait for a call to end count as one, so a deaf call never gets this far.
    # Python drops an exception in a finalizer, and then a user would press again.
    def on_signal(*_):
        if next(ticks) % 50 == 2:
            raise KeyboardInterrupt

    def start_timer(*arguments):
        if not signal.getitimer(signal.ITIMER_REAL)[1]:
            signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        return function(*arguments)

    signal.signal(signal.SIGALRM, on_signal)  # for good, since a last signal may come late
    before = threads()
    try:
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(owner, name, start_timer)
            work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    # Linux lists a thread for a moment after it has been joined.
    assert leaves_threads or any(threads() <= before for _ in range(100_000))


def stream():
    return itertools.repeat(DATA)


def backward():
    return fr.stepwise(*noise(720, 700), direction="backward")


def predict_interval():
    return fr.ols(*noise(400, 300)).predict_interval(noise(10**7, 300)[0])


LONG = {
    "ols": (_core, "accumulate", lambda: fr.ols("y ~ x1", endless(), threads=1)),
    "threads": (_core, "accumulate", lambda: fr.ols("y ~ .", endless(), threads=3)),
    "wide": (_core, "accumulate", lambda: fr.ols(*noise(10**7, 600), threads=3)),
    "factors": (_core, "accumulate", lambda: fr.ols("y ~ x1 * C(g)", stream())),
    "corr": (_core, "accumulate", lambda: fr.corr_matrix(endless())),
    "diagnose": (
        _core.rows,
        "analyse_residuals",
        lambda: fr.ols("y ~ x1", DATA).diagnose(endless()),
    ),
    "predict": (_core.rows, "predict", lambda: fr.ols("y ~ x1", DATA).predict(stream())),
    "intervals": (_core.rows, "predict_with_errors", predict_interval),
    "best_subsets": (
        _core.selection.Sweep,
        "best_subsets",
        lambda: fr.best_subsets(*noise(41, 39)),
    ),
    "groups": (_core.many, "sum_by", lambda: fr.ols_by("y ~ x1", stream(), by="g")),
    "wide groups": (
        _core.many,
        "sum_by",
        lambda: fr.ols_by(*noise(10**6, 900), by=np.arange(10**6) % 2),
    ),
    "rolling_ols": (_core.many, "fit_rolling", lambda: fr.rolling_ols(*noise(20_000, 150), 300)),
    "ols_multi": (
        _core,
        "accumulate",
        lambda: fr.ols_multi(noise(10**7, 300)[0], noise(10**7, 300)[0]),
    ),
}


@pytest.mark.parametrize("name", LONG)
def test_a_long_call_stops_and_its_threads_end(name):
    expected = bits(JOBS["predict"](DATA))
    interrupt(*LONG[name])
    assert bits(JOBS["predict"](DATA)) == expected


@pytest.mark.unsanitized
def test_a_wide_solve():
    interrupt(_core.Moments, "solve", fr.Accumulator(threads=2).update(*noise(2400, 2400)).fit)


@pytest.mark.unsanitized
def test_stepwise():
    interrupt(_core.selection.Sweep, "changed", backward)


def with_values(matrix, change):
    predictors, responses = (
        [each._replace(values=change(each.values)) for each in role]
        for role in (matrix.predictors, matrix.responses)
    )
    rows = len(responses[0].values)
    return matrix._replace(rows=rows, predictors=predictors, responses=responses)


@pytest.mark.parametrize(
    ("owner", "name", "options"),
    [
        (_core.rows, "heteroskedastic_meat", {"cov_type": "HC3"}),
        (_core.rows.MovingScores, "add", {"cov_type": "HAC", "maxlags": 3}),
    ],
)
def test_a_second_pass(monkeypatch, owner, name, options):
    def lengthened(solution, matrix, *others):
        return model_rows(solution, with_values(matrix, lambda _: endless()["y"]), *others)

    model_rows = _core.rows.ModelRows
    monkeypatch.setattr(_core.rows, "ModelRows", lengthened)
    interrupt(owner, name, lambda: fr.ols("y ~ x1", DATA, **options))


def test_the_second_pass_of_clusters(monkeypatch):
    def shortened(matrix, *others):
        return accumulate(with_values(matrix, lambda values: values[:400]), *others)

    accumulate, options = _core.accumulate, {"cluster": np.arange(5 * 10**6) % 7}
    monkeypatch.setattr(_core, "accumulate", shortened)
    X, y = noise(5 * 10**6, 300)
    interrupt(_core.rows.ClusterScores, "add", lambda: fr.ols(X, y, cov_type="cluster", **options))


def test_an_interrupted_update_adds_nothing():
    acc = fr.accumulate("y ~ x1", DATA)
    interrupt(_core, "accumulate", lambda: acc.update(endless()))
    assert acc.update(DATA).fit().nobs == 80


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_files(tmp_path, kind):
    paths = [tmp_path / f"{i}.{kind}" for i in range(300)]
    getattr(pd.DataFrame(sample(20_000)), f"to_{kind}")(paths[0], index=False)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    # The readers keep pools of threads.
    interrupt(_core, "accumulate", lambda: fr.ols("y ~ .", paths), leaves_threads=True)
    assert fr.ols("y ~ .", paths[0]).nobs == 20_000
