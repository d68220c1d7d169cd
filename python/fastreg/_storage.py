"""Opening what was stored. Pickles name `loads` here, so that name is part of the format."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterable, Sequence
from typing import Any

from fastreg._api.accumulator import Accumulator
from fastreg._api.fit import Fit
from fastreg._api.penalized import Penalized
from fastreg._api.stored import loads
from fastreg._errors import DataError
from fastreg._stored.files import read_state

__all__ = ["load", "loads"]


_Path = str | os.PathLike[str]


def load(path: _Path | Iterable[_Path]) -> Any:
    """Read the model, fits or accumulator that `save` wrote. Nothing in the file is executed.

    A glob or a list of files gives the merge of their accumulators.

    A file that is cut short, altered or of a newer format raises `DataError`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).save(f"{folder}/model.fastreg")
    ...     fr.load(f"{folder}/model.fastreg").coef
    {'Intercept': 2.2, 'x1': 0.6}
    """
    if isinstance(path, Iterable) and not isinstance(path, str | bytes | os.PathLike):
        return _merged([each for own in path for each in _matches(own) or [os.fsdecode(own)]])
    return _merged(found) if (found := _matches(path)) else _load_one(path)


def _matches(path: _Path) -> list[str]:
    """Nothing for the name of a file, or for one with no wildcard."""
    pattern = os.path.expanduser(os.fsdecode(path))
    if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
        return []
    if not (found := sorted(glob.glob(pattern, recursive=True))):
        raise FileNotFoundError(errno.ENOENT, "No file matches", pattern)
    return found


def _merged(paths: Sequence[_Path]) -> Accumulator:
    total, seen = None, set()
    for path in paths:
        if (real := os.path.realpath(os.path.expanduser(path))) in seen:
            raise DataError(f"{path} is named twice, so its rows would count twice.")
        seen.add(real)
        if not isinstance(part := _load_one(path), Accumulator):
            raise DataError(f"{path} holds no accumulator, and only those can be merged.")
        try:
            total = part if total is None else total.merge(part)
        except DataError as error:
            raise DataError(f"{path} does not merge with the files before it. {error}") from None
    if total is None:
        raise DataError("The list of files to load is empty.")
    return total


def _load_one(path: _Path) -> Any:
    data = read_state(path)
    state: Accumulator | Fit | Penalized = loads(data, str(path))
    if isinstance(state, Accumulator):
        state._history.note(path, data)
    return state
