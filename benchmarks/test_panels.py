"""Fixed effects, against pyfixest and R's fixest.

fixest needs an `Rscript` on the PATH that has it, such as conda-forge's r-fixest brings.
"""

import shutil
import subprocess
import sys
import warnings
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyfixest
import pytest

import fastreg as fr
import limits
from fastreg._config import thread_count
from workloads import shrunk

ALL = "worker + firm + year"
CASES = {
    "worker": ("at random", "worker", []),
    f"{ALL}, at random": ("at random", ALL, []),
    "the same, clustered by worker and firm": ("at random", ALL, ["worker", "firm"]),
    **{f"{ALL}, {design}": (design, ALL, []) for design in ("ring", "band", "heavy-tailed")},
}
FIXEST = """
given <- commandArgs(TRUE)
file <- file(given[1], "rb")
column <- function(name) readBin(file, "double", as.integer(given[2]))
data <- as.data.frame(sapply(c("y", "a", "b", "worker", "firm", "year"), column, simplify = FALSE))
data[4:6] <- lapply(data[4:6], as.integer)
vcov <- if (given[4] == "~") "iid" else as.formula(given[4])
best <- Inf
for (round in 1:3) {
  seconds <- system.time(fit <- fixest::feols(
    as.formula(given[3]), data, vcov = vcov, nthreads = as.integer(given[5]), notes = FALSE
  ))[["elapsed"]]
  best <- min(best, seconds)
  if (seconds > 4) break
}
cat(format(c(best, coef(fit)), digits = 17))
"""
LAKE = """
import re, sys, fastreg
print(*fastreg.ols("y ~ a + b | user + week", sys.argv[1]).params)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


@lru_cache(maxsize=1)
def panel(design):
    rng, row = np.random.default_rng(0), np.arange(shrunk(5_000_000))
    worker, year = np.divmod(row, 10)
    workers, firms = worker[-1] + 1, round(len(row) / 230)
    if design == "at random":
        firm = rng.integers(firms, size=len(row))
    elif design == "ring":
        firm = row % firms
    elif design == "band":
        firm = np.clip(worker // 23 + rng.integers(-10, 11, len(row)), 0, firms - 1)
    else:
        sizes = 1 + rng.pareto(1.1, firms)
        first, second = rng.choice(firms, (2, workers), p=sizes / sizes.sum())
        moves_in = np.where(rng.random(workers) < 0.1, rng.integers(1, 10, workers), 10)
        firm = np.where(year < moves_in[worker], first[worker], second[worker])
    ids = {"worker": worker, "firm": firm, "year": year}
    effects = sum(rng.normal(size=each.max() + 1)[each] for each in ids.values())
    a, b, noise = rng.normal(size=(3, len(row)))
    if design in ("band", "heavy-tailed"):
        a, b = a + effects, b + effects / 2
    frame = pd.DataFrame({"y": a + b / 2 + effects + noise, "a": a, "b": b, **ids})
    return frame.sample(frac=1, random_state=0, ignore_index=True) if design == "band" else frame


def in_fixest(formula, data, cluster, folder):
    """Its own time, and its slopes."""
    rscript = shutil.which("Rscript")
    if (
        not rscript
        or subprocess.run([rscript, "-e", "library(fixest)"], capture_output=True).returncode
    ):
        pytest.skip("fixest was not timed: no Rscript on the PATH has it")
    (folder / "fit.R").write_text(FIXEST)
    np.array([data[name] for name in data], float).tofile(folder / "data")
    given = [folder / "data", len(data), formula, "~" + "+".join(cluster), thread_count(None)]
    printed = subprocess.check_output([rscript, folder / "fit.R", *map(str, given)])
    (folder / "data").unlink()
    seconds, *slopes = map(float, printed.split())
    return seconds, slopes


@pytest.mark.parametrize("name", CASES)
def test_panel(race, name, tmp_path):
    design, effects, cluster = CASES[name]
    data, formula = panel(design), f"y ~ a + b | {effects}"
    used = ["y", "a", "b", *effects.split(" + ")]
    vcov = {"CRV1": "+".join(cluster)} if cluster else "iid"
    # Alternating projections take minutes on a thin graph.
    demeaner = pyfixest.MapDemeaner() if design == "at random" else pyfixest.LsmrDemeaner()

    def in_pyfixest(data=data):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            lean = {"copy_data": False, "store_data": False, "demeaner": demeaner}
            return pyfixest.feols(formula, data, vcov=vcov, **lean).coef().to_numpy()

    in_pyfixest(data[data.worker < 5000])  # its first call loads much
    calls = {
        ("fastreg", ""): lambda: fr.ols(formula, data, cluster=cluster or None).params,
        ("pyfixest", type(demeaner).__name__): in_pyfixest,
        ("limit", "read"): partial(
            limits.read, *(data[name].to_numpy().view(float) for name in used)
        ),
    }
    ours, theirs, _ = race(f"5M rows, {name}", calls, rows=len(data)).values()
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    seconds, slopes = in_fixest(formula, data, cluster, tmp_path)
    race.record("fixest", seconds)
    np.testing.assert_allclose(ours, slopes, rtol=1e-4)


@pytest.mark.large
def test_a_lake_of_users_and_weeks(measure, tmp_path):
    rng, rows = np.random.default_rng(0), shrunk(100_000_000)
    by_user, by_week = rng.normal(size=rows // 100), rng.normal(size=52)
    for part in range(100):
        user, week = (rng.integers(len(each), size=rows // 100) for each in (by_user, by_week))
        a, b, noise = rng.normal(size=(3, len(user))) + by_user[user] + by_week[week]
        table = pa.table({"y": a + b / 2 + noise, "a": a, "b": b, "user": user, "week": week})
        pq.write_table(table, tmp_path / f"{part}.parquet", use_dictionary=["week"])
    command = [sys.executable, "-c", LAKE, tmp_path]
    work = "100M rows of Parquet, with effects"
    printed = measure(work, "fastreg", lambda: subprocess.check_output(command), rows=rows)
    *slopes, peak = map(float, printed.split())
    measure.note(process_mb=peak / 1000)
    shutil.rmtree(tmp_path)
    np.testing.assert_allclose(slopes, [1, 0.5], atol=5 / rows**0.5)
