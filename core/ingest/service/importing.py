"""Imports users' files into a workspace. This module must not import pandas, which is slow to load."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from core.errors import UserError
from core.import_report import ImportReport
from core.ingest.column_mapping import infer_column_mapping, infer_kind, list_missing_fields
from core.ingest.column_resolution import is_account_statement, list_unresolved_fields
from core.ingest.convert import convert_table
from core.ingest.format_inference import WorkspaceImportState
from core.ingest.header_aliases import compute_header_signature
from core.ingest.options import WAIVABLE_FIELDS, AmbiguousInputError, ColumnMapping, ImportOptions
from core.ingest.overlapping_reports import check_overlapping_reports
from core.ingest.readers.files import open_file
from core.ingest.readers.table import Table
from core.ingest.revenue_columns import upgrade_stored_mapping
from core.ingest.service.directories import open_directory
from core.ingest.service.order_join import join_order_tables, merge_column_overrides
from core.schema import SCHEMAS, TABLE_KINDS
from core.storage.imports import commit_imports, list_imports, lock_for_write
from core.storage.workspace import Workspace

DEFAULT_OPTIONS = ImportOptions()


@dataclass(frozen=True)
class ImportRequest:
    kind: str
    table: Table
    options: ImportOptions = DEFAULT_OPTIONS


@dataclass(frozen=True)
class ImportResult:
    reports: list[ImportReport]
    skip_reasons: list[str]
    """One message for each sheet or archive member that was not imported."""


def validate_kind(kind: str) -> None:
    """Raise `UserError` if `kind` is not a key of `SCHEMAS`."""
    if kind not in SCHEMAS:
        raise UserError(f"There is no kind of file called {kind}. The kinds are {', '.join(SCHEMAS)}.")


def import_files(
    workspace: Workspace,
    files: Sequence[tuple[str, Path]],
    options: ImportOptions = DEFAULT_OPTIONS,
    encoding: str | None = None,
) -> ImportResult:
    """Import `files`, which are (kind, path) pairs, atomically.

    From a directory or a file with several tables, import those that match its kind, or if none matches, those
    with the headers of the first. Tables of orders are joined with tables of their lines, across all `files`.
    """
    with lock_for_write(workspace) as (locked_workspace, temp_directory):
        previous_reports = _list_reports(locked_workspace)
        sources = [
            (kind, (open_directory if path.is_dir() else open_file)(path, temp_directory, encoding))
            for kind, path in files
        ]
        sales_tables = [table for kind, contents in sources if kind == "transactions" for table in contents.tables]
        join = join_order_tables(sales_tables, temp_directory, options.columns)
        replacements = {id(sales_tables[index]): table for index, table in join.replacements.items()}
        requests, skip_reasons = [], list(join.skip_reasons.values())
        if join.price_table_index is not None:
            price_table = sales_tables[join.price_table_index]
            replacements[id(price_table)] = None
            skip_reasons.append(
                f"{price_table.name} supplied the prices. To store its products, import it as products."
            )
        for kind, contents in sources:
            tables = [table for original in contents.tables if (table := replacements.get(id(original), original))]
            selected_tables = tables
            if len(contents.tables) > 1:
                matching_tables = [
                    table for table in tables if matches_kind(table, kind, options, previous_reports, tables)
                ]
                selected_tables = matching_tables or (
                    _select_first_layout(tables, kind) if tables == contents.tables else []
                )
            requests += [ImportRequest(kind, table, options) for table in selected_tables]
            skip_reasons += contents.skip_reasons
            skip_reasons += [f"{table.name} contains no {kind}." for table in tables if table not in selected_tables]
        return ImportResult(_convert_and_commit(locked_workspace, requests, temp_directory), skip_reasons)


def import_tables(workspace: Workspace, requests: list[ImportRequest]) -> list[ImportReport]:
    """Import the tables of `requests` atomically, and return one report for each."""
    with lock_for_write(workspace) as (locked_workspace, temp_directory):
        return _convert_and_commit(locked_workspace, requests, temp_directory)


def find_previous_options(previous_reports: list[ImportReport], kind: str, table: Table) -> ImportOptions | None:
    """Return the resolved options of the last import of `kind` with the headers of `table`, or None."""
    signature = compute_header_signature(kind, table.headers)
    for report in reversed(previous_reports):
        if report.header_signature == signature:
            options = ImportOptions(**report.options)
            return replace(options, columns=upgrade_stored_mapping(options.columns))
    return None


def find_base_currency(previous_reports: list[ImportReport]) -> str | None:
    """Return the currency of the first report that has one, or None."""
    return next((report.currency for report in previous_reports if report.currency), None)


def suggest_mapping(
    previous_reports: list[ImportReport], kind: str, table: Table, overrides: ColumnMapping
) -> ColumnMapping:
    """Return the column mapping of `table`: from `overrides`, then from its previous import, then by inference."""
    previous_options = find_previous_options(previous_reports, kind, table) or DEFAULT_OPTIONS
    return infer_column_mapping(table, kind, merge_column_overrides(table, previous_options.columns | overrides))


def suggest_kind(previous_reports: list[ImportReport], table: Table) -> str:
    """Return the kind of a previous import with the headers of `table`, or else the inferred kind."""
    if table.is_join_result:
        return "transactions"
    previous_kinds = (kind for kind in TABLE_KINDS if find_previous_options(previous_reports, kind, table))
    return next(previous_kinds, None) or infer_kind(table)


def matches_kind(
    table: Table, kind: str, options: ImportOptions, previous_reports: list[ImportReport], source_tables: list[Table]
) -> bool:
    """Return whether `table`, one of the `source_tables` of a file or directory, holds `kind`.

    The required fields are not sufficient: a transactions sheet also has those of `customers`, and a products sheet
    can have a date and a price.
    """
    if table.is_join_result:
        return True
    try:
        mapping = suggest_mapping(previous_reports, kind, table, options.columns)
    except UserError:
        return False
    if kind != "transactions":
        return not list_missing_fields(kind, mapping) and suggest_kind(previous_reports, table) == kind
    if "item" not in mapping and any(source_table.is_join_result for source_table in source_tables):
        return False  # Beside orders and their lines, such a table holds their payments.
    waived_fields = list_waived_fields(options) + list_waived_fields(
        find_previous_options(previous_reports, kind, table)
    )
    is_sales_table = not {"customer_id", "order_id"}.isdisjoint(mapping) or is_account_statement(table, mapping)
    return is_sales_table and set(list_unresolved_fields(table, kind, mapping)) <= set(waived_fields)


def list_waived_fields(options: ImportOptions | None) -> list[str]:
    """Return the `WAIVABLE_FIELDS` that `options` declares absent."""
    return [field for field in WAIVABLE_FIELDS if options and options.columns.get(field) == []]


def convert_request(
    request: ImportRequest, previous_reports: list[ImportReport], temp_directory: Path
) -> tuple[Path, ImportReport]:
    """Convert `request` to a Parquet file in `temp_directory`. Return its path and the import report."""
    has_sales = any(report.kind == "transactions" for report in previous_reports)
    workspace_state = WorkspaceImportState(find_base_currency(previous_reports), has_sales)
    previous_options = find_previous_options(previous_reports, request.kind, request.table) or DEFAULT_OPTIONS
    path = temp_directory / uuid.uuid4().hex
    table, options = request.table, request.options
    if table.default_columns:
        options = replace(options, columns=merge_column_overrides(table, previous_options.columns | options.columns))
    if request.kind == "transactions":
        mapping = suggest_mapping(previous_reports, request.kind, table, options.columns)
        account = options.account or previous_options.account or _get_unused_account_number(previous_reports)
        options = replace(options, account=account if is_account_statement(table, mapping) else None)
    try:
        report = convert_table(table, request.kind, path, options, previous_options, workspace_state)
    except AmbiguousInputError as error:
        error.table_name = table.name
        raise
    _check_amount_consistency(report, previous_reports)
    return path, report


def _get_unused_account_number(previous_reports: list[ImportReport]) -> int:
    return 1 + max((report.options.get("account") or 0 for report in previous_reports), default=0)


def _select_first_layout(tables: list[Table], kind: str) -> list[Table]:
    signature = compute_header_signature(kind, tables[0].headers)
    return [table for table in tables if compute_header_signature(kind, table.headers) == signature]


def _list_reports(workspace: Workspace) -> list[ImportReport]:
    return [record.report for record in list_imports(workspace)]


def _convert_and_commit(
    workspace: Workspace, requests: list[ImportRequest], temp_directory: Path
) -> list[ImportReport]:
    stored_imports = [(record.file, record.report) for record in list_imports(workspace)]
    previous_reports = [report for _, report in stored_imports]
    conversions: list[tuple[Path, ImportReport]] = []
    for request in requests:
        path, report = convert_request(request, previous_reports, temp_directory)
        _check_conflicting_reimport(report, previous_reports)
        check_overlapping_reports(path, report, stored_imports + conversions)
        conversions.append((path, report))
        previous_reports.append(report)
    return commit_imports(workspace, conversions, temp_directory)


def _check_amount_consistency(report: ImportReport, previous_reports: list[ImportReport]) -> None:
    """Raise `UserError` if `report` would mix sales that have amounts with sales that have none."""
    if report.kind != "transactions" or not report.accepted_count:
        return
    has_amounts = "amount" in report.fields
    for previous_report in previous_reports:
        is_sales_report = previous_report.kind == "transactions" and previous_report.accepted_count
        if is_sales_report and ("amount" in previous_report.fields) != has_amounts:
            priced, unpriced = (report, previous_report) if has_amounts else (previous_report, report)
            raise UserError(
                f"{priced.name} has amounts and {unpriced.name} has none, so revenue would be incomplete. "
                "Import them into separate workspaces."
            )


def _check_conflicting_reimport(report: ImportReport, previous_reports: list[ImportReport]) -> None:
    """Raise `UserError` if the same file was imported with other options: its rows would not be deduplicated."""
    if SCHEMAS[report.kind].key_fields:
        return
    get_fingerprint = attrgetter("header_signature", "sample_hash", "row_count")
    get_totals = attrgetter("first_date", "last_date", "revenue")
    for previous_report in previous_reports:
        if get_fingerprint(previous_report) != get_fingerprint(report):
            continue
        previous_options, options = ImportOptions(**previous_report.options), ImportOptions(**report.options)
        is_remapped = any(
            headers != options.columns[field] != [] for field, headers in previous_options.columns.items() if headers
        )
        has_other_formats = replace(previous_options, columns=options.columns) != options
        is_other_account = previous_options.account not in (None, options.account)
        if is_remapped or is_other_account or (has_other_formats and get_totals(previous_report) != get_totals(report)):
            raise UserError(
                f"{report.name} has been imported already, with other columns or answers. "
                "Undo that import first, so that its rows do not count twice."
            )
