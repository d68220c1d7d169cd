"""Paths, globs and standard input, read one file after another."""

from __future__ import annotations

import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

from fastreg._cached import cached_property
from fastreg._errors import DataError
from fastreg._sources.batch import Batch, Request, Source
from fastreg._sources.columns import find_column
from fastreg._sources.files.cells import Spelled
from fastreg._sources.files.delimited import DelimitedFile
from fastreg._sources.files.file import File, Part
from fastreg._sources.files.parquet import ParquetFile
from fastreg._sources.files.subtotals import SubtotalsCheck
from fastreg._sources.files.totals import TotalsCheck
from fastreg._sources.files.workbook import Workbook
from fastreg._sources.flow import read_ahead, with_progress
from fastreg._sources.scan import Scan


class _Entry(NamedTuple):
    path: str
    label: str
    options: Scan


class FileSource(Source):
    def __init__(self, scans: Sequence[Scan]) -> None:
        self._named = [
            (path, scan) for scan in scans for given in scan.paths for path in _expand(given)
        ]
        self.paths = [path for path, _ in self._named if path != "-"]
        self._mentioned: tuple[str, ...] = ()
        self._first: File | None = None

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        return self._first_file(mentioned).names()

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        batches = read_ahead(self._read(request))
        return with_progress(batches, progress, lambda: self._expected_rows(request))

    def _read(self, request: Request) -> Generator[Batch]:
        first = self._first_file(request.columns)
        spellings: Spelled = {}
        for position, entry in enumerate(self._entries):
            file = _open(entry, (*self._mentioned, *request.columns)) if position else first
            for name in entry.options.text:
                find_column(name, file.names(), file.label)
            read = partial(file.read, request, spellings)
            if entry.options.check_totals and not request.fitted:
                yield from _without_totals(read, len(request.columns))
            else:
                yield from (part.batch for part in read())

    def _first_file(self, mentioned: Sequence[str]) -> File:
        if self._first is None or not set(mentioned) <= set(self._first.names()):
            self._mentioned = tuple(dict.fromkeys([*mentioned, *self._mentioned]))
            self._first = _open(self._entries[0], self._mentioned)
        return self._first

    def _expected_rows(self, request: Request) -> int | None:
        rows = self._first_file(request.columns).expected_rows
        sizes = [os.path.getsize(entry.path) for entry in self._entries]
        return rows and rows * sum(sizes) // sizes[0]

    @cached_property
    def _entries(self) -> list[_Entry]:
        return [
            _Entry(self._on_disk(path), "standard input" if path == "-" else path, options)
            for path, options in self._named
        ]

    def _on_disk(self, path: str) -> str:
        """A pipe is copied to a private file, so that it reads exactly as a file does."""
        if path != "-" and os.path.isfile(path):
            return path
        with tempfile.NamedTemporaryFile(prefix="fastreg-", delete=False) as copy:
            weakref.finalize(self, os.remove, copy.name)
            with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as pipe:
                shutil.copyfileobj(pipe, copy)
        return copy.name


def _without_totals(read: Callable[[], Iterator[Part]], columns: int) -> Iterator[Batch]:
    """A file's batches, and then a refusal if some of its rows are the sums of others."""
    totals, subtotals = TotalsCheck(thorough=False), SubtotalsCheck(columns)
    for part in read():
        totals.add(*part)
        subtotals.add(*part)
        yield part.batch
    if not totals.finish():
        totals = TotalsCheck(thorough=True)
        for part in read():
            totals.add(*part)
        totals.finish()
    subtotals.finish()


def _expand(given: str) -> list[str]:
    path = os.path.expanduser(given)
    if os.path.isdir(path):
        raise DataError(
            f"{given} is a folder; name its files, as in {os.path.join(given, '*.csv')}"
        )
    if path == "-" or os.path.exists(path):
        return [path]
    # The folder may have brackets in its name, and only the file's name be a pattern.
    folder, pattern = os.path.split(path)
    folder = glob.escape(folder) if os.path.isdir(folder) else folder
    found = filter(os.path.isfile, glob.glob(os.path.join(folder, pattern), recursive=True))
    if paths := sorted(found, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name)):
        return paths
    hint = " Only local files are read; download it first." if "://" in given else ""
    raise DataError(f"No file matches {given}.{hint}")


def _open(entry: _Entry, mentioned: Sequence[str]) -> File:
    try:
        with open(entry.path, "rb") as file:
            signature = file.read(4)
    except OSError as error:
        raise DataError(f"{entry.label} cannot be read: {error.strerror}.") from error
    if signature == b"PAR1":
        return ParquetFile(*entry, mentioned)
    if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Workbook(*entry, mentioned)
    return DelimitedFile(*entry, mentioned)
