"""Selecting the lines of an order that occurs in several files. The result is independent of the import sequence.

A version is the lines that one file has for one order. A version that a higher-ranked one restates is dropped. The
remaining versions are merged, so an order may be split over files, and each line is taken in its latest state.

Roll-ups are the exception: each is a customer's complete day, so the one imported last replaces the others.
"""

from collections.abc import Sequence
from pathlib import Path

from duckdb import DuckDBPyConnection

from core import order_pricing, row_types, sql
from core.guests import IS_SALE_SQL
from core.order_pricing import BAD_AMOUNT, BAD_DATE
from core.schema import NO_CUSTOMER, NOT_A_SALE, SCHEMAS
from core.storage.merge_rows import (
    GROSS_AMOUNT_SQL,
    IS_REVERSED_SQL,
    IS_VOID_SQL,
    MINUTE_SQL,
    ORIGINAL_AMOUNT_SQL,
    ORIGINAL_REFUND_SQL,
    RATE_SQL,
    list_columns,
    select_rows,
)

PRODUCT_SQL = "hash(coalesce(item, item_name, description))"
PRICE_SQL = f"""coalesce(
    round(unit_price / {RATE_SQL}, 3), round(coalesce(pricing.amount, pricing.order_total), 3), {GROSS_AMOUNT_SQL}
)"""
LINE_SQL = f"hash({PRODUCT_SQL}, quantity, {PRICE_SQL})"
"""Identifies a line within its order, before refunds and order discounts."""
IS_ROLLUP_SQL = "coalesce(order_id = order_minute::DATE::VARCHAR || ' ' || order_customer, false)"
"""Matches the order IDs that `rollups.aggregate_daily_lines` generates."""
MIN_IDENTICAL_ORDER_SHARE = 0.5
"""Two files are overlapping exports if this share of their common orders has the same lines in both."""
MIN_SAME_NAME_ORDERS = 2
MIN_SAME_PRICE_ORDERS = 3
"""If product codes changed between exports, this many orders must match by name, or by distinct sets of prices.

Lines of one split order can match in these ways by chance.
"""


def resolve_orders(database: DuckDBPyConnection, files: Sequence[Path]) -> None:
    """Create the table `resolved_lines` for the orders in the table `conflicting_orders`.

    `files` are the imports' own files, and `file_index` refers to them. Also creates `restated_versions`.
    """
    database.execute(f"CREATE OR REPLACE TEMP VIEW source_rows AS FROM {select_rows('transactions', files)}")
    _create_lines(database)
    _create_versions(database, files)
    _create_restated_versions(database)
    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE selected_lines AS
        SELECT * EXCLUDE (version_rank), min(file_index) OVER same_order <> max(file_index) OVER same_order AS is_split
        FROM (
            SELECT version_lines.*, versions.version_rank FROM version_lines JOIN versions USING (file_index, order_key)
            ANTI JOIN restated_versions USING (file_index, order_key)
            QUALIFY row_number() OVER (
                PARTITION BY order_key, line_key
                ORDER BY is_reversed DESC, coalesce(abs(pricing.refunded), {ORIGINAL_REFUND_SQL}) DESC,
                         versions.version_rank DESC
            ) = 1
        ) WINDOW same_order AS (PARTITION BY order_key)
    """)
    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE resolved_lines AS
        FROM selected_lines WHERE NOT is_split UNION ALL BY NAME ({_select_repriced_lines()})
    """)


