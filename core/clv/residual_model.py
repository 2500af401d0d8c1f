"""Ridge regression on the residuals of the probability models in past periods.

Two effects are estimated separately. Differences between customers are learned within each period, from thousands of
customers. The overall level is learned from only a few periods, so it is shrunk more, and is stored without the
season. A single regression would confound seasonality with tenure and extrapolate the error.
"""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit

from core.clv.daily_sales import PeriodTargets
from core.clv.features import FEATURE_NAMES, ClvFeatures, compute_amount_limit, compute_clipped_logit
from core.clv.periods import LabeledPeriod
from core.clv.seasons import RepeatSeasons
from core.ml.seasonality import Seasonality
from core.ml.training import ProgressCallback

MAX_CORRECTION = 4.0
LEVEL_HALF_LIFE_DAYS = 365
SHRINKAGE_SAMPLE_SIZE = 400
"""The number of customer-periods at which corrections are halved.

On smaller samples they are mostly noise, and the uncorrected probability models are more accurate.
"""
MAX_NEWTON_STEPS = 20
TWEEDIE_POWER = 1.4


class RegressionTarget(ABC):
    """A predicted quantity with its link function and loss. Corrections are additive on the margin (link) scale."""

    name: str
    ridge_penalty: float
    level_weight: float

    @abstractmethod
    def get_seasonality(self, seasons: RepeatSeasons) -> Seasonality:
        """Return the profile in `seasons` that applies to this quantity."""

    @abstractmethod
    def compute_base_margins(self, features: ClvFeatures, horizon_days: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the probability models' margins for `features` over `horizon_days`, and each customer's weight."""

    @abstractmethod
    def compute_labels(self, targets: PeriodTargets, base_margin: np.ndarray) -> np.ndarray:
        """Return the regression labels from `targets`, given each customer's `base_margin`."""

    @abstractmethod
    def apply_inverse_link(self, margin: np.ndarray) -> np.ndarray:
        """Return the predicted mean for each `margin`."""

    @abstractmethod
    def solve_offset(self, margin: np.ndarray, customer_weights: np.ndarray, total: float) -> float:
        """Return the offset to `margin` that makes the predictions, weighted by `customer_weights`, sum to `total`."""

    @abstractmethod
    def compute_loss_terms(self, margin: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's loss at `margin` for `labels`, and its first and second derivatives."""

    def compute_loss_scale(self, base_margin: np.ndarray, customer_weights: np.ndarray) -> float:
        """Return a loss divisor, from `base_margin` and `customer_weights`, that makes the penalty
        currency-independent.
        """
        return 1.0


class ProbabilityTarget(RegressionTarget):
    """Whether a customer buys, with a logit link."""

    name, ridge_penalty, level_weight = "Chance of buying", 25.0, 0.5

    def get_seasonality(self, seasons: RepeatSeasons) -> Seasonality:
        """Return the profile of purchase counts in `seasons`."""
        return seasons.purchases

    def compute_base_margins(self, features: ClvFeatures, horizon_days: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the purchase log-odds for `features` over `horizon_days`, and unit weights."""
        return compute_clipped_logit(features.predict_purchase_probability(horizon_days)), np.ones(
            len(features.expected_amount)
        )

    def compute_labels(self, targets: PeriodTargets, base_margin: np.ndarray) -> np.ndarray:
        """Return 1 where `targets` has a purchase, otherwise 0. `base_margin` is unused."""
        return targets.has_purchase.astype(float)

    def apply_inverse_link(self, margin: np.ndarray) -> np.ndarray:
        """Return the sigmoid of `margin`."""
        return expit(margin)

    def solve_offset(self, margin: np.ndarray, customer_weights: np.ndarray, total: float) -> float:
        """Return the offset to `margin` that makes the probabilities sum to `total`. `customer_weights` is unused."""
        offset = 0.0
        for _ in range(MAX_NEWTON_STEPS):
            probability = expit(margin + offset)
            step = float(np.clip((total - probability.sum()) / (probability @ (1 - probability)), -1, 1))
            offset += step
            if abs(step) < 0.01:
                break
        return offset

    def compute_loss_terms(self, margin: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the log loss at `margin` for `labels`, and its first and second derivatives."""
        probability = 1 / (1 + np.exp(-margin))
        return np.log1p(np.exp(margin)) - labels * margin, probability - labels, probability * (1 - probability)


def _compute_top_spend(spend: np.ndarray) -> float:
    """Return the 99th percentile of `spend`. Among few customers, the limit keeps the largest from setting it."""
    return min(float(np.quantile(spend, 0.99)), compute_amount_limit(spend))


class SpendTarget(RegressionTarget):
    """A customer's spend, with a log link."""

    name, ridge_penalty, level_weight = "Expected spend", 80.0, 0.25

    def get_seasonality(self, seasons: RepeatSeasons) -> Seasonality:
        """Return the profile of spend in `seasons`."""
        return seasons.spend

    def compute_base_margins(self, features: ClvFeatures, horizon_days: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the log expected spend for `features` over `horizon_days`, and each customer's weight.

        The top 1% are downweighted, because a few wholesale accounts would otherwise dominate the fit.
        """
        spend = features.predict_spend(horizon_days)
        return np.log(spend), np.minimum(1, _compute_top_spend(spend) / spend)

    def compute_labels(self, targets: PeriodTargets, base_margin: np.ndarray) -> np.ndarray:
        """Return the spend in `targets`, with outliers capped relative to `base_margin`."""
        return np.minimum(targets.spend, 10 * np.exp(base_margin) + 3 * _compute_top_spend(np.exp(base_margin)))

    def apply_inverse_link(self, margin: np.ndarray) -> np.ndarray:
        """Return the exponential of `margin`."""
        return np.exp(margin)

    def solve_offset(self, margin: np.ndarray, customer_weights: np.ndarray, total: float) -> float:
        """Return the offset to `margin` that makes the spend, weighted by `customer_weights`, sum to `total`."""
        return float(np.log(total / (customer_weights @ np.exp(margin))))

    def compute_loss_terms(self, margin: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the Tweedie loss at `margin` for `labels` and its two derivatives. It suits amounts that are often
        0.
        """
        predicted_exponent, observed_exponent = 2 - TWEEDIE_POWER, TWEEDIE_POWER - 1
        predicted_term, observed_term = (
            np.exp(predicted_exponent * margin),
            labels * np.exp(-observed_exponent * margin),
        )
        return (
            predicted_term / predicted_exponent + observed_term / observed_exponent,
            predicted_term - observed_term,
            predicted_exponent * predicted_term + observed_exponent * observed_term,
        )

    def compute_loss_scale(self, base_margin: np.ndarray, customer_weights: np.ndarray) -> float:
        """Return the Tweedie loss scale at the spend-weighted mean spend, from `base_margin` and `customer_weights`."""
        spend = np.exp(base_margin) * customer_weights
        return float((spend @ spend / spend.sum()) ** (2 - TWEEDIE_POWER))


PROBABILITY_TARGET, SPEND_TARGET = ProbabilityTarget(), SpendTarget()


class ResidualModel(BaseModel):
    """Feature weights and an overall level that correct the probability models' margins."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    weights: list[float] = Field(min_length=len(FEATURE_NAMES), max_length=len(FEATURE_NAMES))
    level: float = Field(ge=-MAX_CORRECTION, le=MAX_CORRECTION)

    @classmethod
    def fit(
        cls,
        target: RegressionTarget,
        periods: list[LabeledPeriod],
        seasons: RepeatSeasons,
        progress: ProgressCallback,
        is_level_only: bool = False,
    ) -> Self:
        """Return the model of `target` fitted to `periods`, whose levels are adjusted for `seasons`.

        The loss is reported to `progress`. `is_level_only` skips the feature weights, which barely affect the total.
        """
        weights = np.zeros(len(FEATURE_NAMES))
        if not periods:
            return cls(weights=weights.tolist(), level=0)
        levels = [_fit_level(target, period) for period in periods]
        multipliers = [target.get_seasonality(seasons).get_multiplier(period.cutoff, period.days) for period in periods]
        recency_weights = [0.5 ** ((periods[0].cutoff - period.cutoff) / LEVEL_HALF_LIFE_DAYS) for period in periods]
        level = target.level_weight * np.average(levels - np.log(multipliers), weights=recency_weights)
        sample_size = sum(period.weight * len(period.targets.spend) for period in periods)
        shrinkage = sample_size**2 / (sample_size**2 + SHRINKAGE_SAMPLE_SIZE**2)
        if not is_level_only:
            weights = shrinkage * _fit_ridge(target, periods, levels, progress)
        return cls(weights=weights.tolist(), level=float(np.clip(shrinkage * level, -MAX_CORRECTION, MAX_CORRECTION)))

    def predict(
        self, target: RegressionTarget, features: ClvFeatures, horizon_days: int, multiplier: float
    ) -> np.ndarray:
        """Return the prediction of `target` over `horizon_days` for each customer in `features`.

        `multiplier` is the seasonal factor of the overall level.
        """
        base_margin, customer_weights = target.compute_base_margins(features, horizon_days)
        residual = np.einsum("f,fc->c", self.weights, features.matrix)
        margin = base_margin + (residual - residual.mean()).clip(-MAX_CORRECTION, MAX_CORRECTION)
        total = customer_weights @ target.apply_inverse_link(base_margin + self.level + np.log(multiplier))
        return target.apply_inverse_link(margin + target.solve_offset(margin, customer_weights, total))


def _fit_level(target: RegressionTarget, period: LabeledPeriod) -> float:
    """Return the period's intercept. Two pseudo-customers at the base prediction keep it finite if none or all buy."""
    base_margin, customer_weights = target.compute_base_margins(period.features, period.days)
    prior_weight = 2 / (len(base_margin) + 2)
    smoothed_labels = (1 - prior_weight) * target.compute_labels(
        period.targets, base_margin
    ) + prior_weight * target.apply_inverse_link(base_margin)
    return target.solve_offset(base_margin, customer_weights, customer_weights @ smoothed_labels)


def _fit_ridge(
    target: RegressionTarget, periods: list[LabeledPeriod], levels: list[float], progress: ProgressCallback
) -> np.ndarray:
    """Return the feature weights from Newton's method, with a separate intercept for each period."""
    blocks, base_margins, label_blocks, weights = [], [], [], []
    for period_index, (period, level) in enumerate(zip(periods, levels, strict=True)):
        base_margin, customer_weights = target.compute_base_margins(period.features, period.days)
        matrix = period.features.matrix
        intercepts = np.zeros((len(periods), len(base_margin)), dtype=np.float32)
        intercepts[period_index] = 1
        blocks.append(np.vstack([matrix - matrix.mean(axis=1, keepdims=True), intercepts]))
        base_margins.append(base_margin + level + np.log(customer_weights))
        label_blocks.append(target.compute_labels(period.targets, base_margin) * customer_weights)
        weights.append(
            np.full(len(base_margin), period.weight / target.compute_loss_scale(base_margin, customer_weights))
        )
    design = np.hstack(blocks)
    margin, labels, weight = map(np.concatenate, (base_margins, label_blocks, weights))
    feature_scale = np.sqrt(np.einsum("fr,fr->f", design, design) / len(margin))[: len(FEATURE_NAMES)] + 0.05
    penalty = np.r_[target.ridge_penalty * feature_scale**2, np.ones(len(periods))]
    coefficients = np.zeros(len(design))
    for iteration in range(MAX_NEWTON_STEPS):
        loss, slope, curvature = target.compute_loss_terms(margin, labels)
        progress.report_loss(f"{target.name}, {periods[0].days} days ahead", iteration, loss @ weight / len(loss))
        scaled = design * np.sqrt(curvature * weight).astype(np.float32)
        gradient = design @ (slope * weight).astype(np.float32) + penalty * coefficients
        step = -np.linalg.solve(scaled @ scaled.T + np.diag(penalty), gradient)
        change = step.astype(np.float32) @ design
        damping = max(1, np.abs(change).max() / 3)
        coefficients, margin = coefficients + step / damping, margin + change / damping
        if damping == 1 and -gradient @ step < 2:
            break
    return coefficients[: len(FEATURE_NAMES)]
