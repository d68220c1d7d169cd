"""The one rule for when two values are the same label: a level, a group's key or a cluster."""

from __future__ import annotations

import datetime
import numbers
import re
from contextlib import suppress
from typing import Any

import numpy as np

from fastreg._sources.batch import Level


def as_level(value: Any) -> Level:
    """A value as a factor's level, spelled alike whichever type holds it."""
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        value = value.item()
    if isinstance(value, str | int):
        return value
    if isinstance(value, numbers.Number) and not isinstance(value, complex):
        exact: Any = value
        number = float(exact)
        if not number.is_integer() or (isinstance(exact, float) and abs(number) >= 2**63):
            return number
        return int(exact) if exact == int(exact) else int(number)
    if isinstance(value, datetime.date | np.datetime64):
        return str(np.datetime_as_string(np.datetime64(as_utc(value)), unit="auto"))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def as_utc(moment: Any) -> Any:
    if getattr(moment, "tzinfo", None) is None:
        return moment
    return moment.astimezone(datetime.timezone.utc).replace(tzinfo=None)


def spelled_level(text: str) -> Level:
    """The number, boolean or time that a label spells, else the label. 007 is a code: text."""
    if is_padded(text):
        return text
    if re.fullmatch(r"[+-]?[0-9]{1,30}", text):
        return int(text)
    if re.fullmatch(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text):
        return as_level(float(text))
    if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", text):
        with suppress(ValueError, OverflowError):
            return as_level(datetime.datetime.fromisoformat(text.replace("Z", "+00:00")))
    return {"true": True, "false": False}.get(text.lower(), text)


def is_padded(level: Level) -> bool:
    """Whether this is digits with a leading zero, which a number would lose."""
    return isinstance(level, str) and bool(re.fullmatch("0[0-9]{1,29}", level))


def level_text(level: Level) -> str:
    """A level as it appears in names: 4.0 is 4, since a missing value can make integers floats."""
    return repr(level).removesuffix(".0") if isinstance(level, float) else str(level)
