"""Report notes on how a file's amounts became revenue, and on the orders that disagree with their stated total."""

import re

from duckdb import DuckDBPyConnection

from core.formatting import format_count, format_money
from core.guests import IS_SALE_SQL
from core.ingest import line_amounts
from core.ingest.discount_units import is_amount_undiscounted
from core.ingest.header_aliases import normalize_header
from core.ingest.included_charges import PLAIN_TOTAL_PATTERN, find_included_charges
from core.ingest.parse_plan import ParsePlan
from core.order_totals import TOLERANCE


def describe_reconciliation(plan: ParsePlan, output_scan: str, connection: DuckDBPyConnection) -> list[str]:
    """Return the notes for the converted transactions in `output_scan`. They contain no order numbers."""
    notes = _describe_line_amounts(plan)
    stated_headers = plan.mapping.get("order_subtotal") or plan.mapping.get("charged_total")
    if not (stated_headers and plan.propagates_order_fields):
        return notes
    [(checked_count, mismatch_count, discrepancy, tax_count, tax, discount_count, discount)] = connection.execute(f"""
        WITH converted_lines AS (
            SELECT *, {_build_rate_sql(plan)} AS rate FROM {output_scan} WHERE {IS_SALE_SQL} AND order_id IS NOT NULL
        ), orders AS (
            SELECT max(abs(pricing.discrepancy) * rate) AS discrepancy, sum(pricing.included_tax * rate) AS tax,
                   max(pricing.shipping_discount * rate) AS discount
            FROM converted_lines GROUP BY order_id
        )
        SELECT count(discrepancy), count(*) FILTER (discrepancy > 0), sum(discrepancy),
               count(*) FILTER (tax > 0), sum(tax), count(*) FILTER (discount > {TOLERANCE}), sum(discount)
        FROM orders
    """).fetchall()

    def format_amount(amount: float) -> str:
        return format_money(amount, plan.currency, exact=True)

    checked_orders = format_count(checked_count, "order")
    if mismatch_count:
        notes.append(
            f"In {mismatch_count:,} of {checked_orders}, the lines disagree with {stated_headers[0]}, by "
            f"{format_amount(discrepancy)} in all. Revenue uses the lines. Check for edited orders, fees, or a "
            "discount column that was not read."
        )
    elif checked_count:
        notes.append(f"The lines of {checked_orders} were checked against {stated_headers[0]}, and agree with it.")
    if tax_count:
        notes.append(
            f"Prices include tax in {format_count(tax_count, 'order')}. Revenue excludes that {format_amount(tax)}."
        )
    if discount_count:
        notes.append(
            f"Discounts of {format_amount(discount)} in {format_count(discount_count, 'order')} were on shipping, "
            "and do not reduce revenue."
        )
    return notes


def _build_rate_sql(plan: ParsePlan) -> str:
    """Return SQL for a row's exchange rate, since `pricing` is in the row's own currency."""
    return "coalesce(amount / nullif(foreign_amount, 0), 1)" if any(plan.exchange_rates.values()) else "1"


def _describe_line_amounts(plan: ParsePlan) -> list[str]:
    mapping, notes = plan.mapping, []
    amount_header = (mapping.get("amount") or mapping.get("order_total") or [""])[0]
    added_headers, included_headers, promotion_headers = line_amounts.list_amount_terms(plan)
    if headers := [*added_headers, *included_headers, *promotion_headers]:
        notes.append(f"Revenue is {amount_header}, less {' and '.join(headers)}.")
    elif plan.deducts_discount:
        notes.append(f"Revenue is {amount_header}, less {mapping['discount'][0]}.")
    elif line_amounts.has_row_totals(plan):
        notes.append(
            f"Revenue is {amount_header}, less any discount or tax that {mapping['charged_total'][0]} reveals."
        )
    elif charges := " and ".join(mapping.get("tax", []) + mapping.get("shipping", [])):
        if line_amounts.has_line_charges(plan):
            notes.append(f"Where a line's price shows that {amount_header} includes {charges}, revenue excludes that.")
        elif charge_fields := find_included_charges(plan)[1]:
            notes.append(
                f"Revenue is {amount_header}, less {' and '.join(mapping[name][0] for name in charge_fields)}."
            )
        elif re.fullmatch(PLAIN_TOTAL_PATTERN, normalize_header(amount_header)) or "order_total" in mapping:
            notes.append(f"{amount_header} is used unchanged. If it includes {charges}, revenue is overstated by that.")
    if not (plan.deducts_discount or line_amounts.has_row_totals(plan)) and is_amount_undiscounted(plan):
        notes.append(
            f"{amount_header} equals the quantity times the price, and {mapping['discount'][0]} was not deducted. "
            "If the prices precede the discount, undo the import and use --map amount=."
        )
    if tax_header := line_amounts.find_included_tax_header(plan):
        notes.append(f"In marketplaces whose prices include tax, such as Europe's, revenue excludes {tax_header}.")
    if plan.options.amount_unit == "minor":
        notes.append("Amounts are read as cents: 1999 is 19.99. To change that, undo and use --amount-unit major.")
    if line_amounts.has_item_lists(plan):
        notes.append(
            f"Each product in {mapping['item'][0]} counts as one row. The file has no prices, so an order's revenue "
            "is divided among its products by quantity, and revenue per product is an estimate."
        )
    return notes
