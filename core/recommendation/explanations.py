"""Explanations of recommendations. Each states a fact that can be verified in the sales data."""

import numpy as np
import pandas as pd

from core.recommendation.interaction_statistics import InteractionStatistics

MAX_GAP_VARIATION = 0.7
"""Purchases are regular when the coefficient of variation of their gaps is below this value."""
LAPSED_AFTER_GAPS = 2
"""After this many mean gaps without a purchase, a pair counts as lapsed instead of overdue."""
MIN_SIMILAR_BUYERS = 3
RECENT_DAYS = 28


def is_regular_purchase(statistics: InteractionStatistics) -> np.ndarray:
    """Return a mask of the pairs in `statistics` with three or more purchases, regular gaps and no lapse."""
    gap, gap_variation = statistics.gap_statistics
    return (gap_variation < MAX_GAP_VARIATION) & (statistics.days_since_last <= LAPSED_AFTER_GAPS * gap)


def explain_recommendations(
    statistics: InteractionStatistics, rows: pd.DataFrame, copurchases: pd.DataFrame
) -> pd.Series:
    """Return a reason from `statistics` for each of the scored candidates `rows`.

    `copurchases` is the result of `find_copurchased_items`.
    """
    is_new = rows["pair"] < 0
    reasons = [
        _explain_repeat_items(statistics, rows[~is_new]),
        _explain_new_items(statistics, rows[is_new], copurchases),
    ]
    return pd.concat(reasons).reindex(rows.index)


def _format_counts(
    numbers: np.ndarray, index: pd.Index, template: str, overrides: dict[int, str] | None = None
) -> pd.Series:
    values, value_index = np.unique(np.nan_to_num(numbers).round().astype(int), return_inverse=True)
    texts = pd.array([(overrides or {}).get(value) or template.format(value) for value in values], dtype="str")
    return pd.Series(texts.take(value_index), index)


def _explain_repeat_items(statistics: InteractionStatistics, rows: pd.DataFrame) -> pd.Series:
    pair, index = rows["pair"].to_numpy(), rows.index
    recency_text = _format_counts(statistics.days_since_last[pair], index, "{} days ago", {1: "1 day ago"})
    interval_text = _format_counts(
        statistics.gap_statistics[0][pair],
        index,
        "Buys it about every {} days; last time ",
        {1: "Buys it about every day; last time "},
    )
    count_text = _format_counts(
        statistics.purchase_count[pair], index, "Bought it on {} days; last time ", {1: "Bought it once, "}
    )
    return interval_text.where(is_regular_purchase(statistics)[pair], count_text) + recency_text


def _explain_new_items(statistics: InteractionStatistics, rows: pd.DataFrame, copurchases: pd.DataFrame) -> pd.Series:
    item, index = rows["item"].to_numpy(), rows.index
    recent_buyers = statistics.sum_by_item(statistics.days_since_last <= RECENT_DAYS)[item]
    reason = _format_counts(
        statistics.sum_by_item()[item],
        index,
        "Bought by {:,} other customers",
        {1: "Bought by one other customer"},
    )
    reason = reason.mask(
        recent_buyers > 1,
        _format_counts(recent_buyers, index, f"Bought by {{:,}} customers in the last {RECENT_DAYS} days"),
    )
    if "similar_buyers" in rows:
        similar_buyers = rows["similar_buyers"].to_numpy()
        reason = reason.mask(
            similar_buyers >= MIN_SIMILAR_BUYERS,
            _format_counts(similar_buyers, index, "Bought by {} customers with similar tastes"),
        )
    matches = rows[["customer", "item"]].reset_index(names="row").merge(copurchases[["item", "partner", "strength"]])
    matches = matches[statistics.find_pairs(matches["customer"].to_numpy(), matches["partner"].to_numpy()) >= 0]
    best_matches = matches.sort_values("strength", ascending=False, kind="stable").drop_duplicates("row")
    names = (
        statistics.interactions.products.table["item_name"].iloc[best_matches["partner"]].set_axis(best_matches["row"])
    )
    return ("Often bought with " + names + ", which they have bought").reindex(index).fillna(reason)
