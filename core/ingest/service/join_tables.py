"""Loads the inputs of a join into DuckDB, and exposes its result as a `Table`."""

import uuid
from dataclasses import replace
from pathlib import Path

import duckdb

from core import sql
from core.errors import UserError
from core.ingest.parsing import cells
from core.ingest.readers.delimited import normalize_csv
from core.ingest.readers.table import SAMPLE_ROW_COUNT, Table


def load_join_input(
    connection: duckdb.DuckDBPyConnection, name: str, table: Table, key: tuple[str, str], temp_directory: Path
) -> None:
    """Create the table `name` with the cells of `table` as text, `row_index` and `join_key`.

    `key` is the header of the key column and the field as which it is cleaned.
    """
    key_header, key_field = key
    try:
        connection.execute(f"""
            CREATE TABLE {name} AS
            SELECT * EXCLUDE (key_cell), row_number() OVER () AS row_index,
                   lower(ltrim({cells.build_clean_text_sql("key_cell", key_field)}, '#')) AS join_key
            FROM (
                SELECT *, {cells.build_trim_sql(table.get_column_name(key_header))} AS key_cell
                FROM (SELECT COLUMNS(*)::VARCHAR FROM {table.scan_sql})
            )
        """)
    except duckdb.Error as error:
        if not table.delimited_source:
            raise UserError(f"{table.name} is damaged. Export it again.") from error
        load_join_input(connection, name, normalize_csv(table, temp_directory), key, temp_directory)


def write_join_result(
    connection: duckdb.DuckDBPyConnection, template: Table, query: str, temp_directory: Path
) -> Table | None:
    """Return `template` with the rows of `query`, which has the columns of `Table.scan_sql`, or None if it has none."""
    path = temp_directory / uuid.uuid4().hex
    connection.execute(f"COPY ({query}) TO {sql.quote_literal(path)} ({sql.PARQUET_OPTIONS})")
    scan_sql = sql.build_parquet_scan([path])
    rows = connection.execute(f"SELECT * EXCLUDE (overflow) FROM {scan_sql} LIMIT {2 * SAMPLE_ROW_COUNT}")
    text_rows = ([(cell or "").strip() for cell in row] for row in rows.fetchall())
    if not (sample := [row for row in text_rows if any(row)][:SAMPLE_ROW_COUNT]):
        return None
    return replace(template, sample=sample, scan_sql=scan_sql, sql_types={}, delimited_source=None, is_join_result=True)
