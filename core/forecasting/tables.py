"""The revenue forecast of a workspace."""

import math

import numpy as np
import pandas as pd
from pydantic import Field

from core.datasets.sales import get_shop_date_range
from core.errors import InsufficientDataError
from core.forecasting.forecast import MIN_HISTORY_WEEKS, Forecaster
from core.forecasting.history import MAX_HORIZON_WEEKS, WEEKS_PER_YEAR, WeeklyHistory
from core.forecasting.sources import RECENT_WEEK_COUNT, compute_source_shares
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.runtime.columns import Column
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.storage.workspace import Workspace

DEFAULT_FORECAST_DAYS = 91
UNKNOWN_SEASON_MESSAGE = "With under a year of history the season is unknown, so the range is wider."

_FIRST_ORDERS_SQL = "SELECT customer_id, min(date)::DATE AS first_day FROM transactions WHERE amount > 0 GROUP BY ALL"


@cached(persist=True)
def _get_daily_sources(workspace: Workspace) -> pd.DataFrame:
    """Return each day's `revenue`, its parts from guests and from first orders, and its `new_customers`."""
    return workspace.query(f"""
        WITH first_orders AS MATERIALIZED ({_FIRST_ORDERS_SQL}),
        joins AS (SELECT first_day AS day, count(*) AS new_customers FROM first_orders GROUP BY ALL)
        SELECT * REPLACE (coalesce(new_customers, 0) AS new_customers) FROM (
            SELECT date::DATE AS day, round(sum(amount), 2) AS revenue,
                   round(sum(if(customer_id IS NULL, amount, 0)), 2) AS guest_revenue,
                   round(sum(if(date::DATE = first_day, amount, 0)), 2) AS first_order_revenue
            FROM shop_sales LEFT JOIN first_orders USING (customer_id) GROUP BY ALL
        ) LEFT JOIN joins USING (day) ORDER BY day
    """)


@cached()
def get_weekly_history(workspace: Workspace) -> WeeklyHistory:
    """Return the revenue that forecasts are made from. Raises `InsufficientDataError` if there is too little."""
    last_date = get_shop_date_range(workspace)["last"].iloc[0]
    if not has_amounts(workspace):
        raise InsufficientDataError("A revenue forecast needs amounts, and these sales have none.")
    daily = _get_daily_sources(workspace).set_index("day")
    history = WeeklyHistory.from_daily(daily["revenue"], last_date)
    if history.week_count < MIN_HISTORY_WEEKS:
        raise InsufficientDataError(
            f"A revenue forecast needs {MIN_HISTORY_WEEKS} whole weeks of sales, and these have {history.week_count}."
        )
    if not (history.weekly > 0).any():
        raise InsufficientDataError("A revenue forecast needs a week in which sales exceed refunds, and there is none.")
    after_launch = history.drop_launch(daily["first_order_revenue"] + daily["guest_revenue"])
    return after_launch if after_launch.week_count >= MIN_HISTORY_WEEKS else history


@cached()
def _get_forecaster(workspace: Workspace) -> Forecaster:
    return Forecaster.fit(get_weekly_history(workspace))


@cached(persist=True)
def _get_annual_forecast(workspace: Workspace) -> pd.DataFrame:
    history, daily = get_weekly_history(workspace), _get_daily_sources(workspace).set_index("day")
    cohort_revenue = workspace.query(
        f"""
        SELECT ($last_day - first_day) // 7 AS cohort,
               ($last_day - first_day) // 7 - ($last_day - date::DATE) // 7 AS age, round(sum(amount), 2) AS revenue
        FROM transactions JOIN ({_FIRST_ORDERS_SQL}) USING (customer_id)
        WHERE date::DATE > $last_day - {7 * RECENT_WEEK_COUNT} AND date::DATE >= first_day GROUP BY ALL ORDER BY ALL
        """,
        {"last_day": history.daily.index[-1].date()},
    )
    shares = compute_source_shares(history, daily["new_customers"], cohort_revenue, daily["guest_revenue"])
    weeks = _get_forecaster(workspace).forecast_weeks(MAX_HORIZON_WEEKS).set_index("start").round(2).reset_index()
    parts = shares.mul(weeks["revenue"], axis=0).round(2)
    # The largest part absorbs the rounding, so that the parts add up to the total.
    parts[parts.sum().idxmax()] += weeks["revenue"] - parts.sum(axis=1)
    return weeks.join(parts.round(2).clip(lower=0)).assign(last_year=get_last_year_revenue(workspace, weeks["start"]))


def get_last_year_revenue(workspace: Workspace, week_starts: pd.Series) -> pd.Series:
    """Return the revenue of the week 364 days before each of `week_starts`, or NaN if the sales do not cover it."""
    first_date, last_date = get_shop_date_range(workspace).iloc[0]
    daily = _get_daily_sources(workspace).set_index("day")["revenue"]
    week_totals = daily.reindex(pd.date_range(first_date, last_date), fill_value=0).rolling(7).sum().round(2)
    week_ends = week_starts - pd.Timedelta(weeks=WEEKS_PER_YEAR) + pd.Timedelta(days=6)
    return pd.Series(week_totals.reindex(week_ends).to_numpy(), week_starts.index)


