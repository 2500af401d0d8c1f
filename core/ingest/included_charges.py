"""Decides from the header and the sample whether a total that has no unit price includes tax and shipping."""

import re
from collections.abc import Collection

from core.ingest.header_aliases import normalize_header
from core.ingest.header_words import split_header
from core.ingest.order_level_columns import group_multiline_orders
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing.numbers import estimate_magnitude
from core.order_totals import TAX_TOLERANCE

GRAND_TOTAL_PATTERN = "ordertotal(amount)?|grandtotal|invoicetotal"
"""Normalized headers of a total that includes tax and shipping."""
PLAIN_TOTAL_PATTERN = "(total|gross)(amount|price|paid|charged|sales|value)?|gesamt(betrag|preis)?|brutto(betrag)?"
NET_WORDS = frozenset({"net", "netto", "nettobetrag", "subtotal", "sub", "ex", "excl", "excluding", "before", "ht"})
WHOLE_PERCENTAGES = range(1, 31)
VAT_PERCENTAGES = (5, 10, *range(15, 28))
"""Omits the rates that an added sales tax imitates: 8.25% of an amount is 9% of the remainder."""
MIN_MATCHING_SHARE = 0.8


def find_included_charges(plan: ParsePlan) -> tuple[str, list[str]]:
    """Return the field that holds a row's total, and those of the fields `tax` and `shipping` that it includes."""
    mapping = plan.mapping
    field = "amount" if "amount" in mapping else "order_total"
    charges: list[str] = [name for name in ("tax", "shipping") if name in mapping]
    if not charges or field not in mapping or not mapping.keys().isdisjoint({"unit_price", "charged_total"}):
        return field, []
    header = mapping[field][0]
    has_multiline_orders = bool(group_multiline_orders(plan.table, mapping))
    if re.fullmatch(GRAND_TOTAL_PATTERN, normalize_header(header)):
        return field, [] if has_multiline_orders else charges
    if (plan.preset and plan.preset.columns) or not NET_WORDS.isdisjoint(split_header(header)):
        return field, []
    rows = _list_taxed_rows(plan, header)
    is_tax_added = _has_tax_rate([(total, tax) for total, tax, _ in rows], WHOLE_PERCENTAGES)
    remainders = [(total - tax, tax) for total, tax, _ in rows]
    if re.fullmatch(PLAIN_TOTAL_PATTERN, normalize_header(header)) and not has_multiline_orders:
        goods = [(total - tax - shipping, tax) for total, tax, shipping in rows]
        is_tax_included = any(_has_tax_rate(pairs, WHOLE_PERCENTAGES) for pairs in (remainders, goods))
        return field, [] if is_tax_added and not is_tax_included else charges
    has_vat = len(rows) > 1 and not is_tax_added and _has_tax_rate(remainders, VAT_PERCENTAGES)
    return field, ["tax"] if has_vat and field == "amount" else []


def _list_taxed_rows(plan: ParsePlan, total_header: str) -> set[tuple[float, ...]]:
    """Return the distinct magnitudes of the total, the tax and the shipping charge, for the rows that have tax."""
    headers = [total_header, *(next(iter(plan.mapping.get(name, [])), None) for name in ("tax", "shipping"))]
    indexes = [plan.table.headers.index(header) if header else None for header in headers]
    rows = {
        tuple(0 if index is None else estimate_magnitude(row[index]) for index in indexes) for row in plan.table.sample
    }
    return {row for row in rows if row[1]}


def _has_tax_rate(bases_and_taxes: list[tuple[float, float]], percentages: Collection[int]) -> bool:
    """Return whether, in `MIN_MATCHING_SHARE` of the pairs, the tax is one of `percentages` of the base."""
    match_count = sum(
        base > 0
        and (percentage := round(100 * tax / base)) in percentages
        and abs(tax - base * percentage / 100) <= TAX_TOLERANCE
        for base, tax in bases_and_taxes
    )
    return match_count >= MIN_MATCHING_SHARE * len(bases_and_taxes) > 0
