"""Sentences about customer lifetime value (CLV) forecasts, and their section of the report."""

from collections.abc import Iterator

import pandas as pd

from core.clv.charts import plot_revenue_at_risk, plot_spend_by_decile
from core.clv.features import DAYS_PER_YEAR
from core.clv.intervals import INTERVAL_COVERAGE, Interval, TotalError
from core.clv.model import ClvModel
from core.clv.spec import CLV_MODEL, ClvConfig, load_clv_model
from core.clv.tables import get_clv_forecast, get_spend_by_decile, get_win_back_list
from core.clv.totals import (
    predict_total_annual_spend,
    predict_total_buyers,
    predict_total_revenue_at_risk,
    predict_total_spend,
)
from core.clv.win_back import compute_lost_mask, summarize_win_back
from core.evaluation.result import EvaluationResult
from core.formatting import format_count, format_money, format_percent
from core.runtime.amounts import has_amounts
from core.runtime.model_selection import get_active_model
from core.runtime.report_section import ReportContext, ReportSection
from core.segments.lifecycle import LAPSED, OVERDUE

RETRAIN_NOTE = "This model is from an earlier release. Train it again on the Models page for seasons and tested ranges."


def build_clv_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the CLV and churn sections for the workspace of `context`, if it has a model with the default config."""
    workspace = context.workspace
    if not (saved_model := get_active_model(workspace, CLV_MODEL, ClvConfig())):
        return
    model, currency, shows_money = load_clv_model(saved_model.trained_model), workspace.currency, has_amounts(workspace)
    if (forecast := context.select_members(get_clv_forecast(workspace, saved_model))).empty:
        return
    win_back_list = context.select_members(get_win_back_list(workspace, saved_model))
    headline, detail = describe_forecast(forecast, model, currency, shows_money)
    decile_spend = get_spend_by_decile(workspace, saved_model, context.member_set)
    chart = plot_spend_by_decile(decile_spend, currency) if shows_money else None
    yield ReportSection("Customer value", headline, detail, chart)
    if shows_money and not win_back_list.empty:
        yield ReportSection(
            "Churn",
            *describe_win_back(win_back_list, model, currency, shows_money),
            plot_revenue_at_risk(summarize_win_back(win_back_list), currency),
        )


def _format_money_range(interval: Interval, currency: str | None) -> str:
    return f"{format_money(interval.low, currency)} to {format_money(interval.high, currency)}"


def _describe_backtests(error: TotalError) -> str:
    if not error.backtest_count:
        return RETRAIN_NOTE
    count_text = format_count(error.backtest_count, "backtest")
    season_text = "" if error.is_season_known else " It is widened, because your history does not yet show the season."
    return f"That is an {format_percent(INTERVAL_COVERAGE)} range, from {count_text}.{season_text}"


def describe_forecast(
    forecast: pd.DataFrame, model: ClvModel, currency: str | None, shows_money: bool
) -> tuple[str, str]:
    """Return a headline with the buyers in `forecast` and, if `shows_money`, their spend; then the ranges."""
    buyers = predict_total_buyers(forecast, model)
    period_text = f"In the next {format_count(model.forecaster.days, 'day')}"
    if not round(buyers.expected):
        return f"{period_text}, probably no one will buy again", "Less than one returning customer is expected."
    headline = f"{period_text}, about {format_count(buyers.expected, 'customer')} will buy again"
    ranges = f"Expect {buyers.low:,.0f} to {format_count(buyers.high, 'customer')}"
    if shows_money:
        spend = predict_total_spend(forecast, model)
        headline += f" and spend {format_money(spend.expected, currency)}"
        ranges += f" and {_format_money_range(spend, currency)}"
    return headline, f"{ranges}. {_describe_backtests(model.total_errors.buyers)}"


def select_headline_evaluations(evaluations: list[EvaluationResult]) -> list[EvaluationResult]:
    """Return the test of buyers in `evaluations`, and the test of spend if it is graded below Good.

    The headline states both totals, so a good grade for one must not hide a poor grade for the other.
    """
    spend_evaluations = [evaluation for evaluation in evaluations[1:2] if evaluation.kind == "amounts"]
    return evaluations[:1] + [
        evaluation for evaluation in spend_evaluations if evaluation.grade not in ("Good", "Strong")
    ]


def describe_top_decile(decile_spend: pd.DataFrame) -> str:
    """Return a headline with the first decile's share of the expected spend in `decile_spend`."""
    top_share = decile_spend["expected_spend"].iloc[0] / (decile_spend["expected_spend"].sum() or 1)
    return f"The top tenth should bring {format_percent(top_share)} of it"


def describe_win_back(
    win_back_list: pd.DataFrame, model: ClvModel, currency: str | None, shows_money: bool
) -> tuple[str, str]:
    """Return a headline and a detail text on `win_back_list` and, if `shows_money`, its revenue at risk."""
    if win_back_list.empty:
        return "No repeat customer has stopped ordering", "Customers appear here when they are Overdue or Lapsed."
    counts = win_back_list["stage"].value_counts()
    headline = f"{format_count(len(win_back_list), 'repeat customer has', 'repeat customers have')} stopped ordering"
    detail = f"{counts[OVERDUE]:,} overdue and {counts[LAPSED]:,} lapsed, judged by their usual gap between orders."
    if shows_money:
        at_risk = predict_total_revenue_at_risk(win_back_list, model)
        headline += f", with {format_money(at_risk.expected, currency)} a year at risk"
        annual_spend = format_money(win_back_list["annual_spend"].sum(), currency)
        detail += f" They spent {annual_spend} in the year up to their last order."
        if lost_count := compute_lost_mask(win_back_list).sum():
            verbs = ("is", "counts") if lost_count == 1 else ("are", "count")
            detail += f" Of them, {lost_count:,} {verbs[0]} at least a year late, and {verbs[1]} as already lost."
        if at_risk.high:
            detail += (
                f" Allowing for those who return by themselves, {_format_money_range(at_risk, currency)} is at risk."
            )
    return headline, detail


def describe_annual_value(forecast: pd.DataFrame, model: ClvModel, currency: str | None) -> tuple[str, str]:
    """Return a headline with the total 12-month value in `forecast`, and a text on the ranges of `model`."""
    total, error = predict_total_annual_spend(forecast, model), model.total_errors.annual_spend
    detail = f"Expect {_format_money_range(total, currency)}. {_describe_backtests(error)}"
    if error.backtest_count:
        detail += (
            f" Each customer's range is meant to hold at least {format_percent(INTERVAL_COVERAGE)} of outcomes. "
            f"In a test over {model.interval_test_days} days, {format_percent(model.interval_coverage)} fell within "
            "theirs." + (" Your data is too short to test a whole year." * (model.interval_test_days < DAYS_PER_YEAR))
        )
    return f"Today's customers should spend {format_money(total.expected, currency)} in the next 12 months", detail
