"""Blending the candidate forecasts by their errors in rolling backtests."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.forecasting.history import MAX_HORIZON_WEEKS, WEEKS_PER_YEAR, FloatArray, WeeklyHistory
from core.forecasting.methods import Candidate, build_candidates

HORIZON_KNOTS = (0, 6, 20)
"""The horizon indexes at which weights are fitted. They are interpolated in between."""
LOSS_HALF_LIFE_WEEKS = 78
TRIMMED_SHARE = 0.15
"""Trimming keeps a method with little weight and an extreme forecast from moving the blend."""
SHARPNESS = 2.5
"""A method whose error is 10% above the best has the weight exp(-0.1 * SHARPNESS * sqrt(backtest weeks))."""


@dataclass(frozen=True)
class Blend:
    """The blended forecasts by origin and horizon. The weights of an origin use only errors known at that origin."""

    forecasts: FloatArray
    candidates: list[Candidate]
    weights: FloatArray
    """The weights at the last origin, by candidate and horizon."""


def blend_forecasts(history: WeeklyHistory) -> Blend:
    """Return the blend of every method for `history`."""
    candidates = build_candidates(history)
    forecasts = np.stack([candidate.forecasts for candidate in candidates])
    losses, is_observed = _compute_losses_by_week(history, forecasts)
    horizons = np.arange(MAX_HORIZON_WEEKS)
    knot_shares = np.array([np.interp(horizons, HORIZON_KNOTS, row) for row in np.eye(len(HORIZON_KNOTS))])
    weights = np.zeros(forecasts.shape)
    has_year = np.arange(history.week_count) + 1 >= WEEKS_PER_YEAR
    is_available = np.array([has_year | (not candidate.has_season) for candidate in candidates])
    for shares in knot_shares:
        relevance = (shares + 0.02) / (1 + horizons / 13)
        relevance /= relevance.sum()
        loss_sums = _accumulate_weeks(losses @ relevance)
        week_counts = _accumulate_weeks((is_observed @ relevance)[None])
        excess = loss_sums / loss_sums.min(axis=0).clip(min=1e-9) - 1
        knot_weights = is_available * np.exp(-SHARPNESS * np.sqrt(week_counts) * (excess - excess.min(axis=0)))
        weights += (knot_weights / knot_weights.sum(axis=0))[:, :, None] * shares
    return Blend(_compute_trimmed_mean(forecasts, weights), candidates, weights[:, -1])


def _compute_trimmed_mean(forecasts: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the weighted mean over the candidates, without `TRIMMED_SHARE` of the weight at each end."""
    order = forecasts.argsort(axis=0)
    cumulative_weights = np.take_along_axis(weights, order, axis=0).cumsum(axis=0)
    kept_weights = np.diff(cumulative_weights.clip(TRIMMED_SHARE, 1 - TRIMMED_SHARE), axis=0, prepend=TRIMMED_SHARE)
    return (kept_weights * np.take_along_axis(forecasts, order, axis=0)).sum(axis=0) / (1 - 2 * TRIMMED_SHARE)


def _compute_losses_by_week(history: WeeklyHistory, forecasts: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the relative absolute errors by candidate, forecast week and horizon, and whether each exists."""
    horizons = np.arange(MAX_HORIZON_WEEKS)
    origins = np.arange(history.week_count)[:, None] - 1 - horizons
    is_observed = origins >= 0
    weekly = history.weekly.clip(min=0)
    errors = np.abs(forecasts[:, origins.clip(min=0), horizons] - weekly[:, None]) * is_observed
    # A week on which every method fails, such as an outage or a sudden jump, must not outweigh the others.
    level = pd.Series(weekly).ewm(halflife=13).mean().to_numpy()[:, None]
    return errors / np.maximum(level, 2 * errors.min(axis=0)).clip(min=1e-9), is_observed.astype(float)


def _accumulate_weeks(values: FloatArray) -> FloatArray:
    """Return the exponentially decayed running sum along the weeks, which are the columns of `values`."""
    return pd.DataFrame(values.T).ewm(halflife=LOSS_HALF_LIFE_WEEKS).sum().to_numpy().T
