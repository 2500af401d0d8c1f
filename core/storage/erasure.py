"""Removing people from everything that a workspace stores."""

import json
import shutil
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from core import sql
from core.storage.imports import list_imports, list_row_files, lock_for_write, sync_files
from core.storage.integrity import require_intact_rows
from core.storage.jobs import cancel_job, list_jobs
from core.storage.models import get_models_directory
from core.storage.photo_removal import delete_photos
from core.storage.sent_rows import erase_sent_rows
from core.storage.settings import Setting
from core.storage.tombstones import Tombstones
from core.storage.workspace import Workspace

CLEANUP_PENDING = Setting[bool]("erasure unswept", False)
"""Set in the transaction of an erasure, and cleared by `finish_erasure`."""


@dataclass(frozen=True)
class PersonIdentifiers:
    """The identifiers of one or more people."""

    ids: Sequence[str]
    """Their customer ids, and the emails that no other customer has."""
    phone_keys: Sequence[str]
    shared_emails: Sequence[str]

    def group_by_type(self) -> dict[str, Iterable[str]]:
        """Return the identifiers keyed by the types that `Tombstones` documents."""
        return {
            "id": set(self.ids).difference(self.shared_emails),
            "shared id": set(self.ids).intersection(self.shared_emails),
            "phone key": self.phone_keys,
            "shared": self.shared_emails,
        }


@dataclass(frozen=True)
class RejectedRow:
    kind: str
    rejection_reason: str
    cells: tuple[tuple[str, str], ...]
    """The header and raw value of each non-empty cell."""


def find_unattributed_rows(workspace: Workspace, identifiers: PersonIdentifiers) -> list[RejectedRow]:
    """Return the distinct guest or rejected rows with no customer id that erasing `identifiers` would delete."""
    with workspace.transaction("erasures") as connection:
        tombstones = Tombstones.from_connection(connection).with_identifiers(identifiers.group_by_type())
    records = [
        record for record in list_imports(workspace) if record.report.rejection_counts or record.report.guest_count
    ]
    require_intact_rows(workspace.path, [record.file for record in records])
    rejected_rows = []
    with sql.connect_duckdb(workspace.path) as database:
        for record in records:
            source = sql.build_parquet_scan([record.file])
            if not {"customer_id", "cells"}.issubset(database.sql(f"FROM {source}").columns):
                continue
            matches = database.execute(f"""
                SELECT problem, cells::JSON::VARCHAR[] FROM {source}
                WHERE customer_id IS NULL AND problem IS NOT NULL
                  AND file_row_number IN ({tombstones.build_matching_rows_sql(database, record.file)})
                ORDER BY file_row_number
            """).fetchall()
            for reason, values in matches:
                cells = zip_longest(record.report.headers, values, fillvalue="")
                rejected_rows.append(RejectedRow(record.report.kind, reason, tuple(cell for cell in cells if cell[1])))
    return list(dict.fromkeys(rejected_rows))


def erase_identifiers(workspace: Workspace, identifiers: PersonIdentifiers) -> None:
    """Erase the people with `identifiers` in one SQLite transaction, then delete the replaced files."""
    for job in list_jobs(workspace):
        cancel_job(workspace, job)
    with lock_for_write(workspace) as (snapshot, temp_directory), sql.connect_duckdb(temp_directory) as database:
        require_intact_rows(snapshot.path, list_row_files(snapshot))
        id_filter, id_parameters = "customer_id IN (SELECT value FROM json_each(?))", [json.dumps(identifiers.ids)]
        with snapshot.transaction() as connection:
            photos = connection.execute(f"SELECT digest, photo FROM photos WHERE {id_filter}", id_parameters).fetchall()
            tombstones = Tombstones.from_connection(connection).with_identifiers(
                identifiers.group_by_type() | {"photo": [photo["digest"] for photo in photos]}
            )
        replacements = {file: tombstones.write_redacted_copy(database, file) for file in list_row_files(snapshot)}
        sync_files(list(replacements.values()))
        with snapshot.transaction() as connection:
            tombstones.save(connection)
            for old_file, new_file in replacements.items():
                for table in ("imports", "parts"):
                    connection.execute(f"UPDATE {table} SET file = ? WHERE file = ?", [new_file.name, old_file.name])
            for table in ("offers", "listed"):
                connection.execute(f"DELETE FROM {table} WHERE {id_filter}", id_parameters)
            erase_sent_rows(connection, [*identifiers.ids, *identifiers.shared_emails])
            connection.execute("DELETE FROM jobs")
            _erase_photos(connection, snapshot.path, photos)
            connection.execute("REPLACE INTO settings VALUES (?, 'true')", [CLEANUP_PENDING.key])
    finish_erasure(workspace)


def finish_erasure(workspace: Workspace) -> None:
    """Delete the cache, uploads, spill files and job logs of `workspace`, which can contain erased identifiers.

    Does nothing unless `CLEANUP_PENDING` is set, so calling it again completes a cleanup that a crash interrupted.
    """
    if not CLEANUP_PENDING.get(workspace):
        return
    with lock_for_write(workspace) as (snapshot, _):
        for directory in (snapshot.cache_directory, *snapshot.path.glob("*uploads"), *snapshot.path.glob("spill-*")):
            shutil.rmtree(directory, ignore_errors=True)
        for log_path in get_models_directory(snapshot).glob("*.log"):
            log_path.unlink()
        CLEANUP_PENDING.save(snapshot, False)


def _erase_photos(connection: sqlite3.Connection, workspace_path: Path, photos: list[sqlite3.Row]) -> None:
    """Delete `photos`, and rename each batch whose name contains one of their file names."""
    for photo in photos:
        connection.execute("UPDATE photo_batches SET name = 'Photos' WHERE instr(name, ?)", [photo["photo"]])
        delete_photos(connection, workspace_path, "digest = ?", [photo["digest"]])
