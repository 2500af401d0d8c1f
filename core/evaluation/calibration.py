"""Calibration of model scores into probabilities."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_KNOTS = 30
OUTCOMES_PER_KNOT = 100
PRIOR_OUTCOMES = 25
"""Weight of the logistic prior at each knot, as an equivalent number of outcomes."""
MIN_SLOPE = 1e-3


class Calibrator(BaseModel):
    """A strictly increasing map from score to probability, so it never ties or reorders scores.

    Serialize it with `model_dump()`.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    scores: list[float] = Field(min_length=1)
    log_odds: list[float]
    tail_slope: float = Field(gt=0)

    @model_validator(mode="after")
    def _validate_increasing(self) -> Self:
        is_increasing = (np.diff(self.scores) > 0).all() and (np.diff(self.log_odds) > 0).all()
        if len(self.scores) != len(self.log_odds) or not is_increasing:
            raise ValueError("Calibrator: `scores` and `log_odds` must be strictly increasing and of equal length.")
        return self

    def __call__(self, scores: ArrayLike) -> np.ndarray:
        """Return the calibrated probability of each of `scores`."""
        return _apply_sigmoid(self._compute_log_odds(np.asarray(scores, dtype=float)))

    def _compute_log_odds(self, scores: np.ndarray) -> np.ndarray:
        extrapolation = self.tail_slope * (scores - np.clip(scores, self.scores[0], self.scores[-1]))
        # arcsinh compresses the tails, so a score far outside the fitted range does not round to 0 or 1.
        return np.interp(scores, self.scores, self.log_odds) + 3 * np.arcsinh(extrapolation / 3)


def fit_calibrator(scores: ArrayLike, y_true: ArrayLike, weights: np.ndarray | None = None) -> Calibrator:
    """Return a calibrator fitted to held-out `scores` (ideally raw margins or log-odds) and labels `y_true`.

    With few outcomes the result equals Platt scaling; with many it approaches isotonic regression. `weights` holds each
    row's sample weight; a positive should have a weight of at most about 1.
    """
    from scipy.optimize import isotonic_regression

    score_values, labels = np.asarray(scores, dtype=float), np.asarray(y_true, dtype=float)
    weights = np.ones(len(labels)) if weights is None else weights
    positive_count, negative_count = weights @ labels, weights @ (1 - labels)
    # Platt's smoothed targets keep the fit finite when the classes are separable or one is absent.
    target = np.where(labels > 0, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2))
    score_std = float(score_values.std()) or 1.0
    standardized = (score_values - score_values.mean()) / score_std
    slope = max(_fit_logistic(np.c_[standardized, np.ones(len(score_values))], target, weights, 0.0)[0], MIN_SLOPE)
    linear_log_odds = _shift_to_target_mean(slope * standardized, target, weights)

    expected = _apply_sigmoid(linear_log_odds)
    variance = weights * expected * (1 - expected)
    bin_index = _assign_bins(score_values, variance)
    bin_sizes = np.bincount(bin_index, weights)
    information = np.bincount(bin_index, variance) + PRIOR_OUTCOMES
    bin_log_odds = (
        np.bincount(bin_index, weights * linear_log_odds) / bin_sizes
        + np.bincount(bin_index, weights * (target - expected)) / information
    )
    isotonic = isotonic_regression(bin_log_odds, weights=bin_sizes)
    block_starts = isotonic.blocks[:-1]
    knots = np.add.reduceat(np.bincount(bin_index, weights * score_values), block_starts) / isotonic.weights
    knot_log_odds = isotonic.x[block_starts] + MIN_SLOPE * (knots - knots[0]) / score_std

    calibrator = Calibrator(scores=knots.tolist(), log_odds=knot_log_odds.tolist(), tail_slope=slope / score_std)
    fitted_log_odds = calibrator._compute_log_odds(score_values)
    shift = (_shift_to_target_mean(fitted_log_odds, target, weights) - fitted_log_odds)[0]
    return calibrator.model_copy(update={"log_odds": (knot_log_odds + shift).tolist()})


def _assign_bins(score: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return each score's bin index. Quantiles are weighted by `variance`, not by row count.

    Bins are narrowest at the extremes, because lists are selected from the top scores.
    """
    knot_count = int(np.clip(variance.sum() // OUTCOMES_PER_KNOT, 1, MAX_KNOTS))
    quantiles = (1 - np.cos(np.linspace(0, np.pi, knot_count + 1)[1:-1])) / 2
    edges = np.quantile(score, quantiles, weights=variance, method="inverted_cdf")
    return np.unique(np.searchsorted(edges, score), return_inverse=True)[1]


def _apply_sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -log_odds))


def _shift_to_target_mean(log_odds: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `log_odds` plus the constant that equates the means of the probability and `target` under `weights`."""
    return log_odds + _fit_logistic(np.ones((len(target), 1)), target, weights, log_odds)[0]


def _fit_logistic(
    design: np.ndarray, target: np.ndarray, weights: np.ndarray, offset: np.ndarray | float
) -> np.ndarray:
    from scipy.optimize import minimize

    shares = weights / weights.sum()

    def compute_loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        margin = design @ coefficients + offset
        softplus = np.logaddexp(0, margin)
        return float(shares @ (softplus - target * margin)), (shares * (np.exp(margin - softplus) - target)) @ design

    return minimize(compute_loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B", tol=1e-10).x
