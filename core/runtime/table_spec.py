"""The declaration of an exported table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pydantic import BaseModel, ConfigDict

from core.errors import InsufficientDataError
from core.evaluation.summaries import format_evaluation_summary
from core.ml.training import ProgressCallback
from core.runtime.amounts import NO_AMOUNTS_MESSAGE, drop_amount_columns, list_amount_columns
from core.runtime.columns import Column, Columns
from core.runtime.model_selection import get_active_model, get_model_warning, get_or_train_model
from core.runtime.model_spec import ModelSpec
from core.schema import TABLE_KINDS
from core.storage.models import SavedModel
from core.storage.read_tracking import track_reads
from core.storage.workspace import Workspace


class TableParameters(BaseModel):
    """Base class of a table's parameters. Each field is an option of its export command."""

    model_config = ConfigDict(frozen=True, extra="forbid")


@dataclass(frozen=True)
class OptionName:
    """`Annotated` metadata for a parameter whose command-line option is not named after the field."""

    name: str


@dataclass(frozen=True)
class TableRequest[P: TableParameters]:
    """The input of `TableSpec.compute`."""

    workspace: Workspace
    parameters: P
    model_spec: ModelSpec | None = None
    training_progress: ProgressCallback | None = None
    """If set, a missing or stale model is trained, reporting here. Otherwise nothing is trained."""
    notify: Callable[[str], None] = lambda message: None
    """Receives each message for the user, such as a model's grade."""
    customer_ids: Sequence[str] | None = None
    """If set, the caller keeps only these customers' rows, so `compute` may skip the others."""
    member_set: str | None = None
    """The members of `--audience`. The caller filters by the `customer_id` column; see `TableSpec.applies_audience`."""
    defer_until_written: Callable[[Callable[[], None]], None] = lambda action: action()
    """Receives a state change that must happen only once the table is written."""

    def find_model(self) -> SavedModel | None:
        """Return the active model of the table's `ModelSpec`, if there is one. Trains nothing."""
        return get_active_model(self.workspace, *self._get_spec_and_config())

    def get_model(self) -> SavedModel:
        """Return the active model, trained first if the request allows it, and send its grades to `notify`.

        Raises `InsufficientDataError` if there is no model and none can be trained.
        """
        spec, config = self._get_spec_and_config()
        if self.training_progress:
            # The result depends on the saved model and its inputs, not on the reads and writes of training.
            # They are recorded even if training raises, since `compute` may then fall back to a baseline.
            try:
                with track_reads(propagate=False):
                    get_or_train_model(self.workspace, spec, config, self.training_progress)
            finally:
                self.workspace.record_inputs("models", *spec.required_tables, *spec.reads or TABLE_KINDS)
        if (model := self.find_model()) is None:
            raise InsufficientDataError(f"This needs the model “{spec.describe_config(config.model_dump())}”.")
        for evaluation in model.metadata.evaluations:
            if evaluation.controls_fallback:
                self.notify(f"{evaluation.title}: {evaluation.grade}. {format_evaluation_summary(evaluation)}")
        if warning := get_model_warning(model):
            self.notify(warning)
        return model

    def _get_spec_and_config(self) -> tuple[ModelSpec, BaseModel]:
        """The config gets the values of the table's parameters that are named like its fields."""
        assert self.model_spec, "The TableSpec declares no model."
        values = self.parameters.model_dump(include=set(self.model_spec.config.model_fields))
        return self.model_spec, self.model_spec.create_config(**values)


@dataclass(frozen=True)
class TableSpec[P: TableParameters]:
    """An exported table. List it in its module's `TABLES`.

    It defines the export command, the documented columns, formats and masking on pages, what is precomputed, and what
    a customer's data archive contains.
    """

    name: str
    description: str
    parameters: type[P]
    compute: Callable[[TableRequest[P]], pd.DataFrame]
    columns: Columns
    other_columns: Column | None = None
    """Describes further columns whose names depend on the data or the parameters."""
    model: ModelSpec | None = None
    precompute: bool | Callable[[Workspace], object] = False
    """True computes the table in the background after an import. A function is called instead, where the table's page
    opens with other results than the whole table."""
    has_side_effects: bool = False
    """Whether `compute` writes to the workspace. Such a table is computed only when the user exports it."""
    applies_audience: bool = False
    """Whether `compute` narrows its result to `TableRequest.member_set`, as a table of aggregates must."""

    @property
    def customer_column(self) -> str | None:
        """The name of the required column that holds the customer id, if there is one."""
        names = [name for name, column in self.columns.items() if column.privacy == "customer_id"]
        return next((name for name in names if not self.columns[name].is_optional), None)

    @property
    def has_audience_option(self) -> bool:
        """Whether the export command has an `--audience` option that narrows the table."""
        is_narrowable = self.applies_audience or self.customer_column is not None
        return is_narrowable and "audience" not in self.parameters.model_fields

    @property
    def has_required_parameters(self) -> bool:
        return any(field.is_required() for field in self.parameters.model_fields.values())

    def compute_table(self, workspace: Workspace, parameters: P | None = None, **options: Any) -> pd.DataFrame:
        """Return the table for `parameters` (by default, their defaults). `options` are `TableRequest` fields.

        If the sales have no amounts, the columns that need them are omitted.
        """
        request = TableRequest(workspace, parameters or self.parameters(), self.model, **options)
        full_table = self.compute(request)
        table = drop_amount_columns(workspace, full_table, list_amount_columns(self.columns))
        if len(table.columns) < len(full_table.columns):
            request.notify(NO_AMOUNTS_MESSAGE)
        return table
