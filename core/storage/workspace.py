"""A workspace as one consistent snapshot of its tables. Each accessor records what it reads, for the cache."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from core import sql
from core.errors import InsufficientDataError, UserError
from core.schema import FIELDS, PRODUCT_FIELDS, SCHEMAS, SQL_TYPES, TABLE_KINDS
from core.storage.database import ROWS_DIRECTORY, migrate_database, open_transaction, require_workspace
from core.storage.integrity import find_damaged_files, require_intact_rows
from core.storage.photo_removal import delete_expired_photos, read_photo_versions
from core.storage.read_tracking import (
    PHOTO_INPUTS,
    UNVERSIONED,
    InputVersions,
    is_tracking_reads,
    record_reads,
    track_reads,
)
from core.storage.sale_views import create_sale_views, has_name_ids, has_phone_ids
from core.temp_directories import delete_orphan_temp_directories

if TYPE_CHECKING:
    import narwhals as nw
    import pandas as pd
    import pyarrow as pa

CURRENCY_SETTING_KEY = "currency"
PRODUCT_OVERRIDES_SETTING_KEY = "product overrides"
EXPORT_DATE_SETTING_PREFIX = "export date of plan "
VIEW_KINDS = {kind: [kind] for kind in TABLE_KINDS} | {
    "sales": ["transactions", "products"],
    "shop_sales": ["transactions", "products"],
    "set_aside": ["transactions"],
    "id_aliases": ["transactions"],
}
"""The table kinds that each DuckDB view reads."""
VIEW_REFERENCE = re.compile(rf"(?<!\bAS )\b({'|'.join(VIEW_KINDS)})\b", re.IGNORECASE)
"""Also matches a column with a view's name, which only invalidates a cached result more often."""
VERSION_QUERIES = {
    "setting": "SELECT value FROM settings WHERE name = :key",
    "imports": "SELECT id, file FROM imports WHERE kind = :key",
    "models": "SELECT id, chosen, data_version FROM models",
    "plans": f"""SELECT id, proposed_at, exported, launched_on, value
        FROM plans LEFT JOIN settings ON name = '{EXPORT_DATE_SETTING_PREFIX}' || id""",
    "audiences": "SELECT name, rule FROM audiences",
}
"""For each input in the database, named `TYPE` or `TYPE:KEY`, the rows whose digest is its version."""
DIMENSIONS_SQL = "coalesce(dimensions, dimension_values::MAP(VARCHAR, VARCHAR))"
"""An import writes the struct `dimension_values`, which is faster to write. A backfill writes the map `dimensions`."""


