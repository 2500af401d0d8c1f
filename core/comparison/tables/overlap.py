"""Overlap and impact between any groups, and the products that one group buys and another has yet to try."""

from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from core.audiences.rule_json import parse_rule
from core.audiences.rules import AudienceRule, combine_rules
from core.comparison.statistics import GroupPair, compare_shares, control_false_discoveries, select_significant_rows
from core.comparison.tables.groups import CustomerGroup, get_group_members
from core.comparison.tables.traits import count_buyers_by_cell
from core.datasets.customers import get_buyer_ids
from core.datasets.filters import NO_FILTER, SalesFilter
from core.datasets.products import get_catalog
from core.datasets.sales import get_last_date
from core.errors import InsufficientDataError
from core.runtime.cache import cached
from core.segments.item_sets import GroupItemSets, GroupName
from core.segments.tables import ScopeField, build_item_sets, get_purchased_values, get_value_names
from core.storage.workspace import Workspace

OPPORTUNITY_VALUE_COUNTS = {"item": 5, "category": 2}
MIN_OPPORTUNITY_INDEX = 1.2
CURRENT_RANGE_DAYS = 90
"""A product that has not sold in this many days may be discontinued or out of season, so it is not suggested."""


@cached()
def get_item_sets(
    workspace: Workspace, groups: list[CustomerGroup], field: ScopeField, sales_filter: SalesFilter = NO_FILTER
) -> GroupItemSets:
    """Return the values of `field` that each of `groups` with a member purchases, within `sales_filter`.

    Raises `InsufficientDataError` if fewer than two groups have a member.
    """
    members = {group.name: get_group_members(workspace, group, sales_filter.member_set) for group in groups}
    members = {name: customer_ids for name, customer_ids in members.items() if not customer_ids.empty}
    if len(members) < 2:
        raise InsufficientDataError("Comparing needs at least two groups that have customers.")
    return build_item_sets(workspace, members, field, sales_filter.drop_member_set())


def rank_by_coverage(impact: pd.DataFrame) -> list[GroupName]:
    """Return each `group_a` of the `impact` table, from the one that best covers the others' shared choices."""
    return impact.groupby("group_a", sort=False)["impact"].mean().sort_values(kind="stable").index.tolist()


@dataclass(frozen=True)
class Opportunity:
    """Products that a reference group buys more often than a target group, and who in the target has not tried them."""

    products: pd.DataFrame
    """Each product's `name` and `compare_shares` columns, in which a is the reference group."""
    customers: pd.DataFrame
    """The `customer_id` of each member of the target group who has never bought any of the `products`."""
    rule: AudienceRule
    """Selects the `customers`."""

    @property
    def index(self) -> float:
        """How many times as often the reference group buys the products. NaN if the target group bought none."""
        return float(self.products["share_a"].sum() / (self.products["share_b"].sum() or float("nan")))


@cached(persist=True)
def _get_current_values(workspace: Workspace, field: ScopeField) -> pd.DataFrame:
    """Return each `value` of `field` with an available item that sold in the last `CURRENT_RANGE_DAYS`."""
    catalog = get_catalog(workspace)
    return workspace.query(
        f"""SELECT DISTINCT {field} AS value FROM sales ANTI JOIN unavailable USING (item)
        WHERE amount > 0 AND date >= ? AND {field} IS NOT NULL""",
        [get_last_date(workspace) - timedelta(CURRENT_RANGE_DAYS - 1)],
        unavailable=catalog.loc[~catalog["available"], ["item"]].astype("string[pyarrow]"),
    )


@cached()
def find_opportunity(
    workspace: Workspace,
    reference: CustomerGroup,
    target: CustomerGroup | None,
    field: ScopeField,
    sales_filter: SalesFilter = NO_FILTER,
) -> Opportunity | None:
    """Return the current values of `field` with the largest significant lead of `reference` over `target`, if any.

    A `target` of None is every other customer with an order, which excludes anonymous visitors.
    """
    target = target or CustomerGroup("", combine_rules([parse_rule({"purchases": {}})], [], [reference.rule]))
    reference_ids, target_ids = (
        get_group_members(workspace, group, sales_filter.member_set) for group in (reference, target)
    )
    if reference_ids.empty or target_ids.empty:
        return None
    pair, buyer_ids = GroupPair(pd.Index(reference_ids), pd.Index(target_ids)), get_buyer_ids(workspace)["customer_id"]
    counts = count_buyers_by_cell(workspace, pair, field, sales_filter)
    tests = compare_shares(counts, pair.count_cells_among(buyer_ids))
    products = select_significant_rows(control_false_discoveries(tests))
    is_suggested = products["share_a"] >= MIN_OPPORTUNITY_INDEX * products["share_b"]
    current_values = pd.Index(_get_current_values(workspace, field)["value"])
    products = products[is_suggested & (current_values.get_indexer(products.index) >= 0)]
    if products.empty:
        return None
    values = (products["share_a"] - products["share_b"]).nlargest(OPPORTUNITY_VALUE_COUNTS[field]).index
    products = products.loc[values].reset_index(names="value")
    purchases = get_purchased_values(workspace, field)
    tried_ids = buyer_ids.iloc[purchases["buyer_index"][purchases["value"].isin(values)]]
    has_not_tried = parse_rule({"not": {"purchases": {"where": {field: values.tolist()}, "min": 1}}})
    return Opportunity(
        products.assign(name=get_value_names(workspace, field, products["value"])),
        target_ids[pd.Index(tried_ids.unique()).get_indexer(target_ids) < 0].to_frame().reset_index(drop=True),
        AudienceRule(type="all", children=[target.rule, has_not_tried]),
    )
