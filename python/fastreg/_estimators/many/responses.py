"""A fit for each of several responses, which share the products of their predictors."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from fastreg import _core
from fastreg._design.keys import Key
from fastreg._design.kinds import Kind
from fastreg._design.matrix import Matrix
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.least_squares import solve
from fastreg._estimators.many.coefficients import Coefficients, FitArrays, ManyFits
from fastreg._formula.terms import Variable
from fastreg._inference.estimate import Estimate
from fastreg._memory import require_memory, state_bytes
from fastreg._passes.inputs import array_rows, is_table, name_of
from fastreg._passes.rows import MatrixRows, Rows
from fastreg._passes.runner import DEFAULTS, PassOptions, each, run
from fastreg._passes.totals import Totals, require_rows, sum_rows
from fastreg._sources.arrays import array_numbers
from fastreg._sources.batch import Numbers, Time
from fastreg._sources.columns import as_numbers, missing_rows, slice_column, unused_name
from fastreg._sources.frames import TableSource
from fastreg._sources.origin import Locate, Origin, index_of, shifted
from fastreg._sources.series import library_of

MOST_TOGETHER = 1024
"""Responses in one state, whose size goes with the square of their number."""


class Responses(NamedTuple):
    names: Sequence[str]
    columns: Sequence[Numbers]
    have_gaps: Sequence[bool]
    """Whether each may lack a value."""
    locate: Locate | None = None
    """For responses with a pandas index."""

    @classmethod
    def of(cls, Y: Any) -> Responses:
        """The columns of an array, or of a frame by name."""
        if library_of(Y) and not is_table(Y):
            Y = {"y1" if (name := name_of(Y)) is None else name: Y}
        if is_table(Y):
            vectors = TableSource(Y, "Y").vectors()
            locate = Origin(index := index_of(vectors.values()), {})
            columns = [as_numbers(each, f"Column {n!r}", locate) for n, each in vectors.items()]
            have_gaps = list(map(_has_gaps, columns))
            return cls(list(vectors), columns, have_gaps, None if index is None else locate)
        whole = array_numbers(Y, "Y")
        values, missing = whole.values, whole.missing
        if values.ndim not in (1, 2):
            raise DataError(f"Y must have 1 or 2 dimensions, not the shape {values.shape}.")
        if values.ndim == 1:
            values, missing = values[:, None], None if missing is None else missing[:, None]
        columns = [
            whole._replace(values=values[:, j], missing=None if missing is None else missing[:, j])
            for j in range(values.shape[1])
        ]
        names = [f"y{j + 1}" for j in range(len(columns))]
        return cls(names, columns, _has_gaps(Numbers(values, missing)))

    def rows(self, X: Any, roles: Roles, intercept: bool) -> Rows:
        """The model of the first response."""
        if len({len(column.values) for column in self.columns}) != 1:
            raise DataError("Y must have at least one column, and its columns the same length.")
        return array_rows(X, self.columns[0].values, roles, intercept, self.names[0])

    def rows_of(self, rows: Rows, options: PassOptions, position: int) -> Rows:
        """The same rows with another response."""
        return MatrixRows(list(each(rows, partial(self.attach, [position]), options)))

    def sets(self) -> Iterator[list[int]]:
        """The sets of responses that miss the same rows, and so can be summed together."""
        by_gaps = defaultdict(list)
        for j, (column, has_gaps) in enumerate(zip(self.columns, self.have_gaps, strict=True)):
            gaps = np.packbits(missing_rows(column)).tobytes() if has_gaps else b""
            by_gaps[hashlib.sha256(gaps).digest()].append(j)
        for alike in by_gaps.values():
            for at in range(0, len(alike), MOST_TOGETHER):
                yield alike[at : at + MOST_TOGETHER]

    def attach(self, chosen: list[int], matrix: Matrix) -> Matrix:
        """A matrix of one response, with the same rows of the chosen ones in its place."""
        span = matrix.start, matrix.start + matrix.rows
        taken = set(matrix.design.required_columns(response=False))
        return matrix._replace(
            responses=[cast(Numbers, slice_column(self.columns[j], *span)) for j in chosen],
            keys=(*matrix.keys[:-1], *(Key((unused_name(self.names[j], taken),)) for j in chosen)),
            locate=shifted(self.locate, matrix.start) if self.locate else matrix.locate,
        )


def _has_gaps(numbers: Numbers) -> Any:
    masked = False if numbers.missing is None else numbers.missing.any(axis=0)
    return np.isnan(numbers.values.min(axis=0, initial=0)) | masked


class ResponseSums:
    """The sums of each set of responses with the predictors. `rows` has the first response."""

    def __init__(self, rows: Rows, responses: Responses, options: PassOptions) -> None:
        if not rows.count:
            raise DataError("There are no rows to use.")
        matrices = list(each(rows, lambda matrix: matrix, options))
        self.keys, self.sets = matrices[0].keys[:-1], list(responses.sets())
        require_memory(
            sum(state_bytes(len(self.keys) + len(chosen)) for chosen in self.sets),
            f"The sums of {len(responses.names):,} responses with {len(self.keys) + 1:,} columns",
            "Pass the responses in parts.",
        )
        self.states: list[Totals] = []
        self._places = {}
        for chosen in self.sets:
            totals = sum_rows(MatrixRows([responses.attach(chosen, m) for m in matrices]), options)
            assert totals is not None
            for column, j in enumerate(chosen, len(self.keys)):
                self._places[j] = totals, column, responses.columns[j].time
            self.states.append(totals)

    def totals(self, position: int) -> Totals:
        """The sums of one response, as `ols` would have them."""
        totals, column, time = self._places[position]
        return one_response(totals, len(self.keys), column, time)


def one_response(totals: Totals, predictors: int, column: int, time: Time | None = None) -> Totals:
    """The first so many columns of sums that have several responses, and the one in `column`."""
    design, keys, moments, weighting, *_ = totals
    [name], kind = keys[column].variables, Kind.of_time(time)
    if name != design.response or design.kinds.get(name) is not kind:
        kinds = {each: kind for each, kind in design.kinds.items() if each != design.response}
        design = replace(design, outcome=Variable.of_column(name), kinds=kinds | {name: kind})
    if len(keys) > predictors + 1:
        moments = moments.select([*range(predictors), column])
    return Totals(design, (*keys[:predictors], keys[column]), moments, weighting)


def fit_responses(rows: Rows, responses: Responses, options: PassOptions) -> ManyFits:
    sums = ResponseSums(rows, responses, options)
    design, keys, *_ = first = sums.totals(0)
    if not any(state.moments.count for state in sums.states):
        require_rows(first)
    coefficients = Coefficients(design, keys, [True] * len(keys))
    threads = options.threads_for(100 * len(responses.names), len(keys))
    states = tuple(state.moments for state in sums.states)
    arrays = FitArrays.of(_core.many.fit_multi(states, sums.sets, coefficients, threads))
    key_columns = {"response": np.array(responses.names, object)}
    return ManyFits(key_columns, coefficients, arrays, None, partial(solved, sums.totals))


def solved(totals_of: Callable[[int], Totals], position: int) -> Estimate:
    return solve(require_rows(totals_of(position)), DEFAULTS)


def known(estimates: Sequence[Estimate | None], position: int) -> Estimate:
    if (estimate := estimates[position]) is None:
        raise DataError("This response has no fit; its status says why.")
    return estimate


def with_robust_errors(
    found: ManyFits,
    rows_of: Callable[[int], Rows],
    options: PassOptions,
    cov_type: str,
    maxlags: int | None,
) -> ManyFits:
    """Each response has residuals of its own, and so takes a pass of its own."""
    from fastreg._inference.sandwich import with_sandwich

    assert found.estimate_of
    names, arrays = found.coefficients.names, found.arrays
    estimates: list[Estimate | None] = [None] * len(arrays.bse)
    df = np.zeros(len(estimates), np.int64)
    # Without a base level, a response may have a fit and yet none of the common coefficients.
    has_fit = ~np.isnan(arrays.params).all(axis=1) | ~np.isnan(arrays.field("rsquared"))
    for j in np.flatnonzero(has_fit).tolist():
        estimates[j] = own = found.estimate_of(j)
        rows = rows_of(j).with_design(own.totals.design)
        try:
            estimates[j] = own = with_sandwich(own, (), rows, options, cov_type, maxlags)
        except DataError:
            if not (rows.roles.clusters and _has_one_cluster(own, rows, options)):
                raise
            arrays.mark_one_cluster([j])
            continue
        errors = dict(zip(own.layout.names, own.covariance.standard_errors().tolist(), strict=True))
        arrays.bse[j] = 0 * arrays.bse[j] + [errors.get(name, np.nan) for name in names]
        df[j] = own.covariance.df
    return found._replace(estimate_of=partial(known, estimates), cov_type=cov_type, df_inference=df)


def _has_one_cluster(estimate: Estimate, rows: Rows, options: PassOptions) -> bool:
    from fastreg._inference.clusters import ByCluster
    from fastreg._inference.evaluator import ModelEvaluator

    if not (scores := run(rows, ByCluster(options, ModelEvaluator(estimate, options)))):
        return False
    fingerprint, _, _, sizes = scores.meats(1)
    return min(sizes) < 2 and fingerprint.matches(estimate.solution)
