"""The first lines of delimited text, which show its separator and the width of its rows."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from fastreg._sources.files import layout
from fastreg._sources.files.cells import is_number
from fastreg._sources.scan import Scan

_SEPARATORS = "\t;|, "  # a comma also occurs inside numbers, so it loses a tie


class Head(NamedTuple):
    """The first lines of a file, split at one candidate separator."""

    sep: str
    rows: list[list[str]]
    starts: list[int]
    """Each row's line from 0, and the line after the last."""
    header: layout.Header | None

    def rank(self) -> tuple[int, bool, bool, int]:
        if self.header is None:
            return -2, False, False, 0
        found, at, names = self.header
        width = len(names)
        extra = [len(row) - width for row in self.rows[at + 1 :] if row]
        one_more = extra.count(1) if found > 1 or set(extra) == {1} else 0
        is_even = 2 * max(extra.count(0), one_more) >= len(extra)
        if self.sep == " " and not (is_even if found else set(extra) in (set(), {0}, {1})):
            found = -1  # a title has spaces too
        return found, is_even and width > 1, width > 1 or (is_even and found > 0), -at


def best_head(lines: list[str], mentioned: Sequence[str], options: Scan) -> Head:
    """With the separator that reveals most of the mentioned names."""
    for part in lines[:16], lines:  # a header on the first line is soon found
        heads = []
        for sep in options.sep or [sep for sep in _SEPARATORS if sep in "".join(part)] or ",":
            rows, starts = split_lines(part, sep)
            heads.append(Head(sep, rows, starts, layout.find_header(rows, mentioned, options)))
        best = max(heads, key=Head.rank)
        if best.header and best.header[:2] == (max(len(set(mentioned)), 2), 0):
            break
    return best


def split_lines(lines: list[str], sep: str) -> tuple[list[list[str]], list[int]]:
    if sep == " ":
        lines = [line.replace("\t", " ").strip().removeprefix("# ") + "\n" for line in lines]
    reader, rows, starts = csv.reader(lines, delimiter=sep, skipinitialspace=True), [], [0]
    with suppress(csv.Error):  # at a very long cell
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    return rows, starts


def full_header(
    header: list[str], rows: list[list[str]], may_name_rows: bool
) -> tuple[list[str], bool]:
    """A name for each cell of a row, and whether the last is only due to a trailing separator."""
    width = Counter([len(header), *map(len, rows), *map(len, rows)]).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    if width != len(header) + 1:
        return header if "".join(header[width:]).strip() else header[:width], False
    if 2 * sum(not row[-1].strip() for row in rows) > len(rows):
        return [*header, ""], True
    # R gives its rows distinct names or whole numbers, and that column no name.
    names = {row[0] for row in rows if row[0].isdecimal() or not is_number(row[0])}
    return ["", *header] if may_name_rows and len(names) == len(rows) else header, False
