"""The intent model's predictions: who will buy, and which items."""

from contextlib import suppress

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.non_products import drop_non_products
from core.datasets.products import get_item_names
from core.defaults import INTENT_HORIZON_DAYS
from core.errors import InsufficientDataError
from core.evaluation.count_intervals import compute_count_interval, estimate_log_error
from core.intent.activity_summary import describe_recent_activity
from core.intent.ensemble import ESTIMATORS
from core.intent.event_log import PURCHASE
from core.intent.features import IntentFeatures
from core.intent.spec import INTENT_MODEL, IntentConfig, load_intent_model
from core.intent.tables.events import get_event_log
from core.intent.training_sets import CutoffSchedule
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, ITEM, ITEM_NAME, REASON, Column, Columns
from core.runtime.model_selection import get_active_model
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

HORIZON_OPTIONS = (2, INTENT_HORIZON_DAYS, 14, 30)
MAX_BACKTESTS = 12
ESTIMATOR_SCORE_COLUMNS: Columns = {
    "model": Column("Model"),
    "auc": Column("AUC", "score", description="The area under the ROC curve. A random ranking scores 0.5."),
    "average_precision": Column("Avg. precision", "score", description="The area under the precision-recall curve."),
    "weight": Column("Share", "share", description="The model's weight in the ensemble."),
}


@cached(persist=True)
def list_horizons(workspace: Workspace) -> list[int]:
    """Return the horizons to offer, in days: `HORIZON_OPTIONS` up to half the length of the event log.

    If that excludes `INTENT_HORIZON_DAYS`, the longest supported horizon replaces it.
    """
    max_days = max(HORIZON_OPTIONS)
    with suppress(InsufficientDataError):  # Training reports the cause.
        max_days = CutoffSchedule.from_log(get_event_log(workspace), max_days).horizon_days
    return sorted({days for days in HORIZON_OPTIONS if days <= max_days} | {min(max_days, INTENT_HORIZON_DAYS)})


def get_default_config(workspace: Workspace) -> IntentConfig:
    """Return the config with the longest of `list_horizons` up to `INTENT_HORIZON_DAYS`."""
    return IntentConfig(days=min(list_horizons(workspace)[-1], INTENT_HORIZON_DAYS))


def compute_buyer_interval(workspace: Workspace, model: SavedModel, buyers: pd.DataFrame) -> tuple[int, int]:
    """Return the 80% interval of how many of `buyers`, any rows of `get_buyer_predictions` for `model`, will buy."""
    return compute_count_interval(buyers["probability"].sum(), _estimate_total_error(workspace, model), len(buyers))


@cached(persist=True)
def _estimate_total_error(workspace: Workspace, model: SavedModel) -> float:
    """Return the log error of the total, from the test of `model` and from the changes between earlier windows."""
    log, days = get_event_log(workspace), load_intent_model(model.trained_model).parameters.horizon_days
    starts = range(log.end_day - days, log.event_lag_days - 1, -days)[: MAX_BACKTESTS + 1]
    buyer_counts = np.array([len(np.unique(log.select_purchases(start, days).customer)) for start in starts])
    test_points = model.evaluation.calibration
    actual_count = sum(point.actual * point.count for point in test_points)
    predicted_count = sum(point.predicted * point.count for point in test_points)
    return estimate_log_error([np.log((actual_count + 1) / (predicted_count + 1)), *np.diff(np.log1p(buyer_counts))])


