"""How many threads to use, and what this installation runs on."""

from __future__ import annotations

import math
import operator
import os
import sys
from contextvars import ContextVar
from functools import cache

from fastreg import _core
from fastreg._errors import DataError

__version__ = "0.1.0"

_MOST_THREADS = 1024

task_threads = ContextVar("task_threads", default=_MOST_THREADS)
"""In a task on a cluster, the CPUs that are its own: the others are running other tasks."""


def checked_threads(threads: int | None) -> int | None:
    if threads is None:
        return None
    if not hasattr(threads, "__index__") or operator.index(threads) < 1:
        raise DataError(f"threads must be a whole number of at least 1, or None, not {threads!r}.")
    return min(operator.index(threads), _MOST_THREADS)


def thread_count(threads: int | None) -> int:
    """The number asked for, or the CPUs that the process may use, which the environment lowers."""
    if threads is not None:
        return threads
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [allowed or 1, cpu_quota(), task_threads.get()]
    for variable in ("FASTREG_NUM_THREADS", "OMP_NUM_THREADS"):
        outermost = os.environ.get(variable, "").partition(",")[0].strip()
        if outermost.isdecimal() and int(outermost) > 0:
            limits.append(int(outermost))
            break
    return min(limits)


@cache
def cpu_quota(membership: str = "/proc/self/cgroup", mount: str = "/sys/fs/cgroup") -> int:
    """The tightest CPU quota, rounded up, of the process's control group and those above it."""
    limits = [_MOST_THREADS]
    for line in _read(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = group.split("/")
        for depth in range(1, len(parts) + 1):
            folder = os.path.join(mount, "cpu" if controllers else "", *parts[:depth])
            fields = " ".join(_read(os.path.join(folder, name)) for name in names).split()
            if len(fields) == 2 and fields[0].isdecimal():  # "max" and -1 mean no quota
                limits.append(math.ceil(int(fields[0]) / int(fields[1])))
    return min(limits)


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except OSError:
        return ""


def show_config() -> None:
    """Print the version, the kernel that runs, the default thread count and the compiler.

    >>> fr.show_config()
    fastreg ...
    kernel: ...
    """
    import platform

    import numpy as np

    print(
        f"fastreg {__version__}",
        f"kernel: {_core.kernel()} (this CPU runs {', '.join(_core.available_kernels())})",
        f"threads: {thread_count(None)}",
        f"compiler: {_core.compiler.strip()}",
        f"platform: {sys.platform} {platform.machine()}",
        f"Python {platform.python_version()}, NumPy {np.__version__}",
        sep="\n",
    )
