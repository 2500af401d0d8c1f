"""Blends the corrected MBG/NBD forecasts with the renewal model, and reconciles each customer's figures."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from core.clv.baseline import predict_baseline_spend
from core.clv.features import DAYS_PER_YEAR, ClvFeatures, compute_clipped_logit
from core.clv.periods import SnapshotCache
from core.clv.renewal import RenewalModel
from core.clv.residual_model import PROBABILITY_TARGET, SPEND_TARGET, RegressionTarget, ResidualModel
from core.clv.seasons import RepeatSeasons

MIN_AMOUNT_RATIO, MAX_AMOUNT_RATIO = 0.5, 3.0
"""Limits on a forecast purchase's amount, relative to the customer's expected amount."""
RECENT_RATE_DAYS = (30, 90)
MIN_FREQUENT_PURCHASES = 12
OWN_RATE_TOLERANCE = 2.0
"""In standard errors of the customer's purchase count in the last year."""


class PeriodForecast(NamedTuple):
    """Each customer's probability of a purchase, and expected spend, in one period."""

    probability: np.ndarray
    spend: np.ndarray


@dataclass(frozen=True)
class ForecastInputs:
    """What is estimated from the sales before a cutoff whenever a model scores them."""

    features: ClvFeatures
    seasons: RepeatSeasons
    renewal: RenewalModel | None
    """None for a model whose stored levels include the season. It is not blended."""

    @classmethod
    def from_cache(cls, cache: SnapshotCache, cutoff: int) -> Self:
        """Return the inputs at the day index `cutoff` of `cache`."""
        return cls(cache.get_features(cutoff), cache.get_seasons(cutoff), cache.get_renewal_model(cutoff))

    def predict_probability(self, model: ResidualModel, horizon_days: int) -> np.ndarray:
        """Return each customer's probability of a purchase within `horizon_days`, with the correction `model`."""
        return self._blend_probability(self._predict_corrected(model, PROBABILITY_TARGET, horizon_days), horizon_days)

    def predict_period(
        self, probability_model: ResidualModel, spend_model: ResidualModel, horizon_days: int
    ) -> PeriodForecast:
        """Return the forecast for `horizon_days`, with the corrections `probability_model` and `spend_model`."""
        probability = self._predict_corrected(probability_model, PROBABILITY_TARGET, horizon_days)
        spend = self._predict_corrected(spend_model, SPEND_TARGET, horizon_days)
        if self.renewal is None:
            return PeriodForecast(probability, spend)
        blended_probability = self._blend_probability(probability, horizon_days)
        # Spend follows each customer's probability, and total spend follows the expected number of buyers.
        _, weights = SPEND_TARGET.compute_base_margins(self.features, horizon_days)
        total = weights @ spend * blended_probability.sum() / probability.sum()
        spend = spend * blended_probability / probability
        spend *= total / (weights @ spend)
        return PeriodForecast(blended_probability, self._limit_to_own_rate(spend, horizon_days))

    @cached_property
    def _history_correction(self) -> float:
        return self.seasons.compute_history_correction(self.features)

    def _predict_corrected(self, model: ResidualModel, target: RegressionTarget, horizon_days: int) -> np.ndarray:
        season = target.get_seasonality(self.seasons).get_multiplier(self.features.purchases.cutoff, horizon_days)
        return model.predict(target, self.features, horizon_days, season * self._history_correction)

    def _limit_to_own_rate(self, spend: np.ndarray, horizon_days: int) -> np.ndarray:
        """Return `spend` in `horizon_days`, with each frequent buyer's kept near the range of their own rates.

        The corrections are learned from typical customers, and extrapolate badly to a daily buyer in a low-repeat shop.
        """
        purchases = self.features.purchases
        recent_spend = [predict_baseline_spend(purchases, days) * horizon_days / days for days in RECENT_RATE_DAYS]
        own_spend = np.array([self.features.predict_spend(horizon_days), *recent_spend])
        season = self.seasons.spend.get_multiplier(purchases.cutoff, horizon_days)
        counts = purchases.sum_by_customer(purchases.days_ago <= DAYS_PER_YEAR)
        tolerance = 1 + OWN_RATE_TOLERANCE / np.sqrt(np.maximum(counts, 1))
        limited_spend = spend.clip(
            own_spend.min(axis=0) * min(season, 1) / tolerance, own_spend.max(axis=0) * max(season, 1) * tolerance
        )
        return np.where(counts >= MIN_FREQUENT_PURCHASES, limited_spend, spend)

    def _blend_probability(self, probability: np.ndarray, horizon_days: int) -> np.ndarray:
        if self.renewal is None:
            return probability
        weight, renewal_probability = self.renewal.blend_weight, self.renewal.predict_probability(horizon_days)
        margin = (1 - weight) * compute_clipped_logit(probability) + weight * compute_clipped_logit(renewal_probability)
        total = probability.sum() ** (1 - weight) * renewal_probability.sum() ** weight
        return expit(margin + PROBABILITY_TARGET.solve_offset(margin, np.ones(len(margin)), total))


def reconcile_spend(forecast: PeriodForecast, features: ClvFeatures, horizon_days: int) -> np.ndarray:
    """Return the spend in `forecast`, limited to what its probability implies for the customers in `features`.

    A buyer makes at least one purchase, and at most one on each of the `horizon_days`.
    """
    single_purchase_spend = forecast.probability * features.expected_amount
    return forecast.spend.clip(
        MIN_AMOUNT_RATIO * single_purchase_spend, MAX_AMOUNT_RATIO * horizon_days * single_purchase_spend
    )


def compute_expected_orders(forecast: PeriodForecast, features: ClvFeatures, horizon_days: int) -> np.ndarray:
    """Return the expected days with a purchase that `forecast` implies for `features` within `horizon_days`."""
    return (forecast.spend / features.expected_amount).clip(forecast.probability, horizon_days * forecast.probability)
