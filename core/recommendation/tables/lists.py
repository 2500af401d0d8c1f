"""Each customer's recommendation list, and totals over the lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
import psutil

from core.datasets.customers import get_customer_attributes
from core.datasets.member_sets import select_member_rows
from core.defaults import LIST_LENGTH
from core.errors import InsufficientDataError
from core.evaluation.count_intervals import compute_count_interval
from core.recommendation.cold_start_items import score_cold_start_items
from core.recommendation.cold_start_users import estimate_first_purchase_rate, recommend_cold_start_users
from core.recommendation.demand_forecast import estimate_item_log_error
from core.recommendation.interactions import Interactions
from core.recommendation.purchase_calibration import scale_probabilities
from core.recommendation.rankers import RankingMethod, select_top_items
from core.recommendation.spec import RECOMMENDATION_MODEL, get_interactions, get_returned_pairs
from core.recommendation.tables.labels import add_item_names, add_names_and_reasons, get_item_options
from core.recommendation.tables.queries import (
    ListParameters,
    RecommendationQuery,
    build_recommendation_query,
    get_candidate_generator,
    get_demand_forecast,
    get_recommender,
    resolve_query,
)
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, ITEM, ITEM_NAME, RANK, REASON, Column
from core.runtime.table_spec import TableRequest, TableSpec
from core.storage.workspace import Workspace

RECENT_CUSTOMER_DAYS = 90
MAX_SAMPLE_CUSTOMERS = 3000
"""Above this number of customers, pages score a sample instead of everyone."""
SCORING_BATCH_SIZE = 300
TOP_ITEM_COUNT = 10
PEAK_BYTES_PER_SALE = 600
"""The approximate peak memory of computing lists, for each row of sales."""


@dataclass(frozen=True)
class RecommendationTotals:
    """Totals over all customers' lists."""

    customer_count: int
    """The number of people with a list, including `non_buyer_count`."""
    non_buyer_count: int
    """The number of people who are only in the customers table."""
    is_sampled: bool
    """Whether the totals are estimated from a sample of customers, which is much faster."""
    expected_purchases: float
    """The sum of the probabilities of all listed items."""
    interval: tuple[int, int]
    """The 80% interval of `expected_purchases`."""
    is_season_known: bool
    top_items: pd.DataFrame
    """The items with the highest totals: `item`, `label`, `list_count`, `expected_buyers` (among those lists), and
    the bounds `low` and `high` of its 80% interval."""


