import multiprocessing
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastreg as fr
from fastreg._api.stored import dumps
from fastreg._storage import loads

GOOD = {"y": [2, 4, 5, 4, 5], "a": [1, 2, 3, 4, 5], "g": list("ppqqp")}
NEW_LEVEL = GOOD | {"g": list("rrrrr")}


def started():
    return fr.accumulate("y ~ a + g", GOOD)


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (GOOD | {"a": [1, 2, np.inf, 4, 5]}, "'a' has an infinite value in row 7"),
        (GOOD | {"a": list("vwxyz")}, "a must be numeric"),
        (GOOD | {"g": [1, 2, 3, 4, 5]}, "g"),
        ({"y": GOOD["y"], "g": GOOD["g"]}, "no column 'a'"),
    ],
)
def test_a_bad_batch_in_a_stream_changes_nothing(last, message):
    acc = started()
    with pytest.raises(fr.DataError, match=message):
        acc.update(iter([NEW_LEVEL, last]))
    assert dumps(acc) == dumps(started())


@pytest.mark.parametrize("failure", [ConnectionError, KeyboardInterrupt])
def test_a_stream_that_breaks_changes_nothing(failure):
    def stream():
        yield NEW_LEVEL
        raise failure

    acc = started()
    with pytest.raises(failure):
        acc.update(stream())
    assert dumps(acc) == dumps(started())


def test_a_failed_first_update_fixes_no_columns():
    acc = fr.Accumulator()
    with pytest.raises(fr.DataError):
        acc.update([[1, np.inf]], [1])
    assert acc.update(GOOD["a"], GOOD["y"]).fit().params.tolist() == [2.2, 0.6]


@pytest.mark.parametrize("filled", [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a", "only one side has g"),
        ("y ~ log(a) + g", r"log\(a\)"),
        ("y ~ a + g - 1", "the intercept"),
        ("log(y) ~ a + g", "responses differ"),
    ],
)
def test_columns_that_disagree_are_refused_by_name(formula, message, filled):
    acc, other = (
        fr.accumulate(text, GOOD) if has_rows else fr.Accumulator(text)
        for text, has_rows in zip(["y ~ a + g", formula], filled, strict=True)
    )
    before = dumps(acc), dumps(other)
    with pytest.raises(fr.DataError, match=message):
        acc.merge(other)
    assert (dumps(acc), dumps(other)) == before


def test_arrays_that_disagree_are_refused_by_name():
    acc = fr.accumulate(np.eye(3), [1, 2, 3])
    with pytest.raises(fr.DataError, match="only one side has x3"):
        acc.update(np.eye(2), [1, 2])
    with pytest.raises(fr.DataError, match="the intercept"):
        fr.Accumulator(intercept=False).merge(acc)


@pytest.mark.parametrize("formula", [None, "y ~ .", "y ~ . - id", "y ~ g + a"])
def test_an_empty_accumulator_starts_a_sum(formula):
    more = GOOD | {"id": range(5)} if "id" in str(formula) else GOOD
    assert fr.Accumulator(formula).merge(started()).update(more).nobs == 10


def test_merging_itself_doubles_the_rows_past_32_bits_up_to_the_limit():
    acc = fr.accumulate(GOOD["a"], GOOD["y"])
    for _ in range(60):
        acc.merge(acc)
    fit = loads(dumps(acc)).fit()
    n = 5 * 2**60
    assert (fit.nobs, fit.df_resid, fit.params.tolist()) == (n, n - 2, [2.2, 0.6])
    assert fit.bse[1] == pytest.approx((2.4 / 10 / (n - 2)) ** 0.5, rel=1e-14, abs=0)
    with pytest.raises(fr.DataError, match=r"2\^63"):
        acc.merge(acc)
    assert acc.nobs == n


def test_one_row_still_counts_after_four_billion():
    acc = fr.Accumulator().update([1, 2], [1, 3], freq_weights=[2**32, 2**32]).update([7], [0])
    assert (acc.nobs, acc.sums.sum_x[0]) == (2**33 + 1, 3 * 2**32 + 7)


def test_concurrent_updates_merges_and_saves_lose_no_row():
    acc = fr.Accumulator("y ~ a + g")

    def work(job):
        batch = GOOD | {"g": [f"level {job % 40}"] * 5}
        acc.update(batch) if job % 2 else acc.merge(fr.accumulate("y ~ a + g", batch))
        seen = loads(dumps(acc))._totals.moments
        assert seen.cross_products(False)[0, 1] == 3 * seen.count

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(400)))
    assert (acc.nobs, acc.sums.sum_y, len(acc.sums.names)) == (2000, 8000, 40)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.unsanitized
def test_a_fork_does_not_inherit_a_held_lock():
    acc, held, finished = started(), threading.Event(), threading.Event()

    def hold():
        with acc._lock:
            held.set()
            finished.wait()

    holder = threading.Thread(target=hold)
    holder.start()
    held.wait()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(acc.update(GOOD).nobs)
    )
    child.start()
    child.join(60)
    child.kill()
    finished.set()
    holder.join()
    assert (child.exitcode, acc.nobs) == (10, 5)
