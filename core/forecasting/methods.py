"""The candidate forecasts: each seasonal pattern combined with each estimate of the current level."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from core.forecasting.history import MAX_HORIZON_WEEKS, WEEKS_PER_YEAR, FloatArray, WeeklyHistory
from core.forecasting.seasons import Season, iterate_seasons

LEVEL_HALF_LIVES = (1.5, 4, 13, 39)
MEDIAN_WINDOWS = (9, 13, 26)
TREND_DAMPING = 0.9
"""The share of a week's growth that continues into the next week."""
MAX_WEEKLY_GROWTH = 0.05
MIN_DRIFT_WEEKS, DRIFT_WINDOW = 52, 156


@dataclass(frozen=True)
class Candidate:
    """One method's forecasts by origin and horizon. Each uses only the weeks up to its origin."""

    has_season: bool
    has_trend: bool
    forecasts: FloatArray


def build_candidates(history: WeeklyHistory) -> list[Candidate]:
    """Return every method's forecasts for `history`."""
    candidates: list[Candidate] = []
    for season in iterate_seasons(history):
        for level_index, (has_trend, levels) in enumerate(_iterate_levels(history, season)):
            forecasts = levels * season.future
            if season.is_annual:  # Until a year has passed, the method is the one without a season.
                forecasts[: WEEKS_PER_YEAR - 1] = candidates[level_index].forecasts[: WEEKS_PER_YEAR - 1]
            candidates.append(Candidate(season.is_annual, has_trend, forecasts))
    return candidates


def _iterate_levels(history: WeeklyHistory, season: Season) -> Iterator[tuple[bool, FloatArray]]:
    """Yield (has a trend, seasonally adjusted level), with a row per origin and one column or one per horizon."""
    weekly, indexes = pd.Series(history.weekly.clip(min=0)), pd.Series(season.past)
    means = {
        half_life: (weekly.ewm(halflife=half_life).mean() / indexes.ewm(halflife=half_life).mean()).to_numpy()
        for half_life in LEVEL_HALF_LIVES
    }
    for level in means.values():
        yield False, level[:, None]
    for window in MEDIAN_WINDOWS:
        yield False, (weekly / indexes).rolling(window, min_periods=1).median().to_numpy()[:, None]

    week_numbers = pd.Series(np.arange(history.week_count, dtype=float))
    damped_steps = (TREND_DAMPING ** np.arange(1, MAX_HORIZON_WEEKS + 1)).cumsum()
    # Damped growth, measured between two smoothed levels that lag by different numbers of weeks.
    for fast, slow in pairwise(LEVEL_HALF_LIVES[1:]):
        fast_lag, slow_lag = (
            (week_numbers - week_numbers.ewm(halflife=half_life).mean()).to_numpy() for half_life in (fast, slow)
        )
        growth = np.log((means[fast] + 1e-9) / (means[slow] + 1e-9)) / np.maximum(slow_lag - fast_lag, 4)
        growth = growth.clip(-MAX_WEEKLY_GROWTH, MAX_WEEKLY_GROWTH)
        yield True, means[fast][:, None] * np.exp(growth[:, None] * (np.minimum(fast_lag, 6)[:, None] + damped_steps))

    # The Theta method (Assimakopoulos and Nikolopoulos 2000): a level plus half of the long-run slope.
    windows = (weekly / indexes.clip(lower=0.5)).rolling(DRIFT_WINDOW, min_periods=MIN_DRIFT_WEEKS)
    slope = windows.cov(week_numbers) / week_numbers.rolling(DRIFT_WINDOW, min_periods=2).var()
    for half_life in LEVEL_HALF_LIVES[1:3]:
        level = means[half_life][:, None]
        drift = slope.fillna(0).to_numpy()[:, None] / 2 * (half_life / np.log(2) + np.arange(MAX_HORIZON_WEEKS))
        yield True, np.maximum(level + drift, level / 2)
