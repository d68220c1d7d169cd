"""The one rule for what a column of text means. It looks only at the column's `Evidence`."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from fastreg._errors import DataError
from fastreg._sources.batch import Level, Request
from fastreg._sources.files.cells import is_number
from fastreg._sources.files.evidence import Evidence
from fastreg._sources.files.times import formats_of, stated_order
from fastreg._sources.files.totals import LABELS
from fastreg._sources.labels import is_padded, is_time
from fastreg._sources.scan import option

_BARE_NA, _QUOTED_NA, _ANY_NA = "NA, quoting nothing", "NA, quoting text", "NA, quoting everything"
_MISSING = frozenset({"blank", "gap", _BARE_NA, _QUOTED_NA, _ANY_NA})
_NUMBERS = {"whole", "1.234", "1,234", ".", ",", "power"}
_DATES = {"date", "day first", "month first", "day or month", "odd date", "stated"}
_DURATIONS = {"elapsed", "hours or minutes"}
_WORDS = {"word", "code", "boolean", "month", "hours or minutes"}
_FAMILIES = {"a number": _NUMBERS, "a date": _DATES, "an elapsed time": _DURATIONS}
_FAMILIES["TRUE or FALSE"] = {"boolean"}
_MEASURE = r"([a-z]{1,4} |[<>~≈] ?|)[-+−]?\d[\d.,]*( ?[^\d\s+:.,-][^\s:-]{0,7}|)"
_MOST_LEVELS_WITH_UNITS = 12

Columns = Collection[Evidence]


class Meaning(NamedTuple):
    kind: str
    """numbers, booleans, dates, durations, text, or values: labels that go by what they spell."""
    form: str = "."
    """The decimal mark, or the first field of a time such as 01/02/2024 or 25:30."""
    missing: frozenset[str] = _MISSING
    """The kinds of cell that count as missing."""
    is_sure: bool = True
    """Whether further cells can at worst have the column refused, and never read otherwise."""

    def sure_if(self, condition: object) -> Meaning:
        return self._replace(is_sure=self.is_sure and bool(condition))


def meaning_of(column: Evidence, request: Request, others: Columns) -> Meaning:
    """Raises if the column is faulty or ambiguous, were there no more cells to come."""
    name, stated, counts = column.name, column.options.date_format, column.counts
    kinds, known = counts.keys() - _MISSING, (request.levels or {}).get(name, frozenset())
    is_numeric = name in request.numeric
    is_glance = request.is_new_data and not (column.is_factor or is_numeric)  # only a kind matters
    stated_as_numbers = "stated" in kinds and is_number(column.first["stated"].text)
    if stated_as_numbers and column.count(_NUMBERS) > counts["stated"]:
        kinds.remove("stated")  # they fit a format such as %Y%m%d by chance
    if "error" in kinds and not column.is_text:
        advice = _na(column.first["error"].text, others, _MISSING)
        raise column.refusal("error", f"an error. Correct it; if it means missing, use {advice}.")
    was_text = not stated and any(isinstance(x, str) and not is_padded(x) for x in known)
    if was_text and name in request.group_keys and kinds <= _DATES:
        was_text = not all(map(is_time, known))
    if column.is_text or was_text:
        return _text(column, known, others, is_glance)
    if not kinds:
        is_clear = counts.keys() <= ({"blank", _BARE_NA} if column.options.na is None else set())
        if not (is_numeric or is_clear) and (column.is_factor or _QUOTED_NA in counts):
            return _text(column, known, others, is_glance).sure_if(False)
        return Meaning("numbers").sure_if(is_clear and not is_glance)
    if kinds == {"boolean"} and not (column.is_factor and "gap" in counts):
        return Meaning("booleans").sure_if(known or not column.is_factor)
    if column.is_factor and not ((stated or name == request.ordering) and kinds <= _DATES):
        is_code = "odd date" in kinds and "/" not in column.first["odd date"].text  # as is 1.2.3
        if name in request.group_keys and kinds <= _DATES and not is_code:
            return _dates(column, kinds)._replace(kind="values", is_sure=False)
        return _factor(column, kinds, known, others)
    if kinds <= _NUMBERS:
        return _numbers(column, kinds, others)
    if kinds <= _DATES:
        return _dates(column, kinds).sure_if(not (column.is_factor or stated_as_numbers))
    if kinds <= _DURATIONS:
        return _durations(column, kinds)
    if is_glance and 2 * column.count(_WORDS) > column.count(kinds):
        return _text(column, known, others, is_glance).sure_if(False)
    if kinds == {"month"}:
        trend = option("date_format", next(formats_of(column.first["month"].text), "%Y-%m"))
        effects = f"for an effect of each month, write C({name})"
        raise column.refusal("month", f"a month. For a trend in days, use {trend}; {effects}.")
    if kinds <= _WORDS and not (is_numeric or _has_units(column)):
        return _text(column, known, others, is_glance)
    raise _misfit(column, kinds, is_numeric, others)


def _numbers(column: Evidence, kinds: set[str], others: Columns) -> Meaning:
    stated, marks, unclear = column.options.decimal, kinds & {".", ","}, kinds & {"1.234", "1,234"}
    if marks - {stated} if stated else len(marks) > 1:
        raise column.refusal(
            min(marks - {stated}, key=lambda mark: (column.counts[mark], mark)),
            "whose decimal mark differs from that of other cells, or from the one stated with "
            "decimal= or --decimal. Correct it.",
        )
    if stated or marks or not unclear:
        return Meaning("numbers", stated or min(marks, default="."))
    marks = {mark for each in others for mark in ".," if each.counts[mark] and not each.is_factor}
    are_all_alike = "whole" not in kinds  # as from a writer of three decimals
    may_be_fractions = are_all_alike or column.file_marks == {"."}
    if unclear == {"1.234"} and may_be_fractions and "," not in marks | column.file_marks:
        return Meaning("numbers", is_sure=False)
    if unclear == {"1,234"} and are_all_alike and len(marks) == 1:
        return Meaning("numbers", marks.pop(), is_sure=False)
    raise column.refusal(
        column.earliest(unclear),
        "which may be a fraction or thousands. State the decimal mark: "
        f"{option('decimal', ',')}, or the same with a point.",
    )


def _dates(column: Evidence, kinds: set[str]) -> Meaning:
    if kinds >= {"day first", "month first"}:
        rare = min("month first", "day first", key=column.counts.__getitem__)
        raise column.refusal(rare, "but other cells have day and month the other way. Correct it.")
    shown = "%d" if "day first" in kinds else "%m" if "month first" in kinds else None
    stated = stated_order(column.options.date_format)
    order = stated if stated in ("%d", "%m") else shown
    if unclear := kinds & ({"odd date"} if order else {"odd date", "day or month"}):
        forms = [*dict.fromkeys(formats_of(column.first[kind := column.earliest(unclear)].text))]
        choices = " or ".join([option("date_format", *forms[:1]), *map('"{}"'.format, forms[1:])])
        advice = f", or state their form, which may be {choices}" * bool(forms)
        century = " With %y, years are from 1969 to 2068." * ("%y" in choices)
        raise column.refusal(
            kind,
            f"which could be more than one date. Write dates as 2024-01-31{advice}.{century} "
            + _as_labels(column),
        )
    return Meaning("dates", order or "%d")


def _as_labels(column: Evidence) -> str:
    if column.is_factor:
        return f"If the cells are mere labels, use {option('text', column.name)}."
    return f"If it is a factor, write C({column.name})."


def _durations(column: Evidence, kinds: set[str]) -> Meaning:
    order = stated_order(column.options.date_format)
    if "hours or minutes" in kinds and order not in ("%H", "%M"):
        raise column.refusal(
            "hours or minutes",
            f"which may start with hours or with minutes. Use {option('date_format', '%H:%M')}, or "
            f"the same with %M:%S. If it is a factor, write C({column.name}).",
        )
    return Meaning("durations", "%M" if order == "%M" else "%H")


def _factor(
    column: Evidence, kinds: set[str], known: Collection[Level], others: Columns
) -> Meaning:
    """Labels go by value if all are numbers or all are dates. Otherwise all are text."""
    found = Meaning("values", "") if kinds <= _DATES else None
    if kinds <= _NUMBERS - {"power"}:
        with suppress(DataError):
            found = _numbers(column, kinds, others)._replace(kind="values")
    if found is None:
        return _text(column, known, others).sure_if(kinds - _NUMBERS - _DATES)
    if twin := column.first.get("two spellings"):
        raise column.refusal(
            "two spellings",
            f"and earlier {twin.earlier!r}. If they are different levels, use "
            f"{option('text', column.name)}; if not, write them alike.",
        )
    return found.sure_if(known)


def _text(
    column: Evidence, known: Collection[Level], others: Columns, is_glance: bool = False
) -> Meaning:
    """A fitted model settles all doubt: what is among its `known` levels is never missing."""
    name, options, has_codes = column.name, column.options, "code" in column.counts
    twin = None if column.is_text or name in options.ignore_case else column.first.get("two cases")
    if twin and not (known or is_glance):
        raise column.refusal(
            "two cases",
            f"and earlier {twin.earlier!r}, which differs only in case or type style. Join them "
            f"with {option('ignore_case', name)}, or keep them apart with {option('text', name)}.",
        )
    if known and all(is_number(str(level)) for level in known):
        return Meaning("text")
    if options.na is not None:
        return Meaning("text", missing=frozenset())
    if has_codes and _BARE_NA in column.counts and not (known or is_glance):
        raise column.refusal(
            _BARE_NA,
            f"which may be a code like {column.first['code'].text!r}. If NA is a label wherever it "
            f"is among labels, use {_na('', others, ['blank'])}; if it means missing, use "
            f"{_na('NA', others, ['blank'])}.",
        )
    missing = {"blank", _BARE_NA} if has_codes and not known else {"blank", _BARE_NA, _ANY_NA}
    is_sure = has_codes or known or _ANY_NA not in column.counts
    return Meaning("text", missing=frozenset(missing)).sure_if(is_sure)


def _has_units(column: Evidence) -> bool:
    """Whether the labels are measurements such as "12.5 kg", and not a few such as "2nd"."""
    found = [match for text in column.spellings if (match := re.fullmatch(_MEASURE, text))]
    units = {match[1] + match[2] for match in found}
    are_fine = any(re.search(r"\d[.,]\d", match[0]) for match in found)
    are_alike = len(units) == 1 or all(" " in unit for unit in units)
    is_varied = len(found) > _MOST_LEVELS_WITH_UNITS or (are_fine and are_alike)
    return is_varied and 2 * len(found) > len(column.spellings)


def _misfit(column: Evidence, kinds: set[str], is_numeric: bool, others: Columns) -> DataError:
    """The refusal of the first cell that is not of the kind that most are."""
    may_be_text = not (is_numeric or "amount" in kinds or _has_units(column))
    families = _FAMILIES | ({"a word": _WORDS} if may_be_text else {})
    usual = max(families, key=lambda family: column.count(families[family]))
    kind = column.earliest(kinds - families[usual])
    text, places, row, beside, _ = column.first[kind]
    cells = [beside.get(each.name, "0") for each in others if each.count(_NUMBERS)]
    is_heading = text == column.name or len(set(cells)) > 1 or places.follows_gap(row)
    if cells and is_heading and not any(map(is_number, cells)):
        return column.refusal(
            kind,
            "and the line has no numbers. If a second table starts there, say how many rows of "
            f"data the first has, with {option('rows')}. If it is all one, delete the line.",
        )
    if re.fullmatch(f"(?i){'|'.join(LABELS.values())}", text):
        return column.refusal(kind, "which marks a totals row. Delete such rows.")
    if re.fullmatch(r"[$€£¥] ?[\d.,]+|[\d.,]+ ?[^\d\s.,:/-]\S*", text):
        remedy = "Remove the unit from the column's cells."
    elif usual == "a word" or re.search(r"\d", text):
        remedy = "Correct it."
    elif not kinds & families[usual]:
        remedy = "Labels suit only a factor in a formula."
    else:
        remedy = f"Correct it; if it means missing, use {_na(text[:60], others, _MISSING)}."
    factor = "" if is_numeric else f" If it is a factor, write C({column.name})."
    return column.refusal(kind, f"which is not {usual}. {remedy}{factor}")


def _na(text: str, columns: Columns, kinds: Collection[str]) -> str:
    """Advice to use `na`. Among labels that replaces the usual spellings, so it names them too."""
    labels = [c for c in columns if c.is_factor or c.count(_WORDS) > c.count(_NUMBERS)]
    kinds = sorted({*kinds} - {"gap", _QUOTED_NA})
    usual = [each.first[kind].text for each in labels for kind in kinds if kind in each.first]
    stated = next(iter(columns)).options.na
    return option("na", *dict.fromkeys([text, *(usual if stated is None else stated)]))
