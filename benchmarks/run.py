"""Runs the benchmarks, saves the results and rewrites the performance page.

    python benchmarks/run.py [pytest arguments, such as -k 10000000x10]

A partial run replaces its own entries in results.json. Every run is also saved under
.benchmarks/, where `pytest-benchmark compare` sets two commits side by side.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import page
from fastreg import _core

FOLDER = Path(__file__).parent
HELD_TO_AVX2 = {
    "FASTREG_KERNEL": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def run(arguments: list[str], settings: dict[str, str]) -> dict:
    # OPENBLAS_* variables would keep NumPy from its native kernels.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | settings
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "results.json")
        options = ["-q", "-W", "ignore", "--benchmark-quiet", "--benchmark-autosave"]
        command = [sys.executable, "-m", "pytest", *options, f"--benchmark-json={output}"]
        subprocess.run([*command, *arguments], env=environment, check=True)
        return json.loads(output.read_text(encoding="utf-8"))


def entries(results: dict, prefix: str = "") -> list[dict]:
    kept = []
    for each in results["benchmarks"]:
        entry = each["extra_info"] | {"seconds": each["stats"]["min"]}
        rounded = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in entry.items()}
        kept.append(rounded | {"work": prefix + entry["work"]})
    return kept


def main(arguments: list[str]) -> None:
    results = run([str(FOLDER), *arguments], {})
    found = entries(results)
    if _core.kernel() == "avx512" and not arguments:
        narrow = [
            str(FOLDER / "test_peers.py"),
            "-k",
            "(test_fit or test_duel) and not x200 and not 500k",
        ]
        found += entries(run(narrow, HELD_TO_AVX2), "AVX2: ")
    machine = results["machine_info"]
    setup = machine["setup"] | {
        "cpu": machine["cpu"]["brand_raw"],
        "python": machine["python_version"],
        "commit": results["commit_info"]["id"][:7],
    }
    if arguments:  # the page's setup stays that of the whole run
        saved = json.loads(page.RESULTS.read_text(encoding="utf-8"))
        own = {"commit": setup["commit"], "kernel": setup["kernel"]}
        found, setup = saved["entries"] + [entry | own for entry in found], saved["setup"]
    latest = {(entry["work"], entry["who"], entry["way"]): entry for entry in found}
    lines = ",\n".join(json.dumps(entry, ensure_ascii=False) for entry in latest.values())
    text = f'{{"setup": {json.dumps(setup)},\n"entries": [\n{lines}\n]}}\n'
    page.RESULTS.write_text(text, encoding="utf-8")
    page.write()


if __name__ == "__main__":
    main(sys.argv[1:])
