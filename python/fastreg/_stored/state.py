"""Accumulators and fits as bytes, in the format of docs/stored-format.md."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, cast

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._estimators.least_squares import method_of
from fastreg._estimators.many.coefficients import ManyFits
from fastreg._estimators.many.ledger import Ledger
from fastreg._estimators.penalties.path import PenalizedFit
from fastreg._inference.covariance import Covariance
from fastreg._inference.estimate import Estimate
from fastreg._passes.totals import Totals, Weighting, require_rows
from fastreg._stored.container import Sections, pack, unpack
from fastreg._stored.designs import (
    decode_design,
    decode_dropped,
    decode_keys,
    encode_coding,
    encode_design,
    encode_dropped,
    fields,
    listed,
    require,
    with_coding,
)
from fastreg._stored.effects import decode_instrumented, encode_effects, with_effects
from fastreg._stored.fits import decode_fits, encode_fits
from fastreg._stored.groups import decode_ledger, encode_ledger
from fastreg._stored.migrations import description_of, design_from_1, sums_from_1
from fastreg._stored.penalized import decode_penalized, encode_penalized
from fastreg._stored.spans import Spans

_FLOAT = np.dtype("<f8")
_NAME = str | None


class StoredSums(NamedTuple):
    """What is stored of an accumulator."""

    options: dict[str, Any]
    """Its constructor's arguments but for `threads`, which suits one machine."""
    ledger: Ledger
    is_format_1: bool = False


Storable = Estimate | PenalizedFit | StoredSums | ManyFits


def encode(state: Storable) -> bytes:
    spans, estimates = Spans(), np.empty(0)
    if isinstance(state, StoredSums):
        kind, totals = "accumulator", state.ledger.totals
        details = state.options | {"beside": encode_ledger(state.ledger, spans)}
    elif isinstance(state, ManyFits):
        kind, totals, details = "fits", None, encode_fits(state, spans, encode)
    elif isinstance(state, PenalizedFit):
        kind, (details, estimates) = "penalized", encode_penalized(state)
        totals = state.estimate.totals
    else:
        totals = state.totals
        robust, values = state.covariance.stored()
        coding = {"coding": encode_coding(state.totals.design), "order": state.layout.order}
        instrumented = state.instrumented and state.instrumented._asdict()
        details = {"remarks": state.remarks, "robust": robust, "instrumented": instrumented}
        kind, details = "fit", details | coding
        estimates = np.concatenate([_core.storage.estimates(state.solution), values])
    summed = totals and _encode_totals(totals, spans)
    description = {"type": kind, "details": details, "totals": summed}
    text = json.dumps(description, separators=(",", ":"))
    return pack(Sections(text.encode("ascii"), bytes(spans), estimates.astype(_FLOAT).tobytes()))


def decode(sections: Sections) -> Storable:
    """Anything wrong is a ValueError."""
    description = description_of(sections)
    kind, details, summed = fields(description, type=str, details=dict, totals=dict | None)
    if kind == "fits":
        require(sections.version >= 3 and summed is None and not sections.estimates, "the type")
        return decode_fits(details, Spans(sections.sums), _decode_one_of_many)
    fit = details if kind in ("fit", "penalized") else None
    totals = None if summed is None else _decode_totals(summed, sections, fit)
    if fit is not None:
        numbers = np.frombuffer(sections.estimates, _FLOAT).astype(np.float64)
        if kind == "penalized":
            require(sections.version >= 3, "the type")
            return decode_penalized(details, require_rows(totals), numbers)
        return _decode_estimate(details, require_rows(totals), numbers)
    require(kind == "accumulator" and not sections.estimates, "the type")
    require(bool(totals) or not sections.sums, "the sums")
    names = dict.fromkeys(("weights", "freq_weights"), _NAME)
    fields(
        details,
        formula=_NAME,
        intercept=bool,
        **names,
        missing=str,
        singletons=str,
        progress=bool | None,
        by=list | None,
        beside=dict | None,
    )
    ledger = decode_ledger(details.pop("beside"), Spans(sections.sums), totals, details["by"])
    return StoredSums(details, ledger, sections.version == 1)