def _create_lines(database: DuckDBPyConnection) -> None:
    """Add `order_key` and `line_key` to the conflicting orders' rows.

    Point-of-sale systems reuse order numbers, so an order is identified by its number and minute, and also by its
    customer if there is no time of day. A line without a date or a customer inherits its order's, if that is unique.
    """

    def build_fill_expression(value: str, partition: str) -> str:
        minimum, maximum = (f"{function}({value}) OVER (PARTITION BY {partition})" for function in ("min", "max"))
        return f"coalesce({value}, CASE WHEN {minimum} = {maximum} THEN {minimum} END)"

    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE version_lines AS
        WITH dated_rows AS (
            SELECT *, {build_fill_expression(MINUTE_SQL, "order_id")} AS order_minute, {IS_REVERSED_SQL} AS is_reversed,
                   {PRODUCT_SQL} AS product_hash, {LINE_SQL} AS line_hash
            FROM source_rows SEMI JOIN conflicting_orders USING (order_id)
        ), attributed_rows AS (
            SELECT *, {build_fill_expression("customer_id", "order_id, order_minute")} AS order_customer FROM dated_rows
        ), keyed_rows AS (
            SELECT *, md5_number([
                order_id, order_minute::VARCHAR, CASE WHEN order_minute::TIME = '00:00' THEN order_customer END
            ]::VARCHAR) AS order_key
            FROM attributed_rows
        )
        SELECT *,
               hash(product_hash, row_number() OVER (PARTITION BY file_index, order_key, product_hash)) AS product_key,
               hash(line_hash, row_number() OVER (
                   PARTITION BY file_index, order_key, line_hash
                   ORDER BY is_reversed DESC, pricing.has_status DESC, refunded DESC, file_row_number
               )) AS line_key
        FROM keyed_rows
    """)


def _create_versions(database: DuckDBPyConnection, files: Sequence[Path]) -> None:
    """Rank each order's versions. Exports carry no export date, so the rank is inferred from their content.

    Cancellations and refunds are final and come first, then the last date in the file, then the lower total.
    """
    fields = [sorted(set(list_columns(database, file)) & set(SCHEMAS["transactions"].stored_fields)) for file in files]
    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE versions AS
        WITH source_files AS (
            SELECT file_index, ({fields})[file_index + 1] AS fields,
                   min(date) FILTER (is_dated)::DATE AS first_day, max(date) FILTER (is_dated) AS last_date,
                   arg_min(order_id, file_row_number) AS first_order, arg_max(order_id, file_row_number) AS last_order,
                   count(order_id) > count(DISTINCT order_id) AS has_multiline_orders,
                   count(DISTINCT order_id) > 1 AND count(pricing.order_total) = 0 AS can_have_split_orders
            FROM (
                SELECT *, {IS_SALE_SQL} OR {IS_VOID_SQL} AS is_dated
                FROM source_rows WHERE file_index IN (SELECT DISTINCT file_index FROM version_lines)
            ) GROUP BY file_index
        ), totals AS (
            SELECT file_index, order_key, order_id, order_minute, min(order_customer) AS order_customer,
                   list(line_key ORDER BY line_key) AS line_keys,
                   list(product_key ORDER BY product_key) AS product_keys,
                   bool_or(coalesce(item, item_name, description) IS NOT NULL) AS has_products,
                   coalesce(bool_or(amount >= 0), false) AS has_sales,
                   coalesce(bool_or(amount < 0), false) AS has_credits,
                   count(*) FILTER (is_reversed) AS reversed_count,
                   round(sum({ORIGINAL_REFUND_SQL}), 2) AS refund_total,
                   round(sum({ORIGINAL_AMOUNT_SQL}) FILTER (NOT {IS_VOID_SQL}), 2) AS total,
                   count(*) FILTER ({IS_SALE_SQL}) AS accepted_count
            FROM version_lines GROUP BY file_index, order_key, order_id, order_minute
        ), dated_rows AS (
            SELECT *, max(last_date) OVER (PARTITION BY order_key, total) AS last_date_with_total,
                   {IS_ROLLUP_SQL} AS is_rollup,
                   list(order_key) OVER (PARTITION BY file_index, order_id) AS file_order_keys,
                   bool_or(has_credits) OVER (PARTITION BY file_index, order_id) AS file_has_credits
            FROM totals JOIN source_files USING (file_index)
        )
        SELECT *, row_number() OVER (
            PARTITION BY order_id
            ORDER BY CASE WHEN is_rollup THEN file_index END NULLS FIRST,
                     reversed_count, refund_total, last_date_with_total NULLS FIRST, total DESC NULLS FIRST,
                     accepted_count > 0, len(fields), accepted_count, last_date NULLS FIRST, file_index
        ) AS version_rank
        FROM dated_rows
    """)


