"""The best subset of each size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import combinations, islice

import numpy as np

from fastreg import _core
from fastreg._errors import DataError
from fastreg._estimators.selection.candidates import Candidates
from fastreg._estimators.selection.trials import Trials, quotient
from fastreg._format.table import Table

_MOST_TERMS = 40
"""The most candidates for branch and bound."""
_MOST_ASSURED_TERMS = 30
"""Up to so many, it always runs to the end. Each further one can double the time."""
_MOST_WORK = 5e8
"""With more, it gives up after this much work: a few seconds' worth."""
_MOST_SUBSETS = 2_000_000
"""The most subsets to try one by one."""
_MOST_SLOW_SUBSETS = 20_000
"""The same, where each needs its own coding or its own sweep of all the sums."""
_BATCH = 10_000

Subset = tuple[int, ...]


def checked_size(count: int, max_size: int | None) -> int:
    """The largest subset to try, among so many candidates."""
    size = min(count, int(max_size or count))
    if count > _MOST_TERMS:
        _check_work(count, size, _MOST_SUBSETS, f"over {_MOST_TERMS} candidates")
    return size


def search(candidates: Candidates, size: int) -> list[Subset]:
    count = len(candidates.names)
    # While a model has as many columns as there are rows it fits exactly, and bounds nothing.
    excess = sum(map(len, candidates.columns)) + candidates.intercept + 1 - candidates.df
    if candidates.coding_varies:
        cause = "terms that share a column, or a factor's interaction without its margins"
        _check_work(count, size, _MOST_SLOW_SUBSETS, cause)
    elif math.comb(count, min(max(excess, 0), count // 2)) > _MOST_SLOW_SUBSETS:
        size = min(size, max(candidates.df - candidates.intercept, 1))
        _check_work(count, size, _MOST_SUBSETS, "fewer rows than columns")
    elif count <= _MOST_TERMS:
        needs = [sum(1 << t for t in terms) for terms in candidates.needs]
        work = math.inf if count <= _MOST_ASSURED_TERMS else _MOST_WORK
        found = candidates.empty.best_subsets(candidates.columns, needs, size, work)
        if found is not None:
            return [tuple(t for t in range(count) if bits >> t & 1) for bits in found]
        cause = f"over {_MOST_ASSURED_TERMS} candidates that are too alike to rule out"
        _check_work(count, size, _MOST_SUBSETS, cause)
    return list(_try_each(candidates, size))


def _check_work(count: int, size: int, limit: int, cause: str) -> None:
    subsets = 0
    for each in range(1, size + 1):
        subsets += math.comb(count, each)
        if subsets > limit:
            raise DataError(
                f"With {cause}, best_subsets tries every subset, up to a limit of {limit:,}; "
                f"these {count:,} candidates make more. Pass max_size={each - 1} or less, use "
                "fewer candidates, or use stepwise."
            )


def _try_each(candidates: Candidates, max_size: int) -> Iterator[Subset]:
    needs, tie, least = candidates.needs, 1 + _core.selection.TIE, candidates.empty.left
    for size in range(1, max_size + 1):
        if least == 0:
            return
        subsets: Iterator[Subset] = combinations(range(len(needs)), size)
        if any(needs):
            subsets = (each for each in subsets if all(needs[t].issubset(each) for t in each))
        best: Subset = ()
        least = math.inf
        while batch := list(islice(subsets, _BATCH)):
            squares = _trials(candidates, batch).left
            at = int(np.argmax(squares <= squares.min() * tie))
            if squares[at] * tie < least:
                best, least = batch[at], squares[at]
        yield best


def _trials(candidates: Candidates, subsets: list[Subset]) -> Trials:
    return Trials.of(candidates.empty, [(candidates.columns_of(each), ()) for each in subsets])


def subsets_table(candidates: Candidates, size: int) -> Table:
    subsets = search(candidates, size)
    all_terms = range(len(candidates.names))
    full = candidates.solve(all_terms)
    if full.solution.constant_response:
        raise DataError(
            f"The response {full.layout.response} is constant, so no subset fits better than "
            "another."
        )
    trials = _trials(candidates, subsets)
    measures = candidates.measures(trials.rank, trials.left)
    left_by_all = candidates.empty.changed(candidates.columns_of(all_terms), ()).left
    share = quotient(trials.left, left_by_all or math.nan)
    terms = [tuple(candidates.names[t] for t in subset) for subset in subsets]
    return Table(
        {
            "size": np.arange(1, len(subsets) + 1),
            "terms": terms,
            "ss_residual": measures["ss_residual"],
            "rsquared_adj": measures["rsquared_adj"],
            "cp": share * full.solution.df_residual
            - float(2 * candidates.df - candidates.nobs)
            + 2 * trials.rank,
            "bic": measures["bic"],
        }
    )
