"""Files as one table."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from copy import copy
from typing import Any

import pyarrow as pa

from fastreg._errors import DataError
from fastreg._sources.batch import Batch, ReadAgain, Request, Source
from fastreg._sources.columns import find_columns
from fastreg._sources.files.cells import Cells, Style
from fastreg._sources.files.chunk import Chunk, File, gathered
from fastreg._sources.files.delimited import DelimitedFile
from fastreg._sources.files.evidence import Evidence
from fastreg._sources.files.layout import respelled
from fastreg._sources.files.meaning import Meaning, meaning_of
from fastreg._sources.files.paths import Entry, expand
from fastreg._sources.files.totals import TotalsCheck
from fastreg._sources.files.typed import ArrowFile, JsonLinesFile, ParquetFile
from fastreg._sources.files.values import column_of
from fastreg._sources.files.workbook import Workbook
from fastreg._sources.flow import read_ahead, with_progress
from fastreg._sources.frames import requested_column
from fastreg._sources.origin import Origin
from fastreg._sources.scan import Scan

_READERS: dict[bytes, Callable[[Entry, Sequence[str]], File]] = {
    rb"PAR1": ParquetFile,
    rb"ARROW1|\xff\xff\xff\xff": ArrowFile,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": Workbook,
    rb'(\xef\xbb\xbf)?\s*([#/`].*\n)*\{\s*["}]': JsonLinesFile,
}
_OTHER_FORMATS = {
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00": ("a Stata file", "pandas.read_stata(path)"),
    rb"\$FL[23]": ("an SPSS file", "pandas.read_spss(path)"),
    rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*": ("a SAS file", "pandas.read_sas(path)"),
    rb"ORC([^ -~\t]|.{0,20}[\x00-\x08])": ("an ORC file", "pyarrow.orc.read_table(path)"),
    rb"SQLite format 3": ("an SQLite database", "sqlite3.connect(path).execute(query)"),
    rb"\s*\[\s*\{": ("a JSON array", "pandas.read_json(path)"),
}


class FileSource(Source):
    def __init__(self, paths: Sequence[str], options: Scan) -> None:
        self._options = options
        self._entries = [Entry(path, options) for given in paths for path in expand(given)]
        self.paths = [entry.path for entry in self._entries if entry.path != "-"]
        self._mentioned: tuple[str, ...] = ()
        self._first: File | None = None
        self._fractions: set[str] = set()
        self._evidence: dict[tuple[str, bool], Evidence] = {}

    def names(self, mentioned: Sequence[str] = ()) -> list[str]:
        """Less any without a name, such as a saved index, and folders that all the files share."""
        header = respelled(self._first_file(mentioned).header, self._mentioned)
        partitions = [
            key
            for key, value in self._entries[0].partition.items()
            if key in self._mentioned
            or any(e.partition.get(key, value) != value for e in self._entries)
        ]
        return _joined_names(header, partitions)

    def batches(self, request: Request, progress: bool | None = None) -> Iterator[Batch]:
        batches = read_ahead(self._checked(request))
        return with_progress(batches, progress, lambda: self._expected_rows(request))

    def verbatim(self, names: Sequence[str]) -> Iterator[Any]:
        """Arrow tables of the rows that a prediction has, as written: 007 and NA stay text."""
        reader = copy(self)  # it reads beside the prediction, and shares the copy of any pipe
        reader._first, reader._fractions = None, set()
        for chunk in reader._chunks(Request(tuple(names), keep_gaps=True)):
            yield pa.table({name: _as_written(chunk.columns[name]) for name in names})
        yield pa.table({name: pa.nulls(0) for name in names})  # in case there are no rows

    def _checked(self, request: Request) -> Generator[Batch]:
        """The batches, and then a refusal if some rows are the totals of others."""
        is_checked = self._options.check_totals and not request.is_new_data
        is_typed = isinstance(self._first_file(request.columns), ArrowFile)
        check = TotalsCheck(thorough=False, sums_middle=not is_typed)  # it adds 20% to Parquet
        for batch, chunk in self._read(request):
            if is_checked:
                check.add(batch, chunk)
            yield batch
        if not check.finish():
            check = TotalsCheck(thorough=True)
            for batch, chunk in self._read(request):
                check.add(batch, chunk)
            check.finish()

    def _read(self, request: Request) -> Iterator[tuple[Batch, Chunk]]:
        """Each chunk means what the evidence so far says. In doubt, all the rest is seen first."""
        columns, self._fractions = self._columns(request), set()
        unsure: dict[str, Meaning] = {}
        for chunk in self._chunks(request):
            _learn(chunk, columns)
            try:
                meanings = _meanings(chunk, columns, request)
                is_settled = request.restartable or all(each.is_sure for each in meanings.values())
            except DataError:
                is_settled = False
            if not is_settled or _differ(unsure, meanings):
                columns = self._surveyed(request)
                meanings = _meanings(chunk, columns, request)
                if _differ(unsure, meanings):
                    raise ReadAgain
            unsure |= {name: each for name, each in meanings.items() if not each.is_sure}
            for name in () if self._options.na else meanings:
                if meanings[name] == Meaning("numbers") and "." in columns[name].counts:
                    self._fractions.add(name)
            known = request.levels or {}
            found = {
                name: column_of(chunk, columns[name], meanings[name], known.get(name, ()))
                if name in meanings
                else requested_column(cells, name, request, chunk.places)
                for name, cells in chunk.columns.items()
            }
            typed = {name: each for name, each in chunk.columns.items() if name not in meanings}
            yield Batch(found, chunk.places.rows, Origin(None, typed, place=chunk.places)), chunk
        self._keep(columns)

    def _columns(self, request: Request) -> dict[str, Evidence]:
        """The complete evidence from an earlier pass, or else none yet."""
        factors = request.categorical - request.numeric
        fresh = (Evidence(name, self._options, name in factors) for name in request.columns)
        return {each.name: self._evidence.get((each.name, each.is_factor), each) for each in fresh}

    def _surveyed(self, request: Request) -> dict[str, Evidence]:
        columns = self._columns(request)
        if not all(column.is_complete for column in columns.values()):
            self._fractions = set()  # this evidence starts from nothing
            for chunk in self._chunks(request):
                _learn(chunk, columns)
            self._keep(columns)
        return columns

    def _keep(self, columns: dict[str, Evidence]) -> None:
        for name, column in columns.items():
            column.is_complete, self._evidence[name, column.is_factor] = True, column

    def _chunks(self, request: Request) -> Iterator[Chunk]:
        return gathered(c for entry in self._entries for c in self._chunks_of(entry, request))

    def _chunks_of(self, entry: Entry, request: Request) -> Iterator[Chunk]:
        is_first = entry is self._entries[0]
        file = self._first_file(request.columns) if is_first else _open(entry, self._mentioned)
        header = respelled(file.header, self._mentioned)
        names = _joined_names(header, entry.partition)
        options, path_style = self._options, Style(".", "text")
        find_columns((*request.columns, *options.text, *options.ignore_case), names, entry.label)
        index = {name: at for at, name in enumerate(header)}
        positions = {name: index[name] for name in request.columns if name in index}
        starts: tuple[int, ...] = (0,)
        file.fractions = self._fractions
        for chunk in file.read(positions, request.keep_gaps):
            for name in () if len(positions) == len(request.columns) else entry.partition:
                text = pa.repeat(pa.scalar(entry.partition[name], pa.string()), chunk.places.rows)
                style = path_style._replace(is_text=name in file.label_columns)
                chunk.columns.setdefault(name, Cells(text, style, options))
            if chunk.places.rows:
                columns = {name: chunk.columns[name] for name in request.columns}
                yield chunk._replace(columns=columns, file_starts=starts)
                starts = ()

    def _first_file(self, mentioned: Sequence[str]) -> File:
        self._mentioned = tuple(dict.fromkeys([*mentioned, *self._mentioned]))
        wanted = set(mentioned).difference(self._entries[0].partition)
        if self._first is None or wanted.difference(respelled(self._first.header, self._mentioned)):
            self._first = _open(self._entries[0], self._mentioned)
        return self._first

    def _expected_rows(self, request: Request) -> int | None:
        rows = self._first_file(request.columns).expected_rows
        sizes = list(map(os.path.getsize, self.paths))
        return rows * sum(sizes) // sizes[0] if rows and sizes else None


def _as_written(column: Any) -> Any:
    if isinstance(column, Cells):
        return column.text
    is_coded = pa.types.is_dictionary(column.type)  # each file may have its own codes
    return column.cast(column.type.value_type) if is_coded else column


def _learn(chunk: Chunk, columns: dict[str, Evidence]) -> None:
    for name, cells in chunk.columns.items():
        if isinstance(cells, Cells) and not columns[name].is_complete:
            columns[name].add(chunk)


def _meanings(chunk: Chunk, columns: dict[str, Evidence], request: Request) -> dict[str, Meaning]:
    texts = (name for name, cells in chunk.columns.items() if isinstance(cells, Cells))
    return {name: meaning_of(columns[name], request, columns.values()) for name in texts}


def _joined_names(header: list[str], partitions: Iterable[str]) -> list[str]:
    return [*filter(None, header), *(key for key in partitions if key not in header)]


def _differ(earlier: dict[str, Meaning], now: dict[str, Meaning]) -> bool:
    return any(now.get(name, meaning)[:-1] != meaning[:-1] for name, meaning in earlier.items())


def _open(entry: Entry, mentioned: Sequence[str]) -> File:
    in_file = [name for name in mentioned if name not in entry.partition]
    for signature, reader in _READERS.items():
        if re.match(signature, entry.start):
            return reader(entry, in_file)
    for signature, (name, call) in _OTHER_FORMATS.items():
        if re.match(signature, entry.start, re.DOTALL):
            raise DataError(f"{entry.label} is {name}. Read it with {call}, and pass the result.")
    return DelimitedFile(entry, in_file)
