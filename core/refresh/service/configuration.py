"""Saving and removing sources and destinations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from core.atomic_write import write_atomically
from core.audiences.tables.saved import find_audience_rule
from core.errors import UserError
from core.refresh.config import Destination, RefreshConfig, Source
from core.refresh.service.access import resolve_allowed_path
from core.runtime.file_writers import WRITERS
from core.runtime.table_spec import TableParameters, TableSpec
from core.schema import TABLE_KINDS
from core.storage.sent_rows import delete_sent_rows
from core.storage.settings import DEMO_ORIGIN
from core.storage.workspace import Workspace

CONFIG_FILE = "refresh.json"
"""Not part of a backup, so that a restored workspace never reads or writes paths that the archive names."""
CHANGED_ONLY_PARAMETER = "changed_only"
AUDIENCE_PARAMETERS = {"audience": ("name",), "audience-comparison": ("name", "against")}
"""The parameters that name an audience, by table."""


def load_config(workspace: Workspace) -> RefreshConfig:
    """Return the sources and destinations of `workspace`. Raises `UserError` if `CONFIG_FILE` is invalid."""
    path = workspace.path / CONFIG_FILE
    try:
        return RefreshConfig.model_validate_json(path.read_bytes()) if path.exists() else RefreshConfig()
    except ValueError as error:
        raise UserError(f"{path} is damaged. Delete it, then add the sources and destinations again.") from error


def add_source(workspace: Workspace, path: Path, kind: str | None = None, encoding: str | None = None) -> Source:
    """Save and return the source with the directory `path`, replacing one with the same path."""
    source = Source(path=resolve_allowed_path(path), kind=kind, encoding=encoding)
    if DEMO_ORIGIN.get(workspace):
        raise UserError("This is a demo, so it takes no files of yours. Create a workspace for them first.")
    if kind not in (None, *TABLE_KINDS):
        raise UserError(f"A source cannot hold {kind}. The kinds are {', '.join(TABLE_KINDS)}.")
    if not source.path.is_dir():
        raise UserError(f"There is no directory {source.path}.")
    with _edit_config(workspace) as config:
        config.sources = [*(other for other in config.sources if other.path != source.path), source]
    return source


def add_destination(
    workspace: Workspace, spec: TableSpec[Any], parameters: TableParameters, path: Path, audience: str | None = None
) -> Destination:
    """Save and return the destination that writes the table `spec` to `path`, replacing one with the same path."""
    path = resolve_allowed_path(path)
    if path.suffix.lower() not in WRITERS or path.is_dir():
        raise UserError(f"Cannot write {path}: end the path with a file name in .csv, .xlsx or .parquet.")
    if spec.has_side_effects and CHANGED_ONLY_PARAMETER not in spec.parameters.model_fields:
        raise UserError(f"Exporting {spec.name} changes the workspace, so it cannot be a destination.")
    if audience is not None:
        find_audience_rule(workspace, audience)
    values = parameters.model_dump(mode="json", exclude_defaults=True, by_alias=False)
    destination = Destination(path=path, table=spec.name, parameters=values, audience=audience)
    with _edit_config(workspace) as config:
        if path.exists() and path not in config.output_paths:
            raise UserError(f"{path} exists, and a refresh would overwrite it. Delete it, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if destination not in config.destinations:
            delete_sent_rows(workspace, str(path))
        config.destinations = [*(other for other in config.destinations if other.path != path), destination]
        config.output_paths.add(path)
    return destination


def remove_path(workspace: Workspace, path: Path) -> None:
    """Remove the source or destination with `path`. Its files and imports are kept."""
    with _edit_config(workspace) as config:
        saved_paths = {source.path for source in config.sources} | {output.path for output in config.destinations}
        if (path := path if path in saved_paths else resolve_allowed_path(path)) not in saved_paths:
            raise UserError(f"{path} is not a source or a destination. `tillsight refresh list` prints them.")
        config.sources = [source for source in config.sources if source.path != path]
        config.destinations = [destination for destination in config.destinations if destination.path != path]
        delete_sent_rows(workspace, str(path))


def rename_destination_audience(workspace: Workspace, previous_name: str, name: str) -> None:
    """Replace the audience `previous_name` with `name` in every destination."""
    if not (workspace.path / CONFIG_FILE).exists():
        return
    with _edit_config(workspace) as config:
        for destination in config.destinations:
            if destination.audience == previous_name:
                destination.audience = name
            for key in AUDIENCE_PARAMETERS.get(destination.table, ()):
                if destination.parameters.get(key) == previous_name:
                    destination.parameters[key] = name


@contextmanager
def _edit_config(workspace: Workspace) -> Iterator[RefreshConfig]:
    with FileLock(workspace.path / f"{CONFIG_FILE}.lock"):
        config = load_config(workspace)
        yield config
        with write_atomically(workspace.path / CONFIG_FILE) as temp_path:
            temp_path.write_text(config.model_dump_json(indent=2), encoding="utf-8")
