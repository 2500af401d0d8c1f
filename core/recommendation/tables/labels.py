"""Conversion of item and customer indices to ids, names and reasons."""

import numpy as np
import pandas as pd

from core.recommendation.copurchases import find_copurchased_items
from core.recommendation.explanations import explain_recommendations
from core.recommendation.interactions import Interactions
from core.recommendation.spec import Level, get_interactions
from core.recommendation.tables.baskets import get_baskets
from core.recommendation.tables.queries import RecommendationQuery, get_candidate_generator
from core.runtime.cache import cached
from core.storage.workspace import Workspace

MAX_PARTNERS_PER_ITEM = 5


def add_item_names(interactions: Interactions, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` with the `item` index into `interactions` replaced by the item code, and with `item_name`."""
    products = interactions.products.table[["item", "item_name"]].iloc[rows["item"]].set_axis(rows.index)
    return rows.assign(item=products["item"], item_name=products["item_name"])


def add_names_and_reasons(workspace: Workspace, query: RecommendationQuery, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the `predictions` for `query` with item codes, `item_name`, `customer_id`, `reason` and `new`.

    A row of an unsold product needs the column `like`, the index of the sold item that it was scored from.
    """
    statistics = get_candidate_generator(workspace, query.level, query.horizon_days).statistics
    interactions = statistics.interactions
    is_unsold = predictions["item"] >= interactions.item_count
    copurchases = get_item_partners(workspace, query.level, query.horizon_days)
    reasons = explain_recommendations(statistics, predictions[~is_unsold], copurchases)
    if is_unsold.any():
        similar_items = predictions.loc[is_unsold, "like"].astype(int)
        similar_names = interactions.products.table["item_name"].iloc[similar_items].set_axis(similar_items.index)
        reasons = pd.concat([reasons, "New in the range, and described like " + similar_names])
    table = predictions.assign(
        customer_id=interactions.customer_ids[predictions["customer"]], reason=reasons, new=predictions["pair"] < 0
    )
    return add_item_names(interactions, table)


@cached(persist=True)
def get_item_partners(workspace: Workspace, level: Level, horizon_days: int) -> pd.DataFrame:
    """Return `find_copurchased_items` for every candidate item of `level`, up to `MAX_PARTNERS_PER_ITEM` each."""
    items = get_candidate_generator(workspace, level, horizon_days).statistics.candidate_items
    return find_copurchased_items(get_baskets(workspace, level, horizon_days), items, items, MAX_PARTNERS_PER_ITEM)


@cached(persist=True)
def get_item_options(workspace: Workspace, level: Level) -> pd.DataFrame:
    """Return each available `item` of `level` and its `label`, by descending purchase count.

    The label is the item's name, followed by its code if another item has the same name.
    """
    interactions = get_interactions(workspace, level)
    products = interactions.products.table
    has_duplicate_name = products["item_name"].duplicated(keep=False)
    labels = products["item_name"].mask(has_duplicate_name, products["item_name"] + " (" + products["item"] + ")")
    order = np.argsort(-np.bincount(interactions.item, minlength=len(products)), kind="stable")
    available_order = order[interactions.products.available[order]]
    return products[["item"]].assign(label=labels).iloc[available_order].reset_index(drop=True)
