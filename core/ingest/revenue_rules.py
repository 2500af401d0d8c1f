"""SQL for the net amount of each transaction line, after discounts and refunds."""

from core import order_pricing, row_types, sql
from core.ingest import line_amounts
from core.ingest.header_aliases import extract_currency_suffix, normalize_header
from core.ingest.parse_plan import ParsePlan
from core.ingest.parsing import cells, numbers
from core.ingest.row_classification import build_row_type_sql
from core.ingest.value_conventions import convert_minor_units, negate_unsigned_returns
from core.order_pricing import BAD_AMOUNT
from core.schema import FIELDS, NOT_A_SALE, SCHEMAS, SQL_TYPES

NON_REFUND_CREDIT_REASON = "Money coming in that is not a refund"
MAX_AMOUNT = 1e15

AMOUNT_FIELDS = frozenset({"amount", "unit_price", "debit", "order_total"})
"""The fields from which a line's amount can be computed."""
STATED_TOTAL_FIELDS = frozenset({"order_subtotal", "charged_total"})
ORDER_LEVEL_FIELDS = frozenset({"order_discount", "order_total", "refunded", "status", "cancelled"})
FAILED_STATUS_PATTERN = (
    "fail|declin|denied|reject|expired|draft|trash|abandon|incomplete|fehlgeschlagen"
    "|requires.payment|pending.payment|wc-pending|uncaptured|unpaid|awaiting.payment|wc-on-hold"
    "|rechazad|recusad|fallid|refusé|échou|rifiutat|abgelehnt|gagal"
)
PAYMENT_STATUS_HEADERS = ("paymentstatus", "financialstatus")
"""Normalized headers under which `pending` is unpaid. Elsewhere it can describe delivery or a bank's posting."""
REVERSED_STATUS_PATTERN = (
    "^(wc-|fully.)?(refunded|returned|revers|revert)|cancel|void|storn|ann?ul|erstattet|returned to se"
    r"|^(rto\b|devuelt|devolvid|reembolsad|rembours|rimborsat|retourn|(di)?batal|iptal|iade|отмен|возврат)"
)
UNREVERSED_STATUS_PATTERN = (
    "(not|non|un).?(cancell?ed|void(ed)?|refunded|returned)"
    "|(cancel(l?ation)?|refund|return)(.request)?.(rejected|denied|declined|failed|withdrawn)"
)
"""Statuses of a sale that stands, although they contain a keyword of a failed or reversed one."""
NOT_CANCELED_PATTERN = f"0|n/?a|none|-+|{cells.FALSE_PATTERN}"
DEBIT_PATTERN = "debit|dr|d|soll|s|af"
CREDIT_PATTERN = "credit|cr|c|haben|h|bij"
REFUND_PATTERN = "refund|return|reversal|credit note|erstattung|retoure|storno|rembours|reembols|devoluc"
INCOME_PATTERN = (
    r"\b(salary|payroll|wages|gehalt|lohn|salaire|n[oó]mina|interest|zinsen|tax refund|steuererstattung"
    r"|payment received|thank you|autopay)\b"
)
PAYEE_STOP_WORD_PATTERN = (
    r"\b(card|payment|purchase|pos|debit|credit|direct|visa|transfer|online|to|from|at|kartenzahlung)\b"
)


def build_currency_sql(plan: ParsePlan, currency_column: str | None) -> str:
    """Return SQL for a row's currency: `currency_column`, else the amount's symbol, else its header's suffix."""
    sources = [f"upper({currency_column})"] if currency_column else []
    for field in ("amount", "debit", "credit", "unit_price", "order_total"):
        for header in plan.mapping.get(field, []):
            if not plan.has_native_type(header, "money"):
                sources.append(numbers.build_currency_unit_sql(plan.build_text_sql(header)))
            if (suffix := extract_currency_suffix(header)) in numbers.HEADER_CURRENCIES:
                sources.append(sql.quote_literal(suffix))
    return f"coalesce({', '.join(sources)}, NULL::VARCHAR)" if sources else "NULL::VARCHAR"


