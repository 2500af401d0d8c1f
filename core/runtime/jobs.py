"""Starting training and precompute jobs, and running them in their own processes."""

import time
from collections.abc import Callable, Iterable
from typing import Any

import psutil
from pydantic import BaseModel

from core.errors import InsufficientDataError, get_user_message
from core.ml.device import DeviceChoice, require_nvidia_driver
from core.ml.training import LossRecorder, ProgressCallback
from core.runtime.model_selection import acquire_training_lock, train_and_save_model
from core.runtime.model_spec import ModelSpec
from core.runtime.precompute import warm_cache
from core.runtime.table_spec import TableSpec
from core.storage.jobs import (
    Job,
    JobEndedError,
    JobRequest,
    cancel_job,
    claim_job,
    end_job,
    finish_job,
    list_jobs,
    start_job,
    update_job_progress,
)
from core.storage.models import list_saved_models
from core.storage.workspace import Workspace

PROGRESS_INTERVAL_SECONDS = 0.5
PRECOMPUTE_REQUEST = JobRequest(name="prepare", config={})
MIN_PRECOMPUTE_BYTES = 2_000_000
"""The total size of the Parquet files, about 300,000 sales. Smaller workspaces open quickly with a cold cache."""


def start_training_job(
    workspace: Workspace, spec: ModelSpec, config: BaseModel, device: DeviceChoice = "auto", seed: int = 0
) -> Job:
    """Start and return a job that trains `spec` with `config`. Cancels a running precompute job."""
    if device == "cuda":
        require_nvidia_driver()
    _cancel_precompute_job(workspace)
    request = JobRequest(name=spec.name, config=config.model_dump(mode="json"), device=device, seed=seed)
    return start_job(workspace, request, ["train", spec.name], workspace.get_version(spec.reads))


def start_first_training_job(workspace: Workspace, spec: ModelSpec, config: BaseModel, latest_job: Job | None) -> Job:
    """Return `latest_job` if it is running or ran on the current data. Otherwise start and return a training job."""
    if latest_job and (latest_job.status == "running" or workspace.is_current(latest_job.data_version)):
        return latest_job
    return start_training_job(workspace, spec, config)


def get_latest_training_job(workspace: Workspace, spec: ModelSpec, config: BaseModel) -> Job | None:
    """Return the latest job for `spec` and `config`, if there is one."""
    return next(iter(list_jobs(workspace, spec.get_config_key(config))), None)


def list_horizon_options(workspace: Workspace, spec: ModelSpec, standard_options: Iterable[int]) -> list[int]:
    """Return `standard_options` and the `days` of each usable model and unfinished job of `spec`, sorted.

    A cancelled or failed job counts until it is dismissed, so that its page stays open on its outcome.
    """
    configs = [
        job.request.config for job in list_jobs(workspace) if job.request.name == spec.name and job.status != "done"
    ]
    configs += [
        model.metadata.config
        for model in list_saved_models(workspace)
        if (model.metadata.name, model.metadata.spec_version) == (spec.name, spec.version)
    ]
    return sorted({*standard_options, *(spec.create_config(**config).days for config in configs)})


def run_training_job(workspace: Workspace, spec: ModelSpec, job_id: str) -> None:
    """Run the training job `job_id` in this process. A workspace's jobs run one at a time, to bound memory use."""

    def train_model(request: JobRequest, progress: ProgressCallback) -> None:
        with acquire_training_lock(workspace, "jobs", progress):
            progress.report_progress(0, "Reading the data")
            train_and_save_model(
                Workspace(workspace.path),  # A new snapshot includes the imports made while waiting for the lock.
                spec,
                spec.create_config(**request.config),
                request.device,
                request.seed,
                progress,
                before_commit=lambda connection: finish_job(connection, job_id),
            )

    run_job(workspace, job_id, train_model)


def start_precompute_job(workspace: Workspace) -> None:
    """Start or restart the job that warms the cache, if `workspace` has at least `MIN_PRECOMPUTE_BYTES` of rows."""
    if sum(path.stat().st_size for paths in workspace.parts.values() for path in paths) >= MIN_PRECOMPUTE_BYTES:
        _cancel_precompute_job(workspace)
        start_job(workspace, PRECOMPUTE_REQUEST, ["prepare"], workspace.version)


def run_precompute_job(workspace: Workspace, table_specs: Iterable[TableSpec[Any]], job_id: str) -> None:
    """Run the job `job_id` for `table_specs`. It shares the training lock and runs at the lowest CPU priority."""

    def precompute_tables(_: JobRequest, progress: ProgressCallback) -> None:
        psutil.Process().nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        with acquire_training_lock(workspace, "jobs", progress):
            warm_cache(Workspace(workspace.path), table_specs, progress)
        end_job(workspace, job_id, "done", "Done")

    run_job(workspace, job_id, precompute_tables)


def run_job(workspace: Workspace, job_id: str, handler: Callable[[JobRequest, ProgressCallback], None]) -> None:
    """Call `handler` with the request of the job `job_id`. The handler must mark the job as done.

    An exception is recorded in the job's row. One without a user message is raised again, for the log.
    """
    try:
        handler(claim_job(workspace, job_id), _JobProgress(workspace, job_id))
    except JobEndedError:
        return
    except InsufficientDataError as error:
        end_job(workspace, job_id, "too little data", str(error))
    except Exception as error:
        message = get_user_message(error)
        end_job(workspace, job_id, "failed", message or f"Internal error in Tillsight ({type(error).__name__}).")
        if not message:
            raise


def _cancel_precompute_job(workspace: Workspace) -> None:
    for job in list_jobs(workspace):
        if job.request == PRECOMPUTE_REQUEST:
            cancel_job(workspace, job)


class _JobProgress(LossRecorder):
    """Writes progress to the job's row, on each new message and at most once per interval otherwise."""

    def __init__(self, workspace: Workspace, job_id: str) -> None:
        super().__init__(ProgressCallback())
        self._workspace, self._job_id = workspace, job_id
        self._fraction, self._message, self._next_write_time = 0.0, "", 0.0

    def report_progress(self, fraction: float, message: str) -> None:
        """Record `message` and `fraction`, which never decreases."""
        if message != self._message:
            self._next_write_time = 0.0
        self._fraction, self._message = min(max(self._fraction, fraction), 1.0), message
        self._write_progress()

    def report_loss(self, curve: str, step: int, value: float) -> None:
        """Record the loss `value` at `step` of `curve`."""
        super().report_loss(curve, step, value)
        self._write_progress()

    def _write_progress(self) -> None:
        if time.monotonic() >= self._next_write_time:
            update_job_progress(self._workspace, self._job_id, self._fraction, self._message, self.curves)
            self._next_write_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
