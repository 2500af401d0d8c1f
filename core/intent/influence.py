"""Limits on the influence of one customer, such as a bot or a bulk buyer, on the intent model."""

import numpy as np
import pandas as pd

from core.intent.event_log import EventLog
from core.ml.influence import compute_limit_weights, compute_outlier_limit

MIN_DAILY_EVENT_LIMIT = 50
MIN_POSITIVE_LIMIT = 3


def trim_event_bursts(log: EventLog) -> EventLog:
    """Return `log` without the events beyond the outlier limit for one customer, day and event type.

    The latest events of each burst are kept.
    """
    keys = [log.customer, np.floor(log.time).astype(int), log.event_type]
    later_counts = pd.Series(log.customer).groupby(keys, sort=False).cumcount(ascending=False).to_numpy()
    largest_bursts = np.zeros(len(log.customers), later_counts.dtype)
    np.maximum.at(largest_bursts, log.customer, later_counts + 1)
    return log[later_counts < compute_outlier_limit(largest_bursts, minimum=MIN_DAILY_EVENT_LIMIT)]


def select_limited_rows(customer: np.ndarray, is_positive: np.ndarray, seed: int) -> np.ndarray:
    """Return a mask that subsamples, with `seed`, the rows of each `customer` with outlying counts of `is_positive`."""
    positive_counts = np.bincount(customer, is_positive)
    limit = compute_outlier_limit(positive_counts, factor=1.5, minimum=MIN_POSITIVE_LIMIT)
    return np.random.default_rng(seed).random(len(customer)) < compute_limit_weights(positive_counts, limit)[customer]
