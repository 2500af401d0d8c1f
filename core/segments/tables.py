"""Spend groups, their item sets, RFM segments, and customers' transitions between groups."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Literal, cast

import narwhals as nw
import numpy as np
import pandas as pd
from pydantic import Field

from core import rollups
from core.datasets.customers import get_buyer_ids
from core.datasets.filters import NO_FILTER, SalesFilter, collect_frame, get_sales_relation, get_sales_rows
from core.datasets.member_sets import select_member_rows
from core.datasets.net_purchases import find_returned_pairs
from core.datasets.non_products import list_non_product_items
from core.datasets.products import get_item_names
from core.datasets.sales import get_first_date, has_guest_sales
from core.defaults import SPEND_GROUP_COUNT
from core.errors import InsufficientDataError
from core.runtime.amounts import drop_amount_columns
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_COUNT, CUSTOMER_ID, SPEND, Column
from core.runtime.table_spec import TableParameters, TableSpec
from core.segments.item_sets import GroupItemSets, GroupName
from core.segments.rfm import score_rfm, summarize_rfm_segments
from core.segments.spend import assign_spend_groups, summarize_capacities, summarize_spend_groups
from core.segments.transitions import compute_transitions, count_transitions
from core.storage.workspace import Workspace

type ScopeField = Literal["item", "category"]
"""The sales field whose values form a group's item set, which Face to Purchase calls its scope."""
type Grouping = Literal["segment", "group"]
"""RFM segments or spend groups. The values are stored in audience rules."""


@cached(persist=True)
def get_spend_groups(
    workspace: Workspace, group_count: int = SPEND_GROUP_COUNT, sales_filter: SalesFilter = NO_FILTER
) -> pd.DataFrame:
    """Return each customer's `spend`, `group` (1 to `group_count`) and `capacity`, by ascending spend.

    Like RFM scores and transitions, groups are assigned among everyone and then narrowed to the `member_set`.
    """
    if sales_filter.member_set:
        return _select_members(get_spend_groups(workspace, group_count, sales_filter.drop_member_set()), sales_filter)
    customer_spend = _collect_customers(rollups.aggregate_customer_spend(get_sales_rows(workspace, sales_filter)))
    return assign_spend_groups(customer_spend, group_count)


def _select_members(customers: pd.DataFrame, sales_filter: SalesFilter) -> pd.DataFrame:
    members = select_member_rows(customers, sales_filter.member_set).reset_index(drop=True)
    if members.empty:
        raise InsufficientDataError("Nobody in this audience has a sale here. Choose another audience or filter.")
    return members


def _collect_customers(customer_rows: rollups.SalesRows) -> pd.DataFrame:
    customers = collect_frame(customer_rows)
    if customers.empty:
        raise InsufficientDataError("No sales match these filters. Remove or broaden a filter.")
    return customers


@cached()
def get_spend_group_summary(
    workspace: Workspace, group_count: int = SPEND_GROUP_COUNT, sales_filter: SalesFilter = NO_FILTER
) -> pd.DataFrame:
    """Return the `SPEND_GROUP_SUMMARY_COLUMNS` of each of `group_count` spend groups, in ascending order."""
    return summarize_spend_groups(get_spend_groups(workspace, group_count, sales_filter))


@cached()
def get_capacity_summary(
    workspace: Workspace, group_count: int = SPEND_GROUP_COUNT, sales_filter: SalesFilter = NO_FILTER
) -> pd.DataFrame:
    """Return the size, spend range and revenue of each capacity tier, in ascending order."""
    return summarize_capacities(get_spend_groups(workspace, group_count, sales_filter))


def list_scope_fields(workspace: Workspace) -> list[ScopeField]:
    """Return the scope fields that have values in the sales of `workspace`, the default first."""
    fields: list[ScopeField] = ["item", "category"]
    return [field for field in fields if workspace.has_field("sales", field)]


def select_scope_field(workspace: Workspace, field: ScopeField | None) -> ScopeField:
    """Return `field`, by default the first available one. Raises `InsufficientDataError` if it has no values."""
    available_fields = list_scope_fields(workspace)
    field = field or next(iter(available_fields), "item")
    if field not in available_fields:
        field_label = "product or merchant" if field == "item" else field
        raise InsufficientDataError(f"To compare what groups buy, import transactions that name the {field_label}.")
    return field


