"""The second pass of robust and clustered errors by group."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from fastreg import _core
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._design.keys import positions
from fastreg._design.matrix import Matrix, as_floats, row_counts
from fastreg._errors import DataError
from fastreg._estimators.many.coefficients import FitArrays, ManyFits, inverse_of
from fastreg._estimators.many.grouped import GroupFits, Meats, fit_groups
from fastreg._inference.sandwich import LEVERAGE_POWERS
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, Reducer, run
from fastreg._sources.batch import Numbers
from fastreg._sources.columns import first_seen, missing_rows
from fastreg._sources.numbering import Codes, Grouping

_PINNED = 2.0**-40
"""A row whose leverage is this near to 1 has no residual to tell its variance by."""
_Found = TypeVar("_Found")


def check_errors(cov_type: object, ways: int) -> None:
    if ways > 1 or not (isinstance(cov_type, str) and cov_type in PASSES):
        raise DataError(
            "ols_by has HC0 to HC3 and one way of clusters, not "
            f"{f'{ways} ways' if ways > 1 else f'cov_type={cov_type!r}'}. For any other errors "
            "that ols has, call it on each group."
        )


def with_robust_errors(
    found: ManyFits, rows: Rows, options: PassOptions, cov_type: str
) -> ManyFits:
    own: GroupFits = found.owners
    reducer = PASSES[cov_type](options, own, found.arrays, cov_type)
    count, state = run(rows.with_design(own.groups.design), reducer) or (0, None)
    places = inverse_of(own.order)
    nobs, df = (found.arrays.field(name)[places] for name in ("nobs", "df_resid"))
    if state is None or count != nobs.sum():
        raise DataError(
            f'cov_type="{cov_type}" reads the data twice, and the second read gave other rows '
            f"({count:,} observations, after {nobs.sum():,}). Pass data that stays the same."
        )
    meats = reducer.meats(state, nobs, np.maximum(df, 1))
    return fit_groups(own.groups, own.by, own.weighting, found.unkeyed, options, meats)


@dataclass
class _Scoring(Reducer[tuple[int, _Found]]):
    """Counts the observations beside what it finds. Residuals are in units of their group's s."""

    fits: GroupFits
    arrays: FitArrays
    cov_type: str

    keeps_gaps = False
    most_rows = 1 << 20

    @abstractmethod
    def score(
        self, state: _Found | None, matrix: Matrix, codes: Codes, weights: Vector, residuals: Vector
    ) -> _Found:
        """A row that is no observation has the code -1."""

    @abstractmethod
    def join(self, first: _Found, later: _Found) -> _Found: ...

    @abstractmethod
    def meats(self, found: _Found, nobs: Vector, df: Vector) -> Meats: ...

    def add(self, state: tuple[int, _Found] | None, matrix: Matrix) -> tuple[int, _Found]:
        count, found = state or (0, None)
        codes, counts = (
            self.fits.groups.grouping.number(matrix.group_keys, False),
            row_counts(matrix)[0],
        )
        codes = np.where(counts > 0, codes, np.int32(-1))
        fits, places = self._places[codes], self.fits.coefficients.places_of(matrix.keys)
        params, _, summaries, _ = self.arrays
        residuals = _core.many.predict(
            matrix, places, fits, params, summaries, self._notes, self.threads(matrix)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            residuals /= self.arrays.field("resid_sd")[fits]
        residuals[~np.isfinite(residuals)] = 0
        weights = as_floats(matrix.weights) if matrix.weights else np.ones(matrix.rows)
        found = self.score(found, matrix, codes, np.where(codes < 0, 0, weights), residuals)
        return count + int(counts[codes >= 0].sum()), found

    def merge(self, first: tuple[int, _Found], later: tuple[int, _Found]) -> tuple[int, _Found]:
        return first[0] + later[0], self.join(first[1], later[1])

    def threads(self, matrix: Matrix) -> int:
        return self.options.threads_for(matrix.rows, len(matrix.keys))

    @cached_property
    def _places(self) -> Any:
        return np.append(inverse_of(self.fits.order), -1)

    @cached_property
    def _notes(self) -> Vector:
        """A fit's own rows keep its relations."""
        notes = self.arrays.notes.copy()
        notes[:, 2] = np.inf
        return notes


class _ByRow(_Scoring[_core.many.GroupSums]):
    """The meat is the sums of the same rows under other weights."""

    def score(
        self,
        state: _core.many.GroupSums | None,
        matrix: Matrix,
        codes: Codes,
        weights: Vector,
        residuals: Vector,
    ) -> _core.many.GroupSums:
        groups, threads = self.fits.groups, self.threads(matrix)
        squares = weights * (np.sqrt(weights) * residuals) ** 2
        if power := LEVERAGE_POWERS[self.cov_type]:
            columns = positions(matrix.keys, groups.keys)
            rests = _core.many.rests(
                groups.sums, self.fits.coefficients, matrix, columns, codes, weights, threads
            )
            squares /= np.where(rests > _PINNED, rests, np.inf) ** power
        own, first_rows = first_seen(Numbers(codes, codes < 0))
        sums = _core.many.sum_by(
            matrix._replace(weights=Numbers(squares)), own, len(first_rows), False, threads
        )
        state = state or groups.sums.blank()
        state.absorb(sums, codes[first_rows].tolist(), positions(groups.keys, matrix.keys), threads)
        return state

    def join(
        self, first: _core.many.GroupSums, later: _core.many.GroupSums
    ) -> _core.many.GroupSums:
        first.absorb(later, range(len(self.fits.order)), range(len(self.fits.groups.keys)), 1)
        return first

    def meats(self, found: _core.many.GroupSums, nobs: Vector, df: Vector) -> Meats:
        scales = nobs / df if self.cov_type == "HC1" else np.ones(len(df))
        return Meats(self.cov_type, found, _factors(scales))


@dataclass
class _Scores:
    """Of each pair of a group and a cluster. There may be spare rows."""

    grouping: Grouping
    scores: Vector

    def make_room(self) -> None:
        if (lacking := len(self.grouping) - len(self.scores)) > 0:
            self.scores = np.pad(self.scores, [(0, max(lacking, len(self.scores) // 2)), (0, 0)])


class _ByCluster(_Scoring[_Scores]):
    def score(
        self,
        state: _Scores | None,
        matrix: Matrix,
        codes: Codes,
        weights: Vector,
        residuals: Vector,
    ) -> _Scores:
        groups, [labels] = self.fits.groups, matrix.clusters
        if (unlabelled := missing_rows(labels) & (codes >= 0)).any():
            raise _core.BadValue("unlabelled", 0, int(unlabelled.argmax()))
        state = state or _Scores(Grouping(["by", "cluster"]), np.zeros((0, 2 * len(groups.keys))))
        pairs = state.grouping.number([Numbers(codes, codes < 0), labels])
        state.make_room()
        multipliers = weights * residuals * (as_floats(matrix.counts) if matrix.counts else 1)
        columns = positions(matrix.keys, groups.keys)
        _core.many.add_scores(groups.sums, matrix, columns, codes, pairs, multipliers, state.scores)
        return state

    def join(self, first: _Scores, later: _Scores) -> _Scores:
        if len(later.grouping):
            pairs = first.grouping.merge(later.grouping.labelled())
            first.make_room()
            first.scores[pairs] += later.scores[: len(pairs)]
        return first

    def meats(self, found: _Scores, nobs: Vector, df: Vector) -> Meats:
        found.grouping.check()
        owners = cast(Numbers, found.grouping.labelled().columns[0]).values.astype(np.int32)
        scores = found.scores[: len(owners)]
        products = _core.many.multiply_scores(self.fits.groups.sums, owners, scores)
        clusters = np.bincount(owners, minlength=len(df)).astype(np.int64)
        scales = clusters / np.maximum(clusters - 1, 1) * (nobs - 1) / df
        return Meats(self.cov_type, products, _factors(scales), clusters)


def _factors(scales: Vector) -> Vector:
    """Without decay, there are no masses."""
    return np.column_stack([np.zeros((len(scales), 2)), scales])


PASSES: dict[str, type[_Scoring[Any]]] = {
    **dict.fromkeys(("HC0", "HC1", "HC2", "HC3"), _ByRow),
    "cluster": _ByCluster,
}
"""`ols_by` refuses any other kind of covariance."""
