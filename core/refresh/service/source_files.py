"""Finds the new files of a source, and copies those that are no longer being written."""

import hashlib
import shutil
import time
import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from core.errors import UserError
from core.ingest.service.directories import list_files
from core.refresh.result import RefreshResult
from core.refresh.service.access import resolve_allowed_path
from core.storage.settings import Setting
from core.storage.workspace import Workspace

TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".gz", ".zip"}
)
"""Other files are ignored, including unfinished downloads such as `.part` and `.crdownload`."""
SETTLE_SECONDS = 3.0
"""A file is imported only if it has not been modified for this long."""
PROCESSED_DIGESTS = Setting[list[str]]("refreshed files", [])
"""The digest of each file that a refresh has processed or written. An undo does not remove it."""


@dataclass(frozen=True)
class SourceFile:
    """A copy of a file of a source, which cannot change while it is imported."""

    name: str
    """The path relative to the source."""
    copy_path: Path
    digest: str
    modified_time: float
    """In seconds since the epoch."""


def compute_file_digest(path: Path, byte_count: int | None = None) -> str:
    """Return the SHA-256 of the file `path`, or of its first `byte_count` bytes."""
    with path.open("rb") as stream:
        if byte_count is None:
            return hashlib.file_digest(stream, "sha256").hexdigest()
        digest = hashlib.sha256()
        while block := stream.read(min(1 << 20, byte_count - stream.tell())):
            digest.update(block)
        return digest.hexdigest()


def mark_processed(workspace: Workspace, digest: str) -> None:
    """Add `digest` to `PROCESSED_DIGESTS`. The caller holds the refresh lock."""
    if digest not in (digests := PROCESSED_DIGESTS.get(workspace)):
        PROCESSED_DIGESTS.save(workspace, [*digests, digest])


def copy_source_files(
    directory: Path,
    excluded_paths: Collection[Path],
    is_selected_digest: Callable[[str], bool],
    temp_directory: Path,
    result: RefreshResult,
) -> list[SourceFile]:
    """Copy each file under `directory` for which `is_selected_digest` is true to `temp_directory`, oldest first.

    A file that cannot be read, or that is still being written, is added to `result` instead.
    """
    directory = resolve_allowed_path(directory)
    if not directory.is_dir():
        raise UserError("The directory does not exist. If it is on a network drive, connect that drive.")
    next(directory.iterdir(), None)  # Raises if the directory is unreadable, which `list_files` ignores.
    versions: dict[Path, tuple[float, int]] = {}
    for path in list_files(directory):
        if path.suffix.lower() in TABLE_SUFFIXES and path.resolve() not in excluded_paths:
            with result.record_failure(path.relative_to(directory).as_posix()):
                if is_selected_digest(compute_file_digest(resolve_allowed_path(path))):
                    versions[path] = _read_version(path)
    if versions:
        age_seconds = time.time() - max(modified_time for modified_time, _ in versions.values())
        time.sleep(min(max(SETTLE_SECONDS - age_seconds, 0), SETTLE_SECONDS))
    files: dict[str, SourceFile] = {}
    for path, version in sorted(versions.items(), key=lambda entry: (entry[1][0], entry[0])):
        name = path.relative_to(directory).as_posix()
        with result.record_failure(name):
            copy_path = shutil.copyfile(resolve_allowed_path(path), temp_directory / uuid.uuid4().hex)
            if _read_version(path) != version:
                result.add_step("waiting", name, "It is still being written. The next refresh imports it.")
            elif is_selected_digest(digest := compute_file_digest(copy_path)):
                files.setdefault(digest, SourceFile(name, copy_path, digest, version[0]))
    return list(files.values())


def _read_version(path: Path) -> tuple[float, int]:
    """Return the modification time and the size of `path`."""
    status = path.stat()
    return status.st_mtime, status.st_size
