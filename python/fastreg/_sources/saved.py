"""Arrow columns as they were in the pandas frame that was saved, by the notes that it left."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastreg._optional import require


class SavedFrame(NamedTuple):
    index_names: frozenset[str]
    labels: frozenset[str]
    """The columns of text or categories."""
    special: dict[str, str]
    """The pandas type of each column that Arrow's type does not fully describe."""

    @staticmethod
    def of(schema: Any) -> SavedFrame:
        return _parsed((schema.metadata or {}).get(b"pandas", b"{}"))

    def header(self, names: Sequence[str], mentioned: Sequence[str]) -> list[str]:
        """As in the frame, the index is no column, unless it is asked for by name."""
        return [
            "" if name in self.index_names and name not in mentioned else name for name in names
        ]

    def restored(self, name: str, column: Any) -> Any:
        """A chunked array, with its periods as such and its categories in their order."""
        import pyarrow as pa

        if (kind := self.special.get(name)) is None:
            return column
        if kind != "categorical":
            ordinals = column.cast(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy()
            pandas = require("pandas", purpose="Reading pandas' periods")
            return pa.array(pandas.arrays.PeriodArray(ordinals, dtype=kind))
        if not pa.types.is_dictionary(column.type):  # Parquet keeps only the values of numbers
            return column.dictionary_encode()
        return column.cast(pa.dictionary(column.type.index_type, column.type.value_type, True))


@lru_cache(maxsize=8)
def _parsed(notes: bytes) -> SavedFrame:
    frame = json.loads(notes)
    columns = {each.get("field_name", each["name"]): each for each in frame.get("columns", ())}
    kinds = {
        name: each["numpy_type"] if each["numpy_type"].startswith("period") else each["pandas_type"]
        for name, each in columns.items()
    }
    return SavedFrame(
        frozenset(name for name in frame.get("index_columns", ()) if isinstance(name, str)),
        frozenset(
            name
            for name, kind in kinds.items()
            if kind in ("unicode", "categorical")
            or columns[name]["numpy_type"] in ("str", "string")
        ),
        {name: kind for name, kind in kinds.items() if kind.startswith(("period", "categorical"))},
    )
