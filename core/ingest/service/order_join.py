"""Joins tables of order lines with tables of orders. Each line matches at most one order, so no line is repeated."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from core import sql
from core.errors import UserError
from core.formatting import format_count
from core.ingest.header_aliases import normalize_header
from core.ingest.options import ColumnMapping
from core.ingest.parsing import numbers
from core.ingest.readers.table import Table
from core.ingest.revenue_rules import REVERSED_STATUS_PATTERN
from core.ingest.service.join_tables import load_join_input, write_join_result
from core.ingest.service.order_matching import KeyedTable, match_order_tables
from core.ingest.service.price_join import join_product_prices
from core.schema import PRODUCT_FIELDS

NO_ORDER_REASON = "Its order is missing from the orders, or several customers' orders have its number"
NO_LINES_REASON = "The order has no lines"
DAY_PATTERN = r"^[\d./-]{6,10}|^.*"
"""The text of a date without its time of day."""
LINE_FIELDS = ("amount", "unit_price", "quantity", "discount", "debit", "credit", "item", *PRODUCT_FIELDS)
"""Fields that are never read from an order table, because its values are repeated on each line."""


@dataclass(frozen=True)
class JoinResult:
    """The changes that a join makes to a list of tables. Keys are indexes of that list."""

    replacements: dict[int, Table | None]
    """The joined table for a line table, and None for a table that needs no import of its own."""
    skip_reasons: dict[int, str]
    """A message for each table that is neither imported nor part of a joined table."""
    price_table_index: int | None = None
    """The table of products whose prices were joined."""


def join_order_tables(tables: list[Table], temp_directory: Path, overrides: ColumnMapping) -> JoinResult:
    """Join each line table in `tables` with all order tables, writing the results to `temp_directory`.

    Sales that then have no amounts take the prices of a products table. `overrides` is the user's column mapping.
    """
    if len(tables) <= 1:
        return JoinResult({}, {})
    join = _join_orders(tables, temp_directory, overrides)
    remaining_tables = {
        index: table for index, original in enumerate(tables) if (table := join.replacements.get(index, original))
    }
    priced_tables, price_table_index = join_product_prices(remaining_tables, temp_directory, overrides)
    return JoinResult({**join.replacements, **priced_tables}, join.skip_reasons, price_table_index)


def _join_orders(tables: list[Table], temp_directory: Path, overrides: ColumnMapping) -> JoinResult:
    if not (roles := match_order_tables(tables, overrides)):
        return JoinResult({}, {})
    with sql.connect_duckdb(temp_directory) as connection:
        replacements = _OrderJoiner(connection, temp_directory, roles.orders).join_tables(roles.lines)
    skip_reasons = {
        keyed.index: f"{keyed.table.name} holds neither the orders nor their lines."
        for keyed in roles.related
        if replacements
    }
    return JoinResult(replacements | dict.fromkeys(skip_reasons), skip_reasons)


def merge_column_overrides(table: Table, overrides: ColumnMapping) -> ColumnMapping:
    """Return `table.default_columns` updated with `overrides`.

    Raise `UserError` if that maps a line's amount to one of `table.order_headers`, which would multiply revenue.
    """
    for field_name in ("amount", "unit_price", "debit"):
        if headers := table.order_headers.intersection(overrides.get(field_name, [])):
            raise UserError(
                f"{min(headers)} belongs to the whole order, so it would count once for each line. Choose it as the "
                f'order total instead: --map "order_total={min(headers)}".'
            )
    if table.default_columns and overrides.get("order_total"):
        overrides = {"amount": [], "unit_price": []} | overrides
    return table.default_columns | overrides


class _OrderJoiner:
    """Loads each input into the table `input_<index>`, and the union of the order tables into `orders`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, temp_directory: Path, orders: list[KeyedTable]) -> None:
        self.connection, self.temp_directory, self.orders = connection, temp_directory, orders
        # The column `o<index>` of `orders` holds the header with that index in `self.headers`.
        self.headers = list(
            {normalize_header(header): header for keyed in orders for header in keyed.table.headers}.values()
        )
        self.columns = {normalize_header(header): f"o{index}" for index, header in enumerate(self.headers)}

    def join_tables(self, lines: list[KeyedTable]) -> dict[int, Table | None]:
        for keyed in [*self.orders, *lines]:
            key = (keyed.key_header, "order_id")
            load_join_input(self.connection, f"input_{keyed.index}", keyed.table, key, self.temp_directory)
        order_queries = (self._build_orders_sql(keyed, rank) for rank, keyed in enumerate(self.orders))
        self.connection.execute(f"CREATE TABLE orders AS {' UNION ALL BY NAME '.join(order_queries)}")
        lines = [keyed for keyed in lines if not keyed.is_self_contained or self._has_same_orders(keyed)]
        if not lines:
            return {}
        line_keys = " UNION ".join(f"SELECT join_key FROM input_{keyed.index}" for keyed in lines)
        self.connection.execute(f"CREATE TABLE line_keys AS {line_keys}")
        # Two complete exports can cover different periods, so an order without lines is still a sale.
        imports_remainder = all(keyed.is_self_contained for keyed in lines) and self.orders[0].has_amount
        replacements = {
            keyed.index: self._write_remainder(keyed) if imports_remainder else None for keyed in self.orders
        }
        for keyed in lines:
            replacements[keyed.index] = self._join_lines(keyed, keyed is lines[-1] and not imports_remainder)
        return replacements

    def _build_orders_sql(self, keyed: KeyedTable, rank: int) -> str:
        table = keyed.table
        columns = {self.columns[normalize_header(header)]: table.get_column_name(header) for header in table.headers}
        is_reversed = (
            f"coalesce(regexp_matches({_build_cell_sql(keyed, 'status')}, '{REVERSED_STATUS_PATTERN}'), false)"
        )
        return f"""
            SELECT {", ".join(f"{source} AS {name}" for name, source in columns.items())}, overflow, join_key,
                   row_index, {rank} AS table_rank, {_build_cell_sql(keyed, "customer_id")} AS customer,
                   {_build_cell_sql(keyed, "date")} AS date_text, {is_reversed} AS is_reversed
            FROM input_{keyed.index} WHERE join_key IS NOT NULL
        """

    def _has_same_orders(self, lines: KeyedTable) -> bool:
        """Return whether most shared order numbers have the same customer or day: two systems can reuse numbers."""
        [(agreement_share,)] = self.connection.execute(f"""
            SELECT avg(coalesce(
                customer = {_build_cell_sql(lines, "customer_id")}
                OR regexp_extract(date_text, '{DAY_PATTERN}')
                    = regexp_extract({_build_cell_sql(lines, "date")}, '{DAY_PATTERN}'),
                false
            )::INT) FROM input_{lines.index} JOIN orders USING (join_key)
        """).fetchall()
        return (agreement_share or 0) > 0.5

    def _select_orders(self, lines: KeyedTable) -> None:
        """Create `unique_orders`, with one row for each order number that identifies one order for `lines`.

        If a number has several customers or dates, the order tables whose name has the same digits as that of
        `lines` take priority. Among rows of one customer, a cancellation takes priority, then the last row.
        """
        digits = re.findall(r"\d+", lines.table.name)
        paired_ranks = [
            rank for rank, keyed in enumerate(self.orders) if re.findall(r"\d+", keyed.table.name) == digits
        ]
        is_paired, by_order = f"list_contains({paired_ranks}::INT[], table_rank)", "OVER (PARTITION BY join_key)"
        self.connection.execute(f"""
            CREATE OR REPLACE TABLE unique_orders AS FROM (
                FROM orders QUALIFY {is_paired} OR NOT bool_or({is_paired}) {by_order}
                    OR count(DISTINCT concat_ws(' ', customer, date_text)) {by_order} = 1
            ) QUALIFY count(DISTINCT coalesce(customer, date_text)) {by_order} <= 1 AND row_number() OVER (
                PARTITION BY join_key ORDER BY is_reversed DESC, table_rank DESC, row_index DESC
            ) = 1
        """)

    def _join_lines(self, lines: KeyedTable, includes_empty_orders: bool) -> Table:
        table = lines.table
        self._select_orders(lines)
        line_headers = set(map(normalize_header, table.headers))
        order_headers = {
            column: f"Orders: {header}" if name in line_headers else header
            for (name, column), header in zip(self.columns.items(), self.headers, strict=True)
        }
        line_columns = [f"line.{table.get_column_name(header)}" for header in table.headers]
        order_columns = [f"unique_orders.{column}" for column in order_headers]
        is_empty_order = "unique_orders.join_key NOT IN (FROM line_keys WHERE join_key IS NOT NULL)"
        joined_table = self._write_table(
            replace(
                table,
                name=f"{table.name} with {self._describe_orders()}",
                headers=[*table.headers, *order_headers.values()],
            ),
            [*line_columns, *order_columns],
            "nullif(concat(line.overflow, unique_orders.overflow), '')",
            f"""input_{lines.index} line FULL JOIN unique_orders ON line.join_key = unique_orders.join_key
                WHERE line.row_index IS NOT NULL OR ({includes_empty_orders} AND {is_empty_order})
                ORDER BY line.row_index, table_rank, unique_orders.row_index""",
        )
        assert joined_table
        indexes = range(len(joined_table.headers))
        has_no_line, has_no_order = (
            f"concat({', '.join(f'c{index}' for index in part)}) = ''"
            for part in (indexes[: len(line_columns)], indexes[len(line_columns) :])
        )
        rejection_rules = [(has_no_line, NO_LINES_REASON)]
        if not lines.is_self_contained:
            self._check_any_match(lines)
            rejection_rules.append((has_no_order, NO_ORDER_REASON))
        return replace(
            joined_table,
            has_typed_numbers=all(keyed.table.has_typed_numbers for keyed in [lines, *self.orders]),
            default_columns=self._merge_mappings(lines, order_headers),
            order_headers=frozenset(order_headers.values()),
            rejection_rules=tuple(rejection_rules),
            notes=self._build_notes(lines.key_header),
        )

    def _check_any_match(self, lines: KeyedTable) -> None:
        query = f"SELECT 1 FROM input_{lines.index} SEMI JOIN orders USING (join_key) LIMIT 1"
        if not self.connection.execute(query).fetchall():
            raise UserError(
                f"No {lines.key_header} in {lines.table.name} matches {self.orders[0].key_header} in "
                f"{self._describe_orders()}. Add the orders of the same period."
            )

    def _merge_mappings(self, lines: KeyedTable, order_headers: dict[str, str]) -> ColumnMapping:
        """Return the mapping of a joined table. `order_headers` maps columns of `orders` to its headers."""
        order_mapping: ColumnMapping = {}
        for keyed in self.orders:
            for field_name, headers in _to_order_level_mapping(keyed, lines).items():
                joined_headers = [order_headers[self.columns[normalize_header(header)]] for header in headers]
                order_mapping[field_name] = list(dict.fromkeys([*order_mapping.get(field_name, []), *joined_headers]))
        mapping = {field_name: list[str]() for field_name in LINE_FIELDS} | order_mapping | lines.mapping
        if not lines.is_self_contained:
            # A date in a line table is that of shipping, or of the database row.
            mapping |= {name: order_mapping.get(name, []) for name in ("date", "time")}
        if not lines.has_amount and "order_total" not in mapping:
            del mapping["amount"]  # An empty entry would state that the sales have no amounts.
        return mapping | {"order_id": [lines.key_header]}

    def _write_remainder(self, orders: KeyedTable) -> Table | None:
        """Return the rows of `orders` that have no lines, or None if there are none."""
        return self._write_table(
            replace(orders.table, notes=("Orders that have lines in another file were imported from that file.",)),
            [orders.table.get_column_name(header) for header in orders.table.headers],
            "overflow",
            f"input_{orders.index} ANTI JOIN line_keys USING (join_key) ORDER BY row_index",
        )

    def _write_table(self, template: Table, columns: list[str], overflow_sql: str, source_sql: str) -> Table | None:
        """Return `template` with the rows `columns` of `source_sql`, or None if there are none."""
        select_list = ", ".join(f"{column} AS c{index}" for index, column in enumerate(columns))
        query = f"SELECT {select_list}, {overflow_sql} AS overflow FROM {source_sql}"
        return write_join_result(self.connection, template, query, self.temp_directory)

    def _describe_orders(self) -> str:
        return self.orders[0].table.name if len(self.orders) == 1 else f"{len(self.orders)} tables of orders"

    def _build_notes(self, key_header: str) -> tuple[str, ...]:
        [(duplicate_count,)] = self.connection.execute(
            "SELECT count(*) - count(DISTINCT join_key) FROM orders"
        ).fetchall()
        notes = [f"Each line was joined with its order by {key_header}."]
        if duplicate_count:
            notes.append(
                f"{format_count(duplicate_count, 'order row')} repeated an order number, and added no revenue."
            )
        return tuple(notes)


