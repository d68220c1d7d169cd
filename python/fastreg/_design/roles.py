"""The columns that go with each row besides those of the formula."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from fastreg._sources.batch import Column
from fastreg._sources.columns import as_column

WEIGHTS = ("weights", "freq_weights")


class Roles(NamedTuple):
    """Each is a column's name or a vector. Messages call a label by its key in its mapping."""

    weights: Any = None
    freq_weights: Any = None
    clusters: Mapping[str, Any] = MappingProxyType({})
    group_keys: Mapping[str, Any] = MappingProxyType({})
    complete_in: tuple[str, ...] = ()
    """Columns outside the model whose missing values drop a row too, where the data has them."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Roles, (*self[:2], dict(self.clusters), dict(self.group_keys), self.complete_in)

    @classmethod
    def of(cls, weights: Any, freq_weights: Any) -> Roles:
        return NO_ROLES if weights is None and freq_weights is None else cls(weights, freq_weights)

    def given(self) -> dict[str, Any]:
        weights = {role: each for role in WEIGHTS if (each := getattr(self, role)) is not None}
        return {**weights, **self.clusters, **self.group_keys}

    def named(self) -> dict[str, str]:
        return {role: each for role, each in self.given().items() if isinstance(each, str)}

    def columns(self) -> list[str]:
        return list(self.named().values())

    def vectors(self) -> dict[str, Any]:
        return {role: each for role, each in self.given().items() if not isinstance(each, str)}

    def as_columns(self) -> dict[str, Column]:
        """The vectors, as the core reads them."""
        return {
            role: as_column(each, role, categorical=role not in WEIGHTS)
            for role, each in self.vectors().items()
        }

    def with_vectors(self, vectors: Mapping[str, Any]) -> Roles:
        given = {**self.given(), **vectors}
        labels = ({role: given[role] for role in each} for each in (self.clusters, self.group_keys))
        return Roles(
            given.get("weights"),
            given.get("freq_weights"),
            next(labels),
            next(labels),
            self.complete_in,
        )


NO_ROLES = Roles()
