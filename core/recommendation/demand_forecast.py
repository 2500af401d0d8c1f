"""Forecasts the demand level of the coming window, so that probabilities follow the season and the trend.

The season is estimated in two ways: by `Seasonality`, which suppresses noise, and from the same window in earlier
years, which preserves a sharp peak. Simple forecasts from both are blended by their errors in rolling backtests, and
the blend's own errors give the intervals.
"""

from functools import cache

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from core.defaults import SEASONAL_LAG_DAYS
from core.evaluation.count_intervals import PRIOR_LOG_ERROR, estimate_log_error
from core.ml.seasonality import Seasonality
from core.recommendation.demand_history import DemandHistory, count_daily_repeat_baskets
from core.recommendation.interactions import Interactions

MAX_BACKTESTS = 104
SEASON_REFIT_STEPS = 13
RECENT_WINDOWS = 6
DETRENDING_DAYS = 175
SIGNIFICANT_DEVIATIONS = 3
"""A seasonal peak or dip of this many standard deviations of the noise is half restored after smoothing."""
MIN_SINGLE_YEAR_SEASON = -1.0
"""The lowest log season that one year can establish. A deeper dip is more likely a gap in the data."""
MAD_TO_DEVIATION = 1.48
TREND_DAMPING = 0.5
WEIGHT_EXPONENT = 4
PRIOR_ERROR, MAX_ERROR = 0.1, 0.7
"""Absolute log errors. The maximum keeps a gap in the data from determining the weights."""
MAX_MULTIPLIER = 20.0
LIST_LOG_ERROR = 0.08
"""The variation in the share of purchases that lists capture, which backtests of the level do not observe."""
ITEM_BACKTESTS = 6


class DemandForecast(BaseModel):
    """The demand in the coming window, relative to the window in which probabilities were calibrated."""

    model_config = ConfigDict(frozen=True)

    multiplier: float = 1.0
    log_error: float = PRIOR_LOG_ERROR
    """The standard deviation of the log of actual over predicted totals."""
    is_season_known: bool = False


def forecast_demand(
    interactions: Interactions, horizon_days: int, calibration_start_day: int, calibration_days: int
) -> DemandForecast:
    """Return the forecast for the `horizon_days` after `interactions`.

    The calibration window has `calibration_days` from the day index `calibration_start_day`. If it lies outside the
    data, as it may for an imported model, the nearest window replaces it.
    """
    history = DemandHistory.from_interactions(interactions, calibration_days)
    level, steps, daily_counts = history.log_level, history.steps_per_window, count_daily_repeat_baskets(interactions)
    if not len(level):
        return DemandForecast()

    @cache
    def fit_seasonality(refit_index: int) -> Seasonality:
        return Seasonality.fit(daily_counts[: history.cutoffs[refit_index]] if refit_index >= 0 else [])

    final_index = len(history.cutoffs) - 1
    origins = np.arange(max(steps, len(level) - MAX_BACKTESTS), len(level))
    backtests = [
        _predict_levels(
            history, origin, fit_seasonality(origin - (origin - final_index) % SEASON_REFIT_STEPS), calibration_days
        )
        for origin in map(int, origins)
    ]
    seasonality = fit_seasonality(final_index)
    final_levels = _predict_levels(history, final_index, seasonality, horizon_days)
    errors = level[origins, None] - np.reshape(backtests, (len(origins), len(final_levels)))
    blend_errors = [
        origin_errors @ _compute_weights(errors[origins <= origin - steps], steps)
        for origin, origin_errors in zip(origins, errors, strict=True)
    ]
    calibration_level = np.interp(calibration_start_day, history.cutoffs[: len(level)], level)
    multiplier = np.exp(final_levels @ _compute_weights(errors, steps) - calibration_level)
    return DemandForecast(
        multiplier=np.clip(multiplier, 1 / MAX_MULTIPLIER, MAX_MULTIPLIER),
        log_error=np.hypot(estimate_log_error(blend_errors, len(origins) / steps), LIST_LOG_ERROR),
        is_season_known=seasonality.is_known,
    )