def _build_cell_sql(keyed: KeyedTable, field_name: str) -> str:
    """Return SQL for the first nonempty cell of `field_name` in `input_<index>`, in lower case."""
    columns = [keyed.table.get_column_name(header) for header in keyed.mapping.get(field_name, [])]
    return f"coalesce({''.join(f"nullif(lower(trim({column})), ''), " for column in columns)}NULL::VARCHAR)"


def _to_order_level_mapping(orders: KeyedTable, lines: KeyedTable) -> ColumnMapping:
    """Return the mapping of `orders`, with its amount and discount as the fields that count once per order."""
    mapping = {name: headers for name, headers in orders.mapping.items() if name not in (*LINE_FIELDS, "order_total")}
    total_headers = orders.mapping.get("order_total") or orders.mapping.get("amount")
    if not lines.has_amount:
        total_headers = total_headers or orders.mapping.get("unit_price")
        return mapping | ({"order_total": total_headers} if total_headers else {})
    if lines.is_self_contained and "customer_id" in lines.mapping:
        return mapping  # A complete export has its own discounts.
    if total_headers:
        is_subtotal = "subtotal" in normalize_header(total_headers[0])
        mapping.setdefault("order_subtotal" if is_subtotal else "charged_total", total_headers)
    if discount_headers := orders.mapping.get("discount"):
        mapping.setdefault(
            "discount" if _is_rate(orders.table, discount_headers) else "order_discount", discount_headers
        )
    return mapping


def _is_rate(table: Table, headers: list[str]) -> bool:
    values = table.list_sample_values(*headers)
    return bool(re.search("percent|pct|rate", normalize_header(headers[0]))) or all(
        "%" in text or numbers.estimate_magnitude(text) < 1 for text in values
    )
