"""Dates and elapsed times in text. The patterns are for Arrow's RE2, and ignore case."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAME = (
    r"(?P<b>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|"
    r"sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_SECONDS = r"(?P<S>[0-5]\d)(?:[.,](?P<f>\d+))?"
_CLOCK = rf"(?P<H>\d\d?)(?::(?P<M>[0-5]\d)(?::{_SECONDS})?)? ?(?:(?P<p>[ap])\.?m\.?)?"
_TIME = rf"(?:(?:[T:]|,? +){_CLOCK} ?(?P<z>Z|UTC|GMT|(?P<zH>[+-]\d\d):?(?P<zM>\d\d)?)?)?"
_WEEKDAY, _MARK = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", r"(?:[-/]|\. ?)"
_D, _M, _Y = r"(?P<d>\d\d?)", r"(?P<m>\d\d?)", r"(?P<Y>\d{4})"
_SHORT_Y = r"(?P<Y>\d{4}|[0-37-9]\d)"  # 40 to 69 could well be in either century
_LATE, _EARLY = r"(?:1[3-9]|[23]\d)", "(?:0?[1-9]|1[0-2])"
_DATES = [
    rf"{_Y}(?:{_MARK}|[年년] ?){_M}(?:{_MARK}|[月월] ?){_D}[日일.]?{_TIME}",
    rf"{_WEEKDAY}{_D}(?:st|nd|rd|th|\.)?[- /]?{_NAME}[- /,]*{_SHORT_Y}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[- ]{_D}(?:st|nd|rd|th)?[- ,]+{_SHORT_Y}{_TIME}",
    rf"{_Y}[- ]{_NAME}[- ]{_D}{_TIME}",
    rf"{_WEEKDAY}{_NAME} +{_D}{_TIME} {_Y}",
]
_ELAPSED = [
    rf"(?:(?P<D>-?\d{{1,6}}) days?,? \+?|(?P<minus>-))?(?P<H>\d{{1,7}}):(?P<M>[0-5]\d):{_SECONDS}",
    r"(?P<D>-?\d{1,6}) days?",
    r"(?P<minus>-)?(?P<M>\d{1,7}):(?P<S>[0-5]\d)[.,](?P<f>\d+)",
    r"(?P<H>\d\d?):(?P<M>[0-5]\d)(?::(?P<S>[0-5]\d))? ?(?P<p>[ap])\.?m\.?",
]
_ORDERS = {
    "%d": rf"{_D}{_MARK}{_M}{_MARK}{_SHORT_Y}{_TIME}",
    "%m": rf"{_M}{_MARK}{_D}{_MARK}{_SHORT_Y}{_TIME}",
    "%H": r"(?P<minus>-)?(?P<H>\d{1,7}):(?P<M>[0-5]\d)",
    "%M": r"(?P<minus>-)?(?P<M>\d{1,7}):(?P<S>[0-5]\d)",
}
_SAME = "|".join(f"0?{n}{_MARK}0?{n}" for n in range(1, 13))
SPELLINGS = {
    "date": "|".join([*_DATES, rf"(?:{_SAME}){_MARK}{_Y}{_TIME}"]),
    "day first": rf"{_LATE}{_MARK}{_EARLY}{_MARK}{_Y}{_TIME}",  # 13/01/20 may start with its year
    "month first": rf"{_EARLY}{_MARK}{_LATE}{_MARK}{_SHORT_Y}{_TIME}",
    "day or month": rf"{_EARLY}{_MARK}{_EARLY}{_MARK}{_SHORT_Y}{_TIME}",
    "odd date": r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}([ T].*)?|\d\d?\.?[- ]\pL{3,9}\.?[- ]\d{2,4}( .*)?|"
    r"\pL{3} \pL{3} +\d\d? \d.* \d{4}",
    "month": rf"[12]\d{{3}}(?:[-/](?:0[1-9]|1[0-2])|年{_EARLY}月)|{_EARLY}/[12]\d{{3}}|"
    rf"{_NAME}[- ](?:\d\d)?\d\d",
    "elapsed": "|".join(_ELAPSED),
    "hours or minutes": _ORDERS["%H"],
}
SPELLINGS = {kind: re.sub(r"\?P<\w+>", "?:", pattern) for kind, pattern in SPELLINGS.items()}


def stated_order(form: str | None) -> str | None:
    """The first field of a format that says no more than which of two fields comes first."""
    simple = r"%d\W%m\W%Y( %H:%M(:%S)?)?|%m\W%d\W%Y( %H:%M(:%S)?)?|%H:%M|%M:%S"
    return form[:2] if form and re.fullmatch(simple, form) else None


def stated_spelling(form: str) -> str:
    """The cells that are meant by any other format. Where it is all digits, few numbers are."""
    two = r"\d\d" if re.fullmatch("(%[a-zA-Z])+", form) else r" ?\d\d?"
    fields = dict.fromkeys("dmyHIMSUVW", two) | dict.fromkeys("aAbBp", r"\pL+")
    fields |= {"Y": r"(1[6-9]|2[01])\d\d", "j": r"\d{1,3}", "f": r"\d+", "u": r"\d", "w": r"\d"}
    return re.sub(
        r"%(.)|[!-/:-@[-`{-~]", lambda m: fields.get(m[1], ".+") if m[1] else rf"\{m[0]}", form
    )


def formats_of(text: str) -> Iterator[str]:
    """The formats that fit a month or a date."""
    parts = re.split(r"(\d+|[A-Za-z]{2,})", text)
    for order in ("d", "m", "y"), ("m", "d", "y"), ("y", "m", "d"):
        fields = [each for each in order if each != "d" or len(parts) > 5]
        fields += ["I" if re.search(r"(?i)[ap]m$", text) else "H", "M", "S", "f"]
        known = {part: _field_of(part) for part in parts[1::2]}
        taken = {{"Y": "y", "b": "m", "B": "m"}.get(field) for field in known.values()}
        free = (field for field in fields if field not in taken)
        form = "".join(
            f"%{known[part] or next(free, '%')}" if part in known else part for part in parts
        )
        with suppress(re.error):
            if as_iso(text, form) != "?":
                yield form


def _field_of(part: str) -> str:
    if part.isdigit():
        return "Y" if len(part) == 4 else ""
    return {2: "p", 3: "b"}.get(len(part), "B")


def has_date(form: str) -> bool:
    return bool(re.search("%[YyGdmbBjcx]", form))


def as_iso(text: str, form: str) -> str:
    """A time in a stated format, as `read_times` takes it; "?" if there is no such time."""
    try:
        moment = datetime.datetime.strptime(text, form)
    except ValueError:
        return "?"
    return (moment if has_date(form) else moment.time()).isoformat()


def read_times(text: Any, order: str, are_dates: bool) -> tuple[Any, Any, Any]:
    """NumPy's times for an Arrow array, which of them have a zone, and which do not exist."""
    seconds, nanoseconds, zoned = np.zeros((3, len(text)), np.int64)
    is_unread = np.array(text.is_valid())
    for pattern in [*(_DATES if are_dates else _ELAPSED), _ORDERS[order]]:
        fields = pc.extract_regex(text, f"(?i)^(?:{pattern})$")
        rows = np.flatnonzero(is_unread & np.asarray(fields.is_valid()))
        seconds[rows], nanoseconds[rows], zoned[rows], is_unread[rows] = _ticks(fields.take(rows))
    is_fine = (nanoseconds % 1000).any() and abs(seconds).max() < 9e9
    ticks = seconds * 10**9 + nanoseconds if is_fine else seconds * 10**6 + nanoseconds // 1000
    times = ticks.view(f"{'M' if are_dates else 'm'}8[{'ns' if is_fine else 'us'}]")
    times[np.asarray(text.is_null())] = "NaT"
    return times, zoned > 0, is_unread


