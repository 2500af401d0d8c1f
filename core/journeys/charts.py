"""The map of journey embeddings."""

import pandas as pd
import plotly.graph_objects as go

from core.plotting.theme import BLUE, ORANGE, TEXT_COLOR

LABEL_WIDTH_SHARE, LABEL_HEIGHT_SHARE = 0.33, 0.06
"""The size of a cluster's name, as a share of the map."""


def _position_labels(points: pd.DataFrame) -> pd.DataFrame:
    width = LABEL_WIDTH_SHARE * (points["x"].max() - points["x"].min())
    height = LABEL_HEIGHT_SHARE * (points["y"].max() - points["y"].min())
    centers = points.groupby("cluster")[["x", "y"]].median().sort_values("y")
    positions: list[tuple[float, float]] = []
    for x, y in centers.itertuples(index=False):
        positions.append(
            (x, max([y, *(other_y + height for other_x, other_y in positions if abs(x - other_x) < width)]))
        )
    return pd.DataFrame(positions, centers.index, ["x", "y"])


def plot_journey_map(points: pd.DataFrame) -> go.Figure:
    """Return a scatter plot of `points` (from `get_map_points`), colored by `bought`.

    Each cluster's name is drawn at its median coordinates, or above them if another name is there.
    """
    traces = [
        go.Scatter(
            x=subset["x"].round(2),
            y=subset["y"].round(2),
            name=name,
            mode="markers",
            marker={"color": color, "size": 6, "opacity": opacity},
            hoverinfo="none",
        )
        for name, subset, color, opacity in (
            ("Did not buy", points[points["bought"] == 0], BLUE, 0.4),
            ("Went on to buy", points[points["bought"] == 1], ORANGE, 0.85),
        )
    ]
    figure = go.Figure(traces)
    for name, center in _position_labels(points).iterrows():
        text = str(name).replace("<", "&lt;")
        figure.add_annotation(
            **center, text=text, showarrow=False, bgcolor=TEXT_COLOR, font={"color": "white"}, opacity=0.75
        )
    axis = {"visible": False}
    margin = dict.fromkeys("lrtb", 10)
    return figure.update_layout(
        height=520, dragmode="lasso", xaxis=axis, yaxis=axis, margin=margin, legend={"orientation": "h"}
    )
