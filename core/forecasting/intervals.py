"""Prediction intervals from the errors of earlier forecasts."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.forecasting.history import MAX_HORIZON_WEEKS, WEEKS_PER_YEAR, FloatArray, WeeklyHistory

COVERAGE = 0.8
ERROR_HALF_LIFE_WEEKS = 52
OFFSET_SHARE = 0.2
"""Added to both sides of an error ratio, as a share of the mean week, so that a quiet week has a bounded error."""
PRIOR_WEEK_COUNT = 2
"""The number of errors for which the spread of the previous horizon counts."""
FIRST_WEEK_PRIOR_SPREAD = 0.4
UNKNOWN_SEASON_SPREAD = 0.15
"""The log spread that is added from a quarter ahead if the history is under a year."""
MAX_SPREAD = np.log(2.5)


@dataclass(frozen=True)
class ForecastErrors:
    """Forecasts and their log errors, by origin and horizon. An error is NaN after the history."""

    forecasts: FloatArray
    offsets: FloatArray
    log_errors: FloatArray
    is_cumulative: bool

    @classmethod
    def from_forecasts(cls, history: WeeklyHistory, forecasts: FloatArray, *, is_cumulative: bool) -> ForecastErrors:
        """Return the errors of the weekly `forecasts` of `history`, or of their running totals if `is_cumulative`."""
        mean_week = pd.Series(history.weekly.clip(min=0)).ewm(halflife=WEEKS_PER_YEAR / 2).mean().to_numpy()
        offsets = np.broadcast_to(OFFSET_SHARE * mean_week[:, None] + 1e-9, forecasts.shape)
        actuals = history.get_actuals()
        if is_cumulative:
            forecasts, actuals = forecasts.cumsum(axis=1), actuals.cumsum(axis=1)
        return cls(forecasts, offsets, np.log((actuals.clip(min=0) + offsets) / (forecasts + offsets)), is_cumulative)

    def compute_intervals(
        self, origin: int, week_count: int = MAX_HORIZON_WEEKS, coverage: float = COVERAGE
    ) -> tuple[FloatArray, FloatArray]:
        """Return the low and high bounds of the first `week_count` forecasts of `origin`, from errors known by then."""
        spreads = self._compute_spreads(origin, week_count, coverage)
        offsets = self.offsets[origin, :week_count]
        centers = self.forecasts[origin, :week_count] + offsets
        return (centers * np.exp(-spreads) - offsets).clip(min=0), centers * np.exp(spreads) - offsets

    def _compute_spreads(self, origin: int, week_count: int, coverage: float) -> FloatArray:
        """Return the `coverage` quantile of the absolute log error by horizon."""
        spreads, prior_spread = np.zeros(week_count), FIRST_WEEK_PRIOR_SPREAD
        for horizon in range(week_count):
            errors = np.abs(self.log_errors[: max(origin - horizon, 0), horizon])
            spread = prior_spread
            if len(errors):
                weights = 0.5 ** (np.arange(len(errors))[::-1] / ERROR_HALF_LIFE_WEEKS)
                # Errors of overlapping periods are correlated, so they count as fewer, which understate the spread.
                sample_size = weights.sum() / (1 + horizon)
                quantile = np.quantile(errors, coverage, weights=weights, method="inverted_cdf")
                quantile *= 1 + 0.5 / (sample_size + 2)
                spread = (sample_size * quantile + PRIOR_WEEK_COUNT * prior_spread) / (sample_size + PRIOR_WEEK_COUNT)
            spreads[horizon], prior_spread = spread, spread * ((horizon + 2) / (horizon + 1)) ** 0.12
        if not self.is_cumulative:
            spreads = np.maximum.accumulate(spreads)
        if origin + 1 < WEEKS_PER_YEAR:
            spreads = np.hypot(spreads, UNKNOWN_SEASON_SPREAD * np.minimum(np.arange(1, week_count + 1) / 13, 1))
        return spreads.clip(max=MAX_SPREAD)
