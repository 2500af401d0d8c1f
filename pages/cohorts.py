"""The Cohorts page: cumulative value, retention, time to the second order and payback."""

from dataclasses import dataclass, replace
from datetime import date

import pandas as pd
import streamlit as st

from core.analytics import cohort_report as report
from core.analytics.cohort_charts import MAX_LINES, plot_repeat_curves, plot_retention, plot_value_curves
from core.analytics.cohort_values import compute_payback
from core.analytics.performance import Period
from core.analytics.tables import cohorts as tables
from core.analytics.tables.breakdowns import list_breakdowns
from core.analytics.tables.cohorts import BY_MONTH, COHORTS_TABLE, OVERALL_COHORT, CohortQuery
from core.audiences.rules import AudienceRule
from core.audiences.tables import get_audience_members
from core.clv.spec import CLV_MODEL
from core.errors import InsufficientDataError
from core.formatting import format_count
from core.runtime.amounts import has_amounts
from core.runtime.columns import Column
from core.segments.lifecycle import NEW, STAGE_DESCRIPTIONS
from core.segments.lifecycle_tables import LIFECYCLE_TABLE, get_lifecycle_stages
from core.storage.models import SavedModel
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.period_metrics import build_first_order_rule
from pages.components.pickers import MAX_OPTIONS, render_picker
from pages.components.scope import get_member_set, narrow_rows
from pages.components.tables import render_download, render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import render_page_header, render_section_header
from pages.components.training import get_training_state, render_model_warning, render_training_panel
from pages.components.url_state import bind_to_url

HEAT_MAP_COHORT_COUNT = 18
PROSPECT_COLUMN_NAMES = ["customer_id", "last_order_date", "days_since_last_order", "annual_spend"]
PAYBACK_COLUMNS = {
    "cohort": Column("Cohort"),
    "customers": Column("Customers", "integer"),
    "payback_days": Column("Payback, days", "integer", description="Empty if the cost is not recovered."),
    "is_projected": Column("Forecast", "boolean", description="Whether the result rests on the value model."),
    "last_value": Column("Margin per customer", "money"),
    "last_day": Column("By day", "integer"),
}


@dataclass(frozen=True)
class _Selection:
    workspace: Workspace
    query: CohortQuery
    day: int
    summary: pd.DataFrame
    overall: pd.Series


def render_page(workspace: Workspace) -> None:
    """Render the Cohorts page for `workspace`."""
    require_tables(workspace, "transactions")
    member_set, header = get_member_set(workspace), st.container()
    opening_month = tables.get_opening_month(workspace).strftime("%B %Y")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        query = _render_query_controls(workspace, member_set, opening_month)
        if not (horizons := tables.list_horizons(workspace, query.as_overall())):
            raise InsufficientDataError("Cohorts need customers whose first order is at least 30 days old.")
        default_day = tables.select_default_horizon(workspace, query)
        day = st.selectbox(
            "In their first",
            horizons,
            horizons.index(default_day),
            width=140,
            format_func="{} days".format,
            help="Only customers whose first order is at least this old are compared.",
            **bind_to_url("cohorts day"),
        )
    overall = tables.get_cohort_summary(workspace, query.as_overall(), day).iloc[0]
    selection = _Selection(workspace, query, day, tables.get_cohort_summary(workspace, query, day), overall)
    measure = ("revenue" if query.default_margin is None else "margin") if has_amounts(workspace) else None
    opening_note = "are included" if overall["is_opening"] else "are left out of averages"
    sentences = (
        report.describe_overall_cohort(overall, day, measure, workspace.currency),
        f"From {format_count(overall['customers'], 'customer')} observed that long. "
        f"Those first seen in {opening_month} may predate your data, and {opening_note}.",
    )
    tabs = {
        "Value": lambda: _render_value(selection),
        "Retention": lambda: _render_retention(selection),
        "Second order": lambda: _render_second_order(selection),
        "Payback": lambda: _render_payback(selection),
    }
    if not measure:
        del tabs["Value"], tabs["Payback"]
    render_tabs("cohorts", tabs, TabHeader(header, lambda: render_page_header("Cohorts", *sentences)))


def _render_query_controls(workspace: Workspace, member_set: str | None, opening_month: str) -> CohortQuery:
    nouns = {BY_MONTH: "month"} | {name: breakdown.noun for name, breakdown in list_breakdowns(workspace).items()}
    by = st.selectbox(
        "Cohort",
        list(nouns),
        format_func=lambda name: f"First {nouns[name]}",
        help="A cohort is the customers whose first order shares a month, main product, coupon or other value.",
        width=200,
        **bind_to_url("cohorts by"),
    )
    starts = tables.list_acquisition_starts(workspace)
    since = None
    if len(starts) > 1:
        since = starts[st.selectbox("Acquired", list(starts), width=160, **bind_to_url("cohorts acquired"))]
    shows_margin = False
    if has_amounts(workspace):
        measures = ["Revenue", "Margin"]
        shows_margin = st.selectbox("Measure", measures, width=130, **bind_to_url("cohorts measure")) == "Margin"
    with st.popover("Settings", icon=":material/tune:"):
        includes_opening = st.toggle(
            f"Include customers first seen in {opening_month}", **bind_to_url("cohorts opening")
        )
        if has_amounts(workspace):
            _render_margin_input(workspace)
    default_margin = tables.DEFAULT_MARGIN.get(workspace) if shows_margin else None
    return CohortQuery(by, member_set, since, includes_opening, default_margin)


