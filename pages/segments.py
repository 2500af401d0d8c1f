"""The Segments page: spend groups, their overlap and impact, RFM segments, and transitions."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from core.audiences.rules import AudienceRule
from core.datasets.filters import SalesFilter
from core.datasets.sales import get_date_range
from core.defaults import SPEND_GROUP_COUNT
from core.formatting import format_money
from core.runtime.amounts import NO_AMOUNTS_MESSAGE, has_amounts
from core.runtime.columns import Columns
from core.segments.charts import plot_segment_shares, plot_spend_by_group, plot_spend_increase, plot_transitions
from core.segments.report import (
    describe_audience_spend_groups,
    describe_capacity_tier,
    describe_repeat_buyers,
    describe_rfm_segments,
    describe_top_group_size,
    describe_top_spend_group,
    describe_transitions,
)
from core.segments.rfm import AT_RISK
from core.segments.spend import CAPACITIES
from core.segments.tables import (
    RFM_ADVICE_COLUMNS,
    RFM_TABLE,
    SPEND_GROUP_SUMMARY_COLUMNS,
    SPEND_GROUPS_TABLE,
    TRANSITION_COLUMNS,
    Grouping,
    describe_guest_exclusion,
    get_capacity_summary,
    get_rfm_scores,
    get_rfm_summary,
    get_spend_group_summary,
    get_spend_groups,
    get_transition_counts,
    get_transitions,
    select_group_changes,
)
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.filters import describe_sales_filter, render_sales_filter
from pages.components.scope import get_member_set
from pages.components.tables import render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.url_state import bind_to_url
from pages.tabs.lifecycle import render_lifecycle
from pages.tabs.overlap import render_impact, render_overlap

GROUP_COUNT_OPTIONS = (3, 4, 5, SPEND_GROUP_COUNT, 20)
LOOKBACK_DAY_OPTIONS = (7, 30, 90, 365)
DEFAULT_LOOKBACK_DAYS = 30
GROUPING_LABELS: dict[Grouping, str] = {"segment": "Loyalty segments", "group": "Spend groups"}
METHOD_MARKDOWN = """
**Spend groups** are equal in size. Customers are ranked by what they spent after refunds, and group 1 spent
least. The lowest fifth have *weak* capacity, the top three tenths *strong*, and the rest *ordinary*.

**Scope** is everything that a spend group, persona or audience bought. The **overlap** of two groups is the share of
their combined scope that both bought. The **impact** of group b given group a adds up how much of what b shares
with each other group is missing from a. The lower it is, the better a's range covers b's common choices.

**Lifecycle stages** compare the days since a customer's last order with their usual gap between orders. They are
overdue after about two gaps and lapsed after about four. Loyalty segments follow these stages.

**Loyalty segments** score each customer from 1 to 5 on how recently, how often and how much they bought (RFM),
against your other customers. Equal customers get equal scores.

**Moves** compare today's groups with those that the same rules gave at the earlier date.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Segments page for `workspace`."""
    require_tables(workspace, "transactions")
    get_date_range(workspace)  # Raises if no sale has a customer.
    if not has_amounts(workspace):
        _render_page_without_amounts(workspace)
        return
    header_container = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        default_index = GROUP_COUNT_OPTIONS.index(SPEND_GROUP_COUNT)
        group_count = st.selectbox(
            "Spend groups", GROUP_COUNT_OPTIONS, default_index, width=130, **bind_to_url("segments groups")
        )
        sales_filter = _render_filter(workspace)
    group_summary = get_spend_group_summary(workspace, group_count, sales_filter)
    if sales_filter.member_set:
        headline = describe_audience_spend_groups(group_summary, group_count)
        detail = "Groups and segments are assigned among all your customers."
    else:
        headline = describe_top_spend_group(group_summary, workspace.currency)
        detail = describe_top_group_size(group_summary, workspace.currency)
    detail = f"{detail} {describe_guest_exclusion(workspace)}"
    render_tabs(
        "segments",
        {
            "Spend groups": lambda: _render_spend_groups(workspace, group_count, sales_filter),
            "Overlap": lambda: render_overlap(workspace, group_count, sales_filter),
            "Impact": lambda: render_impact(workspace, group_count, sales_filter),
            "Lifecycle": lambda: render_lifecycle(workspace),
            "Loyalty (RFM)": lambda: _render_rfm_segments(workspace, sales_filter),
            "Moves": lambda: _render_transitions(workspace, group_count, sales_filter),
            "Method": lambda: st.markdown(METHOD_MARKDOWN),
        },
        TabHeader(header_container, lambda: render_page_header("Segments", headline, detail)),
    )


def _render_filter(workspace: Workspace) -> SalesFilter:
    """Render the filter with a description of its conditions, and return it narrowed to the sidebar's audience."""
    sales_filter = render_sales_filter(workspace)
    if description := describe_sales_filter(sales_filter):
        st.caption(escape_markdown(description))
    return replace(sales_filter, member_set=get_member_set(workspace))


def _render_page_without_amounts(workspace: Workspace) -> None:
    """Render only the tabs that do not use spend groups."""
    header_container = st.container()
    sales_filter = _render_filter(workspace)
    headline = describe_repeat_buyers(get_rfm_scores(workspace, sales_filter))
    render_tabs(
        "segments",
        {
            "Loyalty (RFM)": lambda: _render_rfm_segments(workspace, sales_filter),
            "Lifecycle": lambda: render_lifecycle(workspace),
            "Moves": lambda: _render_transitions(workspace, SPEND_GROUP_COUNT, sales_filter),
            "Method": lambda: st.markdown(METHOD_MARKDOWN),
        },
        TabHeader(header_container, lambda: render_page_header("Segments", headline, NO_AMOUNTS_MESSAGE)),
    )


