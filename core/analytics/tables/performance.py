"""A period's metrics against the previous period and last year, and the values that moved revenue."""

from datetime import date
from typing import Annotated

import pandas as pd
from pydantic import Field

from core.analytics.performance import (
    Baseline,
    Period,
    classify_customers,
    compute_daily_totals,
    compute_period_metrics,
    select_period_rows,
)
from core.analytics.tables.breakdowns import find_breakdown, label_values, list_breakdowns
from core.analytics.tables.customer_days import (
    filter_by_member_mask,
    get_customer_days,
    get_customer_ids,
    get_customer_order_days,
    get_data_period,
    query_member_sales,
)
from core.errors import InsufficientDataError, UserError
from core.formatting import format_date
from core.runtime.amounts import NO_AMOUNTS_MESSAGE, has_amounts
from core.runtime.cache import cached
from core.runtime.columns import CUSTOMER_ID, ITEM, Column, Columns
from core.runtime.table_spec import TableParameters, TableRequest, TableSpec
from core.segments.lifecycle import compute_lapsed_days, compute_shop_gap
from core.storage.workspace import Workspace

DEFAULT_PERIOD_DAYS = 28
MIN_DATE, MAX_DATE = date(1900, 1, 1), date(2200, 1, 1)
METRICS: Columns = {
    "revenue": Column("Revenue", "money", description="After discounts and refunds. Includes any guest sales."),
    "orders": Column(
        "Orders",
        "integer",
        description="Orders with at least one sale. Without order ids, a customer's day is one order.",
    ),
    "average_order_value": Column("AOV", "money", description="Average order value: revenue divided by orders."),
    "refunds": Column("Refunds", "money", description="Returns and other credits dated in the period."),
    "customers": Column("Customers", "integer", description="Customers with an order in the period, without guests."),
    "orders_per_customer": Column("Orders per customer", "number"),
    "new_customers": Column("New customers", "integer", description="Their first order in your data is in the period."),
    "returning_customers": Column(
        "Returning customers", "integer", description="They ordered before the period, and had not lapsed."
    ),
    "reactivated_customers": Column(
        "Reactivated customers", "integer", description="They came back after a gap long enough to count as lapsed."
    ),
    "guest_orders": Column("Guest orders", "integer", description="Orders that name no customer."),
    "new_revenue": Column("Revenue from new customers", "money"),
    "returning_revenue": Column("Revenue from returning customers", "money"),
    "reactivated_revenue": Column("Revenue from reactivated customers", "money"),
    "guest_revenue": Column("Guest revenue", "money"),
}
PERIOD_CUSTOMER_COLUMNS: Columns = {
    "customer_id": CUSTOMER_ID,
    "orders": Column("Orders", "integer"),
    "revenue": Column("Revenue", "money"),
}


@cached()
def get_lapse_days(workspace: Workspace) -> int:
    """Return the days without an order after which a customer with the shop's usual gap is lapsed."""
    days = get_customer_order_days(workspace)
    totals = days.assign(
        first_visit=pd.to_datetime(days["first_day"], unit="D"), last_visit=pd.to_datetime(days["last_day"], unit="D")
    )
    return int(compute_lapsed_days(compute_shop_gap(totals)))


def _get_period_rows(workspace: Workspace, period: Period, member_set: str | None) -> pd.DataFrame:
    return filter_by_member_mask(workspace, select_period_rows(get_customer_days(workspace), period), member_set)


def get_default_period(workspace: Workspace) -> Period:
    """Return the last `DEFAULT_PERIOD_DAYS` of the data, or all of it if it is shorter."""
    data_period = get_data_period(workspace)
    return Period.from_last_days(data_period.end, min(DEFAULT_PERIOD_DAYS, data_period.day_count))


def list_covered_baselines(workspace: Workspace, period: Period) -> list[Baseline]:
    """Return the baselines of `period` that the data covers completely."""
    baselines: list[Baseline] = ["previous", "last_year"]
    return [name for name in baselines if get_data_period(workspace).contains(period.get_baseline(name))]


