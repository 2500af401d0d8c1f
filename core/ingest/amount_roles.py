"""Checks against the sample whether columns headed as an amount or a price hold what their headers say."""

import re
from collections import defaultdict
from statistics import median

from core.ingest.header_aliases import normalize_header
from core.ingest.header_words import matches_word_rule, split_header
from core.ingest.options import ColumnMapping
from core.ingest.parsing.numbers import estimate_magnitude
from core.ingest.readers.table import Table

COUNT_OR_MONEY_HEADERS = ("amount", "amt", "sales")
MAX_MEDIAN_UNIT_COUNT = 10
MIN_AGREEING_SHARE = 0.8
MIN_EVIDENCE_ROW_COUNT = 5
PRICE_TOLERANCE = 0.011
"""The largest difference between two prices that rounding to cents explains."""


def correct_amount_roles(table: Table, mapping: ColumnMapping, fixed_fields: set[str]) -> None:
    """Move columns of `mapping` between `amount`, `quantity` and `unit_price`, other than `fixed_fields`.

    If `Amount` holds units and the sample does not show what the money column is, unmap both, so that the user is
    asked.
    """
    if "amount" in fixed_fields:
        return
    holds_units = "quantity" not in fixed_fields and _can_be_unit_count(table, mapping)
    if holds_units and median(_list_magnitudes(table, mapping["amount"][0])) > MAX_MEDIAN_UNIT_COUNT:
        # Large integers beside prices with cents are wholesale quantities or rounded totals.
        prices = _list_magnitudes(table, mapping["unit_price"][0]) if mapping.get("unit_price") else []
        if not any(price % 1 for price in prices):
            return
        if "unit_price" not in fixed_fields:
            del mapping["amount"], mapping["unit_price"]
            return
    if holds_units:
        mapping["quantity"] = mapping.pop("amount")
        if len(total_headers := _list_other_amount_headers(table, mapping)) == 1:
            mapping["amount"] = total_headers
    elif "unit_price" not in mapping and all(map(mapping.get, ("amount", "quantity"))):
        _correct_unit_amount(table, mapping)
        return
    if mapping.get("amount") or "unit_price" in fixed_fields or not mapping.get("unit_price"):
        return
    if not mapping.get("quantity") or {"unit", "each", "per"}.intersection(split_header(mapping["unit_price"][0])):
        return
    is_line_total = _is_price_line_total(table, mapping)
    if is_line_total:
        mapping["amount"] = mapping.pop("unit_price")
    elif is_line_total is None and holds_units:
        del mapping["unit_price"]


def _correct_unit_amount(table: Table, mapping: ColumnMapping) -> None:
    """Map a column headed `Amount` or `Value` as `unit_price` if it does not change with the quantity.

    `Value` commonly means either, so it is unmapped if the sample shows neither.
    """
    words = split_header(mapping["amount"][0])
    if words not in (("amount",), ("value",)) or set(_list_magnitudes(table, mapping["quantity"][0])) <= {0, 1}:
        return
    pair_count, proportional_count, constant_count = _compare_lines(table, mapping, "amount")
    if constant_count >= max(MIN_EVIDENCE_ROW_COUNT, MIN_AGREEING_SHARE * pair_count):
        mapping["unit_price"] = mapping.pop("amount")
    elif words == ("value",) and proportional_count <= constant_count:
        del mapping["amount"]


def _list_other_amount_headers(table: Table, mapping: ColumnMapping) -> list[str]:
    used_headers = {header for field in ("amount", "quantity", "unit_price") for header in mapping.get(field, [])}
    return [
        header
        for header in table.headers
        if header not in used_headers and matches_word_rule(header, "amount") and any(_list_magnitudes(table, header))
    ]


def _list_magnitudes(table: Table, header: str) -> list[float]:
    index = table.headers.index(header)
    return [estimate_magnitude(row[index]) for row in table.sample]


def _can_be_unit_count(table: Table, mapping: ColumnMapping) -> bool:
    """Return whether a column headed `Amount` has integers that are not multiples of another money column."""
    header = next(iter(mapping.get("amount", [])), "")
    if mapping.get("quantity") or normalize_header(header) not in COUNT_OR_MONEY_HEADERS:
        return False
    values = table.list_sample_values(header)
    if not values or not all(re.fullmatch(r"-?\d+(\.0)?", text) for text in values):
        return False
    counts = _list_magnitudes(table, header)
    for money_header in [*mapping.get("unit_price", []), *_list_other_amount_headers(table, mapping)]:
        pairs = [pair for pair in zip(counts, _list_magnitudes(table, money_header), strict=True) if all(pair)]
        # A line total is a multiple of its price.
        if sum(count % price != 0 for count, price in pairs) > len(pairs) / 2:
            return True
    return False


def _is_price_line_total(table: Table, mapping: ColumnMapping) -> bool | None:
    """Return whether the `unit_price` column grows in proportion to the quantity, or None if that is undetermined."""
    if set(_list_magnitudes(table, mapping["quantity"][0])) <= {0, 1}:
        return False
    _, proportional_count, constant_count = _compare_lines(table, mapping, "unit_price")
    evidence_count = proportional_count + constant_count
    if evidence_count >= MIN_EVIDENCE_ROW_COUNT and proportional_count >= MIN_AGREEING_SHARE * evidence_count:
        return True
    return False if constant_count > proportional_count else None


def _compare_lines(table: Table, mapping: ColumnMapping, field: str) -> tuple[int, int, int]:
    """Compare each line with the first line of the same product that has another quantity.

    Return the number of pairs, of those in which `field` is proportional to the quantity, and of those in which it
    is constant.
    """
    key_header = next((mapping[name][0] for name in ("item", "category") if mapping.get(name)), None)
    if not key_header:
        return 0, 0, 0
    quantities, prices = (_list_magnitudes(table, mapping[name][0]) for name in ("quantity", field))
    key_index = table.headers.index(key_header)
    prices_by_key: dict[str, dict[float, float]] = defaultdict(dict)
    pair_count = proportional_count = constant_count = 0
    for row, quantity, price in zip(table.sample, quantities, prices, strict=True):
        if not (quantity and price):
            continue
        prices_by_quantity = prices_by_key[row[key_index]]
        if other_quantity := next((other for other in prices_by_quantity if other != quantity), None):
            other_price = prices_by_quantity[other_quantity]
            pair_count += 1
            constant_count += abs(price - other_price) < PRICE_TOLERANCE
            proportional_count += abs(price / quantity - other_price / other_quantity) < PRICE_TOLERANCE
        prices_by_quantity.setdefault(quantity, price)
    return pair_count, proportional_count, constant_count
