"""The README's first command installs fastreg, and then prints a fit of the example table."""

import re
import shlex

import numpy as np
import pandas as pd

from fastreg.cli import main
from reference import ROOT


def test_it_prints_the_line_that_numpy_finds(monkeypatch, capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    language, command = re.search(r"```(\w+)\n(.*)\n```", readme).groups()
    *_, install, (program, *arguments) = map(shlex.split, command.split("&&"))
    assert (language, install, program) == ("sh", ["pip", "install", ".[all]"], "fastreg")

    monkeypatch.chdir(ROOT)
    assert main(arguments) == 0
    rows = pd.read_csv("examples/penguins.csv").dropna(subset="body_mass_g")
    slope, intercept = np.polyfit(rows["flipper_length_mm"], rows["body_mass_g"], 1)
    printed = capsys.readouterr().out
    assert f"body_mass_g = {intercept:.6g} + {slope:.6g} * flipper_length_mm" in printed
