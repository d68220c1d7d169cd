"""Stored state in files, and the rules for which file a save may replace."""

from __future__ import annotations

import hashlib
import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from fastreg._atomic import process_lock, replacing
from fastreg._errors import DataError
from fastreg._stored.container import SIGNATURE, VERSION, unpack

_MOST_PARTS = 256


class _Part:
    """Stands for the batches that one accumulator got by its own updates, not by merges."""

    def __init__(self) -> None:
        self.saved: dict[str, tuple[bytes, dict[_Part, int]]] = {}
        """By path: the digest and the `batches` of the last total that was saved with them."""


@dataclass
class History:
    """What an accumulator knows of files, so that a save can tell if it would lose rows."""

    started: int = field(default_factory=time.time_ns)
    versions: set[tuple[str, bytes]] = field(default_factory=set)
    """The path and digest of each file whose rows it includes. Copies share the set until their
    sums differ, so that saving a snapshot counts for the original too."""
    writes: Sequence[tuple[int, int]] = ()
    """Inode and time of its last two saves, in case an interrupt kept one out of `versions`."""
    own: _Part = field(default_factory=_Part, init=False)
    batches: dict[_Part, int] = field(default_factory=dict)
    """How many batches of each part it includes. It may replace a file that has only these."""

    def count_batch(self) -> None:
        kept = self.batches if len(self.batches) < _MOST_PARTS else {}
        self.batches = kept | {self.own: self.batches.get(self.own, 0) + 1}

    def merge(self, other: History, before: dict[_Part, int]) -> None:
        """`before` is `batches` before the merge. A merge that repeats rows counts as one batch."""
        self.versions |= other.versions
        self.started = min(self.started, other.started)
        if before.keys().isdisjoint(other.batches) and len(before) < _MOST_PARTS:
            self.batches = before | other.batches

    def includes(self, path: str, digest: bytes) -> bool:
        """Whether that file is a total, saved by this process, of batches that are all here."""
        saves = (part.saved[path] for part in self.batches if path in part.saved)
        return any(
            saved == digest and all(self.batches.get(part, 0) >= n for part, n in batches.items())
            for saved, batches in saves
        )

    def note(self, path: str | os.PathLike[str], data: bytes) -> None:
        version = name, digest = _path_and_digest(path, data)
        for part in self.batches:
            part.saved[name] = digest, self.batches
        self.versions -= {each for each in self.versions.copy() if each[0] == name}
        self.versions.add(version)


def write_state(data: bytes, path: str | os.PathLike[str], history: History | None) -> None:
    """A fit has no `history`."""
    with replacing(path, lambda file: _check_replaceable(file, history, str(path))) as temporary:
        temporary.write_bytes(data)
        if temporary.is_file():  # the file system's own clock is coarser, or another machine's
            with suppress(OSError):
                os.utime(temporary, ns=(time.time_ns(),) * 2)
            if history:
                history.writes = [*history.writes[-1:], _identity(temporary.stat())]
    if history:
        history.note(path, data)


def read_state(path: str | os.PathLike[str]) -> bytes:
    with Path(path).expanduser().open("rb") as file:
        data = _read(file)
        with process_lock():  # closing a file drops a lock that another thread has on it
            file.close()
    return data


def _read(file: BinaryIO) -> bytes:
    data = file.read(len(SIGNATURE))
    return data + file.read() if data == SIGNATURE else data  # any other file may be huge


def _path_and_digest(path: str | os.PathLike[str], data: bytes) -> tuple[str, bytes]:
    return os.path.realpath(os.path.expanduser(path)), hashlib.sha256(data).digest()


def _check_replaceable(file: BinaryIO, history: History | None, name: str) -> None:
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
    if history is None:
        raise DataError(
            f"{name} holds an accumulator, which could take no more rows if a fit replaced it. "
            + remedy
        )
    _check_no_rows_lost(history, name, data, os.fstat(file.fileno()))


def _check_no_rows_lost(history: History, name: str, data: bytes, file: os.stat_result) -> None:
    versions, current = history.versions.copy(), _path_and_digest(name, data)
    if current in versions or _identity(file) in history.writes or history.includes(*current):
        return
    digests = [digest for path, digest in versions if _is_at(file, path)]
    if digests and current[1] not in digests:
        raise DataError(
            f"{name} has changed since this accumulator was loaded from it or saved to it, so "
            "saving would lose the rows that another job added. Nothing was written. To keep "
            "all the rows, load the file again, add only this job's new rows, and save that."
        )
    # A file from before the accumulator began is replaced on purpose, as when a script is rerun.
    if not digests and history.started < file.st_mtime_ns <= time.time_ns():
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
