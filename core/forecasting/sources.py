"""Splitting forecast revenue between existing customers, new customers and guests."""

import numpy as np
import pandas as pd

from core.forecasting.blend import blend_forecasts
from core.forecasting.history import MAX_HORIZON_WEEKS, FloatArray, WeeklyHistory

RECENT_WEEK_COUNT = 26
OPENING_WEEK_COUNT = 8
SOURCE_LABELS = {"existing_revenue": "Existing customers", "new_revenue": "New customers", "guest_revenue": "Guests"}


def compute_source_shares(
    history: WeeklyHistory, new_customers: pd.Series, cohort_revenue: pd.DataFrame, guest_revenue: pd.Series
) -> pd.DataFrame:
    """Return the share of each of `SOURCE_LABELS` in each week after `history`.

    `new_customers` and `guest_revenue` are indexed by date. `cohort_revenue` has the `revenue` of the last
    `RECENT_WEEK_COUNT` weeks by `cohort` and `age`: the weeks from the customer's first order to the end of
    `history`, and to the sale.

    Each weekly cohort, past or forecast, is assumed to spend what cohorts of the same age spent recently.
    """
    recent_dates = history.daily.index[-7 * RECENT_WEEK_COUNT :]
    recent_guest_revenue = max(guest_revenue.reindex(recent_dates, fill_value=0).sum(), 0)
    recent_customer_revenue = max(cohort_revenue["revenue"].sum(), 0)
    guest_share = recent_guest_revenue / max(recent_guest_revenue + recent_customer_revenue, 1e-9)
    new_shares = np.zeros(MAX_HORIZON_WEEKS)
    if recent_customer_revenue and len(new_customers):
        weeks_ago = (history.daily.index[-1] - new_customers.index).days.to_numpy() // 7
        cohort_sizes = np.bincount(weeks_ago, new_customers)[::-1]
        # The opening cohorts include regulars who predate the data. They are assumed to keep their own pace.
        opening_count = OPENING_WEEK_COUNT if len(cohort_sizes) >= OPENING_WEEK_COUNT + RECENT_WEEK_COUNT else 0
        cohort_sizes = cohort_sizes[opening_count:]
        is_opening = cohort_revenue["cohort"] >= len(cohort_sizes)
        opening_spend = max(cohort_revenue.loc[is_opening, "revenue"].sum(), 0) / RECENT_WEEK_COUNT
        spend_by_age = _compute_spend_by_age(cohort_sizes, cohort_revenue[~is_opening])
        joins = WeeklyHistory(new_customers.reindex(history.daily.index, fill_value=0).astype(float))
        future_sizes = blend_forecasts(joins).forecasts[-1]
        new = np.convolve(future_sizes, spend_by_age)[:MAX_HORIZON_WEEKS]
        existing = opening_spend + np.convolve(cohort_sizes, spend_by_age)[len(cohort_sizes) :][:MAX_HORIZON_WEEKS]
        new_shares = new / np.maximum(new + existing, 1e-9)
    shares = ((1 - guest_share) * (1 - new_shares), (1 - guest_share) * new_shares, guest_share)
    return pd.DataFrame(dict(zip(SOURCE_LABELS, shares, strict=True)))


def _compute_spend_by_age(cohort_sizes: FloatArray, cohort_revenue: pd.DataFrame) -> FloatArray:
    """Return the recent weekly spend per customer by age, up to the oldest cohort's age at the last horizon."""
    age_count = len(cohort_sizes)
    revenue = np.bincount(cohort_revenue["age"], cohort_revenue["revenue"], minlength=age_count)[:age_count]
    exposure = pd.Series(cohort_sizes).rolling(RECENT_WEEK_COUNT, min_periods=1).sum().to_numpy()[::-1]
    # Older ages have less revenue, so they are pooled in wider groups. The first week is a group of its own.
    groups = np.floor(2 * np.log2(np.arange(age_count) + 1)).astype(int)
    spend = (np.bincount(groups, revenue) / np.bincount(groups, exposure).clip(min=1))[groups].clip(min=0)
    return np.append(spend, np.full(MAX_HORIZON_WEEKS, spend[-1] if age_count > 1 else 0))
