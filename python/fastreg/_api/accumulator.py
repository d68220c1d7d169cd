"""Sums that grow as rows arrive, merge, and give any sub-model."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from fastreg._api.correlation import CorrelationMatrix
from fastreg._api.fit import warn_and_wrap
from fastreg._api.fits import Fits
from fastreg._api.recipe import Recipe, has_bars, key_names
from fastreg._api.stored import Stored, dumps
from fastreg._api.sums import Sums, textbook_sums
from fastreg._design.roles import Roles
from fastreg._design.submodel import submodel
from fastreg._errors import DataError
from fastreg._estimators.correlation import correlations
from fastreg._estimators.linear import check_singletons, estimate_of
from fastreg._estimators.many.keys import key_roles
from fastreg._estimators.many.ledger import Ledger
from fastreg._passes.inputs import array_rows, model_rows
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals, Weighting, require_rows
from fastreg._sources.streams import is_record
from fastreg._stored.files import History, write_state
from fastreg._stored.migrations import settled, without_doubts
from fastreg._stored.state import StoredSums


class Accumulator(Stored, holds="StoredSums"):
    """The sums of all the rows that it has been given; its size does not grow with them, but
    for any groups and the levels of any fixed effects.

    Without a formula it takes arrays, with one any data. The options are those of `ols`;
    `weights`, `freq_weights` and `by` name columns of every batch. With `by` it keeps sums for each
    group, and `fit` gives `Fits`. Several threads may update it.

    >>> acc = fr.Accumulator()
    >>> acc.update([1, 2, 3], [2, 4, 5]).update([4, 5], [4, 5]).fit().coef
    {'Intercept': 2.2, 'x1': 0.6}
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        by: str | Sequence[str] | None = None,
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
        names = key_names(by)
        # A mistake should not wait for the first batch.
        if formula is not None and has_bars(formula) and names:
            raise DataError(
                "An accumulator by group takes no fixed effects or instruments. Write an effect as "
                "a factor: C(g)."
            )
        check_singletons(singletons)
        self._recipe = Recipe(formula, bool(intercept), weights, freq_weights, singletons, names)
        self._options = PassOptions.checked(missing, threads, progress)
        self._ledger = Ledger()
        self._locks: dict[int, threading.RLock] = {}
        self._history = History()
        self._has_format_1 = False

    def update(
        self, X: Any, y: Any = None, weights: Any = None, freq_weights: Any = None
    ) -> Accumulator:
        """Add (X, y), or with a formula any data, or one record as a dict.

        If this raises, nothing has been added.

        >>> fr.Accumulator("y ~ x").update({"x": [1, 2, None], "y": [2, 4, 5]}).nobs
        2
        """
        formula, intercept, weight_column, count_column, _, by = self._recipe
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
        if by:
            roles = roles._replace(group_keys=key_roles({name: name for name in by}))
        if formula is None:
            rows = array_rows(X, y, roles, intercept)
        else:
            data = [X] if isinstance(X, Mapping) and is_record(X) else X
            rows = model_rows(formula, data, roles, intercept, takes_bars=True)
        if known := self._totals:  # other columns or weights are refused before any reading
            if known.design is not rows.design:
                in_doubt = self._has_format_1 and not rows.paths  # a file's text must stay text
                design = without_doubts(known) if in_doubt else known.design
                both = rows.design.merged(design)
                rows = rows.with_design(design if both == design else both)  # with its caches
            if known.moments.count:
                known.weighting.merged(Weighting.of(rows.roles))
        return self._add(Ledger.of(rows, self._options))

    def decay(self, factor: float) -> Accumulator:
        """Let the rows so far weigh `factor` times as much, in place.

        That is forgetting, not precision, so the errors become the sandwich under equal variances.

        >>> acc = fr.Accumulator("y ~ 1").update({"y": [0, 2]}).decay(0.5)
        >>> acc.update({"y": [4]}).fit().coef
        {'Intercept': 2.5}
        """
        from fastreg._inference.decay import checked_factor

        factor = checked_factor(factor)
        if self._recipe.formula and has_bars(self._recipe.formula):
            raise DataError(
                "decay does not go with fixed effects or instruments. Write an effect as a factor, "
                "C(g), or keep an accumulator for each period and merge the recent ones."
            )
        with self._lock:
            self._replace(self._ledger.decayed(factor, self._options))
        return self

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
            mine, by = self._totals, self._recipe.by
            is_blank = not mine and self._recipe == Recipe()  # which starts a sum of any kind
            if by != other._recipe.by and not is_blank and (theirs or other._recipe != Recipe()):
                first, second = (
                    f"by={list(each)}" if each else "none" for each in (by, other._recipe.by)
                )
                raise DataError(
                    f"The groups must agree, but one side has {first} and the other {second}."
                )
            if theirs and not mine:
                self._recipe.check(theirs.design)
            elif mine and not theirs:
                other._recipe.check(mine.design)
            self._weighting.merged(other._weighting)
            before = self._history.batches
            self._add(other._ledger, other._has_format_1, other._recipe.by)
            self._history.merge(other._history, before)
            if is_blank:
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

    def fit(self, formula: str | None = None) -> Any:
        """The fit so far, or that of a sub-model on the same rows, without reading them again.

        It is a `Fit`, or with `by` the `Fits` of the groups.

        >>> acc = fr.accumulate("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]})
        >>> acc.fit().params.round(6), acc.fit("y ~ 1").params.round(6)
        (array([2.2, 0.6]), array([4.]))
        """
        ledger = self._ledger
        totals, decay = require_rows(ledger.totals), ledger.decay
        design = None if formula is None else submodel(totals.design, formula)
        if self._recipe.by:
            return Fits(ledger.fits(design, self._recipe.by, self._options))
        if design:
            totals, decay = totals.narrowed(design), decay and decay.narrowed(design)
        estimate = estimate_of(totals, self._options, self._recipe.singletons)[0]
        if decay:
            from fastreg._inference.decay import with_decay

            estimate = with_decay(estimate, decay)
        return warn_and_wrap(estimate)

    def corr_matrix(self) -> CorrelationMatrix:
        """The correlations of the predictors and, last, the response.

        >>> fr.accumulate([1, 2, 3, 4], [1, 3, 2, 4]).corr_matrix().r[0].round(6)
        array([1. , 0.8])
        """
        return correlations(self._ledger.undecayed("corr_matrix"), CorrelationMatrix)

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
        by = f" by {', '.join(self._recipe.by)}" if self._recipe.by else ""
        return f"<Accumulator {model[:200]}{by}; n = {self.nobs:,}>"

    @property
    def _totals(self) -> Totals | None:
        return self._ledger.totals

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
        return cls(**state.options)._add(state.ledger, state.is_format_1)

    def _state(self) -> StoredSums:
        refuse_missing, _, progress = self._options
        options = {
            "by": list(self._recipe.by) or None,
            "missing": "raise" if refuse_missing else "drop",
            "progress": None if progress is None else bool(progress),
        }
        with self._lock:
            return StoredSums(self._recipe._asdict() | options, self._ledger)

    def _add(self, more: Ledger, has_format_1: bool = False, by: Sequence[str] = ()) -> Accumulator:
        with self._lock:
            ledger = self._ledger
            if (mine := ledger.totals) and (totals := more.totals):
                if self._has_format_1:
                    ledger = ledger._replace(totals=(mine := settled(mine, totals)))
                more = more._replace(totals=settled(totals, mine)) if has_format_1 else more
            ledger = ledger.merged(more, by or self._recipe.by, self._options)
            self._has_format_1 |= has_format_1
            self._replace(ledger)
        return self

    def _replace(self, ledger: Ledger) -> None:
        self._history.versions = self._history.versions.copy()
        self._history.count_batch()
        self._ledger = ledger


def accumulate(
    formula: str | Any,
    data: Any,
    *,
    by: str | Sequence[str] | None = None,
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
        by=by,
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
