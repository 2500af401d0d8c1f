"""RFM (recency, frequency, monetary value) segmentation."""

import numpy as np
import pandas as pd

from core.segments.lifecycle import ACTIVE, NEW, OVERDUE, WIN_BACK_STAGES, assign_stages
from core.segments.spend import compute_revenue_shares

CHAMPIONS, AT_RISK, NO_PURCHASE = "Champions", "Valuable but slipping", "No purchases"
SEGMENT_ADVICE = {
    CHAMPIONS: "Bought lately, buy often and spend the most. Thank them; they need no discount.",
    "Loyal": "Buy often, spend well and are on schedule. Show them what is new.",
    "Promising": "Have come back before and are on schedule. Suggest what goes with it.",
    "First-time buyers": "Bought once, lately. Give them a reason to return.",
    "Cooling off": "Modest buyers who are late for their next order. Send a reminder.",
    AT_RISK: "Were among your best, and have stopped ordering. Win them back first.",
    "Drifting away": "Modest buyers, away longer than most. Try one cheap offer.",
    "Dormant": "Modest buyers, away longest of all. Spend little on them.",
    NO_PURCHASE: "Only refunds or free items in this period.",
}
"""The recommended action per segment, from the most to the least engaged."""


def score_quintiles(values: pd.Series) -> pd.Series:
    """Return the quintile (1 to 5) of each of `values`. Ties use their average rank, so they get equal scores."""
    percentile = (values.rank() - 0.5) / values.count()
    return (np.floor(5 * percentile) + 1).astype("Int8")


def score_rfm(totals: pd.DataFrame, last_day: pd.Timestamp) -> pd.DataFrame:
    """Return the three RFM scores and the `segment` of each customer as of `last_day`, by descending spend.

    `totals` has one row per customer, with `customer_id`, `visits`, `first_visit`, `last_visit` and `spend`.
    The lifecycle stage decides whether a customer is still buying, because recency is only a rank.
    """
    has_purchases = totals["visits"] > 0
    table = totals[["customer_id"]].assign(
        days_since=(last_day - totals["last_visit"]).dt.days.astype("Int32"),
        visits=totals["visits"],
        spend=totals["spend"],
    )
    table["recency"] = score_quintiles(-table["days_since"].astype(float))
    frequency_quintiles = score_quintiles(table["visits"].where(has_purchases))
    table["frequency"] = frequency_quintiles.clip(lower=2).mask(table["visits"] == 1, 1)
    table["money"] = score_quintiles(table["spend"].where(has_purchases))
    recency, frequency, monetary = (table[name].fillna(0).to_numpy(int) for name in ("recency", "frequency", "money"))
    stages = assign_stages(totals, last_day)["stage"].reindex(totals.index)
    is_active, is_high_value = stages == ACTIVE, frequency + monetary >= 8
    is_valuable_and_inactive = is_high_value & stages.isin(WIN_BACK_STAGES)
    conditions = [
        is_active & is_high_value & (recency >= 4),
        is_active & is_high_value,
        is_active,
        stages == NEW,
        ~is_valuable_and_inactive & ((recency >= 3) | (stages == OVERDUE)),
        is_valuable_and_inactive,
        recency == 2,
        recency == 1,
    ]
    segment = np.select(conditions, range(len(conditions)), len(conditions))
    table.insert(1, "segment", pd.Categorical.from_codes(segment, list(SEGMENT_ADVICE)))
    return table.sort_values(["spend", "customer_id"], ascending=[False, True], ignore_index=True)


def summarize_rfm_segments(rfm_scores: pd.DataFrame) -> pd.DataFrame:
    """Return each segment's size, revenue, medians, shares and advice, from the `rfm_scores` of `score_rfm`."""
    table = rfm_scores.groupby("segment", observed=True).agg(
        customers=("spend", "size"),
        revenue=("spend", "sum"),
        days_since=("days_since", "median"),
        visits=("visits", "median"),
    )
    return (
        table.assign(
            customer_share=table["customers"] / len(rfm_scores),
            revenue_share=compute_revenue_shares(table["revenue"]),
            advice=[SEGMENT_ADVICE[name] for name in table.index],
        )
        .reset_index()
        .astype({"segment": "str"})
    )
