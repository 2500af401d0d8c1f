"""The expected order of a customer whom an offer wins, and the margin and ranges of a plan."""

import pandas as pd

from core.margins import normalize_margins

LOW_RESPONSE_FACTOR, HIGH_RESPONSE_FACTOR = 0.5, 2.0
"""A range covers these multiples of the assumed response. The response is not estimated, so it is not an interval."""
AMOUNT_COLUMNS = [
    "cost",
    "worst_case_cost",
    "extra_revenue",
    "extra_revenue_low",
    "extra_revenue_high",
    "extra_margin",
    "extra_margin_low",
    "extra_margin_high",
]


def estimate_order_values(spend: pd.Series, order_counts: pd.Series) -> pd.Series:
    """Return each customer's expected order: the mean of their orders and one order of the median customer."""
    net_spend = spend.clip(lower=0)
    return (net_spend + (net_spend / order_counts).median()) / (order_counts + 1)


def compute_item_margins(catalog: pd.DataFrame) -> pd.Series:
    """Return the margin of each item of `catalog` that has one, as a share of its price."""
    products = catalog.set_index("item")[["price", "margin"]].astype(float)
    return normalize_margins(products["margin"], products["price"]).dropna().rename("margin")


def compute_redemption_costs(offer_types: pd.Series, offer_values: pd.Series, prices: pd.Series) -> pd.Series:
    """Return the cost of one redemption of each offer, whose discount applies to an amount in `prices`."""
    costs = offer_values.mask(offer_types == "percent", offer_values / 100 * prices)
    return costs.mask(offer_types == "amount", offer_values.clip(upper=prices))


def add_margins_and_ranges(offers: pd.DataFrame, margins: pd.Series) -> pd.DataFrame:
    """Return `offers` with all `AMOUNT_COLUMNS`, from both costs, `extra_revenue` and each order's share `margins`.

    `extra_margin` is the gross margin of `extra_revenue`, less `cost`. `cost` is the same at both ends of a range.
    """
    columns = {}
    for suffix, factor in (("", 1.0), ("_low", LOW_RESPONSE_FACTOR), ("_high", HIGH_RESPONSE_FACTOR)):
        columns[f"extra_revenue{suffix}"] = factor * offers["extra_revenue"]
        columns[f"extra_margin{suffix}"] = factor * offers["extra_revenue"] * margins - offers["cost"]
    return offers.assign(**columns)
