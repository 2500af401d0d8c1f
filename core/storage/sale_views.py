"""The DuckDB views of the transactions table.

Stored rows keep the `customer_id` of their file, so that a repeated import matches them. These views resolve it:
a placeholder or shared id becomes NULL, a sale with only a known email gets that customer's id, and the formats of
one phone number or name get one id.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from core import sql
from core.guests import (
    IS_GUEST_SQL,
    IS_SALE_SQL,
    build_email_owners_sql,
    build_id_filter_sql,
    classify_customer_ids,
    has_separate_email_column,
)
from core.name_ids import build_name_keys_sql
from core.storage.identifiers import build_is_phone_id_sql, build_phone_keys_sql

type StoredReport = dict[str, Any]
"""An `ImportReport` with its stored keys."""
PHONE_HEADER = re.compile(r"phone|mobile|\bt[eé]l\b|tel[eé]fon", re.IGNORECASE)
NAME_HEADER = re.compile(r".*(name|nom|nama).*|customer|cliente?|kunde|klant|member|buyer|pelanggan", re.IGNORECASE)


def create_sale_views(
    database: DuckDBPyConnection,
    rows: str,
    reports: Sequence[StoredReport],
    guest_id_files: Sequence[Path],
    product_fields: Sequence[str],
    has_customer_emails: bool,
) -> None:
    """Create `transactions`, `sales`, `shop_sales` and `set_aside` over the table expression `rows`.

    `reports` are those of the transaction imports, and `guest_id_files` the files of those that have guest ids.
    `product_fields` are filled from the view `products`. `has_customer_emails` is whether the view `customers` has
    emails. Also creates the table `id_aliases`.
    """
    guest_ids = _find_guest_ids(database, rows, reports, guest_id_files)
    has_guest_id = build_id_filter_sql(guest_ids)
    customer_id = f"CASE WHEN NOT {has_guest_id} THEN customer_id END" if guest_ids else "customer_id"
    shop_rows = f"SELECT * EXCLUDE (problem) REPLACE ({customer_id} AS customer_id) FROM {rows} WHERE {IS_SALE_SQL}"
    customer_rows = f"SELECT * EXCLUDE (problem) FROM {rows} WHERE problem IS NULL AND NOT {has_guest_id}"
    database.execute("CREATE TABLE id_aliases (alias VARCHAR, customer_id VARCHAR)")
    has_phone_aliases = any(map(has_phone_ids, reports)) and _insert_phone_aliases(database, customer_rows)
    has_name_aliases = any(map(has_name_ids, reports)) and _insert_name_aliases(database, customer_rows)
    if has_phone_aliases or has_name_aliases:
        shop_rows = f"""
            SELECT sale.* REPLACE (coalesce(id_aliases.customer_id, sale.customer_id) AS customer_id)
            FROM ({shop_rows}) sale LEFT JOIN id_aliases ON sale.customer_id = alias
        """
        customer_rows = f"FROM ({shop_rows}) WHERE customer_id IS NOT NULL"
    has_customer_emails = has_customer_emails and any("email" in report["fields"] for report in reports)
    can_have_owners = has_customer_emails or _has_other_ids_beside_emails(reports)
    if can_have_owners and _create_email_owners_table(database, shop_rows, has_customer_emails):
        shop_rows = f"""
            SELECT sale.* REPLACE (coalesce(owners.customer_id, sale.customer_id) AS customer_id)
            FROM ({shop_rows}) sale LEFT JOIN email_owners owners
            ON coalesce(sale.customer_id, sale.email) = owners.email
        """
        customer_rows = f"FROM ({shop_rows}) WHERE customer_id IS NOT NULL"
    shop_rows = f"SELECT * REPLACE (CASE WHEN customer_id IS NOT NULL THEN email END AS email) FROM ({shop_rows})"
    database.execute(f"""
        CREATE VIEW transactions AS {customer_rows};
        CREATE VIEW sales AS {_join_product_details("FROM transactions", product_fields)};
        CREATE VIEW shop_sales AS {_join_product_details(shop_rows, product_fields)};
        CREATE VIEW set_aside AS FROM {rows} WHERE NOT {IS_SALE_SQL}
    """)


def has_phone_ids(report: StoredReport) -> bool:
    """Return whether the import `report` reads `customer_id` from a column of phone numbers."""
    return any(map(PHONE_HEADER.search, report["choices"].get("columns", {}).get("customer_id", [])))


def has_name_ids(report: StoredReport) -> bool:
    """Return whether the import `report` reads `customer_id` from names, or found several spellings of one id."""
    headers = report["choices"].get("columns", {}).get("customer_id", [])
    return bool(report.get("has_id_variants")) or any(map(NAME_HEADER.fullmatch, headers))


def _insert_name_aliases(database: DuckDBPyConnection, customer_rows: str) -> bool:
    """Fill `id_aliases` with the ids that are another spelling of one name. Return whether there are any.

    The retained id is the one in `customers`, or else that of the first sale. Two records in `customers` stay apart.
    """
    ids = f"""
        SELECT customer_id, min(date) AS first_date, bool_or(has_record) AS has_record FROM (
            SELECT customer_id, date, false AS has_record FROM ({customer_rows})
            UNION ALL SELECT customer_id, NULL, true FROM customers
        ) GROUP BY customer_id
    """
    [(row_count,)] = database.execute(f"""
        INSERT INTO id_aliases
        SELECT customer_id, first(customer_id) OVER (
            PARTITION BY name_key ORDER BY has_record DESC, first_date, customer_id
        ) AS owner_id
        FROM ({build_name_keys_sql(ids)})
        QUALIFY customer_id <> owner_id AND sum(has_record::INT) OVER (PARTITION BY name_key) <= 1
    """).fetchall()
    return row_count > 0


def _insert_phone_aliases(database: DuckDBPyConnection, customer_rows: str) -> bool:
    """Fill `id_aliases` with the ids that are another format of one international number. Return if there are any.

    The retained id is the one in `customers`, or else the international one. Two records in `customers` stay apart.
    """
    [(row_count,)] = database.execute(f"""
        INSERT INTO id_aliases
        WITH phones AS (
            SELECT customer_id, {build_phone_keys_sql("customer_id")} AS phone_keys
            FROM (SELECT DISTINCT customer_id FROM ({customer_rows}) WHERE NOT contains(customer_id, '@'))
        ), international_keys AS (
            SELECT min(customer_id) AS international_id, phone_key
            FROM (SELECT customer_id, unnest(phone_keys) AS phone_key FROM phones WHERE prefix(customer_id, '+'))
            GROUP BY phone_key HAVING count(DISTINCT customer_id) = 1
        ), formats AS (
            SELECT customer_id, international_id, customer_id IN (SELECT customer_id FROM customers) AS has_record
            FROM phones JOIN international_keys ON phone_keys[1] = phone_key
            WHERE {build_is_phone_id_sql("customer_id")}
        )
        SELECT customer_id, coalesce(min(customer_id) FILTER (has_record) OVER same_phone, international_id) AS owner_id
        FROM formats WINDOW same_phone AS (PARTITION BY international_id)
        QUALIFY customer_id <> owner_id AND sum(has_record::INT) OVER same_phone <= 1
    """).fetchall()
    return row_count > 0


def _find_guest_ids(
    database: DuckDBPyConnection, rows: str, reports: Sequence[StoredReport], guest_id_files: Sequence[Path]
) -> set[str]:
    """Return the ids that any import stored as guests. Imports from before that existed are classified here."""
    guest_ids: set[str] = set()
    if guest_id_files:
        marked_rows = database.execute(f"""
            SELECT DISTINCT customer_id FROM {sql.build_parquet_scan(guest_id_files)}
            WHERE {IS_GUEST_SQL} AND customer_id IS NOT NULL
        """).fetchall()
        guest_ids.update(customer_id for (customer_id,) in marked_rows)
    if any("guest_count" not in report for report in reports):
        detects_shared_ids = not any(
            report["choices"].get("spending")
            or report["choices"].get("shared_ids") == "customers"
            or "mcc" in report["fields"]
            for report in reports
        )
        classification = classify_customer_ids(
            database, rows, has_order_ids=True, detects_shared_ids=detects_shared_ids
        )
        guest_ids.update(classification.placeholder_ids, classification.shared_ids)
    return guest_ids


def _has_other_ids_beside_emails(reports: Sequence[StoredReport]) -> bool:
    return any(
        "email" in report["fields"] and has_separate_email_column(report["choices"].get("columns", {}))
        for report in reports
    )


def _create_email_owners_table(database: DuckDBPyConnection, shop_rows: str, has_customer_emails: bool) -> bool:
    """Create the table `email_owners`, and return whether it has any rows."""
    owners = build_email_owners_sql(shop_rows, "FROM customers" if has_customer_emails else None)
    [(row_count,)] = database.execute(f"CREATE TABLE email_owners AS {owners}").fetchall()
    return row_count > 0


def _join_product_details(query: str, product_fields: Sequence[str]) -> str:
    if not product_fields:
        return query
    details = ", ".join(f"coalesce(t.{field}, p.{field}) AS {field}" for field in product_fields)
    return f"SELECT t.* REPLACE ({details}) FROM ({query}) t LEFT JOIN products p USING (item)"
