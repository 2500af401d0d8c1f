"""Committing, listing and undoing imports. Each import keeps its row file, so an undo can merge the others again."""

import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from duckdb import DuckDBPyConnection
from filelock import FileLock

from core import sql
from core.atomic_write import sync_directory, sync_file
from core.errors import UserError
from core.import_report import ImportReport
from core.schema import NO_CUSTOMER, TABLE_KINDS
from core.storage.database import ROW_FILE_GLOB
from core.storage.disk_cache import delete_outdated_entries
from core.storage.integrity import record_checksums, require_intact_rows
from core.storage.merge import merge_import, rebuild_parts
from core.storage.merge_rows import MergeSource, generate_row_file_path
from core.storage.revenue_changes import describe_revenue_decrease
from core.storage.tombstones import Tombstones
from core.storage.undone_imports import record_undo
from core.storage.workspace import Workspace

WRITE_LOCK_FILE = "changing.lock"
TEMP_DIRECTORY_PREFIX = "scratch-"
"""Earlier releases use the same lock file and prefix."""
ERASED_REJECTION_REASON = "The person was erased, so their rows are not stored"


@dataclass(frozen=True)
class ImportRecord(MergeSource):
    """A committed import."""

    id: int


def list_imports(workspace: Workspace, kinds: Sequence[str] = TABLE_KINDS) -> list[ImportRecord]:
    """Return the imports of `kinds`, oldest first."""
    with workspace.transaction(*(f"imports:{kind}" for kind in kinds)) as connection:
        rows = [row for row in connection.execute("SELECT * FROM imports ORDER BY id") if row["kind"] in kinds]
    return [
        ImportRecord(
            workspace.rows_directory / row["file"],
            datetime.fromisoformat(row["imported_at"]),
            ImportReport.from_json(row["report"]),
            row["id"],
        )
        for row in rows
    ]


def find_import(workspace: Workspace, import_id: int) -> ImportRecord:
    """Return the import with `import_id`, or raise `UserError`."""
    for record in list_imports(workspace):
        if record.id == import_id:
            return record
    raise UserError(f"There is no import number {import_id}. `tillsight imports` lists them.")


def list_row_files(workspace: Workspace) -> set[Path]:
    """Return every committed row file: the imports' own files and the tables' parts."""
    return {record.file for record in list_imports(workspace)}.union(*workspace.parts.values())


@contextmanager
def lock_for_write(workspace: Workspace) -> Iterator[tuple[Workspace, Path]]:
    """Acquire the write lock of `workspace`, and yield its latest snapshot and a temporary directory inside it."""
    with FileLock(workspace.path / WRITE_LOCK_FILE):
        snapshot = Workspace(workspace.path)
        _delete_orphan_files(snapshot)
        snapshot.rows_directory.mkdir(exist_ok=True)
        previous_paths = list_row_files(snapshot)
        with tempfile.TemporaryDirectory(prefix=TEMP_DIRECTORY_PREFIX, dir=snapshot.path) as temp_directory:
            yield snapshot, Path(temp_directory)
        record_checksums(snapshot.path, previous_paths)


def commit_imports(
    workspace: Workspace, converted_files: list[tuple[Path, ImportReport]], temp_directory: Path
) -> list[ImportReport]:
    """Merge all of `converted_files` in one transaction, and return their reports with the merge counts and notes.

    `workspace` and `temp_directory` are the values that an enclosing `lock_for_write` yields.
    """
    kinds = {report.kind for _, report in converted_files}
    sources: list[MergeSource] = [record for record in list_imports(workspace) if record.report.kind in kinds]
    input_paths = {source.file for source in sources}.union(*(workspace.get_parts(kind) for kind in kinds))
    require_intact_rows(workspace.path, sorted(input_paths))
    parts, imported_at = workspace.parts, datetime.now(UTC).replace(microsecond=0)
    reports_by_file = {}
    with sql.connect_duckdb(temp_directory) as database:
        for temp_path, report in converted_files:
            temp_path, report = _exclude_erased_rows(database, workspace, temp_path, report)
            file = temp_path.replace(generate_row_file_path(workspace.rows_directory))
            source, previous_parts = MergeSource(file, imported_at, report), parts[report.kind]
            previous_sources = [other for other in sources if other.report.kind == report.kind]
            result = merge_import(database, previous_parts, previous_sources, source)
            notes = report.notes + result.notes
            if report.kind == "transactions":
                currency = report.currency or workspace.currency
                notes += describe_revenue_decrease(database, previous_parts, result.parts, currency)
            parts[report.kind] = result.parts
            sources.append(source)
            reports_by_file[file] = replace(
                report, added_count=result.added_count, replaced_count=result.replaced_count, notes=notes
            )
    sync_files(list(set(reports_by_file).union(*(parts[kind] for kind in kinds)) - input_paths))
    with workspace.transaction() as connection:
        connection.executemany(
            "INSERT INTO imports (kind, file, imported_at, report) VALUES (?, ?, ?, ?)",
            [
                (report.kind, file.name, imported_at.isoformat(), report.to_json())
                for file, report in reports_by_file.items()
            ],
        )
        _save_parts(connection, parts)
    return list(reports_by_file.values())


