"""Times and peak memory, recorded alike for every benchmark."""

import importlib.metadata
import json
import os
import platform
import re
import subprocess
from pathlib import Path

import pytest
import threadpoolctl

import timing
from fastreg import _core
from fastreg._config import thread_count
from workloads import SHRINK

PACKAGES = [
    *("numpy", "scipy", "statsmodels", "scikit-learn", "scikit-learn-intelex", "polars"),
    *("polars-ds", "polars-ols", "duckdb", "pyarrow", "pandas", "pyfixest"),
]
ENTRIES = []


def pytest_configure(config):
    config.addinivalue_line("markers", "quick: part of the quick mode")
    config.addinivalue_line("markers", "large: needs 11 GB of scratch space")


@pytest.fixture
def race(request):
    """Times calls by (who, way) in turn, and returns their results. `race.entries` takes notes.

    Who is "fastreg", a peer, "limit", or "baseline" for simpler work that fastreg is set against.
    A call that does its work `repeats` times is recorded for one.
    """
    is_quick = request.config.getoption("markexpr") == "quick"

    def run(work, calls, *, rows=0, size=0, seconds=3, repeats=1):
        results, run.entries = timing.in_turn(calls, seconds / SHRINK / (1 + is_quick))
        for entry in run.entries.values():
            entry.update(work=work, rows=rows, bytes=size, seconds=entry["seconds"] / repeats)
            ENTRIES.append(entry)
        return results

    def record(who, seconds):
        """For the last race: the time that a peer in another process took."""
        first = next(iter(run.entries.values()))
        ENTRIES.append(first | {"who": who, "way": "", "seconds": seconds, "extra_mb": 0})

    run.is_quick, run.record = is_quick, record
    return run


@pytest.fixture
def measure(race):
    """A race of one call, and of any `baseline`. `measure.note` adds figures to its entry."""

    def run(work, who, call, *, way="", seconds=1, baseline=None, **how):
        calls = {("baseline", way): baseline} if baseline else {}
        result = race(work, calls | {(who, way): call}, seconds=seconds, **how)[who, way]
        run.note = race.entries[who, way].update
        return result

    return run


def setup():
    found = importlib.metadata.distributions()
    installed = {each.name.replace("_", "-"): each.version for each in found}
    pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    git = ["git", "-C", Path(__file__).parent, "rev-parse", "--short=7", "HEAD"]
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": cpu[1] if cpu else platform.machine(),
        "threads": thread_count(None),
        "commit": subprocess.run(git, capture_output=True, text=True).stdout.strip() or "unknown",
        "kernel": _core.kernel(),
        "compiler": _core.compiler,
        "python": platform.python_version(),
        "versions": {name: installed[name] for name in PACKAGES if name in installed},
        "blas": sorted(
            {
                f"{pool['internal_api']} {pool['version']}, {pool.get('architecture')} kernels, "
                f"{pool['num_threads']} threads"
                for pool in pools
            }
        ),
    }


def pytest_terminal_summary(terminalreporter):
    """This runs after a failure or Ctrl-C too, so what was measured is kept."""
    terminalreporter.section("best times")
    for entry in ENTRIES:
        terminalreporter.line(
            f"{entry['work']:48}{entry['who']:24}{entry['way']:28}"
            f"{timing.duration(entry['seconds']):>9}{entry['extra_mb']:7.0f} MB"
            + (f"{entry['digits']:6.1f} digits" if "digits" in entry else "")
        )
    if path := os.environ.get("BENCHMARK_OUTPUT"):
        Path(path).write_text(json.dumps({"setup": setup(), "entries": ENTRIES}), encoding="utf-8")
