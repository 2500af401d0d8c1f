"""Seasonal indexes: a week's total relative to the level around it, as known at each origin."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.forecasting.history import MAX_HORIZON_WEEKS, WEEKS_PER_YEAR, FloatArray, WeeklyHistory

HALF_WINDOW_WEEKS = 26
MAX_YEAR_COUNT = 6
YEAR_DECAY, LAST_YEAR_DECAY = 0.7, 1e-6
"""The weight of a year relative to the one after it. The second value uses the last year alone."""
MIN_LATER_WEEKS = 10
WEEKLY_THRESHOLD, SMOOTHED_THRESHOLD = 1, 3
"""An index within this many standard errors of 1 is noise."""
OFFSET_SHARE = 0.05
"""Added to both sides of a ratio, as a share of the mean week, so that it is defined for weeks without sales."""
MONTH_PRIOR_COUNT = 3
"""The number of months without any pattern that day-of-month factors start from."""


@dataclass(frozen=True)
class Season:
    """One estimate of the seasonal pattern."""

    is_annual: bool
    past: FloatArray
    """The index of each week of the history. Those of the first year are known only at its end."""
    future: FloatArray
    """The index by origin and horizon."""


def iterate_seasons(history: WeeklyHistory) -> Iterator[Season]:
    """Yield the candidate patterns of `history`: none, by day of month, and annual ones."""
    ones = np.ones(history.week_count)
    yield Season(False, ones, np.ones(history.get_target_weeks().shape))
    yield Season(False, ones, _compute_day_of_month_indexes(history))
    if not history.shows_season:
        return
    levels = _compute_local_levels(history)
    # 365.25 days keeps the date, as Christmas does. 364 days keeps the weekday, as Black Friday does.
    for year_days, year_decay, smoothing_days in (
        (365.25, YEAR_DECAY, 0),
        (365.25, YEAR_DECAY, 14),
        (365.25, LAST_YEAR_DECAY, 0),
        (365.25, LAST_YEAR_DECAY, 14),
        (364, YEAR_DECAY, 0),
    ):
        yield _compute_annual_season(history, levels, year_days, year_decay, smoothing_days)
    yield _compute_last_year_season(history)


def _compute_last_year_season(history: WeeklyHistory) -> Season:
    """Return last year's totals, averaged over three weeks, as the indexes. The level is then the annual growth."""
    weekly = pd.Series(history.weekly.clip(min=0))
    values = weekly + OFFSET_SHARE * weekly.rolling(WEEKS_PER_YEAR, min_periods=1).mean() + 1e-9
    smoothed = values.rolling(3, center=True, min_periods=1).mean().to_numpy()
    source_weeks = history.get_target_weeks() - WEEKS_PER_YEAR
    origins = np.arange(history.week_count)[:, None]
    # A window must not reach past the origin.
    future = smoothed[np.minimum(source_weeks, origins - 1).clip(min=0)]
    return Season(True, np.append(values[:WEEKS_PER_YEAR], smoothed[:-WEEKS_PER_YEAR]), future)


def _compute_local_levels(history: WeeklyHistory) -> tuple[FloatArray, FloatArray]:
    """Return the median and the offset around each week, by the number of later weeks that are known and by week.

    A median follows a step or a trend, so growth is not mistaken for a season.
    """
    medians, offsets = [], []
    weekly = pd.Series(np.append(history.weekly.clip(min=0), np.full(HALF_WINDOW_WEEKS, np.nan)))
    for known_count in range(HALF_WINDOW_WEEKS + 1):
        windows = weekly.rolling(HALF_WINDOW_WEEKS + 1 + known_count, min_periods=1)
        centers = slice(known_count, known_count + history.week_count)
        medians.append(windows.median().to_numpy()[centers])
        offsets.append(OFFSET_SHARE * windows.mean().to_numpy()[centers])
    return np.array(medians), np.array(offsets) + 1e-9


