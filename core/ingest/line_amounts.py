"""SQL that corrects a line's values for the conventions of its export, before order-level adjustments."""

from core import sql
from core.ingest.header_aliases import normalize_header
from core.ingest.included_charges import find_included_charges
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import cells, numbers
from core.order_totals import TOLERANCE

TIP_HEADERS = ("tip", "tips", "tip amount", "gratuity")
VENDOR_TEXT_FIELDS = ("item", "item_name", "order_id")
ITEM_QUANTITY_PATTERN = r"(-?\d+) ?× "


def list_amount_terms(plan: ParsePlan) -> tuple[list[str], list[str], list[str]]:
    """Return the file's `added_headers`, `included_headers` and `promotion_headers` of its preset.

    The lists are empty if `amount` is mapped to another column than the preset's.
    """
    preset, amount_headers = plan.preset, plan.mapping.get("amount", [])
    if not preset or not set(amount_headers) & set(plan.find_headers(*preset.columns.get("amount", []))):
        return [], [], []
    find_headers = plan.find_headers
    return (
        find_headers(*preset.added_headers),
        find_headers(*preset.included_headers),
        find_headers(*preset.promotion_headers),
    )


def find_included_tax_header(plan: ParsePlan) -> str | None:
    """Return the file's `included_tax_header` of its preset, if `amount` is mapped to the column that includes it."""
    preset = plan.preset
    if not (preset and preset.included_tax_header):
        return None
    is_mapped = plan.mapping.get("amount", [])[-1:] == plan.find_headers(preset.columns["amount"][-1])
    return next(iter(plan.find_headers(preset.included_tax_header)), None) if is_mapped else None


def has_line_charges(plan: ParsePlan) -> bool:
    """Return whether a line's price shows if its amount includes its tax and shipping charge."""
    return {"amount", "unit_price"} <= plan.mapping.keys() and bool({"tax", "shipping"} & plan.mapping.keys())


def has_row_totals(plan: ParsePlan) -> bool:
    """Return whether a row's stated total shows if its amount precedes its discount or includes its tax."""
    return {"amount", "charged_total"} <= plan.mapping.keys() and not (plan.preset and plan.preset.columns)


def deduct_included_charges(plan: ParsePlan, query: str) -> str:
    """Return `query` with the charges that `find_included_charges` reports subtracted from each row's total."""
    total, charge_fields = find_included_charges(plan)
    if not charge_fields:
        return query
    charges = f"least({' + '.join(f'coalesce(abs({field}), 0)' for field in charge_fields)}, abs({total}))"
    return f"SELECT * REPLACE (round({total} - sign({total}) * {charges}, 6) AS {total}) FROM ({query})"


def has_item_lists(plan: ParsePlan) -> bool:
    """Return whether `item` is mapped to the preset's `item_list_header`."""
    header = plan.preset and plan.preset.item_list_header
    return bool(header and "item" in plan.mapping and plan.mapping["item"] == plan.find_headers(header))


def is_net_of_refunds(plan: ParsePlan) -> bool:
    """Return whether the lines exclude their refunds, as in WooCommerce's `Quantity (- Refund)`."""
    headers = plan.mapping.get("amount") or plan.mapping.get("quantity", [])
    return any(normalize_header(header).endswith("refund") for header in headers)


def build_net_amount_sql(plan: ParsePlan, price_amount: str, discount: str) -> str:
    """Return SQL for `amount` after the line's `discount`, and without the charges that it includes.

    `price_amount` is SQL for the amount that is computed from the price.
    """
    if plan.deducts_discount:
        return f"round(amount - sign(amount) * coalesce({discount}, 0), 6)"
    amount = _build_amount_without_charges_sql(price_amount) if has_line_charges(plan) else "amount"
    if has_row_totals(plan):
        shipping, tax = "coalesce(shipping, 0)", "coalesce(tax, 0)"
        residual = f"charged_total - amount - {shipping}"
        tips = ["0", *(_build_cell_amount_sql(plan, header) for header in plan.find_headers(*TIP_HEADERS))]
        is_discounted = " OR ".join(f"abs({residual} - {tax} + {discount} - {tip}) <= {TOLERANCE}" for tip in tips)
        cases = f"WHEN {is_discounted} THEN round(amount - {discount}, 6)"
        if "order_id" not in plan.mapping:  # `order_totals` finds the included tax of an order.
            goods_tax = f"tax * amount / (amount + {shipping})"
            cases += f" WHEN tax > {TOLERANCE} AND abs({residual}) <= {TOLERANCE} THEN round(amount - {goods_tax}, 6)"
        return f"CASE WHEN amount <= 0 THEN amount {cases} ELSE {amount} END"
    if has_line_charges(plan):
        return amount
    added, included, promotions = (
        [_build_cell_amount_sql(plan, header) for header in headers] for headers in list_amount_terms(plan)
    )
    deductions = [f"abs({term})" for term in included] + _list_included_tax_terms(plan)
    deductions += [f"CASE WHEN abs({term}) = abs(shipping) THEN 0 ELSE abs({term}) END" for term in promotions]
    if not added and not deductions:
        return "amount"
    return f"round({' + '.join(['amount', *added])} - sign(amount) * ({' + '.join(deductions) or 0}), 6)"


