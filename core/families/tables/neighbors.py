"""The neighborhood models on a workspace: similar families, their purchases, and precision and recall."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.customers import get_buyer_ids
from core.datasets.products import get_catalog
from core.datasets.sales import get_first_date, get_last_date
from core.defaults import LIST_LENGTH, PURCHASE_HORIZON_DAYS
from core.errors import InsufficientDataError, UserError
from core.evaluation.windows import TimeSplit, split_by_time
from core.families.dataset import ACTIVITY, FamilyDataset, OccurrenceLog
from core.families.neighborhood import (
    HYBRID_FAMILY_MODEL,
    HYBRID_USER_MODEL,
    USER_MODEL,
    NeighborhoodConfig,
    NeighborhoodModels,
    compute_precision_recall_curves,
    get_default_neighborhood_config,
    tune_neighborhood_config,
)
from core.families.profiles import encode_profiles
from core.families.tables.contacts import FAMILY_CONTACT_COLUMNS, add_family_contacts
from core.families.tables.households import get_customer_details, get_family_members
from core.recommendation.spec import Level, list_levels, load_item_days, resolve_level
from core.recommendation.tables.queries import HorizonDays, LevelName, ListLength, NewOnly
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, FAMILY_ID, ITEM, ITEM_NAME, RANK, Column, Columns
from core.runtime.table_spec import OptionName, TableParameters, TableRequest, TableSpec
from core.storage.workspace import Workspace

SIMILAR_FAMILY_COUNT = 8
MODELS_BY_OPTION = {"family": HYBRID_FAMILY_MODEL, "hybrid-user": HYBRID_USER_MODEL, "user": USER_MODEL}
"""Maps a value of `--model` to the neighborhood model."""
SIMILARITY_TITLES = {
    "item": "Items",
    "category": "Categories",
    "brand": "Brands",
    "product_type": "Product types",
    "activity": "Activities",
    "profile": "Profiles",
}
SIMILAR_FAMILY_COLUMNS: Columns = {"family_id": FAMILY_ID, "similarity": Column("Overall", "share")} | {
    name: Column(title, "share", is_optional=True) for name, title in SIMILARITY_TITLES.items()
}


def get_backtest_split(workspace: Workspace, horizon_days: int) -> TimeSplit:
    """Return one tuning window and the test window of the sales in `workspace`, for `horizon_days`."""
    return split_by_time(get_first_date(workspace).date(), get_last_date(workspace).date(), horizon_days, 1)


def get_neighborhood_config(
    workspace: Workspace, horizon_days: int, weights: dict[str, float] | None = None, neighbor_count: int | None = None
) -> NeighborhoodConfig:
    """Return the config tuned for `horizon_days`, overridden by any `weights` and `neighbor_count`.

    Tuning uses the window before the test window. If the data is too short for it, the weights are equal.
    """
    tuned_config, weights = _tune_config(workspace, horizon_days), weights or {}
    if unknown_names := weights.keys() - tuned_config.weights.keys():
        raise UserError(
            f"There is no similarity called {min(unknown_names)} here. There are: {', '.join(tuned_config.weights)}."
        )
    merged_weights = tuned_config.weights | weights
    if not any(merged_weights.values()):
        raise InsufficientDataError("At least one similarity weight must be above zero.")
    return NeighborhoodConfig(merged_weights, neighbor_count or tuned_config.neighbor_count)


@cached()
def get_similar_families(workspace: Workspace, family_id: str, config: NeighborhoodConfig) -> pd.DataFrame:
    """Return `SIMILAR_FAMILY_COLUMNS` for the families nearest to `family_id`, by descending `similarity`.

    `similarity` is the mean of the other similarity columns, weighted by `config.weights`.
    """
    models = _get_neighborhood_models(workspace)
    family_ids = models.dataset.family_ids
    rows = family_ids.get_indexer([family_id])
    search_config = NeighborhoodConfig(config.weights, SIMILAR_FAMILY_COUNT)
    neighbors = models.find_neighbors(HYBRID_FAMILY_MODEL, "", search_config, rows)
    similarities = {
        name: models.family_features.compute_similarity(name, rows)[0, neighbors.indices] for name in config.weights
    }
    table = pd.DataFrame({"family_id": family_ids[neighbors.indices], "similarity": neighbors.data, **similarities})
    return table.sort_values(["similarity", "family_id"], ascending=[False, True], ignore_index=True)


@cached(persist=True)
def get_neighbor_recommendations(
    workspace: Workspace,
    level: Level,
    config: NeighborhoodConfig,
    model: str = HYBRID_FAMILY_MODEL,
    list_length: int = LIST_LENGTH,
    new_only: bool = False,
    subject_id: str | None = None,
) -> pd.DataFrame:
    """Return `SIMILAR_BUY_TABLE` without contacts: `list_length` available items of `level` from `model`.

    The family model gives a list for each family, and the user models for each customer. `subject_id` restricts the
    result to one of them. With `new_only`, items that they have bought are excluded.
    """
    models = _get_neighborhood_models(workspace)
    dataset, catalog = models.dataset, get_catalog(workspace)
    if model == HYBRID_FAMILY_MODEL:
        id_column, ids = "family_id", dataset.family_ids
    else:
        id_column, ids = "customer_id", dataset.customer_ids
    is_available = catalog.groupby(level)["available"].any()
    is_unavailable = dataset.logs[level].names.isin(is_available.index[~is_available])
    rows = ids.get_indexer([subject_id]) if subject_id else np.arange(len(ids))
    table = models.recommend_items(model, level, config, rows, list_length, new_only, is_unavailable)
    item_names = table["item"].map(catalog.set_index("item")["item_name"]) if level == "item" else table["item"]
    table = table.assign(row=ids[table["row"]], item_name=item_names)
    return table.rename(columns={"row": id_column}).round({"score": 6})


@cached(persist=True)
def get_precision_recall_curves(
    workspace: Workspace, horizon_days: int, level: Level, config: NeighborhoodConfig
) -> pd.DataFrame:
    """Return `FAMILY_CURVES_TABLE` for `level` and `config`, on the test window for `horizon_days`."""
    dataset = _get_neighborhood_models(workspace).dataset
    return compute_precision_recall_curves(
        dataset, get_backtest_split(workspace, horizon_days).test_window, level, config
    )


@cached()
def _get_neighborhood_models(workspace: Workspace) -> NeighborhoodModels:
    """Return the models as of the day after the last sale."""
    resolve_level(workspace)  # Raises if the sales have no level.
    members = get_family_members(workspace)
    fields, attributes = get_customer_details(workspace)
    customer_ids = fields.index.union(get_buyer_ids(workspace)["customer_id"]).union(members["customer_id"].unique())
    logs: dict[str, OccurrenceLog] = {}
    for level in list_levels(workspace):
        logs[level] = OccurrenceLog.from_frame(load_item_days(workspace, level)[0], customer_ids)
    if workspace.has_table("activities"):
        activities = workspace.query("SELECT customer_id, activity AS item, date AS day FROM activities")
        activities = activities[activities["customer_id"].isin(customer_ids)]
        logs[ACTIVITY] = OccurrenceLog.from_frame(activities, customer_ids)
    profiles = encode_profiles(fields.reindex(customer_ids), attributes.reindex(customer_ids)).to_numpy(np.float32)
    cutoff = np.datetime64(get_last_date(workspace).date() + timedelta(1))
    return NeighborhoodModels(FamilyDataset(customer_ids, logs, profiles, members), cutoff)


@cached(persist=True)
def _tune_config(workspace: Workspace, horizon_days: int) -> NeighborhoodConfig:
    dataset = _get_neighborhood_models(workspace).dataset
    with suppress(InsufficientDataError):
        return tune_neighborhood_config(dataset, get_backtest_split(workspace, horizon_days).train_windows[0])
    return get_default_neighborhood_config(dataset)


class NeighborhoodParameters(TableParameters):
    days: HorizonDays = PURCHASE_HORIZON_DAYS
    level: LevelName = None
    weights: Annotated[dict[str, float], OptionName("--weight")] = Field(
        default={}, description="NAME=NUMBER, repeated, for brand, product_type, category, activity or profile."
    )
    neighbor_count: Annotated[int | None, OptionName("--neighbours")] = Field(
        default=None, ge=1, le=500, description="The number of neighbors. By default, tuned on earlier data."
    )

    def get_config(self, workspace: Workspace) -> NeighborhoodConfig:
        """Return the tuned configuration with these parameters applied."""
        return get_neighborhood_config(workspace, self.days, self.weights, self.neighbor_count)


class SimilarBuyParameters(NeighborhoodParameters):
    model: Literal["family", "hybrid-user", "user"] = Field(
        default="family", description="Which of the paper's models to use."
    )
    top: ListLength = LIST_LENGTH
    new_only: NewOnly = False


def _compute_similar_buy_table(request: TableRequest[SimilarBuyParameters]) -> pd.DataFrame:
    workspace, parameters = request.workspace, request.parameters
    config, level = parameters.get_config(workspace), resolve_level(workspace, parameters.level)
    lists = get_neighbor_recommendations(
        workspace, level, config, MODELS_BY_OPTION[parameters.model], parameters.top, parameters.new_only
    )
    return add_family_contacts(workspace, lists) if "family_id" in lists else lists


def _compute_curves_table(request: TableRequest[NeighborhoodParameters]) -> pd.DataFrame:
    workspace, parameters = request.workspace, request.parameters
    config, level = parameters.get_config(workspace), resolve_level(workspace, parameters.level)
    return get_precision_recall_curves(workspace, parameters.days, level, config)


SIMILAR_BUY_TABLE = TableSpec(
    name="similar-buy",
    description="What similar families, or similar customers, buy.",
    parameters=SimilarBuyParameters,
    compute=_compute_similar_buy_table,
    columns={
        "family_id": FAMILY_ID.as_optional(),
        "customer_id": CUSTOMER_ID.as_optional(),
        "rank": RANK,
        "item": ITEM,
        "score": Column("Share of similar families", "share"),
        "item_name": ITEM_NAME,
        **{name: column.as_optional() for name, column in FAMILY_CONTACT_COLUMNS.items()},
    },
)
FAMILY_CURVES_TABLE = TableSpec(
    name="family-curves",
    description="Precision and recall of the paper's models and two baselines, for lists of 1 to 10 items.",
    parameters=NeighborhoodParameters,
    compute=_compute_curves_table,
    columns={
        "target": Column("Judged on"),
        "model": Column("Model"),
        "k": Column("List length", "integer"),
        "precision": Column("Precision", "rate", description="The share of suggestions that were bought."),
        "recall": Column("Recall", "rate", description="The share of purchases that were suggested."),
    },
)
TABLES = (SIMILAR_BUY_TABLE, FAMILY_CURVES_TABLE)
