"""A design's batches as one dense NumPy matrix."""

from typing import NamedTuple

import numpy as np

from fastreg._design.design import Design
from fastreg._design.expansion import matrix_of
from fastreg._design.matrix import as_floats
from fastreg._design.submodel import submodel
from fastreg._formula.parser import parse_formula
from fastreg._sources.batch import Batch, Labels, Numbers, Source
from fastreg._sources.columns import as_column


class Names(Source):
    def __init__(self, names):
        self._names = list(names)

    def names(self, mentioned=()):
        return self._names

    def batches(self, request, progress=None):
        raise AssertionError("a design reads no rows")


def batch_of(table):
    columns = {
        name: values if isinstance(values, Labels | Numbers) else as_column(values, name)
        for name, values in table.items()
    }
    return Batch(columns, len(next(iter(columns.values()))[0]), "row {}".format)


def design_of(formula, names=(), exclude=()):
    return Design.from_formula(parse_formula(formula), Names(names), exclude)


def complete_rows(matrix, rows):
    """Each key's column on the complete rows, less the cells that none of them fell in."""
    columns = [np.ones(rows), *map(as_floats, (*matrix.predictors, *matrix.responses))]
    cell_codes = []
    for codes, size, values in matrix.cells:
        scale = np.where(codes < 0, np.nan, 1 if values is None else as_floats(values))
        columns += [(codes == code) * scale for code in range(size)]
        cell_codes += [codes == code for code in range(size)]
    keep = ~np.isnan(columns).any(axis=0)
    used = [True] * matrix.dense_width + [(cell & keep).any() for cell in cell_codes]
    assert len(set(matrix.keys)) == len(matrix.keys)
    triples = zip(matrix.keys, columns, used, strict=True)
    return {key: column[keep] for key, column, is_used in triples if is_used}, keep


class Expanded(NamedTuple):
    design: Design
    columns: dict
    keep: np.ndarray

    @property
    def keys(self):
        return list(self.columns)

    def model(self, formula=None):
        """The layout, X and y."""
        layout = (submodel(self.design, formula) if formula else self.design).layout(self.keys)
        table = np.column_stack([*self.columns.values(), np.zeros(self.keep.sum())])
        return layout, table[:, list(layout.columns)], table[:, layout.response_column]

    def names(self, formula=None):
        return list(self.model(formula)[0].names)

    def coefficients(self, formula=None):
        layout, x, y = self.model(formula)
        return dict(zip(layout.names, np.linalg.lstsq(x, y, rcond=None)[0], strict=True))


def expand(formula, *tables):
    design, parts = design_of(formula, tables[0]), []
    for batch in map(batch_of, tables):
        design = design.observe(batch)
        parts.append(complete_rows(matrix_of(design, batch), batch.rows))
    columns = {
        key: np.concatenate([found.get(key, np.zeros(keep.sum())) for found, keep in parts])
        for key in dict.fromkeys(key for found, _ in parts for key in found)
    }
    return Expanded(design, columns, np.concatenate([keep for _, keep in parts]))
