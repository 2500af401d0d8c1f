"""Sentences about cohorts, and their section of the report."""

from collections.abc import Iterator

import altair as alt
import pandas as pd
import scipy

from core.analytics.cohort_charts import plot_value_curves
from core.analytics.survival import find_repeat_quantile
from core.analytics.tables.breakdowns import PRODUCT_LEVELS, list_breakdowns
from core.analytics.tables.cohorts import (
    BY_MONTH,
    MIN_COHORT_SIZE,
    CohortQuery,
    find_value_model,
    get_cohort_summary,
    get_value_curves,
    select_comparable_cohorts,
    select_default_horizon,
)
from core.formatting import format_count, format_money, format_percent
from core.plotting.charts import plot_intervals
from core.plotting.theme import create_money_axis
from core.runtime.amounts import has_amounts
from core.runtime.report_section import ReportContext, ReportSection

RANKED_COHORT_COUNT, CHARTED_COHORT_COUNT = 10, 6
SIGNIFICANCE_LEVEL = 0.05


def describe_overall_cohort(overall: pd.Series, day: int, measure: str | None, currency: str | None) -> str:
    """Return a headline for `overall`, a row of `get_cohort_summary`. `measure` is `revenue`, `margin` or None."""
    subject = "customer" if overall["is_opening"] else "new customer"
    repeat_text = format_percent(overall["repeat_rate"])
    if measure is None:
        return f"{repeat_text} of {subject}s order again within {day} days"
    value_text = format_money(overall["value"], currency)
    return f"A {subject} brings {value_text} of {measure} in {day} days, and {repeat_text} order again"


def rank_cohorts(summary: pd.DataFrame, query: CohortQuery) -> pd.DataFrame:
    """Return the comparable cohorts of `summary` by descending `value_low`, so that one large order does not win."""
    return select_comparable_cohorts(summary, query).sort_values("value_low", ascending=False, kind="stable")


def list_charted_cohorts(sizes: pd.DataFrame, query: CohortQuery, count: int = CHARTED_COHORT_COUNT) -> list[str]:
    """Return the latest `count` comparable months in `sizes`, a cohort summary, or the largest other cohorts."""
    cohorts = select_comparable_cohorts(sizes, query)["cohort"]
    return (cohorts.tail(count) if query.by == BY_MONTH else cohorts.head(count)).tolist()


def describe_best_cohort(
    summary: pd.DataFrame, overall: pd.Series, query: CohortQuery, day: int, currency: str | None
) -> tuple[str, str]:
    """Return a headline about the latest month or the best other cohort of `summary`, and a detail."""
    ranking = rank_cohorts(summary, query)
    cohort = ranking.sort_values("cohort").iloc[-1] if query.by == BY_MONTH else ranking.iloc[0]
    value_text, overall_text, later_text, overall_later_text = (
        format_money(value, currency)
        for value in (
            cohort["value"],
            overall["value"],
            cohort["value"] - cohort["first_value"],
            overall["value"] - overall["first_value"],
        )
    )
    subject = f"Customers who start with {cohort['cohort']}"
    if query.by == BY_MONTH:
        subject = f"Customers from {pd.Period(cohort['cohort']).strftime('%B %Y')}"
    headline = f"{subject} bring {value_text} each in {day} days"
    detail = f"From {format_count(cohort['customers'], 'customer')} observed that long."
    if len(summary) == 1:
        return headline, detail
    detail += f" After the first day, each brings {later_text}, against {overall_later_text} on average."
    if not _differs_from_mean(cohort, overall["value"], 1 if query.by == BY_MONTH else len(ranking)):
        detail += " The difference from the average could be chance."
    return f"{headline}, against {overall_text} on average", detail


def _differs_from_mean(cohort: pd.Series, mean: float, comparison_count: int) -> bool:
    """A two-sided t test of `cohort` against `mean`, with the Bonferroni correction for `comparison_count`."""
    if cohort["customers"] < MIN_COHORT_SIZE:
        return False
    critical_value, corrected_value = (
        scipy.special.stdtrit(cohort["customers"] - 1, 1 - SIGNIFICANCE_LEVEL / 2 / count)
        for count in (1, comparison_count)
    )
    standard_error = (cohort["value_high"] - cohort["value"]) / critical_value
    return bool(abs(cohort["value"] - mean) > corrected_value * standard_error)