class Workspace:
    """A snapshot of the tables. Open the workspace again to see later imports."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path.expanduser().resolve()
        if create:
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        else:
            require_workspace(self.path)
        delete_orphan_temp_directories(self.path)
        migrate_database(self.path)
        delete_expired_photos(self.path)
        with open_transaction(self.path) as connection:
            connection.execute("BEGIN")
            parts = connection.execute("SELECT kind, file FROM parts ORDER BY rowid").fetchall()
            imports = connection.execute("SELECT kind, file, report FROM imports ORDER BY id").fetchall()
            self._photo_versions = read_photo_versions(connection)
            self._erasure_count = _count_erasures(connection)
        self._parts = {
            kind: [self.rows_directory / part["file"] for part in parts if part["kind"] == kind] for kind in TABLE_KINDS
        }
        self._reports = [(row["kind"], json.loads(row["report"])) for row in imports]
        self._guest_id_files = [
            self.rows_directory / row["file"]
            for row, (_, report) in zip(imports, self._reports, strict=True)
            if report.get("has_guest_ids")
        ]
        self._imported_currency = next((report["currency"] for _, report in self._reports if report["currency"]), None)
        self._snapshot_versions = {
            **{
                kind: _compute_digest(row["file"] for row in parts + imports if row["kind"] == kind)
                for kind in TABLE_KINDS
            },
            **{name: self._photo_versions.get(name, "none") for name in PHOTO_INPUTS},
            "currency": str(self._imported_currency),
            "erasures": str(self._erasure_count),
        }

    @property
    def rows_directory(self) -> Path:
        return self.path / ROWS_DIRECTORY

    @property
    def cache_directory(self) -> Path:
        return self.path / "cache"

    @property
    def parts(self) -> dict[str, list[Path]]:
        """The Parquet files of every table kind."""
        return {kind: self.get_parts(kind) for kind in TABLE_KINDS}

    @property
    def version(self) -> str:
        """A digest that changes with any table."""
        return _compute_digest(path.name for paths in self.parts.values() for path in paths)

    @property
    def imported_currency(self) -> str | None:
        """The currency code in the imported files, which later imports must match."""
        self.record_inputs("currency")
        return self._imported_currency

    @property
    def currency(self) -> str | None:
        """The imported currency code, or else the one that the user selected."""
        return self.imported_currency or self.read_setting(CURRENCY_SETTING_KEY)

    def get_parts(self, kind: str) -> list[Path]:
        """Return the Parquet files of the table `kind`."""
        self.record_inputs(kind)
        return self._parts[kind]

    def get_version(self, kinds: Sequence[str]) -> str:
        """Return the `data_version` that models and jobs store.

        It changes only with `kinds`: table kinds, `photos` or `labels`. With no kinds, it changes with any table.
        `products` includes the user's corrections to the list of non-products.
        """
        if not kinds:
            return self.version
        self.record_inputs(*kinds)
        file_names = [path.name for kind in kinds for path in self._parts.get(kind, [])]
        photo_versions = [self._photo_versions.get(kind, "") for kind in kinds]
        overrides = self.read_setting(PRODUCT_OVERRIDES_SETTING_KEY, {}) if "products" in kinds else {}
        return f"{'+'.join(kinds)}:{_compute_digest([*file_names, *photo_versions, *map(repr, overrides.items())])}"

    def get_current_version(self, data_version: str) -> str:
        """Return the current version of the kinds that `data_version` covers."""
        kinds = data_version.rpartition(":")[0]
        return self.get_version(kinds.split("+") if kinds else [])

    def is_current(self, data_version: str) -> bool:
        return data_version == self.get_current_version(data_version)

    def record_inputs(self, *names: str) -> None:
        """Record that the running cached computation, if any, reads the inputs `names`."""
        if is_tracking_reads():
            record_reads({name: self._get_input_version(name) for name in names})

    def matches_versions(self, input_versions: InputVersions) -> bool:
        """Return whether every input still has the version in `input_versions`."""
        return all(UNVERSIONED != version == self._get_input_version(name) for name, version in input_versions.items())

    def predates_erasure(self, connection: sqlite3.Connection) -> bool:
        """Return whether someone was erased after this snapshot. If so, nothing derived from it may be stored."""
        return _count_erasures(connection) != self._erasure_count

    def find_damaged_files(self) -> dict[Path, str]:
        """Return a message, naming the import or model, for each stored file that is missing or damaged."""
        with self.transaction() as connection:
            return find_damaged_files(self.path, connection)

    def require_intact_tables(self) -> None:
        """Raise `DamagedFileError` if a file that the tables read is missing or damaged."""
        part_files = [path for paths in self._parts.values() for path in paths]
        require_intact_rows(self.path, list(dict.fromkeys(part_files + self._guest_id_files)))

    def transaction(self, *inputs: str) -> AbstractContextManager[sqlite3.Connection]:
        """Open a SQLite transaction that reads `inputs`. A computation that names none is not cached."""
        self.record_inputs(*inputs or ["database"])
        return open_transaction(self.path)

    def read_setting(self, key: str, default: Any = None) -> Any:
        """Return the JSON value of the setting `key`, or `default`. Callers use a typed `Setting`."""
        with self.transaction(f"setting:{key}") as connection:
            row = connection.execute(VERSION_QUERIES["setting"], {"key": key}).fetchone()
        return json.loads(row["value"]) if row else default

    def write_setting(self, key: str, value: Any) -> None:
        with self.transaction() as connection:
            connection.execute("REPLACE INTO settings VALUES (?, ?)", [key, json.dumps(value)])

    def has_table(self, kind: str) -> bool:
        """Return whether the workspace has rows of `kind`, a table kind or `photos`."""
        self.record_inputs(kind)
        return kind in self._photo_versions if kind == "photos" else bool(self._parts[kind])

    def has_field(self, table: str, field: str) -> bool:
        """Return whether any import of `table`, a table kind, `sales` or `shop_sales`, has a value for `field`."""
        if table in ("sales", "shop_sales"):
            from_products = field in PRODUCT_FIELDS and self.has_field("products", field)
            return self.has_field("transactions", field) or (from_products and self.has_field("transactions", "item"))
        self.record_inputs(table)
        return any(kind == table and field in report["fields"] for kind, report in self._reports)

    def list_dimensions(self) -> list[str]:
        """Return the sorted keys of the column `dimensions` of the transactions."""
        self.record_inputs("transactions")
        return sorted({key for _, report in self._reports for key in report.get("dimensions", [])})

    def get_relation(self, name: str) -> duckdb.DuckDBPyRelation:
        """Return the view `name`: a table kind, `sales` or `shop_sales`.

        `sales` is the transactions with product details. `shop_sales` adds guest sales, whose `customer_id` is NULL.
        """
        return self._open_cursor(name, {}).table(name)

    def get_lazy_frame(self, name: str) -> nw.LazyFrame[Any]:
        """Return `get_relation(name)` as a Narwhals frame."""
        import narwhals as nw

        return nw.from_native(self.get_relation(name))

    def query(self, sql_text: str, parameters: Any = None, **frames: Any) -> pd.DataFrame:
        """Run `sql_text` over the views and the named `frames`, and return the result."""
        with self._open_cursor(sql_text, frames) as cursor:
            return cursor.execute(sql_text, parameters).df()

    def query_arrow(self, sql_text: str, **frames: Any) -> pa.Table:
        """Like `query`, for a large result whose text columns would be slow to copy into pandas."""
        with self._open_cursor(sql_text, frames) as cursor:
            return cursor.sql(sql_text).to_arrow_table()

    def _get_input_version(self, name: str) -> str:
        if name in self._snapshot_versions:
            return self._snapshot_versions[name]
        input_type, _, key = name.partition(":")
        if input_type not in VERSION_QUERIES:
            return UNVERSIONED
        with open_transaction(self.path) as connection:
            return _compute_digest(
                repr(tuple(row)) for row in connection.execute(VERSION_QUERIES[input_type], {"key": key})
            )

    def _open_cursor(self, sql_text: str, frames: dict[str, Any]) -> duckdb.DuckDBPyConnection:
        kinds = {kind for view in VIEW_REFERENCE.findall(sql_text) for kind in VIEW_KINDS[view.lower()]}
        if "transactions" in kinds and self._has_contact_ids:
            kinds.add("customers")
        self.record_inputs(*kinds)
        cursor = self._database.cursor()
        for name, frame in frames.items():
            cursor.register(name, frame)
        return cursor

    @cached_property
    def _has_contact_ids(self) -> bool:
        """Whether sales have emails, phones or names, which the views resolve to ids with the table `customers`."""
        return any(
            kind == "transactions" and ("email" in report["fields"] or has_phone_ids(report) or has_name_ids(report))
            for kind, report in self._reports
        )

    @cached_property
    def _database(self) -> duckdb.DuckDBPyConnection:
        self.require_intact_tables()
        database = sql.connect_duckdb(self.path)
        for kind, parts in self._parts.items():
            if kind != "transactions":
                rows = build_rows_sql(kind, parts)
                database.execute(f"CREATE VIEW {kind} AS SELECT * EXCLUDE (problem) FROM {rows} WHERE problem IS NULL")
        with track_reads(propagate=False):  # Defining a view does not read it.
            product_fields = [field for field in PRODUCT_FIELDS if self.has_field("products", field)]
            has_customer_emails = self.has_field("customers", "email")
        create_sale_views(
            database,
            build_rows_sql("transactions", self._parts["transactions"]),
            [report for kind, report in self._reports if kind == "transactions"],
            self._guest_id_files,
            product_fields,
            has_customer_emails,
        )
        return database


def require_table(workspace: Workspace, kind: str) -> None:
    """Raise `InsufficientDataError` if `workspace` has no rows of `kind`."""
    if not workspace.has_table(kind):
        raise InsufficientDataError(f"This workspace has no {kind} yet. Import some first.")


def check_no_erasure_since_snapshot(workspace: Workspace, connection: sqlite3.Connection) -> None:
    """Raise `UserError` if someone was erased after `workspace` was opened."""
    if workspace.predates_erasure(connection):
        raise UserError("A customer was erased during this operation. Try again.")


def build_rows_sql(kind: str, files: list[Path], *, with_row_ids: bool = False) -> str:
    """Return SQL for the rows of `files` with every field of `kind`; a field that a file lacks is NULL.

    `with_row_ids` adds columns for merging: `file_index`, `file_row_number`, and `foreign_amount` before conversion.
    """
    types = {field: SQL_TYPES[FIELDS[field].type] for field in SCHEMAS[kind].stored_fields} | {"problem": "VARCHAR"}
    if SCHEMAS[kind].keeps_other_columns:
        types["attributes"] = "MAP(VARCHAR, VARCHAR)"
    if kind == "transactions":
        types["dimensions"] = "MAP(VARCHAR, VARCHAR)"
    if with_row_ids:
        types |= {"file_index": "BIGINT", "file_row_number": "BIGINT", "foreign_amount": "DOUBLE"}
    null_columns = ", ".join(f"NULL::{sql_type} AS {name}" for name, sql_type in types.items())
    rows = f"SELECT {null_columns}, NULL AS dimension_values WHERE false"
    if files:
        row_id_columns = ", file_index::BIGINT AS file_index, file_row_number" if with_row_ids else ""
        rows += f" UNION ALL BY NAME SELECT *{row_id_columns} FROM {sql.build_parquet_scan(files)}"
    columns = (f"{DIMENSIONS_SQL} AS {name}" if name == "dimensions" else name for name in types)
    return f"(SELECT {', '.join(columns)} FROM ({rows}))"


def _count_erasures(connection: sqlite3.Connection) -> int:
    return connection.execute("SELECT count(*) FROM erased").fetchone()[0]


def _compute_digest(values: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(values)).encode()).hexdigest()[:16]
