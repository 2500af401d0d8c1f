"""The weekly forecast of a history, its backtests, and what was expected of each past week."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.forecasting.blend import Blend, blend_forecasts
from core.forecasting.history import WEEKS_PER_YEAR, WeeklyHistory
from core.forecasting.intervals import ForecastErrors

MIN_HISTORY_WEEKS = 4
MAX_BACKTEST_COUNT = 12
BASELINE_WEEK_COUNT = 13
UNUSUAL_COVERAGE = 0.95
"""A week outside the interval with this coverage is unusual."""
MIN_UNUSUAL_CHANGE = 0.1
MAX_EXPECTATION_WEEKS = 3 * WEEKS_PER_YEAR


@dataclass(frozen=True)
class Forecaster:
    """The forecasts of a history from every origin, with their errors."""

    history: WeeklyHistory
    blend: Blend
    weekly_errors: ForecastErrors
    cumulative_errors: ForecastErrors

    @classmethod
    def fit(cls, history: WeeklyHistory) -> Forecaster:
        """Return the forecaster of `history`, which has at least `MIN_HISTORY_WEEKS`."""
        blend = blend_forecasts(history)
        return cls(
            history,
            blend,
            ForecastErrors.from_forecasts(history, blend.forecasts, is_cumulative=False),
            ForecastErrors.from_forecasts(history, blend.forecasts, is_cumulative=True),
        )

    def forecast_weeks(self, week_count: int, origin: int | None = None) -> pd.DataFrame:
        """Return the `week_count` weeks after `origin` (by default the last), using nothing later than `origin`."""
        origin = self.history.week_count - 1 if origin is None else origin
        low, high = self.weekly_errors.compute_intervals(origin, week_count)
        if origin + 1 >= WEEKS_PER_YEAR:
            # A week without sales a year earlier can be a yearly closure.
            prior_year = self.history.weekly[: origin + 1][-WEEKS_PER_YEAR:]
            low = np.where(np.resize(prior_year, week_count) == 0, 0, low)
        cumulative_low, cumulative_high = self.cumulative_errors.compute_intervals(origin, week_count)
        return pd.DataFrame(
            {
                "start": self.history.get_week_starts(week_count)[origin + 1 :][:week_count],
                "revenue": self.blend.forecasts[origin, :week_count],
                "low": low,
                "high": high,
                # A running total cannot fall, and is no more uncertain than its weeks together.
                "cumulative_low": np.maximum.accumulate(np.maximum(cumulative_low, low.cumsum())),
                "cumulative_high": np.maximum.accumulate(np.minimum(cumulative_high, high.cumsum())),
            }
        )

    def run_backtests(self, week_count: int) -> pd.DataFrame:
        """Return the weeks of the latest consecutive forecasts of `week_count` weeks, beside what happened.

        Adds `backtest_start`, `actual` and `baseline`, the mean of the `BASELINE_WEEK_COUNT` weeks before the forecast.
        """
        weekly = self.history.weekly
        origins = range(self.history.week_count - 1 - week_count, 2 * MIN_HISTORY_WEEKS - 2, -week_count)
        backtests = [
            self.forecast_weeks(week_count, origin).assign(
                backtest_start=self.history.get_week_starts()[origin + 1],
                actual=weekly[origin + 1 :][:week_count],
                baseline=weekly[: origin + 1][-BASELINE_WEEK_COUNT:].mean(),
            )
            for origin in reversed(origins[:MAX_BACKTEST_COUNT])
        ]
        return pd.concat(backtests, ignore_index=True) if backtests else pd.DataFrame()

    def compute_expectations(self) -> pd.DataFrame:
        """Return each recent week's `revenue` beside the forecast from the week before."""
        weeks = np.arange(2 * MIN_HISTORY_WEEKS, self.history.week_count)[-MAX_EXPECTATION_WEEKS:]
        revenue, expected = self.history.weekly[weeks], self.blend.forecasts[weeks - 1, 0]
        low, high = (1 - MIN_UNUSUAL_CHANGE) * expected, (1 + MIN_UNUSUAL_CHANGE) * expected
        # The range from two weeks before counts too, so that a return to normal after a spike is not unusual.
        for index, week in enumerate(map(int, weeks)):
            for lead in (1, 2):
                lows, highs = self.weekly_errors.compute_intervals(week - lead, lead, UNUSUAL_COVERAGE)
                low[index], high[index] = min(low[index], lows[-1]), max(high[index], highs[-1])
        return pd.DataFrame(
            {
                "start": self.history.get_week_starts()[weeks],
                "revenue": revenue,
                "expected": expected,
                "low": low,
                "high": high,
                "is_unusual": (revenue < low) | (revenue > high),
            }
        )

    def summarize_weights(self, week_count: int) -> pd.DataFrame:
        """Return the mean `weight` of each kind of `method` over the next `week_count` weeks, the largest first."""
        methods = [
            f"Recent level{', trend' * candidate.has_trend}{', yearly season' * candidate.has_season}"
            for candidate in self.blend.candidates
        ]
        weights = pd.DataFrame({"method": methods, "weight": self.blend.weights[:, :week_count].mean(axis=1)})
        return weights.groupby("method", as_index=False).sum().sort_values("weight", ascending=False)
