"""Charts of cohorts' cumulative value, retention and time to the second order."""

from itertools import pairwise

import altair as alt
import pandas as pd

from core.analytics.cohort_values import CHECKPOINT_DAYS
from core.plotting.charts import AXIS_HEIGHT
from core.plotting.theme import (
    CHART_HEIGHT,
    GRAY,
    PALETTE,
    create_heat_map_layers,
    create_label_limit,
    create_legend_columns,
    create_money_axis,
    create_percent_axis,
)

MAX_LINES = len(PALETTE) - 1
HEAT_MAP_ROW_HEIGHT = 26
_DAY_AXIS = alt.X(
    "day:Q", title="Days after the first order", axis=alt.Axis(values=CHECKPOINT_DAYS), scale=alt.Scale(nice=False)
)


def _create_cohort_color(cohorts: list[str]) -> alt.Color:
    is_short = all(len(cohort) <= 14 for cohort in cohorts)
    columns = create_legend_columns(2, 4) if is_short else create_legend_columns(1, 2)
    legend = alt.Legend(title=None, orient="bottom", labelLimit=190, columns=columns, symbolOpacity=1)
    return alt.Color("cohort:N", scale=alt.Scale(domain=cohorts, range=PALETTE), legend=legend)


def plot_value_curves(
    curves: pd.DataFrame, cohorts: list[str], currency: str | None, acquisition_cost: float | None = None
) -> alt.LayerChart:
    """Return lines of `cohorts` in `curves`, dashed where `is_projected`, and a rule at `acquisition_cost`."""
    curves = curves[curves["cohort"].isin(cohorts)]
    observed = curves[~curves["is_projected"]]
    projected = pd.concat([observed.drop_duplicates("cohort", keep="last"), curves[curves["is_projected"]]])
    tooltip = [
        alt.Tooltip("cohort:N", title="Cohort"),
        alt.Tooltip("day:Q", title="Day"),
        alt.Tooltip("value:Q", title="Per customer", format=",.2f"),
        alt.Tooltip("customers:Q", title="Customers", format=","),
    ]
    value_axis = alt.Y("value:Q", title="Per customer, cumulative", axis=create_money_axis(currency))
    encoding = {"x": _DAY_AXIS, "y": value_axis, "color": _create_cohort_color(cohorts), "tooltip": tooltip}
    layers = [
        alt.Chart(observed).mark_line(point=True, strokeWidth=2.5).encode(**encoding),
        alt.Chart(projected).mark_line(strokeDash=[5, 4], strokeWidth=1.5).encode(**encoding),
    ]
    if acquisition_cost is not None:
        cost = alt.Chart(pd.DataFrame({"value": [acquisition_cost]})).encode(y="value:Q")
        label = cost.mark_text(text="Acquisition cost", align="right", dy=-8, x="width", color=GRAY)
        layers += [cost.mark_rule(color=GRAY, strokeWidth=2), label]
    return alt.LayerChart(layer=layers, height=CHART_HEIGHT + AXIS_HEIGHT)


def plot_retention(retention: pd.DataFrame, cohorts: list[str]) -> alt.LayerChart:
    """Return a heat map of the `share` in `retention`, with a row for each of `cohorts`."""
    windows = {end: f"{start + 1}–{end}" for start, end in pairwise(CHECKPOINT_DAYS)}
    table = retention[retention["cohort"].isin(cohorts)]
    cells = alt.Chart(table.assign(window=table["day"].map(windows))).encode(
        x=alt.X(
            "window:O", sort=list(windows.values()), title="Days after the first order", axis=alt.Axis(labelAngle=0)
        ),
        y=alt.Y(
            "cohort:N", sort=cohorts, title=None, axis=alt.Axis(labelLimit=create_label_limit(260), labelOverlap=False)
        ),
        tooltip=[
            alt.Tooltip("cohort:N", title="Cohort"),
            alt.Tooltip("customers:Q", title="Customers observed", format=","),
            alt.Tooltip("low:Q", title="95% interval, from", format=".1%"),
            alt.Tooltip("high:Q", title="95% interval, to", format=".1%"),
        ],
    )
    height = HEAT_MAP_ROW_HEIGHT * table["cohort"].nunique() + AXIS_HEIGHT
    return alt.LayerChart(layer=create_heat_map_layers(cells, table["share"], ".0%"), height=height)


def plot_repeat_curves(curves: pd.DataFrame) -> alt.LayerChart:
    """Return a line of the `share` of each `cohort` in `curves`, in a band from `low` to `high`."""
    chart = alt.Chart(curves).encode(x=_DAY_AXIS, color=_create_cohort_color(list(curves["cohort"].unique())))
    band = chart.mark_area(opacity=0.12).encode(
        y=alt.Y("low:Q", title="Have ordered again", axis=create_percent_axis(), stack=None), y2="high:Q"
    )
    line = chart.mark_line(strokeWidth=2).encode(
        y="share:Q", tooltip=["cohort:N", "day:Q", alt.Tooltip("share:Q", format=".1%")]
    )
    return alt.LayerChart(layer=[band, line], height=CHART_HEIGHT + AXIS_HEIGHT)
