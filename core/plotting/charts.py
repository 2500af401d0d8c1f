"""Chart types that several features use."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from core.plotting.theme import (
    BLUE,
    CHART_HEIGHT,
    GRAY,
    PALETTE,
    create_label_limit,
    create_legend_columns,
    create_percent_axis,
)

LEGEND_HEIGHT = 60
"""Streamlit fits the legend and the axis inside a chart's height, which reduces that of the rows."""
ROW_HEIGHT = 34
AXIS_HEIGHT = 80


def _create_row_chart(table: pd.DataFrame, label_column: str, *, has_legend: bool = False) -> alt.Chart:
    """Return a chart with one row per value of `label_column`, in the order of `table`."""
    labels = table[label_column]
    height = ROW_HEIGHT * labels.nunique() + AXIS_HEIGHT + (LEGEND_HEIGHT if has_legend else 0)
    return alt.Chart(table, height=height).encode(
        alt.Y(
            f"{label_column}:N",
            sort=list(labels.unique()),
            title=None,
            axis=alt.Axis(labelLimit=create_label_limit(260), labelOverlap=False),
        )
    )


def plot_intervals(
    table: pd.DataFrame, label_column: str, title: str, axis: alt.Axis | None = None, color: alt.Color | None = None
) -> alt.LayerChart:
    """Return a chart with a point at each `value` of `table`, a line from `low` to `high`, and a rule at zero.

    `title` and `axis` (by default, percentages) describe the x axis. `color` splits each row of `label_column`.
    """
    base_chart = _create_row_chart(table, label_column, has_legend=bool(color)).encode(color=color or alt.value(BLUE))
    if color:
        base_chart = base_chart.encode(yOffset=color.shorthand)
    number_format = ".3~r" if axis else ".1%"
    tooltip = [
        f"{label_column}:N",
        *(alt.Tooltip(f"{name}:Q", format=number_format) for name in ("value", "low", "high")),
    ]
    return alt.LayerChart(
        layer=[
            base_chart.mark_rule(strokeWidth=2).encode(
                alt.X("low:Q", title=title, axis=axis or create_percent_axis()), x2="high:Q"
            ),
            base_chart.mark_circle(size=90, opacity=1).encode(x="value:Q", tooltip=tooltip),
            alt.Chart(pd.DataFrame({"low": [0]})).mark_rule(color=GRAY).encode(x="low:Q"),
        ]
    )


def plot_bars(
    table: pd.DataFrame, label_column: str, value_column: str, title: str, number_format: str = ",.0f"
) -> alt.LayerChart:
    """Return horizontal bars of `value_column` by `label_column`, in the order of `table`.

    `title` is that of the x axis. Each bar is labeled with its value in the d3 format `number_format`.
    """
    base_chart = _create_row_chart(table, label_column).encode(
        alt.X(f"{value_column}:Q", title=title, axis=alt.Axis(format=number_format, tickCount=6))
    )
    value_labels = base_chart.mark_text(align="left", dx=5, color=GRAY).encode(
        text=alt.Text(f"{value_column}:Q", format=number_format)
    )
    return base_chart.mark_bar(color=BLUE, cornerRadiusEnd=3) + value_labels


def plot_roc_curves(curves: Mapping[str, list[tuple[float, float]]]) -> alt.LayerChart:
    """Return a chart of `curves`, which maps each name to its (false positive rate, true positive rate) points."""
    points = pd.DataFrame(
        [(name, *point) for name, curve in curves.items() for point in curve],
        columns=["curve", "false_positive_rate", "true_positive_rate"],
    )
    position = (
        alt.X("false_positive_rate:Q", title="Others picked by mistake", axis=create_percent_axis()),
        alt.Y("true_positive_rate:Q", title="Rightly picked", axis=create_percent_axis()),
    )
    legend = alt.Legend(title=None, orient="top", labelLimit=320, columns=create_legend_columns(1, 2))
    color = alt.Color("curve:N", scale=alt.Scale(domain=list(curves), range=PALETTE), legend=legend)
    diagonal_points = pd.DataFrame({"false_positive_rate": [0, 1], "true_positive_rate": [0, 1]})
    diagonal = alt.Chart(diagonal_points).mark_line(color=GRAY, strokeDash=[4, 4]).encode(*position)
    lines = alt.Chart(points).mark_line(strokeWidth=2.5).encode(*position, color)
    return alt.LayerChart(layer=[diagonal, lines], height=CHART_HEIGHT + 40)
