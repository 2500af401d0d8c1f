"""The report sections on an audience's totals and on products."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from core.analytics.cohorts import compute_trend
from core.analytics.performance_charts import plot_movers
from core.analytics.performance_report import describe_movers, format_period, get_report_period
from core.analytics.product_report import LEADER_COUNT, LEVEL_NOUNS, describe_concentration
from core.analytics.report import build_business_sections, describe_business, plot_overview_trend
from core.analytics.tables.customer_days import filter_by_member_mask, get_customer_days
from core.analytics.tables.overview import get_business_overview
from core.analytics.tables.performance import get_drivers, list_covered_baselines
from core.analytics.tables.products import get_product_totals, list_product_levels
from core.formatting import format_money, format_percent
from core.runtime.amounts import has_amounts
from core.runtime.report_section import ReportContext, ReportSection
from core.segments.tables import get_customer_totals


def build_overview_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the totals and trend of the audience of `context`, or of the whole business if it has none."""
    if context.member_set is None:
        yield from build_business_sections(context)
        return
    workspace, shop = context.workspace, get_business_overview(context.workspace)
    if (visits := context.select_members(get_customer_totals(workspace))["visits"]).empty:
        return
    rows = filter_by_member_mask(workspace, get_customer_days(workspace), context.member_set)
    overview = replace(
        shop,
        trend=compute_trend(rows[shop.metric].groupby(pd.to_datetime(rows["day"], unit="D")).sum(), shop.periods),
        order_count=int(rows["orders"].sum()),
        customer_count=len(visits),
        customer_revenue=float(rows["revenue"].sum()),
        guest_revenue=0.0,
        has_guests=False,
        repeat_rate=float((visits > 1).sum() / max((visits > 0).sum(), 1)),
    )
    headline, detail = describe_business(overview)
    detail += f" This audience is {format_percent(len(visits) / shop.customer_count)} of your customers."
    yield ReportSection("The audience", headline, detail, plot_overview_trend(overview))


def build_mover_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the products whose revenue changed most in the period of `context`, if the sales cover the one before."""
    workspace, period = context.workspace, get_report_period(context)
    if "previous" not in list_covered_baselines(workspace, period):
        return
    drivers = get_drivers(workspace, period, list_product_levels(workspace)[0], "previous", context.member_set)
    if len(drivers := drivers[drivers["change"].round(2) != 0]):
        yield ReportSection(
            "Biggest movers",
            describe_movers(drivers, workspace.currency),
            f"The largest changes in revenue from {format_period(period)}, against the period before.",
            plot_movers(drivers, workspace.currency),
        )


def build_product_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the best sellers of `context`, over all its sales."""
    workspace = context.workspace
    level, metric = list_product_levels(workspace)[0], "revenue" if has_amounts(workspace) else "units"
    products = get_product_totals(workspace, level, context.member_set)
    if (products := products[products["is_product"]]).empty:
        return
    leaders = products.nlargest(LEADER_COUNT, metric)
    singular_noun, plural_noun = LEVEL_NOUNS[level]
    columns = {singular_noun: leaders["label"]}
    if metric == "revenue":
        columns["Revenue"] = leaders["revenue"].map(lambda amount: format_money(amount, workspace.currency))
    columns["Units"] = leaders["units"].map("{:,.0f}".format)
    if leaders["customers"].any():
        columns["Buyers"] = leaders["customers"].map("{:,.0f}".format)
        columns["Bought again by"] = leaders["repeat_rate"].map(format_percent, na_action="ignore").fillna("–")
    yield ReportSection(
        "Best sellers",
        describe_concentration(products, plural_noun, metric),
        "Over all your sales, without postage and fees.",
        table=pd.DataFrame(columns),
    )
