"""Sums by group and decayed sums as plain values and bytes, and back."""

from __future__ import annotations

import math
import re
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key
from fastreg._estimators.many.groups import Groups, whole
from fastreg._estimators.many.keys import KeyColumn, holds_numbers
from fastreg._estimators.many.ledger import Ledger
from fastreg._passes.runner import DEFAULTS
from fastreg._passes.totals import Totals
from fastreg._sources.columns import missing_rows
from fastreg._stored.designs import decode_levels, fields, listed, plain_keys, require
from fastreg._stored.effects import decode_types, encode_types
from fastreg._stored.spans import Spans

_TYPES = r"\|[biu]1|<[iu][248]|<f[248]|<[Mm]8\[(D|s|ms|us|ns|ps|fs|as)\]"


def encode_array(array: NDArray[Any], spans: Spans) -> dict[str, Any]:
    dtype = np.dtype("<f8") if array.dtype.char == "g" else array.dtype.newbyteorder("<")
    return {"type": dtype.str, "span": spans.add(array.astype(dtype, copy=False).tobytes())}


def decode_array(plain: object, spans: Spans, dtype: str = "", *shape: int) -> NDArray[Any]:
    """Of this type and shape, if they are given."""
    name, span = fields(plain, type=str, span=list)
    require(name == dtype if dtype else bool(re.fullmatch(_TYPES, name)), "the type of an array")
    array = np.frombuffer(spans.get(span), name).reshape(shape or -1)
    return array.astype(array.dtype.newbyteorder("="))


def read_sums(
    span: object, spans: Spans, design: Design, keys: tuple[Key, ...], count: int
) -> _core.many.GroupSums:
    sums = _core.many.read_groups(len(keys), spans.get(span))
    is_cell = [design.blocks.is_cell(key) if key in design.blocks else None for key in keys]
    require(len(sums.counts()) == count and sums.is_sound(is_cell), "the groups' sums")
    return sums


def encode_groups(groups: Groups, spans: Spans) -> dict[str, Any]:
    decay = groups.decay and [
        spans.add(bytes(groups.decay[0])),
        encode_array(groups.decay[1], spans),
    ]
    return {
        "columns": [_encode_column(each, spans) for each in groups.columns],
        "sums": spans.add(bytes(groups.sums)),
        "decay": decay,
    }


def decode_groups(
    plain: object, spans: Spans, design: Design, width: int, keys: tuple[Key, ...]
) -> Groups:
    """`width` is the number of key columns."""
    labels, sums, decay = fields(plain, columns=list, sums=list, decay=list | None)
    columns = [_decode_column(each, spans) for each in labels]
    count, *others = {len(each.pieces[0]) for each in columns} or {0}
    require(
        len(columns) == width and count > 0 and not others and not any(design.bars), "the groups"
    )
    groups = Groups(design, keys, columns, read_sums(sums, spans, design, keys, count))
    require(len(groups.grouping) == count, "the groups' keys")
    if decay is not None:
        span, numbers = decay
        masses = decode_array(numbers, spans, "<f8", count, 2)
        require(bool(np.isfinite(masses).all() and (masses >= 0).all()), "the decay")
        groups.decay = read_sums(span, spans, design, keys, count), masses
    return groups


def _encode_column(column: KeyColumn, spans: Spans) -> dict[str, Any]:
    keys = column.joined()
    return {
        "values": keys.tolist() if keys.dtype == object else encode_array(keys, spans),
        "order": sorted(map(list, column.order), key=repr),
        **encode_types(column.types),
    }


def _decode_column(plain: object, spans: Spans) -> KeyColumn:
    values, order, dtypes, times = fields(
        plain, values=list | dict, order=list, dtypes=list, times=list
    )
    is_listed = isinstance(values, list)
    keys = np.array(decode_levels(values), object) if is_listed else decode_array(values, spans)
    runs = set(map(decode_levels, order))
    column = KeyColumn(decode_types(dtypes, times), runs, [keys], [None], holds_numbers(keys))
    is_whole = all(len(set(run)) == len(run) for run in runs) and all(column.types)
    require(is_whole and not missing_rows(column.column()).any(), "the groups' keys")
    column.finished("A key")
    return column


def encode_ledger(ledger: Ledger, spans: Spans) -> dict[str, Any] | None:
    """All but its totals."""
    _, decay, pile, unkeyed = ledger
    if not (decay or pile or unkeyed):
        return None
    groups = whole(pile, DEFAULTS) if pile else None
    return {
        "decay": decay and [spans.add(bytes(decay.squares.moments)), *decay[1:]],
        "keys": groups.keys if groups else [],
        "groups": groups and encode_groups(groups, spans),
        "unkeyed": unkeyed,
    }


def decode_ledger(plain: object, spans: Spans, totals: Totals | None, by: object) -> Ledger:
    width = 0 if by is None else len(listed(by, str))
    if plain is None:
        require(not (totals and width), "the groups")
        return Ledger(totals)
    decay, names, groups, unkeyed = fields(
        plain, decay=list | None, keys=list, groups=dict | None, unkeyed=int
    )
    require(bool(totals and width) == (groups is not None) and unkeyed >= 0, "the groups")
    if not totals:
        return Ledger(unkeyed=unkeyed)
    parts: tuple[Groups, ...] = ()
    if groups is not None:
        keys = plain_keys(names)
        require(keys[:1] == (CONSTANT,) and len(set(keys)) == len(keys), "the summed columns")
        parts = (decode_groups(groups, spans, totals.design, width, keys),)
        nobs = parts[0].sums.counts()[:, 0].sum()
        # Groups also keep columns that no model uses, such as those of a batch that was all blank.
        used = {key for key in compress(keys, parts[0].sums.seen()) if key in totals.design.blocks}
        require(
            nobs == totals.moments.count and used <= set(totals.keys) <= set(keys), "the groups"
        )
    if decay is not None:
        from fastreg._inference.decay import Decay

        span, *masses = decay
        is_sound = len(masses) == 2 and all(0 <= x < math.inf for x in listed(masses, float))
        require(is_sound and not any(totals.design.bars), "the decay")
        squares = read_sums(span, spans, totals.design, totals.keys, 1).group(0)
        decay = Decay(totals._replace(moments=squares), *masses)
    return Ledger(totals, decay, parts, unkeyed)
