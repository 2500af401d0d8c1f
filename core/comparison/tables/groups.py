"""The groups of customers that can be compared, each defined by an audience rule."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from core.audiences.rule_json import parse_rule
from core.audiences.rules import AudienceRule
from core.audiences.tables import get_audience_members, list_audiences
from core.comparison.statistics import GroupPair
from core.datasets.eligibility import get_people
from core.datasets.filters import NO_FILTER, SalesFilter
from core.datasets.member_sets import select_member_rows
from core.defaults import SPEND_GROUP_COUNT
from core.errors import InsufficientDataError
from core.profiles.tables.personas import get_persona_summary
from core.profiles.tables.scores import get_profile_basis
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.segments.item_sets import GroupName
from core.segments.lifecycle import LIFECYCLE_STAGES
from core.segments.lifecycle_tables import get_lifecycle_stages
from core.segments.tables import get_rfm_summary, get_spend_groups
from core.storage.workspace import Workspace

type GroupKind = Literal["spend", "personas", "audiences"]

EVERYONE_ELSE = "Everyone else"


@dataclass(frozen=True)
class CustomerGroup:
    """A saved audience, or a group that needs no saving, such as a persona."""

    name: GroupName
    rule: AudienceRule


def list_spend_groups(
    workspace: Workspace, group_count: int = SPEND_GROUP_COUNT, sales_filter: SalesFilter = NO_FILTER
) -> list[CustomerGroup]:
    """Return the spend groups that have a customer in `sales_filter`, in ascending order."""
    parameters = {"selection": sales_filter.drop_member_set(), "groups": group_count}
    return [
        CustomerGroup(group, AudienceRule(type="spend", parameters=parameters | {"group": group}))
        for group in get_spend_groups(workspace, group_count, sales_filter)["group"].unique().tolist()
    ]


def list_persona_groups(workspace: Workspace) -> list[CustomerGroup]:
    """Return the default personas by descending size, or none if the sales do not support personas."""
    try:
        basis = get_profile_basis(workspace)
        names = get_persona_summary(workspace, basis)["persona"].tolist()
    except InsufficientDataError:
        return []
    parameters = {"basis": basis.field, "count": None, "stable": True}
    return [CustomerGroup(name, AudienceRule(type="persona", parameters=parameters | {"name": name})) for name in names]


def list_audience_groups(workspace: Workspace) -> list[CustomerGroup]:
    """Return the saved audiences, oldest first."""
    return [CustomerGroup(audience.name, audience.rule) for audience in list_audiences(workspace)]


def list_comparable_groups(workspace: Workspace) -> dict[str, CustomerGroup]:
    """Return the saved audiences, then spend tiers, lifecycle stages, RFM segments and personas, by unique label."""
    tiers = {"Top 10%": (10, 10), "Top 20%": (5, 5), "Middle 20%": (5, 3), "Lowest 20%": (5, 1)}
    measure = "spend" if has_amounts(workspace) else "purchases"
    rules = {
        f"{tier} by {measure}": AudienceRule(
            type="spend", parameters={"selection": NO_FILTER, "groups": group_count, "group": group}
        )
        for tier, (group_count, group) in tiers.items()
    }
    present_stages = set(get_lifecycle_stages(workspace)["stage"].unique())
    for stage in filter(present_stages.__contains__, LIFECYCLE_STAGES):
        rules[f"{stage} customers"] = parse_rule({"attribute": {"name": "lifecycle_stage", "in": [stage]}})
    for segment in get_rfm_summary(workspace)["segment"]:
        rules[f"RFM: {segment}"] = AudienceRule(type="loyalty", parameters={"selection": NO_FILTER, "segment": segment})
    rules |= {f"Persona: {group.name}": group.rule for group in list_persona_groups(workspace)}
    audiences = {str(group.name): group for group in list_audience_groups(workspace)}
    return audiences | {label: CustomerGroup(label, rule) for label, rule in rules.items() if label not in audiences}


@cached()
def get_group_members(workspace: Workspace, group: CustomerGroup, member_set: str | None = None) -> pd.Series:
    """Return the ids of the members of `group` who are in `member_set`."""
    return select_member_rows(get_audience_members(workspace, group.rule).to_frame(), member_set)["customer_id"]


@cached()
def get_group_pair(workspace: Workspace, group_a: CustomerGroup, group_b: CustomerGroup | None) -> GroupPair:
    """Return the members of both groups. A `group_b` of None is every known person who is not in `group_a`.

    Raises `InsufficientDataError` if either group is empty.
    """
    ids_a = pd.Index(get_group_members(workspace, group_a))
    if group_b is None:
        people = get_people(workspace)["customer_id"]
        ids_b = pd.Index(people[ids_a.get_indexer(people) < 0])
    else:
        ids_b = pd.Index(get_group_members(workspace, group_b))
    for group, ids in ((group_a, ids_a), (group_b, ids_b)):
        if ids.empty:
            reason = f"{group.name} has no members now" if group else f"{group_a.name} includes everyone"
            raise InsufficientDataError(f"{reason}, so there is nothing to compare. Choose another audience.")
    return GroupPair(ids_a, ids_b)
