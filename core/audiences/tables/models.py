"""The models that conditions use."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from pydantic import BaseModel

from core.errors import InsufficientDataError
from core.ml.training import ProgressCallback
from core.runtime.model_selection import get_active_model
from core.runtime.model_spec import ModelSpec
from core.runtime.table_spec import TableParameters, TableRequest
from core.storage.models import SavedModel
from core.storage.workspace import Workspace


class _HorizonParameters(TableParameters):
    days: int | None


@dataclass(frozen=True)
class ModelRequirement:
    """The model of `spec` for `horizon_days`, or for the default horizon."""

    spec: ModelSpec
    horizon_days: int | None = None
    has_baseline: bool = False
    """Whether a baseline answers if the model cannot be trained."""

    @property
    def config(self) -> BaseModel:
        return self.spec.create_config(days=self.horizon_days)

    def get_model(self, workspace: Workspace) -> SavedModel:
        """Return the active model. Raises `MissingModelError` if there is none."""
        if model := get_active_model(workspace, self.spec, self.config):
            return model
        raise MissingModelError(self)

    def prepare_model(self, workspace: Workspace, progress: ProgressCallback, notify: Callable[[str], None]) -> None:
        """Train the model unless there is a current or pinned one, and send its grades to `notify`."""
        with suppress(*[InsufficientDataError] if self.has_baseline else []):
            TableRequest(workspace, _HorizonParameters(days=self.horizon_days), self.spec, progress, notify).get_model()


class MissingModelError(InsufficientDataError):
    """The model of `requirement` has not been trained."""

    def __init__(self, requirement: ModelRequirement) -> None:
        title = requirement.spec.describe_config(requirement.config.model_dump())
        super().__init__(f"This audience needs the model “{title}”. Train it first.")
        self.requirement = requirement
