"""Which files a path, glob or folder stands for, and how to open each."""

from __future__ import annotations

import bz2
import codecs
import glob
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

import pyarrow as pa

from fastreg._cached import cached_property
from fastreg._errors import DataError, some_of
from fastreg._sources.scan import Scan, option
from fastreg._sources.spool import Spool

_UNPACKERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&|\x17rE8)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: io.BufferedReader(pa.CompressedInputStream(file, "zstd")),
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowInvalid)
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NOT_DATA = r"(?i)\.|_[^=]*$|readme"


class Entry:
    """One file. `partition` holds the values in a path such as year=2024/part-0.parquet."""

    def __init__(self, path: str, options: Scan) -> None:
        self.path, self.options = path, options
        self.label = "standard input" if path == "-" else path
        self._spool = None if path != "-" and os.path.isfile(path) else Spool.of_pipe(path)
        self.is_packed = bool(self._spool)
        """Whether only `open` gives its bytes. Known once that has been called."""
        pairs = (folder.partition("=") for folder in os.path.dirname(path).split(os.sep))
        self.partition = {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in pairs
            if key and equals
        }

    @cached_property
    def start(self) -> bytes:
        """The first bytes, which tell the format."""
        with self.open() as file:
            return bytes(file.read(512))

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The file's bytes, unpacked. Damage that shows while they are read is a `DataError`."""
        try:
            with ExitStack() as stack:
                raw = self._spool.open() if self._spool else open(self.path, "rb")  # noqa: SIM115
                file: Any = stack.enter_context(raw)
                start = file.peek(8)
                for signature, unpack in _UNPACKERS.items():
                    if re.match(signature, start):
                        file = stack.enter_context(unpack(file))
                if start.startswith(b"PK\x03\x04"):
                    file = stack.enter_context(self._unzipped(file))
                self.is_packed |= file is not raw
                yield file
        except _DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(f"{self.label} cannot be read: {cause}.") from error

    def _unzipped(self, file: Any) -> Any:
        archive = zipfile.ZipFile(file)
        names = [name for name in archive.namelist() if not name.endswith("/")]
        if {"[Content_Types].xml", "mimetype"}.intersection(names):  # a workbook
            file.seek(0)
            return file
        if len(names := [n for n in names if not re.match(_NOT_DATA, os.path.basename(n))]) != 1:
            raise DataError(f"{self.label} holds {some_of(names) or 'no data'}. Unpack one file.")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a rare method of packing
            raise DataError(f"{self.label} cannot be read: {error}. Unpack it first.") from error


@contextmanager
def open_text(entry: Entry) -> Iterator[TextIO]:
    """With every line end as \\n."""
    has_utf16_mark = entry.start[:2] in (b"\xff\xfe", b"\xfe\xff")
    encoding = entry.options.encoding or ("utf-16" if has_utf16_mark else "utf-8")
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with entry.open() as file, io.TextIOWrapper(file, codec) as text:
            yield text
    except UnicodeError as error:
        line = 1
        with suppress(UnicodeError), entry.open() as file:
            lines = io.TextIOWrapper(file, codec, "replace")
            line = next((at for at, each in enumerate(lines, 1) if "\ufffd" in each), 1)
        raise DataError(
            f"{entry.label}, line {line} is not {encoding} text. State the encoding, as "
            f"in {option('encoding', 'gbk')} for Chinese, or cp1252 for Western European."
        ) from error


def expand(given: str) -> list[str]:
    """The files in natural order: part-2 before part-10."""
    path = os.path.expanduser(given)
    if path == "-" or (os.path.exists(path) and not os.path.isdir(path)):
        return [path]
    # The folder may have brackets in its name, and only the file's name be a pattern.
    folder, pattern = os.path.split(path)
    pattern = os.path.join(glob.escape(folder) if os.path.isdir(folder) else folder, pattern)
    found = [path] if os.path.isdir(path) else glob.glob(pattern, recursive=True)
    files = [f for f in found if _has_bytes(f) and not re.search(r"_SUCCESS$|\b_metadata$", f)]
    if files := files or [file for each in found if os.path.isdir(each) for file in _lake(each)]:
        return sorted(files, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
    hint = " Only local files are read; download it first." if "://" in given else ""
    raise DataError(f"No file matches {given}.{hint}")


def _has_bytes(path: str) -> bool:
    """Spark writes an empty file for a part with no rows."""
    return os.path.isfile(path) and os.path.getsize(path) > 0


def _lake(folder: str) -> list[str]:
    for log, name in _TABLE_LOGS.items():
        if any(Path(folder).glob(log)):
            raise DataError(
                f"{folder} is a {name} table, whose files may hold deleted rows. Open it with "
                f"{name}'s own library, and pass the Arrow dataset or stream that it gives."
            )
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not re.match(_NOT_DATA, name)]
        files += [os.path.join(parent, name) for name in names if not re.match(_NOT_DATA, name)]
    files = list(filter(_has_bytes, files))
    if len(kinds := sorted({os.path.splitext(file)[1] for file in files})) > 1:
        glob_of_one = os.path.join(folder, "**", f"*{kinds[-1]}")
        raise DataError(f"{folder} holds files of several kinds. Name one, as in {glob_of_one}.")
    return files