@cached(persist=True)
def get_purchased_values(
    workspace: Workspace, field: ScopeField | Literal["brand"], sales_filter: SalesFilter = NO_FILTER
) -> pd.DataFrame:
    """Return a row for each customer and categorical `value` of `field` that they bought, without non-products.

    `buyer_index` is a row of `get_buyer_ids`. `spend` is net, and leaves out the customer's fully returned items.
    """
    sales = get_sales_relation(workspace, sales_filter, with_details=field != "item")
    refunded_sales = sales.filter("customer_id IN (SELECT customer_id FROM transactions WHERE amount < 0)")
    returned_pairs_sql = find_returned_pairs(nw.from_native(refunded_sales)).to_native().sql_query()
    non_products = pd.DataFrame({"item": list_non_product_items(workspace)}, dtype="string[pyarrow]")
    buyer_ids = get_buyer_ids(workspace)
    rows = workspace.query_arrow(
        f"""
        SELECT buyer_index, lines.{field} AS value, greatest(sum(amount) FILTER (returned.item IS NULL), 0) AS spend
        FROM ({sales.sql_query()}) lines ANTI JOIN non_products USING (item) JOIN buyer_ids USING (customer_id)
        LEFT JOIN ({returned_pairs_sql}) returned
            ON returned.customer_id = lines.customer_id AND returned.item = lines.item
        WHERE lines.{field} IS NOT NULL GROUP BY ALL HAVING max(amount) > 0
        """,
        non_products=non_products,
        buyer_ids=buyer_ids.assign(buyer_index=buyer_ids.index.astype("int32")),
    )
    table = rows.to_pandas(strings_to_categorical=True)
    return table.assign(value=table["value"].cat.reorder_categories(table["value"].cat.categories.sort_values()))


def build_item_sets(
    workspace: Workspace, members: Mapping[GroupName, pd.Series], field: ScopeField, sales_filter: SalesFilter
) -> GroupItemSets:
    """Return the values of `field` that each group purchases. `members` has each group's ids, which may overlap."""
    purchases, buyer_ids = get_purchased_values(workspace, field, sales_filter), get_buyer_ids(workspace)["customer_id"]
    values = purchases["value"].cat.categories.astype("str").rename("item")
    codes, buyer_indices = purchases["value"].cat.codes.to_numpy(np.intp), purchases["buyer_index"].to_numpy(np.intp)
    columns = {}
    for group, customer_ids in members.items():
        row_indices = np.flatnonzero((pd.Index(customer_ids).get_indexer(buyer_ids) >= 0)[buyer_indices])
        group_codes = codes[row_indices]
        spend = np.bincount(group_codes, purchases["spend"].to_numpy()[row_indices], len(values))
        columns[group] = np.where(np.bincount(group_codes, minlength=len(values)) > 0, spend, np.nan)
    return GroupItemSets(pd.DataFrame(columns, values).dropna(how="all"))


@cached()
def get_group_item_sets(
    workspace: Workspace,
    group_count: int = SPEND_GROUP_COUNT,
    field: ScopeField | None = None,
    sales_filter: SalesFilter = NO_FILTER,
) -> GroupItemSets:
    """Return `build_item_sets` of the spend groups, for `select_scope_field` of `field`."""
    groups = get_spend_groups(workspace, group_count, sales_filter).groupby("group")["customer_id"]
    members = {cast(GroupName, group): customer_ids for group, customer_ids in groups}
    return build_item_sets(workspace, members, select_scope_field(workspace, field), sales_filter)


@cached()
def _get_group_scopes(
    workspace: Workspace, group_count: int, field: ScopeField | None, sales_filter: SalesFilter
) -> GroupItemSets:
    """Return the spend groups' item sets for scoring, in memory that does not grow with the number of sales.

    Unlike `get_group_item_sets`, it does not load each customer's items, so only the membership of the sets is set.
    """
    members, field = get_spend_groups(workspace, group_count, sales_filter), select_scope_field(workspace, field)
    sales = get_sales_relation(workspace, sales_filter, with_details=field != "item")
    rows = workspace.query(
        f"""
        SELECT DISTINCT "group", lines.{field} AS item, 1.0::DOUBLE AS spend
        FROM ({sales.sql_query()}) lines ANTI JOIN non_products USING (item) JOIN members USING (customer_id)
        WHERE amount > 0 AND lines.{field} IS NOT NULL
        """,
        non_products=pd.DataFrame({"item": list_non_product_items(workspace)}, dtype="string[pyarrow]"),
        members=members[["customer_id", "group"]],
    )
    memberships = rows.pivot(index="item", columns="group", values="spend")
    return GroupItemSets(memberships.reindex(columns=sorted(members["group"].unique().tolist())))


@cached(persist=True)
def get_overlap(
    workspace: Workspace,
    group_count: int = SPEND_GROUP_COUNT,
    field: ScopeField | None = None,
    sales_filter: SalesFilter = NO_FILTER,
) -> pd.DataFrame:
    """Return the Jaccard index `overlap` of the `field` item sets of each `group_a` and `group_b`."""
    return _get_group_scopes(workspace, group_count, field, sales_filter).compute_overlap()


