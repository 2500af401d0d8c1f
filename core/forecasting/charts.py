"""Charts of the revenue forecast and its backtests."""

import altair as alt
import pandas as pd

from core.forecasting.sources import SOURCE_LABELS
from core.plotting.theme import BLUE, CHART_HEIGHT, GRAY, GREEN, ORANGE, create_money_axis

LINE_STYLES = {
    "Actual": (BLUE, [1, 0]),
    "Forecast": (ORANGE, [1, 0]),
    "Last year": (GRAY, [4, 3]),
    "Target": (GREEN, [8, 4]),
}
_WEEK_AXIS = alt.X("start:T", title=None, axis=alt.Axis(format="%d %b %y", labelOverlap=True, tickCount=8))
_WEEK_TOOLTIP = alt.Tooltip("start:T", title="Week from", format="%d %b %Y")


def _plot_lines(weeks: pd.DataFrame, currency: str | None, title: str) -> alt.LayerChart:
    """Return a line for each column of `weeks` that is in `LINE_STYLES`, and a band from `low` to `high`.

    The forecast and its band break wherever the column `segment` changes.
    """
    names = [name for name in LINE_STYLES if name in weeks and weeks[name].notna().any()]
    points = weeks.melt(["start", "segment"], names, "line", "revenue").dropna(subset="revenue")
    points["segment"] = points["segment"].where(points["line"] == "Forecast", "")
    colors, dashes = zip(*(LINE_STYLES[name] for name in names), strict=True)
    legend = alt.Legend(orient="top", title=None, symbolType="stroke")
    band = (
        alt.Chart(weeks[["start", "segment", "low", "high"]].dropna())
        .mark_area(color=ORANGE, opacity=0.18)
        .encode(_WEEK_AXIS, alt.Y("low:Q", title=title), y2="high:Q", detail="segment:N")
    )
    lines = alt.Chart(points).encode(
        _WEEK_AXIS,
        alt.Y("revenue:Q", title=title, axis=create_money_axis(currency)),
        alt.Color("line:N", scale=alt.Scale(domain=names, range=colors), legend=legend),
    )
    dash = alt.StrokeDash("line:N", scale=alt.Scale(domain=names, range=dashes), legend=None)
    tooltip = [_WEEK_TOOLTIP, alt.Tooltip("line:N", title="Line"), alt.Tooltip("revenue:Q", title=title, format=",.0f")]
    return alt.LayerChart(
        layer=[
            band,
            lines.mark_line(strokeWidth=2.2).encode(dash, detail="segment:N"),
            lines.mark_circle(size=90, fillOpacity=0).encode(tooltip=tooltip),
        ],
        height=CHART_HEIGHT,
    )


def plot_weekly_forecast(recent_weeks: pd.DataFrame, forecast: pd.DataFrame, currency: str | None) -> alt.LayerChart:
    """Return the revenue of `recent_weeks` followed by `forecast` with its interval, beside last year's."""
    weeks = pd.concat(
        [recent_weeks.rename(columns={"revenue": "Actual"}), forecast.rename(columns={"revenue": "Forecast"})]
    )
    return _plot_lines(weeks.rename(columns={"last_year": "Last year"}).assign(segment=""), currency, "Weekly revenue")


def plot_cumulative_forecast(forecast: pd.DataFrame, target: float | None, currency: str | None) -> alt.LayerChart:
    """Return the running total of `forecast` with its interval, beside last year's and `target`."""
    weeks = pd.DataFrame(
        {
            "start": forecast["start"],
            "segment": "",
            "Forecast": forecast["revenue"].cumsum(),
            "low": forecast["cumulative_low"],
            "high": forecast["cumulative_high"],
            "Last year": forecast["last_year"].cumsum(skipna=False),
            "Target": target,
        }
    )
    return _plot_lines(weeks, currency, "Running total")


def plot_backtests(backtest_weeks: pd.DataFrame, currency: str | None) -> alt.LayerChart:
    """Return each past forecast in `backtest_weeks` with its interval, beside the actual revenue."""
    weeks = backtest_weeks.rename(columns={"revenue": "Forecast", "actual": "Actual"})
    return _plot_lines(weeks.assign(segment=weeks["backtest_start"].astype(str)), currency, "Weekly revenue")


def plot_revenue_sources(forecast: pd.DataFrame, currency: str | None) -> alt.Chart:
    """Return stacked bars of the weekly revenue in `forecast` from existing customers, new customers and guests."""
    labels = {name: label for name, label in SOURCE_LABELS.items() if forecast[name].any()}
    parts = forecast.rename(columns=labels).melt("start", list(labels.values()), "source", "amount")
    scale = alt.Scale(domain=list(labels.values()), range=[BLUE, ORANGE, GRAY])
    return (
        alt.Chart(parts, height=CHART_HEIGHT)
        .mark_bar()
        .encode(
            alt.X("yearmonthdate(start):O", title=None, axis=alt.Axis(format="%d %b", labelAngle=0, labelOverlap=True)),
            alt.Y("amount:Q", title="Weekly revenue", axis=create_money_axis(currency)),
            alt.Color("source:N", scale=scale, legend=alt.Legend(orient="top", title=None)),
            order="source:N",
            tooltip=[_WEEK_TOOLTIP, alt.Tooltip("source:N", title="From"), alt.Tooltip("amount:Q", format=",.0f")],
        )
    )
