"""The terms to choose from, and the summed columns that any set of them stands for."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key
from fastreg._estimators.least_squares import solve
from fastreg._estimators.selection.trials import Change
from fastreg._inference.estimate import Estimate
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import Totals


class Candidates:
    """Terms are numbered in the model's order. `empty` is the sweep with none of them in."""

    def __init__(self, totals: Totals, options: PassOptions) -> None:
        self._totals, self._options = totals, options
        design, layout = totals.design, totals.design.layout(totals.keys)
        if design.blocks.has_products:
            solve(totals, options)  # refuses too high a power, which would pass for redundant
        booleans = {frozenset([part.expression.text]): part for part in design.blocks.booleans}
        self._lacking: dict[Key, tuple[Key, Key]] = {}
        if not design.intercept:  # a boolean may need a column for False: the constant less True
            falses = {Key((part.complement().key,)): Key((part.key,)) for part in booleans.values()}
            self._lacking = {
                false: (CONSTANT, true)
                for false, true in falses.items()
                if false not in totals.keys and true in totals.keys
            }
        self._keys, self._response = (*totals.keys, *self._lacking), layout.response_column
        self.names = [term.name for term in layout.terms]
        self.nobs, self.intercept = totals.moments.count, layout.intercept
        self.df = self.nobs - totals.moments.spent_df
        """The observations less the rank of any fixed effects."""
        self.empty = _core.selection.Sweep(self.sums(totals), layout.intercept)

        variables = [term.variables for term in layout.terms]
        self.needs = [
            {t for t, other in enumerate(variables) if other < own} if len(own) > 1 else set()
            for own in variables
        ]
        """For each term, those that are marginal to it."""
        self.columns = [_sweepable(layout.columns[j] for j in t.positions) for t in layout.terms]
        """For each term, its columns in the model of all the terms."""

        factors = [
            t for t, term in enumerate(design.terms) if any(map(design.blocks.has_levels, term))
        ]
        crossed = [variables[t] for t in factors if len(variables[t]) > 1]
        has_margins = all(own - {each} in variables for own in crossed for each in own)
        if (
            not design.intercept and not crossed
        ):  # any factor may have to stand in for the intercept
            for t in factors:
                blocks = {self._keys[self.columns[t][-1]].variables}
                if variables[t] in booleans:
                    blocks.add((booleans[variables[t]].complement().key,))
                self.columns[t] = [j for j, key in enumerate(self._keys) if key.variables in blocks]
        every = [j for own in self.columns for j in own]
        overlap = len(set(every)) < len(every)  # as in x + poly(x, 2)
        self.coding_varies = overlap or (bool(crossed) and not (has_margins and design.intercept))
        """Whether the columns that a term adds can depend on which other terms are in."""
        self._coded = {*factors, *(t for t, own in enumerate(variables) if len(own) > 1)}
        self._codings: dict[frozenset[int], tuple[int, ...]] = {frozenset(): ()}

    def sums(self, totals: Totals) -> _core.Moments:
        """Of any rows with the same keys, as the sweeps number their columns."""
        columns = [*range(len(self._keys)), self._response]
        return totals.extended(self._lacking, -1).selected(columns)

    def columns_of(self, terms: Collection[int]) -> list[int]:
        """The columns that `ols` would span with these terms, which must respect marginality."""
        if not self.coding_varies:
            return [j for t in terms for j in self.columns[t]]
        # A numeric main effect bears only on the coding of the terms that need it.
        coded = self._coded.intersection(terms)
        key = frozenset(coded.union(*(self.needs[t] for t in coded)))
        if key not in self._codings:
            self._codings[key] = self._design(key).layout(self._keys).columns
        others = (j for t in terms if t not in key for j in self.columns[t])
        return _sweepable([*self._codings[key], *others])

    def toggles(self, terms: Iterable[int], inside: Collection[int]) -> list[Change]:
        """For each term, the change that puts it into the model `inside`, or takes it out."""
        if not self.coding_varies:
            return [((), self.columns[t]) if t in inside else (self.columns[t], ()) for t in terms]
        before = set(self.columns_of(inside))
        afters = (set(self.columns_of({t} ^ set(inside))) for t in terms)
        return [(sorted(after - before), sorted(before - after)) for after in afters]

    def solve(self, terms: Collection[int]) -> Estimate:
        totals = self._totals
        if len(terms) < len(self.names):
            totals = totals.narrowed(self._design(terms))
        return solve(totals, self._options)

    def measures(self, rank: Iterable[Any], left: Iterable[Any]) -> dict[str, Vector]:
        """Goodness of fit of the models with these ranks and unexplained shares."""
        fits = [self.empty.goodness(int(k), share) for k, share in zip(rank, left, strict=True)]
        names = ("ss_residual", "rsquared", "rsquared_adj", "resid_sd", "aic", "bic")
        found = {name: np.array([getattr(fit, name) for fit in fits]) for name in names}
        return {"ss_residual": found.pop("ss_residual"), "r": np.sqrt(found["rsquared"]), **found}

    def _design(self, terms: Iterable[int]) -> Design:
        return self._totals.design.with_terms([self.names[t] for t in terms])


def _sweepable(columns: Iterable[int]) -> list[int]:
    """Each column once, without the constant or combinations of levels that never occurred."""
    return list(dict.fromkeys(j for j in columns if j > 0))
