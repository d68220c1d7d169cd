"""The bytes around stored state: a signature, a version, three sections and a checksum."""

from __future__ import annotations

import hashlib
import struct
from typing import NamedTuple

from fastreg._errors import DataError

SIGNATURE = b"\x89FASTREG"
VERSION = 3

_HEAD = struct.Struct("<8s4Q")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Sections(NamedTuple):
    """As docs/stored-format.md describes them."""

    description: bytes
    sums: bytes
    estimates: bytes
    version: int = VERSION


def pack(sections: Sections) -> bytes:
    parts = sections[:3]
    body = b"".join([_HEAD.pack(SIGNATURE, sections.version, *map(len, parts)), *parts])
    return body + hashlib.sha256(body).digest()


def unpack(data: bytes, name: str) -> Sections:
    if not data.startswith(SIGNATURE):
        raise DataError(f"{name} is not a fit or an accumulator that fastreg saved.")
    if len(data) < _HEAD.size:
        raise damaged(name, "It is cut short.")
    _, version, *sizes = _HEAD.unpack_from(data)
    if not 1 <= version <= VERSION:
        raise DataError(
            f"{name} has format version {version}, but this fastreg reads up to {VERSION}. "
            "Either a newer fastreg wrote it, and you need that, or it is damaged."
        )
    end = _HEAD.size + sum(sizes)
    if len(data) != end + _CHECKSUM_BYTES:
        raise damaged(name, f"It has {len(data):,} bytes, not {end + _CHECKSUM_BYTES:,}.")
    if hashlib.sha256(memoryview(data)[:end]).digest() != data[end:]:
        raise damaged(name, "Its checksum does not match.")
    layout = "".join(f"{size}s" for size in sizes)
    description, sums, estimates = struct.unpack_from(layout, data, _HEAD.size)
    return Sections(description, sums, estimates, version)


def damaged(name: str, cause: str) -> DataError:
    return DataError(f"{name} is damaged. {cause} Restore a copy, or read the rows again.")
