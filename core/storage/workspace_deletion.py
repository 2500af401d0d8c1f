"""Deleting a workspace from the data directory."""

import shutil
from contextlib import suppress
from pathlib import Path

from core.config import requires_authentication
from core.errors import UserError
from core.storage.directory import list_workspace_directories
from core.storage.jobs import cancel_job, list_jobs
from core.storage.workspace import Workspace


def get_deletion_restriction(directory: Path) -> str | None:
    """Return the reason that the workspace in `directory` cannot be deleted, or None if it can."""
    if requires_authentication():
        return "Other people share this dashboard, so only its administrator can delete a workspace, on the server."
    if directory.is_symlink() or directory not in list_workspace_directories():
        return "This workspace is outside Tillsight's data directory. Delete its directory with your file manager."
    return None


def delete_workspace(directory: Path) -> None:
    """Cancel the jobs of the workspace in `directory`, and delete it. Raises `UserError` if that is restricted."""
    if restriction := get_deletion_restriction(directory):
        raise UserError(restriction)
    cancel_workspace_jobs(directory)
    shutil.rmtree(directory)


def cancel_workspace_jobs(directory: Path) -> None:
    """Cancel every job of the workspace in `directory`. A damaged workspace is ignored."""
    with suppress(UserError):
        for job in list_jobs(workspace := Workspace(directory)):
            cancel_job(workspace, job)
