"""Lifecycle stages, from each customer's usual gap between orders and the shop's. Orders on one day count as one."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

NEW, ACTIVE, OVERDUE, LAPSED, ONE_TIME = "New", "Active", "Overdue", "Lapsed", "One-time"
LIFECYCLE_STAGES = (NEW, ACTIVE, OVERDUE, LAPSED, ONE_TIME)
WIN_BACK_STAGES = (OVERDUE, LAPSED)
"""The repeat customers who have stopped ordering. Home, the report and the win-back goal all select these."""
STAGE_DESCRIPTIONS = {
    NEW: "Ordered once, and not yet late for a second order.",
    ACTIVE: "Ordered more than once, and on schedule.",
    OVERDUE: "Ordered more than once, and late for their next order.",
    LAPSED: "Ordered more than once, and have missed several orders.",
    ONE_TIME: "Ordered once, and did not return in the usual time.",
}

YEAR_DAYS = 365
DEFAULT_SHOP_GAP_DAYS = 45.0
"""The shop's gap if no customer has ordered twice."""
MIN_GAP_COUNT = 3
"""A customer with fewer gaps is padded to this count with the shop's gap, unless that shortens their usual gap."""
MAX_OVERDUE_DELAY_DAYS, MAX_LAPSED_DELAY_DAYS = 90, YEAR_DAYS
"""Limits on the days past the usual gap. A yearly renewer is overdue after one missed renewal and lapsed after two."""
MIN_OVERDUE_DAYS, MIN_LAPSED_DAYS = 28, 90
MIN_FREQUENT_OVERDUE_DAYS = 14
"""Replaces `MIN_OVERDUE_DAYS` for a customer who has missed `MISSED_GAP_COUNT` gaps sooner than that."""
MISSED_GAP_COUNT = 4


def compute_shop_gap(totals: pd.DataFrame) -> float:
    """Return the median, over repeat customers, of the mean days between orders. `totals` is as in `assign_stages`."""
    repeat_totals = totals[totals["visits"] > 1]
    if repeat_totals.empty:
        return DEFAULT_SHOP_GAP_DAYS
    span_days = (repeat_totals["last_visit"] - repeat_totals["first_visit"]).dt.days
    return float((span_days / (repeat_totals["visits"] - 1)).median())


def compute_overdue_days(gap_days: ArrayLike) -> NDArray[np.float64]:
    """Return the days without an order from which a customer with the usual gap `gap_days` is overdue."""
    gaps = np.asarray(gap_days, dtype=float)
    min_days = (MISSED_GAP_COUNT * gaps).clip(MIN_FREQUENT_OVERDUE_DAYS, MIN_OVERDUE_DAYS)
    overdue_days = gaps + gaps.clip(max=MAX_OVERDUE_DELAY_DAYS)
    return np.floor(overdue_days.clip(min=min_days))


def compute_lapsed_days(gap_days: ArrayLike) -> NDArray[np.float64]:
    """Return the days without an order from which a customer with the usual gap `gap_days` is lapsed."""
    gaps = np.asarray(gap_days, dtype=float)
    return np.floor(np.clip(MISSED_GAP_COUNT * gaps, MIN_LAPSED_DAYS, gaps + MAX_LAPSED_DELAY_DAYS))


def assign_stages(totals: pd.DataFrame, last_day: pd.Timestamp) -> pd.DataFrame:
    """Return the `stage` on `last_day` of each row of `totals` with an order, and its inputs. The index is kept.

    `totals` has `customer_id`, `visits` (days with an order), `first_visit` and `last_visit`.
    `usual_gap_days` is the shop's gap for a customer with one order.
    """
    buyers, shop_gap = totals[totals["visits"] > 0], compute_shop_gap(totals)
    gap_counts = buyers["visits"].to_numpy(int) - 1
    span_days = (buyers["last_visit"] - buyers["first_visit"]).dt.days.to_numpy(float)
    padding_counts = np.maximum(MIN_GAP_COUNT - gap_counts, 0)
    padded_gaps = (span_days + padding_counts * shop_gap) / (gap_counts + padding_counts)
    usual_gaps = np.maximum(span_days / np.maximum(gap_counts, 1), padded_gaps)
    # One or two gaps of several years are not a schedule.
    usual_gaps = np.minimum(usual_gaps, np.where(padding_counts, max(YEAR_DAYS, shop_gap), np.inf)).round(1)
    days_since = (last_day - buyers["last_visit"]).dt.days.to_numpy(int)
    overdue_days = compute_overdue_days(usual_gaps)
    is_on_schedule, is_repeat = days_since < overdue_days, gap_counts > 0
    conditions = {
        NEW: ~is_repeat & is_on_schedule,
        ONE_TIME: ~is_repeat,
        ACTIVE: is_on_schedule,
        OVERDUE: days_since < compute_lapsed_days(usual_gaps),
    }
    codes = np.select(
        list(conditions.values()),
        [LIFECYCLE_STAGES.index(stage) for stage in conditions],
        LIFECYCLE_STAGES.index(LAPSED),
    )
    return buyers[["customer_id"]].assign(
        stage=pd.Categorical.from_codes(codes, pd.Index(LIFECYCLE_STAGES)),
        order_count=gap_counts + 1,
        first_order_date=buyers["first_visit"],
        last_order_date=buyers["last_visit"],
        days_since_last_order=days_since,
        usual_gap_days=usual_gaps,
        overdue_after_days=overdue_days.astype(int),
    )


def summarize_stages(stages: pd.DataFrame) -> pd.DataFrame:
    """Return the size, share, median `days_since_last_order`, `annual_spend` and description of each nonempty stage."""
    table = stages.groupby("stage", observed=True).agg(
        customers=("customer_id", "size"),
        days_since_last_order=("days_since_last_order", "median"),
        annual_spend=("annual_spend", "sum"),
    )
    table.insert(1, "customer_share", table["customers"] / len(stages))
    table["description"] = [STAGE_DESCRIPTIONS[stage] for stage in table.index]
    return table.reset_index().astype({"stage": "str"})
