"""Predictions by item: its likely buyers, its due refills, and the items bought with it."""

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.contact_status import CONTACT_STATUS_COLUMNS, add_contact_status
from core.datasets.member_sets import get_member_ids
from core.defaults import REFILL_WINDOW_DAYS
from core.errors import InsufficientDataError, UserError
from core.evaluation.count_intervals import compute_count_interval
from core.recommendation.cold_start_items import find_similar_sold_items
from core.recommendation.copurchases import find_copurchased_items
from core.recommendation.demand_forecast import estimate_item_log_error
from core.recommendation.interactions import Interactions
from core.recommendation.refills import find_due_refills
from core.recommendation.spec import RECOMMENDATION_MODEL, resolve_level
from core.recommendation.tables.baskets import get_baskets
from core.recommendation.tables.labels import (
    MAX_PARTNERS_PER_ITEM,
    add_item_names,
    add_names_and_reasons,
    get_item_partners,
)
from core.recommendation.tables.lists import PURCHASES_TABLE
from core.recommendation.tables.queries import (
    LevelName,
    QueryParameters,
    RecommendationQuery,
    get_candidate_generator,
    get_demand_forecast,
    get_recommender,
    resolve_query,
)
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, ITEM, ITEM_NAME, REASON, Column, Columns
from core.runtime.table_spec import TableParameters, TableSpec
from core.storage.workspace import Workspace

MAX_LISTED_PARTNERS = 20
ITEM_BUYER_COLUMNS: Columns = {
    name: PURCHASES_TABLE.columns[name] for name in ("customer_id", "probability", "reason", "new")
}
REFILL_COLUMNS: Columns = {
    "customer_id": CUSTOMER_ID,
    "item": ITEM,
    "item_name": ITEM_NAME,
    "due": Column("Due", "date"),
    "probability": PURCHASES_TABLE.columns["probability"],
    "reason": REASON,
    "past_due": Column("Past due", "boolean", description="The due date is on or before the last date of the sales."),
    "days_overdue": Column("Days past due", "integer", description="0 unless the refill is past due."),
}


@cached(persist=True)
def get_item_buyers(workspace: Workspace, query: RecommendationQuery, item: str) -> pd.DataFrame:
    """Return `ITEM_BUYER_COLUMNS` for `item` (a code or name) and every customer with a purchase, best rank first.

    An unsold product is ranked by the most similar sold item, and has no probabilities. Customers who
    returned the item in full are omitted.
    """
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    interactions = generator.interactions
    item_index = scored_index = _find_item_index(interactions, item)
    if not interactions.products.available[item_index]:
        raise UserError(f"Your products file marks {item} as unavailable, so nobody is predicted to buy it.")
    if item_index >= interactions.item_count:
        similar_items = find_similar_sold_items(generator.statistics, np.array([item_index]))
        if similar_items.empty:
            raise InsufficientDataError(
                f"{item} has never sold, and no sold product has a similar description. "
                "Give it a name, description or category in the products file."
            )
        scored_index = similar_items["like"].item()
    customer_indices = np.arange(interactions.customer_count)
    ranker = get_recommender(workspace, query).all_items_ranker
    predictions = ranker.predict_pairs(generator, customer_indices, np.full(len(customer_indices), scored_index))
    if scored_index != item_index:
        predictions = predictions.assign(item=item_index, like=scored_index, pair=-1, probability=np.nan)
    predictions = predictions[~interactions.find_excluded_rows(predictions)]
    table = add_names_and_reasons(workspace, query, predictions.sort_values("order", ascending=False, kind="stable"))
    return table[list(ITEM_BUYER_COLUMNS)].round(6).reset_index(drop=True)


def compute_item_buyer_interval(
    workspace: Workspace, query: RecommendationQuery, item: str, buyers: pd.DataFrame
) -> tuple[int, int]:
    """Return the 80% interval of how many of `buyers`, any rows of `get_item_buyers`, will buy `item`."""
    interactions = get_candidate_generator(workspace, query.level, query.horizon_days).interactions
    forecast, item_index = get_demand_forecast(workspace, query), _find_item_index(interactions, item)
    log_error = estimate_item_log_error(interactions, item_index, forecast, query.horizon_days)
    return compute_count_interval(buyers["probability"].sum(), log_error, len(buyers))


@cached(persist=True)
def get_due_refills(workspace: Workspace, query: RecommendationQuery, within_days: int) -> pd.DataFrame:
    """Return `REFILL_COLUMNS` for the regular purchases that are past due or due in `within_days`, best rank first.

    Raises `InsufficientDataError` if there is none.
    """
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    refills = find_due_refills(generator, within_days)
    if refills.empty:
        raise InsufficientDataError(
            f"No customer has a regular purchase that is past due, or due within {within_days} days."
        )
    ranker = get_recommender(workspace, query).all_items_ranker
    predictions = ranker.predict_pairs(generator, refills["customer"].to_numpy(), refills["item"].to_numpy())
    forecast_start = np.datetime64(generator.interactions.get_date(generator.interactions.end_day))
    predictions["due"] = forecast_start + refills["due"].to_numpy().astype("timedelta64[D]")
    predictions["days_overdue"] = np.maximum(-refills["due"].to_numpy(), 0)
    predictions["past_due"] = predictions["days_overdue"] > 0
    table = add_names_and_reasons(workspace, query, predictions.sort_values("order", ascending=False, kind="stable"))
    return table[list(REFILL_COLUMNS)].round({"probability": 6}).reset_index(drop=True)


