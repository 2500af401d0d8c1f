"""Date parsing. The order of day, month and year is inferred once for a whole column."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from core import sql
from core.errors import UserError
from core.ingest.options import AmbiguousInputError

ISO_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)?)?")
DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
"""No locale writes the month first in this format."""
TIME_PATTERN = r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))?[\s\x{a0}\x{202f}]*(?:([ap])\.? ?m\b\.?)?"
TIME_ZONE_PATTERN = r"\s*(?:z|utc|gmt)?\s*(?:[+-]\d\d:?(?:\d\d)?)?"
NUMERIC_TIMESTAMP_FORMATS = {
    r"\d{9,10}(\.\d+)?": "make_timestamp(({} * 1e6)::BIGINT)",
    r"\d{13}(\.0)?": "make_timestamp(({} * 1e3)::BIGINT)",
    r"\d{16}(\.0)?": "make_timestamp({}::BIGINT)",
    r"[2-6]\d{4}([.,]\d+)?": "TIMESTAMP '1899-12-30' + to_seconds(round({} * 86400))",
}
"""SQL templates by pattern, for Unix seconds, milliseconds and microseconds, and spreadsheet serial days."""
MONTH_PREFIXES = [
    *("jan ene gen", "feb fev", "mar mrz maer mrt maa", "apr avr abr", "may mai mag mei", "jun juin giu"),
    *("jul juil lug", "aug aou ago", "sep set", "oct okt ott out", "nov", "dec dez dic"),
]
"""Prefixes of each month's name in English, German, French, Spanish, Italian, Dutch and Portuguese."""
DATE_ORDERS = {"day": (2, 1, 0), "month": (2, 0, 1), "year": (0, 1, 2)}
"""The indexes of the year, month and day in a date, keyed by its first component."""


@dataclass(frozen=True)
class DateLookup:
    """The parsed value of each distinct date text in a column."""

    dates_by_text: dict[str, date]
    date_order: str | None
    """A key of `DATE_ORDERS`, or None if no date depends on the order."""


def build_date_part_sql(cell: str) -> str:
    """Return SQL for the text of `cell` without its time of day; NULL for a numeric timestamp."""
    time_pattern = sql.quote_literal("t?" + TIME_PATTERN + TIME_ZONE_PATTERN)
    numeric_pattern = sql.quote_literal("|".join(NUMERIC_TIMESTAMP_FORMATS))
    date_text = f"trim(regexp_replace(lower({cell}), {time_pattern}, ' '))"
    return f"CASE WHEN NOT regexp_full_match({cell}, {numeric_pattern}) THEN {date_text} END"


def build_time_of_day_sql(cell: str) -> str:
    """Return SQL for the time in `cell`, as an interval. The time zone is ignored, so a sale keeps its local date."""
    groups = f"regexp_extract(lower({cell}), {sql.quote_literal(TIME_PATTERN)}, ['h', 'm', 's', 'am_pm'])"
    hours = "CASE hms.am_pm WHEN '' THEN hms.h::INT ELSE hms.h::INT % 12 + 12 * (hms.am_pm = 'p')::INT END"
    seconds = f"({hours}) * 3600 + hms.m::INT * 60 + coalesce(try_cast(hms.s AS DOUBLE), 0)"
    seconds_or_zero = f"list_transform([{groups}], lambda hms: CASE WHEN hms.h <> '' THEN {seconds} ELSE 0 END)[1]"
    return f"to_seconds(CASE WHEN contains({cell}, ':') THEN {seconds_or_zero} ELSE 0 END)"


def build_iso_timestamp_sql(cell: str) -> str:
    """Return SQL that parses `cell` only if it is in ISO format.

    An unguarded cast would ignore `PM`, and parse 01-02-03 as a date in the year 1.
    """
    is_twelve_hour = " OR ".join(f"suffix({cell}, '{suffix}')" for suffix in "Mm. ")
    return f"CASE WHEN {cell} LIKE '____-%' AND NOT ({is_twelve_hour}) THEN try_cast({cell} AS TIMESTAMP) END"


def build_lookup_timestamp_sql(cell: str, lookup: DateLookup) -> str:
    """Return SQL that parses `cell` as a numeric timestamp, or as a date in `lookup` with an optional time."""
    number = f"replace({cell}, ',', '.')::DOUBLE"
    cases = " ".join(
        f"WHEN regexp_full_match({cell}, {sql.quote_literal(pattern)}) THEN {template.format(number)}"
        for pattern, template in NUMERIC_TIMESTAMP_FORMATS.items()
    )
    if not lookup.dates_by_text:
        return f"CASE {cases} END"
    # Unlike a join, an enum lookup preserves the row order.
    keys = ", ".join(map(sql.quote_literal, lookup.dates_by_text))
    values = sql.quote_literal("[" + ", ".join(map(str, lookup.dates_by_text.values())) + "]")
    day = f"({values}::DATE[])[enum_code(try_cast({build_date_part_sql(cell)} AS ENUM({keys})))::INT + 1]"
    return f"CASE {cases} ELSE {day} + {build_time_of_day_sql(cell)} END"