@cached(persist=True)
def get_impact(
    workspace: Workspace,
    group_count: int = SPEND_GROUP_COUNT,
    field: ScopeField | None = None,
    sales_filter: SalesFilter = NO_FILTER,
) -> pd.DataFrame:
    """Return the `impact` of each `group_b` given `group_a`, from their `field` item sets."""
    return _get_group_scopes(workspace, group_count, field, sales_filter).compute_impact()


def get_value_names(workspace: Workspace, field: str, values: pd.Series) -> pd.Series:
    """Return the name of each of `values` of the sales field `field`. Only items have names that differ."""
    return get_item_names(workspace, values) if field == "item" else values


def compare_group_items(
    workspace: Workspace, item_sets: GroupItemSets, field: ScopeField, group_a: GroupName, group_b: GroupName
) -> pd.DataFrame:
    """Return `item_sets.compare_groups` for `group_a` and `group_b`, with the `name` of each value of `field`."""
    table = item_sets.compare_groups(group_a, group_b)
    return table.assign(name=get_value_names(workspace, field, table["item"]))


def select_compared_items(comparison: pd.DataFrame, bought_by: str) -> pd.DataFrame:
    """Return the `name` and combined `spend` of the `compare_group_items` rows with this `bought_by` value."""
    items = comparison[comparison["bought_by"] == bought_by]
    return items[["name"]].assign(spend=items["spend_a"] + items["spend_b"])


@cached(persist=True)
def get_customer_totals(workspace: Workspace, sales_filter: SalesFilter = NO_FILTER) -> pd.DataFrame:
    """Return each customer's net `spend`, `visits`, `first_visit` and `last_visit` within `sales_filter`."""
    return _collect_customers(rollups.aggregate_customer_totals(get_sales_rows(workspace, sales_filter)))


@cached(persist=True)
def get_rfm_scores(workspace: Workspace, sales_filter: SalesFilter = NO_FILTER) -> pd.DataFrame:
    """Return each customer's RFM scores and `segment` as of the end date of `sales_filter`, by descending spend."""
    if sales_filter.member_set:
        return _select_members(get_rfm_scores(workspace, sales_filter.drop_member_set()), sales_filter)
    return score_rfm(get_customer_totals(workspace, sales_filter), sales_filter.get_end_date(workspace))


@cached()
def get_rfm_summary(workspace: Workspace, sales_filter: SalesFilter = NO_FILTER) -> pd.DataFrame:
    """Return the size, revenue, shares and advice of each nonempty RFM segment.

    `revenue` and `revenue_share` are omitted if the sales have no amounts.
    """
    rfm_summary = summarize_rfm_segments(get_rfm_scores(workspace, sales_filter))
    return drop_amount_columns(workspace, rfm_summary, ["revenue", "revenue_share"])


def create_member_filter(member_set: str | None) -> SalesFilter:
    """Return the filter that selects all sales of `member_set`, or of everyone if it is None."""
    return SalesFilter(member_set=member_set)


def describe_guest_exclusion(workspace: Workspace) -> str:
    """Return a sentence that says that segments exclude guest sales, or an empty string if there are none."""
    return "Guest sales are not included." if has_guest_sales(workspace) else ""


@cached()
def get_transitions(
    workspace: Workspace,
    lookback_days: int,
    grouping: Grouping = "segment",
    group_count: int = SPEND_GROUP_COUNT,
    sales_filter: SalesFilter = NO_FILTER,
) -> pd.DataFrame:
    """Return each customer's group from the sales up to `lookback_days` before the end date (`was`), and `now`.

    Raises `InsufficientDataError` if the filtered sales start after that earlier date.
    """
    if sales_filter.member_set:
        transitions = get_transitions(workspace, lookback_days, grouping, group_count, sales_filter.drop_member_set())
        return _select_members(transitions, sales_filter)

    def assign_groups(period_filter: SalesFilter) -> pd.Series:
        if grouping == "segment":
            return get_rfm_scores(workspace, period_filter).set_index("customer_id")["segment"]
        groups = get_spend_groups(workspace, group_count, period_filter).set_index("customer_id")["group"]
        descending_dtype = pd.CategoricalDtype(range(group_count, 0, -1))
        return groups.astype(descending_dtype).cat.rename_categories(lambda group: f"Group {group}")

    cutoff_date = (sales_filter.get_end_date(workspace) - timedelta(lookback_days)).date()
    if cutoff_date < max(get_first_date(workspace).date(), sales_filter.first_date or cutoff_date):
        raise InsufficientDataError(f"These sales do not go back {lookback_days} days. Choose a shorter period.")
    return compute_transitions(assign_groups(replace(sales_filter, last_date=cutoff_date)), assign_groups(sales_filter))