@cached(persist=True)
def get_recommendations(
    workspace: Workspace,
    query: RecommendationQuery,
    list_length: int = LIST_LENGTH,
    new_only: bool = False,
    customer_ids: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Return `PURCHASES_TABLE` for `query`: `list_length` items for each of `customer_ids` (default: everyone).

    With `new_only`, items that the customer has bought are excluded.
    """
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    frames = []
    if (cold_start_lists := _build_cold_start_lists(workspace, query, list_length, customer_ids)) is not None:
        frames.append(cold_start_lists)
    if customer_ids is None or len(_get_customer_indices(generator.interactions, customer_ids)):
        method = get_recommender(workspace, query).get_ranker(new_only).method
        predictions = _predict_top_items(workspace, query, method, list_length, customer_ids)
        unsold_predictions = score_cold_start_items(generator.statistics, predictions, query.horizon_days)
        predictions = pd.concat([predictions, unsold_predictions], ignore_index=True)
        frames.append(add_names_and_reasons(workspace, query, select_top_items(predictions, list_length, new_only)))
    column_names = list(PURCHASES_TABLE.columns)
    table = pd.concat([frame[column_names] for frame in frames] or [pd.DataFrame(columns=column_names)])
    return table.round({"probability": 6}).sort_values(["customer_id", "rank"], ignore_index=True)


def get_customer_recommendations(
    workspace: Workspace, query: RecommendationQuery, customer_id: str, new_only: bool = False
) -> pd.DataFrame:
    """Return the rows of `get_recommendations` for `customer_id`. In a large workspace, only a batch is scored."""
    all_ids = get_customers_by_spend(workspace)["customer_id"]
    batch_ids = get_scoring_batch(customer_id, all_ids) if len(all_ids) > MAX_SAMPLE_CUSTOMERS else None
    table = get_recommendations(workspace, query, LIST_LENGTH, new_only, batch_ids)
    return table[table["customer_id"] == customer_id]


@cached()
def get_recommendation_totals(
    workspace: Workspace, query: RecommendationQuery, new_only: bool = False, member_set: str | None = None
) -> RecommendationTotals:
    """Return the totals of the lists for `query` and `member_set`, from at most `MAX_SAMPLE_CUSTOMERS` customers."""
    customers = select_member_rows(get_customers_by_spend(workspace), member_set)
    if customers.empty:
        raise InsufficientDataError("No member of this audience is in your sales or your customers file.")
    all_ids = customers["customer_id"]
    # Systematic sampling in spend order represents high and low spenders proportionally.
    step = ceil(len(all_ids) / MAX_SAMPLE_CUSTOMERS)
    sample_ids = all_ids.iloc[step // 2 :: step]
    requested_ids = sample_ids.tolist() if step > 1 or member_set else None
    table = get_recommendations(workspace, query, LIST_LENGTH, new_only, requested_ids)
    item_totals = table.groupby("item")["probability"].agg(list_count="size", expected_buyers="sum")
    item_totals = item_totals * (len(all_ids) / len(sample_ids))
    top_items = item_totals.round({"list_count": 0}).nlargest(TOP_ITEM_COUNT, ["expected_buyers", "list_count"])
    top_items = top_items.join(get_item_options(workspace, query.level).set_index("item")).reset_index()
    interactions, forecast = get_interactions(workspace, query.level), get_demand_forecast(workspace, query)
    item_indices = pd.Index(interactions.products.table["item"]).get_indexer(top_items["item"])
    item_intervals = [
        compute_count_interval(
            expected, estimate_item_log_error(interactions, item, forecast, query.horizon_days), count
        )
        for item, expected, count in zip(
            item_indices, top_items["expected_buyers"], top_items["list_count"], strict=True
        )
    ]
    expected_purchases = item_totals["expected_buyers"].sum()
    return RecommendationTotals(
        customer_count=len(customers),
        non_buyer_count=int((~customers["has_transactions"]).sum()),
        is_sampled=step > 1,
        expected_purchases=expected_purchases,
        interval=compute_count_interval(expected_purchases, forecast.log_error, item_totals["list_count"].sum()),
        is_season_known=forecast.is_season_known,
        top_items=top_items.join(pd.DataFrame(item_intervals, columns=["low", "high"])),
    )


@cached(persist=True)
def get_customers_by_spend(workspace: Workspace) -> pd.DataFrame:
    """Return `customer_id` and `has_transactions` of everyone in the transactions or customers, by descending spend.

    Customers with a sale in the last `RECENT_CUSTOMER_DAYS` come first, so a page does not open on one who has left.
    """
    return workspace.query(f"""
        SELECT customer_id, line_count IS NOT NULL AS has_transactions
        FROM (
            SELECT customer_id, sum(amount) AS spend, count(*) AS line_count, max(date)::DATE AS last_day
            FROM transactions GROUP BY ALL
        ) FULL JOIN customers USING (customer_id)
        ORDER BY last_day > max(last_day) OVER () - {RECENT_CUSTOMER_DAYS} DESC NULLS LAST,
                 round(spend, 2) DESC NULLS LAST, customer_id
    """).astype({"customer_id": "str"})


def get_scoring_batch(requested_id: str, ids_by_spend: pd.Series) -> list[str]:
    """Return the ids to score together with `requested_id`.

    Pages list the first `SCORING_BATCH_SIZE` of `ids_by_spend`, so those share one cached batch. Any other id is
    scored alone.
    """
    first_batch = ids_by_spend.head(SCORING_BATCH_SIZE).tolist()
    return first_batch if requested_id in first_batch else [requested_id]


def has_memory_for_lists(workspace: Workspace) -> bool:
    """Return whether computing lists for `workspace` needs at most half of the free memory."""
    row_count = workspace.query("SELECT count(*) AS row_count FROM transactions")["row_count"].item()
    return 2 * PEAK_BYTES_PER_SALE * row_count < psutil.virtual_memory().available


@cached(persist=True)
def _predict_top_items(
    workspace: Workspace,
    query: RecommendationQuery,
    method: RankingMethod,
    depth: int,
    customer_ids: Sequence[str] | None,
) -> pd.DataFrame:
    """Return each customer's top `depth` repeat items and top `depth` new items, as indices.

    The cache key has `method` instead of `new_only`, so both list types share a result when they use one ranker.
    """
    recommender = get_recommender(workspace, query)
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    ranker = recommender.get_ranker(new_only=recommender.new_items_ranker.method == method)
    customer_indices = None if customer_ids is None else _get_customer_indices(generator.interactions, customer_ids)
    return ranker.predict_top_items(generator, depth, customer_indices)


def _get_customer_indices(interactions: Interactions, customer_ids: Sequence[str]) -> np.ndarray:
    """Return the sorted indices of those `customer_ids` that occur in `interactions`."""
    return np.setdiff1d(interactions.customer_ids.get_indexer(customer_ids), [-1])


def _build_cold_start_lists(
    workspace: Workspace, query: RecommendationQuery, list_length: int, customer_ids: Sequence[str] | None
) -> pd.DataFrame | None:
    """Return lists for those `customer_ids` who have no interactions, or None if there is nothing to list."""
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    all_ids = get_customers_by_spend(workspace)["customer_id"]
    requested_ids = pd.Index(all_ids if customer_ids is None else all_ids[all_ids.isin(customer_ids)])
    cold_start_ids = requested_ids[generator.interactions.customer_ids.get_indexer(requested_ids) < 0]
    if cold_start_ids.empty or not generator.available.any():
        return None
    attributes = get_customer_attributes(workspace).set_index("customer_id")
    join_dates = workspace.query("SELECT customer_id, joined FROM customers").set_index("customer_id")["joined"]
    returned_pairs = get_returned_pairs(workspace)
    returned_pairs = returned_pairs[returned_pairs["customer_id"].isin(cold_start_ids) & (query.level == "item")]
    spare_count = int(returned_pairs["customer_id"].value_counts().to_numpy().max(initial=0))
    lists = recommend_cold_start_users(generator, cold_start_ids, attributes, list_length + spare_count)
    table = add_item_names(generator.interactions, lists)
    if spare_count:
        table = table[
            ~pd.MultiIndex.from_frame(table[list(returned_pairs)]).isin(pd.MultiIndex.from_frame(returned_pairs))
        ]
        table = table.assign(rank=table.groupby("customer_id").cumcount() + 1).query("rank <= @list_length")
    probability = table["share"].to_numpy() * estimate_first_purchase_rate(generator, join_dates)
    multiplier = get_demand_forecast(workspace, query).multiplier
    return table.assign(probability=scale_probabilities(probability, multiplier), new=True)


def _compute_purchases_table(request: TableRequest[ListParameters]) -> pd.DataFrame:
    parameters = request.parameters
    query = resolve_query(request, parameters.level)
    return get_recommendations(request.workspace, query, parameters.top, parameters.new_only, request.customer_ids)


def _precompute_lists(workspace: Workspace) -> None:
    query = build_recommendation_query(workspace)
    if has_memory_for_lists(workspace):
        get_recommendation_totals(workspace, query)
        get_customer_recommendations(workspace, query, get_customers_by_spend(workspace)["customer_id"].iloc[0])


PURCHASES_TABLE = TableSpec(
    name="purchases",
    description="The items that each customer is most likely to buy.",
    parameters=ListParameters,
    compute=_compute_purchases_table,
    columns={
        "customer_id": CUSTOMER_ID,
        "rank": RANK,
        "item": ITEM,
        "probability": Column("Chance", "share"),
        "reason": REASON,
        "item_name": ITEM_NAME,
        "new": Column("New to them", "boolean"),
    },
    model=RECOMMENDATION_MODEL,
    precompute=_precompute_lists,
)
TABLES = (PURCHASES_TABLE,)
