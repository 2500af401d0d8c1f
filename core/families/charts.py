"""Charts of the family models' accuracy."""

from collections.abc import Mapping

import altair as alt
import pandas as pd

from core.families.strategies import STRATEGIES, Strategy
from core.plotting.theme import BLUE, CHART_HEIGHT, GRAY, PALETTE, create_label_limit, create_percent_axis


def plot_precision_recall(curves: pd.DataFrame, metric: str) -> alt.Chart:
    """Return a line chart of the column `metric` of `curves` by list length `k`, with one line per `model`.

    It corresponds to figures 4 and 5 of the Family Recommendation paper.
    """
    color_scale = alt.Scale(domain=list(curves["model"].unique()), range=[*PALETTE[:4], GRAY])
    return (
        alt.Chart(curves, height=CHART_HEIGHT + 40)
        .mark_line(point=True)
        .encode(
            x=alt.X("k:O", title="Length of the list", axis=alt.Axis(labelAngle=0)),
            y=alt.Y(f"{metric}:Q", title=metric.capitalize(), axis=create_percent_axis()),
            color=alt.Color("model:N", scale=color_scale, legend=alt.Legend(orient="top", title=None, columns=2)),
            tooltip=[alt.Tooltip("model:N", title="Model"), alt.Tooltip(f"{metric}:Q", format=".1%")],
        )
    )


def plot_strategy_scores(scores: Mapping[Strategy, float]) -> alt.Chart:
    """Return a bar chart of each strategy's NDCG in `scores`, labeled with the strategy's title."""
    table = pd.DataFrame(
        [(STRATEGIES[strategy][0], score) for strategy, score in scores.items()], columns=["strategy", "score"]
    )
    return (
        alt.Chart(table, height=60 + 28 * len(table))
        .mark_bar(color=BLUE, cornerRadiusEnd=3)
        .encode(
            x=alt.X("score:Q", title="NDCG@10"),
            y=alt.Y("strategy:N", sort="-x", title=None, axis=alt.Axis(labelLimit=create_label_limit(220))),
            tooltip=[
                alt.Tooltip("strategy:N", title="Strategy"),
                alt.Tooltip("score:Q", title="NDCG@10", format=".3f"),
            ],
        )
    )
