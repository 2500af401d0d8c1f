"""Revenue at risk, from the lifecycle stages and the forecast probability of no purchase."""

import numpy as np
import pandas as pd

from core.segments.lifecycle import WIN_BACK_STAGES, YEAR_DAYS

LIFECYCLE_COLUMN_NAMES = ["stage", "overdue_after_days", "annual_spend"]
INACTIVITY_BANDS = {
    "Up to 1 month": 30,
    "1 to 3 months": 91,
    "3 to 6 months": 182,
    "6 to 12 months": 365,
    "1 to 2 years": 730,
    "Over 2 years": np.inf,
}
"""The inclusive upper bound of each band's days since the last order."""


def compute_lost_mask(customers: pd.DataFrame) -> pd.Series:
    """Return whether each of `customers` has been overdue for a year, so that their spend is lost and not at risk."""
    return (customers["days_since"] - customers["overdue_after_days"]).astype(float) >= YEAR_DAYS


def add_revenue_at_risk(forecast: pd.DataFrame, stages: pd.DataFrame) -> pd.DataFrame:
    """Return `forecast` with the `LIFECYCLE_COLUMN_NAMES` of `stages`, and `revenue_at_risk`.

    That is `churn_risk` x `annual_spend` for a customer in `WIN_BACK_STAGES` who is not lost, and 0 for any other.
    """
    table = forecast.join(stages.set_index("customer_id")[LIFECYCLE_COLUMN_NAMES], on="customer_id")
    is_at_risk = table["stage"].isin(WIN_BACK_STAGES) & ~compute_lost_mask(table)
    revenue_at_risk = (table["churn_risk"] * table["annual_spend"]).where(is_at_risk, 0.0)
    table.insert(table.columns.tolist().index("value_high") + 1, "revenue_at_risk", revenue_at_risk.round(2))
    return table.astype({"overdue_after_days": "Int32"})


def summarize_win_back(win_back_list: pd.DataFrame) -> pd.DataFrame:
    """Return the `customers` and `revenue_at_risk` of `win_back_list` by `inactivity` band and `stage`."""
    bands = pd.cut(
        win_back_list["days_since"].astype(float), [-1, *INACTIVITY_BANDS.values()], labels=list(INACTIVITY_BANDS)
    )
    groups = win_back_list.groupby([bands.rename("inactivity"), "stage"], observed=True)["revenue_at_risk"]
    return (
        groups.agg(customers="size", revenue_at_risk="sum").reset_index().astype({"inactivity": "str", "stage": "str"})
    )
