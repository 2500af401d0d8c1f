"""Each customer's expected orders in an offer period with no offer, from similar customers in earlier periods."""

from datetime import date

import pandas as pd

from core.datasets.sales import get_first_date, get_last_date
from core.runtime.cache import cached
from core.storage.workspace import Workspace

RATE_COLUMNS = ["buy_probability", "order_rate", "squared_order_rate"]
MIN_HISTORY_DAYS = 90
"""The same dates in an earlier year are used only if this much history precedes them."""
MAX_YEAR_COUNT, RECENT_PERIOD_COUNT, PRIOR_CUSTOMER_COUNT = 2, 3, 10
SNAPSHOTS_SQL = """
WITH order_days AS (
    SELECT customer_id, date::DATE AS day, count(DISTINCT coalesce(order_id, date::VARCHAR)) AS order_count
    FROM transactions WHERE amount > 0 GROUP BY ALL
)
SELECT cutoff, customer_id, floor(log2(count(*) FILTER (day < cutoff) + 0.5)) AS frequency_bin,
       floor(log2(7 + (cutoff - max(day) FILTER (day < cutoff)))) AS recency_bin,
       coalesce(sum(order_count) FILTER (day >= cutoff), 0)::DOUBLE AS order_rate
FROM order_days JOIN (SELECT unnest($1::DATE[]) AS cutoff) ON day < cutoff + $2::INTEGER
GROUP BY cutoff, customer_id HAVING min(day) < cutoff
"""


def select_cutoffs(first_day: pd.Timestamp, end_day: pd.Timestamp, send_date: date, day_count: int) -> list[date]:
    """Return the starts of earlier periods of `day_count` days that lie between `first_day` and `end_day`.

    These are the anniversaries of `send_date`, which share its season, or else the latest periods.
    """
    duration = pd.Timedelta(days=day_count)
    anniversaries = (
        pd.Timestamp(send_date) - pd.DateOffset(years=send_date.year - year)
        for year in range(end_day.year, first_day.year - 1, -1)
    )
    earliest_day = first_day + pd.Timedelta(days=MIN_HISTORY_DAYS)
    cutoffs = [day for day in anniversaries if earliest_day <= day <= end_day - duration][:MAX_YEAR_COUNT]
    cutoffs = cutoffs or [end_day - duration * (index + 1) for index in range(RECENT_PERIOD_COUNT)]
    return [cutoff.date() for cutoff in cutoffs if cutoff > first_day]


@cached()
def get_order_rates(workspace: Workspace, send_date: date, day_count: int) -> pd.DataFrame:
    """Return `RATE_COLUMNS` for `day_count` days from `send_date` by buyer id. They are NaN if no period fits the data.

    Each is a mean over earlier customers of similar frequency and recency, shrunk toward that of their frequency.
    """
    end_day = get_last_date(workspace) + pd.Timedelta(days=1)
    cutoffs = select_cutoffs(get_first_date(workspace), end_day, send_date, day_count)
    snapshots = workspace.query(SNAPSHOTS_SQL, [[*cutoffs, end_day.date()], day_count]).astype({"customer_id": "str"})
    snapshots["buy_probability"] = (snapshots["order_rate"] > 0).astype(float)
    snapshots["squared_order_rate"] = snapshots["order_rate"] ** 2
    is_current, bin_names = snapshots["cutoff"] == end_day, ["frequency_bin", "recency_bin"]
    history, customers = snapshots[~is_current], snapshots[is_current].set_index("customer_id")[bin_names]
    frequency_means = history.groupby("frequency_bin")[RATE_COLUMNS].mean()
    # A frequency that no earlier customer had takes the means of the next lower one.
    frequency_means = frequency_means.reindex(frequency_means.index.union(customers["frequency_bin"].unique())).ffill()
    priors = customers.join(frequency_means, on="frequency_bin")[RATE_COLUMNS]
    bin_totals = history.assign(customer_count=1).groupby(bin_names)[[*RATE_COLUMNS, "customer_count"]].sum()
    totals = customers.join(bin_totals, on=bin_names).fillna(0)
    shrunk_totals = totals[RATE_COLUMNS] + PRIOR_CUSTOMER_COUNT * priors
    return shrunk_totals.div(totals["customer_count"] + PRIOR_CUSTOMER_COUNT, axis="index").astype(float)