def build_sale_lines_sql(plan: ParsePlan, typed_query: str) -> str:
    """Return a query that adds net amounts in the base currency, and status flags, to the rows of `typed_query`."""
    null_columns = "".join(
        f", NULL::{SQL_TYPES[FIELDS[field].type]} AS {field}"
        for field in SCHEMAS["transactions"].mappable_fields
        if field not in plan.mapping and field not in ("currency", "customer_id")
    )
    query = line_amounts.clear_empty_cells(plan, f"SELECT *{null_columns} FROM ({typed_query})")
    query = negate_unsigned_returns(plan, convert_minor_units(plan, query))
    query = line_amounts.deduct_included_charges(plan, query)
    query = f"SELECT *, {build_row_type_sql(plan)} AS line_type FROM ({query})"
    query = _compute_line_amounts(plan, line_amounts.assign_refund_customers(plan, query))
    if plan.pairs_refunds:
        query = _reject_paired_refunds(query)
    if line_amounts.has_item_lists(plan):
        query = line_amounts.split_item_lists(query)
    query = _apply_adjustments(plan, query)
    if plan.is_bank_statement:
        is_bank_account = plan.spending_sign == "negative" or bool({"debit", "direction"} & plan.mapping.keys())
        query = _flag_non_refund_credits(query, is_bank_account)
    if rates := {unit: rate for unit, rate in plan.exchange_rates.items() if rate}:
        cases = " ".join(f"WHEN {sql.quote_literal(unit)} THEN {rate}" for unit, rate in rates.items())
        converted_columns = ", ".join(
            f"round({field} * CASE currency {cases} ELSE 1 END, 6) AS {field}"
            for field in ("amount", "unit_price", "discount", "refunded")
        )
        query = f"SELECT * REPLACE ({converted_columns}), amount AS foreign_amount FROM ({query})"
    return query


def has_order_level_fields(plan: ParsePlan) -> bool:
    """Return whether `plan` maps an adjustment, a status or a stated total that can apply to a whole order."""
    has_stated_total = "order_id" in plan.mapping and not STATED_TOTAL_FIELDS.isdisjoint(plan.mapping)
    return has_stated_total or plan.is_seller_report or not ORDER_LEVEL_FIELDS.isdisjoint(plan.mapping)


def list_sale_rejection_rules(plan: ParsePlan) -> list[tuple[str, str]]:
    """Return (SQL condition, rejection reason) pairs for the rows of `build_sale_lines_sql`, in priority order."""
    rules = row_types.list_row_type_rules()
    rules += [(f"NOT coalesce(abs(amount) < {MAX_AMOUNT}, false)", BAD_AMOUNT), ("void", NOT_A_SALE)]
    if plan.is_bank_statement:
        rules.append(("is_non_refund_credit", NON_REFUND_CREDIT_REASON))
    return rules + [
        (f"currency = {sql.quote_literal(unit)}", f"In another currency ({unit})")
        for unit, rate in plan.exchange_rates.items()
        if not rate
    ]


def _compute_line_amounts(plan: ParsePlan, query: str) -> str:
    mapping = plan.mapping
    gross_amount = "quantity * unit_price" if "quantity" in mapping else "unit_price"
    discount = "abs(discount)"
    if plan.discount_unit != "money":
        rate = "abs(discount) / 100" if plan.discount_unit == "percent" else "abs(discount)"
        undiscounted_amount = "amount" if plan.deducts_discount else f"amount / nullif(1 - {rate}, 0)"
        discount = f"round({rate} * abs(coalesce({gross_amount}, {undiscounted_amount})), 6)"
    price_amount = f"round({gross_amount} - sign({gross_amount}) * coalesce({discount}, 0), 6)"
    net_amount = line_amounts.build_net_amount_sql(plan, price_amount, discount)
    sources = [f"-({net_amount})" if plan.spending_sign == "negative" else net_amount]
    if plan.is_bank_statement and "direction" in mapping:
        sources.insert(0, f"CASE WHEN regexp_full_match(lower(direction), '{DEBIT_PATTERN}') THEN abs(amount) END")
        sources.insert(0, f"CASE WHEN regexp_full_match(lower(direction), '{CREDIT_PATTERN}') THEN -abs(amount) END")
    if "debit" in mapping:
        debits = plan.table.list_sample_values(*mapping["debit"])
        sign = "-" if 2 * sum("-" in text or "(" in text for text in debits) > len(debits) else ""
        net_debit = f"coalesce({sign}debit, 0) - coalesce(abs(credit), 0)"
        sources.append(f"CASE WHEN coalesce(debit, credit) IS NOT NULL THEN {net_debit} END")
    if "unit_price" in mapping:
        # Only an empty amount is computed from the price. A nonempty amount that fails to parse rejects the row.
        is_empty = [f"{plan.table.get_trimmed_column_name(header)} IS NULL" for header in mapping.get("amount", [])]
        sources.append(f"CASE WHEN {' AND '.join(is_empty) or 'true'} THEN {price_amount} END")
    if AMOUNT_FIELDS.isdisjoint(mapping):  # Queries identify a sale by `amount > 0`.
        sources = ["CASE WHEN quantity < 0 THEN -1 ELSE 1 END::DOUBLE"]
        query = f"SELECT * REPLACE (NULL::DOUBLE AS refunded, NULL::DOUBLE AS order_discount) FROM ({query})"
    failed_pattern = FAILED_STATUS_PATTERN
    if any(normalize_header(header) in PAYMENT_STATUS_HEADERS for header in mapping.get("status", [])):
        failed_pattern += "|^pending$"
    amount = f"coalesce({', '.join(sources)})"
    status = f"""CASE WHEN regexp_full_match(lower(status), '{UNREVERSED_STATUS_PATTERN}') AND {amount} > 0
                           AND line_type IS DISTINCT FROM 'refund' THEN '' ELSE lower(status) END"""
    is_canceled = f"cancelled IS NOT NULL AND NOT {cells.build_keyword_match_sql('cancelled', NOT_CANCELED_PATTERN)}"
    # `failed` and `undone` are stored, as members of the struct column `pricing`.
    return f"""
        SELECT * REPLACE (
                   CASE WHEN line_type = 'refund' THEN -abs({amount}) ELSE {amount} END AS amount,
                   {discount} AS discount
               ),
               coalesce(regexp_matches({status}, '{failed_pattern}') OR line_type = 'unpaid', false) AS failed,
               coalesce(regexp_matches({status}, '{REVERSED_STATUS_PATTERN}') OR line_type = 'cancelled', false)
                   OR {is_canceled} AS undone,
               {row_types.build_excluded_type_sql("line_type")} AS excluded_type,
               {line_amounts.is_net_of_refunds(plan)} AS is_net_of_refunds
        FROM ({query})
    """


