"""The estimates of a stored plan or a draft: detectable lift, costs, sales, campaigns and exclusions."""

import streamlit as st

from core.campaigns.charts import plot_exclusion_counts
from core.campaigns.config import CampaignConfig
from core.campaigns.report import describe_detectable_lift, describe_plan_assumptions, format_money_range
from core.campaigns.tables.plans import (
    PLAN_COLUMNS,
    PLAN_SUMMARY_COLUMNS,
    PlanDraft,
    PlanTotals,
    get_detectable_lift,
    get_plan_summary,
    get_plan_totals,
)
from core.formatting import format_money, format_people
from core.runtime.amounts import has_amounts
from core.storage.plans import Plan
from core.storage.workspace import Workspace
from pages.components.responsive import create_metric_columns
from pages.components.tables import render_table
from pages.components.text import escape_markdown, render_section_header


def render_plan_summary(workspace: Workspace, plan: Plan | PlanDraft) -> None:
    """Render the estimates of `plan`. Those that need amounts are omitted if the sales have none."""
    totals = get_plan_totals(workspace, plan)
    if totals.campaign_count:
        if has_amounts(workspace):
            _render_amounts(totals, workspace.currency)
        st.markdown(
            escape_markdown(describe_detectable_lift(get_detectable_lift(workspace, plan))),
            help="The minimum detectable lift: a true lift of this size is significant in four campaigns out of five. "
            "More people, a larger holdout or fewer arms make it smaller.",
        )
        render_table(get_plan_summary(workspace, plan), PLAN_SUMMARY_COLUMNS, has_estimates=True)
        if has_amounts(workspace):
            st.caption(describe_plan_assumptions(CampaignConfig.model_validate(plan.settings)))
    if plan.exclusion_counts:
        render_section_header(f"{format_people(sum(plan.exclusion_counts.values()))} left out")
        st.altair_chart(plot_exclusion_counts(plan.exclusion_counts))


def _render_amounts(totals: PlanTotals, currency: str | None) -> None:
    revenue_range = format_money_range(totals.extra_revenue_low, totals.extra_revenue_high, currency)
    margin_range = format_money_range(totals.extra_margin_low, totals.extra_margin_high, currency)
    metrics = {
        "cost": ("Expected cost", totals.cost, "At the usual rate of orders"),
        "worst_case_cost": ("Worst-case cost", totals.worst_case_cost, "If everyone uses their offer"),
        "extra_revenue": ("Expected extra sales", totals.extra_revenue, f"Range: {revenue_range}"),
        "extra_margin": ("Extra margin after cost", totals.extra_margin, f"Range: {margin_range}"),
    }
    columns = create_metric_columns(len(metrics), len(metrics))
    for column, (name, (label, amount, caption)) in zip(columns, metrics.items(), strict=True):
        with column.container(border=True, height="stretch"):
            st.metric(label, escape_markdown(format_money(amount, currency)), help=PLAN_COLUMNS[name].description)
            st.caption(escape_markdown(caption))
    if totals.extra_margin_high < 0:
        st.warning(
            "These offers are expected to cost more than they bring in. Try a smaller offer, or an audience that is "
            "less likely to buy anyway.",
            icon=":material/warning:",
        )
