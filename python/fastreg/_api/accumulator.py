"""Sums that grow as rows arrive, merge, and give any sub-model."""

from __future__ import annotations

import os
import threading
import time
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from fastreg._api.correlation import CorrelationMatrix
from fastreg._api.fit import Fit, warn_and_wrap
from fastreg._api.stored import Stored, dumps
from fastreg._api.sums import Sums, textbook_sums
from fastreg._design.design import Design
from fastreg._design.roles import Roles
from fastreg._design.submodel import submodel
from fastreg._errors import DataError
from fastreg._estimators.correlation import correlations
from fastreg._estimators.linear import check_singletons, estimate_of
from fastreg._formula.parser import parse_formula
from fastreg._passes.inputs import array_rows, model_rows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Summing, Totals, Weighting, require_rows, sum_rows
from fastreg._sources.frames import TableSource
from fastreg._stored.files import History, write_state
from fastreg._stored.migrations import settled, without_doubts
from fastreg._stored.state import StoredSums


class _Recipe(NamedTuple):
    """How a batch becomes rows."""

    formula: str | None = None
    intercept: bool = True
    weights: str | None = None
    freq_weights: str | None = None
    singletons: str = "drop"

    def check(self, design: Design) -> None:
        """Refuse a design that no batch could give."""
        if self.formula is not None:
            formula = parse_formula(self.formula)
            columns = dict.fromkeys([*design.required_columns(), *formula.columns], ())
            Design.from_formula(formula, TableSource(columns)).merged(design)
        elif design.intercept and not self.intercept:
            raise DataError("The columns must agree, but only one side has the intercept.")


