"""One shared recommendation list for each family."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.customers import get_customer_attributes
from core.defaults import LIST_LENGTH
from core.families.shortlists import Shortlists, build_family_generator, build_shortlists, index_purchasing_members
from core.families.spec import FAMILIES_MODEL, load_strategy_selection
from core.families.strategies import STRATEGIES, Strategy
from core.families.tables.contacts import FAMILY_CONTACT_COLUMNS, add_family_contacts
from core.families.tables.households import get_family_members
from core.families.tables.members import get_family_labels, get_members_by_spend
from core.families.training import HALF_LIFE_DAYS, recommend_recent_items
from core.recommendation.candidates import CandidateGenerator
from core.recommendation.cold_start_users import recommend_cold_start_users
from core.recommendation.demand_forecast import estimate_season_ratio
from core.recommendation.spec import Level, RecommendationConfig, resolve_level
from core.recommendation.tables.labels import add_item_names, add_names_and_reasons
from core.recommendation.tables.lists import get_scoring_batch, has_memory_for_lists
from core.recommendation.tables.queries import (
    ListParameters,
    RecommendationQuery,
    get_candidate_generator,
    get_recommender,
    resolve_query,
)
from core.runtime.cache import cached
from core.runtime.columns import FAMILY_ID, ITEM, ITEM_NAME, RANK, REASON, Column, Columns
from core.runtime.model_selection import get_active_model
from core.runtime.table_spec import TableRequest, TableSpec
from core.storage.models import SavedModel
from core.storage.workspace import Workspace

UNTRAINED_STRATEGY: Strategy = "household"
SCORE = Column("Score", "share")
BEST_MATCHING_MEMBER = Column("Suits", privacy="pseudonymized")
LIST_COLUMNS: Columns = {
    "family_id": FAMILY_ID,
    "rank": RANK,
    "item": ITEM,
    "score": SCORE,
    "reason": Column("Reason", privacy="hidden"),  # It contains the member's id.
    "item_name": ITEM_NAME,
    "suits": BEST_MATCHING_MEMBER,
}
DISPLAY_LIST_COLUMNS: Columns = {
    "rank": RANK,
    "item_name": ITEM_NAME,
    "score": SCORE,
    "suits": BEST_MATCHING_MEMBER,
    "reason": REASON,
}


@dataclass(frozen=True)
class _FamilyGenerators:
    members: pd.DataFrame
    """The members with a purchase, from `index_purchasing_members`."""
    customer_generator: CandidateGenerator
    family_generator: CandidateGenerator


def get_default_strategy(model: SavedModel | None) -> Strategy:
    """Return the strategy that the family `model` selected, or `UNTRAINED_STRATEGY` without a model."""
    return load_strategy_selection(model.trained_model).strategy if model else UNTRAINED_STRATEGY


@cached(persist=True)
def get_family_lists(
    workspace: Workspace,
    query: RecommendationQuery,
    list_length: int = LIST_LENGTH,
    new_only: bool = False,
    strategy: Strategy | None = None,
    family_ids: list[str] | None = None,
) -> pd.DataFrame:
    """Return `LIST_COLUMNS` for `query`: `list_length` items for each of `family_ids` (default: every family).

    `suits` is the member who matches the item best. With `new_only`, items that any member has bought are excluded.
    `strategy` defaults to the model's selection. If the model lost to the baseline, the baseline is used instead,
    unless `strategy` or `new_only` is set.
    """
    shortlists, frames = _get_shortlists(workspace, query, list_length, new_only, family_ids), []
    if shortlists:
        uses_baseline = query.model and load_strategy_selection(query.model.trained_model).uses_baseline
        if uses_baseline and not (strategy or new_only):
            rows = _rank_by_history(workspace, query, shortlists, list_length)
        else:
            rows = shortlists.rank_items(strategy or get_default_strategy(query.model), list_length)
            rows = rows.merge(shortlists.member_predictions, on=["customer", "item"])
        table = add_names_and_reasons(workspace, query, rows)
        ids_by_index = shortlists.members.drop_duplicates("family").set_index("family")["family_id"]
        frames.append(table.assign(family_id=table["family"].map(ids_by_index), suits=table["customer_id"]))
    if (cold_start_lists := _build_cold_start_lists(workspace, query, shortlists, list_length, family_ids)) is not None:
        frames.append(cold_start_lists)
    table = pd.concat([frame[list(LIST_COLUMNS)] for frame in frames])
    table = table.round({"score": 6}).astype({"suits": "str", "reason": "str"})
    table["reason"] = ("For " + table["suits"] + ". " + table["reason"]).fillna(table["reason"])
    return table.sort_values(["family_id", "rank"], ignore_index=True)


def get_family_list(
    workspace: Workspace,
    query: RecommendationQuery,
    family_id: str,
    new_only: bool = False,
    strategy: Strategy | None = None,
) -> pd.DataFrame:
    """Return the rows of `get_family_lists` for `family_id`, scoring only the batch that contains it."""
    batch_ids = get_scoring_batch(family_id, get_family_labels(workspace).index.to_series())
    table = get_family_lists(workspace, query, LIST_LENGTH, new_only, strategy, batch_ids)
    return table[table["family_id"] == family_id]


def format_family_list(family_list: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    """Return `DISPLAY_LIST_COLUMNS` for one family's `family_list`, given its rows `members` of `get_members_by_spend`.

    `suits` becomes the member's name, and the member's id is removed from `reason`.
    """
    reasons = [
        reason.removeprefix(f"For {customer_id}. ")
        for reason, customer_id in zip(family_list["reason"], family_list["suits"], strict=True)
    ]
    member_names = family_list["suits"].map(members.set_index("customer_id")["name"])
    return family_list.assign(suits=member_names, reason=reasons)[list(DISPLAY_LIST_COLUMNS)]


def compare_strategies(
    workspace: Workspace, query: RecommendationQuery, family_id: str, new_only: bool = False
) -> pd.DataFrame:
    """Return `rank` and a column per strategy title, with the item names in that strategy's list for `family_id`."""
    item_names = {
        title: get_family_list(workspace, query, family_id, new_only, strategy).set_index("rank")["item_name"]
        for strategy, (title, _) in STRATEGIES.items()
    }
    return pd.DataFrame(item_names).reset_index()


