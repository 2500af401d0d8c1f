"""The tables, models and report sections of all features.

Features are imported on demand, so that a command loads only the libraries that it uses.
"""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from core.errors import UserError

if TYPE_CHECKING:
    from core.runtime.model_spec import ModelSpec
    from core.runtime.report_section import SectionBuilder
    from core.runtime.table_spec import TableSpec

TABLE_MODULES = (
    "core.datasets.non_products",
    "core.segments.tables",
    "core.segments.lifecycle_tables",
    "core.analytics.tables.overview",
    "core.analytics.tables.performance",
    "core.forecasting.tables",
    "core.profiles.tables.labels",
    "core.profiles.tables.scores",
    "core.profiles.tables.personas",
    "core.clv.tables",
    "core.analytics.tables.cohorts",
    "core.recommendation.tables.lists",
    "core.recommendation.tables.items",
    "core.families.tables.households",
    "core.families.tables.lists",
    "core.families.tables.neighbors",
    "core.intent.tables.events",
    "core.intent.tables.predictions",
    "core.journeys.tables",
    "core.faces.tables.satisfaction",
    "core.faces.tables.destinations",
    "core.analytics.tables.products",
    "core.audiences.tables",
    "core.comparison.tables.exports",
    "core.campaigns.tables.experiments",
    "core.campaigns.tables.results",
    "core.campaigns.tables.exports",
)
"""Each defines `TABLES`. They are searched in this order, so those that import quickly come first."""

MODELS = {
    "purchases": "core.recommendation.spec:RECOMMENDATION_MODEL",
    "value": "core.clv.spec:CLV_MODEL",
    "families": "core.families.spec:FAMILIES_MODEL",
    "intent": "core.intent.spec:INTENT_MODEL",
    "journeys": "core.journeys.spec:JOURNEYS_MODEL",
    "satisfaction": "core.faces.spec.satisfaction:SATISFACTION_MODEL",
    "faces": "core.faces.spec.destinations:FACES_MODEL",
}
"""Keyed by `ModelSpec.name`, which is stored in model files."""


class ReportChapter(NamedTuple):
    """A part of the report that the user can include and comment on."""

    title: str
    builder_paths: tuple[str, ...]
    applies_audience: bool = True
    """Whether its builders narrow their results to `ReportContext.member_set`."""

    def get_builders(self) -> list[SectionBuilder]:
        """Return the functions that build its sections, in order."""
        return [resolve_name(path) for path in self.builder_paths]


REPORT_CHAPTERS = {
    "overview": ReportChapter("Overview", ("core.report.sales_sections:build_overview_sections",)),
    "performance": ReportChapter(
        "Performance",
        (
            "core.analytics.performance_report:build_performance_sections",
            "core.report.sales_sections:build_mover_sections",
        ),
    ),
    "forecast": ReportChapter("Forecast", ("core.forecasting.report:build_forecast_sections",), False),
    "products": ReportChapter("Products", ("core.report.sales_sections:build_product_sections",)),
    "cohorts": ReportChapter("Cohorts", ("core.analytics.cohort_report:build_cohort_sections",)),
    "segments": ReportChapter(
        "Segments",
        ("core.segments.report:build_segment_sections", "core.segments.lifecycle_report:build_lifecycle_sections"),
    ),
    "personas": ReportChapter("Personas", ("core.profiles.report:build_persona_sections",)),
    "profiles": ReportChapter(
        "Maslow and AIO",
        ("core.report.customer_sections:build_maslow_sections", "core.report.customer_sections:build_aio_sections"),
    ),
    "predictions": ReportChapter(
        "Predictions",
        (
            "core.clv.report:build_clv_sections",
            "core.recommendation.report:build_recommendation_sections",
            "core.intent.report:build_intent_sections",
        ),
    ),
    "families": ReportChapter("Families", ("core.report.customer_sections:build_family_sections",)),
    "satisfaction": ReportChapter("Satisfaction", ("core.faces.report:build_satisfaction_sections",)),
    "campaigns": ReportChapter("Campaign results", ("core.campaigns.report:build_campaign_sections",), False),
    "models": ReportChapter("Model tests", ("core.report.sections:build_model_sections",), False),
    "insights": ReportChapter("Next steps", ("core.analytics.report:build_insight_sections",), False),
}
"""In the order of the report. The keys are stored in `ReportConfig`."""


def iterate_table_specs() -> Iterator[TableSpec[Any]]:
    """Yield every table's spec, importing each module on demand."""
    for module_name in TABLE_MODULES:
        yield from resolve_name(f"{module_name}:TABLES")


def find_table_spec(name: str) -> TableSpec[Any]:
    """Return the spec of the table `name`. Raises `UserError` if there is none."""
    for spec in iterate_table_specs():
        if spec.name == name:
            return spec
    raise UserError(f"There is no table called {name}. `tillsight export --help` lists them.")


def get_model_specs() -> dict[str, ModelSpec]:
    """Return every model's spec by name."""
    return {name: find_model_spec(name) for name in MODELS}


def find_model_spec(name: str) -> ModelSpec:
    """Return the spec of the model `name`. Raises `UserError` if there is none."""
    if name not in MODELS:
        raise UserError(f"There is no model called {name}. The models are {', '.join(MODELS)}.")
    return resolve_name(MODELS[name])
