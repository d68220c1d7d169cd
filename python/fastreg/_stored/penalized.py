"""A penalised fit as plain values and numbers, and back, trusting nothing that was read."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fastreg._arrays import Vector
from fastreg._design.coding import term_names
from fastreg._estimators.folds import MAX_FOLDS
from fastreg._estimators.penalties.path import MAX_PENALTIES, Path, PenalizedFit
from fastreg._estimators.penalties.problem import Form, Problem
from fastreg._passes.totals import Totals
from fastreg._stored.designs import encode_coding, fields, listed, require


def encode_penalized(fit: PenalizedFit) -> tuple[dict[str, Any], Vector]:
    details = fit.form._asdict() | {
        "l1_ratio": float(fit.form.l1_ratio),
        "folds": fit.path and fit.path.folds,
        "coding": encode_coding(fit.estimate.totals.design),
    }
    path = [fit.path[-2:], *fit.path[:4]] if fit.path else []
    return details, np.concatenate([[fit.penalty], *fit.estimate.slopes, *path])


def decode_penalized(details: object, totals: Totals, numbers: Vector) -> PenalizedFit:
    l1_ratio, standardize, positive, keep, folds, _ = fields(
        details,
        l1_ratio=float,
        standardize=bool,
        positive=bool,
        keep=list,
        folds=int | None,
        coding=object,
    )
    design, form = totals.design, Form(l1_ratio, standardize, positive, tuple(listed(keep, str)))
    is_model = not any(design.bars) and set(keep) <= set(term_names(design.terms))
    require(is_model and 0 <= l1_ratio <= 1, "the form of the penalty")
    problem = Problem(totals, form)
    count = 2 * len(problem.layout.slopes)
    penalty, slopes, rest = np.split(numbers, [1, 1 + count])
    require(len(numbers) > count and 0 <= penalty[0] < math.inf, "the penalty")
    require(not np.isnan(slopes).any() and (folds is not None or not len(rest)), "the estimates")
    estimate = problem.estimate(penalty[0], slopes.reshape(2, count // 2))
    path = None if folds is None else _path(rest, folds, count // 2)
    return PenalizedFit(estimate, form, float(penalty[0]), path)


def _path(numbers: Vector, folds: int, slopes: int) -> Path:
    require(len(numbers) % 4 == 2 and 2 < len(numbers) <= 2 + 4 * MAX_PENALTIES, "the path")
    chosen, (penalties, nonzero, mse, se) = numbers[:2], numbers[2:].reshape(4, -1)
    require(
        bool(np.isfinite(penalties).all() and (penalties[1:] < penalties[:-1]).all())
        and penalties[-1] >= 0
        and bool(np.isin(nonzero, np.arange(slopes + 1)).all())
        and (folds == 0 or 2 <= folds <= MAX_FOLDS)
        and bool((np.isin(chosen, penalties) if folds else np.isnan(chosen)).all()),
        "the path",
    )
    return Path(penalties, nonzero.astype(np.int64), mse, se, int(folds), *chosen.tolist())
