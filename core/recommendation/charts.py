"""Charts of predicted purchases."""

import altair as alt
import pandas as pd

from core.plotting.theme import BLUE, GRAY, create_label_limit


def plot_top_items(items: pd.DataFrame) -> alt.Chart | alt.LayerChart:
    """Return a bar chart of `items` (`RecommendationTotals.top_items`).

    Bars show `expected_buyers` with its 80% interval, or `list_count` if the recommender gives no probabilities.
    """
    if items["expected_buyers"].any():
        measure, title = "expected_buyers", "Expected buyers among the lists"
    else:
        measure, title = "list_count", "Lists"
    bars = (
        alt.Chart(items, height=60 + 26 * len(items))
        .mark_bar(color=BLUE, cornerRadiusEnd=3)
        .encode(
            x=alt.X(f"{measure}:Q", title=title),
            y=alt.Y("label:N", sort=None, title=None, axis=alt.Axis(labelLimit=create_label_limit(300))),
            tooltip=[
                alt.Tooltip("label:N", title="Item"),
                alt.Tooltip("list_count:Q", title="On lists", format=","),
                alt.Tooltip("expected_buyers:Q", title="Expected buyers", format=",.0f"),
            ],
        )
    )
    if measure == "list_count":
        return bars
    intervals = bars.mark_rule(color=GRAY, strokeWidth=2).encode(
        x=alt.X("low:Q", title=title),
        x2="high:Q",
        tooltip=[alt.Tooltip("low:Q", title="Likely from", format=","), alt.Tooltip("high:Q", title="to", format=",")],
    )
    return bars + intervals
