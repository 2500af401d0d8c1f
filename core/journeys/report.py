"""Summary sentences of the journey results."""

import pandas as pd

from core.evaluation.result import EvaluationResult
from core.formatting import format_percent


def describe_clusters(clusters: pd.DataFrame) -> str:
    """Return a headline with the highest and lowest purchase rate in `clusters` (from `get_cluster_summary`)."""
    clusters = clusters.dropna(subset="purchase_rate")
    if clusters["purchase_rate"].nunique() < 2:
        return "There are too few purchases or people to compare the clusters"
    highest, lowest = clusters.iloc[0], clusters.iloc[-1]
    return (
        f"{format_percent(highest['purchase_rate'])} of “{highest['cluster']}” went on to buy, "
        f"against {format_percent(lowest['purchase_rate'])} of “{lowest['cluster']}”"
    )


def describe_embedding_effect(evaluation: EvaluationResult) -> str:
    """Return a headline on whether embeddings improved on counts, by the improvement interval of `evaluation`."""
    lower_bound, upper_bound = evaluation.improvement_interval
    effect = "helps" if lower_bound > 0 else "does not help" if upper_bound < 0 else "makes no clear difference"
    return f"Here, knowing the journey {effect} in predicting buyers"