@cached()
def get_performance(workspace: Workspace, period: Period, member_set: str | None = None) -> pd.DataFrame:
    """Return `current`, `previous` and `last_year` for each of `METRICS`, indexed by `metric`.

    `previous` is NaN if the data covers none of its period, and `last_year` unless it covers all. Sales without
    amounts have no money metrics.
    """
    periods = {"current": period}
    if get_data_period(workspace).overlaps(previous_period := period.get_baseline("previous")):
        periods["previous"] = previous_period
    if "last_year" in list_covered_baselines(workspace, period):
        periods["last_year"] = period.get_baseline("last_year")
    metrics = {
        name: compute_period_metrics(_get_period_rows(workspace, dates, member_set), dates, get_lapse_days(workspace))
        for name, dates in periods.items()
    }
    names = [name for name, column in METRICS.items() if column.format != "money" or has_amounts(workspace)]
    return pd.DataFrame(metrics).reindex(pd.Index(names, name="metric"), columns=["current", "previous", "last_year"])


@cached()
def get_daily_comparison(workspace: Workspace, period: Period, member_set: str | None = None) -> pd.DataFrame:
    """Return each `date` of `period` with its revenue (orders, without amounts) as `current`.

    Each covered baseline is a further column, with the value of the same day of that period.
    """
    column = "revenue" if has_amounts(workspace) else "orders"
    table = pd.DataFrame({"date": pd.date_range(period.start, period.end)})
    baselines = {name: period.get_baseline(name) for name in list_covered_baselines(workspace, period)}
    for name, dates in [("current", period), *baselines.items()]:
        table[name] = compute_daily_totals(_get_period_rows(workspace, dates, member_set), dates, column)
    return table


@cached()
def get_period_customers(
    workspace: Workspace, period: Period, customer_type: str, member_set: str | None = None
) -> pd.DataFrame:
    """Return `PERIOD_CUSTOMER_COLUMNS` for the customers of `customer_type` in `period`, by descending revenue."""
    buyers = classify_customers(_get_period_rows(workspace, period, member_set), period, get_lapse_days(workspace))
    buyers = buyers[buyers["type"] == customer_type].sort_values("revenue", ascending=False, kind="stable")
    table = buyers.assign(customer_id=get_customer_ids(workspace, buyers))[list(PERIOD_CUSTOMER_COLUMNS)]
    return table.round(2).reset_index(drop=True)


@cached(persist=True)
def get_daily_breakdown(workspace: Workspace, by: str) -> pd.DataFrame:
    """Return the net `amount` of each `date` and `value` of the breakdown `by`."""
    value_sql = find_breakdown(workspace, by).value_sql
    return query_member_sales(
        workspace,
        None,
        f"SELECT date::DATE AS date, {value_sql} AS value, sum(amount) AS amount FROM member_sales GROUP BY 1, 2",
    )


@cached()
def get_drivers(
    workspace: Workspace, period: Period, by: str, baseline: Baseline = "previous", member_set: str | None = None
) -> pd.DataFrame:
    """Return `DRIVERS_TABLE` for the breakdown `by`, with `baseline` as `previous`, by descending absolute `change`."""
    if not has_amounts(workspace):
        raise InsufficientDataError(f"This needs revenue. {NO_AMOUNTS_MESSAGE}")
    breakdown = find_breakdown(workspace, by)
    is_current, is_previous = (
        f"(date >= DATE '{dates.start}' AND date < DATE '{dates.end}' + 1)"
        for dates in (period, period.get_baseline(baseline))
    )
    totals_sql = f"""round(coalesce(sum(amount) FILTER {is_current}, 0), 6) AS current,
        round(coalesce(sum(amount) FILTER {is_previous}, 0), 6) AS previous"""
    filter_sql = f"WHERE {is_current} OR {is_previous} GROUP BY 1"
    # A roll-up by day and item is about as large as the sales, and one for an audience would scan all of them.
    if breakdown.name == "item" or member_set:
        column = "item" if breakdown.name == "item" else "value"
        totals_query = f"SELECT {breakdown.value_sql} AS {column}, {totals_sql} FROM member_sales {filter_sql}"
        table = query_member_sales(workspace, member_set, totals_query).astype({column: "str"})
    else:
        daily_amounts = get_daily_breakdown(workspace, breakdown.name)
        table = workspace.query(f"SELECT value, {totals_sql} FROM daily {filter_sql}", daily=daily_amounts)
    table = table.assign(
        name=label_values(workspace, breakdown, table.iloc[:, 0]),
        change=(table["current"] - table["previous"]).round(6),
    )
    table = table.assign(rank=-table["change"].abs()).sort_values(["rank", "name"], ignore_index=True)
    return table[[name for name in DRIVERS_TABLE.columns if name in table]]


