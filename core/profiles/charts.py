"""Charts of personas and profiles. Score tables have one row per group and one column per score.

Figure numbers refer to Face to Purchase.
"""

import html
import textwrap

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
    SEQUENTIAL_COLORS,
    create_label_limit,
    create_legend_columns,
    create_percent_axis,
)
from core.profiles.scores import MAX_SCORE
from core.profiles.taxonomy import ASPECTS, STRATA

GRID_COLOR = "rgba(138, 143, 152, 0.3)"
ROW_HEIGHT = 30
TOP_LEGEND = alt.Legend(orient="top", title=None, labelLimit=240, columns=create_legend_columns(1))
STRATUM_COLORS = dict(zip(STRATA, (BLUE, ORANGE, GREEN), strict=True))
MIN_PLOTTED_SHARE = 0.005
MIN_RADAR_AXES = 3
MAX_RADAR_AXES = len(ASPECTS)
DEFAULT_CURVE_QUANTILES = (0, 0.25, 0.7, 1)
"""With ten groups, these select the groups in Fig. 4(b–e): 1, 3, 7 and 10."""


def _melt_scores(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the non-missing cells of `scores` in long format, as `group`, `name` and `value`."""
    cells = scores.rename_axis(index="group", columns="name").stack().dropna()
    return cells.index.to_frame(index=False).astype("str").assign(value=cells.to_numpy())


def _encode_group_axis(scores: pd.DataFrame) -> alt.Y:
    return alt.Y("group:N", sort=list(scores.index), title=None, axis=alt.Axis(labelLimit=create_label_limit(220)))


def _create_tooltips(value_title: str, number_format: str) -> list[alt.Tooltip]:
    return [
        alt.Tooltip("group:N", title="Who"),
        alt.Tooltip("name:N", title="What"),
        alt.Tooltip("value:Q", title=value_title, format=number_format),
    ]


def _plot_share_bars(shares: pd.DataFrame, colors: list[str]) -> alt.Chart:
    return (
        alt.Chart(_melt_scores(shares))
        .mark_bar()
        .encode(
            x=alt.X("value:Q", title=None, axis=create_percent_axis()),
            y=_encode_group_axis(shares),
            color=alt.Color("name:N", scale=alt.Scale(domain=list(shares), range=colors), legend=TOP_LEGEND),
            tooltip=_create_tooltips("Share", ".0%"),
        )
    )


def plot_persona_sizes(persona_summary: pd.DataFrame, measure: str = "spend") -> alt.Chart:
    """Return grouped bars of each persona's customer share and `measure` share in `persona_summary`."""
    shares = persona_summary.set_index("persona")[["customer_share", "spend_share"]]
    shares.columns = ["Share of customers", f"Share of {measure}"]
    return _plot_share_bars(shares, [GRAY, BLUE]).encode(yOffset="name:N").properties(height=80 + 48 * len(shares))


def list_plotted_strata(maslow_scores: pd.DataFrame) -> list[str]:
    """Return the strata on which some group in `maslow_scores` spends at least `MIN_PLOTTED_SHARE`."""
    return [stratum for stratum in STRATA if maslow_scores[stratum].max() / MAX_SCORE >= MIN_PLOTTED_SHARE]


def plot_maslow_scores(maslow_scores: pd.DataFrame) -> alt.Chart:
    """Return stacked bars of `maslow_scores`, divided by `MAX_SCORE` to give shares of labeled spend (Fig. 4(a)).

    Only the strata in `list_plotted_strata` are drawn.
    """
    shares = maslow_scores[list(STRATA)] / MAX_SCORE
    strata = list_plotted_strata(maslow_scores)
    return (
        _plot_share_bars(shares[strata], [STRATUM_COLORS[stratum] for stratum in strata])
        .transform_calculate(stratum_index=f"indexof({list(STRATA)}, datum.name)")
        .encode(
            order="stratum_index:Q",
            x=alt.X("value:Q", title=None, axis=create_percent_axis(), scale=alt.Scale(domain=[0, 1])),
        )
        .properties(height=120 + ROW_HEIGHT * len(maslow_scores))
    )


def plot_score_heat_map(scores: pd.DataFrame, legend_title: str, number_format: str) -> alt.Chart:
    """Return a heat map of `scores`. `number_format` is a d3 format for the legend and the tooltips."""
    column_axis = alt.Axis(orient="top", labelAngle=-40, labelLimit=130, labelOverlap=False)
    return (
        alt.Chart(_melt_scores(scores), height=130 + ROW_HEIGHT * len(scores))
        .mark_rect(stroke=GRID_COLOR, strokeWidth=0.5)
        .encode(
            x=alt.X("name:N", sort=list(scores), title=None, axis=column_axis),
            y=_encode_group_axis(scores),
            color=alt.Color(
                "value:Q",
                title=legend_title,
                scale=alt.Scale(range=SEQUENTIAL_COLORS),
                legend=alt.Legend(format=number_format),
            ),
            tooltip=_create_tooltips(legend_title, number_format),
        )
    )


def select_default_curves(groups: list[str]) -> list[str]:
    """Return the distinct elements of `groups` at the `DEFAULT_CURVE_QUANTILES` of their positions."""
    return list(dict.fromkeys(groups[round(quantile * (len(groups) - 1))] for quantile in DEFAULT_CURVE_QUANTILES))


def plot_similarity_curves(similarity: pd.DataFrame, selected_groups: list[str]) -> alt.Chart:
    """Return one curve per selected group, of its `similarity` to every group (Fig. 4(b–e) on shared axes)."""
    groups = similarity["group_b"].unique().tolist()
    return (
        alt.Chart(similarity[similarity["group_a"].isin(selected_groups)], height=CHART_HEIGHT + 60)
        .mark_line(point=True)
        .encode(
            x=alt.X("group_b:N", sort=groups, title="Compared with", axis=alt.Axis(labelAngle=0)),
            y=alt.Y("similarity:Q", title="Likeness (0 is identical)"),
            color=alt.Color("group_a:N", scale=alt.Scale(domain=selected_groups, range=PALETTE), legend=TOP_LEGEND),
            tooltip=[
                alt.Tooltip("group_a:N", title="Group"),
                alt.Tooltip("group_b:N", title="Compared with"),
                alt.Tooltip("similarity:Q", title="Likeness", format=".3f"),
            ],
        )
    )


def select_radar_axes(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the `MAX_RADAR_AXES` columns of `scores` with the largest range, in their original order."""
    score_ranges = scores.max() - scores.min()
    return scores.loc[:, scores.columns.isin(score_ranges.nlargest(MAX_RADAR_AXES).index)]


def plot_radar(scores: pd.DataFrame, number_format: str, max_value: float | None = None) -> go.Figure:
    """Return a radar chart with one polygon per row of `scores`. By default, `max_value` is fitted to the data.

    Names are escaped, because Plotly parses text as HTML.
    """
    axis_names = [html.escape(name, quote=False) for name in scores]
    tick_labels = [html.escape(textwrap.shorten(name, 28, placeholder="…"), quote=False) for name in scores]
    angles = [360 * index / len(axis_names) for index in range(len(axis_names))]
    figure = go.Figure()
    for (group, row), color in zip(scores.iterrows(), PALETTE, strict=False):
        figure.add_scatterpolar(
            r=[*row, row.iloc[0]],
            theta=[*angles, 0],
            text=[*axis_names, axis_names[0]],
            name=html.escape(str(group), quote=False),
            mode="lines+markers",
            line_color=color,
            fill="toself",
            fillcolor=f"rgba({', '.join(map(str, bytes.fromhex(color[1:])))}, 0.12)",
            hoveron="points",
            hovertemplate=f"%{{text}}: %{{r:{number_format}}}",
        )
    grid_style = {"gridcolor": GRID_COLOR, "linecolor": GRID_COLOR}
    radial_axis_angle = 90 - 180 / len(axis_names)
    angular_axis = {"tickvals": angles, "ticktext": tick_labels, "rotation": 90, "direction": "clockwise"}
    radial_axis = {
        "range": [0, max_value or 1.05 * scores.max(axis=None) or 1],
        "tickformat": number_format,
        "nticks": 5,
        "angle": radial_axis_angle,
        "tickangle": radial_axis_angle,
        "showline": False,
    }
    return figure.update_layout(
        height=500,
        margin={"l": 110, "r": 110, "t": 60, "b": 40},
        showlegend=True,
        legend={"orientation": "h", "x": 0, "y": 1.08, "yanchor": "bottom"},
        polar={
            "bgcolor": "rgba(0, 0, 0, 0)",
            "angularaxis": angular_axis | grid_style,
            "radialaxis": radial_axis | grid_style,
        },
    )