def is_date_text(text: str) -> bool:
    """Return whether `text` is a date with a year and an optional time. Text with only digits does not count."""
    return bool(parse_date_candidates(re.sub(r"t?\d{1,2}:\d\d.*", "", text.lower()), None)) and not text.isdigit()


def parse_date_candidates(text: str, default_year: int | None) -> dict[str, date]:
    """Return the date that the lowercase `text` denotes under each key of `DATE_ORDERS` for which it is valid."""
    ascii_text = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    named_months = [month for word in re.findall(r"[a-z]{3,}", ascii_text) if (month := _parse_month_name(word))]
    parts = re.findall(r"\d+", text.removesuffix(".0") if len(text) == 10 and text[:8].isdigit() else text)
    if len(parts) == 1 and len(digits := parts[0]) == 8 and not named_months:
        iso_candidates = parse_date_candidates(f"{digits[:4]} {digits[4:6]} {digits[6:]}", default_year)
        return iso_candidates or parse_date_candidates(f"{digits[:2]} {digits[2:4]} {digits[4:]}", default_year)
    if len(parts) + bool(named_months) == 2 and default_year and all(len(part) <= 2 for part in parts):
        parts.append(str(default_year))
    if len(parts) + bool(named_months) != 3:
        return {}
    is_year_first = len(parts[0]) == 4
    if named_months:
        parts.insert(1, str(named_months[-1]))
    if is_year_first or (named_months and len(parts[2]) == 4):
        day = _build_date(parts, "year" if is_year_first else "day")
        return dict.fromkeys(DATE_ORDERS, day) if day else {}
    return {
        order: day
        for order in DATE_ORDERS
        if (day := _build_date(parts, "day" if named_months and order == "month" else order))
    }


def build_date_lookup(
    texts: list[str],
    column_description: str,
    requested_order: str | None,
    previous_order: str | None,
    default_year: int | None,
) -> DateLookup:
    """Parse a column's distinct date `texts` under one date order.

    `previous_order` applies only if several orders fit and `requested_order` is None. Raise `AmbiguousInputError`
    if the order or the year is undetermined, and `UserError` if no order fits. Messages name `column_description`.
    """
    candidates = {text: dates for text in sorted(texts) if (dates := parse_date_candidates(text, default_year))}
    yearless_texts = [text for text in texts if text not in candidates and parse_date_candidates(text, 2000)]
    if not default_year and len(yearless_texts) > len(candidates):
        raise AmbiguousInputError(
            f"The dates in {column_description}, such as {min(yearless_texts)}, have no year. Which year are they in?",
            "year",
            {},
            "Answer with --year.",
        )
    valid_orders = [order for order in DATE_ORDERS if all(order in dates for dates in candidates.values())]
    if not valid_orders or (requested_order and requested_order not in valid_orders):
        counterexamples = [
            next(text for text, dates in candidates.items() if order not in dates)
            for order in ([requested_order] if requested_order and valid_orders else ["day", "month"])
            if order not in valid_orders
        ]
        cause = (
            f"{counterexamples[0]} does not have the {requested_order} first"
            if valid_orders
            else f"it has both {' and '.join(counterexamples)}"
        )
        raise UserError(
            f"The dates in {column_description} cannot all be read one way: {cause}. Write them as 2025-12-31."
        )
    lookups = {order: {text: dates[order] for text, dates in candidates.items()} for order in valid_orders}
    spans = {order: max(lookup.values()) - min(lookup.values()) for order, lookup in lookups.items() if lookup}
    # 15/01/24 is also valid as a date in 2015, but parsing days as years makes the column span decades.
    if "year" in spans and len(spans) > 1 and requested_order != "year" and spans.pop("year") >= min(spans.values()):
        del lookups["year"]
    ambiguous_texts = [text for text in candidates if len({lookup[text] for lookup in lookups.values()}) > 1]
    date_order = requested_order or (previous_order if previous_order in lookups else None)
    if not date_order and "day" in lookups and candidates and all(map(DOTTED_DATE.fullmatch, candidates)):
        date_order = "day"
    if ambiguous_texts and not date_order:
        example = ambiguous_texts[0]
        answers = {
            order: f"{order.capitalize()} first: {example} is {lookup[example]:%d %B %Y}"
            for order, lookup in lookups.items()
        }
        raise AmbiguousInputError(
            f"Is the day or the month first in {column_description}? Every date there, such as {example}, fits both.",
            "date_order",
            answers,
        )
    date_order = date_order or next(iter(lookups))
    return DateLookup(lookups[date_order], date_order if ambiguous_texts or len(lookups) == 1 else None)


def _parse_month_name(word: str) -> int | None:
    matches = (month for month, prefixes in enumerate(MONTH_PREFIXES, 1) if word.startswith(tuple(prefixes.split())))
    return next(matches, None)


def _build_date(parts: list[str], order: str) -> date | None:
    year, month, day = (parts[index] for index in DATE_ORDERS[order])
    if len(year) in (2, 4) and len(month) <= 2 and len(day) <= 2:
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        with suppress(ValueError):
            return date(century + int(year), int(month), int(day))
    return None