@cached(persist=True)
def get_bought_together(
    workspace: Workspace, query: RecommendationQuery, item: str | None = None, member_set: str | None = None
) -> pd.DataFrame:
    """Return `BOUGHT_TOGETHER_TABLE` for `item` (a code or name), or by default the strongest pairs of all items.

    With `member_set`, only its members' baskets count.
    """
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    interactions, candidate_items = generator.interactions, generator.statistics.candidate_items
    baskets = get_baskets(workspace, query.level, query.horizon_days)
    if member_set:
        baskets = baskets.select_rows(interactions.customer_ids.isin(get_member_ids(member_set))[baskets.customer])
    if item is None:
        if member_set:
            pairs = find_copurchased_items(baskets, candidate_items, candidate_items, MAX_PARTNERS_PER_ITEM)
        else:
            pairs = get_item_partners(workspace, query.level, query.horizon_days)
        unordered_pairs = np.sort(pairs[["item", "partner"]].to_numpy(), axis=1)
        pairs = pairs[~pd.DataFrame(unordered_pairs).duplicated().to_numpy()]
    elif (item_index := _find_item_index(interactions, item)) < interactions.item_count:
        pairs = find_copurchased_items(baskets, candidate_items, np.array([item_index]), MAX_LISTED_PARTNERS)
    else:
        raise InsufficientDataError(f"{item} has never sold, so nothing has been bought with it.")
    pairs = pairs[generator.available[pairs["item"]] & generator.available[pairs["partner"]]]
    partners = add_item_names(interactions, pairs[["partner"]].set_axis(["item"], axis="columns"))
    table = add_item_names(interactions, pairs).assign(partner=partners["item"], partner_name=partners["item_name"])
    return table[list(BOUGHT_TOGETHER_TABLE.columns)].round(4).reset_index(drop=True)


def _find_item_index(interactions: Interactions, item: str) -> int:
    """Return the index of the only product whose code, or else case-insensitive name, is `item`."""
    products = interactions.products.table
    for is_match in (products["item"] == item, products["item_name"].str.casefold() == item.casefold()):
        if is_match.sum() == 1:
            return int(is_match.to_numpy().argmax())
    raise UserError(
        f"No single product, category or brand is called {item}. Use its exact code or name, "
        "and check that the Data page does not list it as a non-product."
    )


class ItemBuyerParameters(QueryParameters):
    item: str = Field(description="The product, merchant, category or brand.")
    level: LevelName = None


class RefillParameters(QueryParameters):
    within: int = Field(
        default=REFILL_WINDOW_DAYS,
        ge=1,
        le=365,
        description="List refills that are past due, or due within this many days.",
    )


ITEM_BUYERS_TABLE = TableSpec(
    name="who-will-buy",
    description="Each customer's probability of buying one item.",
    parameters=ItemBuyerParameters,
    compute=lambda request: add_contact_status(
        request.workspace,
        get_item_buyers(request.workspace, resolve_query(request, request.parameters.level), request.parameters.item),
    ),
    columns={**ITEM_BUYER_COLUMNS, **CONTACT_STATUS_COLUMNS},
    model=RECOMMENDATION_MODEL,
)
REFILLS_TABLE = TableSpec(
    name="refills",
    description="Customers who are due, or past due, to buy an item again.",
    parameters=RefillParameters,
    compute=lambda request: add_contact_status(
        request.workspace, get_due_refills(request.workspace, resolve_query(request), request.parameters.within)
    ),
    columns={**REFILL_COLUMNS, **CONTACT_STATUS_COLUMNS},
    model=RECOMMENDATION_MODEL,
)
BOUGHT_TOGETHER_TABLE = TableSpec(
    name="bought-together",
    description="Pairs of items that share baskets far more often than chance.",
    parameters=TableParameters,
    compute=lambda request: get_bought_together(
        request.workspace, RecommendationQuery(level=resolve_level(request.workspace)), None, request.member_set
    ),
    applies_audience=True,
    columns={
        "item": ITEM,
        "item_name": Column("Those who buy"),
        "partner": Column("Partner code"),
        "partner_name": Column("also buy"),
        "baskets": Column("Baskets", "integer"),
        "share": Column("Share of its baskets", "share"),
        "lift": Column(
            "Against chance", "multiple", description="Lift: shared baskets, divided by the number expected by chance."
        ),
    },
)
TABLES = (ITEM_BUYERS_TABLE, REFILLS_TABLE, BOUGHT_TOGETHER_TABLE)
