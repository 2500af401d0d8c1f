"""The row of a period's key metrics, and the audience rule of its new customers."""

import pandas as pd

from core.analytics.performance import Baseline, Period
from core.analytics.performance_report import BASELINE_PHRASES, format_metric_value, format_relative_change
from core.analytics.tables.performance import METRICS
from core.audiences.rules import AudienceRule
from pages.components.responsive import create_metric_columns
from pages.components.text import escape_markdown

REQUIRED_METRICS = ("revenue", "orders", "average_order_value")
OPTIONAL_METRICS = ("refunds", "new_customers", "returning_customers", "reactivated_customers", "guest_orders")
"""Each is shown only if it is nonzero in some period."""
MAX_METRICS_PER_ROW = 6


def render_period_metrics(metrics: pd.DataFrame, baseline: Baseline | None, currency: str | None) -> None:
    """Render the current values of `metrics`, a result of `get_performance`, with their change since `baseline`."""
    names = [name for name in REQUIRED_METRICS if name in metrics.index]
    names += [name for name in OPTIONAL_METRICS if name in metrics.index and metrics.loc[name].any()]
    column_count = len(names) if len(names) <= MAX_METRICS_PER_ROW else 4
    for column, name in zip(create_metric_columns(len(names), column_count), names, strict=True):
        value, tooltip, change = metrics["current"][name], METRICS[name].description, None
        if baseline:
            change = format_relative_change(value, metrics[baseline][name])
            baseline_text = escape_markdown(format_metric_value(name, metrics[baseline][name], currency))
            tooltip = f"{tooltip} It was {baseline_text} {BASELINE_PHRASES[baseline]}."
        column.metric(
            METRICS[name].label.removesuffix(" customers") if name != "new_customers" else METRICS[name].label,
            escape_markdown(format_metric_value(name, value, currency)),
            change,
            delta_color="off" if change == "0%" else "inverse" if name == "refunds" else "normal",
            help=tooltip,
            border=True,
            height="stretch",
        )


def build_first_order_rule(period: Period) -> AudienceRule:
    """Return the rule for the customers whose first order is in `period`."""
    return AudienceRule(
        type="purchases", parameters={"order": "first", "start": str(period.start), "end": str(period.end)}
    )
