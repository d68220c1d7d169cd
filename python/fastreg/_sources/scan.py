"""Files together with the options for reading them."""

from __future__ import annotations

import io
import json
import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from numbers import Integral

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
    date_format: str | None = None
    rows: int | None = None
    names: tuple[str, ...] = ()
    ignore_case: tuple[str, ...] = ()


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
    date_format: str | None = None,
    rows: int | None = None,
    names: Iterable[str] | None = None,
    ignore_case: str | Iterable[str] | None = None,
) -> Scan:
    """Describe files that need options. Nothing is read until the result is used as data.

    `path` is a file, glob or folder, a list of them, or "-" for standard input. `sep` is the
    character between cells, `decimal` is "." or ",", and `skip` counts the lines above the header;
    each is found from the file by default. `rows` is how many rows of data the table has, and
    `names` are the columns of a file with no header. `encoding` defaults to UTF-8. `na` gives
    spellings of a missing value, and `date_format` that of dates, as for `strptime`. `text` names
    columns whose cells are labels just as written, such as the versions 1.1 and 1.10, and
    `ignore_case` those whose labels are one level in any case. `sheet` is a worksheet's name, or
    its position from 0. `check_totals=False` accepts rows that look like the totals of others.

    >>> data = fr.scan("examples/penguins.csv", na=["NA", "-999"])
    >>> fr.ols("body_mass_g ~ flipper_length_mm", data).nobs
    342
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise DataError("The list of files is empty.")
    sep = "\t" if sep in ("\\t", "tab") else sep
    if sep is not None and (len(sep) != 1 or sep in '"\r\n\0'):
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
    if rows is not None and (not isinstance(rows, Integral) or rows < 1):
        raise DataError(f"rows must be the number of rows of data, not {rows!r}.")
    if date_format is not None and not _is_date_format(date_format):
        raise DataError(
            f'date_format must be one for strptime, such as "%d/%m/%Y", not {date_format!r}.'
        )
    if isinstance(names, str):
        names = names.split(",")
    return Scan(
        tuple(os.fspath(each) for each in paths),
        *(sep, decimal, skip, encoding, spellings, _columns(text), sheet, check_totals),
        *(date_format, rows and int(rows), _columns(names), _columns(ignore_case)),
    )


def _columns(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return () if given is None else (given,) if isinstance(given, str) else tuple(map(str, given))


def _is_date_format(form: str) -> bool:
    try:
        datetime.strptime(datetime(2024, 1, 31, tzinfo=timezone.utc).strftime(form), form)
    except (ValueError, TypeError, re.error):
        return False
    return "%" in form


def option(name: str, *values: str) -> str:
    """An option as both Python and the command line spell it, for messages. No value: a count."""
    flag = f"--{name.replace('_', '-')}"
    if not values:
        return f"fr.scan(..., {name}=N) / {flag} N"
    literal = json.dumps(values if values[1:] else values[0], ensure_ascii=False)
    # Without the =, a value that starts with a dash would be taken for another option.
    words = (f"{flag}{'=' if value[:1] == '-' else ' '}{_for_shell(value)}" for value in values)
    return f"fr.scan(..., {name}={literal}) / {' '.join(words)}"


def _for_shell(value: str) -> str:
    if re.search(r'[$`"\\!]', value):
        return shlex.quote(value)
    return value if value.isalnum() else f'"{value}"'