def clear_empty_cells(plan: ParsePlan, query: str) -> str:
    """Return `query` with the values that its preset writes for a missing value replaced by NULL."""
    if not plan.preset:
        return query
    replacements = []
    if plan.preset.empty_cell:
        empty_cell = sql.quote_literal(plan.preset.empty_cell)
        replacements += [f"nullif({field}, {empty_cell}) AS {field}" for field in VENDOR_TEXT_FIELDS]
    if plan.preset.columns.get("order_discount"):  # An order's other lines can have 0.
        replacements.append("nullif(order_discount, 0) AS order_discount")
    return f"SELECT * REPLACE ({', '.join(replacements)}) FROM ({query})" if replacements else query


def assign_refund_customers(plan: ParsePlan, query: str) -> str:
    """Return `query` with the customer of each `refund` row read from the preset's `refund_customer_header`."""
    name = plan.preset and plan.preset.refund_customer_header
    if not (name and (headers := plan.find_headers(name))):
        return query
    email = cells.build_clean_text_sql(plan.table.get_trimmed_column_name(headers[0]), "email")
    replacements = ", ".join(
        f"CASE WHEN line_type = 'refund' THEN {email} ELSE {field} END AS {field}" for field in ("customer_id", "email")
    )
    return f"SELECT * REPLACE ({replacements}) FROM ({query})"


def split_item_lists(query: str) -> str:
    """Return `query` with one row for each entry of an `item` list. `amount` is prorated by quantity."""
    # A name can contain a comma, so only a comma before a quantity is a delimiter.
    delimited_list = f"regexp_replace(coalesce(item, ''), ', ({ITEM_QUANTITY_PATTERN})', chr(31) || '\\1', 'g')"
    entries = f"string_split({delimited_list}, chr(31))"

    def build_quantity_sql(entry: str) -> str:
        return f"greatest(abs(try_cast(regexp_extract({entry}, '^{ITEM_QUANTITY_PATTERN}', 1) AS DOUBLE)), 1)"

    name = f"nullif(regexp_replace(entry, '^{ITEM_QUANTITY_PATTERN}', ''), '')"
    return f"""
        SELECT * REPLACE (
            {name} AS item, {name} AS item_name,
            {build_quantity_sql("entry")} * CASE WHEN amount < 0 THEN -1 ELSE 1 END AS quantity,
            round(amount * {build_quantity_sql("entry")} / total_quantity, 6) AS amount
        ) FROM (
            SELECT *, unnest(entries) AS entry,
                   list_sum(list_transform(entries, lambda part: {build_quantity_sql("part")})) AS total_quantity
            FROM (SELECT *, {entries} AS entries FROM ({query}))
        )
    """


def _build_amount_without_charges_sql(price_amount: str) -> str:
    """Return SQL for `amount`, less the tax or shipping charge by which it exceeds `price_amount`."""
    charges = ("abs(tax)", "abs(shipping)", "abs(tax) + abs(shipping)")
    cases = " ".join(
        f"WHEN abs(abs(amount) - abs({price_amount}) - ({charge})) <= {TOLERANCE} AND {charge} > 2 * {TOLERANCE} "
        f"THEN round(amount - sign(amount) * ({charge}), 6)"
        for charge in charges
    )
    return f"CASE {cases} ELSE amount END"


def _list_included_tax_terms(plan: ParsePlan) -> list[str]:
    """Return SQL for the preset's `included_tax_header`, on the rows whose amount includes it."""
    if not (plan.preset and (header := find_included_tax_header(plan))):
        return []
    conditions = [f"list_contains({plan.preset.included_tax_currencies}, currency)"]
    conditions += [f"{plan.table.get_trimmed_column_name(name)} IS NULL" for name in plan.mapping["amount"][:-1]]
    return [f"CASE WHEN {' AND '.join(conditions)} THEN abs({_build_cell_amount_sql(plan, header)}) ELSE 0 END"]


def _build_cell_amount_sql(plan: ParsePlan, header: str) -> str:
    """Return SQL for the number in the unmapped column `header`, or 0. It has the decimal separator of `amount`."""
    separator = plan.decimal_separators.get(plan.mapping["amount"][0], "point")
    return f"coalesce({numbers.build_number_sql(plan.build_text_sql(header), separator)}, 0)"
