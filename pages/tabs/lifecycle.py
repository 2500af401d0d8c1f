"""The Lifecycle tab of the Segments page."""

import streamlit as st

from core.audiences.rule_json import parse_rule
from core.errors import InsufficientDataError
from core.formatting import format_count
from core.runtime.amounts import has_amounts
from core.segments.lifecycle import WIN_BACK_STAGES, summarize_stages
from core.segments.lifecycle_report import describe_stages, plot_stages
from core.segments.lifecycle_tables import (
    LIFECYCLE_COLUMNS,
    STAGE_SUMMARY_COLUMNS,
    get_lifecycle_stages,
    get_shop_gap,
)
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.scope import narrow_rows
from pages.components.tables import render_table
from pages.components.text import render_section_header

WIN_BACK_LIST_NAME = "Overdue and lapsed"


def render_lifecycle(workspace: Workspace) -> None:
    """Render the size of each lifecycle stage, and the customers of the selected one."""
    stages = narrow_rows(workspace, get_lifecycle_stages(workspace))
    if stages.empty:
        raise InsufficientDataError("None of these customers has an order, so they have no lifecycle stage.")
    summary = summarize_stages(stages)
    render_section_header(*describe_stages(stages, workspace.currency, shows_money=has_amounts(workspace)))
    st.altair_chart(plot_stages(summary))
    render_table(summary, STAGE_SUMMARY_COLUMNS)
    gap_note = (
        f"A typical repeat customer of yours orders every {format_count(get_shop_gap(workspace), 'day')}. "
        if (stages["order_count"] > 1).any()
        else ""
    )
    st.caption(f"{gap_note}Stages use all of a customer's orders, whatever the filters above.")

    stage_lists = {stage: [stage] for stage in summary["stage"]}
    if not stage_lists.keys().isdisjoint(WIN_BACK_STAGES):
        stage_lists = {WIN_BACK_LIST_NAME: list(WIN_BACK_STAGES)} | stage_lists
    list_name = st.selectbox("Customers in", stage_lists, width=260)
    members = stages[stages["stage"].isin(stage_lists[list_name])]
    render_table(members, LIFECYCLE_COLUMNS, height=300)
    rule = parse_rule({"attribute": {"name": "lifecycle_stage", "in": stage_lists[list_name]}})
    render_list_actions(workspace, members, list_name, rule)
