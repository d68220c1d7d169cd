"""Accumulators and fits as bytes, in the format of docs/stored-format.md."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._accumulator import Accumulator
from fastreg._container import Sections, damaged, pack, unpack
from fastreg._design.stored import (
    decode_design,
    decode_keys,
    encode_coding,
    encode_design,
    fields,
    listed,
    require,
    with_coding,
)
from fastreg._migrations import design_from_1, sums_from_1
from fastreg._stats.fit import Fit
from fastreg._stats.model import Model
from fastreg._stats.statistics import Vector
from fastreg._totals import Options, Totals, Weighting, require_rows

_FLOAT = np.dtype("<f8")
_NAME = str | None


def dumps(state: Accumulator | Fit) -> bytes:
    if isinstance(state, Accumulator):
        options, totals = state._snapshot()
        kind, details, estimates = "accumulator", options, np.empty(0)
    else:
        totals = state._model.totals
        kind, (details, estimates) = "fit", _fit_state(state._model)
    description = {"type": kind, "details": details, "totals": totals and _totals_state(totals)}
    text = json.dumps(description, separators=(",", ":"))
    sums = bytes(totals.moments) if totals else b""
    return pack(Sections(text.encode("ascii"), sums, estimates.astype(_FLOAT).tobytes()))


def loads(data: bytes, name: str = "The stored state") -> Accumulator | Fit:
    sections = unpack(data, name)
    try:
        description = json.loads(sections.description.decode("ascii"))
        kind, details, summed = fields(description, type=str, details=dict, totals=dict | None)
        fit = details if kind == "fit" else None
        totals = None if summed is None else _totals(summed, sections, fit)
        if fit is not None:
            details = {"coding": None, "order": []} | fit if sections.version == 1 else fit
            estimates = np.frombuffer(sections.estimates, _FLOAT).astype(np.float64)
            return Fit(_model(details, require_rows(totals), estimates))
        require(kind == "accumulator" and not sections.estimates, "the type")
        require(bool(totals) or not sections.sums, "the sums")
        return _accumulator(details, totals)
    except (ValueError, RecursionError) as error:
        cause = str(error).rstrip(".")
        raise damaged(name, f"{cause[:1].upper()}{cause[1:]}.") from None


def _totals_state(totals: Totals) -> dict[str, Any]:
    return {
        "design": encode_design(totals.design),
        "keys": totals.keys,
        **totals.weighting._asdict(),
    }


def _totals(plain: object, sections: Sections, fit: dict[str, Any] | None) -> Totals:
    """`fit` has the details of a fit."""
    model, columns, *weighting = fields(
        plain, design=dict, keys=list, weights=_NAME, freq_weights=_NAME
    )
    design, moments = decode_design(model), _core.Moments(sections.sums)
    if sections.version == 1:
        design = design_from_1(design, fit is not None)
    elif fit is not None:
        design = with_coding(design, fit.get("coding"))
    require(len(columns) == moments.width, "the number of summed columns")
    keys = decode_keys(columns, design, has_rows=moments.count > 0)
    indicators = (j for j, key in enumerate(keys) if key.levels or not key.variables)
    require(not any(_core.storage.is_shifted(moments, j) for j in indicators), "the shifts")
    totals = Totals(design, keys, moments, Weighting(*weighting))
    return sums_from_1(totals) if sections.version == 1 and fit is None else totals


def _accumulator(options: dict[str, Any], totals: Totals | None) -> Accumulator:
    fields(
        options,
        formula=_NAME,
        intercept=bool,
        weights=_NAME,
        freq_weights=_NAME,
        missing=str,
        progress=bool | None,
    )
    return Accumulator(**options)._add(totals)


def _fit_state(model: Model) -> tuple[dict[str, Any], Vector]:
    solution = model.solution
    robust, values = model.robust.to_state() if model.robust else (None, np.empty(0))
    squares = solution.ss_regression, solution.ss_residual
    estimates = np.concatenate([squares, solution.params, solution.standard_errors, values])
    coding = {"coding": encode_coding(model.totals.design), "order": model.layout.order}
    return {"remarks": model.remarks, "robust": robust, **coding}, estimates


def _model(details: object, totals: Totals, estimates: Vector) -> Model:
    remarks, robust, _, order = fields(
        details, remarks=list, robust=dict | None, coding=object, order=list
    )
    layout = totals.design.layout(totals.keys)._replace(order=tuple(listed(order, int)))
    width = len(layout.names)
    is_order = sorted(order) == list(range(width)) and not (layout.intercept and order[0])
    require(is_order or not order, "the order of solving")
    squares, params, errors, values = np.split(estimates, [2, 2 + width, 2 + 2 * width])
    require(len(errors) == width and (robust is not None or not len(values)), "the estimates")
    solution = _core.storage.restore(
        totals.selected(layout.solved_columns),
        layout.intercept,
        layout.order,
        params.tolist(),
        errors.tolist(),
        squares[0],
        squares[1],
        Options().threads_for(width, width),
    )
    model = Model(totals, layout, solution, remarks=tuple(listed(remarks, str)))
    if robust is None:
        return model

    from fastreg._stats.robust import Robust

    return model._replace(robust=Robust.from_state(solution, robust, values))
