"""Runs the benchmarks, and rewrites results.json, the performance page and the README's table.

Further arguments go to pytest, such as -k rolling. What is not run keeps its last figures.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import page

FOLDER = Path(__file__).resolve().parent


def measured(arguments: list[str], shrink: int) -> tuple[int, dict]:
    # OPENBLAS_* variables would keep NumPy from its native kernels.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.json")
        environment |= {"BENCHMARK_OUTPUT": str(output), "BENCHMARK_SHRINK": str(shrink)}
        command = [sys.executable, "-m", "pytest", "-q", "-W", "ignore", str(FOLDER), *arguments]
        with subprocess.Popen(command, env=environment) as pytest:
            try:
                pytest.wait()
            except KeyboardInterrupt:  # pytest had it too, and is saving what it has
                pytest.wait()
        if not output.exists():
            sys.exit(pytest.returncode)
        return pytest.returncode, json.loads(output.read_text(encoding="utf-8"))


def merged(saved: dict, found: dict, is_whole: bool) -> dict:
    """The page's setup stays that of the last whole run."""
    origin = {name: found["setup"][name] for name in ("commit", "kernel")}
    new = [
        {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in entry.items()} | origin
        for entry in found["entries"]
    ]
    replaced = {entry["work"] for entry in new} if is_whole else ()
    kept = [entry for entry in saved["entries"] if entry["work"] not in replaced]
    latest = {(entry["work"], entry["who"], entry["way"]): entry for entry in kept + new}
    return {"setup": (found if is_whole else saved)["setup"], "entries": list(latest.values())}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="print the main figures; save nothing")
    mode.add_argument("--large", action="store_true", help="time the 10 GB files too")
    parser.add_argument(
        "--shrink",
        type=int,
        default=1,
        metavar="N",
        help="try the benchmarks out on 1/N of the rows, and write the pages to .benchmarks/",
    )
    options, others = parser.parse_known_args()
    marks = [] if options.large else ["-m", "quick" if options.quick else "not large"]
    status, found = measured([*marks, *others], options.shrink)
    if not options.quick and found["entries"]:
        results = merged(page.saved(), found, is_whole="-k" not in (each[:2] for each in others))
        page.write(results, page.ROOT if options.shrink == 1 else page.ROOT / ".benchmarks")
    return status


if __name__ == "__main__":
    sys.exit(main())
