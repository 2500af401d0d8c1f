"""Sentences about spend groups and RFM segments, and their sections of the report."""

from collections.abc import Iterator

import pandas as pd

from core.defaults import SPEND_GROUP_COUNT
from core.formatting import format_count, format_money, format_percent
from core.plotting.charts import plot_bars
from core.runtime.amounts import has_amounts
from core.runtime.report_section import Chart, ReportContext, ReportSection
from core.segments.charts import plot_segment_shares
from core.segments.item_sets import GroupName, format_group_name
from core.segments.tables import (
    create_member_filter,
    describe_guest_exclusion,
    get_rfm_summary,
    get_spend_group_summary,
    select_group_changes,
)
from core.segments.transitions import NEW_CUSTOMER_GROUP


def build_segment_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the RFM section for the workspace of `context`, after the spend groups if its sales have amounts."""
    workspace, sales_filter = context.workspace, create_member_filter(context.member_set)
    if has_amounts(workspace):
        group_summary = get_spend_group_summary(workspace, SPEND_GROUP_COUNT, sales_filter)
        yield ReportSection(
            "Spend groups",
            describe_audience_spend_groups(group_summary, SPEND_GROUP_COUNT)
            if context.member_set
            else describe_top_spend_group(group_summary, workspace.currency),
            "All customers are ranked by spend, and split into groups of equal size. "
            + describe_guest_exclusion(workspace),
            _plot_group_revenue(group_summary, workspace.currency),
        )
    rfm_summary = get_rfm_summary(workspace, sales_filter)
    yield ReportSection(
        "Loyalty",
        describe_rfm_segments(rfm_summary),
        "Segments reflect how recently, how often and how much each customer bought (RFM).",
        plot_segment_shares(rfm_summary),
    )


def _plot_group_revenue(group_summary: pd.DataFrame, currency: str | None) -> Chart:
    """Return bars of the revenue share of each group in `group_summary`, the highest group first."""
    labels = [
        f"{format_group_name(group)}: {format_money(mean_spend, currency)} each"
        for group, mean_spend in zip(group_summary["group"], group_summary["mean_spend"], strict=True)
    ]
    table = group_summary[["revenue_share"]].assign(label=labels).iloc[::-1]
    return plot_bars(table, "label", "revenue_share", "Share of revenue", ".0%")


def describe_top_spend_group(group_summary: pd.DataFrame, currency: str | None) -> str:
    """Return a headline with the revenue share of the top group in `group_summary`, or its revenue if it has none."""
    top_group = group_summary.iloc[-1]
    revenue_text = (
        f"{format_percent(top_group['revenue_share'])} of revenue"
        if top_group["revenue_share"] > 0
        else format_money(top_group["revenue"], currency)
    )
    customer_share = top_group["customers"] / group_summary["customers"].sum()
    return f"Your top {format_percent(customer_share)} of customers bring {revenue_text}"


def describe_audience_spend_groups(group_summary: pd.DataFrame, group_count: int) -> str:
    """Return a headline with the share of an audience's `group_summary` in the highest of `group_count` groups."""
    top_count = group_summary.loc[group_summary["group"] == group_count, "customers"].sum()
    top_share = format_percent(top_count / group_summary["customers"].sum())
    return f"{top_share} of this audience's buyers are in your top {format_percent(1 / group_count)} by spend"


def describe_top_group_size(group_summary: pd.DataFrame, currency: str | None) -> str:
    """Return a sentence with the size and minimum spend of the top group in `group_summary`."""
    top_group = group_summary.iloc[-1]
    min_spend = format_money(top_group["lowest"], currency)
    return f"That is {format_count(top_group['customers'], 'customer')}, each with a spend of at least {min_spend}."


def describe_capacity_tier(tier: pd.Series, currency: str | None) -> str:
    """Return the size and spend range of `tier`, a row of `get_capacity_summary`."""
    spend_range = f"{format_money(tier['lowest'], currency)} to {format_money(tier['highest'], currency)}"
    return f"{format_count(tier['customers'], 'customer')}, spending {spend_range}"


def describe_group_overlap(overlap: pd.DataFrame, group_a: GroupName, group_b: GroupName, item_label: str) -> str:
    """Return a headline with the value of one pair in the `overlap` table. `item_label` is a plural noun."""
    share = overlap.loc[(overlap["group_a"] == group_a) & (overlap["group_b"] == group_b), "overlap"].item()
    subject = f"“{group_a}” and “{group_b}”" if isinstance(group_a, str) else f"Groups {group_a} and {group_b}"
    return f"{subject} share {format_percent(share)} of the {item_label} that they buy"


def describe_impact(covering_group: GroupName) -> str:
    """Return a headline that names `covering_group`, the group with the lowest mean impact."""
    subject = f"“{covering_group}”" if isinstance(covering_group, str) else format_group_name(covering_group)
    return f"{subject} best covers what the others have in common"


def describe_rfm_segments(rfm_summary: pd.DataFrame) -> str:
    """Return a headline that names the segment with the highest revenue in `rfm_summary`, or else the largest."""
    has_revenue = "revenue" in rfm_summary
    top_segment = rfm_summary.loc[rfm_summary["revenue" if has_revenue else "customers"].idxmax()]
    subject = "biggest source of revenue" if has_revenue else "largest segment"
    size_text = format_count(top_segment["customers"], "customer")
    return f"Your {subject} is “{top_segment['segment']}”, with {size_text}"


def describe_repeat_buyers(rfm_scores: pd.DataFrame) -> str:
    """Return a headline with the number of customers in `rfm_scores` who bought on more than one day."""
    repeat_count = (rfm_scores["visits"] > 1).sum()
    return f"{repeat_count:,} of your {format_count(len(rfm_scores), 'customer')} bought more than once"


def describe_transitions(transition_counts: pd.DataFrame, lookback_days: int) -> str:
    """Return a headline with the numbers of customers in `transition_counts` who changed group or are new."""
    changes = select_group_changes(transition_counts)
    new_count = changes.loc[changes["was"] == NEW_CUSTOMER_GROUP, "customers"].sum()
    moved_count = changes["customers"].sum() - new_count
    return (
        f"In {lookback_days} days, {format_count(moved_count, 'customer')} changed group"
        f" and you gained {format_count(new_count, 'new customer')}"
    )
