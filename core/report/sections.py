"""The report sections that belong to no single feature."""

from collections.abc import Iterator

import pandas as pd

from core.evaluation.summaries import format_evaluation_summary, format_test_period
from core.registry import get_model_specs
from core.runtime.model_selection import get_model_warning
from core.runtime.model_store import ModelListing, list_models
from core.runtime.report_section import ReportContext, ReportSection
from core.storage.models import SavedModel
from core.storage.workspace import Workspace


def list_active_models(workspace: Workspace) -> list[ModelListing]:
    """Return the models of `workspace` that are used for predictions, which are those that the report covers."""
    return [listing for listing in list_models(workspace, get_model_specs()) if listing.is_active]


def build_model_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield a section with the grade and evaluation of each active model in `context`, if there is one."""
    rows = [
        (listing.title, listing.model.evaluation.grade, _describe_evaluation(listing.model))
        for listing in list_active_models(context.workspace)
    ]
    if rows:
        yield ReportSection(
            "Model tests",
            "Each model was tested on what it had not seen, beside a simple baseline",
            table=pd.DataFrame(rows, columns=["Model", "Grade", "In its test"]),
        )


def _describe_evaluation(model: SavedModel) -> str:
    evaluation = model.evaluation
    return f"{format_evaluation_summary(evaluation)} {format_test_period(evaluation)} {get_model_warning(model) or ''}"
