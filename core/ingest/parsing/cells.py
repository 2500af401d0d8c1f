"""SQL builders that clean a text cell. Cheap conditions come first, because nearly every cell is already clean.

In each function, `cell` is an SQL expression of type VARCHAR.
"""

from core import sql
from core.schema import FIELDS

WHITESPACE_SQL = sql.quote_literal(" \t\r\n\u00a0")
APOSTROPHE_SQL = sql.quote_literal("'")
NULL_MARKERS_SQL = "('NULL', 'null', '\\N', '#N/A')"
"""Excludes `NA`, which is valid as initials and as Namibia's code. DuckDB compiles five or more to a slow join."""
TRUE_PATTERN = "true|t|yes|y|x|ja|oui|s[ií]|subscribed|opt(ed)?[ _-]?in|active|available|in[ _]?stock"
FALSE_PATTERN = "false|f|no|n|nein|non|inactive|unavailable|discontinued|archived|draft|sold out|out[ _]?of[ _]?stock"
ROUNDED_ID_PATTERN = r"\d(?:[.,]\d+)?[eE]\+\d\d"
"""A long numeric ID that a spreadsheet rounded to scientific notation."""
THOUSANDS_PATTERN = r"[1-9]\d{0,2}[.,]000"
"""An ID such as 1,000 or 12.000, whose zeros are not a decimal part."""
NUMERIC_TEXT_PATTERN = r"[+(]?\d[\d ().+-]*"
ESCAPED_VALUE_PATTERNS = {
    **dict.fromkeys(("customer_id", "family_id", "order_id", "phone", "postcode", "mcc"), r"[^'@]+"),
    **dict.fromkeys(("item", "store"), r"\d[^\sa-z']*"),
}
"""By field, the values whose leading apostrophe is a spreadsheet escape. In `'90s Tee` it is part of the name."""


def build_trim_sql(cell: str) -> str:
    """Return SQL for `cell` with no-break spaces replaced and outer whitespace removed; NULL if it is blank."""
    is_trimmed = f"{cell} >= '!' AND {cell} < '\u00a0' AND NOT suffix({cell}, ' ') AND NOT contains({cell}, '\u00a0')"
    trimmed_cell = f"trim(replace({cell}, '\u00a0', ' '), {WHITESPACE_SQL})"
    return f"CASE WHEN {is_trimmed} THEN {cell} ELSE nullif({trimmed_cell}, '') END"


def build_null_marker_sql(cell: str) -> str:
    """Return SQL for a trimmed `cell`, or NULL if it is one of `NULL_MARKERS_SQL`."""
    return f"CASE WHEN {cell} NOT IN {NULL_MARKERS_SQL} THEN {cell} END"


def build_unescape_sql(cell: str, value_pattern: str) -> str:
    """Return SQL that removes the apostrophe that Shopify writes before a value that matches `value_pattern`."""
    pattern = sql.quote_literal(f"^'({value_pattern})$")
    return f"CASE WHEN prefix({cell}, {APOSTROPHE_SQL}) THEN regexp_replace({cell}, {pattern}, '\\1') ELSE {cell} END"


def build_clean_text_sql(cell: str, field: str) -> str:
    """Return SQL for the stored value of a trimmed `cell` of an ID field or a text field."""
    return _build_identifier_sql(cell, field) if FIELDS[field].type == "id" else build_null_marker_sql(cell)


def build_needs_cleaning_sql(cell: str, field: str) -> str:
    """Return an SQL condition that is true if `cell` cannot be stored verbatim as `field`."""
    clean_cell = build_clean_text_sql(f"({build_trim_sql(cell)})", field)
    return f"({clean_cell} IS DISTINCT FROM {cell} OR {build_is_rounded_sql(cell)})"


def build_is_plain_number_sql(cell: str) -> str:
    """Return an SQL condition that is true if `cell` has only digits. Such an ID or name needs no cleaning."""
    return f"regexp_full_match({cell}, '\\d+')"


def build_is_rounded_sql(cell: str) -> str:
    """Return an SQL condition that is true if `cell` matches `ROUNDED_ID_PATTERN`."""
    return f"(contains({cell}, '+') AND regexp_full_match({cell}, {sql.quote_literal(ROUNDED_ID_PATTERN)}))"


def build_keyword_match_sql(cell: str, pattern: str) -> str:
    """Return an SQL condition that is true if `cell` matches `pattern`, ignoring case and one trailing period."""
    return f"regexp_full_match(lower({cell}), {sql.quote_literal(rf'(?:{pattern})\.?')})"


def build_flag_sql(cell: str, field: str) -> str:
    """Return SQL for `cell` as a boolean. An unrecognized value is false for `marketing_consent`, otherwise NULL."""
    default = "false" if field == "marketing_consent" else "NULL"
    number = f"try_cast(replace({cell}, ',', '.') AS DOUBLE)"
    return f"""CASE WHEN {cell} IS NULL THEN NULL
        WHEN {build_keyword_match_sql(cell, TRUE_PATTERN)} THEN true
        WHEN {build_keyword_match_sql(cell, FALSE_PATTERN)} THEN false
        WHEN isfinite({number}) THEN {number} > 0
        ELSE {default} END"""


def _build_identifier_sql(cell: str, field: str) -> str:
    """17850.0 becomes 17850, ="00123" and '00123 become 00123, 1,000 is unchanged, and an email is lowercased."""
    integer_text = f"regexp_replace({cell}, '^(0|[1-9]\\d*)[.,]0+$', '\\1')"
    integer_text = f"CASE WHEN regexp_full_match({cell}, '{THOUSANDS_PATTERN}') THEN {cell} ELSE {integer_text} END"
    cases = f"WHEN prefix({cell}, '=\"') THEN regexp_replace({cell}, '^=\"([^\"]+)\"$', '\\1')"
    if field in ("customer_id", "email", "family_id"):
        cases += f" WHEN contains({cell}, '@') THEN lower({cell})"
    if value_pattern := ESCAPED_VALUE_PATTERNS.get(field):
        cases += f" WHEN prefix({cell}, {APOSTROPHE_SQL}) THEN {build_unescape_sql(cell, value_pattern)}"
    cases += f" WHEN suffix({cell}, '0') AND (contains({cell}, '.') OR contains({cell}, ',')) THEN {integer_text}"
    identifier = f"CASE WHEN {cell} IN {NULL_MARKERS_SQL} THEN NULL {cases} ELSE {cell} END"
    return f"regexp_replace({identifier}, '^(\\d{{3}})$', '0\\1')" if field == "mcc" else identifier
