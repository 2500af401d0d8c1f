"""Limits on the influence of any one customer or order on a fit."""

import numpy as np

REFERENCE_QUANTILE = 0.99
OUTLIER_FACTOR = 3
MIN_OUTLIER_LIMIT = 20


def compute_outlier_limit(counts: np.ndarray, factor: float = OUTLIER_FACTOR, minimum: int = MIN_OUTLIER_LIMIT) -> int:
    """Return `factor` times the 99th percentile of the nonzero `counts`, and at least `minimum`.

    `counts` has one value per customer. The percentile is rounded down to an observed value, so among two or more
    customers the largest count never sets the limit.
    """
    nonzero_counts = counts[counts > 0]
    if not len(nonzero_counts):
        return minimum
    return max(int(factor * np.quantile(nonzero_counts, REFERENCE_QUANTILE, method="lower")), minimum)


def compute_limit_weights(counts: np.ndarray, limit: int) -> np.ndarray:
    """Return the weights, at most 1, that scale each of `counts` down to `limit`."""
    return limit / np.maximum(counts, limit)
