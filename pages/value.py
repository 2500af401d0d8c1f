"""The Customer value page: spend forecasts, the win-back list and 12-month value."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from core.audiences.rule_json import parse_rule
from core.audiences.rules import AudienceRule
from core.clv.charts import plot_revenue_at_risk, plot_spend_by_decile
from core.clv.report import (
    describe_annual_value,
    describe_forecast,
    describe_top_decile,
    describe_win_back,
    select_headline_evaluations,
)
from core.clv.spec import CLV_MODEL, ClvConfig, load_clv_model
from core.clv.tables import (
    get_annual_value_ranking,
    get_clv_forecast,
    get_customer_values,
    get_spend_by_decile,
    get_win_back_list,
    label_periods,
)
from core.clv.win_back import summarize_win_back
from core.datasets.sales import get_date_range
from core.defaults import CLV_HORIZON_DAYS
from core.errors import InsufficientDataError
from core.runtime.amounts import NO_AMOUNTS_MESSAGE, has_amounts
from core.runtime.jobs import list_horizon_options
from core.segments.lifecycle import WIN_BACK_STAGES
from core.storage.models import SavedModel
from core.storage.workspace import Workspace
from pages.components.audiences import render_list_actions
from pages.components.empty_state import require_tables
from pages.components.evaluation import render_evaluation_summary, render_model_evaluations
from pages.components.scope import get_member_set, narrow_rows
from pages.components.tables import render_table
from pages.components.tabs import TabHeader, render_tabs
from pages.components.text import render_page_header, render_section_header
from pages.components.training import require_model
from pages.components.url_state import bind_to_url, render_horizon_selector

HORIZON_DAY_OPTIONS = [30, CLV_HORIZON_DAYS, 180, 365]
FORECAST_COLUMN_NAMES = ["stage", "buy_probability", "expected_orders", "expected_spend", "next_purchase", "loyalty"]
WIN_BACK_COLUMN_NAMES = [
    "stage",
    "revenue_at_risk",
    "annual_spend",
    "churn_risk",
    "days_since",
    "usual_gap",
    "purchases",
]
ANNUAL_VALUE_COLUMN_NAMES = [
    *("stage", "value_12_months", "value_low", "value_high", "buy_probability_12_months", "orders_12_months")
]
DECILE_COUNT = 10
METHOD_MARKDOWN = """
BG/NBD predicts how often customers buy and when they leave, and Gamma-Gamma how much they spend each time. A learned
model corrects their errors in your earlier periods. The result is blended with your shop's own reorder timing, and
adjusted for the season once you have over a year of repeat orders.

- **Stage** is the lifecycle stage, as on every other page. **Win back** lists the Overdue and Lapsed customers.
- **Next purchase** is the date by which an order becomes more likely than not. It is empty if that takes over a year.
- **Loyalty** runs from 0 to 100: the share of your customers who are expected to buy less often.
- **12-month value** is expected spend, not profit. Its range starts at 0 unless an order is over 90% likely.
- **Revenue at risk** is what an Overdue or Lapsed customer spent in the year up to their last order, times the chance
  that they do not return. After a year overdue they count as lost, and add nothing. It is not what a campaign
  will win back.
- **Ranges of totals** come from backtests: forecasts of your past periods, each made from earlier data only.

