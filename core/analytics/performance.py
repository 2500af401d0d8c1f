"""The metrics of a period, and the decomposition of a change in revenue.

The functions take `customer_days`, the result of `core.analytics.tables.customer_days.get_customer_days`.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np
import pandas as pd

GUEST_INDEX = -1
"""The value of `customer` in the rows of guest sales."""
LAST_YEAR_OFFSET_DAYS = 364
"""52 weeks, so that weekdays match."""
CUSTOMER_TYPES = ("new", "returning", "reactivated")
_EPOCH = date(1970, 1, 1)

type Baseline = Literal["previous", "last_year"]


def to_day_number(day: date) -> int:
    """Return the days from 1970-01-01 to `day`."""
    return day.toordinal() - _EPOCH.toordinal()


@dataclass(frozen=True)
class Period:
    """The dates from `start` to `end`, both inclusive."""

    start: date
    end: date

    @classmethod
    def from_last_days(cls, end: date, day_count: int) -> Period:
        """Return the `day_count` days that end on `end`."""
        return cls(end - timedelta(day_count - 1), end)

    @property
    def day_count(self) -> int:
        return (self.end - self.start).days + 1

    def get_baseline(self, baseline: Baseline) -> Period:
        """Return the equally long period immediately before this one, or `LAST_YEAR_OFFSET_DAYS` earlier."""
        offset = timedelta(self.day_count if baseline == "previous" else LAST_YEAR_OFFSET_DAYS)
        return Period(self.start - offset, self.end - offset)

    def contains(self, other: Period) -> bool:
        return self.start <= other.start and other.end <= self.end

    def overlaps(self, other: Period) -> bool:
        return self.start <= other.end and other.start <= self.end


def build_period_presets(data_period: Period) -> dict[str, Period]:
    """Return common periods by label, as of the end of `data_period`. Those that start before it are omitted."""
    end = data_period.end
    last_sunday = end - timedelta(end.isoweekday() % 7)
    month_end = (end + timedelta(1)).replace(day=1) - timedelta(1)
    presets = {
        "Last 7 days": Period.from_last_days(end, 7),
        "Last full week": Period.from_last_days(last_sunday, 7),
        "Last 4 weeks": Period.from_last_days(end, 28),
        "Last full month": Period(month_end.replace(day=1), month_end),
        "Last 13 weeks": Period.from_last_days(end, 91),
        "Year to date": Period(end.replace(month=1, day=1), end),
    }
    return {label: period for label, period in presets.items() if data_period.contains(period)}


def select_period_rows(customer_days: pd.DataFrame, period: Period) -> pd.DataFrame:
    """Return the rows of `customer_days`, which is sorted by `day`, that are in `period`."""
    bounds = np.array([to_day_number(period.start), to_day_number(period.end) + 1], np.int32)
    start_index, end_index = customer_days["day"].to_numpy().searchsorted(bounds)
    return customer_days.iloc[start_index:end_index]


def classify_customers(rows: pd.DataFrame, period: Period, lapse_days: int) -> pd.DataFrame:
    """Return one row per `customer` with an order in `rows`: its `type`, and its `orders` and `revenue` in `rows`.

    `rows` are those of `period`. The first order in it decides the type: `new` if there is no earlier order,
    `reactivated` if the previous one was at least `lapse_days` earlier, and otherwise `returning`.
    """
    slots = rows["customer"].to_numpy().astype(np.intp) - GUEST_INDEX
    orders, revenue = (np.bincount(slots, rows[name].to_numpy()) for name in ("orders", "revenue"))
    gaps = rows["gap_days"].to_numpy()
    has_earlier_order_in_period = rows["day"].to_numpy() - to_day_number(period.start) >= gaps
    is_first = (slots > 0) & (rows["orders"].to_numpy() > 0) & ~has_earlier_order_in_period
    slots, gaps = slots[is_first], gaps[is_first]
    type_codes = np.where(np.isnan(gaps), 0, np.where(gaps < lapse_days, 1, 2))
    return pd.DataFrame(
        {
            "customer": slots + GUEST_INDEX,
            "type": pd.Categorical.from_codes(type_codes, pd.Index(CUSTOMER_TYPES)),
            "orders": orders[slots].astype(int),
            "revenue": revenue[slots].astype(float),
        }
    )


def compute_period_metrics(rows: pd.DataFrame, period: Period, lapse_days: int) -> dict[str, float]:
    """Return the metrics of `rows`, which are those of `period`. See `classify_customers` for `lapse_days`."""
    buyers, guest_rows = classify_customers(rows, period, lapse_days), rows[rows["customer"] == GUEST_INDEX]
    revenue, order_count = rows["revenue"].sum(), rows["orders"].sum()
    by_type = buyers.groupby("type", observed=False)["revenue"].agg(["size", "sum"])
    # A customer with only a refund in the period ordered before it, so the refund reduces `returning_revenue`.
    by_type.loc["returning", "sum"] += revenue - guest_rows["revenue"].sum() - buyers["revenue"].sum()
    metrics = {
        "revenue": revenue,
        "orders": order_count,
        "average_order_value": revenue / order_count if order_count else np.nan,
        "refunds": rows["refunds"].sum(),
        "customers": len(buyers),
        "orders_per_customer": buyers["orders"].mean(),
        **{f"{name}_customers": count for name, count in by_type["size"].items()},
        "guest_orders": guest_rows["orders"].sum(),
        **{f"{name}_revenue": total for name, total in by_type["sum"].items()},
        "guest_revenue": guest_rows["revenue"].sum(),
    }
    return {name: round(float(value), 6) + 0.0 for name, value in metrics.items()}


def decompose_revenue_change(current: pd.Series, baseline: pd.Series) -> pd.Series:
    """Return the parts of the change in revenue between two results of `compute_period_metrics`.

    Customers' revenue is `customers` × `frequency` × `order_value`. Each factor gets its Shapley value, which does
    not depend on the order of the factors. With `guests`, the parts sum to the change.
    """
    guest_change = current["guest_revenue"] - baseline["guest_revenue"]
    if current["customers"] and baseline["customers"]:
        before, after = _compute_revenue_factors(baseline), _compute_revenue_factors(current)
        means, changes = (before + after) / 2, after - before
        effects = changes * np.roll(means, 1) * np.roll(means, 2) + changes.prod() / 12
    else:
        effects = np.array([current["revenue"] - baseline["revenue"] - guest_change, 0, 0])
    return pd.Series([*effects, guest_change], ["customers", "frequency", "order_value", "guests"])


def _compute_revenue_factors(metrics: pd.Series) -> np.ndarray:
    order_count, revenue = metrics["orders"] - metrics["guest_orders"], metrics["revenue"] - metrics["guest_revenue"]
    return np.array([metrics["customers"], order_count / metrics["customers"], revenue / order_count])


def compute_daily_totals(rows: pd.DataFrame, period: Period, column: str) -> np.ndarray:
    """Return the total of `column` in `rows` for each day of `period`."""
    return np.bincount(rows["day"].to_numpy() - to_day_number(period.start), rows[column].to_numpy(), period.day_count)
