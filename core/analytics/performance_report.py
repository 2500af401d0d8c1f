"""Sentences about a period's performance, and its section of the report."""

import math
from collections.abc import Iterator

import pandas as pd

from core.analytics.performance import CUSTOMER_TYPES, Baseline, Period, decompose_revenue_change
from core.analytics.performance_charts import PERIOD_LABELS, format_money_change, plot_waterfall
from core.analytics.tables.performance import METRICS, get_default_period, get_performance, list_covered_baselines
from core.formatting import format_count, format_date, format_money
from core.runtime.report_section import ReportContext, ReportSection

BASELINE_PHRASES = {"previous": "the period before", "last_year": "last year"}
MIN_CHANGE = 0.005
"""A smaller relative change is described as level."""
MAX_PERCENT_RATIO = 3
"""A larger increase is written as a multiple."""


def format_period(period: Period) -> str:
    """Return `period` as '1 Mar 2025 to 7 Mar 2025', or as one date."""
    return " to ".join(map(format_date, dict.fromkeys((period.start, period.end))))


def format_metric_value(name: str, value: float, currency: str | None) -> str:
    """Return `value` of the metric `name` as text. NaN becomes a dash."""
    if math.isnan(value):
        return "–"
    column_format = METRICS[name].format
    return (
        format_money(value, currency) if column_format == "money" else f"{value:,.{2 * (column_format == 'number')}f}"
    )


def format_relative_change(current: float, baseline: float) -> str | None:
    """Return the change as '+12%' or '4.5×', or None unless `baseline` is positive and `current` is not negative."""
    if not (baseline > 0 and current >= 0):
        return None
    if (ratio := current / baseline) > MAX_PERCENT_RATIO:
        return f"{ratio:,.1f}×"
    change = ratio - 1
    return "0%" if abs(change) < MIN_CHANGE else f"{change:+,.0%}"


def _describe_change(current: float, baseline_value: float, baseline: Baseline, baseline_text: str) -> str:
    phrase = BASELINE_PHRASES[baseline]
    if not (baseline_value > 0 and current >= 0):
        return f"against {baseline_text} {phrase}"
    if (ratio := current / baseline_value) > MAX_PERCENT_RATIO:
        return f"{ratio:,.1f} times as much as {phrase}"
    if abs(ratio - 1) < MIN_CHANGE:
        return f"level with {phrase}"
    return f"{'up' if ratio > 1 else 'down'} {abs(ratio - 1):.0%} on {phrase}"


def describe_performance(
    metrics: pd.DataFrame, period: Period, baselines: list[Baseline], currency: str | None, period_phrase: str = ""
) -> tuple[str, str]:
    """Return a headline that compares `metrics` with the first of `baselines`, and a detail with the others.

    `period_phrase`, such as 'in the last four weeks', names `period` in the headline.
    """
    name = "revenue" if "revenue" in metrics.index else "orders"
    texts = {column: format_metric_value(name, value, currency) for column, value in metrics.loc[name].items()}
    current = metrics["current"][name]
    headline = f"Revenue was {texts['current']}" if name == "revenue" else f"You had {format_count(current, 'order')}"
    headline = f"{headline} {period_phrase}".strip()
    if not baselines:
        return headline, f"{format_period(period)}. Your sales do not reach back far enough for a comparison."
    first_change, *other_changes = (
        _describe_change(current, metrics[baseline][name], baseline, texts[baseline]) for baseline in baselines
    )
    detail = f"{format_period(period)}, against {format_period(period.get_baseline(baselines[0]))}."
    sentences = [f"{'That stands' if change.startswith('against') else 'It is'} {change}." for change in other_changes]
    return f"{headline}, {first_change}", " ".join([detail, *sentences])


def describe_revenue_effects(metrics: pd.DataFrame, baseline: Baseline, currency: str | None) -> tuple[str, str]:
    """Return a headline with the largest part of the change in revenue since `baseline`, and the other parts."""
    effects = decompose_revenue_change(metrics["current"], metrics[baseline]).round(2)
    if not effects.any():
        return "Revenue did not move", "Customers, order frequency and order value are all unchanged."
    causes = {
        "customers": ("Having more customers", "Having fewer customers"),
        "frequency": ("More frequent orders", "Less frequent orders"),
        "order_value": ("Larger orders", "Smaller orders"),
        "guests": ("Higher guest sales", "Lower guest sales"),
    }
    main_name, *other_names = effects[effects != 0].abs().sort_values(ascending=False).index
    cause_texts = {name: causes[name][int(effects[name] < 0)] for name in causes}
    verb = "raised" if effects[main_name] > 0 else "lowered"
    others = "; ".join(
        f"{cause_texts[name].lower()}, {format_money_change(effects[name], currency)}" for name in other_names
    )
    return (
        f"{cause_texts[main_name]} {verb} revenue by {format_money(abs(effects[main_name]), currency)}",
        (f"Also: {others}. " if others else "")
        + "Customers' revenue is their number × orders each (frequency) × average order value (AOV)."
        + (" These three exclude guests, so this AOV can differ from the shop's." if effects["guests"] else ""),
    )


