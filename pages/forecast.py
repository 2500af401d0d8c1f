"""The Forecast page: weekly revenue, its sources, a target, and backtests."""

import pandas as pd
import streamlit as st

from core.forecasting import charts, report
from core.forecasting.history import WEEKS_PER_YEAR
from core.forecasting.service import get_revenue_target, save_revenue_target
from core.forecasting.tables import (
    BACKTEST_COLUMNS,
    DEFAULT_FORECAST_DAYS,
    FORECAST_TABLE,
    get_backtest_weeks,
    get_backtests,
    get_method_weights,
    get_recent_weeks,
    get_revenue_forecast,
    get_weekly_history,
)
from core.runtime.columns import Column
from core.storage.workspace import Workspace
from pages.components.empty_state import require_tables
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import render_page_header, render_section_header
from pages.components.url_state import bind_to_url

WEEK_COUNT_OPTIONS = [4, 13, 26, WEEKS_PER_YEAR]
WEIGHT_COLUMNS = {"method": Column("Method"), "weight": Column("Weight in this forecast", "share")}


def render_page(workspace: Workspace) -> None:
    """Render the Forecast page for `workspace`."""
    require_tables(workspace, "transactions")
    shows_season, header_container = get_weekly_history(workspace).shows_season, st.container()
    week_count = st.segmented_control(
        "Look ahead",
        WEEK_COUNT_OPTIONS,
        default=DEFAULT_FORECAST_DAYS // 7,
        required=True,
        format_func="{} weeks".format,
        label_visibility="collapsed",
        **bind_to_url("forecast weeks"),
    )
    forecast = get_revenue_forecast(workspace, week_count)
    sentences = report.describe_forecast(forecast, shows_season, workspace.currency)
    render_tabs(
        "forecast",
        {
            "By week": lambda: _render_weeks(workspace, forecast),
            "Who it comes from": lambda: _render_sources(workspace, forecast),
            "Target": lambda: _render_target(workspace, forecast),
            "Backtests": lambda: _render_backtests(workspace, week_count),
        },
        TabHeader(header_container, lambda: render_page_header("Forecast", *sentences)),
    )


def _render_weeks(workspace: Workspace, forecast: pd.DataFrame) -> None:
    recent_weeks = get_recent_weeks(workspace, WEEKS_PER_YEAR)
    render_section_header(
        report.describe_peak_week(forecast, recent_weeks, workspace.currency),
        report.describe_weekly_band(recent_weeks),
    )
    st.altair_chart(charts.plot_weekly_forecast(recent_weeks, forecast, workspace.currency))
    _render_forecast_table(forecast, ["start", "revenue", "low", "high", "last_year"])


def _render_sources(workspace: Workspace, forecast: pd.DataFrame) -> None:
    render_section_header(*report.describe_sources(forecast, workspace.currency))
    st.altair_chart(charts.plot_revenue_sources(forecast, workspace.currency))
    source_names = [name for name in ("existing_revenue", "new_revenue", "guest_revenue") if forecast[name].any()]
    _render_forecast_table(forecast, ["start", "revenue", *source_names])


def _render_forecast_table(forecast: pd.DataFrame, column_names: list[str]) -> None:
    render_table(forecast[column_names].dropna(axis=1, how="all"), FORECAST_TABLE.columns, has_estimates=True)
    render_download(forecast, "forecast")


def _render_target(workspace: Workspace, forecast: pd.DataFrame) -> None:
    week_count, header_container = len(forecast), st.container()
    saved_target = get_revenue_target(workspace, week_count)
    target = st.number_input(
        f"Revenue target for the next {week_count} weeks",
        min_value=0.0,
        value=saved_target,
        step=1000.0,
        format="%.0f",
        width=320,
        key=f"revenue target {week_count} {workspace.path}",
    )
    if (target or None) != saved_target:
        save_revenue_target(workspace, week_count, target)
    with header_container:
        if target:
            render_section_header(*report.describe_target(forecast, target, workspace.currency))
        else:
            render_section_header("Enter a target to see how likely it is")
    st.altair_chart(charts.plot_cumulative_forecast(forecast, target or None, workspace.currency))


def _render_backtests(workspace: Workspace, week_count: int) -> None:
    backtests = get_backtests(workspace, week_count)
    render_section_header(*report.describe_backtests(backtests))
    st.altair_chart(charts.plot_backtests(get_backtest_weeks(workspace, week_count), workspace.currency))
    render_table(backtests.iloc[::-1], BACKTEST_COLUMNS, has_estimates=True)
    render_section_header(
        "How the forecast is made",
        "Several methods are run from every past week. Those with smaller errors on your sales get more weight.",
    )
    render_table(get_method_weights(workspace, week_count), WEIGHT_COLUMNS)
