"""Selecting the active model for a config, and training one when there is none."""

import time
from datetime import UTC, datetime

from filelock import AcquireReturnProxy, Timeout
from pydantic import BaseModel

from core.ml.device import DeviceChoice, select_device
from core.ml.training import LossRecorder, ProgressCallback, TrainingOptions
from core.runtime.model_spec import ModelSpec
from core.storage.model_file import ModelMetadata, pack_model
from core.storage.models import BeforeCommit, SavedModel, create_model_lock, list_saved_models, save_model
from core.storage.workspace import Workspace, require_table

NO_PROGRESS = ProgressCallback()


def get_active_model(workspace: Workspace, spec: ModelSpec, config: BaseModel) -> SavedModel | None:
    """Return the model that makes the predictions for `spec` and `config`, if there is one. Trains nothing."""
    return select_active_model(spec, list_saved_models(workspace, spec.get_config_key(config)))


def select_active_model(spec: ModelSpec, candidates: list[SavedModel]) -> SavedModel | None:
    """Return the active model among `candidates`, which are sorted newest first, or None if none has `spec.version`.

    The order of precedence is: pinned, not stale, trained in this workspace, newest.
    """
    return max(
        (model for model in candidates if model.metadata.spec_version == spec.version),
        key=lambda model: (model.is_pinned, not model.is_stale, model.loaded_from is None),
        default=None,
    )


def find_successor(workspace: Workspace, spec: ModelSpec, model: SavedModel) -> SavedModel | None:
    """Return the current model that would be active if the stale `model` were not pinned, if there is one."""
    if not (model.is_pinned and model.is_stale):
        return None
    candidates = list_saved_models(workspace, model.config_key)
    return select_active_model(spec, [candidate for candidate in candidates if not candidate.is_stale])


def find_reusable_model(workspace: Workspace, spec: ModelSpec, config: BaseModel) -> SavedModel | None:
    """Return the active model for `spec` and `config` if it is current or pinned, and otherwise None."""
    model = get_active_model(workspace, spec, config)
    return model if model and (model.is_pinned or not model.is_stale) else None


def get_or_train_model(
    workspace: Workspace, spec: ModelSpec, config: BaseModel, progress: ProgressCallback = NO_PROGRESS
) -> SavedModel:
    """Return the active model for `spec` and `config`. Train one if there is none, or it is stale and not pinned."""
    if model := find_reusable_model(workspace, spec, config):
        return model
    with acquire_training_lock(workspace, spec.get_config_key(config), progress):
        return find_reusable_model(workspace, spec, config) or save_model(
            workspace, _train_and_pack_model(workspace, spec, config, "auto", 0, progress)
        )


def train_and_save_model(
    workspace: Workspace,
    spec: ModelSpec,
    config: BaseModel,
    device: DeviceChoice = "auto",
    seed: int = 0,
    progress: ProgressCallback = NO_PROGRESS,
    before_commit: BeforeCommit | None = None,
) -> SavedModel:
    """Train, save and return a new model for `spec` and `config`, even if one exists.

    `before_commit` runs in the transaction that saves it.
    """
    with acquire_training_lock(workspace, spec.get_config_key(config), progress):
        contents = _train_and_pack_model(workspace, spec, config, device, seed, progress)
        return save_model(workspace, contents, before_commit=before_commit)


def get_model_warning(model: SavedModel) -> str | None:
    """Return the warning to show with the results of `model`, or None if it was evaluated on the current data."""
    if model.loaded_from is not None:
        return (
            "This model was loaded from a file. Its test results come from the data it was trained on; "
            "it has not been tested in this workspace."
        )
    if model.is_stale:
        return (
            "Your data has changed since this model was trained. Its predictions use your latest data, "
            "but its test results come from the earlier data."
        )
    return None


def acquire_training_lock(workspace: Workspace, name: str, progress: ProgressCallback) -> AcquireReturnProxy:
    """Acquire the model lock `name` and return its context manager. A wait is reported to `progress`."""
    lock = create_model_lock(workspace, name)
    try:
        return lock.acquire(blocking=False)
    except Timeout:
        progress.report_progress(0, "Waiting for another training to finish")
        return lock.acquire()


def _train_and_pack_model(
    workspace: Workspace,
    spec: ModelSpec,
    config: BaseModel,
    requested_device: DeviceChoice,
    seed: int,
    progress: ProgressCallback,
) -> bytes:
    # GPU detection imports torch, which a CPU-only model does not need.
    device = select_device(requested_device) if spec.uses_gpu or requested_device == "cuda" else "cpu"
    for kind in spec.required_tables:
        require_table(workspace, kind)
    recorder, start_time = LossRecorder(progress), time.monotonic()
    trained_model = spec.train(workspace, config, TrainingOptions(device, seed, recorder))
    progress.report_progress(1, "Saving the model")
    metadata = ModelMetadata(
        name=spec.name,
        spec_version=spec.version,
        config=config.model_dump(mode="json"),
        data_version=workspace.get_version(spec.reads),
        trained_at=datetime.now(UTC),
        training_seconds=time.monotonic() - start_time,
        device=trained_model.device,
        seed=seed,
        evaluations=trained_model.evaluations,
        loss_curves=recorder.curves,
    )
    return pack_model(metadata, trained_model)
