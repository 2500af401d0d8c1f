"""Charts of spend groups, their item sets, and RFM segments. Figure numbers refer to Face to Purchase."""

from collections.abc import Sequence

import altair as alt
import pandas as pd
import plotly.graph_objects as go

from core.plotting.theme import (
    BLUE,
    CHART_HEIGHT,
    GRAY,
    GREEN,
    ORANGE,
    PALETTE,
    create_heat_map_layers,
    create_label_limit,
    create_legend_columns,
    create_money_axis,
    create_percent_axis,
)
from core.segments.item_sets import GroupName, format_group_name
from core.segments.spend import CAPACITIES

PAIR_SELECTION = "pair"
"""The name of the point selection in `plot_overlap_map`."""
TOP_LEGEND = alt.Legend(orient="top", title=None)
DEFAULT_CURVE_COUNT = 4
SPEND_AXIS_TITLE = "Spend group, lowest to highest"


def _encode_group_axis(field: str = "group", title: str = SPEND_AXIS_TITLE) -> alt.X:
    return alt.X(f"{field}:O", title=title, axis=alt.Axis(labelAngle=0))


def plot_spend_by_group(group_summary: pd.DataFrame, currency: str | None) -> alt.LayerChart:
    """Return bars of each group's mean spend in `group_summary`, labeled with its revenue share (Fig. 1(a))."""
    capacity_scale = alt.Scale(domain=[tier.capitalize() for tier in CAPACITIES], range=[ORANGE, GREEN, BLUE])
    table = group_summary.assign(capacity=group_summary["capacity"].str.capitalize())
    base_chart = alt.Chart(table, height=CHART_HEIGHT).encode(
        x=_encode_group_axis(),
        y=alt.Y("mean_spend:Q", title="Average spend", axis=create_money_axis(currency)),
        tooltip=[
            alt.Tooltip("group:O", title="Group"),
            alt.Tooltip("lowest:Q", title="From", format=",.2f"),
            alt.Tooltip("highest:Q", title="To", format=",.2f"),
            alt.Tooltip("revenue_share:Q", title="Share of revenue", format=".1%"),
        ],
    )
    bars = base_chart.mark_bar(cornerRadiusEnd=3).encode(
        color=alt.Color("capacity:N", scale=capacity_scale, legend=TOP_LEGEND)
    )
    labels = base_chart.mark_text(dy=-8, color=GRAY).encode(text=alt.Text("revenue_share:Q", format=".0%"))
    return bars + labels


def plot_spend_increase(group_summary: pd.DataFrame) -> alt.Chart:
    """Return a line of each group's `increase` over the previous group in `group_summary` (Fig. 1(b))."""
    return (
        alt.Chart(group_summary.dropna(subset="increase"), height=CHART_HEIGHT)
        .mark_line(point=alt.OverlayMarkDef(color=BLUE), color=BLUE)
        .encode(
            x=_encode_group_axis(),
            y=alt.Y("increase:Q", title="More than the group below", axis=create_percent_axis()),
            tooltip=[
                alt.Tooltip("group:O", title="Group"),
                alt.Tooltip("increase:Q", title="Increase", format=".0%"),
            ],
        )
    )


def plot_overlap_map(overlap: pd.DataFrame, selected_pair: tuple[GroupName, GroupName] | None = None) -> alt.Chart:
    """Return a heat map of the `overlap` table without its diagonal, with the selection `PAIR_SELECTION`.

    The cell of `selected_pair` is outlined. A layered chart cannot report a selection, so the values are in tooltips
    instead of a text layer.
    """
    pairs = overlap.query("group_a != group_b")
    is_selected = [pair == selected_pair for pair in zip(pairs["group_a"], pairs["group_b"], strict=True)]
    selection = alt.selection_point(PAIR_SELECTION, fields=["group_a", "group_b"], toggle=False)
    groups = overlap["group_a"].unique().tolist()
    title = None if _has_names(overlap["group_a"]) else "Spend group"
    cells = alt.Chart(pairs.assign(is_selected=is_selected), height=CHART_HEIGHT + 80).encode(
        x=_encode_pair_axis(overlap["group_b"], "Spend group"),
        y=alt.Y("group_a:O", title=title, sort=groups, axis=alt.Axis(labelLimit=160)),
        tooltip=[
            alt.Tooltip("group_a:O", title="Group"),
            alt.Tooltip("group_b:O", title="and group"),
            alt.Tooltip("overlap:Q", title="Overlap", format=".1%"),
        ],
    )
    heat_map = create_heat_map_layers(cells, pairs["overlap"], ".0%")[0]
    heat_map.encoding.color.legend = alt.Legend(title=None, format=".0%")
    stroke_width = alt.when("datum.is_selected").then(alt.value(3)).otherwise(alt.value(0))
    return heat_map.mark_rect(cursor="pointer", stroke=ORANGE).encode(strokeWidth=stroke_width).add_params(selection)


def _has_names(groups: pd.Series) -> bool:
    return groups.dtype.kind != "i"


def _encode_pair_axis(groups: pd.Series, spend_title: str) -> alt.X:
    """Return an axis of the column `groups`. `spend_title` is its title if they are spend groups."""
    if not _has_names(groups):
        return _encode_group_axis(str(groups.name), spend_title)
    axis = alt.Axis(labelAngle=-35, labelLimit=140, labelOverlap=False)
    return alt.X(f"{groups.name}:O", title=None, sort=groups.unique().tolist(), axis=axis)


