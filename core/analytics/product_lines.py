"""Totals and purchase partners of products or categories, from sales lines held in memory.

`lines` is a result of `index_lines`, or a subset of its customers.
"""

import numpy as np
import pandas as pd

from core.analytics.performance import GUEST_INDEX, Period, to_day_number

NO_BASKET_KEY = 0
"""The `basket_key` of a line that is an order by itself."""


def _mark_run_starts(*keys: np.ndarray) -> np.ndarray:
    """Return whether each element of the equally long `keys` is the first, or differs from the previous in any."""
    is_start = np.ones(len(keys[0]), bool)
    changes = [key[1:] != key[:-1] for key in keys]
    is_start[1:] = np.logical_or.reduce(changes)
    return is_start


def _number_baskets(rows: pd.DataFrame) -> np.ndarray:
    """Return the basket index of each of `rows`. Indices ascend with `customer` and `day`."""
    keys = rows["basket_key"].to_numpy()
    baskets = pd.factorize(keys)[0]
    is_single = keys == NO_BASKET_KEY
    baskets[is_single] = baskets.max(initial=-1) + 1 + np.arange(is_single.sum())
    row_indices = np.zeros(baskets.max(initial=-1) + 1, np.intp)
    row_indices[baskets] = np.arange(len(rows))
    days, customers = (rows[name].to_numpy()[row_indices] for name in ("day", "customer"))
    ranks = np.empty(len(row_indices), np.int32)
    ranks[np.lexsort([days, customers])] = np.arange(len(row_indices))
    return ranks[baskets]


def index_lines(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` sorted by `value`, `customer` and `day`, with the index `basket` instead of `basket_key`.

    `rows` also have `amount` and `unit_count`, and `value` is categorical. Of the purchases of a value,
    `counts_order` marks one in each basket, and `counts_day` one on each day of a customer who is not a guest.
    """
    baskets = _number_baskets(rows)
    keys = rows["value"].cat.codes.to_numpy(np.int64) << 32 | baskets
    order = np.argsort(keys)
    lines = rows.drop(columns="basket_key").assign(basket=baskets).take(order).reset_index(drop=True)
    is_purchase = lines["amount"].to_numpy() > 0
    codes = lines["value"].cat.codes.to_numpy()[is_purchase]
    baskets, customers, days = (lines[name].to_numpy()[is_purchase] for name in ("basket", "customer", "day"))
    counts_order, counts_day = is_purchase.copy(), is_purchase.copy()
    counts_order[is_purchase] = _mark_run_starts(codes, baskets)
    counts_day[is_purchase] = _mark_run_starts(codes, customers, days) & (customers != GUEST_INDEX)
    return lines.assign(counts_order=counts_order, counts_day=counts_day)


def compute_value_totals(lines: pd.DataFrame, recent_period: Period) -> pd.DataFrame:
    """Return the totals of each value in `lines`, indexed by `item`.

    `recent_revenue` is that of `recent_period`, which ends the data. The `earlier_` columns are of the period before.
    """
    values, codes = lines["value"].cat.categories, lines["value"].cat.codes.to_numpy(np.intp)
    amounts, days, counts_order = (lines[name].to_numpy() for name in ("amount", "day", "counts_order"))
    is_recent = days >= to_day_number(recent_period.start)
    is_earlier = ~is_recent & (days >= to_day_number(recent_period.get_baseline("previous").start))
    weights_by_column = {
        "revenue": amounts,
        "gross_revenue": amounts.clip(0),
        "units": lines["unit_count"].to_numpy(),
        "orders": counts_order,
        "recent_revenue": amounts * is_recent,
        "earlier_revenue": amounts * is_earlier,
        "earlier_orders": counts_order & is_earlier,
    }
    table = pd.DataFrame({name: np.bincount(codes, row, len(values)) for name, row in weights_by_column.items()})
    table = table.astype(float).join(_compute_buyer_totals(lines)).round(6).astype({"orders": int})
    return table.set_axis(pd.Index(values, dtype="str", name="item"))[np.bincount(codes, minlength=len(values)) > 0]


def _compute_buyer_totals(lines: pd.DataFrame) -> pd.DataFrame:
    """Return `customers`, `repeat_count` and `repurchase_days`, indexed by the code of the value."""
    is_counted, value_count = lines["counts_day"].to_numpy(), len(lines["value"].cat.categories)
    codes = lines["value"].cat.codes.to_numpy()[is_counted]
    customers, days = (lines[name].to_numpy()[is_counted] for name in ("customer", "day"))
    starts = np.flatnonzero(_mark_run_starts(codes, customers))
    gap_counts = np.diff(starts, append=len(codes)) - 1
    repeat_starts, gap_counts = starts[gap_counts > 0], gap_counts[gap_counts > 0]
    span_days = days[repeat_starts + gap_counts] - days[repeat_starts]
    return pd.DataFrame(
        {
            "customers": np.bincount(codes[starts], minlength=value_count),
            "repeat_count": np.bincount(codes[repeat_starts], minlength=value_count),
        }
    ).assign(repurchase_days=pd.Series(span_days / gap_counts).groupby(codes[repeat_starts]).median())


def _count_values(lines: pd.DataFrame, is_counted: np.ndarray) -> pd.Series:
    """Return the number of `lines` with `is_counted`, indexed by value."""
    values, codes = lines["value"].cat.categories, lines["value"].cat.codes.to_numpy()
    return pd.Series(np.bincount(codes[is_counted], minlength=len(values)), values)


def count_shared_baskets(lines: pd.DataFrame, value_lines: pd.DataFrame) -> pd.Series:
    """Return, by value, the number of baskets that have it and a purchase in `value_lines`, a subset of `lines`."""
    baskets = lines["basket"].to_numpy()
    is_selected = np.zeros(baskets.max(initial=-1) + 1, bool)
    is_selected[value_lines.loc[value_lines["counts_order"], "basket"].to_numpy()] = True
    return _count_values(lines, is_selected[baskets] & lines["counts_order"].to_numpy())


def count_next_purchases(
    lines: pd.DataFrame, value_lines: pd.DataFrame, customer_days: pd.DataFrame, customer_count: int
) -> tuple[pd.Series, int]:
    """Return, by value, how many bought it on their next order day after their first purchase in `value_lines`.

    Also returns the number of customers who have such a day. `customer_days` is a result of `get_customer_days`.
    """
    purchases, no_day = value_lines[value_lines["counts_day"]], np.iinfo(np.int32).max
    # The extra last element, at `GUEST_INDEX`, keeps `no_day`.
    first_days, next_days = np.full((2, customer_count + 1), no_day, np.int32)
    np.minimum.at(first_days, purchases["customer"].to_numpy(), purchases["day"].to_numpy())
    customers, days, order_counts = (customer_days[name].to_numpy() for name in ("customer", "day", "orders"))
    is_later = (order_counts > 0) & (days > first_days[customers])
    np.minimum.at(next_days, customers[is_later], days[is_later])
    is_next = lines["day"].to_numpy() == next_days[lines["customer"].to_numpy()]
    return _count_values(lines, is_next & lines["counts_day"].to_numpy()), int((next_days < no_day).sum())