def get_revenue_forecast(workspace: Workspace, week_count: int) -> pd.DataFrame:
    """Return the next `week_count` weeks, with the columns of `FORECAST_TABLE`."""
    return _get_annual_forecast(workspace).head(week_count)


def get_recent_weeks(workspace: Workspace, week_count: int) -> pd.DataFrame:
    """Return the `start`, `revenue` and `last_year` of the last `week_count` weeks."""
    history = get_weekly_history(workspace)
    weeks = pd.DataFrame({"start": history.get_week_starts(), "revenue": history.weekly}).tail(week_count)
    return weeks.assign(last_year=get_last_year_revenue(workspace, weeks["start"]))


@cached(persist=True)
def get_backtest_weeks(workspace: Workspace, week_count: int) -> pd.DataFrame:
    """Return `Forecaster.run_backtests`. Raises `InsufficientDataError` if the history has room for none."""
    if (weeks := _get_forecaster(workspace).run_backtests(week_count)).empty:
        raise InsufficientDataError(
            f"The history is too short to test a forecast of {week_count} weeks. Choose a shorter period."
        )
    return weeks


def get_backtests(workspace: Workspace, week_count: int) -> pd.DataFrame:
    """Return one row per backtest of `week_count` weeks, with `BACKTEST_COLUMNS`."""
    weeks = get_backtest_weeks(workspace, week_count)
    backtests = (
        weeks.assign(
            error=(weeks["revenue"] - weeks["actual"]).abs(), baseline_error=(weeks["baseline"] - weeks["actual"]).abs()
        )
        .groupby("backtest_start", as_index=False)
        .agg(
            forecast=("revenue", "sum"),
            low=("cumulative_low", "last"),
            high=("cumulative_high", "last"),
            actual=("actual", "sum"),
            weekly_error=("error", "sum"),
            baseline_error=("baseline_error", "sum"),
        )
    )
    positive_actual = backtests["actual"].where(backtests["actual"] > 0, np.nan)
    return backtests.assign(
        weekly_error=backtests["weekly_error"] / positive_actual,
        baseline_error=backtests["baseline_error"] / positive_actual,
        is_covered=backtests["actual"].round(2).between(backtests["low"].round(2), backtests["high"].round(2)),
    )


def get_method_weights(workspace: Workspace, week_count: int) -> pd.DataFrame:
    """Return the `weight` of each `method` in the forecast of the next `week_count` weeks."""
    return _get_forecaster(workspace).summarize_weights(week_count)


@cached(persist=True)
def get_weekly_expectations(workspace: Workspace) -> pd.DataFrame:
    """Return `start`, `revenue`, `expected`, `low`, `high` and `is_unusual` for the weeks that end on the last date.

    Each week is forecast from earlier weeks only. Raises `InsufficientDataError` as `get_weekly_history` does.
    """
    return _get_forecaster(workspace).compute_expectations()


class ForecastParameters(TableParameters):
    days: int = Field(
        default=DEFAULT_FORECAST_DAYS, ge=1, le=366, description="The days ahead, rounded up to whole weeks."
    )


def _compute_forecast_table(request: TableRequest[ForecastParameters]) -> pd.DataFrame:
    if not get_weekly_history(request.workspace).shows_season:
        request.notify(UNKNOWN_SEASON_MESSAGE)
    return get_revenue_forecast(request.workspace, math.ceil(request.parameters.days / 7))


_INTERVAL_TEXT = "The result is expected between the low and the high figure four times in five."
FORECAST_TABLE = TableSpec(
    name="forecast",
    description=(
        "The shop's revenue in each 7 days from the day after the last sale, with 80% intervals for the week and for "
        "the running total. New customers are those whose first order is still to come."
    ),
    parameters=ForecastParameters,
    compute=_compute_forecast_table,
    columns={
        "start": Column("Week from", "date"),
        "revenue": Column("Forecast", "money"),
        "low": Column("Low", "money", description=_INTERVAL_TEXT),
        "high": Column("High", "money", description=_INTERVAL_TEXT),
        "cumulative_low": Column("Running total, low", "money", description=_INTERVAL_TEXT),
        "cumulative_high": Column("Running total, high", "money", description=_INTERVAL_TEXT),
        "existing_revenue": Column("Existing customers", "money", description="Those who have already ordered."),
        "new_revenue": Column("New customers", "money", description="Those whose first order is still to come."),
        "guest_revenue": Column("Guests", "money", description="Sales that name no customer."),
        "last_year": Column("Last year", "money", description="Revenue in the week 364 days earlier."),
    },
    precompute=True,
)
BACKTEST_COLUMNS = {
    "backtest_start": Column("Forecast from", "date"),
    "forecast": Column("Forecast", "money"),
    "low": FORECAST_TABLE.columns["low"],
    "high": FORECAST_TABLE.columns["high"],
    "actual": Column("Actual", "money"),
    "weekly_error": Column("Weekly error", "rate", description="The weeks' absolute errors, as a share of revenue."),
    "baseline_error": Column(
        "Error of recent average",
        "rate",
        description="The same for a forecast that repeats the last 13 weeks' average.",
    ),
    "is_covered": Column("In range", "boolean"),
}
TABLES = (FORECAST_TABLE,)
