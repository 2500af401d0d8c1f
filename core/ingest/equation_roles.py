"""Corrects a column mapping from the equations that the sample's values satisfy."""

from itertools import permutations
from statistics import median

from core.ingest.amount_equations import (
    MIN_MATCHING_SHARE,
    find_amount_equations,
    is_revenue_header,
    read_numeric_columns,
)
from core.ingest.header_words import split_header
from core.ingest.options import ColumnMapping
from core.ingest.order_level_columns import group_multiline_orders
from core.ingest.readers.table import Table
from core.order_totals import TOLERANCE

PRODUCT_ROLES = ("quantity", "unit_price", "amount")
ROW_COUNT = 60
MAX_COLUMN_COUNT = 12
MIN_EVIDENCE_COUNT = 2
"""The number of distinct matching rows, with neither factor 1, that exclude a coincidence."""
MAX_UNIT_COUNT = 1000


def map_product_columns(table: Table, mapping: ColumnMapping) -> None:
    """Add the missing `PRODUCT_ROLES` to `mapping`, if exactly one choice satisfies quantity * unit_price = amount."""
    missing_roles = [role for role in PRODUCT_ROLES if role not in mapping]
    if not missing_roles or [] in map(mapping.get, PRODUCT_ROLES) or mapping.get("debit") or mapping.get("order_total"):
        return
    # With a quantity and a price, the amount is computed.
    if missing_roles == ["amount"] or not (unused_columns := _read_unused_columns(table, mapping)):
        return
    known_headers = {role: mapping[role][0] for role in PRODUCT_ROLES if role in mapping}
    columns = unused_columns | read_numeric_columns(table, list(known_headers.values()), table.sample[:ROW_COUNT])
    solutions = []
    for headers in permutations(unused_columns, len(missing_roles)):
        solution = known_headers | dict(zip(missing_roles, headers, strict=True))
        quantities, prices, amounts = (columns.get(solution[role], []) for role in PRODUCT_ROLES)
        rows = [row for row in zip(quantities, prices, amounts, strict=False) if all(row) and 1 not in row[:2]]
        matches = [row for row in rows if abs(row[0] * row[1] - row[2]) <= TOLERANCE]
        if len(set(matches)) < MIN_EVIDENCE_COUNT or len(matches) < MIN_MATCHING_SHARE * len(rows):
            continue
        is_count = not any(quantity % 1 for quantity in quantities) and median(quantities) < median(prices)
        if is_count or not known_headers.keys().isdisjoint({"quantity", "unit_price"}):
            solutions.append(solution)
    # An amount that its header identifies needs no price, which would change how its tax is detected.
    if len(solutions) == 1:
        roles = [role for role in missing_roles if role != "unit_price" or "amount" in missing_roles]
        mapping.update({role: [solutions[0][role]] for role in roles})


def select_net_amount(table: Table, mapping: ColumnMapping) -> None:
    """Set `amount` in `mapping` to the column that excludes the charges and, if one does, follows the discount."""
    if not (equations := find_amount_equations(table, mapping)):
        return
    header = next(iter(mapping.get("amount") or mapping.get("order_total") or []), None)
    orders = group_multiline_orders(table, mapping)
    if not mapping.get("amount") and (mapping.get("unit_price") or orders):
        return
    header = header or equations[0].total_header
    if gross := next((item for item in equations if item.total_header == header and item.charges), None):
        mapped_charges = {(name, "money") for field in ("tax", "shipping") for name in mapping.get(field, [])}
        if not gross.base_header:
            # `line_amounts` subtracts the mapped charges, row by row.
            if not mapped_charges.issuperset(gross.charges):
                del mapping["amount"]
            return
        header = gross.base_header
    equations = [equation for equation in equations if equation.base_header == header]
    if net := next((equation for equation in equations if not equation.charges), None):
        header = net.total_header
    # An order's own total also satisfies the equation on orders of one line.
    if orders and all(len({row[header] for row in rows} - {""}) <= 1 for rows in orders):
        return
    mapping["amount"] = [header]
    for field in ("order_total", "order_subtotal", "charged_total"):
        if field == "order_total" or mapping.get(field) == [header]:
            mapping.pop(field, None)
    if charged := next((equation for equation in equations if equation.charges), None):
        mapping.setdefault("charged_total", [charged.total_header])


def find_unmapped_count_header(table: Table, mapping: ColumnMapping) -> str | None:
    """Return a column that can be the quantity, if the amount would otherwise be the price of one unit."""
    if "unit_price" not in mapping or not mapping.keys().isdisjoint({"quantity", "amount"}):
        return None
    is_per_unit = bool({"unit", "each", "per"}.intersection(split_header(mapping["unit_price"][0])))
    for header, values in _read_unused_columns(table, mapping).items():
        if {"quantity", "units"}.intersection(split_header(header)):
            return header
        is_count = all(value % 1 == 0 and value < MAX_UNIT_COUNT for value in values) and max(values) > 1
        if (
            is_per_unit
            and is_count
            and not {"id", "age", "rating", "code", "month", "day"}.intersection(split_header(header))
        ):
            return header
    return None


def find_unmapped_discount_header(table: Table, mapping: ColumnMapping) -> str | None:
    """Return a numeric column that is headed as a discount, if the amount is the price and no discount is mapped."""
    if "unit_price" not in mapping or not mapping.keys().isdisjoint({"amount", "discount", "order_discount"}):
        return None
    headers = [header for header in table.headers if "discount" in split_header(header)]
    headers = [header for header in headers if not any(header in mapped_headers for mapped_headers in mapping.values())]
    return next(
        (header for header, values in read_numeric_columns(table, headers, table.sample).items() if any(values)), None
    )


def _read_unused_columns(table: Table, mapping: ColumnMapping) -> dict[str, list[float]]:
    used_headers = {header for headers in mapping.values() for header in headers}
    headers = [header for header in table.headers if header not in used_headers and is_revenue_header(header)]
    return dict(list(read_numeric_columns(table, headers, table.sample[:ROW_COUNT]).items())[:MAX_COLUMN_COUNT])
