"""Names, labels, numbers and times as SQLite, DuckDB and Spark all read them."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from fastreg._design.kinds import Kind
from fastreg._errors import DataError
from fastreg._inference.sql.keywords import is_plain
from fastreg._sources.batch import Level
from fastreg._sources.labels import as_level, level_text

_QUOTES = {"standard": "`", "sqlite": "`", "duckdb": '"', "spark": "`"}
"""In double quotes, Spark reads text, and so does SQLite if no column has that name. DuckDB
reads backticks from version 2."""
_MICROSECONDS = {
    ("duckdb", Kind.ZONED): "epoch_us({})",
    ("duckdb", Kind.DURATIONS): "epoch_us({})",
    ("duckdb", Kind.TIMES): "epoch_us({})",
    ("spark", Kind.ZONED): "unix_micros({})",
    ("spark", Kind.DURATIONS): "CAST(CAST(CAST({} AS INTERVAL DAY TO SECOND) AS DECIMAL(25, 6)) "
    "* 1000000 AS BIGINT)",
}
_DAY = 86_400_000_000
_BLANK_TIME = "0000-00-00 00:00:00.000000000"
_BACKSLASH = r"SUBSTR('\\', 1, 1)"
"""Spark reads one backslash there, and the others two."""
_APOSTROPHE = "COALESCE(NULLIF('''', ''), PRINTF('%c', 39))"
"""Before 4.1, Spark reads the first literal as two empty ones."""


def number(value: float) -> str:
    """With an exponent, which makes it a double and not a decimal."""
    if not math.isfinite(value):
        raise DataError("A number in this model overflows float64, so SQL cannot hold it.")
    digits, _, exponent = repr(value).partition("e")
    return f"{digits.removesuffix('.0')}E{int(exponent or 0)}"


@dataclass(frozen=True)
class Dialect:
    name: str
    times: Mapping[str, Kind]
    """The columns that hold dates, times or durations."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or self.name not in _QUOTES:
            choices = ", ".join(f'"{each}"' for each in _QUOTES)
            raise DataError(f"dialect must be one of {choices}, not {self.name!r}.")

    def column(self, name: str) -> str:
        if self.name == "standard" and is_plain(name):  # which any engine reads
            return name
        unsafe = r"|\$\{" * (self.name in ("standard", "spark"))  # Spark fills in ${...} first
        if re.search(rf"\A\Z|\x00{unsafe}", name):
            raise DataError(
                f"The column {name!r} has a name that cannot be quoted safely in {self.name} SQL. "
                "Rename it, or pass another dialect."
            )
        quote = _QUOTES[self.name]
        return quote + name.replace(quote, quote * 2) + quote

    def text(self, label: str) -> str:
        if "\0" in label:
            raise DataError(f"SQL cannot hold the label {label!r}, which has a null character.")
        apostrophe = r"\'" if self.name == "spark" else "''"
        apart = {"\\": _BACKSLASH} | ({"'": _APOSTROPHE} if self.name == "standard" else {})
        pieces = filter(None, re.split(rf"([{re.escape(''.join(apart))}])|(?<=\$)(?=\{{)", label))
        quoted = [apart.get(x) or "'" + x.replace("'", apostrophe) + "'" for x in pieces]
        return " || ".join(quoted) or "''"

    def seconds(self, name: str) -> tuple[str, str]:
        """A time's whole seconds since 1970-01-01 and their fraction, apart to keep its digits."""
        if self.times[name] is not Kind.DATES:
            ticks = self._microseconds(name)
            return f"(({ticks} - {ticks} % 1000000) / 1E6)", f"({ticks} % 1000000 / 1E6)"
        # The engines share no function for this, but they all spell a time as ISO 8601 does.
        year, month, day, hour, minute, second, fraction = (
            f"CAST('0' || SUBSTR({self._spelled(name)}, {start}, {size}) AS DOUBLE)"
            for start, size in [(1, 4), (6, 2), (9, 2), (12, 2), (15, 2), (18, 2), (20, 20)]
        )
        leap_year = f"({year} + FLOOR(({month} + 9) / 12))"  # that of the next 29 February
        days = (
            f"(367 * {year} - FLOOR(7 * {leap_year} / 4) + FLOOR(275 * {month} / 9) + {day} "
            f"- FLOOR(3 * FLOOR(({leap_year} + 99) / 100) / 4) - 719559)"
        )
        return f"(86400 * {days} + 3600 * {hour} + 60 * {minute} + {second})", fraction

    def factor(self, name: str, levels: Collection[Level]) -> tuple[str, dict[Level, list[str]]]:
        """What to compare, and for each level the literals that it may equal."""
        kind = self.times.get(name)
        if kind is Kind.DATES:
            text = f"REPLACE({self._spelled(name)}, 'T', ' ')"
            padded = f"{text} || SUBSTR('{_BLANK_TIME}', LENGTH({text}) + 1)"
            spellings = {x: str(x).replace("T", " ") for x in levels}
            return padded, {x: [self.text(s + _BLANK_TIME[len(s) :])] for x, s in spellings.items()}
        if kind:
            return self._microseconds(name), {x: [_ticks(name, x)] for x in levels}
        if self.name == "duckdb" and not all(level_text(x).isascii() for x in levels):
            composed = f"nfc_normalize(CAST({self.column(name)} AS VARCHAR))"
            return composed, {x: [self.text(level_text(x))] for x in levels}
        if any(isinstance(each, str) for each in levels):
            return self.column(name), {x: self._texts(level_text(x)) for x in levels}
        return self.column(name), {x: _numbers(x, levels) for x in levels}

    def _texts(self, label: str) -> list[str]:
        """Labels are compared in Unicode's composed form, which a database may not hold."""
        return list(map(self.text, dict.fromkeys([label, unicodedata.normalize("NFD", label)])))

    def _spelled(self, name: str) -> str:
        text = "STRING" if self.name == "spark" else "VARCHAR(40)"  # Spark warns of each VARCHAR
        return f"CAST({self.column(name)} AS {text})"

    def _microseconds(self, name: str) -> str:
        kind = self.times[name]
        if form := _MICROSECONDS.get((self.name, kind)):
            return form.format(self.column(name))
        able = " or ".join(f'"{dialect}"' for dialect, own in _MICROSECONDS if own is kind)
        raise DataError(
            f"Column {name!r} holds {kind.value}, which {self.name} SQL cannot turn into numbers. "
            f"Pass dialect={able}, or fit to numbers or to times without a zone."
        )


def _numbers(level: Level, levels: Collection[Level]) -> list[str]:
    """A float32 0.1 is the level 0.1, but equals another double."""
    if not isinstance(level, float):
        return [str(level).upper()]
    with np.errstate(over="ignore"):
        single = np.float32(level)
    is_other = as_level(single) == level and float(single) not in levels
    return [number(level), *([number(float(single))] if is_other else [])]


def _ticks(name: str, level: Level) -> str:
    """In microseconds. The level of a duration is its days, and that of a time its ISO text."""
    from fractions import Fraction

    if isinstance(level, str) and "-" in level[1:]:
        time = np.datetime64(level)
        ticks = int(time.astype("M8[us]").astype(np.int64))
        is_exact = bool(time == np.datetime64(ticks, "us"))
    else:
        ticks = round(Fraction(level) * _DAY)
        is_exact = as_level(np.timedelta64(ticks, "us")) == level
    if not is_exact:
        raise DataError(f"Column {name!r} has the level {level}, which is finer than SQL's times.")
    return str(ticks)
