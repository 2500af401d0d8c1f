"""Sentences about the whole business, and the overview and insight sections of the report."""

from collections.abc import Iterator

import altair as alt
import pandas as pd

from core.analytics.charts import plot_sales_trend
from core.analytics.cohorts import PeriodRange
from core.analytics.tables.insights import get_insights
from core.analytics.tables.overview import BusinessOverview, get_business_overview
from core.formatting import format_count, format_date, format_money, format_percent
from core.runtime.report_section import ReportContext, ReportSection


def build_business_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the sales overview section for the workspace of `context`."""
    overview = get_business_overview(context.workspace)
    yield ReportSection("The business", *describe_business(overview), plot_overview_trend(overview))


def build_insight_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the section that lists the insights for the workspace of `context`, if there are any."""
    if bullet_points := [(insight.headline, insight.advice) for insight in get_insights(context.workspace)]:
        yield ReportSection("Next steps", "What is worth acting on", bullet_points=bullet_points)


def plot_overview_trend(overview: BusinessOverview) -> alt.Chart:
    """Return the chart of the trend in `overview`."""
    return plot_sales_trend(overview.trend, overview.periods.unit, overview.currency, overview.metric)


def describe_business(overview: BusinessOverview) -> tuple[str, str]:
    """Return a headline and a detail text for `overview`."""
    shows_money, orders_text = overview.metric == "revenue", format_count(overview.order_count, "order")
    revenue_text, customer_revenue_text, guest_revenue_text = (
        format_money(amount, overview.currency)
        for amount in (overview.revenue, overview.customer_revenue, overview.guest_revenue)
    )
    dates_text = f"from {format_date(overview.periods.first_day)} to {format_date(overview.periods.last_day)}"
    if overview.repeat_rate is None:
        headline = f"Your revenue was {revenue_text}, from {orders_text}" if shows_money else f"You had {orders_text}"
        return headline, f"Sales {dates_text}. All are guest sales, which name no customer."
    customers_text = format_count(overview.customer_count, "customer")
    repeat_text = f"{format_percent(overview.repeat_rate)} came back for more"
    detail = f"{orders_text} {dates_text}{', including guest orders' if overview.has_guests else ''}."
    if not shows_money:
        return f"{customers_text} bought from you, and {repeat_text}", f"{detail} These sales have no amounts."
    if not overview.has_guests:
        return f"{customers_text} spent {revenue_text}, and {repeat_text}", detail
    return (
        f"{customers_text} and your guests spent {revenue_text}",
        f"{detail} Customers spent {customer_revenue_text}, and {repeat_text}. "
        f"Guests, whose sales name no customer, spent {guest_revenue_text}.",
    )


def describe_imported_sales(sales_summary: pd.DataFrame) -> str:
    """Return a headline with the numbers of orders and customers in the one-row `sales_summary`."""
    totals = sales_summary.iloc[0]
    buyers = [format_count(totals["customers"], "customer")] if totals["customers"] else []
    buyers += ["guests"] if totals["guest_revenue"] else []
    return f"You have {format_count(totals['orders'], 'order')} from {' and '.join(buyers) or '0 customers'}"


def describe_retention(retention: pd.DataFrame, periods: PeriodRange) -> str:
    """Return a headline with the retention after one period, pooled over the cohorts in `retention`.

    The opening cohort of `periods` includes customers who predate the data, so it is used only if there is no other.
    """
    cohorts = retention[retention["later"] == 1]
    new_cohorts = cohorts[cohorts["cohort"] > periods.first_day]
    cohorts, subject = (new_cohorts, "new customers") if len(new_cohorts) else (cohorts, "customers")
    retention_rate = cohorts["customers"].sum() / cohorts["size"].sum()
    return f"{format_percent(retention_rate)} of {subject} buy again the next {periods.unit}"
