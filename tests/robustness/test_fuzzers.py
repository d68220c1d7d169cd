import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import fastreg as fr


@pytest.mark.skipif(os.name != "posix", reason="the fuzzer sets a POSIX limit")
@pytest.mark.parametrize("name", ["formula", "state"])
def test_a_short_run_finds_no_fault(name):
    script = Path(__file__).parents[1] / "fuzz" / f"fuzz_{name}.py"
    command = [sys.executable, script, "--cases", "400", "--megabytes", "0"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "400 cases" in result.stdout


@pytest.mark.parametrize("response", ["(log(y))", "(y + 1)", "((y))"])
def test_a_response_in_parentheses_can_be_stored(response):
    fit = fr.ols(f"{response} ~ x", {"x": [1, 2, 3, 4], "y": [2, 4, 5, 4]})
    assert pickle.loads(pickle.dumps(fit)).coef == fit.coef
