"""Parsing of localized numbers and amounts. A decimal separator is named `point` or `comma`."""

import re
from collections.abc import Iterable

from core import sql
from core.formatting import CURRENCY_SYMBOLS

SPACES = "\\s\u00a0\u202f"
"""The contents of a regular expression character class."""
CURRENCY_PATTERN = "[A-Z]{0,3}[$£€¥₹₩₽₺₪฿]|[A-Z]{3}"
UNIT_PATTERN = f"{CURRENCY_PATTERN}|[Kk]r\\.?|zł|Kč|Fr\\.?|Rs\\.?"
DIGITS_PATTERN = f"[.,]?\\d(?:[\\d.,'’{SPACES}]*\\d)?\\.?"
NUMBER_PATTERN = (
    f"[(+\\-−–{SPACES}]*(?:{UNIT_PATTERN})?[(+\\-−–{SPACES}]*{DIGITS_PATTERN}"
    f"[)\\-{SPACES}]*(?:{UNIT_PATTERN}|%|[CcDd][Rr])?[)\\-{SPACES}]*"
)
AMBIGUOUS_NUMBER_PATTERN = r"[1-9]\d{0,2}[.,]\d{3}"
"""A number such as 1,234, whose separator can be a thousands separator or a decimal separator."""
PATTERNS_BY_SEPARATOR = {
    "point": r"(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?",
    "comma": r"(\d*|\d{1,3}(\.\d{3})+)(,\d*)?",
}
CODES_BY_SYMBOL = {symbol: code for code, symbol in CURRENCY_SYMBOLS.items()} | {
    "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "R$": "BRL",
}  # fmt: skip
DOLLAR_CODES = {"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"}
HEADER_CURRENCIES = {
    *CODES_BY_SYMBOL, *CODES_BY_SYMBOL.values(), *DOLLAR_CODES,
    "CHF", "SEK", "NOK", "DKK", "PLN", "CZK", "HUF", "CNY", "KRW", "ZAR", "AED",
}  # fmt: skip
"""The header suffixes that are accepted as currencies. Others, such as (NET) and (UTC), are ignored."""


def resolve_currency_code(unit: str, base_currency: str | None) -> str:
    """Return the code for the symbol or code `unit`. `$` resolves to `base_currency` if that uses the dollar sign."""
    return base_currency if unit == "$" and base_currency in DOLLAR_CODES else CODES_BY_SYMBOL.get(unit, unit)


def estimate_magnitude(text: str) -> float:
    """Return the absolute value of the number in `text`, or 0 if there is none. An ambiguous separator is `point`."""
    match = re.search(r"\d[\d.,]*|[.,]\d+", text)
    if not match or not (separators := _find_valid_separators(match[0])):
        return 0
    thousands_separator, decimal_separator = ",." if "point" in separators else ".,"
    return float(match[0].replace(thousands_separator, "").replace(decimal_separator, "."))


def is_number_text(text: str) -> bool:
    """Return whether `text` is a number, with an optional sign and unit, under either decimal separator."""
    return bool(re.fullmatch(NUMBER_PATTERN, text)) and bool(_find_valid_separators(text))


def find_required_separators(values: Iterable[str]) -> set[str]:
    """Return each decimal separator that is the only valid one for at least one of `values`."""
    candidates = (_find_valid_separators(text) for text in set(values) if re.fullmatch(NUMBER_PATTERN, text))
    return {separator for separators in candidates if len(separators) == 1 for separator in separators}


def build_digits_sql(cell: str) -> str:
    """Return SQL for the digits, points and commas of the number in `cell`."""
    return f"regexp_replace(regexp_extract({cell}, {sql.quote_literal(DIGITS_PATTERN)}), '[^0-9.,]', '', 'g')"


def build_number_sql(cell: str, default_separator: str) -> str:
    """Return SQL for `cell` as a DOUBLE, which can be NaN or infinite; NULL if it is not a number.

    The decimal separator is detected per value. `default_separator` applies to a value that is valid under both.
    """
    casts = {
        "point": "try_cast(replace(digits, ',', '') AS DOUBLE)",
        "comma": "try_cast(replace(replace(digits, '.', ''), ',', '.') AS DOUBLE)",
    }
    cases = "WHEN regexp_full_match(digits, '0[.,]\\d+') THEN replace(digits, ',', '.')::DOUBLE " + " ".join(
        f"WHEN regexp_full_match(digits, {sql.quote_literal(PATTERNS_BY_SEPARATOR[separator])}) THEN {casts[separator]}"
        for separator in sorted(PATTERNS_BY_SEPARATOR, key=lambda separator: separator != default_separator)
    )
    magnitude = f"list_transform([{build_digits_sql(cell)}], lambda digits: CASE {cases} END)[1]"
    sign = f"CASE WHEN regexp_matches({cell}, '[(\\-−–]|[Cc][Rr]$') THEN -1 ELSE 1 END"
    divisor = f"CASE WHEN contains({cell}, '%') THEN 100 ELSE 1 END"
    fast_path = f"try_cast({cell} AS DOUBLE)"
    if default_separator == "comma":
        fast_path = f"CASE WHEN NOT contains({cell}, '.') THEN try_cast(replace({cell}, ',', '.') AS DOUBLE) END"
    slow_path = (
        f"CASE WHEN regexp_full_match({cell}, {sql.quote_literal(NUMBER_PATTERN)}) "
        f"THEN {magnitude} * {sign} / {divisor} ELSE try_cast({cell} AS DOUBLE) END"
    )
    return f"coalesce({fast_path}, {slow_path})"


def build_finite_sql(value: str) -> str:
    """Return SQL for the DOUBLE expression `value`, or NULL if it is NaN or infinite."""
    return f"CASE WHEN isfinite({value}) THEN {value} END"


def build_currency_unit_sql(cell: str) -> str:
    """Return SQL for the currency symbol or code in `cell`; NULL if it has none."""
    unit = f"nullif(regexp_extract({cell}, {sql.quote_literal(CURRENCY_PATTERN)}), '')"
    return f"CASE WHEN try_cast({cell} AS DOUBLE) IS NULL THEN {unit} END"


def _find_valid_separators(text: str) -> set[str]:
    """Return the decimal separators under which `text` contains a valid number."""
    match = re.search(DIGITS_PATTERN, text)
    if not match:
        return set()
    digits = re.sub(r"[^\d.,]", "", match[0])
    separators = {separator for separator, pattern in PATTERNS_BY_SEPARATOR.items() if re.fullmatch(pattern, digits)}
    if re.match(r"0[.,]", digits):
        separators &= {"point" if digits[1] == "." else "comma"}
    return separators
