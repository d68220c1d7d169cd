"""The sums of several responses, which share the products of their predictors."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg import _core
from fastreg._design.design import Design
from fastreg._design.kinds import Kind
from fastreg._design.matrix import Key, Matrix
from fastreg._design.rows import Rows
from fastreg._design.terms import Variable
from fastreg._errors import DataError
from fastreg._many.fits import unused_name
from fastreg._many.memory import require_memory, state_bytes
from fastreg._sources.batch import Numbers, Time
from fastreg._sources.columns import missing_rows, slice_column
from fastreg._totals import Options, Totals, Weighting

_WIDEST_SET = 2048


class _Response(NamedTuple):
    name: str
    time: Time | None
    state: _core.Moments
    column: int


class ResponseSums:
    """Of each of `responses` in place of the one that `rows` has, which is never read."""

    def __init__(
        self, rows: Rows, responses: Mapping[str, Numbers], gaps: Sequence[bool], options: Options
    ) -> None:
        matrices = [matrix for matrix in rows.matrices() if matrix.rows]
        if not matrices:
            raise DataError("There are no rows to use.")
        names, columns = list(responses), list(responses.values())
        self.design, self.keys = rows.design, matrices[0].keys
        self._weighting = Weighting.of(rows.extras)
        shared = len(self.keys) - 1
        self.sets = list(_sets(columns, gaps, shared))
        require_memory(
            sum(state_bytes(shared + len(each)) for each in self.sets),
            f"The sums of {len(names):,} responses with {len(self.keys):,} columns",
            "Pass the responses in parts.",
        )
        self.states = tuple(
            _summed(rows, matrices, {names[j]: columns[j] for j in each}, options)
            for each in self.sets
        )
        self._responses = {
            j: _Response(names[j], columns[j].time, state, shared + place)
            for state, each in zip(self.states, self.sets, strict=True)
            for place, j in enumerate(each)
        }

    def totals(self, position: int) -> Totals:
        name, time, state, column = self._responses[position]
        design, shared = _with_response(self.design, name, time), self.keys[:-1]
        moments = state.select([*range(len(shared)), column])
        return Totals(design, (*shared, Key((design.response,))), moments, self._weighting)


def _sets(columns: Sequence[Numbers], gaps: Sequence[bool], shared: int) -> Iterator[list[int]]:
    """The responses to sum together: they miss the same rows. `gaps` tells which may miss any."""
    by_gaps = defaultdict(list)
    for j, column in enumerate(columns):
        digest = b""
        if gaps[j]:
            digest = hashlib.sha256(np.packbits(missing_rows(column)).tobytes()).digest()
        by_gaps[digest].append(j)
    # Products of two responses are wasted, so a set is about as wide as X, where they cost least.
    size = min(max(shared, 12 - shared), _WIDEST_SET)
    for alike in by_gaps.values():
        count = max(round(len(alike) / size), 1)
        yield from (each.tolist() for each in np.array_split(alike, count))


def _summed(
    rows: Rows, matrices: Sequence[Matrix], responses: dict[str, Numbers], options: Options
) -> _core.Moments:
    start, states = 0, []
    for matrix in matrices:
        pieces = [slice_column(each, start, start + matrix.rows) for each in responses.values()]
        start += matrix.rows
        shared = len(matrix.keys) - 1
        threads = options.threads_for(matrix.rows, shared + len(pieces))
        wider = matrix._replace(dense=[*matrix.dense[:-1], *pieces])  # type: ignore[list-item]
        try:
            states.append(_core.accumulate(wider, options.refuse_missing, threads))
            states = [states[0].merged(states[1])] if len(states) > 1 else states
        except _core.BadValue as bad:
            problem, column, row = bad.args
            if column >= shared:
                rows.design = _with_response(rows.design, list(responses)[column - shared], None)
                matrix = matrix._replace(keys=(*matrix.keys[:-1], Key((rows.design.response,))))
            raise rows.refusal(_core.BadValue(problem, min(column, shared), row), matrix) from None
        except OverflowError as error:
            raise DataError(str(error)) from None
    return states[0]


def _with_response(design: Design, name: str, time: Time | None) -> Design:
    kinds = {each: kind for each, kind in design.kinds.items() if each != design.response}
    name = unused_name(name, design.required_columns(response=False))
    kinds[name] = Kind.of_time(time)
    return replace(design, outcome=Variable.of_column(name), kinds=kinds)
