"""Imports the new files of a source. Each file is imported separately, so a failure affects no other."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypedDict

from core.errors import UserError
from core.formatting import format_count
from core.import_report import ImportReport
from core.ingest.header_aliases import compute_header_signature
from core.ingest.options import AmbiguousInputError
from core.ingest.readers.files import collect_tables
from core.ingest.readers.table import Table
from core.ingest.service.importing import (
    DEFAULT_OPTIONS,
    ImportRequest,
    convert_request,
    import_tables,
    matches_kind,
    suggest_kind,
)
from core.ingest.service.order_join import join_order_tables
from core.ingest.service.order_matching import match_order_tables
from core.ml.training import ProgressCallback
from core.refresh.config import Source
from core.refresh.result import RefreshResult
from core.refresh.service.order_pairing import TablesByFile, pair_order_files
from core.refresh.service.source_files import (
    PROCESSED_DIGESTS,
    SourceFile,
    compute_file_digest,
    copy_source_files,
    mark_processed,
)
from core.storage.imports import list_imports, undo_import
from core.storage.settings import Setting
from core.storage.undone_imports import UNDONE_IMPORTS, build_fingerprint
from core.storage.workspace import Workspace
from core.temp_directories import create_temp_directory


class UnterminatedFile(TypedDict):
    """An imported file without a final line break, whose last row may have been truncated."""

    digest: str
    size: int


UNTERMINATED_FILES = Setting[dict[str, UnterminatedFile]]("unterminated files", {})
"""Keyed by the fingerprint of the file's import."""
AMBIGUITY_HINT = "Import this file once on the Data page, or with `tillsight import`. Refresh reuses the answers."
MAX_HEADER_BYTES = 10_000


def import_source(
    workspace: Workspace,
    source: Source,
    excluded_paths: Collection[Path],
    result: RefreshResult,
    progress: ProgressCallback,
) -> None:
    """Import the new files of `source`, except `excluded_paths`, and add a step for each to `result`."""
    with create_temp_directory(workspace.path) as temp_directory:
        known_digests = set(PROCESSED_DIGESTS.get(workspace))
        files = copy_source_files(
            source.path, excluded_paths, lambda digest: digest not in known_digests, temp_directory, result
        )
        importer = _SourceImporter(workspace, source, temp_directory, result)
        importer.import_files(importer.open_files(files), progress)


@contextmanager
def _explain_ambiguity() -> Iterator[None]:
    """Replace the instruction of an `AmbiguousInputError`, which names options that a refresh does not have."""
    try:
        yield
    except AmbiguousInputError as error:
        hint = "Save it as UTF-8, or use `tillsight refresh add-source --encoding`."
        raise UserError(f"{error.question} {hint if error.option_name == 'encoding' else AMBIGUITY_HINT}") from error


