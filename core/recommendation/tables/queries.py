"""`RecommendationQuery`, the table parameters that define one, and the recommender that answers it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from core.defaults import LIST_LENGTH, PURCHASE_HORIZON_DAYS
from core.errors import InsufficientDataError
from core.evaluation.result import EvaluationResult
from core.ml.training import TrainedModel
from core.recommendation.candidates import CandidateGenerator
from core.recommendation.demand_forecast import DemandForecast, forecast_demand
from core.recommendation.model import Recommender, fit_baseline_recommender
from core.recommendation.spec import RECOMMENDATION_MODEL, Level, RecommendationConfig, get_interactions, resolve_level
from core.runtime.cache import cached
from core.runtime.model_selection import get_active_model
from core.runtime.table_spec import TableParameters, TableRequest
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

HorizonDays = Annotated[int, Field(ge=1, le=365, description="The forecast horizon.")]
ListLength = Annotated[int, Field(ge=1, le=100, description="The number of items in each list.")]
NewOnly = Annotated[bool, Field(description="List only items that they have never bought.")]
LevelName = Annotated[
    Literal["item", "category", "brand", "product_type"] | None,
    Field(description="What to predict. By default, items."),
]


class QueryParameters(TableParameters):
    """The parameters of every table that uses a recommender."""

    days: HorizonDays = PURCHASE_HORIZON_DAYS
    instant: bool = Field(default=False, description="Rank by recent history, without training.")


class ListParameters(QueryParameters):
    """The parameters of a table of recommendation lists."""

    top: ListLength = LIST_LENGTH
    new_only: NewOnly = False
    level: LevelName = None


@dataclass(frozen=True)
class RecommendationQuery:
    """What to predict, and with which model."""

    horizon_days: int = PURCHASE_HORIZON_DAYS
    model: SavedModel | None = None
    """None selects the baseline recommender."""
    level: Level = "item"

    def with_level(self, level: Level) -> RecommendationQuery:
        """Return this query at `level`. A model is trained for one level, so another level uses the baseline."""
        return self if level == self.level else replace(self, model=None, level=level)


def build_recommendation_query(
    workspace: Workspace, horizon_days: int = PURCHASE_HORIZON_DAYS, level: Level | None = None
) -> RecommendationQuery:
    """Return the query for `horizon_days` and `level`, with the active model if there is one. Trains nothing."""
    level = resolve_level(workspace, level)
    if level != resolve_level(workspace):
        return RecommendationQuery(horizon_days, None, level)
    model = get_active_model(workspace, RECOMMENDATION_MODEL, RecommendationConfig(days=horizon_days))
    return RecommendationQuery(horizon_days, model, level)


def resolve_query[P: QueryParameters](request: TableRequest[P], level: Level | None = None) -> RecommendationQuery:
    """Return the query for `request` at `level`. It uses the table's model if the data supports one."""
    workspace, horizon_days = request.workspace, request.parameters.days
    default_level = resolve_level(workspace)
    if level in (None, default_level) and not request.parameters.instant:
        with suppress(InsufficientDataError):
            return RecommendationQuery(horizon_days, request.get_model(), default_level)
    query = RecommendationQuery(horizon_days, None, resolve_level(workspace, level))
    if reason := get_recommender(workspace, query).uncalibrated_reason:
        request.notify(f"These are ranks without probabilities. {reason}")
    return query


@cached()
def get_candidate_generator(workspace: Workspace, level: Level, horizon_days: int) -> CandidateGenerator:
    """Return the generator of available items of `level`, for the `horizon_days` after the last sale."""
    interactions = get_interactions(workspace, level)
    return CandidateGenerator(interactions, horizon_days, interactions.products.available[: interactions.item_count])


@cached()
def get_recommender(workspace: Workspace, query: RecommendationQuery) -> Recommender:
    """Return the recommender in the model of `query`, or the baseline recommender if it has none.

    Its probabilities are scaled to the season and trend of the forecast window.
    """
    recommender = Recommender.from_trained_model(_get_trained_model(workspace, query))
    return recommender.scale_demand(get_demand_forecast(workspace, query).multiplier)


def get_demand_forecast(workspace: Workspace, query: RecommendationQuery) -> DemandForecast:
    """Return the demand in the forecast window of `query`, relative to the test window of its recommender."""
    for evaluation in get_query_evaluations(workspace, query):
        if evaluation.tested_from and evaluation.tested_to:
            day_count = (evaluation.tested_to - evaluation.tested_from).days + 1
            start_day = get_interactions(workspace, query.level).get_day_index(evaluation.tested_from)
            return _forecast_demand(workspace, query.level, query.horizon_days, start_day, day_count)
    return DemandForecast()


def get_query_evaluations(workspace: Workspace, query: RecommendationQuery) -> list[EvaluationResult]:
    """Return the evaluations of the recommender for `query`. The list is empty if the data is too short to test."""
    return query.model.metadata.evaluations if query.model else _get_trained_model(workspace, query).evaluations


def _get_trained_model(workspace: Workspace, query: RecommendationQuery) -> TrainedModel:
    return query.model.trained_model if query.model else _fit_baseline_model(workspace, query.level, query.horizon_days)


@cached(persist=True)
def _forecast_demand(
    workspace: Workspace, level: Level, horizon_days: int, calibration_start_day: int, calibration_days: int
) -> DemandForecast:
    return forecast_demand(get_interactions(workspace, level), horizon_days, calibration_start_day, calibration_days)


@cached(persist=True)
def _fit_baseline_model(workspace: Workspace, level: Level, horizon_days: int) -> TrainedModel:
    return fit_baseline_recommender(get_interactions(workspace, level), horizon_days).to_trained_model()
