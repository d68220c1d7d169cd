import json

import pandas as pd
import pytest
from alike import panel
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg.cli.commands import main

DATA = panel()


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("rows.csv", index=False)


def test_groups_are_fitted_saved_and_applied(capfd):
    expected = [fr.ols("y ~ a", rows, cov_type="HC1") for _, rows in DATA.groupby("k")]
    command = ["fit", "y ~ a", "rows.csv", "--by", "k", "--cov-type", "HC1"]
    assert main([*command, "--save", "fits", "-o", "table.csv", "--json"]) == 0
    for table in (pd.read_csv("table.csv"), json.loads(capfd.readouterr().out)):
        assert list(table["k"]) == ["s0", "s1", "s2"]
        assert_allclose(table["a_se"], [fit.bse[1] for fit in expected])
    assert main(["predict", "fits", "rows.csv", "--keep", "k", "-o", "means.csv"]) == 0
    means = pd.read_csv("means.csv").query("k == 's1'")["mean"]
    assert_allclose(means, expected[1].predict(DATA[DATA.k == "s1"]))


@pytest.mark.parametrize(
    "options",
    [["--by", "k", "--report", "a.html"], ["--by", "k", "-o", "rows.csv"], ["-o", "a.csv"]],
)
def test_refusals(options):
    assert main(["fit", "y ~ a", "rows.csv", *options]) == 2
    assert len(pd.read_csv("rows.csv").columns) == len(DATA.columns)
