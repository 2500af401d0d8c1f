"""The paths that a refresh may read and write. They are checked when saved, and again on every run."""

import os
from pathlib import Path

from core.config import get_public_demo_directory, requires_authentication
from core.errors import UserError
from core.storage.database import DATABASE_FILE

REFRESH_ROOT_VARIABLE = "TILLSIGHT_REFRESH_ROOT"


def get_refresh_root() -> Path | None:
    """Return the directory that must contain every source and destination, or None if any path is allowed.

    Raises `UserError` in a public demo, and in a shared deployment that does not set `REFRESH_ROOT_VARIABLE`.
    """
    if get_public_demo_directory():
        raise UserError("A public demo does not read or write the server's directories, so it has no refresh.")
    if root := os.environ.get(REFRESH_ROOT_VARIABLE):
        return Path(root).expanduser().resolve()
    if requires_authentication():
        raise UserError(
            f"This dashboard is shared, so refresh is off until its administrator sets {REFRESH_ROOT_VARIABLE} "
            "to the directory that users may read and write."
        )
    return None


def resolve_allowed_path(path: Path) -> Path:
    """Return `path` as an absolute path without symbolic links. A relative one starts at the refresh root, if any.

    Raises `UserError` if it is outside that root or inside a workspace.
    """
    root = get_refresh_root()
    try:
        resolved_path = (root / path if root else path.expanduser()).resolve()
    except (RuntimeError, ValueError) as error:
        raise UserError(f"{str(path)!r} is not a valid path.") from error
    if root and not resolved_path.is_relative_to(root):
        raise UserError(f"{path} is outside {root}, the directory that {REFRESH_ROOT_VARIABLE} allows.")
    if any((directory / DATABASE_FILE).exists() for directory in (resolved_path, *resolved_path.parents)):
        raise UserError(f"{path} is inside a Tillsight workspace. Choose a path outside it.")
    return resolved_path
