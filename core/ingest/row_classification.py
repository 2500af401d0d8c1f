"""SQL that assigns a type to each transaction row, from the preset's rules and then from the general ones."""

from itertools import groupby

from core import sql
from core.ingest.header_aliases import RowTypeRule, load_row_type_rules
from core.ingest.header_words import is_merchant_header
from core.ingest.parse_plan import ParsePlan

PRODUCT_NAME_FIELDS = ("item_name", "item", "description")
TOTAL_LABEL_PATTERN = (
    r"((grand|sub|daily|day|monthly|order|invoice)[ -]?)?totals?:?|totals? for .*|(zwischen|gesamt)?summe:?|gesamt:?"
)


def build_row_type_sql(plan: ParsePlan) -> str:
    """Return SQL for a row's type, or NULL if no rule matches. It reads the typed fields and the trimmed cells."""
    scope = "statement" if plan.is_bank_statement else None if _has_merchant_items(plan) else "shop"
    rules = [*(plan.preset.row_types if plan.preset else []), *load_row_type_rules()]
    rules = [rule for rule in rules if rule.scope in (None, scope) and _build_rule_condition(plan, rule)]
    cases = []
    for has_product_pattern, adjacent_rules in groupby(rules, lambda rule: bool(rule.fields.get("product"))):
        group = list(adjacent_rules)
        group_cases = " ".join(
            f"WHEN {_build_rule_condition(plan, rule)} THEN {sql.quote_literal(rule.type)}" for rule in group
        )
        if has_product_pattern and (product := _get_field_sql(plan, "product")):
            # One combined pattern excludes nearly every row, in the time that each of the patterns would take.
            is_candidate = _build_match_sql(product, "|".join(rule.fields["product"] for rule in group))
            row_type = f"CASE {group_cases} END"
            group_cases = f"WHEN CASE WHEN {is_candidate} THEN {row_type} IS NOT NULL END THEN {row_type}"
        cases.append(group_cases)
    return f"CASE {' '.join(cases)} WHEN {_build_is_total_sql(plan, scope == 'shop')} THEN 'subtotal' END"


def _has_merchant_items(plan: ParsePlan) -> bool:
    """Return whether the items are merchants, which can be called Total or sell gift cards."""
    headers = [*plan.mapping.get("item", []), *plan.mapping.get("item_name", [])]
    return "mcc" in plan.mapping or any(map(is_merchant_header, headers))


def _get_field_sql(plan: ParsePlan, field: str) -> str | None:
    fields = [name for name in (PRODUCT_NAME_FIELDS if field == "product" else [field]) if name in plan.mapping]
    return f"coalesce({', '.join(fields)})" if fields else None


def _build_match_sql(cell: str, pattern: str) -> str:
    if not pattern:
        return f"{cell} IS NULL"
    return f"regexp_full_match({cell}, {sql.quote_literal(pattern)}, 'i')"


def _build_rule_condition(plan: ParsePlan, rule: RowTypeRule) -> str | None:
    """Return the SQL condition of `rule`, or None if the file lacks one of its columns."""
    conditions = []
    for name, pattern in rule.headers.items():
        if not (headers := plan.find_headers(name)) or headers == plan.mapping.get("refunded"):
            return None
        conditions.append(_build_match_sql(plan.table.get_trimmed_column_name(headers[0]), pattern))
    for prefix, patterns in (("", rule.fields), ("NOT ", rule.except_fields)):
        for field, pattern in patterns.items():
            if not (cell := _get_field_sql(plan, field)):
                return None
            conditions.append(prefix + _build_match_sql(cell, pattern))
    if rule.can_be_product:
        has_own_code = f"item <> item_name AND NOT {_build_match_sql('item', rule.fields['product'])}"
        conditions.append(f"NOT coalesce({has_own_code} OR abs(quantity) > 1, false)")
    if rule.sign:
        conditions.append(f"amount {'>' if rule.sign == 'positive' else '<'} 0")
    return " AND ".join(conditions) or "true"


def _build_is_total_sql(plan: ParsePlan, is_shop: bool) -> str:
    """Return an SQL condition for a row that has a label such as `Total` instead of a customer or a product."""
    product = _get_field_sql(plan, "product")
    # Reading the trimmed cells would trim every column of every row.
    raw_cells = f"concat_ws(chr(31), {', '.join(map(plan.build_text_sql, plan.table.headers))})"
    has_label = _build_match_sql(raw_cells, rf"(.*\x1f)? *({TOTAL_LABEL_PATTERN}) *(\x1f.*)?")
    # Each CASE restricts the regular expressions to the few rows that lack a value.
    if not product:
        has_customer_label = _build_match_sql("customer_id", TOTAL_LABEL_PATTERN)
        return f"CASE WHEN customer_id IS NULL THEN {has_label} WHEN order_id IS NULL THEN {has_customer_label} END"
    has_group_label = _build_match_sql("customer_id", ".* total")
    has_product_label = _build_match_sql(product, TOTAL_LABEL_PATTERN) if is_shop else "false"
    return f"""CASE WHEN {product} IS NULL THEN {has_label} OR {has_group_label}
                    WHEN unit_price IS NULL THEN {has_product_label} END"""