def select_default_curves[T](groups: Sequence[T]) -> list[T]:
    """Return up to `DEFAULT_CURVE_COUNT` evenly spaced elements of `groups`, including both ends."""
    step = (len(groups) - 1) / (DEFAULT_CURVE_COUNT - 1)
    return list(dict.fromkeys(groups[round(index * step)] for index in range(DEFAULT_CURVE_COUNT)))


def plot_pair_curves(pairs: pd.DataFrame, metric: str, selected_groups: Sequence[GroupName]) -> alt.Chart:
    """Return one curve per selected group, of its `metric` in `pairs` with each other group (Figs. 2 and 3(a)).

    `metric` is `overlap` or `impact`.
    """
    table = pairs[pairs["group_a"].isin(selected_groups) & (pairs["group_a"] != pairs["group_b"])]
    group_names = [format_group_name(group) for group in sorted(selected_groups)]
    is_share = metric == "overlap"
    column_counts = (1, 2) if _has_names(pairs["group_a"]) else (3, 0)
    legend = alt.Legend(orient="top", title=None, columns=create_legend_columns(*column_counts))
    return (
        alt.Chart(table.assign(name=table["group_a"].map(format_group_name)), height=CHART_HEIGHT)
        .mark_line(point=True)
        .encode(
            x=_encode_pair_axis(pairs["group_a"].rename("group_b"), "With spend group"),
            y=alt.Y(f"{metric}:Q", title=metric.capitalize(), axis=create_percent_axis() if is_share else alt.Axis()),
            color=alt.Color("name:N", scale=alt.Scale(domain=group_names, range=PALETTE), legend=legend),
            tooltip=[
                alt.Tooltip("name:N", title="Group"),
                alt.Tooltip("group_b:O", title="With group"),
                alt.Tooltip(f"{metric}:Q", title=metric.capitalize(), format=".1%" if is_share else ".2f"),
            ],
        )
    )


def plot_item_set_sizes(item_counts: pd.DataFrame, item_label: str) -> alt.Chart:
    """Return bars of each group's `scope` in `item_counts` (Fig. 3(b)). `item_label` is a plural noun."""
    return (
        alt.Chart(item_counts, height=CHART_HEIGHT)
        .mark_bar(color=BLUE, cornerRadiusEnd=3)
        .encode(
            x=_encode_pair_axis(item_counts["group"], SPEND_AXIS_TITLE),
            y=alt.Y("scope:Q", title=f"Different {item_label} bought"),
            tooltip=[
                alt.Tooltip("group:O", title="Group"),
                alt.Tooltip("scope:Q", title="Scope", format=","),
            ],
        )
    )


def plot_segment_shares(rfm_summary: pd.DataFrame) -> alt.Chart:
    """Return grouped bars of each segment's customer share and, if `rfm_summary` has it, revenue share."""
    metric_labels = {"customer_share": "Share of customers"}
    if "revenue_share" in rfm_summary:
        metric_labels["revenue_share"] = "Share of revenue"
    table = rfm_summary.rename(columns=metric_labels).melt(
        "segment", list(metric_labels.values()), var_name="metric", value_name="share"
    )
    legend = alt.Legend(orient="top", title=None, columns=create_legend_columns(1))
    return (
        alt.Chart(table, height=90 + 36 * len(rfm_summary))
        .mark_bar(cornerRadiusEnd=2)
        .encode(
            x=alt.X("share:Q", title=None, axis=create_percent_axis()),
            y=alt.Y(
                "segment:N",
                sort=list(rfm_summary["segment"]),
                title=None,
                axis=alt.Axis(labelLimit=create_label_limit(200)),
            ),
            yOffset="metric:N",
            color=alt.Color("metric:N", scale=alt.Scale(range=[GRAY, BLUE]), legend=legend),
            tooltip=[
                alt.Tooltip("segment:N", title="Segment"),
                alt.Tooltip("share:Q", title="Share", format=".1%"),
            ],
        )
    )


def plot_transitions(transition_counts: pd.DataFrame) -> go.Figure:
    """Return a Sankey diagram of `transition_counts`, from the previous groups (left) to the current ones."""
    previous_groups, current_groups = (list(transition_counts[column].unique()) for column in ("was", "now"))
    node_labels = previous_groups + current_groups
    colors = {label: PALETTE[index % len(PALETTE)] for index, label in enumerate(dict.fromkeys(node_labels))}
    unchanged_mask = transition_counts["was"] == transition_counts["now"]
    sankey = go.Sankey(
        node={"label": node_labels, "color": [colors[label] for label in node_labels], "pad": 14, "line": {"width": 0}},
        link={
            "source": transition_counts["was"].map(previous_groups.index),
            "target": transition_counts["now"].map(current_groups.index) + len(previous_groups),
            "value": transition_counts["customers"],
            "color": [f"rgba(138, 143, 152, {0.12 if is_unchanged else 0.35})" for is_unchanged in unchanged_mask],
        },
        valueformat=",",
        valuesuffix=" customers",
        textfont={"size": 13, "shadow": "none", "color": GRAY},
    )
    return go.Figure(sankey, {"height": 440, "margin": {"l": 4, "r": 4, "t": 10, "b": 10}})
