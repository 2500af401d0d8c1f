"""The Performance page: a period against the one before and last year, and why revenue moved."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from core.analytics import performance_report as report
from core.analytics.performance import CUSTOMER_TYPES, Baseline, Period, build_period_presets, decompose_revenue_change
from core.analytics.performance_charts import (
    PERIOD_LABELS,
    plot_movers,
    plot_period_comparison,
    plot_waterfall,
    plot_weekly_expectations,
)
from core.analytics.tables.breakdowns import list_breakdowns
from core.analytics.tables.customer_days import get_data_period
from core.analytics.tables.performance import (
    DRIVERS_TABLE,
    METRICS,
    PERIOD_CUSTOMER_COLUMNS,
    get_daily_comparison,
    get_default_period,
    get_drivers,
    get_lapse_days,
    get_performance,
    get_period_customers,
    list_covered_baselines,
)
from core.errors import InsufficientDataError
from core.forecasting.tables import get_weekly_expectations
from core.runtime.amounts import has_amounts
from core.runtime.columns import Column
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.period_metrics import build_first_order_rule, render_period_metrics
from pages.components.scope import get_member_set
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import escape_markdown, render_page_header, render_section_header
from pages.components.url_state import bind_to_url

CUSTOM_PERIOD = "Custom dates"
WEEK_COLUMNS = {
    "start": Column("Week starting", "date"),
    "revenue": Column("Revenue", "money"),
    "expected": Column("Expected", "money", description="The forecast from only the earlier weeks."),
    "low": Column("From", "money"),
    "high": Column("To", "money"),
}


@dataclass(frozen=True)
class _Selection:
    workspace: Workspace
    member_set: str | None
    period: Period
    baselines: list[Baseline]
    """Those that the data covers, the selected one first."""
    metrics: pd.DataFrame


def render_page(workspace: Workspace) -> None:
    """Render the Performance page for `workspace`."""
    require_tables(workspace, "transactions")
    member_set, header = get_member_set(workspace), st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        period = _render_period_selector(workspace)
        baselines = _render_baseline_selector(list_covered_baselines(workspace, period))
    selection = _Selection(workspace, member_set, period, baselines, get_performance(workspace, period, member_set))
    sentences = report.describe_performance(selection.metrics, period, baselines, workspace.currency)
    render_period_metrics(selection.metrics, next(iter(baselines), None), workspace.currency)
    tabs = {
        "Why it moved": lambda: _render_waterfall(selection),
        "Movers": lambda: _render_movers(selection),
        "Customers": lambda: _render_customers(selection),
        "Unusual weeks": lambda: _render_unusual_weeks(selection),
        "All figures": lambda: _render_all_metrics(selection),
    }
    if not has_amounts(workspace):
        del tabs["Movers"], tabs["Unusual weeks"]
    render_tabs("performance", tabs, TabHeader(header, lambda: render_page_header("Performance", *sentences)))


def _render_period_selector(workspace: Workspace) -> Period:
    data_period, default_period = get_data_period(workspace), get_default_period(workspace)
    presets = build_period_presets(data_period)
    default_label = next((label for label, period in presets.items() if period == default_period), CUSTOM_PERIOD)
    labels = [*presets, CUSTOM_PERIOD]
    label = st.selectbox(
        "Period",
        labels,
        labels.index(default_label),
        label_visibility="collapsed",
        width=200,
        **bind_to_url("performance period"),
    )
    if label in presets:
        return presets[label]
    dates = st.date_input(
        "Dates",
        (default_period.start, default_period.end),
        data_period.start,
        data_period.end,
        label_visibility="collapsed",
        width=220,
        **bind_to_url("performance dates"),
    )
    return Period(dates[0], dates[-1]) if dates else default_period


def _render_baseline_selector(baselines: list[Baseline]) -> list[Baseline]:
    if len(baselines) < 2:
        return baselines
    selected_baseline = st.selectbox(
        "Compare with",
        baselines,
        format_func=lambda name: f"Against {report.BASELINE_PHRASES[name]}",
        label_visibility="collapsed",
        width=220,
        **bind_to_url("performance baseline"),
    )
    return sorted(baselines, key=lambda name: name != selected_baseline)


def _render_waterfall(selection: _Selection) -> None:
    workspace, metrics, is_money = selection.workspace, selection.metrics, has_amounts(selection.workspace)
    daily_values = get_daily_comparison(workspace, selection.period, selection.member_set)
    daily_chart = plot_period_comparison(daily_values, workspace.currency, is_money)
    if not (is_money and selection.baselines):
        render_section_header(f"{'Revenue' if is_money else 'Orders'} through the period")
        st.altair_chart(daily_chart)
        return
    baseline = selection.baselines[0]
    render_section_header(*report.describe_revenue_effects(metrics, baseline, workspace.currency))
    effects = decompose_revenue_change(metrics["current"], metrics[baseline])
    waterfall_column, daily_column = st.columns(2, gap="large")
    waterfall_column.altair_chart(
        plot_waterfall(effects, metrics[baseline]["revenue"], PERIOD_LABELS[baseline], workspace.currency)
    )
    daily_column.altair_chart(daily_chart)


def _render_movers(selection: _Selection) -> None:
    workspace, breakdowns = selection.workspace, list_breakdowns(selection.workspace)
    if not breakdowns:
        raise InsufficientDataError("This needs sales with a product, a category, or a column such as the channel.")
    if not selection.baselines:
        raise InsufficientDataError("Choose a shorter or later period, so that your sales cover the one before.")
    by = st.segmented_control(
        "By",
        list(breakdowns),
        default=next(iter(breakdowns)),
        required=True,
        format_func=lambda name: escape_markdown(breakdowns[name].noun.capitalize()),
        label_visibility="collapsed",
        **bind_to_url("performance by"),
    )
    baseline = selection.baselines[0]
    drivers = get_drivers(workspace, selection.period, by, baseline, selection.member_set)
    render_section_header(
        report.describe_movers(drivers, workspace.currency),
        "Each figure is a change in revenue. Together they add up to the total change.",
    )
    if drivers.empty:
        return
    st.altair_chart(plot_movers(drivers, workspace.currency))
    columns = {**DRIVERS_TABLE.columns, "previous": Column(PERIOD_LABELS[baseline], "money")}
    render_table(drivers.drop(columns="item", errors="ignore"), columns)
    render_download(drivers.rename(columns={"previous": baseline}), "drivers")


def _render_metric_table(selection: _Selection, names: list[str] | None = None) -> None:
    table = report.format_metric_table(selection.metrics, selection.baselines, selection.workspace.currency, names)
    render_table(table, {name: Column(name) for name in table}, height="content")


def _render_customers(selection: _Selection) -> None:
    workspace = selection.workspace
    render_section_header(
        report.describe_customer_mix(selection.metrics),
        f"A customer is reactivated by an order after {get_lapse_days(workspace)} days or more without one. "
        "Near the start of your data, earlier customers count as new.",
    )
    _render_metric_table(selection, [name for name in METRICS if name.startswith((*CUSTOMER_TYPES, "guest"))])
    if not (types := [name for name in CUSTOMER_TYPES if selection.metrics["current"][f"{name}_customers"]]):
        return
    customer_type = st.segmented_control(
        "List",
        types,
        default=types[0],
        required=True,
        format_func=str.capitalize,
        label_visibility="collapsed",
        **bind_to_url("performance list"),
    )
    customers = get_period_customers(workspace, selection.period, customer_type, selection.member_set)
    render_table(customers, PERIOD_CUSTOMER_COLUMNS)
    name = f"{customer_type.capitalize()} customers, {report.format_period(selection.period)}"
    rule = build_first_order_rule(selection.period) if customer_type == "new" else None
    render_list_actions(workspace, customers, name, rule)


def _render_unusual_weeks(selection: _Selection) -> None:
    workspace = selection.workspace
    with st.spinner("Forecasting each past week…"):
        weeks = get_weekly_expectations(workspace)
    if weeks.empty:
        raise InsufficientDataError("This needs more weeks of sales, to forecast each week from the earlier ones.")
    render_section_header(
        report.describe_unusual_weeks(weeks, selection.period, workspace.currency),
        "The line is revenue, and the band is the 95% range of a forecast from earlier weeks. Dots are unusual weeks."
        + (" This tab covers the whole shop, not only the audience." if selection.member_set else ""),
    )
    st.altair_chart(plot_weekly_expectations(weeks, workspace.currency))
    if weeks["is_unusual"].any():
        render_table(weeks.loc[weeks["is_unusual"], list(WEEK_COLUMNS)].iloc[::-1], WEEK_COLUMNS)
    render_download(weeks, "weeks")


def _render_all_metrics(selection: _Selection) -> None:
    render_section_header(f"All figures for {report.format_period(selection.period)}")
    _render_metric_table(selection)
    render_download(selection.metrics.reset_index(), "performance")
