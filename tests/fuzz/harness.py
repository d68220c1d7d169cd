"""What the fuzzers share: options, caps on memory and time, and keeping the cases that fail."""

import argparse
import faulthandler
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import fastreg as fr

CPU_SECONDS_PER_CASE = 30


def fuzz(description, cases):
    """Run `check(path)` for each (content, check) of `cases(random)`, and exit with the verdict.

    A check that raises DataError has refused its case. Any other exception is a fault.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--cases", type=int, default=sys.maxsize)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--megabytes", type=int, default=2048, help="the memory cap; 0 for none")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # nonsense may overflow, and NumPy says so
    if arguments.megabytes:
        resource.setrlimit(resource.RLIMIT_DATA, (arguments.megabytes << 20,) * 2)

    # The case is on disk before it runs, so that a crash or a hang leaves it behind.
    folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
    print(f"Cases that fail are kept in {folder}", flush=True)
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # which then ends the process
    stream, stop = cases(random.Random(arguments.seed)), time.monotonic() + arguments.seconds
    count, accepted, faults, current = 0, 0, set(), folder / "current"
    while count < arguments.cases and time.monotonic() < stop:
        content, check = next(stream)
        current.write_bytes(content)
        count += 1
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CASE)
        try:
            with suppress(fr.DataError):
                check(current)
                accepted += 1
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            if (fault := (type(error), frame.filename, frame.lineno)) not in faults:
                faults.add(fault)
                kept = current.rename(folder / f"case-{count}")
                print(kept, traceback.format_exc(-3), sep="\n", flush=True)
    current.unlink(missing_ok=True)
    if not faults:
        folder.rmdir()
    print(f"{count:,} cases, {accepted:,} accepted, {len(faults)} kinds of fault")
    sys.exit(bool(faults))
