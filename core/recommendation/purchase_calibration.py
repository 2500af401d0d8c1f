"""Converts ranking scores to purchase probabilities.

A score only orders one customer's items, so customer activity is added to predict who will buy.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit, logit

from core.evaluation.calibration import Calibrator, fit_calibrator
from core.recommendation.features import FeatureBuilder

ACTIVITY_FEATURES = (
    "customer_since",
    "customer_trips",
    "customer_trips_lately",
    "customer_items",
    "customer_tried",
    "customer_basket",
)
RIDGE_PENALTY = 2.0
MAX_NEWTON_STEPS = 25
MIN_SLOPE = 0.05
SATURATION_EXPONENT = 3


def build_activity_features(feature_builder: FeatureBuilder, customer: np.ndarray) -> np.ndarray:
    """Return the log `ACTIVITY_FEATURES` from `feature_builder`, one row per index in `customer`."""
    return np.log(
        np.column_stack([feature_builder.customer_features[name][customer] for name in ACTIVITY_FEATURES]) + 0.1
    )


def scale_probabilities(probabilities: np.ndarray, multiplier: float) -> np.ndarray:
    """Return `probabilities` times about `multiplier`. The map is increasing, and saturates smoothly at 1."""
    powers = probabilities**SATURATION_EXPONENT
    return (
        multiplier * probabilities / (1 + (multiplier**SATURATION_EXPONENT - 1) * powers) ** (1 / SATURATION_EXPONENT)
    )


class PurchaseCalibrator(BaseModel):
    """Maps score and activity to a probability. It is monotonic, so it preserves each customer's ranking."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, validate_by_name=True, serialize_by_alias=True)

    weights: list[float] = Field(min_length=len(ACTIVITY_FEATURES), max_length=len(ACTIVITY_FEATURES))
    calibrator: Calibrator = Field(validation_alias="curve", serialization_alias="curve")
    days: int = Field(ge=1)
    """The length of the period used for fitting."""

    @classmethod
    def fit(
        cls, score: np.ndarray, activity: np.ndarray, labels: np.ndarray, horizon_days: int, row_weights: np.ndarray
    ) -> Self:
        """Return a calibrator fitted to `score`, `activity` and the purchase `labels` of `horizon_days`.

        `row_weights` holds each row's sample weight.
        """
        design = np.column_stack([score, activity])
        design = np.column_stack([design - design.mean(axis=0), np.ones(len(score))])
        penalty = np.r_[np.full(design.shape[1] - 1, RIDGE_PENALTY), 0.01]
        coefficients = np.r_[
            np.zeros(design.shape[1] - 1), logit((row_weights @ labels + 0.5) / (row_weights.sum() + 1))
        ]
        for _ in range(MAX_NEWTON_STEPS):
            probability = expit(design @ coefficients)
            hessian = (design.T * (row_weights * probability * (1 - probability))) @ design + np.diag(penalty)
            step = np.linalg.solve(hessian, design.T @ (row_weights * (labels - probability)) - penalty * coefficients)
            coefficients += step / max(1, np.abs(design @ step).max() / 4)
            if np.abs(step).max() < 1e-3:
                break
        weights = coefficients[1:-1] / max(coefficients[0], MIN_SLOPE)
        return cls(
            weights=weights.tolist(),
            calibrator=fit_calibrator(score + activity @ weights, labels, row_weights),
            days=horizon_days,
        )

    def __call__(self, score: np.ndarray, activity: np.ndarray, horizon_days: int) -> np.ndarray:
        """Return the probability of a purchase within `horizon_days` for each `score` and row of `activity`.

        Odds scale linearly with the horizon, as they do when purchase rates vary widely.
        """
        probability = self.calibrator(score + activity @ np.array(self.weights))
        return probability * horizon_days / (probability * horizon_days + (1 - probability) * self.days)
