"""Sessions of a public demo. Each has a private directory that is deleted after an idle timeout."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from core.config import MAX_DEMO_SESSION_BYTES
from core.errors import UserError
from core.storage.database import DATABASE_FILE
from core.storage.workspace_deletion import cancel_workspace_jobs

IDLE_TIMEOUT_SECONDS = 1800
MAX_SESSIONS = 100


def touch_demo_session(directory: Path) -> None:
    """Create the session's `directory`, or update its modification time. Raises `UserError` at `MAX_SESSIONS`."""
    if not directory.exists() and len(list(directory.parent.glob("*/"))) >= MAX_SESSIONS:
        raise UserError("The demo has reached its session limit. Try again in a few minutes.")
    directory.mkdir(parents=True, exist_ok=True, mode=0o700)
    directory.touch()


def delete_idle_sessions(demo_directory: Path, idle_seconds: float = IDLE_TIMEOUT_SECONDS) -> None:
    """Cancel the jobs and delete the directory of each session in `demo_directory` idle for `idle_seconds`."""
    for directory in demo_directory.glob("*/"):
        if time.time() - directory.stat().st_mtime >= idle_seconds:
            for file in directory.glob(f"*/{DATABASE_FILE}"):
                cancel_workspace_jobs(file.parent)
            shutil.rmtree(directory, ignore_errors=True)


def check_session_quota(directory: Path, added_bytes: int = 0) -> None:
    """Raise `UserError` if the size of `directory` plus `added_bytes` exceeds `MAX_DEMO_SESSION_BYTES`."""
    used_bytes = 0
    for file in directory.rglob("*"):
        with suppress(FileNotFoundError):
            used_bytes += file.stat().st_size
    if used_bytes + added_bytes > MAX_DEMO_SESSION_BYTES:
        raise UserError(f"The demo limit is {MAX_DEMO_SESSION_BYTES // 10**6} MB per visitor. Undo an import first.")