def _ticks(fields: Any) -> tuple[Any, Any, Any, Any]:
    parts = dict(zip((field.name for field in fields.type), fields.flatten(), strict=True))

    def number(name: str) -> Any:
        if name not in parts:
            return 0
        return np.asarray(pc.utf8_lpad(pc.utf8_ltrim(parts[name], "+"), 1, "0").cast(pa.int64()))

    def has(name: str, pattern: str = ".") -> Any:
        return name in parts and np.asarray(pc.match_substring_regex(parts[name], pattern))

    if "f" in parts:
        parts["f"] = pc.utf8_slice_codeunits(pc.utf8_rpad(parts["f"], 9, "0"), 0, 9)
    days, hours, is_wrong = number("D"), number("H"), False
    if "Y" in parts:
        if "b" in parts:
            short = pc.utf8_lower(pc.utf8_slice_codeunits(parts["b"], 0, 3))
            month = np.asarray(pc.index_in(short, pa.array(_MONTHS))) + 1
        else:
            month = number("m")
        year = number("Y") + np.where(has("Y", "..."), 0, np.where(number("Y") < 69, 2000, 1900))
        start = ((year - 1970) * 12 + month - 1).astype("M8[M]")
        date = start.astype("M8[D]") + number("d") - 1
        days = date.astype(np.int64)
        is_wrong = (date.astype("M8[M]") != start) | (month < 1) | (month > 12) | (hours > 24)
    hours = np.where(has("p"), hours % 12 + 12 * has("p", "[pP]"), hours) - number("zH")
    minutes = number("M") - np.where(has("zH", "-"), -1, 1) * number("zM")
    sign = np.where(has("minus"), -1, 1)
    seconds = ((days * 24 + hours) * 60 + minutes) * 60 + number("S")
    return sign * seconds, sign * number("f"), has("z"), is_wrong
