"""Time to the second order, by the Kaplan-Meier estimator."""

import numpy as np
import pandas as pd

from core.evaluation.proportions import Z_95

MAX_DAYS = 365
MIN_AT_RISK_COUNT = 10
"""A curve ends when fewer customers remain at risk and some are censored, since each then moves it too far."""


def estimate_repeat_curve(members: pd.DataFrame) -> pd.DataFrame:
    """Return the `share` of `members` with a second order by each `day`, with a 95% interval (Greenwood's formula).

    A member whose `second_order_days` is NaN is right-censored at `observed_days`.
    """
    has_event = members["second_order_days"].notna().to_numpy()
    durations = members["second_order_days"].fillna(members["observed_days"]).clip(upper=MAX_DAYS + 1).to_numpy(int)
    exit_counts = np.bincount(durations, minlength=MAX_DAYS + 2)
    event_counts = np.bincount(durations[has_event], minlength=MAX_DAYS + 2)
    at_risk_counts = exit_counts[::-1].cumsum()[::-1]
    censored_counts = len(members) - at_risk_counts - (event_counts.cumsum() - event_counts)
    survival = np.cumprod(1 - event_counts / at_risk_counts.clip(1))
    variance_terms = event_counts / (at_risk_counts * (at_risk_counts - event_counts)).clip(1)
    half_width = Z_95 * survival * np.sqrt(variance_terms.cumsum())
    table = pd.DataFrame(
        {
            "day": np.arange(MAX_DAYS + 2),
            "share": 1 - survival,
            "low": (1 - survival - half_width).clip(0),
            "high": (1 - survival + half_width).clip(max=1),
        }
    )
    is_reliable = (at_risk_counts >= MIN_AT_RISK_COUNT) | (censored_counts == 0)
    return table[is_reliable & (table["day"] <= min(MAX_DAYS, members["observed_days"].max()))]


def find_repeat_quantile(curve: pd.DataFrame, quantile: float) -> int | None:
    """Return the day by which `quantile` of the second orders in `curve` are placed, or None if there is none."""
    if curve.empty or not (final_share := curve["share"].iloc[-1]):
        return None
    return int(curve.loc[curve["share"] >= quantile * final_share - 1e-12, "day"].iloc[0])
