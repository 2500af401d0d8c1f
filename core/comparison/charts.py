"""Charts that compare two groups. The first group is blue and the second orange, as in the radar charts."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from core.plotting.theme import (
    BLUE,
    CHART_HEIGHT,
    ORANGE,
    create_label_limit,
    create_legend_columns,
    create_percent_axis,
)

ROW_HEIGHT = 34


def _encode_group_color(names: Sequence[str]) -> alt.Color:
    legend = alt.Legend(orient="top", title=None, labelLimit=create_label_limit(300), columns=create_legend_columns(1))
    return alt.Color("group:N", scale=alt.Scale(domain=list(names), range=[BLUE, ORANGE]), legend=legend)


def plot_share_pairs(differences: pd.DataFrame, name_a: str, name_b: str) -> alt.Chart:
    """Return a pair of bars, `share_a` and `share_b`, for each `trait` and `value` of `differences`, in its order."""
    labels = differences["value"]
    if differences["trait"].nunique() > 1:
        labels = differences["trait"] + ": " + labels
    shares = differences.assign(label=labels).drop_duplicates("label")[["label", "share_a", "share_b"]]
    table = shares.melt("label", var_name="side", value_name="share")
    table["group"] = table["side"].map({"share_a": name_a, "share_b": name_b})
    return (
        alt.Chart(table, height=90 + ROW_HEIGHT * len(shares))
        .mark_bar(cornerRadiusEnd=2)
        .encode(
            x=alt.X("share:Q", title="Share of the group", axis=create_percent_axis()),
            y=alt.Y(
                "label:N", sort=shares["label"].tolist(), title=None, axis=alt.Axis(labelLimit=create_label_limit(340))
            ),
            yOffset="side:N",
            color=_encode_group_color([name_a, name_b]),
            tooltip=[
                alt.Tooltip("label:N", title="What"),
                alt.Tooltip("group:N", title="Who"),
                alt.Tooltip("share:Q", title="Share", format=".1%"),
            ],
        )
    )


def plot_size_history(history: pd.DataFrame, color: str) -> alt.Chart:
    """Return a line of the `customers` on each `date` of `history`."""
    return (
        alt.Chart(history, height=CHART_HEIGHT)
        .mark_line(point=alt.OverlayMarkDef(color=color), color=color)
        .encode(
            x=alt.X("date:T", title=None),
            y=alt.Y("customers:Q", title="Members", axis=alt.Axis(format=",d", tickMinStep=1)),
            tooltip=[alt.Tooltip("date:T", title="On"), alt.Tooltip("customers:Q", title="Members", format=",")],
        )
    )
