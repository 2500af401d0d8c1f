"""Prediction intervals for each customer's spend, and for totals over customers."""

from typing import NamedTuple, Self

import numpy as np
import scipy
from pydantic import BaseModel, ConfigDict, Field

from core.clv.ensemble import PeriodForecast

INTERVAL_COVERAGE = 0.8
TAIL_PROBABILITY = (1 - INTERVAL_COVERAGE) / 2
RATE_VARIANCE, PURCHASE_VARIANCE = 0.25, 0.6
"""A buyer's squared coefficient of variation is `RATE_VARIANCE` + `PURCHASE_VARIANCE` / expected purchases."""
DISPERSIONS = np.geomspace(0.1, 4, 17)
PRIOR_BUYER_COUNT = 10
MAX_CALIBRATION_BUYERS = 1500
PRIOR_LOG_ERROR = 0.12
"""The log error of a total that counts as one more backtest."""
UNKNOWN_SEASON_LOG_ERROR = 0.15
"""Added in quadrature if the history is too short for backtests to include every season."""


class Interval(NamedTuple):
    """An expected value and its bounds at `INTERVAL_COVERAGE`."""

    expected: float
    low: float
    high: float


def _get_buyer_distribution(forecast: PeriodForecast, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the squared coefficient of variation of each customer's spend, given that they buy."""
    return forecast.spend / forecast.probability, RATE_VARIANCE + PURCHASE_VARIANCE * forecast.probability / orders


def predict_spend_bounds(
    forecast: PeriodForecast, orders: np.ndarray, dispersion: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of each customer's spend in `forecast`, given their expected `orders`.

    Spend is 0 without a purchase, and otherwise gamma distributed with its variance scaled by `dispersion`. The bounds
    contain the expected spend, and the upper one is at least the mean spend of a buyer.
    """
    mean, variation = _get_buyer_distribution(forecast, orders)
    shape, tail = 1 / (dispersion * variation), TAIL_PROBABILITY / forecast.probability
    low, high = (
        scipy.special.gammaincinv(shape, level) * mean / shape
        for level in (np.maximum(1 - (1 - TAIL_PROBABILITY) / forecast.probability, 0), np.maximum(1 - tail, 0))
    )
    return np.minimum(low, forecast.spend), np.maximum(high, mean)


def fit_dispersion(forecast: PeriodForecast, orders: np.ndarray, actual_spend: np.ndarray) -> float:
    """Return the dispersion at which `forecast` and `orders` cover `INTERVAL_COVERAGE` of the positive `actual_spend`.

    With few buyers it is shrunk toward 1.
    """
    buyers = np.flatnonzero(actual_spend > 0)
    buyers = buyers[:: len(buyers) // MAX_CALIBRATION_BUYERS + 1]
    if not len(buyers):
        return 1.0
    mean, variation = (values[buyers] for values in _get_buyer_distribution(forecast, orders))
    shape = 1 / np.outer(DISPERSIONS, variation)
    levels = scipy.special.gammainc(shape, shape * actual_spend[buyers] / mean)
    coverage = np.maximum.accumulate((np.abs(levels - 0.5) <= INTERVAL_COVERAGE / 2).mean(axis=1))
    dispersion = DISPERSIONS[np.argmax(coverage >= min(INTERVAL_COVERAGE, coverage[-1]))]
    return float(dispersion ** (len(buyers) / (len(buyers) + PRIOR_BUYER_COUNT)))


def compute_spend_variance(forecast: PeriodForecast, orders: np.ndarray, dispersion: float) -> np.ndarray:
    """Return the variance of each customer's spend, under the distribution of `predict_spend_bounds`."""
    mean, variation = _get_buyer_distribution(forecast, orders)
    return forecast.probability * mean**2 * (1 + dispersion * variation) - forecast.spend**2


class TotalError(BaseModel):
    """The error that all customers share, measured in backtests."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    log_error: float = Field(ge=0, le=10)
    """The root mean square of log(actual / forecast)."""
    backtest_count: int = Field(ge=0, le=1000)
    is_season_known: bool

    @classmethod
    def from_backtests(cls, log_errors: list[float], is_season_known: bool) -> Self:
        """Return the summary of `log_errors`, widened unless `is_season_known`."""
        mean_square = np.mean(np.clip([*log_errors, PRIOR_LOG_ERROR], -2, 2) ** 2)
        log_error = np.sqrt(mean_square + (0 if is_season_known else UNKNOWN_SEASON_LOG_ERROR**2))
        return cls(log_error=float(log_error), backtest_count=len(log_errors), is_season_known=is_season_known)

    @property
    def log_margin(self) -> float:
        """The half-width of the interval of log(actual / forecast)."""
        return float(scipy.special.stdtrit(self.backtest_count + 2, 1 - TAIL_PROBABILITY) * self.log_error)

    def predict_interval(self, total: float, variance: float) -> Interval:
        """Return the interval of `total`, a sum over customers whose independent variances sum to `variance`."""
        if total <= 0:
            return Interval(0.0, 0.0, 0.0)
        factor = float(np.exp(self.log_margin))
        return widen_interval(Interval(total, total / factor, total * factor), variance)


def widen_interval(interval: Interval, variance: float) -> Interval:
    """Return the nonnegative `interval`, with an independent error of `variance` added in quadrature."""
    total, margin = interval.expected, scipy.special.ndtri(1 - TAIL_PROBABILITY) * np.sqrt(variance)
    low_margin, high_margin = (float(np.hypot(bound - total, margin)) for bound in (interval.low, interval.high))
    return Interval(total, max(total - low_margin, 0), total + high_margin)
