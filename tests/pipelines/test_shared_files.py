"""What a save may replace, with several jobs at one file."""

import multiprocessing
import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import fastreg as fr
from fastreg import _atomic
from fastreg._stored import files
from fastreg.cli import main

pytestmark = [
    pytest.mark.usefixtures("in_tmp_path"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and links")

DAY = {"x": [1, 2, 4], "y": [3, 1, 8]}


def day():
    return fr.accumulate("y ~ x", DAY)


def held(path="total"):
    return fr.load(path).nobs


def start(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments, daemon=True)
    process.start()
    return process


WAYS_TO_ADD = {
    "update": lambda loaded: loaded.update(DAY),
    "merge": lambda loaded: loaded.merge(day()),
    "plus": lambda loaded: loaded + day(),
    "added to": lambda loaded: day() + loaded,
    "sum": lambda loaded: sum([day(), loaded]),
    "blank": lambda loaded: fr.Accumulator().merge(loaded).update(DAY),
    "copy": lambda loaded: loaded.copy().update(DAY),
    "pickle": lambda loaded: pickle.loads(pickle.dumps(loaded)).update(DAY),
}


@pytest.mark.parametrize("add", WAYS_TO_ADD.values(), ids=WAYS_TO_ADD)
def test_the_later_of_two_jobs_is_refused_until_it_loads_again(add):
    day().save("total")
    early, late = fr.load("total"), fr.load("total")
    early = add(early)
    early.save("total")
    late = add(late)
    for _ in range(2):
        with pytest.raises(fr.DataError, match="load the file again"):
            late.save("total")
    add(early).save("total")
    add(fr.load("total")).save("total")
    assert (held(), os.listdir()) == (12, ["total"])


@posix
@pytest.mark.parametrize("other", ["link", "./total", "folder/../total", "~/total", "hard"])
def test_another_name_for_the_file_is_the_same_file(other, monkeypatch):
    monkeypatch.setenv("HOME", os.getcwd())
    os.mkdir("folder")
    os.symlink("total", "link")
    day().save("total")
    os.link("total", "hard")
    fr.load(other).update(DAY).save("total")
    late = fr.load("link")
    fr.load("total").update(DAY).save("link")
    with pytest.raises(fr.DataError, match="has changed"):
        late.save("total" if other == "hard" else other)
    assert held() == 9


def test_a_change_of_folder_does_not_hide_the_file(monkeypatch):
    day().save("total")
    late = fr.load("total")
    fr.load("total").update(DAY).save("total")
    os.utime("total", (0, 0))
    os.mkdir("folder")
    monkeypatch.chdir("folder")
    late.save("total")
    with pytest.raises(fr.DataError, match="has changed"):
        late.save("../total")


def test_two_jobs_that_begin_with_no_file():
    early, late = fr.Accumulator("y ~ x"), fr.Accumulator("y ~ x")
    early.update(DAY).save("total")
    for refused in (late + day(), late.update(DAY)):
        with pytest.raises(fr.DataError, match=r"load\(path\)\.merge"):
            refused.save("total")
    fr.load("total").merge(late).save("total")
    assert held() == 6


def test_one_job_may_replace_its_own_work():
    parts = [day(), day(), day()]
    for count in (3, 1, 2):
        sum(parts[:count]).save("total")
        assert held() == 3 * count
    day().save("total")  # a rerun
    running = fr.load("total")
    for _ in range(2):
        running.update(DAY).copy().save("total")
        running.save("backup")
    os.utime("total", (2**32, 2**32))  # another machine's clock
    day().save("total")
    assert (held(), held("backup")) == (3, 9)


def test_a_checkpoint_replaces_an_earlier_total_of_the_same_parts():
    day().save("total")
    base, today = fr.load("total"), fr.Accumulator("y ~ x")
    for rows in (6, 9, 12):
        stale, fork = base + today, today.copy().update(DAY)
        (base + today.update(DAY)).save("total")
        for other in stale, base + fork, base + day(), base:
            with pytest.raises(fr.DataError, match="has changed"):
                other.save("total")
        assert held() == rows
    fr.load("total").update(DAY).save("total")  # another job
    with pytest.raises(fr.DataError, match="has changed"):
        (base + today.update(DAY)).save("total")
    assert held() == 15


def test_a_save_can_be_repeated_after_an_interrupt_at_its_end(monkeypatch):
    def interrupt(path, access):
        if path.is_dir():
            raise KeyboardInterrupt

    day().save("total")
    total = fr.load("total").update(DAY)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_atomic, "_flush", interrupt)
        total.save("total")
    total.update(DAY).save("total")
    assert held() == 9


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from(["load", *WAYS_TO_ADD])), max_size=12))
def test_no_order_of_loads_and_saves_loses_a_row(steps):
    day().save("total")
    jobs, rows, up_to_date = [fr.load("total") for _ in range(3)], 3, {0, 1, 2}
    for job, step in steps:
        if step == "load":
            jobs[job] = fr.load("total")
            up_to_date.add(job)
            continue
        jobs[job] = WAYS_TO_ADD[step](jobs[job])
        if job in up_to_date:
            jobs[job].save("total")
            rows, up_to_date = rows + 3, {job}
        else:
            with pytest.raises(fr.DataError):
                jobs[job].save("total")
        assert held() == rows


