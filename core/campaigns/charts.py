"""Charts of campaign plans, campaign results and experiments."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from core.plotting.charts import plot_bars, plot_intervals
from core.plotting.theme import BLUE, CHART_HEIGHT, GRAY, create_percent_axis


def plot_exclusion_counts(exclusion_counts: Mapping[str, int]) -> alt.LayerChart:
    """Return one bar for the number of customers with each exclusion reason."""
    table = pd.DataFrame(exclusion_counts.items(), columns=["reason", "people"])
    return plot_bars(table, "reason", "people", "People")


def plot_order_rates(order_rates: Mapping[str, float]) -> alt.LayerChart:
    """Return bars of the orders per 100 customers, from `order_rates`, the orders per customer by group."""
    table = pd.DataFrame({"group": list(order_rates), "orders": [100 * rate for rate in order_rates.values()]})
    number_format = ",.0f" if table["orders"].min() >= 100 else ",.1f"
    return plot_bars(table, "group", "orders", "Orders for every 100 people", number_format)


def plot_arm_gains(treatment_arms: pd.DataFrame) -> alt.LayerChart:
    """Return the conversion gain and its interval for each of `treatment_arms`, rows of an experiment summary."""
    names = {"conversion_gain": "value", "conversion_low": "low", "conversion_high": "high"}
    arm_count = len(treatment_arms)
    interval = f"95% intervals corrected for {arm_count} comparisons" if arm_count > 1 else "its 95% interval"
    table = treatment_arms.rename(columns=names).dropna(subset="value")
    return plot_intervals(table, "arm", f"Gain in conversion, with {interval}")


def plot_qini_curve(points: pd.DataFrame) -> alt.Chart:
    """Return the lines of model and random targeting for `points`, a `QiniCurve.points` table."""
    labels = {"model_gain": "By the model", "random_gain": "At random"}
    color_scale = alt.Scale(domain=list(labels.values()), range=[BLUE, GRAY])
    return (
        alt.Chart(points.rename(columns=labels).melt("share", var_name="targeting"), height=CHART_HEIGHT)
        .mark_line(strokeWidth=2.5)
        .encode(
            alt.X("share:Q", title="People mailed, from the top of the list", axis=create_percent_axis()),
            alt.Y("value:Q", title="Extra conversions"),
            alt.Color("targeting:N", scale=color_scale, legend=alt.Legend(title=None, orient="top")),
        )
    )
