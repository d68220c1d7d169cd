"""How each cell of text is spelled. What that means is for its whole column to say."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastreg._cached import cached_property
from fastreg._sources.files import times
from fastreg._sources.scan import Scan

BLANKS = ["NA", "N/A", "n/a", "#N/A", "NaN", "NULL", "null", "<NA>", r"\N"]
GAPS = ["None", "missing", "n.a.", "NaT", *".?-–—", "..", "--"]
"""Missing among numbers and dates, but labels among labels."""

_FRACTION = (
    r"[+-]?(?:(?:\d*POINT\d+|\d+POINT)(?:e[+-]?\d+)?|[1-9]\d{0,2}(?:[OTHER '’]\d{3})+POINT\d*|"
    r"[1-9]\d{0,2}(?:OTHER\d\d\d?)+OTHER\d{3}(?:POINT\d*)?)"
)
SPELLINGS = {
    "NA": "(?-i:NA)",
    "gap": "|".join(["(?-i:Na|Nan|Null)", *map(re.escape, GAPS)]),  # sodium, and people's names
    "blank": "|".join(["[+-]nan", *map(re.escape, BLANKS)]),
    "whole": r"[+-]?(?:\d+(?:e[+-]\d+)?|[1-9]\d{0,2}(?:[ '’]\d{3})+)",
    "1.234": r"[+-]?[1-9]\d{0,2}\.\d{3}",
    "1,234": r"[+-]?[1-9]\d{0,2},\d{3}",
    ".": _FRACTION.replace("POINT", r"\.").replace("OTHER", ","),
    ",": _FRACTION.replace("POINT", ",").replace("OTHER", r"\."),
    "power": r"[+-]?(?:\d+e\d+|inf|infinity)",  # as a label, 12E3 is a code
    "boolean": "true|false",
    "error": r"#(?:DIV/0|VALUE|REF|NUM|NULL|NAME|SPILL|CALC)[!?]",  # of a spreadsheet
    **times.SPELLINGS,
    "amount": r"[-+(]*\p{Sc}? ?[-+]?[.,]?\p{Nd}[\p{Nd}.,'’ ]*(?:e[-+]?\d+|d[-+]\d+)? ?[%\p{Sc})-]*",
    "code": "(?-i:[A-Z]{2,})",
    "word": "(?s:.*)",
}
"""A cell's kind is the first that fits it."""


class Style(NamedTuple):
    """What a file shows of how it writes cells."""

    mark: str | None = None
    """"." where 1.234 can only be a fraction; "," where other columns have decimal commas."""
    quotes: str = "nothing"
    """Or "text" or "everything". A bare NA is then null, so one that is left was quoted."""
    is_text: bool = False
    """Whether its writer says that it is labels, of which only nulls are missing."""


