"""Per-customer predictions of the probability models, and regression features, at one cutoff day."""

import operator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import logit

from core.clv.bgnbd import BetaGeometric, PurchaseTiming
from core.clv.daily_sales import PurchaseDays
from core.clv.gammagamma import GammaGamma
from core.ml.influence import REFERENCE_QUANTILE
from core.parallel import map_in_threads

DAYS_PER_YEAR = 365
MIN_PROBABILITY = 0.002
"""Probabilities are clipped, because the models are overconfident for very active and long-inactive customers."""
MIN_FIT_NET_SHARE = 0.05
MAX_FIT_CUSTOMERS = 4000
"""A sample of this size is sufficient to estimate four parameters."""
MULTITHREAD_CUSTOMER_THRESHOLD = 50_000
HALF_LIVES = (10, 30, 90, 270)
OUTLIER_AMOUNT_FACTOR = 5
MIN_OWN_AMOUNT_PURCHASES, PRIOR_AMOUNT_PURCHASES = 5, 20


def compute_amount_limit(amounts: np.ndarray) -> float:
    """Return the amount above which an entry of `amounts`, one per customer, must not influence a fit.

    The percentile is rounded down to an observed value, so the largest amount never sets the limit.
    """
    return OUTLIER_AMOUNT_FACTOR * float(np.quantile(amounts, REFERENCE_QUANTILE, method="lower"))


@dataclass(frozen=True)
class PopulationModels:
    """The probability models, fitted to the whole customer population."""

    bgnbd: BetaGeometric
    mbgnbd: BetaGeometric
    gamma_gamma: GammaGamma

    @classmethod
    def fit(
        cls, purchases: PurchaseDays, max_customers: int = MAX_FIT_CUSTOMERS, warm_start: Self | None = None
    ) -> Self:
        """Return the models fitted to at most `max_customers` of the customers in `purchases`.

        The searches begin at `warm_start`, if given.
        """
        sample = np.argsort(purchases.sample_keys)[:max_customers]
        timing = PurchaseTiming(*(values[sample] for values in compute_purchase_timing(purchases)))
        is_typical = purchases.mean_amount <= compute_amount_limit(purchases.mean_amount)
        paying_sample = sample[(is_typical & (purchases.net_share > MIN_FIT_NET_SHARE))[sample]]
        return cls(
            BetaGeometric.fit(timing, warm_start=warm_start.bgnbd if warm_start else None),
            BetaGeometric.fit(timing, is_modified=True, warm_start=warm_start.mbgnbd if warm_start else None),
            GammaGamma.fit(
                purchases.counts[paying_sample],
                purchases.mean_amount[paying_sample],
                warm_start.gamma_gamma if warm_start else None,
            ),
        )


def compute_purchase_timing(purchases: PurchaseDays) -> PurchaseTiming:
    """Return the frequency, recency and age of each customer in `purchases`."""
    return PurchaseTiming(
        purchases.counts - 1, (purchases.tenure - purchases.days_since_last) * 1.0, purchases.tenure - 1.0
    )


def compute_clipped_logit(probability: np.ndarray) -> np.ndarray:
    """Return the log-odds of `probability`, clipped to at least `MIN_PROBABILITY` from 0 and 1."""
    return logit(np.clip(probability, MIN_PROBABILITY, 1 - MIN_PROBABILITY))


