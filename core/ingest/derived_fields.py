"""SQL for fields that are computed from other columns, or that are constant for a whole file."""

from core import sql
from core.ingest.column_resolution import format_account_id, is_account_statement
from core.ingest.parse_plan import ParsePlan
from core.ingest.product_variants import build_variant_fields_sql


def build_derived_fields_sql(plan: ParsePlan, expressions: dict[str, str]) -> dict[str, str]:
    """Return SQL by field, to add to or replace the `expressions` that parse the columns of `plan.mapping`."""
    if plan.kind == "transactions" and is_account_statement(plan.table, plan.mapping):
        return {"customer_id": sql.quote_literal(format_account_id(plan.options.account or 1))}
    if plan.kind != "products":
        return {}
    derived_expressions = build_variant_fields_sql(plan, expressions)
    if {"cost", "price"} <= expressions.keys():
        cost, price = expressions["cost"], expressions["price"]
        # Shop systems write a cost of 0 for an unknown cost.
        margin = f"CASE WHEN {price} > 0 AND {cost} > 0 THEN round(1 - {cost} / {price}, 12) END"
        derived_expressions["margin"] = expressions.get("margin", margin)
    return derived_expressions
