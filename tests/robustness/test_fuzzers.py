import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fastreg as fr
from fastreg._api.stored import dumps
from fastreg._storage import loads
from fastreg._stored.container import pack, unpack

DATA = {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5], "g": list("aabbb")}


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


def forged(state, section, word, value):
    """The stored state with one float replaced, under a valid checksum."""
    sections = unpack(state, "")
    words = np.frombuffer(getattr(sections, section), "<f8").copy()
    words[word] = value
    return pack(sections._replace(**{section: words.tobytes()}))


def test_forged_sums_that_leave_no_leverage():
    state = forged(dumps(fr.accumulate("y ~ x + g - 1", DATA)), "sums", 50, 1.7e308)
    with pytest.raises(fr.DataError, match="not the rows"):
        loads(state).fit().diagnose(DATA)


@pytest.mark.parametrize("size", [0, 1e-20], ids=["vanishes", "overflows"])
def test_a_forged_residual_far_below_the_rounding(size):
    """The standardised residuals would be 0, or have powers beyond float64."""
    with pytest.warns(fr.FitWarning):
        state = dumps(fr.ols(DATA["x"], [0] * 5))
    fit = loads(forged(forged(state, "sums", -2, 0.5), "estimates", 1, 1e-260))
    with pytest.raises(fr.DataError, match="not the rows"):
        fit.diagnose(DATA["x"], np.multiply(DATA["y"], size))
