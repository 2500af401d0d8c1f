"""Naive baselines, which assume that the next period repeats the previous one."""

import numpy as np

from core.clv.daily_sales import PurchaseDays

BASELINE_NAME = "each customer's previous period"
MAX_PURCHASE_COUNT = 4


def predict_baseline_probability(purchases: PurchaseDays, horizon_days: int) -> np.ndarray:
    """Return each customer's probability of buying within `horizon_days`, from `purchases`.

    It is the share who bought in the last period, among customers who had the same purchase count in the period
    before it.
    """
    lookback_days = max(min(horizon_days, purchases.cutoff // 2), 1)
    recent_count, previous_count = (
        np.minimum(
            purchases.sum_by_customer((purchases.days_ago - 1) // lookback_days == lag), MAX_PURCHASE_COUNT
        ).astype(int)
        for lag in (0, 1)
    )
    is_existing = purchases.tenure > lookback_days
    buyer_counts, customer_counts = (
        np.bincount(previous_count[is_existing], weights, MAX_PURCHASE_COUNT + 1)
        for weights in (recent_count[is_existing] > 0, None)
    )
    # Each group has two pseudo-customers with a constant rate. The probability is nondecreasing in the count.
    prior_probability = -np.expm1(-np.arange(MAX_PURCHASE_COUNT + 1) - 0.05)
    share = np.maximum.accumulate((buyer_counts + 2 * prior_probability) / (customer_counts + 2))
    odds = (share / (1 - share))[recent_count] * horizon_days / lookback_days
    return odds / (1 + odds)


def predict_baseline_spend(purchases: PurchaseDays, horizon_days: int) -> np.ndarray:
    """Return each customer's spend in the last `horizon_days` of `purchases`, scaled up if the data is shorter."""
    lookback_days = min(horizon_days, purchases.cutoff)
    return (
        purchases.sum_by_customer(purchases.amount * (purchases.days_ago <= lookback_days))
        * horizon_days
        / lookback_days
    )


def predict_baseline_days_to_purchase(purchases: PurchaseDays) -> np.ndarray:
    """Return the days until each customer's mean gap in `purchases` has elapsed again; at least 1."""
    gaps = purchases.mean_gap
    median_gap = np.nanmedian(gaps) if np.isfinite(gaps).any() else purchases.cutoff
    return np.maximum(np.nan_to_num(gaps, nan=median_gap) - purchases.days_since_last + 1, 1)
