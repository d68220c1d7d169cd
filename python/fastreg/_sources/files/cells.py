"""What the text in a file's cells means: numbers, dates, booleans, labels or nothing."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg._errors import DataError
from fastreg._sources.batch import Column, Labels, Level, Numbers, Request
from fastreg._sources.columns import as_numbers
from fastreg._sources.files.totals import is_totals_word
from fastreg._sources.labels import spelled_level
from fastreg._sources.scan import Scan, option

_MISSING_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n")
_MISSING_NUMBERS = (*_MISSING_LABELS, "n.a.", "nat", "none", "missing", *".?-–—", "..", "--")
_WORDS = ("Na", "Nan", "Null")
"""Sodium, and people's names: among labels these are not missing."""

# These patterns serve both Python's re and Arrow's RE2.
_PLAIN = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(MARK\d{3})+(POINT\d*)?$"
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_WITH_MARK = r"(?i)^[+-]?([\d '’OTHER]*MARK\d+(e[+-]?\d+)?|\d{1,3}(OTHER\d{3}){2,})$"
_ISO_DATE = r"^\d{4}[-/]\d\d[-/]\d\d([T ]\d|$)"
_ZONE = r":\d\d(\.\d+)? ?(Z|[+-]\d\d(:?\d\d)?)$"
_BOOLEAN = r"(?i)^(true|false)$"
_MONTH = "[A-Za-zä-û]{3,9}"
_OTHER_DATE = (
    r"^(\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}|"
    rf"\d\d?[- ]{_MONTH}[- ]\d\d|{_MONTH} \d\d?, \d{{4}})"
)
_AMOUNT = r"^[-+−(]*\p{Sc}? ?[-+−]?[.,]?\p{Nd}[\p{Nd}.,．'’\p{Zs}]*([eE][-+]?\d+)? ?[%\p{Sc})-]*$"
_WITH_UNIT = r"^([A-Za-z]{1,4} |[<>~≈] ?)?[-+−]?\d[\d.,]*( ?[^\d\s+:.,-][^\s:-]{0,7})?$"
_REGION_CODE = r"^([A-MO-Z][A-Z]|N[B-NP-Z]|EMEA|APAC|LATAM|EUR)$"
_MOST_LEVELS_WITH_UNITS = 12

Spelled = dict[tuple[str, float], str]
"""How the files so far have written each fraction that is a level, by its column and value."""


