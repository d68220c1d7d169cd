"""Many fits as plain values and bytes, and back."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastreg._estimators.many.coefficients import STATUSES, Coefficients, FitArrays, ManyFits
from fastreg._estimators.many.grouped import GroupFits, Meats, fit_groups
from fastreg._estimators.many.responses import known
from fastreg._estimators.many.timeline import Timeline
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import DEFAULTS
from fastreg._passes.totals import Weighting
from fastreg._sources.batch import Time
from fastreg._sources.numbering import Grouping
from fastreg._stored.designs import (
    decode_design,
    decode_keys,
    encode_coding,
    encode_design,
    fields,
    listed,
    plain_keys,
    require,
    with_coding,
)
from fastreg._stored.effects import decode_labelled, encode_labelled
from fastreg._stored.groups import (
    decode_array,
    decode_groups,
    encode_array,
    encode_groups,
    read_sums,
)
from fastreg._stored.spans import Spans

_NAME = str | None
_BY_GROUP = ("HC0", "HC1", "HC2", "HC3", "cluster")
_NEEDS_CENTRING = STATUSES.index("needs centring")


def encode_fits(
    found: ManyFits, spans: Spans, encode: Callable[[Estimate], bytes]
) -> dict[str, Any]:
    coefficients, owners = found.coefficients, found.owners
    if isinstance(owners, GroupFits):
        kind, own = "groups", _encode_group_fits(owners, spans)
    elif isinstance(owners, Timeline):
        kind, own = "windows", _encode_timeline(owners, spans)
    else:
        assert found.estimate_of
        has_fit = (found.arrays.field("nobs") > 0) & (found.arrays.statuses() != _NEEDS_CENTRING)
        fits = [
            spans.add(encode(found.estimate_of(j))) if has else None
            for j, has in enumerate(has_fit)
        ]
        kind, own = "responses", {"names": found.key_columns["response"].tolist(), "fits": fits}
    df = found.df_inference
    return {
        "kind": kind,
        "own": own,
        "design": encode_design(coefficients.design),
        "coding": encode_coding(coefficients.design),
        "keys": coefficients.keys,
        "seen": coefficients.seen,
        "arrays": [encode_array(each, spans) for each in found.arrays],
        "cov_type": found.cov_type,
        "df_inference": None if df is None else encode_array(df, spans),
        "unkeyed": found.unkeyed,
    }


def decode_fits(plain: object, spans: Spans, decode: Callable[[bytes], Estimate]) -> ManyFits:
    kind, own, model, coding, names, seen, tables, cov_type, df, unkeyed = fields(
        plain,
        kind=str,
        own=dict,
        design=dict,
        coding=dict,
        keys=list,
        seen=list,
        arrays=list,
        cov_type=str,
        df_inference=dict | None,
        unkeyed=int,
    )
    design = with_coding(decode_design(model), coding)
    # A sub-model of an accumulator's groups has sums of further columns.
    keys = plain_keys(names)
    require(
        len(listed(seen, bool)) == len(keys) and unkeyed >= 0 and not any(design.bars), "the fits"
    )
    used = [
        key for key, is_seen in zip(keys, seen, strict=True) if is_seen and key in design.blocks
    ]
    decode_keys([list(map(list, key)) for key in used], design, has_rows=True)
    coefficients = Coefficients(design, keys, seen)
    arrays = _decode_arrays(tables, spans, len(coefficients.names))
    count = len(arrays.params)
    require(cov_type in ("nonrobust", "decay", "HAC", *_BY_GROUP), "the covariance")
    df = None if df is None else decode_array(df, spans, "<i8", count)
    if kind == "groups":
        found = _decode_group_fits(own, spans, coefficients, arrays, cov_type)
    elif kind == "windows":
        found = ManyFits(
            {"row": np.arange(count)}, coefficients, arrays, _decode_timeline(own, spans, count)
        )
    else:
        responses, fits = fields(own, names=list, fits=list)
        require(
            kind == "responses" and len(listed(responses, str)) == len(fits) == count, "the fits"
        )
        estimates = [None if each is None else decode(spans.get(each)) for each in fits]
        require(any(estimates), "the fits")
        found = ManyFits(
            {"response": np.array(responses, object)},
            coefficients,
            arrays,
            None,
            partial(known, estimates),
        )
    return found._replace(cov_type=cov_type, df_inference=df, unkeyed=unkeyed)


def _decode_arrays(plain: list[Any], spans: Spans, width: int) -> FitArrays:
    pairs = zip(plain, (width, width, 6, width + 3), strict=True)
    arrays = FitArrays._make(decode_array(each, spans, "<f8", -1, size) for each, size in pairs)
    df = arrays.field("df_resid")
    require(
        len(arrays.params) == len(arrays.bse) == len(df) > 0
        and bool(((df >= 0) & (df < 2.0**63)).all())
        and arrays.statuses().max() < len(STATUSES),
        "the estimates",
    )
    return arrays


def _decode_by(plain: dict[str, Any]) -> dict[str, str | None]:
    require(all(isinstance(each, _NAME) for each in plain.values()), "the groups")
    return plain


def _encode_group_fits(fits: GroupFits, spans: Spans) -> dict[str, Any]:
    meats = None
    if fits.meats and not fits.groups.decay:
        _, products, factors, clusters = fits.meats
        meats = [
            spans.add(bytes(products)),
            encode_array(factors, spans),
            None if clusters is None else encode_array(clusters, spans),
        ]
    return {
        "by": dict(fits.by),
        "groups": encode_groups(fits.groups, spans),
        "meats": meats,
        **fits.weighting._asdict(),
    }


def _decode_group_fits(
    plain: object, spans: Spans, coefficients: Coefficients, arrays: FitArrays, cov_type: str
) -> ManyFits:
    by, summed, robust, *weighting = fields(
        plain, by=dict, groups=dict, meats=list | None, weights=_NAME, freq_weights=_NAME
    )
    by, count, meats = _decode_by(by), len(arrays.params), None
    groups = decode_groups(summed, spans, coefficients.design, len(by), coefficients.keys)
    require(len(groups) == count and groups.sums.seen() == coefficients.seen, "the groups")
    require((robust is not None) == (cov_type in _BY_GROUP), "the covariance")
    if robust is not None:
        products, numbers, sizes = robust
        require((sizes is not None) == (cov_type == "cluster"), "the covariance")
        clusters = None if sizes is None else decode_array(sizes, spans, "<i8", count)
        factors = decode_array(numbers, spans, "<f8", count, 3)
        sums = read_sums(products, spans, groups.design, groups.keys, count)
        meats = Meats(cov_type, sums, factors, clusters)
    return fit_groups(groups, by, Weighting(*weighting), 0, DEFAULTS, meats, arrays)


def _encode_timeline(line: Timeline, spans: Spans) -> dict[str, Any]:
    arrays = {name: getattr(line, name) for name in ("starts", "order", "times")}
    return {
        **{
            name: None if each is None else encode_array(each, spans)
            for name, each in arrays.items()
        },
        "time": line.kind and line.kind.value,
        "joins_ties": line.joins_ties,
        "labels": None
        if line.grouping is None
        else encode_labelled(line.grouping.labelled(), spans),
        "by": dict(line.by),
        "on": line.on,
    }


def _decode_timeline(plain: object, spans: Spans, rows: int) -> Timeline:
    starts, order, times, kind, joins_ties, labels, by, on = fields(
        plain,
        starts=dict,
        order=dict | None,
        times=dict | None,
        time=_NAME,
        joins_ties=bool,
        labels=list | None,
        by=dict,
        on=_NAME,
    )
    starts, by, grouping = decode_array(starts, spans, "<i8"), _decode_by(by), None
    is_rising = len(starts) > 1 and starts[0] == 0 and (starts[1:] >= starts[:-1]).all()
    require(
        bool(is_rising and 0 < starts[-1] <= rows) and bool(by) == (labels is not None),
        "the windows",
    )
    if order is not None:
        order = decode_array(order, spans, "<i8", rows)
        require(np.array_equal(np.sort(order), np.arange(rows)), "the order of the rows")
    if times is not None:
        times = decode_array(times, spans, "", rows)
        require(("Mm".find(times.dtype.kind) < 0) == (kind is None), "the times")
    if by:
        grouping = Grouping.of(list(by), decode_labelled(labels, tuple(by), len(starts) - 1, spans))
    require(bool(by) or len(starts) == 2, "the windows")
    return Timeline(
        rows,
        starts,
        order,
        times,
        None if kind is None else Time(kind),
        joins_ties,
        grouping,
        by,
        on,
    )
