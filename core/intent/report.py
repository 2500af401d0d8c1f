"""The report section and summary sentences of purchase intent."""

from collections.abc import Iterator

import pandas as pd

from core.evaluation.count_intervals import describe_count_interval
from core.evaluation.result import EvaluationResult
from core.evaluation.summaries import format_evaluation_summary
from core.formatting import format_count, format_money, format_people, format_percent
from core.intent.spec import INTENT_MODEL
from core.intent.tables.predictions import compute_buyer_interval, get_buyer_predictions, get_default_config
from core.plotting.evaluation import plot_lift_curve
from core.runtime.model_selection import get_active_model
from core.runtime.report_section import ReportContext, ReportSection


def build_intent_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the "Intent" section if the workspace of `context` has an active intent model."""
    workspace = context.workspace
    if not workspace.has_table("events"):
        return
    config = get_default_config(workspace)
    if model := get_active_model(workspace, INTENT_MODEL, config):
        buyers = context.select_members(get_buyer_predictions(workspace, model))
        yield ReportSection(
            "Intent",
            describe_buyers(buyers, config.days),
            f"{describe_count_interval(compute_buyer_interval(workspace, model, buyers))} "
            f"{model.evaluation.grade}. {format_evaluation_summary(model.evaluation)}",
            plot_lift_curve(model.evaluation),
        )


def describe_buyers(buyers: pd.DataFrame, horizon_days: int) -> str:
    """Return a headline with the expected number of `buyers`, and of first-time buyers, within `horizon_days`."""
    horizon = format_count(horizon_days, "day")
    return (
        f"About {format_people(buyers['probability'].sum())} should buy in the next {horizon}, "
        f"{buyers.loc[buyers['first_purchase'], 'probability'].sum():,.0f} of them for the first time"
    )


def describe_top_decile_gain(evaluation: EvaluationResult) -> str:
    """Return a sentence with the share of buyers that `evaluation` found in the top 10% of the ranking."""
    if evaluation.grade == "Not graded":
        return "The test could not compare buyers with other people"
    top_decile = next(point for point in evaluation.lift if point.contacted >= 0.1)
    return f"The top 10% of the list held {format_percent(top_decile.model)} of those who went on to buy"


def describe_abandoned_carts(carts: pd.DataFrame, currency: str | None) -> str:
    """Return a headline with the customers and items in `carts`, and their total price in `currency` if known."""
    total_price = carts["price"].sum()
    price_text = f", worth about {format_money(total_price, currency)}" if total_price else ""
    customers = format_people(carts["customer_id"].nunique())
    return f"{customers} left {format_count(len(carts), 'item')} in a basket{price_text}"


def describe_funnel(steps: pd.DataFrame) -> str:
    """Return a headline with the conversion rate from the first to the last of one funnel's `steps`."""
    first_step, last_step = steps.iloc[0], steps.iloc[-1]
    conversion_rate = last_step["people"] / max(first_step["people"], 1)
    return (
        f"{first_step['funnel']}: {format_percent(conversion_rate)} "
        f"get from “{first_step['step']}” to “{last_step['step']}”"
    )


def describe_peak_activity(activity: pd.DataFrame) -> str:
    """Return a headline with the peak of `activity` (from `get_hourly_activity`): the weekday and any hour."""
    peak = activity.loc[activity["active_customers"].idxmax()]
    hour_text = f" at {peak['hour']}:00" if peak["hour"] >= 0 else ""
    return f"Most people are active on {peak['weekday']}s{hour_text}"
