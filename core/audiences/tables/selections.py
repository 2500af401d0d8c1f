"""Conditions that select a list which another page shows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from pydantic import TypeAdapter, ValidationError

from core.audiences import conditions
from core.audiences.conditions import Condition
from core.audiences.rule_json import validate_condition
from core.audiences.tables.models import ModelRequirement
from core.clv.spec import CLV_MODEL
from core.clv.tables import get_at_risk_customers, get_win_back_list
from core.datasets.filters import SalesFilter
from core.errors import InsufficientDataError, UserError
from core.intent.spec import INTENT_MODEL
from core.intent.tables.events import get_abandoned_carts
from core.intent.tables.predictions import get_buyer_predictions
from core.journeys.spec import JOURNEYS_MODEL
from core.journeys.tables import get_cluster_members, select_cluster_members
from core.profiles.tables.persona_audiences import select_persona_members
from core.profiles.tables.personas import get_persona_members
from core.profiles.tables.scores import get_profile_basis
from core.recommendation.spec import RECOMMENDATION_MODEL, resolve_level
from core.recommendation.tables.items import get_due_refills, get_item_buyers
from core.recommendation.tables.queries import build_recommendation_query
from core.segments.tables import get_rfm_scores, get_spend_groups, get_transitions
from core.storage.audiences import read_customer_list
from core.storage.workspace import Workspace

JOURNEYS_REQUIREMENT = ModelRequirement(JOURNEYS_MODEL)


def get_sales_filter(condition: conditions.FilteredCondition) -> SalesFilter:
    """Return the filter in `condition`. Raises `UserError` if it is malformed."""
    try:
        return TypeAdapter(SalesFilter).validate_python(condition.selection)
    except ValidationError as error:
        raise UserError(f"The selection is not a valid sales filter: {error.errors()[0]['msg']}.") from error


def find_list_requirement(workspace: Workspace, condition: Condition) -> ModelRequirement | None:
    """Return the model that computes the list of `condition`, if it has one."""
    match condition:
        case conditions.ChurnRiskCondition() | conditions.WinBackCondition():
            return ModelRequirement(CLV_MODEL, condition.days)
        case conditions.IntentCondition():
            return ModelRequirement(INTENT_MODEL, condition.days)
        case conditions.ClusterCondition() | conditions.LookalikesCondition():
            return JOURNEYS_REQUIREMENT
        case conditions.ItemBuyersCondition() if condition.level not in (None, resolve_level(workspace)):
            return None
        case conditions.ItemBuyersCondition() | conditions.RefillsCondition():
            return ModelRequirement(RECOMMENDATION_MODEL, condition.days, has_baseline=True)
    return None


def select_rows(workspace: Workspace, condition: Condition) -> pd.DataFrame:
    """Return the rows that `condition` selects, each with a `customer_id`. Refills and carts also have an `item`."""
    rows = _get_list(workspace, condition)
    if not isinstance(condition, conditions.RankedCondition):
        return rows
    rows = rows.head(max(round(condition.get_top_share() * len(rows)), 1))
    if not isinstance(condition, conditions.ProbabilityCondition) or condition.min_probability is None:
        return rows
    if len(rows) and rows["probability"].isna().all():
        raise InsufficientDataError("This list has ranks but no probabilities. Use a top share instead of a chance.")
    return rows[rows["probability"] >= condition.min_probability]


def select_unfiltered_rows(workspace: Workspace, rule_type: str, parameters: Mapping[str, Any]) -> pd.DataFrame:
    """Return the whole list from which a `loyalty`, `moved`, `persona` or `cluster` condition selects one group."""
    if rule_type == "persona":
        basis = get_profile_basis(workspace, parameters.get("basis"))
        return get_persona_members(workspace, basis, parameters.get("count"))
    if rule_type == "cluster":
        return get_cluster_members(workspace, JOURNEYS_REQUIREMENT.get_model(workspace))
    list_parameters = {name: value for name, value in parameters.items() if name not in ("segment", "was", "now")}
    return _get_list(workspace, validate_condition(rule_type, list_parameters))


def _get_list(workspace: Workspace, condition: Condition) -> pd.DataFrame:
    match condition:
        case conditions.ListCondition():
            return pd.DataFrame({"customer_id": read_customer_list(workspace, condition.key)}, dtype="str")
        case conditions.SpendGroupCondition():
            groups = get_spend_groups(workspace, condition.groups, get_sales_filter(condition))
            return filter_rows(groups, group=condition.group, capacity=condition.capacity)
        case conditions.RfmCondition():
            return filter_rows(get_rfm_scores(workspace, get_sales_filter(condition)), segment=condition.segment)
        case conditions.TransitionCondition():
            sales_filter = get_sales_filter(condition)
            transitions = get_transitions(workspace, condition.days, condition.by, condition.groups, sales_filter)
            return filter_rows(transitions, was=condition.was, now=condition.now)
        case conditions.PersonaCondition():
            return select_persona_members(workspace, condition.basis, condition.count, condition.name, condition.stable)
        case conditions.ClusterCondition():
            model = JOURNEYS_REQUIREMENT.get_model(workspace)
            return select_cluster_members(workspace, model, condition.name, condition.stable)
        case conditions.ChurnRiskCondition():
            model = ModelRequirement(CLV_MODEL, condition.days).get_model(workspace)
            return get_at_risk_customers(workspace, model, condition.band)
        case conditions.WinBackCondition():
            model = ModelRequirement(CLV_MODEL, condition.days).get_model(workspace)
            return filter_rows(get_win_back_list(workspace, model), stage=condition.stage)
        case conditions.ItemBuyersCondition():
            query = build_recommendation_query(workspace, condition.days, condition.level)
            return filter_rows(get_item_buyers(workspace, query, condition.item), new=condition.new_only or None)
        case conditions.IntentCondition():
            model = ModelRequirement(INTENT_MODEL, condition.days).get_model(workspace)
            return filter_rows(get_buyer_predictions(workspace, model), first_purchase=condition.newcomers or None)
        case conditions.RefillsCondition():
            return get_due_refills(workspace, build_recommendation_query(workspace, condition.days), condition.within)
        case conditions.CartsCondition():
            return get_abandoned_carts(workspace, condition.max_age_days)
    raise TypeError(f"{type(condition).__name__} does not select a list.")


def filter_rows(table: pd.DataFrame, **column_values: object) -> pd.DataFrame:
    """Return the rows that equal each of `column_values`. None matches every row."""
    for column, value in column_values.items():
        if value is not None:
            table = table[table[column] == value]
    return table
