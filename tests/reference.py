"""Outside truth: NIST, R and textbook values, kept beside the checkout."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDER = Path(os.environ.get("FASTREG_REFERENCE", ROOT.parent / "shared" / "reference"))


def path(name):
    """A reference file. Without it the test is skipped, except in CI, where it fails."""
    if not (FOLDER / name).exists():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"the reference file {name} is not in {FOLDER}")
    return FOLDER / name


def load(name):
    return json.loads(path(name).read_text(encoding="utf-8"))


def each(name):
    """Parameters for each named entry of a JSON list; call `path` in the test to skip or fail."""
    entries = load(name) if (FOLDER / name).exists() else [{"name": "absent", "data": "absent"}]
    return [pytest.param(entry, id=entry["name"]) for entry in entries]


def table(name):
    """A CSV file as a dict of arrays, read without fastreg."""
    with path(name).open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    return {name: _array(cells) for name, *cells in zip(header, *rows, strict=True)}


def _array(cells):
    try:
        return np.array([float(cell or "nan") for cell in cells])
    except ValueError:
        return np.array(cells)


def nist(name):
    """One NIST set: the predictors, the response and the certified values."""
    certified = load("nist/certified.json")[name]
    columns = table(f"nist/{name}.csv")
    y = columns.pop("y")
    X = np.column_stack(list(columns.values()))
    degree = certified.get("degree") or 1
    return X ** np.arange(1, degree + 1) if degree > 1 else X, y, certified