def undo_import(workspace: Workspace, import_id: int) -> ImportReport:
    """Delete the import `import_id`, rebuild its table from the remaining imports, and return the deleted report.

    Only the remaining imports' own files are read. A damaged one becomes an unmerged part, so that reading the
    table still reports it instead of omitting its rows, and so that it can be undone next.
    """
    with lock_for_write(workspace) as (snapshot, temp_directory), sql.connect_duckdb(temp_directory) as database:
        report = find_import(snapshot, import_id).report
        sources = [record for record in list_imports(snapshot, [report.kind]) if record.id != import_id]
        damaged_files = snapshot.find_damaged_files()
        parts = rebuild_parts(database, [source for source in sources if source.file not in damaged_files])
        sync_files(list(set(parts) - list_row_files(snapshot)))
        parts += [source.file for source in sources if source.file in damaged_files]
        record_undo(snapshot, report)
        with snapshot.transaction() as connection:
            connection.execute("DELETE FROM imports WHERE id = ?", [import_id])
            _save_parts(connection, snapshot.parts | {report.kind: parts})
        _delete_orphan_files(Workspace(snapshot.path), temp_directory)
    return report


def sync_files(paths: list[Path]) -> None:
    """Sync `paths` and their directories to disk, so that a commit never references a file lost to a power failure."""
    for path in paths:
        sync_file(path)
    for directory in {path.parent for path in paths}:
        sync_directory(directory)


def _exclude_erased_rows(
    database: DuckDBPyConnection, workspace: Workspace, file: Path, report: ImportReport
) -> tuple[Path, ImportReport]:
    """Return `file` without the rows of erased people, and `report` with those rows counted as rejected.

    Unlike other rejected rows, they are not stored.
    """
    with workspace.transaction("erasures") as connection:
        tombstones = Tombstones.from_connection(connection)
    if not tombstones.digests:
        return file, report
    erased_totals = database.execute(f"""
        SELECT problem, count(*), sum({"amount" if "amount" in report.fields else "0"})
        FROM {sql.build_parquet_scan([file])}
        WHERE file_row_number IN ({tombstones.build_matching_rows_sql(database, file)}) GROUP BY 1
    """).fetchall()
    redacted_file = tombstones.write_redacted_copy(database, file)
    if not erased_totals:
        return redacted_file, report
    erased_counts = Counter({reason: row_count for reason, row_count, _ in erased_totals})
    erased_amounts = {reason: amount for reason, _, amount in erased_totals}
    erased_guest_count = erased_counts[NO_CUSTOMER] if report.guest_count else 0
    [(customer_count,)] = database.execute(
        f"SELECT count(DISTINCT customer_id) FROM {sql.build_parquet_scan([redacted_file])} WHERE problem IS NULL"
    ).fetchall()
    rejection_counts = dict(Counter(report.rejection_counts) - erased_counts)
    return redacted_file, replace(
        report,
        accepted_count=report.accepted_count - erased_counts[None] - erased_guest_count,
        guest_count=report.guest_count - erased_guest_count,
        rejection_counts=rejection_counts | {ERASED_REJECTION_REASON: erased_counts.total()},
        customer_count=customer_count,
        revenue=round(report.revenue - erased_amounts.get(None, 0), 2),
        unattributed_revenue=round(report.unattributed_revenue - erased_amounts.get(NO_CUSTOMER, 0), 2),
    )


def _save_parts(connection: sqlite3.Connection, parts: dict[str, list[Path]]) -> None:
    connection.execute("DELETE FROM parts")
    connection.executemany(
        "INSERT INTO parts VALUES (?, ?)", [(kind, file.name) for kind, files in parts.items() for file in files]
    )


def _delete_orphan_files(workspace: Workspace, active_temp_directory: Path | None = None) -> None:
    """Delete unreferenced row files, abandoned temporary directories and outdated cache entries.

    An import defers this to the next write, so that readers of the previous snapshot can finish.
    """
    for file in set(workspace.rows_directory.glob(ROW_FILE_GLOB)) - list_row_files(workspace):
        with suppress(OSError):
            file.unlink()
    for directory in workspace.path.glob(TEMP_DIRECTORY_PREFIX + "?" * 8):
        if directory != active_temp_directory:
            shutil.rmtree(directory, ignore_errors=True)
    delete_outdated_entries(workspace)
