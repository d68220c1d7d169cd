"""Opening what was stored. Pickles name `loads` here, so that name is part of the format."""

from __future__ import annotations

import os
from typing import Any

from fastreg._api.accumulator import Accumulator
from fastreg._api.fit import Fit
from fastreg._api.penalized import Penalized
from fastreg._api.stored import loads
from fastreg._stored.files import read_state

__all__ = ["load", "loads"]


def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Accumulator` or `Fit` that `save` wrote. Nothing in the file is ever executed.

    A file that is cut short, altered or of a newer format raises `DataError`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).save(f"{folder}/model.fastreg")
    ...     fr.load(f"{folder}/model.fastreg").coef
    {'Intercept': 2.2, 'x1': 0.6}
    """
    data = read_state(path)
    state: Accumulator | Fit | Penalized = loads(data, str(path))
    if isinstance(state, Accumulator):
        state._history.note(path, data)
    return state
