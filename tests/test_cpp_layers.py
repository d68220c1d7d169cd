"""The C++ folders include only those before them, as docs/architecture.md lists them."""

import re
from pathlib import Path

CPP = Path(__file__).parent.parent / "cpp"
LAYERS = [
    "core",
    "kernels",
    "state",
    "solve",
    "labels",
    "sums",
    "effects",
    "rows",
    "many",
    "penalties",
    "bindings",
]


def test_includes_point_one_way():
    assert {folder.name for folder in CPP.iterdir() if folder.is_dir()} == set(LAYERS)
    for position, layer in enumerate(LAYERS):
        for path in (CPP / layer).rglob("*.*"):
            text = path.read_text("utf-8")
            assert set(re.findall(r'#include "(\w+)/', text)) <= set(LAYERS[: position + 1]), path
            assert layer == "bindings" or not re.search(r"#include <(pybind11|Python)", text), path
