"""Report sections and sentences about campaign results and experiments."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from core.campaigns.arms import DetectableLift
from core.campaigns.charts import plot_order_rates
from core.campaigns.config import CampaignConfig
from core.campaigns.coverage import format_date_ranges
from core.campaigns.lift import DEFAULT_RELATIVE_EFFECT
from core.campaigns.offers import DISCOUNT_RESPONSE_SLOPE, FULL_RESPONSE_PROBABILITY
from core.campaigns.tables.experiment_analysis import UpliftResult
from core.campaigns.tables.offer_terms import get_plan_name
from core.campaigns.tables.plans import PlanTotals, find_newest_plan, get_plan_totals
from core.campaigns.tables.results import (
    CampaignOutcome,
    PlanResult,
    get_plan_result,
    list_launched_plans,
)
from core.errors import InsufficientDataError
from core.formatting import format_count, format_date, format_money, format_people, format_percent
from core.runtime.amounts import has_amounts
from core.runtime.report_section import ReportContext, ReportSection

MAX_REPORTED_PLANS = 3
MIN_DISPLAYED_ORDERS = 0.05
"""A lower number of orders per 100 people is shown as 0.0, so no lift is quoted relative to it."""


def build_campaign_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield a section for each of the newest launched plans whose sales have been imported.

    If the newest plan has no results yet, its expected sales and margin come first.
    """
    workspace, outcome_sections = context.workspace, {}
    for plan in list_launched_plans(workspace)[:MAX_REPORTED_PLANS]:
        with suppress(InsufficientDataError):
            result = get_plan_result(workspace, plan)
            chart = plot_order_rates(result.list_order_rates()) if result.total.order_lift else None
            name = get_plan_name(plan) + "," if plan.is_composed else "Campaigns"
            texts = describe_plan_result(result, workspace.currency, has_amounts=has_amounts(workspace))
            outcome_sections[plan.id] = ReportSection(
                f"{name} launched on {format_date(plan.send_date)}", *texts, chart
            )
    newest_plan = find_newest_plan(workspace)
    if newest_plan and newest_plan.id not in outcome_sections and has_amounts(workspace):
        totals, config = get_plan_totals(workspace, newest_plan), CampaignConfig.model_validate(newest_plan.settings)
        if totals.recipient_count:
            headline, detail = describe_plan_totals(totals, workspace.currency)
            yield ReportSection("Planned campaigns", headline, f"{detail} {describe_plan_assumptions(config)}")
    yield from outcome_sections.values()


def format_money_range(low: float, high: float, currency: str | None) -> str:
    """Return the amounts `low` and `high` as '£500 to £2,000'."""
    return f"{format_money(low, currency)} to {format_money(high, currency)}"


def describe_plan_totals(totals: PlanTotals, currency: str | None) -> tuple[str, str]:
    """Return a headline with the expected extra sales in `totals`, and a detail with the margin and both ranges."""
    revenue, cost, margin = (
        format_money(amount, currency) for amount in (totals.extra_revenue, totals.cost, totals.extra_margin)
    )
    return (
        f"Offers to {format_people(totals.recipient_count)} may add about {revenue} in sales",
        f"The range is {format_money_range(totals.extra_revenue_low, totals.extra_revenue_high, currency)}. "
        f"After product costs and {cost} for the offers, the extra margin is {margin} "
        f"({format_money_range(totals.extra_margin_low, totals.extra_margin_high, currency)}). "
        f"If everyone used their offer, it would cost {format_money(totals.worst_case_cost, currency)}.",
    )


def describe_plan_assumptions(config: CampaignConfig) -> str:
    """Return the assumptions behind the expected sales and margin of a plan with `config`."""
    return (
        f"These are assumptions, until the holdout tests them: within {format_count(config.offer_days, 'day')}, "
        f"a message brings in {format_percent(config.response_rate)} of those who would not have bought, and an "
        f"offer worth 10% of their order another {format_percent(DISCOUNT_RESPONSE_SLOPE / 10)}; proportionally fewer "
        f"among people with under a {format_percent(FULL_RESPONSE_PROBABILITY)} chance of buying anyway. Each places "
        f"their usual order, with a margin of {format_percent(config.default_margin)} where a product has none. "
        "Ranges run from half to twice that response. The cost includes offers used by people who would buy anyway."
    )


def describe_detectable_lift(lift: DetectableLift | None) -> str:
    """Return the smallest lifts in `lift` as orders per 100 people, and relative to the rate with no offer."""
    if lift is None:
        return "There are too few people, or too little history, to tell what lift this test can detect."
    baseline_orders, detectable_orders = 100 * lift.baseline_rate, 100 * (lift.baseline_rate + lift.holdout_lift)
    decimals = 0 if min(baseline_orders, 100 * lift.holdout_lift) >= 10 else 1
    rates = f"from {baseline_orders:,.{decimals}f} to {detectable_orders:,.{decimals}f} orders per 100 people"
    if baseline_orders >= MIN_DISPLAYED_ORDERS:
        rates = f"{lift.holdout_lift / lift.baseline_rate:,.0%}, {rates}"
    sentence = f"The smallest lift that this test can detect is {rates}."
    if lift.arm_lift:
        sentence += f" To find a winner, one offer must beat another by {100 * lift.arm_lift:,.1f} orders per 100."
    return sentence


