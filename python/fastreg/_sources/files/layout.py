"""Where a table lies among a file's rows: its header, what is just under it, and notes below."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fastreg._errors import DataError
from fastreg._sources.files.cells import is_blank, is_number
from fastreg._sources.scan import Scan, option

Row = Sequence[str]

HEADER_SEARCH_ROWS = 200
_RULE = r"[-=_+:|─ ]*[-=_─]{3}[-=_+:|─ ]*"
_VALUE = r"(?i)\s*(?!1/[a-z]|10\^)([<>~$€£¥+−-]? ?([.,]?\d|inf(inity)?$)|#\w|n\.\w\.)"


class Header(NamedTuple):
    matches: int
    """How many of the mentioned names it holds."""
    row: int
    """-1 where the names were stated."""
    names: list[str]


def find_header(rows: Sequence[Row], mentioned: Sequence[str], options: Scan) -> Header | None:
    """The first row with most of the mentioned names, else the first as wide as the table."""
    wanted = set(map(_fold, mentioned))
    filled = (sum(map(bool, map(str.strip, row))) for row in rows)
    widths = {at: count for at, count in enumerate(filled) if count}
    if not widths:
        return None
    if options.names:
        return Header(len(wanted), -1, list(options.names))
    usual = max(Counter(widths.values()).items(), key=lambda item: item[::-1])[0]
    best = (-1, False), Header(0, 0, [])
    for at, width in widths.items():
        names = _uncommented(rows[at], wanted)
        # A column of row names has none of its own, and R leaves out even its empty cell.
        below = rows[at + 1] if at + 1 < len(rows) else ()
        lacks_a_name = 1 < width == len(below) - 1 and any(map(is_number, below))
        is_wide = width + (not names[0].strip() or lacks_a_name) >= usual
        rank = len(wanted.intersection(map(_fold, names))) if wanted else 0, is_wide
        if rank > best[0]:
            best = rank, Header(rank[0], at, names)
        if options.skip is not None or rank == (len(wanted), True):
            break
    return best[1]


def first_data_row(
    header: Header | None, rows: Sequence[Row], label: str, options: Scan, is_sought: bool
) -> int:
    """Below the header, and below any rule or row of units. `is_sought`: names were mentioned."""
    if header is None:
        raise DataError(f"{label} is empty: it has no header and no rows.")
    numeric = [is_number(cell) for cell in header.names if cell.strip()]
    has_fractions = any(re.search(r"\d\.\d", name) and is_number(name) for name in header.names)
    is_doubtful = is_sought or header.row > 0 or has_fractions
    if not (header.matches or options.names) and (any(numeric) if is_doubtful else all(numeric)):
        line = (options.skip or 0) + header.row + 1
        raise DataError(
            f"{label}, line {line} holds numbers where the columns' names should be. If there is "
            f"no header, give them with {option('names', 'a,b')}; else say how many lines are "
            f"above it, with {option('skip')}."
        )
    start = header.row + 1
    for at, row in enumerate(rows[start : start + 3], start):
        if re.fullmatch(_RULE, " ".join(row)[:999]) or _is_units(row, rows[at + 1 :], options):
            start = at + 1
        elif "".join(row).strip():
            break
    return start


def _is_units(row: Row, below: Sequence[Row], options: Scan) -> bool:
    """Whether it has words above columns of numbers, and nothing that a row of data would have."""
    above_numbers = []
    for at, cell in enumerate(row):
        if re.match(_VALUE, cell) or (cell and cell.strip() in (options.na or ())):
            return False
        if not is_blank(cell):
            cells = [each[at] for each in below if at < len(each) and not is_blank(each[at])]
            if cell in cells:
                return False
            above_numbers.append(2 * sum(map(is_number, cells)) > len(cells))
    # One word among numbers, beside a label, is as likely a faulty row of data.
    return len(row) > 1 and (above_numbers == [True] or sum(above_numbers) > 1)


def is_note(row: Row, example: Row) -> bool:
    """Whether `row` is empty or a remark, such as "Source: ...", below rows like `example`."""
    cells = [(at, cell.strip()) for at, cell in enumerate(row) if cell.strip()]
    if not cells or len(example) < 2 or any(is_number(text) for _, text in cells[:1]):
        return not cells
    at, text = cells[0]
    if len(cells) > 1 or is_blank(text):
        return len(row) != len(example) and bool(re.match(r"#( |$)|\w+[:：](?!\d)", text))
    is_odd = is_number("".join(example[at : at + 1])) or bool(re.search(r"[:：](?!\d)", text))
    return len(row) < len(example) or (is_odd and not "".join(example[:at]).strip())


def caption_position(header: Row, used: Sequence[int]) -> int | None:
    """The first column that is not in use."""
    return min(set(range(len(header))).difference(used), default=None)


def respelled(header: Row, mentioned: Sequence[str]) -> list[str]:
    """The header, with names spelled as mentioned where only case or spaces set them apart."""
    wanted = set(mentioned)
    names = [name if name in wanted else name.strip() for name in header]
    spellings = {_fold(name): name for name in sorted(wanted.difference(names))}
    return [name if name in wanted else spellings.get(_fold(name), name) for name in names]


def _uncommented(row: Row, wanted: set[str]) -> list[str]:
    """Without the # that np.savetxt writes, unless it is part of a name such as "# of rooms"."""
    bare = row[0].removeprefix("#")
    is_one_word = re.fullmatch(r" \S+", bare) and _fold(row[0]) not in wanted
    is_comment = is_one_word or _fold(bare) in wanted
    return [bare if is_comment else row[0], *row[1:]]


@lru_cache(maxsize=1 << 14)
def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name[:999]).casefold().split())
