"""Charts of a period's performance."""

import altair as alt
import pandas as pd

from core.formatting import format_money
from core.plotting.charts import AXIS_HEIGHT, ROW_HEIGHT
from core.plotting.theme import BLUE, CHART_HEIGHT, GRAY, GREEN, ORANGE, create_label_limit, create_money_axis

PERIOD_LABELS = {"current": "This period", "previous": "Period before", "last_year": "Last year"}
EFFECT_LABELS = {"customers": "Customers", "frequency": "Frequency", "order_value": "AOV", "guests": "Guests"}
MAX_DAILY_POINTS = 62
"""A longer period is charted by whole weeks."""
_DIRECTION_COLOR = alt.Color(
    "direction:N", scale=alt.Scale(domain=["total", "up", "down"], range=[GRAY, BLUE, ORANGE]), legend=None
)


def format_money_change(change: float, currency: str | None) -> str:
    """Return `change` with its sign, as '+£1,250' or '-£12.50'."""
    return ("+" if round(change, 2) > 0 else "") + format_money(change, currency)


def _assign_direction(table: pd.DataFrame, currency: str | None) -> pd.DataFrame:
    return table.assign(
        direction=["down" if change < 0 else "up" for change in table["change"]],
        label=[format_money_change(change, currency) for change in table["change"]],
    )


def plot_waterfall(effects: pd.Series, start_total: float, start_label: str, currency: str | None) -> alt.LayerChart:
    """Return a waterfall from `start_total` through `effects`, a result of `decompose_revenue_change`."""
    effects = effects if effects["guests"] else effects.drop("guests")
    ends = start_total + effects.cumsum()
    steps = pd.DataFrame({"step": effects.index.map(EFFECT_LABELS), "start": ends - effects, "end": ends})
    totals = pd.DataFrame({"step": [start_label, PERIOD_LABELS["current"]], "end": [start_total, ends.iloc[-1]]})
    totals = totals.assign(start=0.0, direction="total", label=[format_money(end, currency) for end in totals["end"]])
    table = pd.concat(
        [totals[:1], _assign_direction(steps.assign(change=effects), currency), totals[1:]], ignore_index=True
    )
    chart = alt.Chart(table.assign(top=table[["start", "end"]].max(axis=1)).drop(columns="change")).encode(
        x=alt.X("step:N", sort=list(table["step"]), title=None, axis=alt.Axis(labelAngle=0, labelOverlap=False))
    )
    bars = chart.mark_bar(cornerRadius=2).encode(
        y=alt.Y("start:Q", title=None, axis=create_money_axis(currency)), y2="end:Q", color=_DIRECTION_COLOR
    )
    labels = chart.mark_text(dy=-8, color=GRAY).encode(y="top:Q", text="label:N")
    return alt.LayerChart(layer=[bars, labels], height=CHART_HEIGHT)


def plot_period_comparison(daily_values: pd.DataFrame, currency: str | None, is_money: bool) -> alt.Chart:
    """Return a line for each period in `daily_values`, a result of `get_daily_comparison`."""
    values, unit = daily_values.set_index("date"), "Day"
    if len(values) > MAX_DAILY_POINTS:
        values, unit = values.iloc[len(values) % 7 :].resample("7D").sum(), "Week starting"
    colors = {PERIOD_LABELS[name]: color for name, color in zip(PERIOD_LABELS, (BLUE, GRAY, GREEN), strict=True)}
    table = values.rename(columns=PERIOD_LABELS).reset_index().melt("date", var_name="period")
    periods = list(table["period"].unique())
    return (
        alt.Chart(table.assign(day=table["date"].dt.strftime("%d %b %Y")).drop(columns="date"), height=CHART_HEIGHT)
        .mark_line(point=len(values) <= 14)
        .encode(
            x=alt.X(
                "day:O",
                sort=None,
                title=unit,
                axis=alt.Axis(
                    labelAngle=0, labelOverlap=True, labelSeparation=12, labelExpr="slice(datum.value, 0, 6)"
                ),
            ),
            y=alt.Y("value:Q", title=None, axis=create_money_axis(currency) if is_money else alt.Axis(tickMinStep=1)),
            color=alt.Color(
                "period:N",
                scale=alt.Scale(domain=periods, range=[colors[name] for name in periods]),
                legend=alt.Legend(orient="top", title=None),
            ),
            tooltip=["period:N", alt.Tooltip("day:O", title=unit), alt.Tooltip("value:Q", format=",.0f")],
        )
    )


def plot_movers(drivers: pd.DataFrame, currency: str | None, row_count: int = 5) -> alt.Chart:
    """Return bars of the `row_count` largest gains and losses in `drivers`, which is sorted by absolute `change`."""
    table = drivers.groupby(drivers["change"] > 0).head(row_count)[["name", "change"]]
    table = table.sort_values("change", ascending=False)
    return (
        alt.Chart(_assign_direction(table, currency), height=ROW_HEIGHT * len(table) + AXIS_HEIGHT)
        .mark_bar(cornerRadiusEnd=3)
        .encode(
            y=alt.Y("name:N", sort=list(table["name"]), title=None, axis=alt.Axis(labelLimit=create_label_limit(320))),
            x=alt.X("change:Q", title="Change in revenue", axis=create_money_axis(currency)),
            color=_DIRECTION_COLOR,
            tooltip=[alt.Tooltip("name:N", title="Name"), alt.Tooltip("label:N", title="Change")],
        )
    )


def plot_weekly_expectations(weeks: pd.DataFrame, currency: str | None) -> alt.LayerChart:
    """Return the `revenue` of `weeks` over the band from `low` to `high`, with a point where `is_unusual`."""
    chart = alt.Chart(weeks).encode(x=alt.X("start:T", title="Week starting", axis=alt.Axis(format="%d %b %y")))
    tooltip = [
        alt.Tooltip("start:T", title="Week starting"),
        *(alt.Tooltip(f"{name}:Q", title=name.capitalize(), format=",.0f") for name in ("revenue", "expected")),
    ]
    band = chart.mark_area(color=GRAY, opacity=0.25).encode(
        y=alt.Y("low:Q", title=None, axis=create_money_axis(currency)), y2="high:Q"
    )
    line = chart.mark_line(color=BLUE).encode(y="revenue:Q", tooltip=tooltip)
    points = chart.mark_circle(color=ORANGE, size=110, opacity=1).encode(y="revenue:Q", tooltip=tooltip)
    return alt.LayerChart(layer=[band, line, points.transform_filter("datum.is_unusual")], height=CHART_HEIGHT)
