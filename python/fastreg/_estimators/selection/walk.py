"""The path of a stepwise selection: one term in or out at a time."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._errors import DataError
from fastreg._estimators.selection.candidates import Candidates
from fastreg._estimators.selection.trials import Trials, quotient
from fastreg._inference.distributions import log10_f_pvalue


class Rule(NamedTuple):
    direction: str
    criterion: str
    p_enter: float
    p_remove: float


class Moves(NamedTuple):
    """Terms that could enter or leave, each with its partial F test."""

    terms: Sequence[int]
    trials: Trials
    df: NDArray[np.int32]
    df_resid: Vector
    """Of the larger model."""
    ratio: Vector
    """The term's sum of squares over the larger model's residual one."""

    @property
    def fvalues(self) -> Vector:
        is_testable = (self.df > 0) & (self.df_resid > 0)
        return self.ratio * (self.df_resid / np.where(is_testable, self.df, np.nan))


class Step(NamedTuple):
    term: int
    entered: bool
    df: int
    df_resid: float
    fvalue: float
    rank: int
    left: float


class Walk:
    """No model is visited twice, so every walk ends."""

    def __init__(
        self, candidates: Candidates, rule: Rule, keep: Collection[int], records: bool = False
    ) -> None:
        self.candidates, self.rule = candidates, rule
        self.kept = set(keep).union(*(candidates.needs[t] for t in keep))
        start = range(len(candidates.names)) if rule.direction == "backward" else sorted(self.kept)
        self.inside = dict.fromkeys(start)
        """The terms of the model, in the order in which they entered."""
        self.steps: list[Step] = []
        self._sweep = candidates.empty.changed(candidates.columns_of(self.inside), ())
        self._visited = [set(self.inside)]
        if rule.direction == "backward" and self._sweep.rank == candidates.df:
            raise DataError(
                f"Backward selection starts from all the terms, which leave {candidates.nobs:,} "
                'rows no residual degrees of freedom. Use direction="both" or "forward".'
            )
        self.slopes = [self._sweep.slopes()] if records else []
        """If it `records` them: at the start, and after each step."""
        while step := self._next_step():
            self._take(step)
            if records:
                self.slopes.append(self._sweep.slopes())

    def outside(self) -> list[int]:
        return [t for t in range(len(self.candidates.names)) if t not in self.inside]

    def addable(self) -> list[int]:
        """The terms outside whose marginal terms are all inside."""
        needs, inside = self.candidates.needs, self.inside.keys()
        return [t for t in self.outside() if inside >= needs[t]]

    def moves(self, terms: Sequence[int], entering: bool) -> Moves:
        sweep, n = self._sweep, float(self.candidates.df)
        trials = Trials.of(sweep, self.candidates.toggles(terms, self.inside))
        if entering:
            ratio = quotient(np.maximum(trials.gain, 0), trials.left)
            df_resid = n - trials.rank.astype(float)
            return Moves(terms, trials, trials.rank - sweep.rank, df_resid, ratio)
        ratio = quotient(np.maximum(-trials.gain, 0), sweep.left)
        df_resid = np.full(len(terms), n - sweep.rank)
        return Moves(terms, trials, sweep.rank - trials.rank, df_resid, ratio)

    def _entries(self) -> Moves:
        may_enter = self.rule.direction != "backward" and self._sweep.left > 0
        return self.moves(self._unvisited(self.addable() if may_enter else [], 1), True)

    def _removals(self) -> Moves:
        """Last first: of two terms that tie, the earlier one stays."""
        held = self.kept.union(*(self.candidates.needs[t] for t in self.inside))
        terms = [] if self.rule.direction == "forward" else self.inside.keys() - held
        return self.moves(self._unvisited(sorted(terms, reverse=True), -1), False)

    def _unvisited(self, terms: list[int], growth: int) -> list[int]:
        """The terms whose entry (`growth` 1) or removal (-1) leads to a model not yet seen."""
        size, inside = len(self.inside) + growth, self.inside.keys()
        differences = (model ^ inside for model in self._visited if len(model) == size)
        barred = {each.pop() for each in differences if len(each) == 1}
        return [t for t in terms if t not in barred]

    def _next_step(self) -> Step | None:
        removals = self._removals()
        choose = self._by_pvalue if self.rule.criterion == "pvalue" else self._by_information
        return self._needless(removals) or choose(removals)

    def _by_pvalue(self, removals: Moves) -> Step | None:
        """As SPSS does, tries a removal before each entry."""
        at, log_p = _extreme_pvalue(removals, smallest=False)
        if log_p > math.log10(self.rule.p_remove):
            return self._step(removals, at)
        entries = self._entries()
        at, log_p = _extreme_pvalue(entries, smallest=True)
        is_significant = log_p < math.log10(self.rule.p_enter)
        return self._step(entries, at) if is_significant else None

    def _by_information(self, removals: Moves) -> Step | None:
        """As R's `step` does, takes whichever move lowers the criterion most."""
        n = float(self.candidates.nobs)
        penalty = 2 if self.rule.criterion == "aic" else math.log(n)
        best, most = None, 0.0
        for moves, sign in ((removals, -1), (self._entries(), 1)):
            falls = sign * (n * np.log1p(moves.ratio) - penalty * moves.df)
            falls[np.isnan(moves.fvalues)] = -np.inf
            if len(falls) and falls[at := _first_largest(falls)] > most:
                best, most = self._step(moves, at), falls[at]
        return best

    def _needless(self, removals: Moves) -> Step | None:
        """A term that is redundant, or that an exact fit can do without, needs no test."""
        is_free = removals.trials.gain >= -_core.selection.TIE * self._sweep.left
        for found in (is_free & (removals.df <= 0), removals.trials.left == 0):
            if found.any():
                return self._step(removals, int(found.argmax()))
        return None

    def _step(self, moves: Moves, at: int) -> Step:
        term, trials = moves.terms[at], moves.trials
        test = moves.df[at], moves.df_resid[at], moves.fvalues[at]
        return Step(term, term not in self.inside, *test, trials.rank[at], trials.left[at])

    def _take(self, step: Step) -> None:
        self._sweep = self._sweep.changed(*self.candidates.toggles([step.term], self.inside)[0])
        if step.entered:
            self.inside[step.term] = None
        else:
            del self.inside[step.term]
        self._visited.append(set(self.inside))
        self.steps.append(step)


def _first_largest(values: Vector) -> int:
    """Values that differ only by rounding are tied."""
    top = values.max()
    return int(np.argmax(values >= top * (1 - math.copysign(_core.selection.TIE, top))))


def _extreme_pvalue(moves: Moves, smallest: bool) -> tuple[int, float]:
    """The move's position and log10 p-value, or NaN if none has a test. F ranks equal df."""
    fvalues, sign = moves.fvalues, 1 if smallest else -1
    is_testable = ~np.isnan(fvalues)
    finalists = []
    for df in set(moves.df[is_testable].tolist()):
        peers = np.flatnonzero(is_testable & (moves.df == df))
        at = int(peers[_first_largest(sign * fvalues[peers])])
        finalists.append((at, log10_f_pvalue(float(fvalues[at]), df, int(moves.df_resid[at]))))
    return min(finalists, key=lambda each: (sign * each[1], each[0]), default=(0, math.nan))
