"""80% prediction intervals of an expected count, from the errors of backtests."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

INTERVAL_LEVEL = 0.8
INTERVAL_Z_SCORE = 1.2816
PRIOR_LOG_ERROR, PRIOR_BACKTESTS = 0.25, 1.0
"""The error that is assumed without backtests, and its weight as a number of backtests."""


def estimate_log_error(log_errors: ArrayLike, independent_count: float | None = None) -> float:
    """Return the standard deviation whose 80% interval covers 80% of `log_errors`, shrunk toward the prior.

    Each error is the log of actual over predicted. `independent_count` is the number of non-overlapping backtests
    among them; by default, all.
    """
    errors = np.abs(np.asarray(log_errors, dtype=float))
    if not len(errors):
        return PRIOR_LOG_ERROR
    count = len(errors) if independent_count is None else independent_count
    variance = (np.quantile(errors, INTERVAL_LEVEL) / INTERVAL_Z_SCORE) ** 2
    return float(np.sqrt((count * variance + PRIOR_BACKTESTS * PRIOR_LOG_ERROR**2) / (count + PRIOR_BACKTESTS)))


def compute_count_interval(expected_count: float, log_error: float, max_count: float) -> tuple[int, int]:
    """Return the 80% interval of a count with mean `expected_count`, which cannot exceed `max_count`.

    The count is negative binomial: Poisson, with a rate whose coefficient of variation is `log_error`. The interval
    always contains `expected_count`, rounded.
    """
    if expected_count <= 0:
        return 0, 0
    shape = 1 / log_error**2
    tail = (1 - INTERVAL_LEVEL) / 2
    low, high = scipy.stats.nbinom.ppf([tail, 1 - tail], shape, shape / (shape + expected_count))
    return int(min(low, round(expected_count))), int(max(min(high, max_count), round(expected_count)))


def describe_count_interval(interval: tuple[int, int]) -> str:
    """Return a sentence that states the 80% `interval` of a total."""
    return f"Likely range: {interval[0]:,} to {interval[1]:,} (80% interval, from backtests on your history)."
