"""How far each term follows from the others, leaving aside its own powers and interactions."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._errors import some_of
from fastreg._inference.estimate import Estimate

NOTABLE_VIF = 10
_RIDGE = 1e-11
"""Lets float64 invert what the powers of a timestamp make. A VIF keeps its digits up to 1e8."""
_LARGEST_SHOWN = 1e8


def inflation(estimate: Estimate) -> dict[str, float]:
    """The notable VIFs of terms, each against those that share no column of the data with it.

    For a term of several columns it is the generalised VIF, to the power 1 / their number.
    """
    layout = estimate.layout
    if len(layout.terms) < 2:
        return {}
    moments = estimate.totals.arranged(layout)
    if not _may_be_inflated(estimate, moments):
        return {}
    found = _inflation(estimate, moments.correlations()[0][:-1, :-1])
    if not layout.intercept:  # shares that add up to 1 are then no fault
        products = moments.cross_products(False)[1:-1, 1:-1]
        with np.errstate(all="ignore"):
            lengths = np.sqrt(products.diagonal())
            uncentred = _inflation(estimate, products / lengths / lengths[:, None])
        found = {name: min(vif, uncentred.get(name, vif)) for name, vif in found.items()}
    return {name: vif for name, vif in found.items() if vif > NOTABLE_VIF}


def _may_be_inflated(estimate: Estimate, moments: _core.Moments) -> bool:
    """The standard errors bound the VIFs, which spares most wide models a matrix's inverse."""
    layout, solution = estimate.layout, estimate.solution
    squares = moments.cross_products(layout.intercept).diagonal()[-1 - len(layout.slopes) : -1]
    with np.errstate(all="ignore"):
        errors = solution.standard_errors[layout.intercept :] / solution.goodness.resid_sd
        logs = np.log(errors * errors * squares)
    logs = np.r_[[0.0] * layout.intercept, np.where(np.isfinite(logs), logs, np.inf)]
    is_used = ~np.isnan(solution.params)
    spans = (logs[term.positions][is_used[term.positions]] for term in layout.terms)
    return any(each.sum() > len(each) * np.log(NOTABLE_VIF) for each in spans)


def inflated(vifs: dict[str, float], least: float) -> str:
    """The terms with a VIF above `least`, the worst first; or nothing."""
    worst = sorted((name for name in vifs if vifs[name] > least), key=vifs.__getitem__)[::-1]
    return some_of([f"{name} (VIF {_vif_text(vifs[name])})" for name in worst], 5)


def _vif_text(vif: float) -> str:
    if vif > _LARGEST_SHOWN:
        return f"over {_LARGEST_SHOWN:,.0f}"
    return f"{vif:.1f}" if vif < 100 else f"{float(f'{vif:.3g}'):,.0f}"


def _inflation(estimate: Estimate, r: Vector) -> dict[str, float]:
    layout = estimate.layout
    is_used = np.isfinite(r.diagonal() + estimate.solution.params[layout.intercept :])
    places = np.cumsum(is_used) - 1
    r = r[np.ix_(is_used, is_used)] + _RIDGE * np.eye(is_used.sum())
    inverse = np.linalg.inv(r)
    made_of = {v.identity: v.expression.columns for v in estimate.totals.design.blocks.parts}
    terms, using = {}, defaultdict(set)
    for term in layout.terms:
        slopes = (j - layout.intercept for j in term.positions)
        if own := [int(places[j]) for j in slopes if is_used[j]]:
            columns = {column for each in term.variables for column in made_of.get(each, [each])}
            terms[term.name] = own, columns
            for column in columns:
                using[column].update(own)
    found = {}
    for name, (own, columns) in terms.items():
        family = [*own, *set().union(*(using[each] for each in columns)).difference(own)]
        if len(family) < len(r):
            # The inverse of this block is what the other terms leave of the family.
            left = np.linalg.solve(_block(inverse, family), np.eye(len(family), len(own)))
            gain = np.linalg.slogdet(_block(r, own))[1] - np.linalg.slogdet(left[: len(own)])[1]
            found[name] = float(np.exp(gain / len(own)))
    return found


def _block(matrix: Vector, places: list[int]) -> Vector:
    return matrix[np.ix_(places, places)]
