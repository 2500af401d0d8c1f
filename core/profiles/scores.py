"""Life and stratum scores, and differences between groups (Face to Purchase, eqs. 16 and 17, and Fig. 4).

Tables have one row per customer, and one column per aspect, category or stratum.
"""

import numpy as np
import pandas as pd

MAX_SCORE = 5
MIN_BUYER_SHARE = 0.01


def compute_life_scores(purchases: pd.DataFrame) -> pd.DataFrame:
    """Return `purchases` scaled so that each column's maximum is `MAX_SCORE` (Face to Purchase, eq. 16)."""
    return MAX_SCORE * purchases / purchases.max().clip(lower=1)


def select_common_columns(purchases: pd.DataFrame) -> pd.Index:
    """Return the columns of `purchases` that `MIN_BUYER_SHARE` of the buyers bought: those that the shop has.

    If fewer than two qualify, return every column with a purchase, or all if there is none.
    """
    buyer_counts = (purchases > 0).sum()
    is_common = (buyer_counts > 0) & (buyer_counts >= MIN_BUYER_SHARE * purchases.any(axis="columns").sum())
    return purchases.columns[is_common if is_common.sum() > 1 else (buyer_counts > 0) | (not buyer_counts.any())]


def compute_stratum_scores(spend: pd.DataFrame) -> pd.DataFrame:
    """Return each row's shares of labeled net `spend`, times `MAX_SCORE` (Face to Purchase, eq. 17).

    Negative spend from refunds is clipped to 0. A row without spend is NaN.
    """
    return MAX_SCORE * normalize_by_row_total(spend.clip(lower=0))


def normalize_by_row_total(table: pd.DataFrame) -> pd.DataFrame:
    """Return each row of `table` divided by its total; NaN unless the total is positive."""
    total = table.sum(axis="columns")
    return table.div(total.where(total > 0), axis="index")


def normalize_by_row_max(table: pd.DataFrame) -> pd.DataFrame:
    """Return each row of `table` divided by its maximum; NaN unless the maximum is positive."""
    row_max = table.max(axis="columns")
    return table.div(row_max.where(row_max > 0), axis="index")


def compute_purchase_percentiles(purchases: pd.DataFrame) -> pd.DataFrame:
    """Return, for each value of `purchases`, the share of customers with a lower count. This is robust to outliers."""

    def compute_share_below(counts: pd.Series) -> np.ndarray:
        histogram = np.bincount(counts)
        return (histogram.cumsum() - histogram)[counts] / len(counts)

    return pd.DataFrame({name: compute_share_below(counts) for name, counts in purchases.items()}, purchases.index)


def compute_group_similarity(means: pd.DataFrame) -> pd.DataFrame:
    """Return the `similarity` of each `group_a` and `group_b`, from `means`, the groups' mean life scores.

    It is the negated standard deviation of the score differences (Face to Purchase, Fig. 4(b–e)).
    """
    values = means.to_numpy()
    std = (values[:, None] - values[None]).std(axis=2)
    pairs = pd.MultiIndex.from_product([means.index, means.index], names=["group_a", "group_b"])
    return pd.DataFrame({"similarity": 0.0 - std.ravel()}, pairs).reset_index()


def rank_lifts(shares: pd.Series, reference_shares: pd.Series) -> pd.Series:
    """Return the lift of the `shares` that are at least 1% and at least 1.2 times `reference_shares`.

    Lifts are sorted by their contribution to the relative entropy, so a rare aspect needs a higher lift.
    """
    lift = (shares / reference_shares)[(shares >= 1.2 * reference_shares) & (shares >= 0.01)]
    return lift[(shares[lift.index] * np.log(lift)).sort_values(ascending=False, kind="stable").index]
