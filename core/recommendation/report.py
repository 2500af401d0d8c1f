"""The report section and summary sentences of next-purchase predictions."""

from collections.abc import Iterator

import pandas as pd

from core.evaluation.count_intervals import describe_count_interval
from core.evaluation.summaries import format_evaluation_summary
from core.formatting import format_count, format_people
from core.recommendation.charts import plot_top_items
from core.recommendation.tables.lists import RecommendationTotals, get_recommendation_totals
from core.recommendation.tables.queries import build_recommendation_query, get_query_evaluations
from core.runtime.report_section import ReportContext, ReportSection


def build_recommendation_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the "Next purchases" section for the workspace of `context`."""
    workspace = context.workspace
    query = build_recommendation_query(workspace)
    totals = get_recommendation_totals(workspace, query, False, context.member_set)
    finding, detail = describe_recommendations(totals, query.horizon_days)
    if evaluations := get_query_evaluations(workspace, query):
        detail = f"{detail} {evaluations[0].grade}. {format_evaluation_summary(evaluations[0])}".strip()
    yield ReportSection("Next purchases", finding, detail, plot_top_items(totals.top_items))


def describe_recommendations(totals: RecommendationTotals, horizon_days: int) -> tuple[str, str]:
    """Return a headline for `totals` over `horizon_days`, and notes on its interval and on whom it counts."""
    buyer_count, notes = totals.customer_count - totals.non_buyer_count, []
    subject = format_count(buyer_count, "customer") if buyer_count else format_count(totals.customer_count, "contact")
    if totals.expected_purchases:
        headline = (
            f"Your {subject} should buy about {totals.expected_purchases:,.0f} of the items on their lists "
            f"in the next {horizon_days} days"
        )
        notes.append(describe_count_interval(totals.interval))
        if not totals.is_season_known:
            notes.append("With under a year of repeat purchases, the season is unknown.")
    else:
        headline = f"Here is what each of your {subject} is likeliest to buy"
    if buyer_count and totals.non_buyer_count:
        notes.append(f"Lists also cover {format_people(totals.non_buyer_count)} in your customers file with no orders.")
    if totals.is_sampled:
        notes.append("Totals are estimated from a sample of customers.")
    return headline, " ".join(notes)


def describe_item_buyers(buyers: pd.DataFrame, item_name: str, horizon_days: int) -> str | None:
    """Return a headline with the expected number of `buyers` of `item_name`, or None without probabilities."""
    if buyers["probability"].isna().all():
        return None
    subject = format_count(buyers["probability"].sum(), "customer")
    return f"About {subject} should buy “{item_name}” in the next {horizon_days} days"


def describe_refills(refills: pd.DataFrame, within_days: int) -> str:
    """Return a headline with how many of `refills` are due in the next `within_days`, and how many are past due."""
    past_due_count = int(refills["past_due"].sum())
    upcoming_count, period = len(refills) - past_due_count, f"due in the next {within_days} days"
    if not upcoming_count:
        return f"{format_count(past_due_count, 'refill is', 'refills are')} past due, and no others are {period}"
    headline = f"{format_count(upcoming_count, 'refill is', 'refills are')} {period}"
    return (
        f"{headline}, and {format_count(past_due_count, 'more is', 'more are')} past due"
        if past_due_count
        else headline
    )
