"""Fixed effects and instruments as plain values and bytes, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.keys import Key
from fastreg._formula.terms import Effect
from fastreg._inference.instrumented import FirstStage, Instrumented
from fastreg._passes.absorbed import Absorbed
from fastreg._passes.by_level import ByLevel, Piece
from fastreg._passes.totals import Totals
from fastreg._sources.batch import Column, Labels, Numbers, Time
from fastreg._sources.columns import levels_at
from fastreg._sources.labels import LabelTypes
from fastreg._sources.numbering import Grouping, Labelled
from fastreg._stored.designs import decode_levels, fields, listed, plain_keys, require
from fastreg._stored.spans import Spans

_WHOLE, _CODE = np.dtype("<i8"), np.dtype("<i4")
_DTYPES = {np.dtype(code).name: np.dtype(code) for code in "?bhiqBHIQefdgO"}
_NUMBER = int | float


def encode_effects(totals: Totals, spans: Spans) -> dict[str, Any] | None:
    if own := totals.absorbed:
        keys, levels, sums, singletons = own.keys, own.levels, bytes(own.table), own.singletons
    elif totals.by_level:
        piece = totals.by_level.whole(totals.design.bars, totals.keys, totals.moments)
        keys, levels, sums, singletons = piece.keys, piece.levels, bytes(piece.sums), 0
    else:
        return None
    labels = [encode_labelled(each, spans) for each in levels]
    return {"keys": keys, "levels": labels, "sums": spans.add(sums), "singletons": singletons}


def with_effects(totals: Totals, plain: object, spans: Spans, is_fit: bool) -> Totals:
    effects = totals.design.bars.effects
    require(bool(effects) == (plain is not None), "the effects")
    require(bool(totals.moments.spent_df) == bool(effects and is_fit), "the effects")
    if not effects:
        return totals
    names, labels, sums, singletons = fields(
        plain, keys=list, levels=list, sums=list, singletons=int
    )
    state = (_core.effects.Effects if is_fit else _core.effects.LevelSums)(spans.get(sums))
    keys = plain_keys(names)
    require(len(labels) == len(effects) == len(state.sizes) and singletons >= 0, "the effects")
    require(state.width == len(keys) and keys[0] == Key(()), "the effects' columns")
    levels = tuple(map(decode_labelled, labels, effects, state.sizes, [spans] * len(effects)))
    if isinstance(state, _core.effects.LevelSums):
        require(keys == totals.keys, "the effects' columns")
        return totals._replace(by_level=ByLevel((Piece(keys, levels, state),)))
    require(set(totals.keys) <= set(keys), "the effects' columns")
    return totals._replace(absorbed=Absorbed(effects, keys, levels, state, singletons))


def encode_labelled(labelled: Labelled, spans: Spans) -> list[dict[str, Any]]:
    """For each column: whole numbers as they are, or else codes and the labels of those."""
    found = []
    for column, types in zip(*labelled, strict=True):
        labels = None
        if isinstance(column, Numbers) and not column.time and column.values.dtype == np.int64:
            values = column.values.astype(_WHOLE)
        else:
            each = levels_at(column, np.arange(len(column[0])))
            labels = {label: code for code, label in enumerate(dict.fromkeys(each))}
            values = np.fromiter(map(labels.__getitem__, each), _CODE, len(each))
        found.append(
            {
                "values": spans.add(values.tobytes()),
                "labels": labels if labels is None else list(labels),
                **encode_types(types),
            }
        )
    return found


def encode_types(types: LabelTypes) -> dict[str, Any]:
    return {
        "dtypes": sorted(each.name for each in types.dtypes),
        "times": sorted(each.value if each else "" for each in types.times),
    }


def decode_types(dtypes: object, times: object) -> LabelTypes:
    # A long double has another name on other machines.
    held = frozenset(_DTYPES.get(name, _DTYPES["float64"]) for name in listed(dtypes, str))
    return LabelTypes(held, frozenset(Time(name) if name else None for name in listed(times, str)))


def decode_labelled(plain: object, names: Effect, size: int, spans: Spans) -> Labelled:
    columns: list[Column] = []
    types = []
    for each in listed(plain, dict):
        at, labels, dtypes, times = fields(
            each, values=list, labels=list | None, dtypes=list, times=list
        )
        values: Any = np.frombuffer(spans.get(at), _WHOLE if labels is None else _CODE)
        require(len(values) == size, "the levels of an effect")
        if labels is None:
            columns.append(Numbers(values.astype(np.int64)))
        else:
            require(bool(((values >= 0) & (values < len(labels))).all()), "the levels of an effect")
            columns.append(Labels(values.astype(np.int32), decode_levels(labels)))
        types.append(decode_types(dtypes, times))
    labelled = Labelled(tuple(columns), tuple(types))
    require(len(columns) == len(names), "the levels of an effect")
    require(len(Grouping.of(names, labelled)) == size, "the levels of an effect")
    return labelled


def decode_instrumented(plain: object) -> Instrumented:
    formula, stages, hausman, sargan, within = fields(
        plain,
        formula=str,
        stages=list,
        hausman_test=list,
        sargan_test=list,
        rsquared_within=_NUMBER,
    )
    rows = (_typed(row, [str, _NUMBER, int, int, _NUMBER, _NUMBER]) for row in listed(stages, list))
    tests = _typed(hausman, [_NUMBER, int, int]), _typed(sargan, [_NUMBER, int])
    return Instrumented(formula, tuple(map(FirstStage._make, rows)), *tests, within)


def _typed(values: list[Any], kinds: Sequence[Any]) -> Any:
    suits = len(values) == len(kinds) and all(map(isinstance, values, kinds))
    is_count = (0 <= each < 2**63 for each in values if isinstance(each, int))
    require(suits and all(is_count), "the instruments' tests")
    return tuple(values)