def _render_margin_input(workspace: Workspace) -> None:
    stored_percent = round(100 * tables.DEFAULT_MARGIN.get(workspace))
    percent = st.number_input("Margin where a product has none, %", 0, 100, stored_percent, key="cohorts margin")
    if percent != stored_percent:
        tables.DEFAULT_MARGIN.save(workspace, percent / 100)


def _describe_margin(workspace: Workspace) -> str:
    scope = " where a product has none" if workspace.has_field("products", "margin") else ""
    return f"The margin is {tables.DEFAULT_MARGIN.get(workspace):.0%}{scope}; change it in Settings."


def _render_model_status(workspace: Workspace) -> None:
    config = CLV_MODEL.create_config()
    job, model = get_training_state(workspace, CLV_MODEL, config)
    if model:
        st.caption("Dashed lines continue each cohort with the customer value model.")
        render_model_warning(workspace, CLV_MODEL, config, job, model)
    else:
        render_training_panel(workspace, CLV_MODEL, config, job, "Forecast the rest of their first year")


def _render_cohort_selector(selection: _Selection, sizes: pd.DataFrame, default_count: int) -> list[str]:
    defaults = report.list_charted_cohorts(sizes, selection.query, default_count)
    names = sizes["cohort"].iloc[:: -1 if selection.query.by == BY_MONTH else 1].head(MAX_OPTIONS)
    options = list(dict.fromkeys([*names, *defaults]))
    return st.multiselect("Cohorts in the chart", options, defaults, max_selections=MAX_LINES) or defaults


def _get_curves(selection: _Selection, query: CohortQuery, model: SavedModel | None) -> pd.DataFrame:
    return tables.get_value_curves(selection.workspace, query, selection.day, model)


def _get_curve_sizes(selection: _Selection) -> pd.DataFrame:
    """A month has a curve however young it is. Other cohorts need customers observed for the selected days."""
    is_monthly = selection.query.by == BY_MONTH
    return tables.get_cohort_summary(selection.workspace, selection.query, 0) if is_monthly else selection.summary


def _render_value(selection: _Selection) -> None:
    workspace, query, currency = selection.workspace, selection.query, selection.workspace.currency
    headline, detail = report.describe_best_cohort(selection.summary, selection.overall, query, selection.day, currency)
    render_section_header(
        headline, detail if query.default_margin is None else f"{detail} {_describe_margin(workspace)}"
    )
    ranking_column, curve_column = st.columns(2, gap="large")
    ranking_column.altair_chart(report.plot_cohort_ranking(selection.summary, query, selection.day, currency))
    cohorts = _render_cohort_selector(selection, _get_curve_sizes(selection), report.CHARTED_COHORT_COUNT)
    with curve_column:
        curves = _get_curves(selection, query, tables.find_value_model(workspace))
        st.altair_chart(plot_value_curves(curves, cohorts, currency))
        _render_model_status(workspace)
    _render_cohort_list(selection)


def _render_cohort_list(selection: _Selection) -> None:
    workspace, query = selection.workspace, selection.query
    table = selection.summary.iloc[:: -1 if query.by == BY_MONTH else 1].rename(columns=tables.VALUE_COLUMN_NAMES)
    names = ["cohort", "customers", *tables.VALUE_COLUMN_NAMES.values(), "repeat_rate", "repeat_low", "repeat_high"]
    render_table(table[names + ["is_opening"] * (query.by == BY_MONTH)], COHORTS_TABLE.columns)
    render_download(lambda: tables.get_cohort_table(workspace, query), "cohorts")
    labels = tables.get_cohort_summary(workspace, query, 0)["cohort"].iloc[:: -1 if query.by == BY_MONTH else 1]
    if cohort := render_picker("Customers of one cohort", labels.set_axis(labels), f"cohort {query.by}"):
        _render_cohort_actions(workspace, query, cohort)


