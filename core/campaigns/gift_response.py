"""Response to gifts and samples: purchases after one, relative to the customer's purchases at other times."""

import numpy as np
import pandas as pd

GIFT_NAME_PATTERN = r"(?i)\b(gifts?|samples?|testers?|freebies?|gwp)\b"
RESPONSE_WINDOW_DAYS = 14
PRIOR_PURCHASE_COUNT = 1
"""Shrinks each ratio toward that of all customers, by this many expected purchases."""


def label_gifts(gifts: pd.DataFrame, purchases: pd.DataFrame, end_day: pd.Timestamp) -> pd.DataFrame:
    """Return the `gifts` whose response window ends before `end_day`, with whether a purchase followed.

    Both inputs have `customer_id` and `day`. A purchase on the day of the gift is not a response.
    """
    window = pd.Timedelta(days=RESPONSE_WINDOW_DAYS)
    labeled_gifts = pd.merge_asof(
        gifts[gifts["day"] + window < end_day].sort_values("day"),
        purchases.assign(has_response=1).sort_values("day"),
        on="day",
        by="customer_id",
        direction="forward",
        allow_exact_matches=False,
        tolerance=window,
    )
    return labeled_gifts.assign(has_response=labeled_gifts["has_response"].notna())


def estimate_gift_response(gifts: pd.DataFrame, purchases: pd.DataFrame, end_day: pd.Timestamp) -> pd.DataFrame:
    """Return `baseline_probability` and `ratio` by customer id, from the rows before `end_day`.

    `baseline_probability` is that of a purchase in a window with no gift. `ratio` is the number of gifts that a
    purchase followed, divided by the number that this probability predicts.
    """
    gifts, purchases = gifts[gifts["day"] < end_day], purchases[purchases["day"] < end_day]
    counts = label_gifts(gifts, purchases, end_day).groupby("customer_id")["has_response"].agg(["sum", "size"])
    first_days = pd.concat([gifts, purchases]).groupby("customer_id")["day"].min().reindex(counts.index)
    other_days = ((end_day - first_days).dt.days - RESPONSE_WINDOW_DAYS * counts["size"]).clip(lower=0)
    other_purchases = purchases["customer_id"].value_counts().reindex(counts.index, fill_value=0) - counts["sum"]
    daily_rates = (other_purchases.clip(lower=0) + 0.5) / (other_days + 2 * RESPONSE_WINDOW_DAYS)
    probabilities = 1 - np.exp(-RESPONSE_WINDOW_DAYS * daily_rates)
    expected_counts = probabilities * counts["size"]
    overall_ratio = counts["sum"].sum() / max(expected_counts.sum(), 1e-9)
    ratios = (counts["sum"] + PRIOR_PURCHASE_COUNT * overall_ratio) / (expected_counts + PRIOR_PURCHASE_COUNT)
    return pd.DataFrame({"baseline_probability": probabilities, "ratio": ratios})
