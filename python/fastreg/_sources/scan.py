"""Files together with the options for reading them."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable
from dataclasses import dataclass

from fastreg._errors import DataError


@dataclass(frozen=True)
class Scan:
    """What `scan` returns: usable wherever a formula's data is."""

    paths: tuple[str, ...]
    sep: str | None
    decimal: str | None
    skip: int | None
    encoding: str | None
    na: tuple[str, ...] | None
    text: tuple[str, ...]
    sheet: str | int | None
    check_totals: bool


def scan(
    path: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    na: str | float | Iterable[str | float] | None = None,
    text: str | Iterable[str] | None = None,
    sheet: str | int | None = None,
    check_totals: bool = True,
) -> Scan:
    """Describe files that need options. Nothing is read until the result is used as data.

    `path` is a file, a glob, a list of them, or "-" for standard input. `sep` is the character
    between cells, `decimal` is "." or ",", and `skip` counts the lines above the header; each is
    found from the file by default. `encoding` defaults to UTF-8. `na` gives spellings of a
    missing value. `text` names columns whose cells are labels just as written, such as the
    versions 1.1 and 1.10. `sheet` is a worksheet's name, or its position from 0.
    `check_totals=False` accepts rows that look like the totals of others.

    >>> data = fr.scan("examples/penguins.csv", na=["NA", "-999"])
    >>> fr.ols("body_mass_g ~ flipper_length_mm", data).nobs
    342
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise DataError("The list of files is empty.")
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
        raise DataError(f'sep must be one character, such as ";" or "\\t", not {sep!r}.')
    if decimal not in (None, ".", ","):
        raise DataError(f'decimal must be "." or ",", not {decimal!r}.')
    if skip is not None and (not isinstance(skip, int) or skip < 0):
        raise DataError(f"skip must be the number of lines above the header, not {skip!r}.")
    try:
        io.TextIOWrapper(io.BytesIO(), encoding or "utf-8")
    except LookupError:
        raise DataError(f"{encoding!r} is not a text encoding; try gbk or cp1252.") from None
    if isinstance(na, str | int | float):
        na = [na]
    spellings = None if na is None else tuple(str(spelling).strip() for spelling in na)
    names = tuple(os.fspath(each) for each in paths)
    columns = (text,) if isinstance(text, str) else tuple(text or ())
    return Scan(names, sep, decimal, skip, encoding, spellings, columns, sheet, check_totals)


def option(name: str, value: str | int) -> str:
    """An option as both Python and the command line spell it, for messages."""
    literal = f'"{value}"' if isinstance(value, str) else str(value)
    return f"fr.scan(..., {name}={literal}) / --{name} {value if str(value).isalnum() else literal}"