def add_days(count, ready):
    total = fr.Accumulator("y ~ x")
    ready.wait(60)
    while count:
        try:
            total.update(DAY).save("total")
            count -= 1
        except fr.DataError:
            total = fr.load("total")


@posix
@pytest.mark.unsanitized
def test_processes_that_race_lose_no_rows():
    ready = multiprocessing.get_context("fork").Barrier(4)
    for process in [start(add_days, 25, ready) for _ in range(4)]:
        process.join(120)
        assert process.exitcode == 0
    assert (held(), os.listdir()) == (300, ["total"])


def test_threads_that_race_lose_no_rows():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_days, [15] * 4, [multiprocessing.Barrier(4)] * 4))
        shared = fr.load("total")
        list(pool.map(lambda _: shared.update(DAY).save("total"), range(40)))
    assert held() == 300


@posix
@pytest.mark.unsanitized
def test_a_save_waits_for_the_lock_and_a_kill_frees_it():
    def stop_with_the_lock():
        files._check_replaceable = lambda *_: os.kill(os.getpid(), signal.SIGSTOP)
        day().save("total")

    day().save("total")
    holder = start(stop_with_the_lock)
    os.waitpid(holder.pid, os.WUNTRACED)
    waiter = start(lambda: sys.exit(fr.load("total").update(DAY).save("total")))
    waiter.join(0.3)
    waited = waiter.is_alive()
    holder.kill()
    holder.join()
    waiter.join(60)
    assert (waited, waiter.exitcode, held()) == (True, 0, 6)


@pytest.mark.parametrize("state", [day, lambda: day().fit()], ids=["accumulator", "fit"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"x,y\n1,2\n", "something other"),
        (b"\n", "something other"),
        (b"\x89FASTREG\xff" + bytes(99), "newer"),
    ],
)
def test_a_file_of_another_kind_is_kept(state, content, cause):
    Path("file").write_bytes(content)
    with pytest.raises(fr.DataError, match=cause):
        state().save("file")
    assert (Path("file").read_bytes(), os.listdir()) == (content, ["file"])


def test_an_empty_or_damaged_file_or_a_fit_is_replaced():
    Path("file").touch()
    day().fit().save("file")
    day().fit("y ~ 1").save("file")
    assert fr.load("file").names == ["Intercept"]
    day().save("file")
    Path("file").write_bytes(Path("file").read_bytes()[:-9])
    day().fit().save("file")
    assert fr.load("file").names == ["Intercept", "x"]


def test_a_fit_does_not_replace_sums():
    day().save("total")
    with pytest.raises(fr.DataError, match="holds an accumulator"):
        fr.load("total").fit().save("total")
    assert fr.load("total").update(DAY).nobs == 6


@pytest.mark.parametrize("command", ["fit", "stepwise"])
@pytest.mark.parametrize("target", ["total", "other.csv"])
def test_the_command_line_keeps_them_too(command, target, capsys):
    day().save("total")
    for name in ("day.csv", "other.csv"):
        Path(name).write_text("x,y\n1,3\n2,1\n4,8\n5,7\n")
    before = Path(target).read_bytes()
    assert main([command, "y ~ x", "day.csv", "--save", target]) == 2
    assert "Choose another name" in capsys.readouterr().err
    assert Path(target).read_bytes() == before