class ClvFeatures:
    """The predictions of `population`, and the regression features, for the customers in `purchases`."""

    def __init__(self, purchases: PurchaseDays, population: PopulationModels) -> None:
        self.purchases, self.population = purchases, population
        self.timing = compute_purchase_timing(purchases)
        # If amounts span several orders of magnitude, the prior would outweigh even hundreds of small purchases.
        max_amount = np.where(purchases.counts >= MIN_OWN_AMOUNT_PURCHASES, purchases.mean_amount, np.inf)
        self.expected_amount = np.minimum(
            population.gamma_gamma.predict_amount(purchases.counts, purchases.mean_amount),
            max_amount * (1 + PRIOR_AMOUNT_PURCHASES / purchases.counts),
        )
        self._purchase_count_cache: dict[int, np.ndarray] = {}

    def predict_purchase_probability(self, horizon_days: int) -> np.ndarray:
        """Return each customer's MBG/NBD probability of a purchase within `horizon_days`."""
        return self.population.mbgnbd.predict_purchase_probability(self.timing, horizon_days)

    def predict_purchase_count(self, horizon_days: int) -> np.ndarray:
        """Return each customer's MBG/NBD expected purchase count within `horizon_days`. It is always positive."""
        if horizon_days not in self._purchase_count_cache:
            self._purchase_count_cache[horizon_days] = (
                self.population.mbgnbd.predict_purchase_count(self.timing, horizon_days) + MIN_PROBABILITY / 2
            )
        return self._purchase_count_cache[horizon_days]

    def predict_spend(self, horizon_days: int) -> np.ndarray:
        """Return each customer's expected spend within `horizon_days`."""
        return self.predict_purchase_count(horizon_days) * self.expected_amount

    @cached_property
    def matrix(self) -> np.ndarray:
        """The `FEATURE_NAMES` x customers matrix. All features are independent of the currency."""
        groups = [self._compute_model_features, self._compute_trend_features, self._compute_timing_features]
        self.predict_purchase_count(90)  # Cache this before two feature groups read it concurrently.
        map_function = map_in_threads if len(self.expected_amount) > MULTITHREAD_CUSTOMER_THRESHOLD else map
        values_by_name = {
            name: values for group in map_function(operator.call, groups) for name, values in group.items()
        }
        return np.array([values_by_name[name] for name in FEATURE_NAMES], dtype=np.float32)

    def _compute_model_features(self) -> dict[str, np.ndarray]:
        purchases, probability_90_days = self.purchases, self.predict_purchase_probability(90)
        active = self.population.mbgnbd.predict_active_probability(self.timing)
        log_relative_amount = np.log(self.expected_amount / np.median(self.expected_amount))
        spend = self.predict_spend(90)
        return {
            "odds_in_14_days": compute_clipped_logit(self.predict_purchase_probability(14)),
            "odds_in_90_days": compute_clipped_logit(probability_90_days),
            "classic_odds": compute_clipped_logit(self.population.bgnbd.predict_purchase_probability(self.timing, 90)),
            "chance_in_90_days": probability_90_days,
            "active": active,
            "active_odds": compute_clipped_logit(active),
            "expected_purchases": np.log(self.predict_purchase_count(90) + 0.02),
            "expected_spend": np.log1p(spend / np.minimum(spend, compute_amount_limit(spend)).mean()),
            "size": log_relative_amount,
            "size_above_median": np.maximum(log_relative_amount, 0),
            "size_on_few_purchases": log_relative_amount / purchases.counts,
            "own_average": _compute_log_ratio(purchases.mean_amount, self.expected_amount),
            "first_amount": _compute_log_ratio(purchases.amount[purchases.first_row], self.expected_amount),
            "last_amount": _compute_log_ratio(purchases.amount[purchases.last_row], self.expected_amount),
            "even_amounts": purchases.sum_by_customer(np.log(purchases.amount)) / purchases.counts
            - np.log(purchases.mean_amount),
        }

    def _compute_timing_features(self) -> dict[str, np.ndarray]:
        purchases, bgnbd = self.purchases, self.population.bgnbd
        gap = (self.timing.recency + 20) / purchases.counts
        # Mean squared gap over squared mean gap: 1 for regular purchases, 2 for a Poisson process, more for bursts.
        burstiness = np.log((purchases.sum_by_customer(purchases.gaps**2.0) / gap**2 + 4) / (purchases.counts + 1))
        rate = (bgnbd.r + self.timing.frequency) / (bgnbd.alpha + self.timing.recency)
        new_spell_weights = -np.expm1(-np.arange(purchases.cutoff) / 30)
        return {
            "purchases": np.log(purchases.counts),
            "bought_once": purchases.counts == 1,
            "bought_twice": purchases.counts == 2,
            "separate_spells": np.log1p(purchases.sum_by_customer(new_spell_weights[purchases.gaps])),
            "tenure": np.log(purchases.tenure + 7),
            "lifetime": np.log(self.timing.recency + 7),
            "silence": np.log(purchases.days_since_last + 3),
            "seen_this_week": np.exp(-purchases.days_since_last / 7),
            "seen_lately": np.exp(-purchases.days_since_last / 45),
            "overdue": np.log1p(purchases.days_since_last * rate),
            "burstiness": burstiness,
            "due_by_rhythm": (burstiness - np.log(2)) * np.log((purchases.days_since_last + 30) / gap).clip(-2, 2),
            "last_gap": np.log((purchases.gaps[purchases.last_row] + 7) / (gap + 7)) * (purchases.counts > 1),
            **{
                f"same_{horizon_days}_days_last_year": self._compute_prior_year_ratio(horizon_days)
                for horizon_days in (30, 90)
            },
        }

    def _compute_prior_year_ratio(self, horizon_days: int) -> np.ndarray:
        """Return the log ratio of purchases in the same `horizon_days` a year ago to the customer's expected count."""
        purchases = self.purchases
        prior_year_count = purchases.sum_by_customer(
            (purchases.days_ago <= DAYS_PER_YEAR + 7) & (purchases.days_ago > DAYS_PER_YEAR - horizon_days - 7)
        )
        expected_count = purchases.counts / purchases.tenure * (horizon_days + 14)
        return np.log((prior_year_count + 1) / (expected_count + 1)) * (
            purchases.tenure > DAYS_PER_YEAR - horizon_days / 2
        )

    def _compute_trend_features(self) -> dict[str, np.ndarray]:
        """Return exponentially decayed rates. They capture trends, which the probability models ignore."""
        purchases, features = self.purchases, {}
        floor = 0.1 * self.predict_spend(90) + 0.01 * self.expected_amount
        for half_life in HALF_LIVES:
            decay = 0.5 ** (np.arange(purchases.cutoff + 1) / half_life)
            weight = decay[purchases.days_ago]
            count, weighted_spend = (
                purchases.sum_by_customer(weight),
                purchases.sum_by_customer(weight * purchases.amount),
            )
            exposure_quarters = (half_life / np.log(2) * (1 - decay[purchases.tenure]) + 15) / 90
            repeats = count - decay[purchases.tenure]
            features[f"visits_{half_life}"] = np.log((repeats + half_life / 300) / exposure_quarters)
            features[f"spend_{half_life}"] = np.log(
                (weighted_spend / exposure_quarters + floor) / (self.predict_spend(90) + floor)
            )
            features[f"amount_{half_life}"] = np.log((weighted_spend / self.expected_amount + 1) / (count + 1))
        return features


def _compute_log_ratio(amount: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.log(amount / expected).clip(-3, 3)


FEATURE_NAMES = (
    *("odds_in_14_days", "odds_in_90_days", "classic_odds", "chance_in_90_days", "active", "active_odds"),
    *("expected_purchases", "expected_spend", "size", "size_above_median", "size_on_few_purchases"),
    *("own_average", "first_amount", "last_amount", "even_amounts"),
    *("purchases", "bought_once", "bought_twice", "separate_spells", "tenure", "lifetime", "silence"),
    *("seen_this_week", "seen_lately", "overdue", "burstiness", "due_by_rhythm", "last_gap"),
    *("same_30_days_last_year", "same_90_days_last_year"),
    *(f"{kind}_{half_life}" for kind in ("visits", "spend") for half_life in HALF_LIVES),
    *("amount_30", "amount_90"),
)
