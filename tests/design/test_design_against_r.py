"""Names, order and coefficients against R's lm, and columns against formulaic."""

import re

import formulaic
import numpy as np
import pandas as pd
import pytest
from expansion import expand

import reference


def r_name(name):
    return "(Intercept)" if name == "Intercept" else re.sub(r"\[(?:T\.)?(.*?)\]", r"\1", name)


@pytest.mark.parametrize("batch_rows", [1000, 7, -1])
@pytest.mark.parametrize("case", reference.each("r/cases.json"))
def test_r_cases_in_batches_of_any_size_and_order(case, batch_rows):
    table = reference.table(f"r/{case['data']}")
    rows = np.arange(len(next(iter(table.values()))))[:: np.sign(batch_rows)]
    pieces = np.split(rows, range(abs(batch_rows), len(rows), abs(batch_rows)))
    expanded = expand(
        case["formula"], *({name: table[name][piece] for name in table} for piece in pieces)
    )
    layout, x, y = expanded.model()
    root = np.sqrt(table[case["weights"]][rows][expanded.keep]) if case["weights"] else y * 0 + 1
    assert [r_name(name) for name in layout.names] == case["expect"]["terms"]
    params = np.linalg.lstsq(x * root[:, None], y * root, rcond=None)[0]
    np.testing.assert_allclose(params, case["expect"]["params"], rtol=1e-9)


@pytest.mark.parametrize(
    "right",
    [
        "a * b",
        "g * h",
        "a * g * h",
        "(a + b + g)^2",
        "g + g:h",
        "a + a:g",
        "0 + g + h",
        "log(b) * g + exp(a) + log10(b)",
    ],
)
def test_columns_equal_formulaics(right):
    rng = np.random.default_rng(0)
    table = {"y": rng.normal(size=80), "a": rng.normal(size=80), "b": rng.uniform(1, 2, 80)}
    table |= {"g": rng.choice(list("pqr"), 80), "h": rng.choice(list("uvw"), 80)}
    layout, x, _ = expand(f"y ~ {right}", table).model()
    expected = formulaic.model_matrix(right, pd.DataFrame(table))
    assert sorted(layout.names) == sorted(expected.columns)
    np.testing.assert_allclose(x, expected[list(layout.names)], rtol=1e-15)
