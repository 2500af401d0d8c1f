"""Yearly seasonality of a daily history, separated from trend and from one-off events.

Weekly log totals are modeled as a Gaussian process: trend + yearly pattern + non-repeating fluctuations + noise
(Rasmussen and Williams 2006, section 5.4.3). The variance of each part is fitted to the history, so a pattern counts
as seasonal to the extent that it repeats. Growth and a single promotion are attributed to the other parts.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

YEAR_DAYS = 365.25
PROFILE_DAYS = 365
WEEK_DAYS = 7
MIN_HISTORY_WEEKS = 52
MAX_HISTORY_WEEKS = 209
CORRELATION_DAYS = 30.0
"""The time scale of the yearly pattern and of non-repeating fluctuations."""
INITIAL_VARIANCES = (0.04, 0.01, 0.05, 0.02)
"""Of the yearly pattern, fluctuations, trend and noise. One year cannot separate the first two, so the ratio stays."""
VARIANCE_ITERATIONS = 6
LOCAL_MEAN_WEEKS = 27
FLOOR_SHARE = 0.02
"""The share of the local mean that is added to each week, so that a week without sales has a bounded logarithm."""


@dataclass(frozen=True)
class Seasonality:
    """A yearly profile. Day indices count from the first day of the fitted history, and may exceed its length."""

    profile: np.ndarray | None = None
    """`PROFILE_DAYS` multipliers with a mean of 1, or None if the history is shorter than a year."""

    @classmethod
    def fit(cls, daily_counts: ArrayLike, daily_exposure: ArrayLike | None = None) -> Self:
        """Return the seasonality of `daily_counts`, one nonnegative value per consecutive day.

        The values are event counts, such as orders or buyers. Divide amounts by their mean per event first.
        `daily_exposure`, if given, is each day's expected count without seasonality.
        """
        counts = np.asarray(daily_counts, dtype=float)
        active_days = np.flatnonzero(counts > 0)
        history_days = len(counts) - active_days[0] if len(active_days) else 0
        week_count = min(int(history_days) // WEEK_DAYS, MAX_HISTORY_WEEKS)
        if week_count < MIN_HISTORY_WEEKS:
            return cls()
        first_day = len(counts) - week_count * WEEK_DAYS
        exposure = np.ones(len(counts)) if daily_exposure is None else np.asarray(daily_exposure, dtype=float)
        weekly_counts, weekly_exposure = (
            values[first_day:].reshape(week_count, WEEK_DAYS).sum(axis=1) for values in (counts, exposure)
        )
        week_centers = first_day + WEEK_DAYS * np.arange(week_count) + WEEK_DAYS // 2
        profile_days = np.arange(PROFILE_DAYS) * YEAR_DAYS / PROFILE_DAYS
        covariance = _compute_yearly_correlation(profile_days[:, None] - week_centers)
        profile = np.exp(covariance @ _fit_yearly_coefficients(weekly_counts, weekly_exposure))
        return cls(profile / profile.mean())

    @property
    def is_known(self) -> bool:
        """Whether the history covered a whole year."""
        return self.profile is not None

    def get_daily_multipliers(self, start_day: int, day_count: int) -> np.ndarray:
        """Return the multiplier of each of the `day_count` days from the day index `start_day`."""
        if self.profile is None:
            return np.ones(day_count)
        phase = np.arange(start_day, start_day + day_count) * PROFILE_DAYS / YEAR_DAYS
        return self.profile[np.rint(phase).astype(int) % PROFILE_DAYS]

    def get_multiplier(self, start_day: int, day_count: int) -> float:
        """Return the rate in the `day_count` days from the day index `start_day`, relative to the yearly mean."""
        return float(self.get_daily_multipliers(start_day, day_count).mean())


def _compute_correlation(distance_days: np.ndarray) -> np.ndarray:
    return np.exp(-np.abs(distance_days) / CORRELATION_DAYS)


def _compute_yearly_correlation(distance_days: np.ndarray) -> np.ndarray:
    return _compute_correlation((distance_days + YEAR_DAYS / 2) % YEAR_DAYS - YEAR_DAYS / 2)


def _fit_yearly_coefficients(weekly_counts: np.ndarray, weekly_exposure: np.ndarray) -> np.ndarray:
    """Return the kernel coefficients of the yearly pattern in the log of `weekly_counts` over `weekly_exposure`."""
    window = np.ones(LOCAL_MEAN_WEEKS)
    local_mean = np.convolve(weekly_counts, window, "same") / np.convolve(np.ones(len(weekly_counts)), window, "same")
    log_counts = np.log((weekly_counts + 0.5 + FLOOR_SHARE * local_mean) / (weekly_exposure + 0.5))
    log_counts -= log_counts.mean()
    days = WEEK_DAYS * np.arange(len(weekly_counts), dtype=float)
    years = days / YEAR_DAYS
    earlier, later = np.minimum.outer(years, years), np.maximum.outer(years, years)
    kernels = np.array(
        [
            scipy.linalg.toeplitz(_compute_yearly_correlation(days)),
            scipy.linalg.toeplitz(_compute_correlation(days)),
            earlier**2 * (3 * later - earlier) / 6,  # A smooth trend: an integrated random walk.
            np.eye(len(days)),
        ]
    )
    # Poisson noise, and wide priors on the intercept and the slope.
    fixed_covariance = np.diag(1 / (local_mean + 0.5)) + 10 + np.outer(years, years)
    variances = np.array(INITIAL_VARIANCES)
    for _ in range(VARIANCE_ITERATIONS):
        precision = scipy.linalg.inv(fixed_covariance + np.tensordot(variances, kernels, 1), assume_a="pos")
        coefficients = precision @ log_counts
        yearly_coefficients = variances[0] * coefficients
        # The fixed-point update of the marginal likelihood (MacKay 1992).
        variances = variances * (kernels @ coefficients @ coefficients) / np.tensordot(kernels, precision, 2)
    return yearly_coefficients
