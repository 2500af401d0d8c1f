"""Runs a refresh, in this process or as a background job."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from core.errors import InsufficientDataError, UserError
from core.ml.training import ProgressCallback
from core.refresh.result import RefreshResult
from core.refresh.service.access import get_refresh_root
from core.refresh.service.configuration import load_config
from core.refresh.service.destinations import write_destination
from core.refresh.service.sources import import_source
from core.refresh.tables import compare_totals, compute_totals
from core.registry import get_model_specs
from core.runtime.file_writers import write_bytes
from core.runtime.jobs import run_job
from core.runtime.model_selection import get_or_train_model
from core.runtime.model_store import list_models
from core.storage.jobs import Job, JobRequest, end_job, list_jobs, start_job
from core.storage.models import get_models_directory, list_saved_models
from core.storage.workspace import Workspace

LOCK_FILE = "refresh.lock"
RESULT_FILE = "last-refresh.log"
"""Stored with the job logs, which an erasure deletes: an import error can quote a customer's data."""
REFRESH_REQUEST = JobRequest(name="refresh", config={})


class RefreshRunningError(UserError):
    """Another process is refreshing the workspace."""


def run_refresh(workspace: Workspace, progress: ProgressCallback) -> RefreshResult:
    """Import the sources' new files, retrain stale models and rewrite the destinations. Save and return the result.

    A failure is recorded in the result and does not stop the other steps.
    Raises `RefreshRunningError` without waiting if another refresh holds the lock.
    """
    get_refresh_root()
    if (config := load_config(workspace)).is_empty:
        raise UserError(
            "This workspace has no sources or destinations. Add them on the Data page's Refresh tab, "
            "or with `tillsight refresh add-source` and `add-destination`."
        )
    with _acquire_refresh_lock(workspace):
        result, workspace = RefreshResult(), Workspace(workspace.path)
        previous_totals = compute_totals(workspace)
        for source in config.sources:
            progress.report_progress(0, "Looking for new files")
            with result.record_failure(source.path):
                import_source(workspace, source, config.output_paths, result, progress)
        workspace = Workspace(workspace.path)
        _retrain_stale_models(workspace, result, progress)
        for destination in config.destinations:
            progress.report_progress(0, f"Writing {destination.table}")
            with result.record_failure(destination.path):
                result.add_step("written", destination.path, write_destination(workspace, destination, progress))
        result.changes = compare_totals(previous_totals, compute_totals(workspace))
        with workspace.transaction() as connection:
            predates_erasure = workspace.predates_erasure(connection)
        if not predates_erasure:
            write_bytes(result.model_dump_json().encode(), _get_result_path(workspace))
    return result


def load_last_result(workspace: Workspace) -> RefreshResult | None:
    """Return the result of the last finished refresh of `workspace`, if there is one."""
    with suppress(FileNotFoundError, ValueError):
        return RefreshResult.model_validate_json(_get_result_path(workspace).read_bytes())
    return None


def start_refresh_job(workspace: Workspace) -> Job:
    """Start a refresh in a new process, unless one is running, and return its job."""
    return start_job(workspace, REFRESH_REQUEST, ["refresh"], workspace.version)


def find_refresh_job(workspace: Workspace) -> Job | None:
    """Return the latest refresh job of `workspace`, if there is one."""
    return next((job for job in list_jobs(workspace) if job.request == REFRESH_REQUEST), None)


def run_refresh_job(workspace: Workspace, job_id: str) -> None:
    """Run the refresh job `job_id` in this process."""

    def refresh_workspace(_: JobRequest, progress: ProgressCallback) -> None:
        end_job(workspace, job_id, "done", run_refresh(workspace, progress).format_summary())

    run_job(workspace, job_id, refresh_workspace)


def _retrain_stale_models(workspace: Workspace, result: RefreshResult, progress: ProgressCallback) -> None:
    """Retrain each active model that is stale, unless it is pinned or was loaded from a file."""
    if not any(model.is_stale for model in list_saved_models(workspace)):
        return  # Avoids importing every model's code.
    for listing in list_models(workspace, get_model_specs()):
        model, spec = listing.model, listing.spec
        if not (listing.is_active and model.is_stale) or model.loaded_from is not None:
            continue
        if model.is_pinned:
            result.add_step("skipped", listing.title, "You chose this model on the Models page, so it stays in use.")
            continue
        with result.record_failure(listing.title):
            try:
                new_model = get_or_train_model(workspace, spec, spec.create_config(**model.metadata.config), progress)
                result.add_step("trained", listing.title, f"Grade: {new_model.evaluation.grade}.")
            except InsufficientDataError as error:
                result.add_step("skipped", listing.title, str(error))


@contextmanager
def _acquire_refresh_lock(workspace: Workspace) -> Iterator[None]:
    """The operating system releases the lock if the process dies."""
    try:
        lock = FileLock(workspace.path / LOCK_FILE).acquire(blocking=False)
    except Timeout as error:
        raise RefreshRunningError("Another refresh of this workspace is running, so this one did not start.") from error
    with lock:
        yield


def _get_result_path(workspace: Workspace) -> Path:
    return get_models_directory(workspace) / RESULT_FILE
