"""The lift and calibration charts of an `EvaluationResult`."""

import altair as alt
import pandas as pd

from core.evaluation.result import EvaluationResult
from core.formatting import format_money, format_percent
from core.plotting.theme import (
    BLUE,
    CHART_HEIGHT,
    GRAY,
    ORANGE,
    create_legend_columns,
    create_money_axis,
    create_percent_axis,
)


def plot_lift_curve(evaluation: EvaluationResult) -> alt.Chart:
    """Return the cumulative gains curves of the model and the baseline in `evaluation`.

    The x axis is the list length for recommendation lists. Otherwise it is the share of customers contacted, and the
    curve of a random ranking is added.
    """
    points = pd.DataFrame([point.model_dump() for point in evaluation.lift])
    series_labels = {"model": "The model", "baseline": f"By {evaluation.baseline}"}
    if evaluation.kind == "lists":
        points["depth"] = range(len(points))
        x_channel = alt.X("depth:Q", title="Suggestions for each customer", axis=alt.Axis(format="d", tickMinStep=1))
        depth_tooltip, y_title = alt.Tooltip("depth:Q", title="Suggestions"), "Share of purchases found"
    else:
        points["depth"] = points["random"] = points["contacted"]
        series_labels["random"] = "At random"
        x_channel = alt.X("depth:Q", title="Customers contacted, from the top of the list", axis=create_percent_axis())
        depth_tooltip = alt.Tooltip("depth:Q", title="Contacted", format=".0%")
        y_title = "Share of spend reached" if evaluation.kind == "amounts" else "Share of outcomes reached"
    labels = list(series_labels.values())
    curves = points.rename(columns=series_labels).melt("depth", labels, "series", "gain")
    return (
        alt.Chart(curves, height=CHART_HEIGHT)
        .mark_line(strokeWidth=2.5)
        .encode(
            x_channel,
            alt.Y("gain:Q", title=y_title, axis=create_percent_axis()),
            alt.Color(
                "series:N",
                scale=alt.Scale(domain=labels, range=[BLUE, ORANGE, GRAY]),
                legend=alt.Legend(title=None, orient="top", labelLimit=260, columns=create_legend_columns(1, 2)),
            ),
            alt.StrokeDash("series:N", scale=alt.Scale(domain=labels, range=[[1, 0], [1, 0], [4, 4]]), legend=None),
            tooltip=[
                alt.Tooltip("series:N", title="List"),
                depth_tooltip,
                alt.Tooltip("gain:Q", title=y_title, format=".1%"),
            ],
        )
    )


def plot_calibration(evaluation: EvaluationResult, currency: str | None) -> alt.LayerChart:
    """Return the mean outcome against the mean prediction in each bin of `evaluation`, with amounts in `currency`.

    Calibrated predictions lie on the diagonal.
    """
    points = pd.DataFrame([point.model_dump() for point in evaluation.calibration])
    is_regression = evaluation.kind == "amounts"
    axis = create_money_axis(currency) if is_regression else create_percent_axis()
    values = points[["predicted", "actual"]]
    points[["predicted_text", "actual_text"]] = values.map(
        lambda value: format_money(value, currency) if is_regression else format_percent(value)
    )
    upper_bound = values.max(axis=None) * 1.05 or 1
    domain = [min(values.min(axis=None), 0), upper_bound if is_regression else min(upper_bound, 1)]
    scale = alt.Scale(domain=domain, nice=False)
    position = (
        alt.X("predicted:Q", title="Predicted spend" if is_regression else "Predicted chance", axis=axis, scale=scale),
        alt.Y("actual:Q", title="Real spend" if is_regression else "How often it happened", axis=axis, scale=scale),
    )
    tooltip = [
        alt.Tooltip("predicted_text:N", title="Predicted"),
        alt.Tooltip("actual_text:N", title="Happened"),
        alt.Tooltip("count:Q", title="Predictions", format=","),
    ]
    diagonal = alt.Chart(pd.DataFrame({"predicted": domain, "actual": domain})).mark_line(color=GRAY, strokeDash=[4, 4])
    curve = alt.Chart(points).mark_line(color=BLUE, point=alt.OverlayMarkDef(color=BLUE, size=70))
    return alt.LayerChart(
        layer=[diagonal.encode(*position), curve.encode(*position, tooltip=tooltip)], height=CHART_HEIGHT
    )
