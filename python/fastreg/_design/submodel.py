"""A formula as a model of columns that have been summed for another."""

from __future__ import annotations

from fastreg._design.design import Design
from fastreg._design.parser import parse_formula
from fastreg._design.terms import columns_of
from fastreg._errors import DataError
from fastreg._sources.columns import unknown_column


def submodel(whole: Design, formula: str) -> Design:
    """The dot stands for the terms of the whole model."""
    parsed, columns = parse_formula(formula), dict.fromkeys(whole.required_columns())
    for name in parsed.columns:
        if name not in columns:
            raise unknown_column(name, columns, "The accumulated model")
    left_out = set(parsed.response.expression.columns if parsed.response != whole.outcome else ())
    dot = [term for term in whole.terms if left_out.isdisjoint(columns_of(term))]
    design = whole.narrowed(parsed.response, *parsed.expand(dot)).checked()
    summed = {block.identity for block in whole.blocks}
    known = {whole.outcome, *whole.blocks.parts, *design.blocks.parts}
    absent = [each.name for each in parsed.variables if each not in known]
    absent += [block.name for block in design.blocks if block.identity not in summed]
    if absent:
        raise DataError(
            f"{absent[0]} was not summed, so a sub-model cannot use it. Accumulate again with "
            f"it in the formula, which was: {whole.text[:200]}"
        )
    return design
