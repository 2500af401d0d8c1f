"""Listing, comparing and importing a workspace's saved models."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from core.errors import UserError
from core.evaluation.summaries import format_improvements, format_scores
from core.formatting import format_count, format_date, format_duration
from core.runtime.columns import Column, Columns
from core.runtime.model_selection import select_active_model
from core.runtime.model_spec import ModelSpec
from core.storage.model_file import ModelFileError, unpack_model
from core.storage.models import SavedModel, list_saved_models, save_model
from core.storage.workspace import Workspace

MODEL_TABLE_COLUMNS: Columns = {
    "model": Column("Model"),
    "status": Column("Status"),
    "grade": Column("Grade"),
    "improvement": Column("Improvement on baseline"),
    "trained": Column("Trained"),
    "id": Column("ID"),
}


@dataclass(frozen=True)
class ModelListing:
    """A saved model with its spec and its state in the workspace."""

    model: SavedModel
    spec: ModelSpec
    is_active: bool
    currency: str | None
    """The currency of the amounts in its evaluations."""

    @property
    def title(self) -> str:
        return self.spec.describe_config(self.model.metadata.config)

    @property
    def trained_at_text(self) -> str:
        local_time = self.model.metadata.trained_at.astimezone()
        return f"{format_date(local_time)}, {local_time:%H:%M}"

    @property
    def label(self) -> str:
        return f"{self.title} · {self.trained_at_text} · {self.model.short_id}"

    @property
    def is_compatible(self) -> bool:
        """Whether the current code can load the model."""
        return self.model.metadata.spec_version == self.spec.version

    @property
    def status_labels(self) -> list[str]:
        conditions = {
            "In use": self.is_active,
            "Chosen": self.is_active and self.model.is_pinned,
            "Stale": self.model.is_stale,
            "Loaded": self.model.loaded_from is not None,
            "Needs retraining": not self.is_compatible,
        }
        return [label for label, is_applicable in conditions.items() if is_applicable]


def list_models(workspace: Workspace, specs: Mapping[str, ModelSpec]) -> list[ModelListing]:
    """Return a listing of each saved model whose name is in `specs`, newest first."""
    models, listings = list_saved_models(workspace), []
    for model in models:
        if spec := specs.get(model.metadata.name):
            candidates = [candidate for candidate in models if candidate.config_key == model.config_key]
            is_active = model is select_active_model(spec, candidates)
            listings.append(ModelListing(model, spec, is_active, model.get_currency(workspace.currency)))
    return listings


def summarize_active_models(active_listings: list[ModelListing]) -> str:
    """Return a sentence on how many of `active_listings` beat their baselines, and how many are stale."""
    if not active_listings:
        return "No model has been trained yet"
    # The grade of the first evaluation is the one that the table of models shows.
    grades = [listing.model.evaluation.grade for listing in active_listings]
    better_count = sum(grade in ("Strong", "Good", "Fair") for grade in grades)
    if grades == ["Not graded"]:
        sentence = "Your model could not be graded"
    elif len(active_listings) == 1:
        sentence = f"Your model {'beats' if better_count else 'does not beat'} its simple baseline"
    elif better_count == len(active_listings):
        sentence = f"{'Both' if better_count == 2 else f'All {better_count}'} models in use beat a simple baseline"
    else:
        verb = "beats" if better_count == 1 else "beat"
        sentence = f"{better_count} of the {len(active_listings)} models in use {verb} a simple baseline"
    if stale_count := sum(listing.model.is_stale for listing in active_listings):
        sentence += f"; your data has changed since {format_count(stale_count, 'model')} learned from it"
    return sentence


def build_model_table(listings: list[ModelListing]) -> pd.DataFrame:
    """Return one row for each of `listings`, with `MODEL_TABLE_COLUMNS`."""
    return pd.DataFrame(
        {
            "model": listing.title,
            "status": listing.status_labels,
            "grade": listing.model.evaluation.grade,
            "improvement": format_improvements(listing.model.evaluation)[0],
            "trained": listing.trained_at_text,
            "id": listing.model.short_id,
        }
        for listing in listings
    )


def get_training_details(listing: ModelListing) -> dict[str, str]:
    """Return the training run and the config of `listing` as display text, keyed by label."""
    metadata = listing.model.metadata
    return {
        "Trained": listing.trained_at_text,
        "Training time": format_duration(metadata.training_seconds),
        "Device": metadata.device_name,
        "Seed": str(metadata.seed),
        "Data version": metadata.data_version,
        "Loaded from": listing.model.loaded_from or "Trained here",
    } | listing.spec.format_config(metadata.config)


def build_comparison_table(listings: list[ModelListing]) -> pd.DataFrame:
    """Return one column for each of `listings`: its scores in every evaluation, then its training details."""
    columns = {
        listing.model.short_id: _format_evaluations(listing) | get_training_details(listing) for listing in listings
    }
    row_labels = list(dict.fromkeys(label for column in columns.values() for label in column))
    return pd.DataFrame(columns, index=row_labels).fillna("")


def build_improvement_table(listings: list[ModelListing]) -> pd.DataFrame:
    """Return the relative improvement on the baseline, with its 95% interval, of each evaluation of `listings`."""
    rows = [
        (evaluation.title, listing.model.short_id, *evaluation.relative_improvements)
        for listing in listings
        for evaluation in listing.model.metadata.evaluations
        if evaluation.relative_improvements
    ]
    return pd.DataFrame(rows, columns=["test", "model", "improvement", "low", "high"])


def has_common_test_set(listings: list[ModelListing]) -> bool:
    """Return whether all `listings` have the same data version and config, which makes their scores comparable."""
    return len({(listing.model.metadata.data_version, listing.model.config_key) for listing in listings}) == 1


def import_model_file(
    workspace: Workspace, specs: Mapping[str, ModelSpec], contents: bytes, file_name: str
) -> SavedModel:
    """Validate a model file's `contents` against its spec in `specs`, then save and return the model.

    Raises `ModelFileError`, naming `file_name`, if this release cannot predict with it.
    """
    metadata, trained_model = unpack_model(contents, file_name)
    spec = specs.get(metadata.name)
    if spec is None:
        raise ModelFileError(file_name, f"this version of Tillsight has no model called {metadata.name}.")
    if metadata.spec_version != spec.version:
        release, hint = (
            ("a newer", "Upgrade Tillsight to load it")
            if metadata.spec_version > spec.version
            else ("an older", "Train it again")
        )
        raise ModelFileError(file_name, f"it was trained by {release} Tillsight, whose models differ. {hint}.")
    try:
        if spec.create_config(**metadata.config).model_dump(mode="json") != metadata.config:
            raise UserError(f"Expected a value for each of: {', '.join(spec.config.model_fields)}.")
    except UserError as error:
        raise ModelFileError(file_name, f"its settings are invalid. {error}") from error
    try:
        spec.load(trained_model)
    except Exception as error:
        raise ModelFileError(
            file_name, f"its contents are not those of a {spec.name} model. Download it again."
        ) from error
    return save_model(workspace, contents, loaded_from=file_name)


def _format_evaluations(listing: ModelListing) -> dict[str, str]:
    cells: dict[str, str] = {}
    for evaluation in listing.model.metadata.evaluations:
        score, lower_bound, upper_bound, baseline_score = format_scores(evaluation, listing.currency)
        cells |= {
            f"{evaluation.title}: grade": evaluation.grade,
            f"{evaluation.title}: {evaluation.metric}": f"{score} ({lower_bound} to {upper_bound})",
            f"{evaluation.title}: baseline": baseline_score,
        }
    start_date, end_date = listing.model.evaluation.tested_from, listing.model.evaluation.tested_to
    test_set = f"{format_date(start_date)} to {format_date(end_date)}" if start_date and end_date else "Other people"
    return cells | {"Tested on": test_set}