class CellReader:
    """Reads one column of one file, batch by batch. Its first values settle its kind for good."""

    def __init__(
        self, name: str, request: Request, options: Scan, file_mark: str | None, spellings: Spelled
    ) -> None:
        self.name, self._file_mark, self._spellings = name, file_mark, spellings
        self._must_be_numeric = name in request.numeric
        self._is_verbatim = name in options.text
        self._is_factor = self._is_verbatim or (
            name in request.categorical and not self._must_be_numeric
        )
        self._na = [spelling.lower() for spelling in options.na or ()]
        self._missing_labels = ["", *self._na] if options.na is not None else list(_MISSING_LABELS)
        self._guesses_na = options.na is None
        self._dropped_na = False
        self._kind: str | None = None
        self._mark = options.decimal

    def read(self, cells: Any, locate: Callable[[int], str], stored: Any = None) -> Column:
        """`stored` holds the exact value of those cells that a workbook keeps as numbers."""
        cells = pc.utf8_trim_whitespace(cells)
        if self._kind != "text":
            values = _without(cells, [*_MISSING_NUMBERS, *self._na])
            self._kind = self._kind or self._settle(values, cells, locate)
        if self._kind == "text":
            return self._labels(cells, locate)
        if self._kind == "date":
            return self._dates(values, locate)
        if self._kind == "boolean":
            self._refuse(values, pc.invert(_matches(values, _BOOLEAN)), locate)
            return as_numbers(pc.equal(pc.utf8_lower(values), "true"), self.name)
        return self._numbers(values, locate, stored)

    def is_always_missing(self, spelling: str) -> bool:
        """For one of the usual spellings: whether another reader may turn it into null."""
        if self._kind is None:
            return not spelling.strip()
        return self._kind != "text" or spelling.strip().lower() in self._missing_labels

    def is_plain(self, cells: Any, mark: str) -> bool:
        """Whether these cells of the column are numbers that any reader parses, given this mark."""
        if self._kind != "number" or self._mark not in (None, mark):
            return False
        plain = _matches(pc.utf8_trim_whitespace(cells), _PLAIN.replace("\\.", f"[{mark}]"))
        return not _any(pc.invert(plain))

    def read_parsed(self, floats: Any, mark: str) -> Numbers:
        """Take numbers that another reader has parsed with this decimal mark."""
        values = self._without_codes(floats)
        if self._mark is None and (np.floor(values) < values).any():
            self._mark = mark
        return Numbers(values)

    def _settle(self, values: Any, cells: Any, locate: Callable[[int], str]) -> str | None:
        distinct = values.drop_null().unique()
        if not len(distinct):
            self._dropped_na = self._dropped_na or _any(pc.equal(cells, "NA"))
            has_words = _without(cells, self._missing_labels).null_count < len(cells)
            return "text" if self._is_factor and has_words else None
        if not self._is_factor:
            if pc.all(_matches(distinct, _PLAIN)).as_py():
                return "number"
            if pc.all(_matches(distinct, _BOOLEAN)).as_py():
                return "boolean"
            if _any(_matches(distinct, _ISO_DATE)) or _any(_matches(distinct, _OTHER_DATE)):
                return "date"
            if self._must_be_numeric or _any(_is_amount(distinct)) or _has_units(distinct):
                return "number"
        if self._guesses_na and _any(_matches(distinct, _REGION_CODE)):
            if self._dropped_na:
                raise DataError(
                    f"{locate(0)}: column {self.name} holds codes from here on, so NA above may "
                    f"be one. Say if it is ({option('na', '')}) or not ({option('na', 'NA')})."
                )
            self._missing_labels.remove("na")
        return "text"

    def _labels(self, cells: Any, locate: Callable[[int], str]) -> Labels:
        encoded = cells.dictionary_encode()
        texts = _without(encoded.dictionary, self._missing_labels)
        if self._guesses_na:
            texts = pc.if_else(
                pc.is_in(encoded.dictionary, pa.array(_WORDS)), encoded.dictionary, texts
            )
        if not self._is_factor and _any(amounts := _is_amount(texts)):
            self._refuse(cells, amounts.take(encoded.indices), locate)
        places: dict[Level, int] = {}

        def code_of(at: int, text: str) -> int:
            level = self._level(text, lambda: locate(pc.index(encoded.indices, at).as_py()))
            return places.setdefault(level, len(places))

        codes = [
            -1 if text is None else code_of(at, text) for at, text in enumerate(texts.to_pylist())
        ]
        rows = encoded.indices.fill_null(-1).to_numpy()
        return Labels(np.array([*codes, -1], np.int32)[rows], list(places))

    def _level(self, text: str, place: Callable[[], str]) -> Level:
        number = text.replace(",", ".") if (self._mark or self._file_mark) == "," else text
        level = spelled_level(number) if self._is_factor and not self._is_verbatim else text
        if isinstance(level, str):
            return unicodedata.normalize(
                "NFC", text.removesuffix(" 00:00:00").replace("\r\n", "\n")
            )
        if isinstance(level, int):
            return level
        if (other := self._spellings.setdefault((self.name, level), number)) != number:
            raise DataError(
                f"{place()}: column {self.name} holds {text!r}, and earlier {other!r}. If they are "
                f"different levels, use {option('text', self.name)}; if not, write them alike."
            )
        return level

    def _numbers(self, values: Any, locate: Callable[[int], str], stored: Any) -> Numbers:
        if stored is not None:
            values = pc.if_else(pc.is_null(stored), values, None)
        if self._mark is None and _any(_matches(values, "[.,]")):
            self._mark = decimal_mark(values) or self._assumed_mark(values, locate)
        plain = values
        if self._mark == "," or not pc.all(_matches(values, _PLAIN), min_count=0).as_py():
            plain = _as_plain(values, self._mark or ".")
            self._refuse(values, pc.invert(_matches(plain, _PLAIN)), locate)
        floats = plain.cast(pa.float64())
        floats = floats if stored is None else floats.fill_null(stored)
        return Numbers(self._without_codes(floats))

    def _assumed_mark(self, values: Any, locate: Callable[[int], str]) -> str:
        """For cells such as 1,234 that do not show it: the file's mark, if that is beyond doubt."""
        if self._file_mark != ".":
            doubtful = "[.]" if self._file_mark == "," else ","
            is_unclear = pc.and_(_matches(values, _EITHER_MARK), _matches(values, doubtful))
            self._refuse(values, is_unclear, locate)
        if self._file_mark is None and _any(_matches(values, r"^[+-]?[1-9]\d{0,2}$")):
            # A writer of decimals that keeps the zeros of 1.200 would not write a bare 950.
            self._refuse(values, _matches(values, r"^[+-]?[1-9]\d{0,2}\.\d\d0$"), locate)
        return self._file_mark or "."

    def _without_codes(self, floats: Any) -> Any:
        """Floats in which a code for missing, such as -999, is NaN however it was spelled."""
        values = floats.to_numpy(zero_copy_only=False)
        codes = [float(spelling) for spelling in self._na if re.match(_PLAIN, spelling)]
        return np.where(np.isin(values, codes), np.nan, values) if codes else values

    def _dates(self, values: Any, locate: Callable[[int], str]) -> Numbers:
        self._refuse(values, pc.invert(_matches(values, _ISO_DATE)), locate)
        if (instants := _instants(values)) is None:
            rows = range(len(values))
            row = bisect_left(rows, True, key=lambda end: _instants(values[: end + 1]) is None)
            raise self._error(values[row].as_py(), locate(row))
        return as_numbers(instants, self.name)

    def _refuse(self, values: Any, is_bad: Any, locate: Callable[[int], str]) -> None:
        if (row := pc.index(is_bad, True).as_py()) >= 0:
            raise self._error(values[row].as_py(), locate(row))

    def _error(self, value: str, place: str) -> DataError:
        factor = "" if self._must_be_numeric else f" If it is a factor, write C({self.name})."
        if is_totals_word(value):
            cause = "which marks a totals row. Delete that row."
        elif self._kind == "text":
            cause = f"a number, after text. Correct the cells that are not numbers.{factor}"
        elif self._kind == "number" and re.match(r"[+-]?[\d.,]*[.,]\d+$", value):
            cause = (
                "whose decimal mark is unclear or differs from that of other cells. Correct it, "
                f"or state the mark: {option('decimal', ',')}, or the same with a point."
            )
        elif self._kind == "number" and re.fullmatch(r"[$€£¥][\d.,]+|[\d.,]+( [^\d ]+|%)", value):
            cause = f"which is not a number. Remove the unit from the column's cells.{factor}"
        else:
            expected = {"date": "a date in the form 2024-01-31", "boolean": "TRUE or FALSE"}
            cause = (
                f"which is not {expected.get(str(self._kind), 'a number')}. Correct it; if it "
                f"means missing, use {option('na', value[:60])}.{factor}"
            )
        return DataError(f"{place}: column {self.name} holds {value[:60]!r}, {cause}")