Forecasts cover the customers that you have now, and not those yet to come.
"""


def render_page(workspace: Workspace) -> None:
    """Render the Customer value page for `workspace`, and start training if its model is missing."""
    require_tables(workspace, "transactions")
    get_date_range(workspace)  # Raises if no sale has a customer.
    header_container, status_container = st.container(), st.container()
    horizon_options = list_horizon_options(workspace, CLV_MODEL, HORIZON_DAY_OPTIONS)
    horizon_days = render_horizon_selector("value", horizon_options, CLV_HORIZON_DAYS)
    with status_container:
        model = require_model(workspace, CLV_MODEL, ClvConfig(days=horizon_days), auto_train=True)
    forecast = narrow_rows(workspace, get_clv_forecast(workspace, model))
    if forecast.empty:
        raise InsufficientDataError("No one in this audience has ordered. Clear it in the sidebar, or choose another.")
    tabs: dict[str, Callable[[], object]] = {
        "Forecast": lambda: _render_forecast(workspace, model),
        "Win back": lambda: _render_win_back(workspace, model),
        "12-month value": lambda: _render_annual_value(workspace, model),
        "Proof": lambda: render_model_evaluations(model, workspace.currency),
        "Method": lambda: st.markdown(METHOD_MARKDOWN),
    }
    if not has_amounts(workspace):
        del tabs["12-month value"]
    render_tabs("value", tabs, TabHeader(header_container, lambda: _render_summary(workspace, model, forecast)))


def _render_summary(workspace: Workspace, model: SavedModel, forecast: pd.DataFrame) -> None:
    shows_money = has_amounts(workspace)
    headline, detail = describe_forecast(forecast, load_clv_model(model.trained_model), workspace.currency, shows_money)
    render_page_header("Customer value", headline, detail if shows_money else f"{detail} {NO_AMOUNTS_MESSAGE}")
    for evaluation in select_headline_evaluations(model.metadata.evaluations):
        render_evaluation_summary(evaluation)


def _render_forecast(workspace: Workspace, model: SavedModel) -> None:
    decile_spend = get_spend_by_decile(workspace, model, get_member_set(workspace))
    if has_amounts(workspace) and len(decile_spend) == DECILE_COUNT:
        render_section_header(describe_top_decile(decile_spend))
        st.altair_chart(plot_spend_by_decile(decile_spend, workspace.currency))
    customers = narrow_rows(workspace, get_customer_values(workspace, model))
    # Audience attributes come from the model of the default horizon.
    has_attribute = has_amounts(workspace) and model.metadata.config["days"] == CLV_HORIZON_DAYS
    rule = _build_top_decile_rule("expected_spend") if has_attribute else None
    _render_customer_list(workspace, model, customers, FORECAST_COLUMN_NAMES, "value", rule)


def _render_win_back(workspace: Workspace, model: SavedModel) -> None:
    customers, shows_money = narrow_rows(workspace, get_win_back_list(workspace, model)), has_amounts(workspace)
    render_section_header(
        *describe_win_back(customers, load_clv_model(model.trained_model), workspace.currency, shows_money)
    )
    if customers.empty:
        return
    if shows_money:
        st.altair_chart(plot_revenue_at_risk(summarize_win_back(customers), workspace.currency))
    stage = st.pills("Only this stage", WIN_BACK_STAGES, **bind_to_url("value stage"))
    rule = parse_rule({"win_back": {"stage": stage}})
    if stage:
        customers = customers[customers["stage"] == stage]
    _render_customer_list(workspace, model, customers, WIN_BACK_COLUMN_NAMES, stage or "Win back", rule)


def _render_annual_value(workspace: Workspace, model: SavedModel) -> None:
    ranking = narrow_rows(workspace, get_annual_value_ranking(workspace, model))
    render_section_header(*describe_annual_value(ranking, load_clv_model(model.trained_model), workspace.currency))
    _render_customer_list(
        workspace,
        model,
        ranking,
        ANNUAL_VALUE_COLUMN_NAMES,
        "12-month value",
        _build_top_decile_rule("value_12_months"),
    )


def _build_top_decile_rule(attribute_name: str) -> AudienceRule:
    return parse_rule({"attribute": {"name": attribute_name, "top_share": 1 / DECILE_COUNT}})


def _render_customer_list(
    workspace: Workspace,
    model: SavedModel,
    customers: pd.DataFrame,
    column_names: list[str],
    list_name: str,
    rule: AudienceRule | None = None,
) -> None:
    """Render a searchable table of `customers`. A search result is saved as a fixed list instead of `rule`."""
    search_text = st.text_input("Find a customer", placeholder="Part of their id", width=260).strip()
    if search_text:
        customers = customers[customers["customer_id"].str.contains(search_text, case=False, regex=False)]
    rows = customers[["customer_id", *column_names]].round({"expected_orders": 2, "orders_12_months": 2})
    render_table(rows, label_periods(get_clv_forecast(workspace, model)))
    render_list_actions(workspace, customers, list_name, None if search_text else rule)
