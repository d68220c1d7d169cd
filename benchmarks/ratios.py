"""Prints what real data costs beside plain data, and the speed-ups over another build.

For the second, give --against the folder that holds that build's `fastreg` package.
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack

# OPENBLAS_* variables would keep NumPy from its native kernels.
for name in [name for name in os.environ if name.startswith("OPENBLAS_")]:
    del os.environ[name]

import numpy as np  # noqa: E402

import fastreg as fr  # noqa: E402
from timing import OURS, duration, in_turn  # noqa: E402
from workloads import SHRINK, regression  # noqa: E402

SHAPES = [(2, "F"), (3, "F"), (5, "F"), (10, "F"), (10, "C"), (50, "F"), (200, "F")]
VALUES, ROUNDS = 100_000_000, 7


def real_data():
    from real_data import FITS, OTHER_CALLS

    for work, make in (FITS | OTHER_CALLS).items():
        calls, repeats = make()
        calls = {key: call for key, call in calls.items() if key[0] != "limit"}
        times = {key: each["seconds"] for key, each in in_turn(calls, 3 / SHRINK)[1].items()}
        ours = times.pop(("fastreg", ""))
        ratios = (
            f"{ours / seconds:6.2f}× {way if who in OURS else who:24}"
            for (who, way), seconds in times.items()
        )
        print(f"{work:46}{duration(ours / repeats):>9}", *ratios, flush=True)


def serve():
    """For each line of input, prints a fit's time on all threads, and its CPU time on one."""
    print(os.path.dirname(fr.__file__), flush=True)
    for line in sys.stdin:
        width, order = line.split()
        X, y = regression(VALUES // (int(width) + 1), int(width))
        X = np.asarray(X, order=order)
        time.sleep(0.15)  # BLAS's threads spin after making the data
        start = time.perf_counter()
        fr.ols(X, y)
        wall, start = time.perf_counter() - start, time.process_time()
        fr.ols(X, y, threads=1)
        print(wall, time.process_time() - start, flush=True)


def kernels(other):
    command, pipe = [sys.executable, __file__, "--serve"], subprocess.PIPE
    with ExitStack() as stack:
        builds = [
            stack.enter_context(
                subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | own)
            )
            for own in ({}, {"PYTHONPATH": other})
        ]
        this, that = (build.stdout.readline().strip() for build in builds)
        if this == that or not that.startswith(other):
            sys.exit(f"{other} does not hold another build: its fastreg is {that or 'missing'}.")

        def times(build, *shape):
            print(*shape, file=build.stdin, flush=True)
            return [float(each) for each in build.stdout.readline().split()]

        print(f"\nSpeed-ups over {that}, on {VALUES:,} values")
        for width, order in SHAPES:
            rounds = [[times(build, width, order) for build in builds] for _ in range(ROUNDS)]
            ours, theirs = np.min(rounds, axis=0)
            print(
                f"{width:4} predictors, {'row' if order == 'C' else 'column':>6}-major"
                f"{duration(ours[0]):>9}{theirs[0] / ours[0]:6.2f}× on all threads"
                f"{theirs[1] / ours[1]:6.2f}× in one thread's CPU time",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="FOLDER", type=os.path.abspath)
    parser.add_argument("--only", choices=["data", "kernels"])
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.only == "kernels" and not options.against:
        parser.error("--only kernels needs --against")
    warnings.simplefilter("ignore")
    if options.serve:
        serve()
    elif options.only != "kernels":
        real_data()
    if options.against and options.only != "data":
        kernels(options.against)