def decimal_mark(cells: Any) -> str | None:
    """The mark of most of the cells that can be read in only one way."""
    cells = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"\p{Zs}", " ")
    cells = cells.filter(pc.invert(_matches(cells, _EITHER_MARK)))
    counts = {
        mark: pc.sum(_matches(cells, pattern), min_count=0).as_py()
        for mark, other in (".,", ",.")
        for pattern in [_WITH_MARK.replace("MARK", f"[{mark}]").replace("OTHER", f"\\{other}")]
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def is_number(cell: str) -> bool:
    return bool(re.match(_PLAIN, cell.strip().replace(",", ".")))


def is_note(row: Sequence[str], example: Sequence[str]) -> bool:
    """Whether `row` is a lone remark, such as "Source: ...", below rows like `example`."""
    cells = [(at, cell.strip()) for at, cell in enumerate(row) if cell.strip()]
    if len(cells) != 1 or len(example) < 2:
        return False
    at, text = cells[0]
    if is_number(text) or text.lower() in _MISSING_NUMBERS or re.match(_ISO_DATE, text):
        return False
    above = "".join(example[at : at + 1]).strip()
    is_odd = is_number(above) or bool(re.match(_ISO_DATE, above)) or ":" in text or "：" in text
    return len(row) < len(example) or (is_odd and not "".join(example[:at]).strip())


def _as_plain(values: Any, mark: str) -> Any:
    """Numbers with a decimal point and no grouping; what is not well formed stays unreadable."""
    other = "," if mark == "." else "."
    values = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "−", "-")
    grouping = f"[{other} '’]"
    grouped = _matches(values, _GROUPED.replace("MARK", grouping).replace("POINT", f"[{mark}]"))
    values = pc.if_else(grouped, pc.replace_substring_regex(values, grouping, ""), values)
    return pc.replace_substring(pc.replace_substring(values, other, "?"), mark, ".")


def _instants(values: Any) -> Any:
    """ISO dates and times as microseconds in UTC, or None if one does not exist."""
    values = pc.replace_substring(values, "/", "-")
    values = pc.replace_substring_regex(values, r"(\.\d{6})\d+", r"\1")
    zoned = _matches(values, _ZONE)
    try:
        utc = pc.if_else(zoned, values, None).cast(pa.timestamp("us", "UTC"))
        local = pc.if_else(zoned, None, values).cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None
    return local.fill_null(utc.cast(local.type))


def _is_amount(values: Any) -> Any:
    return pc.or_(_matches(values, _AMOUNT), _matches(values, _ISO_DATE))


def _has_units(distinct: Any) -> bool:
    """Whether these are measurements such as "12.5 kg", and not a few labels such as "2nd"."""
    count = pc.sum(_matches(distinct, _WITH_UNIT)).as_py()
    is_varied = count > _MOST_LEVELS_WITH_UNITS or _any(_matches(distinct, r"\d[.,]\d"))
    return bool(2 * count > len(distinct) and is_varied)


def _without(cells: Any, spellings: Sequence[str]) -> Any:
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(spellings)), None, cells)


def _matches(cells: Any, pattern: str) -> Any:
    return pc.match_substring_regex(cells, pattern)


def _any(flags: Any) -> bool:
    return bool(pc.any(flags).as_py())