def _predict_levels(history: DemandHistory, origin: int, seasonality: Seasonality, horizon_days: int) -> np.ndarray:
    """Return each method's log level for the `horizon_days` from cutoff `origin`, from windows that end by then."""
    recent = np.arange(origin - history.steps_per_window, -1, -history.steps_per_window)[:RECENT_WINDOWS]
    smooth_seasons = np.log(
        [
            seasonality.get_multiplier(history.cutoffs[origin], horizon_days),
            *(seasonality.get_multiplier(cutoff, history.window_days) for cutoff in history.cutoffs[recent]),
        ]
    )
    sharp_seasons, reliability = _estimate_window_seasons(history, np.r_[origin, recent])
    smooth_seasons += reliability * (sharp_seasons - smooth_seasons)
    # Each recent window's level, moved to the season of the forecast; newest first.
    recent_levels = history.log_level[recent]
    smooth = recent_levels - smooth_seasons[1:] + smooth_seasons[0]
    sharp = recent_levels - sharp_seasons[1:] + sharp_seasons[0]
    same_volume_shift = history.log_exposure[recent[0]] - history.log_exposure[origin]
    trend = TREND_DAMPING * np.median(-np.diff(smooth)) if len(smooth) > 2 else 0
    return np.array(
        [
            *(smooth[0] + same_volume_shift, smooth[0] + trend, np.median(smooth)),
            *(sharp[0] + same_volume_shift, sharp[0], np.median(sharp[: RECENT_WINDOWS // 2]), np.median(sharp)),
        ]
    )


def _estimate_window_seasons(history: DemandHistory, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each index in `windows`, the median detrended log level of that window in earlier years, or 0.

    The second array is each value's reliability, from 0 to 1. It is near 1 if the window stood far out from the noise
    in each of the last two years, or in the only one. Only windows that end by the cutoff `windows[0]` are used.
    """
    steps_per_day = history.steps_per_window / history.window_days
    level = pd.Series(history.log_level[: windows[0] - history.steps_per_window + 1])
    span = max(round(DETRENDING_DAYS * steps_per_day), 3 * history.steps_per_window)
    residuals = (level - level.rolling(span, center=True, min_periods=1).median()).to_numpy()
    year_steps = max(round(SEASONAL_LAG_DAYS * steps_per_day), history.steps_per_window)
    threshold = SIGNIFICANT_DEVIATIONS * MAD_TO_DEVIATION * np.median(np.abs(residuals)) + PRIOR_ERROR / 2
    seasons, deviations = np.zeros((2, len(windows)))
    for position in np.flatnonzero(windows >= year_steps):
        yearly = residuals[windows[position] - year_steps :: -year_steps]
        seasons[position] = np.median(yearly) if len(yearly) > 1 else max(yearly[0], MIN_SINGLE_YEAR_SEASON)
        deviations[position] = max((np.sign(seasons[position]) * yearly[:2]).min(), 0)
    return seasons, deviations**4 / (deviations**4 + threshold**4)


def _compute_weights(errors: np.ndarray, steps_per_window: int) -> np.ndarray:
    """Return each method's weight from its column of the backtest `errors`. One window's weight goes to the prior."""
    squared_errors = np.minimum(errors**2, MAX_ERROR**2).sum(axis=0) + steps_per_window * PRIOR_ERROR**2
    weights = squared_errors**-WEIGHT_EXPONENT
    return weights / weights.sum()


def estimate_season_ratio(interactions: Interactions, horizon_days: int, half_life: float) -> float:
    """Return the season of the `horizon_days` after `interactions`, over its past mean decayed with `half_life`."""
    seasonality, end_day = Seasonality.fit(count_daily_repeat_baskets(interactions)), interactions.end_day
    weights = 0.5 ** (np.arange(end_day)[::-1] / half_life)
    past_multiplier = np.average(seasonality.get_daily_multipliers(0, end_day), weights=weights)
    return float(seasonality.get_multiplier(end_day, horizon_days) / past_multiplier)


def estimate_item_log_error(
    interactions: Interactions, item: int, forecast: DemandForecast, horizon_days: int
) -> float:
    """Return the log error of the number of buyers of the index `item` in the `horizon_days` after `interactions`.

    It adds, to the error of `forecast`, the changes in the item's share of purchases between recent windows beyond
    their Poisson noise.
    """
    window = (interactions.end_day - 1 - interactions.day) // horizon_days
    is_counted = (window <= ITEM_BACKTESTS) & (interactions.basket_index > 0)
    totals, counts = (
        np.bincount(window[mask], minlength=ITEM_BACKTESTS + 1)
        for mask in (is_counted, is_counted & (interactions.item == item))
    )
    is_observed = (totals[:-1] > 0) & (counts[1:] > 0)
    changes = np.diff(np.log((counts + 0.5) / (totals + 1)))
    noise = 1 / (counts[:-1] + 0.5) + 1 / (counts[1:] + 0.5)
    share_errors = np.sqrt(np.maximum(changes**2 - noise, 0))[is_observed]
    return float(np.hypot(forecast.log_error, estimate_log_error(share_errors)))
