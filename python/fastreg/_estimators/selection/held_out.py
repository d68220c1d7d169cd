"""The error of a least-squares model on a fold, which may have levels that the others lack."""

from __future__ import annotations

from itertools import product

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.keys import positions
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Level


class HeldOut:
    """A level that `training` lacks gets the mean of the predictions for the levels that it has.
    A coefficient of 0 would give it those of the base, and the error would depend on that."""

    def __init__(self, training: Totals, error: _core.penalties.TestError) -> None:
        self._error = error
        self._stand_ins: dict[int, tuple[list[int], int]] = {}
        keys, blocks = training.keys, training.design.blocks
        seen = [key for key, is_seen in zip(keys, training.moments.seen(), strict=True) if is_seen]
        known = blocks.levels_in(seen)
        for j, key in enumerate(keys):
            if not key.levels:
                continue
            cell = zip(blocks.predictors[key.variables].factors, key.levels, strict=True)
            choices: list[list[Level]] = [
                [level] if level in known[factor.key] else list(known[factor.key])
                for factor, level in cell
            ]
            others = [key._replace(levels=levels) for levels in product(*choices)]
            if others and others != [key]:
                places = sorted(i - 1 for i in positions(others, keys) if i > 0)
                self._stand_ins[j - 1] = places, len(others)

    def error(self, slopes: Vector) -> float:
        """The root mean square. `slopes` has high and low parts for each key but the constant."""
        filled = np.array(slopes)
        for j, (places, count) in self._stand_ins.items():
            filled[:, j] = slopes[:, places].sum(axis=1) / count
        return self._error.of(filled)
