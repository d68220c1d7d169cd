"""Refuses separate vectors whose rows may not correspond."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fastreg._errors import DataError
from fastreg._sources.distributed import engine_of

_SHUFFLES = ("diskshuffle-", "taskshuffle-", "p2pshuffle-", "hashjoinp2p-")


def check_in_step(named: Mapping[str, object]) -> None:
    """Refuse values, to be paired by position, whose indexes differ. A dict means its columns."""
    values = list(_vectors(named))
    if "dask" in sys.modules and len(values) > 1:
        if engine_of(values[0][1]) and type(values[0][1]).__name__ == "DataFrame":
            values = values[1:]  # the engine has its own rules for what goes with its frame
        else:
            values = [(name, _with_known_order(name, each)) for name, each in values]
    if (pandas := sys.modules.get("pandas")) is None:
        return
    first_of_length: dict[int, tuple[str, Any]] = {}  # lengths that differ are refused elsewhere
    for name, each in values:
        if (index := _index(each, pandas)) is not None:
            first, expected = first_of_length.setdefault(len(index), (name, index))
            if not index.equals(expected):
                raise DataError(
                    f"The pandas indexes of {first} and {name} differ, so their rows may not "
                    "correspond. Align them (.loc or .reindex), or pass .to_numpy() to pair rows "
                    "by position."
                )


def shuffles_in(graph: Any) -> set[str]:
    """The shuffles in a Dask graph. Each may order its rows differently every time it runs."""
    names = {key[0] for key in graph if isinstance(key, tuple)}
    return {name for name in names if isinstance(name, str) and name.startswith(_SHUFFLES)}


def _vectors(named: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, each in named.items():
        if not isinstance(each, np.ndarray) and isinstance(each, Mapping):  # the first is quick
            yield from each.items()
        elif each is not None and not isinstance(each, str):
            yield name, each


def _index(values: Any, pandas: Any) -> Any:
    if isinstance(values, (pandas.Series, pandas.DataFrame)):
        return values.index
    is_list = isinstance(values, list | tuple) and values
    if is_list and all(isinstance(each, pandas.DataFrame) for each in values):
        index = values[0].index.append([each.index for each in values[1:]])
        return index if index.is_unique else None  # parts that each count from 0 say nothing
    return None


def _with_known_order(name: str, values: Any) -> Any:
    """A Dask frame or series as its computed index. Dask rows in no sure order are refused."""
    if engine_of(values) != "Dask":
        return values
    if not hasattr(type(values), "index"):
        if not shuffles_in(values.dask):
            return values
    elif values.known_divisions and not shuffles_in(values.optimize(fuse=False).__dask_graph__()):
        index = values.index.compute()
        if index.is_unique:
            return index.to_series()
    raise DataError(
        f"{name} is on Dask, where its rows need not come in the order of the others. "
        "Put all the columns in one Dask frame and use a formula, or compute that frame."
    )