def _reject_paired_refunds(query: str) -> str:
    """Mark a refund line as failed if its sale is marked as refunded: that sale is already rejected."""
    has_reversed_sale = "bool_or(undone AND amount > 0) OVER (PARTITION BY customer_id, abs(amount))"
    # The window function reorders rows, but a merge relies on a file's first and last rows.
    return f"""
        SELECT * EXCLUDE (line_index) REPLACE (failed OR coalesce(undone AND {has_reversed_sale}, false) AS failed)
        FROM (SELECT *, row_number() OVER () AS line_index FROM ({query})) ORDER BY line_index
    """


def _apply_adjustments(plan: ParsePlan, query: str) -> str:
    """Apply discounts, refunds and statuses, and keep their inputs in the struct column `pricing`."""
    inputs = ", ".join(f"{name} := {name}" for name in order_pricing.PRICING_INPUTS)
    # In a seller report without a status field, each row has its own type.
    has_status = "true" if plan.is_seller_report and "status" not in plan.mapping else "status IS NOT NULL"
    query = f"SELECT *, {has_status} AS has_status, struct_pack({inputs}) AS pricing FROM ({query})"
    if plan.propagates_order_fields:
        query = order_pricing.apply_order_adjustments(query, "order_id", _build_layout_flags(plan))
    else:
        query = order_pricing.apply_line_adjustments(query)
    defaults = dict.fromkeys(order_pricing.LAYOUT_FLAGS, "false")
    defaults |= dict.fromkeys(order_pricing.RECONCILIATION_RESULTS, "NULL")
    results = ", ".join(
        f"{name} := {name if plan.propagates_order_fields else default}" for name, default in defaults.items()
    )
    pricing = f"struct_insert(pricing, {results})::{order_pricing.PRICING_TYPE}"
    return f"SELECT * REPLACE ({pricing} AS pricing) FROM ({query})"


def _build_layout_flags(plan: ParsePlan) -> dict[str, str]:
    # A column that varies within any order is line-level, not order-level.
    flags = {f"{name}_by_line": f"bool_or(min({name}) <> max({name})) OVER ()" for name in order_pricing.ADJUSTMENTS}
    # A line without a status inherits its order's if over 90% of orders have one. A layout that also has a
    # cancellation column (Shopify's) is order-level even in a short file that starts in the middle of an order.
    is_ambiguous = "status" in plan.mapping and "cancelled" not in plan.mapping
    return flags | {"status_by_order": "avg(bool_or(has_status)::INT) OVER () > 0.9" if is_ambiguous else "true"}


def _flag_non_refund_credits(query: str, is_bank_account: bool) -> str:
    """Add the column `is_non_refund_credit`. A credit with a merchant category code is always a refund.

    Otherwise, a credit that matches `INCOME_PATTERN` is not a refund. On a card statement, where purchases are
    positive, every other credit is one. On a bank account it must also match `REFUND_PATTERN`, or come from a payee
    who was paid at least that amount.
    """
    description = "lower(concat_ws(' ', item, item_name, description, category))"
    payee = f"regexp_replace(lower(coalesce(item, '')), '{PAYEE_STOP_WORD_PATTERN}|[^\\pL]', '', 'g')[:8]"
    payee_total = f"sum(greatest(amount, 0)) OVER (PARTITION BY customer_id, {payee})"
    is_refund = "true"
    if is_bank_account:
        is_refund = f"regexp_matches({description}, '{REFUND_PATTERN}') OR {payee_total} >= -amount"
    is_income = f"regexp_matches({description}, '{INCOME_PATTERN}') OR NOT ({is_refund})"
    return f"""
        SELECT *, amount < 0 AND coalesce(mcc, '0000') IN ('0', '0000') AND ({is_income}) AS is_non_refund_credit
        FROM ({query})
    """
