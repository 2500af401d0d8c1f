"""Sentences about the revenue forecast, and its section of the report."""

from collections.abc import Iterator

import pandas as pd

from core.forecasting.charts import plot_weekly_forecast
from core.forecasting.history import WEEKS_PER_YEAR
from core.forecasting.tables import (
    DEFAULT_FORECAST_DAYS,
    UNKNOWN_SEASON_MESSAGE,
    get_recent_weeks,
    get_revenue_forecast,
    get_weekly_history,
)
from core.formatting import format_count, format_date, format_money, format_percent
from core.runtime.report_section import ReportContext, ReportSection

MAX_PERCENT_GROWTH = 2
"""A forecast above this multiple of last year's revenue is compared as a multiple."""
ONE_SEASON_MESSAGE = (
    "With under two years of history, a busy season can be mistaken for growth: compare with last year's line."
)
SOURCE_SUBJECTS = {
    "existing_revenue": "customers that you already have",
    "new_revenue": "new customers",
    "guest_revenue": "guests",
}


def build_forecast_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the section on the next quarter's revenue."""
    workspace = context.workspace
    forecast = get_revenue_forecast(workspace, DEFAULT_FORECAST_DAYS // 7)
    yield ReportSection(
        "Forecast",
        *describe_forecast(forecast, get_weekly_history(workspace).shows_season, workspace.currency),
        plot_weekly_forecast(get_recent_weeks(workspace, WEEKS_PER_YEAR), forecast, workspace.currency),
    )


def _format_estimate(amount: float, currency: str | None) -> str:
    """Return `amount` with three significant digits."""
    return format_money(float(f"{amount:.3g}"), currency)


def describe_forecast(forecast: pd.DataFrame, shows_season: bool, currency: str | None) -> tuple[str, str]:
    """Return a headline with the total of `forecast`, and a detail text with its interval and last year's total."""
    total, last_week = forecast["revenue"].sum(), forecast.iloc[-1]
    headline = f"Expect about {_format_estimate(total, currency)} in the next {format_count(len(forecast), 'week')}"
    sentences = [
        f"From {format_date(forecast['start'].iloc[0])} to {format_date(last_week['start'] + pd.Timedelta(days=6))}, "
        f"revenue has an 80% chance of being between {_format_estimate(last_week['cumulative_low'], currency)} and "
        f"{_format_estimate(last_week['cumulative_high'], currency)}."
    ]
    if (last_year := forecast["last_year"].sum(skipna=False)) > 0:
        ratio = total / last_year
        change_text = f"{abs(ratio - 1):.0%} {'more' if ratio >= 1 else 'less'}"
        change_text = f"{ratio:.1f} times that" if ratio > MAX_PERCENT_GROWTH else change_text
        sentences.append(
            f"The same weeks last year brought {_format_estimate(last_year, currency)}; the forecast is {change_text}."
        )
    return headline, " ".join(sentences if shows_season else [*sentences, UNKNOWN_SEASON_MESSAGE])


def describe_peak_week(forecast: pd.DataFrame, recent_weeks: pd.DataFrame, currency: str | None) -> str:
    """Return a sentence that compares the weeks in `forecast` with the last four of `recent_weeks`."""
    peak = forecast.loc[forecast["revenue"].idxmax()]
    if peak["revenue"] > 1.25 * forecast["revenue"].median():
        return (
            f"The busiest week should start on {format_date(peak['start'])}, "
            f"with about {_format_estimate(peak['revenue'], currency)}"
        )
    return (
        f"A week should bring about {_format_estimate(forecast['revenue'].mean(), currency)}, "
        f"against {_format_estimate(recent_weeks['revenue'].tail(4).mean(), currency)} in each of the last four"
    )


def describe_target(forecast: pd.DataFrame, target: float, currency: str | None) -> tuple[str, str]:
    """Return a headline on how likely `target` is, and a detail text with its distance from the total of `forecast`."""
    total, last_week = forecast["revenue"].sum(), forecast.iloc[-1]
    if target < last_week["cumulative_low"]:
        likelihood = "very likely to be met"
    elif target <= total:
        likelihood = "more likely to be met than missed"
    elif target <= last_week["cumulative_high"]:
        likelihood = "within reach, but more likely to be missed"
    else:
        likelihood = "very unlikely to be met"
    gap = abs(target - total)
    return (
        f"Your target of {format_money(target, currency)} is {likelihood}",
        f"The forecast is {_format_estimate(gap, currency)} {'below' if target > total else 'above'} it, "
        f"or {_format_estimate(gap / len(forecast), currency)} a week.",
    )


def describe_weekly_band(recent_weeks: pd.DataFrame) -> str:
    """Return the caption of the weekly chart. `recent_weeks` is from `get_recent_weeks`, for a year."""
    has_one_season = len(recent_weeks) == WEEKS_PER_YEAR and recent_weeks["last_year"].isna().any()
    return "The band is each week's 80% range." + f" {ONE_SEASON_MESSAGE}" * bool(has_one_season)


def describe_sources(forecast: pd.DataFrame, currency: str | None) -> tuple[str, str]:
    """Return a headline with the main share of `forecast`, and a detail text with each source's total and range.

    A source's range is its share of the total's range.
    """
    total, last_week = forecast["revenue"].sum(), forecast.iloc[-1]
    shares = {name: forecast[name].sum() / total for name in SOURCE_SUBJECTS if forecast[name].sum() > 0}
    if not shares:
        return "No revenue is expected", "Recent weeks had no sales after refunds."
    sentences = []
    for name, share in shares.items():
        expected, low, high = (
            _format_estimate(share * amount, currency)
            for amount in (total, last_week["cumulative_low"], last_week["cumulative_high"])
        )
        sentences.append(f"{SOURCE_SUBJECTS[name].capitalize()} should bring about {expected} ({low} to {high}).")
    if "existing_revenue" in shares:
        sentences.append("Customer value forecasts today's customers one by one, so its total differs.")
    name, share = next(iter(shares.items()))
    return f"{format_percent(share)} of revenue should come from {SOURCE_SUBJECTS[name]}", " ".join(sentences)


def describe_backtests(backtests: pd.DataFrame) -> tuple[str, str]:
    """Return a headline with the mean weekly error of `backtests`, and a detail text with the baseline and coverage."""
    tests_text = format_count(len(backtests), "past forecast")
    coverage_text = f"The total was within its 80% range in {backtests['is_covered'].sum()} of {len(backtests)}."
    if backtests["weekly_error"].isna().all():
        return f"There was no revenue to compare with {tests_text}", coverage_text
    return (
        f"In {tests_text}, a week's revenue was off by {backtests['weekly_error'].mean():.0%} on average",
        f"Repeating the last 13 weeks' average was off by {backtests['baseline_error'].mean():.0%}. {coverage_text} "
        "Each forecast used only the sales before it.",
    )
