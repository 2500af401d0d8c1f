"""The size of an audience on past dates."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from core.audiences import conditions
from core.audiences.conditions import AttributeCondition, get_condition
from core.audiences.rules import AudienceRule
from core.audiences.tables.activity import RowFilter, get_purchase_totals, get_window_end, match_activity
from core.audiences.tables.members import evaluate_rule, iterate_expanded_nodes
from core.audiences.tables.population import Mask, align_rows, build_mask, get_person_ids
from core.audiences.tables.properties import find_attribute
from core.audiences.tables.saved import find_audience_rule
from core.audiences.tables.selections import filter_rows, get_sales_filter
from core.comparison.tables.groups import CustomerGroup
from core.comparison.tables.past_totals import compute_past_totals
from core.datasets.events import get_visitors
from core.datasets.filters import NO_FILTER, SalesFilter
from core.datasets.sales import get_first_date, get_last_date
from core.errors import InsufficientDataError
from core.runtime.cache import cached
from core.segments.lifecycle import assign_stages
from core.segments.rfm import score_rfm
from core.segments.spend import assign_spend_groups
from core.storage.workspace import Workspace

STEP_COUNT, MAX_STEP_DAYS = 13, 28
"""With a year of data, the first point is 364 days before the last."""
LABEL_PROPERTIES = ("lifecycle_stage", "rfm_segment")
BOUNDED_PROPERTIES = ("total_spend", "order_count", "days_since_last_order", "first_order_date", "last_order_date")


@dataclass(frozen=True)
class SizeHistory:
    sizes: pd.DataFrame
    """The number of `customers` on each `date`, in ascending order."""
    is_replayed: bool
    """Whether the rule was applied to the data up to each date. Otherwise today's members count from their arrival."""


@cached()
def get_size_history(workspace: Workspace, group: CustomerGroup) -> SizeHistory:
    """Return the size of `group` at equal steps up to the last date. People count from when they first appear."""
    last_date = get_window_end(workspace, "purchases")
    is_replayed = all(_can_replay(workspace, node) for node in iterate_expanded_nodes(workspace, group.rule))
    current_mask, arrival_dates = evaluate_rule(workspace, group.rule), _get_arrival_dates(workspace)["arrival"]
    rows = []
    for offset_days in _list_offsets(workspace):
        cutoff = pd.Timestamp(last_date - timedelta(offset_days))
        mask = _replay_rule(workspace, group.rule, offset_days) if is_replayed and offset_days else current_mask
        has_arrived = ~(arrival_dates > cutoff).to_numpy() if offset_days else True
        rows.append((cutoff, int((mask & has_arrived).sum())))
    return SizeHistory(pd.DataFrame(rows, columns=["date", "customers"]), is_replayed)


