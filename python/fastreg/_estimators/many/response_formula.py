"""Several responses on the left of one formula, in one pass over any data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.expansion import matrix_of
from fastreg._design.keys import Key, positions
from fastreg._design.matrix import Matrix, inputs_of
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import Coefficients, FitArrays, ManyFits
from fastreg._estimators.many.responses import MOST_TOGETHER, solved
from fastreg._formula.parser import split_responses
from fastreg._formula.terms import Variable, columns_of
from fastreg._passes.inputs import model_rows
from fastreg._passes.refusals import worded
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._passes.totals import Summing, Totals, merged_keys, require_rows
from fastreg._sources.batch import Batch
from fastreg._sources.columns import missing_rows


def formula_rows(
    formula: str, data: Any, roles: Roles, intercept: bool
) -> tuple[Rows, list[Variable]]:
    """The model of the first response. The others' columns are read as keys are, for any type."""
    responses, first = split_responses(formula)
    read = {f"column {name!r}": name for name in columns_of(responses[1:])}
    rows = model_rows(first, data, roles._replace(group_keys=read), intercept)
    if both := [each.text for each in responses if (each,) in rows.design.terms]:
        raise DataError(f"{both[0]} is both a response and a predictor. Leave it out of one side.")
    return rows, responses


def fit_formula(rows: Rows, responses: Sequence[Variable], options: PassOptions) -> ManyFits:
    states = run(rows, _SummingResponses(options, responses)) or []
    first = require_rows(
        next((each for each in states if each.moments.count), next(iter(states), None))
    )
    response = _response_key(first.design)
    keys = first.keys
    own_keys = [
        tuple(response if key == _response_key(own.design) else key for key in own.keys)
        for own in states
    ]
    for own in own_keys:
        keys, _ = merged_keys(first.design, keys, own)
    aligned = (
        own.moments.select(positions(keys, named))
        for own, named in zip(states, own_keys, strict=True)
    )
    sums = _core.many.read_groups(len(keys), b"".join(map(bytes, aligned)))
    coefficients = Coefficients(first.design, keys, sums.seen())
    arrays = FitArrays.of(sums.fit(coefficients, options.threads_for(100 * len(states), len(keys))))
    names = {"response": np.array([each.name for each in responses], object)}
    totals_of = partial(_totals_of, states, coefficients)
    return ManyFits(
        names, coefficients, coefficients.checked(arrays), None, partial(solved, totals_of)
    )


def _totals_of(states: Sequence[Totals], coefficients: Coefficients, position: int) -> Totals:
    """A response whose rows have a single level keeps the others' levels, as a group does."""
    own = require_rows(states[position])
    theirs, mine = _response_key(coefficients.design), _response_key(own.design)
    keys = [mine if key == theirs else key for key in coefficients.keys]
    places = positions(keys, own.keys)
    columns = coefficients.columns_of(own.moments.select(places).seen())
    if all(places[j] >= 0 for j in columns):
        return own
    moments = own.moments.select([places[j] for j in columns])
    return own._replace(keys=tuple(keys[j] for j in columns), moments=moments)


def _response_key(design: Design) -> Key:
    return Key(design.blocks.response.variables)


@dataclass
class _SummingResponses(Reducer[list[Totals]]):
    """In each batch, the responses that miss the same rows are summed together."""

    responses: Sequence[Variable]

    keeps_gaps = False

    def add(self, state: list[Totals] | None, matrix: Matrix) -> list[Totals] | None:
        batch = Batch(matrix.inputs, matrix.rows, matrix.locate)
        alone = [matrix_of(Design(each, (), True).observe(batch), batch) for each in self.responses]
        by_gaps = defaultdict(list)
        for j, own in enumerate(alone):
            gaps = reduce(or_, map(missing_rows, inputs_of(own.responses[0])))
            by_gaps[np.packbits(gaps).tobytes()].append(j)
        found: dict[int, Totals] = {}
        for alike in by_gaps.values():
            for at in range(0, len(alike), MOST_TOGETHER):
                chosen = alike[at : at + MOST_TOGETHER]
                found.update(
                    zip(chosen, self._sum(matrix, [alone[j] for j in chosen]), strict=True)
                )
        return self.merged(state, [found[j] for j in range(len(alone))])

    def merge(self, first: list[Totals], later: list[Totals]) -> list[Totals]:
        return list(map(Totals.merged, first, later))

    def _sum(self, matrix: Matrix, chosen: Sequence[Matrix]) -> list[Totals]:
        summing, at, model = Summing(self.options), matrix.dense_width - 1, matrix.design
        for own in chosen:  # so that a bad value is named with its own arithmetic
            if not own.design.outcome.expression.is_column:
                worded(summing.add, None, own)
        keys = (*matrix.keys[:at], *(own.keys[-1] for own in chosen), *matrix.keys[at + 1 :])
        together = matrix._replace(responses=[own.responses[0] for own in chosen], keys=keys)
        totals = worded(summing.add, None, together)
        predictors = model.required_columns(response=False)
        kinds = {name: kind for name, kind in model.kinds.items() if name in predictors}
        found = []
        for j, own in enumerate(chosen):
            columns = [*range(at), at + j, *range(at + len(chosen), len(totals.keys))]
            design = replace(model, outcome=own.design.outcome, kinds={**own.design.kinds, **kinds})
            own_keys, moments = (
                tuple(totals.keys[i] for i in columns),
                totals.moments.select(columns),
            )
            found.append(totals._replace(design=design, keys=own_keys, moments=moments))
        return found