def describe_plan_result(result: PlanResult, currency: str | None, *, has_amounts: bool = True) -> tuple[str, str]:
    """Return the headline and the detail for `result`. With several arms, they say whether one beat the others."""
    headline, detail = describe_campaign_outcome(result.total, currency, has_amounts=has_amounts)
    if not result.comparisons or result.total.pending_dates or not result.total.order_lift:
        return headline, detail
    best_name = next(iter(result.comparisons))[0]
    best_arm, best_title = result.arms[best_name], f"Offer {best_name[0]} ({best_name.partition(': ')[2]})"
    wins = [outcome.verdict == "it worked" for (name, _), outcome in result.comparisons.items() if name == best_name]
    if all(wins):
        comparison = f"Offer {best_name[0]} beat {'the other offer' if len(wins) == 1 else 'all the other offers'}."
    else:
        comparison = "No offer clearly beat the rest." if len(wins) > 1 else "The two offers are too close to call."
    if best_arm.order_lift and best_arm.verdict == "it worked" and (all(wins) or result.total.verdict != "it worked"):
        order_count = format_count(best_arm.compute_totals(best_arm.order_lift)[0], "order")
        headline = f"{best_title} {'won' if all(wins) else 'worked'}: about {order_count} more than with no offer"
    return headline, f"{comparison} {detail.replace('Extra orders:', 'Extra orders from all offers:')}"


def describe_campaign_outcome(
    outcome: CampaignOutcome, currency: str | None, *, has_amounts: bool = True
) -> tuple[str, str]:
    """Return the headline and the detail for `outcome`, with its revenue in `currency` if `has_amounts`."""
    order_lift, revenue_lift, pending_dates = outcome.order_lift, outcome.revenue_lift, outcome.pending_dates
    pending_note = f" Still to import: sales {format_date_ranges([pending_dates])}." if pending_dates else ""
    if not (order_lift and revenue_lift):
        holdout_size = format_count(outcome.holdout_count, "person was", "people were")
        return "Too small to tell", f"Only {holdout_size} held out.{pending_note}"
    orders, min_orders, max_orders = outcome.compute_totals(order_lift)
    revenue, min_revenue, max_revenue = (
        format_money(amount, currency) for amount in outcome.compute_totals(revenue_lift)
    )
    detail = f"Extra orders: {orders:,.0f} (95% interval {min_orders:,.0f} to {max_orders:,.0f})."
    if has_amounts:
        detail += f" Extra revenue: {revenue} ({min_revenue} to {max_revenue})."
    if pending_dates:
        remaining_days = format_count(pending_dates.day_count, "more day")
        return f"Still running: the verdict needs {remaining_days} of sales", detail + pending_note
    if order_lift.is_significant:
        order_count = format_count(abs(orders), "order")
        if order_lift.gain > 0:
            return f"It worked: about {order_count} more than without it", detail
        return f"It did harm: about {order_count} fewer", detail
    if order_lift.required_sample_size:
        effect = "a gain of this size" if order_lift.gain > 0 else f"a {DEFAULT_RELATIVE_EFFECT:.0%} gain"
        detail += f" It would take about {order_lift.required_sample_size:,} people to show {effect}."
    return "Too small to tell", detail


def describe_best_arm(summary: pd.DataFrame, control: str) -> tuple[str, str]:
    """Return the headline and the significance verdict for the treatment arm of `summary` that converted best."""
    conversion = summary.set_index("arm")["conversion"]
    best_arm = summary.set_index("arm").loc[conversion.drop(control).idxmax()]
    is_significant = best_arm["conversion_low"] > 0 or best_arm["conversion_high"] < 0
    verdict = "Chance cannot explain that gap" if is_significant else "That gap is too small to tell from chance"
    correction = f", allowing for picking the best of {len(summary) - 1} offers" if len(summary) > 2 else ""
    return (
        f"With “{best_arm.name}”, {best_arm['conversion']:.2%} converted, "
        f"against {conversion[control]:.2%} with “{control}”",
        f"{verdict}{correction}.",
    )


def describe_uplift(result: UpliftResult, arm: str) -> tuple[str, str]:
    """Return the headline for the treatment `arm` of `result`, and the list of features."""
    headline = "The model does not clearly beat mailing at random, so treat everyone alike"
    if result.curves[arm].beats_random:
        top_group = result.compute_group_gains(arm).iloc[0]
        headline = f"It moves some more than others, most of all where {top_group['feature']} is {top_group['value']}"
    return headline, result.describe_features()