@cached(persist=True)
def get_buyer_predictions(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return `BUYERS_TABLE` from `model` for every customer in the events, by descending probability."""
    features = _get_current_features(workspace, model)
    probabilities, log = load_intent_model(model.trained_model).predict_buyers(features), features.history
    # Reasons count every event, including those that the model's features omit.
    all_features = IntentFeatures(get_event_log(workspace, log.event_types), features.cutoff, features.horizon_days)
    table = pd.DataFrame(
        {
            "customer_id": log.customers[probabilities.index],
            "probability": probabilities.to_numpy(),
            "first_purchase": ~probabilities.index.isin(log.customer[log.event_type == PURCHASE]),
            "reason": describe_recent_activity(all_features, probabilities.index.to_numpy()),
        }
    )
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


@cached(persist=True)
def get_item_predictions(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return `INTENT_TABLE` from `model` for the candidate pairs, by descending probability.

    A pair's probability is capped at the customer's probability of any purchase.
    """
    features = _get_current_features(workspace, model)
    probabilities, log = load_intent_model(model.trained_model).predict_pairs(features), features.history
    customer_indices, item_indices = np.divmod(probabilities.index.to_numpy(), max(len(log.items), 1))
    table = pd.DataFrame(
        {
            "customer_id": log.customers[customer_indices],
            "item": log.items[item_indices],
            "probability": probabilities.to_numpy(),
        }
    )
    buyer_probabilities = get_buyer_predictions(workspace, model).set_index("customer_id")["probability"]
    table["probability"] = table["probability"].clip(upper=table["customer_id"].map(buyer_probabilities).astype(float))
    table["item_name"] = get_item_names(workspace, table["item"])
    table = drop_non_products(workspace, table)
    return table.sort_values("probability", ascending=False, kind="stable", ignore_index=True)


@cached(persist=True)
def get_ranked_buyers(workspace: Workspace, model: SavedModel) -> pd.DataFrame:
    """Return `RANKED_BUYER_COLUMNS`: the buyer predictions of `model`, with each customer's most probable item."""
    top_items = get_item_predictions(workspace, model).drop_duplicates("customer_id")
    top_items = top_items.rename(columns={"probability": "item_probability"})
    return get_buyer_predictions(workspace, model).merge(top_items, how="left", on="customer_id")


def get_estimator_scores(model: SavedModel) -> dict[str, pd.DataFrame]:
    """Return `ESTIMATOR_SCORE_COLUMNS` for each prediction task of `model`, by the title of the task's evaluation."""
    parameters = load_intent_model(model.trained_model).parameters
    tasks = [task for task in (parameters.buyers, parameters.pairs) if task]
    return {
        evaluation.title: pd.DataFrame(
            score.model_dump() | {"model": ESTIMATORS[score.model].title} for score in task.scores
        ).round(3)
        for task, evaluation in zip(tasks, model.metadata.evaluations, strict=False)
    }


@cached()
def _get_current_features(workspace: Workspace, model: SavedModel) -> IntentFeatures:
    """Return the features of `model` as of the end of the event log."""
    intent_model = load_intent_model(model.trained_model)
    return intent_model.build_features(get_event_log(workspace, intent_model.parameters.event_types))


class HorizonParameters(TableParameters):
    """The parameters of the intent and journeys tables."""

    days: int = Field(
        default=INTENT_HORIZON_DAYS,
        description="The forecast horizon. For intent, at most half the length of the events.",
    )


def _get_requested_model(request: TableRequest[HorizonParameters]) -> SavedModel:
    """Return the model of `request`, and notify the user if it is from an earlier release and extrapolates."""
    model = request.get_model()
    if warning := load_intent_model(model.trained_model).parameters.describe_extrapolation():
        request.notify(warning)
    return model


def _precompute_ranked_buyers(workspace: Workspace) -> None:
    if workspace.has_table("events") and (
        model := get_active_model(workspace, INTENT_MODEL, get_default_config(workspace))
    ):
        get_ranked_buyers(workspace, model)
        _estimate_total_error(workspace, model)


BUYERS_TABLE = TableSpec(
    name="buyers",
    description="The probability that each customer in the events buys anything.",
    parameters=HorizonParameters,
    compute=lambda request: get_buyer_predictions(request.workspace, _get_requested_model(request)),
    columns={
        "customer_id": CUSTOMER_ID,
        "probability": Column("Chance of buying", "share"),
        "first_purchase": Column("First purchase", "boolean"),
        "reason": REASON.with_label("Why"),
    },
    model=INTENT_MODEL,
    precompute=_precompute_ranked_buyers,
)
INTENT_TABLE = TableSpec(
    name="intent",
    description="The probability that a customer buys an item, for each candidate pair.",
    parameters=HorizonParameters,
    compute=lambda request: get_item_predictions(request.workspace, _get_requested_model(request)),
    columns={
        "customer_id": CUSTOMER_ID,
        "item": ITEM,
        "probability": Column("Chance of buying", "share"),
        "item_name": ITEM_NAME,
    },
    model=INTENT_MODEL,
)
TABLES = (BUYERS_TABLE, INTENT_TABLE)

RANKED_BUYER_COLUMNS: Columns = {
    **BUYERS_TABLE.columns,
    "item": ITEM,
    "item_probability": Column("Chance of that", "share"),
    "item_name": ITEM_NAME.with_label("Likeliest item"),
}
