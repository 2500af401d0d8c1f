"""The next-purchase model's spec, and the interactions that it is trained on."""

from typing import Literal

import pandas as pd
from pydantic import BaseModel, Field

from core.datasets.filters import collect_frame
from core.datasets.net_purchases import drop_returned_purchases, find_returned_pairs
from core.datasets.non_products import drop_non_products, get_product_sales
from core.datasets.product_groups import get_product_groups, has_product_groups
from core.datasets.products import get_catalog
from core.datasets.sales import get_date_range, get_last_date
from core.defaults import PURCHASE_HORIZON_DAYS
from core.errors import InsufficientDataError, UserError
from core.ml.training import TrainedModel, TrainingOptions
from core.recommendation.bulk_baskets import find_excess_rows
from core.recommendation.interactions import Interactions, aggregate_item_days
from core.recommendation.model import Recommender
from core.recommendation.training import train_recommender
from core.runtime.cache import cached
from core.runtime.model_spec import ModelSpec
from core.storage.workspace import Workspace

type Level = Literal["item", "category", "brand", "product_type", "product_group"]
"""The sales field whose values are predicted. `product_group` is derived from the item, and is not in `list_levels`."""

LEVEL_TITLES: dict[Level, str] = {
    "item": "Product or merchant",
    "category": "Category",
    "brand": "Brand",
    "product_type": "Product type",
}
"""In order of preference."""


class RecommendationConfig(BaseModel):
    """The config of the next-purchase and family models. Field names are stored in model files."""

    days: int = Field(default=PURCHASE_HORIZON_DAYS, ge=1, le=365, title="Days ahead")


def list_levels(workspace: Workspace) -> list[Level]:
    """Return the levels that the sales in `workspace` have values for, in order of preference."""
    return [level for level in LEVEL_TITLES if workspace.has_field("sales", level)]


def resolve_level(workspace: Workspace, requested_level: Level | None = None) -> Level:
    """Return `requested_level`, or by default the first level available in `workspace`.

    Raises `InsufficientDataError` if no level is available, and `UserError` if `requested_level` is not.
    """
    get_date_range(workspace)  # Raises if there are no sales.
    levels = list_levels(workspace)
    if not levels:
        raise InsufficientDataError(
            "To predict what customers buy, import transactions that name the product, merchant or category."
        )
    if requested_level == "product_group" and has_product_groups(workspace):
        return requested_level
    if requested_level and requested_level not in levels:
        raise UserError(f"Your sales and products have no {requested_level}. Omit --level, or import that column.")
    return requested_level or levels[0]


@cached()
def get_returned_pairs(workspace: Workspace) -> pd.DataFrame:
    """Return the `customer_id` and `item` of each fully returned item in `workspace`."""
    return collect_frame(find_returned_pairs(workspace.get_lazy_frame("transactions")))


def load_item_days(workspace: Workspace, level: Level) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return `aggregate_item_days` for `level`, and the `customer_id` and `item` of the rows that it omits.

    Fully returned items and the excess lines of bulk baskets are omitted.
    """
    sales = get_product_sales(workspace, "transactions" if level == "item" else "sales")
    returned_pairs = get_returned_pairs(workspace)
    item_days = collect_frame(
        aggregate_item_days(
            drop_returned_purchases(sales) if len(returned_pairs) else sales,
            "item" if level == "product_group" else level,
        )
    )
    if level == "product_group":
        item_days["item"] = item_days["item"].map(get_product_groups(workspace).set_index("item")[level])
        item_days = item_days.groupby(["customer_id", "item", "day"], as_index=False)["amount"].sum()
    is_excess = find_excess_rows(item_days)
    omitted_pairs = item_days.loc[is_excess, ["customer_id", "item"]]
    return item_days[~is_excess], pd.concat([omitted_pairs, returned_pairs]) if level == "item" else omitted_pairs


@cached()
def get_interactions(workspace: Workspace, level: Level) -> Interactions:
    """Return the net product purchases in `workspace`, with one row per customer, day and value of `level`."""
    item_days, omitted_pairs = load_item_days(workspace, level)
    catalog = drop_non_products(workspace, get_catalog(workspace))
    if level == "product_group":
        catalog = catalog.merge(get_product_groups(workspace))
    if level != "item":
        catalog = catalog.groupby(level).agg({"available": "any", "unsold": "all"}).rename_axis("item").reset_index()
    return Interactions.from_tables(item_days, catalog, get_last_date(workspace).date()).exclude_pairs(omitted_pairs)


def _train_model(workspace: Workspace, config: RecommendationConfig, options: TrainingOptions) -> TrainedModel:
    interactions = get_interactions(workspace, resolve_level(workspace))
    return train_recommender(interactions, config.days, options).to_trained_model()


RECOMMENDATION_MODEL = ModelSpec(
    name="purchases",
    title="Next purchases",
    config=RecommendationConfig,
    train=_train_model,
    load=Recommender.from_trained_model,
    reads=("transactions", "products", "customers"),
)
