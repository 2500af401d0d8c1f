"""The Home page: recent performance and the sales overview, or the upload form if the workspace has no transactions."""

import streamlit as st

from core.analytics.charts import plot_cohort_retention
from core.analytics.performance_report import describe_performance
from core.analytics.report import describe_business, describe_retention, plot_overview_trend
from core.analytics.tables.insights import INSIGHT_COUNT, get_insights
from core.analytics.tables.overview import (
    BusinessOverview,
    get_business_overview,
    get_cohort_retention,
    get_customer_periods,
)
from core.analytics.tables.performance import (
    DEFAULT_PERIOD_DAYS,
    get_default_period,
    get_performance,
    list_covered_baselines,
)
from core.storage.workspace import Workspace
from pages.components.demos import render_demo_buttons
from pages.components.empty_state import render_template_button
from pages.components.navigation import get_page
from pages.components.period_metrics import render_period_metrics
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.uploads import receive_uploads


def render_page(workspace: Workspace) -> None:
    """Render the Home page for `workspace`."""
    if not workspace.has_table("transactions"):
        _render_welcome(workspace)
        return
    overview = get_business_overview(workspace)
    _render_recent_performance(workspace)
    _render_insights(workspace)
    trend_column, retention_column = st.columns(2, gap="large")
    with trend_column:
        render_section_header(*describe_business(overview))
        st.altair_chart(plot_overview_trend(overview))
    with retention_column:
        _render_retention(workspace, overview)


def _render_welcome(workspace: Workspace) -> None:
    render_page_header(
        "Welcome to Tillsight",
        "See who your customers are, and what each will buy next",
        "Drop in the sales export that you already have, from Shopify, WooCommerce, Square, Stripe, a bank or "
        "a spreadsheet. It stays on this computer.",
    )
    if receive_uploads(workspace):
        st.switch_page(get_page("data"))
    render_template_button("transactions")
    st.subheader("Or look around with a demo", anchor=False)
    render_demo_buttons()


def _render_recent_performance(workspace: Workspace) -> None:
    period = get_default_period(workspace)
    metrics, baselines = get_performance(workspace, period), list_covered_baselines(workspace, period)
    period_phrase = "in the last four weeks" if period.day_count == DEFAULT_PERIOD_DAYS else "so far"
    render_page_header("Home", *describe_performance(metrics, period, baselines, workspace.currency, period_phrase))
    render_period_metrics(metrics, next(iter(baselines), None), workspace.currency)
    st.page_link(get_page("performance"), label="See why, or choose another period", icon=":material/arrow_forward:")


def _render_insights(workspace: Workspace) -> None:
    if not (insights := get_insights(workspace)):
        return
    st.subheader("Worth acting on", anchor=False)
    for column, insight in zip(st.columns(INSIGHT_COUNT), insights, strict=False):
        with column.container(border=True, height="stretch"):
            st.markdown(f"**{escape_markdown(insight.headline)}**")
            st.caption(escape_markdown(insight.advice))
            st.page_link(
                get_page(insight.page),
                label=insight.link_label,
                icon=":material/arrow_forward:",
                query_params={"tab": insight.tab} if insight.tab else None,
            )


def _render_retention(workspace: Workspace, overview: BusinessOverview) -> None:
    if not overview.customer_count:
        render_section_header("Who comes back", "This appears once your sales have a customer id, email or phone.")
        return
    periods, retention = get_customer_periods(workspace), get_cohort_retention(workspace)
    unit = periods.unit
    if retention.empty:
        render_section_header("Who comes back", f"This appears once your sales cover two whole {unit}s.")
        return
    render_section_header(
        describe_retention(retention, periods), f"Each row is the customers first seen in one {unit}."
    )
    st.altair_chart(plot_cohort_retention(retention, unit))
