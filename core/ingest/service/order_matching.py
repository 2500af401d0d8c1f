"""Finds the tables that hold orders and those that hold their lines, from headers and samples only."""

import re
from contextlib import suppress
from dataclasses import dataclass

from core.errors import UserError
from core.ingest.column_mapping import infer_column_mapping
from core.ingest.customer_summaries import is_customer_summary
from core.ingest.header_aliases import load_header_aliases, normalize_header
from core.ingest.options import ColumnMapping
from core.ingest.readers.table import Table
from core.ingest.revenue_rules import AMOUNT_FIELDS

ORDER_KEY_HEADER = re.compile(
    "(sales?|(sales)?(order|invoice)|receipt|basket|ticket|transaction|bill|bestell|auftrags?|rechnungs?|commande)"
    "(id|key|no|nr|num|number|nummer|ref|reference|code)"
    "|(id|no|num|numero)(order|commande|pedido|factura|venta|vente)"
)
"""Normalized headers of an order number that are too generic to be aliases of `order_id`."""
ORDER_TABLE_NAME = re.compile("order|invoice|sale|receipt|transaction|bestell|commande|pedido")


@dataclass(frozen=True)
class KeyedTable:
    """A table of transactions that has an order number."""

    index: int
    """The index of `table` in the list that `match_order_tables` received."""
    table: Table
    mapping: ColumnMapping
    key_header: str

    @property
    def has_amount(self) -> bool:
        return any(field in self.mapping for field in AMOUNT_FIELDS)

    @property
    def has_explicit_key(self) -> bool:
        """Whether `key_header` names an order, unlike a header such as `Reference`, which a product can have."""
        header = normalize_header(self.key_header)
        return bool(ORDER_KEY_HEADER.fullmatch(header) or ORDER_TABLE_NAME.match(header))

    @property
    def has_order_name(self) -> bool:
        return bool(ORDER_TABLE_NAME.search(self.table.name.casefold()))

    @property
    def is_self_contained(self) -> bool:
        """Whether the table can be imported without a join: it has a date and a customer, or dated amounts."""
        if "date" not in self.mapping:
            return False
        # A date that was recognized only by its values can be that of shipping.
        has_sale_date = normalize_header(self.mapping["date"][0]) in load_header_aliases()["date"]
        return "customer_id" in self.mapping or (has_sale_date and self.has_amount)


@dataclass(frozen=True)
class OrderTables:
    """Tables by role, each list sorted by name."""

    orders: list[KeyedTable]
    lines: list[KeyedTable]
    related: list[KeyedTable]
    """Tables such as payments or shipments, which have the lines' order number but no item and no customer."""


def match_order_tables(tables: list[Table], overrides: ColumnMapping) -> OrderTables | None:
    """Return the role of each of `tables` that has one, or None unless there are both orders and lines.

    Each table uses the entries of `overrides` whose headers it has.
    """
    roles = assign_order_roles(tables, overrides)
    return roles if roles.orders and roles.lines else None


def assign_order_roles(tables: list[Table], overrides: ColumnMapping) -> OrderTables:
    """Return the roles of `match_order_tables`, even if `tables` has only orders or only lines."""
    keyed_tables = [
        keyed_table for index, table in enumerate(tables) if (keyed_table := _find_key(index, tables, overrides))
    ]
    keyed_tables.sort(key=lambda keyed_table: _build_natural_sort_key(keyed_table.table.name))
    orders = [keyed for keyed in keyed_tables if "date" in keyed.mapping and "item" not in keyed.mapping]
    # `id` is also the key of a customers table.
    orders = [keyed for keyed in orders if not _is_id_key(keyed) or _has_order_evidence(keyed)]
    # A table of shipments or reviews also has an order number and a date, but no customer.
    orders = [keyed for keyed in orders if "customer_id" in keyed.mapping] or orders
    order_indexes = {keyed.index for keyed in orders}
    candidates = [keyed for keyed in keyed_tables if keyed.index not in order_indexes and not _is_id_key(keyed)]
    # A table of payments also has an order number and an amount, but no item.
    lines = [keyed for keyed in candidates if "item" in keyed.mapping] or [
        keyed
        for keyed in candidates
        if (keyed.has_amount or "quantity" in keyed.mapping) and "date" not in keyed.mapping
    ]
    orders = [keyed for keyed in orders if not _is_id_key(keyed)] or orders
    line_keys = {normalize_header(keyed.key_header) for keyed in lines}
    related = [
        keyed
        for keyed in candidates
        if keyed not in lines and "customer_id" not in keyed.mapping and normalize_header(keyed.key_header) in line_keys
    ]
    return OrderTables(orders, lines, related)


def _find_key(index: int, tables: list[Table], overrides: ColumnMapping) -> KeyedTable | None:
    """Return `tables[index]` with its order number. Prefer a header that a table with other headers also has."""
    table = tables[index]
    other_layouts = {tuple(other.headers) for other in tables} - {tuple(table.headers)}
    other_headers = {normalize_header(header) for layout in other_layouts for header in layout} - {"id"}
    headers = {normalize_header(header): header for header in table.headers}
    applicable_overrides = {
        field: names
        for field, names in overrides.items()
        if names and all(normalize_header(name) in headers for name in names)
    }
    with suppress(UserError):
        mapping = infer_column_mapping(table, "transactions", applicable_overrides)
        key_headers = [
            *mapping.get("order_id", []),
            *(header for name, header in headers.items() if ORDER_KEY_HEADER.fullmatch(name)),
            *(header for name, header in headers.items() if name == "id"),
        ]
        if key_headers and not is_customer_summary(table, mapping):
            key_header = max(key_headers, key=lambda header: normalize_header(header) in other_headers)
            return KeyedTable(index, table, mapping, key_header)
    return None


def _is_id_key(keyed_table: KeyedTable) -> bool:
    """Return whether the key is the table's own `id` column, which identifies an order only in an order table."""
    return normalize_header(keyed_table.key_header) == "id"


def _has_order_evidence(keyed_table: KeyedTable) -> bool:
    return keyed_table.has_amount or keyed_table.has_order_name


def _build_natural_sort_key(name: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name.casefold())