def plot_cohort_ranking(summary: pd.DataFrame, query: CohortQuery, day: int, currency: str | None) -> alt.LayerChart:
    """Return the value and interval of the latest months, or of the best other cohorts, in `summary`."""
    table = rank_cohorts(summary, query)
    table = table.sort_values("cohort", ascending=False) if query.by == BY_MONTH else table
    table = table.head(RANKED_COHORT_COUNT).rename(columns={"value_low": "low", "value_high": "high"})
    title = f"Per customer in {day} days, with the 95% interval"
    return plot_intervals(table[["cohort", "value", "low", "high"]], "cohort", title, create_money_axis(currency))


def describe_first_window(retention: pd.DataFrame) -> str:
    """Return a headline with the first and the latest window of `retention`, which has one cohort."""
    windows = retention[(retention["customers"] >= MIN_COHORT_SIZE) | (retention["day"] == retention["day"].min())]
    headline = f"{format_percent(windows['share'].iloc[0])} order again in their first 30 days"
    if len(windows) == 1:
        return headline
    start_day, end_day = windows["day"].iloc[-2] + 1, windows["day"].iloc[-1]
    return f"{headline}, and {format_percent(windows['share'].iloc[-1])} order in days {start_day} to {end_day}"


def describe_second_order(curve: pd.DataFrame) -> str:
    """Return a headline for `curve`, a result of `estimate_repeat_curve`."""
    if (median_days := find_repeat_quantile(curve, 0.5)) is None:
        return "Too few customers have ordered a second time to say when they do"
    end = curve.iloc[-1]
    return (
        f"{format_percent(end['share'])} order again within {format_count(end['day'], 'day')}, "
        f"and half of those do so within {format_count(median_days, 'day')}"
    )


def describe_break_even(margin: float, day: int, currency: str | None) -> str:
    """Return a headline with the highest acquisition cost that `margin` per customer recovers in `day` days."""
    return f"You can spend up to {format_money(max(margin, 0), currency)} on a customer and earn it back in {day} days"


def describe_payback(payback: pd.Series, acquisition_cost: float, currency: str | None) -> str:
    """Return a headline for `payback`, a row of `compute_payback`."""
    cost_text = format_money(acquisition_cost, currency)
    if pd.isna(payback["payback_days"]):
        verb = "is expected to return" if payback["is_projected"] else "returns"
        value_text = format_money(payback["last_value"], currency)
        return f"A customer who costs {cost_text} {verb} only {value_text} of margin in {payback['last_day']} days"
    if payback["payback_days"] == 0:
        return f"A customer who costs {cost_text} pays back on the day of the first order"
    verb = "is expected to pay" if payback["is_projected"] else "pays"
    return f"A customer who costs {cost_text} {verb} back in about {format_count(payback['payback_days'], 'day')}"


def build_cohort_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the value of recent monthly cohorts, and the first product that brings the most, for `context`."""
    workspace, query = context.workspace, CohortQuery(member_set=context.member_set)
    day, currency = select_default_horizon(workspace, query), workspace.currency
    overall = get_cohort_summary(workspace, query.as_overall(), day)
    if overall.empty or not has_amounts(workspace):
        return
    model, overall_row = find_value_model(workspace), overall.iloc[0]
    cohorts = list_charted_cohorts(get_cohort_summary(workspace, query, 0), query)
    yield ReportSection(
        "Cohorts",
        describe_overall_cohort(overall_row, day, "revenue", currency),
        "Each line is the customers who first ordered in one month."
        + (" Dashed lines are forecasts." if model else ""),
        plot_value_curves(get_value_curves(workspace, query, day, model), cohorts, currency),
    )
    for level in [level for level in PRODUCT_LEVELS if level in list_breakdowns(workspace)]:
        summary = get_cohort_summary(workspace, query := CohortQuery(level, context.member_set), day)
        if (summary["customers"] >= MIN_COHORT_SIZE).sum() > 1:
            sentences = describe_best_cohort(summary, overall_row, query, day, currency)
            yield ReportSection("First purchases", *sentences, plot_cohort_ranking(summary, query, day, currency))
            return