@cached()
def _list_offsets(workspace: Workspace) -> list[int]:
    """Return the number of days from each point of a history to the last date, in descending order."""
    span_days = (get_last_date(workspace) - get_first_date(workspace)).days
    step_days = max(min(span_days // STEP_COUNT, MAX_STEP_DAYS), 1)
    return list(range(min(step_days * STEP_COUNT, span_days), -1, -step_days))


@cached()
def _get_past_totals(workspace: Workspace, cutoff: date) -> pd.DataFrame:
    """Return each customer's totals up to `cutoff`, which is a point of a history."""
    last_date = get_window_end(workspace, "purchases")
    cutoffs = tuple(last_date - timedelta(offset_days) for offset_days in _list_offsets(workspace))
    return compute_past_totals(workspace, cutoffs, cutoff)


@cached(persist=True)
def _get_arrival_dates(workspace: Workspace) -> pd.DataFrame:
    """Return each person's `arrival`: the date of their first sale, event or joining, or NaT if there is none."""
    rows_sql = "SELECT customer_id, date FROM transactions UNION ALL SELECT customer_id, joined FROM customers"
    frames = {}
    if workspace.has_table("events"):
        frames = {"visitors": get_visitors(workspace)}
        rows_sql += " UNION ALL SELECT v.customer_id, date FROM events e JOIN visitors v ON e.customer_id = v.visitor"
    dates_sql = f"SELECT customer_id, min(date)::DATE AS arrival FROM ({rows_sql}) GROUP BY ALL"
    return align_rows(workspace, workspace.query(dates_sql, **frames))


def _can_replay(workspace: Workspace, node: AudienceRule) -> bool:
    """Return whether `node` can be evaluated on earlier data. Predictions, personas and fixed lists cannot."""
    match get_condition(node):
        case conditions.PurchasesCondition(order="last"):
            return False
        case None | conditions.ReferenceCondition() | conditions.ActivityCondition() | conditions.FilteredCondition():
            return True
        case AttributeCondition() as condition:
            attribute = find_attribute(workspace, condition.name)
            if attribute.source is None:
                return True
            if attribute.name in LABEL_PROPERTIES:
                return condition.values is not None
            return attribute.name in BOUNDED_PROPERTIES and condition.values is None and condition.top_share is None
    return False


def _replay_rule(workspace: Workspace, rule: AudienceRule, offset_days: int) -> Mask:
    """Return `evaluate_rule` without the last `offset_days` days of the data. Imported attributes are today's."""
    masks = [_replay_rule(workspace, child, offset_days) for child in rule.children]
    cutoff = get_window_end(workspace, "purchases") - timedelta(offset_days)
    try:
        match get_condition(rule):
            case None if masks and rule.type == "all":
                return np.logical_and.reduce(masks)
            case None if masks:
                return np.logical_or.reduce(masks) != (rule.type == "not")
            case conditions.ReferenceCondition(name=name):
                return _replay_rule(workspace, find_audience_rule(workspace, name), offset_days)
            case conditions.ActivityCondition() as condition:
                window = {
                    "within_days": condition.within_days and condition.within_days + offset_days,
                    "before_days": (condition.before_days or 0) + offset_days,
                }
                return match_activity(workspace, condition.model_copy(update=window))
            case conditions.SpendGroupCondition() as condition if get_sales_filter(condition) == NO_FILTER:
                groups = assign_spend_groups(_get_past_totals(workspace, cutoff), condition.groups)
                members = filter_rows(groups, group=condition.group, capacity=condition.capacity)
                return build_mask(workspace, members["customer_id"])
            case conditions.RfmCondition() as condition if get_sales_filter(condition) == NO_FILTER:
                members = filter_rows(_compute_past_rfm_scores(workspace, cutoff), segment=condition.segment)
                return build_mask(workspace, members["customer_id"])
            case conditions.FilteredCondition() as condition:
                sales_filter = get_sales_filter(condition)
                selection = replace(sales_filter, last_date=min(cutoff, sales_filter.last_date or cutoff))
                rule = rule.model_copy(update={"parameters": rule.parameters | {"selection": selection}})
            case AttributeCondition() as condition if find_attribute(workspace, condition.name).source:
                return _match_past_property(workspace, condition, cutoff)
        return evaluate_rule(workspace, rule)
    except InsufficientDataError:  # No sale precedes the cutoff.
        return np.zeros(len(get_person_ids(workspace)), bool)


def _match_past_property(workspace: Workspace, condition: AttributeCondition, cutoff: date) -> Mask:
    values = _get_past_property(workspace, condition.name.casefold(), cutoff)
    if condition.values is not None:
        return values.astype("str").str.casefold().isin([value.casefold() for value in condition.values]).to_numpy()
    is_match = values.notna()
    for bound, compare in ((condition.min, values.ge), (condition.max, values.le)):
        if bound is not None:
            is_match &= compare(pd.Timestamp(bound) if isinstance(bound, date) else bound)
    return is_match.to_numpy()


def _compute_past_rfm_scores(workspace: Workspace, cutoff: date) -> pd.DataFrame:
    return score_rfm(_get_past_totals(workspace, cutoff), SalesFilter(last_date=cutoff).get_end_date(workspace))


def _get_past_property(workspace: Workspace, name: str, cutoff: date) -> pd.Series:
    """Return each person's property `name` from the sales up to `cutoff`."""
    if name == "order_count":
        return pd.Series(get_purchase_totals(workspace, RowFilter({}, end=cutoff), "orders"))
    if name == "rfm_segment":
        return align_rows(workspace, _compute_past_rfm_scores(workspace, cutoff))["segment"]
    totals = _get_past_totals(workspace, cutoff)
    if name == "lifecycle_stage":
        stages = assign_stages(totals, SalesFilter(last_date=cutoff).get_end_date(workspace))
        return align_rows(workspace, stages[["customer_id", "stage"]])["stage"]
    totals = align_rows(workspace, totals)
    if name == "days_since_last_order":
        return (pd.Timestamp(cutoff) - totals["last_visit"]).dt.days
    return totals[{"total_spend": "spend", "first_order_date": "first_visit", "last_order_date": "last_visit"}[name]]
