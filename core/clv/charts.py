"""Charts of expected spend and revenue at risk."""

import altair as alt
import pandas as pd

from core.clv.win_back import INACTIVITY_BANDS
from core.plotting.theme import BLUE, CHART_HEIGHT, ORANGE, create_money_axis
from core.segments.lifecycle import WIN_BACK_STAGES


def plot_spend_by_decile(decile_spend: pd.DataFrame, currency: str | None) -> alt.Chart:
    """Return bars of the `expected_spend` of each `decile` in `decile_spend`."""
    x_encoding = alt.X("decile:O", title="Tenths of your customers, from the top")
    return _plot_amount_bars(decile_spend, x_encoding, "expected_spend", BLUE, currency)


def plot_revenue_at_risk(summary: pd.DataFrame, currency: str | None) -> alt.Chart:
    """Return bars of the `revenue_at_risk` in `summary`, a result of `summarize_win_back`, stacked by stage."""
    x_encoding = alt.X("inactivity:N", sort=list(INACTIVITY_BANDS), title="Time since the last order")
    scale = alt.Scale(domain=list(WIN_BACK_STAGES), range=[ORANGE, BLUE])
    chart: alt.Chart = _plot_amount_bars(summary, x_encoding, "revenue_at_risk", ORANGE, currency).encode(
        color=alt.Color("stage:N", scale=scale, title=None, legend=alt.Legend(orient="top"))
    )
    return chart


def _plot_amount_bars(
    table: pd.DataFrame, x_encoding: alt.X, amount_column: str, color: str, currency: str | None
) -> alt.Chart:
    title = amount_column.replace("_", " ").capitalize()
    return (
        alt.Chart(table, height=CHART_HEIGHT - 40)
        .mark_bar(color=color, cornerRadiusEnd=3)
        .encode(
            x=x_encoding.axis(labelAngle=0),
            y=alt.Y(f"{amount_column}:Q", title=title, axis=create_money_axis(currency)),
            tooltip=[
                alt.Tooltip("customers:Q", title="Customers", format=","),
                alt.Tooltip(f"{amount_column}:Q", title=title, format=",.0f"),
            ],
        )
    )
