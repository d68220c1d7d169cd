"""The real Dask and Spark, on loopback, and data that is awkward to split."""

import importlib.util
import os
import shutil
import sys
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

FORMULA = "y ~ a + log(b) + g"
CUTS = [0, 0, 150, 151, 151, 300, 400, 400]


def require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def table(rows=CUTS[-1]):
    """Its base level turns up only in the last rows, and b only after the first 151."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(
        {
            "a": 1e6 + rng.normal(size=rows),
            "b": rng.uniform(1, 2, rows),
            "w": rng.uniform(1, 2, rows),
            "store": rng.integers(0, 7, rows),
            "g": [*rng.choice(["q", "r"], rows - 20).tolist(), *"p" * 20],
        }
    )
    frame["y"] = 2 * frame["a"] + (frame["g"] == "q") + frame["b"] * rng.normal(size=rows)
    frame.loc[150, ["b", "g"]] = None
    return frame


def pieces(frame, cuts=CUTS):
    return [frame.iloc[start:stop] for start, stop in pairwise(cuts)]


def assert_same_fit(fit, expected):
    members = ("names", "nobs", "nobs_dropped", "weighted", "notes")
    assert [getattr(fit, name) for name in members] == [getattr(expected, name) for name in members]
    for name in ("params", "bse", "ss_residual", "fvalue", "llf"):
        np.testing.assert_allclose(getattr(fit, name), getattr(expected, name), rtol=1e-12)


def assert_same_diagnostics(found, expected):
    def numbers(d):
        tests = d.jarque_bera, d.breusch_pagan, d.reset
        shape = d.skew, d.kurtosis, d.share_within_2
        return [*shape, *(test.statistic for test in tests), *d.influential()["cooks_distance"]]

    np.testing.assert_allclose(numbers(found), numbers(expected), rtol=1e-12)
    assert np.isnan(found.durbin_watson)
    assert "n/a" in found.findings["status"]


@contextmanager
def dask_client():
    require(importlib.util.find_spec("distributed"), "Dask")
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"OMP_NUM_THREADS": "64"},
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def spark_session():
    require(importlib.util.find_spec("pyspark"), "PySpark")
    require(shutil.which("java") or os.environ.get("JAVA_HOME"), "Java")
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "64",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark:
            yield spark


def on_dask(parts):
    import dask.dataframe as dd

    return dd.from_map(pd.DataFrame.copy, parts, meta=parts[-1].iloc[:0], enforce_metadata=False)


def on_spark(spark, parts):
    schema = spark.createDataFrame(pd.concat(parts).dropna()).schema
    rows = [part.astype(object).where(part.notna(), None).to_numpy().tolist() for part in parts]
    return spark.createDataFrame(
        spark.sparkContext.parallelize(rows, len(rows)).flatMap(iter), schema
    )
