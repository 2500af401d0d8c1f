"""Opens the files of a directory as one set of tables."""

from pathlib import Path

from core.errors import UserError
from core.ingest.readers.files import MAX_MEMBER_COUNT, FileContents, collect_tables
from core.storage.database import DATABASE_FILE

IGNORED_NAME_PREFIXES = (".", "~$", "__MACOSX")
"""Hidden files, Excel's lock files, and the metadata that macOS adds to archives."""


def open_directory(directory: Path, temp_directory: Path, encoding: str | None) -> FileContents:
    """Return the tables of the files under `directory`, named by relative path. Raise `UserError` if it has none."""
    contents = FileContents()
    for path in list_files(directory):
        file_contents = collect_tables(path, temp_directory, encoding, path.relative_to(directory).as_posix())
        contents.tables += file_contents.tables
        contents.skip_reasons += file_contents.skip_reasons
    if not contents.tables:
        raise UserError(" ".join([f"The directory {directory} contains no tables.", *contents.skip_reasons[:3]]))
    return contents


def list_files(directory: Path) -> list[Path]:
    """Return the regular files under `directory`, sorted, excluding those of a workspace."""
    paths: list[Path] = []
    for parent, directory_names, file_names in directory.walk():
        if DATABASE_FILE in file_names:
            directory_names.clear()
            continue
        directory_names[:] = [name for name in directory_names if not name.startswith(IGNORED_NAME_PREFIXES)]
        paths += [parent / name for name in file_names if not name.startswith(IGNORED_NAME_PREFIXES)]
        if len(paths) > MAX_MEMBER_COUNT:
            raise UserError(f"{directory} contains over {MAX_MEMBER_COUNT:,} files. Import fewer at a time.")
    return sorted(filter(Path.is_file, paths))
