"""Evaluating rules. Each condition is cached as a mask over all people, and groups combine the masks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.audiences import conditions
from core.audiences.conditions import get_condition
from core.audiences.rules import AudienceRule, iterate_nodes
from core.audiences.tables.activity import RowFilter, get_purchase_totals, match_activity
from core.audiences.tables.models import ModelRequirement
from core.audiences.tables.population import Mask, build_mask, get_contact_statuses, get_person_ids, is_consent_known
from core.audiences.tables.properties import find_attribute, match_attribute
from core.audiences.tables.saved import collect_dependencies, find_audience_rule, get_saved_rules
from core.audiences.tables.selections import JOURNEYS_REQUIREMENT, find_list_requirement, select_rows
from core.formatting import format_people
from core.journeys.tables import get_lookalikes
from core.ml.training import ProgressCallback
from core.profiles.tables.labels import get_sensitive_items
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.storage.workspace import Workspace

ITEM_RULE_TYPES = ("refills", "carts")
"""Rule types that select one row for each customer and `item`, across all categories."""


@dataclass(frozen=True)
class AudienceSummary:
    member_count: int
    contactable_count: int
    is_consent_known: bool
    """False if nobody is contactable only because there is no consent column and no confirmation."""
    person_count: int
    """The number of people in the workspace."""
    revenue: float | None
    """The members' all-time net spend, or None if the workspace has no amounts."""
    total_revenue: float
    """The same for all customers."""

    def describe_size(self) -> str:
        """Return the number of members, with how many may be contacted if that is known."""
        text = format_people(self.member_count)
        return f"{text}, of whom {self.contactable_count:,} may be contacted" if self.is_consent_known else text


def get_audience_members(workspace: Workspace, rule: AudienceRule) -> pd.Series:
    """Return the sorted ids of the customers that `rule` selects. Trains nothing."""
    return get_person_ids(workspace)[evaluate_rule(workspace, rule)].reset_index(drop=True)


def get_targetable_members(workspace: Workspace, rule: AudienceRule) -> pd.Index:
    """Return the members of `rule`, except those selected only by a refill or cart item in a sensitive category."""
    return pd.Index(get_person_ids(workspace)[evaluate_rule(workspace, rule, skip_sensitive_items=True)])


def resolve_audience(
    workspace: Workspace,
    name: str,
    progress: ProgressCallback | None = None,
    notify: Callable[[str], None] = lambda message: None,
) -> pd.Series:
    """Return the sorted ids of the members of the audience `name`. With `progress`, its models are trained first."""
    rule = find_audience_rule(workspace, name)
    if progress:
        prepare_rule_models(workspace, rule, progress, notify)
    return get_audience_members(workspace, rule)


def prepare_rule_models(
    workspace: Workspace, rule: AudienceRule, progress: ProgressCallback, notify: Callable[[str], None]
) -> None:
    """Train each missing or stale model that `rule` uses, and send the models' grades to `notify`."""
    requirements = {
        requirement.spec.get_config_key(requirement.config): requirement
        for requirement in _iterate_requirements(workspace, rule)
    }
    for requirement in requirements.values():
        requirement.prepare_model(workspace, progress, notify)


def iterate_expanded_nodes(workspace: Workspace, rule: AudienceRule) -> Iterator[AudienceRule]:
    """Yield the nodes of `rule` and of each audience that it references."""
    for root in (rule, *collect_dependencies(get_saved_rules(workspace), rule).values()):
        yield from iterate_nodes(root)


def _iterate_requirements(workspace: Workspace, rule: AudienceRule) -> Iterator[ModelRequirement]:
    for condition in filter(None, map(get_condition, iterate_expanded_nodes(workspace, rule))):
        if isinstance(condition, conditions.AttributeCondition):
            source = find_attribute(workspace, condition.name).source
            requirement = source.requirement if source else None
        else:
            requirement = find_list_requirement(workspace, condition)
        if requirement:
            yield requirement


def is_fixed_list(workspace: Workspace, rule: AudienceRule) -> bool:
    """Return whether every condition of `rule` is a stored list of customer ids."""
    return all(
        node.type in ("all", "any", "not", "audience", "list") for node in iterate_expanded_nodes(workspace, rule)
    )


def summarize_audience(workspace: Workspace, rule: AudienceRule) -> AudienceSummary:
    """Return the size, revenue and contactable size of `rule`."""
    mask = evaluate_rule(workspace, rule)
    has_revenue = workspace.has_table("transactions") and has_amounts(workspace)
    spend = get_purchase_totals(workspace, RowFilter({}), "spend") if has_revenue else np.zeros(len(mask))
    return AudienceSummary(
        member_count=int(mask.sum()),
        contactable_count=int(get_contact_statuses(workspace)["may_contact"].to_numpy()[mask].sum()),
        is_consent_known=is_consent_known(workspace),
        person_count=len(mask),
        revenue=float(spend[mask].sum()) if has_revenue else None,
        total_revenue=float(spend.sum()),
    )


def evaluate_rule(workspace: Workspace, rule: AudienceRule, *, skip_sensitive_items: bool = False) -> Mask:
    """Return whether each person matches `rule`. Callers must not mutate the result."""
    referenced_masks: dict[tuple[str, bool], Mask] = {}

    def evaluate_node(node: AudienceRule, is_negated: bool) -> Mask:
        masks = [evaluate_node(child, is_negated != (node.type == "not")) for child in node.children]
        match get_condition(node):
            case None if not masks:
                return np.full(len(get_person_ids(workspace)), node.type != "any")
            case None if node.type == "all":
                return np.logical_and.reduce(masks)
            case None:
                return np.logical_or.reduce(masks) != (node.type == "not")
            case conditions.ReferenceCondition(name=name):
                if (name, is_negated) not in referenced_masks:
                    referenced_masks[name, is_negated] = evaluate_node(find_audience_rule(workspace, name), is_negated)
                return referenced_masks[name, is_negated]
            case conditions.LookalikesCondition(count=count):
                seed_ids = get_person_ids(workspace)[masks[0]]
                lookalikes = get_lookalikes(workspace, JOURNEYS_REQUIREMENT.get_model(workspace), seed_ids)
                return build_mask(workspace, lookalikes["customer_id"].head(count))
            case conditions.ActivityCondition() as condition:
                return match_activity(workspace, condition)
            case conditions.AttributeCondition() as condition:
                return match_attribute(workspace, condition)
        return _match_list(workspace, node, skip_sensitive_items and not is_negated and node.type in ITEM_RULE_TYPES)

    return evaluate_node(rule, is_negated=False)


@cached()
def _match_list(workspace: Workspace, rule: AudienceRule, skip_sensitive_items: bool) -> Mask:
    rows = select_rows(workspace, conditions.CONDITION_CLASSES[rule.type].model_validate(rule.parameters))
    if skip_sensitive_items:
        rows = rows[~rows["item"].isin(get_sensitive_items(workspace, rows["item"].dropna().unique()))]
    return build_mask(workspace, rows["customer_id"])
