"""Insights, ranked by a heuristic estimate of the revenue that each affects in four weeks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from core.analytics.tables.overview import (
    format_metric,
    get_primary_metric,
    get_recent_totals,
    get_repeat_rate,
    get_sales_summary,
)
from core.datasets.sales import get_first_date, get_last_date, has_guest_sales
from core.formatting import format_count, format_money, format_percent
from core.runtime.amounts import has_amounts
from core.runtime.cache import cached
from core.segments.lifecycle import ACTIVE, NEW, YEAR_DAYS
from core.segments.lifecycle_report import describe_stages
from core.segments.lifecycle_tables import get_lifecycle_stages, get_win_back_customers
from core.segments.tables import get_spend_group_summary
from core.storage.workspace import Workspace

INSIGHT_COUNT = 3
INSIGHT_PERIOD_DAYS = 28
"""The insight texts call this period four weeks."""
ASSUMED_LIFT = 0.1
"""The share of a group's spend that a campaign is assumed to add. It is a ranking weight, not a forecast."""
REVENUE_DECLINE_RATIO = 0.95
"""A decline is reported if revenue is below this multiple of the previous period's."""


@dataclass(frozen=True)
class Insight:
    """An observation with a recommended action, and a link to the `page` and `tab` that show the details."""

    headline: str
    advice: str
    page: str
    link_label: str
    revenue_impact: float
    """The heuristic estimate by which insights are ranked."""
    tab: str | None = None


@cached()
def get_insights(workspace: Workspace) -> list[Insight]:
    """Return the `INSIGHT_COUNT` insights of `workspace` with the highest `revenue_impact`, in descending order."""
    has_customers = get_sales_summary(workspace)["customers"].item() > 0
    insights = list(_generate_customer_insights(workspace)) if has_customers else []
    insights += _generate_decline_insights(workspace, has_customers)
    return sorted(insights, key=lambda insight: -insight.revenue_impact)[:INSIGHT_COUNT]


def _generate_customer_insights(workspace: Workspace) -> Iterator[Insight]:
    currency, stages, shows_money = workspace.currency, get_lifecycle_stages(workspace), has_amounts(workspace)
    history_days = (get_last_date(workspace) - get_first_date(workspace)).days + 1
    period_fraction = min(INSIGHT_PERIOD_DAYS / history_days, 1)
    annual_fraction = max(period_fraction, INSIGHT_PERIOD_DAYS / YEAR_DAYS)
    has_items = workspace.has_field("transactions", "item")
    prediction_page = "purchases" if has_items else "value"

    if len(win_back_customers := get_win_back_customers(workspace)):
        headline, advice = describe_stages(stages, currency, shows_money=shows_money)
        yield Insight(
            headline=headline,
            advice=advice,
            page="segments",
            link_label="See who they are",
            revenue_impact=win_back_customers["annual_spend"].sum() * annual_fraction,
            tab="Lifecycle",
        )

    top_group = get_spend_group_summary(workspace).iloc[-1]
    if shows_money and top_group["revenue_share"] > 0:
        revenue_label = "revenue, excluding guests" if has_guest_sales(workspace) else "revenue"
        yield Insight(
            headline=f"Your top {format_count(top_group['customers'], 'customer')} account for "
            f"{format_percent(top_group['revenue_share'])} of {revenue_label}",
            advice=f"Each has spent at least {format_money(top_group['lowest'], currency)}. Keeping them matters most.",
            page="segments",
            link_label="See the spend groups",
            revenue_impact=ASSUMED_LIFT * top_group["revenue"] * period_fraction,
        )

    if len(new_customers := stages.loc[stages["stage"] == NEW]):
        additional_revenue = ASSUMED_LIFT * new_customers["annual_spend"].sum()
        gain_text = (
            f"{format_money(additional_revenue, currency)} in revenue"
            if shows_money
            else format_count(math.ceil(ASSUMED_LIFT * len(new_customers)), "more order")
        )
        yield Insight(
            headline=f"{format_percent(1 - get_repeat_rate(workspace))} of customers have bought only once",
            advice=f"{len(new_customers):,} of them {'is' if len(new_customers) == 1 else 'are'} still new. "
            f"If one in ten new customers bought as much again, that would bring {gain_text}.",
            page=prediction_page,
            link_label="See what to offer them" if has_items else "See who may return",
            revenue_impact=additional_revenue,
        )

    # The stages are as of the last customer sale, and guest sales can be later.
    guest_only_days = (get_sales_summary(workspace)["last_date"].iloc[0] - get_last_date(workspace)).days
    active_buyers = stages.loc[stages["stage"] == ACTIVE]
    if len(active_buyers) and guest_only_days < INSIGHT_PERIOD_DAYS:
        yield Insight(
            headline=f"{format_count(len(active_buyers), 'repeat customer is', 'repeat customers are')} on schedule",
            advice="Their habits make them the easiest to predict, and to remind at the right time.",
            page=prediction_page,
            link_label="See what they will buy next" if has_items else "See when they will return",
            revenue_impact=ASSUMED_LIFT / 2 * active_buyers["annual_spend"].sum() * annual_fraction,
        )


def _generate_decline_insights(workspace: Workspace, has_customers: bool) -> Iterator[Insight]:
    metric = get_primary_metric(workspace)
    current_total, previous_total = get_recent_totals(workspace, INSIGHT_PERIOD_DAYS)
    if previous_total is None or previous_total <= max(current_total / REVENUE_DECLINE_RATIO, 0):
        return
    current_text, previous_text = (format_metric(workspace, total) for total in (current_total, previous_total))
    decline_text = format_percent(1 - current_total / previous_total)
    yield Insight(
        headline=f"{metric.capitalize()} fell {decline_text} in the last four weeks",
        advice=f"The total was {current_text}, after {previous_text} in the four weeks before.",
        page="segments" if has_customers else "data",
        link_label="See who moved" if has_customers else "Check that your sales are complete",
        revenue_impact=previous_total - current_total,
        tab="Moves" if has_customers else None,
    )