class Cells:
    """Part of a column, as Arrow text. Most work is done on its distinct values."""

    def __init__(self, text: Any, style: Style, options: Scan) -> None:
        if isinstance(text, pa.ChunkedArray):
            text = text.chunk(0) if text.num_chunks == 1 else text.combine_chunks()
        self.text, self.style, self.options = text, style, options

    @cached_property
    def plain(self) -> tuple[Any, str] | None:
        """The quick way, if all are simple numbers or ISO times: their values, and their form.

        That is "whole", a decimal mark, "zone" or "no zone".
        """
        text, stated = self.text, self.options.na or ()
        missing = ["", *BLANKS, *GAPS, *stated]
        letters = (text.buffers()[2] or pa.py_buffer(b"")).to_pybytes()
        form = "." * (b"." in letters) + "," * (b"," in letters) or "whole"
        if form == ",":
            buffers = [*text.buffers()[:2], pa.py_buffer(letters.replace(b",", b"."))]
            text = pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset)
        targets = {"no zone": pa.timestamp("us"), "zone": pa.timestamp("us", "UTC")}
        targets = {form: pa.float64()} if b":" not in letters else targets
        for is_tidy in (False,) if stated or b"N" in letters else (True, False):
            for form, target in targets.items():
                with suppress(pa.ArrowInvalid):
                    for part in text[:32], text:  # a cast that fails throughout is slow
                        if not is_tidy:
                            part = pc.utf8_trim_whitespace(part)
                            part = without(part, pc.is_in(part, pa.array(missing)))
                        values = np.asarray(part.cast(target))
                    is_empty = np.isnan(values[:1]).all() and np.isnan(values).all()
                    return None if is_empty or form == ".," else (values, form)
        return None

    @cached_property
    def encoded(self) -> tuple[Any, Any]:
        """The distinct cells, trimmed, and each row's position among them. Empty ones are null."""
        encoded = self.text.dictionary_encode("encode")
        distinct = pc.utf8_trim_whitespace(pc.utf8_rtrim(encoded.dictionary, "\0"))
        stated = pa.array(["", *(spelling.lower() for spelling in self.options.na or ())])
        is_missing = pc.is_in(pc.utf8_lower(distinct), stated)
        return without(distinct, is_missing), np.asarray(encoded.indices)

    @cached_property
    def typed(self) -> Any:
        """The distinct cells, with a typesetter's digits, spaces and minus signs as ASCII's."""
        text = self.encoded[0]
        if pc.all(pc.string_is_ascii(text)).as_py():
            return text
        normal = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
        return pc.if_else(pc.match_substring_regex(text, r"\p{No}"), text, normal)  # 10² is not 102

    @cached_property
    def kinds(self) -> dict[str, Any]:
        """For each kind that occurs, the positions of its distinct cells."""
        form, found = self.options.date_format or "", {}
        is_stated = form and not times.stated_order(form)
        stated = {"stated": times.stated_spelling(form)} if is_stated else {}
        left = np.flatnonzero(self.typed.is_valid())
        text = self.typed.drop_null()
        has_digits = matches(text, r"(?s).*\d.*").any()  # long patterns are slow to compile
        for kind, pattern in (stated | SPELLINGS).items():
            is_possible = len(left) and (has_digits or r"\d" not in pattern or kind == "power")
            if is_possible and (fits := matches(text, pattern)).any():
                found[f"NA, quoting {self.style.quotes}" if kind == "NA" else kind] = left[fits]
                left, text = left[~fits], pc.filter(text, ~fits)
        return found

    def at(self, row: int) -> str:
        return str(self.text[row].as_py() or "").strip()

    def first_row(self, positions: Any) -> int:
        return int((self.encoded[1] == min(positions)).argmax())  # codes rise as values turn up


def matches(text: Any, pattern: str) -> Any:
    return np.asarray(pc.match_substring_regex(text, f"(?i)^(?:{pattern})$").fill_null(False))


def without(text: Any, is_missing: Any) -> Any:
    return pc.if_else(is_missing, pa.scalar(None, text.type), text)


def folded(label: str) -> str:
    """In lower case, and with wide letters and no-break spaces as the ordinary ones."""
    return (label if label.isascii() else unicodedata.normalize("NFKC", label)).lower()


def missing_codes(options: Scan) -> list[float]:
    return [float(each) for each in options.na or () if re.fullmatch(r"[+-]?\d+(\.\d*)?", each)]


def shows_mark(cell: str, mark: str) -> bool:
    """Whether this is a number that can be read only with that decimal mark."""
    is_fraction = re.fullmatch(SPELLINGS[mark], cell, re.ASCII)
    return bool(is_fraction) and not re.fullmatch(SPELLINGS[f"1{mark}234"], cell)


def is_number(cell: str) -> bool:
    """Or a date or time in figures. A rough test, for finding one's way about a file."""
    return bool(re.fullmatch(r"[+−-]?[.,]?\d[-\d.,:/ T]*([eE][+-]?\d+|Z)?", cell.strip()))


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _EMPTY


_EMPTY = {"", *map(str.lower, BLANKS + GAPS)}
