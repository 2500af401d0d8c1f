"""The exported comparison tables."""

from typing import Literal

import pandas as pd
from pydantic import Field

from core.audiences.tables import find_audience_rule
from core.audiences.tables.members import prepare_rule_models
from core.comparison.tables.groups import CustomerGroup, list_audience_groups, list_persona_groups
from core.comparison.tables.measures import get_order_counts
from core.comparison.tables.overlap import get_item_sets
from core.comparison.tables.traits import get_differences, precompute_traits
from core.datasets.sales import get_date_range
from core.runtime.columns import ITEM, Column
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.segments.tables import select_scope_field
from core.storage.workspace import Workspace


class ComparisonParameters(TableParameters):
    name: str = Field(description="The saved audience a.")
    against: str | None = Field(default=None, description="The saved audience b. By default, everyone else.")


class OverlapParameters(TableParameters):
    between: Literal["audiences", "personas"] = Field(default="audiences", description="The groups to compare.")
    scope: Literal["item", "category"] | None = Field(
        default=None, description="What to compare groups on. By default items, or categories if there are none."
    )


def _load_audience[P: TableParameters](request: TableRequest[P], name: str) -> CustomerGroup:
    """Return the saved audience `name`, after training any model that it needs if `request` allows that."""
    rule = find_audience_rule(request.workspace, name)
    if request.training_progress:
        prepare_rule_models(request.workspace, rule, request.training_progress, request.notify)
    return CustomerGroup(name, rule)


def _compute_comparison_table(request: TableRequest[ComparisonParameters]) -> pd.DataFrame:
    name, against = request.parameters.name, request.parameters.against
    group_a, group_b = _load_audience(request, name), None if against is None else _load_audience(request, against)
    return get_differences(request.workspace, group_a, group_b)[list(COMPARISON_TABLE.columns)]


def _compute_overlap_table(request: TableRequest[OverlapParameters]) -> pd.DataFrame:
    workspace = request.workspace
    if request.parameters.between == "personas":
        groups = list_persona_groups(workspace)
    else:
        groups = [_load_audience(request, str(group.name)) for group in list_audience_groups(workspace)]
    item_sets = get_item_sets(workspace, groups, select_scope_field(workspace, request.parameters.scope))
    return item_sets.compute_overlap().merge(item_sets.compute_impact())


def _precompute_comparison(workspace: Workspace) -> None:
    get_date_range(workspace)  # Raises if no sale has a customer.
    get_order_counts(workspace)
    precompute_traits(workspace)


COMPARISON_TABLE = TableSpec(
    name="audience-comparison",
    description="The traits and products that set an audience apart from another, the strongest differences first.",
    parameters=ComparisonParameters,
    compute=_compute_comparison_table,
    columns={
        "trait": Column("Trait"),
        "value": Column("Value"),
        "share_a": Column("Share of a", "share"),
        "share_b": Column("Share of b", "share"),
        "index": Column("Index", "multiple", description="The first share divided by the second."),
        "q_value": Column("q-value", "score", description="At 0.05 or less, chance is an unlikely explanation."),
        "customers_a": Column("Customers in a", "integer"),
        "customers_b": Column("Customers in b", "integer"),
        "item": ITEM,
    },
    precompute=_precompute_comparison,
)
AUDIENCE_OVERLAP_TABLE = TableSpec(
    name="audience-overlap",
    description="The overlap, and the impact of group b given group a, for each pair of saved audiences or personas.",
    parameters=OverlapParameters,
    compute=_compute_overlap_table,
    columns={
        "group_a": Column("Group a"),
        "group_b": Column("Group b"),
        "overlap": Column("Overlap", "share"),
        "impact": Column("Impact", "number"),
    },
)
TABLES = (COMPARISON_TABLE, AUDIENCE_OVERLAP_TABLE)
