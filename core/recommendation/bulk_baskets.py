"""Trims baskets that are far larger than any other customer's, so that one bulk order cannot dominate a fit."""

import numpy as np
import pandas as pd

from core.ml.influence import MIN_OUTLIER_LIMIT, compute_outlier_limit
from core.recommendation.matrices import rank_within_groups


def compute_basket_size_limit(basket_customer: np.ndarray, basket_sizes: np.ndarray) -> int:
    """Return the outlier limit of customers' largest baskets, given each basket's customer index and size."""
    largest_sizes = np.zeros(basket_customer.max(initial=0) + 1, basket_sizes.dtype)
    np.maximum.at(largest_sizes, basket_customer, basket_sizes)
    return compute_outlier_limit(largest_sizes)


def find_excess_rows(item_days: pd.DataFrame) -> np.ndarray:
    """Return a mask of the rows of `item_days` that exceed the basket size limit of their customer and day.

    A trimmed basket keeps the items that sell most often. The result does not depend on the order of the rows.
    """
    is_excess = np.zeros(len(item_days), bool)
    customer, (day, days) = pd.factorize(item_days["customer_id"])[0], pd.factorize(item_days["day"])
    basket, basket_keys = pd.factorize(customer.astype(np.int64) * len(days) + day)
    basket_sizes = np.bincount(basket)
    if basket_sizes.max(initial=0) <= MIN_OUTLIER_LIMIT:
        return is_excess
    limit = compute_basket_size_limit(basket_keys // len(days), basket_sizes)
    if len(rows := np.flatnonzero(basket_sizes[basket] > limit)):
        item = pd.factorize(item_days["item"], sort=True)[0]
        rows = rows[np.argsort(item[rows], kind="stable")]
        is_excess[rows] = rank_within_groups(basket[rows], np.bincount(item)[item[rows]].astype(float)) >= limit
    return is_excess
