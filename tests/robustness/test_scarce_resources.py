"""Memory or threads that cannot be had do no harm, and long use takes no more memory."""

import ctypes
import gc
import multiprocessing
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest
from jobs import JOBS, MODEL, bits, in_own_process, sample

import fastreg as fr

resource = pytest.importorskip("resource")
pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits"),
]


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def run_out_of_memory():
    # Or else the allocator would serve us from what it has already been given.
    mmap_threshold, arena_max = -3, -8
    libc = ctypes.CDLL(None)
    assert libc.mallopt(mmap_threshold, 4096) and libc.mallopt(arena_max, 1)
    data, starved = sample(5000, 12), set()
    for name, job in JOBS.items():
        expected, size = bits(job(data, threads=2)), 1 << 14
        with room_for(0):
            while libc.malloc(size):  # takes up the gaps in the heap
                pass
        while True:
            print(name, size, flush=True)
            try:
                with room_for(size):
                    result = job(data, threads=2)
                break
            except MemoryError:
                starved.add(name)
                size += size // 2
        assert bits(result) == expected
    assert len(starved) > len(JOBS) / 2


def test_an_allocation_that_fails_is_a_memory_error():
    in_own_process(run_out_of_memory)


def run_out_of_threads():
    data = sample(40_000, 6)
    expected = [bits(job(data, threads=1)) for job in JOBS.values()]
    # No thread can start if each needs a larger stack than the address space.
    libc, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(256)
    libc.pthread_attr_init(attributes)
    libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(1 << 60))
    libc.pthread_setattr_default_np(attributes)
    with pytest.raises(RuntimeError, match="start new thread"):
        threading.Thread().start()
    assert [bits(job(data, threads=4)) for job in JOBS.values()] == expected


def test_threads_that_cannot_start_change_no_bit():
    in_own_process(run_out_of_threads)


class MallocInfo(ctypes.Structure):
    _fields_ = tuple((f"field{i}", ctypes.c_size_t) for i in range(10))


def memory_in_use():
    """To the byte, unlike the resident size. Python keeps its small objects apart."""
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    mallinfo.restype = MallocInfo
    gc.collect()
    info = mallinfo()
    mapped, allocated = info.field4, info.field7
    return mapped + allocated + 64 * sys.getallocatedblocks()


@pytest.mark.parametrize("name", JOBS)
def test_a_thousand_fits_take_no_more_memory(name):
    data, used = sample(30), []
    for _ in range(4):
        for _ in range(250):
            JOBS[name](data)
        used.append(memory_in_use())
    # Caches fill at first, or in a jump. A leak of one small object per fit shows in every round.
    assert min(used[2] - used[1], used[3] - used[2]) < 250 * 32


@pytest.mark.parametrize(
    "fit", [fr.ols, fr.accumulate, fr.stepwise, lambda *given: fr.ols_by(*given, by="g")]
)
def test_a_long_stream_takes_no_more_memory(fit):
    def stream():
        for _ in range(4):
            yield from ({name: each.copy() for name, each in data.items()} for _ in range(250))
            used.append(memory_in_use())

    data, used = sample(5000), []
    fit(MODEL, stream())
    assert min(used[2] - used[1], used[3] - used[2]) < len(data) * 5000 * 8


def all_jobs(_=None):
    data = sample(40_000, 6)
    return [bits(job(data, threads=2)) for job in JOBS.values()]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_repeats_threaded_work():
    expected = all_jobs()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(all_jobs).get(timeout=120) == expected


def fitted_values():
    data = sample(30)
    return fr.ols(MODEL, data).diagnose(data).rows["fitted"].tolist()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_is_in_the_middle_of_a_result():
    class Slow(list):
        def __iter__(self):
            if threading.current_thread() is not threading.main_thread():
                started.set()
                forked.wait()
            return super().__iter__()

    started, forked, data = threading.Event(), threading.Event(), sample(30)
    expected, result = fitted_values(), fr.ols(MODEL, data).diagnose(Slow([data]))
    thread = threading.Thread(target=lambda: result.rows)
    thread.start()
    try:
        assert started.wait(60)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(fitted_values).get(timeout=20) == expected
    finally:
        forked.set()
        thread.join()
