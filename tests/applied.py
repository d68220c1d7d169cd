"""Models of every kind, and rows that are awkward to score."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import fastreg as fr

LABELS = [
    *("O'Brien", "back\\slash", "end\\", "\\' OR 1=1 --", 'say "hi"'),
    *("${env:HOME}", "", "Zürich", "line\nbreak", "%_{0}"),
]
ODD = 'it\'s "a" `b`.c'


def table(rows=400, seed=0):
    rng, at = np.random.default_rng(seed), np.arange(rows)
    x, z, noise = rng.normal(size=rows), rng.uniform(1, 2, rows), rng.normal(size=rows)
    start = pd.Timestamp("2024-02-29 23:59:30") + pd.to_timedelta(rng.integers(0, 6e7, rows), "us")
    frame = pd.DataFrame(
        {
            "x": x,
            "z": z,
            ODD: rng.normal(size=rows),
            "i": rng.integers(-9, 9, rows),
            "select": rng.integers(2, 7, rows),
            "f": rng.random(rows) < 0.5,
            "g": np.array(LABELS)[at % len(LABELS)],
            "h": np.array(list("uvw"))[at % 3],
            "dose": np.array([0.1, 0.25, 1.5], "f4")[rng.integers(0, 3, rows)],
            "half": at % 2,
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(0, 1000, rows), "us"),
            "day": pd.Timestamp("1890-01-01") + pd.to_timedelta(rng.integers(0, 9e4, rows), "D"),
            "shift": pd.Timestamp("2024-03-01") + pd.to_timedelta(at % 3 * 43_200_250, "ms"),
            "seconds": 1.7e9 + rng.uniform(0, 900, rows),
            "ticks": 1_700_000_000_000_000_000 + rng.integers(0, 5000, rows),
            "tocks": 1_700_000_000_000_000_000 + rng.integers(0, 5000, rows),
            "total": x + z,
            "w": rng.uniform(1, 2, rows),
        }
    )
    frame["size"] = frame["half"] * 2.5 + 1
    frame["block"] = frame["half"] * 2 + (at // 2 % 2)
    frame["y"] = 2 * x - z + at % 10 + (frame["seconds"] - 1.7e9) ** 2 / 1e5 + noise
    return frame


TRAIN = table()
NEW = table(90, seed=1).astype({"f": "boolean", "i": "Int64", "dose": "Float32"})
NEW.loc[0, "x"] = NEW.loc[1, "g"] = NEW.loc[2, "f"] = NEW.loc[3, "i"] = NEW.loc[4, "start"] = None
NEW.loc[5, "y"] = NEW.loc[6, "day"] = NEW.loc[12, "dose"] = None
NEW.loc[7, "g"], NEW.loc[8, "select"], NEW.loc[9, "total"] = "new", 99, 50
NEW.loc[10, "size"], NEW.loc[11, "block"] = 7, 0  # block 0 and half 1 are not linked

MODELS = {
    "intercept": ("y ~ 1", {}),
    "names": ('y ~ x + select + `it\'s "a" \\`b\\`.c`', {}),
    "labels": ("y ~ x * g", {"weights": "w"}),
    "crossed": ("y ~ g * h + C(select) + C(dose)", {}),
    "no intercept": ("y ~ 0 + h + seconds + x", {}),
    "booleans": ("y ~ f + f:x + I(f * z)", {}),
    "integers": ("y ~ I(i / select) + I(i / 2) + I(select^-1) + I(2^i) + I(-i^3)", {}),
    "functions": (
        "log(y + 20) ~ log(z) + log10(z + i^2) + log1p(x / 1e12) + exp(x) + sqrt(z) + abs(x)"
        " + asinh(1e9 * x) + sin(x) + cos(x) + I(z^x) + I(x - (z - i))",
        {},
    ),
    "comparisons": (
        "y ~ I(x > 0) + I(i < 2) + I(i <= -3) + I(i >= select) + I(i / 10 == 0.3) + I(i != 1)"
        " + I((x >= 1) * (x - 1)) + I(ticks > tocks) + I(f > x)",
        {},
    ),
    "times": ("y ~ start * h + day + I(end - start) + I(end - start > 5e-9)", {}),
    "time levels": ("y ~ x + C(shift)", {}),
    "powers of times": ("y ~ poly(seconds, 2, raw=TRUE) + poly(start - 19783, 3, raw=TRUE)", {}),
    "long integers": ("y ~ ticks + I(ticks - tocks)", {}),
    "redundant": ("y ~ x + z + total + size + C(half)", {}),
    "effects": ("y ~ x + seconds | g + h^f + shift", {}),
    "unlinked effects": ("y ~ x + size | half + block", {}),
    "instruments": ("y ~ h | x ~ total + i", {}),
    "instruments and effects": ("y ~ z | g | x ~ total", {"cluster": "g"}),
}


@cache
def fitted(name):
    formula, options = MODELS[name]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fr.FitWarning)
        return fr.ols(formula, TRAIN, **options)


def expected(name):
    """For NEW. The tests of `predict` itself compare it with outside values."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fr.FitWarning)
        return fitted(name).predict(NEW, unseen="nan")


def floats(values):
    return np.array([np.nan if each is None else each for each in values], float)


def assert_close(found, wanted, name=""):
    assert np.isfinite(wanted).sum() > len(wanted) / 2
    np.testing.assert_allclose(floats(found), wanted, rtol=2e-13, atol=2e-13, err_msg=name)