def describe_movers(drivers: pd.DataFrame, currency: str | None) -> str:
    """Return a headline with the largest gain and the largest loss in `drivers`, which is sorted by absolute change."""
    changes = drivers[drivers["change"].round(2) != 0]
    largest = changes.groupby(changes["change"] > 0).head(1)
    clauses = [
        f"{name} {'gained' if change > 0 else 'lost'} {format_money(abs(change), currency)}"
        for name, change in zip(largest["name"], largest["change"], strict=True)
    ]
    return ", and ".join(clauses) or "Nothing moved"


def describe_customer_mix(metrics: pd.DataFrame) -> str:
    """Return a headline with the number of customers of each type in the current period of `metrics`."""
    current = metrics["current"]
    if not current["customers"]:
        return "No known customer ordered in this period"
    new, returning, reactivated = (current[f"{name}_customers"] for name in CUSTOMER_TYPES)
    return (
        f"{format_count(current['customers'], 'customer')} ordered: "
        f"{new:,.0f} new, {returning:,.0f} returning and {reactivated:,.0f} reactivated"
    )


def describe_unusual_weeks(weeks: pd.DataFrame, period: Period, currency: str | None) -> str:
    """Return a headline about the latest unusual week of `weeks` that overlaps `period`, or else about all `weeks`."""
    unusual_weeks = weeks[weeks["is_unusual"]]
    if (period_weeks := select_period_weeks(unusual_weeks, period)).empty:
        if select_period_weeks(weeks, period).empty:
            return f"{len(unusual_weeks)} of the last {format_count(len(weeks), 'week')} were unusual"
        return "No week in this period was unusual"
    week = period_weeks.iloc[-1]
    direction = "high" if week["revenue"] > week["expected"] else "low"
    return (
        f"The week from {format_date(week['start'])} was unusually {direction}"
        f": {format_money(week['revenue'], currency)}, against {format_money(week['expected'], currency)} expected"
    )


def select_period_weeks(weeks: pd.DataFrame, period: Period) -> pd.DataFrame:
    """Return the `weeks`, each seven days from `start`, that overlap `period`."""
    return weeks[weeks["start"].between(pd.Timestamp(period.start) - pd.Timedelta(days=6), pd.Timestamp(period.end))]


def format_metric_table(
    metrics: pd.DataFrame, baselines: list[Baseline], currency: str | None, names: list[str] | None = None
) -> pd.DataFrame:
    """Return the metrics `names` (by default, all) as text, with the change since each of `baselines`.

    A metric that is zero in every period is omitted.
    """
    values = metrics[["current", *baselines]]
    rows = []
    for name in [name for name in names or values.index if name in values.index and values.loc[name].any()]:
        current = values["current"][name]
        row = {"Metric": METRICS[name].label, PERIOD_LABELS["current"]: format_metric_value(name, current, currency)}
        for baseline in baselines:
            row[PERIOD_LABELS[baseline]] = format_metric_value(name, values[baseline][name], currency)
            row[f"Change on {BASELINE_PHRASES[baseline]}"] = (
                format_relative_change(current, values[baseline][name]) or "–"
            )
        rows.append(row)
    return pd.DataFrame(rows)


def get_report_period(context: ReportContext) -> Period:
    """Return the period of `context`, or the default period if it has no `dates`."""
    return Period(*context.dates) if context.dates else get_default_period(context.workspace)


def build_performance_sections(context: ReportContext) -> Iterator[ReportSection]:
    """Yield the period of `context` against each baseline that the sales cover."""
    workspace, period, currency = context.workspace, get_report_period(context), context.workspace.currency
    baselines = list_covered_baselines(workspace, period)
    metrics, chart = get_performance(workspace, period, context.member_set), None
    period_phrase = "in the last four weeks" if baselines and period == get_default_period(workspace) else ""
    headline, detail = describe_performance(metrics, period, baselines, currency, period_phrase)
    if "revenue" in metrics.index and "previous" in baselines:
        effects = decompose_revenue_change(metrics["current"], metrics["previous"])
        chart = plot_waterfall(effects, metrics["previous"]["revenue"], PERIOD_LABELS["previous"], currency)
        detail += f" {describe_revenue_effects(metrics, 'previous', currency)[0]}."
    names = [name for name in METRICS if not name.endswith("_revenue")]
    table = format_metric_table(metrics, baselines, currency, names).replace("Customers", "Customers who ordered")
    yield ReportSection("Performance", headline, detail, chart, table if len(table) else None)
