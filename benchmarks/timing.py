"""Calls timed in turn, so that their ratios survive a machine's changing load."""

import ctypes
import gc
import re
import time
from pathlib import Path

OURS = ("fastreg", "baseline", "limit")
_SLOW_SECONDS, _MOST_ROUNDS = 2, 50


def memory_mb(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def reset_peak_memory():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory_mb("VmRSS")


def timed(who, call):
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if who not in OURS:
        time.sleep(0.15)  # other libraries' threads spin for a while after their work
    return result, seconds


def in_turn(calls, seconds):
    """For calls by (who, way): their results, and their best times and peak memory.

    The rounds take about `seconds`. Quick calls get at least three, and a slow peer just one.
    """
    results, entries = {}, {}
    for (who, way), call in calls.items():
        before = reset_peak_memory()
        results[who, way], first = timed(who, call)
        extra_mb = max(memory_mb("VmHWM") - before, 0)
        entries[who, way] = {"who": who, "way": way, "seconds": first, "extra_mb": extra_mb}
    slowest = max(entry["seconds"] for entry in entries.values())
    again = [key for key in calls if key[0] in OURS or entries[key]["seconds"] < _SLOW_SECONDS]
    end = time.perf_counter() + seconds
    for done in range(1, 1 if slowest > 10 * _SLOW_SECONDS else _MOST_ROUNDS):
        if done >= (2 if slowest > _SLOW_SECONDS / 2 else 3) and time.perf_counter() > end:
            break
        for key in again:
            entries[key]["seconds"] = min(entries[key]["seconds"], timed(key[0], calls[key])[1])
    return results, entries


def duration(seconds):
    unit, factor = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds * factor:.3g}'):g} {unit}"
