"""Satisfaction statistics. Each person counts once per group, regardless of their number of photos."""

import numpy as np
import pandas as pd
import scipy

from core.evaluation.proportions import compute_wilson_interval
from core.faces.default_classifier import SATISFACTION_CLASSES

MIN_GROUP_SIZE = 5
PROMOTE_ADVICE, INVESTIGATE_ADVICE = "Bring forward", "Look into"


def aggregate_satisfaction(predictions: pd.DataFrame, group_column: str) -> pd.DataFrame:
    """Aggregate `predictions` (columns `satisfaction` and `person`) by `group_column`.

    Returns `people`, each class's share, confidence intervals of the positive and negative shares, and `advice`.
    """
    confident_predictions = predictions[predictions["satisfaction"].isin(SATISFACTION_CLASSES)]
    indicators = pd.DataFrame(
        {class_name: confident_predictions["satisfaction"] == class_name for class_name in SATISFACTION_CLASSES}
    )
    groups = (
        indicators.groupby([confident_predictions[group_column], confident_predictions["person"]])
        .mean()
        .groupby(level=0)
    )
    table = groups.mean().assign(people=groups.size())
    for class_name in ("positive", "negative"):
        table[f"{class_name}_low"], table[f"{class_name}_high"] = compute_wilson_interval(
            table[class_name], table["people"]
        )
    advice = np.select(
        [_test_overrepresentation(table, "negative"), _test_overrepresentation(table, "positive")],
        [INVESTIGATE_ADVICE, PROMOTE_ADVICE],
        "",
    )
    return table.assign(advice=advice).reset_index()


def _test_overrepresentation(table: pd.DataFrame, class_name: str) -> np.ndarray:
    """Return a mask of the groups where `class_name` is over-represented, by Fisher's test with FDR control."""
    is_tested = (table["people"] >= MIN_GROUP_SIZE).to_numpy()
    group_sizes, class_counts = table["people"].to_numpy(), (table[class_name] * table["people"]).round().to_numpy()
    p_values = scipy.stats.hypergeom.sf(class_counts - 1, group_sizes.sum(), class_counts.sum(), group_sizes)
    is_significant = np.zeros(len(table), bool)
    if is_tested.any():
        is_significant[is_tested] = scipy.stats.false_discovery_control(p_values[is_tested].clip(0, 1)) < 0.025
    return is_significant


def compute_return_rates(customers: pd.DataFrame) -> pd.DataFrame:
    """Return, per satisfaction class, the `share` of `customers` who returned, its interval and the `people` count.

    `customers` has one row per customer, with `satisfaction` and `came_back`.
    """
    table = (
        customers.groupby("satisfaction")["came_back"]
        .agg(share="mean", people="size")
        .reindex(SATISFACTION_CLASSES)
        .dropna()
    )
    table["low"], table["high"] = compute_wilson_interval(table["share"], table["people"])
    return table.astype({"people": int}).reset_index()


def compare_return_rates(customers: pd.DataFrame) -> tuple[float, float, bool]:
    """Return the return rates of negative and of other `customers`, and whether they differ by Fisher's exact test."""
    is_negative = customers["satisfaction"] == "negative"
    groups = [customers.loc[is_negative, "came_back"], customers.loc[~is_negative, "came_back"]]
    test = scipy.stats.fisher_exact([[group.sum(), (~group).sum()] for group in groups])
    return groups[0].mean(), groups[1].mean(), bool(test.pvalue < 0.05)
