"""Accumulators and fits as files, and the rules for which file a save may replace."""

from __future__ import annotations

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from fastreg._accumulator import Accumulator
from fastreg._atomic import process_lock, replacing
from fastreg._container import SIGNATURE, VERSION, unpack
from fastreg._errors import DataError
from fastreg._stats.fit import Fit
from fastreg._storage import dumps, loads


def save(state: Accumulator | Fit, path: str | os.PathLike[str]) -> None:
    data = dumps(state)
    with replacing(path, lambda file: _check_replaceable(file, state, str(path))) as temporary:
        temporary.write_bytes(data)
        if temporary.is_file():  # the file system's own clock is coarser, or another machine's
            with suppress(OSError):
                os.utime(temporary, ns=(time.time_ns(),) * 2)
            if isinstance(state, Accumulator):
                state._writes = [*state._writes[-1:], _identity(temporary.stat())]
    if isinstance(state, Accumulator):
        version = name, _ = _version(path, data)
        state._file_versions -= {each for each in state._file_versions.copy() if each[0] == name}
        state._file_versions.add(version)


def load(path: str | os.PathLike[str]) -> Any:
    """Read the `Accumulator` or `Fit` that `save` wrote. Nothing in the file is ever executed.

    A file that is cut short, altered or of a newer format raises `DataError`.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).save(f"{folder}/model.fastreg")
    ...     fr.load(f"{folder}/model.fastreg").coef
    {'Intercept': 2.2, 'x1': 0.6}
    """
    with Path(path).expanduser().open("rb") as file:
        data = _read(file)
        with process_lock():  # closing a file drops a lock that another thread has on it
            file.close()
    state = loads(data, str(path))
    if isinstance(state, Accumulator):
        state._file_versions.add(_version(path, data))
    return state


def _read(file: BinaryIO) -> bytes:
    data = file.read(len(SIGNATURE))
    return data + file.read() if data == SIGNATURE else data  # any other file may be huge


def _version(path: str | os.PathLike[str], data: bytes) -> tuple[str, bytes]:
    return os.path.realpath(os.path.expanduser(path)), hashlib.sha256(data).digest()


def _check_replaceable(file: BinaryIO, state: Accumulator | Fit, name: str) -> None:
    if not (data := _read(file)):
        return
    remedy = "Choose another name, or delete that file first."
    if not data.startswith(SIGNATURE):
        raise DataError(
            f"{name} holds something other than a fit or an accumulator, which would be lost. "
            + remedy
        )
    if int.from_bytes(data[len(SIGNATURE) : len(SIGNATURE) + 8], "little") > VERSION:
        raise DataError(f"{name} was saved by a newer fastreg, and would be lost. {remedy}")
    try:
        kind = json.loads(unpack(data, name).description)["type"]
    except DataError:  # a damaged file has nothing left to lose
        return
    if kind != "accumulator":
        return
    if not isinstance(state, Accumulator):
        raise DataError(
            f"{name} holds an accumulator, which could take no more rows if a fit replaced it. "
            + remedy
        )
    _check_no_rows_lost(state, name, data, os.fstat(file.fileno()))


def _check_no_rows_lost(state: Accumulator, name: str, data: bytes, file: os.stat_result) -> None:
    versions, current = state._file_versions.copy(), _version(name, data)
    if current in versions or _identity(file) in state._writes:
        return
    digests = [digest for path, digest in versions if _is_at(file, path)]
    if digests and current[1] not in digests:
        raise DataError(
            f"{name} has changed since this accumulator was loaded from it or saved to it, so "
            "saving would lose the rows that another job added. Nothing was written. To keep "
            "all the rows, load the file again, add only this job's new rows, and save that."
        )
    # A file from before the accumulator began is replaced on purpose, as when a script is rerun.
    if not digests and state._started < file.st_mtime_ns <= time.time_ns():
        raise DataError(
            f"{name} was saved by another accumulator after this one began, so saving would lose "
            "its rows. Nothing was written. To keep the rows of both, save "
            "fastreg.load(path).merge(this one); to replace the file, delete it first."
        )


def _identity(file: os.stat_result) -> tuple[int, int]:
    return file.st_ino, file.st_mtime_ns


def _is_at(file: os.stat_result, path: str) -> bool:
    try:
        return os.path.samestat(file, os.stat(path))
    except OSError:
        return False