class _SourceImporter:
    def __init__(self, workspace: Workspace, source: Source, temp_directory: Path, result: RefreshResult) -> None:
        self._workspace, self._source, self._temp_directory, self._result = workspace, source, temp_directory, result

    def open_files(self, files: list[SourceFile]) -> TablesByFile:
        """Return the tables of each of `files` that has any."""
        tables_by_file: TablesByFile = {}
        for file in files:
            with self._result.record_failure(file.name), _explain_ambiguity():
                if tables := self._open_tables(file):
                    tables_by_file[file] = tables
        return tables_by_file

    def import_files(self, tables_by_file: TablesByFile, progress: ProgressCallback) -> None:
        """Import `tables_by_file` in order. Orders are joined with their lines, also those of earlier refreshes."""
        replacements: dict[int, Table | None] = {}
        if self._source.kind in (None, "transactions"):
            tables_by_file = self._pair_files(tables_by_file)
            replacements = self._join_tables(tables_by_file)
        joined_files, pending_files = [], set(tables_by_file)
        for file, originals in tables_by_file.items():
            progress.report_progress(0, "Importing the new files")
            tables = [table for original in originals if (table := replacements.get(id(original), original))]
            if any(id(original) in replacements for original in originals):
                joined_files.append(file)
            with self._result.record_failure(file.name), _explain_ambiguity():
                if tables:
                    self._import_file(file, tables, has_several_tables=len(originals) > 1)
                pending_files.remove(file)
                if file not in joined_files:
                    self._mark_processed(file)
        # If one file of a join failed, the next refresh needs the others again.
        if pending_files.isdisjoint(joined_files):
            for file in joined_files:
                self._mark_processed(file)

    def _pair_files(self, new_files: TablesByFile) -> TablesByFile:
        """Return the files that `pair_order_files` selects. A deferred file that was imported by hand is skipped."""

        def open_earlier_files(digests: Collection[str]) -> TablesByFile:
            # The search for new files has already reported each unreadable path.
            path, ignored_result = self._source.path, RefreshResult()
            return self.open_files(
                copy_source_files(path, (), digests.__contains__, self._temp_directory, ignored_result)
            )

        try:
            pairing = pair_order_files(self._workspace, new_files, open_earlier_files, self._temp_directory)
        except UserError:
            return new_files  # The join or the import reports the damaged file, and the other files are imported.
        reports = [record.report for record in list_imports(self._workspace)]
        for file, waiting_reason in pairing.waiting_reasons.items():
            (table,) = new_files[file]
            request, skip_reason = ImportRequest(suggest_kind(reports, table), table), None
            with suppress(UserError):
                skip_reason = self._find_skip_reason(file, request, reports)
            self._result.add_step("skipped" if skip_reason else "waiting", file.name, skip_reason or waiting_reason)
            if skip_reason:
                self._mark_processed(file)
        return pairing.tables_by_file

    def _join_tables(self, tables_by_file: TablesByFile) -> dict[int, Table | None]:
        """Return the replacement of each joined table, by `id`. A failed join's files leave `tables_by_file`."""
        tables = [table for file_tables in tables_by_file.values() for table in file_tables]
        try:
            join = join_order_tables(tables, self._temp_directory, {})
        except UserError as error:
            roles = match_order_tables(tables, {})
            failed_ids = (
                {id(keyed.table) for keyed in [*roles.orders, *roles.lines, *roles.related]} if roles else set()
            )
            for file, file_tables in list(tables_by_file.items()):
                if not failed_ids.isdisjoint(map(id, file_tables)):
                    self._result.add_step("failed", file.name, str(error))
                    del tables_by_file[file]
            return {}
        for index, reason in join.skip_reasons.items():
            self._result.add_step("skipped", tables[index].name, reason)
        return {id(tables[index]): table for index, table in join.replacements.items()}

    def _open_tables(self, file: SourceFile) -> list[Table]:
        """Raises `UserError` if `file` has no table, unless it is a text file or has only a header."""
        contents = collect_tables(file.copy_path, self._temp_directory, self._source.encoding, file.name)
        if not contents.tables:
            reason = " ".join(contents.skip_reasons[:3]) or "It is empty."
            with file.copy_path.open("rb") as stream:
                first_bytes = stream.read(MAX_HEADER_BYTES)
            has_no_rows = len(first_bytes.strip().splitlines()) <= 1 and b"\0" not in first_bytes
            if not (has_no_rows or file.name.lower().endswith(".txt")):
                raise UserError(reason)
            self._result.add_step("skipped", file.name, reason)
            self._mark_processed(file)
        return contents.tables

    def _import_file(self, file: SourceFile, tables: list[Table], *, has_several_tables: bool) -> None:
        """Import the `tables` of `file` atomically, except those that were imported or undone since it was modified."""
        reports = [record.report for record in list_imports(self._workspace)]
        requests = [ImportRequest(self._source.kind or suggest_kind(reports, table), table) for table in tables]
        if has_several_tables:
            requests = [
                request
                for request in requests
                if matches_kind(request.table, request.kind, DEFAULT_OPTIONS, reports, tables)
            ] or requests
        new_requests = []
        for request in requests:
            if reason := self._find_skip_reason(file, request, reports):
                self._result.add_step("skipped", request.table.name, reason)
            else:
                new_requests.append(request)
        if new_requests:
            new_reports = import_tables(self._workspace, new_requests)
            self._undo_truncated_imports(file, new_reports)
            self._result.add_step("imported", file.name, " ".join(map(self._describe_report, new_reports)))

    def _find_skip_reason(self, file: SourceFile, request: ImportRequest, reports: list[ImportReport]) -> str | None:
        """Return a message if the table of `request` was imported or undone after `file` was last modified."""
        events = [
            (fingerprint, undo_time, "Its import was undone. To restore it, import it on the Data page.")
            for fingerprint, undo_time in UNDONE_IMPORTS.get(self._workspace).items()
        ]
        events += [  # `imported_at` is truncated to a whole second.
            (build_fingerprint(record.report), record.imported_at.timestamp() + 1, "It was imported already.")
            for record in list_imports(self._workspace)
        ]
        signature = compute_header_signature(request.kind, request.table.headers)
        reasons = {
            fingerprint: reason
            for fingerprint, event_time, reason in events
            if event_time >= file.modified_time and fingerprint.startswith(signature)
        }
        if not reasons:
            return None
        path, report = convert_request(request, reports, self._temp_directory)
        path.unlink()
        return reasons.get(build_fingerprint(report))

    def _undo_truncated_imports(self, file: SourceFile, reports: list[ImportReport]) -> None:
        """Undo the import of each unterminated prefix of `file`, and record `file` if it is unterminated itself."""
        unterminated_files, size = UNTERMINATED_FILES.get(self._workspace), file.copy_path.stat().st_size
        for fingerprint, prefix in list(unterminated_files.items()):
            if prefix["size"] < size and compute_file_digest(file.copy_path, prefix["size"]) == prefix["digest"]:
                records = list_imports(self._workspace)[: -len(reports)]
                for record in records:
                    if build_fingerprint(record.report) == fingerprint:
                        undo_import(self._workspace, record.id)
                del unterminated_files[fingerprint]
        with file.copy_path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            if stream.read() not in b"\r\n" and len(reports) == 1:
                unterminated_files[build_fingerprint(reports[0])] = {"digest": file.digest, "size": size}
        UNTERMINATED_FILES.save(self._workspace, unterminated_files)

    def _describe_report(self, report: ImportReport) -> str:
        lines = [f"{format_count(report.added_count, 'new or changed row')} of {report.kind}."]
        lines += [f"Set aside, {row_count:,}: {reason}." for reason, row_count in report.rejection_counts.items()]
        return " ".join([*lines, *report.notes])

    def _mark_processed(self, file: SourceFile) -> None:
        mark_processed(self._workspace, file.digest)
