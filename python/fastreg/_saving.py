"""Accumulators and fits as files."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import Any

from fastreg._accumulator import Accumulator
from fastreg._atomic import replacing
from fastreg._container import SIGNATURE
from fastreg._stats.fit import Fit
from fastreg._storage import dumps, loads


def save(state: Accumulator | Fit, path: str | PathLike[str]) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(dumps(state))


def load(path: str | PathLike[str]) -> Any:
    """Read the `Accumulator` or `Fit` that `save` wrote. Nothing in the file is ever executed.

    A file that is cut short, altered or of a newer format raises `DataError`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).save(f"{folder}/model.fastreg")
    ...     fr.load(f"{folder}/model.fastreg").coef
    {'Intercept': 2.2, 'x1': 0.6}
    """
    with Path(path).expanduser().open("rb") as file:
        data = file.read(len(SIGNATURE))
        if data == SIGNATURE:  # any other file may be huge
            data += file.read()
    return loads(data, str(path))
