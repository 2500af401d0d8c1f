"""Shared by the merge modules: their input type, SQL expressions over stored rows, and functions that write parts."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from duckdb import DuckDBPyConnection

from core import sql
from core.import_report import ImportReport
from core.order_pricing import PRICING_TYPE
from core.schema import NOT_A_SALE
from core.storage.workspace import DIMENSIONS_SQL, build_rows_sql

INTERNAL_COLUMNS = {"refunded": "DOUBLE", "pricing": PRICING_TYPE, "source_event": "VARCHAR", "cells": "VARCHAR"}
"""Columns that a file may have besides the fields of its kind, with their SQL types."""
UNCOMPARED_FIELDS = {"currency", "unit_price", "discount"}
MINUTE_SQL = "date_trunc('minute', date)"
"""Times are compared to the minute, because a spreadsheet drops the seconds when it saves."""
ORIGINAL_AMOUNT_SQL = "coalesce(foreign_amount, amount)"
"""Amounts are compared before conversion, because exchange rates change between imports."""
RATE_SQL = "coalesce(amount / nullif(foreign_amount, 0), 1)"
ORIGINAL_REFUND_SQL = f"round(coalesce(refunded, 0) / {RATE_SQL}, 4)"
GROSS_AMOUNT_SQL = f"round({ORIGINAL_AMOUNT_SQL} + {ORIGINAL_REFUND_SQL}, 3)"
IS_VOID_SQL = f"problem IS NOT DISTINCT FROM {sql.quote_literal(NOT_A_SALE)}"
UNPAID_CELL_PATTERN = '"(wc-)?(failed|declined|expired|draft|pending|pending payment|uncaptured)"'
IS_REVERSED_SQL = (
    f"({IS_VOID_SQL} AND coalesce(pricing.undone, NOT regexp_matches(lower(cells), '{UNPAID_CELL_PATTERN}'), true))"
)
"""Cancelled or refunded, which is final, as opposed to unpaid. Rows from formats 1 and 2 have only `cells`."""


@dataclass(frozen=True)
class MergeSource:
    """One import's converted file."""

    file: Path
    imported_at: datetime
    report: ImportReport

    @property
    def restores_consent(self) -> bool:
        return bool(self.report.options.get("restore_consent"))


def select_rows(kind: str, files: Sequence[Path]) -> str:
    """Return SQL for `build_rows_sql(kind, files, with_row_ids=True)` plus `INTERNAL_COLUMNS`."""
    defaults = ", ".join(f"NULL::{sql_type} AS {name}" for name, sql_type in INTERNAL_COLUMNS.items())
    query = f"SELECT *, {defaults}, NULL AS dimension_values FROM {build_rows_sql(kind, [], with_row_ids=True)}"
    if files:
        scan = sql.build_parquet_scan(files)
        query += f" UNION ALL BY NAME SELECT *, file_index::BIGINT AS file_index, file_row_number FROM {scan}"
    if kind == "transactions":
        query = f"SELECT * REPLACE ({DIMENSIONS_SQL} AS dimensions) FROM ({query})"
    return f"({query})"


def list_columns(database: DuckDBPyConnection, file: Path) -> list[str]:
    """Return the column names of the Parquet `file`."""
    return database.sql(f"FROM {sql.build_parquet_scan([file])}").columns


def count_rows(database: DuckDBPyConnection, query: str) -> int:
    """Return the number of rows that `query` yields."""
    return database.execute(f"SELECT count(*) FROM ({query})").fetchall()[0][0]


def generate_row_file_path(directory: Path) -> Path:
    """Return a unique path in `directory` that matches `ROW_FILE_GLOB`."""
    return directory / f"{uuid.uuid4().hex}.parquet"


def write_part(database: DuckDBPyConnection, query: str, directory: Path) -> list[Path]:
    """Write `query` to a new file in `directory`. Return its path in a list, or an empty list if it has no rows."""
    file = generate_row_file_path(directory)
    [(row_count,)] = database.execute(f"COPY ({query}) TO {sql.quote_literal(file)} ({sql.PARQUET_OPTIONS})").fetchall()
    return [file] if row_count else []


def delete_rows(database: DuckDBPyConnection, files: Sequence[Path], row_ids: str) -> list[Path]:
    """Return `files` without the rows that the query `row_ids` lists as `file_index` and `file_row_number`."""
    return _rewrite_files(
        database, files, row_ids, lambda file, is_listed: f"FROM {sql.build_parquet_scan([file])} WHERE NOT {is_listed}"
    )


def update_rows(
    database: DuckDBPyConnection, files: Sequence[Path], row_ids: str, column: str, value: str
) -> list[Path]:
    """Return `files` with `column` set to the SQL `value` on the rows that the query `row_ids` lists."""

    def build_query(file: Path, is_listed: str) -> str:
        values = {name: name for name in list_columns(database, file)}
        values[column] = f"CASE WHEN {is_listed} THEN {value} ELSE {values.get(column, 'NULL')} END"
        return (
            f"SELECT {', '.join(f'{values[name]} AS {name}' for name in values)} FROM {sql.build_parquet_scan([file])}"
        )

    return _rewrite_files(database, files, row_ids, build_query)


def _rewrite_files(
    database: DuckDBPyConnection, files: Sequence[Path], row_ids: str, build_query: Callable[[Path, str], str]
) -> list[Path]:
    database.execute(f"CREATE OR REPLACE TEMP TABLE listed_rows AS SELECT file_index, file_row_number FROM ({row_ids})")
    listed_indexes = {index for (index,) in database.execute("SELECT DISTINCT file_index FROM listed_rows").fetchall()}
    parts = []
    for index, file in enumerate(files):
        if index in listed_indexes:
            row_numbers = f"SELECT listed_rows.file_row_number FROM listed_rows WHERE listed_rows.file_index = {index}"
            parts += write_part(database, build_query(file, f"(file_row_number IN ({row_numbers}))"), file.parent)
        else:
            parts.append(file)
    return parts
