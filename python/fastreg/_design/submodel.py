"""A formula as a model of columns that have been summed for another."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fastreg._design.design import Design
from fastreg._design.keys import Key
from fastreg._errors import DataError
from fastreg._formula.parser import parse_formula
from fastreg._formula.terms import columns_of
from fastreg._sources.columns import unknown_column


def submodel(whole: Design, formula: str) -> Design:
    """The dot stands for the terms of the whole model."""
    parsed, columns = parse_formula(formula), dict.fromkeys(whole.required_columns())
    for name in parsed.columns:
        if name not in columns:
            raise unknown_column(name, columns, "The accumulated model")
    left_out = set(parsed.response.expression.columns if parsed.response != whole.outcome else ())
    dot = [term for term in whole.terms if left_out.isdisjoint(columns_of(term))]
    design = whole.narrowed(parsed.response, parsed.expand(dot)).checked()
    if set(map(frozenset, parsed.effects)) == set(map(frozenset, whole.bars.effects)):
        design = replace(design, bars=design.bars._replace(effects=whole.bars.effects))
    elif parsed.effects:
        raise DataError(
            "A sub-model has all the fixed effects that were accumulated, or none. Accumulate "
            f"again with others in the formula, which was: {whole.text[:200]}"
        )
    summed = {block.identity for block in whole.blocks}
    # Totals work out a boolean's False from its True and the rest of the term, and refuse there.
    falses = {part.complement().key for part in design.blocks.booleans}
    known = {whole.outcome, *whole.blocks.parts, *design.blocks.parts}
    absent = [each.name for each in parsed.variables if each not in known]
    absent += [
        block.name
        for block in design.blocks
        if block.identity not in summed and falses.isdisjoint(block.variables)
    ]
    if absent:
        raise not_summed(absent[0], whole)
    return design


def complements(whole: Design, keys: Sequence[Key], part: Design) -> dict[Key, tuple[Key, Key]]:
    """The columns for False that `part` needs beyond `keys`, each as one column less another."""
    trues = {each.complement().key: each.key for each in part.blocks.booleans}
    levels = defaultdict(list)
    for key in keys:
        levels[key.variables].append(key.levels)
    found = {}

    def derive(variables: tuple[str, ...]) -> bool:
        for false in () if variables in levels else filter(trues.__contains__, variables):
            rest = tuple(each for each in variables if each != false)
            true = tuple(sorted((*rest, trues[false])))
            if derive(rest) and derive(true):
                levels[variables] = levels[true]
                for cell in levels[true]:
                    found[Key(variables, cell)] = Key(rest, cell), Key(true, cell)
                break
        return variables in levels

    for block in part.blocks:
        if trues.keys() & block.variables and not derive(block.variables):
            raise not_summed(f"{block.name} for False", whole)
    return found


def not_summed(name: str, whole: Design) -> DataError:
    return DataError(
        f"{name} was not summed, so a sub-model cannot use it. Accumulate again with it in the "
        f"formula, which was: {whole.text[:200]}"
    )
