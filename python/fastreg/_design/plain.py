"""Models whose columns go to the core as they are, planned once for all their batches."""

from __future__ import annotations

from typing import NamedTuple

from fastreg._design.blocks import Blocks
from fastreg._design.keys import CONSTANT, Key


class Plain(NamedTuple):
    names: tuple[str, ...]
    """The predictors, then the response."""
    keys: tuple[Key, ...]
    predictor_keys: tuple[Key, ...]
    takes_arrays: bool
    """Whether the predictors are all plain numbers, and no dates."""

    @classmethod
    def of(cls, blocks: Blocks, names: tuple[str, ...], numbers: frozenset[str]) -> Plain | None:
        """None unless the model sums just the columns `names`."""
        summed = [*blocks.predictors.values(), blocks.response]
        if any(block.factors or not block.product.is_column for block in summed):
            return None
        keys = (CONSTANT, *(Key(block.variables) for block in summed))
        if names != tuple(each.product.columns[0] for each in summed) or len(set(keys)) < len(keys):
            return None
        return cls(names, keys, keys[:-1], numbers.issuperset(names[:-1]))