def _render_cohort_actions(workspace: Workspace, query: CohortQuery, cohort: str) -> None:
    """A cohort with a value is saved as a rule, so that the check for sensitive categories can read that value."""
    if query.by == BY_MONTH:
        month = pd.Period(cohort)
        start = max(month.start_time.date(), query.since or date.min)
        rule = build_first_order_rule(Period(start, month.end_time.date()))
    elif (value := tables.get_cohort_values(workspace, query.by).get(cohort)) is not None:
        parameters = {"order": "first", "where": {query.by: [value]}}
        rule = AudienceRule(
            type="purchases", parameters=parameters | ({"start": str(query.since)} if query.since else {})
        )
        st.caption("The list has everyone whose first order included it, however recently.")
    else:
        render_list_actions(workspace, tables.get_cohort_customers(workspace, query, cohort), f"Cohort {cohort}")
        return
    members = narrow_rows(workspace, get_audience_members(workspace, rule).to_frame())
    render_list_actions(workspace, members, f"Cohort {cohort}", rule)


def _render_retention(selection: _Selection) -> None:
    workspace, query = selection.workspace, selection.query
    overall_retention = tables.get_retention(workspace, query.as_overall())
    render_section_header(
        report.describe_first_window(overall_retention),
        "Retention: each cell is the share who ordered in those days, among the customers observed through them.",
    )
    retention = tables.get_retention(workspace, query)
    cohorts = report.list_charted_cohorts(tables.get_cohort_summary(workspace, query, 30), query, HEAT_MAP_COHORT_COUNT)
    cells = tables.drop_small_windows(pd.concat([overall_retention, retention]))
    st.altair_chart(plot_retention(cells, [OVERALL_COHORT, *cohorts]))
    render_download(retention, "retention", "Download the retention")
    _render_cohort_list(selection)


def _render_second_order(selection: _Selection) -> None:
    workspace, query = selection.workspace, selection.query
    overall_curve = tables.get_repeat_curves(workspace, query.as_overall(), [OVERALL_COHORT])
    render_section_header(
        report.describe_second_order(overall_curve),
        "A second order is one on a later day. Recent customers count only for the days that they have been observed "
        "(Kaplan–Meier). Bands are 95% intervals.",
    )
    chart_container = st.container()
    curves = tables.get_repeat_curves(workspace, query, _render_cohort_selector(selection, selection.summary, 3))
    chart_container.altair_chart(plot_repeat_curves(pd.concat([overall_curve, curves])))
    stages = narrow_rows(workspace, get_lifecycle_stages(workspace))
    if len(new_customers := stages.loc[stages["stage"] == NEW, PROSPECT_COLUMN_NAMES]):
        render_section_header(
            f"{format_count(len(new_customers), 'new customer')} could be reminded to order again",
            f"Their lifecycle stage is {NEW}. {STAGE_DESCRIPTIONS[NEW]}",
        )
        new_customers = new_customers.sort_values("days_since_last_order", ascending=False, kind="stable")
        render_table(new_customers, LIFECYCLE_TABLE.columns)
        rule = AudienceRule(type="attribute", parameters={"name": "lifecycle_stage", "in": [NEW]})
        render_list_actions(workspace, new_customers, "Due a second order", rule)


def _render_cost_input(workspace: Workspace) -> float | None:
    stored_cost = tables.ACQUISITION_COST.get(workspace)
    cost = st.number_input(
        "Acquisition cost per customer",
        0.0,
        1e9,
        stored_cost,
        step=5.0,
        key="cohorts cost",
        help="Customer acquisition cost (CAC): your marketing spend, divided by the new customers that it won.",
        width=260,
    )
    if cost != stored_cost:
        tables.ACQUISITION_COST.save(workspace, cost)
    return cost


def _render_payback(selection: _Selection) -> None:
    workspace, currency, header = selection.workspace, selection.workspace.currency, st.container()
    query = replace(selection.query, default_margin=tables.DEFAULT_MARGIN.get(workspace))
    cost, model = _render_cost_input(workspace), tables.find_value_model(workspace)
    overall_curve, curves = _get_curves(selection, query.as_overall(), model), _get_curves(selection, query, model)
    if cost is None:
        margin = overall_curve.loc[overall_curve["day"] == selection.day, "value"].item()
        headline = report.describe_break_even(margin, selection.day, currency)
    else:
        headline = report.describe_payback(compute_payback(overall_curve, cost).iloc[0], cost, currency)
    with header:
        render_section_header(
            headline, f"Payback is when cumulative margin covers the cost. {_describe_margin(workspace)}"
        )
    chart_container, sizes = st.container(), _get_curve_sizes(selection)
    cohorts = [OVERALL_COHORT, *_render_cohort_selector(selection, sizes, 3)]
    chart_container.altair_chart(plot_value_curves(pd.concat([overall_curve, curves]), cohorts, currency, cost))
    _render_model_status(workspace)
    if cost is not None:
        payback = sizes[["cohort"]].merge(compute_payback(curves, cost))[list(PAYBACK_COLUMNS)]
        render_table(payback.iloc[:: -1 if query.by == BY_MONTH else 1], PAYBACK_COLUMNS)
        render_download(payback, "payback")
