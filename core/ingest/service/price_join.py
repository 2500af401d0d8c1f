"""Adds the prices of a products table to a table of sales that has no amounts."""

from dataclasses import replace
from pathlib import Path

from core import sql
from core.ingest.column_mapping import has_amount_field, infer_column_mapping, infer_kind
from core.ingest.header_aliases import normalize_header
from core.ingest.options import ColumnMapping
from core.ingest.parsing import cells
from core.ingest.readers.table import Table
from core.ingest.service.join_tables import load_join_input, write_join_result

NO_PRICE_REASON = "Its product has no price in the products, or several"
JOINED_FIELDS = {"price": "unit_price", "item_name": "item_name", "category": "category", "brand": "brand"}
"""The field of transactions that each field of products fills."""
KEY_FIELDS = ("item", "item_name")


def join_product_prices(
    tables: dict[int, Table], temp_directory: Path, overrides: ColumnMapping
) -> tuple[dict[int, Table], int | None]:
    """Return the priced copy of each of `tables` that lacks amounts, and the key of the products table, or None.

    Nothing is joined unless exactly one table lists products with prices, or if `overrides` maps an amount.
    """
    if not overrides.keys().isdisjoint({"amount", "unit_price", "order_total"}):
        return {}, None
    mappings = {key: _infer_sales_mapping(table, overrides) for key, table in tables.items()}
    unpriced_keys = [
        key
        for key, mapping in mappings.items()
        if {"item", "date"} <= mapping.keys()
        and not has_amount_field(mapping)
        and (tables[key].is_join_result or infer_kind(tables[key]) == "transactions")
    ]
    product_keys = [
        key
        for key, table in tables.items()
        if unpriced_keys
        and mappings[key].keys().isdisjoint({"customer_id", "order_id"})
        and {"item", "price"} <= infer_column_mapping(table, "products", {}).keys()
        and not {"date", "quantity"} <= mappings[key].keys()
    ]
    if len(product_keys) != 1:
        return {}, None
    products = tables[product_keys[0]]
    joined_tables = {
        key: joined_table
        for key in unpriced_keys
        if (joined_table := _join_table(tables[key], mappings[key], products, temp_directory))
    }
    return joined_tables, product_keys[0] if joined_tables else None


def _infer_sales_mapping(table: Table, overrides: ColumnMapping) -> ColumnMapping:
    names = set(map(normalize_header, table.headers))
    applicable = {
        field: headers for field, headers in overrides.items() if names >= set(map(normalize_header, headers))
    }
    return infer_column_mapping(table, "transactions", table.default_columns | applicable)


def _join_table(sales: Table, mapping: ColumnMapping, products: Table, temp_directory: Path) -> Table | None:
    """Return `sales` with the `JOINED_FIELDS` that it lacks, or None if no sampled item is in `products`."""
    product_mapping = infer_column_mapping(products, "products", {})
    item_header = mapping["item"][0]
    items = set(map(str.lower, sales.list_sample_values(item_header)))
    match_count, key_header = max(
        (len(items.intersection(map(str.lower, products.list_sample_values(header)))), header)
        for field in KEY_FIELDS
        for header in product_mapping.get(field, [])
    )
    if not match_count:
        return None
    source_headers = {
        sales_field: product_mapping[field][0]
        for field, sales_field in JOINED_FIELDS.items()
        if field in product_mapping and sales_field not in mapping
    }
    values = ", ".join(
        f"CASE WHEN min({cell}) = max({cell}) THEN min({cell}) END AS c{index}"
        for index, header in enumerate(source_headers.values(), len(sales.headers))
        for cell in [cells.build_trim_sql(f"{products.get_column_name(header)}::VARCHAR")]
    )
    query = f"""
        SELECT * EXCLUDE (join_key, row_index)
        FROM sales LEFT JOIN (SELECT join_key, {values} FROM products GROUP BY join_key) USING (join_key)
        ORDER BY row_index
    """
    with sql.connect_duckdb(temp_directory) as connection:
        load_join_input(connection, "sales", sales, (item_header, "item"), temp_directory)
        load_join_input(connection, "products", products, (key_header, "item"), temp_directory)
        joined_headers = {field: f"Products: {header}" for field, header in source_headers.items()}
        template = replace(
            sales,
            name=f"{sales.name} with {products.name}",
            headers=[*sales.headers, *joined_headers.values()],
            has_typed_numbers=sales.has_typed_numbers and products.has_typed_numbers,
            default_columns=sales.default_columns | {field: [header] for field, header in joined_headers.items()},
            rejection_rules=(*sales.rejection_rules, (f"c{len(sales.headers)} IS NULL", NO_PRICE_REASON)),
            notes=(
                *sales.notes,
                f"The sales have no prices, so each uses {source_headers['unit_price']} in {products.name}. "
                "Revenue does not reflect earlier prices.",
            ),
        )
        return write_join_result(connection, template, query, temp_directory)