@cached()
def _get_generators(workspace: Workspace, level: Level, horizon_days: int) -> _FamilyGenerators | None:
    """Return None if no family member has a purchase."""
    customer_generator = get_candidate_generator(workspace, level, horizon_days)
    members = index_purchasing_members(get_family_members(workspace), customer_generator.interactions)
    if members.empty:
        return None
    return _FamilyGenerators(members, customer_generator, build_family_generator(customer_generator, members))


@cached()
def _get_shortlists(
    workspace: Workspace, query: RecommendationQuery, list_length: int, new_only: bool, family_ids: list[str] | None
) -> Shortlists | None:
    """Return None if no member of `family_ids` has a purchase."""
    generators = _get_generators(workspace, query.level, query.horizon_days)
    if not generators or (members := _select_families(generators.members, family_ids)).empty:
        return None
    ranker = get_recommender(workspace, query).get_ranker(new_only)
    return build_shortlists(
        ranker, generators.customer_generator, generators.family_generator, members, list_length, new_only
    )


def _select_families(members: pd.DataFrame, family_ids: list[str] | None) -> pd.DataFrame:
    return members if family_ids is None else members[members["family_id"].isin(family_ids)]


def _rank_by_history(
    workspace: Workspace, query: RecommendationQuery, shortlists: Shortlists, list_length: int
) -> pd.DataFrame:
    """Return the baseline's lists. Each item is attributed to the member with the most purchases of it."""
    generators = _get_generators(workspace, query.level, query.horizon_days)
    assert generators
    statistics, members = generators.customer_generator.statistics, shortlists.members
    lists = recommend_recent_items(generators.family_generator, members["family"].unique(), list_length)
    expected_counts = lists["order"].clip(lower=0) * query.horizon_days / statistics.compute_exposure(HALF_LIFE_DAYS)
    expected_counts *= estimate_season_ratio(statistics.interactions, query.horizon_days, HALF_LIFE_DAYS)
    rows = lists.drop(columns="pair").assign(score=-np.expm1(-expected_counts)).merge(members[["family", "customer"]])
    pair_indices = statistics.find_pairs(rows["customer"].to_numpy(), rows["item"].to_numpy())
    order = np.argsort(-np.where(pair_indices >= 0, statistics.purchase_count[pair_indices], 0), kind="stable")
    return rows.assign(pair=pair_indices).iloc[order].drop_duplicates(["family", "rank"])


def _build_cold_start_lists(
    workspace: Workspace,
    query: RecommendationQuery,
    shortlists: Shortlists | None,
    list_length: int,
    family_ids: list[str] | None,
) -> pd.DataFrame | None:
    """Return the first member's cold-start list for each family without a purchase, or None if there is none."""
    members = _select_families(get_family_members(workspace), family_ids)
    has_purchases = members["family_id"].isin(shortlists.members["family_id"] if shortlists else [])
    first_members = members[~has_purchases].drop_duplicates("family_id")
    if first_members.empty:
        return None
    generator = get_candidate_generator(workspace, query.level, query.horizon_days)
    attributes = get_customer_attributes(workspace).set_index("customer_id")
    customer_ids = pd.Index(first_members["customer_id"].unique())
    lists = recommend_cold_start_users(generator, customer_ids, attributes, list_length)
    table = add_item_names(generator.interactions, lists).merge(first_members[["family_id", "customer_id"]])
    return table.assign(score=table["share"], suits=None)


class FamilyListParameters(ListParameters):
    strategy: Strategy | None = Field(
        default=None, description="How members' ratings are combined. By default, the best on earlier data."
    )


def _compute_families_table(request: TableRequest[FamilyListParameters]) -> pd.DataFrame:
    parameters = request.parameters
    get_family_members(request.workspace)  # Fails before training if there are no families.
    query = resolve_query(request, parameters.level)
    lists = get_family_lists(request.workspace, query, parameters.top, parameters.new_only, parameters.strategy)
    return add_family_contacts(request.workspace, lists)


def _precompute_first_list(workspace: Workspace) -> None:
    if not (workspace.has_table("families") and has_memory_for_lists(workspace)):
        return
    if len(members := get_members_by_spend(workspace)):
        config = RecommendationConfig()
        model = get_active_model(workspace, FAMILIES_MODEL, config)
        query = RecommendationQuery(config.days, model, resolve_level(workspace))
        get_family_list(workspace, query, members["family_id"].iloc[0])


FAMILIES_TABLE = TableSpec(
    name="families",
    description="One shared list of items for each family, with its members and one contact.",
    parameters=FamilyListParameters,
    compute=_compute_families_table,
    columns={**LIST_COLUMNS, **FAMILY_CONTACT_COLUMNS},
    model=FAMILIES_MODEL,
    precompute=_precompute_first_list,
)
TABLES = (FAMILIES_TABLE,)