def _render_spend_groups(workspace: Workspace, group_count: int, sales_filter: SalesFilter) -> None:
    group_summary, currency = get_spend_group_summary(workspace, group_count, sales_filter), workspace.currency
    spend_column, increase_column = st.columns([3, 2], gap="large")
    with spend_column:
        render_section_header("What each group spends", "The figure on each bar is the group's share of revenue.")
        st.altair_chart(plot_spend_by_group(group_summary, currency))
    with increase_column:
        render_section_header("Where spending jumps", "Each group's average, against the group below it.")
        st.altair_chart(plot_spend_increase(group_summary))
    tiers = get_capacity_summary(workspace, group_count, sales_filter)
    for column, (_, tier) in zip(st.columns(len(CAPACITIES)), tiers.iterrows(), strict=False):
        with column.container(border=True):
            revenue_text = escape_markdown(format_money(tier["revenue"], currency))
            st.metric(f"Revenue from {tier['capacity']} capacity", revenue_text)
            st.caption(escape_markdown(describe_capacity_tier(tier, currency)))
    render_table(group_summary, SPEND_GROUP_SUMMARY_COLUMNS)

    conditions = {f"Group {group}": ("group", group) for group in group_summary["group"][::-1]}
    conditions |= {f"{capacity.capitalize()} capacity": ("capacity", capacity) for capacity in tiers["capacity"][::-1]}
    list_name = st.selectbox("Customers in", [*conditions, "All groups"], width=260)
    field, value = conditions.get(list_name, ("group", None))
    members = get_spend_groups(workspace, group_count, sales_filter)[::-1]
    if value:
        members = members[members[field] == value]
    rule = AudienceRule(
        type="spend", parameters={"selection": sales_filter.drop_member_set(), "groups": group_count, field: value}
    )
    _render_customer_list(workspace, members, SPEND_GROUPS_TABLE.columns, list_name, rule)


def _render_rfm_segments(workspace: Workspace, sales_filter: SalesFilter) -> None:
    rfm_summary = get_rfm_summary(workspace, sales_filter)
    render_section_header(describe_rfm_segments(rfm_summary))
    st.altair_chart(plot_segment_shares(rfm_summary))
    render_table(rfm_summary[list(RFM_ADVICE_COLUMNS)], RFM_ADVICE_COLUMNS)

    segments = list(rfm_summary["segment"])
    default_index = segments.index(AT_RISK) if AT_RISK in segments else 0
    list_name = st.selectbox("Customers in", [*segments, "All segments"], default_index, width=260)
    segment = list_name if list_name in segments else None
    members = get_rfm_scores(workspace, sales_filter)
    if segment:
        members = members[members["segment"] == segment]
    rule = AudienceRule(type="loyalty", parameters={"selection": sales_filter.drop_member_set(), "segment": segment})
    _render_customer_list(workspace, members, RFM_TABLE.columns, list_name, rule)


def _render_transitions(workspace: Workspace, group_count: int, sales_filter: SalesFilter) -> None:
    with st.container(horizontal=True):
        lookback_days = st.segmented_control(
            "Over the last",
            LOOKBACK_DAY_OPTIONS,
            default=DEFAULT_LOOKBACK_DAYS,
            required=True,
            format_func="{} days".format,
            **bind_to_url("moves days"),
        )
        groupings: list[Grouping] = list(GROUPING_LABELS) if has_amounts(workspace) else ["segment"]
        grouping = st.segmented_control(
            "Between",
            groupings,
            default="segment",
            required=True,
            format_func=GROUPING_LABELS.__getitem__,
            **bind_to_url("moves between"),
        )
    transition_counts = get_transition_counts(workspace, lookback_days, grouping, group_count, sales_filter)
    render_section_header(
        describe_transitions(transition_counts, lookback_days),
        "Their earlier group is on the left, and their current group on the right.",
    )
    st.plotly_chart(plot_transitions(transition_counts), config={"displayModeBar": False})

    changes = select_group_changes(transition_counts)
    if changes.empty:
        return
    previous_group, current_group, _ = st.selectbox(
        "Customers who moved",
        changes.to_numpy().tolist(),
        format_func=lambda change: "{} → {} ({:,})".format(*change),
        width=460,
    )
    transitions = get_transitions(workspace, lookback_days, grouping, group_count, sales_filter)
    members = transitions[(transitions["was"] == previous_group) & (transitions["now"] == current_group)]
    rule = AudienceRule(
        type="moved",
        parameters={
            "selection": sales_filter.drop_member_set(),
            "days": lookback_days,
            "by": grouping,
            "groups": group_count,
            "was": previous_group,
            "now": current_group,
        },
    )
    _render_customer_list(workspace, members, TRANSITION_COLUMNS, f"{previous_group} to {current_group}", rule)


def _render_customer_list(
    workspace: Workspace, customers: pd.DataFrame, columns: Columns, list_name: str, rule: AudienceRule
) -> None:
    render_table(customers, columns, height=300)
    render_list_actions(workspace, customers, list_name, rule)
