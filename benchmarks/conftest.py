"""Timing, peak memory and throughput, recorded alike for every benchmark."""

import ctypes
import gc
import importlib.metadata
import re
import time
from pathlib import Path
from timeit import timeit

import pytest
import threadpoolctl

from fastreg import _core
from fastreg._config import thread_count

PACKAGES = [
    *("numpy", "scipy", "statsmodels", "scikit-learn", "scikit-learn-intelex", "polars"),
    *("polars-ds", "polars-ols", "duckdb", "pyarrow", "pandas"),
]


def memory_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def reset_peak_memory():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory_mb("VmRSS")


@pytest.fixture
def measure(benchmark):
    """Times `call` for about `seconds`, after one call that warms up and shows its peak memory.

    A `baseline` is timed before each call, so that their ratio survives a machine's changing load.
    A `pause` after it lets its threads go to sleep.
    """

    def run(work, who, call, *, way="", rows=0, size=0, seconds=1.5, baseline=None, pause=0):
        time.sleep(0.25)  # other libraries' threads spin for a while after their work
        before, start = reset_peak_memory(), time.perf_counter()
        result = call()
        first = time.perf_counter() - start
        info = {"work": work, "who": who, "way": way, "extra_mb": memory_mb("VmHWM") - before}
        benchmark.group = work
        rounds = 1 if first > 3 and not baseline else max(3, min(int(seconds / first), 50))
        baselines = []

        def take_turn():
            baselines.append(timeit(baseline, number=1))
            time.sleep(pause)

        benchmark.pedantic(call, setup=baseline and take_turn, rounds=rounds)
        if baselines:
            info["baseline_seconds"] = min(baselines)
        best = benchmark.stats.stats.min
        benchmark.extra_info.update(info, rows_per_s=rows / best, gb_per_s=size / best / 1e9)
        return result

    run.note = benchmark.extra_info.update
    return run


def pytest_benchmark_update_machine_info(machine_info):
    found = importlib.metadata.distributions()
    installed = {each.name.replace("_", "-"): each.version for each in found}
    pools = threadpoolctl.threadpool_info()
    machine_info["setup"] = {
        "kernel": _core.kernel(),
        "compiler": _core.compiler,
        "threads": thread_count(None),
        "versions": {name: installed[name] for name in PACKAGES if name in installed},
        "blas": sorted(
            {
                f"{pool['internal_api']} {pool['version']}, {pool.get('architecture')} kernels, "
                f"{pool['num_threads']} threads"
                for pool in pools
                if pool["user_api"] == "blas"
            }
        ),
    }


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("throughput")
    for each in config._benchmarksession.benchmarks:
        if (info := each.extra_info).get("rows_per_s"):
            terminalreporter.line(
                f"{info['work']:32}{info['who']:24}{info['way']:24}{each.stats.min * 1e3:10.3f} ms"
                f"{info['rows_per_s'] / 1e6:9.1f} M rows/s{info['gb_per_s']:7.2f} GB/s"
                f"{info['extra_mb']:7.0f} MB"
                + (f"{info['digits']:6.1f} digits" if "digits" in info else "")
            )