def precompute_performance(workspace: Workspace) -> None:
    """Compute the roll-ups that the Home and Performance pages read."""
    get_performance(workspace, get_default_period(workspace))
    for name in list_breakdowns(workspace).keys() - {"item"}:
        get_daily_breakdown(workspace, name)


class PeriodParameters(TableParameters):
    start: Annotated[
        str | None,
        Field(description=f"The first date, as YYYY-MM-DD. By default, {DEFAULT_PERIOD_DAYS} days are used."),
    ] = None
    end: Annotated[str | None, Field(description="The last date, inclusive. By default, the last in the data.")] = None


class DriverParameters(PeriodParameters):
    by: str = Field(default="item", description="`item`, `category` or a dimension.")


def parse_date_option(option_name: str, text: str) -> date:
    """Return the date in `text`. Raises `UserError`, naming `option_name`, unless it is an ISO date in range."""
    try:
        if MIN_DATE <= (parsed_date := date.fromisoformat(text)) <= MAX_DATE:
            return parsed_date
    except ValueError:
        pass
    raise UserError(f"Invalid value {text} for {option_name}. Use YYYY-MM-DD, from {MIN_DATE} to {MAX_DATE}.")


def _resolve_period[P: PeriodParameters](request: TableRequest[P]) -> Period:
    parameters, data_period = request.parameters, get_data_period(request.workspace)
    end = parse_date_option("--end", parameters.end) if parameters.end else data_period.end
    period = Period.from_last_days(end, DEFAULT_PERIOD_DAYS)
    if parameters.start:
        period = Period(parse_date_option("--start", parameters.start), end)
    if period.start > period.end:
        raise UserError(f"--start ({period.start}) is after --end ({period.end}).")
    if not data_period.contains(Period(period.get_baseline("previous").start, period.end)):
        request.notify(
            f"The sales run from {format_date(data_period.start)} to {format_date(data_period.end)}, "
            "so they do not cover all of this period and the one before."
        )
    return period


PERFORMANCE_TABLE = TableSpec(
    name="performance",
    description=(
        "A period against the equally long one before, and against 364 days earlier (empty unless the data covers it). "
        f"The metrics are {', '.join(f'`{name}`' for name in METRICS)}."
    ),
    parameters=PeriodParameters,
    compute=lambda request: get_performance(
        request.workspace, _resolve_period(request), request.member_set
    ).reset_index(),
    columns={
        "metric": Column("Metric"),
        "current": Column("This period", "number"),
        "previous": Column("Period before", "number"),
        "last_year": Column("Last year", "number"),
    },
    precompute=precompute_performance,
    applies_audience=True,
)
DRIVERS_TABLE = TableSpec(
    name="drivers",
    description="Revenue by item, category or dimension against the period before. The changes sum to the total.",
    parameters=DriverParameters,
    compute=lambda request: get_drivers(
        request.workspace, _resolve_period(request), request.parameters.by, "previous", request.member_set
    ),
    columns={
        "name": Column("Name"),
        "current": Column("This period", "money"),
        "previous": Column("Period before", "money"),
        "change": Column("Change", "money"),
        "item": ITEM.as_optional(),
    },
    applies_audience=True,
)
TABLES = (PERFORMANCE_TABLE, DRIVERS_TABLE)
