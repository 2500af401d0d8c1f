"""Aggregations of sales rows, in Narwhals so that they run on any engine it supports."""

from typing import Any

import narwhals as nw

SalesRows = nw.LazyFrame[Any]


def build_day_expression() -> nw.Expr:
    """Return the expression `day`: `date` truncated to midnight."""
    return nw.col("date").dt.truncate("1d").alias("day")


def build_purchase_predicate() -> nw.Expr:
    """Return a predicate for a positive `amount`. Refunds and free lines count toward spend, but are not purchases."""
    return nw.col("amount") > 0


def aggregate_customer_days(sales: SalesRows) -> SalesRows:
    """Return one row per customer and day in `sales`, with net `spend`, and `gross` before refunds."""
    return (
        sales.with_columns(
            build_day_expression(), gross=nw.when(build_purchase_predicate()).then("amount").otherwise(0.0)
        )
        .group_by("customer_id", "day")
        .agg(spend=nw.col("amount").sum(), gross=nw.col("gross").sum())
    )


def aggregate_customer_spend(sales: SalesRows) -> SalesRows:
    """Return each customer's net `spend` in `sales`, rounded to cents."""
    # The inner rounding removes the floating-point error that depends on the summation order.
    return sales.group_by("customer_id").agg(spend=nw.col("amount").sum().round(6).round(2))


def aggregate_customer_totals(sales: SalesRows) -> SalesRows:
    """Return each customer's net `spend`, `visits` (days with a purchase), `first_visit` and `last_visit`."""
    return sum_customer_days(aggregate_customer_days(sales), "customer_id").with_columns(nw.col("spend").round(2))


def sum_customer_days(customer_days: SalesRows, *key_columns: str) -> SalesRows:
    """Return the columns of `aggregate_customer_totals` per `key_columns`, from `aggregate_customer_days`."""
    return (
        customer_days.with_columns(visit=nw.when(nw.col("gross") > 0).then("day"))
        .group_by(*key_columns)
        .agg(
            spend=nw.col("spend").sum().round(6),
            visits=nw.col("visit").count(),
            first_visit=nw.col("visit").min(),
            last_visit=nw.col("visit").max(),
        )
    )


def aggregate_daily_revenue(sales: SalesRows) -> SalesRows:
    """Return the net `revenue` of each `day` in `sales`."""
    return sales.with_columns(build_day_expression()).group_by("day").agg(revenue=nw.col("amount").sum().round(6))


def select_active_periods(sales: SalesRows, period: str) -> SalesRows:
    """Return the distinct `customer_id` and `period` of the purchases in `sales`. `period` is '1mo' or '1d'."""
    return (
        sales.filter(build_purchase_predicate())
        .select("customer_id", period=nw.col("date").dt.truncate(period))
        .unique()
    )


def aggregate_daily_lines(sales: SalesRows) -> SalesRows:
    """Return `sales` summed by customer, day and all other columns, with purchases and refunds in separate rows.

    A customer's day counts as one order, so a later roll-up of that day replaces it.
    """
    group_columns = [name for name in sales.columns if name not in ("date", "amount")]
    return (
        sales.with_columns(date=build_day_expression().cast(nw.Date), is_purchase=build_purchase_predicate())
        .group_by(*group_columns, "date", "is_purchase")
        .agg(nw.col("amount").sum().round(6))
        .drop("is_purchase")
        .with_columns(order_id=nw.concat_str(nw.col("date").cast(nw.String), "customer_id", separator=" "))
    )
