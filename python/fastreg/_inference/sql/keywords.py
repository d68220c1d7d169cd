"""The names that SQLite, DuckDB and Spark all read as a column without quotes."""

import re

_RESERVED = """
add all alter analyse analyze and anti any array as asc asof asymmetric at authorization
autoincrement between binary both by case cast check collate collation column commit concurrently
constraint create cross current_date current_path current_time current_timestamp default deferrable
delete desc describe distinct do drop else end escape except exists false fetch for foreign freeze
from full glob grant group having ilike in index initially inner insert intersect into is isnull
join lambda lateral leading left like limit natural not nothing notnull null offset on only or order
outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify raise references
returning right select semi set show similar some summarize symmetric table tablesample then to
trailing transaction true union unique unpack unpivot update using values variadic verbose when
where window with
"""
"""By at least one of them. Other keywords, such as year and value, may name a column."""


def is_plain(name: str) -> bool:
    is_word = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) is not None
    return is_word and name.lower() not in _RESERVED.split()