def _decode_one_of_many(data: bytes) -> Estimate:
    estimate = decode(unpack(data, "A response's fit"))
    require(type(estimate) is Estimate, "a response's fit")
    return cast(Estimate, estimate)


def _encode_totals(totals: Totals, spans: Spans) -> dict[str, Any]:
    design, sums = encode_design(totals.design), spans.add(bytes(totals.moments))
    effects = encode_effects(totals, spans)
    return {
        "design": design,
        "keys": totals.keys,
        "dropped_cells": encode_dropped(totals.design, totals.keys, totals.dropped_cells),
        "sums": sums,
        "effects": effects,
        **totals.weighting._asdict(),
    }


def _decode_totals(plain: object, sections: Sections, fit: dict[str, Any] | None) -> Totals:
    """`fit` is the details of a fit, or None for an accumulator."""
    model, columns, dropped, sums, effects, *weighting = fields(
        plain,
        design=dict,
        keys=list,
        dropped_cells=list,
        sums=list,
        effects=dict | None,
        weights=_NAME,
        freq_weights=_NAME,
    )
    spans = Spans(sections.sums)
    design, moments = decode_design(model), _core.Moments(spans.get(sums))
    if sections.version == 1:
        design = design_from_1(design, fit is not None)
    elif fit is not None:
        design = with_coding(design, fit.get("coding"))
    require(len(columns) == moments.width, "the number of summed columns")
    keys = decode_keys(columns, design, has_rows=moments.count > 0)
    indicators = (j for j, key in enumerate(keys) if key.levels or not key.variables)
    require(not any(_core.storage.is_shifted(moments, j) for j in indicators), "the shifts")
    totals = Totals(
        design, keys, moments, Weighting(*weighting), dropped_cells=decode_dropped(dropped, design)
    )
    totals = with_effects(totals, effects, spans, fit is not None)
    return sums_from_1(totals) if sections.version == 1 and fit is None else totals


def _decode_estimate(details: object, totals: Totals, numbers: Vector) -> Estimate:
    remarks, robust, _, order, stages = fields(
        details, remarks=list, robust=dict | None, coding=object, order=list, instrumented=object
    )
    instrumented = None if stages is None else decode_instrumented(stages)
    require(not totals.design.bars.endogenous, "the instruments")
    layout = totals.design.layout(totals.keys)._replace(order=tuple(listed(order, int)))
    width = len(layout.names)
    is_order = sorted(order) == list(range(width)) and not (layout.intercept and order[0])
    require(is_order or not order, "the order of solving")
    classical, values = np.split(numbers, [2 + 2 * width])
    require(robust is not None or not len(values), "the estimates")
    method = method_of(totals.weighting, instrumented is not None)
    estimate = Estimate.restored(method, totals, layout, classical)
    if robust is not None:
        estimate = estimate._replace(covariance=_decode_sandwich(estimate.solution, robust, values))
    return estimate._replace(remarks=tuple(listed(remarks, str)), instrumented=instrumented)


def _decode_sandwich(solution: _core.Solution, plain: object, values: Vector) -> Covariance:
    from fastreg._inference.decay import Decayed
    from fastreg._inference.sandwich import SANDWICHES, Packed

    cov_type, size, remarks = fields(plain, cov_type=str, size=int | float, remarks=list)
    kinds: dict[str, type[Packed]] = {**SANDWICHES} if isinstance(size, int) else {"decay": Decayed}
    require(cov_type in kinds and bool(np.isfinite(values).all()), "the robust covariance")
    kind = kinds[cov_type]
    require(kind.least_size <= size < 2**63, "the robust covariance")
    return kind(solution, cov_type, values.reshape(2, -1), size, listed(remarks, str))
