"""Threads change no bit, start only when they pay, and respect the limits put on the process."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pyarrow as pa
import pytest

import fastreg as fr
from fastreg import _config, _core
from fastreg._passes.runner import PassOptions


def sample(rows, columns):
    rng = np.random.default_rng(columns)
    X = rng.normal(size=(rows, columns)) + np.linspace(0, 3, rows)[:, None] * (columns < 5)
    return X, X.sum(axis=1) + rng.normal(size=rows)


def bits(fit):
    return fit.params.tobytes(), fit.bse.tobytes(), fit.ss_residual, fit.llf


def threaded_fit(_=None):
    return bits(fr.ols(*sample(200_000, 3), threads=2))


@pytest.mark.parametrize(
    ("rows", "columns"), [(900_001, 1), (300_000, 4), (60_000, 20), (9000, 270)]
)
def test_the_same_bits_for_any_thread_count(kernel, rows, columns):
    X, y = sample(rows, columns)
    y[::1013] = np.nan
    for weights in (None, 1 + X[:, 0] ** 2):
        assert len({bits(fr.ols(X, y, weights=weights, threads=n)) for n in (1, 2, 3, 16)}) == 1


@pytest.mark.parametrize("kind", ["int64", "string"])
def test_the_same_bits_with_factors(kind):
    X, y = sample(400_000, 1)
    data = pa.table({"y": y, "x": X[:, 0], "g": pa.array(np.arange(len(y)) % 13).cast(kind)})
    assert len({bits(fr.ols("y ~ x * C(g)", data, threads=n)) for n in (1, 2, 5)}) == 1


def test_fits_on_several_python_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(threaded_fit, range(8))) == {threaded_fit()}


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", sorted(multiprocessing.get_all_start_methods()))
def test_child_processes_after_a_threaded_fit(method):
    expected = threaded_fit()
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(threaded_fit, range(2)).get(timeout=120) == [expected] * 2


@pytest.mark.unsanitized
def test_joblib():
    fits = joblib.Parallel(n_jobs=2)(joblib.delayed(fr.ols)(*sample(200_000, 3)) for _ in range(2))
    assert [bits(fit) for fit in fits] == [threaded_fit()] * 2


def test_small_fits_use_one_thread():
    assert PassOptions(threads=8).threads_for(rows=1000, width=5) == 1


@pytest.fixture
def eight_cpus(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(_config, "cpu_quota", lambda: 1024)
    for name in ("FASTREG_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 8),
        ({"OMP_NUM_THREADS": "4,2"}, 4),
        ({"OMP_NUM_THREADS": "2", "FASTREG_NUM_THREADS": "3"}, 3),
        ({"FASTREG_NUM_THREADS": "64"}, 8),
        ({"FASTREG_NUM_THREADS": "many"}, 8),
    ],
)
def test_the_environment_lowers_the_default(eight_cpus, monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert (_config.thread_count(None), _config.thread_count(5)) == (expected, 5)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="no affinity masks here")
def test_an_affinity_mask():
    def confined():
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        counts.append(_config.thread_count(None))

    counts = []
    thread = threading.Thread(target=confined)
    thread.start()
    thread.join()
    assert counts == [1]


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/pod/box", {"pod/cpu.max": "100000 100000", "pod/box/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/host", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 1024),
    ],
)
def test_a_containers_cpu_quota(tmp_path, membership, files, expected):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text + "\n")
    assert _config.cpu_quota(str(tmp_path / "membership"), str(tmp_path)) == expected


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import sys, fastreg as fr; {code}"]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", _core.available_kernels())
def test_the_environment_forces_a_kernel(name):
    assert f"kernel: {name} " in run_python("fr.show_config()", FASTREG_KERNEL=name).stdout


def test_a_kernel_that_cannot_run_is_refused():
    result = run_python("fr.ols([1, 2, 3], [1, 3, 2])", FASTREG_KERNEL="sse9")
    assert "FASTREG_KERNEL asks for 'sse9'" in result.stderr


def test_a_fit_loads_no_other_package_until_a_distribution_is_needed():
    code = "fr.ols([1, 2, 3], [1, 3, 2]).bse; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = set(run_python(code).stdout.split())
    assert "numpy" in loaded
    assert not loaded & {"scipy", "narwhals", "pandas", "pyarrow", "matplotlib"}
