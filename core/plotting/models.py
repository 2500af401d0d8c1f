"""Charts of training runs and model comparisons."""

import altair as alt
import pandas as pd

from core.plotting.theme import BLUE, GRAY, create_label_limit, create_percent_axis

LOSS_CURVE_HEIGHT = 170


def plot_loss_curve(points: list[tuple[int, float]]) -> alt.Chart:
    """Return a line chart of `points`, which are pairs of a training step and a loss."""
    return (
        alt.Chart(pd.DataFrame(points, columns=["step", "value"]), height=LOSS_CURVE_HEIGHT)
        .mark_line(color=BLUE, point=len(points) < 10)
        .encode(
            alt.X("step:Q", title="Round", axis=alt.Axis(format="d", tickMinStep=1)),
            alt.Y("value:Q", title=None, scale=alt.Scale(zero=False)),
            tooltip=[
                alt.Tooltip("step:Q", title="Round"),
                alt.Tooltip("value:Q", title="Value", format=",.4~r"),
            ],
        )
    )


def plot_improvements(table: pd.DataFrame) -> alt.LayerChart:
    """Return a chart of each `model`'s relative improvement on the baseline in each `test` of `table`.

    `low` and `high` are the bounds of the confidence interval of the column `improvement`.
    """
    base_chart = alt.Chart(table).encode(
        alt.Y("test:N", title=None, sort=None, axis=alt.Axis(labelLimit=create_label_limit(260))),
        alt.YOffset("model:N", sort=None),
        alt.Color("model:N", title="Model", sort=None, legend=alt.Legend(orient="top")),
    )
    title = "Improvement on the baseline"
    tooltip = [
        alt.Tooltip("model:N", title="Model"),
        *(
            alt.Tooltip(f"{column}:Q", title=label, format="+.1%")
            for column, label in {"improvement": title, "low": "At least", "high": "At most"}.items()
        ),
    ]
    layers = [
        alt.Chart(pd.DataFrame({"improvement": [0]}))
        .mark_rule(color=GRAY, strokeDash=[4, 4])
        .encode(alt.X("improvement:Q", title=title, axis=create_percent_axis())),
        base_chart.mark_rule(strokeWidth=2).encode(alt.X("low:Q", title=title), alt.X2("high:Q")),
        base_chart.mark_circle(size=110, opacity=1).encode(alt.X("improvement:Q", title=title), tooltip=tooltip),
    ]
    return alt.LayerChart(layer=layers, height=120 + 26 * len(table))
