"""Rolling backtests of the total number of buyers and the total spend."""

import numpy as np

from core.clv.ensemble import ForecastInputs
from core.clv.intervals import TotalError
from core.clv.periods import SnapshotCache
from core.clv.residual_model import PROBABILITY_TARGET, SPEND_TARGET, ResidualModel
from core.ml.training import ProgressCallback

BACKTEST_STRIDE = 2
"""Every second training period is backtested, because consecutive ones mostly overlap."""
PRIOR_BUYER_COUNT = 2
"""Added to the forecast and to the outcome, so that a period without buyers has a finite log error."""


def backtest_totals(cache: SnapshotCache, horizon_days: int) -> tuple[TotalError, TotalError]:
    """Return the errors of the total buyers and the total spend over `horizon_days` in the past periods of `cache`.

    Each period is forecast from the data before it alone, including its season.
    """
    periods = cache.build_training_periods(cache.sales.day_count, horizon_days)
    buyer_errors, spend_errors = [], []
    for period in periods[::BACKTEST_STRIDE]:
        inputs = ForecastInputs.from_cache(cache, period.cutoff)
        earlier_periods = [earlier for earlier in periods if earlier.cutoff + earlier.days <= period.cutoff]
        probability_model, spend_model = (
            ResidualModel.fit(target, earlier_periods, inputs.seasons, ProgressCallback(), is_level_only=True)
            for target in (PROBABILITY_TARGET, SPEND_TARGET)
        )
        forecast = inputs.predict_period(probability_model, spend_model, period.days)
        buyer_errors.append(_compute_log_error(period.targets.has_purchase.sum(), forecast.probability.sum(), 1))
        base_margin, weights = SPEND_TARGET.compute_base_margins(period.features, period.days)
        actual_spend = weights @ SPEND_TARGET.compute_labels(period.targets, base_margin)
        typical_amount = float(np.median(period.features.expected_amount))
        spend_errors.append(_compute_log_error(actual_spend, weights @ forecast.spend, typical_amount))
    is_season_known = cache.get_seasons(cache.sales.day_count).purchases.is_known
    return (
        TotalError.from_backtests(buyer_errors, is_season_known),
        TotalError.from_backtests(spend_errors, is_season_known),
    )


def _compute_log_error(actual: float, forecast: float, amount_per_buyer: float) -> float:
    prior = PRIOR_BUYER_COUNT * amount_per_buyer
    return float(np.log((actual + prior) / (forecast + prior)))