def _compute_annual_season(
    history: WeeklyHistory,
    levels: tuple[FloatArray, FloatArray],
    year_days: float,
    year_decay: float,
    smoothing_days: int,
) -> Season:
    """Return the weighted mean index of earlier years, each from the week widened by `smoothing_days` on both sides."""
    medians, offsets = levels
    cumulative = np.append(0, history.daily.to_numpy().cumsum())
    # The last column describes the origin's own week.
    weeks = np.column_stack([history.get_target_weeks(), np.arange(history.week_count)])
    origins = np.arange(history.week_count)[:, None]
    known_days = 7 * (origins + 1)
    index_sum, weight_sum = np.zeros(weeks.shape), np.zeros(weeks.shape)
    for year in range(1, min(MAX_YEAR_COUNT, history.week_count // WEEKS_PER_YEAR + 1) + 1):
        start_day = 7 * weeks - round(year * year_days)
        first_day, end_day = (
            np.clip(day, 0, known_days) for day in (start_day - smoothing_days, start_day + 7 + smoothing_days)
        )
        total = 7 * (cumulative[end_day] - cumulative[first_day]).clip(min=0) / np.maximum(end_day - first_day, 1)
        source_week = np.clip((start_day + 3) // 7, 0, origins)
        # Near the start of the history the window stays symmetric, so that an opening trend is not a season.
        position = np.minimum(origins - source_week, source_week.clip(MIN_LATER_WEEKS, HALF_WINDOW_WEEKS)), source_week
        is_known = (start_day >= -3) & (start_day + 4 <= known_days) & (origins + 1 >= WEEKS_PER_YEAR)
        weight = is_known * year_decay**year
        index_sum += weight * (total + offsets[position]) / (medians[position] + offsets[position])
        weight_sum += weight
    indexes = np.divide(index_sum, weight_sum, out=np.ones(weeks.shape), where=weight_sum > 0)
    sample_sizes = np.maximum(weight_sum / year_decay, 1) * (1 + 2 * smoothing_days / 7)
    threshold = SMOOTHED_THRESHOLD if smoothing_days else WEEKLY_THRESHOLD
    indexes = _shrink_indexes(indexes, history.weekly.clip(min=0) + offsets[0], threshold**2 / sample_sizes)
    # The first year has no earlier one. Its weeks get the indexes that they give the second year.
    past = np.append(indexes[WEEKS_PER_YEAR - 1, :WEEKS_PER_YEAR], indexes[WEEKS_PER_YEAR:, -1])
    return Season(True, past, indexes[:, :MAX_HORIZON_WEEKS])


def _shrink_indexes(indexes: FloatArray, weekly: FloatArray, variance_multiples: FloatArray) -> FloatArray:
    """Return `indexes` shrunk toward 1 by the non-negative garrote (Breiman 1995).

    The squared threshold is `variance_multiples` times the variance of the noise in the log of the positive `weekly`.
    """
    median_changes = pd.Series(np.log(weekly)).diff().abs().rolling(2 * WEEKS_PER_YEAR, min_periods=1).median()
    noise_variance = (1.05 * median_changes.fillna(0).to_numpy()[:, None]) ** 2
    log_indexes = np.log(indexes)
    return np.exp(log_indexes * (1 - variance_multiples * noise_variance / (log_indexes**2 + 1e-12)).clip(min=0))


def _compute_day_of_month_indexes(history: WeeklyHistory) -> FloatArray:
    """Return the index by origin and horizon from the day of the month, which captures paydays and billing dates."""
    daily = history.daily.clip(lower=0)
    # Whole weeks are compared, so that the weekday pattern cancels. Each comparison is complete 14 days later.
    ratios = (daily.rolling(7, center=True).mean() / daily.rolling(28, center=True).mean() - 1).clip(-0.5, 0.5)
    indicators = np.eye(31)[daily.index.day - 1] * ratios.notna().to_numpy()[:, None]
    last_usable_day = (7 * np.arange(history.week_count) + 6 - 14).clip(min=0)
    ratio_sums = (indicators * ratios.fillna(0).to_numpy()[:, None]).cumsum(axis=0)[last_usable_day]
    factors = 1 + ratio_sums / (indicators.cumsum(axis=0)[last_usable_day] + MONTH_PRIOR_COUNT)
    middle_days = (history.get_week_starts(MAX_HORIZON_WEEKS) + pd.Timedelta(days=3)).day.to_numpy() - 1
    return np.take_along_axis(factors, middle_days[history.get_target_weeks()], axis=1)