@cached()
def get_transition_counts(
    workspace: Workspace, lookback_days: int, grouping: Grouping, group_count: int, sales_filter: SalesFilter
) -> pd.DataFrame:
    """Return the number of `customers` per pair of `was` and `now` in `get_transitions`."""
    return count_transitions(get_transitions(workspace, lookback_days, grouping, group_count, sales_filter))


def select_group_changes(transition_counts: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `transition_counts` in which the group changed, by descending `customers`."""
    changes = transition_counts[transition_counts["was"] != transition_counts["now"]]
    return changes.sort_values("customers", ascending=False, kind="stable")


class SpendGroupParameters(TableParameters):
    groups: int = Field(default=SPEND_GROUP_COUNT, ge=2, le=100, description="The number of spend groups.")


class GroupPairParameters(SpendGroupParameters):
    scope: Literal["item", "category"] | None = Field(
        default=None, description="What to compare groups on. By default items, or categories if there are none."
    )


GROUP_COLUMN = Column("Group", "integer")
CAPACITY_COLUMN = Column("Capacity")
SEGMENT_COLUMN = Column("Segment")
GROUP_PAIR_COLUMNS = {"group_a": Column("Group a", "integer"), "group_b": Column("Group b", "integer")}
SPEND_GROUP_SUMMARY_COLUMNS = {
    "group": GROUP_COLUMN,
    "capacity": CAPACITY_COLUMN,
    "customers": CUSTOMER_COUNT,
    "lowest": Column("From", "money"),
    "highest": Column("To", "money"),
    "mean_spend": Column("Average", "money"),
    "revenue": Column("Revenue", "money"),
    "revenue_share": Column("Share of revenue", "share"),
    "increase": Column("Rate of increase", "rate", description="Average spend, relative to the group below."),
}
COMPARED_ITEM_COLUMNS = {"name": Column("Name"), "spend": Column("Net spend", "money")}
RFM_ADVICE_COLUMNS = {
    "segment": SEGMENT_COLUMN,
    "customers": CUSTOMER_COUNT,
    "advice": Column("Who they are, and what to do"),
}
TRANSITION_COLUMNS = {"customer_id": CUSTOMER_ID, "was": Column("Was"), "now": Column("Now")}

SPEND_GROUPS_TABLE = TableSpec(
    name="spend-groups",
    description="Each customer's spend, spend group and spending capacity.",
    parameters=SpendGroupParameters,
    compute=lambda request: get_spend_groups(request.workspace, request.parameters.groups),
    columns={"customer_id": CUSTOMER_ID, "spend": SPEND, "group": GROUP_COLUMN, "capacity": CAPACITY_COLUMN},
    precompute=True,
)
OVERLAP_TABLE = TableSpec(
    name="overlap",
    description="The share of items that each pair of spend groups buys in common.",
    parameters=GroupPairParameters,
    compute=lambda request: get_overlap(
        request.workspace,
        request.parameters.groups,
        request.parameters.scope,
        SalesFilter(member_set=request.member_set),
    ),
    applies_audience=True,
    columns=GROUP_PAIR_COLUMNS | {"overlap": Column("Overlap", "share")},
)
IMPACT_TABLE = TableSpec(
    name="impact",
    description="The impact of group b given group a, for each pair of spend groups.",
    parameters=GroupPairParameters,
    compute=lambda request: get_impact(
        request.workspace,
        request.parameters.groups,
        request.parameters.scope,
        SalesFilter(member_set=request.member_set),
    ),
    applies_audience=True,
    columns=GROUP_PAIR_COLUMNS | {"impact": Column("Impact", "number")},
)
RFM_TABLE = TableSpec(
    name="rfm",
    description="Each customer's recency, frequency and monetary (RFM) scores, and their segment.",
    parameters=TableParameters,
    compute=lambda request: get_rfm_scores(request.workspace),
    columns={
        "customer_id": CUSTOMER_ID,
        "segment": SEGMENT_COLUMN,
        "days_since": Column("Days since last purchase", "integer"),
        "visits": Column("Visits", "integer", description="Days with a purchase."),
        "spend": SPEND,
        "recency": Column("Recency", "integer", description="RFM score from 1 to 5; 5 bought most recently."),
        "frequency": Column("Frequency", "integer", description="RFM score from 1 to 5; 5 bought most often."),
        "money": Column("Money", "integer", description="RFM score from 1 to 5; 5 spent most.", requires_amounts=True),
    },
    precompute=True,
)
TABLES = (SPEND_GROUPS_TABLE, OVERLAP_TABLE, IMPACT_TABLE, RFM_TABLE)
