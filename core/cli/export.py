"""`tillsight export`. A repeated export is copied from the disk cache without importing any feature."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from core import clock
from core.cli.options import open_workspace
from core.errors import UserError

if TYPE_CHECKING:
    from core.runtime.table_spec import TableParameters, TableSpec
    from core.storage.workspace import Workspace

OUTPUT_SUFFIXES = (".csv", ".xlsx", ".parquet")
PATH_OPTIONS = ("--output", "--workspace")
COMMAND_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
"""All arguments reach `export_table` unparsed, since a table's options are known only once its feature is imported."""


def export_table(context: typer.Context) -> None:
    """Write a result table to a file."""
    paths, table_arguments = _extract_path_options(context.args)
    export = TableExport(table_arguments)
    if not ("--output" in paths and export.copy_from_cache(paths.get("--workspace"), paths["--output"])):
        from core.cli.table_commands import run_table_command

        run_table_command(context.args, export.write_table)


class TableExport:
    """One export command, identified by its arguments other than `--output` and `--workspace`."""

    def __init__(self, table_arguments: list[str]) -> None:
        self._table_arguments = table_arguments

    def copy_from_cache(self, workspace_path: Path | None, output_path: Path) -> bool:
        """Write the cached file to `output_path` and return True, or return False if there is no current one."""
        from core.atomic_write import write_atomically
        from core.storage.disk_cache import read_cache_entry

        if "--help" in self._table_arguments:
            return False
        _validate_output_path(output_path)
        workspace = open_workspace(workspace_path)
        workspace.require_intact_tables()
        if (entry := read_cache_entry(workspace, self._build_key(output_path))) is None:
            return False
        with write_atomically(output_path) as temp_path:
            temp_path.write_bytes(entry.payload)
        for message in entry.metadata["messages"]:
            typer.echo(message, err=True)
        _print_row_count(entry.metadata["row_count"], output_path)
        return True

    def write_table[P: TableParameters](
        self,
        spec: TableSpec[P],
        parameters: P,
        workspace_path: Path | None,
        output_path: Path,
        audience_name: str | None = None,
    ) -> None:
        """Compute the table, training its model if necessary, write it to `output_path` and cache the file."""
        from core.atomic_write import write_atomically
        from core.cli.progress import ConsoleProgress
        from core.datasets.exports import compute_export_table
        from core.runtime.file_writers import WRITERS
        from core.storage.disk_cache import CacheEntry, is_persistable, write_cache_entry
        from core.storage.read_tracking import track_reads

        _validate_output_path(output_path)
        workspace, messages = open_workspace(workspace_path), []
        deferred_actions: list[Callable[[], None]] = []

        def print_message(message: str) -> None:
            messages.append(message)
            typer.echo(message, err=True)

        with track_reads() as input_versions:
            workspace.record_inputs("erasures")
            member_set = None if audience_name is None else _resolve_member_set(workspace, audience_name, print_message)
            table = compute_export_table(
                workspace,
                spec,
                parameters,
                member_set,
                training_progress=ConsoleProgress(),
                notify=print_message,
                defer_until_written=deferred_actions.append,
            )
        is_cacheable = not spec.has_side_effects and workspace.matches_versions(input_versions)
        with write_atomically(output_path) as temp_path:
            WRITERS[output_path.suffix.lower()](table, temp_path)
            if is_cacheable and is_persistable(input_versions):
                metadata = {"row_count": len(table), "messages": messages}
                entry = CacheEntry(temp_path.read_bytes(), input_versions, metadata)
                write_cache_entry(workspace, self._build_key(output_path), entry)
        for action in deferred_actions:
            action()
        _print_row_count(len(table), output_path)

    def _build_key(self, output_path: Path) -> str:
        from core.storage.disk_cache import build_cache_key

        # The date is not a tracked input, and some tables depend on it.
        arguments = [self._table_arguments, output_path.suffix.lower(), clock.get_current_date().isoformat()]
        return build_cache_key("export", json.dumps(arguments).encode())


def _resolve_member_set(workspace: Workspace, audience_name: str, notify: Callable[[str], None]) -> str:
    from core.audiences.tables import resolve_audience
    from core.cli.progress import ConsoleProgress
    from core.datasets.member_sets import create_member_set

    return create_member_set(resolve_audience(workspace, audience_name, ConsoleProgress(), notify))


def _extract_path_options(arguments: list[str]) -> tuple[dict[str, Path], list[str]]:
    """Return the values of `PATH_OPTIONS` by option name, and the other arguments.

    No paths are returned if the table's name is not first or a value is missing, so that the full parser reports it.
    """
    if not arguments or arguments[0].startswith("-"):
        return {}, arguments
    paths, other_arguments, remaining_arguments = {}, [], iter(arguments)
    for argument in remaining_arguments:
        name, separator, inline_value = argument.partition("=")
        if name not in PATH_OPTIONS:
            other_arguments.append(argument)
        elif (value := inline_value if separator else next(remaining_arguments, None)) is None:
            return {}, arguments
        else:
            paths[name] = Path(value)
    return paths, other_arguments


def _validate_output_path(output_path: Path) -> None:
    if output_path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise UserError(f"Cannot write {output_path.name}: end the name with .csv, .xlsx or .parquet.")


def _print_row_count(row_count: int, output_path: Path) -> None:
    typer.echo(f"Wrote {row_count:,} rows to {output_path}", err=True)
