"""Which source reads which kind of data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastreg._errors import DataError
from fastreg._sources.batch import Source
from fastreg._sources.columns import is_frame
from fastreg._sources.frames import TableSource


def open_source(data: Any) -> Source:
    """The source for a formula's `data`. Nothing is read or consumed yet."""
    if isinstance(data, Source):
        return data
    is_structured = isinstance(data, np.ndarray) and data.dtype.names
    if isinstance(data, Mapping) or is_frame(data) or is_structured:
        return TableSource(data)
    raise DataError(f"The data must have named columns, but is a {type(data).__name__}.")
