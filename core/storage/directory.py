"""Listing, creating and renaming the named workspaces in the user's data directory."""

import hashlib
import os
import uuid
from collections import Counter
from contextlib import suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from platformdirs import user_data_path

from core.config import get_public_demo_directory
from core.errors import UserError
from core.schema import SCHEMAS
from core.storage.database import DATABASE_FILE
from core.storage.settings import WORKSPACE_NAME
from core.storage.workspace import Workspace

DEFAULT_WORKSPACE_NAME = "My data"
MAX_WORKSPACE_NAME_LENGTH = 60
DEFAULT_DIRECTORY_NAME = "main"
LAST_OPENED_FILE = "last-opened"
VISITOR_DIRECTORY: ContextVar[Path] = ContextVar("visitor")
"""In a public demo, the data directory of the current session."""


def get_data_directory() -> Path:
    """Return the session's directory in a public demo, otherwise `TILLSIGHT_HOME` or the platform's default."""
    if get_public_demo_directory():
        return VISITOR_DIRECTORY.get()
    return Path(os.environ.get("TILLSIGHT_HOME") or user_data_path("tillsight", appauthor=False)).resolve()


def get_default_workspace_path() -> Path:
    """Return the directory of the workspace that is used when none is selected."""
    return get_data_directory() / DEFAULT_DIRECTORY_NAME


def get_workspace_name(workspace: Workspace) -> str:
    """Return the stored name of `workspace`, or a default derived from its directory."""
    default_name = DEFAULT_WORKSPACE_NAME if workspace.path.name == DEFAULT_DIRECTORY_NAME else workspace.path.name
    return WORKSPACE_NAME.get(workspace) or default_name


def compute_workspace_id(directory: Path) -> str:
    """Return a stable, opaque ID for the workspace in `directory`."""
    return hashlib.sha256(os.fsencode(directory)).hexdigest()[:12]


def list_workspace_directories() -> list[Path]:
    """Return the workspace directories in the data directory, sorted."""
    return [file.parent for file in sorted(get_data_directory().glob(f"*/{DATABASE_FILE}"))]


def list_workspaces(*extra_directories: Path) -> dict[Path, str]:
    """Return the name of each workspace in `extra_directories` and in the data directory, by path."""
    names = {}
    for directory in [*extra_directories, *list_workspace_directories()]:
        names[directory] = directory.name
        with suppress(UserError):  # A damaged workspace is listed, and raises its error when opened.
            names[directory] = get_workspace_name(Workspace(directory))
    return names


def build_workspace_labels(*extra_directories: Path) -> dict[Path, str]:
    """Return a unique label for each workspace, default first. A duplicated name gets the workspace ID appended."""
    labels = {get_default_workspace_path(): DEFAULT_WORKSPACE_NAME} | list_workspaces(*extra_directories)
    name_counts = Counter(labels.values())
    return {
        directory: name if name_counts[name] == 1 else f"{name} ({compute_workspace_id(directory)})"
        for directory, name in labels.items()
    }


def generate_workspace_path() -> Path:
    """Return a new random path in the data directory."""
    return get_data_directory() / uuid.uuid4().hex[:12]


def _validate_name(name: str, directory: Path | None = None) -> str:
    """Return `name` with normalized whitespace. It may equal only the name of the workspace in `directory`."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_WORKSPACE_NAME_LENGTH:
        raise UserError(f"Give the workspace a name of up to {MAX_WORKSPACE_NAME_LENGTH} characters.")
    if any(path != directory and other.casefold() == name.casefold() for path, other in list_workspaces().items()):
        raise UserError(f"There is already a workspace called {name}. Choose another name.")
    return name


def rename_workspace(workspace: Workspace, name: str) -> None:
    """Store `name` as the name of `workspace`. Raises `UserError` if `name` is empty, too long or in use."""
    WORKSPACE_NAME.save(workspace, _validate_name(name, workspace.path))


def create_workspace(name: str) -> Workspace:
    """Create and return a workspace called `name`. Raises `UserError` if `name` is empty, too long or in use."""
    name = _validate_name(name)
    # The directory name is random, so user input never becomes a path.
    workspace = Workspace(generate_workspace_path(), create=True)
    WORKSPACE_NAME.save(workspace, name)
    return workspace


def get_empty_workspace() -> Workspace:
    """Return the default workspace if it is empty, otherwise a new one, so that imports never mix with demo data."""
    workspace = Workspace(get_default_workspace_path(), create=True)
    if not any(map(workspace.has_table, SCHEMAS)):
        return workspace
    existing_names = list_workspaces().values()
    return create_workspace(
        next(name for index in count(2) if (name := f"{DEFAULT_WORKSPACE_NAME} {index}") not in existing_names)
    )


def get_last_opened_path(preferences_directory: Path) -> Path:
    """Return the workspace path saved in `preferences_directory` if it exists, otherwise the default path."""
    with suppress(OSError):
        directory = Path((preferences_directory / LAST_OPENED_FILE).read_text(encoding="utf-8"))
        if (directory / DATABASE_FILE).exists():
            return directory
    return get_default_workspace_path()


def save_last_opened_path(preferences_directory: Path, directory: Path) -> None:
    """Save the workspace `directory` in `preferences_directory`."""
    preferences_directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    (preferences_directory / LAST_OPENED_FILE).write_text(str(directory), encoding="utf-8")