class Accumulator(Stored, holds="StoredSums"):
    """The sums of all the rows that it has been given; its size does not grow with them, but
    for the levels of any fixed effects.

    Without a formula it takes arrays, with one any data. The options are those of `ols`;
    `weights` and `freq_weights` name a column of every batch. Several threads may update it.

    >>> acc = fr.Accumulator()
    >>> acc.update([1, 2, 3], [2, 4, 5]).update([4, 5], [4, 5]).fit().coef
    {'Intercept': 2.2, 'x1': 0.6}
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        intercept: bool = True,
        weights: str | None = None,
        freq_weights: str | None = None,
        missing: Literal["drop", "raise"] = "drop",
        singletons: Literal["drop", "keep"] = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> None:
        if not all(
            each is None or isinstance(each, str) for each in (formula, weights, freq_weights)
        ):
            raise DataError(
                "Accumulator takes a formula and the names of weight columns; "
                "pass arrays to its update method."
            )
        if formula is not None:
            parse_formula(formula)  # a mistake should not wait for the first batch
        check_singletons(singletons)
        self._recipe = _Recipe(formula, bool(intercept), weights, freq_weights, singletons)
        self._options = PassOptions.checked(missing, threads, progress)
        self._totals: Totals | None = None
        self._locks: dict[int, threading.RLock] = {}
        self._history = History()
        self._has_format_1 = False

    def update(
        self, X: Any, y: Any = None, weights: Any = None, freq_weights: Any = None
    ) -> Accumulator:
        """Add (X, y), or with a formula any data. If this raises, nothing has been added.

        >>> fr.Accumulator("y ~ x").update({"x": [1, 2, None], "y": [2, 4, 5]}).nobs
        2
        """
        formula, intercept, weight_column, count_column, _ = self._recipe
        if (y is None) == (formula is None):
            raise DataError(
                "This accumulator has a formula, so update takes the data alone."
                if formula
                else "This accumulator has no formula, so update takes X and y."
            )
        roles = Roles.of(
            weight_column if weights is None else weights,
            count_column if freq_weights is None else freq_weights,
        )
        if formula is None:
            rows = array_rows(X, y, roles, intercept)
        else:
            rows = model_rows(formula, X, roles, intercept, takes_bars=True)
        if known := self._totals:  # other columns or weights are refused before any reading
            if known.design is not rows.design:
                in_doubt = self._has_format_1 and not rows.paths  # a file's text must stay text
                design = without_doubts(known) if in_doubt else known.design
                both = rows.design.merged(design)
                rows = rows.with_design(design if both == design else both)  # with its caches
            if known.moments.count:
                known.weighting.merged(Weighting.of(rows.roles))
        return self._add(sum_rows(rows, self._options))

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the rows of another accumulator of the same columns and weights, in place.

        >>> acc = fr.Accumulator().update([1, 2, 3], [2, 4, 5])
        >>> acc.merge(fr.accumulate([4, 5], [4, 5])).fit().params.round(6)
        array([2.2, 0.6])
        """
        if not isinstance(other, Accumulator):
            raise DataError(f"Only an Accumulator can be merged, not {type(other).__name__}.")
        other = other.copy()  # its sums and its files as of one moment
        theirs = other._totals
        with self._lock:
            mine = self._totals
            if theirs and not mine:
                self._recipe.check(theirs.design)
            elif mine and not theirs:
                other._recipe.check(mine.design)
            self._weighting.merged(other._weighting)
            before = self._history.batches
            self._add(theirs, other._has_format_1)
            self._history.merge(other._history, before)
            if not mine and self._recipe == _Recipe():  # a blank one starts a sum of any kind
                self._recipe = other._recipe
        return self

    def __add__(self, other: Accumulator) -> Accumulator:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Accumulator:
        """For the built-in `sum`, which starts from 0."""
        return self.copy() if isinstance(other, int) and other == 0 else NotImplemented

    def copy(self) -> Accumulator:
        """An independent accumulator with the same sums and options.

        >>> acc = fr.Accumulator().update([1, 2, 3], [2, 4, 5])
        >>> acc.copy().update([4], [4]).nobs, acc.nobs
        (4, 3)
        """
        twin = object.__new__(Accumulator)
        with self._lock:
            twin.__dict__.update(self.__dict__, _locks={}, _history=replace(self._history))
        if twin._totals:
            twin._history.started = (
                time.time_ns()
            )  # so a new total of the same parts replaces the last
        return twin

    def __deepcopy__(self, memo: object = None) -> Accumulator:
        return self.copy()

    __copy__ = __deepcopy__

    @property
    def nobs(self) -> int:
        """The number of observations so far."""
        return self._totals.moments.count if self._totals else 0

    @property
    def sums(self) -> Sums:
        """The raw and the centred sums of products."""
        return textbook_sums(require_rows(self._totals))

    def fit(self, formula: str | None = None) -> Fit:
        """The fit so far, or that of a sub-model on the same rows, without reading them again.

        >>> acc = fr.accumulate("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]})
        >>> acc.fit().params.round(6), acc.fit("y ~ 1").params.round(6)
        (array([2.2, 0.6]), array([4.]))
        """
        totals = require_rows(self._totals)
        if formula is not None:
            totals = totals.narrowed(submodel(totals.design, formula))
        return warn_and_wrap(estimate_of(totals, self._options, self._recipe.singletons)[0])

    def corr_matrix(self) -> CorrelationMatrix:
        """The correlations of the predictors and, last, the response.

        >>> fr.accumulate([1, 2, 3, 4], [1, 3, 2, 4]).corr_matrix().r[0].round(6)
        array([1. , 0.8])
        """
        return correlations(require_rows(self._totals), CorrelationMatrix)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sums to one file, atomically, for `fastreg.load`.

        It raises `DataError`, and writes nothing, if another job has saved the file since this
        accumulator was loaded or begun, or if the file is not one that fastreg saved.

        >>> fr.Accumulator().update([1, 2, 3], [2, 4, 5]).save("sums.fastreg")
        >>> fr.load("sums.fastreg").update([4, 5], [4, 5]).nobs
        5
        """
        with self._lock:  # or a thread could write older sums over those of another
            write_state(dumps(self), path, self._history)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return *super().__reduce__(), self._history.versions.copy() or None

    def __setstate__(self, versions: set[tuple[str, bytes]]) -> None:
        self._history.versions = versions

    def __repr__(self) -> str:
        model = self._totals.design.text if self._totals else self._recipe.formula or "for arrays"
        return f"<Accumulator {model[:200]}; n = {self.nobs:,}>"

    @property
    def _lock(self) -> threading.RLock:
        """One for each process, since a fork copies a lock but not the thread that holds it.

        It is re-entrant so that a signal handler can save in the middle of an update.
        """
        return self._locks.setdefault(os.getpid(), threading.RLock())

    @property
    def _weighting(self) -> Weighting:
        """That of the rows. Without any, it goes with all weights unless it names its own."""
        if self._totals and self._totals.moments.count:
            return self._totals.weighting
        return Weighting(self._recipe.weights or "")

    @classmethod
    def _of_state(cls, state: StoredSums) -> Accumulator:
        return cls(**state.options)._add(state.totals, state.is_format_1)

    def _state(self) -> StoredSums:
        refuse_missing, _, progress = self._options
        options = {
            "missing": "raise" if refuse_missing else "drop",
            "progress": None if progress is None else bool(progress),
        }
        with self._lock:
            return StoredSums(self._recipe._asdict() | options, self._totals)

    def _add(self, totals: Totals | None, has_format_1: bool = False) -> Accumulator:
        with self._lock:
            mine = self._totals
            if mine and totals:
                mine = settled(mine, totals) if self._has_format_1 else mine
                totals = settled(totals, mine) if has_format_1 else totals
            merged = Summing(self._options).merged(mine, totals)
            self._has_format_1 |= has_format_1
            self._history.versions = self._history.versions.copy()
            self._history.count_batch()
            self._totals = merged
        return self


def accumulate(
    formula: str | Any,
    data: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    singletons: Literal["drop", "keep"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Accumulator:
    """Read (formula, data) or (X, y) once into an `Accumulator`. The options are those of `ols`.

    >>> data = {"y": [2, 4, 5, 4, 5], "a": [1, 2, 3, 4, 5], "b": [0, 1, 1, 0, 0]}
    >>> fr.accumulate("y ~ .", data).fit("y ~ a").coef
    {'Intercept': 2.2, 'a': 0.6}
    """
    has_formula = isinstance(formula, str)
    accumulator = Accumulator(
        formula if has_formula else None,
        intercept=intercept,
        weights=weights if isinstance(weights, str) else None,
        freq_weights=freq_weights if isinstance(freq_weights, str) else None,
        missing=missing,
        singletons=singletons,
        threads=threads,
        progress=progress,
    )
    X, y = (data, None) if has_formula else (formula, data)
    return accumulator.update(X, y, weights, freq_weights)