def _create_restated_versions(database: DuckDBPyConnection) -> None:
    """List each version `older` that a higher-ranked `newer` from another file restates instead of continuing."""
    database.execute("""
        CREATE OR REPLACE TEMP TABLE version_pairs AS
        SELECT older, newer, list_has_all(older.line_keys, newer.line_keys) AS is_subset,
               older.product_keys = newer.product_keys AS has_same_products,
               list_has_all(older.product_keys, newer.product_keys)
                   OR list_has_all(newer.product_keys, older.product_keys) AS has_nested_products,
               -- One file ends with this order and the other begins with it.
               ((older.last_order = older.order_id AND newer.first_order = older.order_id)
                   OR (newer.last_order = older.order_id AND older.first_order = older.order_id))
               AND (older.has_multiline_orders OR newer.has_multiline_orders OR (
                   older.can_have_split_orders AND newer.can_have_split_orders
                   AND NOT older.has_products AND NOT newer.has_products AND older.order_key = newer.order_key
               ))
               AND NOT (older.has_products AND has_same_products) AS is_continuation
        FROM versions older JOIN versions newer
        ON older.order_id = newer.order_id AND older.version_rank < newer.version_rank
           AND older.file_index <> newer.file_index
        WHERE NOT (older.order_key = newer.order_key AND list_has_all(newer.line_keys, older.line_keys))
    """)
    database.execute(f"""
        CREATE OR REPLACE TEMP TABLE restated_versions AS
        WITH order_hashes AS (
            SELECT file_index, order_id, sum({LINE_SQL}) AS lines_hash, sum(hash(quantity, {PRICE_SQL})) AS prices_hash,
                   sum(hash(item_name, quantity, {PRICE_SQL})) FILTER (item_name IS NOT NULL) AS names_hash
            FROM source_rows
            WHERE file_index IN (SELECT unnest([older.file_index, newer.file_index]) FROM version_pairs) GROUP BY ALL
        ), overlapping_files AS (
            SELECT first_file.file_index, second_file.file_index
            FROM order_hashes first_file JOIN order_hashes second_file USING (order_id) GROUP BY ALL
            HAVING avg((first_file.lines_hash = second_file.lines_hash)::INT) >= {MIN_IDENTICAL_ORDER_SHARE}
                OR count(*) FILTER (first_file.names_hash = second_file.names_hash)
                    >= greatest({MIN_SAME_NAME_ORDERS}, {MIN_IDENTICAL_ORDER_SHARE} * count(*))
                OR (count(DISTINCT first_file.prices_hash) >= {MIN_SAME_PRICE_ORDERS}
                    AND avg((first_file.prices_hash = second_file.prices_hash)::INT) >= {MIN_IDENTICAL_ORDER_SHARE})
        )
        SELECT DISTINCT older.file_index, older.order_key, older.order_id
        FROM (
            SELECT *, (older.file_index, newer.file_index) IN (FROM overlapping_files) AS is_overlap FROM version_pairs
        )
        WHERE CASE
            WHEN older.is_rollup AND newer.is_rollup THEN true
            -- A corrected time: the file covers the old time and no longer has the order there.
            WHEN older.order_key <> newer.order_key THEN
                older.order_customer = newer.order_customer AND NOT older.has_credits AND NOT newer.file_has_credits
                AND NOT list_contains(newer.file_order_keys, older.order_key)
                AND NOT list_contains(older.file_order_keys, newer.order_key)
                AND (has_same_products OR is_overlap) AND NOT is_continuation
                AND older.order_minute::DATE <= newer.last_date
                AND older.order_minute::DATE
                    >= newer.first_day + (older.line_keys <> newer.line_keys AND NOT is_overlap)::INT
            -- Refund lines and exchanges add to a sale.
            WHEN older.has_sales <> newer.has_sales OR (older.has_credits AND NOT newer.has_credits) THEN false
            -- A removed line: the order is neither first nor last in a later export, so it was not truncated.
            WHEN is_subset THEN
                is_overlap AND newer.last_date > older.last_date
                AND newer.order_id NOT IN (newer.first_order, newer.last_order)
            -- Changed lines.
            ELSE is_overlap OR (older.fields <> newer.fields AND NOT (
                    is_continuation AND older.has_products = newer.has_products AND older.total <> newer.total
                ))
                OR (has_nested_products AND NOT is_continuation
                    AND older.has_sales AND older.has_credits = newer.has_credits)
        END
    """)


def _select_repriced_lines() -> str:
    """Return SQL for the lines of split orders, with order-level values applied across all their lines."""
    # Rows without `pricing` have their adjustments applied already.
    defaults = {
        "amount": GROSS_AMOUNT_SQL,
        "refunded": ORIGINAL_REFUND_SQL,
        "has_status": "true",
        "failed": IS_VOID_SQL,
        "undone": "false",
    }
    inputs = ", ".join(
        f"CASE WHEN pricing IS NULL THEN {defaults.get(name, 'NULL')} ELSE pricing.{name} END AS {name}"
        for name in order_pricing.PRICING_INPUTS
    )
    lines = f"""
        SELECT * EXCLUDE (amount, discount, refunded), discount AS stored_discount, {inputs},
               coalesce(max(amount / nullif(foreign_amount, 0)) OVER (PARTITION BY order_key), 1) AS rate
        FROM selected_lines WHERE is_split
    """
    layout_flags = {
        f"{name}_by_line": f"bool_or(pricing.{name}_by_line) OR min({name}) <> max({name})"
        for name in order_pricing.ADJUSTMENTS
    }
    layout_flags["refunded_by_line"] += " OR bool_or(pricing IS NULL AND refunded > 0)"
    layout_flags["status_by_order"] = "bool_or(pricing.status_by_order)"
    bad_date, bad_amount, not_a_sale, no_customer = map(
        sql.quote_literal, (BAD_DATE, BAD_AMOUNT, NOT_A_SALE, NO_CUSTOMER)
    )
    row_type_cases = " ".join(
        f"WHEN {condition} THEN {sql.quote_literal(reason)}" for condition, reason in row_types.list_row_type_rules()
    )
    is_rejected = "void OR date IS NULL OR excluded_type IS NOT NULL OR customer_id IS NULL"
    return f"""
        SELECT * REPLACE (
            round(amount * rate, 6) AS amount, amount AS foreign_amount, round(refunded * rate, 6) AS refunded,
            stored_discount AS discount, CASE WHEN {is_rejected} THEN cells END AS cells,
            CASE WHEN problem NOT IN ({bad_date}, {bad_amount}, {not_a_sale}, {no_customer}) THEN problem
                 WHEN date IS NULL THEN {bad_date} {row_type_cases} WHEN amount IS NULL THEN {bad_amount}
                 WHEN void THEN {not_a_sale} WHEN customer_id IS NULL THEN {no_customer} END AS problem
        )
        FROM ({order_pricing.apply_order_adjustments(lines, "order_key", layout_flags)})
    """
